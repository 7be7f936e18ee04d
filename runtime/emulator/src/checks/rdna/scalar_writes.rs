//! Once the vector ALU has read an SGPR, a later write of it may not reach the next reader without a wait.
//!
//! On gfx11 that holds in wave64, for one write after a read as a lane mask. On gfx12 it holds for every write after
//! any read of either register of an aligned pair.

use wavesmith_isa::{Flags, Format, Generation, Register, Target, ValueType};

use super::{Sgprs, first_of, hazard, is_call_or_return, sgprs};
use crate::code::Step;
use crate::counters::Dependency;
use crate::fault::Checked;

const VCC: Sgprs = 3 << Register::VCC.index;
/// `m0` and `exec` are not affected.
const AFFECTED: Sgprs = (1 << Register::M0.index) - 1;
const EVEN: Sgprs = Sgprs::MAX / 3;

pub struct ScalarWrites {
    generation: Generation,
    /// Those whose next write is at risk.
    exposed: Sgprs,
    /// Those with such a write, by each ALU, that has not been waited for.
    from_scalar_alu: Sgprs,
    from_vector_alu: Sgprs,
}

fn lane_mask_read(step: &Step) -> Sgprs {
    let (instruction, slots) = (&step.instruction, step.instruction.opcode.info().uses);
    let named = slots.iter().zip(instruction.uses).find(|(slot, _)| slot.value_type == ValueType::LaneMask);
    let implied = if instruction.opcode.has(Flags::READS_VCC) { VCC } else { 0 };
    sgprs(&named.and_then(|(_, mask)| mask.register())) | implied
}

impl ScalarWrites {
    /// `None` where the rule does not hold.
    pub fn new(target: &Target) -> Option<Self> {
        let generation = target.generation();
        let holds = generation >= Generation::Gfx12 || generation == Generation::Gfx11 && target.wave_size() == 64;
        holds.then_some(Self { generation, exposed: 0, from_scalar_alu: 0, from_vector_alu: 0 })
    }

    pub fn issue(&mut self, step: &Step) -> Checked {
        let (opcode, format) = (step.instruction.opcode, step.instruction.opcode.format());
        let (reads, writes) = (sgprs(&step.reads) & AFFECTED, sgprs(&step.writes) & AFFECTED);
        if format.is_scalar_alu() || format.is_vector_alu() {
            self.forget_awaited(step);
            self.read(reads, format.is_vector_alu())?;
        }
        if self.generation == Generation::Gfx11 {
            self.write(writes, format);
            self.exposed &= !writes;
            self.exposed |= if format.is_vector_alu() { lane_mask_read(step) & AFFECTED } else { 0 };
            if is_call_or_return(opcode) {
                (self.exposed, self.from_scalar_alu, self.from_vector_alu) = (0, 0, 0);
            }
        } else if matches!(format, Format::Smem | Format::Mubuf | Format::Mtbuf | Format::Mimg) {
            // These wait for all such writes by themselves.
            (self.from_scalar_alu, self.from_vector_alu) = (0, 0);
        } else if !is_call_or_return(opcode) {
            // LLVM never waits for a return address.
            self.exposed |= if format.is_vector_alu() { ((reads | reads >> 1) & EVEN) * 3 } else { 0 };
            self.write(writes, format);
        }
        Ok(())
    }

    fn forget_awaited(&mut self, step: &Step) {
        let awaited = |dependency: Dependency, registers: Sgprs| {
            if dependency.is_awaited_by(&step.instruction) { registers } else { 0 }
        };
        self.from_scalar_alu &= !awaited(Dependency::ScalarWrites, AFFECTED);
        self.from_vector_alu &=
            !(awaited(Dependency::VectorWritesOfVcc, VCC) | awaited(Dependency::VectorWritesOfSgprs, !VCC));
    }

    /// The scalar ALU waits by itself for the vector ALU's writes of `vcc`, or of all the others.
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
        let sequence =
            format_args!("{} is read after a write that followed a read by a vector instruction", first_of(early));
        hazard(sequence, dependency.wait(self.generation))
    }

    fn write(&mut self, writes: Sgprs, format: Format) {
        let replaced = if writes & VCC == 0 { writes } else { writes | VCC };
        let at_risk = |is_writer: bool| if is_writer { writes & self.exposed } else { 0 };
        (self.from_scalar_alu, self.from_vector_alu) = (
            self.from_scalar_alu & !replaced | at_risk(format.is_scalar_alu()),
            self.from_vector_alu & !replaced | at_risk(format.is_vector_alu()),
        );
    }
}
