"""Whether a file with no header holds ids, and how wide they are."""

import re

import numpy as np

from memindex import _core
from memindex.corpus.batch import Ids
from memindex.corpus.ids.stream import TokenStream
from memindex.corpus.options import DTYPES
from memindex.corpus.outcomes import RefusedError
from memindex.errors import InputError
from memindex.files import File

BY_BYTES = {1: "u1", 2: "<u2", 4: "<u4", 8: "<i8"}

_LARGEST_HIGH_HALF = _core.MAX_ID >> 16
_DISTINCT_TO_INFER = 6
_DISTINCT_TO_CONTRADICT = 100
_ENOUGH_IDS = 512
# A word in capitals, a pickle, a model for llama.cpp, or padding.
_SIGNATURE = re.compile(
    rb"[A-Z]{5}|\x80([\4\5]\x95|[\2\3][]}(]q|\x02\x8a\n)|GGUF|lmgg|.{0,256}?\0{32}", re.DOTALL
)


def width_name(dtype: str) -> str:
    """`u16` for NumPy's `<u2`."""
    return f"{np.dtype(dtype).kind}{np.dtype(dtype).itemsize * 8}"


def headerless_dtype(file: File, option: str | None, doubt: str | None = None) -> str:
    """What `--dtype` says, or else what the values show. `doubt` is a reason not to trust them."""
    halves = _sample(file)
    if option:
        dtype = DTYPES[option]
        _check(file, halves, dtype, f"--dtype says {option}")
        if option != "u16" and _too_large_for_u32(halves):
            raise InputError(f"{file.name} has values too large for ids, if --dtype is {option}")
    elif not (dtype := dtype_shown(halves, file.size) or ""):
        detail = "it has no known header, and its values do not show how wide an id is"
        raise RefusedError.of(file.name, detail, "if it holds ids, pass --dtype u16 or --dtype u32")
    elif doubt := doubt or _header_seen(halves, file.size, dtype) or _unlike_text(halves, dtype):
        advice = f"if it holds nothing but ids, pass --dtype {width_name(dtype)}"
        raise RefusedError.of(file.name, f"it may not be bare token ids, since {doubt}", advice)
    if file.size % np.dtype(dtype).itemsize:
        raise InputError(
            f"{file.name} has {file.size:,} bytes, not a whole number of {width_name(dtype)} ids: "
            "it is truncated, or needs another --dtype"
        )
    return dtype


def dtype_by_size(file: File, tokens: int, companion: File) -> str:
    """The width at which the file has as many tokens as its companion says."""
    width, rest = divmod(file.size, tokens) if tokens > 0 else (0, 0)
    if rest or width not in (2, 4, 8):
        raise InputError(
            f"{file.name} has {file.size:,} bytes, which does not fit the {tokens:,} tokens that "
            f"{companion.basename} describes: "
            "one of them is truncated, or the writer was interrupted"
        )
    dtype = BY_BYTES[width]
    _check(file, _sample(file), dtype, f"{companion.basename} makes them {width_name(dtype)}")
    return dtype


def dtype_shown(halves: Ids, size: int) -> str | None:
    """The width of `size` bytes of ids, from a sample read as u16; `None` if it is in doubt."""
    if wide := _wide_dtype(halves, _DISTINCT_TO_INFER):
        return wide
    if _is_text(halves):
        return None
    odd_count = size % 4 == 2 and (size == 2 or halves[1::2].any())
    return "<u2" if odd_count or _too_large_for_u32(halves) else None


def _header_seen(halves: Ids, size: int, dtype: str) -> str | None:
    """Headers start with a signature, a count or a table of offsets, or are padded with zeros."""
    head = halves[:256].tobytes()
    first, second = (int.from_bytes(head[at : at + 4], "little") for at in (0, 4))
    counts_ids = size - first * np.dtype(dtype).itemsize in (4, 8, 16) and first > _ENOUGH_IDS
    counts_offsets = second == 4 * (first + 2) and second < size and first > 0
    has_header = counts_ids or counts_offsets or _SIGNATURE.match(head)
    return "it seems to start with a header" if has_header else None


def _unlike_text(halves: Ids, dtype: str) -> str | None:
    """In any language and vocabulary, a few ids are very frequent, and many of those are small."""
    ids = np.frombuffer(halves, dtype, halves.nbytes // np.dtype(dtype).itemsize)[: 1 << 16]
    if len(ids) >= 32 and (ids[1:] >= ids[:-1]).all():
        return "its values ascend, as offsets do"
    if len(ids) < _ENOUGH_IDS:
        return None
    values, counts = np.unique(ids, return_counts=True)
    if counts.max() > len(ids) // 2 or len(values) < 16:
        return "a few values fill it, as in a mask"
    # The chance that two ids are equal, against that chance if all were equally frequent.
    span = int(values[-1]) - int(values[0]) + 1
    skew = float((counts * (counts - 1.0)).sum()) / len(ids) ** 2 * span
    if skew < 1.5:
        return "its values are evenly spread, unlike those of a language"
    # Every fourth is counted by itself, since a part of a wider number may be small by chance.
    small = ((ids > 0) & (ids < values[-1] // 8))[: len(ids) // 4 * 4].reshape(-1, 4)
    if span > 4096 and small.mean(axis=0).min() < 0.01:
        return "it has hardly any small values, unlike a language"
    return None


def _too_large_for_u32(halves: Ids) -> bool:
    high = halves[1::2]
    return bool(np.count_nonzero(high > _LARGEST_HIGH_HALF) > len(high) // 10)


def _sample(file: File) -> Ids:
    with TokenStream.of([file], "<u8") as stream:
        if len(stream) > 1 << 15:  # whole words, so that windows keep their alignment
            return stream.sample().astype("<u8", copy=False).view("<u2")
    with TokenStream.of([file], "<u2") as stream:
        return stream.sample()


def _wide_dtype(halves: Ids, distinct: int) -> str | None:
    """Wide ids have varied low halves between tiny high ones. No stream of u16 looks like that."""
    low, high = halves[0::2], halves[1::2]
    # A few damaged values must not turn the file into valid u16.
    if np.count_nonzero(high > _LARGEST_HIGH_HALF) > len(high) // 100:
        return None
    telling = low[low > (_LARGEST_HIGH_HALF if high.any() else 0)]
    if np.count_nonzero(np.bincount(telling)) < distinct:
        return None
    return "<u4" if halves[2::4].any() or halves[3::4].any() else "<i8"


def _is_text(halves: Ids) -> bool:
    data = halves.view(np.uint8)
    return len(data) >= 64 and not ((data < 9) | ((data > 13) & (data < 32))).any()


def _check(file: File, halves: Ids, dtype: str, claim: str) -> None:
    """Read too narrow, every second id would be 0 and nothing would ever match."""
    shown = _wide_dtype(halves, _DISTINCT_TO_CONTRADICT)
    if shown and np.dtype(shown).itemsize > np.dtype(dtype).itemsize:
        raise InputError(f"{file.name} plainly holds {width_name(shown)} ids, but {claim}")
