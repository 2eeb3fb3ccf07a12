"""Compiles cuTile Python kernels with Tilewright, and runs them on a GPU or, with none, on its simulator.

Everything public is here. Importing it loads neither cuTile nor NumPy.
"""

import importlib
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Literal, TypeVar

from . import _settings
from ._errors import Error, KernelFault, KernelWarning
from ._results import Estimate, Launch
from ._watch import capture, watch

__all__ = [
    "Error",
    "Estimate",
    "KernelFault",
    "KernelWarning",
    "Launch",
    "capture",
    "enable",
    "estimate",
    "explain",
    "export",
    "ptx",
    "rank",
    "watch",
]

Config = TypeVar("Config")


def enable(
    device: Literal["cuda", "sim", "interp"] = "cuda",
    *,
    arch: str | None = None,
    seed: int = 0,
    timeout: float | None = None,
    checks: Literal["warn", "strict", "off"] | None = None,
    emulate_cuda: bool = False,
) -> None:
    """Sends cuTile's kernels through Tilewright, in this process and the Python processes that it starts.

    With `cuda`, only the compiler changes. With `sim` or `interp`, `ct.launch` takes NumPy arrays and CPU tensors,
    ignores its stream, and returns when the kernel has finished. A later call replaces these settings.

    Args:
        device: the GPU, the PTX simulator or the tile interpreter.
        arch: what `sim` and `interp` compile for; sm_90 by default.
        seed: varies the simulator's order of warps, and when asynchronous work completes.
        timeout: the seconds after which `sim` and `interp` stop a kernel and raise `KernelFault`; 600 by default.
            `math.inf` sets no limit.
        checks: whether an undefined value or a race on `sim` and `interp` is a `KernelWarning`, as by default, is a
            `KernelFault`, or is not looked for.
        emulate_cuda: makes PyTorch keep its `cuda` tensors on the host, for code that was written for a GPU. This
            cannot be undone.

    Raises:
        Error: the version of cuTile is not supported, or it already holds another compiler's code for the GPU.
    """
    settings = _settings.checked(device, arch, seed, timeout, checks, emulate_cuda)
    _load("_switch").apply(settings)


def ptx(kernel: object, args: Sequence[object], *, arch: str | None = None) -> str:
    """The PTX that a launch of a `ct.kernel` with `args` would run. Nothing is launched, and `enable` is not needed.

    Arrays may be on the host or a GPU. `arch` defaults to the GPU's if any is there, else to `enable`'s, else to sm_90.
    """
    return _load("_inspect").ptx(kernel, args, arch)


def explain(
    kernel: object, args: Sequence[object], *, arch: str | None = None, format: Literal["text", "json", "html"] = "text"
) -> str:
    """Each of the compiler's decisions for that launch, and each slow path's remedy. Arguments are as for `ptx`."""
    return _load("_inspect").explain(kernel, args, arch, format)


def estimate(grid: tuple[int, ...], kernel: object, args: Sequence[object], *, gpu: str = "h100") -> Estimate:
    """How long a launch would take on a GPU, and what bounds it. Only the arrays' layouts matter, and nothing runs.

    The GPUs are h100, h200, a100, rtx4090, b200 and rtx5090.
    """
    return _load("_estimate").estimate(grid, kernel, args, gpu)


def rank(
    configs: Iterable[Config],
    launch_of: Callable[[Config], tuple[tuple[int, ...], object, Sequence[object]]],
    *,
    gpu: str = "h100",
) -> list[tuple[Config, Estimate]]:
    """The configurations with their estimates, the fastest first. `launch_of` gives one's grid, kernel and arguments.

    Those that do not compile are left out. If none does, the first one's error is raised.
    """
    return _load("_estimate").rank(configs, launch_of, gpu)


def export(
    kernel: object, signature: object, path: str | os.PathLike[str], *, archs: Sequence[str]
) -> tuple[Path, Path]:
    """Compiles a kernel ahead of time, with no GPU, to `PATH.fatbin` and a C header `PATH.h` that launches it.

    `signature` is a tuple of example arguments, or a `cuda.tile.compilation.KernelSignature`. The launch function is
    named after the file, and refuses arguments that lack the alignment which the examples have.
    """
    return _load("_export").export(kernel, signature, Path(path), archs)


def _load(name: str) -> ModuleType:
    # cuTile first: under `python -m tilewright`, importing it runs our modules, which must not be half loaded then.
    importlib.import_module("cuda.tile")
    return importlib.import_module(f"{__name__}.{name}")
