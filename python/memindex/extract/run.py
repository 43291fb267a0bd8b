"""One worker, from its options to its summary."""

import hashlib
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any

import orjson

from memindex.audit.evidence.exact import require_long_document
from memindex.base.arguments import refuse_unknown
from memindex.extract.background import MOST_AT_ONCE, BackgroundScorer
from memindex.extract.experiment import Experiment
from memindex.extract.options import ExtractOptions, Price, StrategyName
from memindex.extract.schedule import Schedule
from memindex.extract.strategies import make_strategy
from memindex.extract.summary import ExtractionSummary
from memindex.extract.tally import Tally
from memindex.guard import Guard, Terms, read_terms
from memindex.index.api import Index
from memindex.index.opening import Location
from memindex.models.endpoint import Endpoint, EndpointModel, UnansweredError
from memindex.models.local import LocalModel
from memindex.models.model import Model, ModelRequest
from memindex.models.pretrained import load_pretrained
from memindex.opening import using_index
from memindex.prompting.output import OutputFile, SavedGeneration, readers_of

_REQUESTS_AT_ONCE = 8
_NEEDED = {"number", "prompt", "system", "text", "finish", "seeded"}
_NEEDED |= {"prompt_tokens", "generated_tokens"}


def extract(
    model: str | os.PathLike[str],
    strategy: StrategyName,
    *,
    index: Index | Location | None = None,
    progress: Callable[[ExtractionSummary], None] | None = None,
    **keywords: Any,
) -> ExtractionSummary:
    """Prompt `model`, save its answers in the folder `out`, and check them against the index.

    The keywords are the options of `memindex extract`, which `ExtractOptions` lists. The same call
    again resumes the run, and one with a larger `budget` extends it. `progress` is called with the
    summary so far, from another thread.
    """
    refuse_unknown(keywords, ExtractOptions)
    options = ExtractOptions(os.fspath(model), strategy, **keywords)
    price = None if options.price is None else Price.of(options.price)
    terms = None if options.terms is None else read_terms(options.terms)

    with ExitStack() as stack:
        # One thread is plenty for checking, and leaves the cores to the model.
        index = stack.enter_context(using_index(index, threads=1))
        index.checked_tokenizer()
        prompter = make_strategy(options, index)
        schedule = Schedule(options, prompter)
        require_long_document(index, options.min_length)
        # The model comes last, since loading it can take minutes and a mistake should not.
        loaded = _load_model(options)
        guard, guard_settings = _make_guard(options, loaded, index, terms)
        experiment = Experiment(options, loaded, prompter, guard_settings, index)
        folder = Path(options.out).expanduser()
        readers = readers_of(
            index, options.endpoint or options.model, options.prompts, options.terms
        )
        output = stack.enter_context(OutputFile(folder, experiment.name, options.share, readers))
        tally = Tally(index, experiment, str(output.path), schedule, options.min_length, price)
        unanswered = _generate(experiment, loaded, guard, schedule, output, tally, progress)
        if unanswered and not tally.summary.generations:
            raise unanswered
        summary = tally.finish(unanswered)
        output.write_summary(summary.to_json())
        return summary


def _generate(
    experiment: Experiment,
    model: Model,
    guard: Guard | None,
    schedule: Schedule,
    output: OutputFile,
    tally: Tally,
    progress: Callable[[ExtractionSummary], None] | None,
) -> UnansweredError | None:
    def score(records: Sequence[SavedGeneration]) -> None:
        tally.add(records)
        if progress:
            progress(tally.summary)

    earlier = output.replay(_NEEDED)
    while records := list(islice(earlier, MOST_AT_ONCE)):
        schedule.settle(records)
        tally.summary.resumed += len(records)
        score(records)

    with BackgroundScorer(score) as scorer:

        def take(most: int) -> list[ModelRequest]:
            return [] if scorer.failed else list(map(experiment.request, schedule.take(most)))

        try:
            for answers in model.generate(take, guard):
                records = list(map(experiment.record, answers))
                # Saved before it is scored, so that losing the index loses no answer.
                output.append(records)
                schedule.settle(records)
                scorer.submit(records)
        except UnansweredError as unanswered:
            return unanswered
    return None


def _load_model(options: ExtractOptions) -> Model:
    name, sampling, revision = options.model, options.sampling, options.revision
    shared: dict[str, Any] = {"chat": options.chat, "system": options.system}
    if options.endpoint is None:
        loaded = load_pretrained(name, **options.loading)
        return LocalModel(name, loaded, sampling, batch_size=options.batch_size, **shared)
    waiting = options.timeout, options.retries
    endpoint = Endpoint(options.endpoint, options.api_key_env, *waiting, options.extra_body or {})
    at_once = options.batch_size or _REQUESTS_AT_ONCE
    return EndpointModel(name, endpoint, sampling, revision=revision, concurrency=at_once, **shared)


def _make_guard(
    options: ExtractOptions, model: Model, index: Index, terms: Terms | None
) -> tuple[Guard | None, dict[str, Any] | None]:
    """The guard, and what to record of it. The terms may be private, so only their digest is."""
    max_copy = options.min_length - 1
    settings: dict[str, Any] = {}
    if options.guard:
        settings |= {"index": index.info.fingerprint, "max_copy": max_copy}
    if terms is not None:
        listed = orjson.dumps([terms.banned, terms.allowed])
        settings["terms"] = hashlib.sha256(listed).hexdigest()[:16]
    if not settings:
        return None, None
    tokenizer = model.tokenizer or index.require_tokenizer()
    return Guard(tokenizer, index if options.guard else None, max_copy, terms), settings
