//! RDNA's products of 16 by 16 matrices (WMMA), with the operand layouts that AMD gives. They ignore `exec`.
//!
//! As on CDNA, a sum is exact enough and rounded once, where hardware rounds in steps that AMD does not publish.

use wavesmith_isa::{Element, Flags, Generation, Instruction, Opcode, Operand, Target, WmmaShape};

use super::has_bit;
use super::minifloat::{Fp8Variant, decode, encode};
use crate::fault::{Checked, FaultKind, fault, in_lane};
use crate::registers::Registers;
use crate::shadow::Shadowed;

/// The rows and the columns of the result. Each 16 lanes hold a part of every row of A, and of every column of B.
const SIZE: usize = 16;

#[derive(Clone, Copy)]
pub struct Wmma {
    depth: u8,
    factors: [Element; 2],
    result: Element,
}

/// A row of A or a column of B.
struct FactorLine {
    values: Vec<f64>,
    is_poison: bool,
}

impl Wmma {
    pub fn new(shape: WmmaShape) -> Self {
        Self { depth: shape.depth, factors: [shape.a, shape.b], result: shape.result }
    }

    /// How many elements of A, if `source` is 0, or of B, if it is 1, each lane holds.
    fn per_lane(&self, instruction: &Instruction, source: usize) -> usize {
        let dwords = instruction.uses[source].register().map_or(1, |tuple| tuple.dwords);
        32 * usize::from(dwords) / self.factors[source].bits() as usize
    }

    /// Reads a row of A, if `source` is 0, or a column of B, if it is 1. An element of A meets those of B in the same
    /// group of lanes, so the values need not be in the order of the matrix. On gfx11 each group has all of the line,
    /// and `line` is the lane to read it from.
    fn line(&self, registers: &Registers, instruction: &Instruction, source: usize, line: usize) -> FactorLine {
        let Instruction { opcode, uses, modifiers, .. } = instruction;
        let factor = self.factors[source];
        let bits = self.factors[source].bits();
        let per_lane = self.per_lane(instruction, source);
        let is_sparse = source == 0 && opcode.has(Flags::READS_DESTINATION);
        let mut values = vec![0.0; self.depth.into()];
        let mut poison = 0;
        // With 4-bit elements in wave64, a sparse A may fill only 32 lanes, and B's other half lies 32 lanes on.
        let is_folded =
            opcode.has(Flags::READS_DESTINATION) && self.per_lane(instruction, 0) == self.per_lane(instruction, 1);
        for k in 0..values.len() >> u8::from(is_sparse) {
            let (group, index) = (k / per_lane, k % per_lane);
            let lane = SIZE * if is_folded && source == 1 { group / 2 + group % 2 * 2 } else { group } + line;
            let mut read = |operand: Operand, index: usize, bits: u32| {
                let field = registers.field(operand, lane, index * bits as usize, bits);
                poison |= field.poison;
                field.value
            };
            let stored = read(uses[source], index, bits);
            // Two bits for each element say where among its four it stands. A register holds several sets of them.
            let place = if is_sparse {
                k / 2 * 4 + read(uses[2], usize::from(modifiers.op_sel) * per_lane + index, 2) as usize
            } else {
                k
            };
            values[place] += match factor {
                Element::Iu8 | Element::Iu4 if has_bit(modifiers.neg, source) => {
                    ((stored << (64 - bits)) as i64 >> (64 - bits)) as f64
                }
                Element::Iu8 | Element::Iu4 => stored as f64,
                element if has_bit(if k % 2 == 1 && bits < 32 { modifiers.neg_hi } else { modifiers.neg }, source) => {
                    -decode(element, stored, Fp8Variant::Ocp)
                }
                element => decode(element, stored, Fp8Variant::Ocp),
            };
        }
        FactorLine { values, is_poison: poison != 0 }
    }

    /// The group of 16 lanes that holds a row of C and D, and the row's lowest bit there.
    fn output_place(&self, row: usize, instruction: &Instruction, target: &Target) -> (usize, usize) {
        let groups = target.wave_size() as usize / SIZE;
        let bits = self.result.bits() as usize;
        match (target.generation(), groups) {
            (Generation::Gfx11, _) => {
                (row % groups, 32 * (row / groups) + 16 * usize::from(has_bit(instruction.modifiers.op_sel, 2)))
            }
            (_, 2) => (row / 8, row % 8 * bits),
            _ => (row / 8 + 2 * (row / 4 % 2), row % 4 * bits),
        }
    }

    /// The element of C that starts at bit `low` of a lane, and whether it is poison.
    fn addend(&self, registers: &Registers, instruction: &Instruction, lane: usize, low: usize) -> (f64, bool) {
        let Instruction { opcode, defs, uses, modifiers, .. } = instruction;
        // `v_wmma_bf16f32` adds f32 to a narrower result.
        let is_wider = opcode == &Opcode::VWmmaBf16f32M16K32Bf16;
        let (element, low) = if is_wider { (Element::F32, 2 * low) } else { (self.result, low) };
        let field = match if opcode.has(Flags::READS_DESTINATION) { defs[0] } else { uses[2] } {
            Operand::Inline(constant) => Shadowed::clean(constant.bits(opcode.info().uses[2].value_type)),
            operand => registers.field(operand, lane, low, element.bits()),
        };
        let value = decode(element, field.value & u64::MAX >> (64 - element.bits()), Fp8Variant::Ocp);
        // For C, `neg_hi` means the absolute value.
        let value = if has_bit(modifiers.neg_hi, 2) { value.abs() } else { value };
        (if has_bit(modifiers.neg, 2) { -value } else { value }, field.poison != 0)
    }

    pub fn multiply(&self, registers: &mut Registers, instruction: &Instruction, target: &Target) {
        // On gfx11 a group of lanes computes its rows of the result from its own copies of the factors.
        let copies = if target.generation() == Generation::Gfx11 { registers.wave_size() / SIZE } else { 1 };
        let columns: Vec<_> = (0..SIZE * copies).map(|line| self.line(registers, instruction, 1, line)).collect();
        let mut results = Vec::with_capacity(SIZE * SIZE);
        for i in 0..SIZE {
            let (group, low) = self.output_place(i, instruction, target);
            let first = group % copies * SIZE;
            let row = self.line(registers, instruction, 0, first + i);
            for (lane, column) in (group * SIZE..).zip(&columns[first..first + SIZE]) {
                let (addend, is_poison) = self.addend(registers, instruction, lane, low);
                let sum = row.values.iter().zip(&column.values).fold(addend, |sum, (a, b)| sum + a * b);
                let sum = if instruction.modifiers.clamp { sum.clamp(i32::MIN.into(), i32::MAX.into()) } else { sum };
                let poison = if is_poison || row.is_poison || column.is_poison { u64::MAX } else { 0 };
                results.push((lane, low, Shadowed { value: encode(self.result, sum, Fp8Variant::Ocp), poison }));
            }
        }
        for (lane, low, data) in results {
            registers.set_field(instruction.defs[0], lane, low, self.result.bits(), data);
        }
    }

    /// Checks that every 16 lanes hold the whole of each factor, as gfx11 requires. They may order a line differently.
    pub fn check_copies(&self, registers: &Registers, instruction: &Instruction, target: &Target) -> Checked {
        if target.generation() != Generation::Gfx11 {
            return Ok(());
        }
        for source in 0..2 {
            let Operand::Register(tuple) = instruction.uses[source] else { continue };
            let elements = |lane: usize| {
                let mut values = self.line(registers, instruction, source, lane).values;
                values.sort_by(f64::total_cmp);
                values.into_iter().map(f64::to_bits)
            };
            let differs = |&lane: &usize| {
                registers.rows(tuple).iter().any(|row| row[lane] != row[lane % SIZE])
                    && !registers.has_poison(tuple, 1 << (lane % SIZE))
                    && elements(lane).ne(elements(lane % SIZE))
            };
            if let Some(lane) = (SIZE..registers.wave_size()).find(differs) {
                let first = lane % SIZE;
                let message = format_args!("a matrix product needs {tuple} to hold the same here as in lane {first}");
                return fault(FaultKind::MatrixOperand, message).map_err(in_lane(lane));
            }
        }
        Ok(())
    }
}
