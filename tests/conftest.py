import os
import signal
import subprocess
import sys

import pytest

# A background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _no_default_index(monkeypatch):
    monkeypatch.delenv("MEMINDEX_INDEX", raising=False)


@pytest.fixture
def cli(tmp_path):
    """Run `memindex ARGUMENTS` in the test's folder, and check its exit status."""

    def run(*arguments, status=0, env=None, **options):
        done = subprocess.run(
            [sys.executable, "-m", "memindex", *map(str, arguments)],
            **{"cwd": tmp_path, "capture_output": True, "text": True, "timeout": 300} | options,
            env=os.environ | (env or {}),
        )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run
