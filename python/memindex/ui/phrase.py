"""A phrase: how often it occurs, in which files, and its places, page by page."""

import glob
from itertools import groupby, islice, takewhile
from typing import Any

from memindex.index.api import Index
from memindex.index.results import Snippet
from memindex.index.strings import StringOptions
from memindex.pages.excerpts import Excerpt
from memindex.ui.form import Form
from memindex.ui.sources import Source

DOCUMENTS_PER_PAGE = 10
_PLACES_PER_DOCUMENT = 3
_PLACES_PER_PAGE = 20
"""When one document is listed alone."""
_FILES_SHOWN = 12


def phrase_view(index: Index, form: Form) -> dict[str, Any]:
    skip, limit = (form.page - 1) * DOCUMENTS_PER_PAGE, DOCUMENTS_PER_PAGE
    first, stop = 0, _PLACES_PER_DOCUMENT
    if form.only:
        skip, limit = form.only - 1, 1
        first, stop = (form.page - 1) * _PLACES_PER_PAGE, form.page * _PLACES_PER_PAGE
    found = index.search(
        [_sought(index, form), *form.also],
        form.without,
        within=form.within,
        source=form.source or None,
        skip=skip,
        limit=limit,
        snippets=stop + 1,  # the last only tells whether there are more
        by_source=True,
        **_options(form),
    )

    documents = []
    for rank, (_, own) in enumerate(groupby(found.snippets, lambda s: s.document), skip + 1):
        snippets = list(own)
        shown = snippets[first:stop] if form.only else _varied(snippets)
        excerpts = Excerpt.all_of_corpus(index, shown, [snippet.length for snippet in shown])
        places = [
            Source(s, s.length, excerpt.narrowed(s.match).pieces("copy", not form.unmask))
            for s, excerpt in zip(shown, excerpts, strict=True)
        ]
        if places:
            documents.append(
                {"rank": rank, "places": places, "has_more": len(snippets) > max(stop, len(shown))}
            )
    files = islice(found.sources.items(), _FILES_SHOWN)
    # The folders that all the files lie in are left out of their names.
    folders = zip(*(path.split("/")[:-1] for path in found.sources), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, folders)))
    return {
        "occurrences": occurrences(index, form),
        "found": found,
        "documents": documents,
        "pages": -(-found.total // DOCUMENTS_PER_PAGE),
        "files": [(path.split("/", shared)[-1], glob.escape(path), n) for path, n in files],
    }


def occurrences(index: Index, form: Form) -> int:
    """Of the text and its alternatives, in the whole corpus."""
    return int(index.count_batch(_sought(index, form), **_options(form)).sum())


def _options(form: Form) -> StringOptions:
    return StringOptions(words=form.words, ignore_case=form.ignore_case)


def _sought(index: Index, form: Form) -> list[str]:
    # A browser sends every line break as CRLF, so which kind was pasted is not known.
    plain = form.text.replace("\r\n", "\n").strip("\n")
    texts = [plain, plain.replace("\n", "\r\n"), *form.either]
    spellings = index.spellings(dict.fromkeys(texts), **_options(form))
    return list({text.lower() if form.ignore_case else text: text for text in spellings}.values())


def _varied(snippets: list[Snippet]) -> list[Snippet]:
    """A few places in a document, with one for each term that it has."""
    firsts = {snippet.match.lower(): snippet for snippet in reversed(snippets)}.values()
    others = [snippet for snippet in snippets if snippet not in firsts]
    return sorted(
        [*firsts, *others[: max(0, _PLACES_PER_DOCUMENT - len(firsts))]], key=snippets.index
    )
