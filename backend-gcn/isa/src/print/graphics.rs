//! The operands and modifiers of exports and interpolation.

use std::fmt::{self, Formatter};

use super::{Printed, write_flags};
use crate::graphics::OVERTAKES_MEMORY;
use crate::{Attribute, Export, Format, Generation, Instruction, Opcode};

impl Printed<'_> {
    pub(super) fn graphics(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let Instruction { opcode, modifiers, .. } = *self.instruction;
        let sources = opcode.info().uses.len();
        if opcode.format() == Format::Export {
            return self.export(out);
        }
        if opcode.format() == Format::Vinterp {
            self.operands(out, sources)?;
            write_flags(out, &[(modifiers.clamp, "clamp")])?;
            if modifiers.op_sel != 0 {
                self.op_sel(out)?;
            }
            return write!(out, " wait_exp:{}", modifiers.offset1);
        }
        self.operands(out, sources.min(1))?;
        let attribute = Attribute::unpack(modifiers.immediate);
        if opcode == Opcode::VInterpMovF32 {
            write!(out, ", {}", Attribute::VERTICES.get(usize::from(attribute.vertex)).unwrap_or(&"invalid"))?;
        }
        if opcode != Opcode::LdsDirectLoad {
            write!(out, ", attr{}.{}", attribute.number, Attribute::CHANNELS[usize::from(attribute.channel)])?;
        }
        if sources == 2 {
            out.write_str(", ")?;
            self.source(out, 1)?;
        }
        let (count, overtakes) = (modifiers.offset1 & !OVERTAKES_MEMORY, modifiers.offset1 / OVERTAKES_MEMORY);
        match (opcode.format(), self.family.generation()) {
            (Format::Ldsdir, Generation::Gfx11) => write!(out, " wait_vdst:{count}"),
            (Format::Ldsdir, _) => write!(out, " wait_va_vdst:{count} wait_vm_vsrc:{overtakes}"),
            _ => {
                write_flags(out, &[(attribute.is_high, "high")])?;
                self.output_modifiers(out)
            }
        }
    }

    fn export(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let modifiers = self.instruction.modifiers;
        let export = Export::unpack(modifiers.immediate);
        write!(out, " {}", Export::target_name(export.target, self.family.generation()).unwrap_or_default())?;
        for (channel, separator) in [" ", ", ", ", ", ", "].into_iter().enumerate() {
            out.write_str(separator)?;
            if modifiers.dmask >> channel & 1 == 0 {
                out.write_str("off")?;
            } else {
                self.source(out, export.source_of(channel))?;
            }
        }
        let Export { is_done, is_compressed, has_valid_mask, has_row, .. } = export;
        write_flags(out, &[(is_done, "done"), (is_compressed, "compr"), (has_valid_mask, "vm"), (has_row, "row_en")])
    }
}
