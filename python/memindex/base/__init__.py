"""What every other package may use. It knows nothing of corpora or indexes."""
