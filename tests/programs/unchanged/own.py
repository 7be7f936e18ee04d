"""Our own HIP, OpenMP and tinygrad programs, and builds as users set them up."""

import re
import shutil
from pathlib import Path

from packages import Tree, hip_root, tinygrad_python
from running import Command, Result, Settings, Verdict, in_parallel, judged, run

HERE = Path(__file__).parent
BUILD_SECONDS = 300


def directives(source: Path, name: str) -> list[str]:
    """The values of the comments such as `// Output: text`."""
    return re.findall(f"^// {name}: (.*)", source.read_text(), re.MULTILINE)


def build(name: str, commands: list[Command], environment: dict[str, str]) -> list[Result]:
    """Runs the commands of a build, and gives the result of the first that fails."""
    for command in commands:
        status, output = run(command, environment, seconds=BUILD_SECONDS)
        if status != 0:
            return [Result(f"building {name}", Verdict.FAIL, output)]
    return []


def check(name: str, command: Command, source: Path) -> Result:
    """Runs a program, which must give the status and the output that its source states."""
    status, output = run(command)
    expected = int(next(iter(directives(source, "Status")), 0))
    is_right = status == expected and all(text in output for text in directives(source, "Output"))
    # Nothing of ours may warn, and a program that ends in time has not hung.
    return judged(name, status or 0, output, is_right and "wavesmith: warning" not in output)


def hip_environment(settings: Settings) -> dict[str, str]:
    root = hip_root(settings)
    # conda-forge's HIP needs its own, newer C++ library.
    return {"ROCM_PATH": str(root), "LDFLAGS": f"-L{root}/lib"}


def hip(settings: Settings) -> list[Result]:
    environment = hip_environment(settings)

    def test(name: str) -> list[Result]:
        source, program = HERE / "hip" / name, settings.work / Path(name).stem
        flags = [f"--offload-arch={','.join(settings.processors)}", "-g", environment["LDFLAGS"]]
        command: Command = [settings.wavesmith, "hipcc", source, "-o", program, *flags, *directives(source, "Flags")]
        return build(name, [command], environment) or [
            check(f"{name} on {cpu}", [*settings.exec(cpu), program], source) for cpu in settings.processors
        ]

    return in_parallel(test, settings.chosen(sorted(path.name for path in (HERE / "hip").glob("*.hip"))))


def builds(settings: Settings) -> list[Result]:
    """A project of several files with -fgpu-rdc: by hand through a link named hipcc, and by CMake."""
    environment, project, folder = hip_environment(settings), HERE / "project", settings.work / "project"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for name in ["hipcc", "wavesmith-hip"]:
        (folder / name).symlink_to(settings.wavesmith)
    hipcc: Command = [folder / "hipcc", "-fgpu-rdc", *(f"--offload-arch={cpu}" for cpu in settings.processors)]
    by_hand: list[Command] = [
        [*hipcc, "-c", "-MMD", "-DSTEP=3", project / "library.cu", "-o", folder / "library.o"],
        ["grep", "library.h", folder / "library.d"],
        ["ar", "rc", folder / "libsteps.a", folder / "library.o"],
        [
            *hipcc,
            "-ffast-math",
            project / "main.hip",
            f"-L{folder}",
            "-lsteps",
            environment["LDFLAGS"],
            "-o",
            folder / "main",
        ],
    ]
    # CMake takes HIP's package files from the installation, and only Debian's has them.
    tree = Tree(
        settings, ["libamdhip64-dev", "clang-19", "libclang-rt-19-dev", "rocm-device-libs-17", "cmake", "make", "g++"]
    )
    options = [f"-DCMAKE_HIP_COMPILER={folder}/wavesmith-hip", "-DCMAKE_HIP_ARCHITECTURES=gfx90a;gfx1100"]
    by_cmake = [
        tree.command("cmake", "-S", project, "-B", folder / "cmake", *options),
        tree.command("cmake", "--build", folder / "cmake"),
    ]
    source = project / "main.hip"
    results = build("by hand", by_hand, environment) or [
        check(f"by hand on {cpu}", [*settings.exec(cpu), folder / "main"], source) for cpu in settings.processors
    ]
    program = tree.command(*settings.exec("gfx1100"), folder / "cmake/main")
    return results + (build("by CMake", by_cmake, {}) or [check("by CMake", program, source)])


def host_calls(settings: Settings) -> list[Result]:
    """printf, assert and malloc from the device libraries, under `run` and on the GPU path."""
    environment = hip_environment(settings)
    cases = [
        ("printf.hip", "_Z5greetv --grid 3", 0, directives(HERE / "hip/printf.hip", "Output")[0]),
        ("printf.hip", "_Z13count_lengthsPi --grid 9000 --block 1 out:u32:1", 0, "\n9000\n"),
        ("assert.hip", "_Z13require_belowj --grid 8 u32:7", 1, "assertion `threadIdx.x < limit' failed"),
        ("malloc.hip", "_Z13make_and_freePPiS_ --grid 512 --block 128 out:u64:512 out:u32:1", 0, "\n512\n"),
    ]

    def test(processor: str) -> list[Result]:
        results = []
        for name, arguments, expected, text in cases:
            command: Command = [settings.wavesmith, "run", HERE / "hip" / name, "--kernel", *arguments.split()]
            for device, line in [
                ("emulator", [*command, "--mcpu", processor]),
                ("gpu", [*settings.exec(processor), *command]),
            ]:
                status, output = run([*line, "--device", device], environment)
                is_right = status == expected and text in output
                results.append(judged(f"{name} on {device} {processor}", status or 0, output, is_right))
        return results

    return in_parallel(test, settings.processors)


def tutorial(settings: Settings) -> list[Result]:
    """The HIP program of the tutorial gives each line that the tutorial shows."""
    environment, root, program = hip_environment(settings), HERE.parents[2], settings.work / "overrun"
    shown = (root / "docs/tutorial.md").read_text().split("wavesmith exec ./overrun\n")[1].split("```")[0]
    flags = ["--offload-arch=gfx1100", "-g", root / "examples/overrun.hip", "-o", program, environment["LDFLAGS"]]
    if failures := build("overrun.hip", [[settings.wavesmith, "hipcc", *map(str, flags)]], environment):
        return failures
    status, output = run([settings.wavesmith, "exec", program])
    is_right = status == 1 and all(part.strip() in output for part in re.split(r"\n|\.\.\.", shown))
    return [judged("overrun.hip", status, output, is_right)]


def openmp(settings: Settings) -> list[Result]:
    """LLVM 19 compiles the program and gives its runtime."""
    tree = Tree(settings, ["clang-19", "clang-tools-19", "lld-19", "libomp-19-dev"])
    source, libraries = HERE / "offload.c", "/usr/lib/llvm-19/lib"

    def test(processor: str) -> list[Result]:
        program = settings.work / f"offload-{processor}"
        flags = f"-O2 -fopenmp --offload-arch={processor} -nogpulib -L{libraries} -lomptarget.devicertl".split()
        variables = [f"LD_LIBRARY_PATH={libraries}", "OMP_TARGET_OFFLOAD=mandatory"]
        return build(source.name, [tree.command("clang-19", source, "-o", program, *flags)], {}) or [
            check(f"{source.name} on {processor}", tree.command(*variables, *settings.exec(processor), program), source)
        ]

    return in_parallel(test, settings.processors)


def tinygrad(settings: Settings) -> list[Result]:
    """tinygrad writes HIP source, and compiles it through comgr."""
    python, root = tinygrad_python(settings), hip_root(settings)
    environment = {"DEV": "HIP", "CACHELEVEL": "0", "ROCM_PATH": str(root), "LD_LIBRARY_PATH": f"{root}/lib"}

    def test(processor: str) -> list[Result]:
        status, output = run([*settings.exec(processor), python, HERE / "models.py"], environment)
        return [judged(f"models on {processor}", status, output, status == 0 and output.count("agrees on HIP") == 3)]

    return in_parallel(test, settings.processors)
