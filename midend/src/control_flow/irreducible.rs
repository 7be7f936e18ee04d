//! Gives each cycle with several entries one header, which dispatches on the entry that was meant.
//! No code is copied, and every definition still dominates its uses.
//!
//! The new header decides which lanes meet in the cycle, so this runs before any pass that changes branches.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use wavesmith_frontend::ir::{
    Block, Body, Builder, Cfg, Context, Declarations, DominatorTree, GlobalId, IntPredicate, Op, Type,
};
use wavesmith_frontend::{Diagnostic, Result};

use super::switch::lower_switches;
use super::unreachable::remove_unreachable;
use crate::analysis::{LoopNest, has_back_edge};
use crate::pipeline::Unit;

/// Blocks visited and phi entries made, after which a function is refused: nesting makes the work quadratic.
const MAX_WORK: usize = 20_000_000;

pub(crate) fn run(unit: &mut Unit<'_>) -> Result<()> {
    make_reducible(unit.module, unit.function, unit.body)
}

pub(crate) fn make_reducible(module: &Declarations, function: GlobalId, body: &mut Body) -> Result<()> {
    if !has_back_edge(body) {
        return Ok(());
    }
    let cfg = Cfg::new(body);
    if LoopNest::is_reducible(body, &cfg, &DominatorTree::new(&cfg)) {
        return Ok(());
    }
    lower_switches(module, body);
    remove_unreachable(body);
    let mut search = CycleSearch::default();
    let mut work = 0;
    // Each scope is a loop's blocks, its header first.
    let mut scopes = vec![body.layout.clone()];
    while let Some(scope) = scopes.pop() {
        let cycles = search.cycles(body, &scope);
        let mut entry_edges = vec![Vec::new(); cycles.len()];
        for &block in &scope {
            for (slot, &target) in body.successors(block).iter().enumerate() {
                if let Some(cycle) = search.cycle_of(target).filter(|&cycle| search.cycle_of(block) != Some(cycle)) {
                    entry_edges[cycle].push((block, slot));
                }
            }
        }
        for (mut cycle, edges) in cycles.into_iter().zip(entry_edges) {
            let mut entries: Vec<_> = edges.iter().map(|&(block, slot)| body.successors(block)[slot]).collect();
            entries.sort();
            entries.dedup();
            work += cycle.len() + entries.iter().map(|&entry| body.phis(entry).len() * edges.len()).sum::<usize>();
            if work > MAX_WORK {
                return Err(Diagnostic::unsupported(module[function].position, "irreducible control flow this large"));
            }
            let header = match entries[..] {
                [only] => only,
                _ => add_dispatcher(module, body, &mut cycle, &entries, edges),
            };
            let place = cycle.iter().position(|&block| block == header).expect("a cycle holds its header");
            cycle.swap(0, place);
            scopes.push(cycle);
        }
    }
    Ok(())
}

/// Sends `edges`, and the cycle's own edges to `entries`, to a new header. Adds the new blocks to `cycle`.
fn add_dispatcher(
    context: &Context,
    body: &mut Body,
    cycle: &mut Vec<Block>,
    entries: &[Block],
    mut edges: Vec<(Block, usize)>,
) -> Block {
    let outer_edges = edges.len();
    for &block in cycle.iter() {
        let slots =
            body.successors(block).iter().enumerate().filter(|(_, target)| entries.binary_search(target).is_ok());
        edges.extend(slots.map(|(slot, _)| (block, slot)));
    }
    let header = body.add_block("dispatch");
    let position = body[body.terminator(entries[0])].position;
    let mut builder = Builder { position, ..Builder::new(context, body, header) };
    // Each edge as its old source, its old target and the block that now leads to the header.
    let mut arrivals = Vec::new();
    for (index, (block, slot)) in edges.into_iter().enumerate() {
        let branch = builder.body.terminator(block);
        let via = if builder.body[branch].op == Op::Br { block } else { builder.body.add_block("") };
        let target = std::mem::replace(&mut builder.body[branch].blocks[slot], if via == block { header } else { via });
        if via != block {
            builder.block = via;
            builder.br(header);
            cycle.extend((index >= outer_edges).then_some(via));
        }
        arrivals.push((block, target, via));
    }
    builder.block = header;
    let number = |target| context.int(Type::I32, entries.partition_point(|&entry| entry < target) as u64).into();
    let choice =
        builder.phi(Type::I32, &arrivals.iter().map(|&(_, target, via)| (via, number(target))).collect::<Vec<_>>());
    for &entry in entries {
        for old in builder.body.phis(entry).to_vec() {
            let (ty, inputs) = (builder.body[old].ty, builder.body[old].incoming().collect::<FxHashMap<_, _>>());
            let input = |&(source, target, via): &(Block, Block, Block)| {
                (via, if target == entry { inputs[&source] } else { context.poison(ty).into() })
            };
            let new = builder.phi(ty, &arrivals.iter().map(input).collect::<Vec<_>>());
            // The header's phi changes on the way to any entry, so the entry keeps a copy of its own.
            let old = &mut builder.body[old];
            (old.operands, old.blocks) = ([new.into()][..].into(), [header][..].into());
        }
    }
    for (index, &entry) in entries[..entries.len() - 1].iter().enumerate() {
        let last = entries[entries.len() - 1];
        let test = builder.block;
        let next = if index + 2 == entries.len() { last } else { builder.body.add_block("dispatch") };
        let is_meant = builder.icmp(IntPredicate::Eq, choice.into(), number(entry));
        builder.cond_br(is_meant, entry, next);
        builder.body.rename_predecessor(entry, header, test);
        builder.body.rename_predecessor(next, header, test);
        builder.block = next;
        cycle.push(test);
    }
    header
}

#[derive(Clone, Copy, Default)]
struct Mark {
    scope: u32,
    /// The order of discovery from 1, and the least such number reachable among open blocks.
    number: u32,
    lowest: u32,
    is_open: bool,
    cycle: Option<usize>,
}

/// Tarjan's strongly connected components, within a scope and without the edges to its header.
#[derive(Default)]
struct CycleSearch {
    marks: SecondaryMap<Block, Mark>,
    scope: u32,
}

impl CycleSearch {
    fn cycle_of(&self, block: Block) -> Option<usize> {
        self.marks[block].cycle.filter(|_| self.marks[block].scope == self.scope)
    }

    /// The components of more than one block.
    fn cycles(&mut self, body: &Body, scope: &[Block]) -> Vec<Vec<Block>> {
        self.scope += 1;
        scope.iter().for_each(|&block| self.marks[block] = Mark { scope: self.scope, ..Mark::default() });
        let (mut cycles, mut open, mut count) = (Vec::new(), Vec::new(), 0);
        let mut stack = vec![(scope[0], 0)];
        while let Some((block, slot)) = stack.pop() {
            if slot == 0 {
                count += 1;
                self.marks[block] = Mark { number: count, lowest: count, is_open: true, ..self.marks[block] };
                open.push(block);
            }
            let is_inside = |next: &Block| self.marks[*next].scope == self.scope && *next != scope[0];
            if let Some(next) = body.successors(block).get(slot) {
                stack.push((block, slot + 1));
                stack.extend((is_inside(next) && self.marks[*next].number == 0).then_some((*next, 0)));
                continue;
            }
            let reached = body.successors(block).iter().filter(|next| is_inside(next)).map(|&next| self.marks[next]);
            let lowest = reached
                .filter(|mark| mark.is_open)
                .fold(self.marks[block].lowest, |lowest, mark| lowest.min(mark.lowest));
            self.marks[block].lowest = lowest;
            if lowest == self.marks[block].number {
                let members = open.split_off(open.iter().rposition(|&other| other == block).unwrap_or(0));
                let cycle = (members.len() > 1).then_some(cycles.len());
                members
                    .iter()
                    .for_each(|&member| self.marks[member] = Mark { is_open: false, cycle, ..self.marks[member] });
                cycles.extend(cycle.map(|_| members));
            }
        }
        cycles
    }
}
