"""Launches of cuTile kernels, saved so that replay.py can repeat them without the program that made them.

A recording is a folder. It holds each kernel's bytecode, the contents of small buffers, and `launches.jsonl`.
Larger buffers are replayed with random contents.
"""

import hashlib
import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cuda.tile as ct
import torch
from cuda.tile.compilation import CallingConvention, KernelSignature, export_kernel

from tilewright._arguments import Arguments
from tilewright._arrays import Array
from wide.replay import SYMBOL

# Integers may be indices or lengths, which decide how long a kernel runs. Floats seldom do.
MOST_INTEGER_BYTES, MOST_FLOAT_BYTES = 1 << 19, 1 << 10


def save(folder: Path, contents: bytes, suffix: str) -> str:
    folder.mkdir(parents=True, exist_ok=True)
    name = hashlib.sha1(contents).hexdigest()[:16] + suffix
    (folder / name).write_bytes(contents)
    return name


def describe_buffer(folder: Path, tensor: torch.Tensor) -> dict[str, Any]:
    whole = torch.empty(0, dtype=tensor.dtype, device=tensor.device).set_(tensor.untyped_storage())
    buffer: dict[str, Any] = {"dtype": str(whole.dtype).removeprefix("torch."), "size": whole.numel()}
    if 0 < whole.nbytes <= (MOST_FLOAT_BYTES if whole.is_floating_point() else MOST_INTEGER_BYTES):
        buffer["contents"] = save(folder, whole.view(torch.uint8).cpu().numpy().tobytes(), ".bin")
    elif whole.numel() and not whole.is_floating_point():
        buffer["range"] = [int(end) for end in whole.aminmax()]
    return buffer


def record(
    folder: Path, name: str, case: str, grid: Sequence[int], kernel: ct.kernel, args: Sequence[Any], config: str = ""
) -> None:
    """Launches with the same name and case are configurations of one workload."""
    arguments, bytecode = Arguments(kernel, args), io.BytesIO()
    signature = KernelSignature(arguments.constraints, CallingConvention.cutile_python_v3(), SYMBOL)
    export_kernel(
        kernel, [signature], bytecode, output_format="tileir_bytecode", bytecode_version="13.5", gpu_code="sm_90"
    )
    addresses: list[int] = []
    buffers = []

    def describe(value: int | Array | list[Array]) -> object:
        """A number stands for itself, an address is a buffer and an offset, and a list of arrays is its table."""
        if isinstance(value, list):
            return [word for array in value for word in (describe(array), *array.shape, *array.strides)]
        if not isinstance(value, Array):
            return value
        tensor = next(tensor for tensor in tensors(args) if tensor.data_ptr() == value.address)
        start = tensor.untyped_storage().data_ptr()
        if start not in addresses:
            addresses.append(start)
            buffers.append(describe_buffer(folder, tensor))
        return {"buffer": addresses.index(start), "offset": value.address - start}

    launch = {"name": name, "case": case, "config": config, "grid": [*grid, 1, 1][:3]}
    launch |= {"source": save(folder, bytecode.getvalue(), ".tileirbc")}
    launch |= {"parameters": [describe(value) for value in arguments.values], "buffers": buffers}
    with (folder / "launches.jsonl").open("a") as file:
        file.write(json.dumps(launch) + "\n")


def tensors(args: Sequence[Any]) -> list[torch.Tensor]:
    nested = [tensors(arg) if isinstance(arg, list | tuple) else [arg] for arg in args]
    return [item for items in nested for item in items if torch.is_tensor(item)]
