"""The peak anonymous memory of a memindex command, which is what `--memory` promises."""

import subprocess
import tempfile
import time
from collections.abc import Sequence
from typing import NamedTuple

from bench.support.memory import anonymous_bytes
from bench.support.timing import MEMINDEX


class Watched(NamedTuple):
    seconds: float
    peak_bytes: int


def watched(arguments: Sequence[object], interval: float = 0.003) -> Watched:
    """The kernel's own high-water mark counts mapped files too, so this samples.

    A build is one process, and stays at its peak for the length of a sort.
    """
    command, peak = [*MEMINDEX, *map(str, arguments)], 0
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
