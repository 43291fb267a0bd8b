"""From inputs to a stream of generations, with an account of every row that gave none."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from typing import Any, NamedTuple

from memindex.audit.generation import Generation, Omission, Prompt
from memindex.audit.generations.fields import MISSING, look_up
from memindex.audit.generations.files import (
    LONGEST_GENERATION,
    Inputs,
    list_inputs,
    records_of,
    short_name,
)
from memindex.audit.generations.ids import IdChecker, as_tokens
from memindex.audit.generations.requests import Requests
from memindex.audit.generations.shapes import (
    AmbiguousError,
    NoGenerationError,
    Shapes,
    UnreadableError,
)
from memindex.corpus.losses import LostRows
from memindex.errors import ArgumentError, ArgumentTypeError, InputError
from memindex.index.api import Index
from memindex.text import repair

NO_GROUP = "(none)"

_PATIENCE = 100
"""A file whose first rows are all unreadable is misunderstood, not damaged."""
_LONGEST_NAME = 1000
_ONLY_TEXT = frozenset([str])


class Layout(NamedTuple):
    """What the user said about the records."""

    field: str | None
    prompt_field: str | None
    lines: bool
    tokenizer: str | None
    group_by: tuple[str, ...]

    def for_control(self) -> "Layout":
        return self._replace(prompt_field=None, group_by=())


class _Progress:
    """How one input is going."""

    def __init__(self, name: str | None, omit: Callable[[Omission], None]) -> None:
        self.name, self._omit = name, omit
        self.lost = LostRows(name or "the records")
        self.sound = self.unreadable = 0
        self.first_fault = ""
        self.seen: set[int] = set()

    def where(self, row: int) -> str:
        return f"{self.name or 'the records'}, row {row} (counting from 0)"

    def lose(self, row: int, reason: str, name: str | int | None = None) -> None:
        self.unreadable += 1
        self.first_fault = self.first_fault or f"{self.where(row)}: {reason}"
        if self.unreadable >= _PATIENCE and not self.sound:
            raise InputError(self.first_fault)
        self.lost(row, reason)
        self._omit(Omission(name, self.name, row, "unreadable", reason))


class Reader:
    """Finds the files at once, so that a mistake shows before any work is done."""

    def __init__(
        self,
        inputs: Inputs,
        index: Index,
        layout: Layout,
        requests: Inputs | None = None,
        *,
        is_control: bool = False,
    ) -> None:
        self._index, self._layout = index, layout
        self._listed = list_inputs(inputs)
        self._requests = list_inputs(() if requests is None else requests)
        if requests is not None and not self._requests.files:
            raise ArgumentTypeError("--requests names the input files of a batch")
        self._has_tokenizer = index.tokenizer is not None
        self._shapes = Shapes(
            layout.field, layout.prompt_field, lenient=is_control, has_tokenizer=self._has_tokenizer
        )
        self._ids = IdChecker(index, layout.tokenizer)
        self._what = "control text" if is_control else "generations"
        self._group_fields: set[str] = set()
        self._damage: list[str] = []
        self._empty: list[str] = []
        self._other_tokenizer = 0
        self.names = [short_name(file.path) for file in self._listed.files]
        self.paths = [file.path for file in self._listed.files + self._requests.files]
        self.skipped: Counter[str] = Counter()
        self.unreadable = 0

    def read(self, omit: Callable[[Omission], None]) -> Iterator[Generation]:
        """The generations. `omit` is given each row that has none."""
        sound = 0
        with closing(Requests(self._requests.files)) as requests:
            for progress, records in self._inputs(omit):
                joined = requests if self._requests.files else None
                yield from self._generations(records, progress, joined, omit)
                if progress.unreadable and not progress.sound:
                    raise InputError(progress.first_fault)
                if progress.name and not progress.sound:
                    self._empty.append(progress.name)
                sound += progress.sound
                self.unreadable += progress.unreadable
                self._damage += progress.lost.summary()
        if not sound:
            reasons = "".join(f" {note}" for note in self.notes())
            raise InputError(f"found no {self._what} to check.{reasons}")
        if self._layout.prompt_field and not self._shapes.saw_prompt_field:
            raise ArgumentError(f"no record has the --prompt-field {self._layout.prompt_field!r}")
        for field in set(self._layout.group_by) - self._group_fields:
            raise ArgumentError(f"no record has a field {field!r} to --group-by")

    def damage_notes(self) -> list[str]:
        return [f"Unreadable, and left out: {note}." for note in _first_few(self._damage)]

    def notes(self) -> list[str]:
        notes = [f"Rows skipped because {why}: {count:,}." for why, count in self.skipped.items()]
        if self._other_tokenizer:
            notes.append(
                "Generations of a model whose tokenizer is not, or may not be, the index's are "
                f"scored on their text, in the index's tokens: {self._other_tokenizer:,}."
            )
        if self._empty:
            notes.append(f"Files with no {self._what}: {', '.join(_first_few(self._empty))}.")
        if unknown := self._listed.passed_over:
            notes.append(f"Files of other kinds, not read: {', '.join(_first_few(unknown))}.")
        return notes

    def _inputs(
        self, omit: Callable[[Omission], None]
    ) -> Iterator[tuple[_Progress, Iterable[tuple[int, Any]]]]:
        if self._listed.records is not None:
            yield _Progress(None, omit), enumerate(self._listed.records)
        for file, name in zip(self._listed.files, self.names, strict=True):
            progress = _Progress(name, omit)
            yield progress, records_of(file, self._layout.lines, progress.lose)

    def _generations(
        self,
        records: Iterable[tuple[int, Any]],
        progress: _Progress,
        requests: Requests | None,
        omit: Callable[[Omission], None],
    ) -> Iterator[Generation]:
        shapes, file, grouped = self._shapes, progress.name, bool(self._layout.group_by)
        # Records in memory may hold lone surrogates, which the file readers have repaired.
        may_hurry = self._listed.records is None and requests is None
        for row, record in records:
            name = plan = None
            if type(record) is dict or isinstance(record, Mapping):
                plan = shapes.plan(tuple(record))
                name = None if plan.name is None else _as_name(record[plan.name])
                if "same_tokenizer" in record:  # as `memindex extract` writes
                    self._other_tokenizer += record["same_tokenizer"] in (False, None)
            group = self._group(record, file) if grouped else None
            # Nearly all records are a text and a prompt, and the general way costs twice as much.
            if plan and plan.is_flat and may_hurry:
                text, prompt = record[plan.texts[0]], [*map(record.__getitem__, plan.prompts)]
                is_text = type(text) is str and _ONLY_TEXT.issuperset(map(type, prompt))
                if is_text and len(text) <= LONGEST_GENERATION:
                    progress.sound += 1
                    yield Generation(text, prompt or None, name, file, row, 0, group)
                    continue
            if plan and "resps" in plan.keys and _is_repeat(record, progress.seen):
                continue
            try:
                parts = shapes.parts(record, plan) if plan else shapes.bare_parts(record)
                if not parts:
                    raise NoGenerationError("they hold no output of the model")
                asked = requests and requests.prompts(name)
                found = [
                    Generation(
                        self._content(text, ids, record),
                        asked or _as_prompt(own),
                        name,
                        file,
                        row,
                        part,
                        group,
                    )
                    for part, (text, ids, own) in enumerate(parts)
                ]
            except NoGenerationError as reason:
                self.skipped[str(reason)] += 1
                omit(Omission(name, file, row, "skipped", str(reason)))
            except (UnreadableError, RecursionError) as reason:
                progress.lose(row, str(reason), name)
            except AmbiguousError as reason:
                raise InputError(f"{progress.where(row)}: {reason}") from None
            else:
                progress.sound += 1
                yield from found

    def _content(self, text: str | None, ids: Any, record: Any) -> Any:
        """Text if there is any, since a model can spell a passage in other ids than the corpus."""
        if ids is not None and (text is None or not self._has_tokenizer):
            content = self._ids.content(ids, record)
        else:
            content = text or ""
            if not self._has_tokenizer:
                self._index.require_tokenizer()
            if self._listed.records is not None:
                content = repair(content)
        if len(content) > LONGEST_GENERATION:
            raise UnreadableError(f"it is longer than {LONGEST_GENERATION:,} characters or ids")
        return content

    def _group(self, record: Any, file: str | None) -> str:
        names = []
        for field in self._layout.group_by:
            if (value := look_up(record, field)) is MISSING:
                value = file if field == "file" else look_up(record, f"response.body.{field}")
            if value is not MISSING:
                self._group_fields.add(field)
            if isinstance(value, bool):
                value = str(value).lower()
            names.append(NO_GROUP if value is MISSING or value is None else str(_as_name(value)))
        return " / ".join(name.strip() or NO_GROUP for name in names)


def _as_prompt(prompt: Any) -> Prompt:
    return as_tokens(prompt) if prompt and not isinstance(prompt[0], str) else prompt


def _as_name(value: Any) -> str | int | None:
    if value is None or (type(value) is int and abs(value) < 1 << 63):
        return value
    text = str(value)[:_LONGEST_NAME]
    return text if text.isascii() else repair(text)


def _is_repeat(sample: Mapping[str, Any], seen: set[int]) -> bool:
    """lm-eval writes each sample once for each of its filters."""
    key = hash(repr([sample.get(field) for field in ("doc_id", "arguments", "resps")]))
    repeated = key in seen
    seen.add(key)
    return repeated


def _first_few(names: list[str]) -> list[str]:
    return names[:10] + [f"and {len(names) - 10:,} more"] * (len(names) > 10)
