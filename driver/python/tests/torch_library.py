"""A library's test file for its cuTile kernel, written for a GPU. test_torch.py runs it with none."""

import cuda.tile as ct
import pytest
import torch

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@ct.kernel
def multiply(x, y, out):
    ct.store(out, ct.bid(0), ct.load(x, ct.bid(0), 64) * ct.load(y, ct.bid(0), 64))


@ct.kernel
def sum_without_padding(x, out):
    ct.store(out, 0, ct.sum(ct.load(x, 0, 64), keepdims=True))


def product(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    assert x.is_cuda and y.device.type == "cuda" and torch.cuda.get_device_capability(x.device) >= (8, 0)
    out = torch.empty_like(x)
    with torch.cuda.device(x.device):
        ct.launch(torch.cuda.current_stream(), (ct.cdiv(len(x), 64),), multiply, (x, y.contiguous(), out))
    return out


class Square(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        return product(x, x)

    @staticmethod
    def backward(context, gradient):
        [x] = context.saved_tensors
        return product(x, gradient * torch.full((1,), 2, dtype=x.dtype, device="cuda"))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_gradient(dtype):
    x = torch.randn(100, device="cuda", dtype=dtype, requires_grad=True)
    y = Square.apply(x)
    y.sum().backward()
    torch.cuda.synchronize()
    torch.testing.assert_close((y, x.grad), (x * x, 2 * x))


def test_tensors_know_where_they_are():
    host = torch.ones(4)
    device = host.cuda()
    device += 1
    assert not host.is_cuda and device.is_cuda and not device.cpu().is_cuda and host.to("cuda:0").is_cuda
    assert device.cpu().numpy().tolist() == [2] * 4 and host.tolist() == [1] * 4


def test_autocast():
    x = torch.ones(4, 4, device="cuda")
    with torch.autocast("cuda", torch.bfloat16):
        assert (x @ x).dtype == torch.bfloat16
    assert (x @ x).dtype == torch.float32


@pytest.mark.parametrize("devices", [None, ["cuda"], ["cpu", "cuda"], ["cuda", "cpu"]])
def test_custom_op(devices):
    name = "_".join(["library::product", *(devices or [])])
    op = torch.library.custom_op(name, product, mutates_args=(), device_types=devices)
    op.register_fake(lambda x, y: torch.empty_like(x))
    x = torch.randn(100, device="cuda")
    torch.testing.assert_close(torch.compile(lambda x: op(x, x) + 1)(x), x * x + 1)


def test_with_a_mistake():
    out = torch.empty(1, device="cuda")
    ct.launch(torch.cuda.current_stream(), (1,), sum_without_padding, (torch.ones(50, device="cuda"), out))
    assert out.item() == 50
