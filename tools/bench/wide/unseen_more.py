"""Ten more kernels of kinds that are on neither board. See unseen.py.

    python -m wide.measure --also wide.unseen_more --only unseen

The compiler has been changed for `projection` since its first figure.
"""

import cuda.tile as ct
import torch
import torch.nn.functional as F

from wide.kernels import ZERO, Int, own_tile
from wide.workloads import LARGE, Config, Workload, compiled, empty, f32, hints_for, random, workload


@ct.kernel
def triangular_kernel(a: ct.Array, b: ct.Array, out: ct.Array, TM: Int, TN: Int, TK: Int) -> None:
    """The lower triangle of a, times b. The longest rows come first."""
    i, j = ct.num_blocks(1) - 1 - ct.bid(1), ct.bid(0)
    acc = ct.zeros((TM, TN), ct.float32)
    for k in range(i * TM // TK):
        acc = ct.mma(ct.load(a, (i, k), (TM, TK)), ct.load(b, (k, j), (TK, TN)), acc)
    rows = i * TM + ct.arange(TM, dtype=ct.int32)[:, None]
    for k in range(i * TM // TK, (i + 1) * TM // TK):
        is_below = k * TK + ct.arange(TK, dtype=ct.int32)[None, :] <= rows
        lhs = ct.where(is_below, ct.load(a, (i, k), (TM, TK)), ct.zeros((TM, TK), a.dtype))
        acc = ct.mma(lhs, ct.load(b, (k, j), (TK, TN)), acc)
    ct.store(out, (i, j), acc.astype(out.dtype))


@workload("unseen-triangular")
def triangular() -> Workload:
    n = 4096
    a, b = random(n, n), random(n, n)
    lower = a.tril()
    configs: list[Config] = [((n // t[1], n // t[0]), t, hints) for t in LARGE for hints in hints_for(*t[:2])]
    return Workload(triangular_kernel, [a, b], [empty(n, n)], [lower @ b], configs, lambda: lower @ b, n**3)


@ct.kernel
def complex_kernel(a: ct.Array, b: ct.Array, out: ct.Array, TM: Int, TN: Int, TK: Int) -> None:
    """A complex matmul. Each array has a plane of real parts, and one of imaginary parts."""
    i, j = ct.bid(0), ct.bid(1)
    real, imaginary = ct.zeros((TM, TN), ct.float32), ct.zeros((TM, TN), ct.float32)
    for k in range(a.shape[2] // TK):
        a_re = ct.load(a, (0, i, k), (1, TM, TK)).reshape((TM, TK))
        a_im = ct.load(a, (1, i, k), (1, TM, TK)).reshape((TM, TK))
        b_re = ct.load(b, (0, k, j), (1, TK, TN)).reshape((TK, TN))
        b_im = ct.load(b, (1, k, j), (1, TK, TN)).reshape((TK, TN))
        real = ct.mma(-a_im, b_im, ct.mma(a_re, b_re, real))
        imaginary = ct.mma(a_im, b_re, ct.mma(a_re, b_im, imaginary))
    ct.store(out, (0, i, j), real.astype(out.dtype).reshape((1, TM, TN)))
    ct.store(out, (1, i, j), imaginary.astype(out.dtype).reshape((1, TM, TN)))


@workload("unseen-complex")
def complex_matmul() -> Workload:
    def plain(a: torch.Tensor, b: torch.Tensor) -> list[torch.Tensor]:
        return [(a[0] @ b[0]).addmm_(a[1], b[1], alpha=-1), (a[0] @ b[1]).addmm_(a[1], b[0])]

    n = 2048
    a, b = random(2, n, n), random(2, n, n)
    tiles = [(64, 128, 64), (128, 64, 64), (128, 128, 64)]
    configs: list[Config] = [((n // t[0], n // t[1]), t, h) for t in tiles for h in hints_for(t[0], 2 * t[1])]
    expected = torch.stack(plain(a, b))
    return Workload(complex_kernel, [a, b], [empty(2, n, n)], [expected], configs, lambda: plain(a, b), 8 * n**3)


@ct.kernel
def density_kernel(x: ct.Array, y: ct.Array, weights: ct.Array, out: ct.Array, TM: Int, TN: Int) -> None:
    """A kernel density estimate on the unit sphere in 64 dimensions."""
    own = ct.load(x, (ct.bid(0), 0), (TM, 64))
    total = ct.zeros((TM,), ct.float32)
    for j in range(y.shape[0] // TN):
        dots = ct.mma(own, ct.transpose(ct.load(y, (j, 0), (TN, 64))), ct.zeros((TM, TN), ct.float32))
        total = total + ct.sum(ct.exp(4.0 * (dots - 1.0)) * ct.load(weights, (j,), (TN,))[None, :], axis=1)
    ct.store(out, (ct.bid(0),), total)


@workload("unseen-density")
def density() -> Workload:
    def plain(x: torch.Tensor, y: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
        return ((4 * ((x @ y.t()).float() - 1)).exp() * weights).sum(1)

    count, sources = 1 << 15, 8192
    inputs = [F.normalize(random(count, 64)), F.normalize(random(sources, 64)), random(sources, dtype=f32).abs()]
    tiles = [(64, 64), (64, 128), (128, 128)]
    configs: list[Config] = [((count // t[0],), t, hints) for t in tiles for hints in hints_for(*t)]
    outputs, flops = [empty(count, dtype=f32)], 2 * count * sources * 64
    return Workload(density_kernel, inputs, outputs, [plain(*inputs)], configs, compiled(plain, *inputs), flops)


@ct.kernel
def min_plus_kernel(a: ct.Array, b: ct.Array, out: ct.Array, TM: Int, TN: Int, TK: Int) -> None:
    """One step of all-pairs shortest paths."""
    i, j = own_tile(out, TM, TN)
    best = ct.full((TM, TN), float("inf"), ct.float32)
    for k in range(a.shape[1] // TK):
        sums = ct.load(a, (i, k), (TM, TK))[:, :, None] + ct.load(b, (k, j), (TK, TN))[None, :, :]
        best = ct.minimum(best, ct.min(sums, axis=1))
    ct.store(out, (i, j), best)


@workload("unseen-min-plus")
def min_plus() -> Workload:
    n = 1024
    a, b = random(n, n, dtype=f32), random(n, n, dtype=f32)
    library = compiled(lambda a, b: (a[:, :, None] + b[None, :, :]).amin(1), a, b)
    configs: list[Config] = [((n * n // (t[0] * t[1]),), t, {}) for t in ((32, 32, 8), (32, 64, 4), (64, 64, 4))]
    return Workload(min_plus_kernel, [a, b], [torch.empty_like(a)], [library()], configs, library, 2 * n**3, 1e-6)


def normal_share(x: ct.Tile) -> ct.Tile:
    """A logistic approximation of the normal distribution."""
    return 1.0 / (1.0 + ct.exp(-x * (1.5976 + 0.070566 * x * x)))


@ct.kernel
def options_kernel(spot: ct.Array, strike: ct.Array, years: ct.Array, out: ct.Array, TILE: Int) -> None:
    """Black and Scholes's price of a call."""
    at = (ct.bid(0),)
    s, k, t = ct.load(spot, at, (TILE,)), ct.load(strike, at, (TILE,)), ct.load(years, at, (TILE,))
    spread = 0.3 * ct.sqrt(t)
    d = (ct.log(s / k) + 0.065 * t) / spread
    ct.store(out, at, s * normal_share(d) - k * ct.exp(-0.02 * t) * normal_share(d - spread))


@workload("unseen-options")
def options() -> Workload:
    def plain(s: torch.Tensor, k: torch.Tensor, t: torch.Tensor) -> torch.Tensor:
        spread = 0.3 * t.sqrt()
        d = ((s / k).log() + 0.065 * t) / spread
        first, second = ((x * (1.5976 + 0.070566 * x * x)).sigmoid() for x in (d, d - spread))
        return s * first - k * (-0.02 * t).exp() * second

    count = 1 << 25
    inputs = [least + least * torch.rand(count, device="cuda") for least in (50, 50, 1)]
    configs: list[Config] = [((count // tile,), (tile,), {}) for tile in (512, 1024, 4096)]
    outputs = [empty(count, dtype=f32)]
    return Workload(options_kernel, inputs, outputs, [plain(*inputs)], configs, compiled(plain, *inputs), 0, 1e-4)


@ct.kernel
def warp_kernel(image: ct.Array, flow: ct.Array, out: ct.Array, TM: Int, TN: Int) -> None:
    """Samples an image bilinearly, at each pixel's place moved by an optical flow."""
    i, j = ct.bid(1), ct.bid(0)
    x = ct.load(flow, (0, i, j), (1, TM, TN)).reshape((TM, TN)) + (j * TN + ct.arange(TN, dtype=ct.int32))[None, :]
    y = ct.load(flow, (1, i, j), (1, TM, TN)).reshape((TM, TN)) + (i * TM + ct.arange(TM, dtype=ct.int32))[:, None]
    col, row = ct.floor(x).astype(ct.int32), ct.floor(y).astype(ct.int32)
    right, down = x - ct.floor(x), y - ct.floor(y)
    above = ct.gather(image, (row, col)) * (1.0 - right) + ct.gather(image, (row, col + 1)) * right
    below = ct.gather(image, (row + 1, col)) * (1.0 - right) + ct.gather(image, (row + 1, col + 1)) * right
    ct.store(out, (i, j), above * (1.0 - down) + below * down)


@workload("unseen-warp")
def warp() -> Workload:
    def plain(image: torch.Tensor, flow: torch.Tensor) -> torch.Tensor:
        at = torch.arange(n, device="cuda")
        places = torch.stack([flow[0] + at, flow[1] + at[:, None]], 2) * (2 / (n - 1)) - 1
        return F.grid_sample(image[None, None], places[None], align_corners=True)[0, 0]

    n = 4096
    inputs = [random(n, n, dtype=f32), random(2, n, n, dtype=f32)]
    configs: list[Config] = [((n // tn, n // tm), (tm, tn), {}) for tm, tn in ((4, 128), (16, 32), (32, 64))]
    return Workload(warp_kernel, inputs, [empty(n, n, dtype=f32)], [plain(*inputs)], configs, compiled(plain, *inputs))


@ct.kernel
def moments_kernel(x: ct.Array, out: ct.Array, TM: Int, TN: Int) -> None:
    """Adds each column's sum and sum of squares to out, as batch norm needs."""
    j = ct.bid(0)
    sums, squares = ct.zeros((TM, TN), ct.float32), ct.zeros((TM, TN), ct.float32)
    for i in range(ct.bid(1), ct.cdiv(x.shape[0], TM), ct.num_blocks(1)):
        t = ct.load(x, (i, j), (TM, TN), padding_mode=ZERO).astype(ct.float32)
        sums, squares = sums + t, squares + t * t
    cols = j * TN + ct.arange(TN, dtype=ct.int32)
    ct.atomic_add(out, (0, cols), ct.sum(sums, axis=0), memory_order=ct.MemoryOrder.RELAXED)
    ct.atomic_add(out, (1, cols), ct.sum(squares, axis=0), memory_order=ct.MemoryOrder.RELAXED)


@workload("unseen-moments")
def moments() -> Workload:
    def plain(x: torch.Tensor) -> list[torch.Tensor]:
        return [x.float().sum(0), x.float().square().sum(0)]

    x = random(200000, 512)
    configs: list[Config] = [
        ((512 // tn, 132 * tn // 128), (tm, tn), hints)
        for tm, tn in ((32, 128), (8, 512))
        for hints in ({}, {"occupancy": 4})
    ]
    outputs = [empty(2, 512, dtype=f32)]
    return Workload(moments_kernel, [x], outputs, [torch.stack(plain(x))], configs, compiled(plain, x))


@ct.kernel
def sparse_kernel(values: ct.Array, columns: ct.Array, x: ct.Array, out: ct.Array, ROWS: Int) -> None:
    """A sparse matrix with 27 entries in each row, times a vector."""
    at = (ct.bid(0), 0)
    picked = ct.gather(x, ct.load(columns, at, (ROWS, 32), padding_mode=ZERO))
    ct.store(out, (ct.bid(0),), ct.sum(ct.load(values, at, (ROWS, 32), padding_mode=ZERO) * picked, axis=1))


@workload("unseen-sparse")
def sparse() -> Workload:
    def plain(values: torch.Tensor, columns: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
        return (values * x[columns]).sum(1)

    n = 1 << 21
    columns = (torch.arange(n, device="cuda")[:, None] + torch.randint(-300, 300, (27,), device="cuda")) % n
    inputs = [random(n, 27, dtype=f32), columns.int(), random(n, dtype=f32)]
    configs: list[Config] = [((n // rows,), (rows,), {}) for rows in (16, 64, 128)]
    outputs = [empty(n, dtype=f32)]
    return Workload(sparse_kernel, inputs, outputs, [plain(*inputs)], configs, compiled(plain, *inputs), 0, 1e-5)


@ct.kernel
def projection_kernel(
    x: ct.Array, w: ct.Array, residual: ct.Array, gain: ct.Array, out: ct.Array, TM: Int, TK: Int
) -> None:
    """A linear layer onto 256 features, with a residual and a layer norm."""
    i = ct.bid(0)
    acc = ct.zeros((TM, 256), ct.float32)
    for k in range(x.shape[1] // TK):
        acc = ct.mma(ct.load(x, (i, k), (TM, TK)), ct.transpose(ct.load(w, (0, k), (256, TK))), acc)
    acc = acc + ct.load(residual, (i, 0), (TM, 256))
    acc = acc - ct.sum(acc, axis=1, keepdims=True) / 256
    deviation = ct.sqrt(ct.sum(acc * acc, axis=1, keepdims=True) / 256 + 1e-5)
    ct.store(out, (i, 0), (acc / deviation * ct.load(gain, (0,), (256,))[None, :]).astype(out.dtype))


@workload("unseen-projection")
def projection() -> Workload:
    def plain(x: torch.Tensor, w: torch.Tensor, residual: torch.Tensor, gain: torch.Tensor) -> torch.Tensor:
        return F.layer_norm(x @ w.t() + residual, (256,), gain)

    m, k = 1 << 16, 1024
    inputs = [random(m, k), random(256, k, scale=k**-0.5), random(m, 256), random(256)]
    configs: list[Config] = [((m // tm,), (tm, 64), hints) for tm in (64, 128) for hints in hints_for(tm, 256)]
    library = compiled(plain, *inputs)
    return Workload(projection_kernel, inputs, [empty(m, 256)], [plain(*inputs)], configs, library, 2 * m * k * 256)


@ct.kernel
def perceptron_kernel(
    x: ct.Array, up: ct.Array, bias: ct.Array, down: ct.Array, out: ct.Array, TM: Int, TH: Int
) -> None:
    """Two layers on 128 features, with a SiLU between them. The hidden layer never leaves the SM."""
    own = ct.load(x, (ct.bid(0), 0), (TM, 128))
    acc = ct.zeros((TM, 128), ct.float32)
    for h in range(up.shape[1] // TH):
        hidden = ct.mma(own, ct.load(up, (0, h), (128, TH)), ct.zeros((TM, TH), ct.float32))
        hidden = hidden + ct.load(bias, (h,), (TH,))[None, :]
        acc = ct.mma((hidden / (1.0 + ct.exp(-hidden))).astype(x.dtype), ct.load(down, (h, 0), (TH, 128)), acc)
    ct.store(out, (ct.bid(0), 0), acc.astype(out.dtype))


@workload("unseen-perceptron")
def perceptron() -> Workload:
    def plain(x: torch.Tensor, up: torch.Tensor, bias: torch.Tensor, down: torch.Tensor) -> torch.Tensor:
        return F.silu(x @ up + bias) @ down

    m, hidden = 1 << 17, 1024
    inputs = [random(m, 128), random(128, hidden, scale=0.1), random(hidden), random(hidden, 128)]
    tiles = [(64, 64), (128, 64), (128, 128)]
    configs: list[Config] = [((m // t[0],), t, hints) for t in tiles for hints in hints_for(*t)]
    library, flops = compiled(plain, *inputs), 4 * m * hidden * 128
    return Workload(perceptron_kernel, inputs, [empty(m, 128)], [plain(*inputs)], configs, library, flops)
