"""Runs the cases of a suite under `wavesmith exec`, and counts their verdicts."""

import os
import re
import signal
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from enum import Enum
from pathlib import Path
from typing import TypeVar

# A case that takes longer is skipped and counted, and so are those that a suite has not begun after an hour.
CASE_SECONDS = 60
SUITE_SECONDS = 3600
CHECK_ERROR = "wavesmith: error"

T = TypeVar("T")
Command = Sequence[str | Path]


class Verdict(Enum):
    PASS = "pass"
    FAIL = "fail"
    MISSED = "are bugs that no report names"
    SLOW = "are too slow"
    SKIPPED = "skip themselves"
    EXCUSED = "fail outside Wavesmith"


@dataclass
class Result:
    name: str
    verdict: Verdict
    output: str = ""


@dataclass
class Settings:
    wavesmith: Path
    packages: Path
    material: Path
    work: Path
    processors: list[str]
    is_sample: bool
    name_filter: str
    deadline: float = field(default_factory=lambda: time.monotonic() + SUITE_SECONDS)

    def exec(self, processor: str, compiler: str = "wavesmith") -> list[str | Path]:
        return [self.wavesmith, "exec", "--mcpu", processor, "--compiler", compiler, "--"]

    def chosen(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if re.search(self.name_filter, name)]

    def with_share_of_time(self, jobs: int) -> "Settings":
        """The settings for one of `jobs` that are left, so that slow ones do not take all the time from the rest."""
        now = time.monotonic()
        share = (self.deadline - now) * min(1, (os.cpu_count() or 1) / jobs)
        return replace(self, deadline=now + share)

    def is_out_of_time(self) -> bool:
        return time.monotonic() > self.deadline


def run(
    command: Command,
    environment: dict[str, str] | None = None,
    starts_case: Callable[[str], bool] = lambda line: False,
    seconds: float = CASE_SECONDS,
) -> tuple[int | None, str]:
    """Gives a command's status, or None if a case ran out of time, and its output without colours."""
    process = subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=os.environ | (environment or {}),
        text=True,
        errors="replace",
        start_new_session=True,
    )
    lines: list[str] = []
    deadline = time.monotonic() + seconds

    def read() -> None:
        nonlocal deadline
        for line in process.stdout or []:
            lines.append(re.sub(r"\x1b\[[0-9;]*m", "", line))
            if starts_case(lines[-1]):
                deadline = time.monotonic() + seconds

    reader = threading.Thread(target=read)
    reader.start()
    while reader.is_alive() and time.monotonic() < deadline:
        reader.join(deadline - time.monotonic())
    is_late = reader.is_alive()
    if is_late:
        os.killpg(process.pid, signal.SIGTERM)
        reader.join()
    status = process.wait()
    return None if is_late else status, "".join(lines)


def judged(name: str, status: int | None, output: str, is_right: bool) -> Result:
    if status is None and CHECK_ERROR not in output:
        return Result(name, Verdict.SLOW)
    return Result(name, Verdict.PASS if is_right else Verdict.FAIL, f"{output}status {status}")


def in_parallel(work: Callable[[T], list[Result]], items: Iterable[T]) -> list[Result]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return [result for results in pool.map(work, items) for result in results]


def summarise(suite: str, results: list[Result], log: Path, least_share: float, is_sample: bool) -> bool:
    """Prints the counts and the failures, and says whether enough of the cases that were judged pass."""
    others = [result for result in results if result.verdict not in (Verdict.PASS, Verdict.SKIPPED)]
    log.write_text("".join(f"==== {each.name}: {each.verdict.name}\n{each.output}\n" for each in others))
    for result in [result for result in others if result.verdict == Verdict.FAIL][:20]:
        lines = result.output.splitlines()
        cause = next((line for line in lines if "error" in line or "fail" in line.lower()), lines[-1] if lines else "")
        print(f"  {result.name}: {cause[:200]}")
    counts = Counter(result.verdict for result in results)
    warned = sum("wavesmith: warning" in result.output for result in results)
    parts = [f"{counts[verdict]} {verdict.value}" for verdict in Verdict if counts[verdict] or verdict == Verdict.FAIL]
    print(f"{suite}: {', '.join(parts)}" + (f"; {warned} with warnings" if warned else ""), flush=True)
    passed = counts[Verdict.PASS]
    # A hang looks like a slow case. The sample has none of those, and no suite has mostly those.
    is_in_time = counts[Verdict.SLOW] <= (0 if is_sample else passed)
    # Half of the cases of a suite of bugs are twins, and one bug in 15 may be missed.
    finds_bugs = 30 * counts[Verdict.MISSED] <= len(results)
    return is_in_time and finds_bugs and passed > 0 and passed >= least_share * (passed + counts[Verdict.FAIL])
