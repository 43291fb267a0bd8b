"""datatrove and nanotron: ids in a `.ds`, document ends in `.ds.index`, the rest in `.metadata`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from memindex.corpus.examining.folder import Claim, Folder
from memindex.corpus.examining.sampling import separated_source, surveyed
from memindex.corpus.ids.stream import Indexed, Rows, read_array, row_ranges
from memindex.corpus.ids.widths import BY_BYTES, dtype_by_size, headerless_dtype
from memindex.corpus.outcomes import NoDocumentsError
from memindex.corpus.source import Evidence, Source
from memindex.errors import InputError
from memindex.files import File
from memindex.files.account import OnBad
from memindex.files.plain_text import refuse_lfs_pointer

_METADATA = re.compile(r"([^\n|]*)(?:.*\|([24]))?\r?\n([0-9]{1,19})\s")


def claim(folder: Folder) -> Iterator[Claim]:
    for match in folder.unclaimed(r"(.*\.ds)(\.index)?"):
        name = match[1]
        yield folder.claim([name, name + ".index"], partial(_examine, folder, name))
    folder.skip(r".*\.ds\.(metadata|loss)", "a companion of datatrove's ids")


@dataclass(frozen=True)
class _Datatrove(Indexed):
    def rows(self, source: Source, on_bad: OnBad) -> Iterator[Rows]:
        index = source.files[1]
        for first, last in row_ranges(source, index.size // 8):
            if first:
                yield Rows(read_array(index, "<u8", 8 * (first - 1), last - first + 1), first)
            else:
                yield Rows(np.append(0, read_array(index, "<u8", 0, last)), 0)


def _examine(folder: Folder, name: str) -> Source:
    file = folder.file(name)
    refuse_lfs_pointer(folder.head(name), file.name)
    evidence, dtype = Evidence(), None
    if folder.has(name + ".metadata"):
        evidence, dtype = _read_metadata(file, folder.file(name + ".metadata"))
    index = folder.file(name + ".index") if folder.has(name + ".index") else None
    if not file.size and not (index and index.size):
        raise NoDocumentsError
    if index is None:
        dtype = dtype or headerless_dtype(file, folder.options.dtype)
        return separated_source("datatrove", [(file, 0, file.size)], dtype, folder, evidence)
    if index.size % 8 or not index.size:
        raise InputError(f"{index.name} is truncated")
    tokens = int(read_array(index, "<u8", index.size - 8, 1)[0])
    if (by_index := dtype_by_size(file, tokens, index)) != (dtype or by_index):
        raise InputError(f"{index.name} ends before {name} does: it is truncated")
    source = Source(
        name=file.name,
        format="datatrove",
        files=(file, index),
        layout=_Datatrove(),
        tokens=tokens,
        rows=index.size // 8,
        documents=index.size // 8,
        dtype=by_index,
        boundaries="from the .ds.index",
        evidence=evidence,
    )
    return surveyed(source, folder, recorded=True)


def _read_metadata(file: File, companion: File) -> tuple[Evidence, str]:
    match = _METADATA.match(companion.head(4096).decode("utf-8-sig", "replace") + "\n")
    if not match:
        raise InputError(f"{companion.name} is not a tokenizer's name and a token count")
    name, width, tokens = match[1].strip(), int(match[2] or 2), int(match[3])
    if tokens * width != file.size:
        raise InputError(
            f"{file.name} has {file.size:,} bytes, but {companion.basename} describes "
            f"{tokens:,} tokens of {width}: it is truncated"
        )
    known = name and name != "Unknown Tokenizer"
    evidence = Evidence(name, "its .metadata says so", stated=True) if known else Evidence()
    return evidence, BY_BYTES[width]
