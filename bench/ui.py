"""The time from asking `memindex ui` for a page to having all of it."""

import random
from functools import partial
from statistics import median, quantiles
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import memindex
from bench import data
from bench.support import memory
from bench.support.report import Report, options
from bench.support.timing import warm_seconds
from memindex.ui import UiServer

_ANSWER_TOKENS = 450


def main() -> None:
    args = options(__doc__, "full").parse_args()
    corpus = "tiny" if args.quick else args.corpus
    folder, rng, count = (
        data.index_folder(corpus),
        random.Random(args.seed),
        5 if args.quick else 40,
    )
    memory.load(folder)
    index, heldout = memindex.open(folder), data.heldout_file(corpus)
    decode = index.require_tokenizer().decode
    documents = [index.document(rng.randrange(index.info.documents)) for _ in range(count)]

    starts = [rng.randrange(len(document)) for document in documents]
    phrases = [d[at : at + 8].text or "" for d, at in zip(documents, starts, strict=True)]
    wordy = (list(filter(str.isalpha, (d[:2000].text or "").split())) for d in documents)
    words = [rng.choice(own) for own in wordy if own]
    views: dict[str, list[dict[str, object]]] = {
        "a page of results, for a phrase": [
            {"text": t, "view": "phrase"} for t in phrases if t.strip()
        ],
        "a page of results, for a word": [{"text": word} for word in words],
        "a page of results, for a whole word": [{"text": word, "words": 1} for word in words],
        f"an answer of {_ANSWER_TOKENS} tokens, traced": [
            {
                "text": decode(heldout.document(rng.randrange(len(heldout)))[:_ANSWER_TOKENS]),
                "view": "answer",
            }
            for _ in range(count)
        ],
        "a document": [{"document": d.number, "at": len(d) // 2, "length": 9} for d in documents],
    }
    setup = f"{data.describe(corpus)}, warm. Medians of {count}, drawn as the corpus has them."
    with UiServer(index) as server, Report("ui", "The page", setup) as report:

        def fetch(fields: dict[str, object]) -> bytes:
            with build_opener(ProxyHandler({})).open(f"{server.url}&{urlencode(fields)}") as page:
                return page.read()

        for name, asked in views.items():
            times = [warm_seconds(partial(fetch, fields))[0] * 1e3 for fields in asked]
            note = f"90th percentile {quantiles(times, n=10, method='inclusive')[-1]:,.0f}"
            target = 100 if name.startswith("a page") else None
            report.figure(name, median(times), "ms", at_most=target, note=note)


if __name__ == "__main__":
    main()
