//! The registers that only `s_getreg` and `s_setreg` reach.

use wavesmith_isa::{Family, Features, FloatMode, Generation, Instruction, Opcode, ValueType, VgprHighBits};

use crate::execute::Executor;
use crate::fault::{Checked, not_supported};
use crate::shadow::Shadowed;
use crate::{PRIVATE_APERTURE, SHARED_APERTURE};

/// `FP16_OVFL` in the mode register.
const CLAMPS_OVERFLOW: u32 = 1 << 23;
/// `VSKIP` in the mode register, which RDNA does not have.
const SKIPS_VECTORS: u32 = 1 << wavesmith_isa::HardwareRegister::VSKIP;
/// `REPLAY_MODE` in the mode register of CDNA 5.
const REPLAYS_GROUPS: u32 = 1 << wavesmith_isa::HardwareRegister::REPLAY_MODE;

#[derive(Clone, Copy)]
enum HardwareRegister {
    Mode,
    /// `TRAPSTS`, or gfx12's `EXCP_FLAG_USER`. No exception is ever recorded in it, and no GWS instruction is refused.
    TrapStatus,
    /// `HW_ID`, which says where on the chip the wave runs.
    HardwareId,
    /// `SCHED_MODE`, which turns some interlocks off. The checks do not ask for the waits that replace them.
    SchedulingMode,
    /// `IB_STS2`, which says which cluster the wave is in. It is in none.
    ClusterStatus,
    /// `SH_MEM_BASES`, which holds the top 16 bits of the private and the shared aperture.
    Apertures,
    /// The 32 bits of the scratch base that start at bit `low`.
    ScratchBase {
        low: u32,
    },
    /// The 32 bits of the cycle counter that start at bit `low`.
    Cycles {
        low: u32,
    },
}

impl HardwareRegister {
    /// The register with this id in `hwreg(...)`, if the emulator has it.
    fn numbered(id: u16, family: Family) -> Option<Self> {
        use Generation::*;
        Some(match (id, family.generation()) {
            (1, _) => Self::Mode,
            (3, Gfx6 | Gfx7 | Gfx8 | Gfx9 | Gfx10 | Gfx11) | (18, Gfx12) => Self::TrapStatus,
            (4, Gfx6 | Gfx7 | Gfx8 | Gfx9) | (23 | 24, Gfx10 | Gfx11 | Gfx12) => Self::HardwareId,
            (15, generation) if generation < Gfx12 => Self::Apertures,
            (20 | 21, Gfx10 | Gfx11 | Gfx12) => Self::ScratchBase { low: 32 * u32::from(id - 20) },
            (26, Gfx12) => Self::SchedulingMode,
            (28, _) if family == Family::Gfx125 => Self::ClusterStatus,
            (29, _) if family.descends_from(Family::Gfx103) => Self::Cycles { low: 0 },
            (30, Gfx12) => Self::Cycles { low: 32 },
            _ => return None,
        })
    }
}

impl Executor<'_, '_> {
    pub(super) fn hardware_register(&mut self, instruction: &Instruction) -> Checked {
        let immediate = instruction.modifiers.immediate;
        let target = &self.dispatch.code.target;
        // The immediate holds the register's id, the field's lowest bit, and the field's width minus one.
        let id = immediate & 63;
        let offset = immediate >> 6 & 31;
        let mask = u32::MAX >> (31 - (immediate >> 11)) << offset;
        let Some(register) = HardwareRegister::numbered(id, target.family()) else {
            return not_supported(format_args!("hardware register {id}"));
        };
        let old = self.read_hardware_register(register);
        if instruction.opcode == Opcode::SGetregB32 {
            self.set_result(instruction, old.map(|bits| u64::from((bits & mask) >> offset)));
            return Ok(());
        }
        let source = self.wave.registers.uniform(instruction.uses[0], ValueType::B32);
        let new = old.join(source, |old, new| old & !mask | (new as u32) << offset & mask);
        match register {
            HardwareRegister::Mode => self.set_mode(new.defined("the mode")?),
            HardwareRegister::SchedulingMode => {
                self.wave.scheduling_mode = new.defined("the scheduling mode")?;
                Ok(())
            }
            HardwareRegister::TrapStatus if new == old => Ok(()),
            HardwareRegister::ScratchBase { low } if target.generation() == Generation::Gfx10 => {
                let replaced = |base: u64, half: u32| base & !(0xffff_ffff << low) | u64::from(half) << low;
                self.wave.scratch_base = self.wave.scratch_base.join(new, replaced);
                Ok(())
            }
            _ => not_supported(format_args!("setting hardware register {id}")),
        }
    }

    fn read_hardware_register(&self, register: HardwareRegister) -> Shadowed<u32> {
        let wave = &self.wave;
        Shadowed::clean(match register {
            HardwareRegister::Mode => {
                let overflow = if wave.clamps_overflow { CLAMPS_OVERFLOW } else { 0 };
                let skip = if wave.skips_vectors { SKIPS_VECTORS } else { 0 };
                let replay = if wave.replays_groups { REPLAYS_GROUPS } else { 0 };
                wave.float_mode.to_register() | overflow | skip | replay | wave.vgpr_high_bits.to_mode()
            }
            HardwareRegister::HardwareId | HardwareRegister::TrapStatus | HardwareRegister::ClusterStatus => 0,
            HardwareRegister::SchedulingMode => wave.scheduling_mode,
            HardwareRegister::Apertures => (PRIVATE_APERTURE >> 48 | SHARED_APERTURE >> 48 << 16) as u32,
            HardwareRegister::ScratchBase { low } => return wave.scratch_base.map(|base| (base >> low) as u32),
            HardwareRegister::Cycles { low } if self.dispatch.code.target.generation() >= Generation::Gfx12 => {
                (wave.clock >> low) as u32
            }
            // Before gfx12 the counter has 20 bits.
            HardwareRegister::Cycles { .. } => wave.clock as u32 & 0xf_ffff,
        })
    }

    fn set_mode(&mut self, bits: u32) -> Checked {
        let mut mode = FloatMode::from_register(bits);
        if self.dispatch.code.target.generation() >= Generation::Gfx12 {
            (mode.dx10_clamp, mode.ieee) = (false, false);
        }
        let skip = if Opcode::SSetvskip.exists_on(&self.dispatch.code.target) { SKIPS_VECTORS } else { 0 };
        let has_high_vgprs = self.dispatch.code.target.has(Features::HIGH_VGPRS);
        let of_cdna5 = if has_high_vgprs { REPLAYS_GROUPS | VgprHighBits::MODE_MASK } else { 0 };
        if mode.to_register() != bits & !(CLAMPS_OVERFLOW | skip | of_cdna5) {
            return not_supported("setting anything but the rounding, denormal, clamp, IEEE, overflow and VSKIP modes");
        }
        self.wave.float_mode = mode;
        self.wave.replays_groups = bits & REPLAYS_GROUPS != 0;
        self.wave.vgpr_high_bits = VgprHighBits::from_mode(bits);
        self.wave.skips_vectors = bits & skip != 0;
        self.wave.clamps_overflow = bits & CLAMPS_OVERFLOW != 0;
        Ok(())
    }

    /// Executes `s_round_mode` or `s_denorm_mode`.
    pub(super) fn set_float_mode(&mut self, instruction: &Instruction) {
        let mode = &mut self.wave.float_mode;
        let fields = instruction.modifiers.immediate as u8;
        match instruction.opcode {
            Opcode::SRoundMode => (mode.round_32, mode.round_16_64) = (fields & 3, fields >> 2 & 3),
            _ => (mode.denormal_32, mode.denormal_16_64) = (fields & 3, fields >> 2 & 3),
        }
    }
}
