"""The prompts of an OpenAI batch, which are in its input file and not in its output."""

import sqlite3
from collections.abc import Iterable, Mapping

from memindex.audit.generations.conversations import text_of
from memindex.errors import InputError
from memindex.files import File
from memindex.files.records import records
from memindex.files.records.fields import look_up

_FIELDS = ("instructions", "messages", "input", "prompt")


class Requests:
    """Prompts by `custom_id`, kept on disk, since the answers come in any order."""

    def __init__(self, files: Iterable[File]) -> None:
        self._table = sqlite3.connect("")
        self._table.execute("CREATE TABLE prompts (id TEXT, prompt TEXT)")
        self._table.execute("CREATE INDEX by_id ON prompts (id)")
        for file in files:
            for row, request in records(file):
                body = look_up(request, "body")
                if not isinstance(body, Mapping) or "custom_id" not in request:
                    raise InputError(
                        f"{file.name}, row {row} (counting from 0) is not a request of a batch, "
                        "which has `custom_id` and `body`"
                    )
                prompt = "\n".join(text_of(body[key]) for key in _FIELDS if key in body)
                values = str(request["custom_id"]), prompt
                self._table.execute("INSERT INTO prompts VALUES (?, ?)", values)

    def prompts(self, name: object) -> list[str]:
        """Those of that id. Several only if batches reuse it."""
        rows = self._table.execute("SELECT prompt FROM prompts WHERE id = ?", (str(name),))
        return [prompt for (prompt,) in rows]

    def close(self) -> None:
        self._table.close()
