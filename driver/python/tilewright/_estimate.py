"""The cost model's time for a launch, from `tile-run --estimate`."""

import dataclasses
import json
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from . import _cutile, _inspect, _launch, _settings
from ._arguments import Arguments, Value
from ._arrays import Array
from ._cutile import ct
from ._errors import Error
from ._results import Estimate

# The first GPU of each architecture also stands in for it when cuTile's tuner asks for times.
GPUS = {"h100": "sm_90", "h200": "sm_90", "a100": "sm_80", "rtx4090": "sm_89", "b200": "sm_100", "rtx5090": "sm_120"}


def estimate(grid: object, kernel: object, args: Sequence[object], gpu: str) -> Estimate:
    name = "".join(letter for letter in str(gpu).lower() if letter not in " -_")
    if name not in GPUS:
        raise ValueError(f"unknown GPU {gpu!r}: there are estimates for {', '.join(GPUS)}")
    sizes, arguments = _launch.checked_grid(grid), Arguments(kernel, args)
    _, bytecode = _cutile.bytecode(kernel, arguments.constraints, GPUS[name])
    options = ["--estimate", name, "--portable", "--json", "--grid", ",".join(map(str, sizes))]
    report = json.loads(_inspect.run_on(kernel, bytecode, "tile-run", *options, *map(word, arguments.values)).stdout)
    return Estimate(**{field.name: report[field.name] for field in dataclasses.fields(Estimate)})


def word(value: Value) -> str:
    """An array counts for the bytes that it holds: neither the gaps of a view, nor the repeats of a broadcast."""
    if isinstance(value, list):
        return f"bytes:{8 * len(value) * (1 + 2 * len(value[0].shape))}"
    return f"bytes:{value.held_bytes}" if isinstance(value, Array) else hex(value)


def rank(configs: Iterable[Any], launch_of: Callable[[Any], Any], gpu: str) -> list[tuple[Any, Estimate]]:
    ranked, errors = [], []
    for config in configs:
        grid, kernel, args = launch_of(config)
        try:
            ranked.append((config, estimate(grid, kernel, args, gpu)))
        except (Error, ct.TileError) as error:
            errors.append(error)
    if errors and not ranked:
        raise errors[0]
    return sorted(ranked, key=lambda pair: pair[1].microseconds)


# cuTile's tuner times each kernel many times in a row.
last_times: weakref.WeakKeyDictionary[object, tuple[object, float]] = weakref.WeakKeyDictionary()


def benchmark(grid: object, kernel: object, args: Sequence[object]) -> float | None:
    """What `ct.tune` gets in place of a measurement, on sim and interp."""
    if _settings.current.device == "cuda":
        return None
    arguments = Arguments(kernel, args)
    key = (grid, arguments.constraints, [word(value) for value in arguments.values], _settings.current.arch)
    if kernel not in last_times or last_times[kernel][0] != key:
        gpu = next((name for name, arch in GPUS.items() if arch == _settings.current.arch), "h100")
        last_times[kernel] = key, estimate(grid, kernel, args, gpu).microseconds
    return last_times[kernel][1]
