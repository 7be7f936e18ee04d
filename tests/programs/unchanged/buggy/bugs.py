"""Everyday bugs of Triton kernels. `bugs.py NAME 1` runs one, and `bugs.py NAME 0` its corrected twin.

A comment `bug NAME: CHECK` marks the line that the report must name.
"""

import sys

import torch
import triton
import triton.language as tl


@triton.jit
def unmasked_load(out, x, n, BUG: tl.constexpr):
    at = tl.program_id(0) * 256 + tl.arange(0, 256)
    values = tl.load(x + at, mask=(at < n) | BUG)  # bug unmasked_load: out-of-bounds
    tl.store(out + tl.program_id(0), tl.sum(values))


@triton.jit
def inclusive_mask(out, x, n, BUG: tl.constexpr):
    at = tl.program_id(0) * 256 + tl.arange(0, 256)
    tl.store(out + at, tl.load(x + at, mask=at < n), mask=at < n + BUG)  # bug inclusive_mask: out-of-bounds


@triton.jit
def swapped_strides(out, x, n, BUG: tl.constexpr):
    """The matrix has 4 rows of 250."""
    row, columns = tl.program_id(0), tl.arange(0, 256)
    at = columns * 250 + row if BUG else row * 250 + columns
    tl.store(out + row, tl.sum(tl.load(x + at, mask=columns < 250, other=0)))  # bug swapped_strides: out-of-bounds


@triton.jit
def split_sum(out, x, n, BUG: tl.constexpr):
    at = tl.program_id(0) * 256 + tl.arange(0, 256)
    part = tl.sum(tl.load(x + at, mask=at < n, other=0))
    if BUG:
        tl.store(out, tl.load(out) + part)  # bug split_sum: global-race
    else:
        tl.atomic_add(out, part)


@triton.jit
def overlapping_blocks(out, x, n, BUG: tl.constexpr):
    """The block is rounded up to a power of two, and the mask must keep it to its row of 250."""
    columns = tl.arange(0, 256)
    at = tl.program_id(0) * 250 + columns
    mask = at < n if BUG else columns < 250
    values = tl.load(x + at, mask=mask, other=0)
    tl.store(out + at, values / tl.sum(values), mask=mask)  # bug overlapping_blocks: global-race


if __name__ == "__main__":
    globals()[sys.argv[1]][(4,)](torch.zeros(1000), torch.arange(1.0, 1001.0), 1000, int(sys.argv[2]))
