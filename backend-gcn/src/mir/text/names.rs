//! How the text names pseudo-instructions, registers, symbols and debug locations.

use std::fmt::{self, Display, Write};

use rustc_hash::FxHashMap;
use wavesmith_frontend::ir::{Body, Declarations, GlobalId, Metadata, Symbol};
use wavesmith_isa::{Opcode, Register, Target};

use crate::mir::inst::Op;
use crate::mir::registers::TupleKind;
use crate::register::{Bank, Reg};

pub const PSEUDOS: [(Op, &str); 21] = [
    (Op::Copy, "COPY"),
    (Op::Undefine, "UNDEFINE"),
    (Op::Entry, "ENTRY"),
    (Op::Call, "CALL"),
    (Op::Return, "RETURN"),
    (Op::Trap, "TRAP"),
    (Op::Address, "ADDRESS"),
    (Op::TableAddress, "TABLE_ADDRESS"),
    (Op::OrderingWait, "ORDERING_WAIT"),
    (Op::AsyncMark, "ASYNC_MARK"),
    (Op::AsyncWait, "ASYNC_WAIT"),
    (Op::FallThrough, "FALL_THROUGH"),
    (Op::PreloadedEntry, "PRELOADED_ENTRY"),
    (Op::ReadIndexed, "READ_INDEXED"),
    (Op::WriteIndexed, "WRITE_INDEXED"),
    (Op::Keep, "KEEP"),
    (Op::Fence, "FENCE"),
    (Op::Boundary, "BOUNDARY"),
    (Op::ScheduleGroup, "SCHEDULE_GROUP"),
    (Op::Interleave, "INTERLEAVE"),
    (Op::InlineAssembly, "INLINE_ASSEMBLY"),
];

/// The keyword of the line that lists the tuples of each kind. Those that no line lists are ordinary.
pub const TUPLE_KINDS: [(TupleKind, &str); 3] =
    [(TupleKind::Phi, "phi_variables"), (TupleKind::WholeWave, "whole_wave"), (TupleKind::Reserved, "reserved")];

/// An opcode as the target's assembler spells it. One that only a modifier tells from another opcode, such as a load into
/// LDS, has the name of its [`Opcode`] variant instead.
pub fn mnemonic(opcode: Opcode, target: &Target) -> String {
    let spelling = opcode.mnemonic_on(target.family());
    if Opcode::named(spelling, target) == Some(opcode) { spelling.to_owned() } else { format!("{opcode:?}") }
}

/// The inverse of [`mnemonic`].
pub fn opcode(name: &str, target: &Target) -> Option<Opcode> {
    let mut existing = Opcode::ALL.iter().copied().filter(|opcode| opcode.exists_on(target));
    Opcode::named(name, target).or_else(|| existing.find(|opcode| format!("{opcode:?}") == name))
}

pub fn bank_letter(bank: Bank) -> char {
    match bank {
        Bank::Scalar => 's',
        Bank::Vector => 'v',
        Bank::Accumulator => 'a',
    }
}

/// A physical register as the assembler spells it. A pair that has the name of its first dword, as `null` has, gets
/// the suffix `x2`.
pub fn physical_name(reg: Reg) -> String {
    let name = reg.register().to_string();
    let is_ambiguous = reg.dwords > 1 && name == reg.part(0, 1).register().to_string();
    if is_ambiguous { format!("{name}x{}", reg.dwords) } else { name }
}

/// The inverse of [`physical_name`].
pub fn physical_register(name: &str) -> Option<Reg> {
    let numbered = |prefix: &str, base: u32| {
        let (first, dwords) = index_range(name.strip_prefix(prefix)?)?;
        Some(Register::new(u16::try_from(base.checked_add(first)?).ok()?, dwords))
    };
    let in_files = Bank::ALL.map(|bank| numbered(&bank_letter(bank).to_string(), Reg::physical(bank, 0, 1).first));
    let trap_temporary = numbered("ttmp", Register::TRAP_TEMPORARIES.index.into());
    let special = (Register::SGPR_END..Register::FIRST_VGPR).flat_map(|index| [1, 2].map(|n| Register::new(index, n)));
    let candidates = in_files.into_iter().flatten().chain(trap_temporary).chain(special);
    let is_in_one_bank = |register: &Register| {
        u32::from(register.index) + u32::from(register.dwords) <= Register::END.into()
            && Reg::fixed(*register).bank == Reg::fixed(register.part(register.dwords - 1, 1)).bank
    };
    candidates.filter(is_in_one_bank).map(Reg::fixed).find(|&reg| physical_name(reg) == name)
}

/// The first index and the length of `3`, `[3]` or `[3:6]`.
pub fn index_range(text: &str) -> Option<(u32, u8)> {
    let inner = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
    let (first, last) = inner.split_once(':').unwrap_or((inner, inner));
    let (first, last): (u32, u32) = (first.parse().ok()?, last.parse().ok()?);
    Some((first, u8::try_from(last.checked_sub(first)?).ok()?.checked_add(1)?))
}

/// A string in quotes, with LLVM's escapes.
pub fn quoted(text: &str) -> impl Display {
    fmt::from_fn(move |out| {
        out.write_char('"')?;
        for byte in text.bytes() {
            match byte {
                b'"' | b'\\' | ..b' ' | 0x7f.. => write!(out, "\\{byte:02X}")?,
                _ => out.write_char(byte.into())?,
            }
        }
        out.write_char('"')
    })
}

/// What a machine function's text refers to in the IR.
pub struct Names<'a> {
    pub module: &'a Declarations,
    pub function: GlobalId,
    /// The function's debug locations, in the order in which its lowered IR first uses them.
    pub(super) locations: Vec<Metadata>,
    pub(super) location_numbers: FxHashMap<Metadata, usize>,
}

impl<'a> Names<'a> {
    /// Names that leave debug locations out of the text, and so cost nothing to make.
    pub fn without_locations(module: &'a Declarations, function: GlobalId) -> Names<'a> {
        Names { module, function, locations: Vec::new(), location_numbers: FxHashMap::default() }
    }

    pub fn new(module: &'a Declarations, function: GlobalId, lowered_body: &Body) -> Names<'a> {
        let mut names = Names::without_locations(module, function);
        for inst in lowered_body.all_insts() {
            if let Some(node) = module.attachment(lowered_body[inst].metadata, Symbol::DBG) {
                names.location_numbers.entry(node).or_insert_with(|| {
                    names.locations.push(node);
                    names.locations.len() - 1
                });
            }
        }
        names
    }

    /// A global as LLVM spells it. A name that is all digits is quoted, which tells it from a global's number.
    pub fn symbol(module: &Declarations, global: GlobalId) -> String {
        let name = module.name(global);
        let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.$".contains(&byte));
        let looks_numbered = name.bytes().all(|byte| byte.is_ascii_digit());
        if module[global].numbered || (is_plain && !looks_numbered) {
            format!("@{name}")
        } else {
            format!("@{}", quoted(name))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_opcode_has_a_name_of_its_own() {
        for processor in wavesmith_isa::Processor::all() {
            let target = Target::new(processor);
            for &each in Opcode::ALL.iter().filter(|each| each.exists_on(&target)) {
                assert_eq!(opcode(&mnemonic(each, &target), &target), Some(each), "on {}", processor.name);
            }
        }
    }
}
