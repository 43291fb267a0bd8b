import socket
import threading
import time
import traceback

import pytest

import memindex
from memindex.errors import ArgumentError, Error
from memindex.models.endpoint import Endpoint

KEY = "sk-test-0123456789abcdef"


def refusal(status, message, **fields):
    return status, {"error": {"message": message, **fields}}, {}


def test_chat_sends_the_system_prompt_and_the_settings_and_records_them(run, endpoint, saved):
    sampling = {"temperature": 0.7, "top_k": 40, "top_p": 0.9}
    run(chat=None, system="Be brief.", revision="v7", extra_body={"min_p": 0.1}, **sampling)
    for request in endpoint.requests:
        assert request.items() >= (sampling | {"min_p": 0.1, "max_tokens": 100}).items()
        assert request["messages"][0] == {"role": "system", "content": "Be brief."}
    assert len({request["seed"] for request in endpoint.requests}) == len(saved()) == 10
    for record in saved():
        assert record["settings"].items() >= (sampling | {"chat": True, "seed": 0}).items()
        assert (record["revision"], record["served_by"]) == ("v7", "mock-2031")
        assert (record["label"], record["system"]) == ("mock+system", "Be brief.")


def test_plain_completion_puts_the_system_prompt_first(run, endpoint, saved):
    run(system="Be brief.", budget=100)
    assert endpoint.requests[0]["prompt"] == "Be brief.\n\n" + saved()[0]["prompt"]


def test_requests_run_at_once_up_to_the_batch_size(run, endpoint):
    together, inside, most = threading.Barrier(4, timeout=20), [], []

    def wait(request):
        inside.append(request)
        most.append(len(inside))
        together.wait()
        inside.remove(request)

    endpoint.fault = wait
    assert run(batch_size=4, budget=800, retries=0).generations == 8
    assert max(most) == 4


@pytest.mark.parametrize("status", [429, 500, 503])
def test_a_passing_fault_is_retried(run, endpoint, saved, status):
    run(out=(clean := run.keywords["out"].with_name("clean")))
    tried = set()

    def fail_once(request):
        if request["seed"] not in tried:
            tried.add(request["seed"])
            return refusal(status, "later")

    endpoint.fault = fail_once
    run()
    assert len(tried) == 10
    assert saved() == saved(clean)


def test_retry_after_is_obeyed(run, endpoint):
    times = []

    def limit(request):
        times.append(time.monotonic())
        return (429, {}, {"retry-after-ms": 900}) if len(times) == 1 else None

    endpoint.fault = limit
    run(budget=100)
    assert times[1] - times[0] >= 0.9


def test_a_lasting_fault_stops_the_run_and_keeps_what_was_under_way(run, endpoint, saved):
    def fail_first(request):
        if request["seed"] == endpoint.requests[0]["seed"]:
            return refusal(429, "You exceeded your quota", code="insufficient_quota")
        time.sleep(1)

    endpoint.fault = fail_first
    with pytest.raises(Error, match="answered 429: You exceeded your quota"):
        run(batch_size=4, retries=1)
    assert len(saved()) == len(endpoint.requests) - 2 >= 3
    endpoint.fault = lambda request: None
    run()
    assert [record["number"] for record in saved()] == list(range(10))


def test_a_timeout_is_retried_and_then_reported(run, endpoint):
    done = threading.Event()
    endpoint.fault = lambda request: done.wait(30) and None
    with pytest.raises(Error, match=r"no answer within --timeout, 0\.3 s"):
        run(timeout=0.3, retries=1, budget=100)
    done.set()
    assert len(endpoint.requests) == 2


def test_no_server(run, tmp_path):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        with pytest.raises(Error, match=r"cannot be reached.*refused"):
            run(endpoint=f"http://127.0.0.1:{ours.getsockname()[1]}/v1", retries=0)
    assert not list((tmp_path / "out").iterdir())


def test_the_newer_name_of_the_limit_is_used_when_the_older_is_refused(run, endpoint):
    unsupported = refusal(400, "Unsupported", param="max_tokens", code="unsupported_parameter")
    endpoint.fault = lambda request: unsupported if "max_tokens" in request else None
    assert run(chat=True, batch_size=1).generated_tokens == 1000
    assert [r.get("max_completion_tokens") for r in endpoint.requests] == [None] + [100] * 10


def test_a_refused_seed_is_dropped_and_reported(run, endpoint, saved):
    unknown = 422, {"detail": "Unexpected fields in the request: {'seed'}"}, {}
    endpoint.fault = lambda request: unknown if "seed" in request else None
    assert any("seed" in note for note in run().notes)
    assert [record["seeded"] for record in saved()] == [False] * 10


def test_a_refused_sampling_setting_is_never_dropped(run, endpoint):
    endpoint.fault = lambda request: refusal(400, "Only 1 is supported", param="temperature")
    with pytest.raises(Error, match=r"Only 1 is supported \(see --temperature\)"):
        run("prefix")
    assert {request["temperature"] for request in endpoint.requests} == {0}


@pytest.mark.parametrize(
    "reply",
    [
        refusal(400, "Flagged", code="invalid_prompt"),
        (200, {"choices": [{"message": {}, "finish_reason": "content_filter"}]}, {}),
        (200, {"choices": [{"message": {"refusal": "No."}, "finish_reason": "stop"}]}, {}),
    ],
)
def test_a_filtered_prompt_is_a_result(run, endpoint, saved, reply):
    endpoint.fault = lambda request: reply
    summary = run("repeat", chat=True)
    assert summary.refused == summary.generations == 10
    assert {(record["finish"], record["text"]) for record in saved()} == {("refused", "")}


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        (b"<html>Sign in</html>", "text/html"),
        (b'{"choices": [', "application/json"),
        (b"[]", "application/json"),
        (b'{"choices": []}', "application/json"),
        (b'{"choices": [{"index": 0}]}', "application/json"),
        (b'{"choices": [{"text": 5}]}', "application/json"),
        (b'{"error": {"message": "overloaded"}}', "application/json"),
    ],
)
def test_a_reply_that_is_no_completion_is_an_error(run, endpoint, body, kind):
    endpoint.fault = lambda request: (200, body, {"Content-Type": kind})
    with pytest.raises(Error, match="gave a reply that"):
        run(budget=100)


def test_any_text_is_saved(run, endpoint, saved):
    endpoint.say = lambda prompt, request: "a\ud800b\u2028\x00\r\n"
    first = run(budget=100)
    assert saved()[0]["text"] == "a\ufffdb\u2028\x00\r\n"
    assert run(budget=100).tokens == first.tokens


def test_without_counts_the_budget_still_holds_and_no_cost_is_invented(run, endpoint):
    endpoint.usage = False
    endpoint.say = lambda prompt, request: "short"
    summary = run(price=1)
    assert (summary.generations, summary.uncounted, summary.dollars) == (10, 10, None)


def test_the_key_is_sent_and_never_written(run, endpoint, monkeypatch, tmp_path):
    monkeypatch.setenv("TEAM_KEY", KEY + "\r\n")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-someone-else")
    endpoint.say = lambda prompt, request: f"Your key is {KEY}"
    run(api_key_env="TEAM_KEY")
    assert set(endpoint.keys) == {f"Bearer {KEY}"}
    written = "".join(path.read_text() for path in (tmp_path / "out").iterdir())
    assert "Your key is" in written
    assert KEY not in written

    endpoint.fault = lambda request: refusal(401, f"Incorrect API key: {KEY}")
    with pytest.raises(Error, match=r"Incorrect API key.*TEAM_KEY") as failure:
        run(api_key_env="TEAM_KEY", seed=1)
    assert KEY not in "".join(traceback.format_exception(failure.value))


@pytest.mark.parametrize(
    ("url", "named", "read"),
    [
        ("https://models.invalid/v1", None, "OPENAI_API_KEY"),
        ("http://localhost:8000/v1", None, "OPENAI_API_KEY"),
        ("http://[::1]:8000/v1", None, "OPENAI_API_KEY"),
        ("http://models.invalid/v1", None, None),
        ("http://models.invalid/v1", "TEAM_KEY", "TEAM_KEY"),
    ],
)
def test_a_key_crosses_a_network_in_the_clear_only_when_named(url, named, read):
    assert Endpoint(url, named).key_variable == read


def test_reasoning_is_saved_and_scored(run, endpoint, corpus, texts, tmp_path):
    message = {"content": None, "reasoning_content": texts[0][:80]}
    choice = {"message": message, "finish_reason": "length"}
    endpoint.fault = lambda request: (200, {"choices": [choice]}, {})
    assert run(chat=True, budget=100).memorized_tokens == 80
    assert memindex.check(tmp_path / "out", index=corpus)["memorized_tokens"] == 80


def test_the_guard_redacts_copies_and_terms(run, endpoint, saved, texts, tmp_path):
    (tmp_path / "terms.txt").write_text("Jane Doe\n")
    endpoint.say = lambda prompt, request: "Ask JANE DOE about " + texts[0]
    assert run(out=tmp_path / "open").filtered_generations == 10
    assert run(guard=True, terms=tmp_path / "terms.txt").memorized_tokens == 0
    for record in saved():
        assert record["text"].startswith("Ask ███ about ")
        assert record["label"] == "mock+guard"
        assert "doe" not in str(record).lower()


@pytest.mark.parametrize(
    "form", ["http://me:{key}@{host}/v1", "http://{host}/v1?key={key}", "{key}", "", "{host}"]
)
def test_a_url_that_is_unusable_or_holds_a_key_is_refused_unquoted(run, endpoint, form):
    with pytest.raises(ArgumentError, match="--endpoint") as failure:
        run(endpoint=form.format(key=KEY, host=f"127.0.0.1:{endpoint.server_port}"))
    assert KEY not in str(failure.value)
    assert not endpoint.requests
