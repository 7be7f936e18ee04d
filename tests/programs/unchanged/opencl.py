"""Other projects' OpenCL programs on AMD's OpenCL runtime, whose kernels Wavesmith compiles while they run."""

import bz2
import gzip
import json
import re
import subprocess
import tempfile
from base64 import b32encode
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from packages import OPENCL, Tree
from running import CHECK_ERROR, SUITE_SECONDS, Result, Settings, Verdict, in_parallel, judged, run

DOUBTFUL = Path(__file__).parents[2] / "corpus/piglit-doubtful.txt"
HASHCAT_MODES = 110
HASHCAT_FLAGS = "-a 3 -n 1 -u 1 -T 64 --force --quiet --potfile-disable --hwmon-disable --backend-ignore-hip"
HASHCAT_FLAGS += " --logfile-disable --restore-disable"


def hashcat(settings: Settings) -> list[Result]:
    """Each mode runs its self-test, and then finds the password of its example hash."""
    tree = Tree(settings, [*OPENCL, "hashcat"])
    listing = subprocess.check_output(tree.command("hashcat", "--example-hashes", "--machine-readable"), text=True)
    examples: dict[str, dict[str, Any]] = json.loads(listing[listing.index("{") :], strict=False)
    # A slow hash iterates for thousands of rounds in its self-test.
    modes = [
        mode
        for mode, example in examples.items()
        if not example["slow_hash"] and example["self_test_enabled"] and example["example_hash_format"] == "plain"
        if re.fullmatch("[a-z]+", example["example_pass"])
    ]
    count = 2 if settings.is_sample else HASHCAT_MODES
    modes = settings.chosen(modes[index * len(modes) // count] for index in range(count))

    def crack(numbered: tuple[int, str]) -> list[Result]:
        index, mode = numbered
        example, processor = examples[mode], settings.processors[index % len(settings.processors)]
        name, password = f"mode {mode} on {processor}", example["example_pass"]
        if settings.is_out_of_time():
            return [Result(name, Verdict.SLOW)]
        # The optimised and the pure kernels take turns.
        kind = ["-O"] if index // len(settings.processors) % 2 == 0 and "optimized" in example["kernel_type"] else []
        flags = [*HASHCAT_FLAGS.split(), *kind, "-m", mode, f"--session={mode}"]
        # hashcat would otherwise take its kernels from an earlier run.
        with tempfile.TemporaryDirectory() as cache:
            command = [*settings.exec(processor), "hashcat", *flags, "--", example["example_hash"], f"?l{password[1:]}"]
            status, output = run(tree.command(f"XDG_CACHE_HOME={cache}", *command))
            # LLVM's linker leaves its name in a code object.
            kernels = [path.read_bytes() for path in Path(cache).rglob("*.kernel")]
            is_ours = bool(kernels) and not any(b"Linker: " in kernel for kernel in kernels)
        # The mode for one-time passwords prints what it finds in base 32.
        is_found = any(f":{text}\n" in output for text in [password, b32encode(password.encode()).decode()])
        is_right = is_ours and status == 0 and is_found and "self-test" not in output
        return [judged(name, status, output, is_right)]

    return in_parallel(crack, enumerate(modes))


def run_clblast(settings: Settings, tree: Tree, program: str, processor: str, compiler: str) -> list[Result]:
    """Runs a routine's test program, which goes through the precisions in turn."""
    if settings.is_out_of_time():
        return [Result(program, Verdict.SLOW)]
    command = tree.command(*settings.exec(processor, compiler), "stdbuf", "-oL", program, "-q")
    # A line of output has a mark for each of up to 64 cases.
    status, output = run(command, starts_case=lambda line: not settings.is_out_of_time())
    parts = re.split(r"\* Starting tests for the '(\w+)' routine", output)[1:]
    results = []
    for routine, text in zip(parts[::2], parts[1::2], strict=True):
        failed = re.findall(r"(\d+) test\(s\) failed", text)
        name = f"{routine} on {processor}"
        if "All tests skipped" in text:
            results.append(Result(name, Verdict.SKIPPED))
        else:
            results.append(judged(name, 0 if failed else status, text, failed == ["0"] and CHECK_ERROR not in text))
    return results or [judged(program, status, output, False)]


def clblast(settings: Settings) -> list[Result]:
    """CLBlast's tests. Its batched kernels read an array of halves as floats, and a check stops LLVM's code too."""
    tree = Tree(settings, [*OPENCL, "clblast-tests"])
    programs = sorted(path.name for path in (tree.root / "usr/bin").glob("clblast_test_x*"))
    programs = settings.chosen(["clblast_test_xaxpy", "clblast_test_xgemv"] if settings.is_sample else programs)

    def test(numbered: tuple[int, str]) -> list[Result]:
        index, program = numbered
        processor = settings.processors[index % len(settings.processors)]
        results = run_clblast(settings, tree, program, processor, "wavesmith")
        for ours in results:
            if ours.verdict == Verdict.FAIL and re.match(r"H\w+BATCHED", ours.name):
                theirs = run_clblast(settings, tree, program, processor, "llvm")
                if any(each.name == ours.name and CHECK_ERROR in each.output for each in theirs):
                    ours.verdict = Verdict.EXCUSED
        return results

    return in_parallel(test, enumerate(programs))


def run_piglit(settings: Settings, tree: Tree, compiler: str, tests: list[str]) -> dict[str, Result]:
    """Runs tests through piglit's own runner. A test passes only if no check has reported an error in it."""
    listing, folder = settings.work / "piglit-tests.txt", settings.work / f"piglit-{compiler}"
    listing.write_text("".join(f"{test}\n" for test in tests))
    flags = ["run", "cl", "--test-list", listing, "--timeout", "60", "-c", "-o", "-l", "dummy", folder]
    command = tree.command(*settings.exec(settings.processors[0], compiler), "piglit", *map(str, flags))
    run(command, seconds=SUITE_SECONDS)
    verdicts = {"pass": Verdict.PASS, "skip": Verdict.SKIPPED, "timeout": Verdict.SLOW}
    results = {}
    for name, test in json.loads(bz2.decompress((folder / "results.json.bz2").read_bytes()))["tests"].items():
        verdict = Verdict.FAIL if CHECK_ERROR in test["err"] else verdicts.get(test["result"], Verdict.FAIL)
        results[name] = Result(name, verdict, test["err"] + test["out"])
        for subtest, result in test.get("subtests", {}).items():
            if result == "pass":
                results[name].output += f"\npassed: {subtest}"
    return results


def piglit(settings: Settings) -> list[Result]:
    """piglit's program tests. A failure is excused if the test is listed as doubtful, or LLVM's code does no better."""
    tree = Tree(settings, [*OPENCL, "piglit"])
    profile = tree.root / "usr/lib/x86_64-linux-gnu/piglit/tests/cl.xml.gz"
    names = [test.attrib["name"] for test in ElementTree.fromstring(gzip.decompress(profile.read_bytes()))]
    names = settings.chosen(name for name in names if name.startswith("program@"))
    results = run_piglit(settings, tree, "wavesmith", names[::40] if settings.is_sample else names)
    doubtful = {line.split()[0] for line in DOUBTFUL.read_text().splitlines() if line[:1].isalpha()}
    for name, result in results.items():
        if result.verdict == Verdict.FAIL and name.split("@")[-1] in doubtful:
            result.verdict = Verdict.EXCUSED
    failed = [name for name, result in results.items() if result.verdict == Verdict.FAIL]

    def passed_parts(result: Result) -> set[str]:
        return set(re.findall("^passed: .*", result.output, re.MULTILINE))

    for name, theirs in run_piglit(settings, tree, "llvm", failed).items() if failed else []:
        if theirs.verdict == Verdict.FAIL and passed_parts(theirs) <= passed_parts(results[name]):
            results[name].verdict = Verdict.EXCUSED
    return list(results.values())
