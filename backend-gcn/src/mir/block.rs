//! Basic blocks, their phis, and their edges in the two control-flow graphs.

use std::ops::Range;

use smallvec::SmallVec;
use wavesmith_isa::{Flags, Opcode};

use super::inst::{Inst, Purpose};
use super::operand::{BlockId, Operand};
use crate::register::{Bank, Reg};

/// One of the two views of control flow. They differ where a branch is divergent: the wave runs both sides in turn,
/// while a lane runs only one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cfg {
    /// The edges that the program counter follows, which the branch instructions give. ACO calls this CFG linear.
    Wave,
    /// The edges that one lane follows, past the blocks in which it is turned off. ACO calls this CFG logical.
    Lane,
}

impl Cfg {
    pub const BOTH: [Cfg; 2] = [Cfg::Wave, Cfg::Lane];

    /// The graph along which a bank's values flow, unless they are whole-wave values.
    pub fn of_bank(bank: Bank) -> Cfg {
        if bank == Bank::Scalar { Cfg::Wave } else { Cfg::Lane }
    }
}

/// A phi of one or two dwords.
#[derive(Clone, Debug)]
pub struct Phi {
    pub result: Reg,
    /// One entry for each predecessor in the result's CFG, in layout order. A value is a register of the result's
    /// bank and width, a constant that [`Inst::assign`] can give it, or `Off` if it is undefined.
    pub inputs: SmallVec<[(BlockId, Operand); 2]>,
}

impl Phi {
    pub fn input_from(&self, predecessor: BlockId) -> Operand {
        let index = self.inputs.binary_search_by_key(&predecessor, |&(block, _)| block);
        self.inputs[index.expect("a phi has an input for each predecessor")].1
    }
}

pub type BlockList = SmallVec<[BlockId; 2]>;

#[derive(Clone, Default)]
pub struct Block {
    pub phis: Vec<Phi>,
    /// The branches come last. Until `tidy-branches`, no block falls through.
    pub insts: Vec<Inst>,
    /// The successors in the lane CFG, if they are not the branch targets. Where lanes take the branches, the list is
    /// in the order of the branches. A block that no lane runs has an empty list.
    pub lane_successors: Option<BlockList>,
    /// The sorted predecessors in each [`Cfg`]. `Function::link_blocks` derives this field and the next two.
    pub(super) predecessors: [BlockList; 2],
    pub(super) loop_ends: [Option<BlockId>; 2],
    /// The number of loops of the wave's CFG that contain the block.
    pub loop_depth: u32,
}

impl Block {
    pub fn new(insts: Vec<Inst>) -> Block {
        Block { insts, ..Block::default() }
    }

    pub fn predecessors(&self, cfg: Cfg) -> &[BlockId] {
        &self.predecessors[cfg as usize]
    }

    /// If the block is a loop's header, the last block of that loop in the layout.
    pub fn loop_end(&self, cfg: Cfg) -> Option<BlockId> {
        self.loop_ends[cfg as usize]
    }

    pub fn is_loop_header(&self) -> bool {
        self.loop_end(Cfg::Wave).is_some()
    }

    pub fn successors(&self, cfg: Cfg) -> BlockList {
        match &self.lane_successors {
            Some(successors) if cfg == Cfg::Lane => successors.clone(),
            _ => self.branch_targets().collect(),
        }
    }

    /// An estimate of how often the block runs, from its loop depth.
    pub fn frequency(&self) -> u64 {
        const ITERATIONS: u64 = 8;
        const DEEPEST_COUNTED: u32 = 8;
        ITERATIONS.pow(self.loop_depth.min(DEEPEST_COUNTED))
    }

    /// The instructions one by one, but for the halves of a VOPD pair, which come together.
    pub fn issue_groups(&self) -> impl Iterator<Item = &[Inst]> {
        self.insts.chunk_by(|first, _| first.purpose == Purpose::Paired)
    }

    /// The index of the first of the branches that end the block.
    pub fn branches_start(&self) -> usize {
        self.insts.len() - self.insts.iter().rev().take_while(|inst| inst.branch_target().is_some()).count()
    }

    pub fn branch_targets(&self) -> impl Iterator<Item = BlockId> {
        self.insts[self.branches_start()..].iter().filter_map(Inst::branch_target)
    }

    /// The index of the first instruction that runs with all of the block's lanes on.
    pub fn body_start(&self) -> usize {
        let restores = |inst: &Inst| matches!(inst.purpose, Purpose::RestoreExec | Purpose::Rejoin);
        self.insts.iter().position(restores).map_or(0, |index| index + 1)
    }

    /// The index before which code for the block's successors goes. All of the block's lanes are still on there.
    pub fn body_end(&self) -> usize {
        if let Some(narrowing) = self.narrowing() {
            return narrowing;
        }
        // The comparison stays next to its branch, where later passes look for it. Before any other branch, a writer
        // of SCC is there for its result, such as the low half of a sum whose high half has died.
        let branches = self.branches_start();
        let compares = self.insts[..branches].last().is_some_and(|inst| inst.purpose == Purpose::Condition);
        let reads_scc = self.insts.get(branches).is_some_and(|branch| branch.flags().contains(Flags::READS_SCC));
        branches - usize::from(compares && reads_scc)
    }

    /// The index of the instruction that turns lanes off, if the block ends in a divergent branch.
    pub fn narrowing(&self) -> Option<usize> {
        self.insts.iter().rposition(|inst| inst.purpose == Purpose::NarrowExec)
    }

    /// The indices before which a register of the bank may be copied, spilled or reloaded, both ends included. A
    /// vector instruction obeys `exec`, so it must lie in the block's body.
    pub fn insertion_range(&self, bank: Bank) -> Range<usize> {
        if bank == Bank::Scalar { 0..self.branches_start() } else { self.body_start()..self.body_end() }
    }

    /// The lane successor of a divergent branch for which lanes wait, turned off, while the wave runs other blocks.
    /// No code can be put on that edge.
    pub fn waiting_successor(&self) -> Option<BlockId> {
        self.narrowing()?;
        let successors = self.successors(Cfg::Lane);
        // Lanes that leave a loop wait at its exit. Everywhere else the waiting lanes' successor comes first.
        let repeats = self.insts[self.branches_start()].is(Opcode::SCbranchExecnz);
        if repeats { successors.last().copied() } else { successors.first().copied() }
    }

    /// Puts each instruction before the one that has its index now. The additions must be sorted by index.
    pub fn insert_all(&mut self, additions: &[(usize, Inst)]) {
        debug_assert!(additions.is_sorted_by_key(|&(index, _)| index));
        let mut end = self.insts.len();
        self.insts.reserve_exact(additions.len());
        self.insts.extend(additions.iter().map(|&(_, inst)| inst));
        for (earlier, &(index, inst)) in additions.iter().enumerate().rev() {
            self.insts.copy_within(index..end, index + earlier + 1);
            self.insts[index + earlier] = inst;
            end = index;
        }
    }
}
