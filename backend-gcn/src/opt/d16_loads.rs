//! Loads 16 bits straight into one half of a register, where they would be packed with the other at once.

use wavesmith_isa::Opcode::{self, *};

use super::combine::{Combiner, constant};
use crate::mir::{Inst, Op};

/// Each load, and its twins for the low and the high half.
const HALF_LOADS: [(Opcode, [Opcode; 2]); 2] =
    [(GlobalLoadUshort, [GlobalLoadShortD16, GlobalLoadShortD16Hi]), (DsReadU16, [DsReadU16D16, DsReadU16D16Hi])];

/// The selectors of `v_perm_b32` that put 16 new bits in the low half of its first source, and in the high half of its second.
const SELECTORS: [u32; 2] = [0x0706_0100, 0x0504_0100];

impl Combiner<'_> {
    pub(super) fn load_into_half(&mut self, inst: &Inst, opcode: Opcode) -> Option<Inst> {
        if opcode != VPermB32 || !self.target.d16_loads_keep_other_half() {
            return None;
        }
        let selector = constant(self.sources(inst.uses[2], SMovB32).map_or(inst.uses[2], |sources| sources[0]))?;
        let half = SELECTORS.iter().position(|&each| each == selector)?;
        let (new, old) = (inst.uses[1 - half], inst.uses[half].reg()?);
        let load = self.recent_load(new)?;
        let twin = HALF_LOADS.iter().find(|row| load.is(row.0))?.1[half];
        // Two loads into one register would have to take turns.
        if !twin.exists_on(&self.target) || self.definition(old.into()).is_some() {
            return None;
        }
        Some(Inst { op: Op::Real(twin), defs: inst.defs, ..load }.with_tied_use(old))
    }
}
