import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import memindex
from memindex.guard import logit_bias


def blocked(bias, tokenizer, text):
    return not bias.tokens.keys().isdisjoint(tokenizer.encode(text).tolist())


def test_variants_are_found_in_the_vocabulary(gpt2):
    bias = logit_bias(["cow"], gpt2)
    assert {" cow", "cow", " Cow", "Cow", " cows"} <= set(bias.tokens.values())
    assert bias.logit_bias == {str(token): -100 for token in bias.tokens}
    assert not any(blocked(bias, gpt2, text) for text in (" Moscow", " coward", "a  1 s"))


@pytest.mark.parametrize("term", ["cow", "Jerry Cuomo", "McDonald", "palm oil", "Zürich", "東京"])
def test_every_usual_spelling_is_broken_and_no_space_is_banned(gpt2, term):
    bias = logit_bias([term], gpt2)
    for case in (term, term.lower(), term.upper(), term.title()):
        assert all(blocked(bias, gpt2, lead + case) for lead in ("", " ", "\n"))
    assert all(text.strip() for text in bias.tokens.values())


def test_the_rarer_piece_goes(gpt2):
    bias = logit_bias(["the Cuomo"], gpt2)
    assert " Cuomo" in bias.tokens.values()
    assert not blocked(bias, gpt2, "The end of the THE")


def test_harmed_words_are_those_that_lose_their_spelling(gpt2):
    bias = logit_bias(["palm oil"], gpt2)
    assert "palm" in bias.harmed[:3]
    assert all(any(blocked(bias, gpt2, lead + w) for lead in ("", " ")) for w in bias.harmed)
    harmed = [word.lower() for word in logit_bias(["cow"], gpt2).harmed]
    assert "coward" in harmed
    assert not {"cow", "cows"} & set(harmed)


def test_an_allowed_word_is_spared_if_another_piece_will_do(gpt2):
    assert not blocked(logit_bias(["palm oil"], gpt2, allow=["palm"]), gpt2, " palm")
    assert "cowabunga" in logit_bias(["cow"], gpt2, allow=["cowabunga"]).harmed


def test_the_limit_is_kept_or_named(gpt2):
    size = len(logit_bias(["cow"], gpt2).logit_bias)
    assert len(logit_bias(["cow"], gpt2, limit=size).logit_bias) == size
    with pytest.raises(memindex.Error, match=f"need {size} entries, and the limit is {size - 1}"):
        logit_bias(["cow"], gpt2, limit=size - 1)


def test_the_command_prints_only_the_bias(cli, gpt2, tmp_path):
    (tmp_path / "terms.txt").write_text("palm oil\n")
    done = cli("forget", "cow", "--terms", "terms.txt", "--tokenizer", gpt2.name)
    bias = logit_bias(["cow", "palm oil"], gpt2)
    assert json.loads(done.stdout) == bias.logit_bias
    assert bias.harmed[0] in done.stderr


def test_json_has_the_harm_too(cli, gpt2, index):
    report = json.loads(cli("forget", "cow", "--index", index.backend.folder, "--json").stdout)
    bias = logit_bias(["cow"], gpt2)
    assert (report["logit_bias"], report["harmed"]) == (bias.logit_bias, bias.harmed)


def test_the_help_points_to_remove(cli):
    assert "memindex remove" in " ".join(cli("forget", "--help").stdout.split())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name a term"),
        (["cow"], "--tokenizer"),
        (["cow", "--tokenizer", "bytes", "--prompt", "Hi"], "needs --model"),
        (["cow", "--tokenizer", "bytes", "--limit", "1"], "the limit is 1"),
    ],
)
def test_mistakes_are_named(cli, arguments, message):
    assert message in cli("forget", *arguments, status=2).stderr


def test_an_endpoint_gets_the_bias(cli, gpt2):
    requests = []

    class Endpoint(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            text = "A cOw.\x1b[2J" if "logit_bias" in requests[-1] else "A cow."
            reply = json.dumps({"model": "m", "choices": [{"message": {"content": text}}]})
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(reply.encode())

    with HTTPServer(("127.0.0.1", 0), Endpoint) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        done = cli(
            *("forget", "cow", "--tokenizer", gpt2.name, "--model", "m", "--may-decline"),
            *("--prompt", "What moos?", "--endpoint", f"http://127.0.0.1:{server.server_port}/v1"),
        )
        server.shutdown()
    plain, biased = requests
    assert "logit_bias" not in plain
    assert biased["logit_bias"] == json.loads(done.stdout)
    assert [message["role"] for message in biased["messages"]] == ["system", "user"]
    assert all(text in done.stderr for text in ("A cow.", "A cOw.", "I can't say that."))
    assert "\x1b" not in done.stderr
