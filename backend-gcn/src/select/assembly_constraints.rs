//! Reads one constraint of an inline-assembly operand, and finds the register or the constant that satisfies it.
//!
//! The letters are those of LLVM's AMDGPU target. `v`, `s` and `a` ask for a VGPR, an SGPR and an AGPR, `r` for
//! whichever bank the value is in, and `{name}` for a physical register. The other letters ask for constants.

use std::ops::{Range, RangeInclusive};

use wavesmith_frontend::ir::{Type, Value, low_bits, sign_extend};
use wavesmith_frontend::{Diagnostic, Result};
use wavesmith_isa::{Features, Register, ValueType};

use super::Selector;
use crate::builder::is_inline_integer;
use crate::constants::ConstantBytes;
use crate::emit::{quoted, symbol_name};
use crate::mir::{Bank, Reg};

/// The most dwords in one register operand.
const WIDEST_OPERAND: u64 = 32;

/// The most SGPRs that any processor has.
const MOST_SGPRS: u16 = 106;

/// The name in a constraint's braces, as the assembler spells it.
fn register_name(constraint: &str) -> String {
    let name = constraint.split(['{', '}']).nth(1).unwrap_or(constraint).to_ascii_lowercase();
    name.replace("agpr", "a").replace("vgpr", "v").replace("sgpr", "s")
}

/// The numbers in a name such as `s4` or `s[4:7]`.
fn sgpr_numbers(name: &str) -> Option<RangeInclusive<u16>> {
    let numbers = name.strip_prefix('s')?.trim_matches(['[', ']']);
    let (first, last) = numbers.split_once(':').unwrap_or((numbers, numbers));
    let numbers = first.parse().ok()?..=last.parse().ok()?;
    (!numbers.is_empty() && *numbers.end() < MOST_SGPRS).then_some(numbers)
}

impl Selector<'_> {
    /// Whether an operand of this type is a lane mask when it is in `reg`. In any other register an `i1` is 0 or 1.
    pub(super) fn is_lane_mask_operand(&self, ty: Type, reg: Reg) -> bool {
        ty == Type::I1 && reg.bank == Bank::Scalar && reg.dwords == self.builder.masks.dwords
    }

    /// RDNA's last SGPRs have the numbers of GCN's `flat_scratch`, and register allocation does not track them.
    pub(super) fn untracked_sgprs(&self) -> Range<u16> {
        Register::SGPR_END..self.builder.target.generation().sgpr_end()
    }

    /// The registers of a clobber. SGPRs that only other processors have are left out.
    pub(super) fn clobbered_registers(&self, clobber: &str) -> Result<Vec<Reg>> {
        let Some(numbers) = sgpr_numbers(&register_name(clobber)) else {
            return Ok(vec![self.named_physical_register(clobber)?]);
        };
        let existing = numbers.filter(|&number| number < self.builder.target.generation().sgpr_end());
        Ok(existing.map(|number| Reg::fixed(Register::sgpr(number, 1))).collect())
    }

    /// The physical register that a constraint such as `{v[0:1]}` or `{vgpr0}` names.
    pub(super) fn named_physical_register(&self, constraint: &str) -> Result<Reg> {
        let (name, untracked) = (register_name(constraint), self.untracked_sgprs());
        let is_usable = |register: &Register| {
            let exists = register.index < Register::SCALAR_END
                || register.is_vgpr()
                || (register.is_agpr() && self.has_feature(Features::AGPRS));
            exists && !(register.index..register.end()).any(|index| untracked.contains(&index))
        };
        match wavesmith_mc::register_named(&name, self.builder.target).filter(is_usable) {
            Some(register) => Ok(Reg::fixed(register)),
            None => self.unsupported(format!("the register {constraint} in inline assembly")),
        }
    }

    /// Finds or creates the register for an operand of type `ty`. The constraint `r` takes `natural_bank`.
    pub(super) fn register_for_constraint(&mut self, constraint: &str, ty: Type, natural_bank: Bank) -> Result<Reg> {
        let dwords = self.module.store_size(ty).div_ceil(4);
        if self.module.is_aggregate(ty) || !(1..=WIDEST_OPERAND).contains(&dwords) {
            return self.unsupported(format!("{} as an operand of inline assembly", self.type_name(ty)));
        }
        let is_indirect = constraint.contains('*');
        let bank = match constraint.chars().find(|letter| matches!(letter, '{' | 'v' | 'V' | 's' | 'r' | 'a')) {
            Some('{') => return self.physical_register_for(constraint, ty, dwords as u8),
            Some('v' | 'V') if !is_indirect => Bank::Vector,
            Some('s') if !is_indirect => Bank::Scalar,
            Some('r') if !is_indirect => natural_bank,
            Some('a') if !is_indirect => {
                self.require_feature(Features::AGPRS, "AGPRs")?;
                Bank::Accumulator
            }
            _ => return self.unsupported(format!("the inline assembly constraint '{constraint}'")),
        };
        if bank == Bank::Scalar && ty == Type::I1 {
            return Ok(self.builder.new_mask_register());
        }
        Ok(self.builder.new_register(bank, dwords as u8))
    }

    fn physical_register_for(&self, constraint: &str, ty: Type, dwords: u8) -> Result<Reg> {
        let named = self.named_physical_register(constraint)?;
        if named.dwords == dwords || self.is_lane_mask_operand(ty, named) {
            return Ok(named);
        }
        // A single register that is named for a wider value is the first of a tuple, which must not run out of its
        // bank.
        let tuple = named.part(0, dwords);
        let is_in_bank = |dword: Reg| !dword.is_virtual() && Reg::fixed(dword.register()).bank == named.bank;
        if named.dwords == 1 && tuple.each_dword().all(is_in_bank) {
            return Ok(tuple);
        }
        self.unsupported(format!("a value of another size in the register {constraint}"))
    }

    /// The text of an input that is a constant which its constraint allows. Returns `None` if the input belongs in a
    /// register.
    pub(super) fn text_for_constant_constraint(&self, constraint: &str, value: Value) -> Result<Option<String>> {
        // LLVM marks a constraint of two letters with `^`. Of those, `VA` is a register.
        let letters = constraint.trim_start_matches('^');
        let allows_constant = letters.contains(['i', 'n', 'I', 'J', 'A', 'B', 'C', 'X']);
        if constraint.starts_with('{') || letters == "VA" || !allows_constant {
            return Ok(None);
        }
        let bits = self.module.bit_size(self.type_of(value)).clamp(1, 64) as u32;
        if let Some(number) = self.constant_as_number(value, bits)
            && self.number_satisfies(letters, number, bits)
        {
            let text = if is_inline_integer(number) {
                number.to_string()
            } else {
                format!("{:#x}", number as u64 & low_bits(bits))
            };
            return Ok(Some(text));
        }
        if let Some(global) = self.module.as_global(value).filter(|_| letters.contains(['i', 'X'])) {
            return Ok(Some(quoted(&symbol_name(self.module, global)).to_string()));
        }
        if letters.contains(['v', 's', 'r']) {
            return Ok(None);
        }
        let message = format!("this operand is not a constant that the constraint '{constraint}' allows");
        Err(Diagnostic::new(self.position, message))
    }

    /// The low `bits` bits of a constant of any type that holds no address, sign-extended.
    fn constant_as_number(&self, value: Value, bits: u32) -> Option<i64> {
        let contents = ConstantBytes::of(self.module, value.as_constant()?, self.position).ok()?;
        let number = contents.bytes.iter().take(8).rev().fold(0, |number, &byte| (number << 8) | u64::from(byte));
        contents.addresses.is_empty().then(|| sign_extend(number, bits))
    }

    /// Whether one of a constraint's letters allows a number of `bits` bits.
    fn number_satisfies(&self, letters: &str, number: i64, bits: u32) -> bool {
        let float_type = match bits {
            16 => ValueType::F16,
            64 => ValueType::F64,
            _ => ValueType::F32,
        };
        // `I` is an inline integer, `A` any inline constant, `J` a signed 16-bit number and `B` a signed 32-bit one.
        letters.chars().any(|letter| match letter {
            'I' => is_inline_integer(number),
            'J' => i16::try_from(number).is_ok(),
            'A' => self.builder.target.inline_constant(number as u64, float_type).is_some(),
            'B' => i32::try_from(number).is_ok(),
            // `D` starts `DA` and `DB`, the constraints for 64 bits that are used as two halves.
            'i' | 'n' | 'C' | 'D' | 'X' => true,
            _ => false,
        })
    }
}
