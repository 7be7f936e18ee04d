//! Takes the flow block between the two sides of an `if`/`else` out of the lane CFG.
//!
//! The wave runs the first side, the flow block and then the second side, but no lane runs both sides. After this
//! pass the lanes go from the `if` straight to the second side, and from the first side straight to the join. A VGPR
//! that only the second side reads is then free during the first, since writes there touch only the other lanes. LLVM's
//! `si-opt-vgpr-liverange` has the same effect.

use rustc_hash::FxHashMap;
use wavesmith_isa::Opcode;

use crate::analysis::block_set::BlockSet;
use crate::mir::{Bank, BlockId, Cfg, Function, Inst, Operand, Phi, Purpose, Reg};

/// The blocks around a flow block.
struct Diamond {
    /// The block that ends in the `if`.
    opener: BlockId,
    /// The blocks that end the first side.
    first_side_ends: Vec<BlockId>,
    flow: BlockId,
    second_side: BlockId,
    join: BlockId,
}

pub fn bypass_flow_blocks(function: &mut Function) {
    let diamonds: Vec<Diamond> = function.blocks.keys().filter_map(|id| Diamond::around(function, id)).collect();
    if diamonds.is_empty() {
        return;
    }
    let across_lanes = BlockSet::with(function, |inst| function.reaches_inactive_lanes(inst));
    let last_reads = last_reading_blocks(function);
    let mut moved_inputs = Vec::new();
    for diamond in diamonds {
        let sides_meet = across_lanes.any_in(diamond.opener.as_u32() + 1..diamond.join.as_u32());
        let is_read_after_join = |phi: &Phi| phi.result.units().any(|unit| last_reads[unit as usize] >= diamond.join);
        let phis = &function.blocks[diamond.flow].phis;
        if !sides_meet && !phis.iter().any(|phi| is_lane_phi(function, phi) && is_read_after_join(phi)) {
            diamond.bypass(function, &mut moved_inputs);
        }
    }
    finish(function, moved_inputs);
}

fn is_lane_phi(function: &Function, phi: &Phi) -> bool {
    function.cfg_of(phi.result) == Cfg::Lane
}

/// For each unit, the last block that reads it. A phi reads its inputs in their predecessors.
fn last_reading_blocks(function: &Function) -> Vec<BlockId> {
    let mut last = vec![BlockId::from_u32(0); function.registers.unit_count()];
    let mut note = |reg: Reg, block: BlockId| {
        for unit in reg.units() {
            last[unit as usize] = block.max(last[unit as usize]);
        }
    };
    function.visit_phi_inputs(&mut note);
    for (id, block) in function.blocks.iter() {
        for inst in &block.insts {
            function.visit_reads(inst, |reg| note(reg, id));
        }
    }
    last
}

/// A change to the inputs of a join's vector phis, each of which is given as its index among the join's phis.
struct MovedInputs {
    join: BlockId,
    inputs: Vec<(usize, BlockId, Operand)>,
}

impl Diamond {
    /// The diamond of a flow block that has no vector instructions.
    fn around(function: &Function, flow: BlockId) -> Option<Diamond> {
        let block = &function.blocks[flow];
        let starts_else = |inst: &Inst| inst.purpose == Purpose::RestoreExec && inst.is(function.masks().or_save_exec);
        if !block.insts.iter().take_while(|inst| has_only_scalars(function, inst)).any(starts_else)
            || !block.insts.iter().all(|inst| has_only_scalars(function, inst))
        {
            return None;
        }
        let (&opener, first_side_ends) = block.predecessors(Cfg::Lane).split_first()?;
        let &[join, second_side] = &block.successors(Cfg::Lane)[..] else { return None };
        let opener_block = &function.blocks[opener];
        let opens_if = opener_block.insts[opener_block.narrowing()?].is(function.masks().and_save_exec)
            && opener_block.insts[opener_block.branches_start()].is(Opcode::SCbranchExecz)
            && opener_block.waiting_successor() == Some(flow);
        // Merged joins can make both sides end in the same block, or the second side empty.
        let reaches_join = |&end: &BlockId| function.blocks[end].successors(Cfg::Lane).contains(&join);
        let is_plain = opens_if && join != second_side && !first_side_ends.iter().any(reaches_join);
        // The edge into a loop must stay one on which the spiller can reload what the loop needs.
        (is_plain && !function.blocks[second_side].is_loop_header()).then(|| Diamond {
            opener,
            first_side_ends: first_side_ends.to_vec(),
            flow,
            second_side,
            join,
        })
    }

    fn bypass(self, function: &mut Function, moved_inputs: &mut Vec<MovedInputs>) {
        let all_phis = std::mem::take(&mut function.blocks[self.flow].phis);
        let (lane_phis, wave_phis): (Vec<Phi>, Vec<Phi>) =
            all_phis.into_iter().partition(|phi| is_lane_phi(function, phi));
        function.blocks[self.flow].phis = wave_phis;

        // The join's phis look through those of the flow block.
        let by_unit = lane_phis.iter().flat_map(|phi| phi.result.units().map(move |unit| (unit, phi))).collect();
        let mut inputs = Vec::new();
        for (index, phi) in function.blocks[self.join].phis.iter().enumerate() {
            if is_lane_phi(function, phi) {
                let input = phi.input_from(self.flow);
                inputs.extend(self.first_side_ends.iter().map(|&end| (index, end, look_through(&by_unit, input, end))));
            }
        }
        moved_inputs.push(MovedInputs { join: self.join, inputs });

        // On the second side, each phi of the flow block has the value that the opener gives it.
        let opener = &mut function.blocks[self.opener];
        let end = opener.body_end();
        opener
            .insts
            .splice(end..end, lane_phis.iter().map(|phi| Inst::assign(phi.result, phi.input_from(self.opener))));
        let mut phis = std::mem::take(&mut function.blocks[self.second_side].phis);
        for phi in phis.iter_mut().filter(|phi| is_lane_phi(function, phi)) {
            phi.inputs.iter_mut().filter(|input| input.0 == self.flow).for_each(|input| input.0 = self.opener);
            phi.inputs.sort_by_key(|input| input.0);
        }
        function.blocks[self.second_side].phis = phis;

        self.redirect(function, self.opener, self.second_side);
        for &end in &self.first_side_ends {
            self.redirect(function, end, self.join);
        }
        function.blocks[self.flow].lane_successors = Some(Default::default());
    }

    /// Sends the lanes that went from a block to the flow block to `target` instead.
    fn redirect(&self, function: &mut Function, from: BlockId, target: BlockId) {
        let block = &mut function.blocks[from];
        let successors = block.successors(Cfg::Lane).into_iter();
        block.lane_successors = Some(successors.map(|each| if each == self.flow { target } else { each }).collect());
    }
}

fn has_only_scalars(function: &Function, inst: &Inst) -> bool {
    let mut only_scalars = true;
    function.visit_registers(inst, |reg, _| only_scalars &= reg.bank == Bank::Scalar);
    only_scalars
}

/// What `value` holds in a lane that reaches the flow block from `predecessor`. `phis` has the flow block's phis, by
/// each unit that they define.
fn look_through(phis: &FxHashMap<u32, &Phi>, value: Operand, predecessor: BlockId) -> Operand {
    let Some(reg) = value.reg() else { return value };
    let Some(phi) = phis.get(&reg.first) else { return value };
    match phi.input_from(predecessor) {
        Operand::Reg(input) => input.part((reg.first - phi.result.first) as u8, reg.dwords).into(),
        other => other,
    }
}

/// Replaces each join's inputs from flow blocks with those from the ends of the first sides.
fn finish(function: &mut Function, moved_inputs: Vec<MovedInputs>) {
    function.link_blocks();
    let mut joins = Vec::new();
    for MovedInputs { join, inputs } in moved_inputs {
        for (index, predecessor, value) in inputs {
            function.blocks[join].phis[index].inputs.push((predecessor, value));
        }
        joins.push(join);
    }
    joins.sort_unstable();
    joins.dedup();
    for join in joins {
        let mut phis = std::mem::take(&mut function.blocks[join].phis);
        let predecessors = function.blocks[join].predecessors(Cfg::Lane);
        for phi in phis.iter_mut().filter(|phi| is_lane_phi(function, phi)) {
            phi.inputs.retain(|(predecessor, _)| predecessors.binary_search(predecessor).is_ok());
            phi.inputs.sort_by_key(|input| input.0);
        }
        function.blocks[join].phis = phis;
    }
}
