//! Exports, interpolation, and the other intrinsics that only shaders use.

use smallvec::smallvec;
use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic::{self, *};
use wavesmith_frontend::ir::{self, Instruction, Stage, Type, Value};
use wavesmith_isa::Opcode::{self, *};
use wavesmith_isa::{Attribute, Export, Features, Generation, HardwareRegister, Register, WaitCounts};

use super::Selector;
use crate::builder::{Part, Parts};
use crate::mir::{Bank, Inst, Operand, Purpose, Reg};
use crate::relocations::relocated_symbol;

/// The priority at which a shader with exports runs, under [`Features::EXPORT_PRIORITY_BUG`].
const PRIORITY_BETWEEN_EXPORTS: u16 = 2;
/// The `wait_exp` of an interpolation that waits for nothing. Ordinary waits go before it.
const NO_EXPORT_WAIT: u8 = 7;
const DEPTH_TARGET: u8 = 8;
/// The immediate of `s_wait_event` that waits until the earlier waves which overlap this one have exported.
const EXPORT_READY_EVENT: u16 = 2;
/// The value of a rounding field of the mode register for rounding towards zero.
const TOWARDS_ZERO: u32 = 3;

impl Selector<'_> {
    pub(super) fn is_export(&self, inst: ir::Inst) -> bool {
        matches!(self.body[inst].intrinsic(), Some(AmdgcnExp | AmdgcnExpCompr | AmdgcnExpRow))
    }

    pub(super) fn select_export(&mut self, inst: ir::Inst, intrinsic: Intrinsic, operands: &[Value]) -> Result<Parts> {
        self.require_opcode(Opcode::Exp)?;
        let &[target, channels, ref sources @ .., is_done, last] = operands else {
            unreachable!("the verifier has checked the signature")
        };
        let generation = self.builder.target.generation();
        let has_rows = generation >= Generation::Gfx11;
        let export = Export {
            target: self.immediate(target).min(64) as u8,
            is_compressed: intrinsic == AmdgcnExpCompr,
            is_done: is_done == Value::TRUE,
            // From gfx11 on, every export has the valid mask.
            has_valid_mask: intrinsic != AmdgcnExpRow && last == Value::TRUE && !has_rows,
            has_row: intrinsic == AmdgcnExpRow,
        };
        let is_encodable = if has_rows { !export.is_compressed } else { !export.has_row };
        if !is_encodable || Export::target_name(export.target, generation).is_none() {
            return self.unsupported(format!("this export on {}", self.builder.target.processor.name));
        }
        let mut machine = Inst::immediate(Opcode::Exp, export.pack());
        machine.modifiers.dmask = self.immediate(channels) as u8 & 15;
        for channel in (0..4).filter(|channel| machine.modifiers.dmask >> channel & 1 != 0) {
            let position = export.source_of(channel);
            if machine.uses[position] == Operand::Off {
                let dword = self.dwords_of(sources[position])?[0];
                machine.uses[position] = self.builder.in_vgpr(dword).into();
            }
        }
        if export.has_row {
            self.set_m0_to(last)?;
        }
        self.builder.push(machine);
        if self.has_feature(Features::EXPORT_PRIORITY_BUG) && !self.is_followed_by_export(inst) {
            self.builder.push(Inst::immediate(SSetprio, 0));
            self.builder.push(Inst::new(SWaitcntExpcnt, &[], &[Reg::fixed(Register::NULL).into()]));
            self.builder.push(Inst::immediate(SNop, 1));
            self.raise_priority_for_exports();
        }
        Ok(Parts::new())
    }

    fn is_followed_by_export(&self, inst: ir::Inst) -> bool {
        let mut rest = self.body[self.block].insts.iter().rev().take_while(|&&other| other != inst);
        rest.any(|&other| self.is_export(other))
    }

    pub(super) fn raise_priority_for_exports(&mut self) {
        self.builder.push(Inst::immediate(SSetprio, PRIORITY_BETWEEN_EXPORTS));
    }

    /// A pixel shader whose lanes have all been killed must still export, to say so.
    pub(super) fn end_without_lanes(&mut self) -> Parts {
        let attribute = |name| self.module.function_attribute(self.function_id, name);
        let has_colours = attribute("amdgpu-color-export") != Some("0");
        let has_depth = attribute("amdgpu-depth-export").is_some_and(|value| value != "0");
        let generation = self.builder.target.generation();
        let must_export = has_colours || has_depth || generation < Generation::Gfx10;
        if self.module[self.function_id].stage() == Some(Stage::Pixel) && must_export && self.builder.has(Opcode::Exp) {
            let has_null = Export::target_name(Export::NULL, generation).is_some();
            let target = if has_null {
                Export::NULL
            } else if has_colours {
                0
            } else {
                DEPTH_TARGET
            };
            let export = Export { target, is_done: true, has_valid_mask: has_null, ..Export::default() };
            self.builder.emit(self.builder.masks.mov, &[self.builder.masks.exec.into()], &[Operand::integer(0)]);
            self.builder.push(Inst::immediate(Opcode::Exp, export.pack()));
        }
        Parts::new()
    }

    pub(super) fn keep_lanes(&mut self, lanes: Value) -> Result<Parts> {
        if lanes != Value::TRUE {
            let (lanes, masks) = (self.part_of(lanes)?, self.builder.masks);
            let lanes = self.builder.mask_operand(lanes);
            self.builder.emit(masks.and, &[masks.exec.into()], &[masks.exec.into(), lanes]);
            self.builder.start_exec_region();
        }
        Ok(Parts::new())
    }

    /// Selects `llvm.amdgcn.wqm.vote`, which is true in a quad if its operand is in any lane of it.
    pub(super) fn select_quad_vote(&mut self, vote: Value) -> Result<Parts> {
        let vote = self.part_of(vote)?;
        let vote = self.builder.clear_inactive_lanes(vote);
        let (vote, result) = (self.builder.mask_operand(vote), self.builder.new_mask_register());
        self.builder.emit(self.builder.masks.whole_quads, &[result.into()], &[vote]);
        Ok(smallvec![Part::divergent_mask(result)])
    }

    fn set_m0_to(&mut self, value: Value) -> Result<()> {
        let value = self.part_of(value)?;
        let value = self.builder.read_first_lane(value);
        self.builder.set_m0(value);
        Ok(())
    }

    fn attribute_of(&self, channel: Value, number: Value) -> Result<Attribute> {
        match (self.immediate(channel), self.immediate(number)) {
            (channel @ 0..4, number) if number <= Attribute::LAST.into() => {
                Ok(Attribute { number: number as u8, channel: channel as u8, ..Attribute::default() })
            }
            _ => self.unsupported("an attribute past attr32.w"),
        }
    }

    fn emit_interpolation(&mut self, opcode: Opcode, attribute: Attribute, sources: &[Part]) -> Inst {
        let mut inst = Inst::immediate(opcode, attribute.pack());
        for (position, &source) in sources.iter().enumerate() {
            inst.uses[position] = self.builder.in_vgpr(source).into();
        }
        inst.defs[0] = self.builder.new_vgpr().into();
        inst
    }

    fn push_for_result(&mut self, inst: Inst) -> Part {
        self.builder.push(inst);
        Part::of(inst.defs[0].reg().expect("the instruction has a result"))
    }

    /// Selects the interpolation that reads its parameters from LDS, at the place that `m0` describes.
    pub(super) fn select_interpolation(&mut self, intrinsic: Intrinsic, operands: &[Value]) -> Result<Parts> {
        let is_16_bit = matches!(intrinsic, AmdgcnInterpP1F16 | AmdgcnInterpP2F16);
        self.require_opcode(if is_16_bit { VInterpP2F16 } else { VInterpP1F32 })?;
        let (values, rest) =
            operands.split_at(if matches!(intrinsic, AmdgcnInterpP2 | AmdgcnInterpP2F16) { 2 } else { 1 });
        let attribute = self.attribute_of(rest[0], rest[1])?;
        let halves = Attribute { is_high: rest[2] == Value::TRUE, ..attribute };
        let parts = self.dwords_of_all(values)?;
        self.set_m0_to(rest[rest.len() - 1])?;
        let inst = match intrinsic {
            AmdgcnInterpMov => match self.immediate(values[0]) {
                vertex @ 0..3 => {
                    self.emit_interpolation(VInterpMovF32, Attribute { vertex: vertex as u8, ..attribute }, &[])
                }
                _ => return self.unsupported("a parameter of a fourth vertex"),
            },
            AmdgcnInterpP1 => self.emit_interpolation(VInterpP1F32, attribute, &parts),
            AmdgcnInterpP2 => {
                let sum = self.builder.tied_use(parts[0], Bank::Vector);
                self.emit_interpolation(VInterpP2F32, attribute, &parts[1..]).with_tied_use(sum)
            }
            // On gfx8 an LDS may have too few banks to read two parameters at once.
            AmdgcnInterpP1F16 if self.builder.target.generation() == Generation::Gfx8 => {
                let first_vertex = self.emit_interpolation(VInterpMovF32, Attribute { vertex: 2, ..attribute }, &[]);
                let first_vertex = self.push_for_result(first_vertex);
                self.emit_interpolation(VInterpP1lvF16, halves, &[parts[0], first_vertex])
            }
            AmdgcnInterpP1F16 => self.emit_interpolation(VInterpP1llF16, halves, &parts),
            _ => self.emit_interpolation(VInterpP2F16, halves, &[parts[1], parts[0]]),
        };
        if !is_16_bit {
            return Ok(smallvec![self.push_for_result(inst)]);
        }
        // These intrinsics round towards zero, and the instructions take their rounding from the mode for 16 bits.
        self.set_rounding_of_halves(TOWARDS_ZERO);
        let result = self.push_for_result(inst.with_purpose(Purpose::Ordered));
        self.set_rounding_of_halves(0);
        Ok(smallvec![result])
    }

    fn set_rounding_of_halves(&mut self, rounding: u32) {
        let field = HardwareRegister::Mode.bit(2) | HardwareRegister::Mode.low_bits(2);
        let mut set = Inst::immediate(SSetregImm32B32, field);
        set.uses[0] = Operand::Literal(rounding);
        self.builder.push(set);
    }

    /// Selects `lds.param.load` or `lds.direct.load`. They write whole quads, so the result is a whole-wave register.
    pub(super) fn select_parameter_load(&mut self, call: &Instruction) -> Result<Parts> {
        let operands = call.arguments(self.module);
        let mut inst = match *operands {
            [channel, number, _] => Inst::immediate(LdsParamLoad, self.attribute_of(channel, number)?.pack()),
            _ if self.module.bit_size(call.ty) <= 32 => Inst::new(LdsDirectLoad, &[], &[]),
            _ => return self.unsupported_operation(call),
        };
        self.require_opcode(LdsParamLoad)?;
        let is_nested = self.builder.is_whole_wave();
        let saved_exec = self.enable_whole_quads();
        self.set_m0_to(operands[operands.len() - 1])?;
        if !is_nested {
            self.builder.enter_whole_wave_mode();
        }
        inst.defs[0] = self.builder.new_vgpr().into();
        let result = self.push_for_result(inst);
        if !is_nested {
            self.builder.leave_whole_wave_mode();
        }
        self.restore_exec(saved_exec);
        self.unpack_from_memory(call.ty, &[result])
    }

    /// Selects the interpolation that finds the three vertices' parameters in the first lanes of each quad.
    pub(super) fn select_interpolation_in_quads(&mut self, intrinsic: Intrinsic, operands: &[Value]) -> Result<Parts> {
        let opcode = match intrinsic {
            AmdgcnInterpInregP10 => VInterpP10F32,
            AmdgcnInterpInregP2 => VInterpP20F32,
            AmdgcnInterpInregP10F16 => VInterpP10F16F32,
            AmdgcnInterpInregP2F16 => VInterpP2F16F32,
            AmdgcnInterpP10RtzF16 => VInterpP10RtzF16F32,
            _ => VInterpP2RtzF16F32,
        };
        self.require_opcode(opcode)?;
        let sources = self.dwords_of_all(&operands[..3])?;
        let mut inst = self.emit_interpolation(opcode, Attribute::default(), &sources);
        inst.modifiers.offset1 = NO_EXPORT_WAIT;
        if operands.get(3) == Some(&Value::TRUE) {
            inst.modifiers.op_sel = opcode.halves() & 0b111;
        }
        Ok(smallvec![self.push_for_result(inst)])
    }

    /// Selects an addition to, or a subtraction from, one of the counters of streamed-out primitives.
    pub(super) fn select_geometry_counter(&mut self, opcode: Opcode, call: &Instruction) -> Result<Parts> {
        self.require_opcode(opcode)?;
        let offset = self.immediate(call.operands[1]);
        if !matches!(call.ty, Type::I32 | Type::I64) || offset > u16::MAX.into() {
            return self.unsupported_operation(call);
        }
        let (value, result) = (self.part_of(call.operands[0])?, self.builder.new_register(Bank::Vector, 2));
        let mut inst =
            Inst::new(opcode, &[result.into()], &[self.builder.in_vgpr(value).into()]).with_offset(offset as i32);
        inst.modifiers.gds = true;
        self.builder.push(inst);
        self.builder.push(Inst::immediate(SWaitcnt, WaitCounts::ZERO.pack(self.builder.target.generation())));
        self.unpack_from_memory(call.ty, &Part::all(result))
    }

    pub(super) fn wait_until_exports_are_ready(&mut self) -> Result<Parts> {
        self.select_as(Inst::immediate(SWaitEvent, EXPORT_READY_EVENT))
    }

    pub(super) fn select_exiting_wave_id(&mut self) -> Result<Parts> {
        let has_it =
            |target: &wavesmith_isa::Target| matches!(target.generation(), Generation::Gfx9 | Generation::Gfx10);
        if !has_it(&self.builder.target) {
            return self.unsupported_on_processor("the number of the exiting wave", has_it);
        }
        let read = Inst::new(SMovB32, &[], &[Reg::fixed(Register::POPS_EXITING_WAVE_ID).into()]);
        Ok(self.push_ordered(read))
    }

    /// Selects `llvm.amdgcn.reloc.constant`, whose value the driver fills in.
    pub(super) fn select_relocated_constant(&mut self, call: &Instruction) -> Result<Parts> {
        let Some(name) = relocated_symbol(self.module, call) else { return self.unsupported_operation(call) };
        let result = self.builder.new_register(Bank::Scalar, 1);
        let symbol = format!("\"{}\"", name.escape_default()).replace('$', "$$");
        self.emit_assembly(format!("s_mov_b32 $0, {symbol}@abs32@lo"), &[result], &[], &[]);
        Ok(Part::all(result))
    }
}
