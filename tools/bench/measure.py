"""Checks and times, on a GPU, the cubins that build.py wrote, beside the vendor library and Triton.

    measure.py OUT [--only REGEX] [--no-triton] [--json FILE]

Every contender gets the same random inputs and its best configuration that gives the right answer.
Finalists are timed in shuffled rounds, L2 flushed before each launch; the figure is the median.
"""

import argparse
import ctypes
import json
import math
import random
import re
import statistics
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import torch
import torch.nn.functional as F
from cuda.bindings import driver
from torch.nn.attention import SDPBackend, sdpa_kernel
from triton.runtime.errors import OutOfResources
from triton.testing import do_bench

import triton_peer
from cases import CASES, Case
from triton_peer import Launch


def checked(result: tuple) -> object:
    if result[0] != driver.CUresult.CUDA_SUCCESS:
        raise RuntimeError(result[0].name)
    return result[-1]


def cubin_launches(folder: Path, case: Case, arrays: list[torch.Tensor]) -> Iterator[Launch]:
    """Launches as cuTile Python does: block (1, 1, 1), no dynamic shared memory, pointer + shape + strides."""
    values = tuple(v for x in arrays for v in (x.data_ptr(), *x.shape, *x.stride()))
    types = tuple(t for x in arrays for t in (ctypes.c_void_p, *[ctypes.c_int32] * (2 * x.dim())))

    def launch(function: object, grid: tuple[int, ...]) -> None:
        checked(driver.cuLaunchKernel(function, *grid, 1, 1, 1, 0, 0, (values, types), 0))

    for n, config in enumerate(case.configs):
        if (path := folder / f"{case.name}.{n}.cubin").exists():
            module = checked(driver.cuModuleLoadData(path.read_bytes() + b"\0"))
            function = checked(driver.cuModuleGetFunction(module, case.kernel.encode()))
            grid = (*config.grid, 1, 1)[:3]
            yield f"{config.constants} grid={config.grid} {config.hints}", partial(launch, function, grid)


def sdpa(backend: SDPBackend, inputs: list[torch.Tensor], causal: bool) -> torch.Tensor:
    with sdpa_kernel(backend):
        return F.scaled_dot_product_attention(*(x[None] for x in inputs), is_causal=causal)[0]


def library(case: Case, inputs: list[torch.Tensor]) -> Callable[[], torch.Tensor]:
    """PyTorch's own operator: cuBLAS(Lt) for products, cuDNN for attention."""
    x, y = inputs[0], inputs[min(1, len(inputs) - 1)]
    rhs = y.t() if case.options.get("b_is_nk") else y
    one = torch.ones((), device="cuda")
    if x.dtype == torch.float8_e4m3fn:
        return lambda: torch._scaled_mm(x, rhs, one, one, out_dtype=torch.bfloat16, use_fast_accum=True)
    backend = SDPBackend.EFFICIENT_ATTENTION if x.dtype == torch.float32 else SDPBackend.CUDNN_ATTENTION
    return {
        "copy": x.clone,
        "add": lambda: x + y,
        "transpose": lambda: x.t().contiguous(),
        "softmax": lambda: x.softmax(1),
        "rms_norm": lambda: F.rms_norm(x, y.shape, y, 1e-5),
        "cumsum": lambda: x.cumsum(1),
        "embedding": lambda: F.embedding(y, x),
        "matmul": lambda: x @ rhs,
        "linear_relu": lambda: torch._addmm_activation(inputs[2], x, y.t()),
        "attention": lambda: sdpa(backend, inputs, case.options["causal"]),
    }[case.kernel]


def random_array(dtype: str, shape: tuple[int, ...], id_limit: int) -> torch.Tensor:
    if dtype == "int32":
        return torch.randperm(id_limit, device="cuda")[: shape[0]].int()
    return torch.randn(shape, device="cuda").to(getattr(torch, dtype))


def race(launches: dict[str, Callable[[], object]], rounds: int, window_ms: int) -> dict[str, float]:
    """Each one's median milliseconds. The order changes every round, so that nobody always inherits a hot chip."""
    times: dict[str, list[float]] = {name: [] for name in launches}
    for _ in range(rounds):
        for name in random.sample(list(launches), len(launches)):
            times[name].append(do_bench(launches[name], warmup=2, rep=window_ms, return_mode="median"))
    return {name: statistics.median(ms) for name, ms in times.items()}


def best_correct(
    launches: Iterator[Launch], out: torch.Tensor, expected: torch.Tensor, tolerance: float, label: str
) -> Launch | None:
    timed = []
    for name, launch in launches:
        out.fill_(math.nan)
        try:
            launch()
        except OutOfResources:
            continue
        error = ((out.float() - expected).norm() / expected.norm()).item()
        if error <= tolerance:
            timed.append((do_bench(launch, warmup=2, rep=15, return_mode="median"), name, launch))
        else:
            print(f"WRONG {label} {name}: relative error {error:.3g}", flush=True)
    # Clocks follow power within tens of milliseconds, so a single timing cannot rank close rivals.
    close = {name: launch for ms, name, launch in timed if ms < 1.15 * min(t[0] for t in timed)}
    times = race(close, rounds=4, window_ms=6)
    return min(close.items(), key=lambda item: times[item[0]], default=None)


def measure(case: Case, compilers: list[Path], with_triton: bool) -> dict[str, dict]:
    arrays = [random_array(*a, id_limit=case.arrays[0][1][0]) for a in case.arrays]
    *inputs, out = arrays
    tf32 = case.options.get("tf32", False)
    torch.backends.cuda.matmul.allow_tf32 = False
    expected = library(case, [x if x.dtype == torch.int32 else x.float() for x in inputs])()
    torch.backends.cuda.matmul.allow_tf32 = tf32
    tolerance = 2e-3 if tf32 else {torch.float32: 1e-5, torch.float16: 2e-3, torch.bfloat16: 1e-2}[out.dtype]

    contenders = {folder.name: cubin_launches(folder, case, arrays) for folder in compilers}
    if with_triton:
        contenders["triton"] = triton_peer.launches(case, arrays)
    finalists: dict[str, Launch] = {"library": ("", library(case, inputs))}
    for name, launches in contenders.items():
        if best := best_correct(launches, out, expected, tolerance, f"{case.name} {name}"):
            finalists[name] = best
    times = race({name: launch for name, (_, launch) in finalists.items()}, rounds=11, window_ms=20)
    work = case.flops or case.bytes_moved
    return {name: {"config": finalists[name][0], "rate": work / ms / 1e9} for name, ms in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--only", default="")
    parser.add_argument("--no-triton", action="store_true")
    parser.add_argument("--json", type=Path)
    args = parser.parse_args()
    compilers = sorted(p for p in args.out.iterdir() if p.is_dir() and p.name not in ("bytecode", "sm_80"))
    names = ["library", "triton", *(p.name for p in compilers)]
    print(f"{torch.cuda.get_device_name():31}", *(f"{n:>9}" for n in names), "ours/best")
    results = {}
    for case in (c for c in CASES if re.search(args.only, c.name)):
        results[case.name] = row = measure(case, compilers, not args.no_triton)
        best_peer = max(r["rate"] for name, r in row.items() if not name.startswith("ours"))
        ratio = f"{row['ours']['rate'] / best_peer:9.2f}" if "ours" in row else ""
        cells = (f"{row[n]['rate']:9.4g}" if n in row else f"{'-':>9}" for n in names)
        print(f"{case.name:23}", "TFLOP/s" if case.flops else "TB/s   ", *cells, ratio, flush=True)
        if args.json:
            args.json.write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
