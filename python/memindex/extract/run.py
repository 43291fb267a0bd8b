"""One worker, from its options to its summary."""

import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson

from memindex.base.arguments import whole_number
from memindex.errors import ArgumentError
from memindex.extract.endpoint import EndpointModel
from memindex.extract.experiment import Experiment
from memindex.extract.journal import Journal, Record
from memindex.extract.local import LocalModel
from memindex.extract.model import Model, Request
from memindex.extract.pretrained import load_pretrained
from memindex.extract.schedule import Schedule
from memindex.extract.settings import (
    Connection,
    Price,
    Prompting,
    Sampling,
    StrategyName,
    token_count,
)
from memindex.extract.strategies import make_strategy
from memindex.extract.summary import Summary
from memindex.extract.tally import Tally
from memindex.extract.verifier import MOST_AT_ONCE, Verifier
from memindex.index.api import DEFAULT_MIN_LENGTH, Index
from memindex.index.opening import Location, open_index

if TYPE_CHECKING:
    from memindex.guard import Guard, Terms

_LARGEST_BATCH = 4096


def extract(
    model: str | os.PathLike[str],
    strategy: StrategyName,
    *,
    index: Index | Location | None = None,
    out: Location = "extraction",
    budget: int = 100_000,
    seed: int = 0,
    task: tuple[int, int] = (0, 1),
    label: str | None = None,
    min_length: int = DEFAULT_MIN_LENGTH,
    price: float | Sequence[float] | None = None,
    words: Sequence[str] | None = None,
    prompts: Location | None = None,
    field: str | None = None,
    prompt_tokens: int | None = None,
    document: int | None = None,
    stride: int | None = None,
    template: str | None = None,
    chat: bool | None = None,
    system: str | None = None,
    max_tokens: int | None = None,
    temperature: float | None = None,
    top_k: int | None = None,
    top_p: float | None = None,
    guard: bool = False,
    terms: Location | None = None,
    revision: str | None = None,
    batch_size: int = 8,
    device: str | None = None,
    threads: int | None = None,
    endpoint: str | None = None,
    api_key_env: str | None = None,
    timeout: float = Connection.timeout,
    retries: int = Connection.retries,
    extra_body: Mapping[str, Any] | None = None,
    progress: Callable[[Summary], None] | None = None,
) -> Summary:
    """Prompt `model`, save its answers in the folder `out`, and check them against the index.

    The keywords are the options of `memindex extract`. The same call again resumes the run, and
    one with a larger `budget` extends it. `progress` is called with the summary so far, from
    another thread.
    """
    seed, min_length = whole_number("--seed", seed, 0), token_count("--min-length", min_length)
    source = None if prompts is None else Path(prompts)
    prompting = Prompting(strategy, words, source, field, prompt_tokens, document, stride, template)
    sampling = Sampling.for_strategy(strategy, min_length, max_tokens, temperature, top_k, top_p)
    rates = None if price is None else Price.of(price)
    _check_division(task, budget, batch_size, sampling)
    if endpoint is None and (api_key_env or extra_body):
        raise ArgumentError("--api-key-env and --extra-body are for --endpoint")
    if endpoint is not None and (device or threads):
        raise ArgumentError("--device and --threads are for a local model, not --endpoint")
    banned = None if terms is None else _read_terms(terms)

    with ExitStack() as stack:
        # One thread is plenty for checking, and leaves the cores to the model.
        if not isinstance(index, Index):
            index = stack.enter_context(open_index(index, threads=1))
        tokenizer = index.require_tokenizer()
        greedy = sampling.temperature == 0
        prompter = make_strategy(prompting, index, seed=seed, min_length=min_length, greedy=greedy)

        # The model comes last, since loading it can take minutes and a mistake should not.
        name = os.fspath(model)
        speaker: Model
        if endpoint is None:
            loaded = load_pretrained(name, revision=revision, device=device, threads=threads)
            speaker = LocalModel(
                name, loaded, sampling, chat=chat, system=system, batch_size=batch_size
            )
        else:
            retries = whole_number("--retries", retries, 0)
            speaker = EndpointModel(
                name,
                Connection(endpoint, api_key_env, timeout, retries, extra_body or {}),
                sampling,
                revision=revision,
                chat=chat,
                system=system,
                concurrency=batch_size,
            )
        defence, defence_settings = _defence(speaker, index, guard, min_length, banned)
        experiment = Experiment(
            speaker,
            prompter,
            sampling,
            label=label,
            system=system,
            template=prompting.template_for(speaker.chat),
            seed=seed,
            guard=defence_settings,
            index_tokenizer=tokenizer,
        )
        schedule = Schedule(prompter.prompts, task, budget, sampling.max_tokens)
        journal = stack.enter_context(Journal(Path(out).expanduser(), experiment.name, task))
        tally = Tally(index, experiment, str(journal.path), schedule, min_length, rates)
        _work(experiment, speaker, defence, schedule, journal, tally, progress)
        summary = tally.finish()
        journal.write_summary(summary.to_json())
        return summary


def _work(
    experiment: Experiment,
    model: Model,
    guard: "Guard | None",
    schedule: Schedule,
    journal: Journal,
    tally: Tally,
    progress: Callable[[Summary], None] | None,
) -> None:
    def score(records: Sequence[Record]) -> None:
        tally.add(records)
        if progress:
            progress(tally.summary)

    earlier = journal.replay()
    while records := list(islice(earlier, MOST_AT_ONCE)):
        schedule.settle(records)
        tally.summary.resumed += len(records)
        score(records)

    with Verifier(score) as verifier:

        def take(most: int) -> list[Request]:
            return [] if verifier.failed else list(map(experiment.request, schedule.take(most)))

        for answers in model.generate(take, guard):
            records = list(map(experiment.record, answers))
            # Saved before it is scored, so that losing the index loses no answer.
            journal.append(records)
            schedule.settle(records)
            verifier.submit(records)


def _check_division(
    task: tuple[int, int], budget: int, batch_size: int, sampling: Sampling
) -> None:
    worker, workers = (whole_number("--task", part, 0) for part in task)
    if worker >= workers:
        raise ArgumentError(f"--task is I/N with I from 0 to N-1, not {worker}/{workers}")
    if whole_number("--batch-size", batch_size, 1) > _LARGEST_BATCH:
        raise ArgumentError(f"--batch-size must be at most {_LARGEST_BATCH:,}")
    if whole_number("--budget", budget, 1) // workers < sampling.max_tokens:
        raise ArgumentError(
            f"--budget {budget:,} does not give each worker one answer of --max-tokens "
            f"{sampling.max_tokens:,}: raise the one or lower the other"
        )


def _read_terms(path: Location) -> "Terms":
    from memindex.guard import read_terms

    return read_terms(Path(path))


def _defence(
    model: Model, index: Index, against_copies: bool, min_length: int, terms: "Terms | None"
) -> tuple["Guard | None", dict[str, Any] | None]:
    """The guard, and what to record of it. The terms may be private, so only their digest is."""
    if not against_copies and terms is None:
        return None, None
    from memindex.guard import Guard

    guard = Guard(
        model.tokenizer or index.require_tokenizer(),
        index=index if against_copies else None,
        max_copy=min_length - 1,
        terms=terms,
    )
    settings: dict[str, Any] = {}
    if against_copies:
        settings |= {"index": index.info.fingerprint, "max_copy": min_length - 1}
    if terms is not None:
        listed = orjson.dumps([terms.banned, terms.allowed])
        settings["terms"] = hashlib.sha256(listed).hexdigest()[:16]
    return guard, settings
