#!/usr/bin/env python3
"""Compile real OpenCL and HIP kernels from Debian 12 packages to LLVM IR, device libraries linked in.

Needs clang-22, rocm-device-libs, libstdc++'s headers and 2 GB of disk; takes about 4 minutes. Writes
OUT_DIR/<set>/<name>.ll, and the source that was compiled under OUT_DIR/src/<set>/; OUT_DIR/<set>/complete
marks a finished set. Debian's libraries end at gfx90a and gfx1036: for later processors micromamba
fetches conda-forge's, unless --device-libs names others.
"""

import argparse
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from os import chdir, cpu_count
from pathlib import Path
from shutil import which

CLANG = "/usr/lib/llvm-22/bin/clang"
OPT = "/usr/lib/llvm-22/bin/opt"
PROCESSORS_WITHOUT_IMAGES = ("gfx942", "gfx950", "gfx1250", "gfx1251")
DEBIAN_LIBS = Path("/usr/lib/x86_64-linux-gnu/amdgcn/bitcode")


@dataclass
class Clang:
    """The flags with which clang 22 uses the older device libraries."""

    cpu: str = "gfx900"
    libraries: Path = DEBIAN_LIBS
    is_unoptimised: bool = False
    asks_for_wave64: bool = False
    has_debug_info: bool = False

    def is_rdna(self) -> bool:
        return len(self.cpu) > len("gfx900")

    def wave_size(self) -> int:
        return 32 if self.is_rdna() and not self.asks_for_wave64 else 64

    def link(self, names: str) -> list[str]:
        option = ["-Xclang", "-mlink-builtin-bitcode", "-Xclang"]
        paths = [self.libraries / f"{name}.bc" for name in names.split()]
        return [word for path in paths if path.exists() for word in (*option, str(path))]

    def bare(self, language: str) -> list[str]:
        """Version 5.2.3 of the libraries has no code object v6."""
        common = [CLANG, *["-O2", "-emit-llvm", "-S", "-w", "-mcode-object-version=5"]]
        common += ["-Xclang", "-disable-llvm-passes"] if self.is_unoptimised else []
        common += ["-mwavefrontsize64"] if self.asks_for_wave64 else []
        common += ["-g"] if self.has_debug_info else []
        if language == "hip":
            return common + f"""-x hip --offload-arch={self.cpu} --cuda-device-only -std=c++17 -fuse-cuid=none
                --hip-version=5.2.0 -Wno-missing-template-arg-list-after-template-kw""".split()
        opencl = "-x cl -cl-std=CL1.2 -Wno-incompatible-pointer-types" if language == "cl" else ""
        return common + f"--target=amdgcn-amd-amdhsa -mcpu={self.cpu} {opencl}".split()

    def linked(self, language: str) -> list[str]:
        """clang 22 links neither oclc_daz_opt nor hip.bc, and only Debian's hip.bc has what __syncthreads needs."""
        extra = self.link("oclc_daz_opt_off") + (Clang().link("hip") if language == "hip" else [])
        extra += [f"-D__AMDGCN_WAVEFRONT_SIZE={self.wave_size()}"] if language == "hip" else []
        # Debian's rocPRIM takes every processor that it does not know for GCN.
        extra += ["-D__gfx1030__"] if language == "hip" and self.is_rdna() else []
        return [*self.bare(language), f"--rocm-device-lib-path={self.libraries}", *extra]

    def relink(self) -> list[str]:
        wave64 = "on" if self.wave_size() == 64 else "off"
        return [*self.bare("ir"), "-nogpulib", *self.link(f"""opencl ocml ockl oclc_daz_opt_off
            oclc_unsafe_math_off oclc_finite_only_off oclc_correctly_rounded_sqrt_off
            oclc_wavefrontsize64_{wave64} oclc_isa_version_{self.cpu[3:]} oclc_abi_version_500""")]


@dataclass
class Job:
    name: str
    source: str
    flags: list[str] = field(default_factory=list)
    language: str = "cl"


def package(name: str) -> Path:
    """Download and unpack a Debian binary package once; return its usr directory."""
    root = Path("packages")
    root.mkdir(exist_ok=True)
    if not (root / name).is_dir():
        subprocess.run(["apt-get", "-qq", "download", name], cwd=root, check=True)
        deb = max(root.glob(f"{name}_*.deb"))
        subprocess.run(["dpkg-deb", "-x", deb, root / f"{name}.tmp"], check=True)
        (root / f"{name}.tmp").rename(root / name)
    return root / name / "usr"


def device_libraries(cpu: str) -> Path:
    if (DEBIAN_LIBS / f"oclc_isa_version_{cpu[3:]}.bc").exists():
        return DEBIAN_LIBS
    root = Path("packages", "conda-rocm-device-libs").resolve()
    libraries = root / "lib/amdgcn/bitcode"
    if not libraries.is_dir():
        if not which("micromamba"):
            sys.exit(f"Debian's device libraries lack {cpu}: install micromamba, or give --device-libs")
        command = ["micromamba", "create", "-qy", "-c", "conda-forge", "--no-deps", "-p", str(root)]
        subprocess.run([*command, "rocm-device-libs=6.4.3"], check=True)
    version = libraries / f"oclc_isa_version_{cpu[3:]}.bc"
    if not version.exists():
        # No packaged libraries know gfx1250. All that they need of a processor is its number.
        number = int(cpu[3:-2]) * 1000 + int(cpu[-2], 16) * 100 + int(cpu[-1], 16)
        text = f"""target triple = "amdgcn-amd-amdhsa"
            @__oclc_ISA_version = linkonce_odr hidden local_unnamed_addr addrspace(4) constant i32 {number}"""
        command = ["clang-22", "--target=amdgcn-amd-amdhsa", "-nogpulib", "-xir", "-c", "-emit-llvm", "-", "-o"]
        subprocess.run([*command, version], input=text, text=True, check=True)
    return libraries


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace")


def defines(text: str) -> list[str]:
    return [f"-D{word}" for word in text.split()]


def piglit_jobs(folder: str, is_chosen: Callable[[int], bool]) -> Iterator[Job]:
    """The copied source keeps the /*! !*/ header with the expected values."""
    root = package("piglit") / "lib/x86_64-linux-gnu/piglit" / folder
    paths = sorted(path for path in root.rglob("*") if path.suffix in (".cl", ".program_test"))
    for path in (path for index, path in enumerate(paths) if is_chosen(index)):
        text = read(path)
        keys = "build_options|clc_version_min|program_source_file"
        config = dict(re.findall(rf"^\s*({keys})\s*:\s*([^#\n]*)", text, re.MULTILINE))
        flags = config.get("build_options", "").split()
        if config.get("clc_version_min", "").strip() == "20":
            flags.append("-cl-std=CL2.0")
        if program := config.get("program_source_file"):
            text = f"/*!\n{text}\n!*/\n{read(path.parent / program.strip())}"
        yield Job(path.stem, text, flags)


def darktable() -> Iterator[Job]:
    root = package("darktable") / "share/darktable/kernels"
    for path in sorted(root.glob("*.cl")):
        yield Job(path.stem, read(path), [f"-I{root}", "-DAMD=1", "-cl-fast-relaxed-math"])


HASHES = {
    "md5": "m00000_a3-optimized", "sha1": "m00100_a3-optimized", "sha256": "m01400_a3-pure",
    "descrypt": "m01500_a1-pure", "sha512": "m01700_a3-optimized", "bcrypt": "m03200-pure",
    "keccak": "m17400_a3-optimized", "aes": "m26401_a3-optimized",
}


def hashcat_root() -> Path:
    return package("hashcat-data") / "share/hashcat/OpenCL"


def hashcat_flags() -> list[str]:
    return defines("""KERNEL_STATIC INCLUDE_PATH=. XM2S(x)=#x M2S(x)=XM2S(x) VENDOR_ID=1
        DEVICE_TYPE=4 LOCAL_MEM_TYPE=1 CUDA_ARCH=0 HAS_VPERM=1 HAS_VADD3=1 HAS_VBFE=1 VECT_SIZE=1
        DGST_R0=0 DGST_R1=3 DGST_R2=2 DGST_R3=1 DGST_ELEM=4 ATTACK_EXEC=11 ATTACK_KERN=3
        ATTACK_MODE=3 FIXED_LOCAL_SIZE=8 _unroll""") + [f"-I{hashcat_root()}"]


def hashcat(kernels: dict[str, str]) -> Iterator[Job]:
    for name, stem in kernels.items():
        yield Job(name, read(hashcat_root() / f"{stem}.cl"), hashcat_flags())


def hashes() -> Iterator[Job]:
    """Kernels around hashcat's routines, in which work-item n hashes a message of n bytes."""
    for name, update, words in (("md5", "update_global", 4), ("sha256", "update_global_swap", 8)):
        parts = ["inc_vendor.h", "inc_types.h", "inc_platform.cl", "inc_common.cl", f"inc_hash_{name}.cl"]
        source = "".join(f'#include "{part}"\n' for part in parts) + f"""
kernel void digest(global const u32 *messages, int stride, global u32 *digests) {{
  int n = get_global_id(0);
  {name}_ctx_t context;
  {name}_init(&context);
  {name}_{update}(&context, messages + n * stride, n);
  {name}_final(&context);
  for (int word = 0; word < {words}; word++) digests[n * {words} + word] = context.h[word];
}}
"""
        yield Job(name, source, hashcat_flags())


def clblast() -> Iterator[Job]:
    """The library holds its OpenCL sources as plain C strings, one per routine."""
    library = max(package("libclblast1").glob("lib/*/libclblast.so.1.*"))
    texts = [s.decode() for s in library.read_bytes().split(b"\0") if b"\n#define " in s
             or b"\n  #define " in s or b"\n__kernel" in s]

    def find(word: str) -> str:
        return min((text for text in texts if word in text), key=len)

    gemm = "MWG=64 NWG=64 KWG=32 MDIMC=8 NDIMC=8 MDIMA=8 NDIMB=8 KWI=2 VWM=4 VWN=4 SA=1 SB=1"
    routines = {
        "axpy": (["void Xaxpy("], "WGS=256 WPT=2 VW=2"),
        "dot": (["void Xdot("], "WGS1=256 WGS2=64"),
        "amax": (["void Xamax("], "WGS1=256 WGS2=64"),
        "gemv": (["void Xgemv("], "WGS1=128 WPT1=2 WGS2=64 WPT2=2 VW2=2 WGS3=32 WPT3=8 VW3=4"),
        "transpose": (["void TransposeMatrixFast("], "TRA_DIM=8 TRA_WPT=4 TRA_PAD=1"),
        "gemm": (["void GlobalToLocalA(", "void XgemmBody("], gemm),
        "gemm_direct": (["void XgemmDirectNN("], "WGD=32 KWID=2 VWMD=2 VWND=2"),
    }
    for name, (words, tuning) in routines.items():
        source = "\n".join(find(word) for word in ["#define PRECISION 32", *words])
        for prefix, bits in {"h": 16, "s": 32, "d": 64, "z": 6464}.items():
            yield Job(prefix + name, source, defines(f"PRECISION={bits} USE_CL_MAD=1 {tuning}"))


def pocl() -> Iterator[Job]:
    root = package("pocl-tests") / "share/pocl-tests"
    flags = defines("""_CL_NOINLINE=__attribute__((noinline)) __IF_INT64(x)=x __IF_FP64(x)=x
        _CL_OVERLOADABLE=__attribute__((overloadable)) VECTOR_SIZE_I=1 VECTOR_SIZE_J=1
        VECTOR_SIZE_K=1 UNROLL_SIZE_I=1 UNROLL_SIZE_J=1 UNROLL_SIZE_K=1 TILE_SIZE_I=1
        TILE_SIZE_J=1 TILE_SIZE_K=1 GROUP_SIZE_I=4 GROUP_SIZE_J=4 GROUP_SIZE_K=4""")
    tests = """fmin_fmax_fma frexp_modf halfs image_query_funcs length_distance
        local_struct_array printf printf_vectors sampler_address_clamp short16 ucharn rotate"""
    paths = [root / f"tests/kernel/test_{name}.cl" for name in tests.split()]
    for pattern in ("examples/*/*.cl", "tests/workgroup/*.cl", "tests/regression/*.cl"):
        paths += sorted(root.glob(pattern))
    for path in paths:
        version = ["-cl-std=CL2.0"] if path.stem == "ImageFilter2D" else []
        yield Job(path.stem, read(path), [*flags, *version, f"-I{path.parent}"])


# HIP 5.2 headers use two builtins that clang 22 no longer has, and a macro for the wave size.
HIP_PRELUDE = """#define __llvm_amdgcn_rcp_f16(x) __builtin_amdgcn_rcph(x)
#define __llvm_amdgcn_rcp_2f16(x) (_Float16_2{1, 1} / static_cast<__half2_raw>(x).data)
#include <hip/hip_runtime.h>
"""


def hip_job(name: str, library: str, body: str) -> Job:
    hip = package("libamdhip64-dev")
    flags = [f"--rocm-path={hip}", f"-I{hip}/include", f"-I{package(library)}/include"]
    return Job(name, HIP_PRELUDE + body, flags, "hip")


def rocprim() -> Iterator[Job]:
    """Each host call instantiates the library's own device kernels."""
    calls = {
        "reduce": "reduce(t, s, a, b, n)",
        "scan": "inclusive_scan(t, s, a, b, n, rocprim::plus<T>())",
        "radix_sort": "radix_sort_pairs(t, s, a, b, c, c + n, n)",
        "merge_sort": "merge_sort(t, s, a, b, n)",
        "unique": "unique(t, s, a, b, c, n)",
        "reduce_by_key": "reduce_by_key(t, s, c, a, n, c + n, b, c + 2 * n)",
        "histogram": "histogram_even(t, s, a, n, c, 257, T(0), T(100))",
    }
    for name, call in calls.items():
        for element in ("short", "double"):
            yield hip_job(f"{name}_{element}", "librocprim-dev", f"""#include <rocprim/rocprim.hpp>
using T = {element};
void run(void *t, size_t &s, T *a, T *b, int *c, unsigned n) {{ rocprim::{call}; }}
""")


def rocrand() -> Iterator[Job]:
    for engine in ("philox4x32_10", "mrg32k3a", "xorwow"):
        yield hip_job(engine, "librocrand-dev", f"""#include <rocrand/rocrand_kernel.h>
__global__ void draw(double *out, unsigned long long seed, double lambda) {{
  unsigned id = blockIdx.x * blockDim.x + threadIdx.x;
  rocrand_state_{engine} s;
  rocrand_init(seed, id, 0, &s);
  out[id] = rocrand_normal_double(&s);
  out[id] += rocrand_log_normal(&s, 1.0f, 2.0f);
  out[id] += rocrand_poisson(&s, lambda);
}}
""")


SETS: dict[str, Callable[[], Iterator[Job]]] = {
    "piglit": lambda: piglit_jobs("tests/cl/program/execute", lambda _: True),
    "piglit-gen": lambda: piglit_jobs("generated_tests/cl", lambda index: index % 3 == 0),
    "piglit-gen-rest": lambda: piglit_jobs("generated_tests/cl", lambda index: index % 3 != 0),
    "darktable": darktable,
    "hashcat": lambda: hashcat(HASHES),
    "hashes": hashes,
    "clblast": clblast,
    "pocl": pocl,
    "rocprim": rocprim,
    "rocrand": rocrand,
}


def succeeds(command: list[str], output: Path) -> bool:
    result = subprocess.run([*command, "-o", str(output)], capture_output=True, text=True, timeout=300, check=False)
    if result.returncode:
        print(f"FAILED {output}\n{result.stderr[:1000]}", file=sys.stderr)
    return result.returncode == 0


def drop_image_kernels(output: Path) -> bool:
    """Keep the kernels that take only buffers, or remove the module if it has none."""
    text = read(output)
    with_images = set(re.findall(r'^(!\d+) = .*!"image\dd_t"', text, re.MULTILINE))
    kernels = re.findall(r"^define .*amdgpu_kernel void @(\w+).* !kernel_arg_base_type (!\d+)", text, re.MULTILINE)
    kept = ",".join(name for name, types in kernels if types not in with_images)
    if not kept:
        output.unlink()
        return True
    passes = ["-passes=internalize,globaldce", f"-internalize-public-api-list={kept}"]
    return succeeds([OPT, "-S", *passes, str(output)], output)


def build(clang: Clang, set_name: str, job: Job) -> bool:
    source = Path("src", set_name, f"{job.name}.{job.language}")
    output = Path(set_name, f"{job.name}.ll")
    for path in (source, output):
        path.parent.mkdir(parents=True, exist_ok=True)
    source.write_text(job.source, encoding="utf-8")
    if not succeeds([*clang.linked(job.language), *job.flags, str(source)], output):
        return False
    if set_name == "darktable" and clang.cpu in PROCESSORS_WITHOUT_IMAGES:
        return drop_image_kernels(output)
    if not re.search(r"@(printf|__printf_alloc)\(", read(output)):
        return True
    # The libraries' printf is a stub, or is lowered only after they are linked: lower first, link afterwards.
    lowered = succeeds([*clang.bare(job.language), "-nogpulib", *job.flags, str(source)], output)
    if lowered and clang.is_unoptimised:
        lowered = succeeds([OPT, "-S", "-passes=amdgpu-printf-runtime-binding", str(output)], output)
    return lowered and succeeds([*clang.relink(), str(output)], output)


def main(sets: dict[str, Callable[[], Iterator[Job]]]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out_dir", type=Path, metavar="OUT_DIR")
    parser.add_argument("--set", action="append", choices=sets, dest="sets", help="default: all")
    parser.add_argument("--mcpu", default="gfx900")
    parser.add_argument("--wave64", action="store_true", help="where the processor's default is wave32")
    parser.add_argument("--device-libs", type=Path, metavar="DIR")
    parser.add_argument("--packages", type=Path, metavar="DIR", help="share downloads with other corpora")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="build only every Nth module, by name")
    parser.add_argument("--unoptimised", action="store_true", help="leave out LLVM's passes")
    parser.add_argument("--debug", action="store_true", help="with debug information")
    args = parser.parse_args()
    libraries = args.device_libs and args.device_libs.resolve()
    args.out_dir.mkdir(parents=True, exist_ok=True)
    if args.packages:
        args.packages.mkdir(parents=True, exist_ok=True)
        if not (args.out_dir / "packages").exists():
            (args.out_dir / "packages").symlink_to(args.packages.resolve())
    chdir(args.out_dir)  # Relative paths keep the IR the same wherever OUT_DIR is.
    clang = Clang(args.mcpu, libraries or device_libraries(args.mcpu), args.unoptimised, args.wave64, args.debug)
    failures = 0
    for name in args.sets or sets:
        jobs = sorted(sets[name](), key=lambda job: job.name)[:: args.every]
        with ThreadPoolExecutor(cpu_count()) as pool:
            results = list(pool.map(partial(build, clang, name), jobs))
        failures += results.count(False)
        if results and all(results):
            Path(name, "complete").touch()
        print(f"{name}: {sum(results)} of {len(results)} modules", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(SETS))
