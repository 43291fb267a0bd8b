"""Corpora as people hold them, read as batches of token ids with their provenance.

`discover` settles how each file is to be read, `split` divides large sources, and `read` yields
the documents. Each format is one module of `formats`, built on the layers below it:

    formats      one module for each layout: claim its files, read them, say where to cut
    examining    claiming files, and what their first rows show
    records      JSON, CSV and tables, and their fields; `ids` is the same for bare arrays
    files        paths, URLs, folders, compression
"""

from memindex.corpus.batch import DocumentBatch
from memindex.corpus.description import Description, describe
from memindex.corpus.discovery import Discovery, Skipped, discover
from memindex.corpus.ids.vocabularies import check_tokenizers
from memindex.corpus.options import ReadOptions
from memindex.corpus.reading import read, split
from memindex.corpus.source import Source
from memindex.files import File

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
