"""What the Python interface accepts, and how it behaves in threads, children and interrupts."""

import array
import multiprocessing
import signal
import subprocess
import sys

import numpy as np
import pytest

import memindex
from memindex import _core
from memindex.errors import CancelledError
from memindex.index.backend import cancelled_by

CORPUS = np.random.default_rng(0).integers(0, 100, (200, 500))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calls") / "corpus.memindex"
    memindex.build(CORPUS, folder, shard_tokens=30_000).close()
    return folder


@pytest.fixture(scope="module")
def index(folder):
    return memindex.open(folder, threads=4)


class Tensor:
    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return np.asarray(self.values)


QUERY = CORPUS[3, 10:70]
DTYPES = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", ">u2", ">i8", "O"]
FORMS = {
    **{dtype: QUERY.astype(dtype) for dtype in DTYPES},
    "list": QUERY.tolist(),
    "tuple": tuple(QUERY.tolist()),
    "scalars": list(QUERY),
    "strided": QUERY.repeat(2)[::2],
    "reversed": QUERY[::-1].copy()[::-1],
    "unaligned": np.frombuffer(b"\0" + QUERY.tobytes(), QUERY.dtype, offset=1),
    "array.array": array.array("H", QUERY.tolist()),
    "tensor": Tensor(QUERY),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_query_gives_one_answer(index, form):
    assert index.longest_match(FORMS[form])[:2] == (0, 60)
    assert index.count(FORMS[form]) == 1
    assert index.locate(FORMS[form])[0][:2] == (3, 10)
    assert list(index.scan([[1], FORMS[form]])) == [memindex.Span(1, 0, 60)]


def test_every_form_of_batch_gives_one_answer(index):
    rows = CORPUS[:5, :80]
    for batch in (rows, np.asfortranarray(rows), Tensor(rows), rows.tolist(), iter(rows)):
        assert [span[:3] for span in index.scan(batch)] == [(row, 0, 80) for row in range(5)]


@pytest.mark.parametrize(
    "query", [[1, -1], [-(2**70)], np.array([1, -1]), np.array([-1], np.int8)], ids=repr
)
def test_a_negative_id_is_refused(index, query):
    with pytest.raises(ValueError, match="negative") as refusal:
        index.longest_match(query)
    assert isinstance(refusal.value, memindex.Error)


@pytest.mark.parametrize(
    "query",
    [[1.0], np.array([1.0]), [True], np.array([True]), b"ab", None, 5, [[1]], {1}, CORPUS, ["a"]],
    ids=lambda query: repr(query)[:20],
)
def test_anything_but_integers_is_refused(index, query):
    for call in (index.longest_match, index.count, index.match_lengths):
        with pytest.raises(TypeError, match="integer token ids") as refusal:
            call(query)
        assert isinstance(refusal.value, memindex.Error)


def test_the_bad_row_of_an_array_is_named(index):
    queries = np.zeros((1000, 9), int)
    queries[700, 8] = -1
    with pytest.raises(ValueError, match="query 700 "):
        index.scan(queries)


def test_the_default_index(folder, monkeypatch, tmp_path):
    monkeypatch.chdir(folder.parent)
    assert memindex.longest_match(QUERY).length == 60
    monkeypatch.chdir(tmp_path)
    with pytest.raises(memindex.Error, match="memindex build"):
        memindex.longest_match(QUERY)
    assert memindex.longest_match(QUERY, index=folder).length == 60
    monkeypatch.setenv("MEMINDEX_INDEX", str(folder))
    assert memindex.longest_match(QUERY).length == 60


def test_threads_change_no_answer(folder, index):
    queries = np.random.default_rng(1).permutation(CORPUS.reshape(-1, 20)).reshape(-1, 400)
    alone = memindex.open(folder, threads=1)
    assert np.array_equal(index.match_lengths_batch(queries), alone.match_lengths_batch(queries))
    assert index.longest_match_batch(queries) == alone.longest_match_batch(queries)
    assert list(index.scan(queries, 20)) == list(alone.scan(queries, 20))
    assert len(index.scan(queries, 20)) >= 4900


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_batch_works_on_both_sides_of_a_fork(index):
    expected = list(index.scan(CORPUS))
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(list(index.scan(CORPUS)) != expected), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_cancellation_stops_the_core(index):
    with pytest.raises(CancelledError), cancelled_by(_core.Cancellation(timeout=0)):
        index.match_lengths_batch(CORPUS)


def test_a_signal_stops_the_core(folder):
    def interrupt(*_):
        raise KeyboardInterrupt

    # Minutes of work, if it ran to its end.
    index, batch = memindex.open(folder), _core.Batch(np.zeros((3_000_000, 1), int))
    previous = signal.signal(signal.SIGALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        with pytest.raises(KeyboardInterrupt), cancelled_by(deadline := _core.Cancellation(5)):
            index.count_documents_batch(batch)
        assert not deadline.cancelled
    finally:
        signal.signal(signal.SIGALRM, previous)


def test_importing_loads_nothing_heavy():
    program = "import sys; from memindex import open; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "memindex._core" in loaded
    assert not {"click", "grpc", "pyarrow", "rich", "tokenizers", "torch"} & set(loaded)


@pytest.mark.parametrize(
    "view",
    [np.s_[:], np.s_[::-1], np.s_[:, ::2], np.s_[:0], np.s_[:, :0]],
    ids=["whole", "reversed", "strided", "no rows", "no columns"],
)
def test_an_array_that_is_searched_in_place_answers_as_lists_do(view, tmp_path):
    rows = np.random.default_rng(0).integers(3, size=(20, 30), dtype=np.uint32)
    index = memindex.build(rows[:10], tmp_path / "index")
    unaligned = np.frombuffer(b"\0" + rows.tobytes(), np.uint32, offset=1).reshape(rows.shape)
    for queries in (rows[view], unaligned[view], np.asfortranarray(rows)[view]):
        assert index.longest_match_batch(queries) == index.longest_match_batch(queries.tolist())
    assert rows.flags.writeable
