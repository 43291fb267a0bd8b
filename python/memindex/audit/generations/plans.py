"""What each field of a record is for, by its name."""

from collections.abc import Collection
from typing import Any, NamedTuple

from memindex.audit.generations.harnesses import Harness, harness_of
from memindex.audit.generations.messages import SPEAKERS, names
from memindex.audit.generations.parts import ANSWER, REASONING, REFUSAL, TOOL_CALL
from memindex.audit.generations.streams import STREAM_KEYS
from memindex.files.records.fields import plain_key

_OUTPUTS = names("""generation generations generated_text generated completion completions response
    responses output outputs output_text continuation prediction predicted_text model_output
    model_response model_answer modeloutput""")
_TEXTS = ("text", *_OUTPUTS, "content", "message")
_IDS = names("output_ids output_token_ids generated_ids token_ids tokens ids")
_PROMPT_IDS = names("prompt_token_ids prompt_ids input_ids")
_OTHER_KINDS = {
    **dict.fromkeys(names("reasoning reasoning_content reasoning_text thinking"), REASONING),
    **dict.fromkeys(names("tool_calls function_call"), TOOL_CALL),
    "refusal": REFUSAL,
}
_CONVERSATIONS = names("messages conversations conversation")
_PROMPTS = names("""tools functions system system_prompt system_instruction systeminstruction
    instructions instruction prefix history input contents""")
_QUESTIONS = names("context question query")
REQUESTS = names("request params modelinput")
"""These hold a whole request, and so have prompts inside."""
_FINISHES = names("finish finish_reason finishreason done_reason stop_reason stopreason")
_NAMES = names("custom_id key id doc_id request_id task_id question_id uuid uid _id")
_NOT_OUTPUT = names("""logprobs prompt_logprobs logprobsresult logprobs_result usage error traceback
    groundingmetadata grounding_metadata sdk_http_response promptfeedback prompt_feedback
    finishmessage finish_message""")


class Plan(NamedTuple):
    """The keys at which records of one layout keep things."""

    keys: dict[str, Any]
    """Each key, under its plain name."""
    texts: list[Any]
    ids: Any
    beside: list[Any]
    """Reasoning, tool calls and refusals."""
    conversations: list[Any]
    prompts: list[Any]
    prompt_ids: Any
    finishes: list[Any]
    name: Any
    others: list[Any]
    """Those with no known use."""
    harness: Harness | None
    may_be_chunk: bool
    is_flat: bool
    """One text, and at most one prompt, is all that there is to read."""


def new_plan(layout: tuple[Any, ...], named: Collection[str] = ()) -> Plan:
    """For records with these keys. The `named` fields are checked, and so have no other use."""
    keys = {plain_key(key): key for key in reversed(layout)}

    def present(*wanted: str) -> list[Any]:
        return [keys[name] for name in wanted if name in keys and name not in named]

    texts, beside = present(*_TEXTS), present(*_OTHER_KINDS)
    ignored = present(*_NOT_OUTPUT)
    if "output" in keys and "status" in keys and keys.keys() & {"object", "text"}:
        # The Responses API, where `text` and `reasoning` are settings.
        ignored += present("text", "output_text", "reasoning")
        texts, beside = present("output"), []
    ids, prompt_ids = present(*_IDS), present(*_PROMPT_IDS)
    if not (texts or ids or named) and "input_ids" in keys:
        ids, prompt_ids = [keys["input_ids"]], prompt_ids[:-1]
    # Beside another field, a question is more likely the rest of a benchmark item.
    questions = _QUESTIONS if all(name in _OUTPUTS or name == "choices" for name in named) else ()
    prompts = present(*REQUESTS, *_PROMPTS, *questions, "prompt")
    conversations = present(*_CONVERSATIONS)
    used = {*texts, *beside, *ignored, *ids[:1], *prompts, *conversations}
    is_own = "same_tokenizer" in keys  # `memindex extract` wrote it, with settings in the rest
    special = keys.keys() & {"custom_id", "error", "status", *SPEAKERS, *STREAM_KEYS}
    harness = harness_of(layout)
    return Plan(
        keys,
        texts,
        next(iter(ids), None),
        beside,
        conversations,
        prompts,
        next(iter(prompt_ids), None),
        # vLLM's `stop_reason` is the stop string, which could be any word.
        present(*(n for n in _FINISHES if n != "stop_reason" or "finish_reason" not in keys)),
        next(iter(present(*_NAMES)), None),
        [] if is_own else [key for key in layout if key not in used],
        harness,
        not keys.keys().isdisjoint(STREAM_KEYS),
        len(texts) == 1 and not (special or harness or beside or conversations or prompt_ids),
    )


def holds_ids(name: str) -> bool:
    return plain_key(name) in _IDS + _PROMPT_IDS


def holds_messages(name: str) -> bool:
    return plain_key(name) in _CONVERSATIONS


def kind_of_field(name: str) -> str:
    return _OTHER_KINDS.get(plain_key(name), ANSWER)
