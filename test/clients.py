"""Real clients against our tools: cuTile Python with `tile-as` on PATH as its `tileiras`, and nvcc's bytecode."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import cuda.tile as ct
import numpy as np
from cuda.tile import compilation

ROOT = Path(__file__).resolve().parents[1]
NVCC = ROOT / ".toolchain/cpp/nvidia/cu13/bin/nvcc"
sys.path.insert(0, str(ROOT / "examples/cutile"))
from hinted_copy import TILE, hinted_copy  # noqa: E402


class Clients(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def call(self, *words):
        done = subprocess.run(words, cwd=self.folder, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def test_cutile_python_gets_cubins_from_us(self):
        (self.folder / "tileiras").symlink_to(shutil.which("tile-as"))
        os.environ["PATH"] = f"{self.folder}{os.pathsep}{os.environ['PATH']}"
        self.assertIn("Tilewright", self.call("tileiras", "--version"))
        array = compilation.ArrayConstraint(
            ct.float32, 1, index_dtype=ct.int32, stride_lower_bound_incl=0, alias_groups=(), may_alias_internally=False
        )
        convention = compilation.CallingConvention.cutile_python_v2()
        signature = compilation.KernelSignature([array, array, TILE], convention, "hinted_copy")
        for arch in ("sm_80", "sm_90"):
            cubin = self.folder / f"{arch}.cubin"
            compilation.export_kernel(hinted_copy, [signature], cubin, gpu_code=arch, output_format="cubin")
            self.assertEqual(cubin.read_bytes()[:4], b"\x7fELF")
            self.assertIn(b".text.hinted_copy", cubin.read_bytes())

    def test_cuda_cpp_keeps_its_hints_and_runs(self):
        source = ROOT / "examples/cutile/saxpy.cu"
        self.call(NVCC, "-std=c++20", "-arch=sm_90", "--enable-tile", "--tilebc", source, "-o", "saxpy")
        text = self.call("tile-translate", "saxpy", "--emit", "tile")
        for hint in ("occupancy = 4", "sm_90 = {num_cta_in_cga = 2", "latency = 8", "allow_tma = false"):
            self.assertIn(hint, text)
        x = np.arange(1100, dtype=np.float32)
        for name, array in {"x": x, "y": x[::-1], "wanted": 2.5 * x + x[::-1]}.items():
            np.save(self.folder / name, array)
        run = "tile-run saxpy --grid 3 2.5 ptr:x.npy ptr:y.npy 1100 --expect y=wanted.npy --device"
        for device in ("interp", "sim --arch sm_80", "sim --arch sm_90"):
            with self.subTest(device):
                self.assertIn("all 1100 elements match", self.call(*f"{run} {device}".split()))

    def test_cmake_builds_one_executable_through_us(self):
        nvcc = self.call(sys.executable, "-m", "tilewright", "link", "toolkit", "--nvcc", NVCC).strip()
        self.call("cmake", "-S", ROOT / "examples/cmake", "-B", "build", f"-DCMAKE_CUDA_COMPILER={nvcc}")
        # That toolkit has no other tile compiler.
        self.assertFalse(NVCC.with_name("tileiras").exists())
        self.call("cmake", "--build", "build")
        self.assertIn(b".text.saxpy", (self.folder / "build/saxpy").read_bytes())

    def test_flashinfer_finds_its_gpu_in_the_help(self):
        for arch in ("sm_80", "sm_90", "sm_100", "sm_120", "sm_121"):
            self.assertRegex(self.call("tile-as", "--help"), rf"={arch}\b")

    def test_tritons_autotuner_reads_the_shared_memory_that_is_missing(self):
        source = ROOT / "test/passes/sched-allocate/fails_without_room.mlir"
        done = subprocess.run(["tile-opt", source, "--sched-allocate"], capture_output=True, text=True)
        used, most = re.search(r"uses too much shared data \(0x(\w+) bytes, 0x(\w+) max", done.stderr).groups()
        self.assertGreater(int(used, 16), int(most, 16))


if __name__ == "__main__":
    unittest.main()
