"""One long array of ids, in which only a separator says where documents end."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from memindex.corpus.batch import DocumentBatch
from memindex.corpus.ids.boundaries import without
from memindex.corpus.ids.stream import TokenStream
from memindex.corpus.source import Batches, Cut, Layout, Source
from memindex.files.account import OnBad


@dataclass(frozen=True)
class Separated(Layout):
    """A row is a run between separators. With no separator, the array is one row."""

    extents: tuple[tuple[int, int], ...]
    """The bytes of each file that are part of the array."""
    separator: int | None

    def read(self, source: Source, size: int, on_bad: OnBad) -> Batches:
        with self._stream(source) as stream:
            start = source.start or self._first_token(stream)
            stop = len(stream) if source.stop is None else source.stop
            row = source.first_row
            for at in range(start, stop, size):
                tokens = stream.read(at, min(at + size, stop))
                marks = np.empty(0, np.int64)
                if self.separator is not None:
                    marks = np.flatnonzero(tokens == self.separator)
                is_open = not len(marks) or bool(marks[-1] < len(tokens) - 1)
                ends = np.append(marks, len(tokens)) if is_open else marks
                yield DocumentBatch(
                    without(tokens, marks),
                    np.append(0, ends - np.arange(len(ends))),
                    source.name,
                    np.arange(row, row + len(ends)),
                    unfinished=is_open and at + size < stop,
                )
                row += len(marks)

    def cuts(self, source: Source, parts: int) -> Iterator[Cut]:
        """Rows are counted in separators, so this reads everything up to the last cut."""
        if self.separator is None:
            return
        with self._stream(source) as stream:
            targets = np.arange(1, parts) * (len(stream) / parts)
            row = 0
            for marks in stream.find(self.separator, self._first_token(stream), len(stream)):
                found = np.searchsorted(marks + 1, targets)
                for index in found[found < len(marks)].tolist():
                    position = int(marks[index]) + 1
                    yield Cut(position, row + index + 1, position / len(stream))
                row += len(marks)
                if not len(targets := targets[found == len(marks)]):
                    return

    def _stream(self, source: Source) -> TokenStream:
        ranges = zip(source.files, self.extents, strict=True)
        return TokenStream([(file, *extent) for file, extent in ranges], source.dtype or "")

    def _first_token(self, stream: TokenStream) -> int:
        """A separator that opens the file starts the first document. No empty one precedes it."""
        return int(stream.read(0, 1)[0] == self.separator)
