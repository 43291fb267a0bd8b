"""The page of `memindex contamination`."""

from collections import defaultdict
from string import punctuation, whitespace

from memindex.contamination.benchmarks import Benchmarks
from memindex.contamination.findings import Findings, ItemRecord, Summary
from memindex.pages import render
from memindex.pages.highlighting import differences, highlighted

_ITEMS_SHOWN = 300
_FEWEST_FOR_A_BENCHMARK = 3
_LONGEST_TEXT = 2000


def render_report(
    summary: Summary, items: list[ItemRecord], findings: Findings, benchmarks: Benchmarks
) -> str:
    found = defaultdict(list)
    for number in sorted(findings.copies):
        found[items[number]["benchmark"]].append(number)
    most = max(_FEWEST_FOR_A_BENCHMARK, _ITEMS_SHOWN // max(1, len(found)))
    shown = defaultdict(list)
    for name, numbers in found.items():
        for number in numbers[:most]:
            copies = findings.copies[number]
            question = benchmarks.sought[copies.sought][1].question[:_LONGEST_TEXT]
            texts = question, copies.excerpt
            words = question.rstrip(punctuation + whitespace)  # a copy ends at its last letter
            marks = differences(words, copies.excerpt) if copies.quality[1] < 1 else ([], [])
            sides = [highlighted(*side, masked=True) for side in zip(texts, marks, strict=True)]
            shown[name].append((items[number], *sides))
    return render("contamination/report.html", summary=summary, shown=shown)
