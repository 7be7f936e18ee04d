//! Where each field lies in the encodings. Bits 32 and up are the second dword.

use super::memory_fields::{FieldPositions, GFX12_SAMPLE_STATUS, NO_FIELD};
use crate::true16::HIGH_HALF_STEP;
use crate::{
    CacheScope, Dimension, Dpp, FactorOptions, Family, Flags, Form, Format, Generation, Modifiers, Opcode,
    OperandClass, OutputModifier,
};
use crate::{InlineConstant, Register, ResourceFlags, SdwaSelect, SdwaUnused};

// In a source's field, these codes say that a further dword follows, and what it holds.
pub(super) const DPP8_CODE: u16 = 233;
pub(super) const DPP8_FETCH_INACTIVE_CODE: u16 = 234;
pub(super) const SDWA_CODE: u16 = 249;
pub(super) const DPP_CODE: u16 = 250;
pub(super) const LITERAL_64_CODE: u16 = 254;
pub(super) const LITERAL_CODE: u16 = 255;
/// The operand code that stands for `Operand::Off`. Its low bits are zero, as those of an unused field are.
pub(super) const OFF_CODE: u16 = 0x8000;
/// The code in the field `saddr` that says that there is no scalar address, before `null` took that role on gfx10.
const NO_SCALAR_ADDRESS: u16 = 0x7f;
/// What the format field of an untyped buffer access holds, though it has no meaning there.
const UNTYPED_FORMAT: u32 = 1;
/// The distance from a VGPR's index to that of the AGPR with the same number.
const AGPR_STEP: u16 = Register::FIRST_AGPR - Register::FIRST_VGPR;

fn is_agpr(code: u16) -> bool {
    (Register::FIRST_AGPR..Register::END).contains(&code)
}

/// The encoder or the decoder. Both go through one description of the fields: the encoder stores each value that it is
/// given, and the decoder replaces it with what the bits hold.
pub(super) trait Codec {
    /// Transcodes the `width` bits from bit `low` on, and gives their value.
    fn field(&mut self, low: u32, width: u32, value: u32) -> u32;

    fn flag(&mut self, bit: u32, value: &mut bool) {
        *value = self.field(bit, 1, u32::from(*value)) != 0;
    }

    fn byte(&mut self, low: u32, width: u32, value: &mut u8) {
        *value = self.field(low, width, u32::from(*value)) as u8;
    }

    /// Transcodes bit `index` of `mask`.
    fn mask_bit(&mut self, bit: u32, mask: &mut u8, index: u32) {
        *mask = *mask & !(1 << index) | (self.field(bit, 1, u32::from(*mask >> index)) as u8) << index;
    }

    /// Transcodes an operand code or another 16-bit value. An AGPR is stored as the VGPR with its number; see
    /// `register_file`.
    fn code(&mut self, low: u32, width: u32, code: &mut u16) {
        let field = if width == 9 && is_agpr(*code) { *code - AGPR_STEP } else { *code };
        *code = self.field(low, width, field.into()) as u16;
    }

    /// Transcodes an 8-bit field that holds a vector register's number.
    fn vgpr(&mut self, low: u32, code: &mut u16) {
        self.code(low, 8, code);
        *code += Register::FIRST_VGPR;
    }

    /// Transcodes the bit that says whether the vector registers among `codes` are AGPRs.
    fn register_file(&mut self, bit: u32, was_agpr: bool, codes: &mut [u16]) {
        if self.field(bit, 1, was_agpr.into()) != 0 {
            for code in codes.iter_mut().filter(|code| (Register::FIRST_VGPR..Register::FIRST_AGPR).contains(code)) {
                *code += AGPR_STEP;
            }
        }
    }

    /// Transcodes a scalar register that may be absent, which the code `absent` then says.
    fn optional(&mut self, low: u32, absent: u16, code: &mut u16) {
        let field = self.field(low, 7, if *code == OFF_CODE { absent } else { *code }.into()) as u16;
        *code = if field == absent { OFF_CODE } else { field };
    }

    /// Transcodes an aligned scalar tuple, whose low `shift` bits the field leaves out.
    fn aligned(&mut self, low: u32, shift: u32, code: &mut u16) {
        *code = (self.field(low, 7 - shift, u32::from(*code) >> shift) << shift) as u16;
    }

    fn signed(&mut self, low: u32, width: u32, value: &mut i32) {
        *value = (self.field(low, width, *value as u32) << (32 - width)) as i32 >> (32 - width);
    }

    fn unsigned(&mut self, low: u32, width: u32, value: &mut i32) {
        *value = self.field(low, width, *value as u32) as i32;
    }

    /// Transcodes one of `choices`. A reserved value gives the default; the decoder then refuses the instruction,
    /// because it encodes to other bits.
    fn choice<T: Copy + Default>(&mut self, low: u32, width: u32, value: u32, choices: &[T]) -> T {
        choices.get(self.field(low, width, value) as usize).copied().unwrap_or_default()
    }
}

/// An instruction whose operands are given as the codes of their fields.
pub(super) struct Fields {
    pub family: Family,
    pub opcode: Opcode,
    pub format: Format,
    pub form: Form,
    pub defs: [u16; 2],
    pub uses: [u16; 5],
    /// Which uses are a memory instruction's data.
    pub data: std::ops::Range<usize>,
    pub modifiers: Modifiers,
}

impl Fields {
    /// Encodes or decodes every field but the header.
    pub fn transcode(&mut self, codec: &mut impl Codec) {
        let data_is_agpr = self.defs.iter().chain(&self.uses[self.data.clone()]).any(|&code| is_agpr(code));
        match self.format {
            Format::Sop1 | Format::Sop2 | Format::Sopc | Format::Sopk | Format::Sopp => self.scalar_alu(codec),
            Format::Smem if self.is_before_gfx8() => self.scalar_read(codec),
            Format::Smem => self.scalar_memory(codec),
            format if format.is_short_vector_alu() && self.family.generation() >= Generation::Gfx11 => {
                self.vector_alu_e32_true16(codec)
            }
            Format::Vop1 | Format::Vop2 | Format::Vopc => self.vector_alu_e32(codec),
            Format::Vop3p if self.opcode.has(Flags::MATRIX) => self.matrix(codec),
            Format::Vop3p if self.opcode.has(Flags::WAVE_MATRIX) && self.family == Family::Gfx125 => {
                self.wave_matrix(codec)
            }
            Format::Vop3 | Format::Vop3p => self.vector_alu_e64(codec),
            Format::Ds => self.data_share(codec),
            Format::Flat | Format::Global | Format::Scratch => self.flat(codec),
            Format::Mubuf | Format::Mtbuf => self.buffer(codec),
            Format::Mimg => self.image(codec),
            Format::Tensor => self.tensor(codec),
            Format::Export | Format::Vintrp | Format::Vinterp | Format::Ldsdir => unreachable!("`graphics` has these"),
        }
        if self.family.descends_from(Family::Gfx90a) && (self.format == Format::Ds || self.format.is_vector_memory()) {
            let bit = match self.format {
                Format::Ds => 25,
                Format::Mimg => 16,
                _ => 55,
            };
            codec.register_file(bit, data_is_agpr, &mut self.defs);
            codec.register_file(bit, data_is_agpr, &mut self.uses[self.data.clone()]);
        }
        self.move_agpr_only_operands();
    }

    fn is_before_gfx8(&self) -> bool {
        self.family.generation() < Generation::Gfx8
    }

    fn is_before_gfx10(&self) -> bool {
        self.family.generation() < Generation::Gfx10
    }

    /// The code that stands for no scalar address or offset.
    fn absent_code(&self) -> u16 {
        if self.is_before_gfx10() { NO_SCALAR_ADDRESS } else { super::code_of(Register::NULL, self.family) }
    }

    /// Operands that can only be AGPRs have no bit to say so.
    fn move_agpr_only_operands(&mut self) {
        let info = self.opcode.info();
        for (code, slot) in self.defs.iter_mut().zip(info.defs).chain(self.uses.iter_mut().zip(info.uses)) {
            if slot.class == OperandClass::Agpr && *code >= Register::FIRST_VGPR {
                *code = Register::FIRST_AGPR + *code % Register::FIELD_VALUES;
            }
        }
    }

    fn scalar_alu(&mut self, codec: &mut impl Codec) {
        let info = self.opcode.info();
        if !info.defs.is_empty() {
            codec.code(16, 7, &mut self.defs[0]);
        }
        if matches!(self.format, Format::Sopk | Format::Sopp) {
            codec.code(0, 16, &mut self.modifiers.immediate);
            if info.uses.first().is_some_and(|operand| operand.class == OperandClass::Sgpr) {
                codec.code(16, 7, &mut self.uses[0]);
            }
            return;
        }
        let sources = self.uses.iter_mut().zip(info.uses).filter(|(_, slot)| slot.class != OperandClass::Literal);
        for (low, (code, _)) in [0, 8].into_iter().zip(sources) {
            codec.code(low, 8, code);
        }
        if info.flags.contains(Flags::IMMEDIATE) {
            codec.code(8 * info.uses.len() as u32, 8, &mut self.modifiers.immediate);
        }
    }

    /// Transcodes SMRD, whose offset counts dwords. An offset of more than eight bits follows as a literal.
    fn scalar_read(&mut self, codec: &mut impl Codec) {
        let info = self.opcode.info();
        if !info.defs.is_empty() {
            codec.code(15, 7, &mut self.defs[0]);
        }
        if info.uses.is_empty() {
            return;
        }
        codec.aligned(9, 1, &mut self.uses[0]);
        let dwords = self.modifiers.offset as u32 / 4;
        // Bit 8 of the field says that the low eight bits are the offset, and not a register.
        let field = match self.uses[1] {
            OFF_CODE if dwords < 256 => 0x100 | dwords,
            OFF_CODE => LITERAL_CODE.into(),
            register => register.into(),
        };
        let bytes = |dwords: u32| i32::try_from(u64::from(dwords) * 4).unwrap_or(-1);
        match codec.field(0, 9, field) {
            field @ 0x100.. => self.modifiers.offset = bytes(field & 0xff),
            0xff => self.modifiers.offset = bytes(codec.field(32, 32, dwords)),
            register => self.uses[1] = register as u16,
        }
    }

    fn scalar_memory(&mut self, codec: &mut impl Codec) {
        let info = self.opcode.info();
        // Only stores and atomics have three uses, of which the first is the data.
        if info.uses.len() == 3 {
            codec.code(6, 7, &mut self.uses[0]);
        } else if !info.defs.is_empty() {
            codec.code(6, 7, &mut self.defs[0]);
        }
        if !self.is_before_gfx10() {
            return self.scalar_address(codec);
        }
        if info.flags.contains(Flags::IMMEDIATE) {
            codec.code(6, 7, &mut self.modifiers.immediate);
        }
        let [.., base, register] = &mut self.uses[..info.uses.len()] else { return };
        let offset = &mut self.modifiers.offset;
        codec.aligned(0, 1, base);
        codec.flag(16, &mut self.modifiers.glc);
        // The offset is a register, an immediate, or both. Bit 14 is `soe` and bit 17 is `imm`.
        let mut has_both = *register != OFF_CODE && (*offset != 0 || self.modifiers.offen);
        let mut has_immediate = *register == OFF_CODE || has_both;
        codec.flag(14, &mut has_both);
        codec.flag(17, &mut has_immediate);
        if has_immediate {
            codec.signed(32, 21, offset);
        }
        if has_both || !has_immediate {
            codec.code(if has_both { 57 } else { 32 }, 7, register);
        }
    }

    /// Transcodes the address of SMEM from gfx10 on, which always has both a register and an immediate offset.
    fn scalar_address(&mut self, codec: &mut impl Codec) {
        let info = self.opcode.info();
        let positions = FieldPositions::of(self.format, self.family);
        let Some(last) = info.uses.len().checked_sub(1) else { return };
        if last > 0 {
            codec.aligned(0, 1, &mut self.uses[last - 1]);
        }
        if info.flags.contains(Flags::IMMEDIATE) {
            codec.code(6, 7, &mut self.modifiers.immediate);
        }
        codec.optional(positions.scalar, self.absent_code(), &mut self.uses[last]);
        codec.signed(positions.offset, positions.offset_width, &mut self.modifiers.offset);
        self.cache_policy(codec, positions);
    }

    /// Transcodes a 32-bit vector encoding from gfx11 on. It has no `op_sel`, so the top bit of a 16-bit operand's
    /// register number picks the half.
    fn vector_alu_e32_true16(&mut self, codec: &mut impl Codec) {
        let halves = self.opcode.halves();
        let high = self.modifiers.op_sel;
        let high_halves = Register::FIRST_VGPR + HIGH_HALF_STEP..Register::FIRST_AGPR;
        for bit in (0..4).filter(|bit| high >> bit & 1 != 0) {
            *self.selected_code(bit) += HIGH_HALF_STEP;
        }
        self.vector_alu_e32(codec);
        for bit in (0..4).filter(|bit| halves >> bit & 1 != 0) {
            if high_halves.contains(self.selected_code(bit)) {
                *self.selected_code(bit) -= HIGH_HALF_STEP;
                self.modifiers.op_sel |= 1 << bit;
            }
        }
    }

    /// The code of the operand that a bit of `op_sel` belongs to, as in `Instruction::selected_operands`.
    fn selected_code(&mut self, bit: usize) -> &mut u16 {
        match bit {
            3 => &mut self.defs[0],
            0 if self.opcode.has(Flags::SWAPS) => &mut self.defs[1],
            _ => &mut self.uses[bit],
        }
    }

    fn vector_alu_e32(&mut self, codec: &mut impl Codec) {
        let info = self.opcode.info();
        if info.flags.contains(Flags::SWAPS) {
            codec.vgpr(17, &mut self.defs[0]);
            return codec.code(0, 9, &mut self.defs[1]);
        }
        if info.uses.is_empty() {
            return;
        }
        // In these encodings a lane mask is implicitly `vcc`, except for the result of an SDWA compare.
        let vcc = Register::VCC.index;
        self.defs[1] = vcc;
        match (self.format, info.defs[0].class) {
            (Format::Vopc, _) if self.form == Form::Sdwa => {}
            (Format::Vopc, _) => self.defs[0] = vcc,
            (_, OperandClass::Sgpr) => codec.code(17, 8, &mut self.defs[0]),
            _ => codec.vgpr(17, &mut self.defs[0]),
        }
        // This is the position of the use in the second source's field. A literal, as in `v_madmk_f32`, has no field.
        let second = info.uses.get(1).map(|operand| if operand.class == OperandClass::Literal { 2 } else { 1 });
        if second == Some(1) {
            self.uses[2] = vcc;
        }
        if self.form == Form::Sdwa {
            return self.sdwa(codec);
        }
        if self.opcode.has_lane_select() {
            codec.code(9, 8, &mut self.uses[1]);
        } else if let Some(second) = second {
            codec.vgpr(9, &mut self.uses[second]);
        }
        if self.form.is_any_dpp() {
            self.dpp(codec, 0, 32)
        } else {
            codec.code(0, 9, &mut self.uses[0])
        }
        if self.form == Form::Dpp {
            for index in 0..2 {
                codec.mask_bit(52 + 2 * index, &mut self.modifiers.neg, index);
                codec.mask_bit(53 + 2 * index, &mut self.modifiers.abs, index);
            }
        }
    }

    fn sdwa(&mut self, codec: &mut impl Codec) {
        let modifiers = &mut self.modifiers;
        let sdwa = &mut modifiers.sdwa;
        codec.field(0, 9, SDWA_CODE.into());
        if self.format == Format::Vopc {
            let mut explicit = ![Register::VCC.index, OFF_CODE].contains(&self.defs[0]);
            codec.flag(47, &mut explicit);
            if explicit { codec.code(40, 7, &mut self.defs[0]) } else { self.defs[0] = Register::VCC.index }
        } else {
            sdwa.destination = codec.choice(40, 3, sdwa.destination as u32, &SdwaSelect::ALL);
            sdwa.unused = codec.choice(43, 2, sdwa.unused as u32, &SdwaUnused::ALL);
            codec.flag(45, &mut modifiers.clamp);
            modifiers.omod = codec.choice(46, 2, modifiers.omod as u32, &OutputModifier::ALL);
        }
        for (index, register_low, low) in [(0, 32, 48), (1, 9, 56)].into_iter().take(self.opcode.info().uses.len()) {
            let code = &mut self.uses[index as usize];
            let select = &mut sdwa.sources[index as usize];
            let mut is_scalar = *code < Register::FIRST_VGPR;
            codec.flag(low + 7, &mut is_scalar);
            if is_scalar {
                codec.code(register_low, 8, code)
            } else {
                codec.vgpr(register_low, code)
            }
            *select = codec.choice(low, 3, *select as u32, &SdwaSelect::ALL);
            codec.mask_bit(low + 3, &mut sdwa.sign_extend, index);
            codec.mask_bit(low + 4, &mut modifiers.neg, index);
            codec.mask_bit(low + 5, &mut modifiers.abs, index);
        }
    }

    /// Transcodes DPP. The first source's field, at bit `marker`, names the kind of DPP; the dword at bit `low` holds
    /// the rest.
    fn dpp(&mut self, codec: &mut impl Codec, marker: u32, low: u32) {
        let dpp = &mut self.modifiers.dpp;
        codec.vgpr(low, &mut self.uses[0]);
        if self.form.is_dpp8() {
            let kind = codec.field(marker, 9, u32::from(DPP8_CODE) + u32::from(dpp.fetch_inactive));
            let lanes = Dpp::of_lanes(codec.field(low + 8, 24, dpp.lanes()));
            *dpp = Dpp { fetch_inactive: kind == DPP8_FETCH_INACTIVE_CODE.into(), ..lanes };
            return;
        }
        codec.field(marker, 9, DPP_CODE.into());
        codec.code(low + 8, 9, &mut dpp.control);
        codec.flag(low + 18, &mut dpp.fetch_inactive);
        codec.flag(low + 19, &mut dpp.bound_control);
        codec.byte(low + 24, 4, &mut dpp.bank_mask);
        codec.byte(low + 28, 4, &mut dpp.row_mask);
    }

    fn vector_alu_e64(&mut self, codec: &mut impl Codec) {
        let is_before_gfx8 = self.is_before_gfx8();
        let is_before_gfx10 = self.is_before_gfx10();
        let has_dpp = self.form.is_any_dpp();
        if has_dpp {
            self.dpp(codec, 32, 64);
        }
        let info = self.opcode.info();
        let modifiers = &mut self.modifiers;
        match info.defs.first().map(|def| def.class) {
            Some(OperandClass::Vgpr | OperandClass::Agpr) => codec.vgpr(0, &mut self.defs[0]),
            _ if info.flags.contains(Flags::WRITES_EXEC) && !is_before_gfx10 => {
                codec.field(0, 8, Register::EXEC.index.into());
            }
            _ => codec.code(0, 8, &mut self.defs[0]),
        }
        for (low, code) in [32, 41, 50].into_iter().zip(&mut self.uses[..info.uses.len()]).skip(has_dpp.into()) {
            codec.code(low, 9, code);
        }
        if info.flags.contains(Flags::SWAPS) {
            codec.code(32, 9, &mut self.defs[1]);
            return codec.byte(11, 2, &mut modifiers.op_sel);
        }
        if info.flags.contains(Flags::TRUTH_TABLE) {
            let table = u32::from(modifiers.immediate);
            // The truth table lies in the fields of `neg`, `abs` and `omod`.
            let parts = [(61, 3, 0), (8, 3, 3), (59, 2, 6)]
                .map(|(low, width, shift)| codec.field(low, width, table >> shift) << shift);
            modifiers.immediate = parts.iter().sum::<u32>() as u16;
            return codec.byte(11, 4, &mut modifiers.op_sel);
        }
        if !is_before_gfx8 {
            codec.flag(15, &mut modifiers.clamp);
        }
        codec.byte(61, 3, &mut modifiers.neg);
        if self.format == Format::Vop3p {
            codec.byte(8, 3, if info.flags.contains(Flags::MIX) { &mut modifiers.abs } else { &mut modifiers.neg_hi });
            codec.byte(11, 3, &mut modifiers.op_sel);
            for (index, bit) in [(0, 59), (1, 60), (2, 14)] {
                if index < info.uses.len() {
                    codec.mask_bit(bit, &mut modifiers.op_sel_hi, index as u32);
                } else {
                    // The `op_sel_hi` bit of a source that the opcode lacks is set.
                    codec.field(bit, 1, 1);
                }
            }
            return;
        }
        modifiers.omod = codec.choice(59, 2, modifiers.omod as u32, &OutputModifier::ALL);
        if info.defs.len() == 2 {
            codec.code(8, 7, &mut self.defs[1]);
        } else {
            codec.byte(8, 3, &mut modifiers.abs);
            if is_before_gfx8 { codec.flag(11, &mut modifiers.clamp) } else { codec.byte(11, 4, &mut modifiers.op_sel) }
        }
    }

    fn matrix(&mut self, codec: &mut impl Codec) {
        let [result_is_agpr, a_is_agpr, b_is_agpr] = [self.defs[0], self.uses[0], self.uses[1]].map(is_agpr);
        codec.vgpr(0, &mut self.defs[0]);
        for (low, code) in [32, 41, 50].into_iter().zip(&mut self.uses) {
            codec.code(low, 9, code);
        }
        codec.register_file(59, a_is_agpr, &mut self.uses[..1]);
        codec.register_file(60, b_is_agpr, &mut self.uses[1..2]);
        // On gfx908 the result is always in AGPRs, and the bit is clear.
        if self.family == Family::Gfx9 || codec.field(15, 1, result_is_agpr.into()) != 0 {
            self.defs[0] += AGPR_STEP;
            if self.uses[2] >= Register::FIRST_VGPR && !self.opcode.is_sparse_matrix() {
                self.uses[2] += AGPR_STEP;
            }
        }
        codec.byte(8, 3, &mut self.modifiers.cbsz);
        if self.opcode.has(Flags::SCALED) {
            // A scaled instruction always has 1 in the field of `abid`.
            codec.field(11, 4, 1);
        } else {
            codec.byte(11, 4, &mut self.modifiers.abid);
        }
        codec.byte(61, 3, &mut self.modifiers.blgp);
    }

    /// Transcodes a WMMA instruction of CDNA 5, which has other uses for the bits of `op_sel` and `op_sel_hi`.
    fn wave_matrix(&mut self, codec: &mut impl Codec) {
        codec.vgpr(0, &mut self.defs[0]);
        for (low, code) in [32, 41, 50].into_iter().zip(&mut self.uses) {
            codec.code(low, 9, code);
        }
        let modifiers = &mut self.modifiers;
        codec.byte(8, 3, &mut modifiers.neg_hi);
        codec.byte(61, 3, &mut modifiers.neg);
        codec.flag(15, &mut modifiers.clamp);
        if self.opcode.chooses_wmma_formats() {
            codec.byte(11, 3, &mut modifiers.cbsz);
            for (index, bit) in [(0, 59), (1, 60), (2, 14)] {
                codec.mask_bit(bit, &mut modifiers.blgp, index);
            }
            return;
        }
        codec.field(59, 2, u32::MAX);
        codec.byte(11, 1, &mut modifiers.op_sel);
        if self.opcode.holds_reuse_bits(self.family) {
            for (bit, factor) in [13, 14].into_iter().zip(&mut modifiers.factors) {
                *factor = FactorOptions::new(codec.field(bit, 1, factor.is_reused().into()) != 0, 0, 0);
            }
        } else {
            codec.field(14, 1, 1);
        }
    }

    /// Transcodes the prefix of two dwords that stands before a scaled matrix instruction.
    pub fn scales(&mut self, codec: &mut impl Codec) {
        codec.code(32, 9, &mut self.uses[3]);
        codec.code(41, 9, &mut self.uses[4]);
        if self.opcode.has(Flags::WAVE_MATRIX) {
            // The third source, which is not used, names `v0`.
            codec.field(50, 9, Register::FIRST_VGPR.into());
            for ([reuse, row, format], factor) in
                [[13, 11, 61], [14, 59, 8]].into_iter().zip(&mut self.modifiers.factors)
            {
                *factor = FactorOptions::new(
                    codec.field(reuse, 1, factor.is_reused().into()) != 0,
                    codec.field(row, 1, factor.scale_row().into()) as u8,
                    codec.field(format, 2, factor.scale_format().into()) as u8,
                );
            }
            return;
        }
        codec.byte(11, 2, &mut self.modifiers.op_sel);
        codec.byte(59, 2, &mut self.modifiers.op_sel_hi);
    }

    fn data_share(&mut self, codec: &mut impl Codec) {
        let info = self.opcode.info();
        if info.flags.contains(Flags::TWO_OFFSETS) {
            codec.unsigned(0, 8, &mut self.modifiers.offset);
            codec.byte(8, 8, &mut self.modifiers.offset1);
        } else {
            codec.unsigned(0, 16, &mut self.modifiers.offset);
        }
        codec.flag(if self.is_before_gfx8() || !self.is_before_gfx10() { 17 } else { 16 }, &mut self.modifiers.gds);
        // The address lies at bit 32 and the data from bit 40 on. A few instructions have no address.
        let first = if matches!(self.opcode, Opcode::DsWriteAddtidB32 | Opcode::DsAddGsRegRtn | Opcode::DsSubGsRegRtn) {
            40
        } else {
            32
        };
        for (low, code) in (first..).step_by(8).zip(&mut self.uses[..info.uses.len()]) {
            codec.vgpr(low, code);
        }
        codec.vgpr(56, &mut self.defs[0]);
    }

    fn cache_policy(&mut self, codec: &mut impl Codec, positions: &FieldPositions) {
        let modifiers = &mut self.modifiers;
        codec.flag(positions.glc, &mut modifiers.glc);
        codec.flag(positions.slc, &mut modifiers.slc);
        codec.flag(positions.dlc, &mut modifiers.dlc);
        codec.flag(positions.scc, &mut modifiers.scc);
        codec.flag(positions.non_volatile, &mut modifiers.non_volatile);
        codec.flag(positions.scale_offset, &mut modifiers.scale_offset);
        modifiers.scope = codec.choice(positions.scope, 2, modifiers.scope as u32, &CacheScope::ALL);
    }

    fn flat(&mut self, codec: &mut impl Codec) {
        let info = self.opcode.info();
        let positions = FieldPositions::of(self.format, self.family);
        let absent = self.absent_code();
        codec.signed(positions.offset, positions.offset_width, &mut self.modifiers.offset);
        codec.field(positions.to_lds, 1, info.flags.contains(Flags::TO_LDS).into());
        self.cache_policy(codec, positions);
        let is_scratch = self.format == Format::Scratch;
        let mut has_address = !info.uses.is_empty()
            && !matches!(self.opcode, Opcode::GlobalLoadDwordAddtid | Opcode::GlobalStoreDwordAddtid);
        if is_scratch && positions.has_address != NO_FIELD {
            has_address = self.uses[0] != OFF_CODE;
            codec.flag(positions.has_address, &mut has_address);
        }
        match info.uses.len().checked_sub(1).filter(|_| self.format != Format::Flat || !self.is_before_gfx10()) {
            // gfx10.3 has a code of its own for having neither address.
            Some(last) if is_scratch && self.family == Family::Gfx103 && self.uses[0] == OFF_CODE => {
                codec.optional(positions.scalar, NO_SCALAR_ADDRESS, &mut self.uses[last]);
                has_address = self.uses[last] == absent;
                if has_address {
                    self.uses[last] = OFF_CODE;
                }
            }
            Some(last) => codec.optional(positions.scalar, absent, &mut self.uses[last]),
            None if self.is_before_gfx10() => {}
            None => drop(codec.field(positions.scalar, 7, absent.into())),
        }
        if self.opcode.is_asynchronous_load() {
            codec.vgpr(positions.result, &mut self.uses[0]);
            return codec.vgpr(positions.address, &mut self.uses[1]);
        }
        if has_address {
            codec.vgpr(positions.address, &mut self.uses[0]);
        }
        if !self.data.is_empty() {
            codec.vgpr(positions.data, &mut self.uses[self.data.start]);
        }
        codec.vgpr(positions.result, &mut self.defs[0]);
    }

    fn tensor(&mut self, codec: &mut impl Codec) {
        let absent = self.absent_code();
        for (low, code) in (64..).step_by(8).zip(&mut self.uses[..4]) {
            codec.optional(low, absent, code);
        }
        // There is no fifth group.
        codec.field(56, 8, absent.into());
        self.cache_policy(codec, FieldPositions::of(self.format, self.family));
    }

    /// Transcodes what buffer and image accesses have in common. Gives the position of the use that follows the
    /// resource.
    fn resource_operands(&mut self, codec: &mut impl Codec, positions: &FieldPositions) -> usize {
        let loads = self.opcode.has(Flags::LOAD);
        let address = usize::from(!loads);
        codec.vgpr(positions.data, if loads { &mut self.defs[0] } else { &mut self.uses[0] });
        codec.vgpr(positions.address, &mut self.uses[address]);
        codec.aligned(positions.resource, positions.dropped_bits, &mut self.uses[address + 1]);
        self.cache_policy(codec, positions);
        address + 2
    }

    fn buffer(&mut self, codec: &mut impl Codec) {
        let positions = FieldPositions::of(self.format, self.family);
        // `buffer_store_lds_dword` takes its data from LDS, and has no vector address.
        let is_from_lds = self.opcode == Opcode::BufferStoreLdsDword;
        let scalar_offset = if is_from_lds {
            codec.aligned(positions.resource, positions.dropped_bits, &mut self.uses[0]);
            self.cache_policy(codec, positions);
            1
        } else {
            self.resource_operands(codec, positions)
        };
        let width = if self.family.generation() >= Generation::Gfx12 { 7 } else { 8 };
        codec.code(positions.scalar, width, &mut self.uses[scalar_offset]);
        let modifiers = &mut self.modifiers;
        codec.unsigned(positions.offset, positions.offset_width, &mut modifiers.offset);
        codec.flag(positions.offen, &mut modifiers.offen);
        codec.flag(positions.idxen, &mut modifiers.idxen);
        codec.flag(positions.addr64, &mut modifiers.addr64);
        codec.field(positions.to_lds, 1, (self.opcode.has(Flags::TO_LDS) || is_from_lds).into());
        if self.format == Format::Mtbuf {
            codec.byte(positions.buffer_format, 7, &mut modifiers.buffer_format);
        } else {
            codec.field(positions.buffer_format, 7, UNTYPED_FORMAT);
            codec.mask_bit(positions.tfe, &mut modifiers.offset1, ResourceFlags::TFE.bits().ilog2());
        }
    }

    fn image(&mut self, codec: &mut impl Codec) {
        let positions = FieldPositions::of(self.format, self.family);
        let sampler = self.resource_operands(codec, positions);
        let is_gfx12 = self.family.generation() >= Generation::Gfx12;
        if self.opcode.takes_sampler() {
            codec.aligned(positions.sampler, positions.dropped_bits, &mut self.uses[sampler]);
        }
        let modifiers = &mut self.modifiers;
        codec.flag(positions.a16, &mut modifiers.a16);
        if self.opcode.has(Flags::RAY) {
            for (low, width) in
                [(positions.dmask, 4), (if is_gfx12 { NO_FIELD } else { positions.unorm }, 1), (positions.r128, 1)]
            {
                codec.field(low, width, u32::MAX);
            }
            return;
        }
        // The positions are in the order of the bits of `ResourceFlags`.
        let [tfe, lwe] = if is_gfx12 && self.opcode.goes_through_sampler() {
            GFX12_SAMPLE_STATUS
        } else {
            [positions.tfe, positions.lwe]
        };
        for (index, bit) in (0..).zip([positions.r128, tfe, lwe]) {
            codec.mask_bit(bit, &mut modifiers.offset1, index);
        }
        codec.byte(positions.dmask, 4, &mut modifiers.dmask);
        modifiers.dimension = codec.choice(positions.dimension, 3, modifiers.dimension as u32, &Dimension::ALL);
        codec.flag(positions.unorm, &mut modifiers.unorm);
        codec.flag(positions.da, &mut modifiers.da);
        codec.flag(positions.d16, &mut modifiers.d16);
    }

    /// Transcodes one instruction of a VOPD pair, whose first source lies at bit `low`. The second one's result omits
    /// its lowest bit, which is the opposite of that of `first_result`.
    pub fn dual_half(&mut self, codec: &mut impl Codec, low: u32, first_result: Option<u16>) {
        let uses = self.opcode.info().uses;
        codec.code(low, 9, &mut self.uses[0]);
        match uses.get(1).map(|operand| operand.class) {
            Some(OperandClass::Literal) => codec.vgpr(low + 9, &mut self.uses[2]),
            Some(_) => {
                codec.vgpr(low + 9, &mut self.uses[1]);
                self.uses[2] = Register::VCC.index;
            }
            None => {}
        }
        let Some(first_result) = first_result else { return codec.vgpr(56, &mut self.defs[0]) };
        let number = codec.field(49, 7, u32::from(self.defs[0]) >> 1) as u16;
        self.defs[0] = Register::FIRST_VGPR + (number << 1 | !first_result & 1);
    }

    /// Transcodes the instruction at `position` of a VOPD3 pair.
    pub fn long_dual_half(&mut self, codec: &mut impl Codec, position: usize) {
        let [first, second, third, negations, result] = [[0, 48, 56, 41, 64], [32, 72, 80, 44, 88]][position];
        let uses = self.opcode.info().uses;
        codec.vgpr(result, &mut self.defs[0]);
        codec.code(first, 9, &mut self.uses[0]);
        codec.byte(negations, 3, &mut self.modifiers.neg);
        if uses.len() > 1 {
            codec.vgpr(second, &mut self.uses[1]);
        }
        match uses.get(2).map(|operand| operand.class) {
            Some(_) if self.opcode.has(Flags::TRUTH_TABLE) => {
                codec.code(third, 8, &mut self.modifiers.immediate);
                self.uses[2] = InlineConstant::ZERO.code();
            }
            Some(OperandClass::Sgpr) => codec.code(third, 8, &mut self.uses[2]),
            Some(_) => codec.vgpr(third, &mut self.uses[2]),
            None => {}
        }
    }
}
