"""What the machine allows, how it is shared among sorts, and what a change will cost."""
