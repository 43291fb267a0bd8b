import gc
import os
import shutil
import signal
import subprocess
import sys

import pytest
from warm.server import warm_command

# A background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Containers often set this. Commands must buffer their output as they do for most users.
os.environ.pop("PYTHONUNBUFFERED", None)
# The tests make millions of small objects, and few cycles. Collecting less often saves time.
gc.set_threshold(100_000)


def _fail_a_skip_in_ci(report):
    """CI installs all that the tests need, so a skip there means that a check was lost."""
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"CI allows no skips: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _fail_a_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _fail_a_skip_in_ci((yield))


@pytest.fixture(autouse=True)
def _no_default_index(monkeypatch):
    monkeypatch.delenv("MEMINDEX_INDEX", raising=False)


@pytest.fixture(scope="session")
def memindex_program():
    """The path of a `memindex` that starts at once. It passes on its streams, signals and status.

    The work is done in another process. A test of the process itself (its memory, its limits,
    what SIGKILL leaves behind) should start `python -m memindex`.
    """
    with warm_command() as program:
        yield program


@pytest.fixture
def cli(tmp_path, memindex_program):
    """Run `memindex ARGUMENTS` in the test's folder, and check its exit status."""

    def run(*arguments, status=0, env=None, **options):
        changes_the_process = options.keys() & {"preexec_fn", "pass_fds", "umask", "user"}
        program = [sys.executable, "-m", "memindex"] if changes_the_process else [memindex_program]
        done = subprocess.run(
            [*program, *map(str, arguments)],
            **{"cwd": tmp_path, "capture_output": True, "text": True, "timeout": 300} | options,
            env=os.environ | (env or {}),
        )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium")
    if not program:
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        # Nothing but the page under test can be reached.
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=program, args=[offline])


@pytest.fixture
def tab(browser):
    """A page, with the addresses that it asked for as `tab.asked`."""
    page = browser.new_page()
    page.asked = []
    page.on("request", lambda request: page.asked.append(request.url))
    yield page
    page.close()
