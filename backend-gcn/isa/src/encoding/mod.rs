//! Instructions to machine words and back. Both directions read one description of the bit fields, in `layout`.

mod layout;

use crate::instruction::{Form, Instruction};
use crate::opcode::{Flags, Format, OperandClass};
use crate::operand::{InlineConstant, Operand, Register};
use crate::processor::{Generation, Target};
use crate::table::Opcode;
use crate::validate::{Illegal, IllegalInstruction};
use layout::{Codec, DPP_CODE, Fields, Header, LITERAL_CODE, OFF_CODE, SDWA_CODE};
use std::fmt;
use std::sync::LazyLock;

/// The words of one instruction. A literal is always the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoded {
    words: [u32; 2],
    length: usize,
}

impl Encoded {
    pub fn words(&self) -> &[u32] {
        &self.words[..self.length]
    }

    pub fn append_to(&self, bytes: &mut Vec<u8>) {
        bytes.extend(self.words().iter().flat_map(|word| word.to_le_bytes()));
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecodeError {
    Truncated,
    UnknownInstruction(u32),
    /// Bits are set that the instruction does not use, or that select something not supported.
    UnknownBits(Opcode),
    Illegal(IllegalInstruction),
    NotSupported(&'static str),
}

impl fmt::Display for DecodeError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Truncated => out.write_str("the code ends inside an instruction"),
            Self::UnknownInstruction(word) => write!(out, "{word:#010x} is not a known instruction"),
            Self::UnknownBits(opcode) => write!(out, "{} has bits set that are not supported", opcode.info().mnemonic),
            Self::Illegal(illegal) => illegal.fmt(out),
            Self::NotSupported(processor) => write!(out, "machine code for {processor} is not supported"),
        }
    }
}

impl std::error::Error for DecodeError {}

struct Writer(u64);

impl Codec for Writer {
    fn field(&mut self, low: u32, width: u32, value: u32) -> u32 {
        self.0 |= (u64::from(value) & ((1 << width) - 1)) << low;
        value & ((1 << width) - 1)
    }
}

struct Reader(u64);

impl Codec for Reader {
    fn field(&mut self, low: u32, width: u32, _: u32) -> u32 {
        (self.0 >> low & ((1 << width) - 1)) as u32
    }
}

impl Target {
    /// Whether instructions can be encoded and decoded for this target. All can be validated and printed.
    pub fn has_encodings(&self) -> bool {
        self.generation() >= Generation::Gfx8
    }
}

impl Instruction {
    /// The length in bytes.
    pub fn size(&self, target: &Target) -> u32 {
        let format = self.encoded_format();
        let long = if format == Format::Smem && target.generation() == Generation::Gfx7 {
            self.modifiers.offset / 4 > 255
        } else if format.is_scalar_alu() || format.is_short_vector_alu() {
            self.form != Form::Native || self.literal().is_some()
        } else {
            !(self.names_a_lane() && self.is_short_on(target.generation()))
        };
        if long { 8 } else { 4 }
    }

    /// Validates and encodes.
    pub fn encode(&self, target: &Target) -> Result<Encoded, IllegalInstruction> {
        self.validate(target)?;
        let number = self.opcode.number(target.generation()).filter(|_| target.has_encodings());
        let mut number = number.ok_or_else(|| self.illegal(target, Illegal::EncodingNotSupported))?;
        if self.form == Form::E64 {
            number += layout::e64_base(self.opcode.format());
        }
        let header = Header::of(self.encoded_format());
        let mut writer = Writer(u64::from(header.bits | u32::from(number) << header.opcode_low));
        Fields::of(self).exchange(&mut writer);
        let second = self.literal().unwrap_or((writer.0 >> 32) as u32);
        Ok(Encoded { words: [writer.0 as u32, second], length: self.size(target) as usize / 4 })
    }

    /// Decodes the instruction that `words` start with; [`Instruction::size`] gives its length.
    pub fn decode(words: &[u32], target: &Target) -> Result<Self, DecodeError> {
        if !target.has_encodings() {
            return Err(DecodeError::NotSupported(target.processor.name));
        }
        let first = *words.first().ok_or(DecodeError::Truncated)?;
        let second = words.get(1).copied().unwrap_or(0);
        let (opcode, form) = identify(first, target.generation()).ok_or(DecodeError::UnknownInstruction(first))?;
        let mut fields = Fields::of(&Self::new(opcode, &[], &[]).with_form(form));
        fields.exchange(&mut Reader(u64::from(first) | u64::from(second) << 32));
        // llc extends a negative 16-bit literal's sign, and its disassembler shows that.
        let literal = if layout::has_16_bit_literal(opcode) && i16::try_from(second as i32).is_err() {
            second & 0xffff
        } else {
            second
        };
        let instruction = fields.into_instruction(literal, target);
        let words = words.get(..instruction.size(target) as usize / 4).ok_or(DecodeError::Truncated)?;
        let encoded = instruction.encode(target).map_err(DecodeError::Illegal)?;
        let ignored = layout::ignored_bits(&instruction);
        let same = |at: usize| (encoded.words[at] ^ words[at]) & !((ignored >> (32 * at)) as u32) == 0;
        if (0..words.len()).all(same) { Ok(instruction) } else { Err(DecodeError::UnknownBits(opcode)) }
    }
}

impl Fields {
    fn of(instruction: &Instruction) -> Self {
        let code = |operand| match operand {
            Operand::Off => OFF_CODE,
            Operand::Register(register) => register.index,
            Operand::Inline(constant) => constant.code(),
            Operand::Literal(_) => LITERAL_CODE,
        };
        Self {
            opcode: instruction.opcode,
            format: instruction.encoded_format(),
            form: instruction.form,
            defs: instruction.defs.map(code),
            uses: instruction.uses.map(code),
            modifiers: instruction.modifiers,
        }
    }

    fn into_instruction(self, literal: u32, target: &Target) -> Instruction {
        let operand = |code: u16, dwords: u8| match (code, InlineConstant::from_code(code)) {
            _ if dwords == 0 => Operand::Off,
            (OFF_CODE, _) => Operand::Off,
            (LITERAL_CODE, _) => Operand::Literal(literal),
            (_, Some(constant)) => Operand::Inline(constant),
            (_, None) => Register::new(code, dwords).into(),
        };
        let info = self.opcode.info();
        let mut instruction = Instruction { modifiers: self.modifiers, ..Instruction::new(self.opcode, &[], &[]) };
        instruction.form = self.form;
        // Backwards, as the scalar address decides the width of the vector one.
        for (position, slot) in info.uses.iter().enumerate().rev() {
            let code = if slot.class == OperandClass::Literal { LITERAL_CODE } else { self.uses[position] };
            instruction.uses[position] = operand(code, instruction.use_dwords(position, target));
        }
        for position in 0..info.defs.len() {
            let code = if info.flags.contains(Flags::TIED) { self.uses[0] } else { self.defs[position] };
            instruction.defs[position] = operand(code, instruction.def_dwords(position, target));
        }
        instruction
    }
}

/// Generation, format and number.
type Key = (Generation, u8, u16);

/// Every opcode and e64 form, sorted.
static BY_NUMBER: LazyLock<Vec<(Key, Opcode)>> = LazyLock::new(|| {
    let mut entries = Vec::new();
    for generation in Generation::ALL {
        for &opcode in Opcode::ALL {
            let (Some(number), format) = (opcode.number(generation), opcode.format()) else { continue };
            entries.push(((generation, format as u8, number), opcode));
            if format.is_short_vector_alu() {
                entries.push(((generation, Format::Vop3 as u8, number + layout::e64_base(format)), opcode));
            }
        }
    }
    entries.sort_unstable();
    entries
});

fn identify(word: u32, generation: Generation) -> Option<(Opcode, Form)> {
    let header = Header::matching(word)?;
    let number = (word >> header.opcode_low & ((1 << header.opcode_width) - 1)) as u16;
    let found = BY_NUMBER.binary_search_by_key(&(generation, header.format as u8, number), |entry| entry.0).ok()?;
    let opcode = BY_NUMBER[found].1;
    let form = match (word & 0x1ff) as u16 {
        _ if header.format != opcode.format() => Form::E64,
        SDWA_CODE if header.format.is_short_vector_alu() => Form::Sdwa,
        DPP_CODE if header.format.is_short_vector_alu() => Form::Dpp,
        _ => Form::Native,
    };
    Some((opcode, form))
}
