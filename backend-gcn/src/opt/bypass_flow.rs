//! `bypass-flow-blocks`: takes the flow block between the two sides of a divergent `if`/`else` out of the lane CFG.
//!
//! ```text
//! before:  header -> then -> flow -> else -> join      after:  header -> then -> join
//!          header -> flow,   flow -> join                      header -> else -> join
//! ```
//!
//! The wave runs the `then` side, the flow block and the `else` side in turn, but no lane runs both sides. Once the
//! lane CFG says so, a VGPR that only the `else` side reads is free during the `then` side, whose writes touch only the
//! other lanes. LLVM's `si-opt-vgpr-liverange` has the same effect.
//!
//! The pass needs SSA form and keeps it. It changes lane edges and lane phis, and leaves the wave's CFG as it is.

use rustc_hash::FxHashMap;
use wavesmith_isa::Opcode;

use crate::analysis::block_set::BlockSet;
use crate::mir::{Bank, BlockId, Cfg, Function, Inst, Operand, Phi, Purpose, Reg};

/// The blocks of a divergent `if`/`else`.
struct Diamond {
    /// The block that ends in the `if`.
    header: BlockId,
    /// The blocks from which the lanes of the `then` side go to the flow block.
    then_exits: Vec<BlockId>,
    /// The block that turns the lanes of the `then` side off, and the others on.
    flow: BlockId,
    else_entry: BlockId,
    join: BlockId,
}

/// An input that a lane phi of a join gains. It is added once every edge has been changed.
struct NewPhiInput {
    join: BlockId,
    /// The index of the phi in the join.
    phi: usize,
    predecessor: BlockId,
    value: Operand,
}

pub fn bypass_flow_blocks(function: &mut Function) {
    if function.has_whole_wave_phis() {
        return;
    }
    let diamonds: Vec<Diamond> = function.blocks.keys().filter_map(|id| Diamond::around(function, id)).collect();
    if diamonds.is_empty() {
        return;
    }
    let cross_lane_blocks = BlockSet::with(function, |inst| function.reaches_inactive_lanes(inst));
    let last_uses = last_using_blocks(function);
    let mut joins = Vec::new();
    let mut new_inputs = Vec::new();
    for diamond in diamonds {
        if cross_lane_blocks.any_in(diamond.header.as_u32() + 1..diamond.join.as_u32()) {
            continue;
        }
        // The flow block's lane phis will hold only the values of the `else` side.
        let is_used_from_join_on = |phi: &Phi| phi.result.units().any(|unit| last_uses[unit as usize] >= diamond.join);
        if function.blocks[diamond.flow].phis.iter().any(|phi| is_lane_phi(function, phi) && is_used_from_join_on(phi))
        {
            continue;
        }
        joins.push(diamond.join);
        diamond.bypass(function, &mut new_inputs);
    }
    function.link_blocks();
    update_join_phis(function, joins, new_inputs);
}

fn is_lane_phi(function: &Function, phi: &Phi) -> bool {
    function.cfg_of(phi.result) == Cfg::Lane
}

fn has_only_scalar_registers(function: &Function, inst: &Inst) -> bool {
    let mut all_scalar = true;
    function.visit_registers(inst, |reg, _| all_scalar &= reg.bank == Bank::Scalar);
    all_scalar
}

/// For each register unit, the last block in the layout that uses it. A phi uses each input in that input's
/// predecessor.
fn last_using_blocks(function: &Function) -> Vec<BlockId> {
    let mut last = vec![BlockId::from_u32(0); function.registers.unit_count()];
    let mut record = |reg: Reg, block: BlockId| {
        for unit in reg.units() {
            last[unit as usize] = block.max(last[unit as usize]);
        }
    };
    function.visit_phi_inputs(&mut record);
    for (id, block) in function.blocks.iter() {
        for inst in &block.insts {
            function.visit_reads(inst, |reg| record(reg, id));
        }
    }
    last
}

impl Diamond {
    /// The diamond around `flow`, if that is a flow block with no vector instructions.
    fn around(function: &Function, flow: BlockId) -> Option<Diamond> {
        let (block, masks) = (&function.blocks[flow], function.masks());
        let starts_else = |inst: &Inst| inst.purpose == Purpose::RestoreExec && inst.is(masks.or_save_exec);
        if !block.insts.iter().all(|inst| has_only_scalar_registers(function, inst))
            || !block.insts.iter().any(starts_else)
        {
            return None;
        }
        let (&header, then_exits) = block.predecessors(Cfg::Lane).split_first()?;
        let &[join, else_entry] = &block.successors(Cfg::Lane)[..] else { return None };

        let header_block = &function.blocks[header];
        let ends_in_if = header_block.insts[header_block.narrowing()?].is(masks.and_save_exec)
            && header_block.insts[header_block.branches_start()].is(Opcode::SCbranchExecz)
            && header_block.waiting_successor() == Some(flow);
        if !ends_in_if {
            return None;
        }
        // After `merge-joins`, the `else` side may be empty, or the `then` side may have an edge to the join already.
        let reaches_join = |&exit: &BlockId| function.blocks[exit].successors(Cfg::Lane).contains(&join);
        if join == else_entry || then_exits.iter().any(reaches_join) {
            return None;
        }
        // The spiller reloads a loop's values on the edge into it, and the new edge from the header could hold no code.
        if function.blocks[else_entry].is_loop_header() {
            return None;
        }
        Some(Diamond { header, then_exits: then_exits.to_vec(), flow, else_entry, join })
    }

    fn bypass(self, function: &mut Function, new_inputs: &mut Vec<NewPhiInput>) {
        let flow_phis = std::mem::take(&mut function.blocks[self.flow].phis);
        let (lane_phis, wave_phis): (Vec<Phi>, Vec<Phi>) =
            flow_phis.into_iter().partition(|phi| is_lane_phi(function, phi));
        function.blocks[self.flow].phis = wave_phis;

        // The join's phis take the values of the `then` side directly, and no longer through the flow block's phis.
        let phi_of_unit = lane_phis.iter().flat_map(|phi| phi.result.units().map(move |unit| (unit, phi))).collect();
        for (index, phi) in function.blocks[self.join].phis.iter().enumerate() {
            if !is_lane_phi(function, phi) {
                continue;
            }
            for &predecessor in &self.then_exits {
                let value = translate_through_phis(&phi_of_unit, phi.input_from(self.flow), predecessor);
                new_inputs.push(NewPhiInput { join: self.join, phi: index, predecessor, value });
            }
        }

        // The lanes of the `else` side all come from the header, so the flow block's phis become copies there.
        let header = &mut function.blocks[self.header];
        let end = header.body_end();
        let copies = lane_phis.iter().map(|phi| Inst::assign(phi.result, phi.input_from(self.header)));
        header.insts.splice(end..end, copies);

        let mut else_phis = std::mem::take(&mut function.blocks[self.else_entry].phis);
        for phi in else_phis.iter_mut().filter(|phi| is_lane_phi(function, phi)) {
            for (predecessor, _) in &mut phi.inputs {
                if *predecessor == self.flow {
                    *predecessor = self.header;
                }
            }
            phi.inputs.sort_by_key(|&(predecessor, _)| predecessor);
        }
        function.blocks[self.else_entry].phis = else_phis;

        self.redirect(function, self.header, self.else_entry);
        for &exit in &self.then_exits {
            self.redirect(function, exit, self.join);
        }
        function.blocks[self.flow].lane_successors = Some(Default::default());
    }

    /// Makes the lane edge that leads from `source` to the flow block lead to `target` instead.
    fn redirect(&self, function: &mut Function, source: BlockId, target: BlockId) {
        let block = &mut function.blocks[source];
        let successors = block.successors(Cfg::Lane).into_iter();
        block.lane_successors = Some(successors.map(|each| if each == self.flow { target } else { each }).collect());
    }
}

/// What `value` holds in a lane that reaches the flow block from `predecessor`. `phi_of_unit` maps each register unit
/// that a phi of the flow block defines to that phi.
fn translate_through_phis(phi_of_unit: &FxHashMap<u32, &Phi>, value: Operand, predecessor: BlockId) -> Operand {
    let Some(reg) = value.reg() else { return value };
    let Some(phi) = phi_of_unit.get(&reg.first) else { return value };
    match phi.input_from(predecessor) {
        Operand::Reg(input) => input.part((reg.first - phi.result.first) as u8, reg.dwords).into(),
        constant_or_undefined => constant_or_undefined,
    }
}

/// Gives the lane phis of the joins their new inputs, and drops those from the bypassed flow blocks.
fn update_join_phis(function: &mut Function, mut joins: Vec<BlockId>, new_inputs: Vec<NewPhiInput>) {
    for NewPhiInput { join, phi, predecessor, value } in new_inputs {
        function.blocks[join].phis[phi].inputs.push((predecessor, value));
    }
    joins.sort_unstable();
    joins.dedup();
    for join in joins {
        let mut phis = std::mem::take(&mut function.blocks[join].phis);
        let predecessors = function.blocks[join].predecessors(Cfg::Lane);
        for phi in phis.iter_mut().filter(|phi| is_lane_phi(function, phi)) {
            phi.inputs.retain(|(predecessor, _)| predecessors.binary_search(predecessor).is_ok());
            phi.inputs.sort_by_key(|&(predecessor, _)| predecessor);
            debug_assert_eq!(phi.inputs.len(), predecessors.len(), "a phi has one input for each predecessor");
        }
        function.blocks[join].phis = phis;
    }
}
