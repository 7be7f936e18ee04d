//! Makes a constant once, outside loops, where selection made it near each reader and registers are to spare.

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::occupancy::Pressure;
use crate::mir::{Bank, Block, BlockId, Cfg, Function, Inst, Op, Operand, Reg, Tuple};

/// Each costs a walk over the blocks.
const MOST_CONSTANTS: usize = 96;

/// The tuples that hold one constant, each with its block, in layout order.
struct Constant {
    dwords: SmallVec<[Operand; 4]>,
    holders: Vec<(usize, Reg)>,
}

pub fn share_constants(function: &mut Function, peaks: &mut [Pressure], limit: Pressure) {
    // Outside loops, a move is not worth another VGPR.
    let mut frugal = limit;
    frugal[Bank::Vector] = limit[Bank::Vector].min(Pressure::highest(peaks)[Bank::Vector]);
    // A register that must survive a call is dear.
    let blocks = function.blocks.as_values_slice();
    for (peak, block) in peaks.iter_mut().zip(blocks).filter(|_| function.frame.has_calls) {
        if block.insts.iter().any(|inst| inst.op == Op::Call) {
            *peak = limit;
        }
    }
    let mut constants = find_constants(function);
    let cost = |constant: &Constant| constant.holders.iter().map(|&(block, _)| blocks[block].frequency()).sum::<u64>();
    // Only while `exec` follows the branches does a block have every lane of those that it dominates.
    let sets_exec =
        function.insts().any(|inst| inst.op == Op::InlineAssembly || inst.op == Op::Copy && inst.writes_exec());
    constants.retain(|constant| cost(constant) > 1 && (constant.holders[0].1.bank == Bank::Scalar || !sets_exec));
    constants.sort_by_cached_key(|constant| std::cmp::Reverse(cost(constant)));
    let mut renamed: SecondaryMap<Tuple, Option<Reg>> = SecondaryMap::new();
    // The moves that end a block, and those that take the place of a constant's first.
    let mut added: Vec<(usize, Inst)> = Vec::new();
    let mut in_place: FxHashMap<Reg, Vec<Inst>> = FxHashMap::default();
    for constant in constants.iter().take(MOST_CONSTANTS) {
        let ((first, kept), mut size) = (constant.holders[0], Pressure::default());
        size[kept.bank] = kept.dwords.into();
        let depth = blocks[first].loop_depth;
        let limit = if cost(constant) > constant.holders.len() as u64 { limit } else { frugal };
        let ranges = [0, depth.saturating_sub(1), depth].into_iter().map(|depth| live_range(blocks, constant, depth));
        let mut worthwhile = ranges.flatten().filter(|range| blocks[range.start].frequency() < cost(constant));
        let Some(range) = worthwhile.find(|range| peaks[range.clone()].iter().all(|peak| peak.has_room(size, limit)))
        else {
            continue;
        };
        peaks[range.clone()].iter_mut().for_each(|peak| *peak += size);
        for &(_, holder) in &constant.holders {
            renamed[function.registers.tuple_of(holder.first)] = Some(kept);
        }
        let moves = kept.each_dword().zip(&constant.dwords).map(|(to, &from)| Inst::assign(to, from));
        match range.start == first {
            true => _ = in_place.insert(kept, moves.collect()),
            false => added.extend(moves.map(|inst| (range.start, inst))),
        }
    }
    if renamed.is_empty() {
        return;
    }
    let registers = std::mem::take(&mut function.registers);
    let replacement = |reg: Reg| {
        let tuple = registers.try_tuple_of(reg.first)?;
        Some(renamed[tuple]?.part((reg.first - registers[tuple].reg.first) as u8, reg.dwords))
    };
    for block in function.blocks.values_mut() {
        let kept_for = |inst: &Inst| renamed[registers.try_tuple_of(inst.defs[0].reg()?.first)?];
        if block.insts.iter().any(|inst| kept_for(inst).is_some()) {
            for inst in std::mem::take(&mut block.insts) {
                match kept_for(&inst) {
                    Some(kept) => block.insts.extend(in_place.remove(&kept).unwrap_or_default()),
                    None => block.insts.push(inst),
                }
            }
        }
    }
    function.map_registers(|reg| replacement(reg).unwrap_or(reg));
    function.registers = registers;
    added.sort_by_key(|&(block, _)| block);
    for moves in added.chunk_by(|a, b| a.0 == b.0) {
        let block = &mut function.blocks[BlockId::new(moves[0].0)];
        let at = block.body_end();
        block.insts.splice(at..at, moves.iter().map(|&(_, inst)| inst));
    }
}

/// The tuples whose value an instruction overwrites, or a phi takes. Sharing one would only turn its moves into copies.
fn consumed_tuples(function: &Function) -> EntitySet<Tuple> {
    let mut consumed = EntitySet::new();
    let mut consume = |reg: Reg| consumed.extend(function.registers.try_tuple_of(reg.first));
    function.visit_phi_inputs(|reg, _| consume(reg));
    for inst in function.insts() {
        if inst.reads_destination() {
            function.visit_operands(&Inst::TIED_USES.map(|position| inst.uses[position]), &mut consume);
        } else if let Some((_, source, _)) = inst.explicit_tie() {
            consume(source);
        } else if inst.op == Op::InlineAssembly {
            function.visit_operands(&inst.uses, &mut consume);
        }
    }
    consumed
}

fn find_constants(function: &Function) -> Vec<Constant> {
    let registers = &function.registers;
    let mut sources = vec![Operand::Off; registers.unit_count()];
    // Each tuple whose first dword is set to a constant, with its block.
    let mut starts = Vec::new();
    for (id, block) in function.blocks.iter() {
        for (to, constant) in block.insts.iter().filter_map(Inst::as_constant) {
            if to.is_virtual() && to.bank != Bank::Accumulator {
                sources[to.first as usize] = constant;
                starts.extend((registers.offset_in_tuple(to) == 0).then(|| (id.index(), registers.data(to))));
            }
        }
    }
    let consumed = consumed_tuples(function);
    let mut constants: Vec<Constant> = Vec::new();
    let mut known = FxHashMap::default();
    for (block, data) in starts
        .into_iter()
        .filter(|(_, data)| !data.is_whole_wave() && !consumed.contains(registers.tuple_of(data.reg.first)))
    {
        let written = data.reg.units().map(|unit| sources[unit as usize]);
        let dwords: Option<SmallVec<[Operand; 4]>> =
            written.map(|source| source.is_constant().then_some(source)).collect();
        let Some(dwords) = dwords else { continue };
        let index = *known.entry((data.reg.bank, dwords.clone())).or_insert(constants.len());
        if index == constants.len() {
            constants.push(Constant { dwords, holders: Vec::new() });
        }
        constants[index].holders.push((block, data.reg));
    }
    constants
}

/// The blocks from one that dominates every holder, and is no deeper in loops than `depth`, to the last that needs the
/// constant. There are none if the constant would be made inside a loop and read after it.
fn live_range(blocks: &[Block], constant: &Constant, depth: u32) -> Option<std::ops::Range<usize>> {
    let cfg = Cfg::of_bank(constant.holders[0].1.bank);
    let (mut start, last) = (constant.holders[0].0, constant.holders[constant.holders.len() - 1].0);
    let is_unsuitable = |block: &Block| block.loop_depth > depth || block.predecessors(cfg).is_empty();
    let mut next = last;
    while next > start || next > 0 && is_unsuitable(&blocks[start]) {
        start = start.min(blocks[next].predecessors(cfg).first().map_or(next - 1, |block| block.index()));
        next -= 1;
    }
    let own_depth = blocks[start].loop_depth;
    let leaves_loop = |block: &Block| block.loop_depth < own_depth + u32::from(block.is_loop_header());
    if blocks[start + 1..=last].iter().any(leaves_loop) {
        return None;
    }
    let rest_of_inner_loop = blocks[last..].iter().take_while(|block| block.loop_depth > own_depth).count();
    Some(start..last + rest_of_inner_loop.max(1))
}
