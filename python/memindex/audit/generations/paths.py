"""The paths that name fields: following one, and suggesting those that would work."""

import shlex
from collections.abc import Iterable, Iterator
from typing import Any

from memindex.audit.generations.cells import is_ids, unpacked
from memindex.audit.generations.messages import is_by_model, is_conversation, shown_text
from memindex.audit.generations.parts import (
    AmbiguousError,
    Found,
    Record,
    UnreadableError,
    inside,
    is_record,
)
from memindex.base.losses import Reason
from memindex.files.records.fields import LONGEST_NAME, MISSING, listed, look_up


def follow(value: Any, path: str) -> Iterator[tuple[Any, list[Record]]]:
    """Each value at a path, with the records around it. A name leads into all of a list."""
    if isinstance(value, list) and not path.partition(".")[0].isdecimal():
        for inner in value:
            yield from follow(inner, path)
        return
    around = [value] if is_record(value) else []
    # The name of a field may have dots of its own.
    for end in [*(at for at, mark in enumerate(path) if mark == "."), len(path)]:
        head = path[:end]
        if "." in head and not (around and head in value):
            continue
        if (inner := look_up(value, head)) is MISSING:
            continue
        if end == len(path):
            yield inner, around
        else:
            for found, others in follow(unpacked(inner), path[end + 1 :]):
                yield found, around + others


def text_paths(value: Any, path: str = "") -> list[str]:
    """The fields that the user could name, those with the most text first."""
    sizes: dict[str, int] = {}

    def visit(value: Any, path: str) -> None:
        if isinstance(value, str) or (is_conversation(value) and any(map(is_by_model, value))):
            sizes[path] = sizes.get(path, 0) + len(shown_text(value))
        elif is_ids(value):
            sizes.setdefault(path, 0)
        elif is_record(value):
            for key, inner in value.items():
                visit(inner, inside(path, key))
        elif isinstance(value, list) and not is_conversation(value):
            for inner in value:
                visit(inner, path)

    visit(value, path)
    return sorted(sizes, key=lambda path: -sizes[path])[:10]


def options(paths: Iterable[str], between: str = ", ", flag: str = "--field") -> str:
    """As they are typed. A long name is not shown, since it is likely to be someone's text."""
    shown = (path for path in paths if len(path) <= LONGEST_NAME)
    return (
        between.join(f"{flag} {shlex.quote(path)}" for path in shown) or f"its fields with {flag}"
    )


def no_usual_field(record: Record, path: str) -> UnreadableError:
    paths = text_paths(record, path)
    advice = f"name one of {options(paths)}" if paths else f"it has {listed(record)}"
    return UnreadableError(f"it has no usual field: {advice}", Reason.MISSING_FIELD)


def refuse_unread(found: Found, offer_prompt: bool) -> None:
    """Long text that is neither scored nor a prompt may be a copy that would go unseen."""
    if not (unread := found.unread_text()):
        return
    read = [path for path in found.paths if path]
    advice = [f"If the model wrote it, pass {options([*read, *unread], ' ')}"]
    if read and len(unread) == 1 and offer_prompt:
        advice.append(f"if the model was given it, {options(unread, flag='--prompt-field')}")
    if read:
        advice.append(f"to leave it out, {options(read, ' ')}")
    raise AmbiguousError(
        f"it has long text in {listed(unread)}, which is not a usual field for output or for "
        f"a prompt. {'; '.join(advice)}"
    )
