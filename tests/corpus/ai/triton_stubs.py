"""What aiter, Liger Kernel and fla need in order to run with no GPU, whichever driver Triton has."""

import contextlib
import sys
from importlib.util import find_spec
from types import ModuleType, SimpleNamespace
from typing import Any

import torch
import triton


def stub_libraries(cpu: str) -> None:
    # The middle configuration stands for the best.
    autotuner: Any = triton.runtime.Autotuner
    autotuner.prune_configs = lambda tuner, _: [tuner.configs[len(tuner.configs) // 2]]
    torch.cuda.current_device = lambda: 0
    torch.cuda.get_device_name = lambda *_: "AMD"
    torch.cuda.device = lambda _: contextlib.nullcontext()
    torch.cuda.get_device_properties = lambda *_: SimpleNamespace(multi_processor_count=304, gcnArchName=cpu)
    # Memory that a kernel does not write must be the same in every build.
    torch.empty, torch.empty_like, torch.Tensor.new_empty = torch.zeros, torch.zeros_like, torch.Tensor.new_zeros
    import_aiter_without_rocm()


def import_aiter_without_rocm() -> None:
    """aiter's own `__init__` builds HIP extensions, and Triton 3.9 rejects one of its modules."""
    spec = find_spec("aiter")
    assert spec and spec.submodule_search_locations
    sys.modules["aiter"] = ModuleType("aiter")
    sys.modules["aiter"].__path__ = spec.submodule_search_locations
    rejected: Any = SimpleNamespace(flash_attn_2=None)
    sys.modules["aiter.ops.triton._triton_kernels.flash_attn_triton_amd"] = rejected
    from aiter.ops.triton.utils._triton import arch_info

    arch_info._ARCH_TO_DEVICE.update(gfx1100="MI300X", gfx1201="MI300X")
