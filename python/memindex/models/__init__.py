"""Clients of language models: a `local` one, or one behind an `endpoint`. Both are a `Model`."""
