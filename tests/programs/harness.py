"""Runs a kernel of a code object through `wavesmith run`, on NumPy arrays."""

import re
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass
class Image:
    """Rows of four-channel texels."""

    texels: Array
    is_written: bool = False


@dataclass
class Value:
    """A parameter of several elements that is passed by value."""

    elements: Array


@dataclass
class Local:
    size: int


# An array is a buffer, which the kernel may change in place; None is a null pointer.
Argument = Array | Image | Value | Local | np.generic | None


@dataclass
class Corpus:
    wavesmith: Path
    # Holds SET/NAME.ll and src/SET/NAME.cl.
    folder: Path
    # Holds SET/NAME.hsaco.
    code: Path

    def kernels(self, module: str, pattern: str) -> list[str]:
        names = re.findall(r"amdgpu_kernel void @([\w.]+)", (self.folder / f"{module}.ll").read_text())
        return [name for name in names if re.search(pattern, name)]

    def run(
        self,
        module: str,
        kernel: str,
        grid: Sequence[int],
        arguments: Sequence[Argument],
        block: Sequence[int] = (),
        lds: int = 0,
    ) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            paths = [Path(scratch, f"{index}") for index in range(len(arguments))]
            command = [str(self.wavesmith), "run", str(self.code / f"{module}.hsaco"), "--kernel", kernel]
            command += ["--check", "all=error"]
            for flag, sizes in (("--grid", grid), ("--block", block)):
                command += [flag, ",".join(map(str, sizes))] if sizes else []
            command += ["--lds", str(lds), *map(spell, arguments, paths)]
            result = subprocess.run(command, capture_output=True, text=True, check=False)
            if result.returncode:
                raise AssertionError(f"{kernel}: {result.stderr}")
            for argument, path in zip(arguments, paths, strict=True):
                if isinstance(argument, np.ndarray):
                    argument[...] = np.fromfile(path.with_suffix(".bin"), argument.dtype).reshape(argument.shape)
                elif isinstance(argument, Image) and argument.is_written:
                    argument.texels[...] = np.load(path.with_suffix(".npy"))


def spell(argument: Argument, path: Path) -> str:
    """The command line's word for an argument, after writing any file that it names."""
    if argument is None:
        return "null"
    if isinstance(argument, Local):
        return f"local:{argument.size}"
    if isinstance(argument, Image):
        if argument.is_written:
            return f"image:f32:{'x'.join(map(str, argument.texels.shape))}:{path}.npy"
        np.save(path.with_suffix(".npy"), argument.texels)
        return f"image:{path}.npy"
    if isinstance(argument, np.ndarray):
        argument.tofile(path.with_suffix(".bin"))
        return f"inout:{path}.bin:{path}.bin"
    elements = argument.elements if isinstance(argument, Value) else np.array(argument)
    return "u8:" + ",".join(map(str, elements.tobytes()))


def integers(*values: int) -> list[Argument]:
    return [np.int32(value) for value in values]
