"""Install the last commit from a wheel, an sdist and git, each into a clean environment, and run
the main job there. `install.py [wheel] [sdist] [git]` picks among them.

Each compiles the Rust core, so this is `make test-install` and not part of `make test`.
"""

import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
KINDS = ("wheel", "sdist", "git")


def run(*command, cwd):
    # Nothing may point back at the checkout or its environment.
    inherited = ("PYTHONPATH", "PYO3_PYTHON", "VIRTUAL_ENV", "MEMINDEX_INDEX")
    environment = {name: value for name, value in os.environ.items() if name not in inherited}
    subprocess.run(command, cwd=cwd, env=environment, check=True)


def requirement(kind, clone, folder):
    if kind == "git":
        return f"git+{clone.as_uri()}"
    action = ["build", "--release", "--locked", "--quiet"] if kind == "wheel" else ["sdist"]
    run(sys.executable, "-m", "maturin", *action, "--out", folder / "dist", cwd=clone)
    [built] = (folder / "dist").iterdir()
    print(f"{built.name}: {built.stat().st_size / 1e6:.1f} MB")
    return built


def check_install(kind, folder):
    clone, work, python = folder / "clone", folder / "work", folder / "venv" / "bin" / "python"
    run("git", "clone", "--quiet", ROOT, clone, cwd=folder)
    shipped = [p.relative_to(clone / "python") for p in clone.glob("python/**/*") if p.is_file()]
    venv.create(folder / "venv", with_pip=True)
    run(python, "-m", "pip", "install", "--quiet", requirement(kind, clone, folder), cwd=folder)
    [site] = folder.glob("venv/lib/python*/site-packages")
    missing = [path for path in shipped if not (site / path).exists()]
    assert not missing, f"the {kind} install lacks {missing}"
    work.mkdir()
    run(python, clone / "tests" / "packaging" / "main_job.py", cwd=work)


if __name__ == "__main__":
    if not set(sys.argv[1:]) <= set(KINDS):
        sys.exit(__doc__)
    for kind in sys.argv[1:] or KINDS:
        with tempfile.TemporaryDirectory() as scratch:
            check_install(kind, Path(scratch))
        print(f"{kind}: installs, and runs the main job")
