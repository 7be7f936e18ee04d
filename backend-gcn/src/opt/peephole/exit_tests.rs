//! Tests a counter before its step, and not after it. On RDNA the exit of a divergent loop then waits for one result
//! fewer.

use wavesmith_isa::Form;
use wavesmith_isa::Opcode::{VAddU32, VCmpEqU32, VCmpNeU32};

use super::{Combiner, integer_constant};
use crate::mir::{Inst, Operand};

impl Combiner<'_> {
    /// If a compare tests `counter + step == limit` for the sum just before it, puts `counter == limit - step` before
    /// that sum and returns true. The sum can then still overwrite the counter.
    pub(super) fn test_before_step(&mut self, compare: &Inst) -> bool {
        let is_equality = (compare.is(VCmpEqU32) || compare.is(VCmpNeU32)) && compare.form == Form::Native;
        if !is_equality || !self.target.has_rdna_pipeline() {
            return false;
        }
        let [limit, stepped, ..] = compare.uses;
        let Some([step, counter, _]) = self.match_def(stepped, VAddU32) else { return false };
        let Some((limit, step)) = integer_constant(limit).zip(integer_constant(step)) else { return false };
        let stepped = stepped.reg().expect("a sum is in a register");
        if !counter.is_vgpr() || self.def_index(stepped) != Some(self.output.len() - 1) {
            return false;
        }
        let mut earlier = *compare;
        earlier.uses[..2].copy_from_slice(&[Operand::integer(limit.wrapping_sub(step) as i32), counter]);
        let sum = self.output.pop().expect("the sum is the last instruction");
        self.is_dead.pop();
        self.insert(earlier);
        self.push(sum);
        self.remove_use(stepped);
        true
    }
}
