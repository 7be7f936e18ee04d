"""rocPRIM's scans and radix sorts against NumPy, launched as its host code launches them."""

import re

import numpy as np
from harness import Argument, Array, Corpus, integers
from numpy.testing import assert_array_equal

TYPES: dict[str, type[np.generic]] = {"short": np.int16, "double": np.float64}
# A functor with no members still takes a byte.
FUNCTOR = np.uint8(0)


def numbers_in(kernel: str) -> list[int]:
    """The unsigned template arguments in a mangled name."""
    return [int(number) for number in re.findall(r"Lj(\d+)E", kernel)]


def scan(corpus: Corpus, name: str, values: Array) -> int:
    module, count = f"rocprim/scan_{name}", 1000
    [kernel], sums = corpus.kernels(module, "single_scan_kernel"), np.zeros(count, values.dtype)
    corpus.run(module, kernel, [256], [values, np.uint64(count), values.dtype.type(0), sums, FUNCTOR], [256])
    assert_array_equal(sums, values[:count].cumsum(dtype=values.dtype))
    return 1


def look_back_scan(corpus: Corpus, values: Array) -> int:
    """Each work-group waits for the sums of those before it."""
    module, without_sleep = "rocprim/scan_short", "IsLb0ELb1E"
    [prepare] = corpus.kernels(module, f"init_lookback.*{without_sleep}")
    [kernel] = corpus.kernels(module, f"20lookback_scan_kernel.*{without_sleep}")
    groups = np.int32(-(-len(values) // (256 * 16)))
    state, ticket, sums = np.zeros(256, np.uint64), np.zeros(1, np.uint32), np.zeros_like(values)
    corpus.run(module, prepare, [256], [state, groups, ticket, np.int32(0), None], [256])
    arguments: list[Argument] = [values, sums, np.uint64(len(values)), np.int16(0), FUNCTOR, state, groups, ticket]
    corpus.run(module, kernel, [256 * int(groups)], [*arguments, None, None, np.uint8(0), np.uint8(0)], [256])
    assert_array_equal(sums, values.cumsum(dtype=values.dtype))
    return 2


def single_group_sorts(corpus: Corpus, module: str, all_keys: Array) -> int:
    kernels = corpus.kernels(module, "sort_single_kernel")
    for kernel in kernels:
        block, items = numbers_in(kernel)[:2]
        keys = all_keys[: block * items - 3].copy()
        ordered, (places, order) = np.zeros_like(keys), np.tile(np.arange(len(keys), dtype=np.int32), (2, 1))
        corpus.run(
            module, kernel, [block], [keys, ordered, places, order, *integers(len(keys), 0, 8 * keys.itemsize)], [block]
        )
        assert_array_equal(order, keys.argsort(kind="stable"), kernel)
        assert_array_equal(ordered, np.sort(keys), kernel)
    return len(kernels)


def device_sort(corpus: Corpus, module: str, original: Array) -> int:
    """Four kernels for each digit: count, scan the batches, scan the digits, scatter."""
    count_digits = corpus.kernels(module, "fill_digit_counts")[0]
    block, items, radix_bits = numbers_in(count_digits)[:3]
    [scan_batches] = corpus.kernels(module, rf"scan_batches_kernelILj\d+ELj\d+ELj{radix_bits}E")
    [scan_digits] = corpus.kernels(module, f"scan_digits_kernelILj{radix_bits}E")
    [scatter] = corpus.kernels(module, f"sort_and_scatter_kernelILj{block}ELj{items}ELj{radix_bits}E")
    # In a partial block the counting kernel indexes LDS by keys that it never set, which the emulator reports.
    original = original[: 2 * block * items]
    keys, order, size = original.copy(), np.arange(len(original), dtype=np.int32), np.int32(len(original))
    batches, radix, scan_block = -(-len(keys) // (block * items)), 1 << radix_bits, numbers_in(scan_batches)[0]
    for bit in range(0, 8 * keys.itemsize, radix_bits):
        digit = integers(bit, min(radix_bits, 8 * keys.itemsize - bit), 1, batches)
        counts, starts = np.zeros(batches * radix, np.uint32), np.zeros(radix, np.uint32)
        corpus.run(module, count_digits, [block * batches], [keys, size, counts, *digit], [block])
        corpus.run(module, scan_batches, [scan_block * radix], [counts, starts, np.int32(batches)], [scan_block])
        corpus.run(module, scan_digits, [radix], [starts], [radix])
        moved_keys, moved_order = np.zeros_like(keys), np.zeros_like(order)
        corpus.run(
            module,
            scatter,
            [block * batches],
            [keys, moved_keys, order, moved_order, size, counts, starts, *digit],
            [block],
        )
        keys, order = moved_keys, moved_order
    assert_array_equal(order, original.argsort(kind="stable"))
    assert_array_equal(keys, np.sort(original))
    return 4


def check(corpus: Corpus) -> int:
    values = np.random.default_rng(3).integers(-30000, 30000, 10000)
    count = look_back_scan(corpus, values.astype(np.int16))
    for name, element in TYPES.items():
        keys, module = values.astype(element), f"rocprim/radix_sort_{name}"
        count += scan(corpus, name, keys) + single_group_sorts(corpus, module, keys) + device_sort(corpus, module, keys)
    return count
