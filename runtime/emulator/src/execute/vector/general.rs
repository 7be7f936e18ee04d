//! The general path: copies the sources of all lanes, applies modifiers and the mode, computes, and finds poison.

use wavesmith_isa::Opcode::*;
use wavesmith_isa::{Flags, FloatMode, Form, Format, Instruction, SdwaSelect, ValueType};

use super::broadcast;
use crate::execute::Executor;
use crate::fault::{Checked, not_supported};
use crate::registers::{Registers, Source};
use crate::row::{LANES, Row, lanes};
use crate::shadow::{JUNK, PoisonFill, Shadowed, is_mostly_poison};
use crate::vector::alu::{Alu, Rows, transform};
use crate::vector::bfloat;
use crate::vector::operation::{Strategy, VectorOperation, has_mask_bug, has_overlap_bug};
use crate::vector::{Float, Half, directed, dot, dpp, has_bit, mfma, modifiers};

/// Which bits of the results are poison.
struct ResultPoison {
    rows: Rows,
    mask: u64,
}

impl Executor<'_, '_> {
    #[inline(never)]
    pub(super) fn execute_general(&mut self, instruction: &Instruction, operation: &VectorOperation) -> Checked {
        let target = &self.dispatch.code.target;
        match operation.strategy {
            Strategy::Plain | Strategy::Halves | Strategy::Pairs | Strategy::Uniform => {}
            Strategy::WaveMatrix(product) => {
                if self.dispatch.options.checks {
                    self.go_on(product.check_copies(&self.wave.registers, instruction, target));
                }
                product.multiply(&mut self.wave.registers, instruction, target);
                return Ok(());
            }
            Strategy::LaneMove => return self.move_between_lanes(instruction),
            Strategy::Conversion(conversion) => {
                return conversion.run(&mut self.wave.registers, self.wave.clamps_overflow, instruction, target);
            }
            Strategy::Matrix(shape) => {
                mfma::multiply(&mut self.wave.registers, instruction, shape, target);
                return Ok(());
            }
        }
        let is_uniform = matches!(operation.strategy, Strategy::Uniform);
        let exec = if is_uniform { 1 } else { self.wave.registers.exec() };
        self.evaluate(instruction, operation, PoisonFill::Actual)?;
        if self.wave.clamps_overflow {
            self.refuse_narrow_infinity(operation, exec)?;
        }
        let poison = if operation.reads_poison(&self.wave.registers, exec) {
            Some(self.find_poison(instruction, operation)?)
        } else {
            None
        };
        if is_uniform {
            self.write_uniform(operation, poison.as_deref());
            return Ok(());
        }
        let written = dpp::written_lanes(instruction, exec);
        if poison.is_none() && operation.kept_bits == 0 {
            self.dispatch.host.run(
                self,
                #[inline(always)]
                |executor| executor.write_rows(operation, written),
            );
        } else {
            self.write_by_lane(operation, written, poison.as_deref());
        }
        if has_overlap_bug(instruction, target) && self.wave.checks.is_some() {
            let junk = Shadowed { value: JUNK.into(), poison: u64::MAX };
            for lane in lanes(written) {
                self.wave.registers.set_field(instruction.defs[0], lane, 32, 32, junk);
            }
        }
        let mask = if has_mask_bug(instruction.opcode, target) && self.wave.checks.is_some() {
            Shadowed { value: 0, poison: u64::MAX }
        } else {
            Shadowed { value: self.buffers.mask_out, poison: poison.map_or(0, |poison| poison.mask) }
        };
        self.write_mask(operation, mask.map(|bits| bits & written));
        Ok(())
    }

    /// Writes the result of a scalar operation, which every lane has computed alike.
    fn write_uniform(&mut self, operation: &VectorOperation, poison: Option<&ResultPoison>) {
        let registers = &mut self.wave.registers;
        let buffers = &*self.buffers;
        if let Some((destination, _)) = operation.destination {
            let poison = poison.map_or(0, |poison| poison.rows[0][0]);
            registers.set_scalar(destination, Shadowed { value: buffers.result[0][0], poison }.map(u64::from));
        } else if operation.comparison.is_some() {
            let poison = poison.map_or(0, |poison| poison.mask);
            registers.has_new_poison |= poison != 0;
            registers.scc = Shadowed { value: buffers.mask_out, poison }.map(|mask| mask & 1);
        }
    }

    /// Refuses an infinite 16-bit result. Under `FP16_OVFL` it depends on whether the operation overflowed, which is no
    /// longer known here.
    #[cold]
    fn refuse_narrow_infinity(&self, operation: &VectorOperation, exec: u64) -> Checked {
        let infinity = match operation.destination {
            Some((_, ValueType::F16 | ValueType::PackedF16)) => 0x7c00,
            Some((_, ValueType::Bf16 | ValueType::PackedBf16)) => 0x7f80,
            _ => return Ok(()),
        };
        let is_infinite =
            |lane: usize| [0, 16].iter().any(|low| self.buffers.result[0][lane] >> low & 0x7fff == infinity);
        if lanes(exec).any(is_infinite) { not_supported("an infinite 16-bit result under FP16_OVFL") } else { Ok(()) }
    }

    /// Finds which bits of the result depend on poison. It leaves the actual results in the buffers, as it found them.
    #[cold]
    fn find_poison(&mut self, instruction: &Instruction, operation: &VectorOperation) -> Checked<Box<ResultPoison>> {
        let actual = self.buffers.result;
        let actual_mask = self.buffers.mask_out;
        let actual_sources = [0, 1].map(|index| [self.buffers.sources[index][0], self.buffers.sources[index][1]]);
        let mut poison = Box::new(ResultPoison { rows: [Row::ZERO; 4], mask: 0 });
        for fill in PoisonFill::OTHERS {
            self.evaluate(instruction, operation, fill)?;
            poison.mask |= actual_mask ^ self.buffers.mask_out;
            for (bits, (actual, other)) in poison.rows.iter_mut().zip(actual.iter().zip(&self.buffers.result)) {
                for lane in 0..LANES {
                    bits[lane] |= actual[lane] ^ other[lane];
                }
            }
            let Some(comparison) = operation.comparison.filter(|_| fill == PoisonFill::Inverted) else { continue };
            for (before, after) in actual_sources.iter().zip(&self.buffers.sources) {
                for lane in 0..LANES {
                    let [low, high] = [0, 1].map(|row| u64::from(before[row][lane] ^ after[row][lane]));
                    poison.mask |= u64::from(is_mostly_poison(high << 32 | low, comparison.operand_bits)) << lane;
                }
            }
        }
        self.buffers.result = actual;
        self.buffers.mask_out = actual_mask;
        Ok(poison)
    }

    /// Computes the result of every lane into the buffers, with `fill` in the sources' poisoned bits.
    fn evaluate(&mut self, instruction: &Instruction, operation: &VectorOperation, fill: PoisonFill) -> Checked {
        let modifiers = &instruction.modifiers;
        self.evaluate_part(instruction, operation, fill, operation.high_halves, modifiers.neg)?;
        if matches!(operation.strategy, Strategy::Halves | Strategy::Pairs) {
            let low = self.buffers.result[0];
            // Only VOP3P has `op_sel_hi`. In other encodings all three sources give their high halves.
            let high_halves = if instruction.opcode.format() == Format::Vop3p { modifiers.op_sel_hi } else { 0b111 };
            self.evaluate_part(instruction, operation, fill, high_halves, modifiers.neg_hi)?;
            if matches!(operation.strategy, Strategy::Pairs) {
                (self.buffers.result[0], self.buffers.result[1]) = (low, self.buffers.result[0]);
            } else {
                for (high, low) in self.buffers.result[0].iter_mut().zip(*low) {
                    *high = *high << 16 | low;
                }
            }
        }
        if operation.placement != SdwaSelect::Dword {
            modifiers::insert(&mut self.buffers.result, operation.placement, modifiers.sdwa.unused);
        }
        Ok(())
    }

    /// Computes a result, or one half of a packed one. `high_halves` and `negated` have a bit for each source.
    fn evaluate_part(
        &mut self,
        instruction: &Instruction,
        operation: &VectorOperation,
        fill: PoisonFill,
        high_halves: u8,
        negated: u8,
    ) -> Checked {
        self.dispatch.host.run(
            self,
            #[inline(always)]
            |executor| executor.evaluate_part_inline(instruction, operation, fill, high_halves, negated),
        )
    }

    #[inline(always)]
    fn evaluate_part_inline(
        &mut self,
        instruction: &Instruction,
        operation: &VectorOperation,
        fill: PoisonFill,
        high_halves: u8,
        negated: u8,
    ) -> Checked {
        let mode = self.mode_for(operation);
        let buffers = &mut *self.buffers;
        let registers = &self.wave.registers;
        let modifiers = &instruction.modifiers;
        let mixes = instruction.opcode.has(Flags::MIX);
        let is_dot = instruction.opcode.has(Flags::DOT);
        for (index, (rows, &(source, value_type))) in buffers.sources.iter_mut().zip(&operation.sources).enumerate() {
            gather(rows, registers, source, value_type, fill);
            if index == 0 && instruction.form.is_any_dpp() {
                let rows = &mut rows[..1 + usize::from(value_type.is_64_bit())];
                for row in rows.iter_mut() {
                    dpp::shuffle(row, instruction, registers.exec());
                }
            }
            match instruction.form {
                Form::Sdwa if index < 2 => {
                    modifiers::extract(rows, modifiers.sdwa.sources[index], has_bit(modifiers.sdwa.sign_extend, index));
                }
                _ if !has_bit(high_halves, index) || is_dot && value_type.is_packed() => {}
                _ => match value_type {
                    ValueType::B32 | ValueType::F32 => {}
                    ValueType::PackedB32 | ValueType::PackedF32 => rows[0] = rows[1],
                    _ => modifiers::extract(rows, SdwaSelect::Word1, false),
                },
            }
            if is_dot && value_type.is_packed() {
                match instruction.opcode.format() {
                    Format::Vop3p => dot::arrange(rows, value_type, modifiers, index),
                    _ if has_bit(modifiers.neg | modifiers.abs, index) => {
                        return not_supported("neg or abs on a packed source");
                    }
                    _ => {}
                }
                continue;
            }
            let mode = operation.obeys_mode.then_some(&mode);
            modifiers::prepare_source(rows, value_type, has_bit(modifiers.abs, index), has_bit(negated, index), mode);
            if mixes && value_type == ValueType::F16 {
                transform(rows, |a: Half| f32::rounded(a.to_f64()));
            } else if mixes && value_type == ValueType::Bf16 {
                transform(rows, |a: u32| a << 16);
            }
        }
        let Some(lane_loop) = operation.lane_loop else { return not_supported(instruction.opcode.info().mnemonic) };
        let [first, second, third] = &buffers.sources;
        let mask_in = operation.mask_in.map_or(0, |mask| fill.of(registers.scalar(mask)));
        let host = self.dispatch.host;
        let clamp = modifiers.clamp;
        let truth_table = operation.truth_table;
        let sources = [&first[..], second, third];
        let result = &mut buffers.result;
        let mut alu = Alu {
            host,
            sources,
            mask_in,
            result,
            mask_out: 0,
            clamp,
            nan_rule: operation.nan_rule(&mode),
            truth_table,
        };
        let rounding = match operation.destination {
            Some((_, ValueType::F32 | ValueType::PackedF32)) => mode.round_32,
            Some((_, value_type)) if value_type.is_float() => mode.round_16_64,
            _ => 0,
        };
        let rounds_twice = mixes && matches!(operation.destination, Some((_, ValueType::F16 | ValueType::Bf16)));
        if rounding == 0 {
            lane_loop(&mut alu);
        } else if rounds_twice || !directed::run(&mut alu, operation.opcode, rounding, lane_loop) {
            return not_supported(format_args!("{} with directed rounding", instruction.opcode.info().mnemonic));
        }
        buffers.mask_out = alu.mask_out;
        if let Some((_, value_type)) = operation.destination {
            if mixes && value_type == ValueType::F16 {
                transform(&mut buffers.result, |a: f32| Half::rounded(a.to_f64()));
            } else if mixes && value_type == ValueType::Bf16 {
                transform(&mut buffers.result, |a: f32| bfloat::rounded(a.into()));
            }
            if modifiers.clamp && matches!(value_type, ValueType::Bf16 | ValueType::PackedBf16) {
                return not_supported("clamp on a result of bf16");
            }
            if !matches!(operation.opcode, VCvtPkF16F32 | VCvtPkBf16F32) {
                modifiers::finish_result(&mut buffers.result, value_type, modifiers, &mode);
            } else if modifiers.clamp {
                return not_supported("clamp on a packing conversion");
            }
        }
        Ok(())
    }

    /// Writes a result that has poison, or that fills only a part of its register.
    fn write_by_lane(&mut self, operation: &VectorOperation, written: u64, poison: Option<&ResultPoison>) {
        let Some((destination, _)) = operation.destination else { return };
        let registers = &mut self.wave.registers;
        let kept = operation.kept_bits;
        for (offset, row) in self.buffers.result.iter().enumerate().take(destination.dwords.into()) {
            for lane in lanes(written) {
                let new = Shadowed { value: row[lane], poison: poison.map_or(0, |poison| poison.rows[offset][lane]) };
                let old = registers.element(destination, offset, lane);
                registers.set_element(destination, offset, lane, old.join(new, |old, new| old & kept | new & !kept));
            }
        }
    }

    /// The wave's float mode, as it applies to this operation. Denormal mode 3 flushes nothing.
    fn mode_for(&self, operation: &VectorOperation) -> FloatMode {
        let mut mode = self.wave.float_mode;
        mode.dx10_clamp |= operation.lacks_nan_modes;
        if operation.keeps_denormals { FloatMode { denormal_32: 3, denormal_16_64: 3, ..mode } } else { mode }
    }
}

/// Copies a source into its buffer, with `fill` in its poisoned bits.
#[inline(always)]
fn gather(rows: &mut Rows, registers: &Registers, source: Source, value_type: ValueType, fill: PoisonFill) {
    match source {
        Source::Register(register) if register.is_vector() => {
            for (offset, (row, vgpr)) in rows.iter_mut().zip(registers.rows(register)).enumerate() {
                *row = *vgpr;
                for lane in lanes(if fill == PoisonFill::Actual { 0 } else { registers.poisoned_lanes(register) }) {
                    row[lane] = fill.of(registers.element(register, offset, lane).map(u64::from)) as u32;
                }
            }
        }
        _ => broadcast(rows, fill.of(registers.source(source)), value_type),
    }
}
