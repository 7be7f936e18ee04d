//! The pairs of instructions that the hardware does not interlock, as LLVM's hazard recogniser has them.
//! Any instruction between the two is one wait state, and `s_nop N` is N + 1.

use std::fmt::Display;

use wavesmith_isa::{
    Element, Family, Features, Flags, Form, Format, Generation, HardwareRegister, Instruction, Opcode, Register, Target,
};

use super::matrix_hazards::MatrixHazards;
use crate::code::{Decoded, Handler};
use crate::fault::{Checked, FaultKind, fault, warn_if};

/// The time of a wave's first instruction. Time zero, which stands for "never", is then beyond the reach of every rule.
const EPOCH: u64 = 16;
/// The wait states from `s_setreg` of `VSKIP` to a vector instruction, and from `s_setvskip` to `s_getreg` of the mode.
const VSKIP_WAIT_STATES: u64 = 2;

pub struct WaitStates {
    family: Family,
    /// The first generation on which a message needs a wait state after `m0` is written. ACO has one on all of them.
    first_with_m0_hazard: Generation,
    matrices: Option<MatrixHazards>,
    now: u64,
    /// The time of the last AGPR move on gfx908, or f64 matrix instruction on gfx90a. A memory instruction just after
    /// one is not interlocked with a vector write just before it.
    interlock_lost: u64,
    /// The time of the last `v_readlane_b32`.
    lane_read: u64,
    /// The time at which each register was last written by the vector ALU. The next field is for the scalar ALU.
    written_by_vector_alu: [u64; Register::END as usize],
    written_by_scalar_alu: [u64; Register::SCALAR_END as usize],
    /// The time of the last `s_setreg` of each hardware register, by its six-bit id.
    hardware_register_set: [u64; 64],
    /// The time of the last `s_setreg` of the mode's bit `VSKIP`, and of the last `s_setvskip`.
    vskip_bit_set: u64,
    vskip_set: u64,
    /// The time and the data of the last two stores of more than 64 bits, the latest first. Such a store reads its data
    /// late.
    wide_stores: [(u64, Register); 2],
}

impl WaitStates {
    pub fn new(target: &Target, is_strict: bool) -> Self {
        Self {
            family: target.family(),
            first_with_m0_hazard: if is_strict { Generation::Gfx6 } else { Generation::Gfx8 },
            matrices: target.has(Features::AGPRS).then(|| MatrixHazards::new(target)),
            now: EPOCH,
            interlock_lost: 0,
            lane_read: 0,
            written_by_vector_alu: [0; _],
            written_by_scalar_alu: [0; _],
            hardware_register_set: [0; _],
            vskip_bit_set: 0,
            vskip_set: 0,
            wide_stores: [(0, Register::vgpr(0, 0)); 2],
        }
    }

    #[inline]
    pub fn issue(&mut self, decoded: &Decoded, clock: u64) -> Checked {
        self.now = EPOCH + clock;
        let after_matrices = self.matrices.as_mut().map_or(Ok(()), |matrices| matrices.issue(decoded, self.now));
        if self.now - self.vskip_bit_set <= VSKIP_WAIT_STATES && decoded.is_vector() {
            self.require_vskip_settled()?;
        }
        let after_others = match decoded.handler {
            Handler::Graphics if decoded.instruction.opcode == Opcode::Exp => Ok(()),
            Handler::Graphics => {
                self.note_vector_writes(decoded);
                self.require_m0(Generation::Gfx9)
            }
            Handler::Vector(_) | Handler::Dual(_) => {
                // The wave goes on after a fault, so later instructions must know of this one all the same.
                let result = self.vector_alu(decoded);
                self.note_vector_writes(decoded);
                result
            }
            Handler::Control | Handler::Scalar(_) => self.scalar_alu(decoded),
            Handler::Memory(_) => self.memory(&decoded.instruction),
        };
        after_matrices.and(after_others)
    }

    #[inline]
    fn note_vector_writes(&mut self, decoded: &Decoded) {
        let opcode = decoded.instruction.opcode;
        if opcode == Opcode::VReadlaneB32 {
            self.lane_read = self.now;
        }
        if !opcode.has(Flags::MATRIX) {
            for register in &decoded.writes {
                self.written_by_vector_alu[register.indices()].fill(self.now);
            }
        }
    }

    /// Checks a vector instruction that `VSKIP` keeps from issuing.
    pub fn skip(&mut self, clock: u64) -> Checked {
        self.now = EPOCH + clock;
        self.require_vskip_settled()
    }

    fn require_vskip_settled(&self) -> Checked {
        self.require(VSKIP_WAIT_STATES, self.vskip_bit_set, "s_setreg of VSKIP")
    }

    /// Requires `needed` wait states between `event`, which issued at `since`, and this instruction.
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

    /// Like [`Self::require_after_vector_write`], but only a warning if `shipped` wait states have passed, as in AMD's
    /// hand-written kernels.
    fn prefer_after_vector_write(&self, needed: u64, shipped: u64, register: Register) -> Checked {
        self.require_after_vector_write(needed, register)
            .or_else(|fault| warn_if(self.require_after_vector_write(shipped, register).is_ok(), Err(fault)))
    }

    fn require_after_scalar_write(&self, needed: u64, register: Register) -> Checked {
        let since = self.written_by_scalar_alu[register.indices()].iter().copied().max().unwrap_or(0);
        self.require(needed, since, format_args!("a scalar instruction writes {register}"))
    }

    /// Requires one wait state after a scalar write of `m0`, from generation `first` on.
    fn require_m0(&self, first: Generation) -> Checked {
        self.require_after_scalar_write((self.family.generation() >= first).into(), Register::M0)
    }

    /// Checks the wait states that a matrix instruction, or on gfx908 a move to or from an AGPR, needs after ordinary
    /// instructions.
    fn matrix_sources(&self, decoded: &Decoded) -> Checked {
        let Instruction { opcode, uses, .. } = decoded.instruction;
        if opcode != Opcode::VAccvgprReadB32 {
            self.require_after_vector_write(4, Register::EXEC)?;
        }
        decoded.reads.iter().filter(|register| register.is_vector()).try_for_each(|&register| {
            let is_addend = uses[2] == register.into() && !uses[..2].contains(&register.into());
            let is_gfx908_agpr = register.is_agpr() && self.family == Family::Gfx9;
            let needed = if !is_gfx908_agpr {
                2
            } else if is_addend {
                1
            } else {
                3
            };
            self.require_after_vector_write(needed, register).or_else(|fault| {
                // Tensile's kernels for gfx90a have one wait state where LLVM has two.
                warn_if(!is_gfx908_agpr && self.require_after_vector_write(1, register).is_ok(), Err(fault))
            })
        })
    }

    /// Checks the sources that the vector ALU no longer forwards from gfx942 on.
    fn unforwarded_sources(&self, decoded: &Decoded) -> Checked {
        use Opcode::*;
        let opcode = decoded.instruction.opcode;
        let for_vgprs = match opcode {
            VPermlane16SwapB32 | VPermlane32SwapB32 => 2,
            VReadlaneB32 | VReadfirstlaneB32 => 1,
            _ => 0,
        };
        if for_vgprs > 0 || opcode == VWritelaneB32 {
            self.require_after_vector_write(4, Register::EXEC)?;
        }
        for &register in &decoded.reads {
            if !register.is_vector() {
                // AITER has one wait state, and none after `v_readlane_b32`.
                let follows_lane_read = self.lane_read + 1 == self.now;
                self.prefer_after_vector_write(2, (!follows_lane_read).into(), register)?;
            } else if for_vgprs > 0 {
                // AITER has one wait state before the swaps too.
                self.prefer_after_vector_write(for_vgprs, 1, register)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn vector_alu(&mut self, decoded: &Decoded) -> Checked {
        let instruction = &decoded.instruction;
        match (instruction.opcode, instruction.uses[1].register()) {
            (Opcode::VDivFmasF32 | Opcode::VDivFmasF64, _) => self.require_after_vector_write(4, Register::VCC)?,
            (Opcode::VReadlaneB32 | Opcode::VWritelaneB32, Some(lane)) => self.require_after_vector_write(4, lane)?,
            _ => {}
        }
        if instruction.form == Form::Dpp {
            self.require_after_vector_write(5, Register::EXEC)?;
            if let Some(source) = instruction.uses[0].register() {
                // AITER, which is for gfx942 and later, has one wait state.
                self.prefer_after_vector_write(2, if self.family == Family::Gfx940 { 1 } else { 2 }, source)?;
            }
        }
        let is_matrix = instruction.opcode.has(Flags::MATRIX);
        let is_move = matches!(instruction.opcode, Opcode::VAccvgprReadB32 | Opcode::VAccvgprWriteB32);
        if is_matrix || is_move && self.family == Family::Gfx9 {
            self.matrix_sources(decoded)?;
            let is_double = instruction.matrix_shape().is_some_and(|shape| shape.a == Element::F64);
            if is_move || is_double && self.family == Family::Gfx90a {
                self.interlock_lost = self.now;
            }
        }
        if self.family == Family::Gfx940 {
            self.unforwarded_sources(decoded)?;
        }
        for &register in &decoded.reads {
            match register {
                Register::VCCZ => self.require_after_vector_write(5, Register::VCC)?,
                Register::EXECZ => self.require_after_vector_write(5, Register::EXEC)?,
                _ => {}
            }
        }
        for &register in &decoded.writes {
            for (stored_at, data) in self.wide_stores.into_iter().filter(|store| register.overlaps(store.1)) {
                self.require(
                    1 + u64::from(self.family == Family::Gfx940),
                    stored_at,
                    format_args!("the store of {data}"),
                )?;
            }
        }
        Ok(())
    }

    fn scalar_alu(&mut self, decoded: &Decoded) -> Checked {
        use Opcode::*;
        match decoded.instruction.opcode {
            opcode @ (SGetregB32 | SSetregB32 | SSetregImm32B32) => {
                let immediate = decoded.instruction.modifiers.immediate;
                let id = usize::from(immediate & 63);
                let needed = if opcode != SGetregB32 && self.family.generation() < Generation::Gfx8 { 1 } else { 2 };
                self.require(needed, self.hardware_register_set[id], "s_setreg of the same register")?;
                if opcode != SGetregB32 {
                    self.hardware_register_set[id] = self.now;
                    if HardwareRegister::Mode.is_bit_named_by(HardwareRegister::VSKIP, immediate) {
                        self.vskip_bit_set = self.now;
                    }
                } else if id == HardwareRegister::Mode as usize {
                    self.require(VSKIP_WAIT_STATES, self.vskip_set, "s_setvskip")?;
                }
            }
            SSetvskip => self.vskip_set = self.now,
            SMovrelsB32 | SMovrelsB64 | SMovreldB32 | SMovreldB64 => self.require_m0(Generation::Gfx9)?,
            SSendmsg | SSendmsghalt | STtracedata => self.require_m0(self.first_with_m0_hazard)?,
            _ => {}
        }
        for register in &decoded.writes {
            self.written_by_scalar_alu[register.indices()].fill(self.now);
        }
        Ok(())
    }

    fn memory(&mut self, instruction: &Instruction) -> Checked {
        let opcode = instruction.opcode;
        let uses = &instruction.uses;
        if self.interlock_lost + 1 == self.now {
            for register in instruction.use_registers().filter(|register| register.is_vector()) {
                self.require_after_vector_write(2, register)?;
            }
        }
        if instruction.modifiers.gds {
            self.require_m0(self.first_with_m0_hazard)?;
        } else if opcode.has(Flags::TO_LDS) {
            // AITER has no wait state.
            warn_if(self.family == Family::Gfx940, self.require_m0(Generation::Gfx9))?;
        } else if matches!(opcode, Opcode::DsReadAddtidB32 | Opcode::DsWriteAddtidB32) {
            self.require_m0(Generation::Gfx9)?;
        }
        if self.family == Family::Gfx6 && opcode.format() == Format::Smem {
            let is_buffer = uses[0].register().is_some_and(|base| base.dwords == 4);
            for register in instruction.use_registers() {
                self.require_after_vector_write(4, register)?;
                self.require_after_scalar_write(if is_buffer { 4 } else { 0 }, register)?;
            }
        }
        if !opcode.format().is_vector_memory() || self.family == Family::Gfx6 {
            return Ok(());
        }
        for register in
            instruction.use_registers().filter(|register| !register.is_vector() && self.family != Family::Gfx7)
        {
            self.require_after_vector_write(5, register)?;
        }
        // A buffer store whose scalar offset is a register does not read its data late.
        let data = match opcode.format() {
            _ if !opcode.has(Flags::STORE | Flags::ATOMIC) => None,
            Format::Flat | Format::Global | Format::Scratch => uses[1].register(),
            Format::Mubuf | Format::Mtbuf if uses[3].register().is_none() => uses[0].register(),
            _ => None,
        };
        if let Some(data) = data.filter(|data| data.dwords > 2) {
            self.wide_stores = [(self.now, data), self.wide_stores[0]];
        }
        Ok(())
    }
}
