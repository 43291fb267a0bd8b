"""Nothing but ids, perhaps with a separator between documents: nanoGPT and its many relatives."""

from bisect import bisect_left

from memindex.corpus.examining import known_names
from memindex.corpus.examining.folder import Folder
from memindex.corpus.examining.sampling import separated_source
from memindex.corpus.ids.widths import headerless_dtype
from memindex.corpus.source import Evidence, Source
from memindex.errors import InputError
from memindex.files.compression import plain_name
from memindex.files.kinds import Kind, Preview

_SUFFIXES = (".bin", ".npy", ".ds", ".u16", ".u32")
_RARE_SUFFIXES = (".tok", ".tokens", ".dat", ".raw", ".ids")
_DESCRIPTIONS = ("index.json", "meta.json", "metadata.json")


def is_named_for_ids(folder: Folder, name: str, kind: Kind) -> bool:
    """Under a name that is not usual for ids, it takes `--dtype` too."""
    if plain_name(name).endswith(_SUFFIXES):
        return True
    is_meant = not folder.whole or plain_name(name).endswith(_RARE_SUFFIXES)
    return kind is Kind.BINARY and folder.options.dtype is not None and is_meant


def examine(folder: Folder, name: str, preview: Preview) -> Source:
    file = folder.file(name)
    if preview.codec:
        raise InputError(f"{file.name}: token files are not read compressed; decompress it first")
    companion = _unknown_companion(folder, name)
    doubt = companion and f"{companion} lies beside it, and may describe another layout"
    dtype = headerless_dtype(file, folder.options.dtype, doubt)
    characters = Evidence("the alphabet in meta.pkl", "nanoGPT writes that file", stated=True)
    evidence = characters if folder.has("meta.pkl") else None
    return separated_source("raw ids", [(file, 0, file.size)], dtype, folder, evidence)


def _unknown_companion(folder: Folder, name: str) -> str | None:
    """A file with the same stem and another suffix, or a description of the whole folder."""
    stem, names = name.rpartition(".")[0] + ".", folder.names
    for at in range(bisect_left(names, stem), len(names)):
        if not (other := names[at]).startswith(stem):
            break
        is_known = other.lower().endswith(_SUFFIXES) or any(
            pattern.fullmatch(other)
            for pattern in (known_names.DOCUMENTATION, known_names.LOG, known_names.SCRIPT)
        )
        if other != name and not is_known:
            return other
    return next(filter(folder.has, _DESCRIPTIONS), None)
