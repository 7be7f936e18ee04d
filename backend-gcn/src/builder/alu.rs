//! Emits single scalar (SALU) and vector (VALU) instructions, after legalising their sources.
//!
//! The methods named `salu*` and `valu*` do all of the work, and reuse an equal instruction of the same exec region.
//! A caller that must set modifiers or defs itself uses a `legalise_*` method, and pushes the instruction afterwards.

use smallvec::SmallVec;
use wavesmith_isa::{Features, Flags, Format, Opcode, OperandClass, OperandInfo, ValueType};

use super::Builder;
use super::cse::Expression;
use super::part::{Pair, Part, Source, any_vector};
use crate::mir::{Bank, ConstantBus, Inst, Operand, Purpose, Reg};

fn is_lane_mask(info: &OperandInfo) -> bool {
    info.value_type == ValueType::LaneMask
}

impl Builder {
    /// Makes a scalar instruction with legal sources and no defs. If no source has a pending shift, the moves that this
    /// emits do not change SCC.
    pub fn legalise_salu(&mut self, opcode: Opcode, sources: &[Source]) -> Inst {
        let mut inst = Inst::new(opcode, &[], &[]);
        for (position, (source, info)) in sources.iter().zip(opcode.info().uses).enumerate() {
            debug_assert!(!source.negate && !source.absolute, "scalar instructions have no source modifiers");
            inst.uses[position] = match source.parts[0] {
                mask @ Part::Mask { .. } => self.mask_operand(mask),
                _ => self.source_operand(source.parts, info),
            };
        }
        // An instruction can encode only one literal.
        if let [Operand::Literal(first), Operand::Literal(second), ..] = inst.uses
            && first != second
        {
            inst.uses[0] = self.in_sgpr(Part::Const(first)).into();
        }
        inst
    }

    /// Emits a scalar instruction and returns its def. It must not read SCC, and nothing may read the SCC that it sets.
    pub fn salu_def(&mut self, opcode: Opcode, sources: &[Source]) -> Reg {
        debug_assert!(!opcode.has(Flags::READS_SCC));
        let [def, _] = self.reuse_or_emit(Expression::alu(opcode, sources), |builder| {
            let mut inst = builder.legalise_salu(opcode, sources);
            let def = builder.new_register(Bank::Scalar, opcode.info().defs[0].dwords);
            inst.defs[0] = def.into();
            builder.push(inst);
            [def; 2]
        });
        def
    }

    /// Like [`Builder::salu_def`], but returns the first dword of the result.
    pub fn salu(&mut self, opcode: Opcode, sources: &[Source]) -> Part {
        Part::of(self.salu_def(opcode, sources))
    }

    /// Emits a scalar instruction whose SCC the next instruction reads.
    pub fn set_scc(&mut self, opcode: Opcode, def: Option<Reg>, sources: &[Source]) {
        let mut inst = self.legalise_salu(opcode, sources);
        inst.defs[0] = def.map_or(Operand::Off, Operand::from);
        self.push(inst.with_purpose(Purpose::Condition));
    }

    /// Makes a vector instruction with legal sources and no defs. It may have the commuted opcode.
    pub fn legalise_valu(&mut self, mut opcode: Opcode, sources: &[Source]) -> Inst {
        // The second source of a 32-bit encoding must be a VGPR.
        let mut sources: SmallVec<[Source; 3]> = sources.into();
        if opcode.format().is_short_vector_alu()
            && let Some(commuted) = opcode.info().commuted
            && let [first, second, ..] = &mut sources[..]
            && any_vector(&first.parts)
            && !any_vector(&second.parts)
        {
            std::mem::swap(first, second);
            opcode = commuted;
        }
        let mut inst = Inst::new(opcode, &[], &[]);
        for (position, (source, info)) in sources.iter().zip(opcode.info().uses).enumerate() {
            inst.uses[position] = self.source_operand(source.parts, info);
            inst.modifiers.neg |= u8::from(source.negate) << position;
            inst.modifiers.abs |= u8::from(source.absolute) << position;
        }
        self.legalise_constant_bus(&mut inst, opcode, &sources);
        inst
    }

    /// Moves the literals that the instruction cannot encode to SGPRs, and what exceeds the constant bus to VGPRs.
    fn legalise_constant_bus(&mut self, inst: &mut Inst, opcode: Opcode, sources: &[Source]) {
        let info = opcode.info();
        // A lane mask cannot be moved to a VGPR, so it gets its place on the bus first.
        let mut bus = ConstantBus::new(opcode, &self.target);
        if let Some(position) = info.uses.iter().position(is_lane_mask) {
            bus.try_add(inst.uses[position]);
        } else if opcode.has(Flags::READS_VCC) {
            bus.try_add(self.masks.vcc.into());
        }

        // Before RDNA only the 32-bit encodings take a literal. A mask def rules those out, as it may not get VCC.
        let fits_32_bit_encoding = opcode.format().is_short_vector_alu()
            && !info.defs.iter().any(is_lane_mask)
            && inst.modifiers.neg == 0
            && inst.modifiers.abs == 0
            && (sources.len() < 2 || inst.uses[1].is_vgpr());
        let can_encode_literal = fits_32_bit_encoding || self.target.has(Features::LITERAL_E64);

        for (position, operand_info) in info.uses.iter().enumerate() {
            let mut operand = inst.uses[position];
            if operand_info.class != OperandClass::Source || matches!(operand, Operand::Inline(_)) || operand.is_vgpr()
            {
                continue;
            }
            if let Operand::Literal(bits) = operand
                && bus.has_room()
                && !(can_encode_literal && bus.can_add(operand))
            {
                operand = self.in_sgpr(Part::Const(bits)).into();
            }
            if !bus.try_add(operand) {
                let parts = &sources[position].parts[..usize::from(operand_info.dwords)];
                operand = self.materialise(parts, Bank::Vector).into();
            }
            inst.uses[position] = operand;
        }
    }

    /// Gives a vector instruction a new register for each def that it lacks, and pushes it. Returns its first def and
    /// its last, which are the same unless it also has a carry or a flag.
    pub fn push_valu(&mut self, mut inst: Inst) -> [Reg; 2] {
        let opcode = inst.opcode().expect("a vector instruction is no pseudo-instruction");
        let def_infos = opcode.info().defs;
        for (position, info) in def_infos.iter().enumerate() {
            let def = match inst.defs[position].reg() {
                Some(given) => given,
                None if info.class == OperandClass::Vgpr => self.new_register(Bank::Vector, info.dwords),
                None if is_lane_mask(info) => self.new_mask_register(),
                None => self.new_register(Bank::Scalar, info.dwords),
            };
            inst.defs[position] = def.into();
            // A compare writes zero for inactive lanes, and float arithmetic makes every NaN quiet.
            match info.value_type {
                ValueType::LaneMask if opcode.format() == Format::Vopc => self.assume_inactive_lanes_clear(def),
                ValueType::F16 => self.assume_quiet_float(def, 16),
                ValueType::F32 => self.assume_quiet_float(def, 32),
                ValueType::F64 => self.assume_quiet_float(def, 64),
                _ => {}
            }
        }
        self.push(inst);
        [0, def_infos.len() - 1].map(|position| inst.defs[position].reg().expect("every def has been given a register"))
    }

    /// Emits a vector instruction, and returns its defs as [`Builder::push_valu`] does.
    pub fn valu_defs(&mut self, opcode: Opcode, sources: &[Source]) -> [Reg; 2] {
        self.reuse_or_emit(Expression::alu(opcode, sources), |builder| {
            let inst = builder.legalise_valu(opcode, sources);
            builder.push_valu(inst)
        })
    }

    /// Emits a vector instruction, and returns the first dword of its result.
    pub fn valu(&mut self, opcode: Opcode, sources: &[Source]) -> Part {
        Part::of(self.valu_defs(opcode, sources)[0])
    }

    /// Emits a vector instruction whose result is one dword, two dwords or a lane mask.
    pub fn valu_pair(&mut self, opcode: Opcode, sources: &[Source]) -> Pair {
        let [def, _] = self.valu_defs(opcode, sources);
        if is_lane_mask(&opcode.info().defs[0]) {
            Part::divergent_mask(def).any_extend()
        } else if def.dwords == 2 {
            Part::pair(def)
        } else {
            Part::of(def).any_extend()
        }
    }

    /// Emits a binary operation with the scalar opcode if the operands and the processor allow it, and else with the
    /// vector opcode.
    pub(super) fn binary(&mut self, scalar: Opcode, vector: Opcode, left: Part, right: Part) -> Part {
        let sources = [left.into(), right.into()];
        if any_vector(&[left, right]) || !self.has(scalar) {
            self.valu(vector, &sources)
        } else {
            self.salu(scalar, &sources)
        }
    }

    /// Emits a unary operation with the scalar opcode if the operand is scalar, and else with the vector opcode.
    pub(super) fn unary(&mut self, scalar: Opcode, vector: Opcode, value: Part) -> Part {
        if value.is_vector() { self.valu(vector, &[value.into()]) } else { self.salu(scalar, &[value.into()]) }
    }
}
