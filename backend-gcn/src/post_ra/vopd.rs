//! Pairs independent VALU instructions for dual issue, like LLVM's `GCNCreateVOPD`.
//!
//! It needs the final encodings, and the waits for memory in place, since nothing moves across one. For each
//! instruction it searches the next few for a partner, and moves that up. Afterwards the first of each pair is marked
//! [`Purpose::Paired`], the second follows it directly, and no later pass separates them.

use wavesmith_isa::{Bundle, Features, Flags, Form, Format, Hazards, Instruction, Modifiers, Opcode, Operand, Target};

use crate::mir::{Bank, Function, Inst, Op, Purpose, Reg};

/// How many instructions are searched for a partner.
const SEARCH_WINDOW: usize = 12;

/// The positions of the two halves in the encoding. Y takes every opcode that X takes, and a few more.
const X: usize = 0;
const Y: usize = 1;

pub fn pair_instructions(function: &mut Function) {
    let target = function.target;
    if !target.has(Features::DUAL_ISSUE) || target.wave_size() != 32 {
        return;
    }
    for block in function.blocks.values_mut() {
        let insts = &mut block.insts;
        let mut index = 0;
        while index + 1 < insts.len() {
            if let Some(Pair { first, second, distance }) = find_pair(&insts[index..], &target) {
                insts[index + 1..=index + distance].rotate_right(1);
                insts[index] = first.with_purpose(Purpose::Paired);
                insts[index + 1] = second;
                index += 2;
            } else {
                index += 1;
            }
        }
    }
}

/// The VOPD bundle of two real instructions. They change places if the first cannot be X.
pub fn bundle(first: &Inst, second: &Inst, target: &Target) -> Bundle {
    let [first, second] =
        [first, second].map(|inst| inst.physical(inst.opcode().expect("only real instructions pair")));
    Bundle::Dual(if first.opcode.can_pair_at(X, Form::Native, target) { [first, second] } else { [second, first] })
}

/// Two instructions that can issue together, each with its sources in the order that the pair needs.
struct Pair {
    first: Inst,
    second: Inst,
    /// How many places after the first the second stands now.
    distance: usize,
}

/// Finds the nearest partner for `insts[0]` that can move up to it.
fn find_pair(insts: &[Inst], target: &Target) -> Option<Pair> {
    let first = &insts[0];
    if !has_dual_form(first, target) {
        return None;
    }
    let candidates = insts.iter().enumerate().skip(1).take(SEARCH_WINDOW);
    for (distance, second) in candidates.take_while(|(_, inst)| can_be_crossed(inst)) {
        // Both halves read before either writes, so the second may overwrite a source of the first.
        if !has_dual_form(second, target)
            || result_parity(first) == result_parity(second)
            || needs_to_follow(second, first)
        {
            continue;
        }
        let result = second.defs[0].reg()?;
        if insts[1..distance].iter().any(|between| needs_to_follow(second, between) || reads(between, result)) {
            continue;
        }
        for first in source_orders(first) {
            for second in source_orders(second) {
                let pair = bundle(&first, &second, target);
                if pair.validate(target).is_ok() && !has_hazard(&pair, target) {
                    return Some(Pair { first, second, distance });
                }
            }
        }
    }
    None
}

/// Whether the instruction, as it is, can be a half of some pair.
fn has_dual_form(inst: &Inst, target: &Target) -> bool {
    let is_dual_opcode = |opcode: Opcode| {
        matches!(opcode.format(), Format::Vop1 | Format::Vop2) && opcode.can_pair_at(Y, Form::Native, target)
    };
    inst.form == Form::Native
        && inst.opcode().is_some_and(is_dual_opcode)
        && inst.modifiers == Modifiers::default()
        && !inst.is_uninitialised()
}

/// Whether a VALU instruction may move across this one, as far as all but their registers are concerned.
fn can_be_crossed(inst: &Inst) -> bool {
    inst.opcode().is_some_and(|opcode| !opcode.has(Flags::SIDE_EFFECTS | Flags::BRANCH)) && !inst.writes_exec()
}

/// Whether the result is in an even or an odd register. A pair needs one of each.
fn result_parity(inst: &Inst) -> Option<u32> {
    inst.defs[0].reg().map(|reg| reg.first % 2)
}

fn reads(inst: &Inst, reg: Reg) -> bool {
    inst.use_registers().any(|source| source.overlaps(reg))
        || inst.flags().contains(Flags::READS_VCC) && reg.overlaps(Reg::vcc(2))
}

/// Whether `later` reads or overwrites a result of `earlier`.
fn needs_to_follow(later: &Inst, earlier: &Inst) -> bool {
    let is_touched = |result: Reg| reads(later, result) || later.def_registers().any(|reg| reg.overlaps(result));
    earlier.def_registers().any(is_touched)
}

/// The instruction and, if it has one, its commuted form, which reads each source through the other port.
fn source_orders(inst: &Inst) -> impl Iterator<Item = Inst> {
    // The second source must be a VGPR.
    let has_vgpr_first = inst.uses[0].reg().is_some_and(|reg| reg.bank == Bank::Vector);
    let commuted_opcode = inst.opcode().and_then(|opcode| opcode.info().commuted).filter(|_| has_vgpr_first);
    let commuted = commuted_opcode.map(|opcode| {
        let mut commuted = Inst { op: Op::Real(opcode), ..*inst };
        commuted.uses.swap(0, 1);
        commuted
    });
    std::iter::once(*inst).chain(commuted)
}

/// Whether a pair that can be encoded may still go wrong on this processor.
fn has_hazard(pair: &Bundle, target: &Target) -> bool {
    let [x, y] = pair.instructions() else { unreachable!("a VOPD bundle has two instructions") };
    target.has_hazard(Hazards::VOPD_OVERWRITES_SOURCE) && overwrites_source(x, y)
        || target.has_hazard(Hazards::VOPD_SOURCE_PARITY) && has_sources_of_equal_parity(x, y)
}

fn overwrites_source(writer: &Instruction, reader: &Instruction) -> bool {
    writer.def_registers().any(|result| reader.use_registers().any(|source| source.overlaps(result)))
}

/// Whether the two read an even VGPR each, or an odd one each, through any one port.
fn has_sources_of_equal_parity(x: &Instruction, y: &Instruction) -> bool {
    let parity = |operand: &Operand| operand.register().filter(|reg| reg.is_vgpr()).map(|reg| reg.number() % 2);
    x.uses.iter().zip(&y.uses).any(|(one, other)| parity(one).is_some() && parity(one) == parity(other))
}
