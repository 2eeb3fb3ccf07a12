"""Ten kernels of kinds that are on neither board, to show how the compiler does on programs that it has never met.

    python -m wide.measure --also wide.unseen --only unseen

Once the compiler has been changed for one of them, that one no longer counts as unseen.
"""

import cuda.tile as ct
import torch
import torch.nn.functional as F

from wide.kernels import ZERO, Int
from wide.workloads import Config, Workload, compiled, empty, f32, hints_for, random, workload


@ct.kernel
def adam_kernel(
    p: ct.Array, g: ct.Array, m: ct.Array, v: ct.Array, new_p: ct.Array, new_m: ct.Array, new_v: ct.Array, TILE: Int
) -> None:
    at = (ct.bid(0),)
    gradient = ct.load(g, at, (TILE,)).astype(ct.float32)
    mean = 0.9 * ct.load(m, at, (TILE,)) + 0.1 * gradient
    square = 0.99 * ct.load(v, at, (TILE,)) + 0.01 * gradient * gradient
    ct.store(new_p, at, 0.999 * ct.load(p, at, (TILE,)) - 0.01 * mean / (ct.sqrt(square) + 1e-8))
    ct.store(new_m, at, mean)
    ct.store(new_v, at, square)


@workload("unseen-adam")
def adam() -> Workload:
    def plain(p: torch.Tensor, g: torch.Tensor, m: torch.Tensor, v: torch.Tensor) -> list[torch.Tensor | None]:
        mean, square = 0.9 * m + 0.1 * g.float(), 0.99 * v + 0.01 * g.float() ** 2
        return [0.999 * p - 0.01 * mean / (square.sqrt() + 1e-8), mean, square]

    count = 1 << 25
    inputs = [random(count, dtype=f32), random(count), random(count, dtype=f32), random(count, dtype=f32).abs()]
    configs: list[Config] = [((count // tile,), (tile,), {}) for tile in (512, 1024, 4096)]
    outputs = [empty(count, dtype=f32) for _ in range(3)]
    return Workload(adam_kernel, inputs, outputs, plain(*inputs), configs, compiled(plain, *inputs), tolerance=1e-5)


@ct.kernel
def nearest_kernel(points: ct.Array, centres: ct.Array, halves: ct.Array, out: ct.Array, TM: Int, TN: Int) -> None:
    """The score of each point's nearest centre. `halves` has half of each centre's squared length."""
    own = ct.load(points, (ct.bid(0), 0), (TM, 128))
    best = ct.full((TM,), float("inf"), ct.float32)
    for j in range(centres.shape[0] // TN):
        dots = ct.mma(own, ct.transpose(ct.load(centres, (j, 0), (TN, 128))), ct.zeros((TM, TN), ct.float32))
        best = ct.minimum(best, ct.min(ct.load(halves, (j,), (TN,))[None, :] - dots, axis=1))
    ct.store(out, (ct.bid(0),), best)


@workload("unseen-nearest-centre")
def nearest() -> Workload:
    def plain(points: torch.Tensor, centres: torch.Tensor, halves: torch.Tensor) -> torch.Tensor:
        return (halves - (points @ centres.t()).float()).amin(1)

    count, choices = 1 << 16, 4096
    points, centres = random(count, 128), random(choices, 128)
    inputs = [points, centres, centres.float().square().sum(1) / 2]
    tiles = [(64, 128), (128, 128), (256, 128)]
    configs: list[Config] = [((count // t[0],), t, hints) for t in tiles for hints in hints_for(*t)]
    outputs, flops = [empty(count, dtype=f32)], 2 * count * choices * 128
    return Workload(nearest_kernel, inputs, outputs, [plain(*inputs)], configs, compiled(plain, *inputs), flops)


@ct.kernel
def recurrence_kernel(decay: ct.Array, x: ct.Array, out: ct.Array, TT: Int, TC: Int) -> None:
    """h[t] = decay[t] * h[t - 1] + x[t], over arrays of (batch, time, channels)."""
    state = ct.zeros((1, 1, TC), ct.float32)
    for t in range(x.shape[1] // TT):
        at = (ct.bid(1), t, ct.bid(0))
        steps = (ct.load(decay, at, (1, TT, TC)).astype(ct.float32), ct.load(x, at, (1, TT, TC)).astype(ct.float32))
        kept, added = ct.scan(steps, 1, lambda a, b, c, d: (a * c, b * c + d), (1.0, 0.0))
        states = kept * state + added
        ct.store(out, at, states.astype(out.dtype))
        state = ct.extract(states, (0, TT - 1, 0), (1, 1, TC))


@workload("unseen-recurrence")
def recurrence() -> Workload:
    batch, length, channels = 16, 1024, 4096
    decay, x = random(batch, length, channels).sigmoid(), random(batch, length, channels)
    expected = x.float()
    for t in range(1, length):
        expected[:, t] += decay[:, t] * expected[:, t - 1]
    configs: list[Config] = [((channels // t[1], batch), t, {}) for t in ((16, 128), (32, 64), (8, 256), (64, 64))]
    return Workload(recurrence_kernel, [decay, x], [torch.empty_like(x)], [expected], configs, None)


@ct.kernel
def depthwise_kernel(x: ct.Array, weights: ct.Array, out: ct.Array, TT: Int, TC: Int) -> None:
    """A causal convolution of width 4 along time, and SiLU. x and out are (time, channels)."""
    time = ct.bid(1) * TT + ct.arange(TT, dtype=ct.int32)[:, None]
    channel = ct.bid(0) * TC + ct.arange(TC, dtype=ct.int32)[None, :]
    total = ct.zeros((TT, TC), ct.float32)
    for tap in ct.static_iter(range(4)):
        weight = ct.load(weights, (tap, ct.bid(0)), (1, TC)).astype(ct.float32)
        total += ct.gather(x, (time + tap - 3, channel)).astype(ct.float32) * weight
    ct.store(out, (ct.bid(1), ct.bid(0)), (total / (1 + ct.exp(-total))).astype(out.dtype))


@workload("unseen-depthwise")
def depthwise() -> Workload:
    def plain(x: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
        padded = F.pad(x, (0, 0, 3, 0)).float()
        return F.silu(torch.stack([padded[tap : tap + len(x)] * weights[tap] for tap in range(4)]).sum(0)).to(x.dtype)

    length, channels = 16384, 4096
    inputs = [random(length, channels), random(4, channels)]
    configs: list[Config] = [((channels // t[1], length // t[0]), t, {}) for t in ((8, 256), (16, 128), (32, 128))]
    outputs = [empty(length, channels)]
    return Workload(depthwise_kernel, inputs, outputs, [plain(*inputs)], configs, compiled(plain, *inputs))


@ct.kernel
def sparse_kernel(blocks: ct.Array, columns: ct.Array, x: ct.Array, out: ct.Array, TN: Int) -> None:
    """A matrix with some 128x128 blocks in each row of blocks, times a dense one."""
    i, j = ct.bid(0), ct.bid(1)
    total = ct.zeros((128, TN), ct.float32)
    for k in range(columns.shape[1]):
        block = ct.load(blocks, (i, k, 0, 0), (1, 1, 128, 128)).reshape((128, 128))
        total = ct.mma(block, ct.load(x, (ct.load(columns, (i, k), ()), j), (128, TN)), total)
    ct.store(out, (i, j), total.astype(out.dtype))


@workload("unseen-block-sparse")
def block_sparse() -> Workload:
    rows, kept, width = 64, 16, 4096
    blocks, x = random(rows, kept, 128, 128), random(rows * 128, width)
    columns = random(rows, rows, dtype=f32).argsort(1)[:, :kept].int()
    products = [(blocks[i].float() @ x.view(rows, 128, width)[columns[i]].float()).sum(0) for i in range(rows)]
    configs: list[Config] = [((rows, width // n), (n,), hints) for n in (64, 128, 256) for hints in hints_for(128, n)]
    inputs, flops = [blocks, columns, x], 2 * blocks.numel() * width
    return Workload(sparse_kernel, inputs, [torch.empty_like(x)], [torch.cat(products)], configs, None, flops)


@ct.kernel
def lora_kernel(x: ct.Array, w: ct.Array, down: ct.Array, up: ct.Array, out: ct.Array, TM: Int, TN: Int) -> None:
    """x @ w.T, plus a correction of rank 16."""
    i, j = ct.bid(1), ct.bid(0)
    total, narrow = ct.zeros((TM, TN), ct.float32), ct.zeros((TM, 16), ct.float32)
    for k in range(x.shape[1] // 64):
        rows = ct.load(x, (i, k), (TM, 64))
        total = ct.mma(rows, ct.transpose(ct.load(w, (j, k), (TN, 64))), total)
        narrow = ct.mma(rows, ct.transpose(ct.load(down, (0, k), (16, 64))), narrow)
    total = ct.mma(narrow.astype(x.dtype), ct.transpose(ct.load(up, (j, 0), (TN, 16))), total)
    ct.store(out, (i, j), total.astype(out.dtype))


@workload("unseen-lora")
def lora() -> Workload:
    def plain(x: torch.Tensor, w: torch.Tensor, down: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
        return torch.addmm(x @ w.t(), x @ down.t(), up.t())

    size = 4096
    inputs = [random(size, size), random(size, size), random(16, size), random(size, 16, scale=0.25)]
    tiles = [(128, 128), (128, 256)]
    configs: list[Config] = [((size // t[1], size // t[0]), t, hints) for t in tiles for hints in hints_for(*t)]
    outputs = [empty(size, size)]
    return Workload(lora_kernel, inputs, outputs, [plain(*inputs)], configs, lambda: plain(*inputs), 2 * size**3)


@ct.kernel
def histogram_kernel(values: ct.Array, counts: ct.Array, TILE: Int) -> None:
    bins = ct.load(values, (ct.bid(0),), (TILE,))
    ct.atomic_add(counts, bins, 1, memory_order=ct.MemoryOrder.RELAXED)


@workload("unseen-histogram")
def histogram() -> Workload:
    count, bins = 1 << 24, 1 << 16
    values = (random(count, dtype=f32).abs() * bins).int() % bins
    configs: list[Config] = [((count // tile,), (tile,), {}) for tile in (256, 1024, 4096)]
    outputs, expected = [empty(bins, dtype=torch.int32)], torch.bincount(values, minlength=bins)
    return Workload(histogram_kernel, [values], outputs, [expected], configs, None, tolerance=0)


@ct.kernel
def pool_kernel(x: ct.Array, out: ct.Array, TW: Int, TC: Int) -> None:
    """The maximum of each 2x2 window of an image of (height, width, channels)."""
    at = (ct.bid(2), ct.bid(1), ct.bid(0))
    windows = ct.load(x, at, (2, 2 * TW, TC), padding_mode=ZERO).reshape((2, TW, 2, TC))
    ct.store(out, at, ct.max(ct.max(windows, axis=2), axis=0, keepdims=True))


@workload("unseen-max-pool")
def max_pool() -> Workload:
    def plain(x: torch.Tensor) -> torch.Tensor:
        return x.view(len(x) // 2, 2, -1, 2, x.shape[2]).amax((1, 3))

    height, width, channels = 2048, 512, 128
    x = random(height, width, channels)
    tiles = [(8, 128), (16, 128), (32, 64)]
    configs: list[Config] = [((channels // t[1], width // 2 // t[0], height // 2), t, {}) for t in tiles]
    return Workload(pool_kernel, [x], [torch.empty_like(plain(x))], [plain(x)], configs, compiled(plain, x))


@ct.kernel
def hadamard_kernel(x: ct.Array, out: ct.Array, ROWS: Int) -> None:
    """The Walsh-Hadamard transform of each row of 256, by eight butterflies."""
    tile = ct.load(x, (ct.bid(0), 0), (ROWS, 256)).astype(ct.float32)
    for step in ct.static_iter(range(8)):
        half = (ROWS * 128 >> step, 1, 1 << step)
        pairs = tile.reshape((half[0], 2, half[2]))
        low, high = ct.extract(pairs, (0, 0, 0), half), ct.extract(pairs, (0, 1, 0), half)
        tile = ct.cat((low + high, low - high), axis=1).reshape((ROWS, 256))
    ct.store(out, (ct.bid(0), 0), tile.astype(out.dtype))


@workload("unseen-hadamard")
def hadamard() -> Workload:
    x = random(1 << 18, 256)
    matrix = x.new_ones(1, 1)
    for _ in range(8):
        matrix = torch.kron(matrix, x.new_tensor([[1, 1], [1, -1]]))
    configs: list[Config] = [((len(x) // rows,), (rows,), {}) for rows in (4, 8, 32)]
    return Workload(hadamard_kernel, [x], [torch.empty_like(x)], [x @ matrix], configs, lambda: x @ matrix)


@ct.kernel
def potential_kernel(places: ct.Array, out: ct.Array, TM: Int, TN: Int) -> None:
    """Each body's softened potential in the field of all. `places` is (3, bodies)."""
    total = ct.zeros((TM, TN), ct.float32)
    for j in range(places.shape[1] // TN):
        square = ct.full((TM, TN), 0.01, ct.float32)
        for axis in ct.static_iter(range(3)):
            own = ct.load(places, (axis, ct.bid(0)), (1, TM)).reshape((TM, 1))
            distance = own - ct.load(places, (axis, j), (1, TN))
            square += distance * distance
        total += ct.rsqrt(square)
    ct.store(out, (ct.bid(0),), ct.sum(total, axis=1))


@workload("unseen-n-body")
def n_body() -> Workload:
    def plain(places: torch.Tensor) -> torch.Tensor:
        x, y, z = (along[:, None] - along for along in places)
        return (x * x + y * y + z * z + 0.01).rsqrt().sum(1)

    count = 1 << 14
    places = random(3, count, dtype=f32)
    configs: list[Config] = [((count // t[0],), t, {}) for t in ((16, 128), (32, 128), (64, 64), (16, 512))]
    outputs, library = [empty(count, dtype=f32)], compiled(plain, places)
    return Workload(potential_kernel, [places], outputs, [plain(places)], configs, library, 11 * count**2, 1e-4)
