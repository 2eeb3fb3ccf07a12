"""`ct.launch` on the simulator and the interpreter. The other side of the request is tools/src/run/request.rs."""

import json
import math
import operator
import os
import re
import sys
import threading
import weakref
from types import CodeType
from typing import Any, NamedTuple

import numpy as np

from . import _cutile, _inspect, _settings, _tools, _watch
from ._arguments import Arguments
from ._errors import KernelFault, Stack, raise_in_kernel, warn_in_kernel, with_places
from ._memory import Memory
from ._results import Launch
from ._settings import Settings

# The first is cuTile's, the others are CUDA's.
GRID_LIMITS = (2**24 - 1, 65535, 65535)


class Program(NamedTuple):
    entry: str
    bytecode: bytes
    # Empty for the interpreter.
    ptx: bytes


# A list for each kernel, since constraints can be compared but not hashed.
programs: weakref.WeakKeyDictionary[object, list[tuple[object, Program]]] = weakref.WeakKeyDictionary()

# A launch writes its arrays only as it ends, so two at once would overwrite each other's updates. They run one at a
# time, as on one stream. Comparing their addresses would not do, since one file can be mapped at two.
launch_lock = threading.Lock()


def reset_launch_lock() -> None:
    """The child of a fork lacks the thread that may hold the lock."""
    global launch_lock
    launch_lock = threading.Lock()


os.register_at_fork(after_in_child=reset_launch_lock)


def launch(
    stream: object, grid: Any, kernel: object, kernel_args: Any, /, *, programmatic_dependent_launch: bool = False
) -> None:
    """Runs a kernel on the device given to `tilewright.enable`."""
    __tracebackhide__ = True
    settings = _settings.current
    if settings.device == "cuda":
        is_traced = "torch._dynamo" in sys.modules and sys.modules["torch"].compiler.is_compiling()
        run = sys.modules["torch"].compiler.disable(launch_on_gpu) if is_traced else launch_on_gpu
        run(stream, grid, kernel, kernel_args, programmatic_dependent_launch)
    elif "torch._dynamo" in sys.modules:
        # `torch.compile` would trace into the launch, and follow it with tensors that have no memory.
        sys.modules["torch"].compiler.disable(launch_on_host)(grid, kernel, kernel_args, settings)
    else:
        launch_on_host(grid, kernel, kernel_args, settings)


def launch_on_gpu(stream: Any, grid: object, kernel: object, args: object, is_dependent: bool) -> None:
    torch = sys.modules.get("torch")
    # Under `torch.compile` the current stream is a plain `torch.Stream`, which cuTile's launcher refuses.
    if torch and type(stream) is torch.Stream:
        names = ("stream_id", "device_index", "device_type")
        stream = torch.cuda.Stream(**{name: getattr(stream, name) for name in names})
    _cutile.launch_on_gpu(stream, grid, kernel, args, programmatic_dependent_launch=is_dependent)


def launch_on_host(grid: Any, kernel: object, args: object, settings: Settings) -> None:
    __tracebackhide__ = True
    sizes, arguments = checked_grid(grid), checked_arguments(kernel, args)
    program, code = compiled(kernel, arguments, settings), _cutile.function(kernel).__code__
    memory = Memory(arguments.arrays())
    values = [memory.argument(value) for value in arguments.values]
    request: dict[str, object] = {"entry": program.entry, "grid": sizes, "arguments": values}
    request |= memory.request() | watching(sizes, code) | {"seed": settings.seed, "checks": settings.checks}
    with launch_lock:
        reply = exchange(request, program, settings.timeout)
    sys.stdout.write(reply["printed"])
    for capture in _watch.captures[-1:]:
        capture.tiles += [
            np.frombuffer(bytearray.fromhex(t["hex"]), t["dtype"]).reshape(t["shape"]) for t in reply["tiles"]
        ]
    for watch in _watch.watches:
        watch.launches.append(Launch(code.co_name, grid, reply["counters"]))
    report(reply, code, memory, settings)


def watching(grid: list[int], code: CodeType) -> dict[str, object]:
    """What the `watch` and `capture` statements around the launch add to its request."""
    blocks = next((watch.blocks for watch in reversed(_watch.watches) if watch.blocks is not None), None)
    for block in blocks or []:
        if any(at >= size for at, size in zip(block, grid, strict=True)):
            raise ValueError(f"block {tuple(block)} is outside the grid {tuple(grid)} of `{code.co_name}`")
    lines = ((capture.file or code.co_filename, capture.line, capture.block) for capture in _watch.captures[-1:])
    return {
        "blocks": blocks,
        "find": [it for watch in _watch.watches for it in watch.find],
        "capture": next(lines, None),
    }


def report(reply: Any, code: CodeType, memory: Memory, settings: Settings) -> None:
    """Raises the fault, with any findings as notes on it. Without one, the findings are warnings."""
    __tracebackhide__ = True
    findings, fault = reply["findings"], reply["fault"]
    if reply["is_timed_out"]:
        limit = "`timeout` in `enable`, or --timeout, sets the limit"
        fault = {"message": f"the kernel did not finish in {settings.timeout:g} s. {limit}", "stack": []}
    elif findings and not fault and settings.checks == "strict":
        fault, *findings = findings
    if fault:
        error = KernelFault(with_names(fault["message"], memory))
        for finding in findings:
            error.add_note(with_places(f"Also: {finding['message']}", stack_of(finding)))
        raise_in_kernel(error, code, stack_of(fault))
    for finding in findings:
        warn_in_kernel(finding["kind"], with_names(finding["message"], memory), code, stack_of(finding))


def stack_of(message: Any) -> Stack:
    return [(place["file"], place["line"]) for place in message["stack"]]


def checked_grid(grid: object) -> list[int]:
    if not isinstance(grid, tuple):
        raise TypeError(f"the grid must be a tuple, not {type(grid).__name__}")
    if len(grid) > len(GRID_LIMITS):
        raise ValueError(f"a grid has at most 3 dimensions, not {len(grid)}")
    sizes = [*map(operator.index, grid), 1, 1, 1][:3]
    for axis, (size, limit) in enumerate(zip(sizes, GRID_LIMITS, strict=True)):
        if not 1 <= size <= limit:
            raise ValueError(f"dimension {axis} of the grid must be from 1 to {limit}, as on a GPU, not {size}")
    return sizes


def checked_arguments(kernel: object, args: object) -> Arguments:
    if not isinstance(args, tuple):
        raise TypeError(f"the kernel's arguments must be a tuple, not {type(args).__name__}")
    arguments = Arguments(kernel, args)
    for array in arguments.arrays():
        if not array.is_on_host:
            raise ValueError(f"`{array.name}` is on a GPU, but {_settings.current.device} takes arrays on the host")
    return arguments


def compiled(kernel: object, arguments: Arguments, settings: Settings) -> Program:
    known, key = programs.setdefault(kernel, []), (settings.device, settings.arch, arguments.constraints)
    for other, program in known:
        if other == key:
            return program
    entry, bytecode = _cutile.bytecode(kernel, arguments.constraints, settings.arch)
    ptx = _inspect.translate(kernel, bytecode, settings.arch, "--lineinfo").stdout if settings.device == "sim" else b""
    program = Program(entry, bytecode, ptx)
    known.append((key, program))
    return program


def exchange(request: dict[str, object], program: Program, timeout: float) -> Any:
    with open("/proc/self/mem", "r+b", buffering=0) as memory:
        request |= {"memory": memory.fileno(), "timeout": timeout if math.isfinite(timeout) else None}
        request |= {"bytecode_size": len(program.bytecode), "ptx_size": len(program.ptx)}
        data = f"{json.dumps(request)}\n".encode() + program.bytecode + program.ptx
        return json.loads(_tools.run_request(data, memory.fileno()))


def with_names(message: str, memory: Memory) -> str:
    """The devices know buffers by number."""
    names = {str(number): name for number, name in enumerate(memory.names)}
    return re.sub(r"(?<=\d of )(?:buffer|array) (\d+)", lambda found: names.get(found[1], found[0]), message)
