"""The index folder: its lock, the records of inputs, erasures and progress, and the commit."""
