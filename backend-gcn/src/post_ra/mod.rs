//! The passes that run on physical registers, and leave only instructions that the hardware has.

pub mod branches;
mod counters;
pub mod dependencies;
pub mod frame;
mod hazard_rules;
pub mod hazards;
pub mod hints;
pub mod inline_assembly;
pub mod lower;
pub mod redundant;
pub mod shrink;
pub mod vopd;
pub mod waits;

use std::collections::BTreeSet;

use cranelift_entity::EntityRef;
use wavesmith_isa::{Form, Opcode, Register, Target};

use crate::mir::{BlockId, Function, Inst, MaskOps, Operand, Reg};

/// One instruction of a block as it will be.
#[derive(Clone, Copy)]
enum Slot {
    /// By its index in the block as it is.
    Old(u32),
    /// An opcode and its immediate. If it must have operands, it gets those with which it computes nothing.
    New(Opcode, u16),
}

pub fn idle_instruction(opcode: Opcode, immediate: u16, target: &Target) -> Inst {
    let (mut inst, null, zero) = (Inst::immediate(opcode, immediate), Reg::fixed(Register::NULL), Operand::integer(0));
    match opcode {
        Opcode::SWaitcntVscnt => inst.uses[0] = null.into(),
        Opcode::SMovB32 => (inst.defs[0], inst.uses[0]) = (null.into(), zero),
        Opcode::VCmpEqU32 => {
            let mask = null.part(0, MaskOps::of(target).dwords);
            inst = Inst { form: Form::E64, ..Inst::new(opcode, &[mask.into()], &[zero; 2]) };
        }
        _ => {}
    }
    inst
}

/// A forward problem whose solution is a set of instructions to insert.
trait Insertion {
    type State: Clone + Default;

    /// Appends the block's instructions, and those that it needs, to `output`.
    fn run(&mut self, function: &Function, insts: &[Inst], entry: &Self::State, output: &mut Vec<Slot>) -> Self::State;

    /// Makes `known` cover `other` too; says whether that changed it.
    fn merge(known: &mut Self::State, other: &Self::State) -> bool;
}

fn insert_by_dataflow<Problem: Insertion>(function: &mut Function, mut problem: Problem, entry: Problem::State) {
    let count = function.blocks.len();
    let mut on_entry = vec![Problem::State::default(); count];
    on_entry[0] = entry;
    let (mut slots, mut results) = (Vec::with_capacity(function.size() * 9 / 8), vec![0..0; count]);
    // The blocks from `unseen` on are stale too.
    let (mut stale, mut unseen) = (BTreeSet::new(), 0..count);
    while let Some(index) = stale.pop_first().or_else(|| unseen.next()) {
        let (id, start) = (BlockId::new(index), slots.len());
        let exit = problem.run(function, &function.blocks[id].insts, &on_entry[index], &mut slots);
        results[index] = start..slots.len();
        let changed = function
            .final_successors(id)
            .map(BlockId::index)
            .filter(|&next| Problem::merge(&mut on_entry[next], &exit));
        stale.extend(changed.filter(|&next| next < unseen.start));
    }
    for (block, result) in function.blocks.values_mut().zip(results) {
        let slots = &slots[result];
        let is_in_place = |(index, slot): (u32, &Slot)| matches!(*slot, Slot::Old(old) if old == index);
        if slots.len() != block.insts.len() || !(0..).zip(slots).all(is_in_place) {
            let inst = |&slot| match slot {
                Slot::Old(index) => block.insts[index as usize],
                Slot::New(opcode, immediate) => idle_instruction(opcode, immediate, &function.target),
            };
            block.insts = slots.iter().map(inst).collect();
        }
    }
}
