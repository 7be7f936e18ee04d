"""Kernels, called with NumPy arrays."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native


@dataclass(frozen=True)
class Local:
    """An argument that is this many bytes of LDS."""

    bytes: int


@dataclass(frozen=True)
class Outcome:
    printed: str
    """What the kernel wrote with OpenCL's `printf`."""
    instructions: int
    """The instructions that the emulator executed, summed over the waves. It is 0 on a GPU."""


Argument = NDArray[Any] | np.generic | bytes | Local | None
Sizes = int | Sequence[int]


def _sizes(sizes: Sizes) -> Sequence[int]:
    return [sizes] if isinstance(sizes, int | np.integer) else sizes


def _check_arrays(arrays: Sequence[NDArray[Any]]) -> None:
    for array in arrays:
        if not array.flags.c_contiguous or not array.dtype.isnative or array.dtype.hasobject:
            raise ValueError("an array must be C-contiguous, and hold plain values in the host's byte order")
    for one, other in combinations(arrays, 2):
        if (one.flags.writeable or other.flags.writeable) and np.may_share_memory(one, other):
            raise ValueError("two arrays overlap, and each would get a copy of its own; pass the same array twice")


def _elements(argument: Argument) -> tuple[bool, int, int | None] | None:
    """Whether the elements are floats, their width, and the size of a value. Raw bytes and records have no type."""
    if not isinstance(argument, np.ndarray | np.generic):
        return None
    dtype = argument.dtype
    if dtype.kind not in "iufc" or dtype == np.uint8:
        return None
    width = dtype.itemsize // 2 if dtype.kind == "c" else dtype.itemsize
    return dtype.kind in "fc", width, None if isinstance(argument, np.ndarray) else dtype.itemsize


class Kernel:
    """A kernel. Call it with one argument for each parameter.

    An array is a buffer: it is copied to the device and, unless it is read-only, back. A NumPy scalar or `bytes` is
    passed by value, and `None` is a null pointer. `grid` counts work-items, as in OpenCL.
    """

    def __init__(self, device: _native.Device, program: _native.Program, name: str | None) -> None:
        self._device, self._program, self._name = device, program, name

    def __call__(
        self, *arguments: Argument, grid: Sizes, block: Sizes = (), offset: Sizes = (), lds: int = 0
    ) -> Outcome:
        arrays = {id(argument): argument for argument in arguments if isinstance(argument, np.ndarray)}
        _check_arrays(list(arrays.values()))
        for warning in self._program.check_elements(self._name, [_elements(each) for each in arguments]):
            warnings.warn(warning, stacklevel=2)
        # Each array passes through a copy of its bytes. The device checks for its own copies as it makes them.
        _native.require_room(max((array.nbytes for array in arrays.values()), default=0))
        buffers = {key: self._device.upload(array.tobytes(), array.flags.writeable) for key, array in arrays.items()}

        def convert(argument: Argument) -> _native.Buffer | bytes | int | None:
            if isinstance(argument, np.ndarray):
                return buffers[id(argument)]
            if isinstance(argument, np.generic):
                return argument.tobytes()
            if isinstance(argument, Local):
                return argument.bytes
            if argument is None or isinstance(argument, bytes):
                return argument
            # Many code objects give only a parameter's size, so 2 could not be told from 2.0.
            raise TypeError(f"give {argument!r} a type, as in numpy.int32(2) or numpy.float32(2)")

        shape = (_sizes(grid), _sizes(block), _sizes(offset), lds)
        printed, instructions = self._program.launch(self._name, shape, [convert(each) for each in arguments])
        for key, array in arrays.items():
            if array.flags.writeable:
                array[...] = np.frombuffer(buffers[key].read(array.nbytes), array.dtype).reshape(array.shape)
        return Outcome(printed.decode(errors="replace"), instructions)


class Program:
    """A code object on a device."""

    def __init__(self, device: _native.Device, code: bytes) -> None:
        self._device, self._program = device, device.load(code)

    @property
    def kernel_names(self) -> list[str]:
        return self._program.kernels()

    def kernel(self, name: str | None = None) -> Kernel:
        """Returns the kernel of this name. The name may be left out if the program has only one."""
        return Kernel(self._device, self._program, name)


class Device:
    """A device, named "emulator", "gpu" or "gpu:N".

    `checks` and `budget` apply to the emulator, and `time_limit` applies to a GPU.
    """

    def __init__(
        self,
        name: str = "emulator",
        *,
        checks: bool = True,
        budget: int | None = None,
        time_limit: timedelta | None = None,
    ) -> None:
        self._device = _native.Device(name, checks, budget, time_limit)

    @property
    def target(self) -> str:
        """The processor to give `compile` as `mcpu`. The emulator runs code for any, and answers "gfx900"."""
        return self._device.target()

    def load(self, code: bytes) -> Program:
        """Loads a code object or a bundle."""
        return Program(self._device, code)
