#!/usr/bin/env python3
"""Judge the Triton backend: aiter, Liger Kernel and fla run on it from their own wrappers, and must agree with PyTorch.

Each case runs twice, compiled by Wavesmith and by Triton's own LLVM, with an empty cache. The CPU time of all calls of
`triton.compile` is compared. A warning of the checks on Wavesmith's code is a failure. Needs micromamba, to make an
environment under CORPUS/packages.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from build_ai import FRONT_ENDS, install

PROCESSORS = ["gfx942", "gfx950", "gfx1100", "gfx1201"]
COMPILERS = ["wavesmith", "llvm"]
# How many times shorter the compile time of the whole set must be.
TARGET_RATIO = 1.7


def run_cases(python: Path, package: Path, cpu: str, compiler: str, cases: list[str]) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        results = Path(folder) / "results.json"
        variables = {
            "PYTHONPATH": os.pathsep.join([str(package), str(Path(__file__).resolve().parent)]),
            "TRITON_CACHE_DIR": folder,
            "TRITON_DEFAULT_BACKEND": "wavesmith",
            "WAVESMITH_MCPU": cpu,
            "WAVESMITH_TRITON_COMPILER": compiler,
            # PyTorch's idle threads would spin, and count as compile time.
            "OMP_NUM_THREADS": "1",
        }
        subprocess.run([python, "-m", "ai.triton_judge", results, *cases], env=os.environ | variables, check=True)
        return json.loads(results.read_text())


def judge(python: Path, package: Path, args: argparse.Namespace) -> bool:
    passed, totals = True, dict.fromkeys(args.compiler, 0.0)
    for cpu in args.mcpu:
        # A busy machine stretches CPU time too, so the two compilers run side by side.
        with ThreadPoolExecutor() as pool:
            runs = {name: pool.submit(run_cases, python, package, cpu, name, args.case) for name in args.compiler}
        for compiler, run in runs.items():
            results = run.result()
            failures = {name: result["failure"] for name, result in results.items() if result["failure"]}
            kernels, seconds = (sum(result[key] for result in results.values()) for key in ("kernels", "seconds"))
            for name, failure in failures.items():
                print(f"FAIL {cpu} {compiler} {name}: {failure}")
            warned = {name: result["warnings"][0] for name, result in results.items() if result["warnings"]}
            for name, warning in warned.items():
                print(f"{'FAIL' if compiler == 'wavesmith' else 'note'} {cpu} {compiler} {name}: warning: {warning}")
            agreeing = f"{len(results) - len(failures)} of {len(results)} cases agree"
            print(f"{cpu} {compiler}: {agreeing}; {kernels} kernels compile in {seconds:.1f} s", flush=True)
            passed &= bool(results) and not failures and not (warned and compiler == "wavesmith")
            totals[compiler] += seconds
    if len(totals) == len(COMPILERS) and all(totals.values()):
        ratio = totals["llvm"] / totals["wavesmith"]
        print(
            f"compile time: {totals['llvm']:.1f} s with LLVM, {totals['wavesmith']:.1f} s with Wavesmith: {ratio:.2f} times"
        )
        if args.mcpu == PROCESSORS and not args.case and ratio < TARGET_RATIO:
            print(f"FAIL the target is {TARGET_RATIO} times")
            passed = False
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, metavar="CORPUS")
    parser.add_argument(
        "package", type=Path, metavar="PACKAGE", help="Wavesmith's wheel, or a folder that it is installed in"
    )
    parser.add_argument("--mcpu", nargs="+", default=PROCESSORS)
    parser.add_argument("--compiler", nargs="+", choices=COMPILERS, default=COMPILERS)
    parser.add_argument("--case", nargs="+", default=[], metavar="NAME", help="default: all")
    args = parser.parse_args()
    python = install(FRONT_ENDS["triton-ai"], args.corpus.resolve() / "packages/triton-ai-environment")
    if args.package.is_dir():
        return not judge(python, args.package.resolve(), args)
    with tempfile.TemporaryDirectory() as folder:
        # The new environment sees PyTorch, Triton and the libraries of the set's own.
        subprocess.run([python, "-m", "venv", "--system-site-packages", folder], check=True)
        fresh = Path(folder) / "bin/python"
        subprocess.run([fresh, "-m", "pip", "install", "--quiet", "--no-index", args.package], check=True)
        return not judge(fresh, Path(folder), args)


if __name__ == "__main__":
    sys.exit(main())
