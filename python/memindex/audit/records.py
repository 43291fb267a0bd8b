"""The shape of summary.json. docs/audit.md says what each figure means."""

from typing import Any, NotRequired, TypedDict

from memindex.audit.generations import AccountRecord


class Rates(TypedDict):
    """How much of some generations lies in exact spans."""

    generations: int
    tokens: int
    eligible_generations: int
    eligible_tokens: int
    memorized_tokens: int
    memorized_generations: int
    token_share: float
    token_share_interval: list[float]
    generation_share: float
    generation_share_interval: list[float]


class Copies(TypedDict):
    """How much lies in exact spans or near copies."""

    copied_tokens: int
    copied_generations: int
    copied_token_share: float
    copied_token_share_interval: list[float]
    copied_generation_share: float
    copied_generation_share_interval: list[float]


class Ngrams(TypedDict):
    unique_ngrams: int
    extrapolated_ngrams: int


class Filtered(Rates, Copies, Ngrams):
    """The figures without noise."""


class Novelty(TypedDict):
    sample_generations: int
    sample_tokens: int
    n: list[int]
    novel_share: list[float]


class Growth(TypedDict):
    tokens: list[int]
    unique_ngrams: list[int]
    filtered: list[int]


class Population(Rates, Ngrams):
    """The raw figures of all generations, of a group or of the control, and the filtered ones."""

    filtered: Filtered
    novelty: Novelty | None
    growth: Growth


class Ratio(TypedDict):
    """None stands for infinity, or for 0/0."""

    ratio: float | None
    interval: list[float | None]


class Group(Population):
    name: str
    over_baseline: Ratio | None
    over_control: Ratio | None


class Control(Population):
    inputs: list[str]


class CurvePoint(TypedDict):
    at: int
    """The tokens of the prompt, or the least occurrences of the bucket."""
    passages: int
    hits: int
    stopped: int
    """Answers that were withheld or cut off. They are not among the `passages`."""
    share: float | None
    interval: list[float]


class Curves(TypedDict):
    """How many corpus passages a model continued exactly."""

    prefix_tokens: int
    """The length of the prompts of `by_duplicates`."""
    by_duplicates: list[CurvePoint]
    by_prompt_length: list[CurvePoint]
    classes: dict[str, int]


class Short(TypedDict):
    generations: int
    tokens: int
    found: int


class Near(TypedDict):
    """What the near search found. These counts are never scaled up from a sample."""

    copies: int
    generations: int
    tokens: int
    tokens_outside_spans: int
    sampled: bool
    searched_share: float


class Part(TypedDict):
    """The generations of one kind, such as reasoning."""

    generations: int
    tokens: int
    filtered_tokens: int
    copied_tokens: int


class Verdicts(TypedDict):
    verdicts: dict[str, int]
    short: Short
    near: Near | None
    parts: dict[str, Part]


class SpanTotals(TypedDict):
    total: int
    memorized: int
    prompt_echo: int
    low_entropy: int
    longest: int
    lengths: list[dict[str, int]]
    classes: dict[str, int]
    flagged: dict[str, int]


class Place(TypedDict):
    document: int
    offset: int
    source: str
    row: int
    id: str | None
    length: NotRequired[int]


class SpanRecord(TypedDict):
    item: int
    id: str | int | None
    kind: str
    start: int
    length: int
    char_start: int | None
    char_end: int | None
    label: str
    echo_tokens: int
    repeats: int
    occurrences: int
    documents: int
    documents_at_least: bool
    flags: list[str]


class Example(SpanRecord):
    """It has no text, since a summary gets passed around and a span may hold personal data."""

    sources: list[Place]


class DocumentRow(TypedDict):
    """A line of documents.jsonl."""

    document: int
    source: str
    row: int
    id: str | None
    tokens: int
    extracted_tokens: int
    exact_tokens: int
    share: float
    generations: int
    ranges: list[list[int]]


class SourceRow(TypedDict):
    source: str
    documents: int
    extracted_tokens: int
    spans: int
    span_tokens: int


class CorpusView(TypedDict):
    documents_hit: int
    documents: list[DocumentRow]
    sources_hit: int
    sources: list[SourceRow]


class Figures(Population, Verdicts, CorpusView):
    """What was found, whatever the generations were read from."""

    min_length: int
    spans: SpanTotals
    rarest: list[Example]
    longest: list[Example]
    baseline: str | None
    control: Control | None
    over_control: Ratio | None
    groups: list[Group]
    index: dict[str, Any]
    """The fields of `Info`."""
    settings: dict[str, Any]
    """The options, by their names in Python."""
    notes: list[str]
    memindex: str


class Gate(TypedDict):
    fail_above: float
    tripped: bool


class Summary(Figures):
    """All of summary.json."""

    inputs: list[str]
    account: AccountRecord
    control_account: AccountRecord | None
    skipped_rows: int
    unreadable_rows: int
    curves: Curves | None
    group_curves: dict[str, Curves]
    gate: Gate | None
    left_out: list[str]
    """The figures that need an index of the whole corpus, if the audit had none."""
