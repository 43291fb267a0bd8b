"""Dividing a change into tasks, and running them here, in shares, or on Ray."""
