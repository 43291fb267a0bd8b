"""`memindex contamination`: the whole command, and how many planted items it finds."""

import random
import shutil
from pathlib import Path

import orjson

from bench import data
from bench.support.cache import scratch
from bench.support.report import Report, options
from bench.support.timing import MEMINDEX, run
from memindex.contamination.benchmarks import read_benchmarks
from testkit.planting import FORMS

_PLANTED = 400


def stand_in(path: Path, corpus: str, items: int, seed: int) -> Path:
    """A benchmark of random phrases. Whole held-out passages often recur in the corpus."""
    chance = random.Random(seed)
    words = [word for text in data.heldout_texts(corpus) for word in text.split() if word.isalpha()]

    def phrase() -> str:
        start = chance.randrange(len(words))
        return " ".join(words[start : start + 4])

    path.write_text("\n".join(" ".join(phrase() for _ in range(12)) for _ in range(items)))
    return path


def found_in(out: Path) -> set[tuple[str, str]]:
    """Pairs of a planted document and an item."""
    rows = map(orjson.loads, (out / "documents.jsonl").read_bytes().splitlines())
    return {(row["id"], str(item["row"])) for row in rows for item in row["items"]}


def report_speed(report: Report, benchmarks: list[Path], files: list[Path], folder: Path) -> None:
    corpus = [part for file in files for part in ("--corpus", file)]
    command = [*MEMINDEX, "contamination", *benchmarks, *corpus, "--out", folder / "out", "--json"]
    runs = sorted(run(command) for _ in range(3))
    summary = orjson.loads(runs[1].stdout)
    note = f"{summary['items']:,} items, {summary['documents']:,} documents"
    report.figure("the whole command", runs[1].seconds, "s", note=note)
    cleaned = run([*command, "--clean", folder / "clean"])
    note = f"leaves out {summary['contaminated_documents']:,} documents"
    report.figure("with `--clean`", cleaned.seconds, "s", note=note)
    shutil.rmtree(folder / "clean")


def report_planted(report: Report, benchmark: Path, corpus: str, folder: Path, seed: int) -> None:
    """Each item goes in the middle of a document. The first halves of as many others are decoys."""
    chance, read = random.Random(seed), read_benchmarks([str(benchmark)], (), None, False)
    texts = [text[:4000] for text in data.read_texts(data.text_files(corpus)[0])]
    forms, planted, documents = list(FORMS.values()), set(), []
    for number, item in enumerate(chance.sample(read.items, 2 * _PLANTED)):
        parts = read.sought[item.sought[0]][1]
        if number < _PLANTED:
            copy = forms[number % len(forms)](parts.question, chance)
            copy += "\n" + "\n".join(parts.choices or parts.answers[: number // len(forms) % 2])
            planted.add((str(number), str(item.row)))
        else:
            copy = parts.question[: len(parts.question) // 2]
        before, after = chance.sample(texts, 2)
        documents.append({"id": str(number), "text": f"{before}\n{copy}\n{after}"})
    (folder / "planted.jsonl").write_bytes(b"\n".join(map(orjson.dumps, documents)))
    out = folder / "planted"
    run([*MEMINDEX, "contamination", benchmark, "--corpus", folder / "planted.jsonl", "--out", out])
    found = found_in(out)
    share = 100 * len(found & planted) / _PLANTED
    report.figure(f"{_PLANTED} items planted in {len(forms)} forms: found", share, "%", at_least=99)
    report.figure("items found where they were not planted", len(found - planted), "", at_most=0)


def main() -> None:
    parser = options(__doc__)
    parser.add_argument(
        "--benchmark",
        type=Path,
        action="append",
        help="a file of a real one; repeatable. Items of the first are planted",
    )
    args = parser.parse_args()
    files = data.text_files(args.corpus)[: 1 if args.quick else None]
    with scratch() as folder:
        size = 1000 if args.quick else 20_000
        benchmarks = args.benchmark or [
            stand_in(folder / "phrases.txt", args.corpus, size, args.seed)
        ]
        setup = f"The {args.corpus} corpus as `.jsonl.zst`, with no index; all cores."
        with Report("contamination", "Contamination", setup) as report:
            report_speed(report, benchmarks, files, folder)
            report_planted(report, benchmarks[0], args.corpus, folder, args.seed)


if __name__ == "__main__":
    main()
