//! What the spiller has decided: which dwords are in registers at the two ends of each block, and the code to add.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::mir::{Bank, BlockId, Inst, Operand, Reg};
use crate::regalloc::accesses::Accesses;
use crate::regalloc::edits::Edits;
use crate::regalloc::intervals::Intervals;

/// A dword that is in a register. Every other live dword is in its spill slot, or is a constant.
#[derive(Clone, Copy)]
pub struct Resident {
    pub unit: u32,
    /// Whether the spill slot lacks the present value.
    pub is_dirty: bool,
}

/// The residents at the start and at the end of one block. The lists are sorted by unit.
#[derive(Clone, Default)]
pub struct BlockState {
    pub entry: Vec<Resident>,
    pub exit: Vec<Resident>,
    /// The units that the block leaves undefined. They are neither in a register nor in a slot.
    pub undefined: Vec<u32>,
}

/// For some units, the positions during which a decision made later in the walk applies.
#[derive(Default)]
pub struct Backdated(FxHashMap<u32, Vec<Range<u32>>>);

impl Backdated {
    /// Adds a range of positions. It must not end before any of the unit's other ranges starts, so that they stay
    /// sorted.
    pub fn add(&mut self, unit: u32, mut positions: Range<u32>) {
        let ranges = self.0.entry(unit).or_default();
        while let Some(overlapped) = ranges.pop_if(|last| last.end >= positions.start) {
            positions = positions.start.min(overlapped.start)..positions.end.max(overlapped.end);
        }
        ranges.push(positions);
    }

    fn contains(&self, unit: u32, position: u32) -> bool {
        let Some(ranges) = self.0.get(&unit) else { return false };
        ranges.get(ranges.partition_point(|range| range.end <= position)).is_some_and(|range| range.start <= position)
    }
}

pub struct Plan<'a> {
    pub bank: Bank,
    pub accesses: &'a Accesses,
    pub intervals: &'a Intervals,
    /// The value of each unit that only ever holds one constant. Such a unit is rematerialised and never stored.
    pub constants: FxHashMap<u32, Operand>,
    pub states: SecondaryMap<BlockId, BlockState>,
    /// Where units count as evicted already, because their eviction was moved up to a loop's header.
    pub evicted: Backdated,
    /// Where units count as stored already, because their store was moved out of a loop.
    pub stored: Backdated,
    /// Each [`Op::Keep`](crate::mir::Op::Keep) of a dword that was resident, with its block and index.
    pub kept: Vec<(BlockId, usize, u32)>,
    pub edits: Edits,
}

impl Plan<'_> {
    /// The residents at the start of a block.
    pub fn entry(&self, block: BlockId) -> Vec<Resident> {
        self.revised(&self.states[block].entry, self.accesses.positions(block).start)
    }

    /// The residents at the end of a block.
    pub fn exit(&self, block: BlockId) -> Vec<Resident> {
        self.revised(&self.states[block].exit, self.accesses.positions(block).end - 1)
    }

    fn revised(&self, residents: &[Resident], position: u32) -> Vec<Resident> {
        let remaining = residents.iter().filter(|resident| !self.evicted.contains(resident.unit, position));
        let is_dirty = |resident: &Resident| resident.is_dirty && !self.stored.contains(resident.unit, position);
        remaining.map(|resident| Resident { is_dirty: is_dirty(resident), ..*resident }).collect()
    }

    pub fn is_live_in(&self, unit: u32, block: BlockId) -> bool {
        self.intervals.is_live(unit, self.accesses.positions(block).start)
    }

    pub fn is_undefined_after(&self, unit: u32, block: BlockId) -> bool {
        self.states[block].undefined.binary_search(&unit).is_ok()
    }

    pub fn store(&self, unit: u32) -> Inst {
        Inst::copy(Operand::SpillSlot(unit), self.register(unit))
    }

    pub fn reload(&self, unit: u32) -> Inst {
        match self.constants.get(&unit) {
            Some(&constant) => Inst::assign(self.register(unit), constant),
            None => Inst::copy(self.register(unit), Operand::SpillSlot(unit)),
        }
    }

    pub fn is_evicted(&self, unit: u32, position: u32) -> bool {
        self.evicted.contains(unit, position)
    }

    pub fn register(&self, unit: u32) -> Reg {
        Reg { first: unit, dwords: 1, bank: self.bank }
    }
}

/// Looks a unit up in a sorted list.
pub fn find(residents: &[Resident], unit: u32) -> Option<Resident> {
    residents.binary_search_by_key(&unit, |resident| resident.unit).ok().map(|index| residents[index])
}
