"""Tokenizing, and a whole build from text, beside the tokenizers package."""

import os
import sys
from functools import partial
from itertools import accumulate, takewhile

import numpy as np
import tokenizers
from tokenizers import models, normalizers, pre_tokenizers

from bench import data
from bench.cache import scratch
from bench.report import Report, options
from bench.timing import MEMINDEX, run, seconds, timed
from memindex.text import Tokenizer, load_tokenizer

NAMES = {
    "GPT-2": "openai-community/gpt2",
    "Pythia": "EleutherAI/pythia-70m",
    "SmolLM2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "XLM-R": "FacebookAI/xlm-roberta-base",
}
PEER = f"tokenizers {tokenizers.__version__}"

_LONGEST = 100_000
"""The peer gives a text to one thread, so longer documents are cut to keep its cores busy."""


def megabytes(texts: list[str]) -> float:
    return sum(len(text.encode()) for text in texts) / 1e6


def sample(corpus: str, size: int, seed: int) -> list[str]:
    """About `size` characters, drawn evenly from the corpus's first file."""
    documents = data.read_texts(data.text_files(corpus)[0])
    texts = [d[at : at + _LONGEST] for d in documents for at in range(0, len(d), _LONGEST)]
    texts = [texts[number] for number in np.random.default_rng(seed).permutation(len(texts))]
    return texts[: len(list(takewhile(lambda total: total < size, accumulate(map(len, texts)))))]


def compare(
    tokenizer: Tokenizer, peer: tokenizers.Tokenizer, texts: list[str]
) -> tuple[float, float]:
    """Both rates in MB/s on a first pass, when no word is cached yet. The ids must be equal."""
    tokenizer.encode("")
    ours, (ids, offsets) = timed(partial(tokenizer.encode_batch, texts))
    theirs, expected = timed(partial(peer.encode_batch_fast, texts, add_special_tokens=False))
    for number, encoding in enumerate(expected):
        if ids[offsets[number] : offsets[number + 1]].tolist() != encoding.ids:
            sys.exit(f"{tokenizer.name} differs from {PEER} on {texts[number][:200]!a}")
    return megabytes(texts) / ours, megabytes(texts) / theirs


def measure(corpus: str, quick: bool, seed: int) -> None:
    texts = sample(corpus, 1_000_000 if quick else 30_000_000, seed)
    setup = (
        f"{megabytes(texts):.0f} MB of the {corpus} corpus, on {os.cpu_count()} cores unless "
        "said otherwise, with the ids checked to be equal. The build reads that corpus's "
        "`.jsonl.zst` files; its peer only tokenizes the sample, already in memory."
    )
    with Report("text", "Tokenizing", setup=setup) as report:
        baselines = {}
        for label, name in NAMES.items():
            peer = tokenizers.Tokenizer.from_pretrained(name)
            rate, baselines[label] = compare(load_tokenizer(name), peer, texts)
            report.figure(label, rate, "MB/s", against=PEER, baseline=baselines[label])

        gpt2 = load_tokenizer(NAMES["GPT-2"])
        for label, work in {
            "GPT-2, folded": partial(gpt2.folded().encode_batch, texts),
            "GPT-2, character offsets, 1 thread": lambda: [
                gpt2.char_ranges(t, [0], [0]) for t in texts
            ],
        }.items():
            report.figure(label, megabytes(texts) / seconds(work), "MB/s")
        stored = gpt2.to_bytes()
        first = seconds(lambda: Tokenizer.from_bytes(stored).char_ranges("a", [0], [1]))
        report.figure("GPT-2, loading from an index for the first text query", first * 1e3, "ms")

        files = data.text_files(corpus)[: 1 if quick else None]
        size = sum(megabytes(data.read_texts(file)) for file in files)
        with scratch() as folder:
            built = run([*MEMINDEX, "build", *files, "--tokenizer", gpt2.name], cwd=folder)
        report.figure(
            f"whole build from {size:,.0f} MB of text, GPT-2",
            size / built.seconds,
            "MB/s",
            against=f"{PEER}, tokenizing only",
            baseline=baselines["GPT-2"],
            at_least=5,
        )


def check_every_character() -> None:
    """Compare ids for every character in use, under each step that has Unicode tables."""
    points = [*range(0xD800), *range(0xE000, 0x34000), *range(0xE0000, 0xE0200)]
    peers = {label: tokenizers.Tokenizer.from_pretrained(name) for label, name in NAMES.items()}
    for step in "NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "BertNormalizer":
        peers[step] = tokenizers.Tokenizer.from_pretrained(NAMES["GPT-2"])
        peers[step].normalizer = getattr(normalizers, step)()
    for step in "Whitespace", "Punctuation", "Digits", "BertPreTokenizer":
        peers[step] = tokenizers.Tokenizer(models.WordLevel({"?": 0}, unk_token="?"))
        peers[step].pre_tokenizer = getattr(pre_tokenizers, step)()
    texts = [f"a{c}'s {c}\u0323.{c}'t1\u0301{c}{c}" for c in map(chr, points)]
    for label, peer in peers.items():
        compare(load_tokenizer(peer), peer, texts)
        print(f"  {label}: equal on {len(texts):,} characters", flush=True)


def main() -> None:
    parser = options(__doc__, corpus="full")
    parser.add_argument("--exhaustive", action="store_true", help=check_every_character.__doc__)
    args = parser.parse_args()
    if args.exhaustive:
        check_every_character()
    else:
        measure(args.corpus, args.quick, args.seed)


if __name__ == "__main__":
    main()
