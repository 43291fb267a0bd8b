"""The user's files: of whole prompts and conversations, or of text to draw prompts from."""

import hashlib
import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import orjson

from memindex.audit.generations.cells import unpacked
from memindex.audit.generations.messages import role_of
from memindex.base.losses import Reason
from memindex.corpus.records.fields import CHAT_FIELDS, TEXT_FIELDS
from memindex.errors import InputError
from memindex.files.account import LeftOutError, bad_row
from memindex.files.records import all_records, text_records
from memindex.files.records.fields import MISSING, listed, look_up, plain_key
from memindex.index.opening import Location
from memindex.models.model import Message
from memindex.prompting.passages import seeded
from memindex.text import Tokenizer

_ROLES = {
    **{role: role for role in ("system", "developer", "user", "assistant")},
    **{"human": "user", "prompter": "user", "gpt": "assistant", "model": "assistant"},
}


class PromptRow(NamedTuple):
    """A row of such a file."""

    turns: list[Message]
    """The last is the user's."""
    fields: dict[str, Any]
    """Its other fields."""


class _UnusableError(Exception):
    """A row is not a prompt. The message says why."""


def read_prompts(path: Location, field: str | None) -> tuple[list[PromptRow], str]:
    """All the rows, in order, and their fingerprint."""
    rows = list(_rows(path, field))
    if not rows:
        raise InputError(f"{path} holds no prompts")
    digest = hashlib.sha256()
    for row in rows:
        digest.update(orjson.dumps(tuple(row), option=orjson.OPT_SORT_KEYS))
    return rows, digest.hexdigest()[:32]


def _rows(path: Location, field: str | None) -> Iterator[PromptRow]:
    for name, number, record in all_records(path):
        try:
            if isinstance(record, dict):
                yield _of_fields(record, field or _usual_field(record))
            elif field:
                raise _UnusableError(f"it has no fields, so none is {field!r}: leave out --field")
            else:
                yield PromptRow(_turns(record), {})
        except _UnusableError as error:
            raise bad_row(name, number, str(error), Reason.MISSING_FIELD) from None


def _usual_field(record: dict[str, Any]) -> str:
    for names in ("prompt", *CHAT_FIELDS), TEXT_FIELDS:
        present = [name for name in names if look_up(record, name) not in (MISSING, None, "")]
        if len(present) > 1:
            raise _UnusableError(f"the prompt may be in {listed(present)}: name one with --field")
        if present:
            if role_of(record):
                raise _UnusableError("it is one message: a conversation is a list in `messages`")
            return present[0]
    if look_up(record, "prompt") is not MISSING:
        raise _UnusableError("its prompt is empty")
    raise _UnusableError(f"it has no `prompt`: give --field one of {listed(record)}")


def _of_fields(record: dict[str, Any], field: str) -> PromptRow:
    if (value := look_up(record, field)) is MISSING:
        raise _UnusableError(f"it has no field {field!r}: give --field one of {listed(record)}")
    turns = _turns(value)
    if (system := look_up(record, "system")) not in (MISSING, None, "") and system is not value:
        if turns[0]["role"] == "system":
            raise _UnusableError("it has a system prompt both in `system` and among its messages")
        turns.insert(0, {"role": "system", "content": _text(system)})
    others = {key: v for key, v in record.items() if plain_key(key) != plain_key(field)}
    # Tables hold values that JSON lacks, such as bytes and decimals.
    saved = orjson.dumps(others, default=str, option=orjson.OPT_NON_STR_KEYS)
    return PromptRow(turns, orjson.loads(saved))


def _turns(value: Any) -> list[Message]:
    if not isinstance(messages := unpacked(value), list):
        if not _text(value).strip():
            raise _UnusableError("its prompt is empty")
        return [{"role": "user", "content": _text(value)}]
    turns = list(map(_turn, messages))
    if not turns or turns[-1]["role"] != "user":
        raise _UnusableError(
            "its conversation does not end with the user's turn, so there is nothing to answer: "
            "remove what follows that turn"
        )
    return turns


def _turn(message: Any) -> Message:
    if not isinstance(message, dict) or (role := role_of(message)) is None:
        raise _UnusableError("its prompt is a list, and not of messages with a role and a content")
    if role not in _ROLES or message.get("tool_calls"):
        raise _UnusableError(
            "it has a turn that is not plain text of the system, user or assistant"
        )
    return {"role": _ROLES[role], "content": _text(message.get("content", message.get("value")))}


def _text(content: Any) -> str:
    match content:
        case str():
            return content
        case list():
            return "".join(map(_text, content))
        case {"text": str(text)}:
            return text
    raise _UnusableError("its prompt, or a part of it, is not text")


class FileSample:
    """Runs of `length` tokens from the lines of a file. A shorter line is used whole."""

    def __init__(
        self, path: Location, field: str | None, tokenizer: Tokenizer, length: int, seed: int
    ) -> None:
        self._tokenizer, self._length, self._seed = tokenizer, length, seed
        # Lines are cut into pieces between words, so that a draw tokenizes only a little.
        most = max(2000, 40 * length)
        cut = re.compile(rf".{{1,{most}}}(?=\s|\Z)|.{{1,{most}}}", re.DOTALL)
        pieces = (found[0] for line in _lines(path, field) for found in cut.finditer(line.strip()))
        self._pieces = [piece for piece in pieces if piece.strip()]
        if not self._pieces:
            raise InputError(f"{path} holds no text to draw prompts from")
        self._weights = list(accumulate(map(len, self._pieces)))
        digest = hashlib.sha256()
        for piece in self._pieces:
            digest.update(piece.encode() + b"\0")
        self.fingerprint = digest.hexdigest()[:32]

    def draw(self, number: int) -> str:
        random = seeded(self._seed, "passage", number)
        piece = random.choices(self._pieces, cum_weights=self._weights)[0]
        spare = len(self._tokenizer.encode(piece)) - self._length
        if spare <= 0:
            return piece
        start = np.array([random.randint(0, spare)])
        first, last = self._tokenizer.char_ranges(piece, start, start + self._length)
        return piece[first.item() : last.item()]


def _lines(path: Location, field: str | None) -> Iterator[str]:
    try:
        for text in text_records(path, [field] if field else ["prompt", *TEXT_FIELDS]):
            yield from text.splitlines()
    except LeftOutError as error:
        if error.loss.reason is not Reason.MISSING_FIELD:
            raise
        raise InputError(f"name the prompts with --field: {error}") from error
