"""Tokenizing, and a whole build from text, beside the tokenizers package."""

import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from itertools import accumulate, takewhile
from pathlib import Path

import numpy as np
import tokenizers
from huggingface_hub import hf_hub_download
from tokenizers import models, normalizers, pre_tokenizers

from bench import data
from bench.support.cache import CACHE, cached, scratch
from bench.support.report import Report, options
from bench.support.timing import MEMINDEX, run, seconds, timed
from memindex.text import Tokenizer, load_tokenizer
from memindex.text.stored import unpack

NAMES = {
    "GPT-2": "openai-community/gpt2",
    "Pythia": "EleutherAI/pythia-70m",
    "SmolLM2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "XLM-R": "FacebookAI/xlm-roberta-base",
}
PEER = f"tokenizers {tokenizers.__version__}"
LIBRARIES = {"fastokens": "0.3.5", "gigatoken": "0.10.0"}
"""The other fast tokenizers, against which the `tokenizers` 1.x crate was chosen."""

_PATTERNS = {
    "Llama 3's pattern": (
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
        r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    ),
    "a pattern for the general engine": r"\p{Lu}\p{Ll}*|\p{L}\p{M}*|\p{N}+|\p{P}+|\p{S}+|\s+",
}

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
    ours, (ids, offsets) = timed(partial(tokenizer.encode_batch, texts))
    theirs, expected = timed(partial(peer.encode_batch_fast, texts, add_special_tokens=False))
    for number, encoding in enumerate(expected):
        if ids[offsets[number] : offsets[number + 1]].tolist() != encoding.ids:
            sys.exit(f"{tokenizer.name} differs from {PEER} on {texts[number][:200]!a}")
    return megabytes(texts) / ours, megabytes(texts) / theirs


def first_query(stored: bytes, text: str) -> None:
    tokenizer = Tokenizer(*unpack(stored))
    ids = tokenizer.encode(text)
    tokenizer.char_ranges(text, [0], [len(ids)])
    tokenizer.decode(ids)


def install_libraries() -> None:
    def install(out: Path) -> None:
        wanted = [f"{name}=={version}" for name, version in LIBRARIES.items()]
        command = [sys.executable, "-m", "pip", "install", "--quiet", "--target", out, *wanted]
        subprocess.run(command, check=True)

    folder = CACHE / "peers" / f"tokenizers-{sys.implementation.cache_tag}"
    sys.path.append(str(cached(folder, install)))


def library_encoder(library: str, name: str) -> Callable[[list[str]], object] | None:
    """That library's quickest call for a batch, unless it refuses the tokenizer."""
    kind, file = import_module(library).Tokenizer, hf_hub_download(name, "tokenizer.json")
    try:
        if library == "fastokens":
            return kind.from_file(file).encode_batch_flat
        return kind(file).encode_batch
    except Exception:
        return None


def measure(corpus: str, quick: bool, seed: int) -> None:
    texts = sample(corpus, 1_000_000 if quick else 20_000_000, seed)
    setup = (
        f"{megabytes(texts):.0f} MB of the {corpus} corpus, on {os.cpu_count()} cores unless "
        "said otherwise, with the ids checked to equal those of tokenizers. The build reads "
        "that corpus's `.jsonl.zst` files; its peer only tokenizes the sample, already in memory."
    )
    install_libraries()
    with Report("text", "Tokenizing", setup=setup) as report:
        baselines = {}
        for label, name in NAMES.items():
            peer = tokenizers.Tokenizer.from_pretrained(name)
            rate, baselines[label] = compare(load_tokenizer(name), peer, texts)
            encoders = {library: library_encoder(library, name) for library in LIBRARIES}
            refusing = [library for library, encode in encoders.items() if encode is None]
            note = f"refused by {' and '.join(refusing)}" if refusing else ""
            report.figure(label, rate, "MB/s", against=PEER, baseline=baselines[label], note=note)
            for library, encode in encoders.items():
                if encode is not None:
                    theirs = megabytes(texts) / timed(partial(encode, texts))[0]
                    against = f"{library} {LIBRARIES[library]}"
                    report.figure(
                        f"{label}, beside {library}", rate, "MB/s", against=against, baseline=theirs
                    )

        gpt2 = load_tokenizer(NAMES["GPT-2"])
        for label, work in {
            "GPT-2, folded": partial(gpt2.folded().encode_batch, texts),
            "GPT-2, character offsets, 1 thread": lambda: [
                gpt2.char_ranges(t, [0], [0]) for t in texts
            ],
        }.items():
            report.figure(label, megabytes(texts) / seconds(work), "MB/s")
        for label in "GPT-2", "XLM-R":
            first = seconds(
                partial(first_query, load_tokenizer(NAMES[label]).to_bytes(), texts[0][:500])
            )
            report.figure(f"{label}, loading from an index and a first query", first * 1e3, "ms")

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
    for label, pattern in _PATTERNS.items():
        peers[label] = tokenizers.Tokenizer(models.WordLevel({"?": 0}, unk_token="?"))
        peers[label].pre_tokenizer = pre_tokenizers.Split(tokenizers.Regex(pattern), "isolated")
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
