"""From what a user calls a tokenizer to a `Tokenizer`.

The libraries that this takes are imported on demand, since a stored tokenizer needs none of them.
"""

import json
import os
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from memindex.errors import ArgumentError, ArgumentTypeError, Error, InputError, import_extra
from memindex.text.stored import TokenizerHeader
from memindex.text.tokenizer import Tokenizer

DEFAULT_TOKENIZER = "openai-community/gpt2"

_ENCODINGS = ("r50k_base", "p50k_base", "p50k_edit", "cl100k_base", "o200k_base", "o200k_harmony")
_FILE = "tokenizer.json"
_CONFIG = "tokenizer_config.json"
_LARGEST_FILE = 256 << 20
_PASS_A_FILE = "pass a file instead, as in --tokenizer path/to/tokenizer.json"
_CHOICES = (
    f"give a Hugging Face name such as {DEFAULT_TOKENIZER}, a {_FILE} or its folder, "
    f"a tiktoken encoding ({', '.join(_ENCODINGS)}) or bytes"
)


def load_tokenizer(spec: object = DEFAULT_TOKENIZER, *, fold: bool = False) -> Tokenizer:
    """Load a Hugging Face name, a `tokenizer.json` or its folder, a tiktoken encoding, or `bytes`.

    `spec` may also be a tokenizer of memindex, transformers, tokenizers or tiktoken. With `fold`,
    every text is folded first; a memindex tokenizer that already folds goes on doing so.
    """
    if isinstance(spec, Tokenizer):
        tokenizer = spec
    elif isinstance(spec, str):
        tokenizer = _named(spec)
    elif isinstance(spec, os.PathLike):
        tokenizer = _from_path(Path(spec))
    else:
        tokenizer = _from_object(spec)
    return tokenizer.folded() if fold else tokenizer


def _named(name: str) -> Tokenizer:
    if name == "bytes":
        return Tokenizer(TokenizerHeader(name, digest=name, vocab_size=256), b"")
    if name in _ENCODINGS:
        return _from_tiktoken(name)
    # A folder that only shares a model's name, such as one of its shards, does not hide the model.
    on_disk = os.path.isfile(os.path.join(name, _FILE)) or (
        os.path.exists(name) and not os.path.isdir(name)
    )
    if on_disk or name.startswith((".", "/", "~")) or name.lower().endswith((".json", "/")):
        return _from_path(Path(name))
    return _from_hub(name)


def _from_path(path: Path) -> Tokenizer:
    file = Path(os.path.expanduser(path))
    file = file / _FILE if file.is_dir() else file
    if not file.exists():
        raise ArgumentError(f"cannot load the tokenizer: there is no file {file}")
    config = file.with_name(_CONFIG)
    return _from_files(str(path), file, config if config.is_file() else None)


def _from_files(name: str, file: Path, config: Path | None) -> Tokenizer:
    settings = _parse(config, _read(config)) if config else None
    eos = settings.get("eos_token") if isinstance(settings, dict) else None
    eos = eos.get("content") if isinstance(eos, dict) else eos
    return _compiled(name, file, _read(file), eos if isinstance(eos, str) else None)


@lru_cache(maxsize=8)
def _compiled(name: str, file: Path, content: bytes, eos_token: str | None) -> Tokenizer:
    from memindex.text.definition import compile_definition

    return compile_definition(name, _parse(file, content), eos_token)


def _read(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            # In pieces, since one read would allocate the limit at once.
            pieces = iter(lambda: stream.read(1 << 20), b"")
            content = b"".join(islice(pieces, (_LARGEST_FILE >> 20) + 1))
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from error
    if len(content) > _LARGEST_FILE:
        raise InputError(f"{file} is over {_LARGEST_FILE >> 20} MiB, the limit for a tokenizer")
    return content


def _parse(file: Path, content: bytes) -> Any:
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is not a tokenizer's JSON ({error}): give a {_FILE}") from error


def _from_hub(name: str) -> Tokenizer:
    from huggingface_hub import errors

    try:
        file = _fetch(name, _FILE)
    except errors.HFValidationError:
        raise ArgumentError(f"there is no tokenizer {name!r}: {_CHOICES}") from None
    except errors.GatedRepoError as error:
        raise Error(f"{name} is gated: get access and set HF_TOKEN, or {_PASS_A_FILE}") from error
    except errors.RepositoryNotFoundError as error:
        raise ArgumentError(
            f"{name} is neither a tokenizer on disk nor a visible model: {_CHOICES}"
        ) from error
    except Exception as error:  # the types depend on the Hub's HTTP library
        raise _download_failed(name, error) from error
    if file is None:
        raise ArgumentError(
            f"the model {name} has no {_FILE}: write one with transformers' "
            "AutoTokenizer.from_pretrained(name).save_pretrained(folder), and pass that folder"
        )
    try:
        config = _fetch(name, _CONFIG)
    except Exception:  # offline, with only the tokenizer in the cache
        config = None
    return _from_files(name, file, config)


def _fetch(name: str, filename: str) -> Path | None:
    """A model's file, if it has it. The cache comes first, so a resumed build gets the same one."""
    import huggingface_hub as hub

    found = hub.try_to_load_from_cache(name, filename)
    if found is None:
        try:
            # With no network this fails at once, where the download would retry for half a minute.
            hub.get_hf_file_metadata(hub.hf_hub_url(name, filename))
            found = hub.hf_hub_download(name, filename)
        except hub.errors.EntryNotFoundError as error:
            if isinstance(error, hub.errors.LocalEntryNotFoundError):  # the Hub was not reached
                raise
    return Path(found) if isinstance(found, str) else None


def _from_tiktoken(name: str) -> Tokenizer:
    tiktoken = import_extra("tiktoken", "tiktoken")
    try:
        encoding = tiktoken.get_encoding(name)
    except (OSError, ValueError) as error:
        raise _download_failed(name, error) from error
    return _from_object(encoding)


def _download_failed(name: str, error: BaseException) -> Error:
    cause = str(error.__cause__ or error).strip().partition("\n")[0]
    return Error(f"cannot download the tokenizer {name} ({cause}): {_PASS_A_FILE}")


def _from_object(spec: Any) -> Tokenizer:
    from memindex.text.definition import compile_definition
    from memindex.text.tiktoken_encodings import convert_encoding

    if hasattr(spec, "token_byte_values"):
        return convert_encoding(spec)
    backend = getattr(spec, "backend_tokenizer", spec)
    if not hasattr(backend, "to_str"):
        raise ArgumentTypeError(f"cannot use a {type(spec).__name__} as a tokenizer: {_CHOICES}")
    source = json.loads(backend.to_str())
    if source["model"]["type"] == "Unigram":
        _restore_scores(source["model"]["vocab"])
    name = getattr(spec, "name_or_path", None) or "unnamed"
    return compile_definition(name, source, getattr(spec, "eos_token", None))


def _restore_scores(vocab: list[list[Any]]) -> None:
    """Undo the error in the last bit that the reference made on reading single-precision scores."""
    scores = np.array([score for _, score in vocab])
    single = scores.astype(np.float32).astype(np.float64)
    restored = np.where(np.isclose(scores, single, rtol=1e-14, atol=0), single, scores)
    for entry, score in zip(vocab, restored.tolist(), strict=True):
        entry[1] = score
