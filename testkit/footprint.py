"""The anonymous memory of a process, which is what `--memory` limits. Linux only."""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple


def anonymous_bytes(process: int | str = "self") -> int:
    """What a process holds besides mapped files, swap included."""
    status = Path(f"/proc/{process}/status").read_text()
    return 1024 * sum(map(int, re.findall(r"(?:RssAnon|VmSwap):\s*(\d+)", status)))


class Watched(NamedTuple):
    seconds: float
    peak_bytes: int


def watched(arguments: Sequence[object], interval: float = 0.003) -> Watched:
    """Run `memindex ARGUMENTS`, and sample its anonymous memory.

    The kernel's own record of the peak cannot be used, because it counts mapped files too.
    Sampling is enough: a build is one process, and stays at its peak for the length of a sort.
    """
    command, peak = [sys.executable, "-m", "memindex", *map(str, arguments)], 0
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=output)
        while process.poll() is None:
            peak = max(peak, anonymous_bytes(process.pid))
            time.sleep(interval)
        elapsed = time.perf_counter() - start
        output.seek(0)
        if process.returncode:
            raise RuntimeError(f"{command} gave {process.returncode}:\n{output.read()}")
    return Watched(elapsed, peak)
