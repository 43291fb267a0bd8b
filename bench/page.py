"""Write the saved results into docs/measurements.md, and their headlines into performance.md."""

import math
import re
from html import escape

from bench.sections import SECTIONS
from bench.support.cache import ROOT
from bench.support.peers import VERSIONS
from bench.support.report import Figure, Section, number, saved_sections

PAGE = ROOT / "docs" / "performance.md"
TABLES = ROOT / "docs" / "measurements.md"
CHART = "images/performance.svg"

_TABLES_HEAD = """# Measurements

`python -m bench.page` writes this file. [Performance](performance.md) has the method.
"""
_HEADLINES = {
    # What to call each, and its section and figure.
    "Build from 199 M tokens": ("build-200m", "build from 199 M tokens"),
    "Find every 50-token match in generated text": ("queries-full", "`scan` at 50, generated"),
    "The longest match in 512 tokens": ("queries-full", "one `longest_match` call, generated"),
    "The match length at every token": ("queries-full", "`match_lengths_batch`, generated"),
    "Trace an answer of 450 tokens": ("explore", "the spans of `trace` for 450 tokens"),
    "The n-gram model over 512 tokens": ("explore", "`infinigram` of 512 tokens"),
    "Count a 40-character string": ("strings", "`count` of 40 characters, median"),
}

_LABEL, _PLOT, _ROW = 470, 360, 22


def table(header: list[str], rows: list[list[str]]) -> str:
    """Markdown, without the columns that are empty in every row."""
    kept = [column for column in range(len(header)) if any(row[column] for row in rows)]
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(
        "| " + " | ".join(line[column].replace("|", "\\|") for column in kept) + " |"
        for line in lines
    )


def figure_row(figure: Figure) -> list[str]:
    against = ratio = ""
    if figure.ratio is not None and figure.baseline is not None:
        against, ratio = f"{figure.against}: {number(figure.baseline)}", f"{number(figure.ratio)}×"
    target = figure.target + (", **missed**" if figure.met is False else "")
    return [
        figure.name,
        f"{number(figure.value)} {figure.unit}",
        against,
        ratio,
        target,
        figure.note,
    ]


def section_text(section: Section) -> str:
    header = ["Work", "memindex", "Against", "Times better", "Target", "Note"]
    busy = " **Other programs were running, so the times are rough.**" if section.busy else ""
    return (
        f"{section.setup}\nFrom `{section.command}`, with memindex {section.version} on "
        f"{section.hardware}.{busy}\n\n" + table(header, list(map(figure_row, section.figures)))
    )


def tables_text(sections: list[Section], earlier: str) -> str:
    """A table that was not measured again stays as it is in the `earlier` text."""
    parts = re.split(r"(?m)^## (.*)$", earlier)
    tables = dict(zip(parts[1::2], map(str.strip, parts[2::2]), strict=True))
    tables |= {section.title: section_text(section) for section in sections}

    def place(title: str) -> int:
        module = re.findall(r"python -m bench\.(\w+)", tables[title])[0]
        return [*SECTIONS, module].index(module)

    titles = sorted(tables, key=place)
    return "\n".join([_TABLES_HEAD, *(f"## {title}\n\n{tables[title]}\n" for title in titles)])


def against_peers(sections: list[Section]) -> list[tuple[Section, Figure, float]]:
    """Each piece of work that another index also does, with the ratio to the best of them."""
    best: dict[tuple[str, str], tuple[Section, Figure, float]] = {}
    for section in sections:
        for figure in section.figures:
            if figure.against in VERSIONS and figure.ratio is not None:
                key = section.name, figure.name
                if key not in best or figure.ratio < best[key][2]:
                    best[key] = section, figure, figure.ratio
    return list(best.values())


def chart(compared: list[tuple[Section, Figure, float]]) -> str:
    """A dot for each ratio, on a logarithmic axis, joined to the line where the two are equal."""
    powers = [0.0, 1.0, *(math.log10(ratio) for _, _, ratio in compared)]
    low, high = math.floor(min(powers)), math.ceil(max(powers))

    def x(ratio: float) -> float:
        return round(_LABEL + _PLOT * (math.log10(ratio) - low) / (high - low), 1)

    marks, y, title = [], 46, None
    for section, figure, ratio in compared:
        if section.title != title:
            title, y = section.title, y + _ROW + 6
            marks.append(f'<text x="12" y="{y}" font-weight="bold">{escape(title)}</text>')
        y += _ROW
        label = escape(f"{figure.name.replace('`', '')} ({figure.against})")
        colour = "#1f6feb" if ratio >= 1 else "#cf4a22"
        marks += [
            f'<text x="24" y="{y}">{label}</text>',
            f'<path d="M{x(1)} {y - 4}H{x(ratio)}" stroke="{colour}" stroke-width="3"/>',
            f'<circle cx="{x(ratio)}" cy="{y - 4}" r="5" fill="{colour}"/>',
            f'<text x="{x(max(ratio, 1)) + 10}" y="{y}">{number(ratio)}×</text>',
        ]
    grid = [
        f'<path d="M{x(10**power)} 58V{y + 8}" stroke="{"#ddd" if power else "#555"}"/>'
        f'<text x="{x(10**power)}" y="52" text-anchor="middle">{number(10**power)}×</text>'
        for power in range(low, high + 1)
    ]
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_LABEL + _PLOT + 70} {y + 20}" '
            'font-family="sans-serif" font-size="13" fill="#1f2328">',
            '<rect width="100%" height="100%" fill="#fff"/>',
            '<text x="12" y="26" font-size="16">Times better than the best other index</text>',
            *grid,
            *marks,
            "</svg>\n",
        ]
    )


def headlines_text(sections: list[Section]) -> str:
    rows = []
    for work, (name, wanted) in _HEADLINES.items():
        figures = [f for s in sections if s.name == name for f in s.figures if f.name == wanted]
        if not figures:
            raise SystemExit(f"no result for {wanted}: run `make bench ARGS={name.split('-')[0]}`")
        closest = min(figures, key=lambda figure: figure.ratio or math.inf)
        rows.append([work, *figure_row(closest)[1:4]])
    picture = f"![How many times better memindex is than the best other index]({CHART})"
    return table(["Work", "memindex", "The best peer", "Times better"], rows) + f"\n\n{picture}"


def in_page_order(sections: list[Section]) -> list[Section]:
    places = {module: place for place, module in enumerate(SECTIONS)}
    return sorted(sections, key=lambda s: places.get(s.name.split("-")[0], len(places)))


def main() -> None:
    sections = in_page_order(saved_sections())
    TABLES.write_text(tables_text(sections, TABLES.read_text()))
    print(f"wrote {len(sections)} tables to {TABLES}")
    before, _, after = re.split(r"(?s)(?<=<!-- results -->)(.*)(?=<!-- end -->)", PAGE.read_text())
    PAGE.write_text(f"{before}\n{headlines_text(sections)}\n{after}")
    (PAGE.parent / CHART).write_text(chart(against_peers(sections)))


if __name__ == "__main__":
    main()
