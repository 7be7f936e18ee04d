//! Inline assembly: puts its operands where their constraints say. Its text is read after allocation.

use wavesmith_frontend::ir::{InlineAsm, Instruction, Type, Value, sign_extend};
use wavesmith_frontend::{Diagnostic, Result};
use wavesmith_isa::{Features, ValueType};

use super::Selector;
use crate::builder::{Part, Parts, bank_of};
use crate::mir::{AssemblyOperand, Bank, InlineAssembly, Inst, Op, Operand, Purpose, Reg, Tie};

const LONGEST_TUPLE: usize = 32;
/// Clobbers that need nothing done: nothing moves across inline assembly, and SCC never lives across it.
const IMPLIED_CLOBBERS: [&str; 7] = ["memory", "cc", "scc", "mode", "dirflag", "fpsr", "flags"];

/// The registers that one statement touches.
#[derive(Default)]
struct Registers {
    /// The ordinary outputs; then those written early, with the clobbers.
    defs: [Vec<Reg>; 2],
    uses: Vec<Reg>,
}

impl Selector<'_> {
    pub(super) fn inline_assembly(&mut self, instruction: &Instruction, assembly: &InlineAsm) -> Result<Parts> {
        let constraints =
            self.module.text(assembly.constraints).split(',').map(str::trim).filter(|each| !each.is_empty());
        let mut result_types = match self.module.fields(instruction.ty) {
            [] => vec![instruction.ty],
            fields => fields.iter().rev().copied().collect(),
        };
        let mut arguments = instruction.arguments(self.module).iter();
        let (mut registers, mut operands, mut outputs) = (Registers::default(), Vec::new(), Vec::new());
        let (mut inputs, mut clobber_names, mut ties) = (Vec::new(), Vec::new(), Vec::new());
        for constraint in constraints {
            let mismatch =
                || Diagnostic::new(self.position, "the constraints do not match the operands of this inline assembly");
            if let Some(name) = constraint.strip_prefix('~') {
                clobber_names.push(AssemblyOperand::Text(name.trim_matches(['{', '}']).to_owned()));
                let is_implied = IMPLIED_CLOBBERS.contains(&name.trim_matches(['{', '}']));
                registers.defs[1].extend(if is_implied { None } else { Some(self.fixed_register(name)?) });
            } else if let Some(output) = constraint.strip_prefix('=') {
                let ty = result_types.pop().filter(|&ty| ty != Type::VOID).ok_or_else(mismatch)?;
                let (reg, list) = (
                    self.constrained(output.trim_start_matches('&'), ty, Bank::Scalar)?,
                    usize::from(output.starts_with('&')),
                );
                operands.push(AssemblyOperand::Def { list, index: registers.defs[list].len() });
                registers.defs[list].push(reg);
                outputs.push((ty, reg, (list, registers.defs[list].len() - 1)));
            } else {
                let value = *arguments.next().ok_or_else(mismatch)?;
                let tied = constraint
                    .parse()
                    .ok()
                    .map(|index: usize| outputs.get(index).copied().ok_or_else(mismatch))
                    .transpose()?;
                if let Some(text) = self.constant_operand(constraint, value)? {
                    operands.push(AssemblyOperand::Text(text));
                    continue;
                }
                let (ty, parts) = (self.type_of(value), self.value(value)?);
                let reg = match tied {
                    Some((_, output, (def_list, def_index))) if output.is_virtual() => {
                        ties.push(Tie { def_list, def_index, use_index: registers.uses.len() });
                        self.build.register(output.bank, output.dwords)
                    }
                    Some((_, output, _)) => output,
                    None => self.constrained(constraint, ty, bank_of(&parts))?,
                };
                let dwords = if self.is_mask(ty, reg) {
                    self.build.mask_bits(parts[0])[..].into()
                } else {
                    self.dwords_of(ty, &parts)?
                };
                operands.push(AssemblyOperand::Use(registers.uses.len()));
                registers.uses.push(reg);
                inputs.push((reg, dwords));
            }
        }
        if arguments.next().is_some() || result_types.iter().any(|&ty| ty != Type::VOID) {
            return Err(Diagnostic::new(self.position, "this inline assembly has operands with no constraint"));
        }
        for (reg, mut dwords) in inputs {
            dwords.resize(reg.dwords.into(), Part::Undef);
            self.build.assign(reg, &dwords);
        }
        // A clobber that names an operand says nothing new.
        let operand_registers: Vec<Reg> = outputs.iter().map(|output| output.1).collect();
        let early_outputs =
            operands.iter().filter(|operand| matches!(operand, AssemblyOperand::Def { list: 1, .. })).count();
        let clobbers = registers.defs[1].split_off(early_outputs).into_iter().flat_map(Reg::each_dword);
        // The stack's registers are put back at once. A vector output might be spilled before that.
        let can_restore = operand_registers.iter().all(|reg| reg.bank == Bank::Scalar);
        let mut preserved = Vec::new();
        for clobber in clobbers.filter(|clobber| !operand_registers.iter().any(|reg| reg.overlaps(*clobber))) {
            if can_restore && self.build.function.stack_registers().iter().any(|reg| reg.overlaps(clobber)) {
                preserved.push((clobber, self.build.copy_of(clobber)));
                continue;
            }
            registers.defs[usize::from(!registers.uses.iter().any(|reg| reg.overlaps(clobber)))].push(clobber);
        }
        operands.extend(clobber_names);
        let text = self.module.text(assembly.text).to_owned();
        let statement = InlineAssembly { ties, ..InlineAssembly::new(text, operands, self.position) };
        let id = self.build.function.assemblies.push(statement);
        let (defs, uses) = (
            registers.defs.map(|list| self.build.list(list)),
            [self.build.list(registers.uses), Operand::Assembly(id)],
        );
        let has_effects = assembly.side_effects
            || outputs.is_empty()
            || outputs.iter().any(|output| !output.1.is_virtual())
            || self.module.text(assembly.constraints).contains("~{memory}");
        self.build.push(Inst::pseudo(Op::InlineAssembly, &defs, &uses).with_purpose(if has_effects {
            Purpose::Ordered
        } else {
            Purpose::Plain
        }));
        self.build.forget_available();
        preserved.into_iter().for_each(|(reg, saved)| self.build.push(Inst::copy(reg, saved)));

        let copies: Vec<Reg> = outputs.iter().map(|&(_, reg, _)| self.build.copy_of(reg)).collect();
        let mut parts = Parts::new();
        for ((ty, ..), copy) in outputs.into_iter().zip(copies) {
            match self.is_mask(ty, copy) {
                true => parts.push(Part::lanes(copy)),
                false => parts.extend(self.elements_in(ty, &Part::all(copy))?),
            }
        }
        Ok(parts)
    }

    fn is_mask(&self, ty: Type, reg: Reg) -> bool {
        ty == Type::I1 && reg.bank == Bank::Scalar && reg.dwords == self.build.masks.dwords
    }

    fn fixed_register(&self, constraint: &str) -> Result<Reg> {
        let name = constraint
            .split(['{', '}'])
            .nth(1)
            .unwrap_or(constraint)
            .to_ascii_lowercase()
            .replace("agpr", "a")
            .replace("vgpr", "v")
            .replace("sgpr", "s");
        // RDNA's last SGPRs have the numbers of GCN's `flat_scratch`, and allocation does not follow them.
        let untracked = wavesmith_isa::Register::SGPR_END..self.build.target.generation().sgpr_end();
        let is_tracked = |register: &wavesmith_isa::Register| {
            !(register.index..register.end()).any(|index| untracked.contains(&index))
        };
        match wavesmith_mc::register_named(&name, self.build.target).filter(is_tracked) {
            Some(register)
                if register.index < wavesmith_isa::Register::SCALAR_END
                    || register.is_vector() && (register.is_vgpr() || self.build.target.has(Features::AGPRS)) =>
            {
                Ok(Reg::fixed(register))
            }
            _ => self.unsupported(format!("the register {constraint} in inline assembly")),
        }
    }

    /// A register for an operand of this type; `r` takes the bank that the value is in.
    fn constrained(&mut self, constraint: &str, ty: Type, present: Bank) -> Result<Reg> {
        let dwords = self.module.store_size(ty).div_ceil(4) as usize;
        if self.module.is_aggregate(ty) || !(1..=LONGEST_TUPLE).contains(&dwords) {
            return self.unsupported(format!(
                "{} as an operand of inline assembly",
                wavesmith_frontend::type_name(self.module, ty)
            ));
        }
        let bank = match constraint.chars().find(|letter| matches!(letter, '{' | 'v' | 'V' | 's' | 'r' | 'a')) {
            Some('{') => {
                let reg = self.fixed_register(constraint)?;
                // One register named for a wider value is the first of its tuple.
                let wide = reg.part(0, dwords as u8);
                let is_tuple = reg.dwords == 1
                    && wide
                        .each_dword()
                        .all(|each| each.bank == Reg::fixed(each.register()).bank && !each.is_virtual());
                return match usize::from(reg.dwords) == dwords || self.is_mask(ty, reg) {
                    true => Ok(reg),
                    false if is_tuple => Ok(wide),
                    false => self.unsupported(format!("a value of another size in the register {constraint}")),
                };
            }
            _ if constraint.contains('*') => None,
            Some('v' | 'V') => Some(Bank::Vector),
            Some('a') if self.build.target.has(Features::AGPRS) => Some(Bank::Accumulator),
            Some('a') => return self.lacking("AGPRs", |target| target.has(Features::AGPRS)),
            Some('s') => Some(Bank::Scalar),
            Some(_) => Some(present),
            None => None,
        };
        match bank {
            Some(Bank::Scalar) if ty == Type::I1 => Ok(self.build.mask_register()),
            Some(bank) => Ok(self.build.register(bank, dwords as u8)),
            None => self.unsupported(format!("the inline assembly constraint '{constraint}'")),
        }
    }

    /// The text of an operand that its constraint lets be a constant, if it is one.
    fn constant_operand(&self, constraint: &str, value: Value) -> Result<Option<String>> {
        let letters = constraint.trim_start_matches('^');
        if constraint.starts_with('{') || letters == "VA" || !letters.contains(['i', 'n', 'I', 'J', 'A', 'B', 'C', 'X'])
        {
            return Ok(None);
        }
        let size = self.module.bit_size(self.type_of(value)).clamp(1, 64) as u32;
        let image = value
            .as_constant()
            .and_then(|constant| crate::constants::ConstantBytes::of(self.module, constant, self.position).ok());
        let number = image.filter(|image| image.addresses.is_empty()).map(|image| {
            sign_extend(image.bytes.iter().take(8).rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)), size)
        });
        let value_type = [(16, ValueType::F16), (64, ValueType::F64)]
            .iter()
            .find(|row| row.0 == size)
            .map_or(ValueType::F32, |row| row.1);
        let fits = |&number: &i64| {
            letters.chars().any(|letter| match letter {
                'I' => (-16..=64).contains(&number),
                'J' => i16::try_from(number).is_ok(),
                'B' if !letters.contains('D') => i32::try_from(number).is_ok(),
                'A' if !letters.contains('D') => self.build.target.inline_constant(number as u64, value_type).is_some(),
                _ => matches!(letter, 'i' | 'n' | 'C' | 'D' | 'X'),
            })
        };
        match (number.filter(fits), self.module.as_global(value)) {
            (Some(number @ -16..=64), _) => Ok(Some(number.to_string())),
            (Some(number), _) => Ok(Some(format!("{:#x}", number as u64 & wavesmith_frontend::ir::low_bits(size)))),
            (None, Some(global)) if letters.contains(['i', 'X']) => {
                Ok(Some(crate::emit::quoted(&crate::emit::symbol_name(self.module, global)).to_string()))
            }
            _ if letters.contains(['v', 's', 'r']) => Ok(None),
            _ => Err(Diagnostic::new(
                self.position,
                format!("this operand is not a constant that the constraint '{constraint}' allows"),
            )),
        }
    }
}
