"""Each peer behind the same few calls, every one made in the cheapest way that the peer offers."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.data import token_file
from bench.support import peers
from bench.support.cache import scratch
from memindex import Scores, Spans

MIN_LENGTH = 50
STRIDE = MIN_LENGTH // 2

Query = list[int]


class DisagreementError(Exception):
    """Two engines answered the same query differently, so their times cannot be compared."""


def check_agreement(what: str, ours: list[Any], theirs: list[Any]) -> None:
    for number, (our, their) in enumerate(zip(ours, theirs, strict=True)):
        if our != their:
            raise DisagreementError(f"{what}, query {number}: {our!r:.300} against {their!r:.300}")


def plain(result: Any) -> Any:
    """One of memindex's batch results as lists, which `==` compares."""
    if isinstance(result, np.ndarray):
        return result.tolist()
    if isinstance(result, Scores):
        return plain([result.context_length, result.context_count, result.count])
    return list(map(plain, result)) if isinstance(result, list | tuple | Spans) else result


def windows(query: Query) -> list[Query]:
    """Every match of `MIN_LENGTH` holds one of these whole, so counting them finds candidates."""
    return [query[start : start + STRIDE] for start in range(0, len(query) - STRIDE + 1, STRIDE)]


def spans_of(lengths: list[int]) -> list[tuple[int, int]]:
    """What `scan` should give for a query with these match lengths."""
    return [
        (start, length)
        for start, length in enumerate(lengths)
        if length >= MIN_LENGTH and (start == 0 or lengths[start - 1] <= length)
    ]


class GramEngine:
    """infini-gram or fast-gram, which share an index format and most of an interface.

    The methods with memindex's names are timed, and return the peer's own result. The `read_*`
    methods convert such a result for comparison.
    """

    def __init__(
        self,
        name: str,
        corpus: str,
        shards: int = 1,
        *,
        cold: bool = False,
        tokenizer: str = "gpt2",
        word_starts: list[int] | None = None,
    ) -> None:
        self.name = name
        self.folder = peers.infinigram_folder(corpus, shards, tokenizer)
        self._eos = token_file(corpus, tokenizer).eos
        self._engine: Any
        if name == "fast-gram":
            words = {"bow_ids": set(word_starts)} if word_starts else {}
            engine = peers.load("fastgram").GramEngine
            self._engine = engine(str(self.folder), self._eos, threads=1, **words)
            self._probability = self._engine.prob
            self._distribution = self._engine.primitive_ntd
        else:
            # Its prefetching helps a cold index, and only costs a warm one system calls.
            given: dict[str, Any] = (
                {} if cold else {f"{part}_prefetch_depth": 0 for part in ("ds", "sa", "od")}
            )
            engine = peers.load("infini_gram.engine").InfiniGramEngine
            with scratch() as folder:
                if word_starts:
                    (folder / "starts").write_text("\n".join(map(str, word_starts)))
                    given["bow_ids_path"] = str(folder / "starts")
                self._engine = engine(str(self.folder), self._eos, **given)
            self._probability = self._engine.infgram_prob
            self._distribution = self._engine.ntd
        self.count: Callable[[Query], Any] = self._engine.count
        self.match_lengths: Callable[[Query], Any] = self._engine.creativity

    def next_tokens(self, query: Query, occurrences: int) -> Any:
        # Past `max_support` occurrences it samples, and fast-gram reserves room for that many.
        return self._distribution(query, max_support=occurrences)

    def locate(self, query: Query, occurrences: int) -> Any:
        return self._engine.search_docs(query, maxnum=occurrences, max_disp_len=1)

    def infinigram(self, text: Query) -> list[dict[str, Any]]:
        return [self._probability(text[:n], token) for n, token in enumerate(text)]

    def trace(self, text: Query, delimiters: list[int]) -> list[dict[str, Any]]:
        """With OLMoTrace's settings."""
        return list(self._engine.attribute(text, delimiters, 1, 1_000_000, True)["spans"])

    def search(self, terms: list[Query], within: int) -> Any:
        """It samples a term of over 50,000 occurrences."""
        return self._engine.count_cnf([[term] for term in terms], max_diff_tokens=within)

    def search_positions(self, terms: list[Query], within: int) -> NDArray[np.int64]:
        """Where `search` finds the terms in the token file of one shard, with no sampling."""
        found = self._engine.find_cnf([[term] for term in terms], 2**62, within)
        return np.array(found["ptrs_by_shard"][0], np.int64) // 2

    def read_count(self, result: Any) -> int:
        return int(result["count"])

    def read_match_lengths(self, result: Any) -> list[int]:
        return [end - start for start, end in enumerate(result["rs"])]

    def read_next_tokens(self, result: Any) -> dict[int, int]:
        following = result["result_by_token_id"].items()
        ends = (self._eos, peers.SEPARATOR)
        return {token: found["cont_cnt"] for token, found in following if token not in ends}

    def read_documents(self, result: Any) -> set[int]:
        """A sample: it draws occurrences with replacement."""
        return {document["doc_ix"] for document in result["documents"]}


class Tokengrams:
    """It has no match lengths and no documents: `locate` gives positions in the token file."""

    name = "tokengrams"

    def __init__(self, corpus: str) -> None:
        self._tokens = token_file(corpus)
        table = peers.tokengrams_folder(corpus) / "table.idx"
        # Its mapped index checks the whole order on opening, which takes many minutes.
        self._engine = peers.load_tokengrams().InMemoryIndex.from_disk(
            str(self._tokens.path), str(table), self._tokens.eos + 1
        )
        self.count: Callable[[Query], Any] = self._engine.count

    def next_tokens(self, query: Query, occurrences: int) -> Any:
        return self._engine.count_next(query)

    def locate(self, query: Query, occurrences: int) -> Any:
        return self._engine.positions(query)

    def read_count(self, result: Any) -> int:
        return int(result)

    def read_next_tokens(self, result: Any) -> dict[int, int]:
        counts: NDArray[np.int64] = np.array(result[: self._tokens.eos])
        return {int(token): int(counts[token]) for token in counts.nonzero()[0]}

    def read_documents(self, result: Any) -> set[int]:
        return set((np.searchsorted(self._tokens.offsets, result, side="right") - 1).tolist())


Peer = GramEngine | Tokengrams
