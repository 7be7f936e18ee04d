//! What exports and interpolation keep in an instruction's modifiers, and which values those may have.

use crate::{Features, Form, Format, Generation, Instruction, Modifiers, Opcode, Target};

/// The fields of an export, which lie in `Modifiers::immediate`. `Modifiers::dmask` has a bit for each channel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Export {
    pub target: u8,
    /// The first two sources each hold two 16-bit channels.
    pub is_compressed: bool,
    /// This is the shader's last export of its kind.
    pub is_done: bool,
    /// `exec` says which pixels are left.
    pub has_valid_mask: bool,
    /// `m0` holds the number of a row.
    pub has_row: bool,
}

/// Each kind of target: its name, its first number, how many there are, and the first and last generation that has it.
#[rustfmt::skip]
const EXPORT_TARGETS: [(&str, u8, u8, Generation, Generation); 8] = {
    use Generation::*;
    [
        ("mrtz", 8, 1, Gfx6, Gfx12), ("mrt", 0, 8, Gfx6, Gfx12), ("null", Export::NULL, 1, Gfx6, Gfx10),
        ("pos", 12, 4, Gfx6, Gfx12), ("pos4", 16, 1, Gfx10, Gfx12), ("prim", 20, 1, Gfx10, Gfx12),
        ("dual_src_blend", 21, 2, Gfx11, Gfx12), ("param", 32, 32, Gfx6, Gfx10),
    ]
};

impl Export {
    pub const NULL: u8 = 9;

    pub fn unpack(bits: u16) -> Export {
        let [is_compressed, is_done, has_valid_mask, has_row] = [6, 7, 8, 9].map(|bit| bits >> bit & 1 != 0);
        Export { target: bits as u8 & 63, is_compressed, is_done, has_valid_mask, has_row }
    }

    /// The bits lie as in the encoding, from its bit 4 on.
    pub fn pack(self) -> u16 {
        let flags = [self.is_compressed, self.is_done, self.has_valid_mask, self.has_row];
        (6..).zip(flags).fold(u16::from(self.target & 63), |bits, (bit, flag)| bits | u16::from(flag) << bit)
    }

    /// The name of a target, such as `mrt0`, if the generation has it.
    pub fn target_name(target: u8, generation: Generation) -> Option<String> {
        let &(name, first, count, ..) = EXPORT_TARGETS.iter().find(|&&(_, first, count, since, until)| {
            (first..first + count).contains(&target) && (since..=until).contains(&generation)
        })?;
        Some(if count == 1 { name.to_owned() } else { format!("{name}{}", target - first) })
    }

    /// The source that a channel comes from.
    pub fn source_of(self, channel: usize) -> usize {
        if self.is_compressed { channel / 2 } else { channel }
    }
}

/// The parameter that an instruction reads, which lies in `Modifiers::immediate`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Attribute {
    pub number: u8,
    pub channel: u8,
    /// A 16-bit parameter is the high half of its dword.
    pub is_high: bool,
    /// For `v_interp_mov_f32`, an index into [`Attribute::VERTICES`].
    pub vertex: u8,
}

impl Attribute {
    pub const LAST: u8 = 32;
    pub(crate) const CHANNELS: [&str; 4] = ["x", "y", "z", "w"];
    /// The differences of the second and the third vertex from the first, and the first itself.
    pub(crate) const VERTICES: [&str; 3] = ["p10", "p20", "p0"];

    pub fn unpack(bits: u16) -> Attribute {
        let [low, high] = bits.to_le_bytes();
        Attribute { number: low & 63, channel: low >> 6, is_high: high & 1 != 0, vertex: high >> 1 & 3 }
    }

    /// The low nine bits lie as in the first source's field of VOP3.
    pub fn pack(self) -> u16 {
        u16::from_le_bytes([self.number & 63 | self.channel << 6, u8::from(self.is_high) | (self.vertex & 3) << 1])
    }
}

/// In `Modifiers::offset1` of a load of a parameter, the bit that lets it start before earlier memory instructions have
/// read their sources. The bits below it are the number of vector instructions that may be outstanding.
pub(crate) const OVERTAKES_MEMORY: u8 = 1 << 4;

impl Format {
    pub const fn is_graphics(self) -> bool {
        matches!(self, Self::Export | Self::Vintrp | Self::Vinterp | Self::Ldsdir)
    }
}

impl Opcode {
    /// Whether this interpolates 16-bit parameters straight from LDS, which only VOP3 can encode.
    pub(crate) fn is_long_interpolation(self) -> bool {
        use Opcode::*;
        matches!(self, VInterpP1llF16 | VInterpP1lvF16 | VInterpP2F16 | VInterpP2LegacyF16)
    }

    pub(crate) fn has_graphics_form(self, form: Form, target: &Target) -> bool {
        let has_both = self.format() == Format::Vintrp && !self.is_long_interpolation();
        form == Form::Native || form == Form::E64 && has_both && target.has(Features::INSTRUCTIONS_16_BIT)
    }
}

impl Instruction {
    /// Whether an export reads this one of its sources.
    pub(crate) fn exports_source(&self, position: usize) -> bool {
        let export = Export::unpack(self.modifiers.immediate);
        (0..4).any(|channel| self.modifiers.dmask >> channel & 1 != 0 && export.source_of(channel) == position)
    }

    pub(crate) fn applicable_graphics_modifiers(&self, target: &Target) -> Modifiers {
        let (opcode, given, generation) = (self.opcode, &self.modifiers, target.generation());
        let mut kept = Modifiers::default();
        let mut attribute = Attribute::unpack(given.immediate);
        attribute.number = attribute.number.min(Attribute::LAST);
        let plain_attribute = Attribute { is_high: false, vertex: 0, ..attribute };
        match opcode.format() {
            Format::Export => {
                let mut export = Export::unpack(given.immediate);
                let has_rows = generation >= Generation::Gfx11;
                export.has_row &= has_rows;
                export.is_compressed &= !has_rows;
                export.has_valid_mask &= !has_rows;
                if Export::target_name(export.target, generation).is_none() {
                    export.target = 0;
                }
                (kept.immediate, kept.dmask) = (export.pack(), given.dmask & 15);
            }
            Format::Vintrp => {
                let vertex = if opcode == Opcode::VInterpMovF32 { attribute.vertex.min(2) } else { 0 };
                let is_high = attribute.is_high && opcode.is_long_interpolation();
                kept.immediate = Attribute { vertex, is_high, ..attribute }.pack();
                if self.encoded_format() == Format::Vop3 {
                    let sources = (1 << opcode.info().uses.len()) - 1;
                    (kept.neg, kept.abs, kept.clamp) = (given.neg & sources, given.abs & sources, given.clamp);
                    if !opcode.info().defs[0].value_type.is_16_bit() {
                        kept.omod = given.omod;
                    }
                }
            }
            Format::Vinterp => {
                (kept.neg, kept.clamp, kept.offset1) = (given.neg & 7, given.clamp, given.offset1 & 7);
                kept.op_sel = given.op_sel & opcode.halves();
            }
            _ => {
                kept.immediate = if opcode == Opcode::LdsParamLoad { plain_attribute.pack() } else { 0 };
                let memory_bit = if generation >= Generation::Gfx12 { OVERTAKES_MEMORY } else { 0 };
                kept.offset1 = given.offset1 & (15 | memory_bit);
            }
        }
        kept
    }
}
