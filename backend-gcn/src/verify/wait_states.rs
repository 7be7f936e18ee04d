//! Checks the wait states that GCN and CDNA need between two instructions.
//!
//! The numbers are those of LLVM's hazard recogniser and of Mesa's ACO. Where the pass has a table of causes and
//! triggers, this compares the two instructions directly, so that a mistake is unlikely to be made in both.

use wavesmith_isa::Opcode::*;
use wavesmith_isa::{
    Element, Features, Flags, Form, Format, HardwareRegister, Hazards, MatrixShape, Register, SdwaSelect, Target,
};

use super::paths::{Issued, Step};
use crate::mir::{Bank, Op, Reg};

/// After this many wait states, anything may follow a matrix instruction.
const LONGEST_MATRIX_HAZARD: u32 = 20;
/// After this many wait states, anything may follow any other instruction.
const LONGEST_HAZARD: u32 = 5;
/// A pseudo-instruction that computes an address stands for at least this many real ones.
const ADDRESS_LENGTH: u32 = 3;
/// The bit of a VOP3 instruction's `op_sel` that selects the high half of the result.
const OP_SEL_RESULT: u8 = 1 << 3;

/// Checks `next` against `first`. The state is the number of wait states that have `elapsed` between them.
pub fn step(target: &Target, first: Issued, next: Issued, elapsed: u32) -> Step<u32> {
    let is_within_assembly = first.is_inline_assembly && next.is_inline_assembly;
    if !is_within_assembly && elapsed < (Pair { target, first, second: next }).wait_states() {
        return Step::Fault("has too few wait states after");
    }
    let length = match next.inst.op {
        // `s_nop N` gives N + 1 wait states, where N is the low four bits of its immediate.
        Op::Real(SNop) => 1 + u32::from(next.immediate() & 0xf),
        Op::Real(_) => 1,
        _ => ADDRESS_LENGTH,
    };
    let longest = if first.opcode.has(Flags::MATRIX) { LONGEST_MATRIX_HAZARD } else { LONGEST_HAZARD };
    if elapsed + length >= longest || next.is_call() { Step::Resolved } else { Step::Pending(elapsed + length) }
}

/// An instruction and a later one. Each method that returns a number gives the wait states that must lie between them.
#[derive(Clone, Copy)]
struct Pair<'a> {
    target: &'a Target,
    first: Issued<'a>,
    second: Issued<'a>,
}

impl Pair<'_> {
    fn has(self, hazard: Hazards) -> bool {
        self.target.has_hazard(hazard)
    }

    /// Whether the first writes the second's source at this position.
    fn feeds(self, position: usize) -> bool {
        self.second.inst.uses[position].reg().is_some_and(|reg| self.first.writes(reg))
    }

    /// Whether the first writes either factor of the second, which is a matrix instruction or a dot product.
    fn feeds_factor(self) -> bool {
        self.feeds(0) || self.feeds(1)
    }

    /// Whether the first writes an SGPR that is a source of the second.
    fn feeds_sgpr(self) -> bool {
        self.second.inst.use_registers().any(|reg| reg.bank == Bank::Scalar && self.first.writes(reg))
    }

    fn reads_result(self) -> bool {
        self.second.inst.use_registers().any(|reg| self.first.writes(reg))
            || self.second.inst.write_access().reads() && self.overwrites_result()
    }

    fn overwrites_result(self) -> bool {
        self.second.inst.def_registers().any(|reg| self.first.writes(reg))
    }

    /// Whether the second reads the result, or overwrites it. Matrix instructions write in order, so theirs is no
    /// hazard.
    fn touches_result(self) -> bool {
        self.reads_result() || self.overwrites_result() && !self.second.opcode.has(Flags::MATRIX)
    }

    /// Whether the first is a matrix instruction, and an instruction of another kind overwrites its addend.
    fn overwrites_addend(self) -> bool {
        let addend = self.first.inst.uses[2].reg();
        !self.second.opcode.has(Flags::MATRIX) && addend.is_some_and(|addend| self.second.writes(addend))
    }

    /// Whether the second is a matrix instruction that reads the result only as its addend.
    fn accumulates(self) -> bool {
        self.second.opcode.has(Flags::MATRIX) && self.reads_result() && !self.feeds_factor()
    }

    /// Like `accumulates`, but the addend is exactly the result, and does not merely overlap it.
    fn accumulates_in_place(self) -> bool {
        let second = self.second.inst;
        let addend = if self.second.opcode.is_sparse_matrix() { second.defs[0] } else { second.uses[2] };
        self.accumulates() && addend == self.first.inst.defs[0]
    }

    fn wait_states(self) -> u32 {
        if self.first.opcode.has(Flags::MATRIX) {
            self.after_matrix()
        } else if !self.first.is_valu() {
            self.after_scalar_or_memory()
        } else if self.has(Hazards::AGPR_MOVES) {
            self.after_valu().max(self.after_valu_with_separate_agprs())
        } else if self.target.has(Features::UNIFIED_REGISTER_FILE) {
            self.after_valu().max(self.after_valu_with_unified_file())
        } else {
            self.after_valu()
        }
    }

    fn after_scalar_or_memory(self) -> u32 {
        let Pair { first, second, .. } = self;
        if matches!(first.opcode, SSetregB32 | SSetregImm32B32) {
            let sets_vskip = HardwareRegister::Mode.is_bit_named_by(HardwareRegister::VSKIP, first.immediate());
            let is_skippable = second.is_valu() || second.is_vmem_or_lds();
            let accesses_hardware_register = matches!(second.opcode, SGetregB32 | SSetregB32 | SSetregImm32B32);
            return if accesses_hardware_register || sets_vskip && is_skippable { 2 } else { 0 };
        }
        let sends_m0 = matches!(second.opcode, SSendmsg | SSendmsghalt | STtracedata) || second.inst.modifiers.gds;
        let reads_m0 = second.opcode.has(Flags::TO_LDS)
            || matches!(second.opcode, SMovrelsB32 | SMovrelsB64 | SMovreldB32 | SMovreldB64)
            || matches!(second.opcode, DsReadAddtidB32 | DsWriteAddtidB32);
        // A base of four dwords is a buffer resource, and one of two is an address.
        let is_scalar_buffer_load =
            second.format() == Format::Smem && second.inst.uses[0].reg().is_some_and(|base| base.dwords == 4);
        match second.opcode {
            _ if (sends_m0 || reads_m0 && self.has(Hazards::IMPLICIT_M0_READ)) && first.writes(Reg::M0) => 1,
            _ if first.is_salu() && is_scalar_buffer_load && self.has(Hazards::SMEM_READS_SGPR) && self.feeds(0) => 4,
            _ if first.is_vmem_or_lds() && second.inst.form == Form::Dpp && self.feeds(0) => 2,
            _ if first.is_vmem_write() && second.is_valu() => self.before_overwriting_store_data(),
            _ => 0,
        }
    }

    fn before_overwriting_store_data(self) -> u32 {
        let has_address_first = matches!(self.first.format(), Format::Flat | Format::Global | Format::Scratch);
        let data = self.first.inst.uses[if has_address_first { 1 } else { 0 }].reg();
        if !data.is_some_and(|data| data.dwords > 2 && self.second.writes(data)) {
            0
        } else if self.has(Hazards::SLOW_WIDE_STORE_DATA) {
            2
        } else if self.has(Hazards::WIDE_STORE_DATA) {
            1
        } else {
            0
        }
    }

    fn after_valu(self) -> u32 {
        let Pair { first, second, .. } = self;
        let is_dpp = second.inst.form == Form::Dpp;
        let writes_vcc = first.writes(Reg::vcc(2));
        let writes_exec = first.opcode.has(Flags::WRITES_EXEC) || first.writes(Reg::exec(2));
        let reads_flag = |flag: Register| second.inst.uses.contains(&Reg::fixed(flag).into());
        match second.opcode {
            _ if writes_vcc && reads_flag(Register::VCCZ) || writes_exec && reads_flag(Register::EXECZ) => 5,
            _ if second.format().is_vector_memory() && self.feeds_sgpr() => 5,
            _ if second.format() == Format::Smem && self.has(Hazards::SMEM_READS_SGPR) && self.feeds_sgpr() => 4,
            _ if is_dpp && writes_exec => 5,
            VReadlaneB32 | VWritelaneB32 if self.feeds(1) => 4,
            VDivFmasF32 | VDivFmasF64 if writes_vcc => 4,
            VPermlane16SwapB32 | VPermlane32SwapB32 if self.overwrites_result() => 2,
            _ if is_dpp && self.feeds(0) => 2,
            _ => 0,
        }
    }

    fn after_valu_with_separate_agprs(self) -> u32 {
        match (self.first.opcode, self.second.opcode) {
            _ if !self.reads_result() => 0,
            (VAccvgprWriteB32, VAccvgprReadB32) => 3,
            (VAccvgprWriteB32, _) if self.feeds_factor() => 3,
            (VAccvgprWriteB32, _) => 1,
            (VAccvgprReadB32, _) if self.second.is_vmem_or_lds() => 2,
            (_, opcode) if opcode.has(Flags::MATRIX) || opcode == VAccvgprWriteB32 => 2,
            _ => 0,
        }
    }

    fn after_valu_with_unified_file(self) -> u32 {
        let Pair { first, second, .. } = self;
        let continues_sum = first.opcode == second.opcode && !self.feeds_factor();
        if self.has(Hazards::DOT_RESULT) && first.opcode.has(Flags::DOT) && !continues_sum && self.touches_result() {
            return 3;
        }
        let writes_partially = first.inst.modifiers.sdwa.destination != SdwaSelect::Dword
            || first.format() == Format::Vop3 && first.inst.modifiers.op_sel & OP_SEL_RESULT != 0;
        let leaves_transcendental_unit =
            first.opcode.has(Flags::TRANSCENDENTAL) && !second.opcode.has(Flags::TRANSCENDENTAL);
        match second.opcode {
            _ if !second.is_valu() || !self.reads_result() => 0,
            opcode if opcode.has(Flags::MATRIX) => 2,
            _ if self.has(Hazards::VALU_COEXECUTION) && self.feeds_sgpr() => 2,
            VReadlaneB32 | VReadfirstlaneB32 if self.has(Hazards::VALU_COEXECUTION) => 1,
            _ if self.has(Hazards::DST_SEL_FORWARDING) && writes_partially => 1,
            _ if self.has(Hazards::TRANS_FORWARDING) && leaves_transcendental_unit => 1,
            _ => 0,
        }
    }

    fn after_matrix(self) -> u32 {
        let shape = self.first.inst.physical_modifiers(self.first.opcode).matrix_shape();
        let shape = shape.expect("a matrix instruction has a shape");
        if self.has(Hazards::AGPR_MOVES) {
            self.after_matrix_with_separate_agprs(shape.passes(self.target).into())
        } else if shape.a == Element::F64 {
            self.after_f64_matrix(&shape)
        } else {
            self.after_narrow_matrix(&shape)
        }
    }

    fn after_matrix_with_separate_agprs(self, passes: u32) -> u32 {
        match self.second.opcode {
            VAccvgprReadB32 if self.reads_result() => passes + 2,
            VAccvgprWriteB32 if self.touches_result() => passes - 1,
            _ if self.overwrites_addend() => passes.saturating_sub(3),
            _ if self.accumulates_in_place() => 0,
            _ if self.accumulates() => 2,
            _ if self.reads_result() => 4,
            _ => 0,
        }
    }

    fn after_f64_matrix(self, shape: &MatrixShape) -> u32 {
        if !self.touches_result() {
            return if matches!(self.second.opcode, VFmaF64 | VFmacF64) { 2 } else { 0 };
        }
        let is_read_by_memory = self.second.is_vmem_or_lds() && self.reads_result();
        let has_long_latency = self.has(Hazards::MFMA_LONG_LATENCY);
        match shape.size {
            4 if self.accumulates() => 4,
            4 if is_read_by_memory => 9,
            4 => 6,
            _ if self.accumulates_in_place() => 0,
            _ if self.accumulates() && has_long_latency => 17,
            _ if self.accumulates() => 9,
            _ if is_read_by_memory => 18,
            _ if self.reads_result() && has_long_latency => 19,
            _ => 11,
        }
    }

    /// The rules for a matrix instruction on elements of at most 32 bits.
    fn after_narrow_matrix(self, shape: &MatrixShape) -> u32 {
        let passes = u32::from(shape.passes(self.target));
        let is_xdl = shape.is_xdl(self.target);
        let forwards_late = self.has(Hazards::MFMA_ADDEND_FORWARDING);
        if !self.touches_result() {
            if is_xdl && self.overwrites_addend() { passes - 1 } else { 0 }
        } else if self.accumulates_in_place() {
            if forwards_late && passes == 2 { 2 } else { 0 }
        } else if self.accumulates() {
            if forwards_late && is_xdl { passes + 1 } else { passes }
        } else if !is_xdl {
            passes + 2
        } else if self.has(Hazards::MFMA_LONG_LATENCY) && passes > 2 {
            passes + 4
        } else {
            passes + 3
        }
    }
}
