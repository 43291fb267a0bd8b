"""What a user may say about how to read a corpus."""

from dataclasses import dataclass
from numbers import Integral

from memindex.errors import ArgumentError

DTYPES = {"u16": "<u2", "u32": "<u4", "i64": "<i8"}


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The options of `build` that have these names. `fields` has each `--field`."""

    dtype: str | None = None
    eos: int | None = None
    fields: tuple[str, ...] = ()
    join_rows: bool = False
    exclude: tuple[str, ...] = ()
    skip_bad: bool = False
    flag_prefix: str = "--"
    """What messages put before `field` and `exclude`. Some commands have those for two inputs."""

    @property
    def field_flag(self) -> str:
        return f"{self.flag_prefix}field"

    def __post_init__(self) -> None:
        if self.dtype is not None and self.dtype not in DTYPES:
            raise ArgumentError(f"--dtype must be u16, u32 or i64, not {self.dtype!r}")
        if self.eos is not None:
            if not isinstance(self.eos, Integral) or not 0 <= self.eos <= 0xFFFF_FFFF:
                raise ArgumentError(f"--eos must be a token id, not {self.eos!r}")
            object.__setattr__(self, "eos", int(self.eos))  # a NumPy integer is not JSON
        if not all(isinstance(name, str) and name for name in self.fields):
            raise ArgumentError(f"{self.field_flag} must name a field")
