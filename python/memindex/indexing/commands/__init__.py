"""What a user asks for: `build`, `add`, `remove`, `compact`, `attach` and `verify`."""
