//! Checks the operands of one instruction, at any stage.
//!
//! The ISA's validator decides what can be encoded. It knows only physical registers and final forms, so an instruction
//! from an earlier stage is first given the shape that it will have at the end.

use smallvec::SmallVec;
use wavesmith_isa::{Form, Opcode};

use super::errata;
use super::stage::Stage;
use crate::mir::{Bank, Function, Inst, Op, Operand, Reg};

/// Whether [`check_operands`] may refuse at this stage what it accepted at the stage before.
pub fn has_new_rules(stage: Stage) -> bool {
    matches!(stage, Stage::TwoAddress | Stage::Allocated | Stage::Final)
}

/// Checks that a register may still be virtual if it is, and that it is then a proper part of its tuple.
pub fn check_virtual_register(function: &Function, reg: Reg, stage: Stage) -> Result<(), &'static str> {
    let allocated_from = if reg.bank == Bank::Scalar { Stage::ScalarsAllocated } else { Stage::Allocated };
    if !reg.is_virtual() {
        Ok(())
    } else if stage >= allocated_from {
        Err("has a register that was not allocated")
    } else if function.registers.data(reg).reg.bank != reg.bank || !function.registers.is_operand(reg) {
        Err("has an operand that is not an aligned part of one tuple")
    } else {
        Ok(())
    }
}

pub fn check_operands(function: &Function, inst: &Inst, stage: Stage) -> Result<(), String> {
    if let Some((to, from)) = inst.as_copy() {
        return Ok(check_copy(to, from)?);
    }
    let Some(opcode) = inst.opcode() else {
        check_pseudo(inst)?;
        return Ok(check_assembly_ties(function, inst)?);
    };
    if stage >= Stage::Allocated {
        errata::check_operands(function, inst, opcode)?;
    }
    check_encoding(function, inst, opcode, stage)
}

/// Checks the kinds of operand of a pseudo-instruction that is no copy between registers.
fn check_pseudo(inst: &Inst) -> Result<(), &'static str> {
    use Operand::{Assembly, List, Off, Reg, Symbol};
    let [first_use, second_use, other_uses @ ..] = in_two_address_form(inst).uses;
    let has_right_kinds = match (inst.op, inst.defs, [first_use, second_use]) {
        (Op::Undefine, [Reg(_), Off], [Off, Off])
        | (Op::Keep | Op::Trap, [Off, Off], [Reg(_), Off])
        | (Op::Entry, [List(_), Off], [Off, Off])
        | (Op::Call, [List(_), Off], [Reg(_), List(_)])
        | (Op::Return, [Off, Off], [List(_), Reg(_) | Off])
        | (Op::Address | Op::TableAddress, [Reg(_), Off], [Symbol(_), Off])
        | (Op::InlineAssembly, [List(_), List(_)], [List(_), Assembly(_)]) => true,
        (
            Op::OrderingWait | Op::AsyncMark | Op::AsyncWait | Op::PreloadedEntry | Op::FallThrough,
            [Off, Off],
            [Off, Off],
        ) => true,
        (Op::ReadIndexed, [Reg(element), Off], [Reg(array), Reg(index)])
        | (Op::WriteIndexed, [Reg(array), Off], [Reg(element), Reg(index)]) => {
            let shapes = [element, index].map(|reg| (reg.bank, reg.dwords));
            shapes == [(Bank::Vector, 1), (Bank::Scalar, 1)]
                && array.bank == Bank::Vector
                && (0..array.dwords.into()).contains(&inst.modifiers.offset)
        }
        (op, [Off, Off], [Off, Off]) => op.is_for_scheduler(),
        _ => false,
    };
    if has_right_kinds && other_uses == [Off; 3] { Ok(()) } else { Err("has the wrong kinds of operand") }
}

/// Checks that each tie of a statement of inline assembly joins an output and an input that it has.
fn check_assembly_ties(function: &Function, inst: &Inst) -> Result<(), &'static str> {
    let Some(id) = inst.assembly() else { return Ok(()) };
    let has = |list: Operand, index: usize| matches!(list, Operand::List(list) if index < function.lists[list].len());
    let mut ties = function.assemblies[id].ties.iter();
    if ties.all(|tie| has(inst.defs[tie.def_list], tie.def_index) && has(inst.uses[0], tie.use_index)) {
        Ok(())
    } else {
        Err("ties an operand that it does not have")
    }
}

fn check_copy(to: Reg, from: Reg) -> Result<(), &'static str> {
    let has_move = match to.bank {
        Bank::Scalar => from.bank == Bank::Scalar,
        Bank::Vector => true,
        Bank::Accumulator => from.bank != Bank::Scalar,
    };
    if has_move && to.dwords == from.dwords { Ok(()) } else { Err("copies between widths, or from vector to scalar") }
}

fn check_encoding(function: &Function, inst: &Inst, opcode: Opcode, stage: Stage) -> Result<(), String> {
    let two_address = if stage < Stage::TwoAddress { in_two_address_form(inst) } else { *inst };
    let physical = with_placeholder_registers(two_address);
    let validate_as = |form| Inst { form, ..physical }.bundle(opcode, &function.target).validate(&function.target);
    let mut result = validate_as(inst.form);
    // Until the encodings are chosen, the native form also stands for VOP3.
    if result.is_err() && stage < Stage::Final && inst.form == Form::Native && opcode.format().is_short_vector_alu() {
        result = validate_as(Form::E64);
    }
    result.map_err(|fault| format!("is illegal: {fault}"))
}

/// The instruction as the two-address pass will leave it.
fn in_two_address_form(inst: &Inst) -> Inst {
    let mut tied = *inst;
    if inst.reads_destination() {
        for position in Inst::TIED_USES.into_iter().take(inst.def_registers().count()) {
            tied.uses[position] = Operand::Off;
        }
    } else if let Some((position, source, result)) = inst.explicit_tie() {
        tied.uses[position] = Reg { dwords: source.dwords, ..result }.into();
    }
    tied
}

/// Replaces each virtual register with an aligned physical one. Those that start at the same unit get the same one, and
/// no others overlap.
fn with_placeholder_registers(mut inst: Inst) -> Inst {
    const WIDEST_SCALAR_OPERAND: u32 = 16;
    const WIDEST_VECTOR_OPERAND: u32 = 32;
    let mut first_units: SmallVec<[u32; 6]> = SmallVec::new();
    inst.map_registers(|reg| {
        if !reg.is_virtual() {
            return reg;
        }
        let number = first_units.iter().position(|&first| first == reg.first).unwrap_or(first_units.len());
        first_units.push(reg.first);
        let spacing = if reg.bank == Bank::Scalar { WIDEST_SCALAR_OPERAND } else { WIDEST_VECTOR_OPERAND };
        Reg::physical(reg.bank, spacing * number as u32, reg.dwords)
    });
    inst
}
