//! Loop-invariant code motion on machine instructions, like LLVM's `MachineLICM`.
//!
//! Selection makes arithmetic that the IR did not show: parts of addresses, extensions and packing. Where registers are
//! to spare, what an innermost loop does not change is computed before it.

use std::ops::{Range, RangeInclusive};

use cranelift_entity::EntityRef;
use wavesmith_isa::{Form, Opcode};

use super::motion::{Move, Site, apply, definition_sites, is_arithmetic, may_leave_block, partner_through_scc};
use crate::analysis::occupancy::Pressure;
use crate::analysis::use_counts::count_uses;
use crate::mir::{Bank, Block, Cfg, Function, Inst, Op, Reg};

/// The most instructions that move at once: one, or two that pass SCC, with the moves that make their operands.
const MAX_GROUP: usize = 8;

/// `peaks` has the highest pressure in each block. None is raised beyond `limit`.
pub fn hoist_invariants(function: &mut Function, peaks: &mut [Pressure], limit: Pressure) {
    let blocks = function.blocks.as_values_slice();
    let loops: Vec<Loop> = (0..blocks.len()).filter_map(|header| Loop::at(blocks, header)).collect();
    if loops.is_empty() || function.sets_exec_explicitly() {
        return;
    }
    let (sites, uses_left) = (definition_sites(function), count_uses(function));
    let mut hoister = Hoister { function, sites, uses_left, moves: Vec::new() };
    for Loop { preheader, blocks } in loops {
        let peaks = &mut peaks[preheader..=*blocks.end()];
        let added = hoister.hoist_from(blocks, preheader, Pressure::highest(peaks), limit);
        peaks.iter_mut().for_each(|peak| *peak += added);
    }
    let moves = hoister.moves;
    apply(function, &moves);
}

/// An innermost loop without calls, by the positions of its blocks.
struct Loop {
    /// The only block from which the wave and its lanes enter.
    preheader: usize,
    blocks: RangeInclusive<usize>,
}

impl Loop {
    fn at(blocks: &[Block], header: usize) -> Option<Loop> {
        let last = blocks[header].loop_end(Cfg::Wave)?.index();
        let preheader = blocks[header].predecessors(Cfg::Wave)[0].index();
        let is_only_entry = |cfg: Cfg| {
            let outside =
                blocks[header].predecessors(cfg).iter().map(|block| block.index()).filter(|&block| block < header);
            outside.eq([preheader])
        };
        let is_suitable = Cfg::BOTH.into_iter().all(is_only_entry)
            && blocks[preheader].loop_depth < blocks[header].loop_depth
            && !blocks[header + 1..=last].iter().any(Block::is_loop_header)
            && !blocks[header..=last].iter().flat_map(|block| &block.insts).any(|inst| inst.op == Op::Call);
        is_suitable.then_some(Loop { preheader, blocks: header..=last })
    }
}

/// Whether an instruction is a move, which is worth hoisting only for the sake of a reader.
fn is_move(inst: &Inst) -> bool {
    matches!(inst.op, Op::Copy | Op::Undefine) || inst.as_constant().is_some()
}

fn may_change_float_mode(inst: &Inst) -> bool {
    use Opcode::*;
    matches!(inst.opcode(), Some(SSetregB32 | SSetregImm32B32 | SDenormMode | SRoundMode))
}

struct Hoister<'a> {
    function: &'a Function,
    sites: Vec<Site>,
    /// For each unit, its uses by the instructions that have not moved.
    uses_left: Vec<u32>,
    moves: Vec<Move>,
}

impl Hoister<'_> {
    /// Returns the pressure that the hoisted values add to the loop, whose peak is `peak`.
    fn hoist_from(
        &mut self,
        range: RangeInclusive<usize>,
        preheader: usize,
        peak: Pressure,
        limit: Pressure,
    ) -> Pressure {
        let blocks = self.function.blocks.as_values_slice();
        let changes_mode = blocks[range.clone()].iter().flat_map(|block| &block.insts).any(may_change_float_mode);
        let mut added = Pressure::default();
        // The furthest block that a branch so far may skip to. What lies before it may never run.
        let mut furthest_target = 0;
        for block in range.clone() {
            let is_skippable = furthest_target > block;
            let targets = blocks[block].branch_targets().map(|target| target.index());
            furthest_target = targets.filter(|target| range.contains(target)).fold(furthest_target, usize::max);
            if is_skippable {
                continue;
            }
            let insts = &blocks[block].insts;
            for index in blocks[block].body_start()..blocks[block].body_end() {
                let is_float = |opcode: Opcode| {
                    opcode.info().uses.iter().chain(opcode.info().defs).any(|operand| operand.value_type.is_float())
                };
                if is_move(&insts[index]) || changes_mode && insts[index].opcode().is_some_and(is_float) {
                    continue;
                }
                let members = match partner_through_scc(insts, index) {
                    Some(None) => index..index + 1,
                    Some(Some(partner)) if partner > index => index..partner + 1,
                    _ => continue,
                };
                if let Some(group) = self.group_of(insts, members, block, preheader)
                    && let change = self.change_in_pressure(insts, &group, preheader)
                    && (peak + added).has_room(change, limit)
                {
                    added += change;
                    self.hoist(insts, &group, block, preheader);
                }
            }
        }
        added
    }

    /// Whether an instruction gives each of its lanes the same result when more lanes are on. A compare does not, since
    /// its readers may rely on zeros for the inactive lanes. No reader assumes that of a carry, which is a second
    /// result.
    fn can_hoist(&self, inst: &Inst) -> bool {
        let is_vector = inst.opcode().is_some_and(|opcode| opcode.format().is_vector_alu());
        let has_right_bank = |result: Reg| result.bank == Bank::Vector || result.bank == Bank::Scalar && !is_vector;
        is_arithmetic(self.function, inst)
            && inst.defs[0].reg().is_some_and(has_right_bank)
            && matches!(inst.form, Form::Native | Form::Sdwa)
            && may_leave_block(self.function, inst)
    }

    /// The indices of the members and of the moves that they read, in order, if all of those are invariant.
    fn group_of(&self, insts: &[Inst], members: Range<usize>, block: usize, preheader: usize) -> Option<Vec<usize>> {
        let is_promising = |site: Site| {
            site.block <= preheader || site.block == block && site.index.is_some_and(|index| is_move(&insts[index]))
        };
        if !insts[members.start].use_registers().all(|reg| is_promising(self.sites[reg.first as usize])) {
            return None;
        }
        let mut group: Vec<usize> = members.collect();
        let mut next = 0;
        while let Some(&member) = group.get(next) {
            next += 1;
            if !self.can_hoist(&insts[member]) || group.len() > MAX_GROUP {
                return None;
            }
            for site in insts[member].use_registers().flat_map(Reg::units).map(|unit| self.sites[unit as usize]) {
                match site.index {
                    _ if site.block <= preheader => {}
                    Some(index) if site.block == block && group.contains(&index) => {}
                    Some(index) if is_promising(site) => group.push(index),
                    _ => return None,
                }
            }
        }
        group.sort_unstable();
        Some(group)
    }

    /// The results that the loop still needs once the group has moved, less the hoisted values that only it needed.
    fn change_in_pressure(&self, insts: &[Inst], group: &[usize], preheader: usize) -> Pressure {
        let members = || group.iter().map(|&member| &insts[member]);
        let is_still_used = |dword: Reg| {
            let own_uses = members().flat_map(Inst::use_registers).filter(|reg| reg.overlaps(dword)).count();
            self.uses_left[dword.first as usize] as usize > own_uses
        };
        let mut change = Pressure::default();
        for dword in members().flat_map(Inst::def_registers).flat_map(Reg::each_dword) {
            change[dword.bank] += i32::from(is_still_used(dword));
        }
        let mut sources: Vec<Reg> = members().flat_map(Inst::use_registers).flat_map(Reg::each_dword).collect();
        sources.sort_unstable_by_key(|dword| dword.first);
        sources.dedup();
        for dword in sources.into_iter().filter(|dword| self.sites[dword.first as usize].block == preheader) {
            change[dword.bank] -= i32::from(!is_still_used(dword));
        }
        change
    }

    fn hoist(&mut self, insts: &[Inst], group: &[usize], block: usize, preheader: usize) {
        for &index in group {
            self.moves.push(Move { from: block, index, to: preheader });
            for unit in insts[index].def_registers().flat_map(Reg::units) {
                self.sites[unit as usize] = Site { block: preheader, index: None };
            }
            for unit in insts[index].use_registers().flat_map(Reg::units) {
                self.uses_left[unit as usize] -= 1;
            }
        }
    }
}
