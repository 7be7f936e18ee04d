//! The wait states that must lie between two instructions, as LLVM's hazard recogniser and Mesa's ACO have them.

use wavesmith_isa::Opcode::*;
use wavesmith_isa::{Element, Family, Features, Flags, Form, Format, HardwareRegister, Register, SdwaSelect, Target};

use super::timing::{Issued, is_vector_store, overlap};
use crate::mir::{Bank, Reg};

/// After this many wait states, anything may follow.
pub(super) fn reach(first: Issued) -> u32 {
    if first.opcode.has(Flags::MATRIX) { 20 } else { 5 }
}

pub(super) fn between(target: &Target, first: Issued, second: Issued) -> u32 {
    if first.opcode.has(Flags::MATRIX) {
        return after_matrix(target, first, second);
    }
    if first.opcode.format().is_vector_alu() {
        return after_arithmetic(target, first, second).max(after_cdna_arithmetic(target, first, second));
    }
    let is_flat = matches!(first.opcode.format(), Format::Flat | Format::Global | Format::Scratch);
    let wide_data =
        first.inst.uses[usize::from(is_flat)].reg().filter(|data| is_vector_store(first) && data.dwords > 2);
    let sets_vskip = HardwareRegister::Mode.is_bit_named_by(HardwareRegister::VSKIP, first.inst.modifiers.immediate);
    let is_buffer = second.inst.uses[0].reg().is_some_and(|base| base.dwords == 4);
    match (first.opcode, second.opcode) {
        (SSetregB32 | SSetregImm32B32, SGetregB32 | SSetregB32 | SSetregImm32B32) => 2,
        (SSetregB32 | SSetregImm32B32, opcode) if opcode.format().is_vector_alu() || is_memory(second) => {
            2 * u32::from(sets_vskip)
        }
        (_, opcode) if matches!(opcode, SSendmsg | SSendmsghalt | STtracedata) || second.inst.modifiers.gds => {
            writes(first, Reg::M0).into()
        }
        (writer, reader) if writer.format().is_scalar_alu() && reader.format() == Format::Smem => {
            4 * u32::from(target.family() == Family::Gfx6 && is_buffer && feeds(first, second, 0))
        }
        _ if is_memory(first) && second.inst.form == Form::Dpp && feeds(first, second, 0) => 2,
        (_, opcode)
            if opcode.has(Flags::TO_LDS)
                || matches!(opcode, SMovrelsB32 | SMovrelsB64 | SMovreldB32 | SMovreldB64)
                || matches!(opcode, DsReadAddtidB32 | DsWriteAddtidB32) =>
        {
            (writes(first, Reg::M0) && target.family().descends_from(Family::Gfx9)).into()
        }
        (_, opcode)
            if opcode.format().is_vector_alu() && overlap(wide_data.into_iter(), second.inst.def_registers()) =>
        {
            match target.family() {
                Family::Gfx6 => 0,
                Family::Gfx940 => 2,
                _ => 1,
            }
        }
        _ => 0,
    }
}

fn writes(issued: Issued, reg: Reg) -> bool {
    issued.inst.def_registers().any(|written| written.overlaps(reg))
}

fn feeds(first: Issued, second: Issued, position: usize) -> bool {
    second.inst.uses[position].reg().is_some_and(|reg| writes(first, reg))
}

fn reads_result(first: Issued, second: Issued) -> bool {
    (0..second.inst.uses.len()).any(|position| feeds(first, second, position))
        || second.inst.write_access().reads() && overwrites_result(first, second)
}

fn overwrites_result(first: Issued, second: Issued) -> bool {
    second.inst.def_registers().any(|reg| writes(first, reg))
}

fn is_memory(issued: Issued) -> bool {
    issued.opcode.format().is_vector_memory() || issued.opcode.format() == Format::Ds
}

fn after_arithmetic(target: &Target, first: Issued, second: Issued) -> u32 {
    let reads_scalar = || second.inst.use_registers().any(|reg| reg.bank == Bank::Scalar && writes(first, reg));
    let is_dpp = second.inst.form == Form::Dpp;
    let writes_exec = first.opcode.has(Flags::WRITES_EXEC) || writes(first, Reg::exec(2));
    let reads = |flag: Register| second.inst.uses.contains(&Reg::fixed(flag).into());
    match second.opcode {
        _ if reads(Register::VCCZ) && writes(first, Reg::vcc(2)) || reads(Register::EXECZ) && writes_exec => 5,
        opcode if opcode.format().is_vector_memory() && reads_scalar() => 5,
        opcode if opcode.format() == Format::Smem && target.family() == Family::Gfx6 && reads_scalar() => 4,
        _ if is_dpp && writes_exec => 5,
        VReadlaneB32 | VWritelaneB32 if feeds(first, second, 1) => 4,
        VDivFmasF32 | VDivFmasF64 if writes(first, Reg::vcc(2)) => 4,
        VPermlane16SwapB32 | VPermlane32SwapB32 if overwrites_result(first, second) => 2,
        _ if is_dpp && feeds(first, second, 0) => 2,
        _ => 0,
    }
}

fn after_cdna_arithmetic(target: &Target, first: Issued, second: Issued) -> u32 {
    if !target.has(Features::AGPRS) {
        return 0;
    }
    let (is_read, is_arithmetic) = (reads_result(first, second), second.opcode.format().is_vector_alu());
    if !target.has(Features::UNIFIED_REGISTER_FILE) {
        return match (first.opcode, second.opcode) {
            _ if !is_read => 0,
            (VAccvgprWriteB32, VAccvgprReadB32) => 3,
            (VAccvgprWriteB32, _) => 1 + 2 * u32::from(feeds(first, second, 0) || feeds(first, second, 1)),
            (VAccvgprReadB32, _) if is_memory(second) => 2,
            (_, opcode) => 2 * u32::from(opcode.has(Flags::MATRIX) || opcode == VAccvgprWriteB32),
        };
    }
    let goes_on_adding = first.opcode == second.opcode && !feeds(first, second, 0) && !feeds(first, second, 1);
    if first.opcode.has(Flags::DOT)
        && !goes_on_adding
        && (is_read || overwrites_result(first, second) && !second.opcode.has(Flags::MATRIX))
    {
        return 3;
    }
    let reads_scalar = second.inst.use_registers().any(|reg| reg.bank == Bank::Scalar && writes(first, reg));
    let writes_part = first.inst.modifiers.sdwa.destination != SdwaSelect::Dword
        || first.opcode.format() == Format::Vop3 && first.inst.modifiers.op_sel & 8 != 0;
    match second.opcode {
        _ if !is_read || !is_arithmetic => 0,
        opcode if opcode.has(Flags::MATRIX) => 2,
        _ if target.family() != Family::Gfx940 => 0,
        _ if reads_scalar => 2,
        VReadlaneB32 | VReadfirstlaneB32 => 1,
        opcode => (writes_part || first.opcode.has(Flags::TRANSCENDENTAL) && !opcode.has(Flags::TRANSCENDENTAL)).into(),
    }
}

fn after_matrix(target: &Target, first: Issued, second: Issued) -> u32 {
    let Some(shape) = first.inst.physical_modifiers(first.opcode).matrix_shape() else { return 0 };
    let (passes, is_matrix) = (u32::from(shape.passes(target)), second.opcode.has(Flags::MATRIX));
    let (is_read, is_double) = (reads_result(first, second), shape.a == Element::F64);
    let overwrites_addend = !is_matrix && overlap(first.inst.uses[2].reg().into_iter(), second.inst.def_registers());
    let is_addend = is_matrix && is_read && !feeds(first, second, 0) && !feeds(first, second, 1);
    let addend = if second.opcode.is_sparse_matrix() { second.inst.defs[0] } else { second.inst.uses[2] };
    let (is_same, is_newest) = (addend == first.inst.defs[0], target.has(Features::MFMA_CDNA4));
    let is_touched = is_read || !is_matrix && overwrites_result(first, second);
    if !target.has(Features::UNIFIED_REGISTER_FILE) {
        return match second.opcode {
            VAccvgprReadB32 if is_read => passes + 2,
            VAccvgprWriteB32 if is_touched => passes - 1,
            _ if overwrites_addend => passes.saturating_sub(3),
            _ if is_addend => 2 * u32::from(!is_same),
            _ => 4 * u32::from(is_read),
        };
    }
    match (is_double, shape.size) {
        (true, _) if !is_touched => 2 * u32::from(matches!(second.opcode, VFmaF64 | VFmacF64)),
        (false, _) if !is_touched => (passes - 1) * u32::from(overwrites_addend && shape.is_xdl(target)),
        (true, 4) if is_addend => 4,
        (true, 4) => 6 + 3 * u32::from(is_memory(second) && is_read),
        _ if is_addend && is_same => 2 * u32::from(passes == 2 && target.family() == Family::Gfx940),
        (true, _) if is_addend => 9 + 8 * u32::from(is_newest),
        (true, _) if is_memory(second) && is_read => 18,
        (true, _) => 11 + 8 * u32::from(is_newest && is_read),
        _ if is_addend => passes + u32::from(target.family() == Family::Gfx940 && shape.is_xdl(target)),
        _ if shape.is_xdl(target) => passes + 3 + u32::from(is_newest && passes > 2),
        _ => passes + 2,
    }
}
