"""Checks that `wavesmith llc` takes the command lines of LLVM's own tests, as they are written.

Each RUN line that starts with llc is cut at its first pipe. It counts if llc accepts it today, unless it is for R600 or
names one of LLVM's passes.
"""

import argparse
import re
import shlex
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from verdicts import Llc, refusal

MIN_ACCEPTED_SHARE = 0.98

OTHER_TARGETS = re.compile(r"r600")
NAMES_A_PASS = re.compile(r"-(run-pass|st(op|art)-(after|before)|print-(after|before))")
NAMES_R600 = re.compile(r"^target triple.*r600", re.MULTILINE)


def flags_of(command: str, work: Path) -> list[str]:
    """llc's arguments, without its input and where its output goes."""
    words, flags = iter(shlex.split(command)[1:]), []
    for word in words:
        if word in ("-o", ">", "2>"):
            next(words, None)
        elif not re.fullmatch(r"<?(%s)?|2?>.*|-o=.*", word):
            flags.append(word.replace("%t", str(work / "temporary")))
    return flags


def commands(test: Path, work: Path) -> Iterator[tuple[str, ...]]:
    text = test.read_text(errors="replace")
    if NAMES_R600.search(text):
        return
    for line in re.findall(r"RUN:\s*(llc\s.*)", re.sub(r"\\\s*\n.*?RUN:", " ", text)):
        command = line.split("|")[0]
        if not OTHER_TARGETS.search(command) and not NAMES_A_PASS.search(command):
            yield tuple(flags_of(command, work))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wavesmith", type=Path)
    parser.add_argument("llvm", type=Path, help="the folder of LLVM's tools")
    parser.add_argument("work", type=Path, help="the folder that keeps llc's verdicts")
    parser.add_argument("tests", type=Path, nargs="+")
    options = parser.parse_args()
    lines = sorted({(test, flags) for test in options.tests for flags in commands(test, options.work)})
    with Llc(options.llvm, options.work) as llc, ThreadPoolExecutor(2) as pool:
        accepted = pool.map(lambda line: llc.accepts(list(line[1]), line[0].read_bytes()), lines)
        lines = [line for line, is_accepted in zip(lines, accepted) if is_accepted]
        errors = list(pool.map(lambda line: refusal(options.wavesmith, list(line[1]), line[0].read_bytes()), lines))
    for (test, flags), error in zip(lines, errors):
        if error:
            print(f"{test.name} {' '.join(flags)}: {error}")
    count = errors.count(None)
    print(f"run-lines: of {len(lines)} that llc accepts, we accept {count} ({count / len(lines):.2%})")
    has_crashed = any(error and "error: " not in error or "internal" in (error or "") for error in errors)
    return int(count < MIN_ACCEPTED_SHARE * len(lines) or has_crashed)


if __name__ == "__main__":
    sys.exit(main())
