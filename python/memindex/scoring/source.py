"""What the user chose to score. It is read and checked before the model is loaded."""

import os
from collections.abc import Iterable
from typing import cast

from memindex.base.arrays import Tokens
from memindex.errors import ArgumentError
from memindex.files import public_name
from memindex.index.api import Index
from memindex.scoring.inputs import listed_within_limit, read_document, read_rows
from memindex.scoring.options import ScoreOptions
from memindex.scoring.passages import Cutter, Passage
from memindex.text import Tokenizer


class Source:
    def __init__(self, options: ScoreOptions, index: Index | None) -> None:
        self._options, self._index = options, index
        if index and (index.tokenizer or options.control is not None):
            index.checked_tokenizer()
        if index and index.info.fold and options.file is None:
            raise ArgumentError(
                "a --fold index does not keep the text as a model saw it, so passages cannot come "
                "from it: use an exact index, or give a file"
            )
        if options.passages is not None:
            self._rows = read_rows(options.passages)
        elif options.file is not None:
            self._text = read_document(options.file)
        elif index and options.document is not None:
            self._document = index.document(cast(int, options.document))

        if options.file is not None:
            self.name = public_name(os.fspath(options.file))
        elif options.sample:
            self.name = f"a sample of the corpus, with seed {options.seed}"
        else:
            self.name = (
                f"document {options.document} ({self._document.id or self._document.source})"
            )

    def passages(self, tokenizer: Tokenizer) -> tuple[list[Passage], Tokens | None]:
        """With the whole document in the model's tokens, if they are its windows."""
        options, index, document = self._options, self._index, None
        cutter = Cutter(options, tokenizer)
        passages: Iterable[Passage]
        if options.passages is not None:
            passages = cutter.of_rows(self._rows)
        elif index and options.sample:
            passages = cutter.of_sample(index, options.sample)
        elif options.file is not None:
            document = tokenizer.encode(self._text)
            passages = cutter.of_document(document, is_stored=False)
        else:
            is_shared = bool(index and index.shares_ids(tokenizer))
            document = (
                self._document.tokens if is_shared else tokenizer.encode(self._document.text or "")
            )
            passages = cutter.of_document(document, is_stored=is_shared)
        return listed_within_limit(passages), document
