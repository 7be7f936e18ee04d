"""Turns finished assembly into LLVM's machine IR, so that llc's late passes can run over it.

`llvm-mc -show-inst` gives each instruction's real opcode and operands. The passes work on the code generator's pseudo
opcodes, which are found by name in the table that `llvm_opcodes.cpp` prints.
"""

import itertools
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

# Where a pseudo opcode is not named as the real one is.
RENAMES = [
    (r"V_(ADD|SUB|SUBREV)_CO_CI_U32", {"ADD": "V_ADDC_U32", "SUB": "V_SUBB_U32", "SUBREV": "V_SUBBREV_U32"}),
    (r"S_LOAD_B(\d+)", {str(32 * n): "S_LOAD_DWORD" + f"X{n}" * (n > 1) for n in (1, 2, 3, 4, 8, 16)}),
    (
        r"V_(CLZ_I32_U32|CTZ_I32_B32|CLS_I32)",
        {"CLZ_I32_U32": "V_FFBH_U32", "CTZ_I32_B32": "V_FFBL_B32", "CLS_I32": "V_FFBH_I32"},
    ),
]
RESPELLINGS = [
    (r"V_(ADDC|SUBB|SUBBREV)_CO_U32", r"V_\1_U32"),
    (r"_NC_|_NUM_", "_"),
    (r"V_(ADD|SUB|SUBREV)_[UI]32(_e32|_e64|_sdwa|_dpp)", r"V_\1_CO_U32\2"),
    (r"^V_\w+?(V_\w+_(t16|fake16)_\w+)$", r"\1"),
    (r"_VE$", ""),
    (r"^(V_WMMA_SCALE\w+_w32)$", r"\1_threeaddr"),
    (r"V_MAD_CO_", "V_MAD_"),
    (r"_ATOMIC_F(MIN|MAX)_X2", r"_ATOMIC_\1_F64"),
]
# LLVM has no pseudo opcodes for these.
REAL_OPCODES = "IMAGE_|V_DUAL_|.*_dpp8_"
# These only help the hardware along, and LLVM adds its own after the passes that are run here.
HINTS = "S_(CLAUSE|DELAY_ALU|CODE_END)"
# The branch that `body_lines` adds to hide a preheader.
FALSE_BRANCH = "S_CBRANCH_SCC0"
WHOLE_PACKED_RESULTS = r"V_PK_(?!FMAC)|V_FMA_MIX_F32|V_DOT\d_"
OP_SEL_HI = 8
ALIGNED_TUPLES = "gfx(90a|94|95|9-4)"
MAD_64_BUG = "gfx110|gfx11-generic"


class Operand(NamedTuple):
    tied_to: int
    register_class: int
    is_early_clobber: int


class Opcode(NamedTuple):
    name: str
    defs: int
    is_pseudo: bool
    ends_block: bool
    operands: list[Operand]
    implicit: list[str]


@dataclass
class Instruction:
    text: str
    opcode: Opcode
    operands: list[str]

    @property
    def mnemonic(self) -> str:
        return self.text.split()[0]

    def registers(self, positions: slice) -> set[str]:
        """The dwords that those operands name."""
        return {part for each in self.operands[positions] if each[0] == "$" for part in each[1:].split("_")}


@dataclass
class Block:
    label: str
    instructions: list[Instruction] = field(default_factory=list)

    @property
    def has_terminator(self) -> bool:
        return bool(self.instructions) and self.instructions[-1].opcode.ends_block


@dataclass
class Function:
    path: Path
    name: str
    is_kernel: bool
    blocks: list[Block]

    @property
    def size(self) -> int:
        return sum(len(block.instructions) for block in self.blocks)

    def successors(self) -> list[list[int]]:
        """For each block, the numbers of the blocks that may run next."""
        numbers = {block.label: number for number, block in enumerate(self.blocks)}
        edges = []
        for number, block in enumerate(self.blocks):
            last = block.instructions[-1:]
            targets = [numbers[each] for inst in last for each in inst.operands if each in numbers]
            stops = any(re.match("s_(branch|endpgm|setpc)", inst.text) for inst in last)
            edges.append(targets + [number + 1] * (not stops and number + 1 < len(self.blocks)))
        return edges


class Translator:
    def __init__(self, tools: Path, table: Path, target: str) -> None:
        self.tools = tools
        self.processor, *features = target.split(",")
        self.flags = [f"-mcpu={self.processor}"] + [f"-mattr={each}" for each in features]
        self.rows = dict(line.split(";", 1) for line in table.read_text().splitlines())
        self.pseudos: dict[str, Opcode] = {}

    def opcode(self, name: str) -> Opcode:
        defs, is_pseudo, ends_block, operands, writes, reads = self.rows[name].split(";")
        implicit = [f"implicit-def ${each.lower()}" for each in writes.split()]
        implicit += [f"implicit ${each.lower()}" for each in reads.split()]
        parsed = [Operand(*map(int, each.split(":"))) for each in operands.split()]
        return Opcode(name, int(defs), is_pseudo == "1", ends_block == "1", parsed, implicit)

    def pseudo(self, real: str) -> Opcode:
        """The code generator's opcode for one of the assembler's."""
        if matrix := re.match(r"(V_S?MFMAC?_\w+?)_(gfx9\w\w|vi)(_[av]cd)?$", real):
            stem = matrix[1] + "_vgprcd" * (matrix[3] == "_vcd" and "SMF" not in real)
        else:
            stem = re.sub(r"(_(gfx\d+[a-z]?|vi|si|ci|e96))+$", "", real)
        if not re.match(MAD_64_BUG, self.processor):
            stem = stem.replace("_gfx11_e64", "_e64")
        if re.match(r"V_CMPX_.*_gfx1\d", real):
            # From gfx10 on these write `exec` alone.
            stem = re.sub("_(e32|e64|sdwa)", r"_nosdst_\1", stem)
        names = [stem] + [re.sub(old, new, stem) for old, new in RESPELLINGS if re.search(old, stem)]
        names += [stem.replace(found[0], new[found[1]]) for old, new in RENAMES if (found := re.search(old, stem))]
        if not re.match("gfx[678]", self.processor):
            names = [each + "_gfx9" for each in names if each.startswith("DS_")] + names
        names += [each + suffix for each in names for suffix in ["_e64", "_e32"]] + [re.sub("_e(32|64)$", "", stem)]
        found_pseudos = [opcode for each in names if each in self.rows and (opcode := self.opcode(each)).is_pseudo]
        count = len(self.opcode(real).operands)
        best = [each for each in found_pseudos if len(each.operands) == count] or found_pseudos
        assert best or re.match(REAL_OPCODES, real), f"no pseudo opcode is known for {real}"
        return best[0] if best else self.opcode(real)

    def instruction(self, text: str, real: str, shown: list[str]) -> Instruction:
        if real not in self.pseudos:
            self.pseudos[real] = self.pseudo(real)
        opcode, values = self.pseudos[real], [operand_value(each) for each in shown]
        if opcode.name == "S_SWAPPC_B64":
            opcode = self.opcode("SI_CALL")
        elif opcode.name == "S_SETPC_B64":
            opcode = self.opcode("S_SETPC_B64_return")
        for position, operand in enumerate(opcode.operands):
            if operand.tied_to >= 0 and values[position : position + 1] != [values[operand.tied_to]]:
                is_present = len(values) == len(opcode.operands)
                values[position : position + is_present] = [values[operand.tied_to]]
        values = (values + ["0"] * len(opcode.operands))[: len(opcode.operands)]
        if opcode.name.endswith("_sdwa"):
            # LLVM's verifier wants registers here, though its assembler and the hardware take inline constants.
            spare = next((each for each in reversed(values) if "vgpr" in each), "$vgpr0")
            for position in (2, 4):
                is_source = opcode.operands[position].register_class >= 0 and values[position - 1][0] != "$"
                if is_source and values[position][0] != "$":
                    values[position] = spare
        if re.match(WHOLE_PACKED_RESULTS, opcode.name) and re.match(ALIGNED_TUPLES, self.processor):
            # This bit is `op_sel_hi` here, but LLVM's hazard pass takes it for VOP3's write of half a result.
            values[1] = str(int(values[1]) & ~OP_SEL_HI)
        if opcode.name.startswith("V_DIV_SCALE_") and values[3][0] == "$" and values[3] not in (values[5], values[7]):
            # The hardware needs the first source to equal another. LLVM's verifier wants the very same register.
            opcode = opcode._replace(implicit=[*opcode.implicit, f"implicit {values[3]}"])
            values[3] = values[5]
        if opcode.name.startswith("V_CMP_") and values[0] == "$sgpr_null" and "-mattr=+wavefrontsize64" in self.flags:
            # The assembler has one name for the null register, and machine IR one for each width.
            values[0] += "64"
        if opcode.name.startswith("DS_GWS_") and values[0][0] == "$" and re.match(ALIGNED_TUPLES, self.processor):
            # LLVM keeps this operand even by making it a pair.
            values[0] += f"_vgpr{int(values[0].removeprefix('$vgpr')) + 1}"
        if re.match(r"S_(MOV|ADD|MUL|CMOV)K_I32|S_CMPK_.._I32|S_[SG]ETREG_(IMM32_)?B32", opcode.name):
            values[-1] = str((int(values[-1]) + 32768) % 65536 - 32768)
        opcode = opcode._replace(implicit=opcode.implicit + unencoded_operands(text, opcode, values))
        return Instruction(text, opcode, values)

    def long_branch(self, block: Block) -> Instruction:
        """A jump through VCC is no return, but a branch to the label whose distance the block has added."""
        labels = [label for each in block.instructions for label in re.findall(r"\((\.L\w+)-\.L", each.text)]
        branch = self.opcode("S_BRANCH")._replace(implicit=["implicit $vcc"])
        return Instruction(block.instructions[-1].text, branch, [labels[-1]])

    def functions(self, path: Path) -> list[Function]:
        source = re.sub(r"\.amdgpu_metadata.*?\.end_amdgpu_metadata", "", path.read_text(), flags=re.DOTALL)
        kernels = set(re.findall(r"\.amdhsa_kernel (\S+)", source))
        names = set(re.findall(r"\.type\s+(\S+),\s*@function", source))
        # An alias has a function's type, but no code.
        names -= set(re.findall(r"^\s*(?:\.set\s+)?([^\s,]+)\s*(?:,|=)", source, re.MULTILINE))
        command = [str(self.tools / "llvm-mc"), "-triple=amdgcn-amd-amdhsa", "-show-inst", *self.flags]
        shown = subprocess.run(command, input=source, text=True, capture_output=True, check=False)
        assert shown.returncode == 0, f"llvm-mc refuses {path}: {shown.stderr[:300]}"
        functions: list[Function] = []
        blocks: list[Block] = []
        pattern = r"^(\S+):$|^\s*(.*?)\s*; <MCInst #\d+ (\w+)((?:\s*;\s*<MCOperand .*)*)"
        for label, text, real, operands in re.findall(pattern, shown.stdout, re.MULTILINE):
            if label in names:
                blocks = [Block("")]
                functions.append(Function(path, label, label in kernels, blocks))
            elif label.startswith(".Lfunc_end"):
                blocks = []
            elif label and blocks:
                blocks.append(Block(label))
            elif blocks and not re.match(HINTS, real):
                if blocks[-1].has_terminator:
                    blocks.append(Block(""))
                blocks[-1].instructions.append(self.instruction(text, real, re.findall(r"<MCOperand (.*?)>", operands)))
                if text == "s_setpc_b64 vcc":
                    blocks[-1].instructions[-1] = self.long_branch(blocks[-1])
        assert len(functions) == len(names), f"not every function of {path} was found"
        for function in functions:
            show_allocated_neighbours(function)
        return functions


def unencoded_operands(text: str, opcode: Opcode, values: list[str]) -> list[str]:
    """The operands that LLVM adds for the half of a result that is kept, and for the array of an indexed move. The
    assembly names only the array's first register, so a pair stands for it."""
    if "UNUSED_PRESERVE" in text:
        return [f"implicit {values[0]}(tied-def 0)"]
    if not opcode.name.startswith(("V_MOVRELS_", "V_MOVRELD_")):
        return []
    writes_array = opcode.name.startswith("V_MOVRELD_")
    first = values[0 if writes_array else 1]
    array = f"{first}_vgpr{int(first.removeprefix('$vgpr')) + 1}"
    if writes_array:
        return [f"implicit-def {array}", f"implicit {array}(tied-def {len(values) + len(opcode.implicit)})"]
    return [f"implicit {array}"]


def show_allocated_neighbours(function: Function) -> None:
    """gfx90a misreads a 64-bit shift's count in the wave's last VGPR, and LLVM takes any VGPR whose neighbour is unused
    for the last. So each such shift gets a read of that neighbour, if the function uses a VGPR beyond it."""
    instructions = [each for block in function.blocks for each in block.instructions]
    shifts = [each for each in instructions if re.match(r"v_(lshlrev_b|lshrrev_b|ashrrev_i)64 ", each.text)]
    if not shifts:
        return
    used = {int(number) for each in instructions for number in re.findall(r"vgpr(\d+)", " ".join(each.operands))}
    for shift in shifts:
        count = re.fullmatch(r"\$vgpr(\d+)", shift.operands[1])
        if count and (neighbour := int(count[1]) + 1) not in used and neighbour < max(used):
            shift.opcode = shift.opcode._replace(implicit=[*shift.opcode.implicit, f"implicit $vgpr{neighbour}"])


def operand_value(shown: str) -> str:
    """A register with its `$`, a number, or the expression that names a label or a symbol."""
    kind, _, value = shown.partition(":")
    if kind != "Reg":
        return value.strip("()")
    # LLVM's pass for SGPR hazards would take a trap temporary for the SGPR of the same number. Code only reads them.
    if value.startswith("TTMP"):
        return "0"
    return "$" + (re.sub("_(ci|vi|gfx9plus|gfxpre11|gfx11plus)(?=_|$)", "", value.lower()) or "noreg")


class Variant(NamedTuple):
    """Changes to the machine IR that keep LLVM's wait pass from adding waits which correctness does not need."""

    hides_preheaders: bool = False
    narrows_cmpswap: bool = False
    flat_is_global: bool = False


def narrowed(instruction: Instruction) -> Instruction:
    """A buffer's compare-and-swap returns into the first half of its data, but LLVM ties its result to all of that.
    This gives a plain swap of the first half in its place, which also reads the second."""
    opcode = instruction.opcode
    if not re.match(r"BUFFER_ATOMIC_CMPSWAP_.*RTN", opcode.name):
        return instruction
    dwords = instruction.operands[0][1:].split("_")
    first, second = dwords[: len(dwords) // 2], dwords[len(dwords) // 2 :]
    implicit = opcode.implicit + [f"implicit ${each}" for each in second]
    swap = opcode._replace(name=opcode.name.replace("CMPSWAP", "SWAP"), implicit=implicit)
    return Instruction(instruction.text, swap, ["$" + "_".join(first)] * 2 + instruction.operands[2:])


def instruction_line(instruction: Instruction, labels: dict[str, str], number: int, flat_is_global: bool) -> str:
    opcode = instruction.opcode
    values = [labels.get(each) or (each if re.match(r"\$|-?\d+$", each) else "0") for each in instruction.operands]
    results = ["early-clobber " * operand.is_early_clobber + each for each, operand in zip(values, opcode.operands)]
    line = ", ".join(results[: opcode.defs]) + " = " * (opcode.defs > 0) + opcode.name + " "
    line += ", ".join(values[opcode.defs :] + opcode.implicit + [f"debug-instr-number {number}"])
    direction = "store" if "STORE" in opcode.name else "load store" if "ATOMIC" in opcode.name else "load"
    # LLVM's verifier wants a memory operand on image instructions.
    if opcode.name.startswith("IMAGE_") and not re.search("RESINFO|GET_LOD", opcode.name):
        line += f" :: (dereferenceable {direction} (s32), addrspace 8)"
    elif opcode.name.startswith("FLAT_") and flat_is_global:
        line += f" :: ({direction} (s32), addrspace 1)"
    return line


def body_lines(function: Function, variant: Variant) -> list[str]:
    """The instructions are numbered from 1, which tells them from those that a pass adds."""
    labels = {block.label: f"%bb.{number}" for number, block in enumerate(function.blocks) if block.label}
    numbers = itertools.count(1)
    spare_block = len(function.blocks) + 1
    lines = []
    for index, (block, successors) in enumerate(zip(function.blocks, function.successors())):
        instructions = map(narrowed, block.instructions) if variant.narrows_cmpswap else block.instructions
        body = [instruction_line(each, labels, next(numbers), variant.flat_is_global) for each in instructions]
        if variant.hides_preheaders and len(successors) == 1:
            # A block with a second successor is no preheader.
            body.insert(len(body) - block.has_terminator, f"{FALSE_BRANCH} %bb.{spare_block}, implicit $scc")
        lines += [f"  bb.{index}:"] + ["    " + each for each in body]
    if variant.hides_preheaders:
        # The first of these keeps the last real block from falling into the second.
        lines += [f"  bb.{index}:\n    S_ENDPGM 0" for index in (spare_block - 1, spare_block)]
    return lines


def module_text(functions: list[Function], variant: Variant) -> str:
    """Function N is named `fN`."""
    lines = ["--- |"]
    for index, function in enumerate(functions):
        lines.append(f"  define {'amdgpu_kernel' * function.is_kernel} void @f{index}() {{ ret void }}")
    for index, function in enumerate(functions):
        lines += ["...", "---", f"name: f{index}", "machineFunctionInfo:"]
        lines += [f"  isEntryFunction: {str(function.is_kernel).lower()}", "body: |"]
        lines += body_lines(function, variant)
    return "\n".join([*lines, "...\n"])
