"""Loading a Hugging Face model, from the hub or from a folder, onto one device or several."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from memindex.base.arguments import Help, whole_number
from memindex.errors import ArgumentError, Error, import_extra

_LARGEST_BATCH = 4096
_DTYPES = ("float32", "float16", "bfloat16")

_WEIGHTS_SHARE = 0.8
"""How much of each of several GPUs the weights may fill. Batches need the rest."""

_model = partial(Help, group="Model")


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """The options of every command that runs a model."""

    revision: Annotated[str | None, _model("A hub branch, tag or commit.", "NAME")] = None
    batch_size: Annotated[
        int | None, _model("The most at a time. By default what suits the device.", "N", int)
    ] = None
    device: Annotated[
        str | None, _model("As in torch. By default the GPUs that it needs.", "NAME,NAME")
    ] = None
    dtype: Annotated[
        str | None, _model("By default float32 on a CPU, and the model's own on a GPU.", "NAME")
    ] = None
    threads: Annotated[int | None, _model("CPU threads for a local model.", "N", int)] = None

    def __post_init__(self) -> None:
        size = self.batch_size
        if size is not None and whole_number("--batch-size", size, 1) > _LARGEST_BATCH:
            raise ArgumentError(f"--batch-size must be at most {_LARGEST_BATCH:,}")
        if self.dtype not in (None, *_DTYPES):
            raise ArgumentError(f"--dtype is one of {', '.join(_DTYPES)}, not {self.dtype!r}")
        if self.threads is not None:
            whole_number("--threads", self.threads, 1)

    @property
    def loading(self) -> dict[str, Any]:
        """The keywords for `load_pretrained`."""
        return {name: getattr(self, name) for name in ("revision", "device", "dtype", "threads")}


class Pretrained(NamedTuple):
    """A causal language model, ready to generate."""

    model: Any
    tokenizer: Any
    """It pads on the left, as batched generation needs."""
    revision: str | None
    """The hub commit that was loaded. None for a folder."""

    @property
    def dtype(self) -> str:
        return str(self.model.dtype).removeprefix("torch.")

    @property
    def context(self) -> int | None:
        """The most tokens that the model holds, if it has a limit."""
        return getattr(self.model.config.get_text_config(), "max_position_embeddings", None)

    @property
    def start_tokens(self) -> list[int]:
        """What the tokenizer puts before every text."""
        marked = self.tokenizer("a", return_special_tokens_mask=True)
        return list(marked["input_ids"][: marked["special_tokens_mask"].index(0)])


def plain_prompt(tokens: list[int], start: list[int], end: int | None) -> list[int]:
    """What a model is given for plain text: its `start` tokens once, and never nothing."""
    return (tokens if tokens[: len(start)] == start else start + tokens) or [end or 0]


def load_pretrained(
    name: str,
    *,
    revision: str | None = None,
    device: str | None = None,
    dtype: str | None = None,
    threads: int | None = None,
) -> Pretrained:
    """Load `name` onto `device`, by default onto as many GPUs as it needs, or else the CPU.

    `threads` limits torch's CPU threads, for the whole process. No code from the model's
    repository is run.
    """
    torch = import_extra("torch", "hf")
    transformers = import_extra("transformers", "hf")
    if threads is not None:
        torch.set_num_threads(threads)
    devices = _devices(device)
    # Half precision is slow on most CPUs, and coarse enough there to change greedy output.
    dtype = dtype or ("float32" if devices[0].type == "cpu" else "auto")
    too_large = Error(
        f"the model {name} does not fit in the free memory of {', '.join(map(str, devices))}: "
        "use more GPUs, a smaller --dtype, or --device cpu"
    )

    source = {"revision": revision, "trust_remote_code": False}
    transformers.logging.disable_progress_bar()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, padding_side="left", **source)
        model = transformers.AutoModelForCausalLM.from_pretrained(
            name, dtype=dtype, **_placement(devices), **source
        )
    except (OSError, ValueError, RuntimeError, MemoryError) as error:
        if is_out_of_memory(error):
            raise too_large from error
        raise Error(f"cannot load the model {name}: {_first_line(error)}") from error
    # What fits nowhere is left on disk and read for every step, which is far too slow to use.
    if any(parameter.is_meta for parameter in model.parameters()):
        raise too_large
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    return Pretrained(model.eval(), tokenizer, _commit(name, revision))


def free_memory(device: Any) -> int | None:
    """The free bytes of a device that has memory of its own."""
    module = import_extra("torch", "hf").get_device_module(device)
    return int(module.mem_get_info(device)[0]) if hasattr(module, "mem_get_info") else None


def is_out_of_memory(error: Exception) -> bool:
    """torch has a class for this, but its CPU, Apple and cuBLAS code raise a plain error."""
    signs = "out of memory", "can't allocate memory", "ALLOC_FAILED"
    kinds = import_extra("torch", "hf").OutOfMemoryError, MemoryError
    return isinstance(error, kinds) or any(sign in str(error) for sign in signs)


def _devices(given: str | None) -> list[Any]:
    torch = import_extra("torch", "hf")
    if not given:
        kind = torch.accelerator.current_accelerator(check_available=True)
        count = torch.accelerator.device_count() if kind else 0
        return [torch.device(kind.type, number) for number in range(count)] or [torch.device("cpu")]
    try:
        devices = [torch.empty(1, device=name.strip()).device for name in given.split(",")]
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ArgumentError(f"cannot use the device {given!r}: {_first_line(error)}") from error
    if len(devices) > 1 and None in map(free_memory, devices):
        raise ArgumentError(f"a model can span only GPUs, such as cuda:0,cuda:1, not {given!r}")
    return devices


def _placement(devices: list[Any]) -> dict[str, Any]:
    """GPUs are filled in turn, since their layers run in turn: spreading would gain no speed."""
    if devices[0].type == "cpu":
        return {}
    import_extra("accelerate", "hf")
    if len(devices) == 1:
        return {"device_map": {"": devices[0]}}
    room = {device.index: int(_WEIGHTS_SHARE * (free_memory(device) or 0)) for device in devices}
    return {"device_map": "sequential", "max_memory": room}


def _commit(name: str, revision: str | None) -> str | None:
    from huggingface_hub import try_to_load_from_cache

    if Path(name).is_dir():
        return None
    config = try_to_load_from_cache(name, "config.json", revision=revision)
    return Path(config).parent.name if isinstance(config, str) else revision


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
