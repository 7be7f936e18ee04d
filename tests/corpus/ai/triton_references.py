"""The cases of `triton_cases`, each with what PyTorch computes for it in double precision."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from typing import Any

import torch
from torch.nn import functional

from ai.triton_cases import FP8, aiter, bf16, blocks, f16, liger, qkv, unit_vectors

# Each pair is a result of the kernels and PyTorch's.
Pairs = Iterator[tuple[Any, Any]]


def with_gradients(function: Callable[..., Any], reference: Callable[..., Any], *inputs: Any) -> Pairs:
    # Some kernels overwrite their inputs, so each side has copies.
    ours = [each.clone().requires_grad_() for each in inputs]
    theirs = [each.double().requires_grad_() for each in inputs]
    result, expected = function(*ours), reference(*theirs)
    yield result.detach().clone(), expected.detach()
    gradient = torch.randn_like(result)
    expected.backward(gradient.double())
    result.backward(gradient)
    for one, other in zip(ours, theirs, strict=True):
        yield one.grad, other.grad


def gemm(make: Callable[..., Any], config: dict[str, Any]) -> Pairs:
    left, right = make(config["BLOCK_SIZE_M"], 1024), make(config["BLOCK_SIZE_N"], 1024)
    result = aiter("gemm_a16w16").gemm_a16w16(
        left, right, dtype=left.dtype, config=config | {"SPLITK_BLOCK_SIZE": 1024}
    )
    yield result, left.double() @ right.double().T


def gemm_fp8(element: Any) -> Pairs:
    config = blocks(128, 128, 128, 4, 2) | {"GROUP_SIZE_M": 1, "waves_per_eu": 2, "matrix_instr_nonkdim": 16}
    left, right, scales = f16(128, 1024).to(element), f16(128, 1024).to(element), [torch.rand(128, 8), torch.rand(1, 8)]
    result = aiter("gemm_a8w8_blockscale").gemm_a8w8_blockscale(left, right, *scales, config=config)
    left_scale, right_scale = (scale.repeat_interleave(128, dim=1) for scale in scales)
    yield result, (left.double() * left_scale) @ (right.double() * right_scale).T


def gemm_i8() -> Pairs:
    config = {"BLOCK_SIZE_M": 64, "BLOCK_SIZE_N": 64, "BLOCK_SIZE_K": 128, "GROUP_SIZE_M": 4, "num_warps": 4}
    left, right = (torch.randint(-99, 99, (128, 512), dtype=torch.int8) for _ in range(2))
    left_scale, right_scale = torch.rand(128, 1), torch.rand(1, 128)
    result = aiter("gemm_a8w8").gemm_a8w8(left, right, left_scale, right_scale, config=config)
    yield result, left.double() @ right.double().T * left_scale * right_scale


def attention(*operands: Any, **options: Any) -> Any:
    """PyTorch's attention, on tensors whose heads come after their positions."""
    heads_first = (each.double().transpose(-3, -2) for each in operands)
    return functional.scaled_dot_product_attention(*heads_first, **options).transpose(-3, -2)


def flash_attention() -> Pairs:
    operands = qkv(128)
    yield aiter("mha").flash_attn_func(*operands), attention(*operands)


def causal_attention() -> Pairs:
    return with_gradients(
        partial(aiter("mha").flash_attn_func, causal=True), partial(attention, is_causal=True), *qkv(64)
    )


def dropout() -> Pairs:
    q, k, v = qkv(64)
    result, scores = aiter("mha").flash_attn_func(q, k, v, dropout_p=0.1, return_attn_probs=True)
    # The kernel draws its own random numbers, and negates the scores that it drops.
    is_kept = ~scores[0, 0].signbit()
    yield is_kept.half().mean(), torch.tensor(0.9)
    q, k, v = (each[0, :, 0].double() for each in (q, k, v))
    yield result[0, :, 0], (torch.softmax(q @ k.T / 8, dim=1) * is_kept / 0.9) @ v


def prefill() -> Pairs:
    q, k, v, result = (f16(256, 1, 64) for _ in "qkvo")
    start, length = (torch.tensor([number], dtype=torch.int32) for number in (0, 256))
    aiter("prefill_attention").context_attention_fwd(q, k, v, result, start, length, 256)
    yield result, attention(q, k, v, is_causal=True)


def softmax() -> Pairs:
    values = f16(8, 5000)
    yield aiter("softmax").softmax(values), values.double().softmax(dim=1)


def topk() -> Pairs:
    values = torch.randn(8, 512)
    return zip(aiter("topk").topk(values, 8), values.topk(8), strict=True)


def quantise() -> Pairs:
    values, result, scales = f16(16, 2048), torch.zeros(16, 2048, dtype=torch.int8), torch.zeros(16)
    aiter("quant").dynamic_per_token_quant_fp8_i8(result, values, scales)
    yield scales, values.double().abs().amax(dim=1) / 127
    # A quotient that is nearly whole is truncated by its last bit, so this is computed in the kernel's precision.
    yield result, (values.float() * (1 / scales[:, None])).to(torch.int8)

    values = 100 * bf16(64, 512)
    packed, exponents = aiter("quant").dynamic_mxfp4_quant(values)
    groups = values.double().view(64, 16, 32)
    # The scale is a quarter of the largest value's power of two, which is rounded up from 1.75 on.
    powers = (groups.abs().amax(dim=2) / 1.75).log2().floor() - 1
    yield exponents, powers + 127
    midpoints = torch.tensor([0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5], dtype=torch.float64)
    magnitudes = torch.bucketize(groups.abs() / powers.exp2()[..., None], midpoints, right=True)
    codes = (magnitudes + 8 * groups.signbit()).view(64, 512)
    yield packed, codes[:, 0::2] + 16 * codes[:, 1::2]


def layer_norm() -> Pairs:
    return with_gradients(
        lambda *inputs: liger("layer_norm").LigerLayerNormFunction.apply(*inputs, 1e-5),
        lambda values, weight, bias: functional.layer_norm(values, [4096], weight, bias, 1e-5),
        *(bf16(8, 4096), bf16(4096), bf16(4096)),
    )


def rms_norm() -> Pairs:
    return with_gradients(
        lambda *inputs: liger("rms_norm").LigerRMSNormFunction.apply(*inputs, 1e-5),
        lambda values, weight: functional.rms_norm(values, [2048], weight, 1e-5),
        *(bf16(8, 2048), bf16(2048)),
    )


def group_norm() -> Pairs:
    values, weight, bias = f16(2, 8, 500), f16(8), f16(8)
    result = liger("group_norm").group_norm_forward(values, 8, 4, weight, bias, 1e-5)[0]
    yield result, functional.group_norm(values.double(), 4, weight.double(), bias.double(), 1e-5)


def entropy() -> Pairs:
    liger("cross_entropy").is_hip = lambda: True
    labels = torch.tensor([5, 77])
    return with_gradients(
        lambda logits: import_module("liger_kernel.transformers.functional").liger_cross_entropy(logits, labels),
        lambda logits: functional.cross_entropy(logits, labels),
        bf16(2, 32000),
    )


def geglu() -> Pairs:
    gate, values = bf16(4, 8192), bf16(4, 8192)
    yield liger("geglu").geglu_forward(gate, values)[2], functional.gelu(gate.double(), approximate="tanh") * values


def swiglu() -> Pairs:
    function = liger("swiglu").LigerSiLUMulFunction.apply
    return with_gradients(function, lambda gate, values: functional.silu(gate) * values, bf16(4, 3000), bf16(4, 3000))


def rope() -> Pairs:
    operands, (cosines, sines) = [bf16(1, 8, 16, 64), bf16(1, 2, 16, 64)], bf16(2, 1, 16, 64)
    halves = [each.double().chunk(2, dim=-1) for each in operands]
    results = liger("rope").rope_forward(*operands, cosines, sines)[:2]
    # The kernel takes the two halves of each table to be equal, and reads the first.
    cosines, sines = cosines[..., :32], sines[..., :32]
    for result, (low, high) in zip(results, halves, strict=True):
        yield result, torch.cat([low * cosines - high * sines, high * cosines + low * sines], dim=-1)


def linear_attention(q: Any, k: Any, v: Any, gate: Any, beta: Any = None) -> Any:
    """The recurrence of gated linear attention for one head, with the delta rule if there is a `beta`."""
    q, k, v, gate = (each[0, :, 0].double() for each in (q, k, v, gate))
    state, rows = torch.zeros(k.shape[1], v.shape[1], dtype=torch.float64), []
    for step in range(len(q)):
        state = state * gate[step].exp().view(-1, 1)
        update = v[step] if beta is None else beta[0, step, 0] * (v[step] - k[step] @ state)
        state = state + torch.outer(k[step], update)
        rows.append(q[step] @ state / q.shape[1] ** 0.5)
    return torch.stack(rows)[None, :, None]


def delta(function: str, length: int, width: int) -> Pairs:
    q, k, v = (unit_vectors(length, width) for _ in "qkv")
    gate, beta = -torch.rand(1, length, 1), torch.rand(1, length, 1).bfloat16()
    result = getattr(import_module("fla.ops.gated_delta_rule"), function)(q, k, v, g=gate, beta=beta)[0]
    yield result, linear_attention(q, k, v, gate, beta)


def gated_linear_attention() -> Pairs:
    operands = [*(unit_vectors(128, 64) for _ in "qkv"), -torch.rand(1, 128, 1, 64)]
    yield import_module("fla.ops.gla").chunk_gla(*operands)[0], linear_attention(*operands)


def references(cpu: str) -> dict[str, Callable[[], Pairs]]:
    small_tiles = {"matrix_instr_nonkdim": 16} if cpu.startswith("gfx9") else {}
    fp8 = {"fp8": partial(gemm_fp8, FP8[cpu])} if cpu in FP8 else {}
    return {
        "gemm64x64x64w4s2": partial(gemm, f16, blocks(64, 64, 64, 4, 2)),
        "gemm128x128x64w4s2": partial(gemm, bf16, blocks(128, 128, 64, 4, 2)),
        "gemm128x256x32w8s3": partial(gemm, f16, blocks(128, 256, 32, 8, 3)),
        "gemm256x256x64w8s2": partial(gemm, f16, blocks(256, 256, 64, 8, 2) | small_tiles),
        **fp8,
        "i8": gemm_i8,
        "mha128": flash_attention,
        "mha64causal": causal_attention,
        "dropout": dropout,
        "prefill": prefill,
        "softmax": softmax,
        "topk": topk,
        "quantise": quantise,
        "layernorm": layer_norm,
        "rmsnorm": rms_norm,
        "groupnorm": group_norm,
        "entropy": entropy,
        "geglu": geglu,
        "swiglu": swiglu,
        "rope": rope,
        "delta": partial(delta, "chunk_gated_delta_rule", 256, 128),
        "recurrent": partial(delta, "fused_recurrent_gated_delta_rule", 16, 64),
        "gla": gated_linear_attention,
    }
