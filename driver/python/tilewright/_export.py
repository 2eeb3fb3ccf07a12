"""Compiles a kernel ahead of time, to a fatbin and a C header with a typed function that launches it."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from . import _cutile, _inspect, _settings
from ._arguments import Arguments
from ._cutile import compilation

C_TYPES = {
    **{f"{sign}int{bits}": f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)},
    "float32": "float",
    "float64": "double",
    "bool_": "bool",
}

HEADER = """\
// Made by Tilewright for {archs}. Load {name}.fatbin with cuModuleLoad, and get the kernel with {name}_function.
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

static inline CUresult {name}_function(CUfunction *function, CUmodule module) {{
  return cuModuleGetFunction(function, module, "{symbol}");
}}

// The grid counts tile blocks, and strides count elements. Arrays are in the device's memory. Arguments that break what
// the kernel was compiled for get CUDA_ERROR_INVALID_VALUE.
static inline CUresult {name}_launch(
    CUfunction function, CUstream stream, unsigned grid_x, unsigned grid_y, unsigned grid_z{parameters}) {{
{checks}  void *arguments[] = {{{addresses}}};
  return cuLaunchKernel(function, grid_x, grid_y, grid_z, 1, 1, 1, 0, stream, arguments, 0);
}}
"""


class Parameter(NamedTuple):
    declaration: str
    name: str
    # A C expression that is true of a value for which the kernel was not compiled.
    violation: str = ""


def export(kernel: object, signature: Any, path: Path, archs: Sequence[str]) -> tuple[Path, Path]:
    name = path.stem if path.suffix in (".fatbin", ".h") else path.name
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise ValueError(f"the launch function is named after the file, and {name!r} is not a name in C")
    targets = [_settings.checked_arch(arch) for arch in ([archs] if isinstance(archs, str) else archs)]
    if not targets:
        raise ValueError("name at least one architecture, such as sm_90")
    if not isinstance(signature, compilation.KernelSignature):
        signature = compilation.KernelSignature(Arguments(kernel, signature).constraints, _cutile.CONVENTION)
    signature = signature.with_symbol(signature.symbol or name)
    bytecode = _cutile.bytecode_for(kernel, signature, None)
    names = [parameter for parameter, _ in _cutile.parameters(kernel)]
    parameters = [one for pair in zip(names, signature.parameters, strict=True) for one in flattened(*pair)]
    header = header_of(name, signature.symbol, targets, parameters)

    fatbin_path, header_path = path.with_name(f"{name}.fatbin"), path.with_name(f"{name}.h")
    _inspect.translate(kernel, bytecode, ",".join(targets), "--emit", "fatbin", "-o", str(fatbin_path.absolute()))
    header_path.write_text(header, encoding="utf-8")
    return fatbin_path, header_path


def header_of(name: str, symbol: str, archs: list[str], parameters: list[Parameter]) -> str:
    names = [parameter.name for parameter in parameters]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise ValueError(f"two of the kernel's parameters would both be `{min(repeated)}` in C: rename one")
    refusal = "  if ({}) return CUDA_ERROR_INVALID_VALUE;\n"
    return HEADER.format(
        name=name,
        symbol=symbol,
        archs=", ".join(archs),
        parameters="".join(f",\n    {parameter.declaration}" for parameter in parameters),
        checks="".join(refusal.format(parameter.violation) for parameter in parameters if parameter.violation),
        addresses=", ".join(f"&{name}" for name in names) or "0",
    )


def flattened(name: str, constraint: Any) -> Iterator[Parameter]:
    """The entry's parameters for one of the kernel's. Each has a suffix, so that none is a word of C."""
    if isinstance(constraint, compilation.ScalarConstraint):
        if constraint.dtype.name not in C_TYPES:
            raise TypeError(f"`{name}` is a {constraint.dtype.name}, which C has no type for")
        yield Parameter(f"{C_TYPES[constraint.dtype.name]} {name}_value", f"{name}_value")
    elif isinstance(constraint, compilation.ArrayConstraint):
        yield from of_array(name, constraint)
    elif isinstance(constraint, compilation.TupleConstraint):
        for number, item in enumerate(constraint.items):
            yield from flattened(f"{name}_{number}", item)
    elif not isinstance(constraint, compilation.ConstantConstraint):
        raise TypeError(f"`{name}` is not an array, a number, a constant or a tuple, so it cannot be exported")


def of_array(name: str, array: Any) -> Iterator[Parameter]:
    element, pointer = C_TYPES.get(array.dtype.name, f"void /* {array.dtype.name} */"), f"{name}_data"
    alignment = array.base_addr_divisible_by
    yield Parameter(f"{element} *{pointer}", pointer, f"(uintptr_t){pointer} % {alignment} != 0" * (alignment > 1))
    index = C_TYPES[array.index_dtype.name]
    for kind in ("shape", "stride"):
        facts = zip(getattr(array, f"{kind}_constant"), getattr(array, f"{kind}_divisible_by"), strict=True)
        for axis, (constant, divisor) in enumerate(facts):
            size = f"{name}_{kind}{axis}"
            violation = f"{size} < 0" + f" || {size} % {divisor} != 0" * (divisor > 1)
            yield Parameter(f"{index} {size}", size, violation if constant is None else f"{size} != {constant}")
