"""Index Python's own standard library, then trace a copied passage to the file it came from."""

import json
import random
import shlex
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

import memindex

# As a model might write it. The second sentence is lifted from a docstring.
GENERATION = (
    "To keep the smallest task on top, store the tasks in a heap. "
    "Heaps are arrays for which a[k] <= a[2*k+1] and a[k] <= a[2*k+2] for\n"
    "all k, counting elements from 0. That makes each insertion cheap."
)
NOVEL = "My scheduler keeps its chores in a wicker basket, and draws one whenever it gets bored."
MIN_LENGTH = 50
SCAN_LENGTH = 200  # bytes: about the 50 tokens that are usual with a model's tokenizer


def library_files() -> dict[str, str]:
    library = Path(sysconfig.get_path("stdlib"))
    skipped = {"site-packages", "dist-packages", "test", "tests"}
    paths = [path.relative_to(library) for path in sorted(library.rglob("*.py"))]
    return {
        path.as_posix(): (library / path).read_text("utf-8", "replace")
        for path in paths
        if skipped.isdisjoint(path.parts)
    }


def command(folder: str, *arguments: str) -> None:
    print(f"\n$ memindex {shlex.join(arguments)}", flush=True)
    subprocess.run([sys.executable, "-m", "memindex", *arguments], cwd=folder, check=True)


def scan_many(index: memindex.Index, texts: list[str]) -> None:
    """Shuffle the words of real passages, which makes them novel, but leave one in a hundred."""
    chance = random.Random(0)
    long_texts, queries = [text for text in texts if len(text) > 2000], []
    for number in range(10_000):
        text = chance.choice(long_texts)
        start = chance.randrange(len(text) - 500)
        passage = text[start : start + 500]
        words = passage.split()
        queries.append(" ".join(chance.sample(words, len(words))) if number % 100 else passage)
    began = time.perf_counter()
    spans = index.scan(queries, SCAN_LENGTH)
    elapsed = time.perf_counter() - began
    flagged = set(spans.query.tolist())
    copied = sum(number % 100 == 0 for number in flagged)
    print(
        f"\n>>> index.scan(texts, {SCAN_LENGTH})  # 100 copied passages among 9,900 shuffled ones"
    )
    print(f"Flagged {copied} copied and {len(flagged) - copied} shuffled, in {elapsed:.2f} s.")


def main() -> None:
    files = library_files()
    with tempfile.TemporaryDirectory() as folder:
        records = (json.dumps({"id": name, "text": text}) + "\n" for name, text in files.items())
        Path(folder, "stdlib.jsonl").write_text("".join(records))
        print(f"The corpus is Python's library, {len(files):,} files.")
        print("Its tokens are bytes, so that there is no tokenizer to download.")
        command(folder, "build", "stdlib.jsonl", "--tokenizer", "bytes")
        command(folder, "match", GENERATION)
        command(folder, "match", NOVEL, "--min-length", str(MIN_LENGTH))
        command(folder, "count", "raise NotImplementedError", "--documents")
        with memindex.open(Path(folder, "corpus.memindex")) as index:
            scan_many(index, list(files.values()))


if __name__ == "__main__":
    main()
