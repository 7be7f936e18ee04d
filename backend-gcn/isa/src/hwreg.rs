//! The immediates of `s_getreg` and `s_setreg`, which name hardware registers, and of `s_waitcnt_depctr`.

use crate::Family;
use crate::print::names::no_dependencies;

/// The registers that compiled code reaches with `s_getreg_b32` and `s_setreg_b32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HardwareRegister {
    Mode = 1,
    TrapStatus = 3,
    /// What gfx12 has in place of `TrapStatus`, for the exceptions of arithmetic.
    ExceptionFlags = 18,
    FlatScratchLow = 20,
    FlatScratchHigh = 21,
    ShaderCycles = 29,
    ShaderCyclesHigh = 30,
}

// An immediate has the register's id in bits 0 to 5, the field's first bit in 6 to 10, and its width less one above.
impl HardwareRegister {
    /// The bit of `Mode` that makes the wave skip its vector instructions.
    pub const VSKIP: u16 = 28;
    /// The bit of `TrapStatus` that a refused memory or GWS instruction sets.
    pub const MEMORY_VIOLATION: u16 = 8;

    /// The bit of `Mode` that lets a wave of CDNA 5 go on while addresses are translated. It must then wait for `xcnt`.
    pub const REPLAY_MODE: u16 = 25;

    /// The immediate that names bits 6 to 9 of `IB_STS2`, which are zero unless the wave is in a cluster.
    pub const CLUSTER_NUMBER: u16 = 28 | 6 << 6 | 3 << 11;
    /// The immediate that names bits 21 to 24 of `IB_STS2`, the flat place of the work-group in its cluster.
    pub const PLACE_IN_CLUSTER: u16 = 28 | 21 << 6 | 3 << 11;

    /// The immediate that names the register's lowest `count` bits.
    pub fn low_bits(self, count: u16) -> u16 {
        self as u16 | (count - 1) << 11
    }

    /// The immediate that names one bit of the register.
    pub fn bit(self, number: u16) -> u16 {
        self as u16 | number << 6
    }

    /// The id of the register that an immediate names.
    pub fn id_in(immediate: u16) -> u16 {
        immediate & 63
    }

    /// Whether the field that an immediate names includes this register's bit.
    pub fn is_bit_named_by(self, number: u16, immediate: u16) -> bool {
        let first = immediate >> 6 & 31;
        let width = (immediate >> 11) + 1;
        Self::id_in(immediate) == self as u16 && (first..first + width).contains(&number)
    }
}

bitflags::bitflags! {
    /// The counters that `s_waitcnt_depctr` can wait for. Each value is the mask of its field; a field of zeros waits
    /// until the counter is empty.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Dependencies: u16 {
        /// `sa_sdst`
        const SCALAR_WRITES = 1;
        /// `va_vcc`
        const VECTOR_WRITES_OF_VCC = 1 << 1;
        /// `vm_vsrc`
        const VECTOR_MEMORY_READS = 7 << 2;
        /// `va_sdst`
        const VECTOR_WRITES_OF_SGPRS = 7 << 9;
        /// `va_vdst`
        const VECTOR_WRITES_OF_VGPRS = 15 << 12;
    }
}

impl Dependencies {
    /// The immediate that waits for these counters, and for no others.
    pub fn immediate(self, family: Family) -> u16 {
        no_dependencies(family) & !self.bits()
    }

    /// The counters that are empty after a wait with this immediate.
    pub fn awaited_by(immediate: u16) -> Self {
        Self::all().iter().filter(|field| field.bits() & immediate == 0).collect()
    }
}
