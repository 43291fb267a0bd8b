"""The checks that every kind of index must pass, against the brute-force twin.

It is also a script, for an index that only another network namespace can reach:
`python conformance.py ADDRESS CORPUS`.
"""

import pickle
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import product

import numpy as np
import pytest
from naive import NaiveIndex, search, string_occurrences

import memindex
from memindex.text import load_tokenizer

_ALPHABETS = {
    "binary": [0, 1],
    # On both sides of each width on the wire, and of the two-unit boundary in the index.
    "edges": [0, 255, 256, memindex._core.FIRST_WIDE_ID, 65535, 65536, 2_000_000],
    "text": list("abé 世😀\n"),
}
_GPT2 = "openai-community/gpt2"
CORPORA = list(_ALPHABETS)


def _remembering(method):
    """Every transport is asked the same questions, and brute force is slow."""
    cached = cache(method)
    return lambda query: cached(tuple(query))


class Corpus:
    """Seeded documents with repeats, runs and empty ones, and queries that partly copy them."""

    def __init__(self, name):
        self.random = rng = random.Random(name)
        self.alphabet = _ALPHABETS[name]
        self.is_text = name == "text"
        documents = [rng.choices(self.alphabet, k=rng.randrange(160)) for _ in range(24)]
        documents += [[], documents[0], self.alphabet[:2] * 70, self.alphabet[:1] * 90]
        documents += [document[20:110] for document in documents[:6]]
        rng.shuffle(documents)
        self._symbols = documents
        self.documents = [self._query(document) for document in documents]
        self.ids = [None if n % 3 else f"doc-{n}" for n in range(len(documents))]
        self.metadata = [{"n": n, "big": 2**60, "é": [None]} for n in range(len(documents))]
        self.naive = NaiveIndex(map(self.tokens, self.documents))
        for name in ("match_lengths", "occurrences", "next_tokens", "context", "infinigram"):
            setattr(self.naive, name, _remembering(getattr(self.naive, name)))
        self.queries = [self._query(self._splice()) for _ in range(40)] + [[], self.documents[1]]
        self.queries += [self._query(self.alphabet[:2] * 100), [2**40, 1], [4464, 70000]]
        self.spelled = (
            [[bytes([byte]) for byte in d.encode()] for d in self.documents] if self.is_text else []
        )
        self.short = [query[: rng.randrange(6)] for query in self.queries] + self.queries[:8]

    def build(self, folder):
        labels = {"ids": self.ids, "metadata": self.metadata, "shard_tokens": 300}
        if self.is_text:
            return memindex.build(texts=self.documents, index=folder, tokenizer="bytes", **labels)
        return memindex.build(self.documents, folder, **labels)

    @staticmethod
    def tokens(query):
        return list(query.encode()) if isinstance(query, str) else query

    def _query(self, symbols):
        return "".join(symbols) if self.is_text else symbols

    def _splice(self):
        rng, symbols = self.random, []
        for _ in range(rng.randrange(1, 4)):
            document = rng.choice(self._symbols)
            start = rng.randrange(len(document) // 2 + 1)
            symbols += document[start : start + rng.randrange(120)]
            symbols += rng.choices(self.alphabet, k=rng.randrange(3))
        return symbols


class SpelledCorpus:
    """Text in GPT-2's ids, cut into tokens at random, and not as GPT-2 would cut it."""

    def __init__(self):
        rng = random.Random("spelled")
        ids = {token: n for n, token in enumerate(load_tokenizer(_GPT2).token_bytes())}
        words = ["cow", "Cow", "cows", "scow", "aaaa", "f(a,", "b)", "é", "Éa", "世界", "x_1", "\n"]
        self.spelled = []
        for _ in range(24):
            rest = "".join(rng.choice(words) + rng.choice(["", " "]) for _ in range(20)).encode()
            self.spelled.append(tokens := [])
            while rest:
                tokens.append(rng.choice([rest[:n] for n in range(1, 7) if rest[:n] in ids]))
                rest = rest[len(tokens[-1]) :]
        self.documents = [[ids[token] for token in tokens] for tokens in self.spelled]
        self.naive = NaiveIndex(self.documents)

    def build(self, folder):
        return memindex.build(self.documents, folder, tokenizer=_GPT2, shard_tokens=300)


def check_info(index, corpus):
    assert index.info.documents == len(corpus.documents)
    assert index.info.tokens == sum(map(len, corpus.naive.documents))
    assert index.info.shards > 3
    assert index.info.tokenizer == ("bytes" if corpus.is_text else None)
    assert index.info.subset is None


def check_match_lengths(index, corpus):
    expected = [corpus.naive.match_lengths(corpus.tokens(query)) for query in corpus.queries]
    assert [found.tolist() for found in index.match_lengths_batch(corpus.queries)] == expected
    assert index.match_lengths(corpus.queries[0]).tolist() == expected[0]
    assert index.match_lengths([]).dtype == np.int64


def check_longest_match(index, corpus):
    for least in (1, 7, 50):
        expected = [corpus.naive.longest_match(corpus.tokens(q), least) for q in corpus.queries]
        assert [found[:2] for found in index.longest_match_batch(corpus.queries, least)] == expected
        assert [index.longest_match(q, least)[:2] for q in corpus.queries[-6:]] == expected[-6:]


def check_scan(index, corpus):
    for least in (1, 9, 49, 50, 51, 2**70):
        spans = index.scan(corpus.queries, least)
        expected = corpus.naive.scan(map(corpus.tokens, corpus.queries), least)
        assert [span[:3] for span in spans] == expected
        assert expected or least > 51
        for span in spans if corpus.is_text else ():
            if isinstance(text := corpus.queries[span.query], str):
                copied = text.encode()[span.start : span.start + span.length]
                assert copied in text[span.char_start : span.char_end].encode()


def check_counts(index, corpus):
    queries = list(map(corpus.tokens, corpus.short))
    assert index.count_batch(corpus.short).tolist() == list(map(corpus.naive.count, queries))
    documents = list(map(corpus.naive.count_documents, queries))
    assert index.count_documents_batch(corpus.short).tolist() == documents
    for limit in (0, 3):
        capped = [min(count, limit) for count in documents]
        assert index.count_documents_batch(corpus.short, limit).tolist() == capped


def check_locate(index, corpus):
    expected = [corpus.naive.occurrences(corpus.tokens(query)) for query in corpus.short]
    for limit in (None, 0, 1, 10):
        for found, places in zip(index.locate_batch(corpus.short, limit), expected, strict=True):
            given = [occurrence[:2] for occurrence in found]
            assert given == sorted(set(given) & set(places))
            assert len(given) == len(places[:limit])
            for document, _, source, row, id_ in found:
                assert (source, row, id_) == ("<memory>", document, corpus.ids[document])


@cache
def _strings_and_places(corpus, words, ignore_case):
    """Slices of the text and near misses, with ids among them, and where each occurs."""
    rng = random.Random(0)
    queries = ["", "absent", corpus.naive.documents[1][:2]]
    for tokens in corpus.spelled:
        text = b"".join(tokens).decode()
        start = rng.randrange(len(text) + 1)
        piece = text[start : start + rng.choice([1, 2, 3, 5, 12, 40])]
        queries.append(rng.choice([piece, piece, piece.upper(), piece + "a"]))
    return queries, [
        string_occurrences(corpus.spelled, query, words, ignore_case)
        if isinstance(query, str)
        else corpus.naive.occurrences(query)
        for query in queries
    ]


def check_strings(index, corpus):
    for words, ignore_case in product((False, True), repeat=2) if corpus.spelled else ():
        options = {"words": words, "ignore_case": ignore_case}
        queries, expected = _strings_and_places(corpus, words, ignore_case)
        assert sum(map(bool, expected)) > 3
        documents = [len(dict(places)) for places in expected]
        assert index.count_batch(queries, **options).tolist() == list(map(len, expected))
        assert index.count_documents_batch(queries, **options).tolist() == documents
        found = index.locate_batch(queries, None, **options)
        assert [[place[:2] for place in places] for places in found] == expected
        for (total, some), places in zip(
            index.sources_batch(queries, 2, **options), expected, strict=True
        ):
            assert (total, len(some)) == (len(places), len(places[:2]))
            assert {place[:2] for place in some} <= set(places)
        for n in range(3, 8):
            assert index.count(queries[n], **options) == len(expected[n])
            assert index.count_documents(queries[n], 2, **options) == min(documents[n], 2)
            assert index.locate(queries[n], None, **options) == found[n]


def check_places(index, corpus):
    for limit in (None, 0, 3):
        found = index.locate_batch(corpus.short, limit)
        expected = [(n, *place[:2]) for n, places in enumerate(found) for place in places]
        columns = (column.tolist() for column in index.places(corpus.short, limit))
        assert list(zip(*columns, strict=True)) == expected


def check_sources(index, corpus):
    spans = index.scan(corpus.queries[:12], 12)
    queries = [
        corpus.tokens(corpus.queries[n])[start : start + size] for n, start, size, *_ in spans
    ]
    for limit in (0, 2, None):
        found = index.span_sources(spans, limit)
        assert found == index.sources_batch(queries, limit)
        assert [own.total for own in found] == list(map(corpus.naive.count, queries))
        assert [own.places for own in found] == index.locate_batch(queries, limit)


def check_next_tokens(index, corpus):
    answers = index.next_tokens_batch(corpus.short * 2)
    for query, (ids, counts) in zip(corpus.short * 2, answers, strict=True):
        found = list(zip(ids.tolist(), counts.tolist(), strict=True))
        assert found == corpus.naive.next_tokens(corpus.tokens(query))


def check_infinigram(index, corpus):
    queries = [query[:70] for query in corpus.queries[:5]] + corpus.queries[-2:] + [[]]
    queries += [corpus.documents[1][-9:] + corpus.documents[2][:9]]  # past a document's end
    for query, scores in zip(queries, index.infinigram_batch(queries), strict=True):
        expected = corpus.naive.infinigram(corpus.tokens(query))
        for own in (scores, index.infinigram(query)):
            assert (
                list(zip(own.context_length, own.context_count, own.count, strict=True)) == expected
            )
        assert scores.probability.tolist() == [count / of for _, of, count in expected]


def check_backing_off(index, corpus):
    queries = corpus.queries + corpus.documents[:6]
    expected = [corpus.naive.context(corpus.tokens(query)) for query in queries]
    assert index.context_lengths(queries).tolist() == [length for length, _ in expected]
    found = [*index.next_tokens_batch(queries, backoff=True)]
    found[0] = index.next_tokens(queries[0], backoff=True)
    assert [dict(zip(*own, strict=True)) for own in found] == [after for _, after in expected]


@cache
def _searches(corpus):
    """Keywords of `search`, each with the documents that match."""
    rng, options = random.Random(1), {"words": False, "ignore_case": bool(corpus.spelled)}
    documents = [document for document in corpus.naive.documents if len(document) > 20]
    terms = [d[(at := rng.randrange(12)) : at + rng.randint(1, 8)] for d in documents]
    places = list(map(corpus.naive.occurrences, terms))
    if corpus.spelled:
        strings, where = _strings_and_places(corpus, **options)
        terms, places = terms + strings[1:], places + where[1:]
    usable = [n for n, term in enumerate(terms) if term]
    found = []
    for _ in range(20):
        clauses = [rng.sample(usable, rng.randint(1, 2)) for _ in range(rng.randint(1, 3))]
        excluded, within = rng.sample(usable, rng.randrange(2)), rng.choice([None, 0, 4, 30])
        asked = {"within": within, "exclude": [terms[n] for n in excluded], **options}
        asked["terms"] = [[terms[n] for n in c] if c[1:] else terms[c[0]] for c in clauses]
        *wanted, unwanted = ([p for n in own for p in places[n]] for own in (*clauses, excluded))
        found.append((asked, wanted, search(len(corpus.documents), wanted, unwanted, within)))
    return found


def check_search(index, corpus):
    assert sum(len(expected) > 2 for *_, expected in _searches(corpus)) > 2
    for number, (asked, clauses, expected) in enumerate(_searches(corpus)):
        skip, limit = number % 3, [None, 2, 5, 0][number % 4]
        found = index.search(**asked, skip=skip, limit=limit, snippets=1, by_source=True)
        assert (found.total, found.documents) == (len(expected), expected[skip:][:limit])
        assert found.sources == ({"<memory>": len(expected)} if expected else {})
        for clause in clauses:
            shown = {own.document for own in found.snippets if own[:2] in clause}
            assert shown == set(found.documents)
        assert len(found.snippets) == len(clauses) * len(found.documents)
    assert index.search_batch([asked["terms"]] * 2) == [index.search(asked["terms"])] * 2


def check_snippets(index, corpus):
    for query in filter(None, corpus.short[:12]):
        places = index.locate(query, 3)
        for place, snippet in zip(places, index.snippets(query, places, 5), strict=True):
            assert (snippet[:5], snippet.length) == (place, len(corpus.tokens(query)))
            start = max(place.offset - 5, 0)
            around = corpus.naive.documents[place.document][
                start : place.offset + snippet.length + 5
            ]
            whole = snippet.before + snippet.match + snippet.after
            if isinstance(query, str):
                assert (snippet.match, whole) == (query, bytes(around).decode(errors="ignore"))
            elif not corpus.is_text:
                assert whole == " ".join(map(str, around))
                assert snippet.match == " ".join(map(str, query))


def check_trace(index, corpus):
    if not corpus.spelled:
        return
    spellings, rng = index.tokenizer.token_bytes(), random.Random(2)
    documents = [d for d in corpus.naive.documents if len(d) > 20]
    texts = [
        [t for d in rng.sample(documents, 5) for t in d[rng.randrange(20) :][:30]] for _ in range(4)
    ]
    texts = [[t for t in text if spellings[t].isascii()] for text in texts]
    traces = index.trace_batch(texts, sources=3)
    for text, spans in zip(texts, traces, strict=True):
        assert [(s.start, s.length, s.count) for s in spans] == corpus.naive.trace(text, spellings)
        for span in spans:
            places = corpus.naive.occurrences(text[span.start : span.start + span.length])
            firsts = sorted(dict(reversed(places)).items())
            assert sorted(source[:2] for source in span.sources) == firsts[:3]
            assert span.documents == len(firsts)
    assert sum(map(len, traces)) > 6


def check_documents(index, corpus):
    for number, tokens in enumerate(corpus.naive.documents):
        document = index.document(number)
        assert document.tokens.tolist() == tokens
        assert document[5:20].tokens.tolist() == tokens[5:20]
        assert index.tokens(number, 5, 20).tolist() == tokens[5:20]
        assert document[20:5].tokens.tolist() == []
        assert document.text == (corpus.documents[number] if corpus.is_text else None)
        assert (document.id, document.metadata) == (corpus.ids[number], corpus.metadata[number])
    assert [index.document(f"doc-{n}").number for n in (0, 15, 33)] == [0, 15, 33]


def check_document_labels(index, corpus):
    numbers = corpus.random.choices(range(len(corpus.documents)), k=300)
    expected = [(len(corpus.naive.documents[n]), "<memory>", n, corpus.ids[n]) for n in numbers]
    assert index.labels(numbers) == expected
    assert index.labels([]) == []


def check_reading_many_slices(index, corpus):
    rng, documents = corpus.random, corpus.naive.documents
    rows = [[rng.randrange(n) for n in (len(documents), 100, 200)] for _ in range(300)]
    rows[7][2] = 2**63 - 1
    slices = index.read(*np.array(rows).T)
    found = [ids.tolist() for ids in np.split(slices.tokens, slices.offsets[1:-1])]
    assert found == [documents[number][start:stop] for number, start, stop in rows]
    assert len(index.read([], [], [])) == 0
    with pytest.raises(ValueError, match="no document"):
        index.read([0, len(documents)], [0, 0], [1, 1])


def check_empty_batches(index, corpus):
    assert len(index.scan([])) == len(index.count_batch([])) == 0
    assert index.longest_match_batch([]) == index.match_lengths_batch([]) == []
    assert index.locate_batch([]) == index.next_tokens_batch([]) == []


def check_mistakes(index, corpus):
    with pytest.raises(ValueError, match="query 700"):
        index.scan([[1, 2]] * 700 + [[1, -2]] + [[1, 2]] * 299)
    with pytest.raises(ValueError, match="min_length"):
        index.scan([[1]], 0)
    with pytest.raises(ValueError, match="no document"):
        index.document(len(corpus.documents))
    with pytest.raises(ValueError, match="no document has the id"):
        index.document("doc-1")
    with pytest.raises(ValueError, match="no input file"):
        index.search([1], source="elsewhere")
    if not corpus.is_text:
        with pytest.raises(ValueError, match="--tokenizer"):
            index.count("text")


def check_threads_and_pickling(index, corpus):
    expected = [corpus.naive.longest_match(corpus.tokens(query)) for query in corpus.queries]
    with pickle.loads(pickle.dumps(index)) as copy, ThreadPoolExecutor(8) as pool:
        assert [found[:2] for found in pool.map(copy.longest_match, corpus.queries)] == expected
    with pytest.raises(memindex.Error, match="closed"):
        copy.count([1])


CHECKS = [check for name, check in globals().items() if name.startswith("check_")]

if __name__ == "__main__":
    with memindex.open(sys.argv[1]) as served:
        corpus = Corpus(sys.argv[2])
        for check in CHECKS:
            check(served, corpus)
    print(f"{len(CHECKS)} checks passed")
