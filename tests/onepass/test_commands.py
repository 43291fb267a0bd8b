"""`check --corpus` and `contamination` on every format, in little memory, and on Ray."""

import csv
import json
import re
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
from audit.planting import gpt2, novel, read_jsonl, write_jsonl
from ray_cluster import ray_cluster

import memindex
from testkit import writers
from testkit.footprint import watched

TEXTS = [novel(number, 150) for number in range(12)]
PASSAGE = novel("passage", 60)
HOLDERS = [2, 9]
for _number in HOLDERS:
    TEXTS[_number] = novel(_number, 40) + PASSAGE + novel(-_number, 40)


@pytest.fixture(autouse=True)
def _inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("corpus").mkdir()
    write_jsonl(Path("generations.jsonl"), [{"text": PASSAGE}, {"text": novel("other", 60)}])
    write_jsonl(Path("items.jsonl"), [{"question": PASSAGE}, {"question": novel("other", 60)}])


def holders(folder):
    return sorted(row["document"] for row in read_jsonl(Path(folder, "documents.jsonl")))


def as_csv(folder, texts):
    with (folder / "a.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["id", "text"], *enumerate(texts)])


def as_parquet(folder, texts):
    pyarrow.parquet.write_table(pyarrow.table({"text": texts}), folder / "a.parquet", 5)


def as_tar(folder, texts):
    members = ((f"{n:02}.txt", text.encode()) for n, text in enumerate(texts))
    writers.tar(folder / "a.tar.gz", members, "w:gz")


TEXT_FORMATS = {
    "CSV": as_csv,
    "Parquet of text": as_parquet,
    "tar of text": as_tar,
    "text files": lambda to, texts: [(to / f"{n}.txt").write_text(t) for n, t in enumerate(texts)],
    "JSON": lambda to, texts: (to / "a.json").write_text(json.dumps([{"text": t} for t in texts])),
}


@pytest.mark.parametrize("name", [*TEXT_FORMATS, *writers.TOKEN_FORMATS])
def test_every_format_gives_the_places_that_were_planted(name):
    if name in TEXT_FORMATS:
        TEXT_FORMATS[name](Path("corpus"), TEXTS)
    else:
        writers.TOKEN_FORMATS[name](Path("corpus"), [gpt2().encode(text) for text in TEXTS])
    options = {"corpus": "corpus", "tokenizer": gpt2()}
    if name == "infini-gram":  # random words do not show in which order it stores them
        options["dtype"] = "u16"
    memindex.check("generations.jsonl", out="report", exact=True, **options)
    [span] = read_jsonl(Path("report/spans.jsonl"))
    assert [(place["document"], place["offset"]) for place in span["sources"]] == [(2, 40), (9, 40)]
    memindex.find_contamination("items.jsonl", out="items", **options)
    assert holders("items") == holders("report") == HOLDERS


def write_large_corpus(megabytes):
    """Random letters, and then `TEXTS`. Gives the number of documents before those."""
    letters = np.random.default_rng(0).integers(97, 123, (megabytes, 2**20), np.uint8)
    for number, row in enumerate(letters):
        write_jsonl(Path(f"corpus/{number}.jsonl"), [{"text": row.tobytes().decode()}])
    write_jsonl(Path(f"corpus/{megabytes}.jsonl"), [{"text": text} for text in TEXTS])
    return megabytes


COMMANDS = [["check", "generations.jsonl", "--exact"], ["contamination", "items.jsonl"]]
READING = ["--corpus", "corpus", "--tokenizer", "bytes"]


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_the_least_memory_that_it_asks_for_is_enough(command):
    first, arguments = write_large_corpus(24), [*command, *READING, "--out", "out", "--memory"]
    with pytest.raises(RuntimeError, match="too little") as refusal:
        watched([*arguments, "128M"])
    least = int(re.search(r"needs --memory (\d+)M", str(refusal.value))[1])
    assert watched([*arguments, f"{least}M"]).peak_bytes < least * 2**20 < 300e6
    assert holders("out") == [first + number for number in HOLDERS]


def test_on_two_ray_nodes():
    first = write_large_corpus(4)
    with ray_cluster() as cluster:
        for command in COMMANDS:
            cluster.head.memindex(*command, *READING, "--out", command[0], "--ray", cluster.address)
            assert holders(command[0]) == [first + number for number in HOLDERS]
            assert not list(Path(command[0]).glob(".*"))
