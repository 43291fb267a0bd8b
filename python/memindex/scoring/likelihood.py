"""The probability of each passage's suffix, from feeding the model the passage itself."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from memindex.base.arrays import Ints
from memindex.errors import ArgumentError, Error, import_extra
from memindex.models.batches import Batches
from memindex.models.local import warpers
from memindex.models.model import Sampling
from memindex.models.pretrained import Pretrained, plain_prompt
from memindex.scoring.feed_forward import FeedForward
from memindex.scoring.passages import Passage

# A step computes logits at so many places for each row of a full batch. The first number keeps
# the device busy, and the second bounds the memory.
_FEWEST_PLACES, _MOST_PLACES = 2, 12


class Likelihood(NamedTuple):
    log_probability: float | None
    """Of the suffix under the decoding. None if the decoding cannot give it."""
    greedy: bool
    tokens: NDArray[np.float64] | None
    """For membership scores, two rows: each token's log probability, and its standard score."""


class Likelihoods:
    """Scores passages a few tokens at a time, and drops each once its probability is zero.

    Under top-k, text that is not memorized soon has a token that cannot be drawn. So most passages
    cost little more than their prefix. With `every_token`, none is dropped.
    """

    def __init__(
        self, pretrained: Pretrained, sampling: Sampling, batch_size: int | None, every_token: bool
    ) -> None:
        self._torch = import_extra("torch", "hf")
        self._model, self._context = pretrained.model, pretrained.context
        self._start, self._end = pretrained.start_tokens, pretrained.tokenizer.eos_token_id
        self._is_greedy = sampling.temperature == 0 or sampling.top_k == 1
        self._warpers, self._every_token = warpers(sampling), every_token
        self._batches = Batches(self._model, batch_size)
        parameters = inspect.signature(self._model.forward).parameters
        self._cache_name = "cache" if "cache" in parameters else "past_key_values"
        self._in_steps = self._can_step()
        self._feed_forward = self._tested_feed_forward()

    def of(self, passages: Sequence[Passage]) -> Iterator[list[tuple[Passage, Likelihood]]]:
        """A batch at a time, in any order."""
        if (
            self._context
            and (longest := max(map(self._length, passages), default=0)) > self._context
        ):
            raise ArgumentError(
                f"the model holds {self._context:,} tokens, too few for a passage of {longest:,}: "
                "shorten it, or lower --prompt-tokens or --suffix-tokens"
            )
        # Suffixes that start together are dropped together. Long ones go first, to fail early.
        ordered = sorted(passages, key=lambda p: (len(p.prefix), len(p.suffix)), reverse=True)
        return self._batches.run(self._score, ordered, self._length)

    def _can_step(self) -> bool:
        """Whether the model's cache can be extended by several tokens at once.

        A plain attention cache can. A recurrent state, such as Mamba's, gives wrong logits.
        """
        with self._torch.inference_mode():
            ids = self._torch.tensor([[5, 6], [5, 7]], device=self._model.device)
            output = self._model(ids, use_cache=True)
        cache = output.get(self._cache_name)
        # An encoder such as BERT loads too. It keeps no cache, and sees the tokens to come.
        if cache is None and not self._torch.allclose(*output.logits[:, 0], atol=1e-3):
            raise Error(f"{type(self._model).__name__} is not a causal model, so it writes no text")
        kinds = {type(layer).__name__ for layer in getattr(cache, "layers", [None])}
        return kinds <= {"DynamicLayer", "DynamicSlidingWindowLayer"}

    def _tested_feed_forward(self) -> FeedForward | None:
        """None if the model's blocks are unusual, so that saving work would change its logits."""
        shortcut = FeedForward(self._model)
        rows, columns = np.array([0, 1]), np.array([3, 2])
        ids = self._torch.tensor([[5, 6, 7, 8], [9, 8, 6, 5]], device=self._model.device)
        with self._torch.inference_mode():
            expected = self._model(ids, use_cache=False).logits[rows, columns].float()
            try:
                with shortcut.only_for(rows, columns, at_once=3):
                    found = self._model(ids, use_cache=False).logits[rows, columns].float()
            except (AttributeError, IndexError, RuntimeError, TypeError, ValueError):
                return None
        rounding = max(1e-4, 4 * self._torch.finfo(self._model.dtype).eps) * expected.abs().max()
        return shortcut if (found - expected).abs().max() <= rounding else None

    def _prompt(self, passage: Passage) -> list[int]:
        return plain_prompt(passage.prefix.tolist(), self._start, self._end)

    def _length(self, passage: Passage) -> int:
        return len(self._prompt(passage)) + len(passage.suffix)

    def _score(self, batch: Sequence[Passage]) -> list[tuple[Passage, Likelihood]]:
        sequences = [np.concatenate((self._prompt(p), p.suffix)) for p in batch]
        # Padding goes on the right, where a causal model cannot see it, so no mask is needed.
        ids = np.zeros((len(batch), max(map(len, sequences))), np.int64)
        for row, sequence in enumerate(sequences):
            ids[row, : len(sequence)] = sequence
        if ids.max() >= (known := len(self._model.get_input_embeddings().weight)):
            raise ArgumentError(f"the model has ids from 0 to {known - 1}, not {ids.max()}")
        # The logits of a column predict the token in the next one.
        columns = np.arange(ids.shape[1] - 1)
        ends = np.array([len(sequence) - 1 for sequence in sequences])
        in_text = columns < ends[:, None]
        in_suffix = in_text & (columns >= (ends - [len(p.suffix) for p in batch])[:, None])
        with self._torch.inference_mode():
            measured = self._walk(ids, in_text if self._every_token else in_suffix)

        results = []
        for row, passage in enumerate(batch):
            sampled, is_best = measured[:2, row, in_suffix[row]]
            total = float(sampled.sum()) if np.isfinite(sampled).all() else None
            tokens = measured[2:, row, in_text[row]] if self._every_token else None
            results.append((passage, Likelihood(total, bool(is_best.all()), tokens)))
        return results

    def _walk(self, ids: Ints, wanted: NDArray[np.bool_]) -> NDArray[np.float64]:
        """What `_measure` gives, by row and column. It is zero where it was not computed."""
        measured = np.zeros((4 if self._every_token else 2, *wanted.shape))
        full_batch = self._batches.rows(ids.shape[1])
        live, done, cache = np.arange(len(ids)), 0, None
        while len(live):
            ahead = np.flatnonzero(wanted[live, done:].any(axis=0))
            stop = done + ahead[-1] + 1
            if self._in_steps:
                # A passage that has lasted long is likely to go on, so the steps grow.
                lasted = wanted[live, :done].sum(axis=1).max()
                fewest, most = (n * full_batch // len(live) for n in (_FEWEST_PLACES, _MOST_PLACES))
                width = most if self._every_token else min(max(fewest, lasted // 2), most)
                stop = min(stop, done + ahead[0] + width)
            rows, columns = np.nonzero(wanted[live, done:stop])
            logits, cache = self._forward(ids[live, done:stop], rows, columns, cache)
            rows, columns = live[rows], columns + done
            measured[:, rows, columns] = self._measure(logits, ids[rows, columns + 1])

            goes_on = wanted[live, stop:].any(axis=1)
            if not self._every_token:
                goes_on &= np.isfinite(measured[0, live]).all(axis=1)
            if goes_on.any() and not goes_on.all():
                cache.reorder_cache(self._torch.from_numpy(np.flatnonzero(goes_on)))
            live, done = live[goes_on], stop
        return measured

    def _forward(self, ids: Ints, rows: Ints, columns: Ints, cache: Any) -> tuple[Any, Any]:
        """The logits at these places only, and the cache with `ids` added."""

        # The hook leaves the model to apply whatever it does after its head, such as a soft cap.
        def select(_: object, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
            return inputs[0][rows, columns][None], *inputs[1:]

        inputs = self._torch.from_numpy(np.ascontiguousarray(ids)).to(self._model.device)
        earlier = {} if cache is None else {self._cache_name: cache}
        saving = self._feed_forward.only_for(rows, columns) if self._feed_forward else nullcontext()
        with saving, self._model.get_output_embeddings().register_forward_pre_hook(select):
            output = self._model(inputs, use_cache=self._in_steps, **earlier)
        if output.logits.shape[:2] != (1, len(rows)):
            raise Error(f"{type(self._model).__name__} has an unusual head, which cannot be scored")
        return output.logits[0].float(), output.get(self._cache_name)

    def _measure(self, logits: Any, true_ids: Ints) -> Any:
        """For each true token: its log probability under the decoding, and whether it is the best.

        With `every_token`, the two rows of `Likelihood.tokens` follow.
        """
        torch = self._torch
        true = torch.from_numpy(true_ids).to(logits.device)[:, None]
        highest, best = logits.max(dim=1, keepdim=True)
        if not highest.isfinite().all():
            raise Error("the model's logits overflowed: try --dtype float32 or bfloat16")
        logits -= highest  # so that a low temperature loses no precision
        is_best = (best == true).float()
        if self._is_greedy:
            sampled = is_best.log()
        else:
            warped = logits
            for warper in self._warpers:
                warped = warper(None, warped)
            sampled = warped.log_softmax(dim=1).gather(1, true)
        found = [sampled, is_best]
        if self._every_token:
            logs = logits.log_softmax(dim=1).clamp_(min=-1e4)
            own, odds = logs.gather(1, true), logs.exp()
            mean = torch.linalg.vecdot(odds, logs)[:, None]
            variance = torch.linalg.vecdot(odds, logs.sub_(mean).square_())[:, None]
            found += [own, (own - mean) / variance.clamp(min=1e-12).sqrt()]
        return torch.cat(found, dim=1).T.cpu().numpy()
