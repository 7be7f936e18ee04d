"""The set `triton-ai`: the kernels that the cases of `triton_cases` launch, as Triton compiles them with its own LLVM.

The libraries run unchanged on PyTorch's CPU tensors. Each launch is compiled for the GPU, and runs on the emulator.
"""

import inspect
import os
import re
import tempfile
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import torch
import triton
from triton._C.libtriton import llvm
from triton.backends.compiler import GPUTarget

from ai.build import Build
from ai.data import Buffer
from ai.launch import Argument, Launch, record, run
from ai.triton_cases import cases
from ai.triton_stubs import stub_libraries

FLOATS = {torch.float16: "f16", torch.bfloat16: "bf16", torch.float32: "f32", torch.float64: "f64"}
SCALARS = {"fp32": "f32", "fp64": "f64", "u1": "i8", "i1": "i8"}


def memory_of(tensor: Any) -> Any:
    """The bytes of the tensor's storage from its first element on, as an array that shares them."""
    whole = torch.tensor([], dtype=torch.uint8).set_(tensor.untyped_storage())
    return whole[tensor.storage_offset() * tensor.element_size() :].numpy()


def argument_of(kind: str, value: Any) -> Argument:
    if kind.startswith("*"):
        return Buffer(FLOATS.get(value.dtype, f"i{8 * value.element_size()}"), memory_of(value).tobytes())
    return f"{SCALARS.get(kind, kind)}:{value if kind.startswith('fp') else int(value)}"


@dataclass
class Recorder:
    """Makes a module of the first launch of each kernel in a case."""

    build: Build
    case: str = ""
    # The IR that LLVM's optimiser was last given, and that of each kernel by its hash.
    last_raw: str = ""
    raw: dict[str, str] = field(default_factory=dict)

    def launch(self, function: Any, kernel: Any, grid: Any, values: dict[str, Any]) -> None:
        raw = self.raw.setdefault(kernel.hash, self.last_raw)
        name = f"{self.case}-{re.sub('^_|_kernel$', '', function.__name__)}"
        is_first = not self.build.file(name, "ll").exists()
        if is_first:
            self.build.file(name, "raw").write_text(raw)
            self.build.file(name, "ll").write_text(kernel.asm["llir"])
        else:
            name = "again"
        self.build.file(name, "hsaco").write_bytes(kernel.asm["hsaco"])
        passed = [(kind, values[key]) for key, kind in kernel.src.signature.items() if kind != "constexpr"]
        # The last two arguments are Triton's own scratch buffers.
        arguments = [*(argument_of(kind, value) for kind, value in passed), "null", "null"]
        block = [kernel.metadata.num_warps * self.build.wave_size]
        launch = Launch(grid(values) if callable(grid) else grid, block, arguments, kernel.metadata.shared)
        if is_first:
            outputs = record(self.build, name, kernel.name, launch)
        else:
            outputs = run(self.build, name, kernel.name, launch).outputs
            self.build.file(name, "hsaco").unlink()
        for index, output in outputs.items():
            memory_of(passed[index][1])[:] = memoryview(output.data)

    def hook_into_triton(self) -> None:
        jit_function: Any = triton.JITFunction
        compile_only, optimise = jit_function.run, llvm.optimize_module

        def optimise_module(module: Any, *args: Any, **options: Any) -> None:
            self.last_raw = str(module)
            optimise(module, *args, **options)

        def run_kernel(function: Any, *args: Any, grid: Any, warmup: bool, **options: Any) -> Any:
            kernel = compile_only(function, *args, grid=grid, warmup=True, **options)
            named = {key: value for key, value in options.items() if key in function.arg_names}
            bound = inspect.signature(function.fn).bind(*args, **named)
            bound.apply_defaults()
            if not warmup:
                self.launch(function, kernel, grid, bound.arguments)
            return kernel

        llvm.optimize_module = optimise_module
        jit_function.run = run_kernel


def pretend_gpu(build: Build) -> None:
    """Answer what Triton asks about the device."""
    properties = {"max_shared_mem": 65536, "multiprocessor_count": 304, "warpSize": build.wave_size}
    driver: Any = SimpleNamespace(
        get_current_target=lambda: GPUTarget("hip", build.cpu, build.wave_size),
        get_current_device=lambda: 0,
        get_current_stream=lambda _: 0,
        get_active_torch_device=lambda: torch.device("cpu"),
        utils=SimpleNamespace(get_device_properties=lambda _: properties),
    )
    triton.runtime.driver.set_active(driver)


def main() -> None:
    build = Build.from_arguments()
    recorder = Recorder(build)
    recorder.hook_into_triton()
    pretend_gpu(build)
    stub_libraries(build.cpu)
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(TRITON_CACHE_DIR=cache, TRITON_DISABLE_LINE_INFO="1", TRITON_DEFAULT_FP_FUSION="1")
        for recorder.case, case in cases(build.cpu).items():
            torch.manual_seed(0)
            case()


if __name__ == "__main__":
    main()
