//! `machine-cse`: removes a vector load whose dwords earlier loads of its block have all fetched.
//!
//! The optimiser reuses only a load of the same type at the same address. Loads of vectors that overlap in other ways
//! are left, and show here as ranges of offsets from one base. The pass needs SSA form and keeps it.

use std::collections::VecDeque;

use crate::load_store::{Direction, Encoding};
use crate::mir::{Footprint, Function, Inst, Reg};

/// Only this many of the latest loads are searched. An older value is not worth the register that would keep it.
const WINDOW: usize = 64;

/// A load whose result is still what the memory holds.
struct Available {
    footprint: Footprint,
    result: Reg,
}

pub fn remove_repeated_loads(function: &mut Function) {
    if function.registers.has_whole_wave() {
        return;
    }
    let mut available: VecDeque<Available> = VecDeque::new();
    let mut copies = Vec::new();
    for block in function.blocks.values_mut() {
        available.clear();
        for (index, inst) in block.insts.iter_mut().enumerate() {
            if !available.is_empty() && inst.is_scheduling_boundary() {
                available.clear();
            }
            let Some(footprint) = Footprint::of(inst) else { continue };
            if footprint.writes {
                available.retain(|load| !load.footprint.must_precede(&footprint));
            } else if let Some(result) = whole_dwords_loaded(inst, &footprint) {
                let sources = (footprint.offset..).step_by(4).map(|offset| find_dword(&available, &footprint, offset));
                let mut own: Vec<Inst> =
                    result.each_dword().zip(sources).map_while(|(to, from)| Some(Inst::copy(to, from?))).collect();
                if own.len() == result.dwords.into() {
                    *inst = own.pop().expect("a load has a dword");
                    copies.extend(own.into_iter().map(|copy| (index, copy)));
                } else {
                    available.truncate(WINDOW - 1);
                    available.push_front(Available { footprint, result });
                }
            }
        }
        block.insert_all(&copies);
        copies.clear();
    }
}

/// The result of a plain load of whole dwords. A buffer's range check may treat the dwords of two loads differently.
fn whole_dwords_loaded(inst: &Inst, footprint: &Footprint) -> Option<Reg> {
    let kind = footprint.load_store?;
    let is_plain =
        kind.direction == Direction::Load && kind.encoding != Encoding::Buffer && !inst.is_scheduling_boundary();
    inst.defs[0].reg().filter(|result| is_plain && 4 * result.dwords == kind.bytes)
}

/// The register that holds the dword at an offset from the base of `wanted`.
fn find_dword(available: &VecDeque<Available>, wanted: &Footprint, offset: i32) -> Option<Reg> {
    available.iter().find_map(|Available { footprint, result }| {
        let distance = offset - footprint.offset;
        let holds_it = (0..4 * i32::from(result.dwords)).contains(&distance) && distance % 4 == 0;
        (holds_it && footprint.has_base_of(wanted)).then(|| result.part(distance as u8 / 4, 1))
    })
}
