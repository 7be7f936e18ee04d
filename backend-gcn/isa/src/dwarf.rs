//! The numbers by which DWARF names an AMD GPU's registers and address spaces, from `AMDGPUUsage`.

use crate::Register;

/// The program counter of a 64-bit process, which is the return address's column in call frame information.
pub const PC: u16 = 16;
/// The code alignment factor and the data alignment factor of call frame information.
pub const ALIGNMENT_FACTOR: u8 = 4;

/// The values of `DW_ASPACE_*`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressSpace {
    Global = 0,
    Generic = 1,
    Region = 2,
    Local = 3,
    /// Scratch as one lane addresses it.
    PrivateLane = 5,
    /// Scratch as it lies in memory, where a dword of each lane follows that of the lane before.
    PrivateWave = 6,
}

impl AddressSpace {
    pub fn pointer_bytes(self) -> u8 {
        if matches!(self, AddressSpace::Global | AddressSpace::Generic) { 8 } else { 4 }
    }
}

/// The number of `exec`.
pub fn exec_number(wave_size: u32) -> u16 {
    if wave_size == 32 { 1 } else { 17 }
}

/// The number of a single SGPR, VGPR or AGPR. A vector register has a dword for each lane, and a number for each wave
/// size.
pub fn register_number(register: Register, wave_size: u32) -> Option<u16> {
    let number = register.number();
    Some(match wave_size {
        _ if register.is_sgpr() && number < 64 => 32 + number,
        _ if register.is_sgpr() => 1088 + (number - 64),
        32 if register.is_vgpr() => 1536 + number,
        32 if register.is_agpr() => 2048 + number,
        _ if register.is_vgpr() => 2560 + number,
        _ if register.is_agpr() => 3072 + number,
        _ => return None,
    })
}
