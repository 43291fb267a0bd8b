"""Corpora as people hold them, read as batches of token ids with their provenance.

`discover` settles how each file is to be read, `split` divides large sources, and `read` yields
the documents. Each format is one module of `formats`.
"""

from memindex.corpus.batch import DocumentBatch
from memindex.corpus.description import Description, describe
from memindex.corpus.discovery import Discovery, Skipped, discover
from memindex.corpus.files import File
from memindex.corpus.options import ReadOptions
from memindex.corpus.reading import read, split
from memindex.corpus.source import Source
from memindex.corpus.vocabularies import check_tokenizers

__all__ = [
    "Description",
    "Discovery",
    "DocumentBatch",
    "File",
    "ReadOptions",
    "Skipped",
    "Source",
    "check_tokenizers",
    "describe",
    "discover",
    "read",
    "split",
]
