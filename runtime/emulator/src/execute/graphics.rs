//! What only a graphics shader does: exports, interpolation, and running off its end with results in registers.

use wavesmith_isa::Opcode::*;
use wavesmith_isa::{Attribute, Export, Format, Instruction, Operand, Register};

use super::Executor;
use crate::checks::Completion;
use crate::fault::{Checked, FaultKind, fault, not_supported};
use crate::row::{LANES, lanes, whole_quads};
use crate::shader::{Exported, ShaderResults, ShaderRun, defined_value, lane_values};
use crate::shadow::Shadowed;
use crate::vector::number::{Float, Half};
use crate::wave::State;

/// The places of the three values in a channel's parameters, and in the lanes of a quad.
const P0: usize = 0;
const P10: usize = 1;
const P20: usize = 2;
/// The value of a rounding field of the mode register for rounding towards zero.
const TOWARDS_ZERO: u8 = 3;

/// A number with whether any of its bits is poison.
#[derive(Clone, Copy)]
struct Number {
    value: f64,
    is_poison: bool,
}

impl Number {
    fn single(dword: Shadowed<u32>) -> Self {
        Self { value: f32::from_bits(dword.value).into(), is_poison: dword.poison != 0 }
    }

    fn half(dword: Shadowed<u32>, is_high: bool) -> Self {
        let half = dword.map(|bits| (bits >> if is_high { 16 } else { 0 }) as u16);
        Self { value: Half(half.value).to_f64(), is_poison: half.poison != 0 }
    }

    /// Applies the modifiers of the source at `position`.
    fn modified(self, instruction: &Instruction, position: usize) -> Self {
        let has = |bits: u8| bits >> position & 1 != 0;
        let value = if has(instruction.modifiers.abs) { self.value.abs() } else { self.value };
        Self { value: if has(instruction.modifiers.neg) { -value } else { value }, ..self }
    }

    /// The product is exact in f64, so the sum is as good as fused.
    fn times_plus(self, factor: Self, addend: Self) -> Self {
        let is_poison = self.is_poison || factor.is_poison || addend.is_poison;
        Self { value: self.value * factor.value + addend.value, is_poison }
    }
}

/// Rounds to `T`, to nearest or towards zero.
fn rounded<T: Float>(value: f64, truncates: bool) -> u32 {
    let nearest = T::rounded(value);
    nearest.bits() as u32 - u32::from(truncates && nearest.to_f64().abs() > value.abs())
}

impl<'a> Executor<'a, '_> {
    fn shader(&self, instruction: &Instruction) -> Checked<&'a ShaderRun<'a>> {
        let mnemonic = instruction.opcode.info().mnemonic;
        self.dispatch.shader.map_or_else(|| not_supported(format_args!("{mnemonic} in a kernel")), Ok)
    }

    #[inline(never)]
    pub(super) fn execute_graphics(&mut self, instruction: &Instruction) -> Checked {
        match instruction.opcode.format() {
            Format::Export => self.export(instruction),
            Format::Ldsdir => self.load_to_quads(instruction),
            _ => {
                // A result may overwrite what the other lanes of its quad read.
                let mut results = [Shadowed::default(); LANES];
                let exec = self.wave.registers.exec();
                for lane in lanes(exec) {
                    results[lane] = self.interpolate(instruction, lane)?;
                }
                for lane in lanes(exec) {
                    self.wave.registers.set_lane(instruction.defs[0], lane, results[lane].map(u128::from));
                }
                Ok(())
            }
        }
    }

    fn export(&mut self, instruction: &Instruction) -> Checked {
        let registers = &self.wave.registers;
        let vgprs = [0, 1, 2, 3].map(|position| instruction.uses[position].register());
        let exported = Exported {
            export: Export::unpack(instruction.modifiers.immediate),
            exec: registers.exec(),
            sources: vgprs.map(|vgpr| Some(lane_values(registers, vgpr?))),
        };
        self.shader(instruction)?.record(|outcome| outcome.exports.push(exported));
        if let Some(checks) = &mut self.wave.checks {
            checks.waits.start_export(vgprs.into_iter().flatten());
        }
        Ok(())
    }

    /// Records a message of a shader.
    pub(super) fn send_to_pipeline(&mut self, instruction: &Instruction) -> Checked {
        let message =
            (instruction.modifiers.immediate, defined_value(self.wave.registers.dword(Register::M0.index.into())));
        self.shader(instruction)?.record(|outcome| outcome.messages.push(message));
        Ok(())
    }

    /// Ends a shader that has reached the end of its code, where a driver would have put its epilogue.
    #[cold]
    pub(super) fn return_to_epilogue(&mut self, shader: &ShaderRun<'_>) -> Checked {
        self.wave.state = State::Ended;
        if let Some(checks) = &self.wave.checks {
            checks.waits.require_all_loaded()?;
        }
        let registers = &self.wave.registers;
        let sgprs = self.dispatch.code.target.processor.sgprs.min(Register::SGPR_END.into());
        let results = ShaderResults {
            exec: registers.exec(),
            sgprs: (0..sgprs as usize).map(|number| defined_value(registers.dword(number))).collect(),
            vgprs: (0..self.dispatch.vgprs as u16)
                .map(|number| lane_values(registers, Register::vgpr(number, 1)))
                .collect(),
        };
        shader.record(|outcome| outcome.results = Some(results));
        Ok(())
    }

    /// The three values of the channel that an instruction names, for a lane's primitive. From bit 16 on, `m0` has a bit
    /// for each quad after the first, which is set if it starts a new primitive.
    fn parameters(&self, instruction: &Instruction, lane: usize) -> Checked<[Shadowed<u32>; 3]> {
        let Attribute { number, channel, .. } = Attribute::unpack(instruction.modifiers.immediate);
        let m0 = self.wave.registers.scalar(Register::M0).defined("the place of the parameters")?;
        let primitive = (m0 >> 16 & ((1 << (lane / 4)) - 1)).count_ones();
        let all = self.shader(instruction)?.start.parameters.get(primitive as usize);
        match all.and_then(|all| all.as_chunks::<3>().0.get(usize::from(4 * number + channel))) {
            Some(values) => Ok(values.map(Shadowed::clean)),
            None => {
                let message =
                    format_args!("out of bounds: primitive {primitive} has no channel {channel} of attr{number}");
                fault(FaultKind::OutOfBounds, message)
            }
        }
    }

    /// Executes `lds_param_load` or `lds_direct_load`, which write every lane of a quad that has any on.
    fn load_to_quads(&mut self, instruction: &Instruction) -> Checked {
        for lane in lanes(whole_quads(self.wave.registers.exec())) {
            let value = if instruction.opcode == LdsParamLoad {
                self.parameters(instruction, lane)?.get(lane % 4).copied().unwrap_or_default()
            } else {
                self.read_lds_directly()?
            };
            self.wave.registers.set_lane(instruction.defs[0], lane, value.map(u128::from));
        }
        if let Some(checks) = &mut self.wave.checks {
            checks.waits.start(Completion::Export, instruction.defs[0].register());
        }
        Ok(())
    }

    /// The low half of `m0` is the address. The two bits above it are the logarithm of the size, and the third says
    /// that the value is signed.
    fn read_lds_directly(&mut self) -> Checked<Shadowed<u32>> {
        let m0 = self.wave.registers.scalar(Register::M0).defined("the address")? as u32;
        let bytes = 1 << (m0 >> 16 & 3).min(2);
        let unused = if m0 >> 18 & 1 != 0 { 32 - 8 * bytes } else { 0 };
        Ok(self.lds.read(m0 & 0xffff, bytes).map(|bits| ((bits as i32) << unused >> unused) as u32))
    }

    fn dword(&self, operand: Operand, lane: usize) -> Shadowed<u32> {
        self.wave.registers.lane(operand, lane).map(|bits| bits as u32)
    }

    /// One lane's result of an interpolation.
    fn interpolate(&self, instruction: &Instruction, lane: usize) -> Checked<Shadowed<u32>> {
        let Instruction { opcode, uses, modifiers, defs: [destination, _], .. } = *instruction;
        let single =
            |position: usize, lane| Number::single(self.dword(uses[position], lane)).modified(instruction, position);
        let half = |position: usize, lane, is_high| {
            Number::half(self.dword(uses[position], lane), is_high).modified(instruction, position)
        };
        let result = if opcode.format() == Format::Vinterp {
            let in_quad = |place: usize| lane / 4 * 4 + place;
            let selected =
                |position: usize, place| half(position, in_quad(place), modifiers.op_sel >> position & 1 != 0);
            let (difference, addend) = match opcode {
                VInterpP10F32 => (single(0, in_quad(P10)), single(2, in_quad(P0))),
                VInterpP20F32 => (single(0, in_quad(P20)), single(2, lane)),
                VInterpP10F16F32 | VInterpP10RtzF16F32 => (selected(0, P10), selected(2, P0)),
                _ => (selected(0, P20), single(2, lane)),
            };
            difference.times_plus(single(1, lane), addend)
        } else {
            let Attribute { is_high, vertex, .. } = Attribute::unpack(modifiers.immediate);
            let values = self.parameters(instruction, lane)?;
            let (singles, halves) = (values.map(Number::single), values.map(|dword| Number::half(dword, is_high)));
            let (difference, addend) = match opcode {
                VInterpMovF32 => return Ok(values[[P10, P20, P0][usize::from(vertex.min(2))]]),
                VInterpP1F32 => (singles[P10], singles[P0]),
                VInterpP2F32 => (singles[P20], Number::single(self.dword(destination, lane))),
                VInterpP1llF16 => (halves[P10], halves[P0]),
                VInterpP1lvF16 => (halves[P10], half(1, lane, is_high)),
                _ => (halves[P20], single(1, lane)),
            };
            difference.times_plus(single(0, lane), addend)
        };
        Ok(self.round_interpolated(instruction, result, self.dword(destination, lane)))
    }

    /// Applies the output modifiers, and puts a result of 16 bits in its half of what the register held.
    fn round_interpolated(&self, instruction: &Instruction, result: Number, old: Shadowed<u32>) -> Shadowed<u32> {
        let Instruction { opcode, modifiers, .. } = *instruction;
        let value = result.value * [1.0, 2.0, 4.0, 0.5][modifiers.omod as usize];
        let value = match value {
            _ if !modifiers.clamp => value,
            0.0.. => value.min(1.0),
            _ => 0.0,
        };
        let truncates = match opcode {
            VInterpP10RtzF16F32 | VInterpP2RtzF16F32 => true,
            VInterpP1llF16 | VInterpP1lvF16 | VInterpP2F16 | VInterpP2LegacyF16 => {
                self.wave.float_mode.round_16_64 == TOWARDS_ZERO
            }
            _ => false,
        };
        let poison = if result.is_poison { u32::MAX } else { 0 };
        if !opcode.info().defs[0].value_type.is_16_bit() {
            return Shadowed { value: rounded::<f32>(value, truncates), poison };
        }
        let is_high = opcode.format() == Format::Vinterp && modifiers.op_sel >> 3 & 1 != 0;
        let new = Shadowed { value: rounded::<Half>(value, truncates), poison: poison & 0xffff };
        old.join(new, |old, new| if is_high { old & 0xffff | new << 16 } else { old & !0xffff | new })
    }
}
