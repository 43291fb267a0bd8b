"""The brute-force twin of `Index`: the definitions, written as plainly as they can be."""

from collections import Counter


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
