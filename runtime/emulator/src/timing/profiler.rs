//! Charges each cycle of each wave to an instruction and a cause. It only watches the replay, and changes no time.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use wavesmith_isa::Opcode;
use wavesmith_loader::{AccessCosts, Cause, InstructionProfile, Profile};

use super::trace::Access;
use crate::code::LoadedCode;

#[derive(Default)]
pub struct Profiler {
    /// The figures by address in memory. An instruction has the address of any `s_delay_alu` before it.
    instructions: FxHashMap<u64, InstructionProfile>,
    /// The target and the end of each backward jump.
    loops: BTreeSet<(u64, u64)>,
}

/// How far one wave's time has been charged.
#[derive(Default)]
pub struct Account {
    /// The address of the wave's next instruction.
    pub address: u64,
    pub charged_until: u64,
}

impl Profiler {
    /// Charges the time up to `until` to the account's instruction, as far as it has not been charged.
    pub fn charge(&mut self, account: &mut Account, cause: Cause, until: u64) {
        if until > account.charged_until {
            self.instructions.entry(account.address).or_default().cycles[cause] += until - account.charged_until;
            account.charged_until = until;
        }
    }

    pub fn count(&mut self, account: &Account, matrix_cycles: u64) {
        let instruction = self.instructions.entry(account.address).or_default();
        instruction.executions += 1;
        instruction.matrix_cycles += matrix_cycles;
    }

    pub fn count_access(&mut self, account: &Account, access: &Access) {
        self.instructions.entry(account.address).or_default().accesses += AccessCosts {
            bank_conflict_cycles: access.conflict_cycles.into(),
            cache_lines: access.excess_lines.map_or(0, |_| access.lines.into()),
            excess_cache_lines: access.excess_lines.unwrap_or(0).into(),
        };
    }

    /// Notes a branch that ends at `end`, and has gone to `target`.
    pub fn note_branch(&mut self, end: u64, target: u64) {
        if target < end {
            self.loops.insert((target, end));
        }
    }

    pub fn finish(self, code: &LoadedCode, simd_cycles: u64) -> Profile {
        let mut instructions = Vec::new();
        for (mut address, figures) in self.instructions {
            while let Some(hint) = code.decoded_at(address).filter(|next| next.instruction.opcode == Opcode::SDelayAlu)
            {
                address += hint.bytes;
            }
            let description = code.describe(address);
            instructions.push(InstructionProfile { address: address.wrapping_sub(code.base), description, ..figures });
        }
        instructions.sort_by_key(|instruction| instruction.address);
        // A call or a return may go backwards too, but only a branch closes a loop.
        let is_branch = |end: u64| {
            let last = instructions.partition_point(|instruction| instruction.address < end.wrapping_sub(code.base));
            let jump = last.checked_sub(1).and_then(|last| code.decoded_at(instructions[last].address + code.base));
            jump.is_some_and(|jump| jump.instruction.opcode.format() == wavesmith_isa::Format::Sopp)
        };
        let loops = self.loops.into_iter().filter(|&(_, end)| is_branch(end));
        let loops = loops.map(|(target, end)| target.wrapping_sub(code.base)..end.wrapping_sub(code.base)).collect();
        Profile { instructions, loops, simd_cycles }
    }
}
