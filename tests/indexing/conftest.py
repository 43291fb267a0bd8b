import pytest


@pytest.fixture(autouse=True)
def _in_the_test_folder(tmp_path, monkeypatch):
    """So that the default index, for the `cli` fixture and for Python alike, is the test's own."""
    monkeypatch.chdir(tmp_path)
