//! Instructions that decode, but that a processor gets wrong wherever they stand.

use wavesmith_isa::Opcode::*;
use wavesmith_isa::{Flags, Instruction, Target};

use crate::fault::{Checked, FaultKind, fault};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Erratum {
    /// A packed instruction has an `op_sel` with which the low result may be wrong.
    PackedOpSel,
    /// An address that must be in an even VGPR is in an odd one.
    OddRegister,
    /// An early-clobber result overlaps a source.
    Overlap,
    /// The result overlaps a source, in a conversion of twice 16 values. LLVM 22 marks all other conversions of 32
    /// values as early-clobber, but not these.
    UnmarkedOverlap,
}

impl Erratum {
    pub fn of(instruction: &Instruction, target: &Target) -> Option<Self> {
        let opcode = instruction.opcode;
        let even = instruction.even_use(target).and_then(|position| instruction.uses[position].register());
        // The third source of a sparse product is its indices, which are not tied to the result as C may be.
        let is_sparse = opcode.has(Flags::WAVE_MATRIX) && opcode.has(Flags::READS_DESTINATION);
        let overlaps = (is_sparse || opcode.has(Flags::EARLY_CLOBBER))
            && instruction
                .def_registers()
                .any(|result| instruction.use_registers().any(|source| source.overlaps(result)));
        if instruction.has_faulty_op_sel(target) {
            Some(Self::PackedOpSel)
        } else if even.is_some_and(|register| register.number() % 2 == 1) {
            Some(Self::OddRegister)
        } else if matches!(opcode, VCvtScalef322xpk16Fp6F32 | VCvtScalef322xpk16Bf6F32) {
            overlaps.then_some(Self::UnmarkedOverlap)
        } else {
            overlaps.then_some(Self::Overlap)
        }
    }

    /// Reports the erratum. Those that LLVM 22's own code runs into are reported only if the checks are strict.
    #[cold]
    pub fn report(self, is_strict: bool) -> Checked {
        let message = match self {
            Self::PackedOpSel | Self::UnmarkedOverlap if !is_strict => return Ok(()),
            Self::PackedOpSel => {
                "this processor may get the low result wrong with this op_sel; swap the first two sources"
            }
            Self::OddRegister => "on this processor the address must be in an even VGPR",
            Self::Overlap | Self::UnmarkedOverlap => "the result may not overlap a source",
        };
        fault(FaultKind::IllegalInstruction, message)
    }
}

/// Checks that a scalar load can be replayed. One that is not aligned to its size may span two pages; if the second
/// faults, XNACK replays the load after its first dwords have been written.
pub fn check_scalar_replay(instruction: &Instruction, address: u64, bytes: u32, target: &Target) -> Checked {
    let is_overwritten = |source| instruction.def_registers().any(|result| result.overlaps(source));
    if target.may_replay()
        && !address.is_multiple_of(bytes.next_power_of_two().into())
        && instruction.use_registers().any(is_overwritten)
    {
        return fault(
            FaultKind::UnreplayableClause,
            "a misaligned scalar load overwrites its address, so XNACK cannot replay it",
        );
    }
    Ok(())
}
