"""What one batch of generations shows, whatever came before it.

`exact` and `near` find the copies, `echo` what the prompt supplied, and `scoring` labels and counts
them. `tracing` leads back to the corpus, and `examiner` gives each generation its verdict.
"""
