//! `dead-mi-elimination`: removes the instructions and phis on which nothing with a side effect depends.
//!
//! It needs SSA form. It marks backwards from the side effects and then sweeps, so dead cycles of phis go too.
//! Selection relies on it to remove the instructions that it has folded into their users, so it runs at every level.

use wavesmith_isa::Flags;

use crate::mir::{FIRST_VIRTUAL, Function, Inst, Phi, Reg};

/// The node number that stands for no node.
const NO_NODE: u32 = u32::MAX;

/// A phi or an instruction. Nodes are numbered in layout order, with each block's phis first.
#[derive(Clone, Copy)]
enum Node<'a> {
    Phi(&'a Phi),
    Inst(&'a Inst),
}

pub fn remove_dead_code(function: &mut Function) {
    let mut is_live = DependenceGraph::of(function).mark_live(function).into_iter();
    for block in function.blocks.values_mut() {
        block.phis.retain(|_| is_live.next() == Some(true));
        block.insts.retain(|_| is_live.next() == Some(true));
    }
}

struct DependenceGraph<'a> {
    nodes: Vec<Node<'a>>,
    /// For each virtual register unit, the node that defines it.
    defining_node: Vec<u32>,
    /// For each node that reads SCC, the node that sets it. SCC is no operand, so the registers do not show this.
    scc_source: Vec<u32>,
    /// The nodes that stay even if nothing reads their results.
    roots: Vec<u32>,
}

impl<'a> DependenceGraph<'a> {
    fn of(function: &'a Function) -> DependenceGraph<'a> {
        let mut nodes = Vec::with_capacity(function.size());
        for block in function.blocks.values() {
            nodes.extend(block.phis.iter().map(Node::Phi));
            nodes.extend(block.insts.iter().map(Node::Inst));
        }
        let mut defining_node = vec![NO_NODE; function.registers.unit_count()];
        let mut scc_source = vec![NO_NODE; nodes.len()];
        let mut last_scc_writer = NO_NODE;
        let mut roots = Vec::new();
        for (number, &node) in (0..).zip(&nodes) {
            let mut define = |reg: Reg| {
                // A reserved whole-wave register is not in SSA form, so all of its writers stay.
                if function.registers.is_reserved(reg.first) {
                    roots.push(number);
                }
                for unit in reg.units().filter(|&unit| unit >= FIRST_VIRTUAL) {
                    defining_node[unit as usize] = number;
                }
            };
            match node {
                Node::Phi(phi) => define(phi.result),
                Node::Inst(inst) => {
                    function.visit_operands(&inst.defs, define);
                    if inst.flags().contains(Flags::READS_SCC) {
                        scc_source[number as usize] = last_scc_writer;
                    }
                    if inst.flags().contains(Flags::WRITES_SCC) {
                        last_scc_writer = number;
                    }
                    if inst.has_effects() {
                        roots.push(number);
                    }
                }
            }
        }
        DependenceGraph { nodes, defining_node, scc_source, roots }
    }

    /// For each node, whether it is a root or a root depends on it.
    fn mark_live(self, function: &Function) -> Vec<bool> {
        let mut is_live = vec![false; self.nodes.len()];
        let mut worklist = self.roots;
        while let Some(number) = worklist.pop() {
            if number == NO_NODE || is_live[number as usize] {
                continue;
            }
            is_live[number as usize] = true;
            worklist.push(self.scc_source[number as usize]);
            let mut mark = |reg: Reg| worklist.extend(reg.units().map(|unit| self.defining_node[unit as usize]));
            match self.nodes[number as usize] {
                Node::Phi(phi) => {
                    for reg in phi.inputs.iter().filter_map(|(_, input)| input.reg()) {
                        mark(reg);
                    }
                }
                Node::Inst(inst) => function.visit_operands(&inst.uses, mark),
            }
        }
        is_live
    }
}
