"""The driver that runs Triton's kernels on the emulator, in this process."""

import functools
from typing import Any

from triton.backends.amd.driver import ty_to_cpp
from triton.backends.compiler import GPUTarget
from triton.backends.driver import DriverBase

from wavesmith import _native

from . import _settings, _stages
from ._benchmark import DeviceInterface, benchmark
from ._emulator import Emulator, Function
from ._launcher import Launcher

# Persistent kernels size their grids by this. The emulator has no such number, and a small one keeps their runs short.
COMPUTE_UNITS = 8
MAX_WORK_GROUP_SIZE = 1024


class Utilities:
    """What Triton calls as `driver.active.utils`."""

    def __init__(self, emulator: Emulator, processor: _native.Processor) -> None:
        self._emulator, self._processor = emulator, processor

    def get_device_properties(self, device: int | None) -> dict[str, Any]:
        processor = self._processor
        return {
            "arch": processor.name,
            "warpSize": processor.wave_size,
            "max_shared_mem": processor.lds_bytes,
            "max_num_regs": processor.vgprs_per_compute_unit,
            "max_threads_per_sm": processor.waves_per_compute_unit * processor.wave_size,
            "multiprocessor_count": COMPUTE_UNITS,
            "cooperativeLaunch": 1,
        }

    def load_binary(self, name: str, code: bytes, shared: int, device: int) -> tuple[Any, Function, int, int, int]:
        """Returns the module, the function, its VGPRs, its dwords of scratch, and the largest work-group."""
        function = self._emulator.load(code, name)
        vgprs, scratch_bytes = function.program.resources(name)
        return function.program, function, vgprs, scratch_bytes // 4, MAX_WORK_GROUP_SIZE

    def unload_module(self, module: Any) -> None:
        """A program is unloaded with its last reference."""


class EmulatorDriver(DriverBase):  # type: ignore[misc]
    def __init__(self) -> None:
        # The program may have set the environment after it imported Triton.
        if _settings.wants_compiler():
            _stages.install()
        self._processor = _native.Processor(_settings.processor_name())
        self._emulator = Emulator()
        self.utils = Utilities(self._emulator, self._processor)
        self.launcher_cls = functools.partial(Launcher, self._emulator)

    @classmethod
    def is_active(cls) -> bool:
        return _settings.wants_emulator()

    def get_current_target(self) -> Any:
        return GPUTarget("hip", self._processor.name, self._processor.wave_size)

    def get_current_device(self) -> int:
        return 0

    def set_current_device(self, device: int) -> None:
        if device != 0:
            raise ValueError(f"the emulator is device 0, and there is no device {device}")

    def get_current_stream(self, device: int | None = None) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cpu")

    def map_python_to_cpp_type(self, ty: str) -> Any:
        return ty_to_cpp(ty)

    def get_benchmarker(self) -> Any:
        return functools.partial(benchmark, self._emulator)

    def get_device_interface(self) -> DeviceInterface:
        return DeviceInterface(self._emulator)

    def get_empty_cache_for_benchmark(self) -> None:
        """The timing model keeps nothing from one launch to the next, so there is no cache to clear."""

    def clear_cache(self, cache: None) -> None:
        pass

    def allocate_default_profile_scratch(self, size: int, alignment: int, stream: int | None) -> Any:
        import torch

        return torch.zeros(size, dtype=torch.int8)
