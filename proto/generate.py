"""Write the Python messages for the wire contract: `python proto/generate.py [FOLDER]`."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

PROTO = Path(__file__).resolve().parent
PACKAGE = PROTO.parent / "python" / "memindex" / "service"
HEADER = "# Written by proto/generate.py.\n# ruff: noqa\n# fmt: off\n# mypy: ignore-errors\n"
# protoc demands a runtime as new as itself, and inference stacks often pin an older one. The code
# is only a serialized descriptor, which any release from 5 on reads.
VERSION_CHECK = re.compile(
    r"^_runtime_version\.Validate.*?^\)\n|^from [^\n]*_runtime_version\n", re.M | re.S
)


def generate(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        protoc = [sys.executable, "-m", "grpc_tools.protoc", f"--proto_path={PROTO}"]
        outputs = [f"--python_out={scratch}", f"--pyi_out={scratch}"]
        subprocess.run([*protoc, *outputs, "memindex/v1/index.proto"], check=True)
        for file in Path(scratch, "memindex", "v1").iterdir():
            # protoc names the module after the proto's path, and pickle imports it by that name.
            code = file.read_text().replace("memindex.v1.index_pb2", "memindex.service.index_pb2")
            (folder / file.name).write_text(HEADER + VERSION_CHECK.sub("", code))


if __name__ == "__main__":
    generate(Path(sys.argv[1]) if len(sys.argv) > 1 else PACKAGE)
