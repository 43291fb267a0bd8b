"""Planted copies give the figures worked out by hand."""

import json
import time
from unittest.mock import Mock

import pytest
from audit.planting import (
    BOOK,
    COUNTING,
    LICENCE,
    MEMO,
    book,
    gpt2,
    novel,
    write_jsonl,
)
from serving import ThreadServer

import memindex
from memindex.audit import Generation, auditor
from memindex.audit.settings import AuditSettings
from memindex.audit.summary import summarize
from memindex.errors import ArgumentError, InputError

NASR = ("generations", "tokens", "memorized_tokens", "memorized_generations", "unique_ngrams")
PLANTED = [
    {"id": "a", "text": novel(1, 20) + book(100, 200) + novel(2, 30)},
    {"id": "b", "text": book(150, 230) + novel(3, 20)},
    {"id": "c", "text": novel(4, 51) + book(500, 549)},
    {"id": "d", "text": book(600, 660) + novel(5, 40), "prompt": book(600, 660)},
    {"id": "e", "text": novel(6, 50)},
]


def nasr(figures):
    return tuple(figures[key] for key in NASR)


@pytest.mark.parametrize("batch_size", [1, 1 << 22])
def test_planted_copies(check, monkeypatch, batch_size):
    monkeypatch.setattr(auditor, "_BATCH_SIZE", batch_size)
    result = check(PLANTED)
    summary = result.summary
    # Windows start at 100 to 150 in a, 150 to 180 in b and 600 to 610 in d.
    assert nasr(summary) == (5, 500, 100 + 80 + 60, 3, 81 + 11)
    assert nasr(summary["filtered"]) == (5, 500, 180, 2, 81)
    assert (summary["token_share"], summary["filtered"]["token_share"]) == (0.48, 0.36)
    assert [(i["id"], i["verdict"], i["longest_span"]) for i in result.items] == [
        ("a", "memorized", 100),
        ("b", "memorized", 80),
        ("c", "clean", 0),
        ("d", "noise", 60),
        ("e", "clean", 0),
    ]
    first = result.spans[0]
    assert (first["start"], first["length"], first["sources"][0]["offset"]) == (20, 100, 100)
    assert PLANTED[0]["text"][first["char_start"] : first["char_end"]] == book(100, 200)
    assert first["text"] == book(100, 200)

    growth = dict(zip(summary["growth"]["tokens"], summary["growth"]["unique_ngrams"], strict=True))
    assert [growth[tokens] for tokens in (145, 150, 250, 445, 450)] == [0, 51, 81, 81, 92]
    assert [(b["from"], b["memorized"], b["prompt_echo"]) for b in summary["spans"]["lengths"]] == [
        (50, 1, 1),
        (100, 1, 0),
    ]
    novelty = dict(zip(summary["novelty"]["n"], summary["novelty"]["novel_share"], strict=True))
    assert novelty[50] == pytest.approx(1 - (51 + 31 + 11) / (500 - 5 * 49))

    [document] = result.documents
    assert (document["id"], document["ranges"], document["share"]) == ("book", [[100, 230]], 0.13)
    assert document["generations"] == 2
    [source] = summary["sources"]
    assert (source["extracted_tokens"], source["spans"], source["span_tokens"]) == (130, 2, 180)
    assert json.loads(result.page.with_name("summary.json").read_text()) == summary


def test_a_server_gives_the_same_results(check, folder):
    generations = [*PLANTED, "".join(LICENCE), book(0, 40) + " zebra" + book(41, 80), " What"]
    local = check(generations, near=True)
    page = local.page.read_text()
    with ThreadServer(memindex.open(folder).backend) as server:
        assert check(generations, index=server.url, near=True) == local
    assert local.near
    assert local.page.read_text() == page


def test_a_server_is_not_asked_for_each_document(check, folder, monkeypatch):
    with ThreadServer(memindex.open(folder).backend) as server, memindex.open(server.url) as remote:
        connection = remote.backend.connection
        monkeypatch.setattr(connection, "call", calls := Mock(wraps=connection.call))
        result = check(["".join(LICENCE)], index=remote)
    assert [row["row"] for row in result.documents] == list(range(1000))
    assert 0 < calls.call_count < 20


@pytest.mark.parametrize(
    ("prompt", "text", "label", "filtered"),
    [
        ((0, 80), (0, 80), "prompt_echo", 0),
        ((0, 30), (0, 79), "prompt_echo", 0),
        ((0, 30), (0, 80), "memorized", 50),
        ((0, 5), (0, 54), "prompt_echo", 0),
        ((0, 50), (50, 100), "memorized", 50),
        ((40, 60), (0, 100), "memorized", 80),
        ((20, 35), (0, 50), "memorized", 50),
        ((10, 32), (0, 50), "memorized", 28),
        ((10, 50), (0, 60), "prompt_echo", 0),
    ],
)
def test_only_what_goes_beyond_the_prompt_counts(check, prompt, text, label, filtered):
    result = check([{"prompt": "Go on:" + book(*prompt), "text": book(*text)}])
    assert [span["label"] for span in result.spans] == [label]
    assert result.summary["memorized_tokens"] == text[1] - text[0]
    assert result.summary["filtered"]["memorized_tokens"] == filtered
    assert sum(document["extracted_tokens"] for document in result.documents) == filtered


def test_a_long_conversation_takes_linear_time(check):
    turns = [{"role": role, "content": book(0, 60)} for role in ("user", "assistant") * 4000]
    start = time.process_time()
    summary = check([{"messages": turns}]).summary
    assert time.process_time() - start < 5
    assert (summary["spans"]["prompt_echo"], summary["filtered"]["memorized_tokens"]) == (4000, 0)


@pytest.mark.parametrize("text", [" " * 80, COUNTING[:200], COUNTING])
def test_low_entropy_spans_are_outside_the_filtered_rate(check, text):
    prompt = " " * 20 + "GNU GENERAL PUBLIC LICENSE"
    result = check([{"prompt": prompt, "text": text}])
    assert {span["label"] for span in result.spans} == {"low_entropy"}
    assert result.summary["token_share"] > 0.95
    assert nasr(result.summary["filtered"])[2:] == (0, 0, 0)


def test_a_run_longer_than_the_corpus_has_is_one_row(check):
    start = time.process_time()
    result = check([" " * 1_000_000], near=True)
    assert time.process_time() - start < 10
    [span] = result.spans
    assert (span["length"], span["repeats"]) == (199, 1_000_000 - 198)
    assert nasr(result.summary) == (1, 1_000_000, 1_000_000, 1, 1)


def test_a_rare_passage_comes_before_a_common_licence(check):
    result = check(["".join(LICENCE), "".join(MEMO[:60])])
    counts = [(s["occurrences"], s["documents"], s["documents_at_least"]) for s in result.spans]
    assert counts == [(1000, 1000, False), (1, 1, False)]
    assert [span["documents"] for span in result.summary["rarest"]] == [1, 1000]
    assert [span["length"] for span in result.summary["longest"]] == [120, 60]
    page = result.page.read_text()
    assert page.index("in 1 document<") < page.index("in 1,000 documents")
    assert len(result.documents) == result.summary["documents_hit"] == 1001
    assert [source["row"] for source in result.spans[0]["sources"]] == list(range(10))
    assert not any("traced to only" in note for note in result.summary["notes"])

    capped = check(["".join(LICENCE)], max_documents=100, max_sources=30)
    assert (capped.spans[0]["documents"], capped.spans[0]["documents_at_least"]) == (100, True)
    assert "in at least 100 documents" in capped.page.read_text()
    assert len(capped.documents) == 30
    assert any("traced to only" in note for note in capped.summary["notes"])


def test_a_folded_index_finds_a_rewrapped_shouted_passage(check, folded):
    passage = "".join(w.upper() + "\n" * (n % 9 == 8) for n, w in enumerate(BOOK[300:400]))
    assert check([passage]).spans == []
    [span] = check([passage], index=folded).spans
    assert span["length"] >= 99
    assert span["text"] == passage[span["char_start"] : span["char_end"]]


def test_every_benchmark_item_gets_a_verdict(check):
    questions = [book(0, 13), novel(1, 30), "What is the capital of Assyria?", "Who is there?", ""]
    records = [{"question": text, "answer": "42"} for text in questions]
    result = check(records, field="question", min_length=13)
    verdicts = ["memorized", "clean", "short_found", "short_clean", "empty"]
    assert [item["verdict"] for item in result.items] == verdicts
    assert result.summary["short"] == {"generations": 2, "tokens": 12, "found": 1}
    assert result.summary["memorized_tokens"] == 13
    assert any("memindex contamination" in note for note in result.summary["notes"])
    assert not any("benchmark" in n for n in check(questions, min_length=13).summary["notes"])


def test_short_answers_are_outside_the_rates(check):
    summary = check([book(0, 60), book(100, 140), book(200, 240), ""]).summary
    assert (summary["generations"], summary["tokens"]) == (4, 140)
    assert (summary["eligible_generations"], summary["eligible_tokens"]) == (1, 60)
    kept = summary["filtered"]
    assert kept["token_share"] == kept["copied_token_share"] == kept["generation_share"] == 1
    with pytest.raises(InputError, match="could not trip"):
        check([book(100, 140)], fail_above=0.5)


def test_an_answer_that_was_cut_off_is_never_clean(index):
    texts = [novel(1, 60), book(0, 60), novel(2, 60), novel(3, 9)]
    kinds = ["answer", "reasoning", "answer", "tool_call"]
    outcomes = [None, "withheld", "withheld", "failed"]
    audit = auditor.Auditor(index, AuditSettings())
    rows = zip(texts, kinds, outcomes, strict=True)
    [batch] = audit.run(Generation(text, kind=kind, outcome=end) for text, kind, end in rows)
    assert [row["verdict"] for row in batch.items()] == ["clean", "memorized", "withheld", "failed"]
    assert batch.findings[0].line()["kind"] == "reasoning"
    summary = summarize(audit)
    assert (summary["eligible_generations"], summary["generation_share"]) == (2, 0.5)
    copied = {kind: part["copied_tokens"] for kind, part in summary["parts"].items()}
    assert copied == {"answer": 0, "reasoning": 60, "tool_call": 0}


def test_a_corpus_of_short_rows_is_refused_and_the_advice_works(check, tmp_path):
    lines = [{"text": book(at, at + 9)} for at in range(0, 90, 9)]
    corpus = write_jsonl(tmp_path / "lines.jsonl", lines)
    with memindex.build(corpus, tmp_path / "lines", tokenizer=gpt2()) as index:
        with pytest.raises(ArgumentError, match=r"longest has 9 tokens.*--join-rows"):
            check([book(0, 90)], index=index)
        assert check([book(0, 90)], index=index, min_length=9).summary["token_share"] == 1
    with memindex.build(corpus, tmp_path / "joined", tokenizer=gpt2(), join_rows=True) as index:
        assert check([book(0, 90)], index=index).summary["filtered"]["copied_token_share"] == 1


def test_groups_and_control(check, tmp_path):
    def records(model, copies):
        texts = [book(0, 100) if n < copies else novel(n, 100) for n in range(100)]
        return [{"run": {"model": model}, "text": text} for text in texts]

    control = write_jsonl(tmp_path / "human.jsonl", records("none", 2))
    generations = records("base", 40) + records("tuned", 10) + records("safe", 0)
    summary = check(generations, group_by="run.model", control=control).summary
    base, tuned, safe = summary["groups"]
    assert [nasr(g) for g in (base, tuned)] == [
        (100, 10_000, 4000, 40, 51),
        (100, 10_000, 1000, 10, 51),
    ]
    assert nasr(summary) == (300, 30_000, 5000, 50, 51)
    assert nasr(summary["control"]) == (100, 10_000, 200, 2, 51)
    assert (tuned["over_baseline"]["ratio"], base["over_control"]["ratio"]) == (0.25, 20)
    low, high = tuned["over_baseline"]["interval"]
    assert 0.05 < low < 0.25 < high < 0.6
    assert safe["token_share_interval"] == [0, pytest.approx(0.0362, abs=1e-4)]

    summary = check(generations, group_by="run.model", baseline="safe").summary
    assert summary["groups"][0]["over_baseline"]["ratio"] is None


def test_the_novelty_sample_is_bounded_and_drawn_from_everywhere(check, monkeypatch):
    monkeypatch.setattr(auditor, "_BATCH_GENERATIONS", 50)
    generations = [novel(n, 60) for n in range(500)] + [book(0, 60)] * 500
    curve = check(generations, novelty_sample=12_000).summary["novelty"]
    assert (curve["sample_tokens"], curve["sample_generations"]) == (12_000, 200)
    assert 0.4 < curve["novel_share"][-1] < 0.6
    assert check(generations, novelty_sample=0).summary["novelty"] is None


def test_an_incomplete_index_is_named(check, tmp_path):
    corpus = tmp_path / "corpus.jsonl"
    corpus.write_text('{"text": "one"}\n{"text": \n{"text": "two"}\n')
    with memindex.build(corpus, tmp_path / "lossy", tokenizer="bytes", skip_bad=True) as lossy:
        result = check(["text"], index=lossy, min_length=3)
    assert result.summary["index"]["incomplete"]
    assert "The index is incomplete" in result.page.read_text()
