"""An audit with no index: one pass keeps the stretches of the corpus that may hold a copy.

Equal stretches are indexed once, beside a record of where each occurs. To the audit, the two answer
as an index of the whole corpus would.
"""

from memindex.audit.stretches.passing import one_pass

__all__ = ["one_pass"]
