//! Hoists and merges the moves that materialise constants.
//!
//! Selection makes a constant again next to each reader, which keeps the pressure low. Where registers are to spare, this
//! step makes it once instead, in a block that dominates all the readers and lies outside as many loops as possible.

use std::ops::Range;

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::occupancy::Pressure;
use crate::mir::{Bank, Block, BlockId, Cfg, Function, Inst, Op, Operand, Reg, Tuple};

/// Each constant costs a walk over the blocks, so this limit keeps the pass linear.
const MOST_CONSTANTS: usize = 96;

/// A constant that is made this often is worth a further VGPR even outside loops.
const MANY_MOVES: usize = 4;

/// A constant of one or more dwords.
struct Constant {
    dwords: SmallVec<[Operand; 4]>,
    /// The tuples that are set to the constant, each with the position of its block, in layout order.
    holders: Vec<(usize, Reg)>,
}

impl Constant {
    /// An estimate of how often the constant is materialised.
    fn frequency(&self, blocks: &[Block]) -> u64 {
        self.holders.iter().map(|&(block, _)| blocks[block].frequency()).sum()
    }
}

/// The changes that sharing makes. Each shared constant stays in the first of the tuples that hold it.
#[derive(Default)]
struct Sharing {
    /// For each holder of a shared constant, the holder that is kept.
    kept: SecondaryMap<Tuple, Option<Reg>>,
    /// The moves that go at the end of a block's body, each with the position of that block.
    hoisted: Vec<(usize, Inst)>,
    /// For a kept holder that stays in its block, the moves that replace its own.
    in_place: FxHashMap<Reg, Vec<Inst>>,
}

/// `peaks` has the highest pressure in each block. None is raised beyond `limit`.
pub fn share_constants(function: &mut Function, peaks: &mut [Pressure], limit: Pressure) {
    let sharing = choose_constants(function, peaks, limit);
    if !sharing.kept.is_empty() {
        sharing.apply(function);
    }
}

fn choose_constants(function: &Function, peaks: &mut [Pressure], limit: Pressure) -> Sharing {
    // Saving a move outside loops is not worth raising the function's count of VGPRs.
    let mut limit_outside_loops = limit;
    limit_outside_loops[Bank::Vector] = limit[Bank::Vector].min(Pressure::highest(peaks)[Bank::Vector]);
    // A register that must survive a call costs more than a move, so a block with a call counts as full.
    let blocks = function.blocks.as_values_slice();
    for (peak, block) in peaks.iter_mut().zip(blocks).filter(|_| function.frame.has_calls) {
        if block.insts.iter().any(|inst| inst.op == Op::Call) {
            *peak = limit;
        }
    }
    let mut constants = find_constants(function);
    let may_share_vectors = !function.sets_exec_explicitly();
    constants.retain(|constant| {
        constant.frequency(blocks) > 1 && (constant.holders[0].1.bank == Bank::Scalar || may_share_vectors)
    });
    constants.sort_by_cached_key(|constant| std::cmp::Reverse(constant.frequency(blocks)));

    let mut sharing = Sharing::default();
    for constant in constants.iter().take(MOST_CONSTANTS) {
        let (first_block, kept) = constant.holders[0];
        let mut size = Pressure::default();
        size[kept.bank] = kept.dwords.into();
        let frequency = constant.frequency(blocks);
        let is_in_loop = frequency > constant.holders.len() as u64;
        let limit = if is_in_loop || constant.holders.len() >= MANY_MOVES { limit } else { limit_outside_loops };

        // The best place is outside all loops, then outside the innermost one, and then within it.
        let depth = blocks[first_block].loop_depth;
        let mut places =
            [0, depth.saturating_sub(1), depth].into_iter().filter_map(|depth| live_range(blocks, constant, depth));
        let saves_moves = |range: &Range<usize>| blocks[range.start].frequency() < frequency;
        let has_room = |range: &Range<usize>| peaks[range.clone()].iter().all(|peak| peak.has_room(size, limit));
        let Some(range) = places.find(|range| saves_moves(range) && has_room(range)) else { continue };
        for peak in &mut peaks[range.clone()] {
            *peak += size;
        }
        for &(_, holder) in &constant.holders {
            sharing.kept[function.registers.tuple_of(holder.first)] = Some(kept);
        }
        let moves = kept.each_dword().zip(&constant.dwords).map(|(to, &from)| Inst::assign(to, from));
        if range.start == first_block {
            sharing.in_place.insert(kept, moves.collect());
        } else {
            sharing.hoisted.extend(moves.map(|inst| (range.start, inst)));
        }
    }
    sharing
}

impl Sharing {
    fn apply(mut self, function: &mut Function) {
        let registers = std::mem::take(&mut function.registers);
        let kept_for = |reg: Reg| self.kept[registers.try_tuple_of(reg.first)?];
        let kept_for_result = |inst: &Inst| kept_for(inst.defs[0].reg()?);
        for block in function.blocks.values_mut() {
            if !block.insts.iter().any(|inst| kept_for_result(inst).is_some()) {
                continue;
            }
            for inst in std::mem::take(&mut block.insts) {
                match kept_for_result(&inst) {
                    Some(kept) => block.insts.extend(self.in_place.remove(&kept).unwrap_or_default()),
                    None => block.insts.push(inst),
                }
            }
        }
        function.map_registers(|reg| {
            kept_for(reg).map_or(reg, |kept| kept.part(registers.offset_in_tuple(reg), reg.dwords))
        });
        function.registers = registers;

        self.hoisted.sort_by_key(|&(block, _)| block);
        for moves in self.hoisted.chunk_by(|a, b| a.0 == b.0) {
            let block = &mut function.blocks[BlockId::new(moves[0].0)];
            let at = block.body_end();
            block.insts.splice(at..at, moves.iter().map(|&(_, inst)| inst));
        }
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

/// The constants that whole tuples are set to.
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
    for (block, data) in starts {
        if data.is_whole_wave() || consumed.contains(registers.tuple_of(data.reg.first)) {
            continue;
        }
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
fn live_range(blocks: &[Block], constant: &Constant, depth: u32) -> Option<Range<usize>> {
    let cfg = Cfg::of_bank(constant.holders[0].1.bank);
    let (mut start, last) = (constant.holders[0].0, constant.holders[constant.holders.len() - 1].0);
    let is_unsuitable = |block: &Block| block.loop_depth > depth || block.predecessors(cfg).is_empty();
    // The layout is topological, so a block dominates a run of later ones if none of those has a predecessor before it.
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
