"""What servers do to the sampling, and how to stop them.

Unless told otherwise, a server samples with its own top-k, top-p, min-p and penalties, or with
those of the model's repository. Each has its own names for them, and refuses or ignores others.
"""

import re
from collections.abc import Mapping
from typing import Any

from memindex.errors import ArgumentError
from memindex.models.model import Sampling

UNKNOWN, OLLAMA, _LLAMA_SERVER = "unknown", "ollama", "llamacpp"

_USUAL = {"top_p": 1, "presence_penalty": 0, "frequency_penalty": 0}
_VLLM = _USUAL | {"top_k": -1, "min_p": 0, "repetition_penalty": 1}
_LLAMA_CPP = _USUAL | {
    **{"top_k": 0, "min_p": 0, "repeat_penalty": 1, "dry_multiplier": 0, "typical_p": 1},
    **{"top_n_sigma": -1, "xtc_probability": 0, "dynatemp_range": 0, "mirostat": 0},
    # If it shortens a prompt, it then fills the context, which `ContextCheck` can see.
    "n_keep": -1,
    # Its own order has the temperature last, which changes what top-p keeps.
    "samplers": [
        *("penalties", "dry", "top_n_sigma", "temperature"),
        *("top_k", "typ_p", "top_p", "min_p", "xtc"),
    ],
}
_SWITCHED_OFF: dict[str, Mapping[str, Any]] = {
    _LLAMA_SERVER: _LLAMA_CPP,
    "vllm": _VLLM,
    "sglang": _VLLM,
    OLLAMA: _USUAL,  # It ignores the other fields.
}
"""The fields that switch samplers off, by the name that a server gives as `owned_by`."""

_IGNORES_TOP_K = re.compile(r"fp_ollama|\d+\.\d+\.\d+\S*-(native|sha-\w+)")
"""The `system_fingerprint` of Ollama and of TGI."""


def server_of(models: Any) -> str:
    """Which server gave this answer to `GET /models`. A gateway to several kinds is unknown."""
    try:
        [owner] = {model["owned_by"] for model in models["data"]}
    except (KeyError, TypeError, ValueError):
        return UNKNOWN
    owner = OLLAMA if owner == "library" else owner  # the namespace of its own models
    return owner if owner in _SWITCHED_OFF else UNKNOWN


def sampling_fields(server: str, sampling: Sampling, extra: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of each request that decide the sampling, with the user's `extra` ones."""
    off = _SWITCHED_OFF.get(server, {})
    top_k = off.get("top_k", 0) if sampling.top_k == 0 else sampling.top_k
    given = {"temperature": sampling.temperature, "top_k": top_k, "top_p": sampling.top_p}
    given = {name: value for name, value in given.items() if value is not None}
    if twice := given.keys() & extra.keys():
        raise ArgumentError(f"--extra-body cannot set {min(twice)}, which an option sets too")
    return {name: value for name, value in {**off, **given, **extra}.items() if value is not None}


def sampling_settings(server: str, fields: Mapping[str, Any]) -> dict[str, Any]:
    """What to record of those fields. None is off, and what was not sent is unknown."""
    off = {"top_k": 0, "top_p": 1, "min_p": 0, **_SWITCHED_OFF.get(server, {})}
    sent = {name: fields.get(name, UNKNOWN) for name in ("top_k", "top_p", "min_p")}
    penalties = {name: value for name, value in fields.items() if name.endswith("_penalty")}
    penalties = {name: value for name, value in penalties.items() if value != off.get(name)}
    return {
        "server": server,
        **{name: None if value == off[name] else value for name, value in sent.items()},
        "penalties": UNKNOWN if server in (UNKNOWN, OLLAMA) else penalties or None,
    }


def ignores_top_k(served_by: str | None) -> bool:
    return bool(served_by and _IGNORES_TOP_K.fullmatch(served_by.rpartition(" ")[2]))


def is_ollama(server: str, served_by: str | None) -> bool:
    """Its replies show it even behind a gateway, or when its models have several owners."""
    return server == OLLAMA or (served_by or "").endswith(" fp_ollama")


def may_shorten_prompts(server: str, served_by: str | None) -> bool:
    """Other servers refuse a prompt that is over their context."""
    return server == _LLAMA_SERVER or is_ollama(server, served_by)
