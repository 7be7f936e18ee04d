"""Puts Wavesmith in the place of LLVM's optimiser, code generator, assembler and linker in Triton's AMD backend."""

import functools
import os
import re
import warnings
from types import FunctionType
from typing import Any

import triton
from triton import knobs
from triton._C.libtriton import llvm
from triton.backends.amd.compiler import HIPBackend

from wavesmith import _native
from wavesmith._options import Options

from . import _settings

TESTED_TRITON = "3.9."
KERNEL_NAME = re.compile(r"^define [^@\n]*amdgpu_kernel [^@\n]*@(\w+)", re.MULTILINE)


class _LlvmWithoutOptimiser:
    def __getattr__(self, name: str) -> Any:
        return getattr(llvm, name)

    def optimize_module(self, *arguments: Any, **options: Any) -> None:
        """Leaves the module as it is, since the next stage optimises it."""


def _without_optimiser(make_llir: FunctionType) -> FunctionType:
    """A copy of Triton's stage that sees another `llvm`. Other backends in the process keep the real one."""
    names = make_llir.__globals__ | {"llvm": _LlvmWithoutOptimiser()}
    return FunctionType(make_llir.__code__, names, make_llir.__name__, make_llir.__defaults__, make_llir.__closure__)


class Disassembly(str):
    """The text of the stage "amdgcn", which brings the next stage the code object that it was made from."""

    code: bytes


def _make_amdgcn(ir: str, metadata: dict[str, Any], options: Any) -> str:
    if knobs.compilation.enable_asan:
        raise ValueError("Wavesmith cannot compile with TRITON_ENABLE_ASAN; the emulator checks addresses itself")
    (metadata["name"],) = KERNEL_NAME.findall(ir)
    compiler = _native.Compiler(
        Options(
            options.arch,
            level=3,
            line_table=not knobs.compilation.disable_line_info,
            fuses_all_products=options.enable_fp_fusion,
            for_checks=_settings.wants_emulator(),
        )
    )
    if _settings.wants_emulator():
        # Assembly text would lose the annotations and the inlined calls that the checks read.
        code, _ = compiler.compile([ir.encode()], as_assembly=False)
        disassembly = Disassembly(_native.disassemble(metadata["name"], code))
        disassembly.code = code
        assembly: str = disassembly
    else:
        assembly = compiler.compile([ir.encode()], as_assembly=True)[0].decode()
    if knobs.amd.dump_amdgcn:
        print(assembly)
    return assembly


def _make_hsaco(assembly: str, metadata: dict[str, Any], options: Any) -> bytes:
    return assembly.code if isinstance(assembly, Disassembly) else _native.assemble(assembly)


@functools.cache
def _build() -> str:
    """Tells builds of Wavesmith apart, even those of one version."""
    status = os.stat(_native.__file__)
    return f"{_native.VERSION}-{status.st_size}-{status.st_mtime_ns}"


def _hash(backend: Any) -> str:
    """Keeps our kernels and tuning results apart from LLVM's in Triton's cache, and the emulator's from a card's."""
    return f"{backend.target}-wavesmith-{_build()}-{_settings.wants_emulator()}"


@functools.cache
def install() -> None:
    """Replaces the stages, once. `add_stages_inspection_hook` stays free for the program's own use."""
    if not triton.__version__.startswith(TESTED_TRITON):
        warnings.warn(
            f"Wavesmith is tested with Triton {TESTED_TRITON}x, and this is {triton.__version__}", stacklevel=1
        )
    HIPBackend.make_llir = staticmethod(_without_optimiser(HIPBackend.make_llir))
    HIPBackend.make_amdgcn = staticmethod(_make_amdgcn)
    HIPBackend.make_hsaco = staticmethod(_make_hsaco)
    HIPBackend.hash = _hash
