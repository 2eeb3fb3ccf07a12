"""The ways in for programs that are not Python: exported kernels, links, and the doctor."""

import os
import shutil
import subprocess
from pathlib import Path

import cuda.tile as ct
import numpy as np
import pytest

import tilewright
from tilewright import Error

ROOT = Path(__file__).parents[3]


@ct.kernel
def scale(x, factor: float, out, TILE: ct.Constant[int]):
    ct.store(out, ct.bid(0), ct.load(x, ct.bid(0), TILE) * factor)


# In place of the driver, this prints what it is given.
HOST = r"""
#include <stdio.h>
#include "scale.h"
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) { return !puts(name); }
CUresult cuLaunchKernel(CUfunction f, unsigned x, unsigned y, unsigned z, unsigned bx, unsigned by, unsigned bz,
                        unsigned shared, CUstream stream, void **a, void **extra) {
  printf("%u %u %u: %p %d %d %g %p\n", x, y, z,
         *(void **)a[0], *(int *)a[1], *(int *)a[2], *(float *)a[3], *(void **)a[4]);
  return CUDA_SUCCESS;
}
int main() {
  CUfunction f = 0;
  scale_function(&f, 0);
  float *x = (float *)0x100, *out = (float *)0x200;
  int good = scale_launch(f, 0, 2, 1, 1, x, 64, 1, 2.5f, out, 64, 1);
  int misaligned = scale_launch(f, 0, 2, 1, 1, x + 1, 64, 1, 2.5f, out, 64, 1);
  int strided = scale_launch(f, 0, 2, 1, 1, x, 64, 2, 2.5f, out, 64, 1);
  printf("%d %d %d\n", good, misaligned, strided);
}
"""


def call(folder, *words):
    return subprocess.run(words, cwd=folder, stdout=subprocess.PIPE, text=True, check=True).stdout


def test_an_exported_header_launches_its_kernel(tmp_path):
    x = np.arange(64, dtype=np.float32)
    fatbin, _ = tilewright.export(scale, (x, 1.0, x.copy(), 32), tmp_path / "scale", archs=["sm_80", "SM_90"])
    assert b'"arch":"sm_80,sm_90"' in fatbin.read_bytes()
    (tmp_path / "host.c").write_text(HOST)
    [include] = ROOT.glob(".toolchain/lib/python3*/site-packages/nvidia/cu13/include")
    call(tmp_path, "cc", "-Wall", "-Werror", "host.c", f"-I{include}", "-o", "host")
    assert call(tmp_path, "./host").splitlines() == ["scale", "2 1 1: 0x100 64 1 2.5 0x200", "0 1 1"]


@pytest.mark.parametrize(
    "name, archs, message",
    [("1st", ["sm_90"], "not a name in C"), ("scale", [], "at least one"), ("scale", ["sm_60"], "sm_60")],
)
def test_a_refused_export_writes_nothing(tmp_path, name, archs, message):
    x = np.zeros(64, np.float32)
    with pytest.raises((ValueError, Error), match=message):
        tilewright.export(scale, (x, 1.0, x.copy(), 32), tmp_path / name, archs=archs)
    assert not list(tmp_path.iterdir())


def test_the_doctor_says_which_compiler_cutile_gets(python, tmp_path, monkeypatch):
    # Another test's `enable` has put a link on PATH.
    monkeypatch.setenv("PATH", os.path.dirname(shutil.which("tile-as")))
    assert "cuTile finds no tileiras" in python("-m", "tilewright", "doctor").stdout
    python("-m", "tilewright", "link", "links")
    monkeypatch.setenv("PATH", str(tmp_path / "links/bin"), prepend=":")
    assert f"cuTile uses Tilewright, as {tmp_path}/links/bin/tileiras" in python("-m", "tilewright", "doctor").stdout


def test_the_doctor_fails_without_ptxas(python):
    report = python("-m", "tilewright", "doctor", status=1, TILEWRIGHT_CUDA="nowhere").stdout
    assert "PROBLEM ptxas" in report and "unset TILEWRIGHT_CUDA, which is nowhere" in report


def test_a_link_replaces_no_file(python, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/tileiras").write_text("mine")
    assert "is in the way" in python("-m", "tilewright", "link", ".", status=1).stderr
    assert (tmp_path / "bin/tileiras").read_text() == "mine"


def test_the_paths_hold_their_parts(python):
    parts = {"bin": "tile-as", "include": "tilewright.h", "lib": "libtilewright_c.so", "ods": "TileOps.td"}
    for part, name in parts.items():
        assert Path(python("-m", "tilewright", "paths", part).stdout.strip(), name).is_file()
