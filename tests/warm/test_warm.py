"""The stand-in for `memindex` acts as the real command does, and is not simply the real one."""

import signal
import subprocess
import sys

import pytest

import memindex


@pytest.mark.parametrize("arguments", [["--version"], ["info"], ["count", "--no-such-option"]])
def test_output_and_status_are_those_of_the_real_command(arguments, memindex_program, tmp_path):
    real, warm = (
        subprocess.run([*program, *arguments], capture_output=True, cwd=tmp_path)
        for program in ([sys.executable, "-m", "memindex"], [memindex_program])
    )
    assert (warm.returncode, warm.stdout, warm.stderr) == (
        real.returncode,
        real.stdout,
        real.stderr,
    )


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 0), (signal.SIGKILL, -9)])
def test_a_signal_ends_the_forked_command(number, status, memindex_program, tmp_path):
    memindex.build([[1, 2, 3]], tmp_path / "corpus.memindex").close()
    serve = [memindex_program, "serve", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(serve, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        running = subprocess.check_output(["ps", "-ww", "-o", "args=", "-p", str(process.pid)])
        process.send_signal(number)
        process.stdout.read()  # this returns only when the command has ended too
    assert process.returncode == status
    assert b"client.py" in running


def test_a_changed_environment_gets_a_new_interpreter(cli):
    assert "import time" in cli("--version", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
