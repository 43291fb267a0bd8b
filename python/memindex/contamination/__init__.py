"""Which items of a benchmark are in a corpus, and the corpus without them.

`benchmarks` reads the items, whose parts `layouts` finds. `search` passes documents to the Rust
matcher, `findings` adds up what it gives, and `cleaning` writes the corpus again.
"""

from memindex.contamination.running import find_contamination

__all__ = ["find_contamination"]
