//! The machine scheduler: orders each block's instructions, in SSA form.
//!
//! 1. [`pipelines`] forms the groups that the program asks for.
//! 2. [`pressure`] reorders the blocks with the highest register pressure. That settles the occupancy to aim at.
//! 3. [`across_blocks`] moves loads up past branches, within the registers of that occupancy. If any has moved, the first
//!    two steps run once more.
//! 4. [`hoist_loads`] moves loads up in their blocks, within those registers or those of a lower occupancy.
//! 5. [`list`] runs the machine model over each block, and fills its stalls, within the same registers.
//! 6. [`rematerialise`] recomputes addresses near their readers, if the VGPRs would spill.
//! 7. [`invariants`] and [`constants`] move arithmetic and constants out of loops, into the registers that are left.
//! 8. [`unused_results`] keeps other values out of the registers that a load has yet to write.
//!
//! The steps within blocks permute the nodes of a dependence [`graph`]. The instructions move once, afterwards.

mod across_blocks;
mod class;
mod clauses;
mod constants;
mod cost;
mod graph;
mod hoist_loads;
mod invariants;
mod list;
mod liveness;
mod motion;
mod pipelines;
mod pressure;
mod rematerialise;
mod unused_results;

use std::cmp::Reverse;
use std::ops::Range;

use wavesmith_isa::Features;

use crate::analysis::occupancy::{Pressure, free_limit, occupancy};
use crate::mir::{Bank, Block, Function};
use graph::Graph;
use hoist_loads::LoadHoister;
use list::{Duration, ListScheduler};
use liveness::Liveness;
use pressure::PressureScheduler;

/// The SGPRs, VGPRs and AGPRs that the scheduler leaves free, since tuples leave gaps. They are negative so that they
/// can be added to a limit.
const SLACK: Pressure = Pressure([-6, -1, 0]);

/// The further registers that hoisting out of loops leaves free. It saves little, and so must never cause a split.
const SLACK_FOR_INVARIANTS: Pressure = Pressure([0, -2, 0]);

/// The share of VGPRs that hiding latency leaves free where tuples are aligned, since a full file has no gaps for them.
const ALIGNMENT_SLACK_PERCENT: i32 = 6;

/// With more VGPRs free than this at the peak, no load has been held back for lack of them.
const WIDEST_LOAD: i32 = 8;

/// How much faster a function must be thought to become, before a wave of occupancy is given up for it.
const WORTHWHILE_GAIN: f64 = 1.25;

/// Fewer VGPRs than this leave hardly any for loads in flight, and buy waves that seldom help. A function that is short
/// of them takes this many for a smaller gain.
const MODEST_VGPRS: i32 = 32;
const WORTHWHILE_GAIN_BELOW_MODEST: f64 = 1.15;

/// The waves on a SIMD in a small launch.
const FEW_WAVES: u32 = 2;

pub fn schedule(function: &mut Function) {
    let (graph, order) = graph_with_pipelines(function);
    let mut schedule = Schedule::new(&graph, order);
    let needed = schedule.reduce_pressure(function);
    let limit = limit_for(function, needed);
    if !across_blocks::hoist_across_blocks(function, &mut schedule.peaks, limit) {
        return finish(function, schedule, needed);
    }
    let (graph, order) = graph_with_pipelines(function);
    let mut schedule = Schedule::new(&graph, order);
    let needed = schedule.reduce_pressure(function);
    finish(function, schedule, needed);
}

fn graph_with_pipelines(function: &Function) -> (Graph, Vec<u32>) {
    let mut graph = Graph::of(function);
    let mut order: Vec<u32> = (0..graph.nodes.len() as u32).collect();
    pipelines::form_pipelines(function, &mut graph, &mut order);
    (graph, order)
}

/// Takes the steps that follow once the registers that the function needs are known.
fn finish(function: &mut Function, schedule: Schedule, needed: Pressure) {
    let (mut schedule, allowed) = trade_waves_for_latency(function, schedule, needed);
    function.budget.aimed_waves = occupancy(function, allowed);
    let limit = limit_for(function, allowed);
    schedule.move_instructions(function);
    rematerialise::rematerialise(function, &mut schedule.peaks, limit);
    invariants::hoist_invariants(function, &mut schedule.peaks, limit + SLACK_FOR_INVARIANTS);
    constants::share_constants(function, &mut schedule.peaks, limit);
    unused_results::keep_unused_results(function, &schedule.peaks, limit);
}

/// Hides latency within the occupancy that `needed` allows, or within a lower one if its registers would make
/// the function much faster. Returns the schedule, and a pressure that has the chosen occupancy.
fn trade_waves_for_latency<'a>(
    function: &Function,
    unhoisted: Schedule<'a>,
    needed: Pressure,
) -> (Schedule<'a>, Pressure) {
    let scheduled_within = |pressure: Pressure| {
        let mut schedule = unhoisted.clone();
        schedule.hide_latency(function, limit_for(function, pressure));
        schedule
    };
    let tight = scheduled_within(needed);
    let waves = occupancy(function, needed);
    let most_vgprs = free_limit(function, needed, waves)[Bank::Vector];
    let used_vgprs = Pressure::highest(&tight.peaks)[Bank::Vector];
    if used_vgprs + WIDEST_LOAD < latency_limit(function, most_vgprs) || most_vgprs >= function.budget.vgprs as i32 {
        return (tight, needed);
    }
    let worthwhile = if most_vgprs < MODEST_VGPRS { WORTHWHILE_GAIN_BELOW_MODEST } else { WORTHWHILE_GAIN };
    // No schedule gains more than hiding every stall would.
    let time = tight.time(function, waves);
    if time < worthwhile * tight.time_with(function, u32::MAX) {
        return (tight, needed);
    }
    let mut relaxed = needed;
    relaxed[Bank::Vector] = (most_vgprs + 1).max(MODEST_VGPRS.min(function.budget.vgprs as i32));
    let roomy = scheduled_within(relaxed);
    let gain = time / roomy.time(function, occupancy(function, relaxed));
    if gain > worthwhile { (roomy, relaxed) } else { (tight, needed) }
}

/// How many of so many VGPRs may be filled to hide latency.
fn latency_limit(function: &Function, vgprs: i32) -> i32 {
    if function.target.has(Features::ALIGNED_TUPLES) { vgprs - vgprs * ALIGNMENT_SLACK_PERCENT / 100 } else { vgprs }
}

/// An order for a function's instructions. The lists have an entry for each block, but for `order`.
#[derive(Clone)]
struct Schedule<'a> {
    graph: &'a Graph,
    /// The nodes of all blocks. Each block's are a permutation of its range in the graph.
    order: Vec<u32>,
    /// The positions in the block of each run of loads that should be replayable as one clause.
    clauses: Vec<Vec<Range<usize>>>,
    /// The highest register pressure in the block.
    peaks: Vec<Pressure>,
    durations: Vec<Duration>,
}

impl<'a> Schedule<'a> {
    fn new(graph: &'a Graph, order: Vec<u32>) -> Self {
        let clauses = vec![Vec::new(); graph.blocks.len()];
        Schedule { graph, order, clauses, peaks: Vec::new(), durations: Vec::new() }
    }

    /// Reorders the blocks that limit the occupancy, fullest first. Returns the registers that the function then needs.
    fn reduce_pressure(&mut self, function: &Function) -> Pressure {
        let blocks = &self.graph.blocks;
        let mut scheduler = PressureScheduler::new(self.graph);
        self.peaks = blocks.iter().map(|block| scheduler.peak(block, &self.order[block.nodes.clone()])).collect();

        // No order needs less than the floor, which starts at the registers of the calling convention.
        let mut floor = Pressure::default();
        if !function.is_entry_function() || function.frame.has_calls {
            floor[Bank::Vector] = function.registers_used(Bank::Vector) as i32;
        }
        floor[Bank::Accumulator] = Pressure::highest(&self.peaks)[Bank::Accumulator];
        for bank in [Bank::Vector, Bank::Scalar] {
            let mut fullest: Vec<usize> = (0..blocks.len()).collect();
            fullest.sort_unstable_by_key(|&index| (Reverse(self.peaks[index][bank]), index));
            for index in fullest {
                let (block, peak, limit) = (&blocks[index], &mut self.peaks[index], limit_for(function, floor));
                if peak[bank] <= limit[bank] {
                    break;
                }
                *peak = scheduler.reduce(block, &mut self.order[block.nodes.clone()], bank, *peak, limit);
                floor[bank] = floor[bank].max(peak[bank]);
            }
        }
        Pressure::highest(&self.peaks).max(floor)
    }

    fn hide_latency(&mut self, function: &Function, limit: Pressure) {
        let graph = self.graph;
        let mut limit = limit;
        limit[Bank::Vector] = latency_limit(function, limit[Bank::Vector]);
        let mut liveness = Liveness::new(graph);
        let (mut hoister, mut scheduler) = (LoadHoister::new(graph, limit), ListScheduler::new(graph, limit));
        for (index, block) in graph.blocks.iter().enumerate() {
            let order = &mut self.order[block.nodes.clone()];
            liveness.measure(block, order);
            hoister.hoist_loads(&mut liveness, order);
            self.durations.push(scheduler.schedule(&liveness, order));
            liveness.measure(block, order);
            self.peaks[index] = liveness.peak();
            if function.target.may_replay() {
                self.clauses[index] = clauses::find_clauses(graph, &liveness, order, limit, &mut self.peaks[index]);
            }
        }
    }

    /// An estimate of the passes that a SIMD with room for so many waves spends on each. A launch may fill the GPU, or
    /// be too small for other waves to hide the latency.
    fn time(&self, function: &Function, waves: u32) -> f64 {
        (self.time_with(function, waves) * self.time_with(function, waves.min(FEW_WAVES))).sqrt()
    }

    /// The same for exactly so many waves. If the function has loops, only they count.
    fn time_with(&self, function: &Function, waves: u32) -> f64 {
        let least_depth = function.blocks.values().any(Block::is_loop_header).into();
        let mut time = 0.0;
        for (block, duration) in
            function.blocks.values().zip(&self.durations).filter(|(block, _)| block.loop_depth >= least_depth)
        {
            // The other waves fill the stalls.
            let shared = f64::from(duration.busy).max(f64::from(duration.elapsed) / f64::from(waves));
            time += shared * block.frequency() as f64;
        }
        time
    }

    fn move_instructions(&self, function: &mut Function) {
        let mut output = Vec::new();
        for ((block, nodes), clauses) in function.blocks.values_mut().zip(&self.graph.blocks).zip(&self.clauses) {
            let order = &self.order[nodes.nodes.clone()];
            if order.is_sorted() && clauses.is_empty() {
                continue;
            }
            let mut clauses = clauses.iter().peekable();
            output.clear();
            output.reserve(block.insts.len());
            for (position, &node) in order.iter().enumerate() {
                let range = &self.graph.nodes[node as usize].insts;
                output.extend_from_slice(&block.insts[range.start as usize..range.end as usize]);
                if let Some(clause) = clauses.next_if(|clause| clause.end == position + 1) {
                    clauses::keep_addresses(&mut output, clause.len());
                }
            }
            debug_assert!(output.len() >= block.insts.len(), "the nodes cover the block");
            block.insts.clone_from(&output);
        }
    }
}

/// The highest pressure that allows as many waves as `needed` does, less the slack.
fn limit_for(function: &Function, needed: Pressure) -> Pressure {
    free_limit(function, needed, occupancy(function, needed)) + SLACK
}
