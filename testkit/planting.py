"""The forms in which a question turns up on the web, for planting it in a corpus."""

import html
import json
import random
import re
import textwrap
from collections.abc import Callable

Form = Callable[[str, random.Random], str]


def _word_changed(question: str, chance: random.Random) -> str:
    words = question.split(" ")
    words[chance.randrange(len(words))] = chance.choice(["quickly", "Morgan", "17", "the"])
    return " ".join(words)


def _in_html(question: str, chance: random.Random) -> str:
    tags = "{}", "{}", "<b>{}</b>", '<a href="/wiki/page?id=12" class="link">{}</a>'
    words = (chance.choice(tags).format(html.escape(word)) for word in question.split())
    return f'<div class="question"><p>{"&nbsp;".join(words)}</p></div>'


FORMS: dict[str, Form] = {
    "verbatim": lambda question, _: question,
    "in upper case": lambda question, _: question.upper(),
    "without punctuation": lambda question, _: re.sub(r"[^\w\s]", "", question),
    "wrapped and quoted": lambda question, _: textwrap.indent(textwrap.fill(question, 40), "> "),
    "in HTML": _in_html,
    "in LaTeX": lambda question, _: re.sub(r"\d+", r"$\\mathbf{\g<0>}$", question),
    "as JSON": lambda question, _: json.dumps({"question": textwrap.fill(question, 30)}),
    "with a word changed": _word_changed,
}
