"""The local page for exploring a corpus.

`server` admits a request and reads its `form`. `phrase`, `answer` and `document` each gather what
one view shows, for the template of that name. `links` writes the address of any view.
"""

from memindex.ui.server import UiServer

__all__ = ["UiServer"]
