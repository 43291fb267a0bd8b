"""tiktoken's encodings as `tokenizer.json` definitions, so that an index needs no tiktoken."""

import re
from typing import Any

from memindex.errors import Error
from memindex.text.definition import TRIAL_TEXTS, Json, compile_definition
from memindex.text.tokenizer import Tokenizer

_R50K = r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s"
_CL100K = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+"
    r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
)
# The form of it that the fast engine knows, which lacks the rule for whitespace at the end.
_CL100K_KNOWN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_SPACE_AFTER_BREAK = re.compile(rb"[\r\n][\t\x0b\x0c \xc2\xe1-\xe3]")

# GPT-2's notation: a printable byte is its Latin-1 character, and the others count from U+0100.
_UNPRINTABLE = [*range(33), *range(127, 161), 173]
_NOTATION = {byte: 256 + place for place, byte in enumerate(_UNPRINTABLE)}


def convert_encoding(encoding: Any) -> Tokenizer:
    """The tokenizer that gives the ids of a `tiktoken.Encoding`."""
    ranks = {token: encoding.encode_single_token(token) for token in encoding.token_byte_values()}
    # tiktoken has no public way to the pattern, or to the order of the special tokens.
    pattern, special_tokens = encoding._pat_str, encoding._special_tokens
    # An id can have only one name here, so it keeps its first.
    names = {number: token for token, number in reversed(special_tokens.items())}
    special = {token: number for number, token in sorted(names.items())}
    parts = [_last_merge(token, ranks) for token in sorted(ranks, key=ranks.__getitem__)]
    # tiktoken takes a word that is a token as it is, even if no merges lead there.
    unreachable = any(len(part) > 2 for part in parts)
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    definition = {
        "added_tokens": [
            {"id": number, "content": token, "special": True} | flags
            for token, number in special.items()
        ],
        "pre_tokenizer": _pre_tokenizer(pattern, ranks, unreachable),
        "decoder": _byte_level(use_regex=True),
        "model": {
            "type": "BPE",
            "vocab": {_spell(token): rank for token, rank in ranks.items()} | special,
            "merges": [list(map(_spell, part)) for part in parts if len(part) == 2],
            "ignore_merges": unreachable,
        },
    }
    tokenizer = compile_definition(encoding.name, definition, None)
    for text in (*TRIAL_TEXTS, *special):
        if tokenizer.encode(text).tolist() != encoding.encode(text, allowed_special="all"):
            raise Error(
                f"memindex cannot reproduce the ids of the encoding {encoding.name}, such as "
                f"those of {text!r}: pass a tokenizer.json instead"
            )
    return tokenizer


def _spell(token: bytes) -> str:
    return token.decode("latin-1").translate(_NOTATION)


def _last_merge(token: bytes, ranks: dict[bytes, int]) -> list[bytes]:
    """The two parts from which tiktoken makes `token`; more if it never does, one for a byte."""
    parts = [token[at : at + 1] for at in range(len(token))]
    while len(parts) > 2:
        pairs = enumerate(map(bytes.__add__, parts, parts[1:]))
        best = min(((ranks[pair], at) for at, pair in pairs if pair in ranks), default=None)
        if best is None:
            break
        at = best[1]
        parts[at : at + 2] = [parts[at] + parts[at + 1]]
    return parts


def _byte_level(*, use_regex: bool) -> Json:
    options = {"add_prefix_space": False, "trim_offsets": False, "use_regex": use_regex}
    return {"type": "ByteLevel"} | options


def _pre_tokenizer(pattern: str, ranks: dict[bytes, int], unreachable: bool) -> Json:
    if pattern == _R50K:
        return _byte_level(use_regex=True)
    if pattern == _CL100K:
        pattern = _CL100K_KNOWN
        # That rule changes ids only through a token with whitespace after its last line break.
        tails = (token[max(token.rfind(b"\n"), token.rfind(b"\r"), 0) :] for token in ranks)
        if unreachable or any(map(_SPACE_AFTER_BREAK.match, tails)):
            pattern = pattern.replace(r"|\s*[\r\n]+", r"|\s+\z|\s*[\r\n]+")
    split = {
        "type": "Split",
        "pattern": {"Regex": pattern},
        "behavior": "Isolated",
        "invert": False,
    }
    return {"type": "Sequence", "pretokenizers": [split, _byte_level(use_regex=False)]}
