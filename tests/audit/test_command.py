import json
import subprocess
import sys
import time

import pytest
from audit.planting import book, novel, write_jsonl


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
