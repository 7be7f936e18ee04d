"""Everyday bugs of Triton kernels, and their corrected twins. A comment `bug: CHECK` marks the line to be reported."""

import inspect
import warnings

import pytest

import wavesmith

torch = pytest.importorskip("torch")
triton = pytest.importorskip("triton")
tl = pytest.importorskip("triton.language")

pytestmark = pytest.mark.usefixtures("triton_backend")


@triton.jit
def unmasked_load(out, x, n, BUG: tl.constexpr):
    at = tl.program_id(0) * 256 + tl.arange(0, 256)
    values = tl.load(x + at, mask=(at < n) | BUG)  # bug: out-of-bounds
    tl.store(out + tl.program_id(0), tl.sum(values))


@triton.jit
def inclusive_mask(out, x, n, BUG: tl.constexpr):
    at = tl.program_id(0) * 256 + tl.arange(0, 256)
    tl.store(out + at, tl.load(x + at, mask=at < n), mask=at < n + BUG)  # bug: out-of-bounds


@triton.jit
def swapped_strides(out, x, n, BUG: tl.constexpr):
    """The matrix has 4 rows of 250."""
    row, columns = tl.program_id(0), tl.arange(0, 256)
    at = columns * 250 + row if BUG else row * 250 + columns
    tl.store(out + row, tl.sum(tl.load(x + at, mask=columns < 250, other=0)))  # bug: out-of-bounds


@triton.jit
def split_sum(out, x, n, BUG: tl.constexpr):
    at = tl.program_id(0) * 256 + tl.arange(0, 256)
    part = tl.sum(tl.load(x + at, mask=at < n, other=0))
    if BUG:
        tl.store(out, tl.load(out) + part)  # bug: global-race
    else:
        tl.atomic_add(out, part)


@triton.jit
def overlapping_blocks(out, x, n, BUG: tl.constexpr):
    """The block is rounded up to a power of two, and the mask must keep it to its row of 250."""
    columns = tl.arange(0, 256)
    at = tl.program_id(0) * 250 + columns
    mask = at < n if BUG else columns < 250
    values = tl.load(x + at, mask=mask, other=0)
    tl.store(out + at, values / tl.sum(values), mask=mask)  # bug: global-race


def reports_of(kernel, is_bug):
    with warnings.catch_warnings(record=True) as issued:
        warnings.simplefilter("always")
        try:
            kernel[(4,)](torch.zeros(1000), torch.arange(1.0, 1001.0), 1000, is_bug)
        except wavesmith.Error as error:
            return error.reports
    return [each.message.args[0] for each in issued if each.category is wavesmith.CheckWarning]


@pytest.mark.parametrize("kernel", [unmasked_load, inclusive_mask, swapped_strides, split_sum, overlapping_blocks])
def test_the_bug_is_reported_at_its_line_and_the_twin_is_silent(kernel):
    lines, first = inspect.getsourcelines(kernel.fn)
    (marked,) = ((line.split("# bug: ")[1].strip(), at) for at, line in enumerate(lines, first) if "# bug: " in line)
    assert marked in [(report.check, report.stack[0].line) for report in reports_of(kernel, True)]
    assert reports_of(kernel, False) == []
