"""Every query, declared once: an `Operation` beside the methods of `Index` that use it.

The local index, both clients, the server and the cluster front all work from these declarations.
"""

from memindex.index.backend import AnyOperation, Operation
from memindex.index.operations import matches, next_tokens, occurrences, search, trace


class QueryMethods(trace.TraceMethods, next_tokens.NextTokenMethods):
    """`Index` has these as they are, and `AsyncIndex` has them as coroutines."""


OPERATIONS: list[AnyOperation] = [
    declared
    for methods in (matches, occurrences, next_tokens, search)
    for declared in vars(methods).values()
    if isinstance(declared, Operation)
]
