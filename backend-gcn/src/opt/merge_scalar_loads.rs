//! `merge-scalar-loads`: merges a block's scalar loads of neighbouring dwords into wider loads.
//!
//! It needs SSA form and keeps it: each merged load becomes a copy from a part of the wide result. The wide load stands
//! where the earliest of its group stood. That needs no alias query, since selection uses a scalar load only for memory
//! that nothing has written before it. The wide load starts and ends with a dword that the program loads, so it never
//! reads beyond their object.

use wavesmith_isa::Opcode;

use crate::load_store::{SCALAR_LOADS, scalar_loads};
use crate::mir::{Bank, BlockId, Function, Inst, MemoryOperand, Operand, Reg};

/// A block is cut into windows of this many instructions, and only loads of one window are merged. Hoisting a load
/// further would keep its result in SGPRs for too long.
const WINDOW: usize = 96;

/// A scalar load at a constant offset from its base.
#[derive(Clone, Copy)]
struct ScalarLoad {
    /// The index of the instruction in its block.
    index: usize,
    base: Reg,
    result: Reg,
    /// The offset from the base, in dwords.
    start: i32,
}

impl ScalarLoad {
    fn of(index: usize, inst: &Inst) -> Option<ScalarLoad> {
        let is_mergeable = SCALAR_LOADS.contains(&inst.opcode()?)
            && inst.memory_operand(MemoryOperand::ScalarOffset) == Operand::Off
            && inst.modifiers.offset % 4 == 0
            && !inst.has_effects();
        if !is_mergeable {
            return None;
        }
        let base = inst.memory_operand(MemoryOperand::ScalarBase).reg()?;
        Some(ScalarLoad { index, base, result: inst.memory_data()?, start: inst.modifiers.offset / 4 })
    }

    /// The offset in dwords just past the load's last dword.
    fn end(&self) -> i32 {
        self.start + i32::from(self.result.dwords)
    }

    fn window(&self) -> usize {
        self.index / WINDOW
    }
}

pub fn merge_scalar_loads(function: &mut Function) {
    for block in function.blocks.keys() {
        let insts = function.blocks[block].insts.iter().enumerate();
        let mut loads: Vec<ScalarLoad> = insts.filter_map(|(index, inst)| ScalarLoad::of(index, inst)).collect();
        if loads.len() < 2 {
            continue;
        }
        loads.sort_by_key(|load| (load.base.first, load.window(), load.start));
        let mut wide_loads = Vec::new();
        for mut candidates in loads.chunk_by(|a, b| a.base == b.base && a.window() == b.window()) {
            while !candidates.is_empty() {
                let Some((opcode, group)) = widest_group(function, candidates) else {
                    candidates = &candidates[1..];
                    continue;
                };
                let earliest = group.iter().map(|load| load.index).min().expect("a group has several loads");
                wide_loads.push((earliest, merge_group(function, block, opcode, group)));
                candidates = &candidates[group.len()..];
            }
        }
        wide_loads.sort_by_key(|&(index, _)| index);
        function.blocks[block].insert_all(&wide_loads);
    }
}

/// Finds the widest opcode that can replace several of the first loads, and returns it with those loads. They must be
/// sorted by offset.
fn widest_group<'a>(function: &Function, loads: &'a [ScalarLoad]) -> Option<(Opcode, &'a [ScalarLoad])> {
    let start = loads[0].start;
    for opcode in scalar_loads(&function.target) {
        let width = i32::from(opcode.info().defs[0].dwords);
        // Each result must be an aligned part of the wide one, so that its copy can be coalesced.
        let alignment = |load: &ScalarLoad| i32::from(function.registers.alignment(load.result));
        let is_aligned = |load: &ScalarLoad| (load.start - start) % alignment(load) == 0;
        let count = loads.iter().take_while(|load| load.end() <= start + width && is_aligned(load)).count();
        let group = &loads[..count];

        // Bit N is set if some load of the group wants dword N of the wide result.
        let mut used_dwords = 0u32;
        for load in group {
            used_dwords |= ((1 << load.result.dwords) - 1) << (load.start - start);
        }
        let uses_last_dword = used_dwords >> (width - 1) == 1;
        let uses_more_than_half = 2 * used_dwords.count_ones() as i32 > width;
        if group.len() > 1 && uses_last_dword && uses_more_than_half {
            return Some((opcode, group));
        }
    }
    None
}

/// Turns the group's loads into copies, and returns the wide load that must come before them.
fn merge_group(function: &mut Function, block: BlockId, opcode: Opcode, group: &[ScalarLoad]) -> Inst {
    let lowest = group[0];
    let wide = function.registers.create(Bank::Scalar, opcode.info().defs[0].dwords);
    let insts = &mut function.blocks[block].insts;
    let mut wide_load = Inst::new(opcode, &[wide.into()], &[]).with_offset(4 * lowest.start);
    wide_load.set_memory_operand(MemoryOperand::ScalarBase, lowest.base);
    wide_load.memory = insts[lowest.index].memory;
    for load in group {
        wide_load.memory.class = wide_load.memory.class.shared_with(insts[load.index].memory.class);
        let source = wide.part((load.start - lowest.start) as u8, load.result.dwords);
        insts[load.index] = Inst::copy(load.result, source);
    }
    wide_load
}
