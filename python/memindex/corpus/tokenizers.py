"""Refusing a tokenizer that did not make a corpus's ids, and a corpus that mixes two."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any, cast

from memindex.corpus.batch import Ids
from memindex.corpus.ids.vocabularies import short_name, vocabulary_named
from memindex.corpus.reading import read
from memindex.corpus.source import Evidence, Source
from memindex.errors import InputError

if TYPE_CHECKING:
    from memindex.text import Tokenizer

_ADDED_TOKENS = 256  # models add special tokens to a vocabulary, and remain compatible with it
_TESTED_SOURCES = 64
_TESTED_IDS = 1 << 14
_MIXED = "ids of different tokenizers never match, so build an index for each"
_NAME_IT = "name the corpus's own with --tokenizer"

_Shown = tuple[str, Evidence]
"""The name of a source, and what it shows."""


def check_tokenizers(
    sources: Iterable[Source],
    tokenizer: "Tokenizer | None",
    *,
    chosen: bool = True,
    earlier: Iterable[Evidence] = (),
    flag_prefix: str = "--",
) -> None:
    """Refuse sources of ids that show different tokenizers, or that `tokenizer` did not make.

    `chosen` is false when the tokenizer is a default, which the ids must then prove. `earlier`
    is what the inputs of an existing index showed. `flag_prefix` is as in `ReadOptions`.
    """
    tokenized = [source for source in sources if not source.is_text]
    shown = [("the index", evidence) for evidence in earlier]
    shown += [(source.name, source.evidence) for source in tokenized]
    if tokenizer is None:
        _check_agreement(shown)
        return
    role = tokenizer.name if chosen else f"{tokenizer.name}, the default for text,"
    advice = _NAME_IT if chosen else f"{_NAME_IT}, or leave the text out with {flag_prefix}exclude"
    for name, evidence in shown:
        if evidence.largest_id >= tokenizer.vocab_size:
            raise InputError(
                f"{name} holds id {evidence.largest_id}, but {role} has only "
                f"{tokenizer.vocab_size:,} ids: {advice}"
            )
    undecided: dict[Source, list[Ids]] = {}
    proven = False
    for source in _representatives(tokenized):
        documents = _first_documents(source)
        if (verdict := tokenizer.reproduces(documents)) is None:
            undecided[source] = documents
        elif verdict:
            proven = True
        else:
            raise _other_tokenizer(source.name, role, advice)
    # Many small files may say together what none says alone.
    pooled = tokenizer.reproduces([ids for found in undecided.values() for ids in found])
    if undecided and pooled is False:
        raise _other_tokenizer(next(iter(undecided)).name, role, advice)
    if undecided and not (chosen or proven or pooled):
        raise InputError(
            f"{next(iter(undecided)).name} has too few ids to show that {role} made them: {advice}"
        )
    # Where the ids do not decide, the names do.
    by_name = [entry for entry in shown if entry[0] == "the index"]
    by_name += [(source.name, source.evidence) for source in undecided if not pooled]
    _check_agreement([entry for entry in by_name if entry[1].stated])
    for name, evidence in by_name:
        known = vocabulary_named(evidence.name or "")
        if known and not tokenizer.special_ids.issuperset(known.separators):
            raise InputError(f"{_statement(name, evidence)}, which is not {role}: {advice}")


def check_ids(name: str, documents: Iterable[Ids], tokenizer: "Tokenizer") -> None:
    """Refuse a tokenizer that did not make these documents of `name`."""
    if tokenizer.reproduces(documents) is False:
        raise _other_tokenizer(name, tokenizer.name, _NAME_IT)


def _other_tokenizer(name: str, role: str, advice: str) -> InputError:
    return InputError(
        f"{role} did not make the ids of {name}, since it decodes them to text that it would "
        f"encode differently: {advice}"
    )


def _check_agreement(shown: Sequence[_Shown]) -> None:
    if not (named := [entry for entry in shown if entry[1].name]):
        return
    first = _statement(*named[0])
    for name, evidence in named:
        if _identity(evidence) != _identity(named[0][1]):
            raise InputError(f"{first}, but {_statement(name, evidence)}: {_MIXED}")
    known = vocabulary_named(named[0][1].name or "")
    for name, evidence in shown:
        if known and not evidence.name and evidence.largest_id >= known.size + _ADDED_TOKENS:
            raise InputError(
                f"{first}, but {name} holds id {evidence.largest_id}, which it lacks: {_MIXED}"
            )


def _representatives(sources: list[Source]) -> list[Source]:
    """The first of each kind in each folder, and others from all along the list."""
    kinds = {
        (source.name.rpartition("/")[0], source.format, source.dtype, source.evidence.name): source
        for source in reversed(sources)
    }
    groups = list(reversed(kinds.values())), sources
    spread = (group[:: 1 + len(group) // _TESTED_SOURCES] for group in groups)
    return list({source.name: source for group in spread for source in group}.values())


def _first_documents(source: Source) -> list[Ids]:
    documents: list[Ids] = []
    count = 0
    with closing(cast(Any, read(source, skip_bad=True, batch_tokens=_TESTED_IDS))) as batches:
        for batch in batches:
            documents += map(batch.document, range(len(batch)))
            if (count := count + len(batch) + len(batch.tokens)) >= _TESTED_IDS // 2:
                break
    return documents


def _identity(evidence: Evidence) -> str:
    known = vocabulary_named(evidence.name or "")
    return known.name if known else short_name(evidence.name or "")


def _statement(name: str, evidence: Evidence) -> str:
    return f"{name} was tokenized by {evidence.name} ({evidence.reason})"
