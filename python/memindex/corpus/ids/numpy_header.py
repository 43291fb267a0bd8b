"""The header of a true NumPy file."""

import io
import math
import warnings
from tokenize import TokenError
from typing import NamedTuple

import numpy as np

from memindex.errors import InputError

MAGIC = b"\x93NUMPY"
LONGEST_HEADER = 1 << 14


class NumpyHeader(NamedTuple):
    shape: tuple[int, ...]
    column_major: bool
    dtype: np.dtype[np.generic]
    offset: int
    """Where the data starts."""

    @classmethod
    def parse(cls, name: str, head: bytes, size: int) -> "NumpyHeader":
        """For a file of `size` bytes. NumPy does the parsing, and evaluates no code."""
        stream = io.BytesIO(head[:LONGEST_HEADER])
        try:
            major, _ = np.lib.format.read_magic(stream)
            parse = np.lib.format.read_array_header_1_0
            if major > 1:  # version 3 differs from 2 only in the names of record fields
                parse = np.lib.format.read_array_header_2_0
            with warnings.catch_warnings(action="ignore"):
                header = cls(*parse(stream), stream.tell())
        except (ValueError, SyntaxError, TokenError, TypeError, RecursionError) as error:
            raise InputError(f"{name} has a damaged NumPy header") from error
        if header.dtype.hasobject:
            raise InputError(
                f"{name} holds pickled objects, which memindex never loads: "
                "save the ids as one integer array, with a separator after each document"
            )
        described = header.offset + math.prod(header.shape) * header.dtype.itemsize
        if min(header.shape, default=0) < 0 or described != size:
            raise InputError(
                f"{name} has {size:,} bytes, but its header describes {described:,}: "
                "it is truncated, or more was appended"
            )
        return header
