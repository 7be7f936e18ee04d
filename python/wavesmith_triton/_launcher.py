"""Turns the arguments of a Triton launch into those of the kernel."""

import ctypes
import math
import struct
from collections.abc import Iterator
from typing import Any

from triton.backends.driver import decompose_descriptor, expand_signature
from triton.runtime import _allocation, driver

from ._emulator import Emulator, Function
from ._memory import Argument, Pointer, Scalar

Kind = str | tuple["Kind", ...]
"""A type in a Triton signature, such as "*fp16", "i32" or a tuple of types."""


def _scalar(kind: str, value: Any) -> Scalar:
    if kind in ("fp64", "f64"):
        return Scalar(struct.pack("<d", value))
    if kind in ("fp16", "f16"):
        return Scalar(struct.pack("<e", value))
    if kind in ("fp32", "f32", "bf16"):
        # Unlike `struct`, C's conversion overflows to infinity. Triton's own launcher truncates to bf16 too.
        single = bytes(ctypes.c_float(value))
        return Scalar(single[2:] if kind == "bf16" else single)
    bits = int(kind[1:])
    return Scalar((int(value) % (1 << bits)).to_bytes(math.ceil(bits / 8), "little"), int(value))


def _flatten(name: str, kind: Kind, value: Any) -> Iterator[Argument]:
    """The kernel's arguments for one of the Python function's."""
    if isinstance(kind, tuple):
        for index, (inner_kind, inner) in enumerate(zip(kind, value, strict=True)):
            yield from _flatten(f"{name}[{index}]", inner_kind, inner)
    elif kind.startswith("tensordesc"):
        # Before gfx1250, Triton passes a descriptor as its tensor, shape and strides.
        kinds = expand_signature([kind], None, "tensordesc")
        for inner_kind, inner in zip(kinds, decompose_descriptor(value), strict=True):
            yield from _flatten(name, inner_kind, inner)
    elif kind.startswith("*"):
        yield Pointer(name, value)
    elif kind != "constexpr":
        yield _scalar(kind, value)


class Launcher:
    """Launches one compiled kernel."""

    def __init__(self, emulator: Emulator, source: Any, metadata: Any) -> None:
        self._emulator, self._signature, self._metadata = emulator, source.signature, metadata

    def __call__(
        self,
        groups_x: int,
        groups_y: int,
        groups_z: int,
        stream: int,
        function: Function,
        packed_metadata: Any,
        launch_metadata: Any,
        enter_hook: Any,
        exit_hook: Any,
        *values: Any,
    ) -> None:
        groups, metadata = (groups_x, groups_y, groups_z), self._metadata
        if min(groups) < 0:
            raise ValueError(f"the grid {groups} has a negative size")
        parameters = zip(self._signature.items(), values, strict=True)
        arguments = [each for (name, kind), value in parameters for each in _flatten(str(name), kind, value)]
        if enter_hook is not None:
            enter_hook(launch_metadata)
        if 0 not in groups:
            arguments += self._scratch(math.prod(groups), stream)
            self._emulator.launch(function, groups, metadata.num_warps * metadata.warp_size, metadata.shared, arguments)
        if exit_hook is not None:
            exit_hook(launch_metadata)

    def _scratch(self, groups: int, stream: int) -> list[Argument]:
        """The two buffers that Triton adds to every kernel's parameters. Most kernels need neither."""
        metadata, workspace, profile = self._metadata, None, None
        if metadata.global_scratch_size:
            allocate = _allocation._allocator.get()
            workspace = allocate(groups * metadata.global_scratch_size, metadata.global_scratch_align, stream)
        if metadata.profile_scratch_size:
            allocate = driver.active.allocate_default_profile_scratch
            if _allocation.has_profile_allocator():
                allocate = _allocation._profile_allocator.get()
            profile = allocate(groups * metadata.profile_scratch_size, metadata.profile_scratch_align, stream)
        return [Pointer("global_scratch", workspace), Pointer("profile_scratch", profile)]
