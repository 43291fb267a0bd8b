"""Answers that were saved as they were streamed, a chunk a row. No single chunk holds a span."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from memindex.audit.generations.messages import names
from memindex.audit.generations.parts import is_record

STREAM_KEYS = ("choices", "candidates", "done", "type", "event_type")
"""A chunk has one of them."""

_MAX_OPEN = 10_000
_TEXT_KEYS = frozenset(
    names("text content response reasoning reasoning_content thinking refusal arguments code")
)
_ANTHROPIC_EVENTS = frozenset(
    names("""message_start content_block_start content_block_delta content_block_stop
        message_delta message_stop ping""")
)
_LAST_RESPONSE_EVENTS = ("response.completed", "response.incomplete", "response.failed")


class _Chunk(NamedTuple):
    stream: Any
    """What the chunks of one answer have in common."""
    content: Mapping[str, Any]
    is_last: bool


class _Text(list[str]):
    """A string in pieces."""


class Joiner:
    """Joins the chunks of OpenAI, Anthropic, Gemini and Ollama. Streams may be interleaved."""

    def __init__(self) -> None:
        self._open: dict[Any, tuple[int, Any, int]] = {}
        """The first row of each stream, its record so far, and how many chunks that has."""
        self.joined = 0
        """Rows that became part of an earlier one."""

    def add(self, row: int, record: Mapping[str, Any]) -> list[tuple[int, Any]] | None:
        """The records that are now whole, with their first rows. None if this is not a chunk."""
        if (chunk := self._as_chunk(record)) is None:
            return None
        self.joined += chunk.stream in self._open
        first, so_far, count = self._open.pop(chunk.stream, (row, None, 0))
        so_far = _merged(so_far, chunk.content)
        if chunk.is_last:
            return [(first, _whole(so_far))]
        self._open[chunk.stream] = first, so_far, count + 1
        return [self._cut_off(next(iter(self._open)))] if len(self._open) > _MAX_OPEN else []

    def finish(self) -> Iterator[tuple[int, Any]]:
        """The streams that have no last chunk."""
        return map(self._cut_off, list(self._open))

    def _cut_off(self, stream: Any) -> tuple[int, Any]:
        row, so_far, count = self._open.pop(stream)
        return row, _whole(so_far) | ({"finish": "abort"} if count > 1 else {})

    def _as_chunk(self, record: Mapping[str, Any]) -> _Chunk | None:
        label, stream = record.get("type"), str(record.get("id"))
        if isinstance(label, str) and label in _ANTHROPIC_EVENTS:
            return _Chunk("events", _event_content(record, "content"), label == "message_stop")
        if str(event := record.get("event_type")).startswith(("interaction.", "step.")):
            return _Chunk(
                "events", _event_content(record, "steps"), event == "interaction.completed"
            )
        if label == "error" and "events" in self._open:
            return _Chunk("events", {"finish": "error"}, False)
        if isinstance(label, str) and label.startswith("response."):
            is_last = label in _LAST_RESPONSE_EVENTS
            # Only the last event matters: it has the whole response.
            content = record.get("response") if is_last else {"output": None, "status": "failed"}
            return _Chunk("events", content, is_last) if is_record(content) else None
        if isinstance(done := record.get("done"), bool) and "model" in record:
            chunk = _Chunk(("Ollama", str(record["model"])), record, done)
        elif choices := _records_in(record.get("choices")):
            if not ("delta" in choices[0] or "text" in choices[0]):
                return None
            is_last = all(choice.get("finish_reason") for choice in choices)
            if "delta" not in choices[0] and ("id" not in record or record.get("usage")):
                is_last = True
            numbered = [{"index": 0, **choice} for choice in choices]
            key = stream, str(numbered[0]["index"])
            chunk = _Chunk(key, {**record, "choices": numbered}, is_last)
        elif choices := _records_in(record.get("candidates")):
            name = record.get("responseId") or record.get("response_id")
            is_last = all(c.get("finishReason") or c.get("finish_reason") for c in choices)
            numbered = list(map(_gemini_candidate, choices))
            chunk = _Chunk(str(name), {**record, "candidates": numbered}, is_last)
        else:
            return None
        return None if chunk.is_last and chunk.stream not in self._open else chunk


def joined_list(values: list[Any]) -> list[Any]:
    """A list in which any chunks have been joined."""
    joiner, whole = Joiner(), []
    for at, value in enumerate(values):
        ready = joiner.add(at, value) if is_record(value) else None
        whole += [(at, value)] if ready is None else ready
    return [value for _, value in (*whole, *joiner.finish())]


def _records_in(value: Any) -> list[Any]:
    return value if isinstance(value, list) and all(map(is_record, value)) else []


def _event_content(event: Mapping[str, Any], blocks: str) -> Mapping[str, Any]:
    """What an event of Anthropic or Gemini adds to its message, which has a list `blocks`."""
    keys = ("content_block", "step", "delta", "message", "interaction")
    if (added := next((event[key] for key in keys if is_record(event.get(key))), None)) is None:
        return {}
    if "index" not in event:
        return dict(added)
    block = {"arguments" if key == "partial_json" else key: added[key] for key in added}
    if "delta" in event:
        block.pop("type", None)
    return {blocks: [block | {"index": event["index"]}]}


def _gemini_candidate(candidate: Mapping[str, Any]) -> dict[str, Any]:
    """With its number, and with the pieces of a call's arguments as one text that can be joined."""
    content, parts = candidate.get("content"), []
    for part in _records_in(content.get("parts") if is_record(content) else None):
        call = part.get("functionCall")
        if pieces := _records_in(call.get("partialArgs") if is_record(call) else None):
            ends = ("" if piece.get("willContinue") else "\n" for piece in pieces)
            text = "".join(
                f"{p.get('stringValue', '')}{end}" for p, end in zip(pieces, ends, strict=True)
            )
            part = {"index": 0, "functionCall": {"code": text}}
        parts.append(part)
    changed = {"content": {**content, "parts": parts}} if parts and is_record(content) else {}
    return {**candidate, **changed, "index": candidate.get("index") or 0}


def _merged(old: Any, new: Any, key: Any = None) -> Any:
    """Texts are joined and lists are extended, but elements with the same `index` are merged."""
    if type(old) is list and isinstance(new, str) and key in _TEXT_KEYS:
        new = [new]  # Mistral gives content as a text in some chunks, and as blocks in others
    if isinstance(new, str) and key in _TEXT_KEYS:
        text = old if isinstance(old, _Text) else _Text()
        text.append(new)
        return text
    if is_record(new):
        record = old if isinstance(old, dict) else {}
        for inner, value in new.items():
            record[inner] = _merged(record.get(inner), value, inner)
        return record
    if isinstance(new, list) and not str(key).startswith("prompt"):
        elements = old if type(old) is list else [old] if isinstance(old, _Text) else []
        for value in new:
            index = value.get("index") if is_record(value) else None
            same = (e for e in reversed(elements) if is_record(e) and e.get("index") == index)
            if index is not None and (earlier := next(same, None)):
                _merged(earlier, value)
            else:
                elements.append(_merged(None, value))
        return elements
    return old if new is None else new


def _whole(value: Any) -> Any:
    if isinstance(value, _Text):
        return "".join(value)
    if isinstance(value, dict):
        return {key: _whole(inner) for key, inner in value.items()}
    return list(map(_whole, value)) if isinstance(value, list) else value
