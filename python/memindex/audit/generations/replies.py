"""The replies of model APIs: where the answers are, and how they ended."""

from collections.abc import Mapping
from typing import Any

from memindex.audit.generations.parts import FAILED, WITHHELD, Record, is_record, outcome_of
from memindex.audit.generations.plans import Plan


def answers_key(record: Record, plan: Plan, path: str) -> Any:
    """The key under which an API's reply has its answers, or None."""
    for name in "choices", "candidates":
        value = record[plan.keys[name]] if name in plan.keys else None
        # The choices of a multiple-choice question are not answers.
        if isinstance(value, list) and value and is_record(first := value[0]):
            is_reply = not {"message", "delta", "turns", "index", "finish_reason"}.isdisjoint(first)
            if is_reply or not (plan.texts or "label" in first):
                return plan.keys[name]
    if "body" in record and ("status_code" in record or path == "response"):
        return "body"  # an OpenAI batch
    if "result" in record and "custom_id" in record:
        return "result"  # an Anthropic batch
    if record.get("object") == "interaction" and "steps" in record:
        return "steps"  # Gemini's Interactions API
    inner = ("delta", "turns") if path.endswith("choices") else ()  # a stream, and MT-Bench
    return next((key for key in inner if key in record), None)


def failed_request(record: Record, plan: Plan) -> str | None:
    if "status_code" in record and "body" in record and record["status_code"] != 200:
        return _outcome_of_error(record["body"])
    if record.get("type") in ("errored", "canceled", "expired") and not plan.texts:
        return FAILED
    return None


def outcome_of_record(record: Record, plan: Plan, has_text: bool) -> str | None:
    for key in plan.finishes:
        if outcome := outcome_of(record[key]):
            return outcome
    # Beside a text, a status of "failed" or "timeout" is more likely the result of a test.
    status = record.get("status")
    is_of_request = not has_text or "object" in record or status in ("error", "refused", "aborted")
    if outcome := outcome_of(record.get("incomplete_details") or (is_of_request and status)):
        return outcome
    feedback = record.get("promptFeedback") or record.get("prompt_feedback")
    if isinstance(feedback, Mapping) and (
        feedback.get("blockReason") or feedback.get("block_reason")
    ):
        return WITHHELD
    error = record.get("error")
    is_error = error and isinstance(error, str | Mapping | bool) and not has_text
    return _outcome_of_error(error) if is_error else None


def _outcome_of_error(error: Any) -> str:
    """A request that a filter refused is reported as an error with a code."""
    while isinstance(error, Mapping) and isinstance(error.get("error"), Mapping):
        error = error["error"]
    return (isinstance(error, Mapping) and outcome_of(error.get("code"))) or FAILED
