"""Loading a Hugging Face model, from the hub or from a folder."""

from pathlib import Path
from typing import Any, NamedTuple

from memindex.errors import ArgumentError, Error, import_extra


class Pretrained(NamedTuple):
    """A causal language model, ready to generate."""

    model: Any
    tokenizer: Any
    """It pads on the left, as batched generation needs."""
    revision: str | None
    """The hub commit that was loaded. None for a folder."""


def load_pretrained(
    name: str, *, revision: str | None = None, device: str | None = None, threads: int | None = None
) -> Pretrained:
    """Load `name` onto `device`, by default the accelerator if there is one.

    `threads` limits torch's CPU threads, for the whole process. No code from the model's
    repository is run.
    """
    torch = import_extra("torch", "hf")
    transformers = import_extra("transformers", "hf")
    if threads is not None:
        torch.set_num_threads(threads)
    try:
        place = torch.device(
            device or torch.accelerator.current_accelerator(check_available=True) or "cpu"
        )
        torch.empty(1, device=place)
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ArgumentError(f"cannot use the device {device!r}: {_first_line(error)}") from error

    source = {"revision": revision, "trust_remote_code": False}
    # Half precision is slow on most CPUs, and coarse enough there to change greedy output.
    dtype = torch.float32 if place.type == "cpu" else "auto"
    transformers.logging.disable_progress_bar()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, padding_side="left", **source)
        model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=dtype, **source)
    except (OSError, ValueError) as error:
        raise Error(f"cannot load the model {name}: {_first_line(error)}") from error
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    return Pretrained(model.to(place).eval(), tokenizer, _commit(name, revision))


def _commit(name: str, revision: str | None) -> str | None:
    from huggingface_hub import try_to_load_from_cache

    if Path(name).is_dir():
        return None
    config = try_to_load_from_cache(name, "config.json", revision=revision)
    return Path(config).parent.name if isinstance(config, str) else revision


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
