"""Reading files, for every part of memindex that does.

`walking` finds them, `kinds` tells what each is, and `records` parses those with rows, within
`limits`. `account` records what became of every file and row. `outputs` writes a folder of results.
"""

from memindex.files.file import File, read_exactly, reading, stat
from memindex.files.names import is_url, natural_order, public_name

__all__ = ["File", "is_url", "natural_order", "public_name", "read_exactly", "reading", "stat"]
