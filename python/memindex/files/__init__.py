"""Where are the bytes? Paths and URLs, walking folders, decompressing and decoding."""

from memindex.files.file import File, read_exactly, reading, stat
from memindex.files.names import is_url, natural_order, public_name

__all__ = ["File", "is_url", "natural_order", "public_name", "read_exactly", "reading", "stat"]
