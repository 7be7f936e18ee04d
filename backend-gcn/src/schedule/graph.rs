//! The scheduler's dependence graph, for all blocks of a function.
//!
//! A node is an instruction, or a bundle that passes SCC or VCC along. Data edges go through values, one for each dword
//! that a block reads or writes, so the schedulers can count register pressure as they go. Ordering edges keep memory
//! accesses that may alias, and the writes of `m0`, in order. Nodes and values are numbered through the function, and
//! each block has a range of both.

use std::ops::Range;

use wavesmith_isa::{Flags, Format};

use crate::analysis::live_blocks::LiveBlocks;
use crate::analysis::occupancy::Pressure;
use crate::mir::{Bank, Block, BlockId, Cfg, FIRST_VIRTUAL, Footprint, Function, Inst, Op, Purpose, Reg};

/// No node, value or list entry.
pub const NONE: u32 = u32::MAX;

/// Once this many accesses have been seen, the next store is ordered after all of them and stands in for them. That keeps
/// the search for aliases linear.
const ALIAS_WINDOW: usize = 96;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A scheduling barrier: no node moves across it.
    Fixed,
    Arithmetic,
    Store,
    VectorLoad,
    LocalLoad,
    ScalarLoad,
}

impl Kind {
    pub fn is_load(self) -> bool {
        matches!(self, Kind::VectorLoad | Kind::LocalLoad | Kind::ScalarLoad)
    }
}

/// One instruction, or several that pass SCC or VCC between them.
pub struct Node {
    /// The indices of the instructions in their block.
    pub insts: Range<u32>,
    pub kind: Kind,
    /// Roughly how many issue slots the node takes.
    pub cost: u16,
    /// Whether the node is the first reader of some load's result, and so is where the wave waits for it.
    pub waits_for_load: bool,
    /// The node's entries in `Graph::reads`.
    reads: Range<u32>,
    /// The values that the node defines.
    pub writes: Range<u32>,
}

/// What one dword holds from one write to the next, within one block.
pub struct Value {
    unit: u32,
    pub bank: Bank,
    /// The node that defines the value, or `NONE` if it is defined on entry to the block.
    pub writer: u32,
    /// Whether a phi of the block defines the value.
    is_phi: bool,
    /// Whether nothing overwrites the value in its block. Only `m0` and reserved registers are ever overwritten.
    is_last: bool,
    pub is_live_out: bool,
    /// The index in `Graph::reads` of the value's latest read, which heads a linked list of them.
    last_read: u32,
}

impl Value {
    fn is_live_in(&self) -> bool {
        self.writer == NONE && !self.is_phi
    }

    pub fn is_used(&self) -> bool {
        self.is_live_out || self.last_read != NONE
    }
}

/// A node's read of a value.
struct Read {
    value: u32,
    node: u32,
    /// The index of the previous read of the same value.
    earlier: u32,
}

/// The part of the graph that belongs to one block.
pub struct BlockNodes {
    pub nodes: Range<usize>,
    pub values: Range<usize>,
    /// The pressure at the end of the block, with the values that only pass through it.
    pub live_out: Pressure,
}

/// An entry in the linked list of the nodes that must precede some node, though it reads nothing of theirs.
#[derive(Clone, Copy)]
struct Ordering {
    earlier: u32,
    next: u32,
}

#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub values: Vec<Value>,
    pub blocks: Vec<BlockNodes>,
    reads: Vec<Read>,
    orderings: Vec<Ordering>,
    /// For each node, the head of its list in `orderings`.
    first_ordering: Vec<u32>,
}

impl Graph {
    pub fn of(function: &Function) -> Graph {
        let units = function.registers.unit_count();
        let count = function.size();
        let mut builder = GraphBuilder {
            function,
            graph: Graph {
                nodes: Vec::with_capacity(count),
                values: Vec::with_capacity(2 * count),
                reads: Vec::with_capacity(3 * count),
                first_ordering: Vec::with_capacity(count),
                ..Graph::default()
            },
            held: vec![NONE; units],
            first_value: 0,
            loads: Vec::new(),
            stores: Vec::new(),
            fence: NONE,
        };
        let mut phi_inputs = &phi_inputs(function)[..];
        for (id, block) in function.blocks.iter() {
            let own;
            (own, phi_inputs) = phi_inputs.split_at(phi_inputs.partition_point(|input| input.predecessor == id));
            builder.add_block(block, own);
        }
        builder.graph.mark_live_out(function);
        builder.graph
    }

    /// The units of the values that pass `is_wanted`, each with its block, sorted.
    fn units_in_blocks(&self, is_wanted: impl Fn(&Value) -> bool) -> Vec<(u32, u32)> {
        let mut pairs = Vec::new();
        for (number, block) in (0..).zip(&self.blocks) {
            let wanted = self.values[block.values.clone()].iter().filter(|value| is_wanted(value));
            pairs.extend(wanted.map(|value| (value.unit, number)));
        }
        pairs.sort_unstable();
        pairs
    }

    /// Runs liveness across the blocks, and fills in `Value::is_live_out` and `BlockNodes::live_out`.
    fn mark_live_out(&mut self, function: &Function) {
        let registers = &function.registers;
        let tuple_of = |unit: u32| registers[registers.tuple_of(unit)].reg;
        let reads = self.units_in_blocks(|value| value.is_live_in() && value.unit >= FIRST_VIRTUAL);
        let mut is_global = vec![false; registers.unit_count()];
        for &(unit, _) in &reads {
            is_global[unit as usize] = true;
        }
        let writes =
            self.units_in_blocks(|value| !value.is_live_in() && value.is_last && is_global[value.unit as usize]);
        let live = Cfg::BOTH.map(|cfg| {
            let reads: Vec<_> =
                reads.iter().copied().filter(|&(unit, _)| function.cfg_of(tuple_of(unit)) == cfg).collect();
            LiveBlocks::new(function, cfg, &reads, &writes)
        });

        let (mut is_live, mut pressure) = (vec![false; registers.unit_count()], Pressure::default());
        for (number, block) in (0..).zip(&mut self.blocks) {
            for unit in live.iter().flat_map(|live| live.starting_at(number)) {
                is_live[unit as usize] = true;
                pressure[tuple_of(unit).bank] += 1;
            }
            block.live_out = pressure;
            for value in &mut self.values[block.values.clone()] {
                value.is_live_out = value.is_last && is_live[value.unit as usize];
            }
            for unit in live.iter().flat_map(|live| live.ending_at(number)) {
                is_live[unit as usize] = false;
                pressure[tuple_of(unit).bank] -= 1;
            }
        }
    }

    /// The values that a node reads.
    pub fn reads(&self, node: u32) -> impl Iterator<Item = usize> {
        let Range { start, end } = self.nodes[node as usize].reads;
        self.reads[start as usize..end as usize].iter().map(|read| read.value as usize)
    }

    /// The values that a node defines.
    pub fn writes(&self, node: u32) -> Range<usize> {
        let writes = &self.nodes[node as usize].writes;
        writes.start as usize..writes.end as usize
    }

    /// The nodes that read a value, last first.
    pub fn readers(&self, value: usize) -> impl Iterator<Item = u32> {
        let read = |index: u32| self.reads.get(index as usize);
        std::iter::successors(read(self.values[value].last_read), move |later| read(later.earlier))
            .map(|read| read.node)
    }

    /// The nodes that must come before this one. A node may be listed more than once.
    pub fn predecessors(&self, node: u32) -> impl Iterator<Item = u32> {
        let entry = |index: u32| self.orderings.get(index as usize);
        let ordered =
            std::iter::successors(entry(self.first_ordering[node as usize]), move |ordering| entry(ordering.next));
        let writers = self.reads(node).map(|value| self.values[value].writer).filter(|&writer| writer != NONE);
        writers.chain(ordered.map(|ordering| ordering.earlier))
    }

    /// Adds an ordering edge, unless either end is `NONE` or the edge would lead backwards.
    fn order(&mut self, earlier: u32, later: u32) {
        if earlier < later && later != NONE {
            let next = std::mem::replace(&mut self.first_ordering[later as usize], self.orderings.len() as u32);
            self.orderings.push(Ordering { earlier, next });
        }
    }

    /// Orders every reader of a value before the node `later`.
    fn order_readers(&mut self, value: u32, later: u32) {
        let mut next = self.values[value as usize].last_read;
        while let Some(&Read { node, earlier, .. }) = self.reads.get(next as usize) {
            self.order(node, later);
            next = earlier;
        }
    }
}

/// A register that a phi takes from one of its predecessors.
struct PhiInput {
    predecessor: BlockId,
    value: Reg,
    result: Reg,
}

/// The function's phi inputs, sorted by predecessor.
fn phi_inputs(function: &Function) -> Vec<PhiInput> {
    let mut inputs = Vec::new();
    for phi in function.blocks.values().flat_map(|block| &block.phis) {
        for &(predecessor, value) in &phi.inputs {
            inputs.extend(value.reg().map(|value| PhiInput { predecessor, value, result: phi.result }));
        }
    }
    inputs.sort_by_key(|input| input.predecessor);
    inputs
}

struct GraphBuilder<'a> {
    function: &'a Function,
    graph: Graph,
    /// For each unit, the value that it holds. A number below `first_value` is left over from an earlier block.
    held: Vec<u32>,
    /// The first value of the present block.
    first_value: u32,
    /// The loads and the stores since `fence`, each with its node.
    loads: Vec<(u32, Footprint)>,
    stores: Vec<(u32, Footprint)>,
    /// The last store that was ordered after all earlier accesses. See [`ALIAS_WINDOW`].
    fence: u32,
}

impl GraphBuilder<'_> {
    fn add_block(&mut self, block: &Block, phi_inputs: &[PhiInput]) {
        let (insts, first_node) = (&block.insts[..], self.graph.nodes.len());
        self.first_value = self.graph.values.len() as u32;
        for phi in &block.phis {
            for unit in phi.result.units() {
                let value = self.new_value(unit, phi.result.bank, NONE);
                self.graph.values[value as usize].is_phi = true;
            }
        }
        let mut start = 0;
        while start < insts.len() {
            let end = start + bundle_length(&insts[start..]);
            self.add_node(insts, start..end);
            start = end;
        }
        phi_inputs.iter().for_each(|input| self.add_phi_input(input));
        self.graph.blocks.push(BlockNodes {
            nodes: first_node..self.graph.nodes.len(),
            values: self.first_value as usize..self.graph.values.len(),
            live_out: Pressure::default(),
        });
    }

    /// The value that a unit holds, if the present block has read or written it.
    fn value_in(&self, unit: u32) -> Option<u32> {
        self.held.get(unit as usize).copied().filter(|&value| value != NONE && value >= self.first_value)
    }

    fn new_value(&mut self, unit: u32, bank: Bank, writer: u32) -> u32 {
        self.held[unit as usize] = self.graph.values.len() as u32;
        let value = Value { unit, bank, writer, is_phi: false, is_last: true, is_live_out: false, last_read: NONE };
        self.graph.values.push(value);
        self.held[unit as usize]
    }

    fn add_node(&mut self, all: &[Inst], range: Range<usize>) {
        let (insts, node, function) = (&all[range.clone()], self.graph.nodes.len() as u32, self.function);
        let (first_read, mut waits) = (self.graph.reads.len() as u32, false);
        self.graph.first_ordering.push(NONE);
        let is_tracked = |reg: Reg| reg.is_virtual() || reg == Reg::M0;
        for (index, inst) in insts.iter().enumerate() {
            let is_defined_in_node =
                |unit: u32| insts[..index].iter().flat_map(Inst::def_registers).any(|def| def.units().contains(&unit));
            let mut read = |reg: Reg| {
                for unit in reg.units().filter(|&unit| is_tracked(reg) && !is_defined_in_node(unit)) {
                    waits |= self.read(unit, reg.bank, node);
                }
            };
            function.visit_reads(inst, &mut read);
            let needs_m0 = inst.opcode().is_some_and(|opcode| matches!(opcode.format(), Format::Ds | Format::Flat));
            if inst.flags().contains(Flags::READS_M0) || needs_m0 {
                read(Reg::M0);
            }
        }
        let first_write = self.graph.values.len() as u32;
        for inst in insts {
            function.visit_writes(inst, |reg, _| {
                if is_tracked(reg) {
                    reg.units().for_each(|unit| self.write(unit, reg.bank, node));
                }
            });
        }
        let kind = kind_of(insts);
        match Footprint::of(&insts[0]) {
            _ if kind == Kind::Fixed => self.forget_accesses(),
            Some(footprint) if !footprint.is_invariant() => self.order_access(node, footprint),
            _ => {}
        }
        self.graph.nodes.push(Node {
            insts: range.start as u32..range.end as u32,
            kind,
            cost: insts.iter().map(issue_cost).fold(0, u16::saturating_add),
            waits_for_load: waits,
            reads: first_read..self.graph.reads.len() as u32,
            writes: first_write..self.graph.values.len() as u32,
        });
    }

    /// Records that a node reads a unit. Returns whether this is the first read of a load's result.
    fn read(&mut self, unit: u32, bank: Bank, node: u32) -> bool {
        let value = self.value_in(unit).unwrap_or_else(|| self.new_value(unit, bank, NONE));
        let Graph { values, reads, nodes, .. } = &mut self.graph;
        let Value { last_read, writer, .. } = &mut values[value as usize];
        if reads.get(*last_read as usize).is_some_and(|read| read.node == node) {
            return false;
        }
        let earlier = std::mem::replace(last_read, reads.len() as u32);
        reads.push(Read { value, node, earlier });
        earlier == NONE && nodes.get(*writer as usize).is_some_and(|writer| writer.kind.is_load())
    }

    fn write(&mut self, unit: u32, bank: Bank, node: u32) {
        if let Some(old) = self.value_in(unit) {
            self.graph.order(self.graph.values[old as usize].writer, node);
            self.graph.order_readers(old, node);
            self.graph.values[old as usize].is_last = false;
        }
        self.new_value(unit, bank, node);
    }

    /// Makes the block's last node read the input. The instruction that computes the input also stays after the readers
    /// of the phi's present value, so that the two can share a register.
    fn add_phi_input(&mut self, input: &PhiInput) {
        let last = self.graph.nodes.len() - 1;
        for (result, unit) in input.result.units().zip(input.value.units()) {
            if let Some((old, new)) = self.value_in(result).zip(self.value_in(unit)) {
                self.graph.order_readers(old, self.graph.values[new as usize].writer);
            }
            self.graph.nodes[last].waits_for_load |= self.read(unit, input.value.bank, last as u32);
        }
        self.graph.nodes[last].reads.end = self.graph.reads.len() as u32;
    }

    fn forget_accesses(&mut self) {
        self.loads.clear();
        self.stores.clear();
    }

    /// Orders a load or a store after the earlier accesses that it may alias.
    fn order_access(&mut self, node: u32, footprint: Footprint) {
        self.graph.order(self.fence, node);
        let is_fence = footprint.writes && self.loads.len() + self.stores.len() >= ALIAS_WINDOW;
        let loads = if footprint.writes { &self.loads[..] } else { &[] };
        for (earlier, other) in loads.iter().chain(&self.stores) {
            if is_fence || other.must_precede(&footprint) {
                self.graph.order(*earlier, node);
            }
        }
        if is_fence {
            self.forget_accesses();
            self.fence = node;
        } else if footprint.writes {
            self.stores.push((node, footprint));
        } else {
            self.loads.push((node, footprint));
        }
    }
}

/// How many instructions from the first on form one node: a writer of VCC with its reader, or a writer of SCC with all
/// of its readers.
fn bundle_length(insts: &[Inst]) -> usize {
    if let [first, second, ..] = insts
        && second.flags().contains(Flags::READS_VCC)
        && first.def_registers().any(|reg| reg.overlaps(Reg::vcc(2)))
    {
        return 2;
    }
    if insts[0].purpose != Purpose::Condition {
        return 1;
    }
    let mut length = 1;
    for (index, inst) in insts.iter().enumerate().skip(1) {
        if inst.flags().contains(Flags::READS_SCC) {
            length = index + 1;
        } else if inst.flags().contains(Flags::WRITES_SCC) {
            break;
        }
    }
    length
}

/// Roughly how many issue slots an instruction takes. Pseudo-instructions count as free.
fn issue_cost(inst: &Inst) -> u16 {
    const QUARTER_RATE: u16 = 4;
    match inst.op {
        Op::Real(opcode) if opcode.has(Flags::MATRIX | Flags::WAVE_MATRIX | Flags::TRANSCENDENTAL) => QUARTER_RATE,
        Op::Real(_) => 1,
        _ => 0,
    }
}

fn kind_of(insts: &[Inst]) -> Kind {
    let (inst, flags) = (&insts[insts.len() - 1], insts[insts.len() - 1].flags());
    let is_memory = |inst: &Inst| inst.flags().intersects(Flags::LOAD | Flags::STORE);
    match inst.opcode().map(|opcode| opcode.format()) {
        _ if flags.contains(Flags::READS_VCC) && insts.len() == 2 && !inst.is_scheduling_boundary() => Kind::Arithmetic,
        _ if flags.contains(Flags::READS_VCC) || insts.iter().any(Inst::is_scheduling_boundary) => Kind::Fixed,
        _ if insts.len() > 1 && insts.iter().any(is_memory) => Kind::Fixed,
        _ if flags.contains(Flags::STORE) => Kind::Store,
        Some(Format::Smem) => Kind::ScalarLoad,
        Some(Format::Ds) => Kind::LocalLoad,
        Some(format) if format.is_vector_memory() => Kind::VectorLoad,
        _ => Kind::Arithmetic,
    }
}
