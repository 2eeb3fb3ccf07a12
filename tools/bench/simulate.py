"""Times a 1024³ matmul on the simulator and the interpreter, with and without the checks for mistakes.

simulate.py path/to/tile-run [path/to/an/earlier/tile-run]
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

MATMUL = Path(__file__).resolve().parents[2] / "examples/matmul.mlir"
SIZE, ROUNDS = 1024, 7


def seconds(command: list[str], folder: str) -> float:
    arguments = [str(MATMUL), "--grid", f"{SIZE // 128},{SIZE // 128}", "a.npy", "b.npy", "c.npy"]
    start = time.perf_counter()
    subprocess.run([*command, *arguments], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tool", type=Path)
    parser.add_argument("earlier", type=Path, nargs="?")
    args = parser.parse_args()
    tool = str(args.tool.absolute())
    variants = {"with checks": [tool], "without": [tool, "--checks", "off"]}
    variants |= {"earlier": [str(args.earlier.absolute())]} if args.earlier else {}
    with tempfile.TemporaryDirectory() as folder:
        for name in "abc":
            np.save(Path(folder, name), np.random.randn(SIZE, SIZE).astype(np.float16))
        for device in ("sim", "interp"):
            commands = [[*command, "--device", device] for command in variants.values()]
            rounds = [[seconds(command, folder) for command in commands] for _ in range(ROUNDS)]
            medians = zip(variants, np.median(rounds, axis=0), strict=True)
            print(f"{device:7}", ", ".join(f"{name} {median:.2f} s" for name, median in medians))


if __name__ == "__main__":
    main()
