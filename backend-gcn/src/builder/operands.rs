//! Puts parts where an instruction can read them, and emits arithmetic instructions.

use wavesmith_isa::{Features, Flags, Format, Opcode, OperandClass, OperandInfo, ValueType};

use super::{Builder, Key, Pair, Part, Source, wide_constant};
use crate::mir::{Bank, ConstantBus, Inst, Op, Operand, Purpose, Reg};

fn key(opcode: Opcode, sources: &[Source], modifiers: u8) -> Key {
    let mut all = [Source::from(Part::Undef); 3];
    all[..sources.len()].copy_from_slice(sources);
    Key::Operation(opcode, all, modifiers)
}

fn is_vgpr(operand: Operand) -> bool {
    operand.reg().is_some_and(|reg| reg.bank == Bank::Vector)
}

impl Builder {
    /// The part with its bits at the bottom of a register.
    pub fn plain(&mut self, part: Part) -> Part {
        match part.unshifted() {
            (_, 0) => part,
            (whole, shift) => {
                let shifted = match whole.is_vector() {
                    true => self.vector(Opcode::VLshrrevB32, &[shift.into(), whole.into()]),
                    false => self.scalar(Opcode::SLshrB32, &[whole.into(), shift.into()]),
                };
                self.with_zeros(shifted, self.leading_zeros(part))
            }
        }
    }

    /// The register that already holds the parts side by side.
    pub(super) fn in_place(&self, parts: &[Part]) -> Option<Reg> {
        let Part::Bits { unit: first, bank, .. } = parts[0] else { return None };
        let reg = Reg { first, dwords: parts.len() as u8, bank };
        let is_run = parts.iter().zip(reg.each_dword()).all(|(&part, dword)| part == Part::of(dword));
        (is_run && self.function.registers.is_operand(reg)).then_some(reg)
    }

    /// A register of the bank that holds the parts. For the scalar bank they must be uniform.
    pub fn tuple(&mut self, parts: &[Part], bank: Bank) -> Reg {
        if let Some(reg) = self.in_place(parts).filter(|reg| reg.bank == bank) {
            return reg;
        }
        if let [part] = *parts
            && part.unshifted().1 != 0
        {
            let plain = self.plain(part);
            return self.tuple(&[plain], bank);
        }
        let gather = |builder: &mut Builder| {
            let reg = builder.register(bank, parts.len() as u8);
            builder.assign(reg, parts);
            [reg; 2]
        };
        let mut few = [Part::Undef; 4];
        match few.get_mut(..parts.len()) {
            Some(start) => {
                start.copy_from_slice(parts);
                self.cached(Key::Move(bank, parts.len() as u8, few), gather)[0]
            }
            None => gather(self)[0],
        }
    }

    /// Like [`Builder::tuple`], but a register that has to be made is shared with no other operand. That suits one
    /// which an instruction overwrites, or which a phi takes.
    pub fn gather(&mut self, parts: &[Part], bank: Bank) -> Reg {
        if let [part] = *parts
            && part.unshifted().1 != 0
        {
            let plain = self.plain(part);
            return self.gather(&[plain], bank);
        }
        if let Some(reg) = self.in_place(parts).filter(|reg| reg.bank == bank) {
            return reg;
        }
        let reg = self.register(bank, parts.len() as u8);
        self.assign(reg, parts);
        reg
    }

    /// The old value of a one-dword destination, as a tied use.
    pub fn tied_use(&mut self, old: Part, bank: Bank) -> Operand {
        match old {
            Part::Const(bits) => Operand::dword(bits, &self.target),
            _ => self.gather(&[old], bank).into(),
        }
    }

    pub fn vgpr(&mut self, part: Part) -> Reg {
        self.tuple(&[part], Bank::Vector)
    }

    /// Writes the parts to a register. A vector part for a scalar register is read from the first lane.
    pub fn assign(&mut self, to: Reg, parts: &[Part]) {
        if let Some(from) = self.in_place(parts).filter(|from| from.bank == to.bank) {
            return self.push(Inst::copy(to, from));
        }
        for (to, &part) in to.each_dword().zip(parts) {
            let inst = match self.plain(part) {
                part @ (Part::Const(65..) | Part::Bits { bank: Bank::Scalar, .. }) if to.bank == Bank::Accumulator => {
                    Inst::copy(to, self.vgpr(part))
                }
                Part::Const(bits) => Inst::constant(to, bits, &self.target),
                part @ Part::Bits { .. } if part.is_vector() && to.bank == Bank::Scalar => {
                    Inst::new(Opcode::VReadfirstlaneB32, &[to.into()], &[self.vgpr(part).into()])
                }
                Part::Bits { unit, bank, .. } => Inst::copy(to, Reg { first: unit, dwords: 1, bank }),
                Part::Undef | Part::Mask { .. } => Inst::undefine(to),
            };
            self.push(inst);
        }
    }

    /// A part in the scalar bank; a vector one is read from the first active lane.
    pub fn first_lane(&mut self, part: Part) -> Part {
        match part {
            Part::Mask { uniform: false, .. } => {
                self.test(part);
                self.condition_mask()
            }
            Part::Bits { bank: Bank::Vector | Bank::Accumulator, .. } => {
                let (whole, shift) = part.unshifted();
                let scalar = Part::of(self.tuple(&[whole], Bank::Scalar));
                self.with_zeros(scalar, self.leading_zeros(whole)).shifted(shift)
            }
            _ => part,
        }
    }

    /// A register in whichever bank the parts are, or a constant.
    pub fn operand(&mut self, parts: Pair, info: &OperandInfo) -> Operand {
        if info.value_type == ValueType::LaneMask {
            return self.mask_in_register(parts[0]).into();
        }
        let parts = &parts[..usize::from(info.dwords)];
        let constant = match *parts {
            [part] if info.value_type.is_16_bit() => part.constant().map(|bits| u64::from(bits & 0xffff)),
            [part] => part.constant().map(u64::from),
            _ => wide_constant([parts[0], parts[1]]),
        };
        match (info.class, constant) {
            (OperandClass::Vgpr, _) => self.tuple(parts, Bank::Vector).into(),
            (OperandClass::Sgpr, _) | (OperandClass::ScalarSource, None) => self.tuple(parts, Bank::Scalar).into(),
            (_, None) => self.tuple(parts, super::bank_of(parts)).into(),
            // Without 16-bit instructions there are no 16-bit inline floats.
            (_, Some(bits)) if info.value_type == ValueType::F16 && !self.target.has(Features::INSTRUCTIONS_16_BIT) => {
                Operand::Literal(bits as u32)
            }
            (_, Some(bits)) => match self.target.inline_constant(bits, info.value_type) {
                Some(inline) => inline.into(),
                None if parts.len() == 1 => Operand::Literal(bits as u32),
                None => self.tuple(parts, Bank::Scalar).into(),
            },
        }
    }

    /// A scalar instruction with its operands in place, and no defs yet. Leaves SCC alone once the parts are plain.
    pub fn scalar_inst(&mut self, opcode: Opcode, sources: &[Source]) -> Inst {
        let mut inst = Inst::new(opcode, &[], &[]);
        for (index, (source, info)) in sources.iter().zip(opcode.info().uses).enumerate() {
            inst.uses[index] = match source.parts[0] {
                Part::Mask { .. } => self.mask(source.parts[0]),
                _ => self.operand(source.parts, info),
            };
        }
        if let [Operand::Literal(first), Operand::Literal(second), ..] = inst.uses
            && first != second
        {
            inst.uses[0] = self.tuple(&[Part::Const(first)], Bank::Scalar).into();
        }
        inst
    }

    /// Emits a scalar instruction that does not read SCC, and whose SCC nothing reads.
    pub fn scalar_register(&mut self, opcode: Opcode, sources: &[Source]) -> Reg {
        self.cached(key(opcode, sources, 0), |builder| {
            let mut inst = builder.scalar_inst(opcode, sources);
            let def = builder.register(Bank::Scalar, opcode.info().defs[0].dwords);
            inst.defs[0] = def.into();
            builder.push(inst);
            [def; 2]
        })[0]
    }

    pub fn scalar(&mut self, opcode: Opcode, sources: &[Source]) -> Part {
        Part::of(self.scalar_register(opcode, sources))
    }

    /// Emits a scalar instruction for the sake of its SCC.
    pub fn set_condition(&mut self, opcode: Opcode, def: Option<Reg>, sources: &[Source]) {
        let mut inst = self.scalar_inst(opcode, sources);
        inst.defs[0] = def.map_or(Operand::Off, Operand::from);
        self.push(inst.with_purpose(Purpose::Condition));
    }

    /// A vector instruction with its operands in place, and no defs yet.
    pub fn vector_inst(&mut self, mut opcode: Opcode, sources: &[Source]) -> Inst {
        let mut inst = Inst::new(opcode, &[], &[]);
        let mut sources: smallvec::SmallVec<[Source; 3]> = sources.into();
        let is_short = opcode.format().is_short_vector_alu();
        if let ([first, second, ..], Some(commuted), true) = (&mut sources[..], opcode.info().commuted, is_short)
            && super::any_vector(&first.parts)
            && !super::any_vector(&second.parts)
        {
            std::mem::swap(first, second);
            opcode = commuted;
            inst.op = Op::Real(opcode);
        }
        let info = opcode.info();
        for (index, (source, operand)) in sources.iter().zip(info.uses).enumerate() {
            inst.uses[index] = self.operand(source.parts, operand);
            inst.modifiers.neg |= u8::from(source.negate) << index;
            inst.modifiers.abs |= u8::from(source.absolute) << index;
        }

        // Few scalar values may be read. A mask has no other way in, and before gfx10 only the short forms hold a literal.
        let is_mask = |operand: &OperandInfo| operand.value_type == ValueType::LaneMask;
        let mask = info.uses.iter().position(is_mask).map(|index| inst.uses[index]);
        let mut bus = ConstantBus::new(opcode, &self.target);
        mask.or(opcode.has(Flags::READS_VCC).then_some(self.masks.vcc.into())).map(|mask| bus.try_add(mask));
        let holds_literal = self.target.has(Features::LITERAL_E64)
            || is_short
                && !info.defs.iter().any(is_mask)
                && inst.modifiers.neg | inst.modifiers.abs == 0
                && (sources.len() < 2 || is_vgpr(inst.uses[1]));
        for (index, operand) in
            info.uses.iter().enumerate().filter(|(_, operand)| operand.class == OperandClass::Source)
        {
            let parts = &sources[index].parts[..usize::from(operand.dwords)];
            let mut value = inst.uses[index];
            if matches!(value, Operand::Inline(_)) || is_vgpr(value) {
                continue;
            }
            if let Operand::Literal(bits) = value
                && bus.has_room()
                && !(holds_literal && bus.can_add(value))
            {
                value = self.tuple(&[Part::Const(bits)], Bank::Scalar).into();
            }
            inst.uses[index] = if bus.try_add(value) { value } else { self.tuple(parts, Bank::Vector).into() };
        }
        inst
    }

    /// Gives a vector instruction new registers for the defs that it lacks, and emits it.
    pub fn complete(&mut self, mut inst: Inst) -> [Reg; 2] {
        let mut defs = [Reg::M0; 2];
        let Some(opcode) = inst.opcode() else { return defs };
        for (index, info) in opcode.info().defs.iter().enumerate() {
            let is_mask = info.value_type == ValueType::LaneMask;
            defs[index] = inst.defs[index].reg().unwrap_or_else(|| match info.class {
                OperandClass::Vgpr => self.register(Bank::Vector, info.dwords),
                _ if is_mask => self.mask_register(),
                _ => self.register(Bank::Scalar, info.dwords),
            });
            inst.defs[index] = defs[index].into();
            let stretch = self.stretch;
            let known = &mut self.known[defs[index].first as usize];
            known.clear_during = if opcode.format() == Format::Vopc { stretch } else { 0 };
            known.quiet_bits = match info.value_type {
                ValueType::F16 => 16,
                ValueType::F32 => 32,
                ValueType::F64 => 64,
                _ => 0,
            };
        }
        self.push(inst);
        defs
    }

    pub fn vector_registers(&mut self, opcode: Opcode, sources: &[Source]) -> [Reg; 2] {
        self.cached(key(opcode, sources, 0), |builder| {
            let inst = builder.vector_inst(opcode, sources);
            builder.complete(inst)
        })
    }

    pub fn vector(&mut self, opcode: Opcode, sources: &[Source]) -> Part {
        Part::of(self.vector_registers(opcode, sources)[0])
    }

    /// The result of either width; a narrow one has an undefined second part.
    pub fn vector_pair(&mut self, opcode: Opcode, sources: &[Source]) -> Pair {
        let [def, _] = self.vector_registers(opcode, sources);
        match opcode.info().defs[0].value_type {
            ValueType::LaneMask => [Part::lanes(def), Part::Undef],
            _ if def.dwords == 2 => Part::pair(def),
            _ => [Part::of(def), Part::Undef],
        }
    }

    /// Emits the two halves of a 64-bit addition or subtraction into one register.
    pub(super) fn carry_chain(&mut self, opcodes: [Opcode; 2], left: Pair, right: Pair) -> Pair {
        let [result, _] = self.cached(key(opcodes[0], &[left.into(), right.into()], 1), |builder| {
            let [left, right] = [left, right].map(|pair| pair.map(|part| builder.plain(part)));
            if opcodes[0].format().is_scalar_alu() {
                let result = builder.register(Bank::Scalar, 2);
                builder.set_condition(opcodes[0], Some(result.part(0, 1)), &[left[0].into(), right[0].into()]);
                let high = builder.scalar_inst(opcodes[1], &[left[1].into(), right[1].into()]);
                builder.push(Inst { defs: [result.part(1, 1).into(), Operand::Off], ..high });
                return [result; 2];
            }
            let result = builder.register(Bank::Vector, 2);
            let mut low = builder.vector_inst(opcodes[0], &[left[0].into(), right[0].into()]);
            low.defs[0] = result.part(0, 1).into();
            let carry = Part::lanes(builder.complete(low)[1]);
            let mut high = builder.vector_inst(opcodes[1], &[left[1].into(), right[1].into(), carry.into()]);
            high.defs[0] = result.part(1, 1).into();
            builder.complete(high);
            [result; 2]
        });
        Part::pair(result)
    }
}
