"""`check --corpus` gives what `check` gives on an index of the whole corpus."""

import random
import stat
import textwrap

import numpy as np
import pytest
from audit.planting import LICENCE, gpt2, novel, read_jsonl, words, write_jsonl

import memindex
from memindex.errors import ArgumentError, InputError
from memindex.onepass import corpus as corpus_module
from memindex.onepass import filtering

_DIFFERENT = {"index", "settings", "notes", "left_out"}


def results(generations, out, **options):
    summary = memindex.check(generations, out=out, novelty_sample=0, **options)
    rows = {path.stem: read_jsonl(path) for path in out.glob("*.jsonl")}
    for row in rows.get("near", ()):
        del row["nv_recall"]
    return rows | {key: value for key, value in summary.items() if key not in _DIFFERENT}


def assert_same(generations, corpus, folder, reading, **options):
    with memindex.build(corpus, folder / "index", overwrite=True, **reading) as index:
        ids = {"tokenizer": "index"} if "eos" in reading else {}
        expected = results(generations, folder / "a", index=index, **ids, **options)
    found = results(generations, folder / "b", corpus=corpus, **ids | reading, **options)
    for key in expected:
        assert found[key] == expected[key], key
    assert {path.name for path in (folder / "b").iterdir()} == {
        path.name for path in (folder / "a").iterdir()
    }
    return found


@pytest.fixture
def small_steps(monkeypatch):
    monkeypatch.setattr("memindex.audit.stretches.backend._PIECES_IN_MEMORY", 1)
    monkeypatch.setattr(filtering, "STEP_SECONDS", 0)
    monkeypatch.setattr(corpus_module, "_FEWEST_TOKENS", 1)


def plant(seed, folder):
    """Documents that share passages, and generations that copy them in many forms."""
    draw = random.Random(seed)
    shared = [novel((seed, "shared", n), draw.randint(30, 120)) for n in range(6)]
    shared += [" " * 70, " la" * 80, "\n".join(words((seed, "lines"), 60))]

    def passage(name):
        return draw.choice(shared) if draw.random() < 0.3 else novel(name, draw.randint(0, 150))

    texts = ["".join(passage((seed, n, k)) for k in range(draw.randint(0, 4))) for n in range(60)]
    for number in range(4):
        rows = [{"id": f"d{n}", "text": texts[n]} for n in range(number, 60, 4)]
        write_jsonl(folder / f"{number}.jsonl", rows)

    def edited(text):
        parts = text.split(" ")
        return " ".join("zebra" if n % 17 == 16 else part for n, part in enumerate(parts))

    forms = [
        str,  # its first and last words are cut
        str.strip,
        lambda text: text.partition(" ")[2],  # it matches better after a space
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text[: draw.randint(1, 80)],
        lambda text: novel(text, 20) + text + novel(text + "!", 20),
        lambda text: "\n> ".join(textwrap.wrap(text, 40)),
        edited,
        lambda text: novel(text, 70),
    ]
    generations = []
    for _ in range(150):
        text = draw.choice([text for text in texts if text])
        start = draw.randrange(len(text) // 2 + 1)
        copy = draw.choice(forms)(text[start : start + draw.randint(200, 900)])
        generations.append({"prompt": text[max(0, start - 99) : start] or "Go.", "text": copy})
    return generations


@pytest.mark.parametrize(
    ("seed", "options", "reading"),
    [
        (0, {"exact": True}, {}),
        (1, {"exact": True, "min_length": 13}, {}),
        (2, {"exact": True}, {"fold": True}),
        (3, {"exact": True, "min_length": 150}, {"tokenizer": "bytes"}),
        (4, {"near": True}, {}),
    ],
)
def test_equals_a_full_index(seed, options, reading, tmp_path, small_steps):
    (corpus := tmp_path / "corpus").mkdir()
    generations, reading = plant(seed, corpus), {"tokenizer": gpt2()} | reading
    found = assert_same(generations, corpus, tmp_path, reading, **options)
    assert len(found["spans"])
    assert found["documents_hit"] > 20
    assert {"memorized", "clean", "short_found"} <= {row["verdict"] for row in found["items"]}
    if "near" in options:
        assert found["filtered"]["copied_tokens"] > found["filtered"]["memorized_tokens"] + 500


def test_copies_across_the_pieces_of_a_long_document_of_bare_ids(tmp_path):
    ids = np.random.default_rng(0).integers(1, 60_000, 2**21 + 9000).astype(np.uint16)
    ids[[1000, -1]] = 0
    ids.tofile(corpus := tmp_path / "ids.bin")
    edge, held = 1001 + 2**20, 4196
    copies = [(edge - 25, 50), (edge - held - 30, 60), (edge - 2 * held - 9, 50), (edge + 99, 9)]
    copies += [(edge + 2**20 - 9000, 12_000), (edge + 200, 49), (len(ids) - 51, 50), (0, 50)]
    generations = [{"token_ids": ids[at : at + size].tolist()} for at, size in copies]
    found = assert_same(generations, corpus, tmp_path, {"dtype": "u16", "eos": 0}, near=True)
    assert found["memorized_generations"] == 6
    assert found["short"]["found"] == 2


def test_a_licence_in_every_document_is_counted_but_not_kept(tmp_path):
    licence, count, out = "".join(LICENCE), 20_000, tmp_path / "report"
    names = words("projects", 200)
    rows = ({"text": f"{n}{names[n % 199]}{licence}{names[n % 197]}"} for n in range(count))
    corpus = write_jsonl(tmp_path / "corpus.jsonl", rows)
    corpus.chmod(0o600)
    options = {"corpus": corpus, "tokenizer": gpt2(), "out": out, "max_documents": 500}
    for share in range(2):
        assert memindex.check(iter([{"text": licence}]), task=f"{share}/2", **options) is None
    (scratch,) = out.iterdir()
    assert sum(path.stat().st_size for path in scratch.iterdir()) < corpus.stat().st_size / 1000
    assert stat.S_IMODE(scratch.stat().st_mode) == 0o700

    summary = memindex.check([{"text": licence}], **options)
    (span,) = read_jsonl(out / "spans.jsonl")
    assert (span["occurrences"], span["documents"], span["documents_at_least"]) == (
        count,
        500,
        True,
    )
    assert [source["document"] for source in span["sources"]] == list(range(10))
    assert summary["left_out"] == ["novelty", "nv_recall"]
    assert summary["novelty"] is None
    assert not scratch.exists()


def test_nothing_found_and_lost_rows_are_reported(tmp_path):
    corpus = write_jsonl(tmp_path / "corpus.jsonl", [{"text": novel(n, 80)} for n in range(9)])
    corpus.write_text(corpus.read_text() + '{"text": "cut sh\n')
    options = {"corpus": corpus, "tokenizer": gpt2()}
    with pytest.raises(InputError, match="row 9"):
        memindex.check([{"text": novel("other", 80)}], **options)
    summary = memindex.check([{"text": novel("other", 80)}], skip_bad=True, **options)
    assert summary["memorized_tokens"] == 0
    assert summary["index"]["incomplete"]
    assert any("corpus.jsonl" in note for note in summary["notes"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"index": "some.memindex"}, "only one"),
        ({"corpus": None, "join_rows": True}, "--join-rows is only for --corpus"),
        ({"novelty_sample": 5}, "needs --index"),
        ({"corpus_field": "body"}, "--corpus-field"),
        ({"min_length": 900}, "no document of the corpus is as long"),
    ],
)
def test_mistakes(options, message, tmp_path):
    corpus = write_jsonl(tmp_path / "corpus.jsonl", [{"text": novel(0, 80)}])
    with pytest.raises((ArgumentError, InputError), match=message):
        memindex.check([{"text": "a b"}], **{"corpus": corpus, "tokenizer": "bytes"} | options)
