//! What must not follow an instruction too soon.
//!
//! Each rule pairs something that an instruction does to a register with something that a later one does to it, and
//! gives the wait states that must lie between. The numbers are those of LLVM's hazard recogniser, and
//! where Mesa's ACO asks for more, ACO's.

use wavesmith_isa::{
    Element, Family, Features, Flags, Form, Format, HardwareRegister, Opcode, Register, SdwaSelect, Semantics, Target,
};

use crate::abi::RESULT_VGPRS;
use crate::mir::{Bank, Function, Inst, Reg};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Cause {
    VectorWritesScalar,
    VectorWritesVector,
    ScalarWritesM0,
    ScalarWritesScalar,
    MemoryWritesVector,
    /// A store of more than 64 bits is still reading its data.
    WideStoreReads,
    SetsHardwareRegister,
    SetsVskip,
    TranscendentalWrites,
    WritesPart,
    DotWrites,
    WritesAccumulator,
    ReadsAccumulator,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    VectorMemoryReads,
    ScalarMemoryReads,
    /// Vector memory or LDS.
    MemoryReads,
    MemoryWrites,
    SelectsLane,
    DivideReadsVcc,
    /// DPP and the swaps.
    CrossesLanes,
    ReadsOneLane,
    /// Of `exec`, by DPP.
    DppReadsExec,
    /// Of `exec`, by the instructions that name a lane, by swaps and by matrix instructions.
    LatchesExec,
    ReadsM0,
    /// Of `m0`, by messages, thread traces and GDS instructions.
    SendsM0,
    /// Of its descriptor, by a scalar buffer load.
    ScalarBufferReads,
    /// Of `vcc` or `exec`, by an instruction that has `vccz` or `execz` as a source.
    ReadsZeroFlag,
    /// Any instruction that `vskip` would skip.
    VectorIssues,
    /// These three leave the matrix instructions out.
    VectorReads,
    OrdinaryReads,
    VectorWrites,
    DotReadsFactor,
    MatrixReads,
    MatrixReadsFactor,
    MatrixReadsAddend,
    FusesDoubles,
    TouchesHardwareRegister,
}

const GFX6: &[Family] = &[Family::Gfx6];
/// RDNA interlocks all of these.
const ALL: &[Family] = &[Family::Gfx6, Family::Gfx7, Family::Gfx8, Family::Gfx9, Family::Gfx90a, Family::Gfx940];
const AFTER_GFX6: &[Family] = &[Family::Gfx7, Family::Gfx8, Family::Gfx9, Family::Gfx90a];
const FROM_GFX8: &[Family] = &[Family::Gfx8, Family::Gfx9, Family::Gfx90a, Family::Gfx940];
/// Of this family only gfx908 has AGPRs.
const CDNA1: &[Family] = &[Family::Gfx9];
const FROM_CDNA2: &[Family] = &[Family::Gfx90a, Family::Gfx940];
const CDNA3: &[Family] = &[Family::Gfx940];

type Rule = (Cause, Effect, u8, &'static [Family]);

const RULES: [Rule; 33] = {
    use {Cause::*, Effect::*};
    [
        (VectorWritesScalar, VectorMemoryReads, 5, ALL),
        (VectorWritesScalar, ScalarMemoryReads, 4, GFX6),
        (VectorWritesScalar, SelectsLane, 4, ALL),
        (VectorWritesScalar, DivideReadsVcc, 4, ALL),
        (VectorWritesScalar, DppReadsExec, 5, FROM_GFX8),
        (VectorWritesScalar, LatchesExec, 4, FROM_GFX8),
        (VectorWritesScalar, VectorReads, 2, CDNA3),
        (VectorWritesVector, CrossesLanes, 2, FROM_GFX8),
        (VectorWritesVector, MatrixReads, 2, FROM_GFX8),
        (VectorWritesVector, ReadsOneLane, 1, CDNA3),
        (VectorWritesScalar, ReadsZeroFlag, 5, ALL),
        (MemoryWritesVector, CrossesLanes, 2, FROM_GFX8),
        (ScalarWritesM0, ReadsM0, 1, FROM_GFX8),
        (ScalarWritesM0, SendsM0, 1, ALL),
        (ScalarWritesScalar, ScalarBufferReads, 4, GFX6),
        (SetsVskip, VectorIssues, 2, ALL),
        (WideStoreReads, VectorWrites, 1, AFTER_GFX6),
        (WideStoreReads, VectorWrites, 2, CDNA3),
        (WideStoreReads, MatrixReadsAddend, 2, FROM_CDNA2),
        (SetsHardwareRegister, TouchesHardwareRegister, 2, ALL),
        (TranscendentalWrites, OrdinaryReads, 1, CDNA3),
        (WritesPart, VectorReads, 1, CDNA3),
        (WritesPart, VectorWrites, 1, CDNA3),
        (DotWrites, VectorReads, 3, FROM_CDNA2),
        (DotWrites, VectorWrites, 3, FROM_CDNA2),
        (DotWrites, DotReadsFactor, 3, FROM_CDNA2),
        (DotWrites, MatrixReads, 3, FROM_CDNA2),
        (DotWrites, MemoryReads, 3, FROM_CDNA2),
        (DotWrites, MemoryWrites, 3, FROM_CDNA2),
        (WritesAccumulator, MatrixReadsFactor, 3, CDNA1),
        (WritesAccumulator, VectorReads, 3, CDNA1),
        (WritesAccumulator, MatrixReadsAddend, 1, CDNA1),
        (ReadsAccumulator, MemoryReads, 2, CDNA1),
    ]
};

/// Stands for every hardware register in a rule, and for effects that touch no register.
const NO_REGISTER: Reg = Reg::M0;
const ALL_VGPRS: [Reg; 2] = [Reg::vgpr(0, 128), Reg::vgpr(128, 128)];

/// An effect that must not yet happen to a register.
#[derive(Clone, Copy, PartialEq)]
pub struct Bar {
    pub effect: Effect,
    pub reg: Reg,
    pub states: u8,
    /// This instruction may go on adding to just that register.
    pub accumulating: Option<Opcode>,
}

/// The rules that can matter to one function.
pub struct Rules {
    target: Target,
    /// By cause.
    rules: [Vec<Rule>; Cause::ReadsAccumulator as usize + 1],
}

impl Rules {
    pub fn of(function: &Function) -> Rules {
        let (mut flags, mut crosses_lanes, mut reads_one_lane) = (Flags::empty(), false, false);
        for inst in function.insts().chain(function.assemblies.values().flat_map(|each| &each.insts)) {
            flags |= inst.flags();
            crosses_lanes |= inst.form == Form::Dpp || inst.flags().contains(Flags::SWAPS);
            reads_one_lane |= inst.is(Opcode::VReadlaneB32) || inst.is(Opcode::VReadfirstlaneB32);
        }
        // Every vector instruction is a cause of these, and most functions have none of the effects.
        let may_happen = |rule: &Rule| match (rule.0, rule.1) {
            (_, Effect::CrossesLanes | Effect::DppReadsExec) => crosses_lanes,
            (_, Effect::ReadsOneLane) => reads_one_lane,
            // Only inline assembly has these.
            (_, Effect::ScalarBufferReads | Effect::ReadsZeroFlag) => !function.assemblies.is_empty(),
            (_, Effect::LatchesExec) => flags.contains(Flags::WRITES_EXEC) && function.target.has(Features::AGPRS),
            (_, Effect::MatrixReads) => flags.contains(Flags::MATRIX) || has_separate_agprs(&function.target),
            _ => true,
        };
        let applies = |rule: &Rule| rule.3.contains(&function.target.family()) && may_happen(rule);
        let mut rules = Rules { target: function.target, rules: Default::default() };
        RULES.into_iter().filter(applies).for_each(|rule| rules.rules[rule.0 as usize].push(rule));
        rules
    }

    /// Reports what may not happen for a while after the instruction.
    pub fn bars(&self, inst: &Inst, opcode: Opcode, report: &mut impl FnMut(Bar)) {
        if opcode.has(Flags::MATRIX) {
            return self.matrix_bars(inst, opcode, report);
        }
        causes(inst, opcode, |cause, reg| {
            for &(_, effect, states, _) in &self.rules[cause as usize] {
                let accumulates = cause == Cause::DotWrites && effect != Effect::DotReadsFactor;
                report(Bar { effect, reg, states, accumulating: accumulates.then_some(opcode) });
            }
        });
        if has_separate_agprs(&self.target) && matches!(opcode, Opcode::VAccvgprReadB32 | Opcode::VAccvgprWriteB32) {
            hide_earlier_write(report);
        }
    }

    fn matrix_bars(&self, inst: &Inst, opcode: Opcode, report: &mut impl FnMut(Bar)) {
        use Effect::*;
        let (Some(shape), Some(result)) = (inst.physical_modifiers(opcode).matrix_shape(), inst.defs[0].reg()) else {
            return;
        };
        let (passes, target) = (shape.passes(&self.target), &self.target);
        // Code for a generic target runs on the newest of its family too.
        let is_newest = target.has(Features::MFMA_CDNA4) || target.processor.generic_version > 0;
        let is_double = shape.a == Element::F64;
        // Until the result is there for: arithmetic, memory, a factor, part of an addend, the same addend.
        let [arithmetic, memory, factor, overlapping, same] = match (is_double, shape.size) {
            _ if has_separate_agprs(target) => [passes + 2, 0, 4, 2, 0],
            (true, 4) => [6, 9, 6, 4, 4],
            (true, _) if is_newest => [19, 19, 19, 17, 0],
            (true, _) => [11, 18, 11, 9, 0],
            (false, _) => {
                let is_xdl = shape.is_xdl(target);
                let ready = passes + 2 + u8::from(is_xdl) + u8::from(is_xdl && is_newest && passes > 2);
                let same = if passes == 2 && target.family() == Family::Gfx940 { 2 } else { 0 };
                [ready, ready, ready, passes + 1 + u8::from(is_newest), same]
            }
        };
        let mut bar = |effect, reg, states, accumulating| {
            if states > 0 {
                report(Bar { effect, reg, states, accumulating });
            }
        };
        for (effect, states) in [(VectorReads, arithmetic), (VectorWrites, arithmetic), (MemoryReads, memory)] {
            bar(effect, result, states, None);
        }
        for (effect, states) in [(MemoryWrites, memory), (MatrixReadsFactor, factor), (MatrixReadsAddend, same)] {
            bar(effect, result, states, None);
        }
        bar(MatrixReadsAddend, result, overlapping, Some(opcode));
        if let Some(addend) = inst.uses[2].reg().filter(|&addend| addend != result) {
            [VectorWrites, MemoryWrites].into_iter().for_each(|effect| bar(effect, addend, passes - 1, None));
        }
        if is_double {
            bar(FusesDoubles, NO_REGISTER, 2, None);
            hide_earlier_write(report);
        }
    }

    /// How long the instruction must wait.
    pub fn wait_states(&self, inst: &Inst, opcode: Opcode, bars: &[Bar]) -> u8 {
        let mut needed = 0;
        let barred = bars.iter().fold(0u32, |barred, bar| barred | 1 << bar.effect as u32);
        effects(inst, opcode, &self.target, barred, |effect, reg| {
            let applies = |bar: &&Bar| {
                bar.effect == effect && bar.reg.overlaps(reg) && (bar.accumulating, bar.reg) != (Some(opcode), reg)
            };
            needed = bars.iter().filter(applies).map(|bar| bar.states).fold(needed, u8::max);
        });
        needed
    }
}

fn has_separate_agprs(target: &Target) -> bool {
    target.has(Features::AGPRS) && !target.has(Features::UNIFIED_REGISTER_FILE)
}

/// Some instructions keep a memory instruction from seeing that the one before them wrote its register.
fn hide_earlier_write(report: &mut impl FnMut(Bar)) {
    ALL_VGPRS
        .into_iter()
        .for_each(|reg| report(Bar { effect: Effect::MemoryReads, reg, states: 1, accumulating: None }));
}

fn causes(inst: &Inst, opcode: Opcode, mut report: impl FnMut(Cause, Reg)) {
    let format = opcode.format();
    if format.is_vector_alu() {
        let writes_part = inst.modifiers.sdwa.destination != SdwaSelect::Dword
            || format == Format::Vop3 && inst.modifiers.op_sel & 8 != 0
            || opcode.has(Flags::DESTINATION_SEL | Flags::BYTE_SEL)
            || opcode.has(Flags::MIX) && opcode.has(Flags::READS_DESTINATION)
            || format == Format::Vop3
                && matches!(opcode.semantics(), Semantics::Convert(conversion) if conversion.is_scaled);
        let special = match opcode {
            _ if writes_part => Some(Cause::WritesPart),
            _ if opcode.has(Flags::TRANSCENDENTAL) => Some(Cause::TranscendentalWrites),
            _ if opcode.has(Flags::DOT) => Some(Cause::DotWrites),
            Opcode::VAccvgprWriteB32 => Some(Cause::WritesAccumulator),
            Opcode::VAccvgprReadB32 => Some(Cause::ReadsAccumulator),
            _ => None,
        };
        for reg in inst.def_registers().chain(opcode.has(Flags::WRITES_EXEC).then_some(Reg::exec(2))) {
            report(if reg.bank == Bank::Scalar { Cause::VectorWritesScalar } else { Cause::VectorWritesVector }, reg);
            special.into_iter().for_each(|cause| report(cause, reg));
        }
    } else if format.is_vector_memory() || format == Format::Ds {
        inst.def_registers().for_each(|reg| report(Cause::MemoryWritesVector, reg));
        if format != Format::Ds && opcode.has(Flags::STORE | Flags::ATOMIC) {
            let data = inst.uses[usize::from(matches!(format, Format::Flat | Format::Global | Format::Scratch))];
            data.reg().filter(|data| data.dwords > 2).into_iter().for_each(|data| report(Cause::WideStoreReads, data));
        }
    } else if matches!(opcode, Opcode::SSetregB32 | Opcode::SSetregImm32B32) {
        report(Cause::SetsHardwareRegister, NO_REGISTER);
        if HardwareRegister::Mode.is_bit_named_by(HardwareRegister::VSKIP, inst.modifiers.immediate) {
            report(Cause::SetsVskip, NO_REGISTER);
        }
    } else if opcode == Opcode::SSwappcB64 {
        // The callee cannot know what will read its results.
        report(Cause::VectorWritesVector, Reg::vgpr(0, RESULT_VGPRS as u8));
    } else if inst.defs[0] == Reg::M0.into() || opcode.has(Flags::WRITES_M0) {
        report(Cause::ScalarWritesM0, Reg::M0);
    } else if format.is_scalar_alu() {
        inst.def_registers().for_each(|reg| report(Cause::ScalarWritesScalar, reg));
    }
}

/// Need not report those whose bit in `wanted` is clear.
fn effects(inst: &Inst, opcode: Opcode, target: &Target, wanted: u32, mut report: impl FnMut(Effect, Reg)) {
    let (format, exec) = (opcode.format(), Reg::exec(2));
    macro_rules! each {
        ($effect:expr, $registers:expr $(,)?) => {
            if wanted & 1 << $effect as u32 != 0 {
                $registers.for_each(|reg| report($effect, reg));
            }
        };
    }
    let operands = |range: std::ops::Range<usize>| inst.uses[range].iter().filter_map(|operand| operand.reg());
    let read = || {
        let vcc = opcode.has(Flags::READS_VCC).then_some(Reg::vcc(2));
        inst.use_registers().chain(inst.def_registers().filter(|_| inst.write_access().reads())).chain(vcc)
    };
    if opcode.has(Flags::MATRIX) {
        each!(Effect::MatrixReads, read());
        // A result that is written over data still being stored counts as an addend too.
        each!(Effect::MatrixReadsAddend, inst.def_registers().chain(operands(2..3)));
        each!(
            Effect::MatrixReadsFactor,
            operands(0..if opcode.is_sparse_matrix() { 3 } else { 2 }).chain(operands(3..5)),
        );
        each!(Effect::LatchesExec, [exec].into_iter());
    } else if format.is_vector_alu() {
        each!(Effect::VectorWrites, inst.def_registers());
        each!(Effect::VectorReads, read());
        each!(Effect::OrdinaryReads, read().filter(|_| !opcode.has(Flags::TRANSCENDENTAL)));
        each!(Effect::DotReadsFactor, operands(0..if opcode.has(Flags::DOT) { 2 } else { 0 }));
    } else if format.is_vector_memory() || format == Format::Ds {
        each!(Effect::VectorMemoryReads, inst.use_registers().chain([exec]).filter(|_| format != Format::Ds));
        each!(Effect::MemoryReads, read());
        each!(Effect::MemoryWrites, inst.def_registers());
    } else if format == Format::Smem {
        each!(Effect::ScalarMemoryReads, inst.use_registers());
        each!(Effect::ScalarBufferReads, operands(0..1).filter(|base| base.dwords == 4));
    }
    if inst.form == Form::Dpp || opcode.has(Flags::SWAPS) && opcode != Opcode::VSwapB32 {
        each!(Effect::CrossesLanes, inst.use_registers().chain(inst.def_registers()));
        each!(Effect::DppReadsExec, [exec].into_iter());
    }
    each!(Effect::ReadsM0, opcode.has(Flags::READS_M0).then_some(Reg::M0).into_iter());
    let sends = inst.modifiers.gds || matches!(opcode, Opcode::SSendmsg | Opcode::SSendmsghalt | Opcode::STtracedata);
    each!(Effect::SendsM0, sends.then_some(Reg::M0).into_iter());
    let zero_flags = [(Register::VCCZ, Reg::vcc(2)), (Register::EXECZ, exec)].into_iter();
    each!(
        Effect::ReadsZeroFlag,
        zero_flags.filter(|row| inst.uses.contains(&Reg::fixed(row.0).into())).map(|row| row.1)
    );
    each!(Effect::VectorIssues, (!format.is_scalar_alu() && format != Format::Smem).then_some(NO_REGISTER).into_iter());
    match opcode {
        Opcode::VReadlaneB32 | Opcode::VWritelaneB32 | Opcode::VReadfirstlaneB32 => {
            each!(Effect::SelectsLane, operands(1..2));
            each!(Effect::ReadsOneLane, operands(0..1));
            report(Effect::LatchesExec, exec);
        }
        Opcode::VAccvgprWriteB32 if has_separate_agprs(target) => {
            each!(Effect::MatrixReads, operands(0..1));
            report(Effect::LatchesExec, exec);
        }
        Opcode::VDivFmasF32 | Opcode::VDivFmasF64 => report(Effect::DivideReadsVcc, Reg::vcc(2)),
        Opcode::VFmaF64 | Opcode::VFmacF64 => report(Effect::FusesDoubles, NO_REGISTER),
        Opcode::SGetregB32 | Opcode::SSetregB32 | Opcode::SSetregImm32B32 => {
            report(Effect::TouchesHardwareRegister, NO_REGISTER);
        }
        _ => {}
    }
}
