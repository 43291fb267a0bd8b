"""The facts that the page and the terminal word alike."""

from collections.abc import Iterator

from memindex.audit.records import CurvePoint, Curves, Summary
from memindex.base.wording import counted, percent, short


def curve_facts(curves: Curves) -> Iterator[tuple[str, str]]:
    """For a terminal, below the number of hits: their classes, and each curve of several points."""

    def share(point: CurvePoint) -> str:
        count = f"{point['hits']:,} of {point['passages']:,}"
        return count if point["share"] is None else f"{count}, {percent(point['share'])}"

    if any(curves["classes"].values()):
        yield "  by class", ", ".join(f"{n:,} {name}" for name, n in curves["classes"].items())
    if len(points := curves["by_prompt_length"]) > 1:
        yield from ((f"  after {counted(p['at'], 'token')}", share(p)) for p in points)
    if len(points := curves["by_duplicates"]) > 1:
        for p in points:
            yield "  seen " + (f"{short(p['at'])}+ times" if p["at"] > 1 else "once"), share(p)


def side_facts(summary: Summary) -> Iterator[tuple[str, str]]:
    """What stands beside the main figures, on the page and in a terminal. It has no user's text."""
    account = summary["account"]
    for outcome, answers in ("withheld", account["withheld"]), ("failed", account["failed"]):
        if answers:
            yield f"answers {outcome}", f"{answers:,}; not counted as clean"
    if recited := account["recitation"]:
        yield "withheld as recitation", f"{recited:,} of those; evidence of copying, in no rate"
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
