//! Decides whether the hardware has an instruction: its form, operands, modifiers and the constant bus.

use crate::instruction::{Form, Instruction, Modifiers, OutputModifier};
use crate::opcode::{Flags, Format, OperandClass, OperandInfo, ValueType};
use crate::operand::{InlineConstant, Operand, Register};
use crate::processor::{Features, Generation, Target};
use crate::table::Opcode;
use std::fmt;
use std::ops::RangeInclusive;

/// Why an instruction is illegal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Illegal {
    NoSuchOpcode,
    NoSuchForm(Form),
    Def(usize, &'static str),
    Use(usize, &'static str),
    Modifier(&'static str),
    OffsetOutOfRange,
    TwoLiterals,
    ConstantBus,
    /// The instruction may be legal, but this generation's encodings are not implemented.
    EncodingNotSupported,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IllegalInstruction {
    pub opcode: Opcode,
    pub processor: &'static str,
    pub cause: Illegal,
}

impl fmt::Display for IllegalInstruction {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: ", self.opcode.info().mnemonic)?;
        let processor = self.processor;
        match self.cause {
            Illegal::NoSuchOpcode => write!(out, "{processor} has no such instruction"),
            Illegal::NoSuchForm(form) => write!(out, "has no {form:?} form on {processor}"),
            Illegal::Def(position, cause) => write!(out, "def {position} {cause}"),
            Illegal::Use(position, cause) => write!(out, "use {position} {cause}"),
            Illegal::Modifier(cause) => out.write_str(cause),
            Illegal::OffsetOutOfRange => out.write_str("the offset is out of range"),
            Illegal::TwoLiterals => out.write_str("has two different literals"),
            Illegal::ConstantBus => out.write_str("reads more scalar values than the constant bus carries"),
            Illegal::EncodingNotSupported => write!(out, "machine code for {processor} is not supported"),
        }
    }
}

impl std::error::Error for IllegalInstruction {}

fn require<Cause>(condition: bool, cause: Cause) -> Result<(), Cause> {
    if condition { Ok(()) } else { Err(cause) }
}

impl Opcode {
    /// The values that `Modifiers::offset` may have. On gfx7 a scalar load's must also be a multiple of four.
    pub fn offset_range(self, target: &Target) -> RangeInclusive<i32> {
        let info = self.info();
        match info.format {
            Format::Smem => match target.generation() {
                Generation::Gfx7 => 0..=i32::MAX,
                Generation::Gfx9 if !info.mnemonic.starts_with("s_buffer") => -(1 << 20)..=(1 << 20) - 1,
                _ => 0..=(1 << 20) - 1,
            },
            Format::Ds if info.flags.contains(Flags::TWO_OFFSETS) => 0..=255,
            Format::Ds => 0..=65535,
            Format::Flat if target.has(Features::FLAT_SEGMENTS) => 0..=4095,
            Format::Global | Format::Scratch => -4096..=4095,
            Format::Mubuf | Format::Mtbuf => 0..=4095,
            _ => 0..=0,
        }
    }

    pub fn has_form(self, form: Form, target: &Target) -> bool {
        match form {
            Form::Native => true,
            // Tests pad code with the long form of `v_nop`.
            Form::E64 => self.format().is_vector_alu() && (!self.has(Flags::NO_E64) || self == Opcode::VNop),
            Form::Sdwa => self.has(Flags::SDWA) && target.has(Features::SDWA),
            Form::Dpp => self.has(Flags::DPP) && target.has(Features::DPP),
        }
    }
}

impl Instruction {
    /// Checks all that can be known from this instruction alone. Works for every generation.
    pub fn validate(&self, target: &Target) -> Result<(), IllegalInstruction> {
        self.check(target).map_err(|cause| self.illegal(target, cause))
    }

    pub(crate) fn illegal(&self, target: &Target, cause: Illegal) -> IllegalInstruction {
        IllegalInstruction { opcode: self.opcode, processor: target.processor.name, cause }
    }

    fn check(&self, target: &Target) -> Result<(), Illegal> {
        require(self.opcode.exists_on(target.generation()), Illegal::NoSuchOpcode)?;
        require(self.opcode.has_form(self.form, target), Illegal::NoSuchForm(self.form))?;
        for position in 0..self.defs.len() {
            self.check_def(position, target).map_err(|cause| Illegal::Def(position, cause))?;
        }
        for position in 0..self.uses.len() {
            self.check_use(position, target).map_err(|cause| Illegal::Use(position, cause))?;
        }
        if let Some(literal) = self.literal() {
            let differs = |operand: &Operand| matches!(operand, Operand::Literal(other) if *other != literal);
            require(!self.uses.iter().any(differs), Illegal::TwoLiterals)?;
        }
        if self.opcode.format().is_vector_alu() {
            require(self.constant_bus_reads() <= 1, Illegal::ConstantBus)?;
        }
        self.check_offset(target)?;
        self.check_modifiers(target).map_err(Illegal::Modifier)
    }

    fn check_def(&self, position: usize, target: &Target) -> Result<(), &'static str> {
        let (info, dwords) = (self.opcode.info(), self.def_dwords(position, target));
        if dwords == 0 {
            return require(self.defs[position].is_off(), "must be absent (an atomic returns only with glc)");
        }
        let operand = &info.defs[position];
        let register = self.defs[position].register().ok_or("must be a register")?;
        check_register(register, operand, dwords, target)?;
        require(register.is_vgpr() || register.index < Register::SCALAR_END, "cannot be written")?;
        if operand.value_type == ValueType::LaneMask {
            let sdwa_compare = self.form == Form::Sdwa && position == 0 && target.has(Features::SDWA_SCALAR);
            let anywhere = self.encoded_format() == Format::Vop3 || sdwa_compare;
            require(anywhere || register.index == Register::VCC.index, "must be vcc in this form")?;
        }
        if info.format == Format::Smem {
            require(register.index < Register::M0.index, "cannot be m0 or exec")?;
        }
        require(!(info.format.is_vector_alu() && register == Register::M0), "cannot be m0")?;
        if info.flags.contains(Flags::TIED) {
            let data = self.uses[0].register();
            require(data.is_some_and(|data| data.index == register.index), "must start where the data does")?;
        }
        let overlaps = || self.use_registers().any(|source| source.overlaps(register));
        require(!(info.flags.contains(Flags::EARLY_CLOBBER) && overlaps()), "may not overlap a source")
    }

    fn check_use(&self, position: usize, target: &Target) -> Result<(), &'static str> {
        let (value, dwords) = (self.uses[position], self.use_dwords(position, target));
        if dwords == 0 {
            return require(value.is_off(), "must be absent");
        }
        let operand = &self.opcode.info().uses[position];
        let format = self.encoded_format();
        if operand.class == OperandClass::Source && !value.is_vgpr() {
            let scalar_allowed = match self.form {
                Form::Sdwa => target.has(Features::SDWA_SCALAR),
                Form::Dpp => false,
                Form::Native | Form::E64 => position == 0 || !format.is_short_vector_alu(),
            };
            require(scalar_allowed, "must be a VGPR in this form")?;
        }
        let takes_constants = matches!(operand.class, OperandClass::Source | OperandClass::ScalarSource);
        match value {
            Operand::Off => require(operand.optional && operand.class == OperandClass::Sgpr, "is missing"),
            Operand::Inline(constant) => {
                require(takes_constants, "cannot be an inline constant")?;
                let exists = constant != InlineConstant::INVERSE_TWO_PI || target.has(Features::INLINE_INVERSE_TWO_PI);
                let width_exists = operand.value_type != ValueType::F16 || target.has(Features::INSTRUCTIONS_16_BIT);
                require(exists && width_exists, "is not an inline constant on this processor")
            }
            Operand::Literal(bits) => {
                let has_room = format.is_scalar_alu() || format.is_short_vector_alu() && self.form == Form::Native;
                require(
                    has_room && (takes_constants || operand.class == OperandClass::Literal),
                    "cannot be a literal",
                )?;
                let is_16_bit = matches!(operand.value_type, ValueType::B16 | ValueType::F16);
                require(
                    !is_16_bit || bits <= 0xffff || i16::try_from(bits as i32).is_ok(),
                    "is a literal of more than 16 bits",
                )
            }
            Operand::Register(register) => {
                let dwords = if self.is_image_address(position) { register.dwords.max(dwords) } else { dwords };
                check_register(register, operand, dwords, target)?;
                if operand.value_type == ValueType::LaneMask && format != Format::Vop3 {
                    require(register.index == Register::VCC.index, "must be vcc in this form")?;
                }
                let in_short_field = operand.class == OperandClass::Sgpr && !format.is_vector_alu();
                require(!in_short_field || register.index < Register::SCALAR_END, "must be an ordinary register")?;
                let is_scalar_data = format == Format::Smem && position == 0 && self.opcode.info().uses.len() == 3;
                require(!(is_scalar_data && register == Register::M0), "cannot be m0")?;
                let is_scalar_address = matches!(format, Format::Global | Format::Scratch);
                require(!((is_scalar_data || is_scalar_address) && register.overlaps(Register::EXEC)), "cannot be exec")
            }
        }
    }

    /// How many different scalar values a vector instruction reads, implicit ones included.
    pub fn constant_bus_reads(&self) -> usize {
        let on_bus = |position: usize| match self.uses[position] {
            // The lane select of `v_writelane_b32` has a path of its own from m0.
            Operand::M0 if self.opcode == Opcode::VWritelaneB32 && position == 1 => false,
            Operand::Register(register) => !register.is_vgpr(),
            Operand::Literal(_) => true,
            Operand::Off | Operand::Inline(_) => false,
        };
        let explicit = (0..self.uses.len()).filter(|&at| on_bus(at) && !self.uses[..at].contains(&self.uses[at]));
        let implicit = [(Flags::READS_VCC, Operand::VCC), (Flags::READS_M0, Operand::M0)]
            .into_iter()
            .filter(|(flag, register)| self.opcode.has(*flag) && !self.uses.contains(register));
        explicit.count() + implicit.count()
    }

    fn check_offset(&self, target: &Target) -> Result<(), Illegal> {
        let (info, offset) = (self.opcode.info(), self.modifiers.offset);
        if offset == 0 {
            return Ok(());
        }
        require(self.opcode.offset_range(target).contains(&offset), Illegal::OffsetOutOfRange)?;
        if info.format == Format::Smem && target.generation() < Generation::Gfx9 {
            require(target.generation() > Generation::Gfx7 || offset % 4 == 0, Illegal::OffsetOutOfRange)?;
            let has_register = info.uses.len().checked_sub(1).is_some_and(|last| !self.uses[last].is_off());
            require(!has_register, Illegal::Modifier("cannot have both a register and an immediate offset"))?;
        }
        Ok(())
    }

    fn check_modifiers(&self, target: &Target) -> Result<(), &'static str> {
        let (given, kept) = (self.modifiers, self.applicable_modifiers(target));
        if given != kept {
            require((given.neg, given.neg_hi) == (kept.neg, kept.neg_hi), "does not take this neg")?;
            require(given.abs == kept.abs, "does not take this abs")?;
            require(given.clamp == kept.clamp, "does not take clamp")?;
            require(given.omod == kept.omod, "does not take omod")?;
            require((given.op_sel, given.op_sel_hi) == (kept.op_sel, kept.op_sel_hi), "does not take this op_sel")?;
            return Err("has a modifier that it does not take in this form");
        }
        if self.form == Form::Dpp {
            require(crate::print::is_dpp_control(given.dpp.control), "has an unknown DPP control")?;
        }
        Ok(())
    }

    /// The modifiers without those that this opcode and form do not take.
    pub fn applicable_modifiers(&self, target: &Target) -> Modifiers {
        let (info, given) = (self.opcode.info(), &self.modifiers);
        if info.format.is_vector_alu() {
            return self.applicable_vector_modifiers(target);
        }
        let mut kept = Modifiers::default();
        let accesses_memory = info.flags.intersects(Flags::LOAD | Flags::STORE | Flags::ATOMIC);
        match info.format {
            Format::Sopc if info.flags.contains(Flags::IMMEDIATE) => kept.immediate = given.immediate & 15,
            _ if info.flags.intersects(Flags::IMMEDIATE | Flags::LABEL) => kept.immediate = given.immediate,
            Format::Smem if !info.uses.is_empty() => {
                (kept.offset, kept.glc) =
                    (given.offset, given.glc && accesses_memory && target.generation() > Generation::Gfx7);
            }
            Format::Ds if self.opcode != Opcode::DsNop => {
                kept.offset = given.offset;
                kept.offset1 = if info.flags.contains(Flags::TWO_OFFSETS) { given.offset1 } else { 0 };
                kept.gds = given.gds && !matches!(self.opcode, Opcode::DsPermuteB32 | Opcode::DsBpermuteB32);
            }
            Format::Mimg => {
                (kept.glc, kept.slc, kept.dmask) = (given.glc, given.slc, given.dmask & 15);
                (kept.unorm, kept.da, kept.a16, kept.d16) = (given.unorm, given.da, given.a16, given.d16);
            }
            format if accesses_memory => {
                (kept.offset, kept.glc, kept.slc) = (given.offset, given.glc, given.slc);
                if matches!(format, Format::Mubuf | Format::Mtbuf) {
                    (kept.offen, kept.idxen) = (given.offen, given.idxen);
                    kept.buffer_format = if format == Format::Mtbuf { given.buffer_format & 127 } else { 0 };
                }
            }
            _ => {}
        }
        kept
    }

    fn applicable_vector_modifiers(&self, target: &Target) -> Modifiers {
        let (info, given, format) = (self.opcode.info(), &self.modifiers, self.encoded_format());
        let mut kept = Modifiers::default();
        if format.is_short_vector_alu() && self.form == Form::Native {
            return kept;
        }
        let sources = (1u8 << info.uses.len()) - 1;
        let floats =
            info.uses.iter().rev().fold(0, |mask, operand| mask << 1 | u8::from(operand.value_type.is_float()));
        (kept.neg, kept.abs) = (given.neg & floats, given.abs & floats);
        let gives_float = info.defs.first().is_some_and(|def| def.value_type.is_float());
        kept.clamp =
            given.clamp && info.flags.contains(Flags::CLAMP) && (gives_float || target.has(Features::INTEGER_CLAMP));
        kept.omod = if info.flags.contains(Flags::OMOD) { given.omod } else { OutputModifier::None };
        match (self.form, format) {
            (Form::Dpp, _) => {
                (kept.clamp, kept.omod, kept.dpp) = (false, OutputModifier::None, given.dpp);
                kept.dpp.row_mask &= 15;
                kept.dpp.bank_mask &= 15;
            }
            (Form::Sdwa, _) => {
                kept.clamp = given.clamp && format != Format::Vopc;
                if !target.has(Features::SDWA_SCALAR) {
                    kept.omod = OutputModifier::None;
                }
                if format != Format::Vopc {
                    (kept.sdwa.destination, kept.sdwa.unused) = (given.sdwa.destination, given.sdwa.unused);
                }
                let count = info.uses.len().min(2);
                kept.sdwa.sources[..count].copy_from_slice(&given.sdwa.sources[..count]);
                kept.sdwa.sign_extend = given.sdwa.sign_extend & sources & !floats & 3;
            }
            (_, Format::Vop3p) => {
                (kept.op_sel, kept.op_sel_hi) = (given.op_sel & sources, given.op_sel_hi & sources);
                if !info.flags.contains(Flags::MIX) {
                    (kept.abs, kept.neg_hi) = (0, given.neg_hi & floats);
                }
            }
            // The second def takes the bits of `abs`.
            _ if info.defs.len() == 2 => kept.abs = 0,
            _ if info.flags.contains(Flags::OP_SEL) => kept.op_sel = given.op_sel & (sources | 8),
            _ => {}
        }
        kept
    }
}

fn check_register(register: Register, operand: &OperandInfo, dwords: u8, target: &Target) -> Result<(), &'static str> {
    match operand.class {
        OperandClass::Vgpr => require(register.is_vgpr(), "must be a VGPR")?,
        OperandClass::Sgpr | OperandClass::ScalarSource => require(!register.is_vgpr(), "cannot be a VGPR")?,
        OperandClass::Literal => return Err("must be a literal"),
        OperandClass::Source => {}
    }
    require(register.dwords == dwords, "has the wrong width")?;
    if register.is_vgpr() {
        return require(register.end() <= Register::END, "is beyond the last VGPR");
    }
    if register.index >= Register::SCALAR_END {
        let exists = !register.is_aperture() || target.has(Features::APERTURE_REGISTERS);
        return require(exists && dwords <= 2 && register.read_only_name().is_some(), "is not a register");
    }
    require(register.index.is_multiple_of(u16::from(dwords.min(4))), "is not aligned")?;
    let exists = register.end() <= Register::SGPR_END
        || register.named_pair().is_some()
        || register == Register::M0
        || Register::TRAP_TEMPORARIES.contains(register);
    require(exists, "is not a register")
}
