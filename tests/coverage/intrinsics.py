"""Checks that Wavesmith compiles every intrinsic that llc compiles.

The list and the signatures come from LLVM's own TableGen files. Each intrinsic is called from a small kernel, with
several choices for its overloaded types and on several processors. A call counts if llc compiles it to
instructions that the processor has.
"""

import argparse
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from verdicts import Llc, refusal

Record = dict[str, Any]

GENERIC_PROCESSORS = ["gfx942"]
TARGET_PROCESSORS = ["gfx701", "gfx900", "gfx90a", "gfx950", "gfx1030", "gfx1100", "gfx1201"]
IMAGE_PROCESSORS = ["gfx900", "gfx1030", "gfx1201"]

# These are called from a shader with this calling convention, and all others from a kernel.
SHADERS = {
    r"amdgcn\.(cs\.chain|init\.whole)": "amdgpu_cs",
    r"amdgcn\.set\.inactive\.chain": "amdgpu_cs_chain",
    r"amdgcn\.(exp($|\.)|interp|lds\.(param|direct)|kill|wqm|ps\.live|live\.mask|init\.|reloc|s\.wait\.event"
    r"|ds\.(add|sub)\.gs|implicit\.buffer|pops|(soft|strict\.)wqm)": "amdgpu_ps",
}
# Only the compiler's own passes may make these.
INTERNAL = re.compile(r"amdgcn\.(if|else|if\.break|loop|end\.cf)$")
# These serve runtimes that no GPU has: Objective-C's, unwinders, and signed pointers. llc drops them, or calls those.
FOREIGN = re.compile(r"objc\.|seh\.|eh\.(return|sjlj|unwind)|localescape|protected\.field")
# Clusters and named barriers come with gfx1250.
GFX1250 = re.compile(r"amdgcn\.(.*cluster|s\.barrier\.(init|join|leave|signal\.var)|s\.get\.named)")
LEFT_OUT = [GFX1250, INTERNAL, FOREIGN]

FLOATS = {"f16": "half", "bf16": "bfloat", "f32": "float", "f64": "double"}
GLOBAL, LOCAL = "ptr addrspace(1)", "ptr addrspace(3)"
# Each row gives a type to every class of overload: integer, float, vector, pointer and any.
CLASSES = ["iAny", "fAny", "vAny", "pAny", "Any"]
GENERIC_CHOICES = [
    ["i32", "float", "<24 x i32>", GLOBAL, "i32"],
    ["i64", "double", "<4 x float>", "ptr", "double"],
    ["i16", "half", "<4 x i1>", "ptr addrspace(5)", "half"],
    ["<4 x i32>", "<4 x float>", "<4 x i32>", GLOBAL, "<4 x i32>"],
    ["i8", "bfloat", "<35 x i16>", LOCAL, "ptr"],
]
TARGET_CHOICES = [
    ["i32", "float", "<8 x i32>", GLOBAL, "i32"],
    ["i64", "double", "<2 x i32>", LOCAL, "float"],
    ["i16", "half", "<4 x half>", "ptr", "<2 x i32>"],
    ["i32", "float", "<3 x i32>", "ptr addrspace(4)", "<4 x i32>"],
]
# The overloaded types, in order, of the intrinsics that take only some combinations.
SPECIAL_CHOICES = {
    r"image\.bvh\.": ["i32, <3 x float>", "i64, <3 x half>"],
    r"swmmac\.f32.*f16": ["<8 x float>, <8 x E>, <16 x E>, i16"],
    r"swmmac\.b?f16": ["<8 x E>, <8 x E>, <16 x E>, i16"],
    r"swmmac\.f32": ["<8 x float>, <2 x i32>, <4 x i32>, i16"],
    r"swmmac\.i32": ["<8 x i32>, <2 x i32>, <4 x i32>, i16", "<8 x i32>, i32, <2 x i32>, i16"],
    r"wmma\.f32.*f16": ["<8 x float>, <16 x E>", "<8 x float>, <8 x E>"],
    r"wmma\.b?f16": ["<16 x E>, <16 x E>", "<8 x E>, <8 x E>"],
    r"wmma\.[fi]32": [f"<8 x A>, {ty}" for ty in ["<4 x i32>", "<2 x i32>", "i32"]],
    r"make\.buffer\.rsrc": ["ptr addrspace(8), ptr"],
    r"addrspacecast": [f"ptr, {LOCAL}"],
    r"global\.load\.tr\.b128": ["<8 x i16>"],
    r"ds\.read\.tr": ["<2 x i32>", "<3 x i32>", "<4 x half>"],
    r"(fptrunc|fpext)": ["half, float", "double, float", "<4 x half>, <4 x float>", "<4 x float>, <4 x half>"],
    r"vp\.(trunc|[sz]ext)": ["<4 x i16>, <4 x i32>", "<4 x i32>, <4 x i16>"],
    r"vp\.(fpto|ll?rint)": ["<4 x i32>, <4 x float>"],
    r"vp\.[su]itofp": ["<4 x float>, <4 x i32>"],
    r"vp\.ptrtoint": ["<4 x i64>, <4 x ptr>"],
    r"vp\.inttoptr": ["<4 x ptr>, <4 x i64>"],
    r"(gather|scatter)": [f"<4 x i32>, <4 x {GLOBAL}>"],
    # llc takes a byte for each element of a vector of i1 here, though they are packed in memory.
    r"(masked|vp)\.(load|store)$": [f"<24 x i32>, {GLOBAL}", "<4 x float>, ptr", f"<35 x i16>, {LOCAL}"],
    # llc checks these types less than LangRef and AMDGPUUsage do, and makes meaningless code of others.
    r"div\.scale": ["float", "double"],
    r"amdgcn\.load\.to\.lds": [GLOBAL, "ptr addrspace(7)"],
    r"convert\.from\.fp16": ["float", "double"],
    r"cttz\.elts": ["i32, <4 x i1>", "i64, <24 x i32>", "i8, <35 x i16>"],
    r"deinterleave2": ["<24 x i32>", "<4 x float>", "<4 x i1>"],
    r"histogram": [f"<4 x {GLOBAL}>, i32"],
    r"partial\.reduce": ["<2 x i32>, <8 x i32>", "<2 x float>, <8 x float>"],
}
# The first immediate argument, where 1 will not do. All further ones are 0.
FIRST_IMMEDIATES = {r"\.lds$": 4, r"barrier\.(signal|wait)": -1, r"ordered|buffer|prefetch|image\.atomic|(frame|return)address": 0}


def vector_parts(ty: str) -> tuple[int | None, str]:
    found = re.fullmatch(r"<(\d+) x (.*)>", ty)
    return (int(found[1]), found[2]) if found else (None, ty)


def vector_of(length: int | None, element: str) -> str:
    return element if length is None else f"<{length} x {element}>"


def fixed_type(record: Record) -> str:
    name = record["VT"]["def"]
    if name == "iPTR":
        return f"ptr addrspace({record['Sig'][1] if len(record['Sig']) > 1 else 0})"
    vector = re.fullmatch(r"v(\d+)(.*)", name)
    if vector:
        return vector_of(int(vector[1]), FLOATS.get(vector[2], vector[2]))
    return {**FLOATS, "MetadataVT": "metadata", "isVoid": "..."}.get(name, name)


@dataclass
class Intrinsic:
    name: str
    results: list[Record]
    parameters: list[Record]
    immediates: list[int]
    # The fixed types, by their codes in a signature.
    coded_types: dict[tuple[int, ...], str]

    def overloads(self) -> list[Record]:
        types = self.results + self.parameters
        return [ty for ty in types if ty["isAny"] or "LLVMVectorOfAnyPointersToElt" in ty["!superclasses"]]

    def processors(self) -> list[str]:
        if not self.name.startswith("amdgcn."):
            return GENERIC_PROCESSORS
        if ".interp.inreg." in self.name:
            # Before gfx11, llc picks another instruction that has the same name.
            return [name for name in TARGET_PROCESSORS if name.startswith(("gfx11", "gfx12"))]
        if ".image." in self.name:
            # Other dimensions differ from two only in the number of coordinates.
            return IMAGE_PROCESSORS if self.name.endswith(".2d") or "bvh" in self.name else IMAGE_PROCESSORS[1:2]
        return TARGET_PROCESSORS

    def choices(self) -> list[list[str]]:
        """The lists of types to try for the overloads."""
        special = next((rows for pattern, rows in SPECIAL_CHOICES.items() if re.search(pattern, self.name)), None)
        classes = [ty["VT"]["def"] for ty in self.overloads()]
        if special:
            element = "i16" if "bf16" in self.name else "half"
            accumulator = "i32" if "wmma.i32" in self.name else "float"
            rows = [row.replace("E", element).replace("A", accumulator).split(", ") for row in special]
            return [row for row in rows if len(row) == len(classes)]
        if ".image." in self.name:
            return [self.image_types(classes)]
        table = TARGET_CHOICES if self.name.startswith("amdgcn.") else GENERIC_CHOICES
        rows = [[row[CLASSES.index(name)] for name in classes] for row in table]
        return [row for index, row in enumerate(rows) if row not in rows[:index]]

    def image_types(self, classes: list[str]) -> list[str]:
        data = "<4 x float>" if re.search("gather|msaa.load", self.name) else "float"
        is_integer = re.search(r"atomic\.(?!f|.*flt|pk)", self.name)
        data = "<2 x half>" if "pk.add.f16" in self.name else "<2 x bfloat>" if "pk.add" in self.name else data
        descriptors = iter(["<8 x i32>", "<4 x i32>"])
        rest = [{"iAny": "i32", "fAny": "float"}.get(name) or next(descriptors) for name in classes[1:]]
        return ["i32" if is_integer else data, *rest]

    def types(self, choice: list[str]) -> list[str]:
        """The types of the results and then of the parameters."""
        overloads, unbound, types = self.overloads(), iter(choice), []
        for record in self.results + self.parameters:
            if any(record is overload for overload in overloads):
                types.append(next(unbound))
            elif "LLVMMatchType" not in record["!superclasses"]:
                types.append(fixed_type(record))
            else:
                types.append(self.derived_type(record, choice[record["Number"]]))
        return types

    def derived_type(self, record: Record, model: str) -> str:
        length, element = vector_parts(model)
        match record["!superclasses"][-1]:
            case "LLVMScalarOrSameVectorWidth":
                return vector_of(length, self.coded_types[tuple(record["Sig"][2:])])
            case "LLVMOneNthElementsVectorType":
                return vector_of((length or 1) // record["Sig"][2], element)
            case "LLVMVectorElementType":
                return element
            case _:
                return model

    def metadata_arguments(self, count: int) -> Iterator[str]:
        if re.search("register|reloc", self.name):
            return iter(['!{!"m0"}'])
        if "cmp" in self.name:
            return iter(['!"eq"' if "icmp" in self.name else '!"oeq"', '!"fpexcept.strict"'])
        if "constrained" in self.name:
            return iter(['!"round.dynamic"', '!"fpexcept.strict"'][-count:])
        return iter(['!"round.upward"'] * count)

    def kernel(self, choice: list[str]) -> str:
        first_immediate = next((value for name, value in FIRST_IMMEDIATES.items() if re.search(name, self.name)), 1)
        types = self.types(choice)
        results, parameters = types[: len(self.results)], types[len(self.results) :]
        metadata = self.metadata_arguments(parameters.count("metadata"))
        lines, arguments = [], []
        for index, ty in enumerate(parameters):
            if index in self.immediates:
                value = first_immediate if index == self.immediates[0] else 0
                arguments.append(f"{ty} {value if ty[0] == 'i' else 'zeroinitializer'}")
            elif ty in ("metadata", "token"):
                arguments.append(f"metadata {next(metadata)}" if ty == "metadata" else "token none")
            elif ty != "...":
                lines.append(f"%p{index} = getelementptr [64 x i32], {GLOBAL} %in, i32 {index}")
                lines.append(f"%a{index} = load {ty}, {GLOBAL} %p{index}")
                arguments.append(f"{ty} %a{index}")
        result = "void" if not results else results[0] if len(results) == 1 else f"{{{', '.join(results)}}}"
        declared = f"{result} ({', '.join(parameters)})"
        strict = " strictfp" if "constrained" in self.name else ""
        call = f"call {declared} @llvm.{self.name}({', '.join(arguments)}){strict}"
        lines += [call] if result in ("void", "token") else [f"%r = {call}", f"store {result} %r, {GLOBAL} %out"]
        body = "".join(f"  {line}\n" for line in [*lines, "ret void"])
        convention, pointer = (self.stage(), f"{GLOBAL} inreg") if self.stage() else ("amdgpu_kernel", GLOBAL)
        return f"define {convention} void @k({pointer} %out, {pointer} %in) convergent{strict} {{\n{body}}}\n"

    def stage(self) -> str | None:
        return next((stage for pattern, stage in SHADERS.items() if re.match(pattern, self.name)), None)


def read_intrinsics(llvm: Path) -> list[Intrinsic]:
    headers = llvm.parent / "include"
    command: list[str | Path] = [llvm / "llvm-tblgen", "--dump-json", "-I", headers, headers / "llvm/IR/Intrinsics.td"]
    records = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    coded_types = {tuple(records[f"llvm_{name}_ty"]["Sig"]): name for name in ["i1", "i32", "i64"]}
    intrinsics = []
    for key in records["!instanceof"]["Intrinsic"]:
        record = records[key]
        name = record["LLVMName"].removeprefix("llvm.") or key.removeprefix("int_").replace("_", ".")
        if record["TargetPrefix"] not in ("", "amdgcn") or any(kind.match(name) for kind in LEFT_OUT):
            continue
        results, parameters, properties = (
            [dict(records[member["def"]]) for member in record[field]]
            for field in ("RetTypes", "ParamTypes", "IntrProperties")
        )
        immediates = sorted(entry["ArgNo"] - 1 for entry in properties if "ImmArg" in entry["!superclasses"])
        intrinsics.append(Intrinsic(name, results, parameters, immediates, coded_types))
    return intrinsics


def judge(intrinsic: Intrinsic, llc: Llc, wavesmith: Path) -> list[str | None]:
    """Our refusal, or None, for each call that llc compiles."""
    verdicts = []
    for processor in intrinsic.processors():
        triple = "amdgcn-mesa-mesa3d" if intrinsic.stage() else "amdgcn-amd-amdhsa"
        flags = [f"-mtriple={triple}", f"-mcpu={processor}", "-verify-machineinstrs", "-filetype=obj"]
        for choice in intrinsic.choices():
            kernel = intrinsic.kernel(choice).encode()
            if llc.accepts(flags, kernel):
                error = refusal(wavesmith, flags, kernel)
                if error is None or llc.gives_valid_assembly(triple, processor, kernel):
                    verdicts.append(error and f"{processor} {choice}: {error}")
    return verdicts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wavesmith", type=Path)
    parser.add_argument("llvm", type=Path, help="the folder of LLVM's tools")
    parser.add_argument("work", type=Path, help="the folder that keeps llc's verdicts")
    parser.add_argument("--filter", default="", help="only the intrinsics whose names match this")
    parser.add_argument("--step", type=int, default=1, help="only one intrinsic in so many")
    options = parser.parse_args()
    intrinsics = [found for found in read_intrinsics(options.llvm) if re.search(options.filter, found.name)]
    intrinsics = intrinsics[:: options.step]
    with Llc(options.llvm, options.work) as llc, ThreadPoolExecutor(2) as pool:
        verdicts = list(pool.map(lambda intrinsic: judge(intrinsic, llc, options.wavesmith), intrinsics))
    left_out = [intrinsic.name for intrinsic, calls in zip(intrinsics, verdicts) if not calls]
    (options.work / "not-compiled-by-llc.txt").write_text("".join(f"{name}\n" for name in left_out))
    failed = 0
    for intrinsic, calls in zip(intrinsics, verdicts):
        errors = [error for error in calls if error]
        if errors:
            failed += 1
            print(f"llvm.{intrinsic.name}: {len(errors)} of {len(calls)} calls, such as {errors[0]}")
    compiled = len(intrinsics) - len(left_out)
    calls_tried = sum(map(len, verdicts))
    print(f"intrinsic-lists: llc compiles {compiled} intrinsics, in {calls_tried} calls; we refuse {failed} of them")
    return int(failed > 0 or compiled == 0)


if __name__ == "__main__":
    sys.exit(main())
