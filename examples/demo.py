"""Index some prose, trace a quotation, and audit two small language models trained on it.

    python examples/demo.py [FOLDER]

The prose is the Python Language Reference, which comes with Python, so nothing is downloaded.
"""

import json
import random
import re
import shlex
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from pydoc_data.topics import topics

QUOTING = "In Python, it seems, every object has an identity, a type and a value. Fair enough!"
NOVEL = "My scheduler keeps its chores in a wicker basket, and draws one whenever it gets bored."
SPAN = "200"  # bytes: about the 50 tokens that are usual with a model's tokenizer


def paragraphs(chapter: str) -> Iterator[str]:
    """Its sentences, without the headings, tables and code between them."""
    for paragraph in chapter.split("\n\n"):
        if re.fullmatch(r"[A-Z][^|=]{80,}\.", paragraph, re.DOTALL):
            yield " ".join(paragraph.split())


def generations(texts: Iterable[str], memory: int) -> Iterator[dict[str, str]]:
    """From a model that draws each word given the last `memory` words. More memory copies more."""
    following, openings = defaultdict(list), []
    for text in texts:
        words = re.findall(r"\S+\s*", text)
        openings.append(words[:memory])
        for end in range(memory, len(words)):
            following[tuple(words[end - memory : end])].append(words[end])
    chance = random.Random(0)
    for opening in chance.choices(openings, k=100):
        words = list(opening)
        while len(words) < 120 and (choices := following[tuple(words[-memory:])]):
            words.append(chance.choice(choices))
        yield {"model": f"{memory}-word memory", "text": "".join(words)}


def save(path: Path, rows: Iterable[dict[str, str]]) -> None:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def main(folder: Path) -> None:
    def command(*arguments: str) -> None:
        print(f"\n$ memindex {shlex.join(arguments)}", flush=True)
        program = [sys.executable, "-m", "memindex"]
        subprocess.run([*program, *arguments, "--index", "demo.memindex"], cwd=folder, check=True)

    chapters = {name: text for name in topics if (text := "\n\n".join(paragraphs(topics[name])))}
    folder.mkdir(parents=True, exist_ok=True)
    shutil.rmtree(folder / "demo.memindex", ignore_errors=True)
    save(folder / "manual.jsonl", ({"id": name, "text": text} for name, text in chapters.items()))
    print(f"The corpus is {len(chapters)} chapters of Python's manual, in {folder}/manual.jsonl.")
    print("Its tokens are bytes, so that there is no tokenizer to download.")
    command("build", "manual.jsonl", "--tokenizer", "bytes")
    command("match", QUOTING)
    command("match", NOVEL, "--min-length", "50")
    command("count", "garbage collection")

    print("\nTwo word-level Markov models, trained on the corpus, write 100 texts each.")
    written = (row for memory in (2, 4) for row in generations(chapters.values(), memory))
    save(folder / "generations.jsonl", written)
    command(
        "check", "generations.jsonl", "--min-length", SPAN, "--group-by", "model", "--out", "report"
    )
    print(f"\nOpen {(folder / 'report' / 'report.html').resolve().as_uri()}")


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "demo"))
