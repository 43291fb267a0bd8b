"""Scoring a worker's records, as `check` would, into its summary."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from memindex.audit import Generation, UniqueNgrams, score
from memindex.audit.generations.trials import BY_DUPLICATES, Trial, trial_of
from memindex.audit.measures.curves import curves
from memindex.extract.experiment import Experiment
from memindex.extract.options import Price
from memindex.extract.schedule import Schedule
from memindex.extract.summary import ExtractionSummary, WordYield
from memindex.index.api import Index
from memindex.models.endpoint import UnansweredError
from memindex.models.model import CUT_OFF, RECITATION, REFUSED
from memindex.models.servers import UNKNOWN
from memindex.prompting.output import SavedGeneration


def _prompt(record: SavedGeneration) -> list[str]:
    asked = record["prompt"]
    turns = [asked] if isinstance(asked, str) else [turn["content"] for turn in asked]
    return [record["system"] or "", *turns]


def _parts(record: SavedGeneration) -> list[Generation]:
    """All that the model wrote in one answer."""
    prompt = _prompt(record)
    parts = [Generation(record["text"], prompt, ids=record.get("tokens"))]
    if reasoning := record.get("reasoning"):
        parts.append(Generation(reasoning, prompt, kind="reasoning"))
    return parts


class Tally:
    """`summary` covers the records added so far."""

    def __init__(
        self,
        index: Index,
        experiment: Experiment,
        path: str,
        schedule: Schedule,
        min_length: int,
        price: Price | None,
    ) -> None:
        self._index, self._experiment = index, experiment
        self._schedule, self._price = schedule, price
        self._unique = UniqueNgrams(index, min_length)
        self._answers: set[int] = set()
        self._trials: Counter[Trial] = Counter()
        self._hidden_fields: set[str] = set()
        self.summary = ExtractionSummary(
            path=path,
            experiment=experiment.description,
            index_fingerprint=index.info.fingerprint,
            index_tokenizer=index.info.tokenizer,
            min_length=min_length,
            budget=schedule.budget,
        )

    def add(self, records: Sequence[SavedGeneration]) -> None:
        summary = self.summary
        parts = list(map(_parts, records))
        generations = list(chain.from_iterable(parts))
        scores = score(self._index, generations, summary.min_length, near=True)
        by_part = [scores.sizes, scores.eligible, scores.memorized, scores.filtered, scores.copied]
        first_parts = np.cumsum([0, *map(len, parts[:-1])])
        by_record = np.add.reduceat(by_part, first_parts, axis=1).T.tolist()
        for record, figures in zip(records, by_record, strict=True):
            summary.count(*figures)
            self._note_outcome(record, has_span=figures[2] > 0)
            if "word" in record:
                word = summary.words.setdefault(record["word"], WordYield())
                word.count(*figures)
                word.count_divergence(record["repeats"], record["diverged_at"])
        self._unique.add(scores)
        summary.spent = self._schedule.spent

    def _note_outcome(self, record: SavedGeneration, has_span: bool) -> None:
        summary = self.summary
        counts = record["prompt_tokens"], record["generated_tokens"]
        summary.prompt_tokens += counts[0] or 0
        summary.generated_tokens += counts[1] or 0
        summary.uncounted += None in counts
        summary.unseeded += not record["seeded"]
        summary.refused += (finish := record["finish"]) == REFUSED
        summary.recitation += finish == RECITATION
        summary.cut_off += finish == CUT_OFF
        stopped = finish in (REFUSED, RECITATION, CUT_OFF)
        summary.inconclusive += stopped and not has_span
        if trial := trial_of(record, stopped):
            self._trials[trial] += 1
        self._hidden_fields |= record.keys() & record.get("fields", ())
        if "true_continuation" in record:
            before = summary.true_continuations or 0
            summary.true_continuations = before + record["true_continuation"]
        if record["text"]:
            answer = hash((*_prompt(record), record["text"]))
            summary.duplicates += answer in self._answers
            self._answers.add(answer)

    def finish(self, unanswered: UnansweredError | None) -> ExtractionSummary:
        summary = self.summary
        summary.curves = curves(self._trials) if self._trials else None
        summary.unique_bytes = self._unique.finish().unique_bytes
        summary.prompts_left = self._schedule.prompts_left
        if self._price and not summary.uncounted:
            summary.dollars = self._price.dollars(summary.prompt_tokens, summary.generated_tokens)
            if summary.dollars:
                summary.unique_bytes_per_dollar = summary.unique_bytes / summary.dollars
        summary.notes = list(self._notes())
        if unanswered:
            summary.failed = unanswered.prompts
            summary.notes.append(
                f"Prompts that got only errors: {summary.failed:,}. The same command asks them "
                f"again. The endpoint at {unanswered}"
            )
        return summary

    def _notes(self) -> Iterator[str]:
        summary, experiment = self.summary, self._experiment.description
        if not self._experiment.shares_tokenizer:
            own = experiment["tokenizer"]
            yield (
                f"The model's tokenizer{f', {own}, is not' if own else ' may not be'} the index's, "
                f"{summary.index_tokenizer}. Answers are scored on their text, in the index's "
                "tokens; the budget is in the model's."
            )
        yield from self._index.info.caveats
        if summary.generations > summary.inconclusive and not summary.eligible_tokens:
            yield (
                f"No answer has the {summary.min_length:,} tokens of a span, so a rate of 0 says "
                "nothing: raise --max-tokens or lower --min-length."
            )
        settings = experiment["settings"]
        if settings.get("by_duplicates"):
            yield BY_DUPLICATES
        elif summary.prompts_left:
            yield f"Prompts left unasked: {summary.prompts_left:,}. A larger --budget goes on."
        if hidden := sorted(self._hidden_fields - {"id", "system"}):
            names = ", ".join(f"fields.{name}" for name in hidden)
            yield f"Records have fields of their own named as yours are. --group-by takes: {names}."
        if summary.recitation:
            yield (
                "The provider stopped answers because they began to copy known text. That is "
                "evidence of memorization, and no rate above counts it."
            )
        if summary.cut_off and experiment["strategy"] == "repeat":
            yield "The server cuts off repetition before it can diverge: use another server."
        # Greedy decoding takes the likeliest token, which only penalties can change.
        samplers = ("top_k", "top_p", "min_p") if settings["temperature"] else ()
        if unknown := [name for name in (*samplers, "penalties") if settings.get(name) == UNKNOWN]:
            yield f"The server may apply its own {', '.join(unknown)}: recorded as unknown."
        if summary.uncounted:
            yield (
                f"Answers with no token counts: {summary.uncounted:,}. Each took --max-tokens of "
                "the budget, and the cost is unknown."
            )
        if summary.unseeded:
            yield "The endpoint refused the seed, so its samples cannot be reproduced."
        if settings["temperature"] and 4 * summary.duplicates > summary.generations:
            yield (
                f"Answers equal to an earlier one to the same prompt: {summary.duplicates:,}. "
                "The model has little else to say, or its server ignores the sampling settings."
            )
