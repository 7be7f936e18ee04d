"""What the emulator's checks have found, as data and as Python's warnings."""

import json
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Frame:
    """A function of a call stack. It has a position if the code object has a line table."""

    function: str
    file: str | None
    line: int | None
    column: int | None
    text: str | None


@dataclass(frozen=True)
class Related:
    """Another instruction that has a part in a report, such as the other access of a race."""

    what: str
    instruction: str
    stack: tuple[Frame, ...]


@dataclass(frozen=True)
class Report:
    """One finding of the checks. `str` gives the text that the command line prints."""

    check: str
    severity: Literal["warning", "error"]
    message: str
    kernel: str
    work_group: tuple[int, int, int]
    wave: int
    lane: int | None
    instruction: str
    stack: tuple[Frame, ...]
    """The instruction's function, and then its callers."""
    related: tuple[Related, ...]
    text: str = field(repr=False)

    def __str__(self) -> str:
        return self.text


class CheckWarning(UserWarning):
    """A warning of the checks. Its one argument is the `Report`."""


def _stack(frames: list[dict[str, Any]]) -> tuple[Frame, ...]:
    return tuple(Frame(**frame) for frame in frames)


def parse(serialised: str, text: str) -> Report:
    """Makes a report of its JSON. The extension module calls this."""
    data = json.loads(serialised)
    return Report(
        **{name: data[name] for name in ("check", "severity", "message", "kernel", "wave", "lane", "instruction")},
        work_group=tuple(data["work_group"]),
        stack=_stack(data["stack"]),
        related=tuple(Related(each["what"], each["instruction"], _stack(each["stack"])) for each in data["related"]),
        text=text,
    )


# What Python's filters have shown already, for each source file of kernels.
_shown: dict[str, dict[Any, Any]] = {}


def warn(reports: Iterable[Report], stacklevel: int) -> None:
    """Issues each warning at the kernel's line, or at the Python frame `stacklevel` if the kernel has no lines."""
    for report in reports:
        frame = report.stack[0] if report.stack else None
        if frame and frame.file and frame.line:
            registry = _shown.setdefault(frame.file, {})
            warnings.warn_explicit(CheckWarning(report), CheckWarning, frame.file, frame.line, registry=registry)
        else:
            warnings.warn(CheckWarning(report), stacklevel=stacklevel + 1)
