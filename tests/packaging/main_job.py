"""The main job, as a user of a base install does it. `install.py` runs this in an empty folder."""

import json
import multiprocessing
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from pydoc_data.topics import topics

import memindex

COMMAND = str(Path(sys.executable).with_name("memindex"))
PASSAGE = topics["assert"][100:400]


def cli(*arguments, status=0):
    done = subprocess.run([COMMAND, *arguments], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def matched_length(address):
    return memindex.longest_match(PASSAGE, index=address).length


def main():
    assert Path(memindex.__file__).is_relative_to(sys.prefix), memindex.__file__
    assert not any(map(find_spec, ("torch", "ray", "transformers", "openai")))
    assert "serve" in cli("--help").stdout

    Path("shards").mkdir()
    records = (json.dumps({"id": name, "text": text}) + "\n" for name, text in topics.items())
    Path("shards/topics.jsonl").write_text("".join(records))
    cli("build", "shards/", "--tokenizer", "bytes")
    cli("verify")
    length = len(PASSAGE.encode())
    assert memindex.longest_match([999, *PASSAGE.encode(), 999])[:2] == (1, length)
    assert "id assert" in cli("match", "--", PASSAGE).stdout

    serve = [COMMAND, "serve", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = f"grpc://{server.stdout.readline().split()[-1]}"
            with multiprocessing.get_context("spawn").Pool(3) as workers:
                assert workers.map(matched_length, [address] * 3) == [length] * 3
        finally:
            server.terminate()

    Path("generations.jsonl").write_text(json.dumps({"text": PASSAGE}) + "\n")
    cli("check", "generations.jsonl", "--out", "report")
    assert json.loads(Path("report/summary.json").read_text())["memorized_tokens"] == length
    assert "</html>" in Path("report/report.html").read_text()

    extract = ("extract", "--model", "gpt2", "--strategy", "repeat")
    assert "memindex[hf]" in cli(*extract, status=1).stderr
    ray = ("build", "shards/", "--tokenizer", "bytes", "--index", "other", "--ray", "auto")
    assert "memindex[ray]" in cli(*ray, status=1).stderr


if __name__ == "__main__":
    main()
