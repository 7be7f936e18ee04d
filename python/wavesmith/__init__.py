"""An AMD GPU code generator and emulator with no LLVM inside. Compiling and running release the GIL."""

import json
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from os import PathLike
from typing import Any

from . import _native
from ._device import Buffer, Device, Kernel, Local, Outcome, Program, Variable
from ._native import Error
from ._options import Options
from ._reports import CheckWarning, Frame, Related, Report
from ._warnings import ModelWarning

__all__ = [
    "Buffer",
    "CheckWarning",
    "Device",
    "Error",
    "Frame",
    "Kernel",
    "Local",
    "ModelWarning",
    "Outcome",
    "Program",
    "Related",
    "Report",
    "Variable",
    "assembly",
    "compile",
    "report",
]
__version__ = _native.VERSION

Input = str | bytes | PathLike[str]
"""LLVM IR as text or bitcode, a relocatable object, or the `Path` of any file that `wavesmith compile` takes."""


def _inputs(ir: Input | Sequence[Input]) -> list[bytes | PathLike[str]]:
    inputs = [ir] if isinstance(ir, str | bytes | PathLike) else ir
    return [each.encode() if isinstance(each, str) else each for each in inputs]


def _run(compiler: _native.Compiler, ir: Input | Sequence[Input], as_assembly: bool) -> bytes:
    output, from_clang = compiler.compile(_inputs(ir), as_assembly)
    if from_clang:
        warnings.warn(from_clang, stacklevel=3)
    return output


def compile(
    ir: Input | Sequence[Input],
    mcpu: str = "",
    *,
    mattr: str = "",
    level: int = 2,
    line_table: bool = False,
    clang_flags: Sequence[str] = (),
    for_checks: bool = False,
) -> bytes:
    """Compiles to a code object for `mcpu`, or for the processor that the IR names. "gfx90a,gfx1100" gives a bundle.

    With `for_checks`, undefined values and overruns of arrays stay visible to the emulator's checks.
    """
    return _run(
        _native.Compiler(Options(mcpu, mattr, level, line_table, clang_flags, for_checks=for_checks)), ir, False
    )


def assembly(
    ir: Input | Sequence[Input], mcpu: str = "", *, mattr: str = "", level: int = 2, clang_flags: Sequence[str] = ()
) -> str:
    """Compiles as `compile` does, and returns assembly text."""
    return _run(_native.Compiler(Options(mcpu, mattr, level, False, clang_flags)), ir, True).decode()


def report(
    ir: Input | Sequence[Input], mcpu: str = "", *, mattr: str = "", level: int = 2, clang_flags: Sequence[str] = ()
) -> Any:
    """Returns the parsed output of `wavesmith report --json`. The input may also be a code object."""
    return json.loads(_native.Compiler(Options(mcpu, mattr, level, False, clang_flags)).report(_inputs(ir)))


def main() -> int:
    """Runs the `wavesmith` command, and returns its exit code."""
    # Python's own handler would wait for the command to end.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.environ.setdefault("WAVESMITH_LIBRARIES", os.path.dirname(__file__))
    return _native.command_line(sys.argv)
