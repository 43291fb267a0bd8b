"""The parts of the page that show a summary's numbers."""

from collections.abc import Iterator, Sized
from itertools import compress

from memindex.audit.records import (
    DocumentRow,
    Figures,
    Novelty,
    Population,
    Ratio,
    SourceRow,
    Summary,
)
from memindex.base.wording import counted, percent
from memindex.ui.markup.charts import Series, bar_chart, line_chart, strip, whisker
from memindex.ui.markup.markup import name, section, short, table

_GROUP_COLOURS = ("copy", "near", "third", "fourth", "fifth")
_GROUPS_LISTED = 100
_SOURCES_LISTED = 10


def tile(title: str, value: str, *lines: str, kind: str = "") -> str:
    details = "".join(f"<p>{line}</p>" for line in lines)
    return f'<div class="panel tile {kind}"><h3>{title}</h3><strong>{value}</strong>{details}</div>'


def share_tiles(summary: Figures, *, intervals: bool) -> list[str]:
    """The share of tokens in any copy, unless only exact ones were sought, and in exact ones."""
    kept, near = summary["filtered"], summary["near"]

    def share(title: str, tokens: int, interval: list[float], line: str, kind: str) -> str:
        if not (total := kept["eligible_tokens"]):
            return tile(title, "–", f"No text has {summary['min_length']} tokens", kind=kind)
        extent = f"95% interval {_interval(interval)}" if intervals else f"{tokens:,} of {total:,}"
        return tile(title, percent(tokens / total), extent, line, kind=kind)

    raw = f"Exact only. With noise: <b>{percent(summary['token_share'])}</b>"
    exact = "Tokens memorized", kept["memorized_tokens"], kept["token_share_interval"], raw
    if near is None:
        return [share(*exact, "main")]
    line = "Exact and near copies"
    if near["sampled"]:
        line = f"<b>Estimated:</b> near copies from a {percent(near['searched_share'])} sample"
    copied = "Tokens copied", kept["copied_tokens"], kept["copied_token_share_interval"], line
    return [share(*copied, "main"), share(*exact, "")]


def headline(summary: Summary) -> str:
    kept = summary["filtered"]
    tiles = [
        *share_tiles(summary, intervals=True),
        tile(
            "Generations with a copy",
            percent(kept["copied_generation_share"]) if kept["eligible_generations"] else "–",
            f"{kept['copied_generations']:,} of {kept['eligible_generations']:,}",
            f"Exact: <b>{kept['memorized_generations']:,}</b>. "
            f"With noise: <b>{summary['memorized_generations']:,}</b>",
        ),
        tile(
            f"Unique {summary['min_length']}-grams",
            f"{kept['unique_ngrams']:,}",
            f"About {short(kept['extrapolated_ngrams'])} in a 10× sample",
            f"With noise: <b>{summary['unique_ngrams']:,}</b>",
        ),
        documents_tile(summary),
    ]
    facts = list(side_facts(summary))
    if (gate := summary["gate"]) and not gate["tripped"]:
        facts.insert(0, ("gate", f"passed: no more than {percent(gate['fail_above'])} of tokens"))
    listed = "".join(f"<li><b>{key.capitalize()}</b> {fact}</li>" for key, fact in facts)
    return f'<div class="tiles">{"".join(tiles)}</div><ul class="facts">{listed}</ul>'


def side_facts(summary: Summary) -> Iterator[tuple[str, str]]:
    """What stands beside the main figures, on the page and in a terminal. It has no user's text."""
    account = summary["account"]
    for outcome, answers in ("withheld", account["withheld"]), ("failed", account["failed"]):
        if answers:
            yield f"answers {outcome}", f"{answers:,}; not counted as clean"
    if files := account["files"]["left_out"]:
        yield "files left out", f"{files:,}"
    if (near := summary["near"]) and near["copies"]:
        where = f"{near['copies']:,} in {counted(near['generations'], 'generation')}"
        yield "near copies", f"{where}, adding {counted(near['tokens_outside_spans'], 'token')}"
    if (brief := summary["short"])["generations"]:
        found = f"{brief['generations']:,}, of which {brief['found']:,} found whole"
        yield f"shorter than {summary['min_length']} tokens", f"{found}; not in the rates"
    if set(parts := summary["parts"]) != {"answer"}:
        for kind, part in parts.items():
            tokens = f"{part['copied_tokens']:,} of {counted(part['tokens'], 'token')} copied"
            yield f"{kind.replace('_', ' ')} parts", f"{part['generations']:,}, with {tokens}"
    flagged = summary["spans"]["flagged"]
    if kinds := [f"{kind} in {counted(n, 'span')}" for kind, n in flagged.items() if n]:
        yield "sensitive text", ", ".join(kinds)


def documents_tile(summary: Figures) -> str:
    longest = max((span["length"] for span in summary["longest"]), default=0)
    return tile(
        "Source documents",
        f"{summary['documents_hit']:,}",
        f"In {counted(summary['sources_hit'], 'corpus file')}",
        f"Longest exact: <b>{counted(longest, 'token')}</b>" if longest else "No exact copy",
    )


def charts(summary: Figures) -> str:
    return f'<div class="charts">{_growth(summary)}{_novelty(summary)}{_lengths(summary)}</div>'


def _growth(summary: Figures) -> str:
    if not summary["unique_ngrams"]:
        return ""
    growth = summary["growth"]
    places = [0, *growth["tokens"]]
    return line_chart(
        f"Unique {summary['min_length']}-grams found",
        "In the order of the input. While it climbs, more sampling finds more.",
        "tokens generated",
        [
            Series("filtered", "copy", [0, *growth["filtered"]], places),
            Series("raw", "noise", [0, *growth["unique_ngrams"]], places),
        ],
    )


def _novelty(summary: Figures) -> str:
    if not (whole := summary["novelty"]):
        return ""
    curves: list[tuple[str, str, Novelty | None]] = [("generations", "copy", whole)]
    if 1 < len(groups := summary["groups"]) <= len(_GROUP_COLOURS):
        pairs = zip(groups, _GROUP_COLOURS, strict=False)
        curves = [(_name(summary, g["name"]), colour, g["novelty"]) for g, colour in pairs]
    if summary["control"]:
        curves.append(("control", "noise", summary["control"]["novelty"]))
    extent = "all" if whole["sample_tokens"] == summary["tokens"] else "a random sample of"
    return line_chart(
        "Novel n-grams",
        f"The share not in the corpus, in {extent} {whole['sample_tokens']:,} tokens "
        f"from {counted(whole['sample_generations'], 'generation')}.",
        "n, in tokens",
        [Series(label, colour, c["novel_share"], c["n"]) for label, colour, c in curves if c],
        logarithmic=True,
        shares=True,
    )


def _lengths(summary: Figures) -> str:
    spans = summary["spans"]
    if not (bins := spans["lengths"]):
        return ""
    return bar_chart(
        "Exact span lengths",
        f"{counted(spans['total'], 'span')}: {spans['memorized']:,} memorized, "
        f"{spans['prompt_echo']:,} prompt echo and {spans['low_entropy']:,} low-entropy.",
        "tokens",
        [f"{short(row['from'])}+" for row in bins],
        [
            Series("memorized", "copy", [row["memorized"] for row in bins]),
            Series("noise", "noise", [row["prompt_echo"] + row["low_entropy"] for row in bins]),
        ],
    )


def comparison(summary: Figures) -> str:
    """The groups and the control, side by side."""
    groups, control = summary["groups"], summary["control"]
    if not groups and not control:
        return ""
    ranked = sorted(groups, key=lambda g: -g["filtered"]["copied_token_share"])[:_GROUPS_LISTED]
    rows: list[tuple[str, Population, list[Ratio | None]]] = [
        (_name(summary, g["name"]), g, [g["over_baseline"], g["over_control"]]) for g in ranked
    ] or [("Generations", summary, [None, summary["over_control"]])]
    if control:
        rows.append(("<i>Control</i>", control, [None, None]))
    most = max(figures["filtered"]["copied_token_share_interval"][1] for _, figures, _ in rows)

    def cells(label: str, figures: Population, ratios: list[Ratio | None]) -> list[str]:
        kept = figures["filtered"]
        share, (low, high) = kept["copied_token_share"], kept["copied_token_share_interval"]
        return [
            f"{label}<small>{counted(figures['generations'], 'generation')}</small>",
            whisker(share, low, high, most, "noise" if figures is control else "copy"),
            f"<b>{percent(share)}</b><small>{_interval([low, high])}</small>"
            if kept["eligible_tokens"]
            else "all too short",
            percent(kept["token_share"]),
            percent(figures["token_share"]),
            f"{kept['unique_ngrams']:,}",
            *map(_ratio, ratios),
        ]

    head = ["", "", "Tokens copied", "Exact", "With noise", f"Unique {summary['min_length']}-grams"]
    head += [f"× {_name(summary, summary['baseline'] or '')}", "× control"]
    shown = [True, True, True, bool(summary["near"]), True, True, len(groups) > 1, bool(control)]
    lead = "With 95% intervals, from resampling whole generations."
    if len(ranked) < len(groups):
        lead += f" These are the highest {len(ranked)} of {len(groups):,} groups."
    body = (list(compress(cells(*row), shown)) for row in rows)
    return section("Comparison", lead, table(list(compress(head, shown)), body))


def documents(summary: Figures) -> str:
    rows = [
        [
            _document(summary, row),
            strip(row["ranges"], row["tokens"]),
            f"<b>{percent(row['share'])}</b>",
            f"{row['extracted_tokens']:,} of {row['tokens']:,}",
            f"{row['generations']:,}",
        ]
        for row in summary["documents"]
    ]
    lead = "How much of each document came out, and where." + _of(rows, summary["documents_hit"])
    head = ["Document", "From start to end", "Share", "Tokens", "Generations"]
    return section("Documents that came out", lead, table(head, rows))


def sources(summary: Figures) -> str:
    def cells(row: SourceRow) -> list[str]:
        numbers = row["documents"], row["extracted_tokens"], row["spans"], row["span_tokens"]
        return [_name(summary, row["source"]), *(f"{number:,}" for number in numbers)]

    rows = list(map(cells, summary["sources"][:_SOURCES_LISTED]))
    lead = "By the corpus file that a copy was traced to." + _of(rows, summary["sources_hit"])
    head = ["File", "Documents", "Their tokens that came out", "Copies", "Tokens in copies"]
    return section("Sources", lead, table(head, rows))


def _document(summary: Figures, row: DocumentRow) -> str:
    file = _name(summary, row["source"].rpartition("/")[2])
    if row["id"] is None:
        return f"{file}<small>row {row['row']}, document {row['document']}</small>"
    return f"{_name(summary, row['id'])}<small>{file}, row {row['row']}</small>"


def _of(listed: Sized, total: int) -> str:
    return f" The first {len(listed)} of {total:,}." if len(listed) < total else ""


def _name(summary: Figures, text: str) -> str:
    return name(text, summary["settings"]["masked"], 56)


def _interval(edges: list[float]) -> str:
    return " to ".join(map(percent, edges))


def _ratio(compared: Ratio | None) -> str:
    if not compared:
        return ""
    low, high = ("∞" if edge is None else short(edge) for edge in compared["interval"])
    if compared["ratio"] is None:  # the other has no copy, so only a lower bound is known
        return f"over {low}×" if compared["interval"][0] else "–"
    return f"<b>{short(compared['ratio'])}×</b><small>{low} to {high}</small>"
