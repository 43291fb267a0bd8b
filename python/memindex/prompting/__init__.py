"""What `extract` and `score` share: their common `options`, `passages` drawn from the corpus, and
the `output` file to which each worker saves its results.
"""
