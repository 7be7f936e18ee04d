//! Chooses VGPRs so that neighbouring instructions can issue together.
//!
//! The results of a VOPD pair must be one even and one odd register, and the sources that it reads through one port
//! must lie in different banks. Each likely pair gives such wishes, which first fit grants where that costs no
//! register.

use wavesmith_isa::{Features, Form, Modifiers, Opcode, Target};

use super::placement::Placement;
use crate::mir::{Function, Inst, Operand, Reg, Registers};
use crate::regalloc::coalesce::LiveRanges;
use crate::regalloc::register_set::RegisterSet;

/// The two instructions of a likely pair have at most this many others between them.
const MOST_BETWEEN: usize = 2;
const RESULT_BANKS: u8 = 2;
const SOURCE_BANKS: u8 = 4;

/// A wish that two dwords of roots lie in different banks.
#[derive(Clone, Copy)]
struct Wish {
    own: Reg,
    other: Reg,
    banks: u8,
}

/// The wishes, sorted by their own dword, and those for results first.
pub struct BankWishes(Vec<Wish>);

impl BankWishes {
    /// Returns `None` if nothing could be paired.
    pub fn of(function: &Function, ranges: &LiveRanges) -> Option<BankWishes> {
        if !function.target.has(Features::DUAL_ISSUE) || function.target.wave_size() != 32 {
            return None;
        }
        let root_of = |operand: Operand| {
            let is_ordinary = |reg: &Reg| reg.is_virtual() && !function.registers.is_whole_wave(reg.first);
            operand.reg().filter(|reg| operand.is_vgpr() && is_ordinary(reg)).map(|reg| ranges.in_root(reg))
        };
        let mut wishes = Vec::new();
        for block in function.blocks.values() {
            visit_likely_pairs(&block.insts, &function.target, |first, second| {
                // A source that both read must go through different ports.
                let is_shared = |port: usize| first.uses[port].is_vgpr() && first.uses[port] == second.uses[port];
                let [one, other] = if is_shared(0) || is_shared(1) { [1, 0] } else { [0, 1] };
                let operands = [
                    (first.defs[0], second.defs[0], RESULT_BANKS),
                    (first.uses[0], second.uses[one], SOURCE_BANKS),
                    (first.uses[1], second.uses[other], SOURCE_BANKS),
                ];
                for (left, right, banks) in operands {
                    if let Some((left, right)) = root_of(left).zip(root_of(right)) {
                        wishes
                            .extend([Wish { own: left, other: right, banks }, Wish { own: right, other: left, banks }]);
                    }
                }
            });
        }
        wishes.sort_by_key(|wish| (wish.own.first, wish.banks));
        (!wishes.is_empty()).then_some(BankWishes(wishes))
    }

    /// Those of the free registers that grant the most wishes of a single dword.
    pub fn best_of(
        &self,
        mut free: RegisterSet,
        root: Reg,
        registers: &Registers,
        placement: &Placement,
    ) -> RegisterSet {
        let first = self.0.partition_point(|wish| wish.own.first < root.first);
        for wish in self.0[first..].iter().take_while(|wish| wish.own == root) {
            let Some(home) = placement.home(registers, wish.other) else { continue };
            let granting = free & !RegisterSet::congruent(home.number() as u8 % wish.banks, wish.banks);
            if granting != RegisterSet::EMPTY {
                free = granting;
            }
        }
        free
    }
}

/// The opcode that an instruction would have in a pair.
fn dual_opcode(inst: &Inst, target: &Target) -> Option<Opcode> {
    let opcode = if inst.is(Opcode::VFmaF32) { Opcode::VFmacF32 } else { inst.opcode()? };
    let is_plain =
        opcode.format().is_short_vector_alu() && inst.form == Form::Native && inst.modifiers == Modifiers::default();
    (is_plain && opcode.can_pair_at(1, Form::Native, target)).then_some(opcode)
}

fn visit_likely_pairs(insts: &[Inst], target: &Target, mut visit: impl FnMut(&Inst, &Inst)) {
    // The latest instruction that has no partner, with its index and its opcode.
    let mut unpaired: Option<(usize, Opcode)> = None;
    for (index, second) in insts.iter().enumerate() {
        let Some(opcode) = dual_opcode(second, target) else { continue };
        let fits = |&mut (earlier, its_opcode): &mut (usize, Opcode)| {
            let is_read = |result: Reg| second.use_registers().any(|source| source.overlaps(result));
            index - earlier <= MOST_BETWEEN + 1
                && [opcode, its_opcode].iter().any(|either| either.can_pair_at(0, Form::Native, target))
                && !insts[earlier..index].iter().flat_map(Inst::def_registers).any(is_read)
        };
        match unpaired.take_if(fits) {
            Some((first, _)) => visit(&insts[first], second),
            None => unpaired = Some((index, opcode)),
        }
    }
}
