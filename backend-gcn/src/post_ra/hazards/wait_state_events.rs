//! Classifies instructions for the table of wait states.
//!
//! A hazard lies between two instructions that touch the same register. What the first does to it is the [`Cause`], and
//! what the second does is the [`Trigger`].

use std::ops::Range;

use wavesmith_isa::{
    Flags, Form, Format, HardwareRegister, Hazards, OP_SEL_RESULT, Opcode, Register, SdwaSelect, Semantics, Target,
};

use crate::abi::RESULT_VGPRS;
use crate::mir::{Bank, Inst, MemoryOperand, Reg};

/// The register of the causes and triggers that concern no register. Any would do, as long as both name the same.
pub const NO_REGISTER: Reg = Reg::M0;

/// What the first instruction of a hazard does to a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    ValuWritesSgpr,
    /// The VALU writes a VGPR or an AGPR.
    ValuWritesVgpr,
    SaluWritesM0,
    SaluWritesSgpr,
    /// Vector memory or LDS loads into the register.
    MemoryWritesVgpr,
    /// A store of more than 64 bits has the register as its data.
    WideStoreReads,
    /// `s_setreg` writes any hardware register.
    SetsHardwareRegister,
    /// `s_setreg` writes the mode bit `vskip`.
    SetsVskip,
    TranscendentalWrites,
    /// The VALU writes only a half or a byte of the register.
    PartialWrite,
    /// A dot product writes the register.
    DotWrites,
    /// `v_accvgpr_write_b32` writes the AGPR.
    AccvgprWrite,
    /// `v_accvgpr_read_b32` writes the VGPR.
    AccvgprRead,
}

impl Cause {
    pub const COUNT: usize = Cause::AccvgprRead as usize + 1;
}

/// What the second instruction of a hazard does to a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trigger {
    /// Vector memory reads the register, or obeys it if it is `exec`.
    VmemReads,
    SmemReads,
    /// A scalar buffer load has the register as its resource.
    SmemReadsResource,
    /// Vector memory or LDS reads the register.
    MemoryReads,
    /// Vector memory or LDS loads into the register.
    MemoryWrites,
    /// `v_readlane_b32` or `v_writelane_b32` takes the lane's number from the register.
    SelectsLane,
    /// `v_readlane_b32` or `v_readfirstlane_b32` reads a lane of the register.
    ReadsOneLane,
    /// `v_div_fmas_*` reads VCC.
    DivFmasReadsVcc,
    /// A DPP instruction or a `v_permlane*_swap` reads or writes the register.
    CrossesLanes,
    /// A DPP instruction or a `v_permlane*_swap` obeys `exec`.
    DppReadsExec,
    /// A matrix instruction, or one that names a lane, issues. These need `exec` to be settled, though they ignore it.
    NeedsSettledExec,
    /// An instruction reads `m0` implicitly.
    ReadsM0,
    /// A message, a thread trace or a GDS instruction reads `m0`.
    SendsM0,
    /// An instruction has `vccz` or `execz` as a source. The register is VCC or `exec`.
    ReadsZeroFlag,
    /// Any instruction issues that `vskip` would skip.
    VectorIssues,
    /// A VALU instruction other than a matrix instruction reads the register.
    ValuReads,
    /// A VALU instruction that is neither a matrix nor a transcendental instruction reads the register.
    NonTranscendentalReads,
    /// A VALU instruction other than a matrix instruction writes the register.
    ValuWrites,
    /// A dot product has the register as one of its two factors.
    DotReadsFactor,
    /// A matrix instruction has the register as any source.
    MatrixReads,
    /// A matrix instruction has the register as any source but its addend C.
    MatrixReadsFactor,
    /// A matrix instruction has the register as its addend C or as its result.
    MatrixAccumulates,
    /// `v_fma_f64` or `v_fmac_f64` issues.
    FmaF64Issues,
    /// `s_getreg` or `s_setreg` accesses any hardware register.
    AccessesHardwareRegister,
}

/// A set of [`Trigger`]s.
#[derive(Clone, Copy, Default)]
pub struct TriggerSet(u32);

impl TriggerSet {
    pub fn with(self, trigger: Trigger) -> TriggerSet {
        TriggerSet(self.0 | 1 << trigger as u32)
    }

    fn contains(self, trigger: Trigger) -> bool {
        self.0 >> trigger as u32 & 1 == 1
    }
}

/// Whether a VALU instruction writes only a half or a byte of its result's register.
fn writes_partially(inst: &Inst, opcode: Opcode) -> bool {
    let is_scaled_conversion = || matches!(opcode.semantics(), Semantics::Convert(conversion) if conversion.is_scaled);
    inst.modifiers.sdwa.destination != SdwaSelect::Dword
        || opcode.has(Flags::DESTINATION_SEL | Flags::BYTE_SEL)
        || opcode.has(Flags::MIX) && opcode.has(Flags::READS_DESTINATION)
        || opcode.format() == Format::Vop3 && (inst.modifiers.op_sel & OP_SEL_RESULT != 0 || is_scaled_conversion())
}

/// The cause that a VALU instruction's results have besides being written by the VALU.
fn special_valu_cause(inst: &Inst, opcode: Opcode) -> Option<Cause> {
    match opcode {
        _ if writes_partially(inst, opcode) => Some(Cause::PartialWrite),
        _ if opcode.has(Flags::TRANSCENDENTAL) => Some(Cause::TranscendentalWrites),
        _ if opcode.has(Flags::DOT) => Some(Cause::DotWrites),
        Opcode::VAccvgprWriteB32 => Some(Cause::AccvgprWrite),
        Opcode::VAccvgprReadB32 => Some(Cause::AccvgprRead),
        _ => None,
    }
}

/// Visits each cause that an instruction other than a matrix instruction has, with its register.
pub fn visit_causes(inst: &Inst, opcode: Opcode, mut visit: impl FnMut(Cause, Reg)) {
    let format = opcode.format();
    if format.is_vector_alu() {
        let special = special_valu_cause(inst, opcode);
        for reg in inst.def_registers().chain(opcode.has(Flags::WRITES_EXEC).then_some(Reg::exec(2))) {
            visit(if reg.bank == Bank::Scalar { Cause::ValuWritesSgpr } else { Cause::ValuWritesVgpr }, reg);
            if let Some(cause) = special {
                visit(cause, reg);
            }
        }
    } else if format.is_vector_memory() || format == Format::Ds {
        for reg in inst.def_registers() {
            visit(Cause::MemoryWritesVgpr, reg);
        }
        if format != Format::Ds
            && opcode.has(Flags::STORE | Flags::ATOMIC)
            && let Some(data) = inst.memory_operand(MemoryOperand::Data).reg().filter(|data| data.dwords > 2)
        {
            visit(Cause::WideStoreReads, data);
        }
    } else if matches!(opcode, Opcode::SSetregB32 | Opcode::SSetregImm32B32) {
        visit(Cause::SetsHardwareRegister, NO_REGISTER);
        if HardwareRegister::Mode.is_bit_named_by(HardwareRegister::VSKIP, inst.modifiers.immediate) {
            visit(Cause::SetsVskip, NO_REGISTER);
        }
    } else if opcode == Opcode::SSwappcB64 {
        // The callee cannot know what will read its results, so they count as just written.
        visit(Cause::ValuWritesVgpr, Reg::vgpr(0, RESULT_VGPRS as u8));
    } else if inst.defs[0] == Reg::M0.into() || opcode.has(Flags::WRITES_M0) {
        visit(Cause::SaluWritesM0, Reg::M0);
    } else if format.is_scalar_alu() {
        for reg in inst.def_registers() {
            visit(Cause::SaluWritesSgpr, reg);
        }
    }
}

/// Visits each of the `wanted` triggers that the instruction has, with its register.
pub fn visit_triggers(
    inst: &Inst,
    opcode: Opcode,
    target: &Target,
    wanted: TriggerSet,
    mut visit: impl FnMut(Trigger, Reg),
) {
    // This is a macro so that the registers of an unwanted trigger are never computed.
    macro_rules! report {
        ($trigger:ident, $registers:expr) => {
            if wanted.contains(Trigger::$trigger) {
                for reg in $registers {
                    visit(Trigger::$trigger, reg);
                }
            }
        };
    }
    let format = opcode.format();
    let (exec, vcc) = (Reg::exec(2), Reg::vcc(2));
    let uses_at = |positions: Range<usize>| inst.uses[positions].iter().filter_map(|operand| operand.reg());
    let all_reads = || {
        let tied_results = inst.def_registers().filter(|_| inst.write_access().reads());
        inst.use_registers().chain(tied_results).chain(opcode.has(Flags::READS_VCC).then_some(vcc))
    };

    if opcode.has(Flags::MATRIX) {
        report!(MatrixReads, all_reads());
        report!(MatrixAccumulates, inst.def_registers().chain(uses_at(2..3)));
        // The third source of a sparse product is its indices. The fourth and fifth sources are scales.
        let factor_count = if opcode.is_sparse_matrix() { 3 } else { 2 };
        report!(MatrixReadsFactor, uses_at(0..factor_count).chain(uses_at(3..5)));
        report!(NeedsSettledExec, [exec]);
    } else if format.is_vector_alu() {
        report!(ValuWrites, inst.def_registers());
        report!(ValuReads, all_reads());
        if !opcode.has(Flags::TRANSCENDENTAL) {
            report!(NonTranscendentalReads, all_reads());
        }
        if opcode.has(Flags::DOT) {
            report!(DotReadsFactor, uses_at(0..2));
        }
    } else if format.is_vector_memory() || format == Format::Ds {
        if format != Format::Ds {
            report!(VmemReads, inst.use_registers().chain([exec]));
        }
        report!(MemoryReads, all_reads());
        report!(MemoryWrites, inst.def_registers());
    } else if format == Format::Smem {
        report!(SmemReads, inst.use_registers());
        // A base of four dwords is a buffer resource, and one of two is an address.
        report!(SmemReadsResource, uses_at(0..1).filter(|base| base.dwords == 4));
    }

    if inst.form == Form::Dpp || opcode.has(Flags::SWAPS) && opcode != Opcode::VSwapB32 {
        report!(CrossesLanes, inst.use_registers().chain(inst.def_registers()));
        report!(DppReadsExec, [exec]);
    }
    if opcode.has(Flags::READS_M0) {
        report!(ReadsM0, [Reg::M0]);
    }
    if inst.modifiers.gds || matches!(opcode, Opcode::SSendmsg | Opcode::SSendmsghalt | Opcode::STtracedata) {
        report!(SendsM0, [Reg::M0]);
    }
    let reads = |flag: Register| inst.uses.contains(&Reg::fixed(flag).into());
    report!(
        ReadsZeroFlag,
        reads(Register::VCCZ).then_some(vcc).into_iter().chain(reads(Register::EXECZ).then_some(exec))
    );
    if !format.is_scalar_alu() && format != Format::Smem {
        report!(VectorIssues, [NO_REGISTER]);
    }

    match opcode {
        Opcode::VReadlaneB32 | Opcode::VWritelaneB32 | Opcode::VReadfirstlaneB32 => {
            report!(ReadsOneLane, uses_at(0..1));
            report!(SelectsLane, uses_at(1..2));
            report!(NeedsSettledExec, [exec]);
        }
        // With a separate file of AGPRs, this move goes through the matrix unit.
        Opcode::VAccvgprWriteB32 if target.has_hazard(Hazards::AGPR_MOVES) => {
            report!(MatrixReads, uses_at(0..1));
            report!(NeedsSettledExec, [exec]);
        }
        Opcode::VDivFmasF32 | Opcode::VDivFmasF64 => report!(DivFmasReadsVcc, [vcc]),
        Opcode::VFmaF64 | Opcode::VFmacF64 => report!(FmaF64Issues, [NO_REGISTER]),
        Opcode::SGetregB32 | Opcode::SSetregB32 | Opcode::SSetregImm32B32 => {
            report!(AccessesHardwareRegister, [NO_REGISTER]);
        }
        _ => {}
    }
}
