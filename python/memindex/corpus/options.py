"""What a user may say about how to read a corpus."""

from dataclasses import dataclass
from numbers import Integral

from memindex.errors import ArgumentError

DTYPES = {"u16": "<u2", "u32": "<u4"}


@dataclass(frozen=True)
class ReadOptions:
    """The options `--dtype`, `--eos`, `--field` and `--skip-bad`."""

    dtype: str | None = None
    eos: int | None = None
    field: str | None = None
    skip_bad: bool = False

    def __post_init__(self) -> None:
        if self.dtype is not None and self.dtype not in DTYPES:
            raise ArgumentError(f"--dtype must be u16 or u32, not {self.dtype!r}")
        if self.eos is not None:
            if not isinstance(self.eos, Integral) or not 0 <= self.eos <= 0xFFFF_FFFF:
                raise ArgumentError(f"--eos must be a token id, not {self.eos!r}")
            object.__setattr__(self, "eos", int(self.eos))  # a NumPy integer is not JSON
        if self.field == "":
            raise ArgumentError("--field must name a field")
