"""Kernels with everyday bugs, which the checks must report at the right line, and their corrected twins."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from own import build, hip_environment
from running import Command, Result, Settings, Verdict, in_parallel, run

SOURCES = Path(__file__).parent / "buggy"
Report = dict[str, Any]


@dataclass
class Bug:
    name: str
    check: str
    source: Path
    line: int

    def is_named_by(self, report: Report) -> bool:
        """Whether a report is of the right check, and has the line in one of its stacks."""
        frames = [frame for part in [report, *report.get("related", [])] for frame in part.get("stack", [])]
        places = [(Path(frame["file"]).name, frame["line"]) for frame in frames if frame["file"]]
        return report["check"] in self.check.split("|") and (self.source.name, self.line) in places


def read_bugs(source: Path) -> list[Bug]:
    """The bugs that a file marks. A mark on a line of its own is for the next line of code."""
    bugs, marks = [], []
    for number, line in enumerate(source.read_text().splitlines(), 1):
        marks += re.findall(r"// bug (\w+): ([\w|-]+)", line)
        if not line.strip().startswith("//"):
            bugs += [Bug(name, check, source, number) for name, check in marks]
            marks = []
    return bugs


def judge(settings: Settings, source: Path, launch: Callable[[str, int, str, Path], tuple[int | None, str]]) -> list[Result]:
    """Runs each bug and its twin on each processor. `launch` writes the reports to the file that it is given."""

    def test(bug: Bug) -> list[Result]:
        results = []
        for processor in settings.processors:
            for is_bug in [1, 0]:
                file = settings.work / f"reports-{bug.name}.json"
                file.unlink(missing_ok=True)
                status, output = launch(bug.name, is_bug, processor, file)
                reports = json.loads(file.read_text())["reports"] if file.exists() else None
                if is_bug:
                    verdict = Verdict.PASS if any(map(bug.is_named_by, reports or [])) else Verdict.MISSED
                else:
                    verdict = Verdict.PASS if status == 0 and reports == [] else Verdict.FAIL
                results.append(Result(f"{'' if is_bug else 'the twin of '}{bug.name} on {processor}", verdict, output))
        return results

    return in_parallel(test, [bug for bug in read_bugs(source) if settings.chosen([bug.name])])


def hip(settings: Settings) -> list[Result]:
    environment = hip_environment(settings)
    source, program = SOURCES / "bugs.hip", settings.work / "bugs"
    flags = [f"--offload-arch={','.join(settings.processors)}", "-g", "--for-checks", environment["LDFLAGS"]]

    def launch(name: str, is_bug: int, processor: str, reports: Path) -> tuple[int | None, str]:
        return run([settings.wavesmith, "exec", "--mcpu", processor, "--reports", reports, program, name, str(is_bug)])

    command: Command = [settings.wavesmith, "hipcc", source, "-o", program, *flags]
    return build(source.name, [command], environment) or judge(settings, source, launch)


def opencl(settings: Settings) -> list[Result]:
    source = SOURCES / "bugs.cl"

    def launch(name: str, is_bug: int, processor: str, reports: Path) -> tuple[int | None, str]:
        flags = f"-DBUG={is_bug} --kernel {name} --mcpu {processor} --grid 1024 --block 256".split()
        buffers = ["out:f32:1000", f"in:f32:{','.join(str(index * 37 % 101) for index in range(1000))}"]
        return run([settings.wavesmith, "run", source, *flags, "--reports", reports, *buffers])

    return judge(settings, source, launch)


def bugs(settings: Settings) -> list[Result]:
    return hip(settings) + opencl(settings)
