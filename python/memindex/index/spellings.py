"""Other spellings of a text, which are tried so that its form hides no match.

A file's carriage returns may be its editor's or its source's. And most tokenizers join a space to
the next word, so `Jane` is not a token of `said Jane`. In both cases the corpus decides: the
spelling of which more characters match is kept.
"""

import re
from collections.abc import Callable

import numpy as np

from memindex._core import Batch
from memindex.base.arrays import Ints, Tokens
from memindex.index.queries import Encoded, Queries
from memindex.index.results import covered_tokens

Columns = tuple[Ints, Ints, Ints]
"""The query, start and length of matches, ordered by query and then start."""

_FIRST_WORD_TOKENS = 8
"""A match that starts this early may have lost the first word."""
_HEAD_CHARACTERS, _LONG_CHARACTERS = 160, 1024
"""Of a long text, only the head is tokenized again after a space."""
_TOKENS_IN_STEP = 8


def search_best_spellings(
    queries: Encoded,
    encode: Callable[[Queries], Encoded],
    search: Callable[[Batch], Columns],
    min_length: int,
) -> tuple[Encoded, Columns]:
    """The queries as the corpus spells them best, and what `search` finds in those."""
    found = search(queries.batch)
    if queries.given:
        if others := _with_plain_line_ends(queries):
            # They win a tie, so that a file has the same tokens however it was saved.
            ids = _ids(encode, list(others.values()))
            queries, found = _keep_better(queries, found, others, ids, search, least_gain=0)
        if others := _after_a_space(queries, found, min_length):
            ids = _ids_after_a_space(encode, list(others.values()), queries.tokens(others))
            queries, found = _keep_better(queries, found, others, ids, search, least_gain=1)
    return queries, found


def with_plain_line_ends(text: str) -> str:
    return re.sub("\r\n?", "\n", text)


def _with_plain_line_ends(queries: Encoded) -> dict[int, str]:
    return {
        number: with_plain_line_ends(text)
        for number, text in enumerate(queries.given)
        if isinstance(text, str) and "\r" in text
    }


def _after_a_space(queries: Encoded, found: Columns, min_length: int) -> dict[int, str]:
    """Only texts that are likely to gain are searched again, so novel text costs no more."""
    query, start, _ = found
    early = start <= _FIRST_WORD_TOKENS
    numbers = set(query[early].tolist())
    # These are so short that they may have no match at all without their first word.
    offsets = queries.batch.offsets
    spare = offsets[1:] - offsets[:-1] - min_length
    numbers.update(np.flatnonzero((spare >= 0) & (spare <= _FIRST_WORD_TOKENS)).tolist())
    numbers.difference_update(query[(start == 0) & (found[2] > _FIRST_WORD_TOKENS)].tolist())
    texts = ((n, queries.respelled.get(n, queries.given[n])) for n in sorted(numbers))
    return {n: f" {text}" for n, text in texts if isinstance(text, str) and text[:1].strip()}


def _ids(encode: Callable[[Queries], Encoded], texts: list[str]) -> list[Tokens]:
    return encode(texts).tokens(range(len(texts))) if texts else []


def _ids_after_a_space(
    encode: Callable[[Queries], Encoded], texts: list[str], without_space: list[Tokens]
) -> list[Tokens]:
    """A space changes only the first tokens, so the others are taken from the ids without it."""
    long = [number for number, text in enumerate(texts) if len(text) > _LONG_CHARACTERS]
    heads = _ids(encode, [texts[n][start:_HEAD_CHARACTERS] for n in long for start in (0, 1)])
    found = {}
    for number, new, old in zip(long, heads[::2], heads[1::2], strict=True):
        # The last tokens of a head may differ from the whole text's, since it is cut anywhere.
        whole, kept = without_space[number], len(old) - _TOKENS_IN_STEP
        in_step = np.array_equal(new[-2 * _TOKENS_IN_STEP :], old[-2 * _TOKENS_IN_STEP :])
        if in_step and kept >= _TOKENS_IN_STEP and np.array_equal(old[:kept], whole[:kept]):
            found[number] = np.concatenate((new[:-_TOKENS_IN_STEP], whole[kept:]))
    rest = [number for number in range(len(texts)) if number not in found]
    found.update(zip(rest, _ids(encode, [texts[number] for number in rest]), strict=True))
    return [found[number] for number in range(len(texts))]


def _keep_better(
    queries: Encoded,
    found: Columns,
    others: dict[int, str],
    their_ids: list[Tokens],
    search: Callable[[Batch], Columns],
    least_gain: int,
) -> tuple[Encoded, Columns]:
    """Search `others`, spellings by query, and keep those that match so many more characters."""
    # A space that is a token of its own would only lengthen a match by what the text lacks.
    ids = {
        number: new
        for number, old, new in zip(others, queries.tokens(others), their_ids, strict=True)
        if not new.tobytes().endswith(old.tobytes())
    }
    if not ids:
        return queries, found
    numbers = np.array(list(ids))
    spellings = {place: others[number] for place, number in enumerate(ids)}
    given = [queries.given[number] for number in ids]
    tried = Encoded(Batch(ids.values()), given, queries.tokenizer, spellings)
    query, start, length = search(tried.batch)

    rows = np.isin(found[0], numbers)
    before = _characters(queries, found[0][rows], found[1][rows], found[2][rows])
    better = _characters(tried, query, start, length) >= before[numbers] + least_gain
    if not better.any():
        return queries, found

    kept, added = ~np.isin(found[0], numbers[better]), better[query]
    query, start, length = (
        np.concatenate((old[kept], new[added]))
        for old, new in zip(found, (numbers[query], start, length), strict=True)
    )
    order = np.argsort(query, kind="stable")
    tokens, respelled = queries.tokens(range(len(queries.batch))), dict(queries.respelled)
    for number in numbers[better].tolist():
        tokens[number], respelled[number] = ids[number], others[number]
    queries = queries._replace(batch=Batch(tokens), respelled=respelled)
    return queries, (query[order], start[order], length[order])


def _characters(queries: Encoded, query: Ints, start: Ints, length: Ints) -> Ints:
    """For each query, how many characters of the caller's text lie in a match."""
    first, stop = queries.char_ranges(query, start, length)
    return covered_tokens(query, first, stop - first, len(queries.batch))
