"""Records every configuration of both benchmarks and of the unseen kernels, for replay.py. Needs a GPU.

    python -m wide.record_boards FOLDER [--only REGEX]

Run it in tools/bench, with `tilewright` installed.
"""

import argparse
import importlib
import re
from pathlib import Path

import kernels
from cases import CASES
from measure import random_array
from wide.recording import record
from wide.workloads import WORKLOADS


def record_common_kernels(folder: Path, only: str) -> None:
    for case in (case for case in CASES if re.search(only, case.name)):
        arrays = [random_array(*array, id_limit=case.arrays[0][1][0]) for array in case.arrays]
        for config in case.configs:
            kernel = getattr(kernels, case.kernel).replace_hints(**config.hints)
            record(folder, f"bench.{case.name}", "", config.grid, kernel, (*arrays, *config.constants), str(config))


def record_wide_workloads(folder: Path, only: str) -> None:
    importlib.import_module("wide.unseen")
    importlib.import_module("wide.unseen_more")
    for name in (name for name in WORKLOADS if re.search(only, name)):
        work = WORKLOADS[name]()
        for out in work.outputs:
            out.zero_()
        for grid, constants, hints in work.configs:
            kernel, args = work.kernel.replace_hints(**hints), (*work.inputs, *work.outputs, *constants)
            record(folder, f"wide.{name}", "", grid, kernel, args, f"{constants} {hints}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="")
    args = parser.parse_args()
    record_common_kernels(args.folder, args.only)
    record_wide_workloads(args.folder, args.only)
