"""Python loads the compiled extension in place of this file, if it has been built.

The file also shows `_core` to import-linter, which sees only Python source.
"""

raise ImportError("memindex's Rust extension is not built: run `make develop`, or `pip install .`")
