import subprocess
import sys
from pathlib import Path

DEMO = Path(__file__).parents[2] / "examples" / "demo.py"


def test_the_demo_traces_its_passage_with_no_download(monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    shown = subprocess.run(
        [sys.executable, DEMO], stdout=subprocess.PIPE, text=True, check=True
    ).stdout
    assert "id heapq.py" in shown
    assert "No match of 50 tokens or more." in shown
    assert "Flagged 100 copied" in shown
