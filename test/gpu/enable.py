"""Checks `tilewright.enable()` with real launches. Needs a GPU, CuPy and PyTorch."""

from typing import Any
from unittest import mock

import cuda.tile as ct
import cupy
import torch
from cuda.tile import _compile

import tilewright
from tilewright._arguments import Arguments


def scale(x: ct.Array, out: ct.Array, factor: float) -> None:
    index = (ct.bid(0), 0)
    ct.store(out, index, (ct.load(x, index, (4, 64)).astype(ct.float32) * factor).astype(out.dtype))


def launch_on_gpu(stream: object, x: Any, out: Any) -> None:
    """Also checks that cuTile specialises the launch as the simulator would."""
    kernel = ct.kernel(scale)
    with mock.patch.object(kernel, "_compile", wraps=kernel._compile) as compiler:
        ct.launch(stream, (2,), kernel, (x, out, 2.0))
    assert list(compiler.call_args.args[0].parameters) == Arguments(kernel, (x, out, 2.0)).constraints


def check_cupy() -> None:
    for columns in (slice(0, 64), slice(3, 50), slice(1, 100, 2)):
        x = cupy.arange(800, dtype=cupy.float32).reshape(8, 100)[:, columns]
        out = cupy.zeros_like(x)
        launch_on_gpu(cupy.cuda.get_current_stream(), x, out)
        cupy.testing.assert_array_equal(out, 2 * x)
    assert ".target sm_" + cupy.cuda.Device().compute_capability in tilewright.ptx(ct.kernel(scale), (x, out, 2.0))


def check_torch_against_the_simulator() -> None:
    for dtype in (torch.float32, torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2):
        x = torch.randn(7, 64).to(dtype)
        on_host, on_gpu = torch.empty_like(x), torch.empty_like(x, device="cuda")
        tilewright.enable("sim")
        ct.launch(0, (2,), ct.kernel(scale), (x, on_host, 2.0))
        tilewright.enable("cuda")
        launch_on_gpu(torch.cuda.current_stream(), x.cuda(), on_gpu)
        assert torch.equal(on_gpu.cpu().float(), 2 * x.float()) and torch.equal(on_host.float(), 2 * x.float())
    assert "registers" in tilewright.explain(ct.kernel(scale), (x.cuda(), on_gpu, 2.0))


def check_custom_op_graph_and_compile() -> None:
    kernel = ct.kernel(scale)

    def doubled(x: torch.Tensor) -> torch.Tensor:
        out = torch.empty_like(x)
        ct.launch(torch.cuda.current_stream(), (2,), kernel, (x, out, 2.0))
        return out

    op = torch.library.custom_op("check::doubled", doubled, mutates_args=())
    op.register_fake(torch.empty_like)
    op.register_autograd(lambda context, gradient: op(gradient.contiguous()))
    x = torch.randn(8, 64, device="cuda", requires_grad=True)
    torch.compile(lambda x: op(x.sin()).sum(), fullgraph=True)(x).backward()
    torch.testing.assert_close(x.grad, 2 * x.cos())

    x = x.detach()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = op(op(x))
    x.normal_()
    graph.replay()
    torch.testing.assert_close(out, 4 * x)
    torch.testing.assert_close(torch.compile(lambda x: doubled(x.sin()) + 1)(x), 2 * x.sin() + 1)


if __name__ == "__main__":
    tilewright.enable()
    check_cupy()
    check_torch_against_the_simulator()
    check_custom_op_graph_and_compile()
    assert "Tilewright" in _compile._get_compiler_version_string()
    print(f"enable() works with CuPy and PyTorch on {torch.cuda.get_device_name()}")
