//! Executes vector instructions: computes all lanes, and writes the active ones.

mod general;
mod lane_moves;

use wavesmith_isa::{Instruction, Register, ValueType};

use super::Executor;
use crate::code::{Decoded, Handler};
use crate::fault::Checked;
use crate::registers::Source;
use crate::row::{LANES, Row};
use crate::shadow::Shadowed;
use crate::vector::VectorOperation;
use crate::vector::alu::{Alu, LaneLoop, OperandBuffers, Rows};

/// Copies a scalar or a constant to every lane.
#[inline(always)]
fn broadcast(rows: &mut Rows, bits: u64, value_type: ValueType) {
    rows[0] = Row([bits as u32; LANES]);
    if value_type.is_64_bit() || matches!(value_type, ValueType::PackedB32 | ValueType::PackedF32) {
        rows[1] = Row([(bits >> 32) as u32; LANES]);
    }
}

impl Executor<'_, '_> {
    #[inline(always)]
    pub fn execute_vector(
        &mut self,
        instruction: &Instruction,
        operation: &VectorOperation,
        is_checked: bool,
    ) -> Checked {
        let (wave, exec) = (&*self.wave, self.wave.registers.exec());
        if let Some(lane_loop) = operation.lane_loop
            && self.dispatch.takes_fast_paths
            && operation.is_plain_in(&wave.float_mode)
            && !wave.clamps_overflow
            && !(is_checked && operation.reads_poison(&wave.registers, exec))
        {
            let mask = self.evaluate_in_place(operation, lane_loop);
            self.write_rows(operation, exec);
            self.write_mask(operation, Shadowed::clean(mask & exec));
            return Ok(());
        }
        self.execute_general(instruction, operation)
    }

    /// Executes a VOPD pair. Both instructions read their sources before either writes.
    #[inline(never)]
    pub fn execute_dual(&mut self, [first, second]: &[Decoded; 2], is_checked: bool) -> Checked {
        let execute = |executor: &mut Self, half: &Decoded| match &half.handler {
            Handler::Vector(operation) => executor.execute_vector(&half.instruction, operation, is_checked),
            _ => unreachable!("only vector instructions pair"),
        };
        let result = first.instruction.defs[0];
        if !second.reads.iter().any(|&read| result.register().is_some_and(|result| result.overlaps(read))) {
            return [first, second].into_iter().try_for_each(|half| execute(self, half));
        }
        let read =
            |executor: &Self| std::array::from_fn::<_, LANES, _>(|lane| executor.wave.registers.lane(result, lane));
        // The second instruction must see the old value of the first one's result, so that is put back in between.
        let mut held = read(self);
        for half in [first, second] {
            execute(self, half)?;
            let put_back = std::mem::replace(&mut held, read(self));
            for (lane, data) in put_back.into_iter().enumerate() {
                self.wave.registers.set_lane(result, lane, data);
            }
        }
        Ok(())
    }

    /// The fast path, which reads VGPRs in place. It leaves the result in its buffer, and gives the lane mask.
    #[inline(always)]
    fn evaluate_in_place(&mut self, operation: &VectorOperation, lane_loop: LaneLoop) -> u64 {
        let registers = &self.wave.registers;
        let OperandBuffers { sources: buffers, result, .. } = &mut *self.buffers;
        let mut alu = Alu {
            host: self.dispatch.host,
            sources: [&[Row::ZERO]; 3],
            mask_in: if let Some(mask) = operation.mask_in { registers.scalar(mask).value } else { 0 },
            result,
            mask_out: 0,
            clamp: false,
            nan_rule: operation.nan_rule(&self.wave.float_mode),
            truth_table: operation.truth_table,
        };
        for ((rows, buffer), &(source, value_type)) in alu.sources.iter_mut().zip(buffers).zip(&operation.sources) {
            *rows = match source {
                Source::Register(register) if register.is_vector() => registers.rows(register),
                _ => {
                    broadcast(buffer, registers.source(source).value, value_type);
                    buffer
                }
            };
        }
        lane_loop(&mut alu);
        alu.mask_out
    }

    /// Writes a result of whole registers with no poison.
    #[inline(always)]
    fn write_rows(&mut self, operation: &VectorOperation, written: u64) {
        let Some((destination, _)) = operation.destination else { return };
        match self.wave.registers.rows_to_define(destination, written) {
            [vgpr] => vgpr.merge(&self.buffers.result[0], written),
            tuple => {
                for (vgpr, row) in tuple.iter_mut().zip(&self.buffers.result) {
                    vgpr.merge(row, written);
                }
            }
        }
    }

    #[inline(always)]
    fn write_mask(&mut self, operation: &VectorOperation, mask: Shadowed<u64>) {
        let Some(register) = operation.mask_out else { return };
        self.wave.registers.set_scalar(register, mask);
        if operation.also_writes_exec {
            self.wave.registers.set_scalar(Register::EXEC, mask);
        }
    }
}
