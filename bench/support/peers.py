"""The peers: infini-gram, fast-gram and tokengrams, installed from PyPI, and their indexes.

A peer's index is a token file and its plain suffix array. Their own sorts take minutes to hours, so
the indexes that are queried come from libsais; `bench.build` runs their own sorts, to time them,
and checks that both ways give the same order.

`python -m bench.support.peers CORPUS...` makes the indexes ahead of a timed run.
"""

import argparse
import os
import resource
import subprocess
import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.data import CORPORA, TokenFile, token_file
from bench.support.cache import CACHE, ROOT, cached, scratch

VERSIONS = {"infini-gram": "2.6.0", "fast-gram": "0.1.0", "tokengrams": "0.3.3"}
SEPARATOR = 0xFFFF
"""What infini-gram puts before each document."""

_CHUNK = 1 << 24


@cache
def site() -> Path:
    """Where the peers are installed, apart from the project's environment. Now on `sys.path`."""

    def install(out: Path) -> None:
        wanted = [f"{name}=={version}" for name, version in VERSIONS.items()]
        # What they depend on is for tokenizing and downloading, which is not measured.
        command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target"]
        subprocess.run([*command, out, *wanted], check=True)

    folder = cached(CACHE / "peers" / f"site-{sys.implementation.cache_tag}", install)
    sys.path.append(str(folder))
    return folder


def load(module: str) -> Any:
    site()
    return import_module(module)


@cache
def load_tokengrams() -> Any:
    """Its extension alone: the package around it imports transformers and datasets."""
    spec = PathFinder.find_spec("tokengrams", [str(site() / "tokengrams")])
    assert spec is not None
    return module_from_spec(spec)


@cache
def floor_program() -> Path:
    """A bare libsais sort and write."""
    subprocess.run(
        ["cargo", "build", "-q", "--release", "-p", "memindex-floor"], cwd=ROOT, check=True
    )
    return ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release" / "memindex-floor"


def write_infinigram_inputs(tokens: TokenFile, folder: Path, shards: int = 1) -> None:
    """The files that infini-gram's tokenizing step would leave, so that its indexer skips it."""
    cuts = np.searchsorted(tokens.offsets, np.linspace(0, len(tokens.flat), shards + 1))
    for shard, (first, last) in enumerate(pairwise(cuts)):
        starts = tokens.offsets[first:last] - tokens.offsets[first]
        text = np.roll(tokens.flat[tokens.offsets[first] : tokens.offsets[last]], 1)
        text[starts] = SEPARATOR
        text.tofile(folder / f"tokenized.{shard}")
        (2 * starts).astype("<u8").tofile(folder / f"offset.{shard}")


def infinigram_build_command(folder: Path) -> list[object]:
    """Run it with `site()` as PYTHONPATH, after `write_infinigram_inputs`."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2**31
    files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    return [
        *(sys.executable, "-m", "infini_gram.indexing", "--data_dir", folder, "--save_dir", folder),
        *("--cpus", os.cpu_count(), "--mem", memory, "--ulimit", files),
    ]


def tokengrams_build_command(tokens: Path, table: Path) -> list[object]:
    """Run it with `site() / "tokengrams"` as PYTHONPATH, which gives the extension alone."""
    program = "import sys, tokengrams; tokengrams.MemmapIndex.build(*sys.argv[1:])"
    return [sys.executable, "-c", program, tokens, table]


def _write_table(
    text: NDArray[Any], path: Path, entries: Callable[[NDArray[np.uint64]], NDArray[Any]]
) -> None:
    """Write `entries` of the suffix array of `text`."""
    with scratch() as folder, path.open("wb") as table:
        text.tofile(folder / "tokens")
        del text
        subprocess.run([floor_program(), folder / "tokens", folder, "1"], check=True)
        suffixes = np.memmap(folder / "suffixes.0", "<u4", "r")
        for start in range(0, len(suffixes), _CHUNK):
            table.write(entries(suffixes[start : start + _CHUNK].astype("<u8")).tobytes())


def _write_infinigram_table(tokenized: Path, table: Path) -> None:
    """Byte offsets, in as few bytes as hold them, ordered by the little-endian bytes of tokens."""
    width = -(-(tokenized.stat().st_size - 1).bit_length() // 8)
    _write_table(
        np.memmap(tokenized, "<u2", "r").byteswap(),
        table,
        lambda positions: (positions * 2).view(np.uint8).reshape(-1, 8)[:, :width],
    )


def infinigram_folder(corpus: str, shards: int = 1, tokenizer: str = "gpt2") -> Path:
    """The index that both infini-gram and fast-gram read."""

    def make(out: Path) -> None:
        print(f"indexing {corpus} in {shards} shard(s) for infini-gram", file=sys.stderr)
        write_infinigram_inputs(token_file(corpus, tokenizer), out, shards)
        for shard in range(shards):
            _write_infinigram_table(out / f"tokenized.{shard}", out / f"table.{shard}")

    return cached(CACHE / "peers" / f"infini-gram-{corpus}-{tokenizer}-{shards}", make)


def tokengrams_folder(corpus: str) -> Path:
    """Holds `table.idx`, for the token file of the corpus."""

    def make(out: Path) -> None:
        print(f"indexing {corpus} for tokengrams", file=sys.stderr)
        _write_table(token_file(corpus).flat, out / "table.idx", lambda positions: positions)

    return cached(CACHE / "peers" / f"tokengrams-{corpus}", make)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+", choices=CORPORA)
    site()
    for corpus in parser.parse_args().corpora:
        print(infinigram_folder(corpus), infinigram_folder(corpus, 16), tokengrams_folder(corpus))


if __name__ == "__main__":
    main()
