"""What a task reads (files, memory, or stored shards), and how that is cut into shards."""
