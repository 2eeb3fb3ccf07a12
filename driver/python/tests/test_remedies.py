"""Each kind of remedy, applied as its advice says, rids an explanation of its slow path."""

import json
import subprocess

import cuda.tile as ct
import numpy as np
import pytest

import tilewright

ZERO = ct.PaddingMode.ZERO


def matrix(rows=256, columns=256, dtype=np.float16):
    return np.zeros((rows, columns), dtype)


def matmul(m=128, n=128, k=64, padding=ZERO, allow_tma=None, order=ct.MemoryOrder.WEAK, **hints):
    scope = ct.MemoryScope.NONE if order == ct.MemoryOrder.WEAK else ct.MemoryScope.DEVICE

    @ct.kernel(**hints)
    def kernel(a, b, c):
        total = ct.zeros((m, n), ct.float32)
        for step in range(ct.cdiv(a.shape[1], k)):
            index = (ct.bid(0), step)
            left = ct.load(
                a, index, (m, k), padding_mode=padding, allow_tma=allow_tma, memory_order=order, memory_scope=scope
            )
            total = ct.mma(left, ct.load(b, (step, ct.bid(1)), (k, n), padding_mode=ZERO), total)
        ct.store(c, (ct.bid(0), ct.bid(1)), total.astype(c.dtype))

    return kernel


def product(kernel, a=None):
    a = matrix() if a is None else a
    return kernel, (a, matrix(dtype=a.dtype), matrix())


@ct.kernel
def copy(x, out):
    ct.store(out, (ct.bid(0), 0), ct.load(x, (ct.bid(0), 0), (16, 256)))


@ct.kernel
def copy_by_gather(x, out):
    rows, columns = ct.arange(16, dtype=ct.int32)[:, None], ct.arange(256, dtype=ct.int32)[None, :]
    ct.store(out, (ct.bid(0), 0), ct.gather(x, (rows, columns * 3)))


@ct.kernel
def running_products(a, b, c, in_place: ct.Constant[bool]):
    for step in range(ct.cdiv(a.shape[0], 64)):
        tile = ct.mma(ct.load(a, (step, 0), (64, 64)), ct.load(b, (step, 0), (64, 64)), ct.zeros((64, 64), ct.float32))
        ct.store(a if in_place else c, (step + 1, 0), tile.astype(ct.float16))


@ct.kernel
def add_rows(x, out, is_relaxed: ct.Constant[bool]):
    order = ct.MemoryOrder.RELAXED if is_relaxed else ct.MemoryOrder.ACQ_REL
    ct.atomic_add(out, ct.arange(1024, dtype=ct.int32), ct.load(x, ct.bid(0), 1024), memory_order=order)


@ct.kernel
def add_transpose(x, y, out, transposes: ct.Constant[bool]):
    other = ct.load(y, (0, ct.bid(0)), (128, 128))
    ct.store(out, (ct.bid(0), 0), ct.load(x, (ct.bid(0), 0), (128, 128)) + (other.transpose() if transposes else other))


@ct.kernel
def chained(a, b, links, c, follows_links: ct.Constant[bool]):
    total, at = ct.zeros((128, 128), ct.float32), 0
    for step in range(ct.cdiv(a.shape[1], 64)):
        total = ct.mma(
            ct.load(a, (0, at if follows_links else step), (128, 64)), ct.load(b, (step, 0), (64, 128)), total
        )
        at = ct.argmax(ct.sum(total, 0))
    ct.store(c, (0, 0), total.astype(c.dtype))


def many_dimensions(rank):
    first, shape = (0,) * (rank - 1), (1,) * (rank - 2) + (128, 64)

    @ct.kernel
    def kernel(a, b, c):
        total = ct.zeros((128, 128), ct.float32)
        for step in range(ct.cdiv(b.shape[0], 64)):
            left = ct.load(a, first + (step,), shape).reshape((128, 64))
            total = ct.mma(left, ct.load(b, (step, 0), (64, 128)), total)
        ct.store(c, (0, 0), total.astype(c.dtype))

    return kernel, (np.zeros((2,) * (rank - 2) + (128, 256), np.float16), matrix(), matrix())


def dialect(index="i32", before="", inside="", base="%aligned"):
    """A matmul in the dialect, for what cuTile Python cannot say. `{base}` is where the left operand starts."""
    view = "!tile.view<?x?xf16>" if index == "i32" else f"!tile.view<?x?xf16, {index}>"
    left_view = f"%a = tile.view {base} [%size, %size] strides [%size, %one] : {view}"
    return f"""
    tile.entry @k(%p: !tile.ptr<f16>, %steps: {index}, %flag: i1) {{
      %zero = arith.constant 0 : {index}
      %one = arith.constant 1 : {index}
      %size = arith.constant 256 : {index}
      %aligned = tile.assume %p divisor 16 : !tile.ptr<f16>
      {before}
      {"" if inside else left_view}
      %b = tile.view %aligned [%size, %size] strides [%size, %one] : {view}
      %start = arith.constant dense<0.0> : tensor<128x128xf16>
      %total = scf.for %k = %zero to %steps step %one iter_args(%sum = %start) -> tensor<128x128xf16> : {index} {{
        {inside}
        {left_view if inside else ""}
        %left, %0 = tile.load %a[%zero, %k] : {view} -> tensor<128x64xf16>
        %right, %1 = tile.load %b[%k, %zero] : {view} -> tensor<64x128xf16>
        %next = tile.mma %left, %right, %sum : tensor<128x64xf16>, tensor<64x128xf16> -> tensor<128x128xf16>
        scf.yield %next : tensor<128x128xf16>
      }}
      tile.store %total, %b[%zero, %zero] : tensor<128x128xf16> -> {view}
    }}"""


MOVING_BASE = """%by = arith.muli %k, %size : i32
        %moved = tile.offset %aligned, %by : !tile.ptr<f16>, i32"""
OWN_MEMORY = "%own = tile.alloca 65536 align 16 : !tile.ptr<f16>"
SIGNALS = np.zeros(4096, np.float32), np.zeros(1024, np.float32)
THREE = matrix(), matrix(), matrix()

# Each remedy's code: a slow program, and the program with the remedy.
CASES = {
    "unit_stride": ((copy, (matrix(256, 512)[:, ::2], matrix())), (copy, (matrix(), matrix()))),
    "align_rows": (product(matmul(), matrix(256, 257)[:, :256]), product(matmul(), matrix(256, 264)[:, :256])),
    "whole_vectors": ((copy, (matrix()[:, :251], matrix())), (copy, (matrix(), matrix()))),
    "zero_padding": (product(matmul(padding=ct.PaddingMode.NEG_INF)), product(matmul())),
    "separate_arrays": ((running_products, (*THREE, True)), (running_products, (*THREE, False))),
    "drop_hint": (product(matmul(allow_tma=False)), product(matmul())),
    "weaker_order": ((add_rows, (*SIGNALS, False)), (add_rows, (*SIGNALS, True))),
    "tensor_core_type": (product(matmul(64, 64, 16), matrix(dtype=np.float32)), product(matmul(64, 64, 16))),
    "use_view": ((copy_by_gather, (matrix(), matrix())), (copy, (matrix(), matrix()))),
    "narrow_indices": (dialect(index="i64"), dialect()),
    "fewer_dimensions": (many_dimensions(6), many_dimensions(3)),
    "wider_rows": (product(matmul(n=4)), product(matmul(n=32))),
    "larger_mma": (product(matmul(m=8, n=8, k=8)), product(matmul())),
    "smaller_tiles": (product(matmul(256, 512, 128, num_ctas=1)), product(matmul(128, 256, 64))),
    "fixed_view": (dialect(inside=MOVING_BASE, base="%moved"), dialect()),
    "simple_address": ((chained, (*THREE, matrix(), True)), (chained, (*THREE, matrix(), False))),
    "no_allocation": (dialect(before=OWN_MEMORY, base="%own"), dialect()),
    "same_layout": ((add_transpose, (*THREE, True)), (add_transpose, (*THREE, False))),
}


def slow_paths(program):
    if isinstance(program, str):
        command = ["tile-translate", "-", "--explain=json"]
        text = subprocess.run(command, input=program, stdout=subprocess.PIPE, text=True, check=True).stdout
    else:
        text = tilewright.explain(*program, arch="sm_90", format="json")
    return json.loads(text)["analysis"][0]["slow_paths"]


@pytest.mark.parametrize("code", CASES)
def test_the_remedy_works(code):
    before, after = map(slow_paths, CASES[code])
    named = [path for path in before if path["remedy"]["code"] == code]
    assert named, before
    assert all(path["causes"] and path["remedy"]["message"] and path["gain"]["speedup"] > 0.9 for path in named)
    assert code not in [path["remedy"]["code"] for path in after], after


def test_advice_is_in_the_authors_terms():
    text = tilewright.explain(*CASES["align_rows"][0])
    assert "pad the stride of dimension 0 to a multiple of 16 bytes" in text and "times as fast" in text
    [path, *_] = (it for it in slow_paths(CASES["separate_arrays"][0]) if it["remedy"]["code"] == "separate_arrays")
    assert "the tile.store at " in path["remedy"]["message"] and "test_remedies.py:" in path["remedy"]["message"]
