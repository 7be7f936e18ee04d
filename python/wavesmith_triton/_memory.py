"""Maps the storage of a launch's tensors on the emulator, without copies.

Each storage lies far from the others, so that an overrun cannot land in another tensor. The exception is a storage
whose address the kernel is given as a number: that one must stay where the host has it.
"""

import gc
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wavesmith import _native

# Linux gives a process no memory outside this range, so other numbers need no search for a tensor.
HOST_ADDRESSES = range(1 << 22, 1 << 47)


@dataclass(frozen=True)
class Scalar:
    data: bytes
    integer: int = 0
    """The value if it is an integer, and so might be an address."""


@dataclass(frozen=True)
class Pointer:
    name: str
    target: Any
    """A tensor, an address, or `None`."""


Argument = Scalar | Pointer


@dataclass
class Region:
    """Memory of the host that is mapped as one: a storage, or several that overlap."""

    start: int
    end: int
    tensors: list[Any]
    """Holding the tensors keeps the memory allocated."""
    names: list[str]
    keeps_address: bool = False

    def description(self) -> str:
        if not self.names:
            return "a tensor that was passed by its address"
        *others, last = (f"'{name}'" for name in dict.fromkeys(self.names))
        if others:
            return f"the storage of arguments {', '.join(others)} and {last}"
        is_whole = all(
            tensor.data_ptr() == self.start and tensor.nbytes == self.end - self.start for tensor in self.tensors
        )
        return f"argument {last}" if is_whole else f"the storage of argument {last}"


def _tensor(pointer: Pointer) -> Any:
    """The tensor that an argument is, or that `triton.reinterpret` has wrapped."""
    tensor = pointer.target
    while not hasattr(tensor, "untyped_storage"):
        if not hasattr(tensor, "base"):
            raise TypeError(f"argument '{pointer.name}' must be a PyTorch tensor, not {type(pointer.target).__name__}")
        tensor = tensor.base
    if tensor.device.type != "cpu":
        raise ValueError(
            f"argument '{pointer.name}' is on the device '{tensor.device}'; the emulator takes CPU tensors"
        )
    return tensor


def _storage_of(tensor: Any, names: list[str]) -> Region:
    storage = tensor.untyped_storage()
    return Region(storage.data_ptr(), storage.data_ptr() + storage.nbytes(), [tensor], names)


def _possible_addresses(arguments: Sequence[Argument], tensors: Sequence[Any]) -> NDArray[np.int64]:
    """The numbers among the arguments, and in their tensors of 64-bit integers, that could be addresses. Sorted."""
    import torch

    numbers = [each.integer if isinstance(each, Scalar) else each.target for each in arguments]
    found = [np.array([each for each in numbers if isinstance(each, int) and each in HOST_ADDRESSES], np.int64)]
    for tensor in tensors:
        if tensor.dtype in (torch.int64, torch.uint64):
            values = tensor.view(torch.int64).numpy()
            found.append(values[(values >= HOST_ADDRESSES.start) & (values < HOST_ADDRESSES.stop)])
    return np.sort(np.concatenate(found))


def _storages_at(addresses: NDArray[np.int64]) -> Iterator[Region]:
    """The storages of the live tensors that hold any of the sorted addresses."""
    import torch

    if not addresses.size:
        return
    for tensor in gc.get_objects():
        if type(tensor) not in (torch.Tensor, torch.nn.Parameter) or tensor.device.type != "cpu":
            continue
        try:
            region = _storage_of(tensor, [])
        except (NotImplementedError, RuntimeError):
            # Sparse tensors, for one, have no storage of their own.
            continue
        if addresses.searchsorted(region.start) < addresses.searchsorted(region.end):
            region.keeps_address = True
            yield region


def _merged(regions: Sequence[Region]) -> list[Region]:
    merged: list[Region] = []
    for region in sorted(regions, key=lambda region: region.start):
        if merged and region.start < merged[-1].end:
            last = merged[-1]
            last.end = max(last.end, region.end)
            last.tensors += region.tensors
            last.names += region.names
            last.keeps_address |= region.keeps_address
        else:
            merged.append(region)
    return merged


@contextmanager
def mapped(device: _native.Device, arguments: Sequence[Argument]) -> Iterator[list[bytes | _native.Pointer]]:
    """Maps all that the arguments point to, and gives their values as the kernel sees them."""
    pointers = [each for each in arguments if isinstance(each, Pointer) and not isinstance(each.target, int | None)]
    tensors = [_tensor(pointer) for pointer in pointers]
    regions = [_storage_of(tensor, [pointer.name]) for pointer, tensor in zip(pointers, tensors, strict=True)]
    regions += _storages_at(_possible_addresses(arguments, tensors))
    with ExitStack() as stack:
        # How far each tensor has moved from its address on the host, by its `id`.
        shifts = {}
        for region in _merged(regions):
            size = region.end - region.start
            mapping = device.map_host(region.description(), region.start, size, region.keeps_address)
            stack.callback(mapping.close)
            shifts.update({id(tensor): mapping.address - region.start for tensor in region.tensors})

        def value_of(argument: Argument) -> bytes | _native.Pointer:
            if isinstance(argument, Scalar):
                return argument.data
            if isinstance(argument.target, int | None):
                return _native.Pointer(argument.target or 0)
            tensor = _tensor(argument)
            # PyTorch gives a view without elements the address 0.
            address = tensor.data_ptr() or tensor.untyped_storage().data_ptr()
            return _native.Pointer(address + shifts[id(tensor)])

        yield [value_of(argument) for argument in arguments]
