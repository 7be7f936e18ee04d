//! What a debugger sees of a wave that has stopped before an instruction.

use wavesmith_isa::{Instruction, Register};

use crate::registers::Registers;
use crate::shadow::ShadowedMemory;

/// A function that is called before each instruction of each wave, on the thread that runs the wave.
pub type Stepper = dyn Fn(&mut StoppedWave<'_>) + Send + Sync;

/// A wave between two instructions. Its earlier loads have completed, as they have when hardware stops a wave.
pub struct StoppedWave<'a> {
    /// The next instruction, and its address in the code object.
    pub instruction: &'a Instruction,
    pub address: u64,
    /// Where the code object is loaded, which the addresses in registers include.
    pub load_address: u64,
    /// The wave's index in its work-group.
    pub index: u32,
    pub(crate) registers: &'a Registers,
    pub(crate) scratch: &'a mut [ShadowedMemory],
    pub(crate) lds: &'a mut ShadowedMemory,
}

impl StoppedWave<'_> {
    pub fn exec(&self) -> u64 {
        self.registers.exec()
    }

    /// The first dword of an SGPR, or of one lane of a vector register that the wave has.
    pub fn register(&self, register: Register, lane: usize) -> u32 {
        let registers = self.registers;
        if register.is_vector() {
            registers.element(register, 0, lane).value
        } else {
            registers.dword(register.index.into()).value
        }
    }

    /// A byte of a lane's scratch, if the kernel has any.
    pub fn private_byte(&mut self, lane: usize, address: u32) -> Option<u8> {
        Some(self.scratch.get_mut(lane)?.read(address, 1).value as u8)
    }

    pub fn lds_byte(&mut self, address: u32) -> u8 {
        self.lds.read(address, 1).value as u8
    }
}
