"""The whole page of `memindex check`."""

from memindex.audit.measures.exhibits import Exhibits
from memindex.audit.records import Figures, Summary
from memindex.audit.summary import LOWER_BOUND
from memindex.base.wording import counted, percent
from memindex.index.api import Index
from memindex.index.results import Info
from memindex.ui.markup import figures
from memindex.ui.markup.exhibits import Gallery
from memindex.ui.markup.markup import document, escaped, name, section

_INPUTS_NAMED = 5


def render_report(summary: Summary, exhibits: Exhibits, index: Index) -> str:
    masked = summary["settings"]["masked"]
    lead = (
        f"{counted(summary['generations'], 'generation')} ({counted(summary['tokens'], 'token')}) "
        f"checked for copies of {summary['min_length']} or more tokens "
        f"in {corpus_size(index.info)}."
    )
    body = [
        banner("Memorization report", lead, index.info.caveats),
        _failures(summary),
        figures.headline(summary),
        figures.charts(summary),
        figures.comparison(summary),
        Gallery(index, masked).sections(exhibits),
        figures.documents(summary),
        figures.sources(summary),
        method(summary, summary["inputs"]),
    ]
    return document("Memorization report", "\n".join(body))


def corpus_size(info: Info) -> str:
    return f"a corpus of {counted(info.tokens, 'token')} and {counted(info.documents, 'document')}"


def banner(title: str, lead: str, caveats: list[str]) -> str:
    warnings = "".join(f'<p class="warning">{escaped(text)}</p>' for text in caveats)
    return (
        f'<header class="banner"><p class="brand">memindex</p><h1>{title}</h1>'
        f'<p>{lead}</p><p class="lead">{escaped(LOWER_BOUND)}</p></header>{warnings}'
    )


def method(summary: Figures, inputs: list[str]) -> str:
    """What was measured, on what, and what a reader must know."""
    index, settings = summary["index"], summary["settings"]
    masked, control = settings["masked"], summary["control"]
    chosen = (_setting(key, value) for key, value in settings.items() if value not in (None, []))
    tokenizer = escaped(index["tokenizer"] or "none, so only ids were compared")
    rows = {
        "Memorized": f"A token in a run of {summary['min_length']} or more that occurs anywhere "
        "inside one document of the corpus. Only generated tokens count.",
        "Copied": summary["near"]
        and "A token that is memorized, or in a stretch as long that follows one document apart "
        f"from its whitespace, with an edit similarity of {percent(settings['min_similarity'])} "
        "or more.",
        "Noise": "Tokens that the prompt supplies, and copies that only repeat themselves or "
        "count. A figure leaves these out unless it says otherwise.",
        "Index": f"<code>{escaped(index['fingerprint'])}</code>, "
        + ("<b>incomplete</b>" if index["incomplete"] else "complete"),
        "Tokenizer": tokenizer
        + (", on folded text" if index["fold"] else ", on the text as it is"),
        "Inputs": _names(inputs, masked),
        "Control": _names(control["inputs"] if control else [], masked),
        "Settings": " · ".join(chosen),
        "Notes": "".join(f"<p>{name(note, masked)}</p>" for note in summary["notes"]),
        "Version": f"memindex {escaped(summary['memindex'])}",
    }
    listed = "".join(f"<dt>{key}</dt><dd>{value}</dd>" for key, value in rows.items() if value)
    return section("Method", "", f'<dl class="panel">{listed}</dl>')


def _setting(key: str, value: object) -> str:
    if isinstance(value, bool):
        value = "yes" if value else "no"
    shown = ", ".join(value) if isinstance(value, list) else value
    return f"{key.replace('_', '-')} {escaped(shown)}"


def _names(names: list[str], masked: bool) -> str:
    more = len(names) - _INPUTS_NAMED
    listed = ", ".join(name(text, masked) for text in names[:_INPUTS_NAMED])
    return listed + (f" and {more:,} more" if more > 0 else "")


def _failures(summary: Summary) -> str:
    """What made the command exit with an error."""
    texts = []
    if (gate := summary["gate"]) and gate["tripped"]:
        limit = percent(gate["fail_above"])
        texts.append(f"<b>The gate failed:</b> more than {limit} of tokens are copied.")
    if rows := summary["unreadable_rows"]:
        texts.append(f"{counted(rows, 'row')} could not be read: see the notes below.")
    return "".join(f'<p class="warning">{text}</p>' for text in texts)
