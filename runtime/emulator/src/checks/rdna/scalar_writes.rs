//! Once the vector ALU has read an SGPR, a later write of it may not reach the next reader without a wait.
//!
//! On gfx11 that holds in wave64, for one write after a read as a lane mask. On gfx12 it holds for every write after
//! any read of either register of an aligned pair.

use wavesmith_isa::{Family, Flags, Format, Generation, Register, Target, ValueType};

use super::{Sgprs, hazard, is_call_or_return, name_of_lowest, sgprs};
use crate::code::Decoded;
use crate::counters::Dependency;
use crate::fault::Checked;

const VCC: Sgprs = 3 << Register::VCC.index;
/// The registers that the hazard affects: all but `m0` and `exec`.
const AFFECTED: Sgprs = (1 << Register::M0.index) - 1;
/// The first register of each aligned pair.
const EVEN: Sgprs = Sgprs::MAX / 3;

pub struct ScalarWrites {
    generation: Generation,
    /// The SGPRs that the vector ALU has read, so that their next write is at risk.
    exposed: Sgprs,
    /// The SGPRs that the scalar ALU has written while they were at risk, with no wait since.
    from_scalar_alu: Sgprs,
    /// The same for writes by the vector ALU.
    from_vector_alu: Sgprs,
}

/// The SGPRs that an instruction reads as a lane mask, an implicit `vcc` included.
fn lane_mask_read(decoded: &Decoded) -> Sgprs {
    let (instruction, slots) = (&decoded.instruction, decoded.instruction.opcode.info().uses);
    let named = slots.iter().zip(instruction.uses).find(|(slot, _)| slot.value_type == ValueType::LaneMask);
    let implied = if instruction.opcode.has(Flags::READS_VCC) { VCC } else { 0 };
    sgprs(&named.and_then(|(_, mask)| mask.register())) | implied
}

impl ScalarWrites {
    /// Gives `None` if the target does not have the hazard.
    pub fn new(target: &Target) -> Option<Self> {
        let generation = target.generation();
        let holds = target.family() == Family::Gfx12 || generation == Generation::Gfx11 && target.wave_size() == 64;
        holds.then_some(Self { generation, exposed: 0, from_scalar_alu: 0, from_vector_alu: 0 })
    }

    pub fn issue(&mut self, decoded: &Decoded) -> Checked {
        let (opcode, format) = (decoded.instruction.opcode, decoded.instruction.opcode.format());
        let reads = sgprs(&decoded.reads) & AFFECTED;
        let writes = sgprs(&decoded.writes) & AFFECTED;
        if format.is_scalar_alu() || format.is_vector_alu() {
            self.forget_awaited(decoded);
            self.read(reads, format.is_vector_alu())?;
        }
        if self.generation == Generation::Gfx11 {
            self.write(writes, format);
            self.exposed &= !writes;
            self.exposed |= if format.is_vector_alu() { lane_mask_read(decoded) & AFFECTED } else { 0 };
            if is_call_or_return(opcode) {
                self.exposed = 0;
                self.from_scalar_alu = 0;
                self.from_vector_alu = 0;
            }
        } else if matches!(format, Format::Smem | Format::Mubuf | Format::Mtbuf | Format::Mimg) {
            // On gfx12, these instructions wait for all pending writes of SGPRs by themselves.
            self.from_scalar_alu = 0;
            self.from_vector_alu = 0;
        } else if !is_call_or_return(opcode) {
            // LLVM never waits for a return address.
            if format.is_vector_alu() {
                let pairs = (reads | reads >> 1) & EVEN;
                self.exposed |= pairs | pairs << 1;
            }
            self.write(writes, format);
        }
        Ok(())
    }

    /// Forgets the writes that this instruction waits for, if it is a wait.
    fn forget_awaited(&mut self, decoded: &Decoded) {
        let awaited = |dependency: Dependency, registers: Sgprs| {
            if dependency.is_awaited_by(&decoded.instruction) { registers } else { 0 }
        };
        self.from_scalar_alu &= !awaited(Dependency::ScalarWrites, AFFECTED);
        self.from_vector_alu &=
            !(awaited(Dependency::VectorWritesOfVcc, VCC) | awaited(Dependency::VectorWritesOfSgprs, !VCC));
    }

    /// Checks a read. The scalar ALU waits by itself for the vector ALU's writes: either for those of `vcc`, or for all
    /// the others.
    fn read(&mut self, reads: Sgprs, is_vector_alu: bool) -> Checked {
        for group in [VCC, !VCC].into_iter().filter(|group| !is_vector_alu && reads & group != 0) {
            self.from_vector_alu &= !group;
        }
        let (early, dependency) = match (reads & self.from_scalar_alu, reads & self.from_vector_alu) {
            (0, 0) => return Ok(()),
            (0, early) if early & VCC != 0 => (early & VCC, Dependency::VectorWritesOfVcc),
            (0, early) => (early, Dependency::VectorWritesOfSgprs),
            (early, _) => (early, Dependency::ScalarWrites),
        };
        let sequence = format_args!(
            "{} is read after a write that followed a read by a vector instruction",
            name_of_lowest(early)
        );
        hazard(sequence, dependency.wait(self.generation))
    }

    /// Notes a write, which replaces any earlier one. A write of either half of `vcc` replaces those of both.
    fn write(&mut self, writes: Sgprs, format: Format) {
        let replaced = if writes & VCC == 0 { writes } else { writes | VCC };
        let at_risk = |is_writer: bool| if is_writer { writes & self.exposed } else { 0 };
        self.from_scalar_alu = self.from_scalar_alu & !replaced | at_risk(format.is_scalar_alu());
        self.from_vector_alu = self.from_vector_alu & !replaced | at_risk(format.is_vector_alu());
    }
}
