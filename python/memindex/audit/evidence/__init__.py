"""What one batch of generations shows, whatever came before it.

`scoring` finds and labels spans, `tracing` and `near` lead back to the corpus, and `examiner` runs
these in turn.
"""
