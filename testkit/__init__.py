"""Support code that both the tests and the benchmarks use. It imports neither."""
