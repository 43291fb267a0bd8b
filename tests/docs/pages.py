"""The examples of a Markdown page. As a script, `pages.py PAGE [--models]` runs them here.

Each `python` and `sh` block runs in order, and Python blocks share their variables. A block inside
an HTML comment runs too, as hidden set-up. One that follows a `<!-- needs: ... -->` line does not,
except that `needs: model` runs with --models.
"""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
INDEX = Path("corpus.memindex")

_BLOCK = re.compile(
    r"^(?: *<!-- needs: (?P<needs>[^\n]*?) -->\n+)?(?P<indent> *)```(?P<language>\w*)[^\n]*\n"
    r"(?P<code>.*?)^(?P=indent)```$",
    re.MULTILINE | re.DOTALL,
)
_LANGUAGES = {"python": "python", "py": "python", "sh": "sh", "bash": "sh", "shell": "sh"}


class Block(NamedTuple):
    language: str
    code: str
    line: int
    needs: str | None

    def runs(self, models):
        return self.needs is None or (models and self.needs == "model")

    def compiled(self, page):
        """Padded, so that a traceback gives the page's own line numbers."""
        return compile("\n" * self.line + self.code, str(page), "exec")


def blocks(page):
    text = page.read_text()
    return [
        Block(
            _LANGUAGES[found["language"]],
            re.sub(f"(?m)^{found['indent']}", "", found["code"]),
            text.count("\n", 0, found.start("code")),
            found["needs"],
        )
        for found in _BLOCK.finditer(text)
        if found["language"] in _LANGUAGES
    ]


def _wait_for_servers(code):
    for command in re.findall(r"(?m)memindex serve.*&\s*(?:#.*)?$", code.replace("\\\n", " ")):
        port = int((re.findall(r"--listen[ =]\S*:(\d+)", command) or ["50051"])[0])
        deadline = time.monotonic() + 60
        while port:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            assert time.monotonic() < deadline, f"nothing listens after: {command}"
            time.sleep(0.05)


def run(page, models):
    # As in a script, so that examples can hand their functions to other processes.
    sys.modules["__main__"] = main = ModuleType("__main__")
    spare = Path(os.pardir, "spare.memindex")
    shutil.copytree(INDEX, spare)
    for block in blocks(page):
        if not block.runs(models):
            continue
        print(f"--- {page.name}:{block.line}", flush=True)
        if re.search(r"memindex[ .]build\b", block.code):
            shutil.rmtree(INDEX)
        if block.language == "python":
            exec(block.compiled(page), vars(main))
        else:
            subprocess.run(["bash", "-e", "-c", block.code], check=True)
            _wait_for_servers(block.code)
        if not INDEX.exists():
            shutil.copytree(spare, INDEX)


if __name__ == "__main__":
    run(Path(sys.argv[1]), "--models" in sys.argv)
