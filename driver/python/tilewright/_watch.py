"""Asks more of the launches on `sim` and `interp` that happen inside a `with` statement, in any thread."""

import operator
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

from . import _settings
from ._errors import Error
from ._results import Launch

FINDABLE = ("unwritten", "nan")


@dataclass(eq=False)
class Watch:
    blocks: list[list[int]] | None
    find: list[str]
    launches: list[Launch] = field(default_factory=list)


@dataclass(eq=False)
class Capture:
    file: str | None
    line: int
    block: list[int]
    tiles: list[Any] = field(default_factory=list)


# The innermost is last.
watches: list[Watch] = []
captures: list[Capture] = []


@contextmanager
def watch(
    *, blocks: Iterable[int | Sequence[int]] | None = None, find: Iterable[Literal["unwritten", "nan"]] = ()
) -> Iterator[list[Launch]]:
    """Gives a list that gets a `Launch`, with the simulator's counters, for each launch inside the statement.

    Args:
        blocks: the only tile blocks to run, each by its position in the grid.
        find: also reports the parts of an output that no block writes, and the ops that make a NaN or an infinity.
    """
    wanted = [str(name).lower() for name in ([find] if isinstance(find, str) else find)]
    if unknown := set(wanted) - set(FINDABLE):
        raise ValueError(f"cannot find {min(unknown)!r}: the choices are {', '.join(FINDABLE)}")
    current = Watch(None if blocks is None else [position(block) for block in blocks], wanted)
    with innermost(watches, current):
        yield current.launches


@contextmanager
def capture(
    line: int, block: int | Sequence[int] = 0, *, file: str | os.PathLike[str] | None = None
) -> Iterator[list[Any]]:
    """Gives a list that gets a NumPy array for each tile that a line produces in one block, each time that it runs.

    `file` defaults to the kernel's own, and the end of a path is enough. Floats that NumPy lacks come as `float32`.
    """
    if operator.index(line) < 1:
        raise ValueError(f"lines count from 1, so there is no line {line}")
    current = Capture(None if file is None else os.fspath(file), operator.index(line), position(block))
    with innermost(captures, current):
        yield current.tiles


@contextmanager
def innermost(stack: list[Any], item: object) -> Iterator[None]:
    if _settings.inherited().device == "cuda":
        raise Error("only launches on sim and interp can be watched: call tilewright.enable() with one of them first")
    stack.append(item)
    try:
        yield
    finally:
        stack.remove(item)


def position(block: int | Sequence[int]) -> list[int]:
    coordinates = [operator.index(number) for number in (block if isinstance(block, Sequence) else [block])]
    if len(coordinates) > 3 or not all(0 <= number < 1 << 31 for number in coordinates):
        raise ValueError(f"a block's position is up to three numbers from 0, not {block!r}")
    return [*coordinates, 0, 0, 0][:3]
