//! Intrinsics that work across the lanes of a wave.

use smallvec::smallvec;
use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic::{self, *};
use wavesmith_frontend::ir::{Instruction, IntPredicate, Type, Value};
use wavesmith_isa::Opcode::{self, *};
use wavesmith_isa::{Dpp, Features, Form};

use super::Selector;
use crate::builder::{Builder, Logic, ONES, Part, Parts, Shift, ZERO};
use crate::mir::{Bank, Inst, Operand, Purpose, Reg};

/// `llvm.amdgcn.icmp` numbers its predicates as LLVM does, from here.
const FIRST_INTEGER_PREDICATE: u32 = 32;

impl Selector<'_> {
    pub(super) fn wave_intrinsic(&mut self, intrinsic: Intrinsic, instruction: &Instruction) -> Result<Parts> {
        let operands = instruction.arguments(self.module);
        match intrinsic {
            AmdgcnBallot | AmdgcnIcmp | AmdgcnFcmp => {
                let mask = self.voted(intrinsic, operands)?;
                let mask = self.build.active_only(mask);
                Ok(self
                    .build
                    .mask_bits(mask)
                    .into_iter()
                    .chain(std::iter::repeat(ZERO))
                    .take(self.part_count(instruction.ty)?)
                    .collect())
            }
            AmdgcnInverseBallot if self.bits_of(operands[0]) == self.build.target.wave_size() => {
                let bits = self.element(operands[0], 0)?;
                Ok(smallvec![self.build.mask_from_bits(bits)])
            }
            AmdgcnReadfirstlane => {
                self.each_dword(instruction, &operands[..1], |build, dwords| build.first_lane(dwords[0]))
            }
            AmdgcnReadlane => {
                let lane = self.dword(operands[1], 0)?;
                self.each_dword(instruction, &operands[..1], |build, dwords| read_lane(build, dwords[0], lane))
            }
            AmdgcnWritelane => {
                let lane = self.dword(operands[1], 0)?;
                self.each_dword(instruction, &[operands[0], operands[2]], |build, dwords| {
                    write_lane(build, dwords[0], lane, dwords[1])
                })
            }
            AmdgcnDsPermute | AmdgcnDsBpermute | AmdgcnDsSwizzle => self.permute(intrinsic, operands),
            // RDNA's `ds_bpermute_b32` stays within 32 lanes.
            AmdgcnWaveShuffle if self.build.target.has(Features::WAVE_MODES) && self.build.target.wave_size() > 32 => {
                let lane = self.dword(operands[1], 0)?;
                self.each_dword(instruction, &operands[..1], |build, dwords| {
                    // Each iteration reads a lane that may be turned off by then.
                    let value = build.whole_wave_copy(dwords[0]);
                    let (lane, waterfall) = build.begin_waterfall(&[lane]);
                    let (found, result) = (read_lane(build, value, lane[0]), build.register(Bank::Vector, 1));
                    build.assign(result, &[found]);
                    build.end_waterfall(waterfall);
                    Part::of(result)
                })
            }
            AmdgcnPermlane16 | AmdgcnPermlanex16 | AmdgcnPermlane16Var | AmdgcnPermlanex16Var => {
                self.permute_in_rows(intrinsic, instruction)
            }
            AmdgcnPermlane64 => self.each_dword(instruction, &operands[..1], |build, dwords| {
                // In a wave of 32 the instruction does nothing.
                let (source, result) = (build.vgpr(dwords[0]), build.register(Bank::Vector, 1));
                match build.has(VPermlane64B32) && build.target.wave_size() == 32 {
                    true => build.push(Inst::copy(result, source)),
                    false => build.emit(VPermlane64B32, &[result.into()], &[source.into()]),
                }
                Part::of(result)
            }),
            AmdgcnMovDpp8 if !self.build.target.has(Features::DPP8) => {
                self.lacking("DPP8", |target| target.has(Features::DPP8))
            }
            AmdgcnMovDpp8 => {
                let dpp = Dpp::of_lanes(self.immediate(operands[1]) & 0xff_ffff);
                self.each_dword(instruction, &operands[..1], |build, dwords| {
                    let (source, result) = (build.vgpr(dwords[0]), build.register(Bank::Vector, 1));
                    let mut inst = Inst { form: Form::Dpp8, ..Inst::new(VMovB32, &[result.into()], &[source.into()]) };
                    inst.modifiers.dpp = dpp;
                    build.push(inst);
                    Part::of(result)
                })
            }
            AmdgcnWaveShuffle => {
                let lane = self.dword(operands[1], 0)?;
                let address = self.build.shift(Shift::Left, lane, Part::Const(2));
                self.each_dword(instruction, &operands[..1], |build, dwords| {
                    let uses = [address, dwords[0]].map(|part| build.vgpr(part).into());
                    let result = build.register(Bank::Vector, 1);
                    build.emit(DsBpermuteB32, &[result.into()], &uses);
                    Part::of(result)
                })
            }
            AmdgcnSQuadmask | AmdgcnSWqm | AmdgcnSBitreplicate => {
                let opcode = match (intrinsic, self.type_of(operands[0])) {
                    (AmdgcnSQuadmask, Type::I32) => SQuadmaskB32,
                    (AmdgcnSQuadmask, Type::I64) => SQuadmaskB64,
                    (AmdgcnSWqm, Type::I32) => SWqmB32,
                    (AmdgcnSWqm, Type::I64) => SWqmB64,
                    (AmdgcnSBitreplicate, _) if self.build.has(SBitreplicateB64B32) => SBitreplicateB64B32,
                    _ => return self.unsupported_operation(instruction),
                };
                let mask = self.element(operands[0], 0)?.map(|part| self.build.first_lane(part));
                Ok(Part::all(self.build.scalar_register(opcode, &[mask.into()])))
            }
            AmdgcnUpdateDpp | AmdgcnMovDpp if !self.build.target.has(Features::DPP) => {
                self.lacking("DPP", |target| target.has(Features::DPP))
            }
            AmdgcnPermlane16Swap | AmdgcnPermlane32Swap => {
                let opcode = if intrinsic == AmdgcnPermlane16Swap { VPermlane16SwapB32 } else { VPermlane32SwapB32 };
                let mut inst = Inst::new(opcode, &[], &[]);
                for side in 0..2 {
                    let value = self.dword(operands[side], 0)?;
                    inst.uses[Inst::TIED_USES[side]] = self.build.tied_use(value, Bank::Vector);
                    inst.defs[side] = self.build.register(Bank::Vector, 1).into();
                    inst.modifiers.op_sel |= u8::from(operands[2 + side] == Value::TRUE) << side;
                }
                self.build.push(inst);
                Ok(inst.def_registers().map(Part::of).collect())
            }
            AmdgcnUpdateDpp | AmdgcnMovDpp => {
                let (values, controls) = operands.split_at(operands.len() - 4);
                let [control, row_mask, bank_mask, bound] = [0, 1, 2, 3].map(|index| self.immediate(controls[index]));
                let dpp = Dpp {
                    fetch_inactive: false,
                    control: control as u16,
                    row_mask: row_mask as u8,
                    bank_mask: bank_mask as u8,
                    bound_control: bound != 0,
                };
                if !dpp.exists_on(&self.build.target) {
                    return self.lacking(&format!("the DPP control {control:#x}"), |target| dpp.exists_on(target));
                }
                self.each_dword(instruction, values, |build, dwords| {
                    let (source, result) = (build.vgpr(dwords[dwords.len() - 1]), build.register(Bank::Vector, 1));
                    let old = build.tied_use(dwords[0], Bank::Vector);
                    let mut inst = Inst { form: Form::Dpp, ..Inst::new(VMovB32, &[result.into()], &[source.into()]) };
                    inst.modifiers.dpp = dpp;
                    build.push(inst.with_tied_use(old));
                    Part::of(result)
                })
            }
            AmdgcnDsAppend | AmdgcnDsConsume if self.bits_of(operands[0]) == 32 => {
                let address = self.value(operands[0])?;
                let (address, result) =
                    (self.build.tuple(&address, Bank::Scalar), self.build.register(Bank::Vector, 1));
                self.build.push(Inst::copy(Reg::M0, address));
                self.build.emit(if intrinsic == AmdgcnDsAppend { DsAppend } else { DsConsume }, &[result.into()], &[]);
                Ok(Part::all(result))
            }
            _ => self.reduce(intrinsic, instruction),
        }
    }

    fn voted(&mut self, intrinsic: Intrinsic, operands: &[Value]) -> Result<Part> {
        if intrinsic == AmdgcnBallot {
            return self.dword(operands[0], 0);
        }
        let predicate = self.immediate(operands[2]);
        let integer = IntPredicate::ALL.get(predicate.wrapping_sub(FIRST_INTEGER_PREDICATE) as usize);
        match (intrinsic, integer) {
            (AmdgcnIcmp, Some(&predicate)) => {
                let comparison = self.comparison(predicate, operands[0], operands[1], 0)?;
                Ok(self.build.vector_compare(comparison))
            }
            (AmdgcnFcmp, _) if predicate < 16 => self.float_compare(predicate as u8, operands[0], operands[1], 0),
            _ => Ok(Part::Undef),
        }
    }

    /// Moves values of any one type a dword at a time.
    pub(super) fn each_dword(
        &mut self,
        instruction: &Instruction,
        values: &[Value],
        mut select: impl FnMut(&mut Builder, &[Part]) -> Part,
    ) -> Result<Parts> {
        if self.module.is_aggregate(instruction.ty) {
            return self.unsupported_operation(instruction);
        }
        let mut sources = Vec::new();
        for &value in values {
            sources.push(self.dwords(value)?);
        }
        let column = |index: usize| sources.iter().map(|dwords| dwords[index]).collect::<Parts>();
        let dwords: Parts = (0..sources[0].len()).map(|index| select(&mut self.build, &column(index))).collect();
        self.elements_in(instruction.ty, &dwords)
    }

    fn permute(&mut self, intrinsic: Intrinsic, operands: &[Value]) -> Result<Parts> {
        let (first, second) = (self.dword(operands[0], 0)?, self.dword(operands[1], 0)?);
        let (first, result) = (self.build.vgpr(first), self.build.register(Bank::Vector, 1));
        let inst = match intrinsic {
            AmdgcnDsSwizzle => Inst::new(DsSwizzleB32, &[result.into()], &[first.into()])
                .with_offset((self.immediate(operands[1]) & 0xffff) as i32),
            AmdgcnDsPermute => {
                Inst::new(DsPermuteB32, &[result.into()], &[first.into(), self.build.vgpr(second).into()])
            }
            _ => Inst::new(DsBpermuteB32, &[result.into()], &[first.into(), self.build.vgpr(second).into()]),
        };
        self.build.push(inst);
        Ok(Part::all(result))
    }

    fn permute_in_rows(&mut self, intrinsic: Intrinsic, instruction: &Instruction) -> Result<Parts> {
        let opcode = match intrinsic {
            AmdgcnPermlane16 => VPermlane16B32,
            AmdgcnPermlanex16 => VPermlanex16B32,
            AmdgcnPermlane16Var => VPermlane16VarB32,
            _ => VPermlanex16VarB32,
        };
        let operands = instruction.arguments(self.module);
        let (selectors, flags) = operands[2..].split_at(operands.len() - 4);
        let mut inst = Inst::new(opcode, &[], &[]);
        inst.modifiers.op_sel = u8::from(flags[0] == Value::TRUE) | u8::from(flags[1] == Value::TRUE) << 1;
        for (position, &selector) in (1..).zip(selectors) {
            let selector = self.dword(selector, 0)?;
            inst.uses[position] = match self.build.operand([selector, Part::Undef], &opcode.info().uses[position]) {
                literal @ Operand::Literal(_)
                    if matches!(inst.uses[1], Operand::Literal(_)) && inst.uses[1] != literal =>
                {
                    self.build.tuple(&[selector], Bank::Scalar).into()
                }
                operand => operand,
            };
        }
        self.each_dword(instruction, &operands[..2], |build, dwords| {
            let (source, result) = (build.vgpr(dwords[1]), build.register(Bank::Vector, 1));
            let old = build.tied_use(dwords[0], Bank::Vector);
            (inst.defs[0], inst.uses[0]) = (result.into(), source.into());
            build.push(inst.with_tied_use(old));
            Part::of(result)
        })
    }

    fn reduce(&mut self, intrinsic: Intrinsic, instruction: &Instruction) -> Result<Parts> {
        type Combine = fn(&mut Builder, Part, Part) -> Part;
        let (identity, combine): (Part, Combine) = match intrinsic {
            AmdgcnWaveReduceUmin => (ONES, |build, all, each| build.extreme(false, false, all, each)),
            AmdgcnWaveReduceUmax => (ZERO, |build, all, each| build.extreme(false, true, all, each)),
            AmdgcnWaveReduceMin => {
                (Part::Const(i32::MAX as u32), |build, all, each| build.extreme(true, false, all, each))
            }
            AmdgcnWaveReduceMax => {
                (Part::Const(i32::MIN as u32), |build, all, each| build.extreme(true, true, all, each))
            }
            AmdgcnWaveReduceAdd => (ZERO, Builder::add),
            AmdgcnWaveReduceSub => (ZERO, Builder::subtract),
            AmdgcnWaveReduceAnd => (ONES, |build, all, each| build.logic(Logic::And, all, each)),
            AmdgcnWaveReduceOr => (ZERO, |build, all, each| build.logic(Logic::Or, all, each)),
            AmdgcnWaveReduceXor => (ZERO, |build, all, each| build.logic(Logic::Xor, all, each)),
            _ => return self.unsupported_operation(instruction),
        };
        if instruction.ty != Type::I32 {
            return self.unsupported_operation(instruction);
        }
        let value = self.dword(instruction.operands[0], 0)?;
        let value = Part::of(self.build.vgpr(value));
        Ok(smallvec![self.reduce_over_lanes(value, identity, combine)])
    }

    /// Combines the active lanes' values one at a time. A scalar value is returned as it is.
    pub(super) fn reduce_over_lanes(
        &mut self,
        value: Part,
        identity: Part,
        combine: impl Fn(&mut Builder, Part, Part) -> Part,
    ) -> Part {
        if !value.is_vector() {
            return value;
        }
        let build = &mut self.build;
        let (masks, value) = (build.masks, build.plain(value));
        let (remaining, total) = (build.mask_register(), build.register(Bank::Scalar, 1));
        let (active, identity) = (build.copy_of(masks.exec), build.phi_input(total, &[identity]));
        build.add_phi_input(remaining, active.into());
        build.add_phi_input(total, identity);

        let open_loop = build.begin_loop();
        build.add_phi(remaining);
        build.add_phi(total);
        let (lane, later) = (build.register(Bank::Scalar, 1), build.mask_register());
        build.emit(masks.find_first_lane, &[lane.into()], &[remaining.into()]);
        let each = read_lane(build, value, Part::of(lane));
        let combined = combine(build, Part::of(total), each);
        let next_total = build.phi_input(total, &[combined]);
        build.push(Inst::new(masks.clear_lane, &[later.into()], &[lane.into()]).with_tied_use(remaining));
        build.add_phi_input(remaining, later.into());
        build.add_phi_input(total, next_total);
        build.test(Part::Mask { unit: later.first, uniform: true });
        build.end_loop(SCbranchScc1, open_loop);
        combined
    }
}

/// A lane number as an operand: the hardware reads only its low six bits.
fn lane_operand(build: &mut Builder, lane: Part) -> Operand {
    match lane.constant() {
        Some(number) => Operand::integer((number % build.target.wave_size()) as i32),
        None => build.tuple(&[lane], Bank::Scalar).into(),
    }
}

fn read_lane(build: &mut Builder, value: Part, lane: Part) -> Part {
    if !value.is_vector() {
        return value;
    }
    let uses = [build.vgpr(value).into(), lane_operand(build, lane)];
    let result = build.register(Bank::Scalar, 1);
    build.emit(Opcode::VReadlaneB32, &[result.into()], &uses);
    Part::of(result)
}

/// The write ignores `exec`, so it goes to a register that holds nothing for inactive lanes.
fn write_lane(build: &mut Builder, value: Part, lane: Part, old: Part) -> Part {
    let (value, mut lane) = (build.tuple(&[value], Bank::Scalar), lane_operand(build, lane));
    let scratch = build.lane_scratch();
    build.assign(scratch, &[old]);
    if let Operand::Reg(reg) = lane {
        // Only m0 can name the lane while the value takes the constant bus.
        build.push(Inst::copy(Reg::M0, reg));
        lane = Reg::M0.into();
    }
    build.push(Inst::new(VWritelaneB32, &[scratch.into()], &[value.into(), lane]).with_purpose(Purpose::Ordered));
    Part::of(build.copy_of(scratch))
}
