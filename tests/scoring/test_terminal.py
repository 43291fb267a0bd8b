"""`memindex score` as a command, with no model."""

import signal
from pathlib import Path

import pytest

from memindex.cli import commands
from memindex.cli.score import _show_summary


def test_a_documents_id_cannot_pass_for_a_line_of_the_summary(capsys):
    summary = dict.fromkeys(("revision", "control", "document")) | {"above": [], "notes": []}
    summary |= {"model": "m", "decoding": {"temperature": 0}, "passages": 1, "greedy": 1}
    summary |= {"greedy_share": 1.0, "source": "document 0 (a\nreport  elsewhere)"}
    _show_summary(summary, Path("report.html"))
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[0] for line in lines] == ["model", "passages", "greedy", "report"]


def test_sigterm_unwinds_as_ctrl_c_does(monkeypatch):
    def stopped(*_, **__):
        assert callable(signal.getsignal(signal.SIGTERM))  # or the next line would end pytest
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr("memindex.scoring.score", stopped)
    with pytest.raises(SystemExit, match="130"):
        commands(["score", "--model", "m"])
