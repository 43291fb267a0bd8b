"""Files of text, in the forms that pipelines, people, Windows and spreadsheets save."""

import codecs
import gzip
import json
import lzma

import orjson
import pyarrow
import pyarrow.parquet
import pytest
import tokenizers
from corpus.reader import BYTES, documents, documents_of, lines, sources, texts, with_losses

from memindex.corpus import read, split
from memindex.errors import InputError
from memindex.text import load_tokenizer
from testkit import writers

TEXTS = ["one\ntwo", "Привет 🌍", "a\u2028b\x85c", 'says "<|endoftext|>", \\ and; on']
RECORDS = [{"id": f"d{n}", "text": text} for n, text in enumerate(TEXTS)]
LINES = b"".join(orjson.dumps(record) + b"\n" for record in RECORDS)


@pytest.fixture
def save(tmp_path):
    def write(data, name="a.jsonl"):
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return tmp_path / name

    return write


def test_the_content_names_the_codec_and_the_format(save):
    paths = (
        save(LINES, "a.json.gz"),
        save(gzip.compress(LINES)),
        save(lzma.compress(LINES), "RS.xz"),
    )
    assert texts(*paths) == TEXTS * 3


class TestJson:
    @pytest.mark.parametrize(
        ("data", "rows"),
        [
            (LINES.replace(b"\n", b"\r\n"), [0, 1, 2, 3]),
            (LINES.replace(b"\n", b"\r"), [0, 1, 2, 3]),
            (codecs.BOM_UTF8 + LINES, [0, 1, 2, 3]),
            (LINES.replace(b"\n", b"\n" + codecs.BOM_UTF8), [0, 1, 2, 3]),
            (LINES.rstrip(), [0, 1, 2, 3]),
            (b"\n" + LINES.replace(b"\n", b"\n \t\r\n"), [1, 3, 5, 7]),
            (LINES.replace(b'"text"', b'"Text"'), [0, 1, 2, 3]),
            (json.dumps(RECORDS), [0, 1, 2, 3]),
            (json.dumps(RECORDS, indent=2), [0, 1, 2, 3]),
            ("\n".join(json.dumps(record, indent=2) for record in RECORDS), [0, 1, 2, 3]),
        ],
    )
    @pytest.mark.parametrize("name", ["a.jsonl", "A.JSON"])
    def test_every_record_with_its_true_row(self, data, rows, name, save):
        found = [(d.text, d.row, d.id) for d in documents(save(data, name))]
        assert found == list(zip(TEXTS, rows, ["d0", "d1", "d2", "d3"], strict=True))

    @pytest.mark.parametrize("form", ["%s\n", "[%s]"])
    def test_a_lone_surrogate_is_repaired_as_in_a_query(self, form, save):
        (found,) = documents(save(form % r'{"text":"a\ud800b","id":"\udc00","score":NaN}'))
        assert (found.tokens, found.id) == (BYTES.encode("a\ud800b").tolist(), "\ufffd")

    @pytest.mark.parametrize(
        ("record", "field", "text"),
        [
            ({"raw_content": "a", "url": "u"}, None, "a"),
            ({"content": "a", "hexsha": "f0"}, None, "a"),
            ({"text": "a", "tokens": 1}, None, "a"),
            ({"text": ["a", "b"]}, None, "a\n\nb"),
            ({"text": None}, None, ""),
            ("a", None, "a"),
            ({"text": "a", "input_ids": [98]}, None, "b"),
            ({"text": "a", "input_ids": [98]}, "text", "a"),
            ({"text": "a", "input_ids": None}, None, "a"),
            ({"text": "a", "tokens": []}, None, "a"),
            ({"text": None, "content": "a"}, None, "a"),
            ({"page": {"prose": "a"}}, "page.prose", "a"),
        ],
    )
    def test_the_field_is_found(self, record, field, text, save):
        assert texts(save(lines(record, record)), field=field) == [text, text]

    def test_unknown_fields_are_listed(self, save):
        with pytest.raises(InputError, match=r"fields are 'question', 'answer'.*--field"):
            texts(save(lines({"question": "a", "answer": "b"})))

    def test_json_that_does_not_parse_says_so(self, save):
        with pytest.raises(InputError, match="line 1 is not valid JSON"):
            texts(save(f"// exported\n{json.dumps(RECORDS)}", "a.json"))

    def test_a_misspelt_field_is_refused(self, save):
        with pytest.raises(InputError, match="'txet'"):
            texts(save(LINES), field="txet")

    @pytest.mark.parametrize(
        "bad", [b'{"text": "cut', b'{"id": 1}', b"null", b'{"text":"\xe9"}', b'{"a":' * 9999]
    )
    @pytest.mark.parametrize("row", [0, 2])
    def test_a_bad_row_stops_reading_or_is_recorded(self, bad, row, save):
        rows = LINES.split(b"\n")
        path = save(b"\n".join([*rows[:row], bad, *rows[row:]]))
        with pytest.raises(InputError, match=rf"a\.jsonl, row {row}"):
            texts(path)
        found, (loss,) = with_losses(path)
        assert [document.text for document in found] == TEXTS
        assert f"a.jsonl, row {row}" in loss

    def test_rows_before_a_cut_are_kept_and_the_rest_recorded(self, save):
        data = gzip.compress(lines(*({"text": f"{n**3}"} for n in range(20_000))))
        found, (loss,) = with_losses(save(data[: len(data) // 2], "a.json.gz"))
        assert [document.text for document in found] == [f"{n**3}" for n in range(len(found))]
        assert f"nothing after row {len(found) - 1} was indexed" in loss

    def test_the_largest_metadata_is_left_out(self, save):
        record = {"text": "a", "url": "u", "meta": "m" * 9000, "title": "t" * 8000}
        assert documents(save(lines(record)))[0].metadata == {"url": "u", "title": "t" * 8000}

    def test_rows_with_no_usual_field_under_another_name_are_refused(self, save):
        with pytest.raises(InputError, match="--field q"):
            texts(save(lines({"q": "a"}, {"q": "b"}), "a.txt"))

    def test_a_text_that_the_tokenizer_refuses_is_a_bad_row(self, save):
        words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"a": 0, "b": 1}))
        (source,) = sources(save(lines(*({"text": t, "id": t} for t in "aba?b"))))
        with pytest.raises(InputError, match=r"a\.jsonl, row 3 .*cannot encode '\?'"):
            list(read(source, load_tokenizer(words)))
        lost = []
        batches = list(read(source, load_tokenizer(words), skip_bad=True, on_loss=lost.append))
        assert [row for b in batches for row in zip(b.rows, b.ids, b.tokens, strict=True)] == [
            *((0, "a", 0), (1, "b", 1), (2, "a", 0), (4, "b", 1))
        ]
        assert [(loss.rows, "?" in loss.detail) for loss in lost] == [((3,), False)]

    def test_parts_have_true_rows(self, save):
        (source,) = sources(save((LINES + b"\r\n\n") * 50))
        parts = split(source, 100)
        assert len(parts) > 10
        assert documents_of(parts) == documents_of([source])


class TestCsv:
    @pytest.mark.parametrize(
        "data",
        [
            'id,text\n1,"a, ""b""\nc"\n2,é\n',
            '\ufeffID;Text\r\n1;"a, ""b""\r\nc"\r\n2;é\r\n;\r\n',
            'sep=;\n"id";"text";\n1;"a, ""b""\nc";\n2;é;',
            '\nid\ttext\n1\t"a, ""b""\nc"\n\n2\té\n',
            'id;text;"x, y, z, w"\n1;"a, ""b""\nc";\n2;é;\n',
            'id, text\n1, "a, ""b""\nc"\n2, é\n',
        ],
    )
    def test_as_spreadsheets_save_it(self, data, save):
        found = documents(save(data, "a.csv"))
        assert [(d.id, d.text) for d in found] == [("1", 'a, "b"\nc'), ("2", "é")]

    @pytest.mark.parametrize("row", ["2,unquoted, comma", '2,"never closed'])
    def test_a_bad_row_is_named(self, row, save):
        with pytest.raises(InputError, match=r"a\.csv, row 1"):
            texts(save(f"id,text\n1,a\n{row}\n", "a.csv"))

    def test_ids_printed_as_text_are_refused(self, save):
        with pytest.raises(InputError, match="ids printed as text"):
            texts(save('input_ids\n"[1, 2, 3]"\n', "a.csv"), field="input_ids")


class TestFiles:
    @pytest.mark.parametrize(
        "data", ["é\nb\n", "\ufeffé\r\nb\r\n", gzip.compress("é\nb\n".encode())]
    )
    def test_a_file_is_a_document(self, data, save):
        assert texts(save(data, "a.txt")) == ["é\nb\n"]

    def test_a_file_longer_than_a_batch_is_one_document(self, save):
        assert texts(save(text := "é wörd\n" * 350_000, "a.txt")) == [text]

    def test_the_loss_of_a_long_file_is_not_said_to_start_after_it(self, save):
        _, (loss,) = with_losses(save(b"a word " * 1_000_000 + b"\xff", "a.txt"))
        assert "nothing after a point in row 0" in loss

    @pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
    @pytest.mark.parametrize("name", ["a.txt", "a.jsonl", "a.json", "a.csv"])
    def test_another_encoding_is_named(self, encoding, name, save):
        text = "id,text\n1,café\n" if name == "a.csv" else '{"text": "café"}\n' * 2
        with pytest.raises(InputError, match=rf"{name}.*not UTF-8"):
            texts(save(text.encode(encoding), name))


@pytest.mark.parametrize(
    "kind",
    [
        pyarrow.large_string(),
        pyarrow.binary(),
        pyarrow.dictionary(pyarrow.int32(), pyarrow.string()),
    ],
)
def test_parquet_text_of_any_type(kind, tmp_path):
    table = pyarrow.table({"content": pyarrow.array([*TEXTS, None]).cast(kind)})
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet", row_group_size=2, compression="zstd")
    (source,) = sources(tmp_path)
    assert [(d.row, d.text) for d in documents_of(split(source, 5))] == [*enumerate([*TEXTS, ""])]


def test_times_that_python_lacks_are_kept_as_text(tmp_path):
    nested = pyarrow.struct([("at", pyarrow.list_(pyarrow.timestamp("ns")))])
    meta = pyarrow.array([{"at": [1_700_000_000_123_456_789]}], nested)
    date = pyarrow.array([3_000_000], pyarrow.date32())
    table = pyarrow.table({"text": ["a"], "meta": meta, "date": date})
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    assert documents(tmp_path)[0].metadata == {
        "meta": {"at": ["2023-11-14 22:13:20.123456789"]},
        "date": "10183-09-21",
    }


@pytest.mark.parametrize("size", [5, 1 << 20])
def test_the_text_of_a_deduplication_index(size, tmp_path):
    writers.deduplicate(tmp_path, TEXTS)
    assert [d.text for d in documents_of(sources(tmp_path), batch_tokens=size)] == TEXTS
