"""Every example in the README and the docs is run; `pages` says how."""

import fcntl
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from pydoc_data.topics import topics

import pytest

import memindex
from docs import pages


def write_jsonl(path, records):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


@pytest.fixture(scope="module")
def starting_folder(tmp_path_factory):
    """The files that the pages assume the reader has."""
    folder = tmp_path_factory.mktemp("reader")
    records = [{"id": name, "text": text} for name, text in sorted(topics.items())]
    write_jsonl(folder / "shards" / "part-0.jsonl", records[:35])
    write_jsonl(folder / "shards" / "part-1.jsonl", records[35:70])
    write_jsonl(folder / "more" / "part-2.jsonl", records[70:])
    texts = [record["text"][:700] for record in records[:3]]
    texts += [" ".join(reversed(record["text"][:700].split())) for record in records[:17]]
    write_jsonl(
        folder / "generations.jsonl",
        [{"id": f"g{n}", "prompt": "Explain Python.", "text": t} for n, t in enumerate(texts)],
    )
    # Small stand-ins for the Debian packages that the walk-throughs download.
    packaged = {
        "share/games/fortunes/all.u8": "Technology is indistinguishable from magic.\n%\n"
        "How many IBM CPU's does it take to do a logical right shift?\n%\n",
        "include/uv.h": topics["pass"] * 2,
    }
    for name, text in packaged.items():
        path = folder / "data" / "usr" / name
        path.parent.mkdir(parents=True)
        path.write_text(text)
    shutil.copytree(pages.ROOT / "examples", folder / "examples")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        memindex.build("shards/", pages.INDEX).close()
    return folder


@contextmanager
def usual_ports(page):
    """Pages that start servers use the default ports, so they run one at a time."""
    with Path(tempfile.gettempdir(), f"memindex-docs-{os.getuid()}.lock").open("w") as lock:
        if any("&" in block.code for block in pages.blocks(page) if block.language == "sh"):
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@pytest.fixture(autouse=True)
def _programs_on_the_path(monkeypatch, memindex_program):
    for program in Path(sys.executable), memindex_program:
        monkeypatch.setenv("PATH", str(program.parent), prepend=os.pathsep)


def run_page(page, starting_folder, tmp_path, *options):
    """The exit status and the output. Whatever the page left running is killed."""
    folder = shutil.copytree(starting_folder, tmp_path / "reader")
    with usual_ports(page), (tmp_path / "output").open("w") as output:
        reader = subprocess.Popen(
            [sys.executable, pages.__file__, page, *options],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            reader.wait(900)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(reader.pid, signal.SIGKILL)
    return reader.returncode, (tmp_path / "output").read_text()[-5000:]


def cases():
    for page in pages.PAGES:
        needs = {block.needs for block in pages.blocks(page)}
        if None in needs:
            yield pytest.param(page, [], id=page.name)
        if "model" in needs:
            yield pytest.param(
                page, ["--models"], id=f"{page.name}-model", marks=pytest.mark.models
            )


@pytest.mark.parametrize(("page", "options"), list(cases()))
def test_the_examples_run(page, options, starting_folder, tmp_path):
    status, output = run_page(page, starting_folder, tmp_path, *options)
    assert status == 0, output


@pytest.mark.parametrize(
    "broken", ["```sh\nfalse\ntrue\n```", "```python\nassert shared == 2\n```"]
)
def test_a_broken_example_is_caught(broken, starting_folder, tmp_path):
    page = tmp_path / "page.md"
    skipped = "<!-- needs: a cluster -->\n```sh\nexit 1\n```"
    page.write_text(f"```python\nshared = 1\n```\n{skipped}\n{broken}\n")
    status, output = run_page(page, starting_folder, tmp_path)
    assert status == 1
    assert "page.md:8" in output
    assert "NameError" not in output
