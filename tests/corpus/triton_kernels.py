#!/usr/bin/env python3
# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-decorators
"""Write Triton's LLVM IR for a few kernels, with its own assembly and code object beside it.

Needs `pip install triton==3.9.0 setuptools`, and no GPU. The IR is newer than llc-22 reads. OUT_DIR/CPU holds four
typical kernels, OUT_DIR/CPU/types one tile of each kind of matrix product, and NAME.json says how to launch each.

usage: triton_kernels.py OUT_DIR CPU...     e.g. gfx90a gfx942 gfx1100
"""

import json
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def softmax(x, y, columns, BLOCK: tl.constexpr):
    at = tl.program_id(0) * columns + tl.arange(0, BLOCK)
    inside = tl.arange(0, BLOCK) < columns
    row = tl.load(x + at, mask=inside, other=-float("inf"))
    weights = tl.exp(row - tl.max(row, 0))
    tl.store(y + at, weights / tl.sum(weights, 0), mask=inside)


@triton.jit
def matmul(a, b, c, n, k, TILE: tl.constexpr, STEP: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, STEP):
        depth = start + tl.arange(0, STEP)
        left = tl.load(a + rows[:, None] * k + depth[None, :])
        right = tl.load(b + depth[:, None] * n + columns[None, :])
        total = tl.dot(left, right, total)
    tl.store(c + rows[:, None] * n + columns[None, :], total)


@triton.jit
def attention(q, k, v, out, length, TILE: tl.constexpr, WIDTH: tl.constexpr):
    tile = tl.arange(0, TILE)[:, None] * WIDTH + tl.arange(0, WIDTH)[None, :]
    queries = tl.load(q + tl.program_id(0) * TILE * WIDTH + tile)
    peak = tl.full((TILE,), -float("inf"), tl.float32)
    mass = tl.zeros((TILE,), tl.float32)
    total = tl.zeros((TILE, WIDTH), tl.float32)
    for start in range(0, length, TILE):
        scores = tl.dot(queries, tl.trans(tl.load(k + start * WIDTH + tile)))
        higher = tl.maximum(peak, tl.max(scores, 1))
        weights = tl.exp(scores - higher[:, None])
        decay = tl.exp(peak - higher)
        mass = mass * decay + tl.sum(weights, 1)
        values = tl.load(v + start * WIDTH + tile)
        total = tl.dot(weights.to(values.dtype), values, total * decay[:, None])
        peak = higher
    tl.store(out + tl.program_id(0) * TILE * WIDTH + tile, total / mass[:, None])


@triton.jit
def tile(a, b, c, ROWS: tl.constexpr, DEPTH: tl.constexpr, PRECISION: tl.constexpr):
    rows, columns, depth = tl.arange(0, ROWS), tl.arange(0, 64), tl.arange(0, DEPTH)
    left = tl.load(a + rows[:, None] * DEPTH + depth[None, :])
    right = tl.load(b + depth[:, None] * 64 + columns[None, :])
    product = tl.dot(left, right, input_precision=PRECISION, out_dtype=c.dtype.element_ty)
    tl.store(c + rows[:, None] * 64 + columns[None, :], product)


@triton.jit
def scaled_tile(a, a_scales, b, b_scales, c, A: tl.constexpr, B: tl.constexpr):
    A_BYTES: tl.constexpr = 128 if A == "e2m1" else 256
    B_BYTES: tl.constexpr = 128 if B == "e2m1" else 256
    lines = tl.arange(0, 64)
    left = tl.load(a + lines[:, None] * A_BYTES + tl.arange(0, A_BYTES)[None, :])
    right = tl.load(b + tl.arange(0, B_BYTES)[:, None] * 64 + lines[None, :])
    blocks = lines[:, None] * 8 + tl.arange(0, 8)[None, :]
    product = tl.dot_scaled(left, tl.load(a_scales + blocks), A, right, tl.load(b_scales + blocks), B)
    tl.store(c + lines[:, None] * 64 + lines[None, :], product)


@triton.jit
def convert(x, y):
    at = tl.arange(0, 4096)
    tl.store(y + at, tl.load(x + at).to(y.dtype.element_ty))


@dataclass
class Kernel:
    function: Any
    types: list[str]
    constants: dict[str, int | str]
    options: dict[str, int] = field(default_factory=dict)


KERNELS = {
    "softmax": Kernel(softmax, ["*fp32", "*fp32", "i32"], {"BLOCK": 1024}),
    "matmul_f16": Kernel(matmul, ["*fp16", "*fp16", "*fp32", "i32", "i32"], {"TILE": 128, "STEP": 32}),
    "matmul_bf16": Kernel(matmul, ["*bf16", "*bf16", "*fp32", "i32", "i32"], {"TILE": 64, "STEP": 64}),
    "attention": Kernel(attention, ["*fp16", "*fp16", "*fp16", "*fp32", "i32"], {"TILE": 64, "WIDTH": 64}),
}
EIGHT_BIT_FLOATS = {"gfx942": ["fp8e4b8", "fp8e5b16"], "gfx950": ["fp8e4nv", "fp8e5"], "gfx1201": ["fp8e4nv", "fp8e5"]}
EIGHT_BIT_FLOATS["gfx1250"] = EIGHT_BIT_FLOATS["gfx1201"]


def is_cdna(cpu: str) -> bool:
    return cpu.startswith("gfx9")


def kernels_by_type(cpu: str) -> dict[str, Kernel]:
    kernels = {}
    narrow = EIGHT_BIT_FLOATS.get(cpu, [])
    # RDNA's matrix instructions have one size, and take neither f32 nor f64.
    wide = ["fp32", "fp64"] if is_cdna(cpu) else []
    pairs = [(name, name) for name in ["fp16", "bf16", *wide, "i8"]] + [(a, b) for a in narrow for b in narrow]
    for a, b in pairs:
        result = {"fp64": "*fp64", "i8": "*i32"}.get(a, "*fp32")
        for size in [16, 32] if is_cdna(cpu) and a != "fp64" else [16]:
            constants: dict[str, int | str] = {"ROWS": 64, "DEPTH": 32 if a == "fp64" else 128, "PRECISION": "ieee"}
            options = {"matrix_instr_nonkdim": size}
            kernels[f"tile_{a}_{b}_{size}"] = Kernel(tile, [f"*{a}", f"*{b}", result], constants, options)
            if (a, cpu) == ("fp32", "gfx942"):
                rough = {**constants, "PRECISION": "tf32"}
                kernels[f"tile_xf32_{size}"] = Kernel(tile, ["*fp32"] * 3, rough, options)
    kernels["tile_fp16_4"] = Kernel(tile, ["*fp16", "*fp16", "*fp32"], {"ROWS": 4, "DEPTH": 128, "PRECISION": "ieee"})
    for a, b in [("e4m3", "e2m1"), ("e2m1", "e5m2"), ("e2m1", "e2m1")] if cpu == "gfx950" else []:
        for size in (16, 32):
            types, options = ["*u8", "*u8", "*u8", "*u8", "*fp32"], {"matrix_instr_nonkdim": size}
            kernels[f"scaled_{a}_{b}_{size}"] = Kernel(scaled_tile, types, {"A": a, "B": b}, options)
    for name in [*narrow, "bf16"]:
        for source, result in [("fp32", name), (name, "fp32"), (name, "fp16")]:
            kernels[f"convert_{source}_{result}"] = Kernel(convert, [f"*{source}", f"*{result}"], {})
    return kernels


def write(kernel: Kernel, cpu: str, stem: Path) -> None:
    target = GPUTarget("hip", cpu, 64 if is_cdna(cpu) else 32)
    signature = dict(zip(kernel.function.arg_names, kernel.types + ["constexpr"] * len(kernel.constants), strict=True))
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(len(kernel.types))}
    source = ASTSource(kernel.function, signature, kernel.constants, aligned)
    compiled = triton.compile(source, target=target, options=kernel.options)
    stem.parent.mkdir(parents=True, exist_ok=True)
    stem.with_suffix(".ll").write_text(compiled.asm["llir"])
    stem.with_suffix(".s").write_text(compiled.asm["amdgcn"])
    stem.with_suffix(".hsaco").write_bytes(compiled.asm["hsaco"])
    launch = {"block": compiled.metadata.num_warps * target.warp_size, "lds": compiled.metadata.shared}
    about = {"kernel": compiled.name, "types": kernel.types, "constants": kernel.constants}
    stem.with_suffix(".json").write_text(json.dumps(launch | about))


def main() -> None:
    for cpu in sys.argv[2:]:
        folder = Path(sys.argv[1], cpu)
        for name, kernel in KERNELS.items():
            write(kernel, cpu, folder / name)
        for name, kernel in kernels_by_type(cpu).items():
            write(kernel, cpu, folder / "types" / name)
        (folder / "complete").touch()


if __name__ == "__main__":
    main()
