"""Tar archives and web archives, as their own writers make them."""

import gzip
import io
import json
import lzma
import random
import tarfile

import numpy as np
import pytest
import webdataset
from corpus.reader import (
    documents,
    documents_of,
    lines,
    prose,
    random_documents,
    sources,
    texts,
    tokens,
    with_losses,
)
from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from memindex.base.losses import Reason
from memindex.corpus import split
from memindex.corpus.records.tar_members import members
from memindex.errors import InputError
from testkit import writers

TEXTS = prose(12)
PNG = b"\x89PNG\r\n\x1a\n\0\0"


def write_samples(path, samples):
    with path.open("wb") as file, webdataset.TarWriter(file, compress=path.suffix == ".gz") as tar:
        for number, sample in enumerate(samples):
            tar.write({"__key__": f"part/{number:04}"} | sample)
    return path


class TestWebDataset:
    @pytest.mark.parametrize("name", ["a.tar", "a.tar.gz"])
    @pytest.mark.parametrize(
        ("sample", "field"),
        [
            (lambda text: {"txt": text}, None),
            (lambda text: {"txt.gz": text, "cls": 3}, None),
            (lambda text: {"json": {"text": text}}, None),
            (lambda text: {"jpg": PNG, "json": {"caption": text}, "txt": text}, None),
            (lambda text: {"jpg": PNG, "json": {"caption": text}}, "caption"),
            (lambda text: {"input.txt": "a", "output.txt": text}, "output"),
            (lambda text: {"txt": text, "npy": np.arange(9)}, None),
            (lambda text: {"png": PNG, "json": [{"from": "gpt", "value": text}]}, None),
        ],
    )
    def test_each_text_is_read_once(self, name, sample, field, tmp_path):
        path = write_samples(tmp_path / name, map(sample, TEXTS))
        assert [(d.row, d.text) for d in documents(path, field=field)] == list(enumerate(TEXTS))

    @pytest.mark.parametrize(
        "sample",
        [
            lambda ids: {"npy": np.array(ids, ">i4")},
            lambda ids: {"tokens.npy": np.array([ids], "u2"), "cls": 1},
            lambda ids: {"json.gz": ids},
            lambda ids: {"json": {"input_ids": [0, *ids], "attention_mask": [0] + [1] * len(ids)}},
        ],
    )
    def test_ids(self, sample, tmp_path):
        write_samples(tmp_path / "a.tar", map(sample, written := random_documents(0)))
        (tmp_path / "manifest.jsonl").write_bytes(lines({"shard": "a", "num_sequences": 40}))
        assert tokens(tmp_path) == written

    def test_labels_parts_and_images_on_record(self, tmp_path):
        samples = ({"jpg": PNG, "json": {"url": "u"}, "txt": text} for text in TEXTS)
        (source,) = sources(write_samples(tmp_path / "a.tar", samples))
        lost = []
        whole = documents_of([source], on_loss=lost.append)
        assert (whole[3].id, whole[3].metadata) == ("part/0003", {"url": "u"})
        assert [(loss.reason, loss.rows) for loss in lost] == [
            (Reason.NOT_TEXT, (n,)) for n in range(12)
        ]
        assert len(parts := split(source, source.tokens // 3)) > 2
        assert documents_of(parts) == whole

    def test_the_labels_of_images_are_not_documents(self, tmp_path):
        with pytest.raises(InputError, match="no usual text or token field"):
            texts(write_samples(tmp_path / "a.tar", [{"png": PNG, "cls": 1}] * 3))

    def test_a_pickle_in_a_sample_is_not_passed_over(self, tmp_path):
        path = write_samples(tmp_path / "a.tar", ({"txt": "a", "pyd": [text]} for text in TEXTS))
        with pytest.raises(InputError, match=r"row 0.*\.pyd"):
            texts(path)
        assert texts(path, field="text") == ["a"] * 12


class TestOtherArchives:
    @pytest.mark.parametrize("mode", ["w", "w:gz", "w:xz"])
    def test_text_files_and_files_of_records(self, mode, tmp_path):
        files = {
            "d/README": b"\xef\xbb\xbfa\r\nb",
            "d/._README": b"\0\5\x16\7",
            "d/logo.png": PNG,
            "d/x.jsonl.gz": gzip.compress(lines({"text": "c", "id": "k"}, {"text": "d"})),
            "d/y.csv": b'content\n"e ""f"""\n',
            "d/z.json": json.dumps([{"messages": [{"role": "user", "content": "g"}]}]).encode(),
        }
        writers.tar(tmp_path / "a.tar", files.items(), mode)
        assert [(d.text, d.id) for d in documents(tmp_path)] == [
            *(("a\nb", "d/README"), ("c", "k"), ("d", "d/x.jsonl.gz:1")),
            *(('e "f"', "d/y.csv:0"), ("g", "d/z.json:0")),
        ]

    def test_archives_in_an_archive_as_openwebtext_has_them(self, tmp_path):
        writers.tar(
            inner := tmp_path / "a.tar", [(f"{n}.txt", t.encode()) for n, t in enumerate(TEXTS)]
        )
        writers.tar(
            inner, [(f"urls{n}_data.xz", lzma.compress(inner.read_bytes())) for n in range(2)]
        )
        assert texts(tmp_path) == TEXTS * 2

    def test_members_too_long_to_hold(self, tmp_path):
        text, rows = "é word\n" * 600_000, [{"text": "x" * 3000}] * 1500
        files = [("a.txt", text.encode()), ("b.jsonl", lines(*rows)), ("c.txt", b"c")]
        writers.tar(tmp_path / "a.tar", files)
        assert texts(tmp_path) == [text, *["x" * 3000] * 1500, "c"]

    @pytest.mark.parametrize(
        ("name", "data"),
        [
            ("b.jsonl", lines({"story": "a"}, {"story": "b"})),
            ("b.jsonl", lines({"input_ids": [1, 2]})),
            ("b.bin", b"\0\1\2"),
            ("b.pdf", b"%PDF-1.4"),
            ("b.txt", b"caf\xe9"),
        ],
    )
    def test_a_member_that_cannot_be_read_stops_or_is_recorded(self, name, data, tmp_path):
        writers.tar(tmp_path / "a.tar", [("a.txt", b"a"), (name, data), ("c.txt", b"c")])
        with pytest.raises(InputError, match=name):
            texts(tmp_path)
        found, (loss,) = with_losses(tmp_path)
        assert ([d.text for d in found], name in loss) == (["a", "c"], True)

    @pytest.mark.parametrize("size", [100, 512, 1024, 1030, 2048])
    def test_a_cut_archive_is_never_a_shorter_corpus(self, size, tmp_path):
        writers.tar(path := tmp_path / "a.tar", [("a.txt", b"a"), ("b.txt", b"b")])
        path.write_bytes(path.read_bytes()[:size])
        with pytest.raises(InputError, match=r"a\.tar"):
            texts(path)

    @pytest.mark.parametrize("form", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
    def test_members_are_those_that_tarfile_finds(self, form):
        choose, data = random.Random(form), io.BytesIO()
        for _ in range(2):  # joined with `cat`
            with tarfile.open(fileobj=data, mode="w", format=form) as archive:
                for _ in range(100):
                    folder, name = "é" * choose.randrange(70), "n =" * choose.randrange(1, 30)
                    info = tarfile.TarInfo(f"d{folder}/{name}")
                    info.type = choose.choice(
                        [tarfile.REGTYPE] * 3 + [tarfile.DIRTYPE, tarfile.SYMTYPE]
                    )
                    info.size = choose.choice([0, 1, 511, 512, 513]) if info.isreg() else 0
                    archive.addfile(info, io.BytesIO(choose.randbytes(info.size)))
        data.seek(0)
        with tarfile.open(fileobj=data, ignore_zeros=True) as archive:
            expected = [(m.name, archive.extractfile(m).read()) for m in archive if m.isreg()]
        data.seek(0)
        assert [(m.name, m.open().read()) for m in members(data, "a.tar")] == expected


def write_warc(path, records):
    """Each record is a type, its content, and the headers of its HTTP response, if any."""
    with path.open("wb") as file:
        writer = WARCWriter(file, gzip=path.suffix == ".gz")
        writer.write_record(writer.create_warcinfo_record(path.name, {"software": "a test"}))
        for number, (kind, content, http) in enumerate(records):
            headers = http and StatusAndHeaders("200 OK", list(http.items()), protocol="HTTP/1.1")
            record = writer.create_warc_record(
                f"https://example.org/{number}",
                kind,
                io.BytesIO(content),
                len(content),
                http_headers=headers,
                warc_content_type="" if http else "text/plain",
            )
            writer.write_record(record)
    return path


class TestWebArchives:
    @pytest.mark.parametrize("name", ["a.warc.wet.gz", "a.wet", "unnamed"])
    def test_wet(self, name, tmp_path):
        written = [*TEXTS, "WARC/1.0\r\nWARC-Type: conversion\r\n\r\n", ""]
        found = documents(
            write_warc(tmp_path / name, [("conversion", t.encode(), None) for t in written])
        )
        assert [(d.row, d.text) for d in found] == list(enumerate(written))
        assert found[2].metadata["url"] == "https://example.org/2"
        assert found[2].id.startswith("<urn:uuid:")

    def test_pages_are_read_as_a_reader_sees_them(self, tmp_path):
        page = "<title>T</title><script>x()</script><p>Caf\xe9 <b>au</b>\n lait &amp; tea</p>"
        zipped = gzip.compress(page.encode())
        html = {"Content-Type": "text/html"}
        records = [
            ("request", b"", {"Host": "example.org"}),
            ("response", page.encode("cp1252"), {"Content-Type": "text/html; charset=iso-8859-1"}),
            ("response", b'<meta charset="windows-1252">' + page.encode("cp1252"), html),
            (
                "response",
                b"%x\r\n%s\r\n0\r\n\r\n" % (len(zipped), zipped),
                html | {"Content-Encoding": "gzip", "Transfer-Encoding": "chunked"},
            ),
            ("response", PNG, {"Content-Type": "image/png"}),
            ("response", b"a <b>", {"Content-Type": "text/plain"}),
            ("metadata", b"fetchTimeMs: 1", None),
        ]
        found = documents(write_warc(tmp_path / "a.warc.gz", records))
        seen = "T\n\nCaf\xe9 au lait & tea"
        assert [(d.row, d.text) for d in found] == [(0, seen), (1, seen), (2, seen), (4, "a <b>")]

    def test_a_pdf_stops_reading_or_is_recorded(self, tmp_path):
        pdf = "response", b"%PDF-1.4 ...", {"Content-Type": "application/pdf"}
        path = write_warc(tmp_path / "a.warc", [pdf, ("resource", b"a", None)])
        with pytest.raises(InputError, match=r"row 0.*PDF"):
            texts(path)
        (found,), (loss,) = with_losses(path)
        assert (found.text, "PDF" in loss) == ("a", True)

    def test_a_cut_record_is_never_a_shorter_one(self, tmp_path):
        path = write_warc(tmp_path / "a.wet", [("conversion", b"some text", None)] * 2)
        data = path.read_bytes()
        for size in range(data.rindex(b"WARC/1.0") + 1, len(data) - 4, 3):
            path.write_bytes(data[:size])
            with pytest.raises(InputError, match=r"a\.wet"):
                texts(path)
