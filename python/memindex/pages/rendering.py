"""The one template environment. It escapes every value that a template prints."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from memindex.base.wording import counted, percent, printable, short
from memindex.pages import charts
from memindex.pages.highlighting import masked_name

if TYPE_CHECKING:
    from jinja2 import Environment

POLICY = "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; base-uri 'none'"
"""A page runs no script and loads nothing."""


def render(template: str, /, **values: object) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> "Environment":
    import jinja2  # slow to import, and many runs draw no page

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parents[1]),
        autoescape=True,
        finalize=_visible,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        optimized=False,  # most templates are used once, so compiling is what takes time
        extensions=["jinja2.ext.do"],
    )
    environment.filters.update(
        commas="{:,}".format,
        counted=counted,
        percent=percent,
        short=short,
        interval=lambda edges: " to ".join(map(percent, edges)),
        masked_name=masked_name,
    )
    environment.globals.update(POLICY=POLICY, Series=charts.Series, geometry=charts, zip=zip)
    return environment


def _visible(value: object) -> object:
    """Show control characters as escapes. `{{ text|e }}` keeps them, as a form's field must."""
    if not isinstance(value, str) or hasattr(value, "__html__"):
        return value
    # A page shows a carriage return as a line break, where a terminal would overwrite the line.
    return "\r".join(map(printable, value.split("\r")))
