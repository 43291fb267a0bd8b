"""From a corpus and generations to an index that the audit can use."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from memindex.audit import outputs
from memindex.audit.auditor import threads_for_a_batch
from memindex.audit.generations import Layout, Reader
from memindex.audit.settings import AuditSettings
from memindex.audit.stretches.backend import StretchIndex
from memindex.audit.stretches.filter import StretchFilter
from memindex.base.permissions import Readers
from memindex.errors import InputError
from memindex.files.file import stat
from memindex.index.api import Index
from memindex.index.opening import Location
from memindex.onepass import Corpus, CorpusOptions


@contextmanager
def one_pass(
    inputs: Location | Sequence[Location],
    options: CorpusOptions,
    new_readers: Callable[[Index, Layout], list[Reader]],
    layout: Layout,
    settings: AuditSettings,
    baseline: str | None,
    out: Path | None,
) -> Iterator[tuple[Index, list[Reader], Readers] | None]:
    """The index, unused readers for the audit, and who may read the corpus. None after a share."""
    corpus = Corpus.find(inputs, options, [out] if out else [])
    with StretchIndex(corpus, threads_for_a_batch(corpus.budget.threads)) as index:
        first = new_readers(index, layout)
        files = [stat(path) for reader in first for path in reader.paths]
        if out:
            outputs.AUDIT.check(out, [file.path for file in files])
        first[0].look_ahead(baseline)
        filter = StretchFilter(chain.from_iterable(own.read() for own in first), corpus, settings)
        layout = layout if filter.has_bare_ids else layout._replace(tokenizer=None)
        readers = new_readers(index, layout)
        in_memory = [None for own in first if not own.names]
        allowed = Readers.of([*(file.path for file in files), *in_memory])
        with corpus.filtered(filter, out, allowed) as result:
            del filter  # its memory is free for the index
            if result is None:
                yield None
                return
            if files != [stat(path) for reader in readers for path in reader.paths]:
                raise InputError("the generations changed while the corpus was read: run it again")
            index.backend.load(result, settings)
            yield index, readers, corpus.readers
