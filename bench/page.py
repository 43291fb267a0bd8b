"""Write the saved results into docs/performance.md, between its markers, and draw its chart."""

import math
import re
from html import escape

from bench.sections import SECTIONS
from bench.support.cache import ROOT
from bench.support.peers import VERSIONS
from bench.support.report import Figure, Section, number, saved_sections

PAGE = ROOT / "docs" / "performance.md"
CHART = "images/performance.svg"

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


def section_text(section: Section, usual_hardware: str) -> str:
    header = ["Work", "memindex", "Against", "Times better", "Target", "Note"]
    hardware = "" if section.hardware == usual_hardware else f" on {section.hardware}"
    busy = " **Other programs were running, so the times are rough.**" if section.busy else ""
    return (
        f"### {section.title}\n\n{section.setup}\nFrom `{section.command}`{hardware}.{busy}\n\n"
        + table(header, list(map(figure_row, section.figures)))
    )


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


def _is_another_tool(against: str | None) -> bool:
    """One of the three indexes, or a library named with its version: not another setting."""
    return against in VERSIONS or bool(re.match(r"\S+ \d+\.\d", against or ""))


def results_text(sections: list[Section]) -> str:
    hardware = sections[0].hardware
    behind = [
        f"- {figure.against} on {figure.name} ({section.title})"
        for section in sections
        for figure in section.figures
        if _is_another_tool(figure.against) and figure.ratio is not None and figure.ratio < 1
    ]
    parts = [
        f"Measured on {hardware}.",
        f"![How many times better memindex is than the best other index at each job]({CHART})",
        "\n".join(["A peer is ahead in these rows:\n", *behind])
        if behind
        else "No peer is ahead in any row below.",
        *(section_text(section, hardware) for section in sections),
    ]
    return "\n\n".join(parts)


def in_page_order(sections: list[Section]) -> list[Section]:
    places = {module: place for place, module in enumerate(SECTIONS)}
    return sorted(sections, key=lambda s: places.get(s.name.split("-")[0], len(places)))


def main() -> None:
    if not (sections := in_page_order(saved_sections())):
        raise SystemExit("no saved results: run `make bench` first")
    before, _, after = re.split(r"(?s)(?<=<!-- results -->)(.*)(?=<!-- end -->)", PAGE.read_text())
    PAGE.write_text(f"{before}\n{results_text(sections)}\n{after}")
    (PAGE.parent / CHART).parent.mkdir(exist_ok=True)
    (PAGE.parent / CHART).write_text(chart(against_peers(sections)))
    print(f"wrote {len(sections)} tables to {PAGE}")


if __name__ == "__main__":
    main()
