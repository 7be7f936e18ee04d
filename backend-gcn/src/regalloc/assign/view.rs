//! Presents a function to regalloc2: its blocks and edges, and those instructions that access the ranges to allocate.
//!
//! regalloc2 needs SSA form and no critical edges. So each write of a coalesced range starts a new value, a range that
//! several blocks write is a parameter of each block at whose start it is live, and each critical edge gets a block.
//! Such a block is added to the function only if regalloc2 puts moves in it.

use std::ops::Range;

use cranelift_entity::{EntityRef, SecondaryMap};
use regalloc2::{Block, Inst, InstRange, Operand, PRegSet, RegClass, VReg};
use smallvec::SmallVec;

use crate::mir::{Access, BlockId, Cfg, Function, Op, Reg, Tuple};
use crate::regalloc::accesses::{AccessKind, OperandAccess};
use crate::regalloc::coalesce::LiveRanges;

/// The class of regalloc2 that stands for ranges of this width.
pub fn class_of(dwords: u8) -> RegClass {
    if dwords == 1 { RegClass::Int } else { RegClass::Float }
}

/// What one of the view's instructions stands for.
#[derive(Clone, Copy)]
pub enum Site {
    Inst {
        block: BlockId,
        index: usize,
    },
    /// The point before an instruction. The view ends each block at one, and defines undefined values at them.
    Before {
        block: BlockId,
        index: usize,
    },
    /// The edge that one of a block's branches takes.
    Edge {
        block: BlockId,
        branch: usize,
    },
}

struct ViewInst {
    site: Site,
    operands: Range<usize>,
    is_call: bool,
    ends_block: bool,
}

#[derive(Clone, Default)]
struct ViewBlock {
    insts: Range<usize>,
    predecessors: SmallVec<[Block; 2]>,
    successors: SmallVec<[Block; 2]>,
    /// Ranges of `View::values`: the block's parameters, and its arguments for each successor.
    parameters: Range<usize>,
    arguments: SmallVec<[Range<usize>; 2]>,
}

#[derive(Default)]
pub struct View {
    blocks: Vec<ViewBlock>,
    insts: Vec<ViewInst>,
    /// For each instruction that ends a block, whether the block has no successor.
    returns: Vec<bool>,
    operands: Vec<Operand>,
    /// For each operand, the root of its range.
    operand_roots: Vec<Reg>,
    values: Vec<VReg>,
    value_count: usize,
    call_clobbers: PRegSet,
}

impl View {
    /// Returns `None` if regalloc2 could not express the function.
    pub fn of(function: &Function, ranges: &LiveRanges, roots: &[Reg], call_clobbers: PRegSet) -> Option<View> {
        let mut builder = ViewBuilder {
            function,
            ranges,
            view: View { call_clobbers, ..View::default() },
            states: SecondaryMap::new(),
            parameters: SecondaryMap::new(),
            first_blocks: SecondaryMap::new(),
        };
        builder.find_parameters(roots);
        builder.lay_out_blocks()?;
        for id in function.blocks.keys() {
            builder.add_block(id)?;
        }
        Some(builder.view)
    }

    pub fn site(&self, inst: Inst) -> Site {
        self.insts[inst.index()].site
    }

    /// Each of the view's instructions that stands for one of the function's, with that one's block and index.
    pub fn real_insts(&self) -> impl Iterator<Item = (Inst, BlockId, usize)> {
        self.insts.iter().enumerate().filter_map(|(number, inst)| match inst.site {
            Site::Inst { block, index } => Some((Inst::new(number), block, index)),
            _ => None,
        })
    }

    /// For each operand of an instruction, its range's root and whether it is a use or a def.
    pub fn operand_roots(&self, inst: Inst) -> impl Iterator<Item = (Reg, Access)> + Clone {
        let is_def = |index: usize| self.operands[index].kind() == regalloc2::OperandKind::Def;
        let indices = self.insts[inst.index()].operands.clone();
        indices.map(move |index| (self.operand_roots[index], if is_def(index) { Access::Write } else { Access::Read }))
    }
}

/// What the builder knows of one range that is to be allocated.
#[derive(Clone, Copy, Default)]
struct RangeState {
    is_allocated_here: bool,
    /// Whether one block has all the writes and is never entered with the range live. Its last write then dominates
    /// every read in another block.
    has_one_defining_block: bool,
    /// The value that the range holds, and the block in which it got that.
    current: Option<(VReg, BlockId)>,
}

/// How one instruction accesses one range.
struct RangeAccess {
    root: Reg,
    is_read: bool,
    is_read_late: bool,
    is_written: bool,
    is_written_early: bool,
}

struct ViewBuilder<'a> {
    function: &'a Function,
    ranges: &'a LiveRanges,
    view: View,
    states: SecondaryMap<Tuple, RangeState>,
    /// The roots of the ranges that are parameters of each block.
    parameters: SecondaryMap<BlockId, Vec<Reg>>,
    /// The view's number for each of the function's blocks. The blocks on its critical edges follow it.
    first_blocks: SecondaryMap<BlockId, usize>,
}

impl ViewBuilder<'_> {
    fn tuple_of(&self, root: Reg) -> Tuple {
        self.function.registers.tuple_of(root.first)
    }

    /// The root of the range that an access belongs to, if that range is allocated here.
    fn root_of(&self, access: &OperandAccess) -> Option<Reg> {
        let tuple = self.function.registers.try_tuple_of(self.ranges.root_unit(access.first))?;
        self.states[tuple].is_allocated_here.then(|| self.function.registers[tuple].reg)
    }

    fn find_parameters(&mut self, roots: &[Reg]) {
        let accesses = &self.ranges.accesses;
        for &root in roots {
            let tuple = self.tuple_of(root);
            self.states[tuple] = RangeState { is_allocated_here: true, has_one_defining_block: true, current: None };
        }
        let mut sources: SecondaryMap<Tuple, Option<BlockId>> = SecondaryMap::new();
        for block in self.function.blocks.keys() {
            for access in accesses.in_block(block).iter().filter(|access| !access.is_read()) {
                let Some(root) = self.root_of(access) else { continue };
                let tuple = self.tuple_of(root);
                self.states[tuple].has_one_defining_block &= *sources[tuple].get_or_insert(block) == block;
            }
        }
        for &root in roots {
            let tuple = self.tuple_of(root);
            let is_live_in = |block: BlockId| self.is_live(root, accesses.positions(block).start);
            if self.states[tuple].has_one_defining_block && !sources[tuple].is_some_and(is_live_in) {
                continue;
            }
            self.states[tuple].has_one_defining_block = false;
            for (start, end) in self.ranges.spans(root) {
                for block in accesses.blocks_starting_in(start..end).filter(|block| block.index() > 0) {
                    self.parameters[block].push(root);
                }
            }
        }
    }

    fn is_live(&self, root: Reg, position: u32) -> bool {
        root.units().any(|unit| self.ranges.intervals.is_live(unit, position))
    }

    /// Each successor of the block, and whether the edge to it is critical and so needs a block of its own.
    fn critical_edges(&self, block: BlockId) -> SmallVec<[(BlockId, bool); 2]> {
        let successors = self.function.blocks[block].successors(Cfg::Wave);
        let is_join = |target: BlockId| self.function.blocks[target].predecessors(Cfg::Wave).len() > 1;
        let is_critical = |target: BlockId| matches!(successors[..], [one, other] if one == other || is_join(target));
        successors.iter().map(|&target| (target, is_critical(target))).collect()
    }

    fn lay_out_blocks(&mut self) -> Option<()> {
        let mut count = 0;
        for (id, block) in self.function.blocks.iter() {
            // regalloc2 takes no unreachable block, and no edge into the first.
            if block.predecessors(Cfg::Wave).is_empty() != (id.index() == 0) {
                return None;
            }
            self.first_blocks[id] = count;
            count += 1 + self.critical_edges(id).iter().filter(|(_, is_critical)| *is_critical).count();
        }
        self.view.blocks.resize(count, ViewBlock::default());
        Some(())
    }

    fn add_block(&mut self, id: BlockId) -> Option<()> {
        let (own, first_inst, first_value) = (self.first_blocks[id], self.view.insts.len(), self.view.values.len());
        for index in 0..self.parameters[id].len() {
            let value = self.define(self.parameters[id][index], id);
            self.view.values.push(value);
        }
        self.view.blocks[own].parameters = first_value..self.view.values.len();

        let block = &self.function.blocks[id];
        let mut with_accesses = self.ranges.accesses.by_inst(id).peekable();
        let has_calls = self.function.frame.has_calls;
        for index in 0..block.insts.len() {
            let accesses = with_accesses.next_if(|&(at, _)| at == index).map_or(&[][..], |(_, accesses)| accesses);
            let is_call = has_calls && block.insts[index].op == Op::Call;
            if is_call || !accesses.is_empty() {
                self.add_inst(id, index, accesses, is_call)?;
            }
        }

        let (edges, end) = (self.critical_edges(id), Site::Before { block: id, index: block.branches_start() });
        let arguments: SmallVec<[_; 2]> =
            edges.iter().map(|&(target, _)| self.add_arguments(id, target, end)).collect();
        self.end_block(own, first_inst, end, edges.is_empty());
        let mut middle = own;
        for (branch, (&(target, is_critical), arguments)) in edges.iter().zip(arguments).enumerate() {
            let mut source = own;
            if is_critical {
                middle += 1;
                self.connect(own, middle, 0..0);
                self.end_block(middle, self.view.insts.len(), Site::Edge { block: id, branch }, false);
                source = middle;
            }
            self.connect(source, self.first_blocks[target], arguments);
        }
        Some(())
    }

    fn add_arguments(&mut self, from: BlockId, to: BlockId, end: Site) -> Range<usize> {
        let (first, last_position) = (self.view.values.len(), self.ranges.accesses.positions(from).end - 1);
        for index in 0..self.parameters[to].len() {
            let root = self.parameters[to][index];
            if !self.is_live(root, last_position) {
                let tuple = self.tuple_of(root);
                self.states[tuple].current = None;
            }
            let value = self.current_value(root, from, end);
            self.view.values.push(value);
        }
        first..self.view.values.len()
    }

    fn connect(&mut self, from: usize, to: usize, arguments: Range<usize>) {
        self.view.blocks[from].successors.push(Block::new(to));
        self.view.blocks[from].arguments.push(arguments);
        self.view.blocks[to].predecessors.push(Block::new(from));
    }

    fn end_block(&mut self, block: usize, first_inst: usize, site: Site, returns: bool) {
        let none = self.view.operands.len()..self.view.operands.len();
        self.view.returns.resize(self.view.insts.len(), false);
        self.view.returns.push(returns);
        self.view.insts.push(ViewInst { site, operands: none, is_call: false, ends_block: true });
        self.view.blocks[block].insts = first_inst..self.view.insts.len();
    }

    fn add_inst(&mut self, block: BlockId, index: usize, accesses: &[OperandAccess], is_call: bool) -> Option<()> {
        let inst = &self.function.blocks[block].insts[index];
        let accesses = self.by_range(inst, accesses);
        if accesses.is_empty() && !is_call {
            return Some(());
        }
        // regalloc2 keeps the other inputs apart from only one result that reuses an input's register.
        if accesses.iter().filter(|access| access.is_read && access.is_written).count() > 1 {
            return None;
        }
        let mut operands: SmallVec<[(Operand, Reg); 4]> = SmallVec::new();
        for access in accesses.iter().filter(|access| access.is_read) {
            let value = self.current_value(access.root, block, Site::Before { block, index });
            let is_late = access.is_read_late && !access.is_written;
            operands
                .push((if is_late { Operand::reg_use_at_end(value) } else { Operand::reg_use(value) }, access.root));
        }
        for access in accesses.iter().filter(|access| access.is_written) {
            let value = self.define(access.root, block);
            let operand = match operands.iter().position(|&(_, root)| root == access.root) {
                Some(input) => Operand::reg_reuse_def(value, input),
                None if access.is_written_early => Operand::reg_def_at_start(value),
                None => Operand::reg_def(value),
            };
            operands.push((operand, access.root));
        }
        self.push_inst(Site::Inst { block, index }, &operands, is_call);
        Some(())
    }

    /// Sums up an instruction's accesses for each range. To regalloc2, a write of half a pair whose other half is live
    /// also reads the pair.
    fn by_range(&self, inst: &crate::mir::Inst, accesses: &[OperandAccess]) -> SmallVec<[RangeAccess; 4]> {
        let mut summed: SmallVec<[RangeAccess; 4]> = SmallVec::new();
        if inst.as_copy().is_some_and(|(to, from)| self.ranges.in_root(to) == self.ranges.in_root(from)) {
            return summed;
        }
        let intervals = &self.ranges.intervals;
        for access in accesses {
            let Some(root) = self.root_of(access) else { continue };
            let (position, first) = (access.inst_position(), self.ranges.root_unit(access.first));
            let units = first..first + u32::from(access.dwords);
            let starts_value =
                |unit| intervals.is_live(unit, position + 1) && !intervals.is_live_through(unit, position);
            if access.kind == AccessKind::Undefine && !units.clone().any(starts_value) {
                continue;
            }
            let at = summed.iter().position(|own| own.root == root).unwrap_or_else(|| {
                summed.push(RangeAccess {
                    root,
                    is_read: false,
                    is_read_late: false,
                    is_written: false,
                    is_written_early: false,
                });
                summed.len() - 1
            });
            let is_kept = |unit: u32| {
                (access.kind == AccessKind::Undefine || !units.contains(&unit))
                    && intervals.is_live_through(unit, position)
            };
            summed[at].is_read |= access.is_read() || root.units().any(is_kept);
            summed[at].is_read_late |= access.position > position;
            summed[at].is_written |= !access.is_read();
            summed[at].is_written_early |= access.kind == AccessKind::WriteEarly;
        }
        summed
    }

    fn push_inst(&mut self, site: Site, operands: &[(Operand, Reg)], is_call: bool) {
        let first = self.view.operands.len();
        self.view.operands.extend(operands.iter().map(|&(operand, _)| operand));
        self.view.operand_roots.extend(operands.iter().map(|&(_, root)| root));
        self.view.insts.push(ViewInst { site, operands: first..self.view.operands.len(), is_call, ends_block: false });
    }

    fn define(&mut self, root: Reg, block: BlockId) -> VReg {
        let (value, tuple) = (VReg::new(self.view.value_count, class_of(root.dwords)), self.tuple_of(root));
        self.view.value_count += 1;
        self.states[tuple].current = Some((value, block));
        value
    }

    /// The value of a range. One that is undefined is first defined at `site`.
    fn current_value(&mut self, root: Reg, block: BlockId, site: Site) -> VReg {
        let tuple = self.tuple_of(root);
        let state = self.states[tuple];
        if let Some((value, _)) = state.current.filter(|&(_, source)| source == block || state.has_one_defining_block) {
            return value;
        }
        let value = self.define(root, block);
        self.push_inst(site, &[(Operand::reg_def(value), root)], false);
        // Such a definition does not dominate the reads in other blocks.
        if state.has_one_defining_block {
            self.states[tuple].current = None;
        }
        value
    }
}

impl regalloc2::Function for View {
    fn num_insts(&self) -> usize {
        self.insts.len()
    }

    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    fn entry_block(&self) -> Block {
        Block::new(0)
    }

    fn block_insns(&self, block: Block) -> InstRange {
        let insts = &self.blocks[block.index()].insts;
        InstRange::new(Inst::new(insts.start), Inst::new(insts.end))
    }

    fn block_succs(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].successors
    }

    fn block_preds(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].predecessors
    }

    fn block_params(&self, block: Block) -> &[VReg] {
        &self.values[self.blocks[block.index()].parameters.clone()]
    }

    fn is_ret(&self, inst: Inst) -> bool {
        self.returns[inst.index()]
    }

    fn is_branch(&self, inst: Inst) -> bool {
        self.insts[inst.index()].ends_block && !self.is_ret(inst)
    }

    fn branch_blockparams(&self, block: Block, _: Inst, successor: usize) -> &[VReg] {
        &self.values[self.blocks[block.index()].arguments[successor].clone()]
    }

    fn inst_operands(&self, inst: Inst) -> &[Operand] {
        &self.operands[self.insts[inst.index()].operands.clone()]
    }

    fn inst_clobbers(&self, inst: Inst) -> PRegSet {
        if self.insts[inst.index()].is_call { self.call_clobbers } else { PRegSet::empty() }
    }

    fn num_vregs(&self) -> usize {
        self.value_count
    }

    fn spillslot_size(&self, class: RegClass) -> usize {
        if class == class_of(1) { 1 } else { 2 }
    }
}
