"""How numbers and other people's text are put into messages, on a terminal or a page."""

import re

# Controls that a terminal would obey, text-direction overrides, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text, with what would act on its surroundings shown as escapes."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(share: float) -> str:
    """Three figures, so that a small share never reads as none."""
    if share >= 0.9995:
        return "100%" if share == 1 else ">99.9%"
    return f"{float(f'{share * 100:.3g}'):.10f}".rstrip("0").rstrip(".") + "%"


def format_size(size: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if size < 1024:
            return f"{size:.0f} {unit}" if unit == "B" else f"{size:.1f} {unit}"
        size /= 1024
    return f"{size:,.1f} TiB"


def short(number: float) -> str:
    """Three figures and a prefix, as in `1.25 M`."""
    for size, suffix in (1e12, " T"), (1e9, " G"), (1e6, " M"), (1e3, " k"):
        if number >= size * 0.9995:
            return f"{number / size:.3g}{suffix}"
    return f"{number:.3g}"
