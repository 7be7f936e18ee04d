"""Gives the autotuner and `triton.testing.do_bench` modelled cycles in the place of milliseconds.

The model does not predict a run time, so the cycles are not converted. `do_bench` also takes them for a long time, and
so repeats its function as seldom as it can.
"""

import functools
import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from wavesmith import ModelWarning

from ._emulator import Emulator

MODELLED = "Wavesmith's emulator gives modelled cycles on one compute unit in the place of milliseconds; no GPU ran"
NO_LAUNCH = "no Triton kernel was launched, so there are no modelled cycles, and the time is given as infinite"


class Event:
    """A reading of the emulator's cycles. Launches are timed from `record` on, for as long as the event is alive."""

    def __init__(self, emulator: Emulator, enable_timing: bool = False) -> None:
        self._emulator, self._enables_timing, self._cycles = emulator, enable_timing, emulator.cycles

    def record(self, stream: Any = None) -> None:
        self._cycles = self._emulator.cycles
        if self._enables_timing:
            self._emulator.observers.add(self)

    def synchronize(self) -> None:
        """A launch has ended by the time that it returns."""

    def elapsed_time(self, end: "Event") -> float:
        cycles = end._cycles - self._cycles
        warnings.warn(MODELLED if cycles else NO_LAUNCH, ModelWarning, stacklevel=1)
        return float(cycles) or math.inf


class DeviceInterface:
    """The part of `torch.cuda` that Triton's benchmarks use."""

    def __init__(self, emulator: Emulator) -> None:
        self.Event = functools.partial(Event, emulator)

    def current_device(self) -> int:
        return 0

    def synchronize(self, device: Any = None) -> None:
        """A launch has ended by the time that it returns."""


def benchmark(
    emulator: Emulator, call: Callable[[], Any], *, quantiles: Sequence[float] | None = None, **options: Any
) -> float | list[float]:
    """Runs `call` once, since the model gives the same cycles every time."""
    start, end = Event(emulator, enable_timing=True), Event(emulator)
    start.record()
    try:
        call()
    finally:
        # A traceback would keep the event alive.
        emulator.observers.discard(start)
    end.record()
    cycles = start.elapsed_time(end)
    return cycles if quantiles is None else [cycles] * len(quantiles)
