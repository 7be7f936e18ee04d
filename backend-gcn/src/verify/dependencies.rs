//! RDNA's hazards, each as a small automaton that starts at the instruction which causes it.

use wavesmith_isa::Opcode::{self, *};
use wavesmith_isa::{
    Dependencies, Family, Flags, Format, Generation, Hazards, Register, Target, ValueType, WaitCounts,
};

use super::timing::{Issued, Verdict, overlap};
use crate::mir::{Bank, Purpose, Reg};

#[derive(Clone, Copy)]
pub(super) enum Hazard {
    /// gfx10.1
    VectorMemorySource,
    ScalarMemorySource,
    MemoryAcrossBranch,
    /// gfx11
    TranscendentalResult,
    PartialForwarding,
    /// One dword of it.
    MaskSource(Reg),
    /// A mask that the instruction reads and writes.
    MaskResult(Reg),
    /// gfx12
    ScalarResult,
    MatrixResult,
}

fn is_vector_alu(issued: Issued) -> bool {
    issued.opcode.format().is_vector_alu()
}

fn is_scalar_alu(issued: Issued) -> bool {
    issued.opcode.format().is_scalar_alu()
}

fn is_vector_access(issued: Issued) -> bool {
    issued.opcode.format().is_vector_memory() || issued.opcode.format() == Format::Ds
}

/// For an access to LDS or vector memory, whether it counts as LDS. A load into LDS does, and a flat access does not.
fn memory_kind(issued: Issued) -> Option<bool> {
    is_vector_access(issued).then(|| issued.opcode.format() == Format::Ds || issued.opcode.has(Flags::TO_LDS))
}

fn sources(issued: Issued) -> impl Iterator<Item = Reg> {
    let own = issued.inst.def_registers().filter(move |_| issued.inst.write_access().reads());
    issued.inst.use_registers().chain(own).chain(issued.opcode.has(Flags::READS_VCC).then_some(Reg::vcc(2)))
}

fn masks(issued: Issued) -> impl Iterator<Item = Reg> {
    let operands = issued.opcode.info().uses.iter().zip(issued.inst.uses);
    let explicit =
        operands.filter(|(info, _)| info.value_type == ValueType::LaneMask).filter_map(|(_, mask)| mask.reg());
    explicit.chain(issued.opcode.has(Flags::READS_VCC).then_some(Reg::vcc(2))).filter(|reg| reg.is_allocatable())
}

fn pairs_of(registers: impl Iterator<Item = Reg>) -> u64 {
    let units = registers.flat_map(Reg::units).filter(|&unit| unit < Register::VCC.end().into());
    units.fold(0, |pairs, unit| pairs | 1 << (unit / 2))
}

/// The pairs of SGPRs whose writes are slow from this instruction on.
pub(super) fn pairs_read(target: &Target, issued: Issued) -> u64 {
    match issued.opcode {
        _ if target.generation() < Generation::Gfx12 => 0,
        SSwappcB64 => u64::MAX,
        _ if is_vector_alu(issued) => pairs_of(sources(issued)),
        _ => 0,
    }
}

pub(super) fn started_by(target: &Target, first: Issued, slow_pairs: u64) -> impl Iterator<Item = Hazard> {
    let is_first_generation = target.family() == Family::Gfx10;
    let is_two_passes = target.generation() == Generation::Gfx11 && target.wave_size() == 64 && is_vector_alu(first);
    let is_arithmetic = is_vector_alu(first) || is_scalar_alu(first) && first.opcode != SSwappcB64;
    let hazards = [
        (Hazard::VectorMemorySource, is_first_generation && is_vector_access(first)),
        (Hazard::ScalarMemorySource, is_first_generation && first.opcode.format() == Format::Smem),
        (Hazard::MemoryAcrossBranch, is_first_generation && memory_kind(first).is_some()),
        (
            Hazard::TranscendentalResult,
            target.has_hazard(Hazards::VALU_TRANS_USE) && first.opcode.has(Flags::TRANSCENDENTAL),
        ),
        (Hazard::PartialForwarding, is_two_passes && first.inst.def_registers().any(|reg| reg.bank == Bank::Vector)),
        (Hazard::ScalarResult, is_arithmetic && pairs_of(first.inst.def_registers()) & slow_pairs != 0),
        (Hazard::MatrixResult, first.opcode.has(Flags::WAVE_MATRIX)),
    ];
    let of_mask = move |mask: Reg| {
        let is_written = overlap([mask].into_iter(), first.inst.def_registers());
        [Hazard::MaskSource(mask)].into_iter().chain(is_written.then_some(Hazard::MaskResult(mask)))
    };
    let of_masks = masks(first).filter(move |_| is_two_passes).flat_map(Reg::each_dword).flat_map(of_mask);
    hazards.into_iter().filter(|row| row.1).map(|row| row.0).chain(of_masks)
}

fn awaits(issued: Issued, dependency: Dependencies) -> bool {
    issued.opcode == SWaitcntDepctr && issued.inst.modifiers.immediate & dependency.bits() == 0
}

fn leaves(opcode: Opcode) -> bool {
    matches!(opcode, SSwappcB64 | SSetpcB64)
}

/// What must be waited for after a write of this register.
fn dependency_of(is_by_vector_unit: bool, reg: Reg) -> Dependencies {
    match (is_by_vector_unit, reg.overlaps(Reg::vcc(2))) {
        (false, _) => Dependencies::SCALAR_WRITES,
        (true, true) => Dependencies::VECTOR_WRITES_OF_VCC,
        (true, false) => Dependencies::VECTOR_WRITES_OF_SGPRS,
    }
}

/// What becomes of a slow write of `written` at the next instruction.
fn check_slow_write(is_by_vector_unit: bool, written: Reg, next: Issued, state: u32) -> Verdict {
    let is_read = sources(next).any(|reg| reg.overlaps(written));
    match next.opcode {
        _ if awaits(next, dependency_of(is_by_vector_unit, written)) => Verdict::Landed,
        opcode if leaves(opcode) => Verdict::Fault("leaves the function without waiting for the SGPRs after"),
        _ if is_read && is_by_vector_unit && is_scalar_alu(next) => Verdict::Landed,
        _ if is_read && (is_vector_alu(next) || is_scalar_alu(next)) => Verdict::Fault("reads an SGPR too soon after"),
        _ => Verdict::InFlight(state),
    }
}

impl Hazard {
    /// `state` starts at zero.
    pub(super) fn check(self, first: Issued, next: Issued, state: u32) -> Verdict {
        let (opcode, immediate) = (next.opcode, next.inst.modifiers.immediate);
        let overwrites = |registers: &mut dyn Iterator<Item = Reg>| overlap(registers, next.inst.def_registers());
        let reads_result = is_vector_alu(next) && overlap(first.inst.def_registers(), sources(next));
        let empties_pipeline =
            is_vector_access(next) || awaits(next, Dependencies::VECTOR_WRITES_OF_VGPRS) || leaves(opcode);
        let counts = WaitCounts::unpack(immediate, Generation::Gfx10);
        match self {
            Hazard::VectorMemorySource => match opcode {
                _ if is_vector_alu(next) || awaits(next, Dependencies::VECTOR_MEMORY_READS) => Verdict::Landed,
                SWaitcnt if counts == WaitCounts::ZERO => Verdict::Landed,
                _ if !is_vector_access(next) && overwrites(&mut first.inst.use_registers().chain([Reg::exec(1)])) => {
                    Verdict::Fault("overwrites an SGPR too soon after")
                }
                SSwappcB64 => Verdict::Landed,
                _ => Verdict::InFlight(0),
            },
            Hazard::ScalarMemorySource => match opcode {
                SWaitcnt if counts.lgkm == 0 => Verdict::Landed,
                _ if is_scalar_alu(next) && opcode.format() != Format::Sopp && opcode != SWaitcntVscnt => {
                    Verdict::Landed
                }
                _ if is_vector_alu(next) && overwrites(&mut first.inst.use_registers()) => {
                    Verdict::Fault("overwrites the address of")
                }
                _ => Verdict::InFlight(0),
            },
            // The state is whether a branch has passed.
            Hazard::MemoryAcrossBranch => match memory_kind(next) {
                Some(kind) if Some(kind) != memory_kind(first) && state == 1 => {
                    Verdict::Fault("needs a wait for stores, across a branch from")
                }
                Some(_) => Verdict::Landed,
                None if opcode == SWaitcntVscnt && immediate == 0 || leaves(opcode) => Verdict::Landed,
                None => Verdict::InFlight(state | u32::from(opcode.has(Flags::BRANCH))),
            },
            // The state counts vector instructions, and in eights the transcendental ones.
            Hazard::TranscendentalResult => match () {
                _ if state % 8 > 5 || state / 8 > 1 || empties_pipeline => Verdict::Landed,
                _ if reads_result => Verdict::Fault("reads too soon the result of"),
                _ => {
                    let counts = is_vector_alu(next) && next.inst.purpose != Purpose::Paired;
                    Verdict::InFlight(state + u32::from(counts) + 8 * u32::from(opcode.has(Flags::TRANSCENDENTAL)))
                }
            },
            Hazard::PartialForwarding if empties_pipeline => Verdict::Landed,
            Hazard::PartialForwarding => check_forwarding(first, next, state),
            // The state is 1 after the scalar unit's write of the mask, and 2 after the vector unit's.
            Hazard::MaskSource(mask) => match state {
                0 if opcode == SSwappcB64 => Verdict::Landed,
                0 if overwrites(&mut [mask].into_iter()) && opcode.format() == Format::Smem => Verdict::Landed,
                0 if overwrites(&mut [mask].into_iter()) => Verdict::InFlight(1 + u32::from(is_vector_alu(next))),
                0 => Verdict::InFlight(0),
                state => check_slow_write(state == 2, mask, next, state),
            },
            Hazard::MaskResult(mask) => check_slow_write(true, mask, next, state),
            Hazard::ScalarResult
                if matches!(opcode.format(), Format::Smem | Format::Mubuf | Format::Mtbuf | Format::Mimg) =>
            {
                Verdict::Landed
            }
            Hazard::ScalarResult => {
                let written =
                    first.inst.def_registers().find(|reg| reg.bank == Bank::Scalar).expect("it writes an SGPR");
                check_slow_write(is_vector_alu(first), written, next, 0)
            }
            Hazard::MatrixResult => match () {
                _ if opcode.has(Flags::WAVE_MATRIX)
                    && overlap(first.inst.def_registers(), next.inst.use_registers().take(2)) =>
                {
                    Verdict::Fault("multiplies too soon by the result of")
                }
                _ if is_vector_alu(next) || leaves(opcode) => Verdict::Landed,
                _ => Verdict::InFlight(0),
            },
        }
    }
}

/// `first` gives one source, `exec` changes, and within two vector instructions in all another gives a second source.
/// The state has the count of vector instructions in its low four bits, then whether `exec` has changed, then for each of the
/// three instructions that can give the second source, one more than its VGPR.
fn check_forwarding(first: Issued, next: Issued, state: u32) -> Verdict {
    const EXEC_CHANGED: u32 = 1 << 4;
    let (passed, vgprs) = (state & 15, [5, 14, 23].map(|shift| state >> shift & 511));
    if !is_vector_alu(next) {
        return Verdict::InFlight(if next.inst.writes_exec() && passed <= 2 { state | EXEC_CHANGED } else { state });
    }
    let is_read = |vgpr: u32| sources(next).any(|reg| reg.overlaps(Reg::vgpr(vgpr, 1)));
    let reads_second =
        (0..).zip(vgprs).any(|(place, vgpr): (u32, u32)| vgpr > 0 && passed <= place + 5 && is_read(vgpr - 1));
    // Only VGPRs are forwarded, so a carry in an SGPR neither meets the hazard nor ends it.
    let first_results = || first.inst.def_registers().filter(|reg| reg.bank == Bank::Vector);
    if reads_second && overlap(first_results(), sources(next)) {
        return Verdict::Fault("needs a wait, as exec has changed since");
    }
    if passed >= 7 || overlap(first_results(), next.inst.def_registers()) {
        return Verdict::Landed;
    }
    let result =
        next.inst.defs[0].reg().filter(|reg| reg.bank == Bank::Vector && passed <= 2 && state & EXEC_CHANGED != 0);
    Verdict::InFlight(state + 1 + result.map_or(0, |reg| (u32::from(reg.register().number()) + 1) << (5 + 9 * passed)))
}
