"""What verification adds to the time that a real model takes to generate."""

import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple, Self
from unittest.mock import patch

import memindex
from bench import data
from bench.service import serving
from bench.support.report import Report, options
from bench.support.timing import seconds, timed
from memindex.audit import Generation, UniqueNgrams, score
from memindex.extract import run
from memindex.extract.background import BackgroundScorer
from memindex.models.pretrained import Pretrained, load_pretrained
from memindex.prompting.output import SavedGeneration
from memindex.prompting.passages import CorpusSample

MODEL = "EleutherAI/pythia-70m"
"""A small model is the hard case: the faster it is, the more verification weighs."""
BATCH, ANSWER, BATCHES = 8, 100, 2


class Times(NamedTuple):
    working: float
    """From the first prompt until the last answer is scored."""
    scoring: float
    """CPU time, since the thread also waits for its turn at the GIL, which delays nothing."""
    tokens: int


def extraction(index: memindex.Index, model: Pretrained, seed: int, *, verify: bool) -> Times:
    """A real worker, with its verifier timed, or with that given nothing to do."""
    working, scoring = [], []

    class Timed(BackgroundScorer):
        def __init__(self, real: Callable[[Sequence[SavedGeneration]], None]) -> None:
            def watched(records: Sequence[SavedGeneration]) -> None:
                start = time.thread_time()
                if verify:
                    real(records)
                scoring.append(time.thread_time() - start)

            super().__init__(watched)

        def __enter__(self) -> Self:
            working.append(time.perf_counter())
            return super().__enter__()

        def __exit__(self, error_type: object, *rest: object) -> None:
            super().__exit__(error_type, *rest)
            working.append(time.perf_counter())

    with (
        tempfile.TemporaryDirectory() as out,
        patch.object(run, "BackgroundScorer", Timed),
        patch.object(run, "load_pretrained", return_value=model),
    ):
        summary = run.extract(
            MODEL,
            "prefix",
            index=index,
            out=out,
            seed=seed,
            batch_size=BATCH,
            budget=BATCHES * BATCH * ANSWER,
        )
        answers = len(Path(summary.path).read_bytes().splitlines())
    assert summary.generations == (answers if verify else 0)
    return Times(working[1] - working[0], sum(scoring), summary.generated_tokens)


def scoring_copies(index: memindex.Index, seed: int) -> float:
    """Seconds to score as many answers as `extraction` makes, if each were a copy."""
    tokenizer, sample = index.require_tokenizer(), CorpusSample(index, 50 + ANSWER, seed)
    passages = [sample.draw(number).tokens for number in range(BATCHES * BATCH)]
    copies = [Generation(tokenizer.decode(p[50:]), tokenizer.decode(p[:50])) for p in passages]
    unique = UniqueNgrams(index, 50)

    def work() -> None:
        for start in range(0, len(copies), BATCH):
            unique.add(score(index, copies[start : start + BATCH], near=True))

    taken = seconds(work)
    assert unique.finish().unique_bytes
    return taken


def main() -> None:
    args = options(__doc__, corpus="full").parse_args()
    folder, model = data.index_folder(args.corpus), load_pretrained(MODEL, threads=1)
    turns = 1 if args.quick else 4
    setup = (
        f"{data.describe(args.corpus)}. {MODEL} on one thread continues corpus passages, "
        f"{BATCH} at a time, for {ANSWER} tokens. Runs with and without verification take turns."
    )
    with Report("extraction", "Extraction", setup) as report, serving(folder) as server:
        for place, location in ("a local index", folder), ("a server", server.url):
            with memindex.open(location, threads=1) as index:
                # A whole batch, since a few short texts compile only part of the tokenizer.
                first = [Generation("The tokenizer compiles.")] * BATCH
                start_up, _ = timed(partial(score, index, first, near=True))
                pairs = []
                for turn in range(turns):
                    order = (True, False) if turn % 2 == 0 else (False, True)
                    runs = {v: extraction(index, model, args.seed + turn, verify=v) for v in order}
                    pairs.append((runs[True], runs[False]))
                copies = scoring_copies(index, args.seed)
            bare = median(without.working for _, without in pairs)
            added = [100 * (on.working / off.working - 1) for on, off in pairs]
            report.figure(
                f"generation, {place}",
                median(on.tokens / on.working for on, _ in pairs),
                "tokens/s",
            )
            report.figure(f"the verifier's start-up, once a run, {place}", start_up, "s")
            report.figure(
                f"time added by verification, {place}",
                median(added),
                "%",
                at_most=2,
                note=f"wall clock; single pairs gave {min(added):+.1f} to {max(added):+.1f}",
            )
            report.figure(
                f"the verifier's CPU time, {place}",
                100 * median(on.scoring / off.working for on, off in pairs),
                "% of generation",
                at_most=2,
                note="in the worker",
            )
            report.figure(
                f"scoring alone, if every answer were a copy, {place}",
                100 * copies / bare,
                "% of generation",
                at_most=2,
            )


if __name__ == "__main__":
    main()
