"""The `tilewright` command's own subcommands. Anything else that it is given is a program to run."""

import argparse
import shutil
from pathlib import Path

from . import _doctor, _tools
from ._errors import Error

NAMES = ("doctor", "link", "paths")
PACKAGE = Path(__file__).parent
CHECKOUT = PACKAGE.parents[2]


def main(words: list[str]) -> int:
    parser = argparse.ArgumentParser("tilewright")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("doctor", description="Says what cuTile and Tilewright will use, and how to mend any problem.")
    about_link = "Puts Tilewright in FOLDER/bin under the names of NVIDIA's compiler and disassembler."
    linking = commands.add_parser("link", description=about_link)
    linking.add_argument("folder", type=Path, metavar="FOLDER")
    about_nvcc = "also mirrors this nvcc's toolkit, so that FOLDER/bin/nvcc compiles tile kernels with Tilewright"
    linking.add_argument("--nvcc", nargs="?", const="nvcc", help=about_nvcc)
    finding = commands.add_parser("paths", description="Prints where the parts of this installation are.")
    finding.add_argument("part", nargs="?", type=str.lower, choices=("bin", "include", "lib", "ods"))
    options = parser.parse_args(words)

    if options.command == "doctor":
        return _doctor.main()
    if options.command == "link":
        link(options.folder.absolute(), options.nvcc)
    elif options.part:
        print(paths()[options.part])
    else:
        print(*(f"{part:8}{path}" for part, path in paths().items()), sep="\n")
    return 0


def paths() -> dict[str, Path]:
    """The folders of the executable, the C header, the C library and the dialect's definitions."""
    if _tools.PACKAGED.is_file():
        return {part: PACKAGE / part for part in ("bin", "include", "lib", "ods")}
    built = _tools.executable().resolve().parent
    return {"bin": built, "include": CHECKOUT / "driver/c/include", "lib": built, "ods": CHECKOUT / "dialects/ir/ods"}


def link(folder: Path, nvcc: str | None) -> None:
    """nvcc runs the `tileiras` beside the path that it was called by, and finds the rest of its toolkit from there."""
    links = {folder / "bin" / name: _tools.executable() for name in _tools.NVIDIA_NAMES}
    if nvcc:
        toolkit = toolkit_of(nvcc)
        mirrored = [path for path in toolkit.iterdir() if path.name != "bin"] + list((toolkit / "bin").iterdir())
        links = {folder / path.relative_to(toolkit): path for path in mirrored} | links
    for path, target in links.items():
        if path == target or path.exists() and not path.is_symlink():
            raise Error(f"{path} is in the way, and is not a link: choose another folder")
    (folder / "bin").mkdir(parents=True, exist_ok=True)
    for path, target in links.items():
        path.unlink(missing_ok=True)
        path.symlink_to(target)
    print(folder / "bin" / ("nvcc" if nvcc else "tileiras"))


def toolkit_of(nvcc: str) -> Path:
    if not (found := shutil.which(nvcc)):
        raise Error(f"there is no program {nvcc}: give --nvcc the path of nvcc 13.3 or later")
    real = Path(found).resolve()
    if not real.with_name("nvcc.profile").is_file():
        raise Error(f"{real} has no nvcc.profile beside it: give --nvcc the nvcc in a toolkit's own bin folder")
    return real.parents[1]
