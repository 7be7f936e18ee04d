"""Asks LLVM's machine verifier, wait pass and hazard passes whether finished assembly lacks anything.

Whatever they add or tighten is a fault, unless an entry of `EXCUSES` matches it. `cargo judges llvm-passes` runs this.
"""

import argparse
import itertools
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from mir import FALSE_BRANCH, Block, Function, Instruction, Translator, Variant, module_text

WAIT_PASS = "si-insert-waitcnts"
HAZARD_PASSES = "post-RA-hazard-rec,amdgpu-wait-sgpr-hazards"
WAIT_FIELDS = {"vmcnt": 0xC00F, "expcnt": 0x70, "lgkmcnt": 0x3F00}
VARIANTS = {WAIT_PASS: Variant(hides_preheaders=True, narrows_cmpswap=True), HAZARD_PASSES: Variant()}
# The fields of `s_waitcnt_depctr` for writes of SGPRs, and its immediate that waits for nothing.
SGPR_FIELDS = {"sa_sdst": 0x1, "va_vcc": 0x2, "va_sdst": 0xE00}
NO_DEPENDENCIES = 0xFF9F
# So many instructions go to one run of llc.
BATCH = 50_000
# So many faults of one kind are shown.
SHOWN = 2
# So many instructions on either side of a finding are looked at.
NEARBY = 8
# The most instructions in a function that `blind_spots` takes.
SMALL = 200
# The project's own kernels meet no hazard on these.
FEW_HAZARDS = "gfx10-?3|gfx115"


class Refusal(Exception):
    """llc did not take the machine code."""


@dataclass
class Finding:
    """An instruction that LLVM adds before the one at `index`, or turns that one into."""

    function: Function
    block: int
    # It is the length of the block for what is added at its end.
    index: int
    opcode: str
    immediate: int
    is_added: bool

    @property
    def before(self) -> list[Instruction]:
        """The instructions that come before it in the layout, the nearest first."""
        *earlier, own = (
            block.instructions for block in self.function.blocks[max(0, self.block - NEARBY) : self.block + 1]
        )
        runs = [*earlier, own[max(0, self.index - NEARBY) : self.index]]
        return [each for run in runs for each in run[-NEARBY:]][::-1][:NEARBY]

    @property
    def after(self) -> list[Instruction]:
        """The instructions from its place on, in the layout."""
        own, *later = (block.instructions for block in self.function.blocks[self.block : self.block + NEARBY])
        return list(itertools.islice(itertools.chain(own[self.index : self.index + NEARBY], *later), NEARBY))

    def summary(self) -> str:
        place = self.after[0].mnemonic if self.after else "the end"
        return f"{self.opcode} added before {place}" if self.is_added else f"{place} tightened"

    def __str__(self) -> str:
        lines = [each.text for each in reversed(self.before)] + [f">>> {self.opcode} {self.immediate:#x}"]
        lines += [each.text for each in self.after[:2]]
        return "\n    ".join([f"{self.function.path}: {self.function.name}: {self.summary()}", *lines])


def run_passes(translator: Translator, functions: list[Function], passes: str, variant: Variant) -> list[Finding]:
    command = [str(translator.tools / "llc"), "-mtriple=amdgcn-amd-amdhsa", "-x=mir", "-O0", f"-run-pass={passes}"]
    done = subprocess.run(
        [*command, "-o", "-", *translator.flags],
        input=module_text(functions, variant),
        text=True,
        capture_output=True,
        check=False,
    )
    # llc verifies the machine code as it reads it.
    pattern = r"Bad machine code: (.*) \*\*\*\n- function: +f(\d+)(?:\n-.*)*?\n- instruction: (.*)"
    faults = [f"{functions[int(n)].path}: {fault}\n    {inst}" for fault, n, inst in re.findall(pattern, done.stderr)]
    if done.returncode:
        raise Refusal("\n".join(faults[:8]) or f"llc refuses the machine code: {done.stderr[:600]}")
    bodies = re.findall(r"^body:(.*?)^\.\.\.", done.stdout, re.DOTALL | re.MULTILINE)
    return [each for function, body in zip(functions, bodies, strict=True) for each in differences(function, body)]


def differences(function: Function, body: str) -> list[Finding]:
    findings = []
    originals = [each for block in function.blocks for each in block.instructions]
    starts = [0]
    for block in function.blocks:
        starts.append(starts[-1] + len(block.instructions))
    for number, text in enumerate(re.split(r"^  bb\.\d+.*", body, flags=re.MULTILINE)[1 : len(function.blocks) + 1]):
        index = 0
        for line in re.findall(r"^    ([$A-Ze].*)", text, re.MULTILINE):
            parsed = re.search(r"\b([A-Z][A-Z0-9]*_\w+|BUNDLE)(?: (?:undef )?(?:\$\w+, )?(-?\d+))?", line)
            assert parsed, line
            opcode, immediate = parsed[1], int(parsed[2] or 0) & 0xFFFF
            if own := re.search(r"debug-instr-number (\d+)", line):
                index = int(own[1]) - 1 - starts[number]
                original = originals[int(own[1]) - 1]
                if opcode.startswith("S_WAIT") and immediate != int(original.operands[-1]) & 0xFFFF:
                    findings.append(Finding(function, number, index, opcode, immediate, is_added=False))
                index += 1
            elif opcode not in ("BUNDLE", FALSE_BRANCH):
                findings.append(Finding(function, number, index, opcode, immediate, is_added=True))
    return findings


def overlaps(function: Function) -> list[str]:
    """The instructions whose early-clobber result overlaps a source. LLVM checks this only on live intervals."""
    found = []
    for instruction in (each for block in function.blocks for each in block.instructions):
        opcode = instruction.opcode
        if not opcode.defs or not opcode.operands[0].is_early_clobber:
            continue
        result = instruction.registers(slice(0, 1))
        sources = [n for n in range(opcode.defs, len(opcode.operands)) if opcode.operands[n].register_class >= 0]
        for order, position in enumerate(sources):
            is_addend = order == 2 and re.search("_(MFMA|WMMA)_", opcode.name)
            # LLVM 22's table does not tie the old value of these results, though the encoding does.
            is_old_value = order == 3 and "_SR_PK_FP4_" in opcode.name
            is_tied = opcode.operands[position].tied_to >= 0 or is_addend or is_old_value
            if result & instruction.registers(slice(position, position + 1)) and not (
                is_tied and instruction.operands[position] == instruction.operands[0]
            ):
                found.append(f"{function.path}: an early-clobber result overlaps a source\n    {instruction.text}")
    return found


def is_entry_wait(finding: Finding) -> bool:
    """The wait pass starts every callable function with waits, whether or not it has them. So it must have them."""
    if finding.function.is_kernel or not finding.is_added or (finding.block, finding.index) != (0, 0):
        return False
    own = []
    for instruction in finding.after:
        if not instruction.opcode.name.startswith("S_WAIT"):
            break
        own.append((instruction.opcode.name, instruction.operands[-1]))
    return (finding.opcode, "0") in own


def is_gws_wait(finding: Finding) -> bool:
    """The wait pass puts a full wait behind every GWS instruction, whether or not it has one. So it must have one."""
    if not finding.is_added or finding.opcode != "S_WAITCNT" or not finding.before or not finding.after:
        return False
    following = finding.after[0]
    return finding.before[0].text.startswith("ds_gws_") and following.text.count("(0)") == 3


def tightened_counters(finding: Finding) -> set[str]:
    """The counters for which LLVM makes one of our `s_waitcnt` wait longer, before gfx11."""
    if finding.is_added or finding.opcode != "S_WAITCNT":
        return set()
    changed = finding.immediate ^ int(finding.after[0].operands[0])
    return {counter for counter, bits in WAIT_FIELDS.items() if changed & bits}


def is_implied_export_wait(finding: Finding) -> bool:
    """Before a barrier on gfx6, LLVM also waits for stores to read their data. They have, once they are finished."""
    if tightened_counters(finding) != {"expcnt"} or "vmcnt(0)" not in finding.after[0].text:
        return False
    return [each.mnemonic for each in finding.after[1:2]] == ["s_barrier"]


def has_flat_on(counter: str, finding: Finding) -> bool:
    """Whether some path leads from a flat access to the finding without emptying the counter."""
    blocks, successors = finding.function.blocks, finding.function.successors()
    pending = [(finding.block, finding.index)]
    seen: set[int] = set()
    while pending:
        block, end = pending.pop()
        for instruction in reversed(blocks[block].instructions[:end]):
            if instruction.text.startswith("flat_"):
                return True
            if f"{counter}(0)" in instruction.text:
                break
        else:
            earlier = {number for number, targets in enumerate(successors) if block in targets} - seen
            seen |= earlier
            pending += [(number, len(blocks[number].instructions)) for number in earlier]
    return False


def is_for_drained_flat(finding: Finding) -> bool:
    """A flat access upsets the order of a counter only until that one has been empty. LLVM waits for both to be."""
    counters = tightened_counters(finding)
    if counters not in ({"vmcnt"}, {"lgkmcnt"}):
        return False
    [tightened], [other] = counters, {"vmcnt", "lgkmcnt"} - counters
    return has_flat_on(other, finding) and not has_flat_on(tightened, finding)


def is_mask_write_wait(finding: Finding) -> bool:
    """On gfx11 in wave64, the hazard pass puts a wait behind some writes of SGPRs, whether or not they have one. So
    they must have one. The pass merges earlier waits into it, so only the field for this write is compared."""
    if not finding.is_added or finding.opcode != "S_WAITCNT_DEPCTR" or not finding.before:
        return False
    writer = finding.before[0]
    if writer.text.startswith("s_"):
        field = "sa_sdst"
    else:
        results = writer.registers(slice(0, writer.opcode.defs))
        field = "va_sdst" if any(each.startswith("sgpr") for each in results) else "va_vcc"
    waits = itertools.takewhile(lambda each: each.text.startswith("s_wait"), finding.after)
    is_only_for_sgprs = finding.immediate | sum(SGPR_FIELDS.values()) == NO_DEPENDENCIES
    return (
        is_only_for_sgprs
        and not finding.immediate & SGPR_FIELDS[field]
        and any(f"{field}(0)" in each.text for each in waits)
    )


EXCUSES = {
    "repeated waits at entries": is_entry_wait,
    "repeated waits after GWS": is_gws_wait,
    "repeated waits after a mask's write": is_mask_write_wait,
    "implied waits for store data": is_implied_export_wait,
    "waits for a drained flat access": is_for_drained_flat,
}


def excuse_for(finding: Finding) -> str | None:
    return next((name for name, matches in EXCUSES.items() if matches(finding)), None)


def check_batch(translator: Translator, functions: list[Function], counts: Counter[str]) -> list[Finding]:
    """Gives the findings that nothing excuses, and counts the others."""
    # The passes run apart, since a wait that one adds would count as a wait state for the others.
    findings = [each for passes in VARIANTS for each in run_passes(translator, functions, passes, VARIANTS[passes])]
    excuses = [excuse_for(finding) for finding in findings]
    counts.update(excuse for excuse in excuses if excuse)
    faults = [finding for finding, excuse in zip(findings, excuses) if not excuse]
    # A wait that LLVM makes full could hide a wrong count of ours, so the pass runs again without its reason.
    if hidden := {id(each.function): each.function for each in findings if is_for_drained_flat(each)}:
        variant = VARIANTS[WAIT_PASS]._replace(flat_is_global=True)
        again = run_passes(translator, list(hidden.values()), WAIT_PASS, variant)
        faults += [each for each in again if is_for_drained_flat(each) or not excuse_for(each)]
    return faults


def without(pattern: str, function: Function) -> Function:
    """A copy that lacks the instructions which match, unless they are in a callable function's first block."""
    kept = function.blocks[: not function.is_kernel]
    blocks = [
        Block(block.label, [each for each in block.instructions if not re.match(pattern, each.text)])
        for block in function.blocks[len(kept) :]
    ]
    return replace(function, blocks=kept + blocks)


def blind_spots(translator: Translator, functions: list[Function]) -> Iterator[tuple[str, str]]:
    """Takes our waits out of the small functions, and then our remedies for hazards. The passes must miss them."""
    small = [function for function in functions if function.size <= SMALL]
    controls = [(WAIT_PASS, r"s_waitcnt |s_wait_\w+cnt")]
    if not re.match(FEW_HAZARDS, translator.processor):
        controls.append((HAZARD_PASSES, "[sv]_nop|s_waitcnt_depctr|s_wait_alu"))
    for passes, pattern in controls:
        damaged = [without(pattern, function) for function in small]
        if all(map(excuse_for, run_passes(translator, damaged, passes, VARIANTS[passes]))):
            yield "the judge is blind", f"{passes} finds nothing in code from which {pattern} was taken out"


def batches(translator: Translator, files: list[Path]) -> Iterator[list[Function]]:
    batch: list[Function] = []
    for path in files:
        batch += translator.functions(path)
        if sum(function.size for function in batch) >= BATCH:
            yield batch
            batch = []
    if batch:
        yield batch


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tools", type=Path, help="the folder of LLVM's tools")
    parser.add_argument("table", type=Path, help="the output of llvm_opcodes.cpp")
    parser.add_argument("target", metavar="CPU[,+FEATURE]")
    parser.add_argument("files", type=Path, nargs="+", metavar="FILE.s", help="the project's own kernels first")
    parser.add_argument("--refused", type=int, default=0, metavar="N", help="how many more modules did not compile")
    options = parser.parse_args()
    translator = Translator(options.tools, options.table, options.target)
    excused: Counter[str] = Counter()
    faults: Counter[str] = Counter()
    total = 0
    for batch in batches(translator, options.files):
        found = [("an early-clobber result overlaps a source", text) for each in batch for text in overlaps(each)]
        try:
            found += [(each.summary(), str(each)) for each in check_batch(translator, batch, excused)]
            if total == 0:
                found += blind_spots(translator, batch)
        except Refusal as error:
            found.append(("LLVM's verifier refuses the code", str(error)))
        for kind, text in found:
            faults[kind] += 1
            if faults[kind] <= SHOWN:
                print(text)
        total += sum(function.size for function in batch)
    for kind, count in faults.most_common():
        print(f"WRONG {count} times: {kind}")
    print(
        f"LLVM's passes on {options.target}: {faults.total()} faults in {total} instructions of {len(options.files)} "
        f"modules ({options.refused} more refused)" + "".join(f"; {n} {name}" for name, n in excused.most_common())
    )
    return total > 0 and not faults


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
