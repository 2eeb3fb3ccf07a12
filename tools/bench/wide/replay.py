"""Repeats recorded launches (see recording.py) under several compilers or hints, and compares them. Needs a GPU.

    python -m wide.replay FOLDER NAME=COMMAND... [--only REGEX] [--json FILE] [--once]

Each COMMAND takes tileiras's command line, and may start with variables: `eight=TILEWRIGHT_HINTS=... tile-as`. Cubins
are kept in FOLDER/NAME, and a NAME alone uses those. The first is the baseline for both results and times.
Each gets its fastest configuration of a case. Times are lower quartiles over shuffled rounds, with L2 flushed.
"""

import argparse
import collections
import ctypes
import json
import random
import re
import statistics
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import torch
from cuda.bindings import driver

from measure import checked

# The name under which every kernel is recorded.
SYMBOL = "recorded"
ROUNDS, LAUNCHES = 3, 3
# Sums in another order differ by less than this, relative to the norm of the whole buffer.
TOLERANCE = 2e-2
# Launches that all finish sooner say little.
LEAST_MICROSECONDS = 10
# Kernels change their inputs. Buffers up to this size are put back before each launch.
MOST_RESTORED_BYTES = 1 << 24

Launch = dict[str, Any]


def cubin_path(folder: Path, name: str, source: str) -> Path:
    return (folder / name / source).with_suffix(".cubin")


def build(folder: Path, name: str, command: str, source: str) -> None:
    cubin = cubin_path(folder, name, source)
    cubin.parent.mkdir(exist_ok=True)
    cubin.unlink(missing_ok=True)
    arguments = [str(folder / source), "-o", str(cubin), "--gpu-name", "sm_90", "-O3"]
    result = subprocess.run(["timeout", "45", "env", *command.split(), *arguments], capture_output=True, text=True)
    if result.returncode:
        print(f"REFUSED {name} {source}: {result.stderr.strip()[:200]}", flush=True)


def contents(folder: Path, buffer: dict[str, Any]) -> torch.Tensor:
    dtype, size = getattr(torch, buffer["dtype"]), buffer["size"]
    if "contents" in buffer:
        return torch.frombuffer(bytearray((folder / buffer["contents"]).read_bytes()), dtype=dtype).cuda()
    if "range" in buffer:
        return torch.randint(buffer["range"][0], buffer["range"][1] + 1, (size,), dtype=dtype, device="cuda")
    return torch.randn(size, dtype=torch.float16, device="cuda").to(dtype)


def launcher(cubin: bytes, launch: Launch, buffers: list[torch.Tensor]) -> Callable[[], None]:
    module = checked(driver.cuModuleLoadData(cubin + b"\0"))
    function = checked(driver.cuModuleGetFunction(module, SYMBOL.encode()))
    tables = []

    def word(parameter: Any) -> int:
        if isinstance(parameter, list):
            tables.append(torch.tensor([word(item) for item in parameter], dtype=torch.int64, device="cuda"))
            return tables[-1].data_ptr()
        if isinstance(parameter, dict):
            return buffers[parameter["buffer"]].data_ptr() + parameter["offset"]
        return parameter

    # The driver reads as many bytes of each word as its parameter has.
    words = [ctypes.c_uint64(word(parameter)) for parameter in launch["parameters"]]
    pointers = (ctypes.c_void_p * len(words))(*map(ctypes.addressof, words))

    def run(kept_alive: object = (words, tables)) -> None:
        checked(driver.cuLaunchKernel(function, *launch["grid"], 1, 1, 1, 0, 0, ctypes.addressof(pointers), 0))

    return run


@cache
def l2_filler() -> torch.Tensor:
    return torch.empty(1 << 26, dtype=torch.int32, device="cuda")


def differs(got: torch.Tensor, wanted: torch.Tensor) -> bool:
    if torch.equal(got.view(torch.uint8), wanted.view(torch.uint8)):
        return False
    got, wanted = (buffer[: 1 << 26].float().nan_to_num(1, 2, 3) for buffer in (got, wanted))
    return bool((got - wanted).norm() > TOLERANCE * wanted.norm())


def time_launch(folder: Path, launch: Launch, names: list[str], once: bool) -> dict[str, float]:
    inputs = [contents(folder, buffer) for buffer in launch["buffers"]]
    buffers = [buffer.clone() for buffer in inputs]
    cubins = {name: path for name in names if (path := cubin_path(folder, name, launch["source"])).exists()}
    # Compilers that give the same cubin share one measurement.
    images = {name: cubin.read_bytes() for name, cubin in cubins.items()}
    first_with = {image: name for name, image in reversed(images.items())}
    runs = {name: launcher(image, launch, buffers) for name, image in images.items() if first_with[image] == name}
    expected = None
    for name, run in runs.items():
        for buffer, saved in zip(buffers, inputs, strict=True):
            buffer.copy_(saved)
        run()
        expected = expected or [buffer.clone() for buffer in buffers]
        if any(map(differs, buffers, expected)):
            print(f"DIFFERS {name} {launch['name']} {launch['source']}", flush=True)
    if once:
        return {}

    events = collections.defaultdict(list)
    for _ in range(ROUNDS):
        for name in random.sample(list(runs), len(runs)) * LAUNCHES:
            for buffer, saved in zip(buffers, inputs, strict=True):
                if buffer.nbytes <= MOST_RESTORED_BYTES:
                    buffer.copy_(saved)
            start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
            l2_filler().zero_()
            start.record()
            runs[name]()
            end.record()
            events[name].append((start, end))
    torch.cuda.synchronize()
    times = {name: [1e3 * start.elapsed_time(end) for start, end in pairs] for name, pairs in events.items()}
    # A host that falls behind the GPU adds its own delay, so the faster launches are the true ones.
    quartiles = {name: statistics.quantiles(own)[0] for name, own in times.items()}
    return {name: quartiles[first_with[image]] for name, image in images.items()}


def report(rows: list[Launch], names: list[str]) -> None:
    """For each kernel, the geometric mean over its cases of the baseline's time over each other's."""
    fastest: dict[tuple[str, str], dict[str, float]] = collections.defaultdict(dict)
    for row in rows:
        case = fastest[row["name"], row["case"]]
        case |= {name: min(time, case.get(name, time)) for name, time in row["microseconds"].items()}
    cases = collections.defaultdict(list)
    for (kernel, _), times in fastest.items():
        if len(times) == len(names) and max(times[name] for name in names[:2]) > LEAST_MICROSECONDS:
            cases[kernel].append(times)
    mean = statistics.geometric_mean
    ratios = {
        kernel: [mean(case[names[0]] / case[name] for case in own) for name in names[1:]]
        for kernel, own in cases.items()
    }
    print(torch.cuda.get_device_name(), *names[1:])
    for kernel in sorted(ratios, key=ratios.__getitem__):
        print(*(f"{ratio:5.2f}" for ratio in ratios[kernel]), kernel)
    print(*(f"{mean(column):5.3f}" for column in zip(*ratios.values(), strict=True)), f"over {len(ratios)} kernels")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("compilers", nargs="+", metavar="NAME=COMMAND")
    parser.add_argument("--only", default="", help="matched against a launch's name, case and bytecode's file")
    parser.add_argument("--json", type=Path, help="appends a line for each launch")
    parser.add_argument("--once", action="store_true", help="launch each kernel once and time nothing, for a profiler")
    args = parser.parse_args()
    commands = {name: command for name, _, command in (pair.partition("=") for pair in args.compilers)}
    launches = [json.loads(line) for line in (args.folder / "launches.jsonl").read_text().splitlines()]
    launches = [one for one in launches if re.search(args.only, f"{one['name']} {one['case']} {one['source']}")]
    sources = {launch["source"] for launch in launches}
    jobs = [(args.folder, name, command, source) for name, command in commands.items() if command for source in sources]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda job: build(*job), jobs))

    rows = []
    for launch in launches:
        times = time_launch(args.folder, launch, list(commands), args.once)
        row = {key: launch[key] for key in ("name", "case", "config", "source", "grid")}
        rows.append(row | {"microseconds": times})
        if args.json:
            with args.json.open("a") as file:
                file.write(json.dumps(rows[-1]) + "\n")
    if not args.once:
        report(rows, list(commands))


if __name__ == "__main__":
    main()
