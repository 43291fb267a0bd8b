"""A real text corpus (prose, manuals, dictionaries, C, Java, Go) made from Debian packages.

OUT/text/part-NN.jsonl.zst   the corpus: {"id", "source", "text"} a line, in a fixed shuffled order
OUT/heldout.jsonl.zst        2% of the documents, left out of the corpus: realistic novel queries

It needs Debian 12's package lists (`apt-get update`), and installs nothing.
"""

import gzip
import io
import json
import sys
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import zstandard

from bench.support.timing import run

PROSE = ["dict-gcide", "dict-wn", "dict-foldoc", "linux-doc-6.1", "python3.11-doc", "perl-doc"]
CODE = ["linux-source-6.1", "openjdk-17-source", "golang-1.19-src"]
UNSEEN = ["dict-freedict-deu-eng", "dict-freedict-eng-rus", "glibc-source", "binutils-source"]
"""Kept out of tuning, to show whether the figures carry over to other text."""
TEXT_SUFFIXES = (
    ".c",
    ".h",
    ".java",
    ".go",
    ".py",
    ".rst",
    ".txt",
    ".pod",
    ".dts",
    ".dtsi",
    ".yaml",
)
PARTS = 16
DICTIONARY_PIECE = 8_000


def members(path: Path) -> Iterator[tuple[str, bytes]]:
    """Yield (name, bytes) for a file, looking inside the archives that the packages ship."""
    if path.name.endswith(".tar.xz"):
        with tarfile.open(path, "r|xz") as tar:
            for member in tar:
                wanted = member.isfile() and "/Documentation/" not in member.name
                if wanted and (file := tar.extractfile(member)):
                    yield member.name, file.read()
    elif path.name == "src.zip":
        with zipfile.ZipFile(path) as archive:
            yield from ((name, archive.read(name)) for name in archive.namelist())
    elif path.name.endswith(".dict.dz"):
        data = gzip.decompress(path.read_bytes())
        for start in range(0, len(data), DICTIONARY_PIECE):
            yield f"{path.name}/{start}.txt", data[start : start + DICTIONARY_PIECE]
    elif path.suffix == ".gz":
        yield str(path.with_suffix("")), gzip.decompress(path.read_bytes())
    else:
        yield str(path), path.read_bytes()


def documents(package: str) -> Iterator[dict[str, str]]:
    with tempfile.TemporaryDirectory() as scratch:
        run(["apt-get", "download", "-qq", package], cwd=scratch)
        root = Path(scratch, "root")
        run(["dpkg", "-x", next(Path(scratch).glob("*.deb")), root])
        for path in sorted(p for p in root.rglob("*") if p.is_file() and not p.is_symlink()):
            for name, data in members(path):
                if data and name.endswith(TEXT_SUFFIXES):
                    name = name.removeprefix(f"{root}/")
                    yield {"id": name, "source": package, "text": data.decode("utf-8", "replace")}


def write(path: Path, lines: list[tuple[int, bytes]]) -> None:
    with zstandard.open(path, "wb") as raw, io.BufferedWriter(raw) as out:
        out.writelines(line for _, line in sorted(lines))


def make_corpus(out: Path, packages: list[str]) -> None:
    (out / "text").mkdir(parents=True, exist_ok=True)
    parts: list[list[tuple[int, bytes]]] = [[] for _ in range(PARTS)]
    heldout: list[tuple[int, bytes]] = []
    for package in packages:
        print(f"reading {package}", file=sys.stderr)
        for document in documents(package):
            key = zlib.crc32(document["id"].encode())
            target = heldout if key % 50 == 0 else parts[key // 50 % PARTS]
            target.append((key, json.dumps(document).encode() + b"\n"))
    for number, lines in enumerate(parts):
        write(out / "text" / f"part-{number:02}.jsonl.zst", lines)
    write(out / "heldout.jsonl.zst", heldout)
