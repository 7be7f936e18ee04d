"""Runs one launch at a time on tensors, and counts modelled cycles while something asks for them."""

import sys
import threading
import weakref
from collections.abc import Sequence
from dataclasses import dataclass

from wavesmith import _native, _reports

from ._memory import Argument, mapped


@dataclass(frozen=True)
class Function:
    program: _native.Program
    name: str


class Emulator:
    def __init__(self) -> None:
        self._device = _native.Device("emulator", True, None, None)
        self._lock = threading.Lock()
        self.cycles = 0
        """The modelled cycles of all launches that were timed."""
        self.observers: weakref.WeakSet[object] = weakref.WeakSet()
        """Timing slows a launch down, so launches are timed only while one of these is alive."""

    def load(self, code: bytes, name: str) -> Function:
        return Function(self._device.load(code), name)

    def launch(
        self, function: Function, groups: Sequence[int], group_size: int, lds_bytes: int, arguments: Sequence[Argument]
    ) -> None:
        grid = [groups[0] * group_size, *groups[1:]]
        with self._lock, mapped(self._device, arguments) as values:
            self._device.set_checks_from_environment()
            self._device.set_timing(bool(self.observers))
            outcome = function.program.launch(function.name, (grid, [group_size], [], lds_bytes), values)
            self.cycles += outcome.cycles or 0
        sys.stdout.write(outcome.printed.decode(errors="replace"))
        _reports.warn(outcome.reports, stacklevel=1)
