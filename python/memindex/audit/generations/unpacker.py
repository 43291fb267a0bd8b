"""From records to generations, each with its prompt, id and group."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, cast

from memindex.audit.generations.account import Rows
from memindex.audit.generations.files import LONGEST_GENERATION
from memindex.audit.generations.generation import Generation, Prompt
from memindex.audit.generations.ids import IdChecker
from memindex.audit.generations.requests import Requests
from memindex.audit.generations.shapes import (
    AmbiguousError,
    NoGenerationError,
    Part,
    RawPrompt,
    Shapes,
    UnreadableError,
    listed,
)
from memindex.base.arrays import Tokens
from memindex.errors import ArgumentError
from memindex.files.records.fields import MISSING, look_up
from memindex.index.api import Index
from memindex.text import repair

NO_GROUP = "(none)"
MOST_GROUPS = 1000

_LONGEST_NAME = 1000
_TOKENS_A_CHARACTER = 4
"""At most, where tokens are bytes."""


class Layout(NamedTuple):
    """What the user said about the records."""

    field: str | None
    prompt_field: str | None
    lines: bool
    tokenizer: str | None
    group_by: tuple[str, ...]

    def for_control(self) -> "Layout":
        return self._replace(prompt_field=None, group_by=())


class Unpacker:
    """For one pass over the inputs. It notes which of the things that the user named it has met."""

    def __init__(self, index: Index, layout: Layout, ids: IdChecker, *, lenient: bool) -> None:
        self._index, self._layout, self._ids = index, layout, ids
        self._has_tokenizer = index.tokenizer is not None
        self._shapes = Shapes(
            layout.field, layout.prompt_field, lenient=lenient, has_tokenizer=self._has_tokenizer
        )
        self._most_tokens = index.info.max_query_tokens
        self._surely_short = (self._most_tokens or 0) // _TOKENS_A_CHARACTER or LONGEST_GENERATION
        self._group_fields: set[str] = set()
        self._groups: dict[str, None] = {}
        self._first_record: Any = None
        self.other_tokenizer = 0
        """Records that `memindex extract` marked as not from the index's tokenizer."""

    def unmet_field(self) -> tuple[str, str] | None:
        """An option, and a field that it names and no record so far has."""
        if self._layout.prompt_field and not self._shapes.saw_prompt_field:
            return "--prompt-field", self._layout.prompt_field
        unmet = (field for field in self._layout.group_by if field not in self._group_fields)
        return next((("--group-by", field) for field in unmet), None)

    def has_met_all(self, baseline: str | None) -> bool:
        return (baseline is None or baseline in self._groups) and not self.unmet_field()

    def unmatched(self, baseline: str | None) -> str | None:
        """What has not been met, as a message. Nothing, if no generation has been either."""
        if (first := self._first_record) is None or self.has_met_all(baseline):
            return None
        if unmet := self.unmet_field():
            hint = f": the first has {listed(first)}" if isinstance(first, Mapping) else ""
            return "{} {!r} is not a field of any record".format(*unmet) + hint
        return f"--baseline {baseline!r} is not among the groups: {listed(self._groups)}"

    def generations(
        self, records: Iterable[tuple[int, Any]], rows: Rows, requests: Requests | None = None
    ) -> Iterator[Generation]:
        shapes, file, grouped = self._shapes, rows.name, bool(self._layout.group_by)
        # Records in memory may hold lone surrogates, which the file readers have repaired.
        may_hurry = file is not None and requests is None
        shapes.start_input()
        for row, record in records:
            name = plan = None
            if type(record) is dict or isinstance(record, Mapping):
                plan = shapes.plan(tuple(record))
                name = None if plan.name is None else _as_name(record[plan.name])
                if "same_tokenizer" in record:
                    self.other_tokenizer += record["same_tokenizer"] in (False, None)
            # Nearly all records are a text and a prompt, and the general way costs twice as much.
            if plan and plan.is_flat and may_hurry and rows.sound:
                text = record[plan.texts[0]]
                prompt = record[plan.prompts[0]] if plan.prompts else ""
                if type(text) is str is type(prompt) and len(text) <= self._surely_short:
                    rows.sound += 1
                    group = self._group(record, file) if grouped else None
                    yield Generation(text, prompt, name, file, row, 0, group)
                    continue
            if plan and shapes.is_repeat(record, plan):
                continue
            try:
                parts = shapes.parts(record, plan) if plan else shapes.bare_parts(record)
                if not parts:
                    raise NoGenerationError("they hold no output of the model")
                asked = requests and requests.prompts(name)
                found = [
                    (self._content(part, record, file), asked or self._prompt(part[2]))
                    for part in parts
                ]
            except NoGenerationError as reason:
                rows.skip(row, str(reason), name)
            except (UnreadableError, RecursionError) as reason:
                rows.lose(row, str(reason), name)
            except AmbiguousError as reason:
                raise rows.fault(row, str(reason)) from None
            else:
                rows.sound += 1
                self._first_record = record if self._first_record is None else self._first_record
                group = self._group(record, file) if grouped else None
                for number, (content, shown) in enumerate(found):
                    yield Generation(content, shown, name, file, row, number, group)

    def _content(self, part: Part, record: Any, file: str | None) -> str | Tokens:
        """Text if there is any, since a model can spell a passage in other ids than the corpus."""
        text, ids, _ = part
        if ids is not None and (text is None or not self._has_tokenizer):
            content = self._ids.content(ids, record)
        else:
            self._index.require_tokenizer()
            content = (text or "") if file else repair(text or "")
        if len(content) > self._surely_short:
            self._check_length(content)
        return content

    def _check_length(self, content: str | Tokens) -> None:
        """The index would refuse the whole batch for one that is too long."""
        if len(content) > LONGEST_GENERATION:
            raise UnreadableError(f"it is longer than {LONGEST_GENERATION:,} characters or ids")
        if isinstance(content, str):
            content = self._index.require_tokenizer().encode(content)
        if self._most_tokens and len(content) > self._most_tokens:
            raise UnreadableError(
                f"it has {len(content):,} tokens, and this index takes {self._most_tokens:,}"
            )

    def _prompt(self, prompt: RawPrompt) -> Prompt:
        if isinstance(prompt, list) and prompt and not isinstance(prompt[0], str):
            return self._ids.prompt(prompt)
        return cast("Prompt", prompt)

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
        group = " / ".join(name.strip() or NO_GROUP for name in names)
        self._groups[group] = None
        if len(self._groups) > MOST_GROUPS:
            raise ArgumentError(
                f"--group-by gives more than {MOST_GROUPS:,} groups: name a field with few values"
            )
        return group


def _as_name(value: Any) -> str | int | None:
    if value is None or (type(value) is int and -(1 << 63) < value < 1 << 63):
        return value
    text = str(value)[:_LONGEST_NAME]
    return text if text.isascii() else repair(text)
