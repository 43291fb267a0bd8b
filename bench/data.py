"""The benchmark corpora as text, as token files and as indexes, each made once and cached.

`python -m bench.data CORPUS...` makes them ahead of a timed run.
"""

import argparse
import json
import shutil
import sys
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import zstandard
from numpy.typing import NDArray

import memindex
from bench.support.cache import CACHE, cached
from bench.support.debian_corpus import CODE, PROSE, UNSEEN, make_corpus
from memindex._core import FORMAT_VERSION

# Each corpus: the text it is cut from, and how many of its first tokens it keeps.
_CORPORA = {
    "tiny": ("prose", 2_000_000),
    "prose": ("prose", None),
    "200m": ("full", 200_000_000),
    "full": ("full", None),
    "unseen": ("unseen", None),
}
CORPORA = tuple(_CORPORA)
_PACKAGES = {"prose": PROSE, "full": PROSE + CODE, "unseen": UNSEEN}

TOKENIZERS = {
    "gpt2": "openai-community/gpt2",
    "pythia": "EleutherAI/pythia-70m",
    "xlmr": "FacebookAI/xlm-roberta-base",
}
"""XLM-R stands for large vocabularies: it has 250,002 ids."""


def text_folder(corpus: str) -> Path:
    """Holds text/part-NN.jsonl.zst and heldout.jsonl.zst, of which `corpus` is all or the start."""
    name = _CORPORA[corpus][0]
    return cached(CACHE / name / "corpus", lambda out: make_corpus(out, _PACKAGES[name]))


def text_files(corpus: str) -> list[Path]:
    return sorted((text_folder(corpus) / "text").iterdir())


def read_texts(path: Path) -> list[str]:
    with zstandard.open(path, "rb") as file:
        return [orjson.loads(line)["text"] for line in file.read().splitlines()]


def heldout_texts(corpus: str) -> list[str]:
    return read_texts(text_folder(corpus) / "heldout.jsonl.zst")


@dataclass(frozen=True)
class TokenFile:
    """Documents in one headerless file, with `eos` after each."""

    folder: Path

    @property
    def path(self) -> Path:
        return self.folder / "tokens.bin"

    @cached_property
    def _layout(self) -> Any:
        return json.loads((self.folder / "layout.json").read_text())

    @property
    def dtype(self) -> str:
        """`u16` or `u32`, as `--dtype` takes it."""
        return str(self._layout["dtype"])

    @property
    def eos(self) -> int:
        return int(self._layout["eos"])

    @cached_property
    def flat(self) -> NDArray[Any]:
        """The whole file, mapped, with each `eos`."""
        return np.asarray(np.memmap(self.path, _NUMPY_TYPES[self.dtype], "r"))

    @cached_property
    def offsets(self) -> NDArray[np.int64]:
        """Where each document starts in `flat`, and then the end."""
        return np.asarray(np.load(self.folder / "offsets.npy"))

    @property
    def tokens(self) -> int:
        """How many, without `eos`."""
        return len(self.flat) - len(self)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def document(self, number: int) -> NDArray[Any]:
        return self.flat[self.offsets[number] : self.offsets[number + 1] - 1]

    def build_arguments(self) -> list[str]:
        """What `memindex build` needs to read this file."""
        return [str(self.path), "--dtype", self.dtype, "--eos", str(self.eos)]


_NUMPY_TYPES = {"u16": "<u2", "u32": "<u4"}


def write_token_file(
    folder: Path, batches: Iterable[tuple[NDArray[Any], NDArray[Any]]], eos: int, vocabulary: int
) -> TokenFile:
    """Write batches of (flat tokens, document offsets) into an existing folder."""
    dtype = "u16" if vocabulary < 2**16 else "u32"
    lengths = [np.zeros(1, np.int64)]
    with (folder / "tokens.bin").open("wb") as file:
        for tokens, offsets in batches:
            np.insert(tokens.astype(_NUMPY_TYPES[dtype]), offsets[1:], eos).tofile(file)
            lengths.append(np.diff(offsets) + 1)
    np.save(folder / "offsets.npy", np.concatenate(lengths).cumsum())
    (folder / "layout.json").write_text(json.dumps({"dtype": dtype, "eos": eos}))
    return TokenFile(folder)


def load_tokenizer(name: str = "gpt2") -> Any:
    return memindex.text.load_tokenizer(TOKENIZERS[name])


def _tokenized(folder: Path, files: list[Path], tokenizer: str, limit: int | None) -> TokenFile:
    def make(out: Path) -> None:
        print(f"tokenizing into {folder}", file=sys.stderr)
        encoder = load_tokenizer(tokenizer)

        def batches() -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
            left = limit or sys.maxsize
            for path in files:
                tokens, offsets = encoder.encode_batch(read_texts(path))
                kept = offsets[offsets <= left]
                yield tokens[: kept[-1]], kept
                if (left := left - len(tokens)) <= 0:
                    return

        write_token_file(out, batches(), encoder.eos_id, encoder.vocab_size)

    return TokenFile(cached(folder, make))


def token_file(corpus: str, tokenizer: str = "gpt2") -> TokenFile:
    folder = CACHE / corpus / tokenizer / "tokens"
    return _tokenized(folder, text_files(corpus), tokenizer, _CORPORA[corpus][1])


def heldout_file(corpus: str, tokenizer: str = "gpt2") -> TokenFile:
    """Documents of the same kinds that the corpus does not hold."""
    folder = CACHE / _CORPORA[corpus][0] / tokenizer / "heldout"
    return _tokenized(folder, [text_folder(corpus) / "heldout.jsonl.zst"], tokenizer, None)


def describe(corpus: str, tokenizer: str = "gpt2") -> str:
    name = {"gpt2": "GPT-2", "pythia": "Pythia", "xlmr": "XLM-R"}[tokenizer]
    return f"The {corpus} corpus, {token_file(corpus, tokenizer).tokens / 1e6:,.0f} M {name} tokens"


def _shard_tokens(tokens: TokenFile, shards: int) -> int:
    """The least size of a shard at which whole documents fit in that many."""
    ends = tokens.offsets - np.arange(len(tokens.offsets))

    def fits(size: int) -> bool:
        first = 0
        for _ in range(shards):
            first = max(first + 1, int(np.searchsorted(ends, ends[first] + size, "right")) - 1)
            if first == len(tokens):
                return True
        return False

    return len(tokens.flat) if shards == 1 else bisect_left(range(tokens.tokens), True, key=fits)


def index_folder(corpus: str, shards: int = 1, tokenizer: str = "gpt2") -> Path:
    """An index with its tokenizer, in that many shards as nearly as whole documents allow."""

    def make(out: Path) -> None:
        tokens = token_file(corpus, tokenizer)
        print(f"indexing {corpus} in {shards} shard(s)", file=sys.stderr)
        memindex.build(
            tokens.path,
            out / "corpus.memindex",
            dtype=tokens.dtype,
            eos=tokens.eos,
            tokenizer=TOKENIZERS[tokenizer],
            shard_tokens=_shard_tokens(tokens, shards),
            threads=1,  # each thread's last shard would be a small one more
        ).close()

    # Checkouts that are compared share the cache, and each is measured on its own format.
    folder = CACHE / "indexes" / f"format-{FORMAT_VERSION}" / f"{corpus}-{tokenizer}-{shards}"
    return cached(folder, make) / "corpus.memindex"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", metavar="CORPUS", help=", ".join(CORPORA))
    parser.add_argument("--shards", type=int, nargs="*", default=[1])
    parser.add_argument("--drop-indexes", action="store_true", help="after a change to the build")
    options = parser.parse_args()
    if options.drop_indexes:
        shutil.rmtree(CACHE / "indexes", ignore_errors=True)
    for corpus in options.corpora:
        heldout_file(corpus)
        print(token_file(corpus).path)
        for shards in options.shards:
            print(index_folder(corpus, shards))


if __name__ == "__main__":
    main()
