//! Dual issue: brings together two independent vector instructions that can be encoded as one.

use wavesmith_isa::{Bundle, Features, Flags, Form, Format, Generation, Modifiers, Opcode, Operand, Target};

use crate::mir::{Bank, Function, Inst, Op, Purpose, Reg};

/// How far ahead a partner is looked for.
const REACH: usize = 12;

pub fn pair_instructions(function: &mut Function) {
    let target = function.target;
    if !target.has(Features::DUAL_ISSUE) || target.wave_size() != 32 {
        return;
    }
    for insts in function.blocks.values_mut().map(|block| &mut block.insts) {
        let mut index = 0;
        while index + 1 < insts.len() {
            if let Some((ahead, first, second)) = find_partner(&insts[index..], &target) {
                insts[index + 1..=index + ahead].rotate_right(1);
                (insts[index], insts[index + 1]) = (first.with_purpose(Purpose::Paired), second);
                index += 1;
            }
            index += 1;
        }
    }
}

/// The encoding of two instructions, in whichever order it takes them.
pub fn bundle(first: &Inst, second: &Inst) -> Option<Bundle> {
    let [first, second] = [first.physical(first.opcode()?), second.physical(second.opcode()?)];
    Some(Bundle::Dual(if first.opcode.can_pair_at(0) { [first, second] } else { [second, first] }))
}

fn can_pair(inst: &Inst) -> bool {
    let is_short = |opcode: Opcode| matches!(opcode.format(), Format::Vop1 | Format::Vop2) && opcode.can_pair_at(1);
    inst.form == Form::Native && inst.opcode().is_some_and(is_short) && inst.modifiers == Modifiers::default()
}

/// The instruction, and the same with its sources in each other's banks.
fn spellings(inst: &Inst) -> impl Iterator<Item = Inst> + Clone {
    let has_vgpr_first = inst.uses[0].reg().is_some_and(|reg| reg.bank == Bank::Vector);
    let commuted = inst.opcode().and_then(|opcode| opcode.info().commuted).filter(|_| has_vgpr_first).map(|opcode| {
        let mut other = Inst { op: Op::Real(opcode), ..*inst };
        other.uses.swap(0, 1);
        other
    });
    [*inst].into_iter().chain(commuted)
}

fn reads(inst: &Inst, written: Reg) -> bool {
    inst.use_registers().any(|reg| reg.overlaps(written))
        || inst.flags().contains(Flags::READS_VCC) && written.overlaps(Reg::vcc(2))
}

fn depends_on(later: &Inst, earlier: &Inst) -> bool {
    earlier
        .def_registers()
        .any(|written| reads(later, written) || later.def_registers().any(|reg| reg.overlaps(written)))
}

/// What can be encoded, and yet may go wrong. On gfx11 a pair can miss an earlier result unless its sources differ
/// in parity, port by port. On gfx12 the first half may not overwrite what the second reads.
fn is_safe(pair: &Bundle, target: &Target) -> bool {
    let [first, second] = pair.instructions() else { return false };
    if target.generation() >= Generation::Gfx12 {
        return !first.def_registers().any(|result| second.use_registers().any(|source| source.overlaps(result)));
    }
    let parity = |operand: &Operand| operand.register().filter(|each| each.is_vgpr()).map(|each| each.number() % 2);
    first.uses.iter().zip(&second.uses).all(|(one, other)| parity(one).is_none() || parity(one) != parity(other))
}

/// How far after the first instruction its partner is, and both as they pair.
fn find_partner(insts: &[Inst], target: &Target) -> Option<(usize, Inst, Inst)> {
    let first = Some(&insts[0]).filter(|first| can_pair(first))?;
    let parity = |inst: &Inst| inst.defs[0].reg().map(|reg| reg.first % 2);
    let can_be_passed = |inst: &Inst| {
        inst.opcode().is_some_and(|opcode| !opcode.has(Flags::SIDE_EFFECTS | Flags::BRANCH)) && !inst.writes_exec()
    };
    for (ahead, second) in insts.iter().enumerate().skip(1).take(REACH).take_while(|(_, inst)| can_be_passed(inst)) {
        if !can_pair(second) || parity(first) == parity(second) || depends_on(second, first) {
            continue;
        }
        let result = second.defs[0].reg()?;
        if insts[1..ahead].iter().any(|between| depends_on(second, between) || reads(between, result)) {
            continue;
        }
        let mut choices = spellings(first).flat_map(|first| spellings(second).map(move |second| (first, second)));
        let is_legal = |(first, second): &(Inst, Inst)| {
            bundle(first, second).is_some_and(|pair| pair.validate(target).is_ok() && is_safe(&pair, target))
        };
        if let Some((first, second)) = choices.find(is_legal) {
            return Some((ahead, first, second));
        }
    }
    None
}
