//! Intrinsics that move values between the lanes of a wave: ballots, reads and writes of one lane, permutations and
//! DPP.
//!
//! The hardware moves one dword at a time, so a value of any other type is split into the dwords of its memory layout.

use smallvec::smallvec;
use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic::{self, *};
use wavesmith_frontend::ir::{FloatPredicate, Instruction, IntPredicate, Op, Type, Value};
use wavesmith_isa::Opcode::{self, *};
use wavesmith_isa::{Dpp, Features, Form};

use super::Selector;
use crate::builder::{Builder, Part, Parts, Shift, ZERO, any_vector};
use crate::mir::{Bank, Inst, MemoryOperand, Operand, Purpose, Reg};

/// LLVM's number for the first integer predicate. The float predicates are numbered from zero.
const FIRST_INTEGER_PREDICATE: u32 = 32;
/// A DPP8 selector has three bits for each of eight lanes.
const DPP8_SELECTOR_BITS: u32 = 0xff_ffff;

/// A lane's number as an operand. The hardware takes it modulo the wave size.
fn lane_operand(builder: &mut Builder, lane: Part) -> Operand {
    match lane.constant() {
        Some(number) => Operand::integer((number % builder.target.wave_size()) as i32),
        None => builder.in_sgpr(lane).into(),
    }
}

/// Reads a dword from one lane, whether or not that lane is on.
pub(super) fn read_lane(builder: &mut Builder, value: Part, lane: Part) -> Part {
    if !value.is_vector() {
        return value;
    }
    let uses = [builder.in_vgpr(value).into(), lane_operand(builder, lane)];
    let result = builder.new_sgpr();
    builder.emit(VReadlaneB32, &[result.into()], &uses);
    Part::of(result)
}

/// Gives `old` with `value` in one lane. That lane may be off, so the write goes to a reserved VGPR, where it can
/// destroy nothing.
fn write_lane(builder: &mut Builder, value: Part, lane: Part, old: Part) -> Part {
    let (value, mut lane) = (builder.in_sgpr(value), lane_operand(builder, lane));
    let vgpr = builder.write_lane_vgpr();
    builder.assign(vgpr, &[old]);
    if let Operand::Reg(sgpr) = lane {
        // The value takes the constant bus, and `m0` is the only register that can name the lane without it.
        builder.push(Inst::copy(Reg::M0, sgpr));
        lane = Reg::M0.into();
    }
    builder.push(Inst::new(VWritelaneB32, &[vgpr.into()], &[value.into(), lane]).with_purpose(Purpose::Ordered));
    Part::of(builder.copy_of(vgpr))
}

/// Emits `ds_permute_b32` or `ds_bpermute_b32`, whose address is four times the number of the other lane.
fn ds_permute(builder: &mut Builder, opcode: Opcode, address: Part, value: Part) -> Part {
    let mut inst = Inst::new(opcode, &[], &[]);
    inst.set_memory_operand(MemoryOperand::Address, builder.in_vgpr(address));
    inst.set_memory_operand(MemoryOperand::Data, builder.in_vgpr(value));
    let result = builder.new_vgpr();
    inst.defs[0] = result.into();
    builder.push(inst);
    builder.assume_quiet_if_all_are(Part::of(result), &[value])
}

/// Emits a copy of `template` that moves `source` to a new VGPR. Lanes that it does not write get `old`, if it takes
/// such a value.
pub(super) fn move_across_lanes(builder: &mut Builder, mut template: Inst, source: Part, old: Option<Part>) -> Part {
    template.uses[0] = builder.in_vgpr(source).into();
    let result = builder.new_vgpr();
    template.defs[0] = result.into();
    if let Some(old) = old {
        template = template.with_tied_use(builder.tied_use(old, Bank::Vector));
    }
    builder.push(template);
    builder.assume_quiet_if_all_are(Part::of(result), &[source, old.unwrap_or(Part::Undef)])
}

impl Selector<'_> {
    /// Selects an intrinsic whose result has the type of each of `values`. `select_dword` gets the same dword of each
    /// value, and returns that dword of the result.
    fn for_each_dword<const N: usize>(
        &mut self,
        call: &Instruction,
        values: [Value; N],
        mut select_dword: impl FnMut(&mut Builder, [Part; N]) -> Part,
    ) -> Result<Parts> {
        if self.module.is_aggregate(call.ty) {
            return self.unsupported_operation(call);
        }
        let sources = values.into_iter().map(|value| self.dwords_of(value)).collect::<Result<Vec<Parts>>>()?;
        let dword_of_each = |index: usize| std::array::from_fn(|value| sources[value][index]);
        let dwords: Parts =
            (0..sources[0].len()).map(|index| select_dword(&mut self.builder, dword_of_each(index))).collect();
        self.unpack_from_memory(call.ty, &dwords)
    }

    /// Selects `llvm.amdgcn.ballot`, or the older `llvm.amdgcn.icmp` and `llvm.amdgcn.fcmp`, which compare first.
    pub(super) fn select_ballot(&mut self, intrinsic: Intrinsic, call: &Instruction) -> Result<Parts> {
        let operands = call.arguments(self.module);
        let mask = if intrinsic == AmdgcnBallot {
            self.part_of(operands[0])?
        } else {
            self.compare_by_number(intrinsic, operands)?
        };
        let mask = self.builder.clear_inactive_lanes(mask);
        let mut parts: Parts = self.builder.mask_to_integer(mask)[..].into();
        parts.resize(self.part_count(call.ty)?, ZERO);
        Ok(parts)
    }

    /// Compares two operands by the predicate whose number is the third. An invalid number gives poison.
    fn compare_by_number(&mut self, intrinsic: Intrinsic, operands: &[Value]) -> Result<Part> {
        let (left, right, number) = (operands[0], operands[1], self.immediate(operands[2]));
        if intrinsic == AmdgcnFcmp {
            let Some(&predicate) = FloatPredicate::ALL.get(number as usize) else { return Ok(Part::Undef) };
            return self.compare(Op::FCmp(predicate), left, right, 0);
        }
        let Some(&predicate) = IntPredicate::ALL.get(number.wrapping_sub(FIRST_INTEGER_PREDICATE) as usize) else {
            return Ok(Part::Undef);
        };
        let comparison = self.integer_comparison(predicate, left, right, 0)?;
        Ok(self.builder.vector_compare(comparison))
    }

    pub(super) fn select_inverse_ballot(&mut self, call: &Instruction) -> Result<Parts> {
        if !(self.builder.target.wave_size()..=64).contains(&self.element_bits(call.operands[0])) {
            return self.unsupported_operation(call);
        }
        let bits = self.pair_of(call.operands[0])?;
        Ok(smallvec![self.builder.mask_from_integer(bits)])
    }

    /// Selects `readfirstlane`, `readlane` or `writelane`.
    pub(super) fn select_lane_access(&mut self, intrinsic: Intrinsic, call: &Instruction) -> Result<Parts> {
        let operands = call.arguments(self.module);
        if intrinsic == AmdgcnReadfirstlane {
            return self.for_each_dword(call, [operands[0]], |builder, [value]| builder.read_first_lane(value));
        }
        let lane = self.part_of(operands[1])?;
        if intrinsic == AmdgcnReadlane {
            return self.for_each_dword(call, [operands[0]], |builder, [value]| read_lane(builder, value, lane));
        }
        self.for_each_dword(call, [operands[0], operands[2]], |builder, [value, old]| {
            write_lane(builder, value, lane, old)
        })
    }

    pub(super) fn select_ds_permute(&mut self, opcode: Opcode, operands: &[Value]) -> Result<Parts> {
        let (address, value) = (self.part_of(operands[0])?, self.part_of(operands[1])?);
        let fixed = (opcode == DsBpermuteB32).then(|| self.try_fixed_shuffle(operands[0], value)).flatten();
        Ok(smallvec![fixed.unwrap_or_else(|| ds_permute(&mut self.builder, opcode, address, value))])
    }

    /// Selects `llvm.amdgcn.ds.swizzle`, whose pattern goes in the instruction's offset field.
    pub(super) fn select_ds_swizzle(&mut self, operands: &[Value]) -> Result<Parts> {
        let pattern = self.immediate(operands[1]) as u16;
        let (swizzle, value) =
            (Inst::new(DsSwizzleB32, &[], &[]).with_offset(pattern.into()), self.part_of(operands[0])?);
        Ok(smallvec![move_across_lanes(&mut self.builder, swizzle, value, None)])
    }

    /// Selects `llvm.amdgcn.wave.shuffle`, in which each lane names the lane that it reads.
    pub(super) fn select_wave_shuffle(&mut self, call: &Instruction) -> Result<Parts> {
        let (value, lane) = (call.operands[0], self.part_of(call.operands[1])?);
        let bpermute_spans_wave = !self.has_feature(Features::WAVE_MODES) || self.builder.target.wave_size() == 32;
        if bpermute_spans_wave {
            let address = self.builder.shift(Shift::Left, lane, Part::Const(2));
            return self
                .for_each_dword(call, [value], |builder, [value]| ds_permute(builder, DsBpermuteB32, address, value));
        }
        // RDNA's `ds_bpermute_b32` stays within 32 lanes, so a waterfall loop reads one source lane at a time.
        self.for_each_dword(call, [value], |builder, [value]| {
            // An iteration may read a lane that is off by then.
            let value = builder.whole_wave_copy(value);
            let (uniform_lane, waterfall) = builder.begin_waterfall(&[lane]);
            let read = read_lane(builder, value, uniform_lane[0]);
            let result = builder.new_vgpr();
            builder.assign(result, &[read]);
            builder.end_waterfall(waterfall);
            Part::of(result)
        })
    }

    /// Selects one of the permutations within a row of 16 lanes, or between two rows.
    pub(super) fn select_permlane_16(&mut self, opcode: Opcode, call: &Instruction) -> Result<Parts> {
        let &[old, source, ref selectors @ .., fetch_inactive, bound_control] = call.arguments(self.module) else {
            unreachable!("the verifier has checked the signature")
        };
        let mut permute = Inst::new(opcode, &[], &[]);
        // These instructions keep `fi` in bit 0 of `op_sel`, and `bound_ctrl` in bit 1.
        permute.modifiers.op_sel =
            u8::from(fetch_inactive == Value::TRUE) | (u8::from(bound_control == Value::TRUE) << 1);
        for (position, &selector) in (1..).zip(selectors) {
            let selector = self.part_of(selector)?;
            let operand = self.builder.source_operand(selector.any_extend(), &opcode.info().uses[position]);
            // An instruction can encode only one literal, so a different second one goes in an SGPR.
            let is_second_literal = match (permute.uses[position - 1], operand) {
                (Operand::Literal(earlier), Operand::Literal(own)) => earlier != own,
                _ => false,
            };
            permute.uses[position] = if is_second_literal { self.builder.in_sgpr(selector).into() } else { operand };
        }
        self.for_each_dword(call, [old, source], |builder, [old, source]| {
            move_across_lanes(builder, permute, source, Some(old))
        })
    }

    /// Selects `llvm.amdgcn.permlane64`, which swaps the halves of a wave of 64, and does nothing in a wave of 32.
    pub(super) fn select_permlane_64(&mut self, call: &Instruction) -> Result<Parts> {
        let parts = self.parts_of(call.operands[0])?;
        if !any_vector(&parts) {
            return Ok(parts);
        }
        self.require_opcode(VPermlane64B32)?;
        let is_wave_32 = self.builder.target.wave_size() == 32;
        let inst =
            if is_wave_32 { Inst::copy(Operand::Off, Operand::Off) } else { Inst::new(VPermlane64B32, &[], &[]) };
        self.for_each_dword(call, [call.operands[0]], |builder, [source]| {
            move_across_lanes(builder, inst, source, None)
        })
    }

    /// Selects an intrinsic that swaps some lanes of one value with some of another, and returns both.
    pub(super) fn select_permlane_swap(&mut self, opcode: Opcode, operands: &[Value]) -> Result<Parts> {
        let &[first, second, fetch_inactive, bound_control] = operands else {
            unreachable!("the verifier has checked the signature")
        };
        let mut swap = Inst::new(opcode, &[], &[]);
        // These instructions keep `fi` in bit 0 of `op_sel`, and `bound_ctrl` in bit 1.
        swap.modifiers.op_sel = u8::from(fetch_inactive == Value::TRUE) | (u8::from(bound_control == Value::TRUE) << 1);
        for (def, value) in [first, second].into_iter().enumerate() {
            let value = self.part_of(value)?;
            swap.uses[Inst::TIED_USES[def]] = self.builder.tied_use(value, Bank::Vector);
            swap.defs[def] = self.builder.new_vgpr().into();
        }
        self.builder.push(swap);
        Ok(swap.def_registers().map(Part::of).collect())
    }

    /// Selects `llvm.amdgcn.update.dpp`, or `llvm.amdgcn.mov.dpp`, whose source is its old value too.
    pub(super) fn select_dpp_move(&mut self, call: &Instruction) -> Result<Parts> {
        self.require_feature(Features::DPP, "DPP")?;
        let &[ref values @ .., control, row_mask, bank_mask, bound_control] = call.arguments(self.module) else {
            unreachable!("the verifier has checked the signature")
        };
        let control = self.immediate(control);
        let dpp = Dpp {
            control: control as u16,
            row_mask: self.immediate(row_mask) as u8,
            bank_mask: self.immediate(bank_mask) as u8,
            bound_control: self.immediate(bound_control) != 0,
            fetch_inactive: false,
        };
        if !dpp.exists_on(&self.builder.target) {
            return self
                .unsupported_on_processor(&format!("the DPP control {control:#x}"), |target| dpp.exists_on(target));
        }
        let mut dpp_move = Inst { form: Form::Dpp, ..Inst::new(VMovB32, &[], &[]) };
        dpp_move.modifiers.dpp = dpp;
        let (old, source) = (values[0], values[values.len() - 1]);
        // With all rows and banks on, and zeros for the sources that are missing, no lane keeps its old value.
        let writes_every_lane = dpp.bound_control && dpp.row_mask & dpp.bank_mask == 0xf;
        self.for_each_dword(call, [old, source], |builder, [old, source]| {
            move_across_lanes(builder, dpp_move, source, Some(if writes_every_lane { Part::Undef } else { old }))
        })
    }

    pub(super) fn select_dpp8_move(&mut self, call: &Instruction) -> Result<Parts> {
        self.require_feature(Features::DPP8, "DPP8")?;
        let mut dpp_move = Inst { form: Form::Dpp8, ..Inst::new(VMovB32, &[], &[]) };
        dpp_move.modifiers.dpp = Dpp::of_lanes(self.immediate(call.operands[1]) & DPP8_SELECTOR_BITS);
        self.for_each_dword(call, [call.operands[0]], |builder, [source]| {
            move_across_lanes(builder, dpp_move, source, None)
        })
    }

    /// Selects one of the scalar operations that shrink or widen a lane mask, which is given as a uniform integer.
    pub(super) fn select_quad_mask_operation(&mut self, intrinsic: Intrinsic, call: &Instruction) -> Result<Parts> {
        let opcode = match (intrinsic, self.type_of(call.operands[0])) {
            (AmdgcnSQuadmask, Type::I32) => SQuadmaskB32,
            (AmdgcnSQuadmask, Type::I64) => SQuadmaskB64,
            (AmdgcnSWqm, Type::I32) => SWqmB32,
            (AmdgcnSWqm, Type::I64) => SWqmB64,
            (AmdgcnSBitreplicate, _) if self.builder.has(SBitreplicateB64B32) => SBitreplicateB64B32,
            _ => return self.unsupported_operation(call),
        };
        let mask = self.pair_of(call.operands[0])?.map(|part| self.builder.read_first_lane(part));
        Ok(Part::all(self.builder.salu_def(opcode, &[mask.into()])))
    }

    /// Selects `ds_append` or `ds_consume`, which adds or subtracts the number of active lanes at the address in `m0`.
    pub(super) fn select_append_or_consume(&mut self, opcode: Opcode, call: &Instruction) -> Result<Parts> {
        if self.element_bits(call.operands[0]) != 32 {
            return self.unsupported_operation(call);
        }
        let address = self.part_of(call.operands[0])?;
        let (address, result) = (self.builder.in_sgpr(address), self.builder.new_vgpr());
        self.builder.push(Inst::copy(Reg::M0, address));
        self.builder.emit(opcode, &[result.into()], &[]);
        Ok(Part::all(result))
    }
}
