"""The environment variables that turn the backend on."""

import os


def wants_emulator() -> bool:
    return os.environ.get("TRITON_DEFAULT_BACKEND") == "wavesmith"


def wants_compiler() -> bool:
    choice = os.environ.get("WAVESMITH_TRITON_COMPILER") or ("wavesmith" if wants_emulator() else "llvm")
    if choice not in ("wavesmith", "llvm"):
        raise ValueError(f"WAVESMITH_TRITON_COMPILER is '{choice}'; the choices are wavesmith and llvm")
    return choice == "wavesmith"


def processor_name() -> str:
    name = os.environ.get("WAVESMITH_MCPU")
    if not name:
        raise RuntimeError(
            "set WAVESMITH_MCPU to the processor to emulate, such as gfx942; `wavesmith targets` lists them"
        )
    return name
