"""Where are the bytes? Paths and URLs, walking folders, decompressing and decoding."""

from memindex.corpus.files.file import File, read_exactly, reading, stat
from memindex.corpus.files.names import is_url, natural_order, public_name

__all__ = ["File", "is_url", "natural_order", "public_name", "read_exactly", "reading", "stat"]
