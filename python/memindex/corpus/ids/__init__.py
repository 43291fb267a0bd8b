"""Arrays of token ids: reading them, their width, their boundaries and their vocabulary."""
