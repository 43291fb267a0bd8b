"""One index on many machines: ordinary servers on groups of its shards, and a front for them."""
