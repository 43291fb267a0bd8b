"""Compressed files give every frame, and never a shorter text."""

import bz2
import gzip
import lzma

import pyarrow
import pytest
import zstandard

from memindex.errors import InputError
from memindex.files.compression import open_decompressed, window_bytes

DATA = b"".join(b"%d\n" % n**3 for n in range(5000))
CODECS = {
    "gz": gzip.compress,
    "zst": zstandard.compress,
    "zstd": zstandard.ZstdCompressor(write_checksum=True).compress,
    "xz": lzma.compress,
    "bz2": bz2.compress,
    "lz4": lambda data: pyarrow.compress(data, "lz4", asbytes=True),
    "br": lambda data: pyarrow.compress(data, "brotli", asbytes=True),
}


def content(file):
    with open_decompressed(file) as stream:
        return stream.read()


@pytest.mark.parametrize("suffix", CODECS)
def test_every_codec_and_files_joined_with_cat(suffix, save):
    copies = 1 if suffix == "br" else 2  # brotli has no frames
    assert content(save(CODECS[suffix](DATA) * copies, f"a.{suffix}")) == DATA * copies


@pytest.mark.parametrize("suffix", CODECS)
@pytest.mark.parametrize("missing", [1, 4, 10])
def test_a_cut_file_is_never_a_shorter_one(suffix, missing, save):
    with pytest.raises(InputError, match=rf"a\.{suffix}"):
        content(save(CODECS[suffix](DATA)[:-missing], f"a.{suffix}"))


@pytest.mark.parametrize("suffix", ["gz", "zst", "xz", "bz2"])
def test_a_damaged_second_frame_is_noticed(suffix, save):
    data = CODECS[suffix](DATA)
    with pytest.raises(InputError, match=rf"a\.{suffix}"):
        content(save(data + b"??" + data[2:], f"a.{suffix}"))


def test_a_zstd_file_is_whole_only_between_frames(save):
    frame = CODECS["zstd"](b"some text")
    for size in set(range(4, 2 * len(frame))) - {len(frame)}:
        with pytest.raises(InputError):
            content(save((frame * 2)[:size]))
    with pytest.raises(InputError):  # as a download that was given its space first
        content(save(frame + bytes(64)))


def test_skippable_frames(save):
    skippable = b"\x5a\x2a\x4d\x18\x03\0\0\0abc"
    assert content(save((skippable + zstandard.compress(DATA)) * 2)) == DATA * 2


def test_a_long_window(save):
    # The header that `zstd --long=31` gives a pipe, then one uncompressed block.
    frame = b"\x28\xb5\x2f\xfd\x00\xa8" + (len(DATA) << 3 | 1).to_bytes(3, "little") + DATA
    assert content(save(frame)) == DATA
    for head in frame, frame.replace(b"\xa8", b"\x5b", 1), zstandard.compress(DATA):
        assert window_bytes(head) == zstandard.get_frame_parameters(head).window_size


def test_the_content_names_the_codec(save):
    assert content(save(DATA, "a.gz")) == content(save(gzip.compress(DATA), "a.txt")) == DATA
