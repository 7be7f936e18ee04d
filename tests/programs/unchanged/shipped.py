"""AMD's own test programs, with the code that AMD's compiler made or that was written by hand."""

import random
import re
import struct
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

from packages import Tree
from running import CASE_SECONDS, CHECK_ERROR, Command, Result, Settings, Verdict, in_parallel, judged, run

# Some records make no test, so this gives a little over 2,000.
ROCBLAS_RECORDS = 2150
ROCBLAS_SLICES = 4
# `rocblas_gtest.data` is a header and records. A record has the function's name, the category, and M, N and K.
ROCBLAS_HEADER_BYTES = 496
ROCBLAS_RECORD = struct.Struct("<64s64x64s152x3i124x")
ROCBLAS_MAX_SIZE = 200

LLAMA_MAX_SIZE = 600
LLAMA_BATCH = 100

STARTS_TEST = "[ RUN      ] "


def run_gtest(settings: Settings, command: Command, label: str) -> list[Result]:
    """Runs each test of a GoogleTest program. After one that is slow or that crashes, it goes on with the rest."""
    names, suite = [], ""
    for line in subprocess.check_output([*command, "--gtest_list_tests"], text=True, errors="replace").splitlines():
        if re.match(r"\S+\.( |$)", line):
            suite = line.split()[0]
        elif line.startswith("  ") and suite and "DISABLED_" not in suite + line:
            names.append(suite + line.split()[0])
    results: dict[str, Result] = {}
    while (left := [name for name in names if name not in results]) and not settings.is_out_of_time():
        with tempfile.NamedTemporaryFile("w") as flags:
            print(f"--gtest_filter={':'.join(left)}", file=flags, flush=True)
            status, output = run(
                [*command, f"--gtest_flagfile={flags.name}"],
                starts_case=lambda line: line.startswith(STARTS_TEST) and not settings.is_out_of_time(),
            )
        if STARTS_TEST not in output:
            return [*results.values(), judged(label, status, output, False)]
        for text in output.split(STARTS_TEST)[1:]:
            name, ending = text.split()[0], re.search(r"\[ +(OK|FAILED|SKIPPED) +\]", text)
            is_right = ending is not None and ending[1] == "OK" and CHECK_ERROR not in text
            results[name] = judged(f"{label}: {name}", 0 if ending else status, text, is_right)
            if ending and ending[1] == "SKIPPED":
                results[name].verdict = Verdict.SKIPPED
            # A process reports each place only once, so a later test could meet it unseen.
            if CHECK_ERROR in text:
                break
    return [results.get(name, Result(f"{label}: {name}", Verdict.SLOW)) for name in names]


def rocrand(settings: Settings) -> list[Result]:
    tree = Tree(settings, ["librocrand1-tests"])
    folder = Path("usr/libexec/rocm/librocrand1-tests")
    programs = sorted(path.name for path in (tree.root / folder).iterdir())
    programs = settings.chosen(["test_rocrand_kernel_xorwow"] if settings.is_sample else programs)

    def test(numbered: tuple[int, str]) -> list[Result]:
        index, program = numbered
        processor = settings.processors[index % len(settings.processors)]
        command = tree.command(*settings.exec(processor), "/" / folder / program)
        return run_gtest(settings.with_share_of_time(len(programs) - index), command, f"{program} on {processor}")

    return in_parallel(test, enumerate(programs))


def rocblas_records(data: bytes, settings: Settings) -> list[bytes]:
    """Small and quick cases, taken from each function in turn."""
    offsets = defaultdict(list)
    for index, (function, category, *sizes) in enumerate(ROCBLAS_RECORD.iter_unpack(data[ROCBLAS_HEADER_BYTES:])):
        if category.startswith((b"quick\0", b"pre_checkin\0")) and 0 < min(sizes) and max(sizes) <= ROCBLAS_MAX_SIZE:
            offsets[function.split(b"\0")[0].decode()].append(ROCBLAS_HEADER_BYTES + index * ROCBLAS_RECORD.size)
    chosen: list[tuple[int, int]] = []
    for function in settings.chosen(offsets):
        chosen += enumerate(random.Random(function).sample(offsets[function], min(len(offsets[function]), 100)))
    return [data[offset : offset + ROCBLAS_RECORD.size] for _, offset in sorted(chosen)[:ROCBLAS_RECORDS]]


def rocblas(settings: Settings) -> list[Result]:
    tree = Tree(settings, ["librocblas0-tests"])
    data = next((tree.root / "usr/share/rocblas").glob("*/test/rocblas_gtest.data")).read_bytes()
    header, records = data[:ROCBLAS_HEADER_BYTES], rocblas_records(data, settings)

    def test(index: int) -> list[Result]:
        processor = settings.processors[index % len(settings.processors)]
        sample = settings.work / f"rocblas-{index}.data"
        sample.write_bytes(header + b"".join(records[index::ROCBLAS_SLICES]))
        program = "/usr/libexec/rocm/librocblas0-tests/rocblas-test"
        return run_gtest(settings, tree.command(*settings.exec(processor), program, "--data", sample), processor)

    return in_parallel(test, range(ROCBLAS_SLICES))


def llama_cases(settings: Settings, command: Command) -> list[str]:
    """A slice of each operation's small cases that the backend supports, in the order in which they run."""
    _, listing = run([*command, "support"], seconds=10 * CASE_SECONDS)
    cases = list(dict.fromkeys(re.findall(r"^  (\w+\(.*\)): SUPPORTED", listing, re.MULTILINE)))
    by_operation = defaultdict(list)
    for case in settings.chosen(cases):
        if all(int(size) <= LLAMA_MAX_SIZE for size in re.findall(r"[=\[,](\d+)[,\])]", case)):
            by_operation[case.split("(")[0]].append(case)
    chosen = set()
    for operation, own in by_operation.items():
        chosen |= set(random.Random(operation).sample(own, min(len(own), 4 + len(own) // 50)))
    return [case for case in cases if case in chosen]


def llama(settings: Settings) -> list[Result]:
    """llama.cpp's operations on its HIP backend, which its own test holds against the CPU's."""
    tree = Tree(settings, ["llama.cpp-tests", "libggml0-backend-hip"], "sid")
    program = "/usr/libexec/x86_64-linux-gnu/llama.cpp-tests/test-backend-ops"

    def test(processor: str) -> list[Result]:
        command = tree.command(*settings.exec(processor), "stdbuf", "-oL", program, "-b", "ROCm0")
        left, results = llama_cases(settings, command), []
        while left and not settings.is_out_of_time():
            batch = left[:LLAMA_BATCH]
            status, output = run([*command, "test", "-o", ",".join(batch)], starts_case=lambda line: "): " in line)
            # What a case prints comes before its own line.
            *endings, rest = re.split(r"  (\w+\(.*\)): (OK|FAIL|not supported).*\n", output)
            verdicts = {}
            for text, case, word in zip(endings[::3], endings[1::3], endings[2::3], strict=True):
                verdicts[case] = judged(f"{case} on {processor}", 0, text, word == "OK" and CHECK_ERROR not in text)
                if word == "not supported":
                    verdicts[case].verdict = Verdict.SKIPPED
                # A process reports each place only once, so a later case could meet it unseen.
                if CHECK_ERROR in text:
                    break
            else:
                for case in [case for case in batch if case not in verdicts][:1]:
                    verdicts[case] = judged(f"{case} on {processor}", status, rest, False)
            results += [verdicts[case] for case in left if case in verdicts]
            left = [case for case in left if case not in verdicts]
        return results + [Result(case, Verdict.SLOW) for case in left]

    return in_parallel(test, settings.processors)
