"""Corpora as people hold them, read as batches of token ids with their provenance.

`discover` settles how each file is to be read, `split` divides large sources, and `read` yields
the documents. Each folder uses only those below it:

    formats      one module for each format: it recognizes its files and gives them a `Layout`
    examining    claiming the files of a folder, and what their first rows show
    records      rows with named fields; `ids` is the same for bare arrays
"""

from memindex.corpus.batch import DocumentBatch
from memindex.corpus.description import Description, describe
from memindex.corpus.discovery import Discovery, discover
from memindex.corpus.options import ReadOptions
from memindex.corpus.outcomes import Skip, Skipped
from memindex.corpus.reading import read, split
from memindex.corpus.source import Evidence, Source
from memindex.corpus.tokenizers import check_ids, check_tokenizers

__all__ = [
    "Description",
    "Discovery",
    "DocumentBatch",
    "Evidence",
    "ReadOptions",
    "Skip",
    "Skipped",
    "Source",
    "check_ids",
    "check_tokenizers",
    "describe",
    "discover",
    "read",
    "split",
]
