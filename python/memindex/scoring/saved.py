"""What the model has said so far, kept so that a run resumes and its tasks can be merged."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

from memindex.base.permissions import Readers
from memindex.base.progress import Progress, Stage
from memindex.models.pretrained import Pretrained
from memindex.prompting.output import OutputFile, run_name, saved_records
from memindex.scoring.likelihood import Likelihoods
from memindex.scoring.membership import membership_scores
from memindex.scoring.options import ScoreOptions
from memindex.scoring.passages import Passage, decode_parts
from memindex.text import Tokenizer

Results: TypeAlias = dict[str, dict[str, Any]]
"""By each passage's key."""

_NEEDED = {"key", "log_probability", "greedy"}
_WEIGHTS_SAMPLED = 1024


class SavedResults:
    """A result is kept under its passage's tokens, in files named for the model and the decoding.

    So a passage is scored once, however the input changes or the work is divided.
    """

    def __init__(self, pretrained: Pretrained, tokenizer: Tokenizer, options: ScoreOptions) -> None:
        self._pretrained, self._tokenizer, self._options = pretrained, tokenizer, options
        sampling = options.sampling
        deciding = {
            "weights": _weights_digest(pretrained.model),
            "dtype": pretrained.dtype,
            "start_tokens": pretrained.start_tokens,
            "decoding": [sampling.temperature, sampling.top_k, sampling.top_p],
            "min_k": options.membership_share,
        }
        self._name = run_name(pretrained.model.config.model_type, "score", deciding)
        self._folder = Path(options.out).expanduser() / "saved"

    def read(self) -> Results:
        """Those of all tasks."""
        results: Results = {}
        for path in sorted(self._folder.glob(f"{self._name}-*.jsonl")):
            with suppress(FileNotFoundError):  # A task that had nothing to do removes its file.
                results.update((saved.pop("key"), saved) for saved in saved_records(path, _NEEDED))
        return results

    def score_share(self, passages: Sequence[Passage], readers: Readers, progress: Progress) -> int:
        """Score what is left of this task's share, and give the number that it came to."""
        options, (worker, workers) = self._options, self._options.share
        share = list({passage.key: passage for passage in passages}.values())[worker::workers]
        min_k = options.membership_share
        model = Likelihoods(self._pretrained, options.sampling, options.batch_size, bool(min_k))
        with OutputFile(self._folder, f"{self._name}-{workers}", options.share, readers) as output:
            for _ in output.replay(_NEEDED):
                pass  # This removes a line that a kill cut short.
            known = self.read()
            waiting = [passage for passage in share if passage.key not in known]
            batches = model.of(waiting)
            progress.begin(Stage.SCORING, _tokens(share), _tokens(share) - _tokens(waiting))
            for batch in batches:
                records = []
                for passage, (log_probability, greedy, tokens) in batch:
                    record = {
                        "key": passage.key,
                        "log_probability": log_probability,
                        "greedy": greedy,
                    }
                    if min_k and tokens is not None:
                        text = "".join(
                            decode_parts(self._tokenizer, passage.prefix, passage.suffix)
                        )
                        record |= membership_scores(tokens, text, min_k)
                    records.append(record)
                output.append(records)
                progress.advance(Stage.SCORING, _tokens([passage for passage, _ in batch]))
            progress.end(Stage.SCORING)
        return len(waiting)


def _tokens(passages: Sequence[Passage]) -> int:
    return sum(len(passage.prefix) + len(passage.suffix) for passage in passages)


def _weights_digest(model: Any) -> str:
    """From a sample of each tensor. A name would not show that a folder was trained further."""
    digest = hashlib.sha256()
    for parameter in model.parameters():
        values = parameter.detach().flatten()
        sample = values[:: len(values) // _WEIGHTS_SAMPLED | 1]
        digest.update(sample.float().cpu().numpy().tobytes())
    return digest.hexdigest()
