"""What the package's functions give back."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Launch:
    """One launch on `sim` or `interp`. `counters` has the simulator's totals by name, and is None on `interp`."""

    __module__ = "tilewright"
    kernel: str
    grid: tuple[int, ...]
    counters: dict[str, int] | None


@dataclass(frozen=True)
class Estimate:
    """The cost model's view of a launch. It prints as a short report, and a notebook shows its roofline."""

    __module__ = "tilewright"
    gpu: str
    microseconds: float
    bound: Literal["memory", "tensor_cores", "arithmetic", "latency", "too_few_blocks", "partial_wave"]
    # The bound in words.
    cause: str
    # For each resource, the share of the time for which it is busy.
    utilisation: dict[str, float] = field(repr=False)
    operations: float = field(repr=False)
    dram_bytes: float = field(repr=False)
    # An SVG picture.
    roofline: str = field(repr=False)
    text: str = field(repr=False)

    def __str__(self) -> str:
        return self.text.rstrip()

    def _repr_svg_(self) -> str:
        return self.roofline
