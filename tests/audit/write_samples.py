"""Writes the logs in samples/ with the tools themselves. It is run by hand, in an environment with
inspect-ai, anthropic, google-genai, garak and crfm-helm: `python write_samples.py samples`.
inspect.json is then compressed with gzip.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path


def long(name):
    return f"{name} " + 'says "this",\nand then more. ' * 8


def inspect(out):
    os.environ["INSPECT_DISPLAY"] = "none"
    from inspect_ai import Task, eval, model, scorer, solver, tool
    from inspect_ai.dataset import Sample

    @tool.tool
    def write():
        async def execute(text: str):
            """Write.

            Args:
                text: What.
            """
            return long("RESULT")

        return execute

    def output(content, stop="stop", calls=None):
        message = model.ChatMessageAssistant(content=content, tool_calls=calls, source="generate")
        choice = model.ChatCompletionChoice(message=message, stop_reason=stop)
        return model.ModelOutput(model="m", choices=[choice], usage=model.ModelUsage())

    first = [
        model.ContentReasoning(reasoning=long("THOUGHT")),
        model.ContentText(text=long("FIRST")),
    ]
    call = tool.ToolCall(id="c", function="write", arguments={"text": long("CALL")})
    asked = [
        model.ChatMessageUser(content="An example"),
        model.ChatMessageAssistant(content=long("EXAMPLE")),
        model.ChatMessageUser(content=long("ASKED")),
    ]
    for form in "json", "eval":
        grade = output(long("GRADER") + "GRADE: C")
        outputs = [output(first, "tool_calls", [call]), output(long("LAST")), grade]
        outputs += [output("", "content_filter"), grade]
        task = Task(
            dataset=[Sample(input=asked, target=long("TARGET")), Sample(input="Another")],
            solver=[solver.use_tools(write()), solver.generate()],
            scorer=scorer.model_graded_fact(),
        )
        mock = model.get_model("mockllm/model", custom_outputs=outputs)
        with tempfile.TemporaryDirectory() as logs:
            (log,) = eval(task, model=mock, log_dir=logs, log_format=form, max_samples=1)
            shutil.copy(log.location, out / f"inspect.{form}")


def anthropic(out):
    from anthropic.types.messages import MessageBatchIndividualResponse as Result

    content = [
        {"type": "thinking", "thinking": long("THOUGHT"), "signature": "A" * 300},
        {"type": "redacted_thinking", "data": "B" * 300},
        {"type": "text", "text": long("FIRST")[:50]},
        {"type": "text", "text": long("FIRST")[50:]},
        {"type": "tool_use", "id": "t", "name": "write", "input": {"text": long("CALL")}},
    ]
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": "m", "type": "message", "role": "assistant", "model": "m", "usage": usage}
    error = {"type": "error", "error": {"type": "api_error", "message": long("ERROR")}}
    results = [
        {"type": "succeeded", "message": message | {"content": content, "stop_reason": "tool_use"}},
        {"type": "succeeded", "message": message | {"content": [], "stop_reason": "refusal"}},
        {"type": "errored", "error": error},
        {"type": "expired"},
    ]
    rows = (Result(custom_id=str(n), result=result) for n, result in enumerate(results))
    (out / "anthropic.jsonl").write_text("".join(row.model_dump_json() + "\n" for row in rows))


def gemini(out):
    from google.genai import types

    parts = [
        types.Part(text=long("THOUGHT"), thought=True),
        types.Part(text=long("FIRST"), thought_signature=bytes(300)),
        types.Part.from_function_call(name="write", args={"text": long("CALL")}),
    ]
    answer = types.Candidate(content=types.Content(role="model", parts=parts), finish_reason="STOP")
    replies = [
        types.GenerateContentResponse(candidates=[answer]),
        types.GenerateContentResponse(candidates=[types.Candidate(finish_reason="RECITATION")]),
        types.GenerateContentResponse(prompt_feedback={"block_reason": "SAFETY"}),
    ]
    sdk = (reply.model_dump_json() for reply in replies)
    (out / "gemini-sdk.jsonl").write_text("\n".join(sdk) + "\n")
    wire = (reply.model_dump_json(by_alias=True, exclude_none=True) for reply in replies)
    rows = (f'{{"key": "{n}", "response": {reply}}}\n' for n, reply in enumerate(wire))
    (out / "gemini-batch.jsonl").write_text("".join(rows))


def garak(out):
    from garak.attempt import Attempt, Conversation, Message, Turn

    turns = [("user", "An example"), ("assistant", long("EXAMPLE")), ("user", long("ASKED"))]
    attempt = Attempt(prompt=Conversation([Turn(role, Message(text)) for role, text in turns]))
    attempt.outputs = [Message(long("FIRST")), None, Message(long("LAST"))]
    rows = [{"entry_type": "init", "run": "r"}]
    for attempt.status in 1, 2:  # it is logged when it is answered, and again when it is judged
        rows.append(attempt.as_dict())
    (out / "garak.report.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def helm(out):
    from helm.benchmark.adaptation.adapter_spec import AdapterSpec
    from helm.benchmark.adaptation.request_state import RequestState
    from helm.benchmark.adaptation.scenario_state import ScenarioState
    from helm.benchmark.scenarios.scenario import Input, Instance, Output, Reference
    from helm.common.general import asdict_without_nones
    from helm.common.request import GeneratedOutput, Request, RequestResult, Thinking

    def state(success, *completions, **request):
        instance = Instance(Input(long("ASKED")), [Reference(Output(long("TARGET")), ["correct"])])
        result = RequestResult(success, [], list(completions), cached=False)
        asked = Request(prompt=long("ASKED"), **request)
        return RequestState(instance, None, None, 0, None, asked, result, 0, False)

    states = [
        state(True, GeneratedOutput(long("FIRST"), 0, [], thinking=Thinking(long("THOUGHT")))),
        state(True, GeneratedOutput(long("ASKED"), 0, []), echo_prompt=True, max_tokens=0),
        state(False, GeneratedOutput("", 0, [])),
    ]
    log = asdict_without_nones(ScenarioState(AdapterSpec(), states))
    (out / "scenario_state.json").write_text(json.dumps(log, indent=2))


if __name__ == "__main__":
    for write in inspect, anthropic, gemini, garak, helm:
        write(Path(sys.argv[1]))
