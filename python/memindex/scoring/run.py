"""One task, from its options to the finished folder."""

import os
from pathlib import Path
from typing import Any

from memindex._core import __version__
from memindex.base.arguments import refuse_unknown
from memindex.base.progress import Progress
from memindex.files.outputs import REPORT, SUMMARY, Kind, Outputs
from memindex.index.api import Index
from memindex.index.opening import Location, resolve
from memindex.models.pretrained import load_pretrained
from memindex.opening import using_index
from memindex.prompting.output import readers_of
from memindex.scoring import summary as summaries
from memindex.scoring.heat import Heat
from memindex.scoring.inputs import listed_within_limit, read_rows
from memindex.scoring.options import ScoreOptions
from memindex.scoring.passages import Cutter
from memindex.scoring.report import render_report
from memindex.scoring.rows import add_result, describe, mark_those_in_corpus
from memindex.scoring.saved import SavedResults
from memindex.scoring.source import Source
from memindex.text import load_tokenizer

PASSAGES, CONTROL = "passages.jsonl", "control.jsonl"
_RESULTS = Kind((PASSAGES, CONTROL, REPORT, SUMMARY), "extractable", "scoring")


def score(
    model: str | os.PathLike[str],
    *,
    index: Index | Location | None = None,
    progress: Progress | None = None,
    **keywords: Any,
) -> dict[str, Any]:
    """Find how likely `model` is to write each passage, write the folder `out`, and summarize.

    The keywords are the options of `memindex score`, which `ScoreOptions` lists. The same call
    again resumes. While other tasks have passages left, no report is written, and the result has
    only the counts `scored_now` and `waiting`.
    """
    refuse_unknown(keywords, ScoreOptions)
    options = ScoreOptions(**keywords)
    is_optional = options.control is None and options.file is not None
    if is_optional and index is None and not _has_default_index():
        return _score(os.fspath(model), None, options, progress or Progress())
    with using_index(index) as opened:
        return _score(os.fspath(model), opened, options, progress or Progress())


def _has_default_index() -> bool:
    return bool(os.environ.get("MEMINDEX_INDEX")) or os.path.exists(resolve(None))


def _score(
    name: str, index: Index | None, options: ScoreOptions, progress: Progress
) -> dict[str, Any]:
    folder = Path(options.out).expanduser()
    files = [options.file, options.control]
    inputs = [os.path.expanduser(file) for file in files if file is not None]
    _RESULTS.check(folder, inputs)
    source = Source(options, index)
    control_rows = [] if options.control is None else read_rows(options.control)

    # The model comes last, since loading it can take minutes and a mistake should not.
    pretrained = load_pretrained(name, **options.loading)
    tokenizer = load_tokenizer(pretrained.tokenizer)
    if index and index.tokenizer is None:
        index.require_ids_of(tokenizer)
    passages, document = source.passages(tokenizer)
    unseen = listed_within_limit(Cutter(options, tokenizer).of_rows(control_rows))
    control = describe(unseen, tokenizer, index)
    if index and control:
        mark_those_in_corpus(control, index)

    readers, saved = readers_of(index, name, *inputs), SavedResults(pretrained, tokenizer, options)
    readers.make_folder(folder)
    scored_now = saved.score_share([*passages, *unseen], readers, progress)
    # Each task saves before it reads, so the last to finish always finds everything.
    results = saved.read()
    waiting = sum(passage.key not in results for passage in [*passages, *unseen])
    state = {"scored_now": scored_now, "waiting": waiting}
    if waiting:
        return state

    thresholds, sampling = options.probabilities, options.sampling
    rows = describe(passages, tokenizer, index)
    for row, passage in zip([*rows, *control], [*passages, *unseen], strict=True):
        add_result(row, passage, results[passage.key], thresholds[0])
    heat = None if document is None else Heat(document, rows, thresholds)
    summary = {
        "memindex": __version__,
        "model": name,
        "revision": pretrained.revision,
        "dtype": pretrained.dtype,
        "decoding": {key: getattr(sampling, key) for key in ("temperature", "top_k", "top_p")},
        "min_k": options.membership_share,
        "source": source.name,
        "index_fingerprint": index and index.info.fingerprint,
        **summaries.figures(rows, thresholds),
        "curves": summaries.standard_curves(passages, rows, thresholds[0]),
        "document": heat and heat.figures(),
        "control": summaries.control_figures(rows, control, thresholds) if control else None,
        "notes": [*summaries.notes(rows, control, options), *(index.info.caveats if index else ())],
    }
    names = [own for own in _RESULTS.names if control or own != CONTROL]
    with Outputs(folder, names, inputs, readers, _RESULTS) as outputs:
        outputs.write_lines(PASSAGES, rows)
        if control:
            outputs.write_lines(CONTROL, control)
        page = render_report(summary, rows, heat, tokenizer, masked=not options.unmask)
        outputs.write_summary(summary, page)
    return summary | state
