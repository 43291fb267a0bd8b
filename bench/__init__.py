"""Benchmarks. `python -m bench` runs them all, and `python -m bench.NAME` runs one section."""
