"""Asks llc and `wavesmith llc` whether they compile a module."""

import hashlib
import json
import os
import subprocess
from pathlib import Path
from typing import Self

TIME_LIMIT_SECONDS = 30


def failure(command: list[str], module: bytes) -> str | None:
    """The first line of a compiler's complaint, or None if it has compiled the module."""
    # LLVM would spend most of its time on the stack traces of its aborts.
    environment = {**os.environ, "LLVM_DISABLE_SYMBOLIZATION": "1"}
    try:
        result = subprocess.run(
            [*command, "-o", os.devnull],
            input=module,
            capture_output=True,
            env=environment,
            timeout=TIME_LIMIT_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return "out of time"
    lines = [line for line in result.stderr.decode(errors="replace").splitlines() if "warning" not in line]
    return None if result.returncode == 0 else next(iter(lines), f"exit code {result.returncode}")


def refusal(wavesmith: Path, flags: list[str], module: bytes) -> str | None:
    return failure([str(wavesmith), "llc", *flags, "-verify-machineinstrs"], module)


class Llc:
    """LLVM's llc, whose verdicts are kept in a file from one run to the next."""

    def __init__(self, llvm: Path, work: Path) -> None:
        self.program = str(llvm / "llc")
        self.version = subprocess.run([self.program, "--version"], check=True, capture_output=True).stdout
        self.file = work / "llc-verdicts.json"
        self.verdicts: dict[str, bool] = json.loads(self.file.read_text()) if self.file.exists() else {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.file.write_text(json.dumps(self.verdicts))

    def accepts(self, flags: list[str], module: bytes) -> bool:
        key = hashlib.sha1(self.version + repr(flags).encode() + module).hexdigest()
        if key not in self.verdicts:
            self.verdicts[key] = failure([self.program, *flags], module) is None
        return self.verdicts[key]

    def gives_valid_assembly(self, processor: str, module: bytes) -> bool:
        """Whether llvm-mc takes llc's text. For some intrinsics, llc picks an instruction of another processor."""
        flags = ["-mtriple=amdgcn-amd-amdhsa", f"-mcpu={processor}"]
        text = subprocess.run([self.program, *flags], input=module, capture_output=True, check=True).stdout
        assembler = str(Path(self.program).with_name("llvm-mc"))
        return failure([assembler, "-triple=amdgcn-amd-amdhsa", f"-mcpu={processor}"], text) is None
