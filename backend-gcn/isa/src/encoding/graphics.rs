//! Where the fields of exports and interpolation lie.

use super::layout::{Codec, Fields};
use crate::{Attribute, Format, Opcode, OutputModifier};

impl Fields {
    pub fn graphics(&mut self, codec: &mut impl Codec) {
        let modifiers = &mut self.modifiers;
        match self.format {
            Format::Export => {
                codec.byte(0, 4, &mut modifiers.dmask);
                codec.code(4, 10, &mut modifiers.immediate);
                for (low, code) in [32, 40, 48, 56].into_iter().zip(&mut self.uses) {
                    codec.vgpr(low, code);
                }
            }
            Format::Vinterp => {
                codec.vgpr(0, &mut self.defs[0]);
                codec.byte(8, 3, &mut modifiers.offset1);
                codec.byte(11, 4, &mut modifiers.op_sel);
                codec.flag(15, &mut modifiers.clamp);
                for (low, code) in [32, 41, 50].into_iter().zip(&mut self.uses) {
                    codec.code(low, 9, code);
                }
                codec.byte(61, 3, &mut modifiers.neg);
            }
            Format::Vop3 => self.long_interpolation(codec),
            _ => self.short_parameter_access(codec),
        }
    }

    /// Transcodes VINTRP or LDSDIR, which have their attribute in the same place.
    fn short_parameter_access(&mut self, codec: &mut impl Codec) {
        let mut attribute = Attribute::unpack(self.modifiers.immediate);
        codec.byte(8, 2, &mut attribute.channel);
        codec.byte(10, 6, &mut attribute.number);
        if self.format == Format::Ldsdir {
            codec.vgpr(0, &mut self.defs[0]);
            let waits = u32::from(self.modifiers.offset1);
            self.modifiers.offset1 = (codec.field(16, 4, waits) | codec.field(23, 1, waits >> 4) << 4) as u8;
        } else {
            codec.vgpr(18, &mut self.defs[0]);
            match self.opcode {
                Opcode::VInterpMovF32 => codec.byte(0, 2, &mut attribute.vertex),
                _ => codec.vgpr(0, &mut self.uses[0]),
            }
        }
        self.modifiers.immediate = attribute.pack();
    }

    /// In VOP3 the attribute takes the first source's field, so each source and its modifiers lie one place further.
    fn long_interpolation(&mut self, codec: &mut impl Codec) {
        let modifiers = &mut self.modifiers;
        let attribute = codec.field(32, 9, modifiers.immediate.into()) as u16;
        let mut vertex = Attribute::unpack(modifiers.immediate).vertex;
        if self.opcode == Opcode::VInterpMovF32 {
            codec.byte(41, 2, &mut vertex);
        }
        modifiers.immediate = Attribute { vertex, ..Attribute::unpack(attribute) }.pack();
        codec.vgpr(0, &mut self.defs[0]);
        for (low, code) in [41, 50].into_iter().zip(&mut self.uses[..self.opcode.info().uses.len()]) {
            codec.code(low, 9, code);
        }
        codec.byte(9, 2, &mut modifiers.abs);
        codec.byte(62, 2, &mut modifiers.neg);
        codec.flag(15, &mut modifiers.clamp);
        modifiers.omod = codec.choice(59, 2, modifiers.omod as u32, &OutputModifier::ALL);
    }
}
