//! Which modifiers an opcode takes, in each form and on each target.

use crate::dpp::{ROW_BROADCASTS, is_dpp_control};
use crate::true16::OP_SEL_RESULT;
use crate::validate::require;
use crate::{
    CacheScope, Dpp, FactorOptions, ImageOperands, OutputModifier, ResourceFlags, SdwaSelect, Semantics, Target,
    WmmaShape,
};
use crate::{Element, Family, Features, Flags, Form, Format, Generation, Instruction, MatrixShape, Modifiers, Opcode};

impl Instruction {
    /// Checks that the instruction has only modifiers that it takes, and that their values exist.
    pub(crate) fn check_modifiers(&self, target: &Target) -> Result<(), &'static str> {
        let given = self.modifiers;
        let kept = self.applicable_modifiers(target);
        if given != kept {
            require((given.neg, given.neg_hi) == (kept.neg, kept.neg_hi), "does not take this neg")?;
            require(given.abs == kept.abs, "does not take this abs")?;
            require(given.clamp == kept.clamp, "does not take clamp")?;
            require(given.omod == kept.omod, "does not take omod")?;
            require((given.op_sel, given.op_sel_hi) == (kept.op_sel, kept.op_sel_hi), "does not take this op_sel")?;
            return Err("has a modifier that it does not take in this form");
        }
        if matches!(self.form, Form::Dpp | Form::E64Dpp) {
            require(is_dpp_control(given.dpp.control, target), "has an unknown DPP control")?;
            let is_row_broadcast = ROW_BROADCASTS.contains(&given.dpp.control);
            require(is_row_broadcast || !self.opcode.has_64_bit_operand(), "takes only row_newbcast")?;
        }
        if given.dimension.is_multisampled() {
            let has_levels = self.opcode.takes_sampler() || self.opcode.image_operands().contains(ImageOperands::MIP);
            require(!has_levels, "does not take a multisampled image")?;
        }
        require(!self.opcode.loads_samples() || given.dimension.is_multisampled(), "needs a multisampled image")?;
        if given.dlc && target.has(Features::TEMPORAL_HINTS) {
            // On an atomic, `dlc` is the cascade hint, which is only for atomics that return nothing.
            // A load has no hint with the number 7.
            let is_known = if self.opcode.has(Flags::ATOMIC) {
                !given.glc && given.scope >= CacheScope::Device
            } else {
                self.opcode.has(Flags::STORE) || given.temporal_hint() != 7
            };
            require(is_known, "does not take this temporal hint")?;
        }
        let factors = self.matrix_shape().map(|shape| [shape.a, shape.b]);
        if let Some(factors) = factors.or_else(|| self.wmma_shape().map(|shape| [shape.a, shape.b])) {
            let has_known_scales = given.factors.iter().all(|factor| factor.scale_format() < 3);
            require(!factors.contains(&Element::Chosen) && has_known_scales, "names an unknown format")?;
        }
        Ok(())
    }

    /// The modifiers without those that this opcode and form do not take.
    pub fn applicable_modifiers(&self, target: &Target) -> Modifiers {
        let info = self.opcode.info();
        let given = &self.modifiers;
        if info.format.is_graphics() {
            return self.applicable_graphics_modifiers(target);
        }
        if info.format.is_vector_alu() {
            return self.applicable_vector_modifiers(target);
        }
        // Each mask below keeps the bits that its modifier can have.
        let mut kept = Modifiers::default();
        let accesses_memory =
            info.flags.intersects(Flags::LOAD | Flags::STORE | Flags::ATOMIC) || self.opcode.is_vector_prefetch();
        match info.format {
            Format::Sopc if info.flags.contains(Flags::IMMEDIATE) => kept.immediate = given.immediate & 15,
            Format::Sop1 if info.flags.contains(Flags::IMMEDIATE) => kept.immediate = given.immediate & 255,
            Format::Sopp if self.opcode == Opcode::SEndpgm => kept.immediate = given.immediate,
            Format::Smem if info.flags.contains(Flags::PROBE) => {
                (kept.offset, kept.immediate) = (given.offset, given.immediate & 7)
            }
            Format::Smem if info.flags.contains(Flags::IMMEDIATE) => {
                (kept.offset, kept.immediate) = (given.offset, given.immediate & 31)
            }
            _ if info.flags.intersects(Flags::IMMEDIATE | Flags::LABEL) => kept.immediate = given.immediate,
            Format::Smem if !info.uses.is_empty() => {
                kept.offset = given.offset;
                kept.glc = given.glc && accesses_memory && target.generation() > Generation::Gfx7;
                kept.slc = given.slc && target.has(Features::TEMPORAL_HINTS);
            }
            Format::Ds if self.opcode != Opcode::DsNop => {
                kept.offset = given.offset;
                kept.offset1 = if info.flags.contains(Flags::TWO_OFFSETS) { given.offset1 } else { 0 };
                let is_wave_sync = info.flags.contains(Flags::SIDE_EFFECTS);
                kept.gds = given.gds
                    && (is_wave_sync || target.has(Features::GDS))
                    && !matches!(self.opcode, Opcode::DsPermuteB32 | Opcode::DsBpermuteB32 | Opcode::DsBvhStackRtnB32);
            }
            Format::Mubuf
                if matches!(self.opcode, Opcode::BufferWbl2 | Opcode::BufferInv)
                    && target.has(Features::CACHE_SCOPES) =>
            {
                (kept.glc, kept.scc) = (given.glc, given.scc);
            }
            Format::Global if info.uses.is_empty() => kept.scope = given.scope,
            Format::Mubuf if self.opcode == Opcode::BufferStoreLdsDword => {
                (kept.offset, kept.glc, kept.slc) = (given.offset, given.glc, given.slc)
            }
            Format::Tensor => (kept.glc, kept.slc) = (given.glc, given.slc),
            Format::Mimg if info.flags.contains(Flags::RAY) => {
                return Modifiers { a16: given.a16 && info.defs[0].dwords == 4, ..kept };
            }
            Format::Mimg => {
                kept.scc = given.scc && target.has(Features::CACHE_BIT_SCC);
                kept.glc = given.glc;
                kept.slc = given.slc;
                kept.dmask = given.dmask & 15;
                kept.unorm =
                    given.unorm && (target.generation() < Generation::Gfx12 || self.opcode.goes_through_sampler());
                if target.generation() >= Generation::Gfx10 {
                    kept.dimension = given.dimension;
                } else {
                    kept.da = given.da;
                }
                kept.a16 = given.a16 && target.generation() >= Generation::Gfx9;
                kept.d16 = given.d16 && target.generation() >= Generation::Gfx8;
            }
            format if accesses_memory => {
                kept.offset = given.offset;
                kept.glc = given.glc;
                kept.slc = given.slc;
                let is_float_atomic = self.opcode.is_float_atomic();
                kept.scc = given.scc
                    && target.has(if is_float_atomic { Features::CACHE_SCOPES } else { Features::CACHE_BIT_SCC });
                kept.glc &=
                    !info.needs.contains(Features::ATOMIC_FLOAT_ADD) || target.has(Features::ATOMIC_FLOAT_ADD_RETURNS);
                if matches!(format, Format::Mubuf | Format::Mtbuf) {
                    kept.addr64 = given.addr64 && target.has(Features::ADDR64);
                    kept.offen = given.offen && !kept.addr64;
                    kept.idxen = given.idxen && !kept.addr64;
                    kept.buffer_format = if format == Format::Mtbuf { given.buffer_format & 127 } else { 0 };
                }
            }
            _ => {}
        }
        if matches!(info.format, Format::Mubuf | Format::Mimg) {
            kept.offset1 = given.offset1 & self.opcode.resource_flags_on(target).bits();
        }
        if info.format == Format::Smem && target.generation() == Generation::Gfx9 {
            let has_register = info.uses.len() >= 2 && !self.uses[info.uses.len() - 1].is_off();
            kept.offen = given.offen && has_register && given.offset == 0;
        }
        if accesses_memory && target.has(Features::CACHE_BIT_DLC) && info.format != Format::Ds {
            let has_hints = target.has(Features::TEMPORAL_HINTS);
            kept.dlc = given.dlc
                && match info.format {
                    Format::Smem => !has_hints,
                    Format::Mubuf => !info.flags.contains(Flags::ATOMIC) || target.generation() > Generation::Gfx10,
                    _ => true,
                };
            kept.scope = if has_hints { given.scope } else { kept.scope };
        }
        if accesses_memory && target.has(Features::SCALED_ADDRESSES) && info.format != Format::Ds {
            kept.non_volatile = given.non_volatile;
            kept.scale_offset = given.scale_offset && self.can_scale_offset();
        }
        kept
    }

    /// Whether a memory instruction has the kind of address that `scale_offset` applies to.
    fn can_scale_offset(&self) -> bool {
        let info = self.opcode.info();
        let has_vector_address = info.uses.iter().any(|operand| operand.optional && operand.takes_vgprs());
        match info.format {
            Format::Smem => !info.flags.contains(Flags::SCALAR_BUFFER),
            Format::Flat | Format::Global => has_vector_address && !self.uses[info.uses.len() - 1].is_off(),
            Format::Scratch => !self.uses[0].is_off(),
            _ => false,
        }
    }

    fn applicable_vector_modifiers(&self, target: &Target) -> Modifiers {
        let info = self.opcode.info();
        let given = &self.modifiers;
        let format = self.encoded_format();
        let halves = if target.has(Features::TRUE_16_BIT) { self.opcode.halves() } else { 0 };
        let mut kept = Modifiers { op_sel: given.op_sel & halves, ..Modifiers::default() };
        if format.is_short_vector_alu() && matches!(self.form, Form::Native | Form::Short) {
            return kept;
        }
        if let Some(shape) = self.opcode.matrix_shape() {
            return self.applicable_matrix_modifiers(shape);
        }
        if info.flags.contains(Flags::SCALE_SEL) {
            return Modifiers { op_sel: given.op_sel & 15, ..kept };
        }
        if info.flags.contains(Flags::WAVE_MATRIX) {
            return self.applicable_wave_matrix_modifiers(target);
        }
        if info.flags.intersects(Flags::SWAPS | Flags::PERMUTES_LANES) {
            return Modifiers { op_sel: given.op_sel & 3, ..kept };
        }
        if info.flags.contains(Flags::TRUTH_TABLE) {
            kept.immediate = given.immediate & 0xff;
        }
        let sources = (1u8 << info.uses.len()) - 1;
        // The conversions of eight or more values at once take no `neg` or `abs`.
        let is_wide_conversion = matches!(info.semantics, Semantics::Convert(conversion) if conversion.count >= 8);
        let floats = if is_wide_conversion { 0 } else { self.opcode.float_sources() };
        kept.neg = given.neg & floats;
        kept.abs = given.abs & floats;
        let gives_float = info.defs.first().is_some_and(|def| def.value_type.is_float());
        kept.clamp =
            given.clamp && info.flags.contains(Flags::CLAMP) && (gives_float || target.has(Features::INTEGER_CLAMP));
        kept.omod = if info.flags.contains(Flags::OMOD) { given.omod } else { OutputModifier::None };
        if self.form.is_any_dpp() {
            kept.dpp = if self.form.is_dpp8() {
                Dpp::of_lanes(given.dpp.lanes())
            } else {
                Dpp { row_mask: given.dpp.row_mask & 15, bank_mask: given.dpp.bank_mask & 15, ..given.dpp }
            };
            kept.dpp.fetch_inactive = given.dpp.fetch_inactive && target.has(Features::DPP8);
        }
        // Without SDWA, `op_sel` picks the part of the source.
        let selects_part = info.flags.contains(Flags::SDWA_SOURCE_ONLY) && target.generation() >= Generation::Gfx12;
        match (self.form, format) {
            (Form::Dpp, _) => (kept.clamp, kept.omod) = (false, OutputModifier::None),
            (Form::Dpp8, _) => (kept.clamp, kept.omod, kept.neg, kept.abs) = (false, OutputModifier::None, 0, 0),
            _ if selects_part => {
                kept.clamp = false;
                kept.omod = OutputModifier::None;
                kept.op_sel |= given.op_sel & if self.opcode.selects_source_byte(target.generation()) { 3 } else { 1 };
            }
            _ if self.opcode == Opcode::VCvtF32Bf16 && !target.has(Features::SDWA) => {
                (kept.clamp, kept.omod, kept.op_sel) = (false, OutputModifier::None, given.op_sel & 1);
            }
            (Form::Sdwa, _) => {
                kept.clamp = given.clamp && format != Format::Vopc;
                if !target.has(Features::SDWA_SCALAR) {
                    kept.omod = OutputModifier::None;
                }
                if format != Format::Vopc {
                    kept.sdwa.destination = given.sdwa.destination;
                    kept.sdwa.unused = given.sdwa.unused;
                }
                if info.flags.intersects(Flags::READS_DESTINATION | Flags::SDWA_SOURCE_ONLY) {
                    kept.sdwa.destination = SdwaSelect::Dword;
                }
                let count = info.uses.len().min(2);
                kept.sdwa.sources[..count].copy_from_slice(&given.sdwa.sources[..count]);
                kept.sdwa.sign_extend = given.sdwa.sign_extend & sources & !floats & 3;
                if info.flags.contains(Flags::SDWA_SOURCE_ONLY) {
                    (kept.sdwa.unused, kept.sdwa.sign_extend) = Default::default();
                }
            }
            (_, Format::Vop3p) => {
                let has_halves = info.uses[0].value_type.is_packed() || info.flags.contains(Flags::MIX);
                let selects = has_halves && !(info.flags.contains(Flags::DOT) && target.family() == Family::Gfx940);
                (kept.op_sel, kept.op_sel_hi) =
                    if selects { (given.op_sel & sources, given.op_sel_hi & sources) } else { (0, sources) };
                if !info.flags.contains(Flags::MIX) {
                    kept.abs = 0;
                    kept.neg_hi = given.neg_hi & floats;
                }
                if info.flags.contains(Flags::NEG_MEANS_SIGNED) {
                    kept.neg = given.neg & 3;
                }
            }
            // In VOP3B the second def lies in the bits of `abs`, and before gfx8 in that of `clamp` too.
            _ if info.defs.len() == 2 => {
                (kept.abs, kept.clamp) = (0, kept.clamp && target.generation() >= Generation::Gfx8)
            }
            _ if info.flags.contains(Flags::DESTINATION_SEL) => kept.op_sel = given.op_sel & OP_SEL_RESULT,
            _ if info.flags.contains(Flags::BYTE_SEL) => {
                // Bits 2 and 3 pick the result's byte, and bit 0 picks the half of a 16-bit source.
                kept.op_sel = given.op_sel & (0b1100 | u8::from(info.uses[0].value_type.is_16_bit()));
            }
            // With true16, only the 16-bit operands take `op_sel`, and their bits are already kept.
            _ if halves != 0 => {}
            _ if self.opcode.has_op_sel(target.family()) => kept.op_sel = given.op_sel & (sources | OP_SEL_RESULT),
            _ => {}
        }
        if self.opcode.has_e5m3_variant() && format == Format::Vop3 && target.has(Features::FP8_E5M3) {
            kept.clamp = given.clamp;
        }
        kept
    }

    fn applicable_wave_matrix_modifiers(&self, target: &Target) -> Modifiers {
        let info = self.opcode.info();
        let given = &self.modifiers;
        let floats = self.opcode.float_sources() & 7;
        // Only A and B have a signedness, so only their two bits count.
        let signs = if info.flags.contains(Flags::NEG_MEANS_SIGNED) { 3 } else { floats };
        let has_half_results = target.generation() == Generation::Gfx11 && info.uses[2].value_type.is_packed();
        let selectable = if info.flags.contains(Flags::READS_DESTINATION) {
            self.opcode.index_keys(target) - 1
        } else if has_half_results {
            // Bit 2 picks the half of each dword that holds C and D.
            1 << 2
        } else {
            0
        };
        // On C, `neg_hi` means `abs`. Factors of f32 have no high half for it to negate.
        let high_signs = if info.uses[0].value_type.is_packed() { floats } else { floats & 1 << 2 };
        let chooses_formats = self.opcode.chooses_wmma_formats();
        let is_scaled = info.flags.contains(Flags::SCALED);
        let takes_reuse = is_scaled || self.opcode.holds_reuse_bits(target.family());
        let scale_mask = if is_scaled { u8::MAX } else { 0 };
        let kept_options = |given: FactorOptions| {
            let is_reused = given.is_reused() && takes_reuse;
            FactorOptions::new(is_reused, given.scale_row() & scale_mask, given.scale_format() & scale_mask)
        };
        Modifiers {
            neg: given.neg & signs,
            neg_hi: given.neg_hi & high_signs,
            cbsz: if chooses_formats { given.cbsz & 7 } else { 0 },
            blgp: if chooses_formats { given.blgp & 7 } else { 0 },
            factors: given.factors.map(kept_options),
            op_sel: given.op_sel & selectable,
            // Where C and D are halves the text may give `op_sel_hi` too, which the hardware ignores.
            op_sel_hi: if has_half_results { given.op_sel_hi & 7 } else { self.neutral_op_sel_hi() },
            clamp: given.clamp && info.flags.contains(Flags::CLAMP),
            ..Modifiers::default()
        }
    }

    fn applicable_matrix_modifiers(&self, shape: MatrixShape) -> Modifiers {
        let given = &self.modifiers;
        let mut kept = Modifiers { cbsz: given.cbsz & 7, ..Modifiers::default() };
        kept.abid = if shape.a == Element::Chosen { 0 } else { given.abid & 15 };
        kept.blgp = if self.opcode.is_sparse_matrix() { 0 } else { given.blgp & 7 };
        if self.opcode.has(Flags::SCALED) {
            kept.op_sel = given.op_sel & 3;
            kept.op_sel_hi = given.op_sel_hi & 3;
        }
        kept
    }
}

impl Opcode {
    /// The flags that a buffer or image instruction takes.
    fn resource_flags_on(self, target: &Target) -> ResourceFlags {
        let is_image = self.format() == Format::Mimg;
        let has_lwe = target.generation() < Generation::Gfx12 || self.takes_sampler();
        let mut flags = ResourceFlags::empty();
        flags.set(ResourceFlags::R128, is_image && target.generation() != Generation::Gfx9);
        flags.set(ResourceFlags::LWE, is_image && has_lwe);
        // With a unified register file, the bit of `tfe` says that the data is in AGPRs.
        let has_tfe = !target.has(Features::UNIFIED_REGISTER_FILE);
        flags.set(ResourceFlags::TFE, has_tfe && self.has(Flags::LOAD) && !self.has(Flags::TO_LDS));
        flags
    }

    /// The sources that take `neg` and `abs`, as one bit for each source.
    #[inline]
    fn float_sources(self) -> u8 {
        // Its two sources are plain bits in the table, but take the float modifiers.
        if self == Opcode::VCndmaskB16 {
            return 3;
        }
        self.info().uses.iter().rev().fold(0, |mask, operand| mask << 1 | u8::from(operand.value_type.is_float()))
    }

    /// Whether the opcode takes `op_sel`. `v_add_u16` and `v_sub_u16` take it where they have no VOP2 encoding.
    #[inline]
    fn has_op_sel(self, family: Family) -> bool {
        self.has(Flags::OP_SEL) || matches!(self, Opcode::VAddU16 | Opcode::VSubU16) && self.is_vop3_only_on(family)
    }

    /// Whether `clamp` makes this conversion use E5M3, with `Features::FP8_E5M3`.
    pub fn has_e5m3_variant(self) -> bool {
        matches!(self, Opcode::VCvtF32Fp8 | Opcode::VCvtPkFp8F32 | Opcode::VCvtSrFp8F32)
    }

    /// Whether this is a WMMA instruction whose modifiers choose the formats of its factors.
    pub fn chooses_wmma_formats(self) -> bool {
        matches!(self.semantics(), Semantics::Wmma(shape) if shape.a == Element::Chosen)
    }

    /// Whether a WMMA instruction's own two dwords have the bits that say that its factors are reused.
    pub(crate) fn holds_reuse_bits(self, family: Family) -> bool {
        let has_bits = |shape: WmmaShape| !matches!(shape.a, Element::Chosen | Element::Fp4);
        family == Family::Gfx125 && matches!(self.semantics(), Semantics::Wmma(shape) if has_bits(shape))
    }

    /// How many sets of sparsity indices one VGPR holds. The modifier `index_key` picks one of them.
    fn index_keys(self, target: &Target) -> u8 {
        let lane_groups = (target.wave_size() / 32) as u8;
        match self {
            Opcode::VSwmmacI32M16K32Iu4 => 2,
            Opcode::VSwmmacI32M16K64Iu4 => lane_groups,
            _ => 2 * lane_groups,
        }
    }

    /// Whether bits 0 and 1 of `op_sel` are the high and the low bit of the number of the source's byte.
    pub(crate) fn selects_source_byte(self, generation: Generation) -> bool {
        generation >= Generation::Gfx12
            && matches!(self, Opcode::VCvtF32Fp8 | Opcode::VCvtF32Bf8 | Opcode::VCvtF16Fp8 | Opcode::VCvtF16Bf8)
    }
}
