//! Builds the nodes and the edges of the dependence graph, in one walk over the function.

use std::ops::Range;

use wavesmith_isa::{Features, Flags, Format};

use super::{BlockNodes, Graph, NONE, Node, Read, Value};
use crate::analysis::occupancy::Pressure;
use crate::mir::{Bank, Block, BlockId, Footprint, Function, Inst, Purpose, Reg};
use crate::schedule::class::{Class, Classes, Mobility};
use crate::schedule::cost::{Cost, Unit};

/// Once this many accesses have been seen, the next store is ordered after all of them and stands in for them. That keeps
/// the search for aliases linear.
const ALIAS_WINDOW: usize = 96;

pub fn nodes_and_edges(function: &Function) -> Graph {
    let count = function.size();
    let mut builder = GraphBuilder {
        function,
        graph: Graph {
            nodes: Vec::with_capacity(count),
            values: Vec::with_capacity(2 * count),
            reads: Vec::with_capacity(3 * count),
            first_in: Vec::with_capacity(count),
            first_out: Vec::with_capacity(count),
            ..Graph::default()
        },
        held: vec![NONE; function.registers.unit_count()],
        is_in_flight: vec![false; function.registers.unit_count()],
        first_value: 0,
        loads: Vec::new(),
        stores: Vec::new(),
        fence: NONE,
        barriers: [NONE; Class::ALL.len()],
        last_effect: NONE,
        region_start: 0,
    };
    let mut phi_inputs = &phi_inputs(function)[..];
    for (id, block) in function.blocks.iter() {
        let own;
        (own, phi_inputs) = phi_inputs.split_at(phi_inputs.partition_point(|input| input.predecessor == id));
        builder.add_block(block, own);
    }
    builder.graph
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
    /// For each unit, whether a vector load has written it and no instruction has read it since, in layout order.
    is_in_flight: Vec<bool>,
    /// The first value of the present block.
    first_value: u32,
    /// The loads and the stores since `fence`, each with its node.
    loads: Vec<(u32, Footprint)>,
    stores: Vec<(u32, Footprint)>,
    /// The last store that was ordered after all earlier accesses. See [`ALIAS_WINDOW`].
    fence: u32,
    /// For each class, the last node of the region that its instructions may not cross.
    barriers: [u32; Class::ALL.len()],
    /// The last node of the region that is a barrier to any class. All such nodes keep their order.
    last_effect: u32,
    /// The first node after the last fixed one.
    region_start: u32,
}

impl GraphBuilder<'_> {
    fn add_block(&mut self, block: &Block, phi_inputs: &[PhiInput]) {
        let (insts, first_node) = (&block.insts[..], self.graph.nodes.len());
        self.first_value = self.graph.values.len() as u32;
        self.start_region(first_node as u32);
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
        for value in &self.graph.values[self.first_value as usize..] {
            let is_loaded =
                self.graph.nodes.get(value.writer as usize).is_some_and(|node| node.cost.unit == Unit::VectorMemory);
            self.is_in_flight[value.unit as usize] = (is_loaded || value.is_in_flight) && value.last_read == NONE;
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
        let is_in_flight = std::mem::take(&mut self.is_in_flight[unit as usize]);
        let value = Value {
            unit,
            bank,
            writer,
            is_phi: false,
            is_last: true,
            is_live_out: false,
            is_in_flight,
            last_read: NONE,
        };
        self.graph.values.push(value);
        self.held[unit as usize]
    }

    fn add_node(&mut self, all: &[Inst], range: Range<usize>) {
        let (insts, node, function) = (&all[range.clone()], self.graph.nodes.len() as u32, self.function);
        let (first_read, mut waits) = (self.graph.reads.len() as u32, false);
        self.graph.first_in.push(NONE);
        self.graph.first_out.push(NONE);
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
            let needs_m0 = function.target.has(Features::LDS_NEEDS_M0)
                && inst.opcode().is_some_and(|opcode| matches!(opcode.format(), Format::Ds | Format::Flat));
            if inst.flags().contains(Flags::READS_M0) || needs_m0 || inst.modifiers.gds {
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
            if inst.flags().contains(Flags::WRITES_M0) {
                self.write(Reg::M0.first, Bank::Scalar, node);
            }
        }
        let (class, mobility) = (Class::of(&insts[0]), Mobility::of(function, insts));
        match mobility {
            Mobility::Fixed => self.start_region(node + 1),
            Mobility::Barrier(blocked) => self.add_barrier(node, class, blocked),
            Mobility::Free => {
                self.graph.order(self.barriers[class as usize], node);
                if let Some(footprint) = Footprint::of(&insts[0]).filter(|footprint| !footprint.is_invariant()) {
                    self.order_access(node, footprint);
                }
            }
        }
        self.graph.nodes.push(Node {
            insts: range.start as u32..range.end as u32,
            class,
            mobility,
            cost: Cost::of(function, insts),
            waits_for_load: waits,
            reads: first_read..self.graph.reads.len() as u32,
            writes: first_write..self.graph.values.len() as u32,
        });
    }

    /// Records that a node reads a unit. Returns whether this is the first read of a load's result.
    fn read(&mut self, unit: u32, bank: Bank, node: u32) -> bool {
        let value = self.value_in(unit).unwrap_or_else(|| self.new_value(unit, bank, NONE));
        let Graph { values, reads, nodes, .. } = &mut self.graph;
        let Value { last_read, writer, is_in_flight, .. } = &mut values[value as usize];
        if reads.get(*last_read as usize).is_some_and(|read| read.node == node) {
            return false;
        }
        let earlier = std::mem::replace(last_read, reads.len() as u32);
        reads.push(Read { value, node, earlier });
        earlier == NONE && (*is_in_flight || nodes.get(*writer as usize).is_some_and(|writer| writer.is_load()))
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
            self.is_in_flight[result as usize] |= self.is_in_flight[unit as usize];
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

    fn start_region(&mut self, first_node: u32) {
        self.forget_accesses();
        self.barriers.fill(NONE);
        (self.fence, self.last_effect, self.region_start) = (NONE, NONE, first_node);
    }

    /// Makes a node of the class `own` one that no node of the `blocked` classes may cross.
    fn add_barrier(&mut self, node: u32, own: Class, blocked: Classes) {
        self.graph.order(self.last_effect, node);
        self.graph.order(self.barriers[own as usize], node);
        self.last_effect = node;
        // The nodes of a class before its last barrier are ordered through that one.
        let first_unordered = |barrier: u32| if barrier == NONE { self.region_start } else { barrier + 1 };
        let firsts = self.barriers.map(first_unordered);
        let start = blocked.members().map(|class| firsts[class as usize]).min().unwrap_or(node);
        for earlier in start..node {
            let class = self.graph.nodes[earlier as usize].class;
            if blocked.has(class) && earlier >= firsts[class as usize] {
                self.graph.order(earlier, node);
            }
        }
        for class in blocked.members() {
            self.barriers[class as usize] = node;
        }
        if blocked.contains(Classes::WRITABLE_MEMORY) {
            self.forget_accesses();
        }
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
