"""Compiles a kernel for some arguments, and launches nothing."""

import os
import re
from collections.abc import Sequence
from subprocess import CompletedProcess

from . import _cutile, _settings, _tools
from ._arguments import Arguments
from ._errors import Error, raise_in_kernel

FORMATS = ("text", "json", "html")


def translate(kernel: object, bytecode: bytes, arch: str, *options: str) -> CompletedProcess[bytes]:
    return run_on(kernel, bytecode, "tile-translate", "--arch", arch, *options)


def run_on(kernel: object, bytecode: bytes, tool: str, *words: str) -> CompletedProcess[bytes]:
    """Runs a tool on a kernel's bytecode. An error at a line of the kernel is raised from there."""
    try:
        return _tools.run(tool, "-", *words, data=bytecode)
    except Error as error:
        located = re.match(r"(.+):(\d+):\d+: error: (.*)", str(error))
        if not located:
            raise
        places = [(located[1], located[2]), *re.findall(r"(?m)^  called from (.+):(\d+):\d+$", str(error))]
    raise_in_kernel(Error(located[3]), _cutile.function(kernel).__code__, [(file, int(line)) for file, line in places])


def compile_for(kernel: object, args: Sequence[object], arch: str | None, *options: str) -> CompletedProcess[bytes]:
    arguments = Arguments(kernel, args)
    if arch is not None:
        arch = _settings.checked_arch(arch)
    else:
        arch = _settings.current.arch if all(array.is_on_host for array in arguments.arrays()) else _cutile.gpu_arch()
    _, bytecode = _cutile.bytecode(kernel, arguments.constraints, arch)
    return translate(kernel, bytecode, arch, *options)


def ptx(kernel: object, args: Sequence[object], arch: str | None) -> str:
    return compile_for(kernel, args, arch).stdout.decode()


def explain(kernel: object, args: Sequence[object], arch: str | None, format: str) -> str:
    format = str(format).lower()
    if format not in FORMATS:
        raise ValueError(f"unknown format {format!r}: the formats are {', '.join(FORMATS)}")
    done = compile_for(kernel, args, arch, f"--explain={format}", "--emit", "cubin", "-o", os.devnull)
    return (done.stderr if format == "text" else done.stdout).decode()
