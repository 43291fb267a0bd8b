"""The gRPC server. An event loop moves the messages, and threads do the searching.

A call passes `access`, `handlers` and `admission`, then waits in the `scheduler` for one of the
`methods` to run on one of the `snapshots`. `running` starts and stops all of it.
"""
