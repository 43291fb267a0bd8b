"""What `build`, `add` and `attach` remember in the manifest."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from memindex.corpus import Evidence
from memindex.index.manifest import Manifest


@dataclass(frozen=True)
class Upkeep:
    shard_tokens: int | None = None
    """The option of that name, as `build` was given it."""
    has_text: bool = False
    """Some documents were tokenized here, so the tokenizer cannot be replaced."""
    evidence: tuple[Evidence, ...] = ()
    """What the inputs of ids showed about their tokenizer, as one entry or none."""

    @classmethod
    def of(cls, manifest: Manifest) -> "Upkeep":
        stored = manifest.upkeep
        evidence = tuple(Evidence(**entry) for entry in stored.get("evidence", ()))
        return cls(stored.get("shard_tokens"), stored.get("has_text", False), evidence)

    def with_inputs(self, has_text: bool, evidence: Sequence[Evidence]) -> "Upkeep":
        upkeep = replace(self, has_text=self.has_text or has_text)
        if not (found := [*self.evidence, *evidence]):
            return upkeep
        named = max(found, key=lambda entry: (entry.stated, bool(entry.name)))
        largest = max(entry.largest_id for entry in found)
        # The original reason may name a file, which a user may erase later.
        summary = replace(named, reason="as its inputs showed", largest_id=largest)
        return replace(upkeep, evidence=(summary,))

    def into(self, manifest: Manifest) -> Manifest:
        return replace(manifest, upkeep=asdict(self))
