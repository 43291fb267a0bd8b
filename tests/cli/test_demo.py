import json
import subprocess
import sys
from pathlib import Path

DEMO = Path(__file__).parents[2] / "examples" / "demo.py"


def test_the_demo_traces_its_passage_and_ends_in_a_report_with_no_download(monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    shown = subprocess.run(
        [sys.executable, DEMO, tmp_path], stdout=subprocess.PIPE, text=True, check=True
    ).stdout
    assert "id objects" in shown
    assert "No match of 50 tokens or more." in shown
    assert shown.endswith("report/report.html\n")
    groups = json.loads((tmp_path / "report/summary.json").read_text())["groups"]
    short, long = (group["memorized_tokens"] for group in groups)
    assert long > 3 * short
