"""Each of Liger's ops that has cuTile kernels, forward and backward, at the sizes of three language models.

Liger's own tests mostly take a few rows, which says little about speed. Run this under tilegym_plugin.py, which times
or records the launches:

    LIGER_KERNEL_IMPL=cutile RECORD=FOLDER pytest -p wide.tilegym_plugin path/to/wide/liger.py
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pytest
import torch
from liger_kernel import ops

EPSILON, IGNORED_LABEL, HEAD_SIZE = 1e-6, -100, 128


@dataclass
class Model:
    tokens: int
    hidden: int
    intermediate: int
    vocabulary: int
    heads: int
    key_heads: int


# Liger has other kernels for rows that are short, or whose length is not a power of two.
MODELS = {
    "small": Model(tokens=8192, hidden=1536, intermediate=8960, vocabulary=32000, heads=12, key_heads=2),
    "medium": Model(tokens=4096, hidden=4096, intermediate=14336, vocabulary=128256, heads=32, key_heads=8),
    "large": Model(tokens=2048, hidden=8192, intermediate=29568, vocabulary=152064, heads=64, key_heads=8),
}
# The losses get fewer tokens, so that their logits fit many times over.
LOSS_TOKENS = 1024

Op = Callable[[Model], Any]


def random(*shape: int, dtype: torch.dtype = torch.bfloat16) -> torch.Tensor:
    return torch.randn(shape, dtype=dtype, device="cuda", requires_grad=True)


def activations(model: Model) -> torch.Tensor:
    return random(model.tokens, model.hidden)


def gates(model: Model) -> tuple[torch.Tensor, torch.Tensor]:
    return random(model.tokens, model.intermediate), random(model.tokens, model.intermediate)


def logits(model: Model) -> torch.Tensor:
    return random(LOSS_TOKENS, model.vocabulary)


def labels(model: Model) -> torch.Tensor:
    return torch.randint(model.vocabulary, (LOSS_TOKENS,), device="cuda")


def head_inputs(model: Model) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    return random(LOSS_TOKENS, model.hidden), random(model.vocabulary, model.hidden), labels(model)


def queries_and_keys(model: Model) -> list[torch.Tensor]:
    """They are laid out by token, as a projection leaves them."""
    return [random(1, model.tokens, heads, HEAD_SIZE) for heads in (model.heads, model.key_heads)]


def rope(model: Model) -> Any:
    by_head = [tensor.transpose(1, 2) for tensor in queries_and_keys(model)]
    cos, sin = random(2, 1, model.tokens, HEAD_SIZE).detach()
    return ops.LigerRopeFunction.apply(*by_head, cos, sin)


def multimodal_rope(model: Model) -> Any:
    by_head = [tensor.transpose(1, 2) for tensor in queries_and_keys(model)]
    cos, sin = random(2, 3, 1, model.tokens, HEAD_SIZE).detach()
    return ops.LigerQwen2VLMRopeFunction.apply(*by_head, cos, sin, [16, 24, 24])


def complex_rope(model: Model) -> Any:
    rotations = random(model.tokens, HEAD_SIZE // 2, dtype=torch.complex64).detach()
    return ops.LigerLlama4RopeFunction.apply(*queries_and_keys(model), rotations)


def group_norm(model: Model) -> Any:
    channels, groups = 128, 32
    images = random(model.tokens // channels, channels, model.hidden)
    return ops.LigerGroupNormFunction.apply(images, random(channels), random(channels), channels, groups, EPSILON)


def policy_loss(model: Model) -> Any:
    batch, length = 4, LOSS_TOKENS // 4
    old, reference = random(2, batch, length, dtype=torch.float32).detach()
    advantages, chosen = random(batch, dtype=torch.float32).detach(), labels(model).view(batch, length)
    temperature, beta, clip = 0.9, 0.04, 0.2
    inputs = random(batch, length + 1, model.vocabulary), old, reference, chosen, advantages, torch.ones_like(chosen)
    return ops.GrpoLossFunction.apply(*inputs, temperature, beta, clip, clip, False)


def multi_token_attention(model: Model) -> Any:
    length = model.hidden // 4
    return ops.LigerMultiTokenAttentionFunction.apply(random(2, 4, length, length), random(4, 4, 3, 3), None, 1, 1)


OPS: dict[str, Op] = {
    "swiglu": lambda m: ops.LigerSiLUMulFunction.apply(*gates(m)),
    "geglu": lambda m: ops.LigerGELUMulFunction.apply(*gates(m)),
    "rms_norm": lambda m: ops.LigerRMSNormFunction.apply(activations(m), random(m.hidden), EPSILON),
    "add_rms_norm": lambda m: ops.LigerFusedAddRMSNormFunction.apply(
        activations(m), activations(m), random(m.hidden), EPSILON
    ),
    "layer_norm": lambda m: ops.LigerLayerNormFunction.apply(
        activations(m), random(m.hidden), random(m.hidden), EPSILON
    ),
    "poly_norm": lambda m: ops.LigerPolyNormFunction.apply(activations(m), random(3), random(1)),
    "dyt": lambda m: ops.LigerDyTFunction.apply(activations(m), random(1), random(m.hidden), random(m.hidden)),
    "group_norm": group_norm,
    "softmax": lambda m: ops.LigerSoftmaxFunction.apply(activations(m)),
    "long_softmax": lambda m: ops.LigerSoftmaxFunction.apply(logits(m)),
    "sparsemax": lambda m: ops.LigerSparsemaxFunction.apply(activations(m), -1),
    "rope": rope,
    "multimodal_rope": multimodal_rope,
    "complex_rope": complex_rope,
    "cross_entropy": lambda m: ops.LigerCrossEntropyFunction.apply(logits(m), labels(m), None),
    "linear_cross_entropy": lambda m: ops.LigerFusedLinearCrossEntropyFunction.apply(*head_inputs(m)),
    "scaled_cross_entropy": lambda m: ops.LigerFusedLinearScaledCrossEntropyFunction.apply(*head_inputs(m)),
    "jsd": lambda m: ops.LigerJSDFunction.apply(logits(m), logits(m).detach(), None, 0.5, IGNORED_LABEL),
    "kl_div": lambda m: ops.LigerKLDivLossFunction.apply(logits(m), logits(m).detach(), "batchmean", False, EPSILON),
    "policy_loss": policy_loss,
    "multi_token_attention": multi_token_attention,
}


def measured(op: Op) -> Callable[[str], None]:
    """The plugin samples the cases of each test, so each op is a test of its own."""

    @pytest.mark.parametrize("model", MODELS)
    def run(model: str) -> None:
        results = op(MODELS[model])
        results = results if isinstance(results, tuple) else (results,)
        outputs = [result for result in results if result is not None and result.requires_grad]
        torch.autograd.backward(outputs, [torch.randn_like(output) for output in outputs])

    return run


globals().update({f"test_perf_{name}": measured(op) for name, op in OPS.items()})
