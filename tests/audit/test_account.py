"""Every file and row is read, or left out for a recorded reason."""

import gzip
import json
import random
import re
import shlex
from collections import Counter

import pytest
from audit.planting import book
from audit.write_samples import long

import memindex
from memindex.audit.generations import Layout, Reader
from memindex.errors import InputError


def random_rows(choose, new_text):
    """Lines of JSON, and what must become of each."""
    for _ in range(choose.randrange(8)):
        text = new_text()
        yield choose.choice(
            [
                (json.dumps({"prompt": "a", "text": text}), "scored"),
                (
                    json.dumps({"choices": [{"message": {"role": "assistant", "content": text}}]}),
                    "scored",
                ),
                (json.dumps({"text": text})[:-1], "unreadable"),
                (json.dumps({"unknown": text}), "unreadable"),
                (json.dumps({"text": "a", "unknown": text}), "unreadable"),
                (json.dumps({"text": None}), "no_output"),
                (json.dumps({"text": "", "finish": "refused"}), "withheld"),
                (json.dumps({"text": None, "error": "down"}), "failed"),
            ]
        )


@pytest.mark.parametrize("seed", range(30))
def test_nothing_in_a_random_folder_is_unaccounted_for(index, tmp_path, monkeypatch, seed):
    monkeypatch.chdir(tmp_path)
    choose, numbers = random.Random(seed), iter(range(10**6))
    files = {"first.jsonl": b'{"text": "a"}'}
    rows, left_out, texts = Counter(scored=1), set(), ["a"]
    for number in range(choose.randrange(12)):
        folder = choose.choice(["", "a/", "a/b/"])
        lines = [('{"text": "a"}', "scored")]
        lines += random_rows(choose, lambda: long(f"TEXT{next(numbers)}"))
        data = "\n".join(line for line, _ in lines).encode()
        name, content, outcome = choose.choice(
            [
                (f"{number}.jsonl", data, "read"),
                (f"{number}.jsonl.gz", gzip.compress(data), "read"),
                (f"results_{number}.json", data, "read"),
                (f"{number}.summary.json", data, "read"),
                (f"{number}.jsonl.gz", gzip.compress(data)[:12], "left out"),
                (f"{number}.jsonl.part", data, "left out"),
                (f"{number}.zip", b"PK\x03\x04" + data, "left out"),
                (f"{number}.txt", long("NOTES").encode(), "left out"),
                (f".{number}.jsonl", data, "left out"),
                (f"._{number}.jsonl", b"\0\5", "ignored"),
                (f"{number}.png", b"\x89PNG", "ignored"),
                (f"{number}.csv", b"", "ignored"),
                (f"{number}.csv", b"text\n", "ignored"),
            ]
        )
        files[folder + name] = content
        if outcome == "read":
            rows.update(outcome for _, outcome in lines)
            scored = (json.loads(line) for line, outcome in lines if outcome == "scored")
            texts += (r.get("text") or r["choices"][0]["message"]["content"] for r in scored)
        elif outcome == "left out":
            left_out.add(folder + name)
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)

    reader = Reader(".", index, Layout(skip_bad=True))
    assert sorted(generation.content for generation in reader.read()) == sorted(texts)
    account = reader.account.record()
    assert Counter(account["rows"]) == rows + Counter(found=rows.total())
    assert account["files"].pop("found") == len(files) == sum(account["files"].values())
    assert {loss["source"] for loss in account["losses"] if not loss["rows"]} == left_out
    assert sum(loss["count"] for loss in account["losses"]) == rows["unreadable"]
    assert "says" not in json.dumps(account)
    if left_out:
        with pytest.raises(InputError):
            list(Reader(".", index, Layout()).read())


def test_a_file_that_may_hold_generations_stops_the_command(folder, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs").mkdir()
    (tmp_path / "runs/a.jsonl").write_text(json.dumps({"text": book(0, 60)}))
    (tmp_path / "runs/more runs.zip").write_bytes(b"PK\x03\x04")
    refused = cli("check", "runs", "--index", folder, status=1)
    advice = re.search(r"pass (--exclude .*) or (--skip-bad)", refused.stderr).groups()
    for options, reason in zip(advice, ["excluded", "unknown_format"], strict=True):
        done = cli("check", "runs", "--index", folder, "--json", *shlex.split(options))
        (loss,) = json.loads(done.stdout)["account"]["losses"]
        assert (loss["source"], loss["reason"]) == ("runs/more runs.zip", reason)


def test_rows_before_the_damage_are_kept_with_skip_bad(index, tmp_path):
    data = gzip.compress("".join(f'{{"text": "{n**5}"}}\n' for n in range(9000)).encode())
    (tmp_path / "g.jsonl.gz").write_bytes(data[:-9000])
    with pytest.raises(InputError, match=r"g\.jsonl\.gz"):
        memindex.check(tmp_path, index=index)
    account = memindex.check(tmp_path, index=index, skip_bad=True)["account"]
    assert 0 < account["rows"]["scored"] < 9000
    assert f"at row {account['rows']['scored']}" in account["losses"][0]["detail"]


def test_what_tools_write_beside_their_logs_is_not_scored_again(index, tmp_path):
    attempt = {"entry_type": "attempt", "uuid": "u", "prompt": "a", "outputs": ["b"]}
    files = {
        "run.report.jsonl": attempt,
        "run.hitlog.jsonl": {"attempt_id": "u", "attempt_idx": 0, "prompt": "a", "output": "b"},
        "results_2025.json": {"results": {"task": {"alias": "task"}}, "configs": {}},
    }
    for name, record in files.items():
        (tmp_path / name).write_text(json.dumps(record))
    summary = memindex.check(tmp_path, index=index)
    assert (summary["generations"], summary["account"]["files"]["ignored"]) == (1, 2)
