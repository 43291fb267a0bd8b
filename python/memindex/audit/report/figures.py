"""The parts of the page that show a summary's numbers."""

from typing import Any

from memindex.audit.report.charts import Series, bar_chart, line_chart, strip, whisker
from memindex.audit.report.markup import name, percent, section, short, table
from memindex.audit.summary import Summary
from memindex.base.wording import counted

_GROUP_COLOURS = ("copy", "near", "third", "fourth", "fifth")
_GROUPS_LISTED = 100
_SOURCES_LISTED = 10


def tile(title: str, value: str, *lines: str, kind: str = "") -> str:
    details = "".join(f"<p>{line}</p>" for line in lines)
    return f'<div class="panel tile {kind}"><h3>{title}</h3><strong>{value}</strong>{details}</div>'


def headline(summary: Summary) -> str:
    kept, spans = summary["filtered"], summary["spans"]
    tiles = [
        tile(
            "Tokens memorized",
            percent(kept["token_share"]),
            f"95% interval {_interval(kept['token_share_interval'])}",
            f"Raw, with noise: <b>{percent(summary['token_share'])}</b>",
            kind="main",
        ),
        tile(
            "Generations with a copy",
            percent(kept["generation_share"]),
            f"{kept['memorized_generations']:,} of {summary['generations']:,}",
            f"Raw: <b>{percent(summary['generation_share'])}</b>",
        ),
        tile(
            f"Unique {summary['min_length']}-grams",
            f"{kept['unique_ngrams']:,}",
            f"About {short(kept['extrapolated_ngrams'])} at 10× the sample",
            f"Raw: <b>{summary['unique_ngrams']:,}</b>",
        ),
        documents_tile(summary),
    ]
    facts = []
    if (gate := summary["gate"]) and not gate["tripped"]:
        facts.append(f"<b>Gate</b> passed: no more than {percent(gate['fail_above'])} of tokens")
    if near := summary["near"]:
        facts.append(
            f"<b>Near copies</b> {near['copies']:,} in {counted(near['generations'], 'generation')}"
            f", adding {counted(near['tokens_outside_spans'], 'token')}"
        )
    if (brief := summary["short"])["generations"]:
        facts.append(
            f"<b>Shorter than {summary['min_length']} tokens</b> {brief['generations']:,}, "
            f"of which {brief['found']:,} found whole"
        )
    if flagged := [f"{kind} in {counted(n, 'span')}" for kind, n in spans["flagged"].items() if n]:
        state = "masked" if summary["settings"]["masked"] else "not masked"
        facts.append(f"<b>Sensitive text</b> {', '.join(flagged)} ({state} here)")
    listed = "".join(f"<li>{fact}</li>" for fact in facts)
    return f'<div class="tiles">{"".join(tiles)}</div><ul class="facts">{listed}</ul>'


def documents_tile(summary: Summary) -> str:
    longest = max((span["length"] for span in summary["longest"]), default=0)
    return tile(
        "Source documents",
        f"{summary['documents_hit']:,}",
        f"In {counted(summary['sources_hit'], 'corpus file')}",
        f"Longest copy: <b>{counted(longest, 'token')}</b>",
    )


def charts(summary: Summary) -> str:
    return f'<div class="charts">{_growth(summary)}{_novelty(summary)}{_lengths(summary)}</div>'


def _growth(summary: Summary) -> str:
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


def _novelty(summary: Summary) -> str:
    if not (whole := summary["novelty"]):
        return ""
    curves = [("generations", "copy", whole)]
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


def _lengths(summary: Summary) -> str:
    spans = summary["spans"]
    if not (bins := spans["lengths"]):
        return ""
    return bar_chart(
        "Span lengths",
        f"{counted(spans['total'], 'span')}: {spans['memorized']:,} memorized, "
        f"{spans['prompt_echo']:,} prompt echo and {spans['low_entropy']:,} low-entropy.",
        "tokens",
        [f"{short(row['from'])}+" for row in bins],
        [
            Series("memorized", "copy", [row["memorized"] for row in bins]),
            Series("noise", "noise", [row["prompt_echo"] + row["low_entropy"] for row in bins]),
        ],
    )


def comparison(summary: Summary) -> str:
    """The groups and the control, side by side."""
    groups, control = summary["groups"], summary["control"]
    if not groups and not control:
        return ""
    ranked = sorted(groups, key=lambda group: -group["filtered"]["token_share"])[:_GROUPS_LISTED]
    rows = [(_name(summary, group["name"]), group) for group in ranked] or [
        ("Generations", summary)
    ]
    if control:
        rows.append(("<i>Control</i>", control))
    most = max(figures["filtered"]["token_share_interval"][1] for _, figures in rows)
    ratios = {"over_control": "× control"} if control else {}
    if len(groups) > 1:
        ratios = {"over_baseline": f"× {_name(summary, summary['baseline'])}"} | ratios

    def cells(label: str, figures: Summary) -> list[str]:
        kept = figures["filtered"]
        share, (low, high) = kept["token_share"], kept["token_share_interval"]
        return [
            f"{label}<small>{counted(figures['generations'], 'generation')}</small>",
            whisker(share, low, high, most, "noise" if figures is control else "copy"),
            f"<b>{percent(share)}</b><small>{_interval([low, high])}</small>",
            percent(figures["token_share"]),
            f"{kept['unique_ngrams']:,}",
            *(_ratio(figures.get(key)) for key in ratios),
        ]

    head = ["", "", "Tokens memorized", "Raw", f"Unique {summary['min_length']}-grams"]
    lead = "With 95% intervals, from resampling whole generations."
    if len(ranked) < len(groups):
        lead += f" These are the highest {len(ranked)} of {len(groups):,} groups."
    return section("Comparison", lead, table([*head, *ratios.values()], (cells(*r) for r in rows)))


def documents(summary: Summary) -> str:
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


def sources(summary: Summary) -> str:
    keys = "documents", "extracted_tokens", "spans", "span_tokens"
    rows = [
        [_name(summary, row["source"]), *(f"{row[key]:,}" for key in keys)]
        for row in summary["sources"][:_SOURCES_LISTED]
    ]
    lead = "By the corpus file that a copy was traced to." + _of(rows, summary["sources_hit"])
    head = ["File", "Documents", "Their tokens that came out", "Spans", "Tokens in spans"]
    return section("Sources", lead, table(head, rows))


def _document(summary: Summary, row: dict[str, Any]) -> str:
    file = _name(summary, row["source"].rpartition("/")[2])
    if row["id"] is None:
        return f"{file}<small>row {row['row']}, document {row['document']}</small>"
    return f"{_name(summary, row['id'])}<small>{file}, row {row['row']}</small>"


def _of(listed: list[Any], total: int) -> str:
    return f" The first {len(listed)} of {total:,}." if len(listed) < total else ""


def _name(summary: Summary, text: str) -> str:
    return name(text, summary["settings"]["masked"], 56)


def _interval(edges: list[float]) -> str:
    return " to ".join(map(percent, edges))


def _ratio(compared: dict[str, Any] | None) -> str:
    if not compared:
        return ""
    low, high = ("∞" if edge is None else short(edge) for edge in compared["interval"])
    if compared["ratio"] is None:  # the other has no copy, so only a lower bound is known
        return f"over {low}×" if compared["interval"][0] else "–"
    return f"<b>{short(compared['ratio'])}×</b><small>{low} to {high}</small>"
