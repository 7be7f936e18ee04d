//! Instructions to machine words and back. Both directions read one description of the bit fields, in `layout`.

mod bundle;
mod graphics;
mod header;
mod layout;
mod memory_fields;

use std::fmt;
use std::sync::OnceLock;

use crate::operand::{InlineConstant, Operand, Register};
use crate::table::Opcode;
use crate::validate::IllegalInstruction;
use crate::{Addresses, Family, Features, Generation, Target};
use crate::{Flags, Format, OperandClass};
use crate::{Form, Instruction};
use header::{Header, SCALE_PREFIXES, e64_base};
use layout::{
    Codec, DPP_CODE, DPP8_CODE, DPP8_FETCH_INACTIVE_CODE, Fields, LITERAL_64_CODE, LITERAL_CODE, OFF_CODE, SDWA_CODE,
};
use memory_fields::{FieldPositions, NO_FIELD};

/// The words of one instruction. A literal is always the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoded {
    words: [u32; Instruction::MAX_WORDS],
    length: usize,
}

impl Encoded {
    pub fn words(&self) -> &[u32] {
        &self.words[..self.length]
    }

    pub fn append_to(&self, bytes: &mut Vec<u8>) {
        for word in self.words().iter() {
            bytes.extend_from_slice(&word.to_le_bytes());
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecodeError {
    Truncated,
    UnknownInstruction(u32),
    /// Bits are set that the instruction does not use, or that select something not supported.
    UnknownBits(Opcode),
    Illegal(IllegalInstruction),
}

impl fmt::Display for DecodeError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Truncated => out.write_str("the code ends inside an instruction"),
            Self::UnknownInstruction(word) => write!(out, "{word:#010x} is not a known instruction"),
            Self::UnknownBits(opcode) => write!(out, "{} has bits set that are not supported", opcode.info().mnemonic),
            Self::Illegal(illegal) => illegal.fmt(out),
        }
    }
}

impl std::error::Error for DecodeError {}

/// The dwords of an encoding. No field crosses from one to the next. The last absorbs writes to `NO_FIELD`, except in
/// the longest list of NSA addresses.
type Words = [u32; Instruction::MAX_WORDS];

struct Writer(Words);

impl Writer {
    fn new(bits: u64) -> Self {
        Self([bits as u32, (bits >> 32) as u32, 0, 0, 0])
    }
}

impl Codec for Writer {
    #[inline]
    fn field(&mut self, low: u32, width: u32, value: u32) -> u32 {
        let value = value & u32::MAX >> (32 - width);
        self.0[low as usize / 32] |= value << (low % 32);
        value
    }
}

struct Reader(Words);

impl Reader {
    /// Reads as many dwords as an instruction's fields can take. Missing ones read as zero.
    fn new(words: &[u32]) -> Self {
        Self(std::array::from_fn(|at| words.get(at).copied().filter(|_| at < NO_FIELD as usize / 32).unwrap_or(0)))
    }
}

impl Codec for Reader {
    #[inline]
    fn field(&mut self, low: u32, width: u32, _: u32) -> u32 {
        self.0[low as usize / 32] >> (low % 32) & u32::MAX >> (32 - width)
    }
}

impl Instruction {
    /// The most dwords that an instruction or a bundle takes.
    pub(crate) const MAX_WORDS: usize = 5;

    /// The length in bytes.
    #[inline]
    pub fn size(&self, target: &Target) -> u32 {
        let format = self.format_on(target.family());
        let has_extra_dword = || self.form == Form::Sdwa || self.form.is_any_dpp() || self.literal().is_some();
        4 * match format {
            _ if target.has(Features::LITERAL_64_BIT) && self.wide_literal().is_some() => 3,
            Format::Vintrp | Format::Ldsdir => 1,
            _ if format.is_scalar_alu() || format.is_short_vector_alu() => 1 + u32::from(has_extra_dword()),
            Format::Smem if target.generation() < Generation::Gfx8 => 1 + u32::from(self.modifiers.offset / 4 > 255),
            _ if self.opcode.has(Flags::SCALED) => 4,
            _ if target.generation() < Generation::Gfx10 => 2,
            Format::Vop3 | Format::Vop3p => 2 + u32::from(has_extra_dword()),
            _ => 2 + u32::from(format.is_vector_memory() && target.generation() >= Generation::Gfx12),
        }
    }

    /// Validates and encodes.
    pub fn encode(&self, target: &Target) -> Result<Encoded, IllegalInstruction> {
        self.validate(target)?;
        let family = target.family();
        let generation = target.generation();
        let mut fields = Fields::of(self, family);
        let header = Header::of(self.opcode, fields.format, generation);
        let mut writer = Writer::new(header.with_number(self.opcode.number_in(fields.format, family)));
        fields.transcode_any(&mut writer);
        writer.0[NO_FIELD as usize / 32] = 0;
        let mut encoded = Encoded { words: writer.0, length: self.size(target) as usize / 4 };
        if let Some(literal) = self.literal() {
            encoded.words[encoded.length - 1] = literal;
        } else if let Some(literal) = self.wide_literal() {
            encoded.words[1..3].copy_from_slice(&[literal as u32, (literal >> 32) as u32]);
        }
        if let Some(dwords) = self.opcode.scale_dwords() {
            let row = SCALE_PREFIXES.iter().find(|row| (row.0, row.1) == (family, dwords));
            let mut prefix = Writer::new(row.expect("each kind of scale has a prefix").2.into());
            fields.scales(&mut prefix);
            encoded.words = [prefix.0[0], prefix.0[1], writer.0[0], writer.0[1], 0];
        } else if fields.format == Format::Mimg
            && generation >= Generation::Gfx12
            && let Operand::Register(tuple) = self.uses[self.image_address_position()]
        {
            encoded.add_nsa_addresses(self.opcode, &Addresses::consecutive(tuple), generation);
        }
        Ok(encoded)
    }

    /// Decodes the instruction that `words` start with; [`Instruction::size`] gives its length.
    /// [`Bundle::decode`](crate::Bundle::decode) also knows dual issue and scattered addresses.
    pub fn decode(words: &[u32], target: &Target) -> Result<Self, DecodeError> {
        let instruction = Self::read(words, target)?;
        let words = words.get(..instruction.size(target) as usize / 4).ok_or(DecodeError::Truncated)?;
        let encoded = instruction.encode(target).map_err(DecodeError::Illegal)?;
        let ignored = ignored_bits(&instruction, target);
        // The instruction must encode back to the same words, or they hold something that decoding has lost.
        let same = |at: usize| (encoded.words[at] ^ words[at]) & !((ignored >> (32 * at)) as u32) == 0;
        if (0..words.len()).all(same) { Ok(instruction) } else { Err(DecodeError::UnknownBits(instruction.opcode)) }
    }

    /// Decodes the fields, whether or not they make a legal instruction.
    fn read(words: &[u32], target: &Target) -> Result<Self, DecodeError> {
        let start = (target.family(), words.first().ok_or(DecodeError::Truncated)? & !0xffff);
        let scale_dwords = SCALE_PREFIXES.iter().find(|row| (row.0, row.2) == start).map(|row| row.1);
        let is_scaled = scale_dwords.is_some();
        let own = words.get(if is_scaled { 2 } else { 0 }..).filter(|own| !own.is_empty());
        let mut reader = Reader::new(own.ok_or(DecodeError::Truncated)?);
        let (opcode, form) =
            identify(&mut reader, scale_dwords, target).ok_or(DecodeError::UnknownInstruction(words[0]))?;
        let mut fields = Fields::of(&Self::new(opcode, &[], &[]).with_form(form), target.family());
        fields.transcode_any(&mut reader);
        if is_scaled {
            fields.scales(&mut Reader::new(words));
        }
        let literal = reader.0[if matches!(fields.format, Format::Vop3 | Format::Vop3p) { 2 } else { 1 }];
        // llc extends a negative 16-bit literal's sign, and its disassembler shows that.
        let mut instruction = fields.into_instruction([literal, reader.0[2]], target);
        if instruction.has_16_bit_literal() && i16::try_from(literal as i32).is_err() {
            for operand in instruction.uses.iter_mut().filter(|operand| matches!(operand, Operand::Literal(_))) {
                *operand = Operand::Literal(literal & 0xffff);
            }
        }
        Ok(instruction)
    }

    fn has_16_bit_literal(&self) -> bool {
        let mut slots = self.opcode.info().uses.iter().zip(self.uses);
        self.literal().is_some()
            && slots.all(|(slot, operand)| slot.value_type.is_16_bit() || !matches!(operand, Operand::Literal(_)))
    }
}

impl Opcode {
    /// The width of each scale of a scaled matrix instruction.
    fn scale_dwords(self) -> Option<u8> {
        self.has(Flags::SCALED).then(|| self.info().uses[3].dwords)
    }

    /// The number in the encoding of that format.
    #[inline]
    fn number_in(self, format: Format, family: Family) -> u16 {
        let number = self.info().numbers[family as usize];
        let generation = family.generation();
        if self.format() == Format::Vintrp && format == Format::Vop3 && !self.is_long_interpolation() {
            return number + if generation < Generation::Gfx10 { 0x270 } else { 0x200 };
        }
        let own = if self.is_vop3_only_on(family) { Format::Vop3 } else { self.format() };
        number + e64_base(own, generation) - e64_base(format, generation)
    }
}

/// Bits that other assemblers may set otherwise, to the same effect.
fn ignored_bits(instruction: &Instruction, target: &Target) -> u128 {
    let info = instruction.opcode.info();
    let literal = if instruction.has_16_bit_literal() { 0xffff << (8 * instruction.size(target) - 16) } else { 0 };
    let fields = match info.format {
        // These are the `op_sel_hi` bits of sources that the opcode does not have.
        Format::Vop3p if info.uses.len() == 2 => 1 << 14,
        Format::Vop3p if info.uses.len() == 1 => 1 << 14 | 3 << 59,
        // These are the fields of the prefix's third source, which is not used.
        Format::Vop3p if info.flags.contains(Flags::SCALED | Flags::WAVE_MATRIX) => 0x1ff << 50,
        Format::Vop3p if info.flags.contains(Flags::SCALED) => 3 << 13 | 0x1ff << 50,
        // These are the fields of the sources that an export does not read.
        Format::Export => {
            (0..4).filter(|&source| !instruction.exports_source(source)).map(|source| 0xff << (32 + 8 * source)).sum()
        }
        // A register offset alone can stand in either of two fields.
        Format::Smem if instruction.modifiers.offset == 0 && target.generation() == Generation::Gfx9 => {
            1 << 14 | 1 << 17 | 0x7f << 32 | 0x7f << 57
        }
        _ => 0,
    };
    // On RDNA, LLVM after 22 puts the constant zero in the place of a source that is not there.
    let is_long = matches!(instruction.encoded_format(), Format::Vop3 | Format::Vop3p);
    // The constant zero has the code 128, which is bit 7 of each source's field.
    let absent = if is_long && target.generation() >= Generation::Gfx10 { 1 << 39 | 1 << 48 | 1 << 57 } else { 0 };
    // Older LLVM leaves zero, not `exec`, as the destination of a comparison that has none.
    let destination = if is_long && instruction.opcode.writes_only_exec(target) { 0xff } else { 0 };
    literal | fields | absent | destination
}

/// The runs of registers whose operand code differs from their index. Each is the first index, the first code, and the
/// length.
fn moved_registers(family: Family) -> &'static [(u16, u16, u16)] {
    match family.generation() {
        // gfx6 and gfx7 have `flat_scratch` at code 104. Before gfx9, the trap temporaries start at code 112.
        Generation::Gfx6 | Generation::Gfx7 => &[(102, 104, 2), (104, 102, 2), (108, 112, 12), (120, 108, 4)],
        Generation::Gfx8 => &[(108, 112, 12), (120, 108, 4)],
        Generation::Gfx9 | Generation::Gfx10 => &[],
        // `m0` and `null` have changed places.
        Generation::Gfx11 | Generation::Gfx12 => &[(124, 125, 1), (125, 124, 1)],
    }
}

#[inline]
fn code_of(register: Register, family: Family) -> u16 {
    translate(register.index, moved_registers(family).iter().copied())
}

/// Maps a value through runs of `(from, to, length)`. A value that is in no run stays as it is.
fn translate(value: u16, mut runs: impl Iterator<Item = (u16, u16, u16)>) -> u16 {
    runs.find(|&(from, _, count)| (from..from + count).contains(&value))
        .map_or(value, |(from, to, _)| value - from + to)
}

impl Fields {
    fn of(instruction: &Instruction, family: Family) -> Self {
        let code = |operand| match operand {
            Operand::Off => OFF_CODE,
            Operand::Register(register) => code_of(register, family),
            Operand::Inline(constant) => constant.code(),
            Operand::Literal(_) => LITERAL_CODE,
            Operand::Literal64(_) => LITERAL_64_CODE,
        };
        Self {
            family,
            opcode: instruction.opcode,
            format: instruction.format_on(family),
            form: instruction.form,
            defs: instruction.defs.map(code),
            uses: instruction.uses.map(code),
            data: instruction.data_uses(),
            modifiers: instruction.modifiers,
        }
    }

    fn transcode_any(&mut self, codec: &mut impl Codec) {
        if self.opcode.format().is_graphics() { self.graphics(codec) } else { self.transcode(codec) }
    }

    /// `literal` is the two dwords from where a literal would start.
    fn into_instruction(self, literal: [u32; 2], target: &Target) -> Instruction {
        let operand = |code: u16, dwords: u8| match (code, InlineConstant::from_code(code)) {
            _ if dwords == 0 => Operand::Off,
            (OFF_CODE, _) => Operand::Off,
            (LITERAL_CODE, _) => Operand::Literal(literal[0]),
            (LITERAL_64_CODE, _) if target.has(Features::LITERAL_64_BIT) => Operand::Literal64(literal),
            (_, Some(constant)) => Operand::Inline(constant),
            (_, None) => {
                let runs = moved_registers(self.family).iter().map(|&(index, code, count)| (code, index, count));
                Register::new(translate(code, runs), dwords).into()
            }
        };
        let info = self.opcode.info();
        let mut instruction = Instruction { modifiers: self.modifiers, ..Instruction::new(self.opcode, &[], &[]) };
        instruction.form = self.form;
        // The uses are read last to first, because the scalar address decides the width of the vector one.
        for (position, slot) in info.uses.iter().enumerate().rev() {
            let code = match (slot.class, slot.dwords) {
                (OperandClass::Literal, 1) => LITERAL_CODE,
                (OperandClass::Literal, _) => LITERAL_64_CODE,
                _ => self.uses[position],
            };
            instruction.uses[position] = operand(code, instruction.use_dwords(position, target));
        }
        for position in 0..info.defs.len() {
            let code = if info.flags.contains(Flags::TIED) { self.uses[0] } else { self.defs[position] };
            instruction.defs[position] = operand(code, instruction.def_dwords(position, target));
        }
        instruction
    }
}

/// A family's opcodes in each of their formats, sorted by format and number.
fn by_number(family: Family) -> &'static [((u8, u16), Opcode)] {
    type Entries = Vec<((u8, u16), Opcode)>;
    static TABLES: [OnceLock<Entries>; Family::COUNT] = [const { OnceLock::new() }; Family::COUNT];
    TABLES[family as usize].get_or_init(|| {
        let mut entries = Vec::new();
        for &opcode in Opcode::ALL.iter().filter(|opcode| opcode.number(family).is_some()) {
            let format = opcode.format();
            let formats = match format {
                _ if opcode.is_vop3_only_on(family) || opcode.is_long_interpolation() => &[Format::Vop3][..],
                Format::Vintrp if family.generation() >= Generation::Gfx8 => &[format, Format::Vop3],
                _ if opcode.has_vop2_encoding_on(family) => &[Format::Vop3, Format::Vop2],
                _ if format.is_short_vector_alu() => &[format, Format::Vop3],
                _ => &[format],
            };
            entries.extend(formats.iter().map(|&format| ((format as u8, opcode.number_in(format, family)), opcode)));
        }
        entries.sort_unstable();
        entries
    })
}

/// Finds the opcode and the form from the header.
/// `scale_dwords` is the width of the scales, if the prefix of a scaled matrix instruction came before it.
fn identify(reader: &mut Reader, scale_dwords: Option<u8>, target: &Target) -> Option<(Opcode, Form)> {
    let header = Header::matching(reader.0[0], target.generation())?;
    let number = header.number_in(u64::from(reader.0[0]) | u64::from(reader.0[1]) << 32);
    let lds_bit = match header.format {
        Format::Mubuf | Format::Global | Format::Scratch => FieldPositions::of(header.format, target.family()).to_lds,
        _ => NO_FIELD,
    };
    let is_to_lds = (lds_bit != NO_FIELD).then(|| reader.field(lds_bit, 1, 0) != 0);
    let is_match = |opcode: &Opcode| {
        opcode.exists_on(target)
            && opcode.scale_dwords() == scale_dwords
            && is_to_lds.is_none_or(|is_to_lds| {
                (opcode.has(Flags::TO_LDS) || *opcode == Opcode::BufferStoreLdsDword) == is_to_lds
            })
    };
    let entries = by_number(target.family());
    let key = (header.format as u8, number);
    let candidates =
        entries[entries.partition_point(|entry| entry.0 < key)..].iter().take_while(|entry| entry.0 == key);
    let opcode = candidates.map(|entry| entry.1).find(is_match)?;
    let is_short = header.format.is_short_vector_alu();
    let form = match reader.field(if is_short { 0 } else { 32 }, 9, 0) as u16 {
        _ if opcode.format().is_graphics() && (header.format == opcode.format() || opcode.is_long_interpolation()) => {
            Form::Native
        }
        _ if opcode.format().is_graphics() => Form::E64,
        _ if opcode.has_lane_select() || !header.format.is_vector_alu() => Form::Native,
        SDWA_CODE if is_short => Form::Sdwa,
        DPP_CODE if is_short => Form::Dpp,
        DPP_CODE => Form::E64Dpp,
        DPP8_CODE | DPP8_FETCH_INACTIVE_CODE if is_short => Form::Dpp8,
        DPP8_CODE | DPP8_FETCH_INACTIVE_CODE => Form::E64Dpp8,
        _ if header.format == opcode.format() => Form::Native,
        _ if is_short => Form::Short,
        _ => Form::E64,
    };
    Some((opcode, form))
}
