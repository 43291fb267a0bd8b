"""What formats use to claim files, and to settle from samples how each is to be read."""
