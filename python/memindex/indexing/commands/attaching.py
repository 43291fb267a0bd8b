"""`attach`: giving a tokenizer to an index that was built from token ids."""

from typing import Any

from memindex import _core, corpus
from memindex.errors import ArgumentError, Error
from memindex.index.api import Index
from memindex.index.manifest import Manifest
from memindex.index.opening import Location, local_folder, open_index
from memindex.indexing.documents.stored import searcher_of
from memindex.indexing.storage import folder as files
from memindex.indexing.storage import ledger
from memindex.indexing.storage.commit import tidy, with_tokenizer
from memindex.text import load_tokenizer


def attach(tokenizer: Any, index: Location | None = None, *, overwrite: bool = False) -> Index:
    """Store the tokenizer that made the corpus's ids, so that queries and results can be text.

    No shard is touched. Returns the open index.
    """
    folder = local_folder(index)
    with files.locked_index(folder):
        manifest = Manifest.read(folder)
        stored = manifest.tokenizer
        new = load_tokenizer(tokenizer, fold=bool(stored and stored.fold))
        if stored and stored.fingerprint != new.fingerprint:
            if manifest.upkeep.get("has_text"):
                raise Error(
                    f"{folder} was tokenized by {stored.name}, so only a rebuild changes it"
                )
            if not overwrite:
                raise Error(f"{folder} has the tokenizer {stored.name}; --overwrite replaces it")
        corpus.check_tokenizers(ledger.witnesses(manifest), new)
        # Not through `open`, so that attaching the same tokenizer again mends a damaged copy.
        ids, _, _ = searcher_of(folder, manifest, 1).next_tokens(_core.Batch([[]]))
        if len(ids) and ids[-1] >= new.vocab_size:
            raise ArgumentError(
                f"{folder} holds id {ids[-1]}, but {new.name} has only {new.vocab_size:,} ids"
            )
        manifest = with_tokenizer(folder, manifest, new)
        manifest.commit(folder)
        tidy(folder, manifest)
    return open_index(folder)
