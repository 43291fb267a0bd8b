"""From records to generations, each with its prompt, id and group."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, cast

from memindex.audit.generations.account import Rows
from memindex.audit.generations.generation import EarlierTurns, Generation, Prompt
from memindex.audit.generations.harnesses import identity
from memindex.audit.generations.ids import IdChecker
from memindex.audit.generations.layout import Layout
from memindex.audit.generations.parts import (
    SURELY_SHORT,
    AmbiguousError,
    Found,
    NoGenerationError,
    Part,
    UnreadableError,
    is_record,
    outcome_of,
    verdict_of,
)
from memindex.audit.generations.plans import Plan
from memindex.audit.generations.requests import Requests
from memindex.audit.generations.shapes import Shapes
from memindex.audit.generations.streams import Joiner
from memindex.audit.generations.trials import Trial, trial_of
from memindex.base.arrays import Tokens
from memindex.base.losses import Reason
from memindex.errors import ArgumentError, InputError
from memindex.files.records import MAX_TEXT
from memindex.files.records.fields import MISSING, listed, look_up
from memindex.index.api import Index
from memindex.text import repair

if TYPE_CHECKING:
    from memindex.text import Tokenizer

NO_GROUP = "(none)"
MAX_GROUPS = 1000

_LONGEST_NAME = 1000
_MAX_TOKENS_PER_CHARACTER = 4
_SCALARS = frozenset({int, float, bool, type(None)})
_AROUND_GROUPS = (
    "",
    "fields.",
    "response.body.",
    "result.message.",
    "response.",
    "request.",
    "output.",
)
"""Where batches and logs keep fields such as `model`, and `extract` those of given prompts."""


class Unpacker:
    """For one pass over the inputs. It notes which of the things that the user named it has met."""

    def __init__(
        self,
        index: Index,
        layout: Layout,
        tokenizer: "Tokenizer | None",
        requests: Requests | None,
        *,
        lenient: bool,
    ) -> None:
        self._index, self._layout, self._tokenizer = index, layout, tokenizer
        self._requests, self._lenient = requests, lenient
        self._has_tokenizer = index.tokenizer is not None
        self._shapes = Shapes(layout, lenient=lenient, has_tokenizer=self._has_tokenizer)
        self._max_tokens = index.info.max_query_tokens
        self._surely_fits = (self._max_tokens or 0) // _MAX_TOKENS_PER_CHARACTER or MAX_TEXT
        self._group_fields: set[str] = set()
        self._groups: dict[str, None] = {}
        self._first_record: Any = None
        self._joined_any = False
        self.ids = IdChecker(index, tokenizer, layout.tokenizer is not None)
        """That of the current input."""
        self.used_ids = False
        self.without_request = 0
        self.other_tokenizer = 0
        """Records that `memindex extract` marked as not from the index's tokenizer."""
        self.trials: defaultdict[str | None, Counter[Trial]] = defaultdict(Counter)
        self.by_duplicates = False
        self.unread_paths: dict[str, None] = {}
        """Where long text lies unread inside the fields that the user named."""

    def unmet_field(self) -> tuple[str, str] | None:
        """An option, and a field that it names and no record so far has."""
        layout, met = self._layout, self._shapes.met
        named = [("--field", field, met) for field in layout.field if not self._lenient]
        named += [("--prompt-field", layout.prompt_field, met)] if layout.prompt_field else []
        named += [("--group-by", field, self._group_fields) for field in layout.group_by]
        return next(((option, field) for option, field, seen in named if field not in seen), None)

    def has_met_all(self, baseline: str | None) -> bool:
        has_baseline = baseline is None or baseline in self._groups
        return has_baseline and not self.unmet_field() and (self._joined_any or not self._requests)

    def unmatched(self, baseline: str | None) -> str | None:
        """What has not been met, as a message. Nothing, if no generation has been either."""
        if (first := self._first_record) is None or self.has_met_all(baseline):
            return None
        if unmet := self.unmet_field():
            hint = f": the first has {listed(first)}" if isinstance(first, Mapping) else ""
            return "{} {!r} is not a field of any record".format(*unmet) + hint
        if self._requests and not self._joined_any:
            return "--requests has no request with the id of any of the generations"
        return f"--baseline {baseline!r} is not among the groups: {listed(self._groups)}"

    def generations(
        self, records: Iterable[tuple[int, Any]], rows: Rows, is_csv: bool = False
    ) -> Iterator[Generation]:
        """Those of one input. Each of its rows is entered in `rows`."""
        layout, file, plan_of = self._layout, rows.name, self._shapes.plan
        self._shapes.start_input(is_csv)
        self.ids = IdChecker(self._index, self._tokenizer, layout.tokenizer is not None)
        joiner, seen, damage = Joiner(), set[int](), None
        # Records in memory may hold lone surrogates, which the file readers have repaired.
        may_hurry = file and self._has_tokenizer
        may_hurry = may_hurry and not (self._requests or layout.field or layout.prompt_field)
        try:
            for row, record in records:
                rows.found += 1
                has_fields = type(record) is dict or is_record(record)
                plan = plan_of(tuple(record)) if has_fields else None
                # Nearly all records are a text and a prompt, and the general way costs much more.
                if plan and plan.is_flat and may_hurry and rows.scored:
                    if generation := self._flat(record, plan, file, row):
                        rows.scored += 1
                        yield generation
                        continue
                elif plan and plan.harness and (key := identity(record, plan.harness)):
                    if key in seen:
                        rows.counts["repeated"] += 1
                        continue
                    seen.add(key)
                whole = joiner.add(row, record) if plan and plan.may_be_chunk else None
                for first_row, joined in [(row, record)] if whole is None else whole:
                    yield from self._of_record(joined, first_row, rows)
        except InputError as error:
            if not layout.skip_bad:
                raise
            damage = error
        for row, record in joiner.finish():
            yield from self._of_record(record, row, rows)
        rows.counts["joined"] += joiner.joined
        if damage:
            raise damage

    def _flat(self, record: Any, plan: Plan, file: str | None, row: int) -> Generation | None:
        """None if anything about the record needs a closer look."""
        text, prompt = record[plan.texts[0]], ""
        if type(text) is not str or len(text) > self._surely_fits or text[:1] in "[{":
            return None
        for key in plan.others:
            value = record[key]
            if type(value) not in _SCALARS and (
                type(value) is not str or len(value) >= SURELY_SHORT
            ):
                return None
        for key in plan.prompts:
            if (value := record[key]) is not None:
                if prompt or type(value) is not str or value[:1] in ("[", "{"):
                    return None
                prompt = value
        for key in plan.finishes:
            if outcome_of(record[key]):
                return None
        name = None if plan.name is None else _as_name(record[plan.name])
        group = self._group(record, file) if self._layout.group_by else None
        if group is not None:
            self._note_group(group)
        if "same_tokenizer" in record:
            self._note_own(record, group, stopped=False)
        generation = Generation(text, prompt, name, file, row, 0, group)
        if plan.ids is not None and type(ids := record[plan.ids]) is list:
            generation.ids = self.ids.beside_text(ids)
        return generation

    def _of_record(self, record: Any, row: int, rows: Rows) -> list[Generation]:
        file, fields = rows.name, record if is_record(record) else {}
        plan = self._shapes.plan(tuple(record)) if is_record(record) else None
        name = _as_name(record[plan.name]) if plan and plan.name is not None else None
        try:
            found = self._shapes.parts(record, plan)
            if not found.parts and not found.stopped:
                raise NoGenerationError("they hold no output of the model")
            generations = self._generations_of(found, fields, file, name)
        except NoGenerationError as why:
            rows.skip(row, str(why), name)
        except UnreadableError as error:
            rows.lose(row, error.reason, str(error), name)
        except RecursionError:
            rows.lose(row, Reason.TOO_LARGE, "it is nested too deeply", name)
        except AmbiguousError as error:
            rows.refuse(row, str(error), name)
        else:
            group = self._group(record, file) if self._layout.group_by else None
            for outcome, has_text in found.stopped:
                rows.stop(row, outcome, has_text, name, group)
            if "same_tokenizer" in fields:
                self._note_own(fields, group, stopped=bool(found.stopped))
            if not generations:
                rows.counts[verdict_of(found.stopped[0][0])] += 1
                return []
            rows.scored += 1
            self._first_record = record if self._first_record is None else self._first_record
            if group is not None:
                self._note_group(group)
            for generation in generations:
                generation.row, generation.group = row, group
            return generations
        return []

    def _note_own(self, record: Mapping[str, Any], group: str | None, stopped: bool) -> None:
        """What only a record of `memindex extract` tells."""
        self.other_tokenizer += not record["same_tokenizer"] and bool(record.get("text"))
        if trial := trial_of(record, stopped):
            self.trials[group][trial] += 1
            self.by_duplicates |= look_up(record, "settings.by_duplicates") is True

    def _generations_of(
        self, found: Found, record: Mapping[str, Any], file: str | None, name: str | int | None
    ) -> list[Generation]:
        if self._layout.field:
            self.unread_paths |= dict.fromkeys(found.unread_text()[: 20 - len(self.unread_paths)])
        asked = self._requests.prompts(name) if self._requests and found.parts else None
        if asked is not None:
            self._joined_any |= bool(asked)
            self.without_request += not asked
        generations = []
        for number, part in enumerate(found.parts):
            content = self._content(part, record, file)
            prompt = self._prompt(part, record)
            if asked:
                prompt = [*asked, *prompt] if isinstance(prompt, list | EarlierTurns) else asked
            has_both = isinstance(content, str) and part.ids is not None
            ids = self.ids.beside_text(part.ids) if has_both else None
            generations.append(
                Generation(
                    content, prompt, name, file, 0, number, None, part.kind, part.outcome, ids
                )
            )
        return generations

    def _content(self, part: Part, record: Mapping[str, Any], file: str | None) -> str | Tokens:
        """Text if there is any, since a model can spell a passage in other ids than the corpus."""
        content: str | Tokens
        if part.ids is not None and (not part.text or not self._has_tokenizer):
            content, self.used_ids = self.ids.content(part.ids, record), True
        else:
            self._index.require_tokenizer()
            content = (part.text or "") if file else repair(part.text or "")
        if len(content) > self._surely_fits:
            self._check_length(content)
        return content

    def _check_length(self, content: str | Tokens) -> None:
        """The index would refuse the whole batch for one that is too long."""
        if len(content) > MAX_TEXT:
            raise UnreadableError(f"it is over {MAX_TEXT:,} characters or ids", Reason.TOO_LARGE)
        if isinstance(content, str):
            content = self._index.require_tokenizer().encode(content)
        if self._max_tokens and len(content) > self._max_tokens:
            detail = f"it has {len(content):,} tokens, and this index takes {self._max_tokens:,}"
            raise UnreadableError(detail, Reason.TOO_LARGE)

    def _prompt(self, part: Part, record: Mapping[str, Any]) -> Prompt:
        prompt = part.prompt
        if isinstance(prompt, list) and prompt and not isinstance(prompt[0], str):
            return self.ids.prompt(part, record)
        return cast("Prompt", prompt) if self._has_tokenizer else None

    def _group(self, record: Any, file: str | None) -> str:
        names = []
        for field in self._layout.group_by:
            values = (look_up(record, around + field) for around in _AROUND_GROUPS)
            default = file if field == "file" else MISSING
            if (value := next((v for v in values if v is not MISSING), default)) is not MISSING:
                self._group_fields.add(field)
            if isinstance(value, bool):
                value = str(value).lower()
            names.append(NO_GROUP if value is MISSING or value is None else str(_as_name(value)))
        return " / ".join(name.strip() or NO_GROUP for name in names)

    def _note_group(self, group: str) -> None:
        self._groups[group] = None
        if len(self._groups) > MAX_GROUPS:
            raise ArgumentError(
                f"--group-by gives more than {MAX_GROUPS:,} groups: name a field with few values"
            )


def _as_name(value: Any) -> str | int | None:
    if value is None or (type(value) is int and -(1 << 63) < value < 1 << 63):
        return value
    text = str(value)[:_LONGEST_NAME]
    return text if text.isascii() else repair(text)
