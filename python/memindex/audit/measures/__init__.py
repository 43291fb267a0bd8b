"""The totals of an audit. Each takes one batch at a time, and keeps a bounded summary of it."""
