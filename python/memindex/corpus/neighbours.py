"""The files whose fate depends on the others: a README, a script, settings, a table with no text.

In a tree of source code each is one more document. Beside a dataset the first three describe it,
and the last may be a part of it that we cannot read.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from memindex.corpus.examining import known_names
from memindex.corpus.examining.folder import Folder
from memindex.corpus.formats import text
from memindex.corpus.outcomes import RefusedError, Skip, Skipped
from memindex.corpus.source import Source
from memindex.errors import InputError
from memindex.files.kinds import JSON_SUFFIXES, Kind, Preview

Outcome = Source | Skipped | RefusedError

_LARGEST_IN_A_TREE = 1 << 24
_QUOTED = "read as one text, quoting and all; if its rows are documents, name their {}"


@dataclass(frozen=True)
class Ambiguous:
    as_text: Source
    otherwise: Skipped | RefusedError


def with_doubts(
    folder: Folder, outcomes: list[tuple[str, Outcome]]
) -> Iterator[Outcome | Ambiguous]:
    """The outcomes for the files of one folder, of which some cannot be settled yet."""
    of_ids = {name: o for name, o in outcomes if isinstance(o, Source) and not o.is_text}
    for name, outcome in outcomes:
        if isinstance(outcome, Source):
            is_found = folder.whole and _is_plain_text(outcome)
            yield _text_outcome(name, outcome, of_ids) if is_found else outcome
        elif isinstance(outcome, RefusedError) or outcome.reason is Skip.SETTINGS:
            as_text = _records_as_text(folder, name)
            if as_text and isinstance(outcome, RefusedError):
                as_text = replace(as_text, notes=(_QUOTED.format(folder.options.field_flag),))
            yield Ambiguous(as_text, outcome) if as_text and folder.whole else outcome
        else:
            yield outcome


def settle(found: list[Outcome | Ambiguous]) -> list[Outcome]:
    sources = [outcome for outcome in found if isinstance(outcome, Source)]
    texts = [source.tokens for source in sources if _is_plain_text(source)]
    ambiguous = [outcome for outcome in found if isinstance(outcome, Ambiguous)]
    tables = [a.as_text.tokens for a in ambiguous if isinstance(a.otherwise, RefusedError)]
    is_source_tree = len(texts) > len(tables) and sum(texts) > sum(tables)

    def settled(outcome: Ambiguous) -> Outcome:
        if isinstance(outcome.otherwise, RefusedError):
            return outcome.as_text if is_source_tree else outcome.otherwise
        is_all_there_is = (
            not sources and not tables and outcome.otherwise.reason is Skip.DOCUMENTATION
        )
        return outcome.as_text if texts or is_all_there_is else outcome.otherwise

    return [settled(outcome) if isinstance(outcome, Ambiguous) else outcome for outcome in found]


def _text_outcome(name: str, source: Source, of_ids: dict[str, Source]) -> Outcome | Ambiguous:
    def unless_in_a_tree(reason: Skip, detail: str) -> Ambiguous:
        return Ambiguous(source, Skipped(source.name, reason, detail))

    if known_names.DOCUMENTATION.fullmatch(name):
        return unless_in_a_tree(Skip.DOCUMENTATION, "it describes the dataset")
    if known_names.LOG.fullmatch(name):
        return unless_in_a_tree(Skip.SETTINGS, "a log, beside a dataset")
    if of_ids and known_names.SCRIPT.fullmatch(name):
        return unless_in_a_tree(Skip.SETTINGS, "a script or its settings, beside token files")
    if name == "input.txt" and "train.bin" in of_ids:  # nanoGPT makes the one from the other
        tokens = sum(of_ids[split].tokens for split in ("train.bin", "val.bin") if split in of_ids)
        if source.files[0].size / 8 <= tokens <= source.files[0].size:
            return Skipped(source.name, Skip.DUPLICATE, "the text from which train.bin was made")
    return source


def _records_as_text(folder: Folder, name: str) -> Source | None:
    """A file of JSON or CSV as one text, if it could be part of a source tree."""
    try:
        preview = Preview.of(folder.file(name))
    except InputError:
        return None
    is_data = preview.codec or preview.size > _LARGEST_IN_A_TREE or b"\0" in preview.head
    is_data = is_data or name.lower().endswith(JSON_SUFFIXES[1:]) or name.startswith(".")
    is_records = preview.kind in (Kind.JSON, Kind.JSON_LINES, Kind.CSV)
    if is_data or not is_records or known_names.UNFINISHED.fullmatch(name):
        return None
    return text.examine(folder, name, preview)


def _is_plain_text(source: Source) -> bool:
    return isinstance(source.layout, text.PlainText)
