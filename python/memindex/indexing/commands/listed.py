"""A file that lists documents to erase by source and row, as `contamination` writes one."""

import os
from collections.abc import Callable, Iterable

from memindex.base.losses import Reason
from memindex.files.account import bad_row
from memindex.files.file import stat
from memindex.files.records import records


class ListedDocuments:
    """Each row names all the documents in one row of a source, or those of them with its `id`."""

    def __init__(
        self, path: str | os.PathLike[str], spellings: Callable[[str], Iterable[str]]
    ) -> None:
        """`spellings` gives the names that the index may know a source by."""
        self._found: dict[str, dict[tuple[int, str | None], bool]] = {}
        """For each source as it is listed: whether each row and id has been met."""
        for number, record in records(file := stat(path)):
            fields = record if isinstance(record, dict) else {}
            source, row, id_ = map(fields.get, ("source", "row", "id"))
            if not (source and isinstance(source, str) and str(row).isdecimal()):
                detail = "it must name a document by `source` and a whole number `row`"
                raise bad_row(file.name, number, detail, Reason.MISSING_FIELD)
            key = int(str(row)), None if id_ in (None, "") else str(id_)
            self._found.setdefault(source, {})[key] = False
        self._listed_as: dict[str, list[str]] = {}
        for source in self._found:
            for name in spellings(source):
                self._listed_as.setdefault(name, []).append(source)

    def has(self, source: str, row: int, id_: str | None) -> bool:
        is_listed = False
        for found in map(self._found.__getitem__, self._listed_as.get(source, ())):
            for key in filter(found.__contains__, [(row, None), (row, id_)]):
                is_listed = found[key] = True
        return is_listed

    @property
    def not_found(self) -> int:
        """How many rows `has` was never true for."""
        return sum(not met for found in self._found.values() for met in found.values())
