"""The brute-force twin of `Index`: the definitions, written as plainly as they can be."""

from collections import Counter
from fractions import Fraction
from math import ceil, prod


class NaiveIndex:
    def __init__(self, documents):
        self.documents = [[int(token) for token in document] for document in documents]

    def occurrences(self, query):
        query = [int(token) for token in query]
        return [
            (number, offset)
            for number, document in enumerate(self.documents)
            for offset in range(len(document) - len(query) + 1)
            if query and document[offset] == query[0]
            if document[offset : offset + len(query)] == query
        ]

    def count(self, query):
        return len(self.occurrences(query))

    def count_documents(self, query):
        return len({number for number, _ in self.occurrences(query)})

    def next_tokens(self, query):
        """(id, count) pairs, ascending."""
        if len(query) == 0:
            return sorted(Counter(t for document in self.documents for t in document).items())
        return sorted(
            Counter(
                self.documents[number][offset + len(query)]
                for number, offset in self.occurrences(query)
                if offset + len(query) < len(self.documents[number])
            ).items()
        )

    def context(self, query):
        """The longest suffix that has a next token, and what follows it."""
        query = [int(token) for token in query]
        ends = [(d, at) for d in self.documents for at in range(len(d))]
        length = 0
        while length < len(query) and (
            longer := [
                (d, at)
                for d, at in ends
                if at > length and d[at - length - 1] == query[-length - 1]
            ]
        ):
            ends, length = longer, length + 1
        return length, Counter(d[at] for d, at in ends)

    def infinigram(self, query):
        """(context length, context count, count) rows."""
        contexts = (self.context(query[:n]) for n in range(len(query)))
        return [(n, after.total(), after[t]) for (n, after), t in zip(contexts, query, strict=True)]

    def trace(self, query, spellings):
        """(start, length, count) rows. `spellings` has the bytes of each id, and no Chinese."""
        words = [spellings[token] for token in query]
        edges = [
            n
            for n in range(len(query) + 1)
            if n in (0, len(query)) or words[n - 1][-1:].isspace() or words[n][:1].isspace()
        ]
        spans, reach, lengths = [], 0, self.match_lengths(query)
        for start in edges[:-1]:
            stop = start
            while stop < start + lengths[start]:
                stop += 1
                if b"\n" in words[stop - 1] or words[stop - 1].endswith(b"."):
                    break
            stop = max(edge for edge in edges if edge <= stop)
            if stop > reach and b"".join(words[start:stop]).strip():
                spans.append((start, stop))
            reach = max(reach, stop)
        counts = Counter(token for document in self.documents for token in document)

        def likelihood(span):
            return prod(Fraction(counts[t], counts.total() + 1) for t in query[slice(*span)])

        rarest = sorted(sorted(spans, key=likelihood)[: ceil(len(query) / 20)])
        return [(start, stop - start, self.count(query[start:stop])) for start, stop in rarest]

    def match_lengths(self, query):
        # One character an id, so that `in` does the searching.
        letters = {}

        def spell(tokens):
            return "".join(letters.setdefault(int(t), chr(len(letters) + 1)) for t in tokens)

        corpus, text = "\0".join(map(spell, self.documents)), spell(query)
        lengths, end = [], 0
        for start in range(len(text)):
            end = max(end, start)
            while end < len(text) and text[start : end + 1] in corpus:
                end += 1
            lengths.append(end - start)
        return lengths

    def longest_match(self, query, min_length=1):
        """(start, length)."""
        lengths = self.match_lengths(query)
        best = max(lengths, default=0)
        return (lengths.index(best), best) if best >= min_length else (0, 0)

    def scan(self, queries, min_length=50):
        """(query, start, length) rows."""
        return [
            (number, start, length)
            for number, lengths in enumerate(map(self.match_lengths, queries))
            for start, length in enumerate(lengths)
            if length >= min_length and (start == 0 or lengths[start - 1] <= length)
        ]


def string_occurrences(documents, text, words=False, ignore_case=False):
    """(document, offset) pairs. Each document is a list of its tokens' bytes."""

    def is_word(character):
        return character.isalnum() or character == "_"

    def joins(left, right):
        return words and is_word(left) and is_word(right)

    same = str.lower if ignore_case else str
    found = []
    for number, tokens in enumerate(documents):
        whole = b"".join(tokens).decode()
        token_of_byte = [offset for offset, token in enumerate(tokens) for _ in token]
        for start in range(len(whole) if text else 0):
            stop = start + len(text)
            if same(whole[start:stop]) == same(text) and not (
                joins(whole[:start][-1:], text[0]) or joins(text[-1], whole[stop : stop + 1])
            ):
                found.append((number, token_of_byte[len(whole[:start].encode())]))
    return found


def search(documents, clauses, excluded, within=None):
    """The numbers of the matching documents. A clause is the (document, offset) of its places."""

    def matches(number):
        offsets = [[at for own, at in clause if own == number] for clause in clauses]
        if within is None or not clauses:
            return all(offsets)
        return any(
            all(any(first <= at <= first + within for at in own) for own in offsets)
            for first in set().union(*offsets)
        )

    return [n for n in range(documents) if n not in dict(excluded) and matches(n)]
