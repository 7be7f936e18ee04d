//! The encodings that hold more than an `Instruction`: VOPD pairs and NSA addresses.

use super::layout::{Codec, Fields};
use super::{DecodeError, Encoded, Reader, Writer};
use crate::{Addresses, Bundle, Features, Form, Format, Generation, IllegalInstruction, Instruction, Opcode, Target};

/// One of the two encodings of a pair.
struct DualHeader {
    /// The form of both instructions.
    form: Form,
    mask: u32,
    bits: u32,
    /// The lowest bit and the width of each opcode field.
    opcode_fields: [(u32, u32); 2],
}

const VOPD: DualHeader =
    DualHeader { form: Form::Native, mask: 0xfc00_0000, bits: 0xc800_0000, opcode_fields: [(22, 4), (17, 5)] };
const VOPD3: DualHeader =
    DualHeader { form: Form::E64, mask: 0xff00_0000, bits: 0xcf00_0000, opcode_fields: [(18, 6), (12, 6)] };

/// Which byte of the encoding names the address register of this index.
fn address_byte(index: usize, generation: Generation) -> usize {
    match (generation >= Generation::Gfx12, index) {
        (true, 4) => 7,
        (true, _) => 8 + index,
        (false, 0) => 4,
        (false, _) => 7 + index,
    }
}

/// The lowest bit and the width of the field that counts the dwords which NSA addresses add.
fn extra_dwords_field(generation: Generation) -> Option<(u32, u32)> {
    match generation {
        Generation::Gfx10 => Some((1, 2)),
        Generation::Gfx11 => Some((0, 1)),
        _ => None,
    }
}

impl Encoded {
    /// Writes the addresses of an image instruction. The field of the first must already hold that address, or zero.
    pub(super) fn add_nsa_addresses(&mut self, opcode: Opcode, addresses: &Addresses, generation: Generation) {
        let mut writer = Writer(self.words);
        let mut named = 0u32;
        for run in addresses.runs(opcode.address_field_starts(generation)) {
            writer.field(8 * address_byte(named as usize, generation) as u32, 8, run[0].into());
            named += 1;
        }
        if let Some((low, width)) = extra_dwords_field(generation) {
            self.length += writer.field(low, width, (named - 1).div_ceil(4)) as usize;
        }
        self.words = writer.0;
    }
}

fn transcode_pair([first, second]: &mut [Fields; 2], codec: &mut impl Codec) {
    if first.form == VOPD3.form {
        first.long_dual_half(codec, 0);
        second.long_dual_half(codec, 1);
    } else {
        first.dual_half(codec, 0, None);
        second.dual_half(codec, 32, Some(first.defs[0]));
    }
}

impl Bundle {
    /// Validates and encodes.
    pub fn encode(&self, target: &Target) -> Result<Encoded, IllegalInstruction> {
        match self {
            Self::Single(instruction) => instruction.encode(target),
            Self::Dual(pair) => {
                self.validate(target)?;
                let is_long = pair[0].form == VOPD3.form;
                let header = if is_long { VOPD3 } else { VOPD };
                let mut writer = Writer::new(header.bits.into());
                for (half, (low, width)) in pair.iter().zip(header.opcode_fields) {
                    writer.field(low, width, half.opcode.dual_number().expect("a valid half has a number").into());
                }
                transcode_pair(&mut pair.map(|half| Fields::of(&half, target.family())), &mut writer);
                let literal = pair.iter().find_map(Instruction::literal);
                writer.0[2] |= literal.unwrap_or(0);
                Ok(Encoded { words: writer.0, length: 2 + usize::from(is_long || literal.is_some()) })
            }
            Self::Scattered(instruction, addresses) => {
                self.validate(target)?;
                let with_tuple_address = instruction.with_tuple_address(addresses);
                let generation = target.generation();
                let mut encoded = with_tuple_address.encode(target)?;
                if generation >= Generation::Gfx12 {
                    for index in 0..instruction.opcode.address_fields(generation) {
                        let byte = address_byte(index, generation);
                        encoded.words[byte / 4] &= !(0xff << (8 * (byte % 4)));
                    }
                }
                encoded.add_nsa_addresses(instruction.opcode, addresses, generation);
                Ok(encoded)
            }
        }
    }

    /// Decodes what `words` start with, and gives its length in dwords.
    pub fn decode(words: &[u32], target: &Target) -> Result<(Self, usize), DecodeError> {
        let first = *words.first().ok_or(DecodeError::Truncated)?;
        let bundle = if first & VOPD.mask == VOPD.bits && target.has(Features::DUAL_ISSUE) {
            read_pair(words, &VOPD, target)?
        } else if first & VOPD3.mask == VOPD3.bits && target.has(Features::DUAL_ISSUE_E64) {
            read_pair(words, &VOPD3, target)?
        } else if let Some(scattered) = read_nsa(words, target) {
            scattered
        } else {
            let instruction = Instruction::decode(words, target)?;
            return Ok((Self::Single(instruction), instruction.size(target) as usize / 4));
        };
        let encoded = bundle.encode(target).map_err(DecodeError::Illegal)?;
        if words.get(..encoded.length).ok_or(DecodeError::Truncated)? == encoded.words() {
            Ok((bundle, encoded.length))
        } else {
            Err(DecodeError::UnknownBits(bundle.instructions()[0].opcode))
        }
    }
}

fn read_pair(words: &[u32], header: &DualHeader, target: &Target) -> Result<Bundle, DecodeError> {
    let mut reader = Reader::new(words);
    let [first, second] = header.opcode_fields.map(|(low, width)| {
        let number = reader.field(low, width, 0) as u8;
        let opcode = Opcode::of_dual_number(number, header.form).ok_or(DecodeError::UnknownInstruction(words[0]))?;
        Ok(Fields::of(&Instruction::new(opcode, &[], &[]).with_form(header.form), target.family()))
    });
    let mut pair = [first?, second?];
    transcode_pair(&mut pair, &mut reader);
    Ok(Bundle::Dual(pair.map(|fields| fields.into_instruction([reader.0[2], 0], target))))
}

/// Decodes an image instruction with NSA addresses. Gives `None` for any other instruction.
fn read_nsa(words: &[u32], target: &Target) -> Option<Bundle> {
    let generation = target.generation();
    // gfx12 always lists the addresses. Earlier generations do so only in the extra dwords.
    let is_listed = match extra_dwords_field(generation) {
        Some((low, width)) => Reader::new(words).field(low, width, 0) != 0,
        None => generation >= Generation::Gfx12,
    };
    let instruction = is_listed.then(|| Instruction::read(words, target).ok()).flatten();
    let instruction = instruction.filter(|instruction| instruction.opcode.format() == Format::Mimg)?;
    let starts = instruction.opcode.address_field_starts(generation);
    let number = |index: usize| {
        let field = starts.partition_point(|&start| start <= index) - 1;
        let byte = address_byte(field, generation);
        words.get(byte / 4)?.to_le_bytes()[byte % 4].checked_add((index - starts[field]) as u8)
    };
    let numbers: Vec<u8> = (0..instruction.image_address_dwords(target).into()).map(number).collect::<Option<_>>()?;
    Some(Bundle::with_addresses(instruction, Addresses::new(&numbers)?, target))
}
