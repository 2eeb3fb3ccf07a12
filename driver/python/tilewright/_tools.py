"""Finds and runs the one executable that holds every tool, and NVIDIA's ptxas and libdevice."""

import functools
import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE
from typing import Any

from ._errors import Error

PACKAGED = Path(__file__).with_name("bin") / "tile-as"
NVIDIA_NAMES = ("tileiras", "tileirdisasm")
TOOLKIT_PARTS = ("bin/ptxas", "nvvm/libdevice/libdevice.10.bc")


@functools.cache
def executable() -> Path:
    """The wheel's own, or in a source tree the one on PATH."""
    if PACKAGED.is_file():
        return PACKAGED
    if found := shutil.which("tile-as"):
        return Path(found).absolute()
    raise Error(f"there is no {PACKAGED}, and no tile-as on PATH: install the wheel, or put Tilewright's tools on PATH")


def link_as_nvidia(folder: Path) -> None:
    """Puts links with the names of NVIDIA's compiler and disassembler in a folder."""
    for name in NVIDIA_NAMES:
        (folder / name).symlink_to(executable())


def toolkit_variables() -> dict[str, str]:
    """Points the tools at the NVIDIA wheels of this Python, unless the user has chosen a toolkit."""
    spec = None if os.environ.get("TILEWRIGHT_CUDA") else importlib.util.find_spec("nvidia")
    for folder in spec.submodule_search_locations or () if spec else ():
        if all(Path(folder, "cu13", part).is_file() for part in TOOLKIT_PARTS):
            return {"TILEWRIGHT_CUDA": str(Path(folder, "cu13"))}
    return {}


def start(tool: str, *words: str, stderr: int | None = PIPE, pass_fds: tuple[int, ...] = ()) -> subprocess.Popen[bytes]:
    options: dict[str, Any] = {"stderr": stderr, "pass_fds": pass_fds, "env": os.environ | toolkit_variables()}
    return subprocess.Popen([tool, *words], executable=executable(), stdin=PIPE, stdout=PIPE, **options)


def finish(tool: str, process: subprocess.Popen[bytes], data: bytes) -> subprocess.CompletedProcess[bytes]:
    """Sends the input and waits. The process is gone afterwards, also after an interrupt."""
    with process:
        try:
            output, errors = process.communicate(data)
        finally:
            process.kill()
    if process.returncode:
        message = (errors or b"").decode(errors="replace").strip().removeprefix("error: ")
        raise Error(message or f"{tool} ended with status {process.returncode}")
    return subprocess.CompletedProcess(process.args, process.returncode, output, errors)


def run(tool: str, *words: str, data: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    return finish(tool, start(tool, *words), data)


def run_request(request: bytes, memory: int) -> bytes:
    """The reply of `tile-run` to a launch. It inherits the descriptor `memory`, and a terminal for its progress bar.

    `tile-run` gives up when its input closes. The input stays open here until the reply has come, so it closes early
    only when this process dies, whatever the signal.
    """
    process = start("tile-run", "--internal-request-3", stderr=None if os.isatty(2) else PIPE, pass_fds=(memory,))
    assert process.stdin
    open_input = os.dup(process.stdin.fileno())
    try:
        return finish("tile-run", process, request).stdout
    finally:
        os.close(open_input)


def main() -> None:
    """Every command of the wheel: becomes the tool that it is named after."""
    os.execve(PACKAGED, [Path(sys.argv[0]).name, *sys.argv[1:]], os.environ | toolkit_variables())
