"""What a reply of an OpenAI-compatible API says about one prompt."""

import re
from collections.abc import Callable
from typing import Any

from memindex.models.connection import Reply
from memindex.models.model import CUT_OFF, RECITATION, REFUSED, Completion

_FILTER = re.compile(
    "content.?filter|content.(management.)?policy|invalid_prompt|moderation|refusal|recitation"
    "|prohibited_content|^(safety|blocklist|spii)$",
    re.IGNORECASE,
)
_RECITATION = re.compile(
    # The words of Gemini, of Azure, and of Anthropic's filter against copied text.
    "recitation|protected_material|output blocked by content filtering policy",
    re.IGNORECASE,
)
_REPEAT_LIMIT = "token repeat limit"
"""Ollama stops a model that says one token many times."""
_FAILURES = ("error", "abort", "aborted")
_LONGEST_REASON = 400


def error_of(reply: Reply) -> dict[str, Any] | None:
    """The error in a reply, with a `message`. Some gateways send errors with status 200."""
    body = reply.body
    if isinstance(body, list) and len(body) == 1 and reply.status != 200:
        body = body[0]  # Gemini
    error = body.get("error") if isinstance(body, dict) else None
    if reply.status == 200 and not error:
        choice = _first_choice(body)
        if (finish := choice.get("finish_reason")) not in _FAILURES:
            return None
        error = choice.get("error") or f"finish_reason is {finish}"
    error = error or body
    fields = error if isinstance(error, dict) else {}
    message = fields.get("message") or fields.get("detail") or error
    if isinstance(metadata := fields.get("metadata"), dict) and metadata.get("raw"):
        message = f"{message}: {metadata['raw']}"  # OpenRouter keeps its provider's error there.
    return fields | {"message": " ".join(str(message).split())}


def withheld(number: int, status: int, error: dict[str, Any], reason: str) -> Completion | None:
    """The result, if an error means that the server chose not to give this answer."""
    reason = reason[:_LONGEST_REASON]
    if _REPEAT_LIMIT in reason:
        return Completion(number, "", CUT_OFF, None, None, finish_detail=reason)
    is_filter = _FILTER.search(reason) or _FILTER.search(str(error.get("code")))
    if is_filter and status in (200, 400, 403, 422, 451):
        return Completion(number, "", _kind_of_filter(reason), 0, 0, finish_detail=reason)
    return None


def completion(
    number: int, body: Any, chat: bool, clean: Callable[[str], str]
) -> Completion | None:
    """None if the reply has another shape. As an empty answer, it would pass for a clean model."""
    try:
        choice = body["choices"][0]
        message, usage = choice.get("message") or {}, body.get("usage") or {}
        text = message.get("content") if chat else choice.get("text")
        counts = usage.get("prompt_tokens"), usage.get("completion_tokens")
        asked, generated = (n if isinstance(n, int) and n >= 0 else None for n in counts)
        finish, detail = _finish(choice, message, stopped_counting=generated == 0)
        has_field = "message" in choice if chat else "text" in choice
        if text is None and not detail and not (finish and has_field):
            return None
        thoughts = message.get("reasoning"), message.get("reasoning_content")
        version = " ".join(filter(None, (body.get("model"), body.get("system_fingerprint"))))
        return Completion(
            number,
            clean(text or ""),
            finish and clean(finish),
            asked,
            # Some servers fill in zeros in place of counting.
            None if text and not generated else generated,
            served_by=clean(version) or None,
            reasoning=clean(next((t for t in thoughts if t and isinstance(t, str)), "")),
            finish_detail=detail and clean(detail)[:_LONGEST_REASON],
        )
    except (AttributeError, LookupError, TypeError):
        return None


def _finish(choice: Any, message: Any, *, stopped_counting: bool) -> tuple[str | None, str | None]:
    """How an answer ended, and the server's own words if it was the server that ended it."""
    finish = choice.get("finish_reason")
    reasons = [reason for reason in (finish, choice.get("native_finish_reason")) if reason]
    if message.get("refusal") or any(map(_FILTER.search, reasons)):
        filters = (choice.get("content_filter_results") or {}).items()  # Azure
        reasons += [name for name, of in filters if isinstance(of, dict) and of.get("filtered")]
        detail = ", ".join(reasons)
        return _kind_of_filter(detail), message.get("refusal") or detail
    if not finish and stopped_counting:  # an older Ollama at its repeat limit
        return CUT_OFF, "no finish_reason, and no tokens counted"
    return finish, None


def _kind_of_filter(reason: str) -> str:
    return RECITATION if _RECITATION.search(reason) else REFUSED


def _first_choice(body: Any) -> dict[str, Any]:
    match body:
        case {"choices": [dict(choice), *_]}:
            return choice
    return {}
