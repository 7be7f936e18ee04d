"""Runs a launch from LLVM's code to learn which buffers are its outputs, and writes it down for `cargo quality`."""

import hashlib
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ai.build import Build, CommandError, call
from ai.data import Buffer, storage

TOLERANCES = {"f16": 0.01, "bf16": 0.03, "f32": 0.002, "f64": 1e-9}

# A buffer, or a word that both `wavesmith run` and workloads.txt take, such as `i32:5` or `null`.
Argument = Buffer | str


@dataclass
class Launch:
    groups: Sequence[int]
    block: Sequence[int]
    arguments: Sequence[Argument]
    lds: int = 0
    # For a kernel that rounds more coarsely than its outputs' type.
    tolerance: float | None = None

    def sizes(self) -> tuple[str, str]:
        """The grid in work-items, and the work-group."""
        groups, block = ([*sizes, 1, 1][:3] for sizes in (self.groups, self.block))
        grid = [count * size for count, size in zip(groups, block, strict=True)]
        return ",".join(map(str, grid)), ",".join(map(str, block))


@dataclass
class Outcome:
    # The buffers that changed, by their place among the arguments.
    outputs: dict[int, Buffer]


def run(build: Build, module: str, kernel: str, launch: Launch) -> Outcome:
    grid, block = launch.sizes()
    command = [build.wavesmith, "run", build.file(module, "hsaco"), "--kernel", kernel, "--lds", launch.lds]
    command += ["--grid", grid, "--block", block]
    with tempfile.TemporaryDirectory() as work:
        buffers = {}
        for index, argument in enumerate(launch.arguments):
            if isinstance(argument, Buffer):
                path = Path(work, f"{index}.bin")
                path.write_bytes(argument.data)
                buffers[index] = argument
                command.append(f"inout:{path}:{path}")
            else:
                command.append(argument)
        try:
            call(*command)
        except CommandError as error:
            raise CommandError(f"{module}: {kernel}: {error}") from None
        after = {index: Buffer(old.element, Path(work, f"{index}.bin").read_bytes()) for index, old in buffers.items()}
    return Outcome({index: new for index, new in after.items() if new != buffers[index]})


def describe(build: Build, buffer: Buffer) -> str:
    """The buffer as DATA of workloads.txt. Its file is named after its contents, so launches share it."""
    if not any(buffer.data):
        return f"{buffer.element}:0*{len(buffer.data) // storage(buffer.element).itemsize}"
    path = build.folder / "data" / hashlib.sha256(buffer.data).hexdigest()[:16]
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(buffer.data)
    return f"{buffer.element}:<{path.relative_to(build.folder.parents[1])}"


def write(build: Build, module: str, kernel: str, launch: Launch, outcome: Outcome) -> None:
    """Add a line to the module's launches."""
    path = build.file(module, "launches")
    lines = path.read_text().splitlines() if path.exists() else []
    words = [f"{module}.{len(lines)}", f"{build.folder.name}/{module}", kernel, *launch.sizes(), f"lds:{launch.lds}"]
    for index, argument in enumerate(launch.arguments):
        if isinstance(argument, str):
            # In workloads.txt, a plus joins the parts of an argument.
            words.append(argument.replace("e+", "e"))
        elif index not in outcome.outputs:
            words.append(f"in:{describe(build, argument)}")
        elif argument.element in TOLERANCES:
            words.append(f"out~{launch.tolerance or TOLERANCES[argument.element]}:{describe(build, argument)}")
        else:
            words.append(f"out:{describe(build, argument)}")
    path.write_text("\n".join([*lines, " ".join(words), ""]))


def record(build: Build, module: str, kernel: str, launch: Launch | None) -> dict[int, Buffer]:
    """Run a launch and return its outputs. It is written down if they can be compared."""
    build.file(module, "launches").touch()
    if launch is None:
        return {}
    outcome = run(build, module, kernel, launch)
    if not outcome.outputs:
        print(f"{module}: {kernel} gets no launch: it changes nothing")
    elif not all(np.isfinite(buffer.values()).all() for buffer in outcome.outputs.values()):
        print(f"{module}: {kernel} gets no launch: an output is not finite")
    else:
        write(build, module, kernel, launch, outcome)
    return outcome.outputs
