import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from audit.planting import book, novel, write_jsonl

import memindex


@pytest.fixture
def check_file(cli, folder, tmp_path):
    """A quarter of the tokens are memorized, and as many again are echo."""
    echo = {"prompt": book(100, 150), "text": book(100, 150) + novel(2, 50), "model": "b"}
    write_jsonl(
        tmp_path / "g.jsonl", [{"text": book(0, 50) + novel(1, 50), "model": "\x1b[2J\n"}, echo]
    )
    return lambda *more, **options: cli("check", "g.jsonl", "--index", folder, *more, **options)


def test_it_prints_the_figures_and_writes_the_files(check_file, tmp_path):
    done = check_file("--group-by", "model", "--fail-above", "0.25")
    assert "tokens memorized         25% (" in done.stdout
    assert "raw 50%" in done.stdout
    assert "group \\x1b[2J" in done.stdout
    assert "lower bound" in done.stderr
    names = {"summary.json", "items.jsonl", "spans.jsonl", "documents.jsonl", "report.html"}
    names.add("near.jsonl")
    assert {path.name for path in (tmp_path / "report").iterdir()} == names


def test_the_gate_trips_on_the_filtered_share(check_file, tmp_path):
    done = check_file("--fail-above", "24.9%", "--json", "--out", "ci", status=3)
    assert json.loads(done.stdout) == json.loads((tmp_path / "ci" / "summary.json").read_text())
    assert "above --fail-above 24.9%" in done.stderr


def test_the_gate_counts_near_copies_unless_told_not_to(cli, folder, tmp_path):
    write_jsonl(tmp_path / "g.jsonl", [{"text": book(0, 100).replace(" ", "\n").strip()}])
    command = "check", "g.jsonl", "--index", folder, "--fail-above", "5%"
    shown = cli(*command, status=3).stdout
    assert "tokens copied            100% (" in shown
    assert "tokens memorized         0% (" in shown
    assert "tokens copied" not in cli(*command, "--exact").stdout
    for other in ["--near"], ["--min-similarity", "0.9"]:
        assert "would do nothing" in cli(*command, "--exact", *other, status=2).stderr


@pytest.mark.parametrize("private", [None, "g.jsonl", "index"])
def test_a_report_is_no_more_readable_than_its_inputs(private):
    with tempfile.TemporaryDirectory() as name:  # pytest's own folders are all private
        (shared := Path(name)).chmod(0o755)
        corpus = write_jsonl(shared / "g.jsonl", [{"text": "some words, " * 9}])
        memindex.build(corpus, shared / "index", tokenizer="bytes").close()
        if private:
            (shared / private).chmod(0o700)
        memindex.check(corpus, index=shared / "index", out=shared / "out")
        paths = [shared / "out", *(shared / "out").iterdir()]
        assert {bool(path.stat().st_mode & 0o044) for path in paths} == {not private}


def test_a_share_over_one_is_wrong_usage(check_file):
    assert "from 0 to 1" in check_file("--fail-above", "5", status=2).stderr


def test_a_damaged_row_does_not_pass_the_gate(check_file, tmp_path):
    with (tmp_path / "g.jsonl").open("a") as file:
        file.write('{"text": "cut sh')
    done = check_file("--fail-above", "90%", status=1)
    assert "g.jsonl, row 2" in done.stderr
    assert "2 generations" in done.stdout


def test_a_terminated_run_leaves_no_file(folder, tmp_path):
    (tmp_path / "g.txt").write_text("".join(f"line {n}\n" for n in range(500_000)))
    command = [sys.executable, "-m", "memindex", "check", "g.txt", "--lines", "--index", folder]
    with subprocess.Popen(command, cwd=tmp_path) as process:
        while process.poll() is None and len(list(tmp_path.glob("report/.*"))) < 5:
            time.sleep(0.01)
        time.sleep(0.05)
        process.terminate()
    assert process.returncode == 130
    assert not (tmp_path / "report").exists()
