//! Follows poison back to its origin, and reports where it steers a wave or reaches global memory.

use wavesmith_isa::{Flags, Format, Instruction, Opcode, Operand, Register, ValueType};

use super::Executor;
use crate::code::{Decoded, Handler};
use crate::fault::{Checked, FaultKind, PendingFault, Severity};
use crate::origin::{Origin, Source};
use crate::registers::register_name;
use crate::row::lanes;
use crate::shadow::byte_mask;

/// How the names of the instructions begin with which compilers copy and pack the bytes of a structure.
const MOVES: [&str; 16] = [
    "mov",
    "pk_mov",
    "accvgpr",
    "read",
    "writelane",
    "cndmask",
    "cselect",
    "perm",
    "swap",
    "pack",
    "align",
    "and",
    "or",
    "bitop",
    "bfe",
    "bfi",
];

/// Whether an instruction may only copy or pack a structure: it moves bits, or shifts by whole bytes.
fn only_moves_bits(instruction: &Instruction) -> bool {
    let name = instruction.opcode.info().mnemonic.split_once('_').map_or("", |(_, name)| name);
    let is_whole_bytes = |operand: &Operand| match operand {
        Operand::Inline(constant) => constant.bits(ValueType::B32) % 8 == 0,
        _ => false,
    };
    let is_shift = ["lshl_or", "lshl_b", "lshlrev", "lshr"].iter().any(|start| name.starts_with(start));
    MOVES.iter().any(|start| name.starts_with(start)) || is_shift && instruction.uses.iter().any(is_whole_bytes)
}

/// Whether poison is just the high bits of a byte, a half or a dword, as those are that bit-fields leave over.
fn is_left_over(poison: u32) -> bool {
    poison == 0 || poison & 1 == 0 && matches!(poison | (poison - 1), 0xff | 0xffff | u32::MAX)
}

impl<'a> Executor<'a, '_> {
    fn current(&self) -> &'a Decoded {
        self.dispatch.code.decoded_at(self.wave.current).expect("the instruction is being executed")
    }

    /// The lanes that the last instruction may have spoilt. A compare into `exec` may have turned them off.
    fn lanes_at_stake(&self) -> u64 {
        let exec = self.wave.registers.lane_mask(Register::EXEC);
        if exec.poison == 0 { self.wave.registers.exec() } else { exec.poison }
    }

    /// The origin of the poison in an instruction's sources, in the lanes of `mask`.
    fn origin_of_sources(&self, decoded: &Decoded, mask: u64) -> Option<Origin> {
        let registers = &self.wave.registers;
        let scc = decoded.instruction.opcode.has(Flags::READS_SCC).then_some(Register::SCC);
        let exec = decoded.writes_exec.then_some(Register::EXEC);
        let indices = decoded.reads.iter().copied().chain(scc).chain(exec).flat_map(Register::indices);
        let origins = indices.filter(|&index| registers.is_poisoned(index, mask)).map(|index| {
            let is_overwritten = decoded.writes.iter().any(|written| written.indices().contains(&index));
            let never_written = Origin::new(Source::Register(index as u16), self.wave.current);
            (is_overwritten, registers.origins.get(index).unwrap_or(never_written))
        });
        // A source that is also a result may have been clean before.
        origins.min_by_key(|&(is_overwritten, origin)| (is_overwritten, !origin.is_computed)).map(|found| found.1)
    }

    pub(super) fn origin_of_stored_data(&mut self) -> Option<Origin> {
        if self.access.stored.is_none() {
            self.access.stored = Some(self.origin_of_sources(self.current(), self.wave.registers.exec()));
        }
        self.access.loaded.or(self.access.stored.flatten())
    }

    /// Whether a sum or a shift has only put a bit-field into a word, below its bits that are left over.
    fn packs_bit_field(&self, decoded: &Decoded) -> bool {
        use Opcode::{VAdd3U32, VAddU32, VLshlAddU32, VLshlOrB32, VMadU32U24};
        let (Instruction { opcode, defs, uses, .. }, registers) = (&decoded.instruction, &self.wave.registers);
        let packs = matches!(opcode, VAddU32 | VAdd3U32 | VLshlAddU32 | VLshlOrB32 | VMadU32U24) && uses[0] != uses[1];
        packs && lanes(registers.exec()).all(|lane| is_left_over(registers.lane(defs[0], lane).poison as u32))
    }

    /// Gives the poison in an instruction's results its origin.
    #[cold]
    pub(super) fn pass_origin_on(&mut self, decoded: &Decoded) {
        let is_access = matches!(decoded.handler, Handler::Memory(_));
        for part in decoded.parts() {
            let opcode = part.instruction.opcode;
            // Some instructions read other lanes than the active ones.
            let is_matrix = opcode.has(Flags::MATRIX) || opcode.has(Flags::WAVE_MATRIX);
            let masks = [if is_matrix { u64::MAX } else { self.lanes_at_stake() }, u64::MAX];
            let inherited = || masks.into_iter().find_map(|mask| self.origin_of_sources(part, mask));
            let origin = if is_access { self.access.loaded.or_else(inherited) } else { inherited() };
            let mut origin = origin.unwrap_or(Origin::new(Source::Instruction, self.wave.current));
            origin.is_computed |= !is_access && !only_moves_bits(&part.instruction) && !self.packs_bit_field(part);
            let registers = &mut self.wave.registers;
            let scc = opcode.has(Flags::WRITES_SCC).then_some(Register::SCC);
            for index in part.writes.iter().copied().chain(scc).flat_map(Register::indices) {
                if registers.is_poisoned(index, masks[0]) || opcode == Opcode::VWritelaneB32 {
                    registers.origins.set(index..index + 1, Some(origin));
                }
            }
        }
        self.wave.registers.has_new_poison = false;
    }

    /// Poisons the result of a move that stands for an uninitialised variable.
    #[cold]
    pub(super) fn poison_variable(&mut self, decoded: &Decoded) {
        let registers = &mut self.wave.registers;
        for &result in &decoded.writes {
            registers.poison(result, registers.exec(), Origin::new(Source::Variable, self.wave.current));
        }
    }

    /// Adds to a fault where its poison came from.
    fn explain(&self, fault: &mut PendingFault, Origin { source, instruction, .. }: Origin) {
        let never_written = |place: String| format!("it comes from {place}, which was never written, and is read");
        let what = match source {
            Source::Register(index) => {
                never_written(register_name(Register::new(index, 1), self.dispatch.code.target.generation()))
            }
            Source::Lds(offset) => never_written(format!("offset {offset} of LDS")),
            Source::Scratch(offset) => never_written(format!("offset {offset} of the work-item's scratch")),
            Source::Global(address) => {
                self.dispatch.findings.explain_load(instruction);
                never_written(self.memory.describe(address))
            }
            Source::Variable => "it comes from an uninitialised variable".into(),
            Source::Race => unreachable!("a race has a report of its own"),
            Source::Instruction => "it comes from bits that are left undefined".into(),
        };
        fault.related.push((what, instruction));
    }

    /// Takes a fault that has stopped an instruction. If that is a use of poison and no error, the wave forgets its
    /// poison and may try again. After an error it would only run on junk.
    #[cold]
    pub(super) fn forgive_poison(&mut self, mut fault: Box<PendingFault>) -> Checked {
        if fault.kind != FaultKind::Poison || !fault.related.is_empty() {
            return Err(fault);
        }
        let decoded = self.current();
        let lane = fault.lane.filter(|_| !decoded.writes_exec);
        let origin = self.origin_of_sources(decoded, lane.map_or(self.lanes_at_stake(), |lane| 1 << lane));
        if !self.report_if_racing(origin) {
            if let Some(origin) = origin {
                self.explain(&mut fault, origin);
                fault.severity = if origin.is_zero_by_luck() { Severity::Warning } else { Severity::Error };
            }
            if self.dispatch.is_error(&fault, self.wave) {
                return Err(fault);
            }
            self.report(fault);
        }
        self.wave.registers.forget_poison();
        self.wave.scratch_base.poison = 0;
        Ok(())
    }

    /// Whether a lane's store has nothing but poison. A buffer store comes here a dword at a time.
    fn stores_only_poison(&self, poison: u128, bytes: u32) -> bool {
        let instruction = &self.current().instruction;
        let data = instruction.uses[0].register().filter(|_| instruction.opcode.format() == Format::Mubuf);
        let lane = self.access.lane.map_or(u64::MAX, |lane| 1 << lane);
        poison == byte_mask(bytes)
            && data.into_iter().flat_map(Register::indices).all(|index| self.wave.registers.is_poisoned(index, lane))
    }

    /// Checks a store of poison to global memory, and says whether it was reported. A copy of a structure has poison in
    /// its padding, so one that also has other bytes is let through.
    #[cold]
    pub(super) fn check_output(&mut self, address: u64, bytes: u32, poison: u128) -> bool {
        let origin = self.origin_of_stored_data();
        let has_whole_dword = (0..bytes / 4).any(|dword| (poison >> (32 * dword)) as u32 == u32::MAX);
        let matters = match origin {
            Some(Origin { is_computed: true, .. } | Origin { source: Source::Race, .. }) => true,
            Some(Origin { is_gap: true, .. }) => false,
            // The compiler marks no padding as a variable, but may have merged this store with its neighbours.
            Some(Origin { source: Source::Variable, .. }) if has_whole_dword => true,
            _ => self.stores_only_poison(poison, bytes),
        };
        if self.dispatch.is_runtime_kernel || !matters {
            return false;
        }
        self.report_output(address + u64::from(poison.trailing_zeros() / 8), origin);
        true
    }

    #[cold]
    pub(super) fn report_output(&mut self, address: u64, origin: Option<Origin>) {
        let site = (self.wave.current, FaultKind::UninitialisedOutput);
        if self.report_if_racing(origin) || self.findings.has_seen(site, Severity::Warning) {
            return;
        }
        let message = format_args!("an uninitialised value is stored to {}", self.memory.describe(address));
        let mut fault = PendingFault::warning(FaultKind::UninitialisedOutput, message);
        if let Some(origin) = origin {
            self.explain(&mut fault, origin);
        }
        self.report(fault);
    }
}
