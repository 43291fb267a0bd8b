"""The gRPC server. An event loop moves the messages, and threads do the searching.

A call passes `access`, `handlers`, `uploads` and `admission`, then waits in the `scheduler` for one
of the `operations` to run on one of the `snapshots`. `running` starts and stops all of it.
"""
