"""Compiles matmul and attention for GPUs other than Hopper, with Tilewright and with Triton. Needs Triton but no GPU.

    targets_build.py OUT path/to/tile-translate [--arch sm_80]...

OUT is build.py's. For each tile, this prints the machine instructions that one iteration takes, summed over the warps
that run its mmas. It leaves the PTX for sm_80 in OUT/sm_80, for targets_measure.py.
"""

import argparse
import itertools
import json
import re
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import triton
from triton.backends.compiler import GPUTarget

import triton_pointers
from cases import CASES, Case

WORKLOADS = ("matmul-f16-4096", "attention-d64", "attention-d128", "attention-d128-causal")
SHARED_KIB = {"sm_80": 163, "sm_89": 99, "sm_100": 227, "sm_120": 99}
TRITON_TYPES = {"float16": "*fp16", "bfloat16": "*bf16"}
# Triton's warps and stages.
TRITON_OPTIONS = list(itertools.product((4, 8), (2, 3, 4)))
# The multiply-adds of one `mma.sync`, and of one `tcgen05.mma` for each of its columns.
MMA_SYNC_WORK, TCGEN05_WORK = 16 * 8 * 16, 128 * 16


@dataclass
class Kernel:
    compiler: str
    tile: tuple[int, ...]
    label: str
    ptx: str
    grid: tuple[int, ...]
    # Tilewright's kernels set their own block size, and are launched with 1.
    threads: int
    dynamic_shared: int
    cubin: bytes


def tile_of(case: Case, constants: tuple[int, ...]) -> tuple[int, ...]:
    return constants[:3] if case.kernel == "matmul" else constants[:2]


def our_kernels(case: Case, arch: str, translate: Path, bytecode: Path) -> Iterator[Kernel]:
    for (number, config), is_dynamic in itertools.product(enumerate(case.configs), (True, False)):
        if "num_ctas" in config.hints:
            continue
        command: list[str | Path] = [translate, bytecode / f"{case.name}.{number}.tileirbc", "--arch", arch]
        command += ["--dynamic-shared"] * is_dynamic
        ptx = subprocess.run(command, capture_output=True, check=True, text=True).stdout
        cubin = subprocess.run([*command, "--emit", "cubin"], capture_output=True, check=True).stdout
        asked = re.search(r"shared\$kib\$\w+\[(\d+)\]", ptx)
        compiler, label = "ours" if is_dynamic else "ours, static", f"{config.constants} {config.grid} {config.hints}"
        dynamic_shared = 1024 * int(asked[1]) if asked else 0
        yield Kernel(compiler, tile_of(case, config.constants), label, ptx, config.grid, 1, dynamic_shared, cubin)


def triton_kernels(case: Case, arch: str) -> Iterator[Kernel]:
    function, shape = getattr(triton_pointers, case.kernel), case.arrays[-1][1]
    tiles = {tile_of(case, config.constants) for config in case.configs if "num_ctas" not in config.hints}
    for tile, (warps, stages) in itertools.product(sorted(tiles), TRITON_OPTIONS):
        if case.kernel == "matmul":
            values, grid = tile, (shape[0] // tile[0] * shape[1] // tile[1], 1)
        elif tile[1] <= tile[0] or not case.options["causal"]:
            values, grid = (*tile, shape[2], case.options["causal"]), (shape[1] // tile[0], shape[0])
        else:
            continue
        variables = function.arg_names[: -len(values)]
        constants = dict(zip(function.arg_names[-len(values) :], values, strict=True))
        pointers = dict(zip(variables, (TRITON_TYPES[dtype] for dtype, _ in case.arrays), strict=False))
        signature = dict.fromkeys(variables, "i32") | pointers | dict.fromkeys(constants, "constexpr")
        # Triton's own launcher makes the same promises.
        promises = {(position,): [["tt.divisibility", 16]] for position in range(len(variables))}
        source = triton.compiler.ASTSource(function, signature, constants, promises)
        target = GPUTarget("cuda", int(arch.removeprefix("sm_")), 32)
        compiled = triton.compile(source, target=target, options={"num_warps": warps, "num_stages": stages})
        if (shared := compiled.metadata.shared) <= 1024 * SHARED_KIB[arch]:
            label, code = f"{tile} warps={warps} stages={stages}", compiled.asm
            yield Kernel("triton", tile, label, code["ptx"], grid, 32 * warps, shared, code["cubin"])


def mma_loop(cubin: bytes) -> list[str]:
    """The opcodes of the shortest loop that holds an mma."""
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(cubin)
        listing = subprocess.check_output([triton.knobs.nvidia.nvdisasm.path, "-c", file.name], text=True)
    opcodes: list[str] = []
    labels, loops = {}, []
    for line in listing.splitlines():
        if label := re.match(r"(\.L\w+):", line):
            labels[label[1]] = len(opcodes)
        elif instruction := re.match(r"\s+/\*\w+\*/\s+(?:@\S+\s+)?(\w+)", line):
            opcodes.append(instruction[1])
            if (target := re.search(r"BRA.*\((\.L\w+)\)", line)) and target[1] in labels:
                loops.append(opcodes[labels[target[1]] :])
    return min((loop for loop in loops if "HMMA" in loop or "UTCHMMA" in loop), key=len)


def instructions_per_iteration(case: Case, kernel: Kernel) -> int | None:
    """Counting the loop's mmas undoes any unrolling or splitting. `None` if it spills, or is one of several."""
    loop, (rows, columns) = mma_loop(kernel.cubin), kernel.tile[:2]
    work = rows * columns * (kernel.tile[2] if case.kernel == "matmul" else 2 * case.arrays[0][1][2])
    if "LDL" in loop or "STL" in loop:
        return None
    if "HMMA" in loop:
        return round(len(loop) * work / MMA_SYNC_WORK / loop.count("HMMA"))
    if case.kernel != "matmul":
        return None
    warps = max(kernel.threads // 32, 1)
    return round(len(loop) * warps * work / columns / TCGEN05_WORK / loop.count("UTCHMMA"))


def save(folder: Path, case: Case, kernels: list[Kernel]) -> None:
    folder.mkdir(exist_ok=True)
    records = [{name: value for name, value in asdict(kernel).items() if name != "cubin"} for kernel in kernels]
    (folder / f"{case.name}.json").write_text(json.dumps(records))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("translate", type=Path)
    parser.add_argument("--arch", action="append", choices=SHARED_KIB)
    args = parser.parse_args()
    print(f"{'':44}{'ours':>8}{'Triton':>8}")
    for arch, case in itertools.product(args.arch or SHARED_KIB, (case for case in CASES if case.name in WORKLOADS)):
        kernels = [*our_kernels(case, arch, args.translate, args.out / "bytecode"), *triton_kernels(case, arch)]
        if arch == "sm_80":
            save(args.out / arch, case, kernels)
        for tile in sorted({kernel.tile for kernel in kernels}):
            print(f"{arch:8}{case.name:23}{'x'.join(map(str, tile)):13}", end="")
            for compiler in ("ours", "triton"):
                own = (kernel for kernel in kernels if (kernel.compiler, kernel.tile) == (compiler, tile))
                counts = (instructions_per_iteration(case, kernel) for kernel in own)
                print(f"{min(filter(None, counts), default='-'):>8}", end="")
            print(flush=True)


if __name__ == "__main__":
    main()
