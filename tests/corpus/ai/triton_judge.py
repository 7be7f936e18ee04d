"""Runs the cases of `triton_references` on the Triton backend that the environment chooses, for `judge_triton.py`.

The arguments are the file for the results, which are JSON, and the names of the cases if not all are to run.
"""

import json
import os
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import triton

import wavesmith
from ai.triton_cases import cases
from ai.triton_references import Pairs, references
from ai.triton_stubs import stub_libraries

# An element may be off by this share of its size and of the typical size. Integers must be equal.
TOLERANCES = {torch.float32: 1e-4, torch.float16: 1e-2, torch.bfloat16: 4e-2}


def disagreement(result: Any, expected: Any) -> str | None:
    if result.shape != expected.shape:
        return f"the shape is {list(result.shape)}, not {list(expected.shape)}"
    sizes = expected.double().abs()
    limits = TOLERANCES.get(result.dtype, 0) * (sizes + sizes.square().mean().sqrt())
    errors = (result.double() - expected).abs()
    wrong = int((~(errors <= limits)).sum())
    return f"{wrong} of {result.numel()} elements differ, by up to {errors.max():.3g}" if wrong else None


def failure(case: Callable[[], Pairs]) -> str | None:
    torch.manual_seed(0)
    try:
        found = [disagreement(result, expected) for result, expected in case()]
    except wavesmith.Error as error:
        return str(error)
    return "; ".join(f"result {index}: {text}" for index, text in enumerate(found) if text) or None


def time_compilations(seconds: list[float]) -> None:
    """From now on, adds the CPU time of each call of `triton.compile` to the list."""
    compiler: Any = triton.compiler
    untimed = compiler.compile

    def timed(*arguments: Any, **options: Any) -> Any:
        start = time.process_time()
        kernel = untimed(*arguments, **options)
        seconds.append(time.process_time() - start)
        return kernel

    compiler.compile = timed


def main() -> None:
    output, *names = sys.argv[1:]
    cpu = os.environ["WAVESMITH_MCPU"]
    assert references(cpu).keys() == cases(cpu).keys(), "every case of the set has a reference"
    seconds: list[float] = []
    time_compilations(seconds)
    stub_libraries(cpu)
    results = {}
    for name, case in references(cpu).items():
        if name in names or not names:
            seconds.clear()
            with warnings.catch_warnings(record=True) as issued:
                warnings.simplefilter("ignore")
                warnings.simplefilter("always", wavesmith.CheckWarning)
                found = failure(case)
            texts = [str(each.message) for each in issued if each.category is wavesmith.CheckWarning]
            results[name] = {"failure": found, "warnings": texts, "kernels": len(seconds), "seconds": sum(seconds)}
    Path(output).write_text(json.dumps(results))


if __name__ == "__main__":
    main()
