//! Fills the combiner's table of known bits, which has an entry for each instruction that the sweep has passed.

use wavesmith_frontend::ir::{BinaryOp, Flags, Inst, Signedness, Value, low_bits, sign_extend};

use super::{Combiner, Node};
use crate::analysis::{KnownBits, KnownBitsAnalysis, Operation};

impl Combiner<'_> {
    pub(super) fn known(&self, value: Value) -> KnownBits {
        if let Some(inst) = value.as_inst() {
            return self.known[inst];
        }
        match (self.int(value), self.width(self.type_of(value))) {
            (Some(bits), Some(width)) => KnownBits::exactly(bits, width),
            _ => KnownBits::default(),
        }
    }

    /// The least and the greatest value that the known bits allow.
    pub(super) fn range(&self, value: Value, width: u32, signedness: Signedness) -> (i128, i128) {
        let known = self.known(value);
        if signedness.is_signed() { known.signed_range(width) } else { known.unsigned_range(width) }
    }

    fn known_of_operation(&self, operation: Operation<'_>, width: u32) -> (KnownBits, Flags) {
        let analysis = KnownBitsAnalysis { module: self.module, function: self.function, body: self.body() };
        analysis.of_operation(operation, width, |operand| self.known(operand))
    }

    pub(super) fn known_of_instruction(&self, inst: Inst) -> KnownBits {
        let instruction = &self.body()[inst];
        match self.width(instruction.ty) {
            Some(width) => self.known_of_operation(instruction.into(), width).0,
            None => KnownBits::default(),
        }
    }

    /// The known bits of a node's result. The node gains the flags that the bits of its operands prove.
    pub(super) fn known_of_node(&self, node: &mut Node, width: u32) -> KnownBits {
        let operands = &node.operands[..node.count];
        let operation = Operation { op: node.op, flags: node.flags, operands, metadata: node.metadata };
        let (known, proved) = self.known_of_operation(operation, width);
        node.flags = node.flags | proved;
        known
    }

    /// The known bits that all inputs of a phi share. An induction variable with constant steps keeps the trailing
    /// zeros that its start and steps share, and stays non-negative if it only grows and cannot wrap.
    pub(super) fn known_of_phi(&self, phi: Inst, inputs: impl Iterator<Item = Value>) -> KnownBits {
        let Some(width) = self.width(self.body()[phi].ty) else { return KnownBits::default() };
        // Every bit starts as both zero and one, which the first intersection corrects.
        let mut known = KnownBits { zeros: low_bits(width), ones: low_bits(width) };
        let mut step_bits = 0;
        let mut may_change_sign = false;
        let mut is_induction = false;
        for input in inputs {
            match self.split_constant(input, BinaryOp::Add) {
                Some((base, step, flags)) if base == phi.into() => {
                    is_induction = true;
                    step_bits |= step;
                    may_change_sign |= !flags.contains(Flags::NSW) || sign_extend(step, width) < 0;
                }
                _ => known = known.intersect(self.known(input)),
            }
        }
        if !is_induction {
            return known;
        }
        let sign_bit = if may_change_sign { 0 } else { 1 << (width - 1) };
        let unchanged_bits = low_bits(step_bits.trailing_zeros().min(width)) | sign_bit;
        KnownBits { zeros: known.zeros & unchanged_bits, ones: 0 }
    }
}
