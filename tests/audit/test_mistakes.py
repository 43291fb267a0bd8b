"""Mistakes that show before any search: fields, groups and files that are not what they seem."""

import pytest
from audit.planting import book, write_jsonl

from memindex.audit.checking import UnmatchedOptionError
from memindex.audit.generations import reader
from memindex.errors import ArgumentError, InputError

RECORDS = [{"text": book(0, 60), "model": "a"}] * 5 + [
    {"text": book(0, 60), "model": "b", "guard": "on", "asked": book(0, 20)}
]
MISTAKES = {
    "--group-by 'modle' is not a field.*'text', 'model'": {"group_by": ["model", "modle"]},
    "--prompt-field 'promt' is not a field": {"prompt_field": "promt"},
    "--baseline 'c' is not among the groups: 'a', 'b'": {"group_by": "model", "baseline": "c"},
}


@pytest.fixture(autouse=True)
def _short_glance(monkeypatch):
    monkeypatch.setattr(reader, "_GLANCE", 2)


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_refused_before_any_search(check, index, tmp_path, monkeypatch, message):
    monkeypatch.setattr(index, "scan", None)
    for generations in RECORDS, write_jsonl(tmp_path / "g.jsonl", RECORDS):
        with pytest.raises(ArgumentError, match=message):
            check(generations, **MISTAKES[message])
    assert not (tmp_path / "report").exists()


def test_a_stray_file_is_refused_before_those_ahead_of_it_are_searched(
    check, index, tmp_path, monkeypatch
):
    monkeypatch.setattr(index, "scan", None)
    monkeypatch.setattr("memindex.audit.auditor._BATCH_SIZE", 1)
    write_jsonl(tmp_path / "a.jsonl", RECORDS)
    write_jsonl(tmp_path / "settings.json", [{"temperature": 1}])
    with pytest.raises(InputError, match=r"settings\.json.*no usual field"):
        check(tmp_path)


def test_a_table_is_not_read_to_its_end_for_a_column_that_it_lacks(check, tmp_path):
    (tmp_path / "g.csv").write_text("text,model\n" + "hello,a\n" * 5 + '"cut sh')
    with pytest.raises(ArgumentError, match="'modle' is not a field"):
        check(tmp_path / "g.csv", group_by="modle")


def test_what_only_the_last_record_has_is_no_mistake(check, tmp_path):
    path = write_jsonl(tmp_path / "g.jsonl", RECORDS)
    result = check(path, group_by="guard", baseline="on", prompt_field="asked")
    groups = [(group["name"], group["generations"]) for group in result.summary["groups"]]
    assert (groups, result.summary["baseline"]) == ([("(none)", 5), ("on", 1)], "on")
    assert [item["verdict"] for item in result.items] == ["memorized"] * 5 + ["noise"]


@pytest.mark.parametrize("message", MISTAKES)
def test_the_audit_of_an_iterator_is_not_lost_to_a_mistake(check, tmp_path, message):
    with pytest.raises(UnmatchedOptionError, match=message) as caught:
        check(iter(RECORDS), **MISTAKES[message])
    assert caught.value.summary["memorized_tokens"] == 360
    assert (tmp_path / "report" / "report.html").exists()


def test_a_field_with_too_many_values_is_refused(check):
    with pytest.raises(ArgumentError, match="more than 1,000 groups"):
        check([{"text": "", "n": n} for n in range(1001)], group_by="n")
