//! Machine IR as text, for `-print-after` and for the verifier's reports.

use std::fmt::{self, Display, Formatter};

use wavesmith_isa::{Modifiers, ValueType};

use super::{Function, Inst, Op, Operand};

impl Function {
    pub fn display<'a>(&'a self, inst: &'a Inst) -> impl Display + 'a {
        fmt::from_fn(move |out| {
            self.write_operands(out, &inst.defs, "", " = ")?;
            match inst.op {
                Op::Real(opcode) => out.write_str(opcode.info().mnemonic)?,
                pseudo => out.write_str(&format!("{pseudo:?}").to_uppercase())?,
            }
            self.write_operands(out, &inst.uses, " ", "")?;
            let Modifiers { offset, immediate, neg, abs, .. } = inst.modifiers;
            let fields =
                [("offset", offset), ("immediate", immediate.into()), ("neg", neg.into()), ("abs", abs.into())];
            fields.iter().filter(|field| field.1 != 0).try_for_each(|(name, value)| write!(out, " {name}:{value}"))
        })
    }

    fn write_operands(&self, out: &mut Formatter, operands: &[Operand], before: &str, after: &str) -> fmt::Result {
        let Some(last) = operands.iter().rposition(|&operand| operand != Operand::Off) else { return Ok(()) };
        for (index, operand) in operands[..=last].iter().enumerate() {
            out.write_str(if index == 0 { before } else { ", " })?;
            match *operand {
                Operand::Off => out.write_str("off"),
                Operand::Reg(reg) => reg.fmt(out),
                Operand::Inline(constant) => match constant.integer() {
                    Some(integer) => integer.fmt(out),
                    None => write!(out, "{:?}", f32::from_bits(constant.bits(ValueType::F32) as u32)),
                },
                Operand::Literal(bits) => write!(out, "{bits:#x}"),
                Operand::Block(block) => block.fmt(out),
                Operand::Symbol(global) => write!(out, "@{global}"),
                Operand::Assembly(id) => write!(out, "{:?}", self.assemblies[id].text),
                Operand::List(list) => {
                    let names: Vec<String> = self.lists[list].iter().map(ToString::to_string).collect();
                    write!(out, "({})", names.join(" "))
                }
            }?;
        }
        out.write_str(after)
    }
}

impl Display for Function {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        for (id, block) in self.blocks.iter() {
            writeln!(out, "{id}:")?;
            block.insts.iter().try_for_each(|inst| writeln!(out, "  {}", self.display(inst)))?;
        }
        Ok(())
    }
}
