"""Benchmarks. `python -m bench` runs them all, and `python -m bench.NAME` runs one section."""

import os

# Timed commands should start as an installed package does, and not compile every module anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
