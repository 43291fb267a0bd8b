"""Replacing a file in one step."""

import os
from pathlib import Path


def write_atomically(path: Path, data: bytes) -> None:
    """After a crash `path` is whole, old or new, and if new so are the names made before it."""
    temporary = path.with_name(f"{path.name}.{os.urandom(6).hex()}.tmp")
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        with temporary.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.fsync(folder)
        temporary.replace(path)
        os.fsync(folder)
    finally:
        os.close(folder)
        temporary.unlink(missing_ok=True)
