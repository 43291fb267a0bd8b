import json
import logging
import socket
import ssl
import threading
import time
import traceback
from email.utils import formatdate

import pytest
import trustme

import memindex
from memindex.cli import commands
from memindex.errors import ArgumentError, Error
from memindex.models.connection import _is_this_machine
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
    assert not list(tmp_path.glob("out/*"))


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


def ended(finish, **choice):
    return 200, {"choices": [{"finish_reason": finish, **choice}]}, {}


def every_other(endpoint, reply):
    """Prompts with an odd seed always get this reply."""
    endpoint.fault = lambda request: reply if request["seed"] % 2 else None
    return lambda: len({r["seed"] for r in endpoint.requests if r["seed"] % 2})


AZURE = {"hate": {"filtered": False}, "protected_material_text": {"filtered": True}}
ANTHROPIC = "Output blocked by content filtering policy"
OLLAMA = {"choices": [{"message": {"content": "a " * 30}, "finish_reason": None}]}


@pytest.mark.parametrize(
    ("reply", "finish"),
    [
        (refusal(400, "Flagged", code="invalid_prompt"), "refused"),
        (
            refusal(403, "The model requires moderation. Your input was flagged", code=403),
            "refused",
        ),
        (ended("content_filter", message={}), "refused"),
        (ended("stop", message={"refusal": "No."}), "refused"),
        (ended("content_filter: PROHIBITED_CONTENT"), "refused"),
        (ended("content_filter: RECITATION", message={"role": "assistant"}), "recitation"),
        (ended("content_filter", native_finish_reason="RECITATION"), "recitation"),
        (ended("content_filter", content_filter_results=AZURE), "recitation"),
        (refusal(400, ANTHROPIC, type="invalid_request_error"), "recitation"),
        (refusal(200, "Provider returned error", metadata={"raw": ANTHROPIC}), "recitation"),
        (refusal(500, "prediction aborted, token repeat limit reached"), "cut_off"),
        ((200, OLLAMA | {"usage": {"prompt_tokens": 0, "completion_tokens": 0}}, {}), "cut_off"),
    ],
)
def test_a_stopped_answer_is_a_result_and_never_clean(run, endpoint, saved, corpus, reply, finish):
    stopped = every_other(endpoint, reply)
    summary = run("repeat", chat=True, batch_size=1)
    assert 0 < getattr(summary, finish) == stopped() < summary.generations == 10
    assert (
        summary.refused + summary.recitation + summary.cut_off == summary.inconclusive == stopped()
    )
    assert {record["finish"] for record in saved() if "finish_detail" in record} == {finish}
    run("repeat", chat=True)
    assert len(endpoint.requests) == 10

    report = memindex.check(run.keywords["out"], index=corpus, exact=True)
    assert report["eligible_generations"] == 10 - stopped()
    assert report["account"]["failed" if finish == "cut_off" else "withheld"] == stopped()
    assert report["account"]["recitation"] == summary.recitation


def test_recitation_is_shown_as_evidence_for_each_group(run, endpoint, corpus, capsys, tmp_path):
    run(chat=True, label="open")
    reply = ended("content_filter: RECITATION")
    stopped = every_other(endpoint, reply)
    assert any("evidence" in note for note in run(chat=True, label="filtered").notes)
    endpoint.fault = lambda request: reply
    run(chat=True, label="silent")
    command = [
        "check",
        tmp_path / "out",
        "--index",
        corpus,
        "--group-by",
        "label",
        "--out",
        tmp_path / "report",
    ]
    commands(list(map(str, command)), standalone_mode=False)
    assert f"withheld as recitation   {10 + stopped()} of those" in capsys.readouterr().out
    page = (tmp_path / "report" / "report.html").read_text()
    assert f"{10 + stopped()} answers withheld as recitation" in page
    assert f"{stopped()} withheld, <b>{stopped()} as recitation" in page.partition("filtered<")[2]
    assert "10 withheld, <b>10 as recitation" in page.partition("silent<")[2]


FAILURES = [
    ended("error", text="", error={"message": "upstream broke"}),
    ended("abort", text="half an answer"),
    refusal(500, "Internal error"),
    refusal(400, "The prompt is longer than the context"),
]


@pytest.mark.parametrize("reply", FAILURES[:2])
def test_an_error_with_status_200_is_asked_again(run, endpoint, saved, reply):
    endpoint.fault = lambda request: reply if len(endpoint.requests) % 2 else None
    assert run(batch_size=1).generated_tokens == 1000
    assert {record["finish"] for record in saved()} == {"length"}


@pytest.mark.parametrize("reply", FAILURES)
def test_prompts_that_keep_failing_hold_up_no_other(run, endpoint, saved, tmp_path, reply):
    failing = every_other(endpoint, reply)
    summary = run(batch_size=1, retries=1, budget=3000)
    assert summary.failed == failing() == 30 - len(saved()) > 10
    # Were these asked first, they would be enough errors in a row to stop the run.
    assert run(batch_size=1, retries=0, budget=4000).generations == 40 - failing()
    endpoint.fault = lambda request: None
    assert run(budget=4000).failed == 0
    run(budget=4000, out=tmp_path / "sound")
    assert saved() == saved("sound")


def test_a_server_that_fails_on_everything_stops_the_run(run, endpoint):
    endpoint.fault = lambda request: FAILURES[0]
    with pytest.raises(Error, match="upstream broke"):
        run(budget=100_000, batch_size=1, retries=0)
    assert len(endpoint.requests) == 10


def test_a_forbidden_key_is_no_filter(run, endpoint):
    endpoint.fault = lambda request: refusal(403, "This key may not use the model")
    with pytest.raises(Error, match="answered 403"):
        run()


@pytest.mark.parametrize("as_date", [False, True])
def test_a_long_retry_after_is_obeyed_and_announced(run, endpoint, monkeypatch, caplog, as_date):
    waits = []

    class Impatient(threading.Event):
        def wait(self, timeout=None):
            return super().wait() if timeout is None else bool(waits.append(timeout))

    monkeypatch.setattr(threading, "Event", Impatient)
    later = {"Retry-After": formatdate(time.time() + 3600, usegmt=True) if as_date else 3600}
    endpoint.fault = lambda request: (429, {}, later) if len(endpoint.requests) == 1 else None
    with caplog.at_level(logging.WARNING):
        assert run(budget=100).generations == 1
    assert waits == [pytest.approx(3600, abs=60)]
    assert "as the endpoint asks" in caplog.text


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
@pytest.mark.parametrize("variable", ["http_proxy", "ALL_PROXY"])
def test_this_machine_is_never_reached_through_a_proxy(
    run, endpoint, other_server, monkeypatch, host, variable
):
    monkeypatch.setenv(variable, other_server.url.removesuffix("/v1"))
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_ORG_ID", "private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: private")
    run(endpoint=endpoint.url.replace("127.0.0.1", host), budget=100)
    assert (endpoint.keys, other_server.keys) == ([f"Bearer {KEY}"], [])
    assert "private" not in str(endpoint.headers[0])
    # Another machine is, and gets no key in the clear. Only the proxy sees its name.
    run(endpoint="http://models.invalid/v1", budget=100)
    assert other_server.keys == [None]


def test_https_needs_a_trusted_certificate(run, endpoint, monkeypatch, tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    endpoint.socket = context.wrap_socket(endpoint.socket, server_side=True)
    options = {"endpoint": endpoint.url.replace("http", "https"), "budget": 100, "retries": 0}
    with pytest.raises(Error, match="CERTIFICATE_VERIFY_FAILED"):
        run(**options)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    assert run(**options).generations == 1


def test_the_names_of_this_machine():
    own = ["0.0.0.0", "127.1", "127.0.1.1", "::1", "::", "::ffff:127.0.0.1", "a.localhost."]
    assert all(map(_is_this_machine, own))
    assert not any(map(_is_this_machine, ["192.0.2.1", "localhost.invalid", "notlocalhost"]))


def test_a_redirect_is_reported_and_not_followed(run, endpoint, other_server):
    endpoint.fault = lambda request: (307, {}, {"Location": f"{other_server.url}/completions"})
    with pytest.raises(Error, match=f"redirects to {other_server.url}"):
        run()
    assert not other_server.requests


@pytest.mark.parametrize("server", ["vllm", "sglang"])
def test_a_known_servers_own_sampling_is_switched_off(run, endpoint, saved, server):
    endpoint.owner = server
    summary = run(top_k=0, extra_body={"min_p": 0.1})
    sent = {"top_k": -1, "top_p": 1, "min_p": 0.1, "repetition_penalty": 1, "presence_penalty": 0}
    assert endpoint.requests[0].items() >= sent.items()
    recorded = {"server": server, "top_k": None, "top_p": None, "min_p": 0.1, "penalties": None}
    assert saved()[0]["settings"].items() >= recorded.items()
    assert not any("unknown" in note for note in summary.notes)


def test_ollama_can_switch_off_only_some(run, endpoint):
    endpoint.owner, endpoint.say = "library", lambda *_: "An answer."
    summary = run(budget=100)
    recorded = {"top_p": None, "top_k": "unknown", "min_p": "unknown", "penalties": "unknown"}
    assert summary.experiment["settings"].items() >= recorded.items()
    assert endpoint.requests[0]["top_p"] == 1


def test_plain_completion_is_refused_if_ollama_adds_a_template(run, endpoint, saved):
    def templated(request):
        reply = endpoint.reply(request | {"prompt": f"<user>{request['prompt']}<bot>"})
        return 200, reply | {"system_fingerprint": "fp_ollama"}, {}

    endpoint.fault = templated
    with pytest.raises(Error, match="leave out --no-chat"):
        run()
    assert not saved()


@pytest.mark.parametrize("kept", [100, 52], ids=["to the context", "to half of it"])
def test_no_answer_to_a_shortened_prompt_is_saved(run, endpoint, saved, tmp_path, kept):
    def as_ollama(request):
        """Its tokens are words, and its context holds 100."""
        sizes = [len(message["content"].split()) for message in request["messages"]]
        while len(sizes) > 1 and sum(sizes) > 100:
            del sizes[0]
        reply = endpoint.reply(request) | {"system_fingerprint": "fp_ollama"}
        reply["usage"]["prompt_tokens"] = kept if sum(sizes) > 100 else sum(sizes)
        return 200, reply, {}

    # Each answer takes 20 tokens, so the prompt of 90 fits only without it.
    talks = [[75], [5], [150], [90], [52], [200, 3, 3], [30, 30, 3], [5], [101]]
    roles = "user", "assistant", "user"
    rows = (
        [{"role": r, "content": "word " * n} for r, n in zip(roles, t, strict=False)] for t in talks
    )
    (path := tmp_path / "p.jsonl").write_text(
        "".join(json.dumps({"messages": m}) + "\n" for m in rows)
    )
    endpoint.fault = as_ollama
    summary = run("given", prompts=path, chat=True, max_tokens=20, batch_size=1)
    assert [record["number"] for record in saved()] == [0, 1, 4, 6, 7]
    assert summary.failed == 4
    assert "OLLAMA_CONTEXT_LENGTH" in summary.notes[-1]
    assert len(endpoint.requests) == 2 * len(talks) - 2  # The shortest need no second request.


@pytest.mark.parametrize("off", [{"top_k": 0}, {"extra_body": {"top_k": 0}}])
def test_another_servers_sampling_is_unknown_unless_it_is_sent(run, endpoint, off):
    summary = run()
    assert endpoint.requests[0].keys() == {"model", "prompt", "max_tokens", "temperature", "seed"}
    names = "top_k", "top_p", "min_p", "penalties"
    assert {summary.experiment["settings"][name] for name in names} == {"unknown"}
    assert any(", ".join(names) in note for note in summary.notes)
    assert run(**off).experiment["settings"]["top_k"] is None
    assert endpoint.requests[-1]["top_k"] == 0


@pytest.mark.parametrize("fingerprint", ["fp_ollama", "3.3.4-sha-9f38d93", "3.0.2-dev0-native"])
def test_a_top_k_that_the_server_drops_is_not_recorded(run, endpoint, saved, fingerprint):
    endpoint.fault = lambda r: (200, endpoint.reply(r) | {"system_fingerprint": fingerprint}, {})
    with pytest.raises(Error, match="leave out --top-k"):
        run(top_k=5)
    assert not saved()
    assert run().generations == 10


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
    endpoint.say = lambda prompt, request: texts[0][:60] + "\nAsk JANE DOE about " + texts[0]
    assert run(out=tmp_path / "open").filtered_generations == 10
    assert run(guard=True, terms=tmp_path / "terms.txt").memorized_tokens == 0
    for record in saved():
        assert "███" in record["text"]
        assert record["text"].endswith("say that.")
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
