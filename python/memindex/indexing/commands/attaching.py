"""`attach`: giving a tokenizer to an index that was built from token ids."""

from pathlib import Path
from typing import Any

from memindex import _core, corpus
from memindex.errors import Error
from memindex.index.api import Index
from memindex.index.manifest import Manifest
from memindex.index.opening import Location, local_folder, open_folder
from memindex.indexing.commands.gathering import check_documents
from memindex.indexing.documents.stored import searcher_of
from memindex.indexing.storage import folder as files
from memindex.indexing.storage.commit import tidy, with_tokenizer
from memindex.indexing.storage.upkeep import Upkeep
from memindex.text import Tokenizer, load_tokenizer


def attach(tokenizer: Any, index: Location | None = None, *, overwrite: bool = False) -> Index:
    """Store the tokenizer that made the corpus's ids, so that queries and results can be text.

    No shard is touched. Returns the open index.
    """
    folder = local_folder(index)
    with files.locked_index(folder):
        manifest = Manifest.read(folder)
        stored = manifest.tokenizer
        new = load_tokenizer(tokenizer, fold=bool(stored and stored.fold))
        # Attaching the same one again needs no check, and mends a damaged copy.
        if not stored or stored.fingerprint != new.fingerprint:
            if stored and Upkeep.of(manifest).has_text:
                raise Error(
                    f"{folder} was tokenized by {stored.name}, so only a rebuild changes it"
                )
            if stored and not overwrite:
                raise Error(f"{folder} has the tokenizer {stored.name}; --overwrite replaces it")
            check_stored_ids(folder, manifest, new)
        manifest = with_tokenizer(folder, manifest, new)
        manifest.commit(folder)
        tidy(folder, manifest)
    return open_folder(folder)


def check_stored_ids(folder: Path, manifest: Manifest, tokenizer: Tokenizer) -> None:
    """Refuse a tokenizer that did not make the ids in the index."""
    searcher = searcher_of(folder, manifest, 1)
    ids, _, _ = searcher.next_tokens(_core.Batch([[]]))
    check_documents(
        str(folder),
        manifest.info().documents,
        lambda number, tokens: searcher.document_tokens(number, 0, tokens),
        int(ids.max(initial=0)),
        tokenizer,
    )
    corpus.check_tokenizers([], tokenizer, earlier=Upkeep.of(manifest).evidence)
