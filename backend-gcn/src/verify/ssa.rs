//! The rules of the two control-flow graphs, and of SSA form on them.

use cranelift_entity::{EntityRef, SecondaryMap};
use wavesmith_isa::Opcode;

use crate::analysis::block_set::BlockSet;
use crate::analysis::dominators::Dominators;
use crate::mir::{Access, Bank, Block, BlockId, Cfg, Function, Operand, Phi, Purpose, Reg};

/// Checks the edges, and that vector values are touched only where `exec` has the block's lanes. These rules hold
/// until the VGPRs are allocated.
pub fn check_edges(function: &Function, faults: &mut Vec<String>) {
    check_bypassed_sides(function, faults);
    let dominators = Cfg::BOTH.map(|cfg| Dominators::of(function, cfg));
    for (id, block) in function.blocks.iter() {
        for cfg in Cfg::BOTH {
            let dominators = &dominators[cfg as usize];
            for successor in block.successors(cfg) {
                if function.blocks[successor].predecessors(cfg).binary_search(&id).is_err() {
                    faults.push(format!("{successor} does not list {id} among its predecessors"));
                }
                if !dominators.is_reachable(id) {
                    faults.push(format!("{id} has successors in the {cfg:?} CFG, but cannot be reached in it"));
                } else if successor <= id && (successor.index() == 0 || !dominators.dominates(successor, id)) {
                    faults.push(format!("the edge from {id} to {successor} leads back to no loop's header"));
                }
            }
        }
        let wave_successors = block.successors(Cfg::Wave);
        for successor in
            block.successors(Cfg::Lane).into_iter().filter(|successor| !wave_successors.contains(successor))
        {
            if !can_resume(function, id, successor) {
                faults.push(format!("lanes go from {id} to {successor}, but nothing turns them on there"));
            }
        }
        let body =
            if dominators[Cfg::Lane as usize].is_reachable(id) { block.insertion_range(Bank::Vector) } else { 0..0 };
        for (_, inst) in block.insts.iter().enumerate().filter(|(index, _)| !body.contains(index)) {
            function.visit_registers(inst, |reg, _| {
                if reg.is_virtual() && function.cfg_of(reg) == Cfg::Lane {
                    faults.push(format!("`{}` in {id} runs with other lanes than its block's", function.display(inst)));
                }
            });
        }
    }
}

/// Checks that no matrix instruction lies on either side of an `if`/`else` whose flow block the lanes bypass. It would
/// overwrite the registers that the two sides share.
fn check_bypassed_sides(function: &Function, faults: &mut Vec<String>) {
    let matrix_blocks = BlockSet::with(function, |inst| function.is_matrix(inst));
    for (id, block) in function.blocks.iter().filter(|(_, block)| block.predecessors(Cfg::Lane).is_empty()) {
        if let (Some(opener), Some(join)) = (block.predecessors(Cfg::Wave).first(), block.branch_targets().next())
            && block.narrowing().is_some()
            && opener.index() < join.index()
            && matrix_blocks.any_in(opener.as_u32() + 1..join.as_u32())
        {
            faults.push(format!("lanes bypass {id}, though a matrix instruction runs while they wait"));
        }
    }
}

/// Whether lanes that are at the end of `from` may go on at `to`, though the wave does not branch there.
fn can_resume(function: &Function, from: BlockId, to: BlockId) -> bool {
    let restores_exec =
        |block: &Block| block.insts.iter().any(|inst| matches!(inst.purpose, Purpose::RestoreExec | Purpose::Rejoin));
    let block = &function.blocks[to];
    // The second side of an `if`/`else` gets its lanes from the flow block before it.
    let follows_flow_block = || {
        let is_edge_block = |id: &BlockId| function.blocks[*id].narrowing().is_none();
        let first_predecessor = |id: &BlockId| function.blocks[*id].predecessors(Cfg::Wave).first().copied();
        let flow = std::iter::successors(first_predecessor(&to), first_predecessor).find(|id| !is_edge_block(id));
        flow.is_some_and(|flow| restores_exec(&function.blocks[flow]))
    };
    // A waterfall loop turns the remaining lanes on again before it repeats.
    let repeats = to == from && block.narrowing().is_some();
    let ends_program = block.insts.last().is_some_and(|inst| inst.is(Opcode::SEndpgm));
    repeats || to > from && (restores_exec(block) || ends_program || follows_flow_block())
}

/// Where a unit is defined: its block, and its index there counting from one. Phis have the index zero.
type Definition = (BlockId, usize);

/// Checks that each unit has one definition, which dominates its uses in the CFG that the unit's value flows along.
pub fn check_ssa(function: &Function, faults: &mut Vec<String>) {
    let registers = &function.registers;
    let is_ssa_value = |reg: Reg| reg.is_virtual() && !registers.is_reserved(reg.first);
    let mut definitions: Vec<Option<Definition>> = vec![None; registers.unit_count()];
    for (id, block) in function.blocks.iter() {
        let mut define = |reg: Reg, index: usize| {
            for unit in reg.units().filter(|_| is_ssa_value(reg)) {
                if definitions[unit as usize].replace((id, index)).is_some() {
                    faults.push(format!("{} is defined again in {id}", function.display_register(reg)));
                }
            }
        };
        block.phis.iter().for_each(|phi| define(phi.result, 0));
        for (index, inst) in block.insts.iter().enumerate() {
            function.visit_operands(&inst.defs, |reg| define(reg, index + 1));
        }
    }

    let dominators = Cfg::BOTH.map(|cfg| Dominators::of(function, cfg));
    let is_available = |reg: Reg, (block, index): Definition| {
        let reaches = |(defining_block, at): Definition| {
            if defining_block == block {
                at < index
            } else {
                dominators[function.cfg_of(reg) as usize].dominates(defining_block, block)
            }
        };
        !is_ssa_value(reg) || reg.units().all(|unit| definitions[unit as usize].is_some_and(reaches))
    };
    let mut body_ends: SecondaryMap<BlockId, Option<usize>> = SecondaryMap::new();
    for (id, block) in function.blocks.iter() {
        for phi in &block.phis {
            let name = function.display_register(phi.result);
            if let Err(fault) = check_phi(function, block, phi) {
                faults.push(format!("the phi for {name} in {id} {fault}"));
                continue;
            }
            for &(from, input) in &phi.inputs {
                let end = *body_ends[from].get_or_insert_with(|| function.blocks[from].body_end());
                if input.reg().is_some_and(|reg| !is_available(reg, (from, end + 1))) {
                    faults.push(format!(
                        "the phi for {name} in {id} has an input that is not defined by the end of {from}"
                    ));
                }
            }
        }
        for (index, inst) in block.insts.iter().enumerate() {
            function.visit_reads(inst, |reg| {
                if !is_available(reg, (id, index + 1)) {
                    let (inst, name, cfg) =
                        (function.display(inst), function.display_register(reg), function.cfg_of(reg));
                    faults.push(format!(
                        "`{inst}` in {id} reads {name}, whose definition does not dominate it in the {cfg:?} CFG"
                    ));
                }
            });
        }
    }
}

fn check_phi(function: &Function, block: &Block, phi: &Phi) -> Result<(), &'static str> {
    let result = phi.result;
    if !result.is_virtual() || result.dwords > 2 || function.registers.is_reserved(result.first) {
        return Err("must define one or two dwords of an SSA value");
    }
    if !phi.inputs.iter().map(|(from, _)| from).eq(block.predecessors(function.cfg_of(result))) {
        return Err("needs one input for each predecessor in its CFG, in order");
    }
    let suits = |input: Operand| match input {
        Operand::Off => true,
        Operand::Reg(reg) => {
            reg.is_virtual()
                && (reg.bank, reg.dwords) == (result.bank, result.dwords)
                && function.registers.is_operand(reg)
        }
        Operand::Inline(_) => result.dwords == 1 || result.bank == Bank::Scalar,
        Operand::Literal(_) => result.dwords == 1 && result.bank != Bank::Accumulator,
        _ => false,
    };
    if phi.inputs.iter().all(|&(_, input)| suits(input)) {
        Ok(())
    } else {
        Err("has an input of another bank or width")
    }
}

/// Checks that no phi is left, and that each virtual register that is read is written somewhere.
pub fn check_variables(function: &Function, faults: &mut Vec<String>) {
    let mut is_written = vec![false; function.registers.unit_count()];
    for inst in function.insts() {
        function.visit_writes(inst, |reg, _| reg.units().for_each(|unit| is_written[unit as usize] = true));
    }
    for (id, block) in function.blocks.iter() {
        if !block.phis.is_empty() {
            faults.push(format!("{id} still has phis"));
        }
        for inst in &block.insts {
            function.visit_registers(inst, |reg, access: Access| {
                if reg.is_virtual() && access.reads() && !reg.units().all(|unit| is_written[unit as usize]) {
                    faults.push(format!("`{}` in {id} reads a register that is never written", function.display(inst)));
                }
            });
        }
    }
}
