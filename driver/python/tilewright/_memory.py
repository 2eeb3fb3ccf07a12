"""Tells a simulated device where a launch's arrays are in this process. It reads and writes them there.

Arrays whose address ranges overlap share a buffer, so aliases see each other's writes. A buffer ends with its arrays'
last byte, so the device reports any access beyond.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from ._arguments import ALIGNMENT, Value
from ._arrays import Array

# A buffer's number, and an offset in bytes.
Place = tuple[int, int]
# The room that each buffer has in the simulator's address space.
MOST_BYTES = 32 << 30


@dataclass
class Span:
    """The host memory of one buffer."""

    arrays: list[Array]
    start: int
    end: int

    @property
    def address(self) -> int:
        """The buffer starts a little early, which keeps each array as aligned as on the host."""
        return self.start - self.start % ALIGNMENT

    def protected(self) -> list[tuple[int, int, str]]:
        """The parts that the kernel may not change, each with the complaint if it does."""
        before = f"out-of-bounds access: the kernel wrote before the start of `{self.arrays[0].name}`"
        parts = [(self.address, self.start, before)]
        writable = [array for array in self.arrays if array.is_writable]
        for array in (array for array in self.arrays if not array.is_writable):
            start, complaint = array.address, f"the kernel wrote to `{array.name}`, which is read-only"
            for other in writable:
                parts.append((start, min(other.address, array.end), complaint))
                start = max(start, other.end)
            parts.append((start, array.end, complaint))
        return [(start - self.address, end - self.address, text) for start, end, text in parts if start < end]


def spans(arrays: Iterable[Array]) -> list[Span]:
    found: list[Span] = []
    for array in sorted(arrays, key=lambda array: array.address):
        if found and array.address < found[-1].end:
            found[-1].arrays.append(array)
            found[-1].end = max(found[-1].end, array.end)
        else:
            found.append(Span([array], array.address, array.end))
    return found


class Memory:
    """The spans' buffers come first, then a table for each list of arrays."""

    def __init__(self, arrays: Iterable[Array]) -> None:
        self.spans = spans(arrays)
        self.names = [" and ".join(f"`{array.name}`" for array in span.arrays) for span in self.spans]
        for span, name in zip(self.spans, self.names, strict=True):
            if (size := span.end - span.start) > MOST_BYTES:
                raise ValueError(f"{name} spans {size:,} bytes, and sim and interp take up to {MOST_BYTES >> 30} GiB")
        self.places = {a: (n, a.address - span.address) for n, span in enumerate(self.spans) for a in span.arrays}
        self.tables: list[list[int | Place]] = []

    def argument(self, value: Value) -> int | Place:
        if isinstance(value, list):
            return self.add_table(value)
        return self.places[value] if isinstance(value, Array) else value

    def add_table(self, arrays: list[Array]) -> Place:
        """Each row is an array's address, extents and strides."""
        table: list[int | Place] = []
        for array in arrays:
            table += [self.places[array], *array.shape, *array.strides]
        self.tables.append(table)
        self.names.append(f"the list `{arrays[0].name.removesuffix('[0]')}`")
        return len(self.names) - 1, 0

    def request(self) -> dict[str, object]:
        """Its part of a request to `tile-run`."""
        return {
            "spans": [
                {"address": span.address, "length": span.end - span.address, "protected": span.protected()}
                for span in self.spans
            ],
            "tables": self.tables,
            "arrays": [
                {"name": a.name, "buffer": buffer, "offset": offset}
                | {"shape": a.shape, "strides": a.strides, "item_bytes": a.itemsize}
                for a, (buffer, offset) in self.places.items()
            ],
        }
