"""Times from the cost model. How close they come to a GPU's is for tools/bench/judge_model.py to say."""

from xml.etree import ElementTree

import cuda.tile as ct
import numpy as np
import pytest

import tilewright


@ct.kernel
def matmul(a, b, c, M: ct.Constant[int], N: ct.Constant[int], K: ct.Constant[int]):
    total = ct.zeros((M, N), ct.float32)
    for k in range(ct.cdiv(a.shape[1], K)):
        total = ct.mma(ct.load(a, (ct.bid(0), k), (M, K)), ct.load(b, (k, ct.bid(1)), (K, N)), total)
    ct.store(c, (ct.bid(0), ct.bid(1)), total.astype(c.dtype))


@ct.kernel
def copy(x, out):
    ct.store(out, ct.bid(0), ct.load(x, ct.bid(0), 4096))


@ct.kernel
def sines(x, out):
    tile = ct.load(x, ct.bid(0), 4096)
    for _ in range(64):
        tile = ct.sin(tile)
    ct.store(out, ct.bid(0), tile)


def product(m, n, k, tile=(128, 128, 64)):
    arrays = [np.empty(shape, np.float16) for shape in ((m, k), (k, n), (m, n))]
    return (m // tile[0], n // tile[1]), matmul, (*arrays, *tile)


def elementwise(kernel, blocks):
    return (blocks,), kernel, (np.empty(blocks * 4096, np.float32), np.empty(blocks * 4096, np.float32))


@pytest.mark.parametrize(
    "launch, bound",
    [
        (elementwise(copy, 16384), "memory"),
        (product(8192, 8192, 8192, (128, 256, 64)), "tensor_cores"),
        (elementwise(sines, 16384), "arithmetic"),
        (elementwise(copy, 1), "latency"),
        (product(256, 256, 65536), "too_few_blocks"),
        (product(128 * 17, 2048, 16384, (128, 256, 64)), "partial_wave"),
    ],
)
def test_the_bound_is_named(launch, bound):
    assert tilewright.estimate(*launch).bound == bound


def test_no_estimate_beats_the_data_sheet():
    moved = tilewright.estimate(*elementwise(copy, 16384))
    assert moved.dram_bytes == pytest.approx(2 * 16384 * 4096 * 4, rel=0.01)
    assert 0.7 < moved.dram_bytes / 3.35e6 / moved.microseconds < 1
    multiplied = tilewright.estimate(*product(8192, 8192, 8192, (128, 256, 64)))
    assert multiplied.operations == pytest.approx(2 * 8192**3, rel=0.01)
    assert 0.5 < multiplied.operations / 989e6 / multiplied.microseconds < 1


def test_each_gpu_has_its_own_speed():
    launch = elementwise(copy, 16384)
    times = [tilewright.estimate(*launch, gpu=gpu).microseconds for gpu in ("B200", "h200", "h100", "a100", "RTX 4090")]
    assert times == sorted(times)
    with pytest.raises(ValueError, match="there are estimates for h100"):
        tilewright.estimate(*launch, gpu="v100")


def test_the_report_and_the_roofline_name_the_gpu():
    estimate = tilewright.estimate(*product(1024, 1024, 1024))
    assert "h100" in str(estimate) and estimate.cause in str(estimate)
    assert "h100" in "".join(ElementTree.fromstring(estimate.roofline).itertext())


def test_ranking_prefers_tiles_that_fill_the_gpu():
    tiles = [(16, 16, 16), (3, 3, 3), (128, 256, 64), (64, 64, 64)]
    ranked = tilewright.rank(tiles, lambda tile: product(4096, 4096, 4096, tile))
    assert [tile for tile, _ in ranked] == [(128, 256, 64), (64, 64, 64), (16, 16, 16)]
    [(best, _), *_] = tilewright.rank(tiles, lambda tile: product(512, 512, 4096, tile))
    assert best == (64, 64, 64)


def test_the_counters_count_what_ran():
    tilewright.enable("sim")
    with tilewright.watch() as launches:
        ct.launch(0, *elementwise(copy, 1))
        ct.launch(0, *elementwise(copy, 3))
    one, three = (launch.counters for launch in launches)
    assert any(one.values()) and three == {name: 3 * count for name, count in one.items()}
