"""The splitter of JSON streams, against Python's own parser on the whole text."""

import io
import json
import random

import orjson
import pytest

from memindex.base.losses import Reason
from memindex.errors import InputError
from memindex.files.limits import MAX_DEPTH, RowLimits
from memindex.files.records import json as json_records
from memindex.files.records.long_text import LongText

ALPHABET = ["a", "u", "d83d", "\\", '"', "\n", "é", "🌍", "{", "]", ",", " ", '"k":[']


def read(text, lines=True, **options):
    """The records, and the bad rows with their reasons."""
    stream, bad = io.BytesIO(text.encode() if isinstance(text, str) else text), []
    records = json_records.stream_records(
        stream, "a", lambda *row: bad.append(row[:2]), lines=lines, **options
    )
    return list(records), bad


def random_value(choose, depth=3):
    match choose.randrange(4 if depth else 2):
        case 0:
            return "".join(choose.choices(ALPHABET, k=choose.randrange(150)))
        case 1:
            return choose.choice([None, True, 12345, -0.5, float("inf")])
        case 2:
            return [random_value(choose, depth - 1) for _ in range(choose.randrange(4))]
    return {
        key: random_value(choose, depth - 1) for key in choose.sample("abk", choose.randrange(4))
    }


def joined(value):
    if isinstance(value, dict):
        return {key: joined(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(joined, value))
    return "".join(value) if isinstance(value, LongText) else value


@pytest.mark.parametrize("seed", range(20))
def test_any_layout_cut_into_any_chunks(seed, monkeypatch):
    choose = random.Random(seed)
    monkeypatch.setattr(json_records, "_CHUNK", 1 + seed**2)
    monkeypatch.setattr(json_records, "LONG_STRING", 16)
    values = [random_value(choose) for _ in range(20)] + [{"a": "🌍é\\" * 400}]
    objects = [value for value in values if not isinstance(value, list)]

    def dump(value, indent=None):
        return json.dumps(value, indent=indent, ensure_ascii=seed % 2)

    def values_of(text, **options):
        records, bad = read(text, spool=True, **options)
        assert ([row for row, _ in records], bad) == (list(range(len(records))), [])
        assert "LongText" in repr(records)
        return [joined(value) for _, value in records]

    assert values_of("\r\n".join(map(dump, values))) == values
    assert values_of(dump(values, seed % 3 or None), lines=False) == values
    assert values_of("\n".join(dump(value, 1) for value in objects), lines=False) == objects
    log = dump({"a": {"k": [1]}, "b": [2], "k": values, "z": [3]}, seed % 3 or None)
    outside = {"a": {"k": [1]}, "b": [2], "k": []}, {"k": [], "z": [3]}
    assert values_of(log, lines=False, member="k") == [outside[0], *values, outside[1]]


def test_a_cut_array_is_never_a_shorter_one():
    text = '[{"a": "b]"}, 12, "c", [1]]'
    for size in range(1, len(text)):
        with pytest.raises(InputError):
            read(text[:size], lines=False)


@pytest.mark.parametrize("damage", [b"\\x", b"\xff"])
def test_damage_in_a_long_string_costs_its_row(damage, monkeypatch):
    monkeypatch.setattr(json_records, "_CHUNK", 8)
    monkeypatch.setattr(json_records, "LONG_STRING", 16)
    text = b'"%s%s%s"\n"%s\n"ok"' % (b"a" * 99, damage, b"a" * 99, b"open" * 99)
    assert read(text, spool=True) == ([(2, "ok")], [(0, Reason.MALFORMED), (1, Reason.MALFORMED)])


@pytest.mark.parametrize("lines", [True, False])
@pytest.mark.parametrize("chunk", [7, 1 << 18])
@pytest.mark.parametrize(
    ("sound", "over"),
    [
        ('"%s"' % ("[," * 499), '"%s"' % ("a" * 999)),
        ("[" + "1," * 299 + "1]", "[" + "1," * 300 + "1]"),
        ("[" * MAX_DEPTH + "]" * MAX_DEPTH, "[" * (MAX_DEPTH + 1) + "]" * (MAX_DEPTH + 1)),
    ],
    ids=["bytes", "values", "depth"],
)
def test_a_row_over_a_limit_costs_only_itself(sound, over, chunk, lines, monkeypatch):
    monkeypatch.setattr(json_records, "_CHUNK", chunk)
    text = f"{over}\n{sound}\n" if lines else f"[{over}, {sound}]"
    found = read(text, lines, limits=RowLimits(1000, 300))
    assert found == ([(1, json.loads(sound))], [(0, Reason.TOO_LARGE)])


def test_ids_do_not_count_as_values():
    text = "\n".join(json.dumps({key: [1] * 500}) for key in ("ids", "other"))
    [(_, record)], bad = read(text, id_fields=["ids"], limits=RowLimits(9999, 300))
    assert (record["ids"].tolist(), bad) == ([1] * 500, [(1, Reason.TOO_LARGE)])


@pytest.mark.parametrize("seed", range(5))
def test_the_id_parser_agrees_with_a_json_parser(seed):
    choose, changed = random.Random(seed), []
    for _ in range(2000):
        more = "".join(f",{choose.randrange(10**k)}" for k in choose.choices(range(9), k=seed**3))
        line = '{"a": {"ids": [1]}, "b": "\\"ids\\":[2]", "ids": [0, 12,345,6789012' + more + "]}"
        at = choose.randrange(len(line))
        new = choose.choice('0 9,.-e"\\[]{}:')
        changed.append(line[:at] + new + line[at + choose.randrange(2) :])

    def parsed(**options):
        records, bad = read("\n".join(changed), **options)
        return orjson.dumps(records, option=orjson.OPT_SERIALIZE_NUMPY), bad

    assert parsed(id_fields=["ids"]) == parsed()
    assert 0 < len(parsed()[1]) < len(changed)
