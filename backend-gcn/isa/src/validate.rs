//! Decides whether the hardware has an instruction: its form, operands, modifiers and the constant bus.

use std::fmt;
use std::ops::RangeInclusive;

use crate::operand::{InlineConstant, Operand, Register};
use crate::table::Opcode;
use crate::{Features, Generation, Target};
use crate::{Flags, Format, OperandClass, OperandInfo, ValueType};
use crate::{Form, Instruction};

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
            Illegal::NoSuchOpcode => {
                let others: Vec<_> = self.opcode.processors().map(|other| other.name).collect();
                write!(out, "{processor} has no such instruction; it is on {}", others.join(", "))
            }
            Illegal::NoSuchForm(form) => write!(out, "has no {form:?} form on {processor}"),
            Illegal::Def(position, cause) => write!(out, "def {position} {cause}"),
            Illegal::Use(position, cause) => write!(out, "use {position} {cause}"),
            Illegal::Modifier(cause) => out.write_str(cause),
            Illegal::OffsetOutOfRange => out.write_str("the offset is out of range"),
            Illegal::TwoLiterals => out.write_str("has two different literals"),
            Illegal::ConstantBus => out.write_str("reads more scalar values than the constant bus carries"),
        }
    }
}

impl std::error::Error for IllegalInstruction {}

/// Fails with `cause` unless the condition holds.
pub(crate) fn require<Cause>(condition: bool, cause: Cause) -> Result<(), Cause> {
    if condition { Ok(()) } else { Err(cause) }
}

impl Opcode {
    /// The values that `Modifiers::offset` may have. Before gfx8 a scalar load's must also be a multiple of four.
    pub fn offset_range(self, target: &Target) -> RangeInclusive<i32> {
        let info = self.info();
        let greatest_flat = match target.generation() {
            Generation::Gfx10 => (1 << 11) - 1,
            Generation::Gfx12 => (1 << 23) - 1,
            _ => (1 << 12) - 1,
        };
        // On gfx12, flat, global, scratch and buffer instructions all have a 24-bit offset field.
        let has_24_bit_offsets = target.generation() >= Generation::Gfx12;
        match info.format {
            Format::Smem => match target.generation() {
                Generation::Gfx6 => 0..=1020,
                Generation::Gfx7 => 0..=i32::MAX,
                Generation::Gfx9 | Generation::Gfx10 | Generation::Gfx11 if !self.has(Flags::SCALAR_BUFFER) => {
                    -(1 << 20)..=(1 << 20) - 1
                }
                Generation::Gfx12 if self.has(Flags::SCALAR_BUFFER) => 0..=(1 << 23) - 1,
                Generation::Gfx12 => -(1 << 23)..=(1 << 23) - 1,
                _ => 0..=(1 << 20) - 1,
            },
            Format::Ds if info.flags.contains(Flags::TWO_OFFSETS) => 0..=255,
            Format::Ds => 0..=65535,
            Format::Flat if target.has(Features::FLAT_SEGMENTS) && !has_24_bit_offsets => 0..=greatest_flat,
            Format::Flat if has_24_bit_offsets => -greatest_flat - 1..=greatest_flat,
            Format::Global | Format::Scratch => -greatest_flat - 1..=greatest_flat,
            Format::Mubuf | Format::Mtbuf if has_24_bit_offsets => 0..=greatest_flat,
            Format::Mubuf | Format::Mtbuf => 0..=4095,
            _ => 0..=0,
        }
    }

    pub fn has_form(self, form: Form, target: &Target) -> bool {
        match form {
            _ if self.format().is_graphics() => self.has_graphics_form(form, target),
            Form::Native => !self.is_vop3_only_on(target.family()),
            // Tests pad code with the long form of `v_nop`.
            Form::E64 => self.format().is_vector_alu() && (self.has_e64(target.generation()) || self == Opcode::VNop),
            Form::Sdwa if self.has(Flags::READS_DESTINATION) && !target.has(Features::SDWA_MAC) => false,
            Form::Sdwa => self.has(Flags::SDWA) && target.has(Features::SDWA) && !self.is_vop3_only_on(target.family()),
            Form::Short => self.has_vop2_encoding_on(target.family()) && !self.has_lane_select(),
            Form::Dpp8 | Form::E64Dpp8 if self.has_64_bit_operand() => false,
            _ if self.has_64_bit_operand()
                && self.has(Flags::TRANSCENDENTAL | Flags::CONVERSION)
                && target.has(Features::DPP8) =>
            {
                false
            }
            _ if self.has_64_bit_operand() && !target.has(Features::DPP_64_BIT) => false,
            Form::Dpp => target.has(Features::DPP) && self.has_e32_dpp(target),
            Form::Dpp8 => target.has(Features::DPP8) && self.has_e32_dpp(target),
            Form::E64Dpp | Form::E64Dpp8 => target.has(Features::DPP_E64) && self.has_e64_dpp(target),
        }
    }

    pub(crate) fn has_e64(self, generation: Generation) -> bool {
        let is_accumulating_dot = self.has(Flags::DOT) && self.format() == Format::Vop2;
        !(self.has(Flags::NO_E64) || is_accumulating_dot && generation >= Generation::Gfx10)
    }

    fn has_e32_dpp(self, target: &Target) -> bool {
        match self.format() {
            Format::Vopc => target.has(Features::DPP_E64) && !self.has_64_bit_operand(),
            Format::Vop3 => self.has_vop2_encoding_on(target.family()),
            _ if self.has_relative_dpp(target) => true,
            _ => self.has(Flags::DPP) && !self.is_vop3_only_on(target.family()),
        }
    }

    fn has_e64_dpp(self, target: &Target) -> bool {
        match self.format() {
            Format::Vopc if self.has_64_bit_operand() => false,
            Format::Vopc | Format::Vop3 => !self.has(Flags::NO_DPP),
            Format::Vop3p => self.has(Flags::MIX) || self.has(Flags::DOT) && self.info().defs[0].value_type.is_float(),
            _ => (self.has(Flags::DPP) || self.has_relative_dpp(target)) && self.has_e64(target.generation()),
        }
    }

    /// Whether this is one of the `v_movrel` moves, on a processor where they take DPP.
    fn has_relative_dpp(self, target: &Target) -> bool {
        let is_move = self.format() == Format::Vop1 && self.has(Flags::RELATIVE) && !self.has(Flags::SWAPS);
        is_move && target.generation() >= Generation::Gfx10
    }

    /// Whether the result or one of the first two sources has several dwords and is no lane mask.
    pub(crate) fn has_64_bit_operand(self) -> bool {
        let info = self.info();
        let is_wide = |operand: &OperandInfo| operand.dwords >= 2 && operand.value_type != ValueType::LaneMask;
        info.defs.iter().take(1).chain(info.uses.iter().take(2)).any(is_wide)
    }

    /// How many different scalar values the opcode may read over the constant bus.
    #[inline]
    pub fn constant_bus_width(self, target: &Target) -> usize {
        let is_wide_shift = matches!(self, Opcode::VLshlrevB64 | Opcode::VLshrrevB64 | Opcode::VAshrrevI64);
        if is_wide_shift { 1 } else { target.processor.constant_bus_width.into() }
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
        require(self.opcode.exists_on(target), Illegal::NoSuchOpcode)?;
        require(self.opcode.has_form(self.form, target), Illegal::NoSuchForm(self.form))?;
        self.check_operands_and_modifiers(target)
    }

    pub(crate) fn check_operands_and_modifiers(&self, target: &Target) -> Result<(), Illegal> {
        let info = self.opcode.info();
        for position in (0..self.defs.len()).filter(|&at| at < info.defs.len() || !self.defs[at].is_off()) {
            self.check_def(position, target).map_err(|cause| Illegal::Def(position, cause))?;
        }
        for position in (0..self.uses.len()).filter(|&at| at < info.uses.len() || !self.uses[at].is_off()) {
            self.check_use(position, target).map_err(|cause| Illegal::Use(position, cause))?;
        }
        if let Some(literal) = self.uses.iter().find(|operand| operand.is_literal()) {
            let differs = |operand: &Operand| operand.is_literal() && operand != literal;
            require(!self.uses.iter().any(differs), Illegal::TwoLiterals)?;
        }
        if self.opcode.format().is_vector_alu() {
            require(self.constant_bus_reads() <= self.opcode.constant_bus_width(target), Illegal::ConstantBus)?;
            if target.generation() >= Generation::Gfx11 && self.has_implicit_op_sel() {
                require(self.can_name_halves(), Illegal::Modifier("cannot name this half of a register in this form"))?;
            }
        }
        if info.format == Format::Tensor {
            require(self.uses[2].is_off() == self.uses[3].is_off(), Illegal::Use(3, "must be present if use 2 is"))?;
        }
        self.check_offset(target)?;
        self.check_register_files(target).map_err(Illegal::Modifier)?;
        self.check_modifiers(target).map_err(Illegal::Modifier)
    }

    /// Checks which operands are AGPRs, and that those which must share a register file do.
    fn check_register_files(&self, target: &Target) -> Result<(), &'static str> {
        let is_unified = target.has(Features::UNIFIED_REGISTER_FILE);
        if self.opcode.has(Flags::MATRIX) {
            let Some(result) = self.defs[0].register() else { return Ok(()) };
            require(is_unified || result.is_agpr(), "accumulates only in AGPRs on this processor")?;
            return match self.uses[2] {
                _ if self.opcode.is_sparse_matrix() => Ok(()),
                Operand::Register(addend) => {
                    require(addend.is_agpr() == result.is_agpr(), "has its C and its result in different files")?;
                    let is_apart = addend == result || !addend.overlaps(result);
                    require(is_apart || result.dwords <= 4, "has a C that partly overlaps its result")
                }
                _ => require(is_unified, "cannot take a constant as C on this processor"),
            };
        }
        if self.opcode == Opcode::VAccvgprWriteB32 && !is_unified {
            return require(
                self.uses[0].register().is_none_or(Register::is_vgpr),
                "cannot read an SGPR on this processor",
            );
        }
        if self.is_vector_access() && is_unified {
            let data =
                || self.def_registers().chain(self.uses[self.data_uses()].iter().filter_map(|data| data.register()));
            require(
                data().all(Register::is_agpr) || data().all(Register::is_vgpr),
                "has data in both VGPRs and AGPRs",
            )?;
            let is_wave_sync = self.opcode.format() == Format::Ds && self.opcode.has(Flags::SIDE_EFFECTS);
            require(!is_wave_sync || data().all(|data| data.index % 2 == 0), "needs an even register")?;
        }
        Ok(())
    }

    /// Whether this is an LDS or a vector memory instruction.
    fn is_vector_access(&self) -> bool {
        self.opcode.format() == Format::Ds || self.opcode.format().is_vector_memory()
    }

    /// The table's description of an operand, widened to allow AGPRs if it is the data of a memory instruction and the
    /// register file is unified.
    fn widened(&self, operand: &OperandInfo, is_data: impl Fn() -> bool, target: &Target) -> OperandInfo {
        let takes_agprs = target.has(Features::UNIFIED_REGISTER_FILE) && self.is_vector_access() && is_data();
        OperandInfo { class: if takes_agprs { OperandClass::Vector } else { operand.class }, ..*operand }
    }

    fn check_def(&self, position: usize, target: &Target) -> Result<(), &'static str> {
        let info = self.opcode.info();
        let dwords = self.def_dwords(position, target);
        if dwords == 0 {
            return require(self.defs[position].is_off(), "must be absent (an atomic returns only with glc)");
        }
        let operand = &self.widened(&info.defs[position], || true, target);
        let register = self.defs[position].register().ok_or("must be a register")?;
        check_register(register, operand, dwords, target)?;
        // The results of the transposing loads of 6-bit elements are the only tuples that may start at an odd register.
        let may_be_odd = matches!(self.opcode, Opcode::DsReadB96TrB6 | Opcode::DsLoadTr6B96 | Opcode::GlobalLoadTr6B96);
        require(may_be_odd || is_aligned(register, target), "is not aligned")?;
        require(register.is_vector() || register.index < Register::SCALAR_END, "cannot be written")?;
        if operand.value_type == ValueType::LaneMask {
            let sdwa_compare = self.form == Form::Sdwa && position == 0 && target.has(Features::SDWA_SCALAR);
            let takes_any_sgpr = self.encoded_format() == Format::Vop3 || sdwa_compare;
            require(takes_any_sgpr || register.index == Register::VCC.index, "must be vcc in this form")?;
        }
        if info.format == Format::Smem {
            require(register.index < Register::M0.index || register.is_null(), "cannot be m0 or exec")?;
        }
        require(!(info.format.is_vector_alu() && register == Register::M0), "cannot be m0")?;
        require(!(info.flags.contains(Flags::TRANSCENDENTAL) && register.overlaps(Register::EXEC)), "cannot be exec")?;
        if info.flags.contains(Flags::TIED) {
            let data = self.uses[0].register();
            require(data.is_some_and(|data| data.index == register.index), "must start where the data does")?;
        }
        let overlaps = || self.use_registers().any(|source| source.overlaps(register));
        // LLVM lets some of the wide conversions overlap, so its code must still decode.
        let forbids_overlap = info.flags.contains(Flags::EARLY_CLOBBER) && !info.flags.contains(Flags::CONVERSION);
        require(!(forbids_overlap && overlaps()), "may not overlap a source")
    }

    fn check_use(&self, position: usize, target: &Target) -> Result<(), &'static str> {
        let value = self.uses[position];
        let dwords = self.use_dwords(position, target);
        if dwords == 0 {
            return require(value.is_off(), "must be absent");
        }
        let operand =
            &self.widened(&self.opcode.info().uses[position], || self.data_uses().contains(&position), target);
        let format = self.format_on(target.family());
        if value.register().is_some_and(|register| register.index == Register::LDS_DIRECT.index) {
            return self.check_lds_direct(position, operand, target);
        }
        if operand.class == OperandClass::Source && !value.is_vgpr() {
            let scalar_allowed = match self.form {
                Form::Sdwa => target.has(Features::SDWA_SCALAR),
                Form::Dpp | Form::Dpp8 => false,
                Form::E64Dpp | Form::E64Dpp8 => match position {
                    1 => format == Format::Vop3 && target.has(Features::DPP_SCALAR_SOURCE),
                    _ => position == 2 && !self.opcode.info().needs.contains(Features::FP8),
                },
                Form::Native | Form::E64 | Form::Short => position == 0 || !format.is_short_vector_alu(),
            };
            require(scalar_allowed, "must be a VGPR in this form")?;
        }
        if self.opcode.has(Flags::NAMES_BARRIER) {
            let is_integer = matches!(value, Operand::Inline(constant) if constant.integer().is_some());
            return require(is_integer || value == Operand::M0, "must be m0 or an inline integer");
        }
        // gfx12 has only seven bits for a buffer's scalar offset.
        let takes_constants = matches!(operand.class, OperandClass::Source | OperandClass::ScalarSource)
            && !(format.is_vector_memory() && target.generation() >= Generation::Gfx12);
        match value {
            Operand::Off => {
                let may_lack_address = format == Format::Scratch
                    && target.features.intersects(Features::SCRATCH_ANY_ADDRESS | Features::SCRATCH_NO_ADDRESS);
                require(operand.optional && (operand.class == OperandClass::Sgpr || may_lack_address), "is missing")
            }
            Operand::Inline(constant) => {
                require(takes_constants || operand.class == OperandClass::Accumulator, "cannot be an inline constant")?;
                require(!self.opcode.lacks_inline_constants(), "cannot be an inline constant")?;
                let exists = constant != InlineConstant::INVERSE_TWO_PI || target.has(Features::INLINE_INVERSE_TWO_PI);
                let width_exists = operand.value_type != ValueType::F16 || target.has(Features::INSTRUCTIONS_16_BIT);
                require(exists && width_exists, "is not an inline constant on this processor")
            }
            Operand::Literal64(_) => {
                let has_room = format.is_scalar_alu() || format.is_short_vector_alu() && !self.form.is_any_dpp();
                let takes_it =
                    operand.value_type.is_64_bit() && (takes_constants || operand.class == OperandClass::Literal);
                require(has_room && takes_it && target.has(Features::LITERAL_64_BIT), "cannot be a literal of 64 bits")
            }
            Operand::Literal(bits) => {
                let has_room = format.is_scalar_alu() && self.opcode != Opcode::SCbranchGFork
                    || format.is_vector_alu()
                        && matches!(self.form, Form::Native | Form::Short | Form::E64)
                        && (format.is_short_vector_alu() || target.has(Features::LITERAL_E64))
                        && !(self.opcode.has_lane_select() && position == 1)
                        && !self.opcode.has(Flags::WAVE_MATRIX);
                require(operand.class != OperandClass::Literal || dwords == 1, "must be a literal of 64 bits")?;
                require(
                    has_room && (takes_constants || operand.class == OperandClass::Literal),
                    "cannot be a literal",
                )?;
                let is_16_bit = operand.value_type.is_16_bit();
                require(
                    !is_16_bit || bits <= 0xffff || i16::try_from(bits as i32).is_ok(),
                    "is a literal of more than 16 bits",
                )
            }
            Operand::Register(register) => {
                // Before gfx10 the encoding does not hold the length of an image's address, so it may be longer.
                let may_be_longer = self.is_image_address(position) && target.generation() < Generation::Gfx10;
                let dwords = if may_be_longer { register.dwords.max(dwords) } else { dwords };
                check_register(register, operand, dwords, target)?;
                if register.is_vector() {
                    return require(is_aligned(register, target), "is not aligned");
                }
                if operand.value_type == ValueType::LaneMask && format != Format::Vop3 {
                    require(register.index == Register::VCC.index, "must be vcc in this form")?;
                }
                // A field that takes no constants has seven bits, too few for the read-only registers.
                let in_short_field = !takes_constants && !format.is_vector_alu();
                require(!in_short_field || register.index < Register::SCALAR_END, "must be an ordinary register")?;
                require(!(operand.optional && register.is_null()), "must be absent, not null")?;
                if format == Format::Sopk && target.generation() >= Generation::Gfx11 {
                    let is_wait = self.opcode.has(Flags::COUNT_IN_SGPR);
                    require(!is_wait || register.is_null(), "must be null")?;
                }
                let is_scalar_base = format == Format::Smem && position + 2 == self.opcode.info().uses.len();
                require(!(is_scalar_base && register.is_null()), "cannot be null")?;
                let is_scalar_data = format == Format::Smem && position == 0 && self.opcode.info().uses.len() == 3;
                require(!(is_scalar_data && register == Register::M0), "cannot be m0")?;
                let takes_base = format != Format::Flat || target.has(Features::SCALED_ADDRESSES);
                require(takes_base, "must be absent on this processor")?;
                if matches!(operand.value_type, ValueType::PackedF32) && format == Format::Vop3p {
                    let reads_second = (self.modifiers.op_sel | self.modifiers.op_sel_hi) >> position & 1 != 0;
                    let is_lost = reads_second && target.has(Features::PACKED_F32_READS_ONE_SGPR);
                    require(!is_lost, "is scalar, so op_sel and op_sel_hi must pick its first dword")?;
                }
                let is_scalar_address = matches!(format, Format::Flat | Format::Global | Format::Scratch);
                require(!((is_scalar_data || is_scalar_address) && register.overlaps(Register::EXEC)), "cannot be exec")
            }
        }
    }

    /// Checks a use of `lds_direct`, which reads the dword of LDS that `m0` points to.
    fn check_lds_direct(&self, position: usize, operand: &OperandInfo, target: &Target) -> Result<(), &'static str> {
        let exists = target.generation() < Generation::Gfx11 && !target.has(Features::UNIFIED_REGISTER_FILE);
        require(exists, "is not a register")?;
        let is_plain = matches!(self.form, Form::Native | Form::E64 | Form::Short) && !self.opcode.has(Flags::REVERSED);
        let takes_it = operand.class == OperandClass::Source
            || self.opcode.has(Flags::IGNORES_EXEC)
            || self.opcode == Opcode::VReadfirstlaneB32;
        let is_first_source = self.opcode.format().is_vector_alu() && position == 0 && operand.dwords == 1;
        require(is_plain && takes_it && is_first_source, "cannot be lds_direct")
    }

    /// Whether use `position` is a scalar value that takes a place on the constant bus.
    pub(crate) fn is_on_constant_bus(&self, position: usize) -> bool {
        match self.uses[position] {
            // The lane select of `v_writelane_b32` has a path of its own from m0.
            Operand::M0 if self.opcode == Opcode::VWritelaneB32 && position == 1 => false,
            Operand::Register(register) => {
                !register.is_vector() && !register.is_null() && register != Register::LDS_DIRECT
            }
            Operand::Literal(_) | Operand::Literal64(_) => true,
            Operand::Off | Operand::Inline(_) => false,
        }
    }

    /// How many different scalar values a vector instruction reads, implicit ones included.
    pub(crate) fn constant_bus_reads(&self) -> usize {
        let is_counted = |at: usize| self.is_on_constant_bus(at) && !self.uses[..at].contains(&self.uses[at]);
        let explicit = (0..self.uses.len()).filter(|&at| is_counted(at));
        let implicit = [(Flags::READS_VCC, Operand::VCC), (Flags::READS_M0, Operand::M0)]
            .into_iter()
            .filter(|(flag, register)| self.opcode.has(*flag) && !self.uses.contains(register));
        explicit.count() + implicit.count()
    }

    fn check_offset(&self, target: &Target) -> Result<(), Illegal> {
        let info = self.opcode.info();
        let offset = self.modifiers.offset;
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
}

fn check_register(register: Register, operand: &OperandInfo, dwords: u8, target: &Target) -> Result<(), &'static str> {
    match operand.class {
        OperandClass::Vgpr => require(register.is_vgpr(), "must be a VGPR")?,
        OperandClass::Agpr => require(register.is_agpr(), "must be an AGPR")?,
        OperandClass::Vector | OperandClass::Accumulator => require(
            register.is_vgpr() || register.is_agpr() && target.has(Features::AGPRS),
            "must be a vector register",
        )?,
        OperandClass::Sgpr | OperandClass::ScalarSource => {
            require(!register.is_vector(), "cannot be a vector register")?
        }
        OperandClass::Literal => return Err("must be a literal"),
        OperandClass::Source => require(!register.is_agpr(), "cannot be an AGPR")?,
    }
    require(register.dwords == dwords, "has the wrong width")?;
    if register.is_vector() {
        let named_dwords = if target.has(Features::HIGH_VGPRS) { 1 } else { register.dwords };
        return require(
            register.number() + u16::from(named_dwords) <= Register::FIELD_VALUES,
            "is beyond the last register",
        );
    }
    if register.index >= Register::SCALAR_END {
        let exists = if register.is_aperture() {
            target.has(Features::APERTURE_REGISTERS)
        } else if register.overlaps(Register::FLAT_SCRATCH_BASE) {
            target.has(Features::GLOBAL_SCRATCH) && Register::FLAT_SCRATCH_BASE.contains(register)
        } else if register.index == Register::POPS_EXITING_WAVE_ID.index {
            matches!(target.generation(), Generation::Gfx9 | Generation::Gfx10)
        } else {
            register.index == Register::SCC.index || target.generation() < Generation::Gfx11
        };
        return require(exists && dwords <= 2 && register.read_only_name().is_some(), "is not a register");
    }
    if register.is_null() {
        return require(target.generation() >= Generation::Gfx10 && dwords <= 2, "is not a register");
    }
    require(register.index.is_multiple_of(if dwords > 2 { 4 } else { dwords.into() }), "is not aligned")?;
    let generation = target.generation();
    if generation.sgpr_number(register).is_some_and(|first| first + u16::from(dwords) <= generation.numbered_sgprs()) {
        return Ok(());
    }
    // Before gfx9 there are only twelve trap temporaries.
    let temporaries = Register::TRAP_TEMPORARIES.part(0, if target.generation() < Generation::Gfx9 { 12 } else { 16 });
    let exists = match register.named_pair(generation) {
        Some((Register::FLAT_SCRATCH, _)) => target.has(Features::FLAT),
        Some((Register::XNACK_MASK, _)) => target.has(Features::XNACK),
        Some(_) => true,
        None => register == Register::M0 || temporaries.contains(register),
    };
    require(exists, "is not a register")
}

/// Whether a vector tuple starts at an even register, where the target needs that. Any other register passes.
fn is_aligned(register: Register, target: &Target) -> bool {
    !(register.is_vector() && register.dwords > 1 && register.index % 2 == 1 && target.has(Features::ALIGNED_TUPLES))
}
