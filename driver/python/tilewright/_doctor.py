"""`tilewright doctor`: what is installed, what will really be used, and what to do about each problem."""

import ctypes
import importlib.metadata
import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from . import _tools
from ._errors import Error

# CUDA 13.0, as the driver numbers it. A cubin from ptxas 13 needs this.
LEAST_DRIVER = 13000
NO_GPU = "with no GPU, run kernels with `python -m tilewright --device sim`"


class Finding(NamedTuple):
    subject: str
    fact: str
    advice: str = ""
    is_problem: bool = False


def main() -> int:
    try:
        findings = [*tools(), *cutile(), *driver()]
    except Error as error:
        findings = [Finding("tilewright", "cannot run", str(error), True)]
    for subject, fact, advice, is_problem in findings:
        print(f"{'PROBLEM' if is_problem else 'note' if advice else 'ok':8}{subject:12}{fact}")
        if advice:
            print(f"{'':20}{advice}")
    return int(any(finding.is_problem for finding in findings))


def version_of(program: str | Path) -> str:
    try:
        return subprocess.run([program, "--version"], capture_output=True, text=True, timeout=30).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""


def tools() -> Iterator[Finding]:
    first, *rest = _tools.run("tile-as", "--version").stdout.decode().splitlines()
    yield Finding("tilewright", f"{first.rpartition(') ')[2]}, at {_tools.executable()}")
    found = dict(line.split(": ", 1) for line in rest if ": " in line)
    chosen = os.environ.get("TILEWRIGHT_CUDA")
    for part, package in (("ptxas", "nvidia-cuda-nvcc"), ("libdevice", "nvidia-nvvm")):
        advice = f"correct or unset TILEWRIGHT_CUDA, which is {chosen}" if chosen else f"run `pip install {package}`"
        if found[part] == "not found":
            yield Finding(part, "not found", advice, True)
        elif part == "libdevice":
            yield Finding(part, found[part])
        elif (release := re.search(r"release (\d+)\.\d+", version_of(found[part]))) and int(release[1]) >= 13:
            yield Finding(part, f"{release[0]}, at {found[part]}")
        else:
            yield Finding(part, f"{found[part]} does not run, or is older than CUDA 13.0", advice, True)
    if "hints" in found:
        yield Finding("hints", found["hints"], "TILEWRIGHT_HINTS sets these on every kernel")


def cutile() -> Iterator[Finding]:
    try:
        from . import _cutile
    except ImportError:
        yield Finding("cuTile", "not installed", "run `pip install cuda-tile`", True)
        return
    except Error as error:
        yield Finding("cuTile", "not supported", str(error), True)
        return
    yield Finding("cuTile", importlib.metadata.version("cuda-tile"))
    switch = "to use Tilewright, run `python -m tilewright PROGRAM` or call `tilewright.enable()`"
    try:
        compiler = _cutile.compiler_in_use()
    except FileNotFoundError:
        yield Finding("compiler", "left to itself, cuTile finds no tileiras", switch)
        return
    if "(Tilewright)" in version_of(compiler):
        yield Finding("compiler", f"cuTile uses Tilewright, as {compiler}")
        return
    if "site-packages" in compiler:
        advice = f"{switch}. cuTile prefers pip's nvidia-cuda-tileiras to any link on PATH"
    else:
        advice = f"{switch}, or put the folder that `tilewright link` makes first on PATH"
    yield Finding("compiler", f"left to itself, cuTile uses NVIDIA's {compiler}", advice)


def driver() -> Iterator[Finding]:
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError:
        yield Finding("driver", "there is no libcuda.so.1", NO_GPU)
        return
    version, count = ctypes.c_int(), ctypes.c_int()
    cuda.cuDriverGetVersion(ctypes.byref(version))
    supports = f"supports CUDA {version.value // 1000}.{version.value % 1000 // 10}"
    if version.value < LEAST_DRIVER:
        yield Finding("driver", supports, "cuTile's kernels need CUDA 13.0: install driver 580 or later", True)
    else:
        yield Finding("driver", supports)
    if status := cuda.cuInit(0) or cuda.cuDeviceGetCount(ctypes.byref(count)):
        advice = f"check `nvidia-smi` and CUDA_VISIBLE_DEVICES. Or, {NO_GPU}"
        yield Finding("GPU", f"the driver cannot start, with CUDA error {status}", advice, True)
    for ordinal in range(count.value):
        yield gpu(cuda, ordinal)


def gpu(cuda: ctypes.CDLL, ordinal: int) -> Finding:
    major_attribute, minor_attribute = 75, 76
    device, major, minor, name = ctypes.c_int(), ctypes.c_int(), ctypes.c_int(), ctypes.create_string_buffer(256)
    cuda.cuDeviceGet(ctypes.byref(device), ordinal)
    cuda.cuDeviceGetName(name, len(name), device)
    cuda.cuDeviceGetAttribute(ctypes.byref(major), major_attribute, device)
    cuda.cuDeviceGetAttribute(ctypes.byref(minor), minor_attribute, device)
    arch = f"sm_{major.value}{minor.value}"
    fact = f"{name.value.decode(errors='replace')}, {arch}"
    try:
        _tools.run("tile-as", "--arch", arch, "--list-versions")
    except Error:
        return Finding(f"GPU {ordinal}", fact, f"Tilewright has no target for it. Use another GPU, or, {NO_GPU}", True)
    return Finding(f"GPU {ordinal}", fact)
