"""Runs a cuTile Python program, unchanged, with Tilewright as its compiler."""

import argparse
import runpy
import sys
from pathlib import Path

from . import _commands, _settings, _startup
from ._errors import Error


def parser() -> argparse.ArgumentParser:
    usage = "%(prog)s [OPTION...] (SCRIPT | -m MODULE) [ARG...]\n       %(prog)s (doctor | link | paths) [--help]"
    parser = argparse.ArgumentParser("python -m tilewright", usage, __doc__, allow_abbrev=False)
    device_help = "the GPU (the default), or the PTX simulator or the tile interpreter, which take arrays on the host"
    parser.add_argument("--device", type=str.lower, choices=_settings.DEVICES, default="cuda", help=device_help)
    parser.add_argument("--arch", help="what sim and interp compile for; sm_90 by default")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="varies the simulator's order of warps")
    timeout_help = f"when sim and interp give up on a kernel; {_settings.DEFAULT_TIMEOUT:g} by default, inf for never"
    parser.add_argument("--timeout", type=float, metavar="SECONDS", help=timeout_help)
    checks_help = "whether a kernel's mistakes on sim and interp are warnings (the default), errors, or not sought"
    parser.add_argument("--checks", type=str.lower, choices=_settings.CHECKS, help=checks_help)
    parser.add_argument("--emulate-cuda", action="store_true", help="keeps PyTorch's cuda tensors on the host")
    parser.add_argument("-m", dest="module", nargs=argparse.REMAINDER, help="runs a module, such as pytest")
    parser.add_argument("script", nargs=argparse.REMAINDER, metavar="SCRIPT", help="a file, then its arguments")
    return parser


def main() -> None:
    # A script may have the name of a command.
    if sys.argv[1:] and sys.argv[1] in _commands.NAMES and not Path(sys.argv[1]).is_file():
        try:
            sys.exit(_commands.main(sys.argv[1:]))
        except (Error, OSError) as error:
            sys.exit(f"error: {error}")
    command = parser()
    options = command.parse_args()
    # argparse ends the words of -m at a `--`, and counts the rest as the script's.
    words = (options.module or []) + options.script
    if not words:
        command.error("name a script, or a module with -m")
    if not options.module and not Path(words[0]).exists():
        command.error(f"there is no file {words[0]}")
    try:
        simulation = options.arch, options.seed, options.timeout, options.checks, options.emulate_cuda
        _settings.checked(options.device, *simulation).bequeath()
    except (ValueError, Error) as error:
        command.error(str(error))
    sys.argv = words
    try:
        run(words[0], is_module=bool(options.module))
    except Exception as error:
        report(error)
        sys.exit(1)


def run(name: str, is_module: bool) -> None:
    _startup.arm()
    if is_module:
        # As under `python -m`, also when this is the `tilewright` command.
        if not sys.flags.safe_path:
            sys.path[0] = str(Path.cwd())
        runpy.run_module(name, run_name="__main__", alter_sys=True)
        return
    if not sys.flags.safe_path:
        sys.path[0] = str(Path(name).resolve().parent)
    # Absolute, as under Python: cuTile reads kernels from the file, perhaps after a change of folder.
    runpy.run_path(str(Path(name).absolute()), run_name="__main__")


def report(error: Exception) -> None:
    """Prints what Python would, less the frames that started the program."""
    if isinstance(error, Error) and error.filename is None:
        print(f"error: {error}", file=sys.stderr)
        return
    if isinstance(error, OSError) and "libcuda" in str(error):
        error.add_note("With no GPU, use `python -m tilewright --device sim` and arrays on the host.")
    ours = (globals(), vars(runpy))
    frames = error.__traceback__
    while frames and any(frames.tb_frame.f_globals is scope for scope in ours):
        frames = frames.tb_next
    sys.excepthook(type(error), error.with_traceback(frames), frames)


if __name__ == "__main__":
    main()
