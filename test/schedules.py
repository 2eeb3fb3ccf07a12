"""Guards the benchmark's speed with no clock: its best configurations keep their instructions, and do not spill."""

import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tools/bench"))
from build import export
from cases import CASES

WIDE = ["ld.global.v4.b32", "st.global.v4.b32"]
TMA = ["cp.async.bulk.tensor.2d.shared", "cp.async.bulk.tensor.2d.global", "setmaxnreg", "wait_group.sync.aligned 1"]
# Rotated, with the queries in registers, and several blocks to a CTA.
ROTATED = ["cp.async.bulk.tensor.3d.shared", "wait_group.sync.aligned 1", "ldmatrix", "%nsmid"]

# Workload, configuration, target, and what the PTX or its explanation must hold.
EXPECTED = [
    ("copy-f32", 0, "sm_90", WIDE),
    ("transpose-f16", 1, "sm_90", WIDE),
    ("softmax-f16", 0, "sm_90", [*WIDE, "shfl.sync.bfly"]),
    ("embedding-bf16", 0, "sm_90", WIDE),
    ("matmul-f16-4096", 3, "sm_90", [*TMA, "m64n256k16", "stmatrix", "the store overlaps the next mmas"]),
    ("matmul-f16-4096", 1, "sm_80", ["cp.async.cg", "ldmatrix", "mma.sync.aligned.m16n8k16"]),
    ("matmul-f16-4096", 3, "sm_100", ["tcgen05.mma.cta_group::1", "into 2 stages of tensor memory"]),
    ("matmul-f16-4096", 5, "sm_100", ["tcgen05.mma.cta_group::2", "each CTA of the pair loads half"]),
    ("matmul-f16-4096", 1, "sm_120", ["cp.async.bulk.tensor.2d.shared::cta", "mma.sync.aligned.m16n8k16"]),
    ("attention-d128", 0, "sm_100", ["the mma warp issues it", "left operand from tensor memory"]),
    ("attention-d128", 6, "sm_80", ["bank conflicts: none", "cp.async into 1 stages"]),
    ("attention-d128", 0, "sm_120", ["setmaxnreg", "bank conflicts: none"]),
    *(
        (workload, number, arch, ["bank conflicts: none"])
        for workload, number in (("matmul-f16-4096", 1), ("attention-d64", 0), ("attention-d128", 6))
        for arch in ("sm_80", "sm_89", "sm_100", "sm_120")
    ),
    ("matmul-bf16-ragged", 5, "sm_90", [*TMA, "multicast::cluster"]),
    ("matmul-bf16-skinny", 5, "sm_90", ["L2::evict_first"]),
    ("linear-relu-bf16", 5, "sm_90", [*TMA, "the store overlaps the next mmas"]),
    ("matmul-fp8-8192", 3, "sm_90", [*TMA, "m64n256k32"]),
    ("matmul-tf32-4096", 3, "sm_90", [*TMA, "m64n256k8"]),
    ("matmul-f32-4096", 5, "sm_90", ["cp.async.bulk.tensor.2d.shared", "ld.shared.v4", "pmevent"]),
    ("attention-d64", 7, "sm_90", ROTATED),
    ("attention-d128", 0, "sm_90", ROTATED),
    ("attention-d128-causal", 0, "sm_90", ROTATED),
]


def faults(folder, name, number, arch, instructions):
    case = next(case for case in CASES if case.name == name)
    source = folder / "kernel.tileirbc"
    export(case, case.configs[number], source, hinted=True)

    def translate(*words):
        command = ["tile-translate", source, "--arch", arch, *words]
        return subprocess.run(command, check=True, capture_output=True, text=True)

    ptx = translate().stdout
    report = translate("--emit", "cubin", "--explain", "-o", folder / "kernel.cubin").stderr
    yield from (f"no {instruction}" for instruction in instructions if instruction not in ptx + report)
    if " 0 bytes spill stores" not in report:
        yield "it spills"
    if "serialized" in report:
        yield "ptxas serialises its wgmma"
    if "ptxas warning" in report:
        yield "ptxas warns"
    if "ignored" in report:
        yield "ptxas ignores its setmaxnreg"


def main():
    failed = 0
    with tempfile.TemporaryDirectory() as folder:
        for row in EXPECTED:
            if found := list(faults(Path(folder), *row)):
                failed += 1
                print(f"FAIL {row[0]}, configuration {row[1]}, {row[2]}: {'; '.join(found)}")
    print(f"schedules: {len(EXPECTED) - failed} passed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
