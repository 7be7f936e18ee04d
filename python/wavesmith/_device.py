"""Kernels, called with NumPy arrays."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _native
from ._reports import Report, warn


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
    cycles: int | None = None
    """The modelled cycles on one compute unit, if the device was opened with `timing`."""
    reports: tuple[Report, ...] = ()
    """The warnings of the checks. Each has been issued as a `CheckWarning` too."""


class Buffer:
    """An array that stays on a device, from `Device.upload`. It is freed with its last reference."""

    def __init__(self, buffer: _native.Buffer, like: NDArray[Any]) -> None:
        self._buffer, self._bytes = buffer, like.nbytes
        self.dtype, self.shape = like.dtype, like.shape

    @property
    def address(self) -> int:
        """The address that kernels see, for a pointer in a structure or in another buffer."""
        return self._buffer.address()

    def read(self) -> NDArray[Any]:
        return np.frombuffer(self._buffer.read(self._bytes), self.dtype).reshape(self.shape).copy()

    def write(self, array: NDArray[Any]) -> None:
        """Copies an array of the buffer's element type to its start."""
        if array.dtype != self.dtype:
            raise TypeError(f"the buffer holds {self.dtype}, not {array.dtype}")
        self._buffer.write(array.tobytes())


class Variable:
    """A variable in a program's memory, such as a `__device__` one. It keeps its value from one launch to the next."""

    def __init__(self, program: _native.Program, name: str) -> None:
        self._program, self._name = program, name
        self.address, self.size = program.variable(name)

    def read(self, dtype: DTypeLike) -> NDArray[Any]:
        """The whole variable, as a flat array."""
        return np.frombuffer(self._program.read_variable(self._name, self.size), dtype).copy()

    def write(self, value: NDArray[Any] | np.generic | bytes) -> None:
        """Copies the value to the start of the variable."""
        self._program.write_variable(self._name, value if isinstance(value, bytes) else value.tobytes())


Argument = NDArray[Any] | Buffer | np.generic | bytes | Local | None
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
    if not isinstance(argument, np.ndarray | Buffer | np.generic):
        return None
    dtype = argument.dtype
    if dtype.kind not in "iufc" or dtype == np.uint8:
        return None
    width = dtype.itemsize // 2 if dtype.kind == "c" else dtype.itemsize
    return dtype.kind in "fc", width, dtype.itemsize if isinstance(argument, np.generic) else None


class Kernel:
    """A kernel. Call it with one argument for each parameter.

    An array is a buffer: it is copied to the device and, unless it is read-only, back. A `Buffer` is not copied. A
    NumPy scalar or `bytes` is passed by value, and `None` is a null pointer. `grid` counts work-items, as in OpenCL.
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
            if isinstance(argument, Buffer):
                return argument._buffer
            if isinstance(argument, np.generic):
                return argument.tobytes()
            if isinstance(argument, Local):
                return argument.bytes
            if argument is None or isinstance(argument, bytes):
                return argument
            # Many code objects give only a parameter's size, so 2 could not be told from 2.0.
            raise TypeError(f"give {argument!r} a type, as in numpy.int32(2) or numpy.float32(2)")

        shape = (_sizes(grid), _sizes(block), _sizes(offset), lds)
        outcome = self._program.launch(self._name, shape, [convert(each) for each in arguments])
        for key, array in arrays.items():
            if array.flags.writeable:
                array[...] = np.frombuffer(buffers[key].read(array.nbytes), array.dtype).reshape(array.shape)
        warn(outcome.reports, stacklevel=2)
        return Outcome(outcome.printed.decode(errors="replace"), outcome.instructions, outcome.cycles, outcome.reports)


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

    def variable(self, name: str) -> Variable:
        """Returns the variable that the code object exports under this symbol."""
        return Variable(self._program, name)


class Device:
    """A device, named "emulator", "gpu" or "gpu:N".

    `checks`, `budget` and `timing` apply to the emulator, and `time_limit` applies to a GPU.
    """

    def __init__(
        self,
        name: str = "emulator",
        *,
        checks: bool = True,
        budget: int | None = None,
        time_limit: timedelta | None = None,
        timing: bool = False,
    ) -> None:
        self._device = _native.Device(name, checks, budget, time_limit)
        if timing:
            self._device.set_timing(True)

    @property
    def target(self) -> str:
        """The processor to give `compile` as `mcpu`. The emulator runs code for any, and answers "gfx900"."""
        return self._device.target()

    def set_checks(self, severities: str = "", suppressions: str = "") -> None:
        """Replaces the checks' settings with a list such as "global-race=error,hazard=off" and a suppression file's text."""
        self._device.set_checks(severities, suppressions)

    def load(self, code: bytes) -> Program:
        """Loads a code object or a bundle."""
        return Program(self._device, code)

    def upload(self, array: NDArray[Any]) -> Buffer:
        """Copies an array to the device. The emulator reports a kernel's write to the copy of a read-only one."""
        _check_arrays([array])
        _native.require_room(array.nbytes)
        return Buffer(self._device.upload(array.tobytes(), array.flags.writeable), array)
