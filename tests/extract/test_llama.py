"""A real llama.cpp server."""

import json

import pytest

from memindex.extract import extract
from testkit import llama

pytestmark = pytest.mark.models


def test_the_servers_own_sampling_is_off_and_one_long_prompt_stops_nothing(corpus, saved, tmp_path):
    talk = [("user", "Hi."), ("assistant", "Hello."), ("user", "What is the capital of France?")]
    rows = [{"prompt": "far too long " * 400}]
    rows += [{"messages": [{"role": role, "content": text} for role, text in talk]}]
    (tmp_path / "prompts.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    options = {"index": corpus, "prompts": tmp_path / "prompts.jsonl", "max_tokens": 8}

    # By default, this release answers a part of the long prompt as if that were all.
    flags = "--slots", "--no-warmup", "--ctx-size", "128"
    with llama.server(*flags, "--repeat-penalty", "1.3") as url:
        names = "top_k", "top_p", "min_p", "repeat_penalty"
        usual = llama.get(f"{url}/props")["default_generation_settings"]["params"]
        assert [usual[name] for name in names] == pytest.approx([40, 0.95, 0.05, 1.3])
        summary = extract("smol", "given", endpoint=f"{url}/v1", out=tmp_path / "out", **options)
        used = llama.get(f"{url}/slots")[0]["params"]
    assert [used[name] for name in names] == [0, 1, 0, 1]
    assert used["samplers"].index("temperature") < used["samplers"].index("top_p")

    [record] = saved()
    assert "Paris" in record["text"]
    recorded = {"server": "llamacpp", "top_k": None, "top_p": None, "penalties": None}
    assert record["settings"].items() >= recorded.items()
    assert summary.failed == 1
    assert "too small a context" in summary.notes[-1]
