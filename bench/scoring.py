"""`score` against a plain batched transformers loop that gives the same results."""

import math
import tempfile
import time
from pathlib import Path
from random import Random
from unittest.mock import patch

import orjson

import memindex
from bench import data
from bench.support.report import Report, options
from memindex.models.pretrained import Pretrained, load_pretrained
from memindex.scoring import run
from memindex.text import Tokenizer, load_tokenizer
from testkit.plain_scoring import plain_scores

MODELS = {"EleutherAI/pythia-70m": 160, "openai-community/gpt2": 64}
"""With how many windows each is timed."""
PREFIX = SUFFIX = 50
PLAIN_BATCH = 16


def windows(tokenizer: Tokenizer, texts: list[str], count: int, seed: int) -> list[list[int]]:
    """One from each of `count` random texts."""
    random, size = Random(seed), PREFIX + SUFFIX
    found = []
    for text in random.choices([text for text in texts if len(text) > 4000], k=count):
        ids = tokenizer.encode(text[:20_000]).tolist()
        start = random.randrange(len(ids) - size)
        found.append(ids[start : start + size])
    return found


def plain(loaded: Pretrained, sequences: list[list[int]]) -> list[tuple[float | None, bool]]:
    batches = (sequences[i : i + PLAIN_BATCH] for i in range(0, len(sequences), PLAIN_BATCH))
    return [result for batch in batches for result in plain_scores(loaded.model, batch, SUFFIX)]


def ours(
    loaded: Pretrained, tokenizer: Tokenizer, sequences: list[list[int]]
) -> list[tuple[float | None, bool]]:
    """The whole call, from a file to the report, but for loading the model and its tokenizer."""
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.object(run, "load_pretrained", return_value=loaded),
        patch.object(run, "load_tokenizer", return_value=tokenizer),
    ):
        rows = [{"prefix": ids[:PREFIX], "suffix": ids[PREFIX:]} for ids in sequences]
        (path := Path(folder, "windows.jsonl")).write_bytes(b"\n".join(map(orjson.dumps, rows)))
        memindex.score("model", passages=path, out=folder)
        scored = map(orjson.loads, Path(folder, run.PASSAGES).read_bytes().splitlines())
        return [(row["log_probability"], row["greedy"]) for row in scored]


def main() -> None:
    args = options(__doc__).parse_args()
    texts = data.heldout_texts(args.corpus)
    setup = (
        f"Windows of {PREFIX} + {SUFFIX} tokens of Debian's documentation, under top-k 40, on one "
        f"thread in float32, by CPU time. "
        f"The plain loop puts {PLAIN_BATCH} whole windows through the model at "
        "a time. `score` also reads its input and writes its report. Neither loads the model "
        "or its tokenizer."
    )
    with Report("scoring", "Scoring", setup) as report:
        for name, count in MODELS.items():
            loaded = load_pretrained(name, device="cpu", threads=1)
            tokenizer = load_tokenizer(loaded.tokenizer)
            sequences = windows(tokenizer, texts, 16 if args.quick else count, args.seed)
            ours(loaded, tokenizer, sequences[:1])  # This imports, and compiles the templates.
            start, expected = time.process_time(), plain(loaded, sequences)
            middle, found = time.process_time(), ours(loaded, tokenizer, sequences)
            plain_seconds, seconds = middle - start, time.process_time() - middle
            for (log, greedy), (plain_log, plain_greedy) in zip(found, expected, strict=True):
                assert (greedy, log is None) == (plain_greedy, plain_log is None)
                assert math.isclose(log or 0, plain_log or 0, abs_tol=0.05)
            possible = sum(log is not None for log, _ in found)
            report.figure(
                f"score, {name.partition('/')[2]}",
                len(sequences) / seconds,
                "windows/s",
                against="a plain loop",
                baseline=len(sequences) / plain_seconds,
                at_least=3,
                note=f"the same results; {possible} of {len(found)} windows are possible",
            )


if __name__ == "__main__":
    main()
