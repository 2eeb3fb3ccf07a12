"""Checks and times the PTX for sm_80 that targets_build.py wrote. On a newer GPU, the driver compiles it for that one.

    targets_measure.py OUT

The method is that of measure.py. "Ours, static" keeps within the 48 KiB that cuTile's launchers allow.
"""

import argparse
import ctypes
import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import torch
from cuda.bindings import driver

from cases import CASES, Case
from measure import best_correct, checked, library, race, random_array
from triton_peer import Launch

COMPILERS = ("triton", "ours", "ours, static")


def arguments(case: Case, compiler: str, arrays: list[torch.Tensor]) -> tuple[tuple[int, ...], tuple[type, ...]]:
    pointer, integer = ctypes.c_void_p, ctypes.c_int32
    pairs: list[tuple[int, type]] = []
    for array in arrays:
        sizes = [] if compiler == "triton" else [*array.shape, *array.stride()]
        pairs += [(array.data_ptr(), pointer), *((size, integer) for size in sizes)]
    if compiler == "triton":
        sizes = [*arrays[-1].shape, arrays[0].shape[1]] if case.kernel == "matmul" else [arrays[0].shape[1]]
        # Its kernels end with two pointers to scratch memory, which these do not use.
        pairs += [*((size, integer) for size in sizes), (0, pointer), (0, pointer)]
    return tuple(value for value, _ in pairs), tuple(ty for _, ty in pairs)


def load(case: Case, arrays: list[torch.Tensor], kernel: dict[str, Any]) -> Launch:
    # This makes the context current in a thread of the pool.
    torch.cuda.synchronize()
    module = checked(driver.cuModuleLoadData(kernel["ptx"].encode() + b"\0"))
    function = checked(driver.cuModuleGetFunction(module, case.kernel.encode()))
    allowance = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
    checked(driver.cuFuncSetAttribute(function, allowance, kernel["dynamic_shared"]))
    shape = (*(*kernel["grid"], 1, 1)[:3], kernel["threads"], 1, 1, kernel["dynamic_shared"])
    launch = partial(driver.cuLaunchKernel, function, *shape, 0, arguments(case, kernel["compiler"], arrays), 0)
    return kernel["label"], lambda: checked(launch())


def measure(case: Case, kernels: list[dict[str, Any]]) -> None:
    arrays = [random_array(*array, id_limit=0) for array in case.arrays]
    *inputs, out = arrays
    expected = library(case, [x.float() for x in inputs])()
    with ThreadPoolExecutor() as pool:
        launches = list(pool.map(partial(load, case, arrays), kernels))
    finalists = {}
    for compiler in COMPILERS:
        own = (launch for launch, kernel in zip(launches, kernels, strict=True) if kernel["compiler"] == compiler)
        if best := best_correct(own, out, expected, 1e-2, f"{case.name} {compiler}"):
            finalists[compiler] = best
    times = race({compiler: launch for compiler, (_, launch) in finalists.items()}, rounds=11, window_ms=20)
    for compiler, ms in times.items():
        ratio = times["triton"] / ms
        print(f"{case.name:23}{compiler:14}{case.flops / ms / 1e9:5.0f} TFLOP/s {ratio:5.2f}  {finalists[compiler][0]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    print(torch.cuda.get_device_name())
    for case in CASES:
        if (path := args.out / "sm_80" / f"{case.name}.json").exists():
            measure(case, json.loads(path.read_text()))


if __name__ == "__main__":
    main()
