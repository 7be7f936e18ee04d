//! Where each field lies in the encodings of gfx8 and gfx9. Bits 32 and up are the second dword.

use crate::instruction::{Form, Instruction, Modifiers, OutputModifier, SdwaSelect, SdwaUnused};
use crate::opcode::{Flags, Format, OperandClass, ValueType};
use crate::operand::Register;
use crate::table::Opcode;

pub(super) const SDWA_CODE: u16 = 249;
pub(super) const DPP_CODE: u16 = 250;
pub(super) const LITERAL_CODE: u16 = 255;
/// Stands for `Operand::Off`. Its low bits are zero, as an unused field's are.
pub(super) const OFF_CODE: u16 = 0x8000;
const NO_SCALAR_ADDRESS: u32 = 0x7f;

/// The bits that tell a format from the others, and the place of its opcode.
pub(super) struct Header {
    pub format: Format,
    mask: u32,
    pub bits: u32,
    pub opcode_low: u32,
    pub opcode_width: u32,
}

const fn header(format: Format, mask: u32, bits: u32, opcode_low: u32, opcode_width: u32) -> Header {
    Header { format, mask, bits, opcode_low, opcode_width }
}

/// A format that is carved out of another's opcodes stands before it.
const HEADERS: [Header; 18] = [
    header(Format::Vop1, 0xfe00_0000, 0x7e00_0000, 9, 8),
    header(Format::Vopc, 0xfe00_0000, 0x7c00_0000, 17, 8),
    header(Format::Vop2, 0x8000_0000, 0x0000_0000, 25, 6),
    header(Format::Vop3p, 0xff80_0000, 0xd380_0000, 16, 7),
    header(Format::Vop3, 0xfc00_0000, 0xd000_0000, 16, 10),
    header(Format::Sop1, 0xff80_0000, 0xbe80_0000, 8, 8),
    header(Format::Sopc, 0xff80_0000, 0xbf00_0000, 16, 7),
    header(Format::Sopp, 0xff80_0000, 0xbf80_0000, 16, 7),
    header(Format::Sopk, 0xf000_0000, 0xb000_0000, 23, 5),
    header(Format::Sop2, 0xc000_0000, 0x8000_0000, 23, 7),
    header(Format::Smem, 0xfc00_0000, 0xc000_0000, 18, 8),
    header(Format::Ds, 0xfc00_0000, 0xd800_0000, 17, 8),
    header(Format::Flat, 0xfc00_c000, 0xdc00_0000, 18, 7),
    header(Format::Scratch, 0xfc00_c000, 0xdc00_4000, 18, 7),
    header(Format::Global, 0xfc00_c000, 0xdc00_8000, 18, 7),
    header(Format::Mubuf, 0xfc00_0000, 0xe000_0000, 18, 7),
    header(Format::Mtbuf, 0xfc00_0000, 0xe800_0000, 15, 4),
    header(Format::Mimg, 0xfc00_0000, 0xf000_0000, 18, 7),
];

impl Header {
    pub fn of(format: Format) -> &'static Header {
        HEADERS.iter().find(|header| header.format == format).expect("every format has a header")
    }

    pub fn matching(word: u32) -> Option<&'static Header> {
        HEADERS.iter().find(|header| word & header.mask == header.bits)
    }
}

/// Where a format's opcodes start among VOP3's.
pub(super) fn e64_base(format: Format) -> u16 {
    match format {
        Format::Vop2 => 0x100,
        Format::Vop1 => 0x140,
        _ => 0,
    }
}

pub(super) fn has_16_bit_literal(opcode: Opcode) -> bool {
    opcode.info().uses.first().is_some_and(|operand| matches!(operand.value_type, ValueType::B16 | ValueType::F16))
}

/// Bits that other assemblers may set otherwise, to the same effect.
pub(super) fn ignored_bits(instruction: &Instruction) -> u64 {
    let info = instruction.opcode.info();
    match info.format {
        _ if instruction.literal().is_some() && has_16_bit_literal(instruction.opcode) => 0xffff << 48,
        // The third `op_sel_hi`, with no third source.
        Format::Vop3p if info.uses.len() == 2 => 1 << 14,
        // A register offset alone can stand in either of two fields.
        Format::Smem if instruction.modifiers.offset == 0 => 1 << 14 | 1 << 17 | 0x7f << 32 | 0x7f << 57,
        _ => 0,
    }
}

/// One direction of the translation. A field is offered its value and gives back what the bits hold.
pub(super) trait Codec {
    fn field(&mut self, low: u32, width: u32, value: u32) -> u32;

    fn flag(&mut self, bit: u32, value: &mut bool) {
        *value = self.field(bit, 1, u32::from(*value)) != 0;
    }

    fn byte(&mut self, low: u32, width: u32, value: &mut u8) {
        *value = self.field(low, width, u32::from(*value)) as u8;
    }

    /// Bit `index` of `mask`.
    fn mask_bit(&mut self, bit: u32, mask: &mut u8, index: u32) {
        *mask = *mask & !(1 << index) | (self.field(bit, 1, u32::from(*mask >> index)) as u8) << index;
    }

    fn code(&mut self, low: u32, width: u32, code: &mut u16) {
        *code = self.field(low, width, u32::from(*code)) as u16;
    }

    fn vgpr(&mut self, low: u32, code: &mut u16) {
        self.code(low, 8, code);
        *code += Register::FIRST_VGPR;
    }

    /// A scalar tuple whose alignment spares the field its low `shift` bits.
    fn aligned(&mut self, low: u32, shift: u32, code: &mut u16) {
        *code = (self.field(low, 7 - shift, u32::from(*code) >> shift) << shift) as u16;
    }

    fn signed(&mut self, low: u32, width: u32, value: &mut i32) {
        *value = (self.field(low, width, *value as u32) << (32 - width)) as i32 >> (32 - width);
    }

    fn unsigned(&mut self, low: u32, width: u32, value: &mut i32) {
        *value = self.field(low, width, *value as u32) as i32;
    }

    /// A reserved value gives the default, which the decoder then finds to encode otherwise.
    fn choice<T: Copy + Default>(&mut self, low: u32, width: u32, value: u32, choices: &[T]) -> T {
        choices.get(self.field(low, width, value) as usize).copied().unwrap_or_default()
    }
}

/// An instruction whose operands are their codes.
pub(super) struct Fields {
    pub opcode: Opcode,
    pub format: Format,
    pub form: Form,
    pub defs: [u16; 2],
    pub uses: [u16; 4],
    pub modifiers: Modifiers,
}

impl Fields {
    /// Writes every field but the header, or reads it.
    pub fn exchange(&mut self, codec: &mut impl Codec) {
        match self.format {
            Format::Sop1 | Format::Sop2 | Format::Sopc | Format::Sopk | Format::Sopp => self.scalar_alu(codec),
            Format::Smem => self.scalar_memory(codec),
            Format::Vop1 | Format::Vop2 | Format::Vopc => self.short_vector_alu(codec),
            Format::Vop3 | Format::Vop3p => self.long_vector_alu(codec),
            Format::Ds => self.data_share(codec),
            Format::Flat | Format::Global | Format::Scratch => self.flat(codec),
            Format::Mubuf | Format::Mtbuf => self.buffer(codec),
            Format::Mimg => self.image(codec),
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
        for (low, code) in [0, 8].into_iter().zip(&mut self.uses[..info.uses.len()]) {
            codec.code(low, 8, code);
        }
        if info.flags.contains(Flags::IMMEDIATE) {
            codec.code(8, 8, &mut self.modifiers.immediate);
        }
    }

    fn scalar_memory(&mut self, codec: &mut impl Codec) {
        let info = self.opcode.info();
        if info.uses.len() == 3 {
            codec.code(6, 7, &mut self.uses[0]);
        } else if !info.defs.is_empty() {
            codec.code(6, 7, &mut self.defs[0]);
        }
        let [.., base, register] = &mut self.uses[..info.uses.len()] else { return };
        let offset = &mut self.modifiers.offset;
        codec.aligned(0, 1, base);
        codec.flag(16, &mut self.modifiers.glc);
        let mut has_both = *register != OFF_CODE && *offset != 0;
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

    fn short_vector_alu(&mut self, codec: &mut impl Codec) {
        let info = self.opcode.info();
        if info.uses.is_empty() {
            return;
        }
        // Lane masks are implicit here, but for an SDWA compare's.
        let vcc = Register::VCC.index;
        self.defs[1] = vcc;
        match (self.format, info.defs[0].class) {
            (Format::Vopc, _) if self.form == Form::Sdwa => {}
            (Format::Vopc, _) => self.defs[0] = vcc,
            (_, OperandClass::Sgpr) => codec.code(17, 8, &mut self.defs[0]),
            _ => codec.vgpr(17, &mut self.defs[0]),
        }
        let second = info.uses.get(1).map(|operand| if operand.class == OperandClass::Literal { 2 } else { 1 });
        if second == Some(1) {
            self.uses[2] = vcc;
        }
        if self.form == Form::Sdwa {
            return self.sdwa(codec);
        }
        if let Some(second) = second {
            codec.vgpr(9, &mut self.uses[second]);
        }
        if self.form == Form::Dpp { self.dpp(codec) } else { codec.code(0, 9, &mut self.uses[0]) }
    }

    fn sdwa(&mut self, codec: &mut impl Codec) {
        let modifiers = &mut self.modifiers;
        let sdwa = &mut modifiers.sdwa;
        codec.field(0, 9, SDWA_CODE.into());
        if self.format == Format::Vopc {
            let mut explicit = self.defs[0] != Register::VCC.index;
            codec.flag(47, &mut explicit);
            if explicit { codec.code(40, 7, &mut self.defs[0]) } else { self.defs[0] = Register::VCC.index }
        } else {
            sdwa.destination = codec.choice(40, 3, sdwa.destination as u32, &SdwaSelect::ALL);
            sdwa.unused = codec.choice(43, 2, sdwa.unused as u32, &SdwaUnused::ALL);
            codec.flag(45, &mut modifiers.clamp);
            modifiers.omod = codec.choice(46, 2, modifiers.omod as u32, &OutputModifier::ALL);
        }
        for (index, register_low, low) in [(0, 32, 48), (1, 9, 56)].into_iter().take(self.opcode.info().uses.len()) {
            let (code, select) = (&mut self.uses[index as usize], &mut sdwa.sources[index as usize]);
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

    fn dpp(&mut self, codec: &mut impl Codec) {
        let modifiers = &mut self.modifiers;
        codec.field(0, 9, DPP_CODE.into());
        codec.vgpr(32, &mut self.uses[0]);
        codec.code(40, 9, &mut modifiers.dpp.control);
        codec.flag(51, &mut modifiers.dpp.bound_control);
        for index in 0..2 {
            codec.mask_bit(52 + 2 * index, &mut modifiers.neg, index);
            codec.mask_bit(53 + 2 * index, &mut modifiers.abs, index);
        }
        codec.byte(56, 4, &mut modifiers.dpp.bank_mask);
        codec.byte(60, 4, &mut modifiers.dpp.row_mask);
    }

    fn long_vector_alu(&mut self, codec: &mut impl Codec) {
        let (info, modifiers) = (self.opcode.info(), &mut self.modifiers);
        match info.defs.first().map(|def| def.class) {
            Some(OperandClass::Vgpr) => codec.vgpr(0, &mut self.defs[0]),
            _ => codec.code(0, 8, &mut self.defs[0]),
        }
        for (low, code) in [32, 41, 50].into_iter().zip(&mut self.uses[..info.uses.len()]) {
            codec.code(low, 9, code);
        }
        codec.flag(15, &mut modifiers.clamp);
        codec.byte(61, 3, &mut modifiers.neg);
        if self.format == Format::Vop3p {
            codec.byte(8, 3, if info.flags.contains(Flags::MIX) { &mut modifiers.abs } else { &mut modifiers.neg_hi });
            codec.byte(11, 3, &mut modifiers.op_sel);
            codec.mask_bit(59, &mut modifiers.op_sel_hi, 0);
            codec.mask_bit(60, &mut modifiers.op_sel_hi, 1);
            if info.uses.len() == 3 {
                codec.mask_bit(14, &mut modifiers.op_sel_hi, 2);
            } else {
                codec.field(14, 1, 1);
            }
            return;
        }
        modifiers.omod = codec.choice(59, 2, modifiers.omod as u32, &OutputModifier::ALL);
        if info.defs.len() == 2 {
            codec.code(8, 7, &mut self.defs[1]);
        } else {
            codec.byte(8, 3, &mut modifiers.abs);
            codec.byte(11, 4, &mut modifiers.op_sel);
        }
    }

    fn data_share(&mut self, codec: &mut impl Codec) {
        let info = self.opcode.info();
        if info.flags.contains(Flags::TWO_OFFSETS) {
            codec.unsigned(0, 8, &mut self.modifiers.offset);
            codec.byte(8, 8, &mut self.modifiers.offset1);
        } else {
            codec.unsigned(0, 16, &mut self.modifiers.offset);
        }
        codec.flag(16, &mut self.modifiers.gds);
        let first = if self.opcode == Opcode::DsWriteAddtidB32 { 40 } else { 32 };
        for (low, code) in (first..).step_by(8).zip(&mut self.uses[..info.uses.len()]) {
            codec.vgpr(low, code);
        }
        codec.vgpr(56, &mut self.defs[0]);
    }

    fn flat(&mut self, codec: &mut impl Codec) {
        let info = self.opcode.info();
        codec.signed(0, 13, &mut self.modifiers.offset);
        codec.flag(16, &mut self.modifiers.glc);
        codec.flag(17, &mut self.modifiers.slc);
        codec.vgpr(32, &mut self.uses[0]);
        if !info.flags.contains(Flags::LOAD) {
            codec.vgpr(40, &mut self.uses[1]);
        }
        if self.format != Format::Flat {
            let base = &mut self.uses[info.uses.len() - 1];
            *base = match codec.field(48, 7, if *base == OFF_CODE { NO_SCALAR_ADDRESS } else { u32::from(*base) }) {
                NO_SCALAR_ADDRESS => OFF_CODE,
                code => code as u16,
            };
        }
        codec.vgpr(56, &mut self.defs[0]);
    }

    /// The data, address and resource of a buffer or image access; gives the position of the use that follows.
    fn resource_operands(&mut self, codec: &mut impl Codec) -> usize {
        let loads = self.opcode.has(Flags::LOAD);
        let address = usize::from(!loads);
        codec.vgpr(40, if loads { &mut self.defs[0] } else { &mut self.uses[0] });
        codec.vgpr(32, &mut self.uses[address]);
        codec.aligned(48, 2, &mut self.uses[address + 1]);
        address + 2
    }

    fn buffer(&mut self, codec: &mut impl Codec) {
        let scalar_offset = self.resource_operands(codec);
        codec.code(56, 8, &mut self.uses[scalar_offset]);
        let modifiers = &mut self.modifiers;
        codec.unsigned(0, 12, &mut modifiers.offset);
        codec.flag(12, &mut modifiers.offen);
        codec.flag(13, &mut modifiers.idxen);
        codec.flag(14, &mut modifiers.glc);
        if self.format == Format::Mtbuf {
            codec.byte(19, 7, &mut modifiers.buffer_format);
        }
        codec.flag(if self.format == Format::Mtbuf { 54 } else { 17 }, &mut modifiers.slc);
    }

    fn image(&mut self, codec: &mut impl Codec) {
        let sampler = self.resource_operands(codec);
        codec.aligned(53, 2, &mut self.uses[sampler]);
        let modifiers = &mut self.modifiers;
        codec.byte(8, 4, &mut modifiers.dmask);
        codec.flag(12, &mut modifiers.unorm);
        codec.flag(13, &mut modifiers.glc);
        codec.flag(14, &mut modifiers.da);
        codec.flag(15, &mut modifiers.a16);
        codec.flag(25, &mut modifiers.slc);
        codec.flag(63, &mut modifiers.d16);
    }
}
