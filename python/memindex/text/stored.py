"""A tokenizer as an index stores it: a line of JSON, then its `tokenizer.json`, if it has one."""

import json
from typing import NamedTuple

from memindex._core import text as native
from memindex.errors import DamagedIndexError, Error

_FORMAT = 1


class TokenizerHeader(NamedTuple):
    """What is known of a tokenizer without compiling it."""

    name: str
    digest: str
    """Of the rules that decide its ids, folding aside."""
    vocab_size: int
    eos_id: int | None = None
    special_ids: tuple[int, ...] = ()
    fast: bool = True
    """Whether the fast engine passed its trial against the reference."""
    fold: int = 0
    """The version of the folding rules, or 0 for none."""


def pack(header: TokenizerHeader, definition: bytes) -> bytes:
    line = json.dumps({"format": _FORMAT} | header._asdict(), separators=(",", ":"))
    return line.encode() + b"\n" + definition


def unpack(data: bytes) -> tuple[TokenizerHeader, bytes]:
    line, _, definition = data.partition(b"\n")
    try:
        fields = json.loads(line)
        if fields.pop("format") != _FORMAT or fields["fold"] not in (0, native.FOLD_VERSION):
            raise Error("this tokenizer was stored by a newer memindex: upgrade to use text")
        return TokenizerHeader(**fields | {"special_ids": tuple(fields["special_ids"])}), definition
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise DamagedIndexError(f"the stored tokenizer cannot be read: {error}") from error
