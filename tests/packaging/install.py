"""Install the last commit in several ways, each into a clean environment, and run the main job.

wheel, sdist, git   with pip, and the newest dependencies
oldest              with each dependency at its lower bound; then some tests, with the extras too
transformers4       beside transformers 4, which must go on working

Each way that needs a build compiles the Rust core, so this is `make test-install` and not part
of `make test`.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import tomllib
import venv
from functools import cache
from itertools import chain
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

ROOT = Path(__file__).resolve().parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
# The `hf` extra is left to `make test-models`, which has a torch without GPU libraries.
EXTRAS = ("ray", "tiktoken")
# The tests that depend most on how other libraries behave.
LIBRARY_TESTS = (
    *("cli", "corpus", "files", "text"),
    *("*/test_conformance.py", "*/test_endpoint.py", "*/test_ray.py"),
)
TRANSFORMERS_4 = ("transformers==4.45.*", "transformers<5")

USE_TRANSFORMERS = """
import memindex.text, transformers
theirs = transformers.AutoTokenizer.from_pretrained("openai-community/gpt2")
ours = memindex.text.load_tokenizer(theirs)
assert ours.encode("Hello, world").tolist() == theirs.encode("Hello, world") == [15496, 11, 995]
"""


def run(*command, cwd=None, **options):
    # Nothing may point back at the checkout or its environment.
    inherited = ("PYTHONPATH", "PYO3_PYTHON", "VIRTUAL_ENV", "MEMINDEX_INDEX")
    environment = {name: value for name, value in os.environ.items() if name not in inherited}
    return subprocess.run(
        command, cwd=cwd, env=environment, check=True, text=True, **options
    ).stdout


class Environment:
    def __init__(self, scratch):
        self.folder = Path(tempfile.mkdtemp(dir=scratch))
        venv.create(self.folder / "venv", with_pip=True)
        self.python = self.folder / "venv" / "bin" / "python"

    def pip(self, *arguments):
        run(self.python, "-m", "pip", "--quiet", "--disable-pip-version-check", *arguments)

    def uv(self, *arguments, **options):
        """For the many installs in which pip's own behaviour is not the point. uv is faster."""
        return run(sys.executable, "-m", "uv", "pip", *arguments, "-p", self.python, **options)

    def versions(self):
        listed = self.uv("freeze", stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        return dict(line.split("==") for line in listed.splitlines() if "==" in line)

    def install_oldest(self, requirements):
        """Fails if one has no lower bound, or if another dependency needs a later version of it."""
        self.uv("install", "--quiet", "--resolution=lowest-direct", *requirements)
        installed = self.versions()
        for wanted in map(Requirement, requirements):
            if wanted.marker is None or wanted.marker.evaluate():
                bounds = [Version(s.version) for s in wanted.specifier if s.operator == ">="]
                found = installed[wanted.name.replace(".", "-")]
                assert bounds == [Version(found)], f"{wanted} was installed as {found}"

    def run_main_job(self):
        run(self.python, Path(__file__).with_name("main_job.py"), cwd=self.folder)


class Checks:
    def __init__(self, scratch):
        self._scratch, self._clone = scratch, scratch / "clone"
        run("git", "clone", "--quiet", ROOT, self._clone)
        self._shipped = run("git", "ls-files", cwd=self._clone / "python", stdout=subprocess.PIPE)
        self._built = cache(self._build)

    def _build(self, *action):
        out = Path(tempfile.mkdtemp(dir=self._scratch))
        run(sys.executable, "-m", "maturin", *action, "--out", out, cwd=self._clone)
        [built] = out.iterdir()
        print(f"{built.name}: {built.stat().st_size / 1e6:.1f} MB")
        return built

    def _wheel(self):
        return self._built("build", "--release", "--locked", "--quiet")

    def _with_pip(self, requirement):
        environment = Environment(self._scratch)
        environment.pip("install", requirement)
        [site] = environment.folder.glob("venv/lib/python*/site-packages")
        missing = [path for path in self._shipped.splitlines() if not (site / path).exists()]
        assert not missing, f"the install lacks {missing}"
        environment.run_main_job()

    def wheel(self):
        self._with_pip(self._wheel())

    def sdist(self):
        self._with_pip(self._built("sdist"))

    def git(self):
        self._with_pip(f"git+{self._clone.as_uri()}")

    def oldest(self):
        environment = Environment(self._scratch)
        environment.install_oldest(PROJECT["dependencies"])
        environment.uv("install", "--quiet", "--no-deps", self._wheel())
        environment.run_main_job()

        extras = [each for name in EXTRAS for each in PROJECT["optional-dependencies"][name]]
        environment.install_oldest(PROJECT["dependencies"] + extras)
        environment.uv("install", "--quiet", "--group=test", cwd=self._clone)
        found = [list(self._clone.glob(f"tests/{pattern}")) for pattern in LIBRARY_TESTS]
        assert all(found), "LIBRARY_TESTS names a test that has moved"
        run(environment.python, "-m", "pytest", "-q", "-n2", *chain(*found), cwd=self._clone)

    def transformers4(self):
        for transformers in TRANSFORMERS_4:
            environment = Environment(self._scratch)
            environment.uv("install", "--quiet", transformers)
            before = environment.versions()
            environment.pip("install", self._wheel())
            environment.pip("check")
            after = environment.versions()
            assert before.items() <= after.items(), f"changed: {before.items() - after.items()}"
            run(environment.python, "-c", USE_TRANSFORMERS)
            environment.run_main_job()


def main():
    ways = [name for name in vars(Checks) if not name.startswith("_")]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("ways", nargs="*", metavar="WAY", help="all of them by default")
    chosen = parser.parse_args().ways or ways
    if unknown := set(chosen) - set(ways):
        parser.error(f"no such way: {', '.join(sorted(unknown))}")
    with tempfile.TemporaryDirectory() as scratch:
        checks = Checks(Path(scratch))
        for way in chosen:
            getattr(checks, way)()
            print(f"{way}: installs, and runs the main job", flush=True)


if __name__ == "__main__":
    main()
