"""Runs unchanged programs under `wavesmith exec`, on AMD's and LLVM's real runtimes. `cargo judges` starts it."""

import argparse
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import bugs
import opencl
import own
import shipped
from running import Result, Settings, summarise


@dataclass
class Suite:
    run: Callable[[Settings], list[Result]]
    processors: str
    is_in_sample: bool = True
    least_share: float = 1.0
    # Every warning on our own code is an error.
    checks: str = "all=error"


SUITES = {
    "hip": Suite(own.hip, "gfx90a gfx942 gfx1100 gfx1201"),
    "bugs": Suite(bugs.bugs, "gfx942 gfx1100", checks=""),
    "host-calls": Suite(own.host_calls, "gfx90a gfx1201"),
    "tutorial": Suite(own.tutorial, ""),
    "builds": Suite(own.builds, "gfx942 gfx1201"),
    "openmp": Suite(own.openmp, "gfx90a gfx1100"),
    "tinygrad": Suite(own.tinygrad, "gfx942 gfx1100"),
    "hashcat": Suite(opencl.hashcat, "gfx1030 gfx90a gfx1100"),
    "clblast": Suite(opencl.clblast, "gfx1100 gfx90a"),
    # AMD's `vloada_half3` reads four halves, and one test's array ends after the third.
    "piglit": Suite(opencl.piglit, "gfx1100", checks="all=error,array-overrun=warn"),
    "rocrand": Suite(shipped.rocrand, "gfx1030 gfx90a", least_share=0.995, checks=""),
    "rocblas": Suite(shipped.rocblas, "gfx1100 gfx90a", is_in_sample=False, least_share=0.995, checks=""),
    "llama": Suite(shipped.llama, "gfx1100 gfx90a", is_in_sample=False, least_share=0.995, checks=""),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ["wavesmith", "packages", "material", "work"]:
        parser.add_argument(name, type=lambda path: Path(path).absolute())
    parser.add_argument("--program", action="append", choices=SUITES)
    parser.add_argument("--mcpu", action="append")
    parser.add_argument("--filter", default="")
    parser.add_argument("--sample", action="store_true")
    given = parser.parse_args()
    passed = True
    for name in given.program or [name for name, suite in SUITES.items() if suite.is_in_sample or not given.sample]:
        suite = SUITES[name]
        processors = given.mcpu or suite.processors.split()
        os.environ["WAVESMITH_CHECKS"] = suite.checks
        paths = given.wavesmith, given.packages, given.material, given.work
        results = suite.run(Settings(*paths, processors, given.sample, given.filter))
        passed &= summarise(name, results, given.work / f"{name}.log", suite.least_share, given.sample)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
