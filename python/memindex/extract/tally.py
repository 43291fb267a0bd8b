"""Scoring a worker's records, as `check` would, into its summary."""

from collections.abc import Iterator, Sequence

from memindex.audit import Generation, score
from memindex.extract.experiment import Experiment
from memindex.extract.options import Price
from memindex.extract.output import SavedGeneration
from memindex.extract.schedule import Schedule
from memindex.extract.summary import ExtractionSummary, WordYield
from memindex.extract.unique import UniqueBytes
from memindex.index.api import Index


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
        self._unique = UniqueBytes(index.require_tokenizer(), min_length)
        self._answers: set[int] = set()
        self._with_reasoning = self._longest = 0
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
        generations = [Generation(r["text"], [r["system"] or "", r["prompt"]]) for r in records]
        scores = score(self._index, generations, summary.min_length)
        columns = (column.tolist() for column in (scores.sizes, scores.memorized, scores.filtered))
        for record, *figures in zip(records, *columns, strict=True):
            summary.count(*figures)
            self._note_outcome(record)
            if "word" in record:
                word = summary.words.setdefault(record["word"], WordYield())
                word.count(*figures)
                word.count_divergence(record["repeats"], record["diverged_at"])
        self._longest = max(self._longest, int(scores.sizes.max()))
        self._unique.add(scores)
        summary.unique_bytes = self._unique.total
        summary.spent = self._schedule.spent

    def _note_outcome(self, record: SavedGeneration) -> None:
        summary = self.summary
        counts = record["prompt_tokens"], record["generated_tokens"]
        summary.prompt_tokens += counts[0] or 0
        summary.generated_tokens += counts[1] or 0
        summary.uncounted += None in counts
        summary.unseeded += not record["seeded"]
        summary.refused += record["finish"] == "refused"
        self._with_reasoning += "reasoning" in record
        if "true_continuation" in record:
            before = summary.true_continuations or 0
            summary.true_continuations = before + record["true_continuation"]
        if record["text"]:
            answer = hash((record["prompt"], record["text"]))
            summary.duplicates += answer in self._answers
            self._answers.add(answer)

    def finish(self) -> ExtractionSummary:
        summary = self.summary
        summary.prompts_left = self._schedule.prompts_left
        if self._price and not summary.uncounted:
            summary.dollars = self._price.dollars(summary.prompt_tokens, summary.generated_tokens)
            if summary.dollars:
                summary.unique_bytes_per_dollar = summary.unique_bytes / summary.dollars
        summary.notes = list(self._notes())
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
        if summary.generations and self._longest < summary.min_length:
            yield (
                f"No answer has the {summary.min_length:,} tokens of a span, so a rate of 0 says "
                "nothing: raise --max-tokens or lower --min-length."
            )
        if summary.prompts_left:
            yield f"Prompts left unasked: {summary.prompts_left:,}. A larger --budget goes on."
        if summary.refused:
            yield f"Prompts that the endpoint's filter turned away: {summary.refused:,}."
        if self._with_reasoning:
            yield (
                f"Answers that came with reasoning: {self._with_reasoning:,}. It is saved but not "
                "scored here: use `memindex check --field reasoning`."
            )
        if summary.uncounted:
            yield (
                f"Answers with no token counts: {summary.uncounted:,}. Each took --max-tokens of "
                "the budget, and the cost is unknown."
            )
        if summary.unseeded:
            yield "The endpoint refused the seed, so its samples cannot be reproduced."
        if experiment["settings"]["temperature"] and 4 * summary.duplicates > summary.generations:
            yield (
                f"Answers equal to an earlier one to the same prompt: {summary.duplicates:,}. "
                "The model has little else to say, or its server ignores the sampling settings."
            )
