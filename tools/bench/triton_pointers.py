"""Matmul and attention in Triton, through pointers, as they are written for GPUs without TMA."""

import triton
import triton.language as tl


@triton.jit
def matmul(a, b, out, m, n, k, TM: tl.constexpr, TN: tl.constexpr, TK: tl.constexpr):
    """The sizes are multiples of the tile's, so nothing is masked."""
    band, within = tl.program_id(0) // (8 * (n // TN)), tl.program_id(0) % (8 * (n // TN))
    height = min(m // TM - band * 8, 8)
    rows, cols = (band * 8 + within % height) * TM + tl.arange(0, TM), within // height * TN + tl.arange(0, TN)
    lhs = a + rows[:, None] * k + tl.arange(0, TK)[None, :]
    rhs = b + tl.arange(0, TK)[:, None] * n + cols[None, :]
    acc = tl.zeros((TM, TN), tl.float32)
    for _ in range(k // TK):
        acc = tl.dot(tl.load(lhs), tl.load(rhs), acc)
        lhs, rhs = lhs + TK, rhs + TK * n
    tl.store(out + rows[:, None] * n + cols[None, :], acc.to(out.dtype.element_ty))


@triton.jit
def attend(acc, total, peak, query, k, v, i, start, end, TN: tl.constexpr, D: tl.constexpr, MASKED: tl.constexpr):
    scale: tl.constexpr = 1.4426950408889634 * D**-0.5
    places = tl.arange(0, TN)[:, None] * D + tl.arange(0, D)[None, :]
    for j in range(start, end, TN):
        score = tl.dot(query, tl.load(k + j * D + places).T)
        if MASKED:
            is_earlier = i + tl.arange(0, query.shape[0])[:, None] >= j + tl.arange(0, TN)[None, :]
            score = tl.where(is_earlier, score, -float("inf"))
        new_peak = tl.maximum(peak, tl.max(score, 1) * scale)
        weight = tl.exp2(score * scale - new_peak[:, None])
        decay = tl.exp2(peak - new_peak)
        total = total * decay + tl.sum(weight, 1)
        acc = tl.dot(weight.to(query.dtype), tl.load(v + j * D + places), acc * decay[:, None])
        peak = new_peak
    return acc, total, peak


@triton.jit
def attention(q, k, v, out, length, TM: tl.constexpr, TN: tl.constexpr, D: tl.constexpr, CAUSAL: tl.constexpr):
    i, head = (tl.num_programs(0) - 1 - tl.program_id(0)) * TM, tl.program_id(1) * length * D
    places = head + (i + tl.arange(0, TM))[:, None] * D + tl.arange(0, D)[None, :]
    query, k, v = tl.load(q + places), k + head, v + head
    acc, total = tl.zeros((TM, D), tl.float32), tl.zeros((TM,), tl.float32)
    peak = tl.full((TM,), -float("inf"), tl.float32)
    acc, total, peak = attend(acc, total, peak, query, k, v, i, 0, i if CAUSAL else length, TN, D, False)
    if CAUSAL:
        acc, total, peak = attend(acc, total, peak, query, k, v, i, i, i + TM, TN, D, True)
    tl.store(out + places, (acc * (1.0 / total)[:, None]).to(out.dtype.element_ty))
