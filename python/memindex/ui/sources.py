"""A place in the corpus, as the views list it."""

from typing import NamedTuple

from memindex.pages.excerpts import Place
from memindex.pages.highlighting import Piece


class Source(NamedTuple):
    place: Place
    length: int
    pieces: list[Piece]
