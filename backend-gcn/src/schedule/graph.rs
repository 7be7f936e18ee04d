//! The dependences between the instructions of each block, and the dwords that they keep alive.

use std::ops::Range;

use wavesmith_isa::{Flags, Format};

use crate::analysis::live_blocks::LiveBlocks;
use crate::analysis::occupancy::Pressure;
use crate::mir::{Bank, Block, BlockId, Cfg, FIRST_VIRTUAL, Footprint, Function, Inst, Op, Reg};

pub const NONE: u32 = u32::MAX;

/// After this many accesses a store follows them all, which keeps the search for aliases linear.
const ALIAS_WINDOW: usize = 96;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Nothing moves across it.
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
    pub insts: Range<u32>,
    pub kind: Kind,
    /// Roughly how many issue slots it takes.
    pub cost: u16,
    /// It is the first to read what some load gives.
    pub waits: bool,
    reads: Range<u32>,
    pub writes: Range<u32>,
}

/// What one dword holds from one write to the next, within one block.
pub struct Value {
    unit: u32,
    pub bank: Bank,
    pub writer: u32,
    /// Whether a phi of the block defines the value.
    is_phi: bool,
    /// Whether nothing overwrites the value in its block. Only `m0` and reserved registers are ever overwritten.
    is_last: bool,
    pub is_live_out: bool,
    /// The latest of a list in `Graph::reads`.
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

struct Read {
    value: u32,
    node: u32,
    earlier: u32,
}

pub struct BlockNodes {
    pub nodes: Range<usize>,
    pub values: Range<usize>,
    pub live_out: Pressure,
}

#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub values: Vec<Value>,
    pub blocks: Vec<BlockNodes>,
    reads: Vec<Read>,
    /// Those that must come before each node, beyond the writers of what it reads: lists of (node, next entry).
    orderings: Vec<(u32, u32)>,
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
            accesses: Default::default(),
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

    fn mark_live_out(&mut self, function: &Function) {
        let registers = &function.registers;
        let tuple_of = |unit: u32| registers[registers.tuple_of(unit)].reg;
        let reads = self.units_in_blocks(|value| value.is_live_in() && value.unit >= FIRST_VIRTUAL);
        let mut is_global = vec![false; registers.unit_count()];
        reads.iter().for_each(|&(unit, _)| is_global[unit as usize] = true);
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

    pub fn reads(&self, node: u32) -> impl Iterator<Item = usize> {
        let Range { start, end } = self.nodes[node as usize].reads;
        self.reads[start as usize..end as usize].iter().map(|read| read.value as usize)
    }

    pub fn writes(&self, node: u32) -> Range<usize> {
        let writes = &self.nodes[node as usize].writes;
        writes.start as usize..writes.end as usize
    }

    pub fn readers(&self, value: usize) -> impl Iterator<Item = u32> {
        let read = |index: u32| self.reads.get(index as usize);
        std::iter::successors(read(self.values[value].last_read), move |later| read(later.earlier))
            .map(|read| read.node)
    }

    /// Some come more than once.
    pub fn predecessors(&self, node: u32) -> impl Iterator<Item = u32> {
        let entry = |index: u32| self.orderings.get(index as usize);
        let ordered = std::iter::successors(entry(self.first_ordering[node as usize]), move |&&(_, next)| entry(next));
        let writers = self.reads(node).map(|value| self.values[value].writer).filter(|&writer| writer != NONE);
        writers.chain(ordered.map(|&(earlier, _)| earlier))
    }

    fn order(&mut self, earlier: u32, later: u32) {
        if earlier < later && later != NONE {
            let next = std::mem::replace(&mut self.first_ordering[later as usize], self.orderings.len() as u32);
            self.orderings.push((earlier, next));
        }
    }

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
    /// The value in each unit; one below `first_value` is from another block.
    held: Vec<u32>,
    first_value: u32,
    /// The loads and the stores since `fence`.
    accesses: [Vec<(u32, Footprint)>; 2],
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
            let mut read = |reg: Reg| {
                for unit in reg.units().filter(|_| is_tracked(reg)) {
                    if !insts[..index]
                        .iter()
                        .any(|earlier| earlier.def_registers().any(|own| own.units().contains(&unit)))
                    {
                        waits |= self.read(unit, reg.bank, node);
                    }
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
            _ if kind == Kind::Fixed => self.accesses.iter_mut().for_each(Vec::clear),
            Some(footprint) if !footprint.is_invariant() => self.order_access(node, footprint),
            _ => {}
        }
        let cost = |inst: &Inst| match inst.op {
            Op::Real(opcode) => {
                1 + 3 * u16::from(opcode.has(Flags::MATRIX | Flags::WAVE_MATRIX | Flags::TRANSCENDENTAL))
            }
            _ => 0,
        };
        self.graph.nodes.push(Node {
            insts: range.start as u32..range.end as u32,
            kind,
            cost: insts.iter().map(cost).fold(0, u16::saturating_add),
            waits,
            reads: first_read..self.graph.reads.len() as u32,
            writes: first_write..self.graph.values.len() as u32,
        });
    }

    /// Says whether this is the first read of a loaded value.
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
            self.graph.nodes[last].waits |= self.read(unit, input.value.bank, last as u32);
        }
        self.graph.nodes[last].reads.end = self.graph.reads.len() as u32;
    }

    fn order_access(&mut self, node: u32, footprint: Footprint) {
        self.graph.order(self.fence, node);
        let is_fence = footprint.writes && self.accesses[0].len() + self.accesses[1].len() >= ALIAS_WINDOW;
        for (earlier, other) in self.accesses[usize::from(!footprint.writes)..].iter().flatten() {
            if is_fence || other.must_precede(&footprint) {
                self.graph.order(*earlier, node);
            }
        }
        if is_fence {
            self.accesses.iter_mut().for_each(Vec::clear);
            self.fence = node;
        } else {
            self.accesses[usize::from(footprint.writes)].push((node, footprint));
        }
    }
}

/// How many instructions from the first on must stay together.
fn bundle_length(insts: &[Inst]) -> usize {
    if let [first, second, ..] = insts
        && second.flags().contains(Flags::READS_VCC)
        && first.def_registers().any(|reg| reg.overlaps(Reg::vcc(2)))
    {
        return 2;
    }
    if insts[0].purpose != crate::mir::Purpose::Condition {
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

fn kind_of(insts: &[Inst]) -> Kind {
    let (inst, flags) = (&insts[insts.len() - 1], insts[insts.len() - 1].flags());
    let is_memory = |inst: &Inst| inst.flags().intersects(Flags::LOAD | Flags::STORE);
    match inst.opcode().map(|opcode| opcode.format()) {
        _ if flags.contains(Flags::READS_VCC) && insts.len() == 2 && !inst.is_fixed() => Kind::Arithmetic,
        _ if flags.contains(Flags::READS_VCC) || insts.iter().any(Inst::is_fixed) => Kind::Fixed,
        _ if insts.len() > 1 && insts.iter().any(is_memory) => Kind::Fixed,
        _ if flags.contains(Flags::STORE) => Kind::Store,
        Some(Format::Smem) => Kind::ScalarLoad,
        Some(Format::Ds) => Kind::LocalLoad,
        Some(format) if format.is_vector_memory() => Kind::VectorLoad,
        _ => Kind::Arithmetic,
    }
}
