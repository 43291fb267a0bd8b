import pytest

from memindex.files import stat


@pytest.fixture
def save(tmp_path):
    """Write text or bytes, and return the `File`."""

    def write(data, name="a.jsonl"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return stat(tmp_path / name)

    return write
