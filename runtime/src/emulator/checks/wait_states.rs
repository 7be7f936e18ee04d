//! The pairs of instructions that gfx9 does not interlock, from the Vega ISA manual's table of manually inserted wait
//! states. Any instruction between the two is one wait state, and `s_nop N` is N + 1.

use crate::emulator::code::{Step, Unit};
use crate::emulator::fault::{Checked, FaultKind, fault};
use std::fmt::Display;
use wavesmith_isa::{Flags, Form, Format, Instruction, Opcode, Register};

/// The clock is counted from here, so that zero is long ago.
const EPOCH: u64 = 16;

pub struct WaitStates {
    now: u64,
    /// When each thing last happened.
    written_by_vector_alu: [u64; Register::END as usize],
    m0_written_by_scalar_alu: u64,
    hardware_register_set: [u64; 64],
    /// A store of more than 64 bits reads its data late.
    wide_store: (u64, Register),
}

impl WaitStates {
    pub fn new() -> Self {
        Self {
            now: EPOCH,
            written_by_vector_alu: [0; _],
            m0_written_by_scalar_alu: 0,
            hardware_register_set: [0; _],
            wide_store: (0, Register::vgpr(0, 0)),
        }
    }

    #[inline]
    pub fn issue(&mut self, step: &Step, clock: u64) -> Checked {
        self.now = EPOCH + clock;
        match step.unit {
            Unit::Vector(_) => self.vector_alu(step),
            Unit::Scalar => self.scalar_alu(step),
            Unit::Memory(_) => self.memory(&step.instruction),
        }
    }

    #[inline]
    fn require(&self, needed: u64, since: u64, event: impl Display) -> Checked {
        let passed = self.now - since - 1;
        if passed >= needed {
            return Ok(());
        }
        fault(FaultKind::MissingWaitState, format_args!("needs {needed} wait states after {event}, and has {passed}"))
    }

    fn require_after_vector_write(&self, needed: u64, register: Register) -> Checked {
        let since = register.indices().map(|index| self.written_by_vector_alu[index]).max().unwrap_or(0);
        self.require(needed, since, format_args!("a vector instruction writes {register}"))
    }

    fn require_m0(&self) -> Checked {
        self.require(1, self.m0_written_by_scalar_alu, "a scalar instruction writes m0")
    }

    #[inline]
    fn vector_alu(&mut self, step: &Step) -> Checked {
        let instruction = &step.instruction;
        match (instruction.opcode, instruction.uses[1].register()) {
            (Opcode::VDivFmasF32 | Opcode::VDivFmasF64, _) => self.require_after_vector_write(4, Register::VCC)?,
            (Opcode::VReadlaneB32 | Opcode::VWritelaneB32, Some(lane)) => self.require_after_vector_write(4, lane)?,
            _ => {}
        }
        if instruction.form == Form::Dpp {
            self.require_after_vector_write(5, Register::EXEC)?;
            if let Some(source) = instruction.uses[0].register() {
                self.require_after_vector_write(2, source)?;
            }
        }
        for &register in &step.reads {
            match register {
                Register::VCCZ => self.require_after_vector_write(5, Register::VCC)?,
                Register::EXECZ => self.require_after_vector_write(5, Register::EXEC)?,
                _ => {}
            }
        }
        for &register in &step.writes {
            let (stored_at, data) = self.wide_store;
            if register.overlaps(data) {
                self.require(1, stored_at, format_args!("the store of {data}"))?;
            }
            register.indices().for_each(|index| self.written_by_vector_alu[index] = self.now);
        }
        Ok(())
    }

    fn scalar_alu(&mut self, step: &Step) -> Checked {
        use Opcode::*;
        match step.instruction.opcode {
            opcode @ (SGetregB32 | SSetregB32 | SSetregImm32B32) => {
                let id = usize::from(step.instruction.modifiers.immediate & 63);
                self.require(2, self.hardware_register_set[id], "s_setreg of the same register")?;
                if opcode != SGetregB32 {
                    self.hardware_register_set[id] = self.now;
                }
            }
            SMovrelsB32 | SMovrelsB64 | SMovreldB32 | SMovreldB64 | SSendmsg | SSendmsghalt | STtracedata => {
                self.require_m0()?;
            }
            _ => {}
        }
        if step.writes.contains(&Register::M0) {
            self.m0_written_by_scalar_alu = self.now;
        }
        Ok(())
    }

    fn memory(&mut self, instruction: &Instruction) -> Checked {
        let (opcode, uses) = (instruction.opcode, &instruction.uses);
        if instruction.modifiers.gds || matches!(opcode, Opcode::DsReadAddtidB32 | Opcode::DsWriteAddtidB32) {
            self.require_m0()?;
        }
        if !opcode.format().is_vector_memory() {
            return Ok(());
        }
        for register in instruction.use_registers().filter(|register| !register.is_vgpr()) {
            self.require_after_vector_write(5, register)?;
        }
        let data = match opcode.format() {
            _ if !opcode.has(Flags::STORE | Flags::ATOMIC) => None,
            Format::Flat | Format::Global | Format::Scratch => uses[1].register(),
            Format::Mubuf | Format::Mtbuf if uses[3].register().is_none() => uses[0].register(),
            _ => None,
        };
        if let Some(data) = data.filter(|data| data.dwords > 2) {
            self.wide_store = (self.now, data);
        }
        Ok(())
    }
}
