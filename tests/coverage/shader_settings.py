"""Compares the registers and the PAL metadata that we write for graphics drivers with llc's, on LLVM's own tests.

What depends on the allocation of registers is left out: their counts, the spills, and the size of scratch. So are
the user SGPRs of a kernel that is not for PAL, since its header or its descriptor says which inputs it has asked for.
"""

import argparse
import re
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from run_lines import commands

SHADER = re.compile(r"^define .*amdgpu_(ps|vs|gs|hs|es|ls|cs|gfx)\b", re.MULTILINE)
ALLOCATED_FIELDS = re.compile(r"gpr_count|stack|scratch")
# The first and second PGM_RSRC of each stage, by their numbers.
RESOURCES_1 = [0x2C0A, 0x2C4A, 0x2C8A, 0x2CCA, 0x2D0A, 0x2D4A, 0x2E12]
COMPUTE_RESOURCES_2 = 0x2E13
REGISTER_COUNTS, SCRATCH_ENABLED, USER_SGPRS = 0x3FF, 1, 0x3E
SPILL_COUNTS_AND_SCRATCH_RINGS = [1, 2, 0x2E18, 0xA1BA]
# In PAL's old format, the keys of the counts and of the sizes of scratch.
OLD_ALLOCATED_KEYS = [*range(0x10000021, 0x1000002F), *range(0x10000044, 0x1000004B)]


def register_setting(number: int, value: int) -> Iterator[str]:
    if number in RESOURCES_1:
        value &= ~REGISTER_COUNTS
    elif number - 1 in RESOURCES_1:
        value &= ~SCRATCH_ENABLED
    if number not in SPILL_COUNTS_AND_SCRATCH_RINGS + OLD_ALLOCATED_KEYS:
        yield f"register {number:#x} = {value:#x}"


def pairs(words: list[str]) -> Iterator[tuple[int, int]]:
    numbers = [int(word, 0) for word in words]
    return zip(numbers[::2], numbers[1::2])


def pal_settings(document: str) -> Iterator[str]:
    path: list[tuple[int, str]] = []
    for line in document.splitlines():
        found = re.fullmatch(r"([ -]*)(.+?):(?: +(.*))?", line)
        if not found:
            continue
        path = [step for step in path if step[0] < len(found[1])] + [(len(found[1]), found[2].strip("'\""))]
        key, value = path[-1][1], found[3]
        if value and key.startswith("0x"):
            yield from register_setting(int(key.split()[0], 0), int(value, 0))
        elif value and value != "{}" and not ALLOCATED_FIELDS.search(key):
            yield f"{'/'.join(step[1] for step in path)} = {value}"


def settings(assembly: str, kernels: list[str]) -> list[str]:
    found: list[str] = []
    for section, name in re.findall(r"\.AMDGPU\.config.*\n((?:\s+\.long.*\n)+)(?=(?s:.*?)\.type\s+(.*),@func)", assembly):
        for address, value in pairs(re.findall(r"\.long\s+(\S+)", section)):
            is_kernels = address // 4 == COMPUTE_RESOURCES_2 and name in kernels
            found += register_setting(address // 4, value & ~USER_SGPRS if is_kernels else value)
    for words in re.findall(r"\.amd_amdgpu_pal_metadata (.*)", assembly):
        found += sorted(text for pair in pairs(words.split(",")) for text in register_setting(*pair))
    for document in re.findall(r"\.amdgpu_pal_metadata\n(.*)\.end_amdgpu_pal_metadata", assembly, re.DOTALL):
        found += sorted(pal_settings(document))
    return found


def compare(llc: Path, wavesmith: Path, test: Path, flags: tuple[str, ...]) -> str | None:
    """The first difference, an empty text if there is none, or None if there is nothing to compare."""
    results: list[list[str]] = []
    kernels = re.findall(r"(?:amdgpu|spir)_kernel .*?@([\w.]+)", test.read_text(errors="replace"))
    for compiler in [[str(llc)], [str(wavesmith), "llc"]]:
        result = subprocess.run([*compiler, *flags, "-o", "-"], input=test.read_bytes(), capture_output=True, check=False)
        if result.returncode != 0:
            return None
        try:
            results.append(settings(result.stdout.decode(errors="replace"), kernels))
        except ValueError:
            # llc leaves expressions in the settings of a function that calls an undefined one.
            if results:
                raise
            return None
    theirs, ours = results
    if not theirs:
        return None
    differences = (f"{own}, not {other}" for own, other in zip([*ours, "nothing"], [*theirs, "nothing"]) if own != other)
    return next(differences, "")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wavesmith", type=Path)
    parser.add_argument("llvm", type=Path, help="the folder of LLVM's tools")
    parser.add_argument("work", type=Path, help="a folder for temporary files")
    parser.add_argument("tests", type=Path, nargs="+")
    options = parser.parse_args()
    texts = {test: test.read_text(errors="replace") for test in options.tests}
    lines = sorted({(test, flags) for test in texts for flags in commands(test, options.work)})
    lines = [(test, flags) for test, flags in lines if SHADER.search(texts[test]) or "amdpal" in "".join(flags)]
    with ThreadPoolExecutor(2) as pool:
        verdicts = list(pool.map(lambda line: compare(options.llvm / "llc", options.wavesmith, *line), lines))
    for (test, flags), difference in zip(lines, verdicts):
        if difference:
            print(f"{test.name} {' '.join(flags)}: {difference}")
    agreed, compared = verdicts.count(""), len(verdicts) - verdicts.count(None)
    print(f"shader-settings: {agreed} of {compared} RUN lines give llc's settings")
    return int(agreed < compared)


if __name__ == "__main__":
    sys.exit(main())
