"""Prompts that were saved apart from their answers: a batch's, or a benchmark's questions."""

import sqlite3
from collections.abc import Iterable

from memindex.audit.generations.layout import Layout
from memindex.audit.generations.messages import shown_text
from memindex.audit.generations.parts import is_record
from memindex.audit.generations.shapes import Shapes
from memindex.files import File
from memindex.files.account import bad_row
from memindex.files.records import records


class Requests:
    """Prompts by the id of their row. They are kept on disk, since answers come in any order."""

    def __init__(self, files: Iterable[File]) -> None:
        self._table = sqlite3.connect("", check_same_thread=False)
        self._table.execute("CREATE TABLE prompts (id TEXT, prompt TEXT)")
        self._table.execute("CREATE INDEX by_id ON prompts (id)")
        shapes = Shapes(Layout())
        for file in files:
            for row, request in records(file):
                request = request if is_record(request) else {}
                request = {"request" if key == "body" else key: request[key] for key in request}
                plan = shapes.plan(tuple(request))
                texts = [*(shapes.prompt(request, plan) or ()), shown_text(request.get("turns"))]
                prompt = "\n".join(text for text in texts if text and isinstance(text, str))
                if plan.name is None or not (plan.prompts or plan.conversations or prompt):
                    detail = (
                        "it is not a request, which has an id such as `custom_id`, and a prompt"
                    )
                    raise bad_row(file.name, row, detail)
                values = str(request[plan.name]), prompt
                self._table.execute("INSERT INTO prompts VALUES (?, ?)", values)

    def prompts(self, name: object) -> list[str]:
        """Those of that id. Several only if batches reuse it."""
        rows = self._table.execute("SELECT prompt FROM prompts WHERE id = ?", (str(name),))
        return [prompt for (prompt,) in rows]

    def __del__(self) -> None:
        self._table.close()
