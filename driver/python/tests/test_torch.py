"""PyTorch with no GPU. `ci/setup --tests` installs it apart, so each test is a process of its own."""

import os
import shutil
from pathlib import Path

import pytest

HERE = Path(__file__).parent
WITH_TORCH = f"{os.environ.get('PYTHONPATH', '')}:{HERE.parents[2] / '.toolchain/torch'}"
PYTEST = ("-m", "pytest", "-q", "-p", "tilewright._pytest", "test_library.py")

COMPILED = """
import cuda.tile as ct
import torch
import tilewright

tilewright.enable("interp")


@ct.kernel
def double(x, out):
    ct.store(out, 0, ct.load(x, 0, 64) * 2)


def model(x):
    out = torch.empty_like(x)
    ct.launch(torch.cuda.current_stream(), (1,), double, (x.sin(), out))
    return out + 1


x = torch.randn(64)
torch.testing.assert_close(torch.compile(model, backend="aot_eager")(x), x.sin() * 2 + 1)
"""


def test_a_kernel_runs_under_torch_compile(python, tmp_path):
    (tmp_path / "compiled.py").write_text(COMPILED)
    python("compiled.py", PYTHONPATH=WITH_TORCH)


# The launcher and PyTorch's CUDA streams need a GPU, so both are mocked.
PLAIN_STREAM = """
from unittest import mock
import torch
from tilewright import _cutile, _launch

plain = torch.Stream(stream_id=7, device_index=1, device_type=1)
with mock.patch.object(_cutile, "launch_on_gpu") as launcher, mock.patch.object(torch.cuda, "Stream", dict):
    _launch.launch(plain, (1,), None, ())
    _launch.launch(5, (1,), None, ())
streams = [call.args[0] for call in launcher.call_args_list]
assert streams == [{"stream_id": 7, "device_index": 1, "device_type": 1}, 5], streams
"""


def test_the_stream_that_torch_compile_gives_is_converted_for_the_gpu(python):
    python("-c", PLAIN_STREAM, PYTHONPATH=WITH_TORCH)


@pytest.mark.parametrize(
    "options, status, verdict",
    [
        ("", 0, "9 skipped"),
        ("--tilewright sim", 0, "9 passed"),
        ("--tilewright interp --tilewright-checks strict", 1, "1 failed, 8 passed"),
    ],
)
def test_a_test_file_for_a_gpu_runs_unchanged(python, tmp_path, options, status, verdict):
    shutil.copy(HERE / "torch_library.py", tmp_path / "test_library.py")
    done = python(*PYTEST, *options.split(), status=status, PYTHONPATH=WITH_TORCH, CUDA_VISIBLE_DEVICES="")
    assert verdict in done.stdout.splitlines()[-1]
    assert ("this load has no padding mode" in done.stdout) == bool(options)
