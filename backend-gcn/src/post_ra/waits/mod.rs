//! Inserts the waits for memory operations, like LLVM's `SIInsertWaitcnts`.
//!
//! It needs physical registers and the final layout. It solves a forward dataflow problem over the wave's edges,
//! without regard to which lanes are on, and takes all that it knows of the counters from [`counters`].
//!
//! Afterwards no instruction touches a register that a pending operation holds, the memory model's pseudo-instructions
//! have become real waits or are gone, and a callable function waits as the ABI asks at its entry and its returns.

mod counters;
mod orderings;
mod scoreboard;
mod wait;

use wavesmith_isa::{CacheScope, Features, Flags, Format, Hazards, Opcode, Target};

use super::insertion::{self, InsertionProblem, Planned, expanded};
use crate::mir::{BlockId, Function, Inst, MemoryOperand, Op, Purpose, Reg, WaitMask};
use counters::{CounterTable, Events};
use scoreboard::{Backlog, CLOSED_BATCHES, LDS_CONTENTS, LDS_GROUPS, OPEN_BATCH, Scoreboard, WRITABLE_MEMORY};
use wait::Wait;

/// A wait is always tightened to serve this many instructions, the one that needs it included.
const NEAR_LOOKAHEAD: usize = 3;
/// A wait that leaves at least `MANY_PENDING` operations pending may be tightened a little to serve this many
/// instructions.
const FAR_LOOKAHEAD: usize = 16;
const MANY_PENDING: u8 = 4;

pub fn insert_waits(function: &mut Function) {
    orderings::move_marks_off_waits(function);
    let table = CounterTable::of(&function.target);
    let counts_own_loads =
        function.insts().any(|inst| inst.purpose == Purpose::Ordered && inst.limits_vector_loads(&function.target));
    let mut on_entry = Backlog::default();
    if function.convention.follows_other_code() {
        wait_for_caller(function, table, &mut on_entry);
    }
    let is_image = |inst: &Inst| inst.opcode().is_some_and(|opcode| opcode.format() == Format::Mimg);
    let inserter = WaitInserter {
        target: function.target,
        table,
        has_images: function.insts().any(is_image),
        loads_parameters: function.insts().any(|inst| Events::of(inst) == Events::PARAMETER),
        has_lds_groups: function.insts().any(|inst| inst.memory.class.lds_groups != 0),
        counts_own_loads,
        scoreboards: table.counters.iter().enumerate().map(|(index, &row)| Scoreboard::new(index, row)).collect(),
    };
    insertion::solve(function, inserter, on_entry);
}

/// A caller does not wait for its own operations, so a callable function starts by doing so. Stores that have a counter
/// of their own are not waited for, and go into `on_entry`.
fn wait_for_caller(function: &mut Function, table: &CounterTable, on_entry: &mut Backlog) {
    let mut wait = Wait::NONE;
    for (index, counter) in table.counters.iter().enumerate() {
        if counter.counts_only_stores() {
            on_entry.operations[index] = counter.max;
        } else {
            wait.require(index, 0);
        }
    }
    let mut waits = Vec::new();
    wait.encode(table, &function.target, |opcode, immediate| waits.push(Inst::immediate(opcode, immediate)));
    waits.extend(table.foreign_waits.iter().map(|&opcode| Inst::immediate(opcode, 0)));
    function.blocks[BlockId::from_u32(0)].insts.splice(0..0, waits);
}

/// The events that an [`Op::OrderingWait`] with this immediate waits for.
fn events_of_ordering_wait(mask: u16) -> Events {
    let mut events = Events::empty();
    events.set(Events::LOAD | Events::SAMPLE, mask & WaitMask::VECTOR_LOADS != 0);
    events.set(Events::STORE, mask & WaitMask::VECTOR_STORES != 0);
    events.set(Events::LDS | Events::SCALAR, mask & WaitMask::LDS != 0);
    events
}

/// The pseudo-register for the loads into LDS that have no group, if they must be complete before the instruction.
fn awaited_loads_into_lds(inst: &Inst, events: Events, publishes_lds: bool) -> Option<Reg> {
    if inst.op == Op::AsyncWait {
        let batches_left_pending = inst.modifiers.immediate.min(u16::from(CLOSED_BATCHES.dwords) - 1);
        return Some(CLOSED_BATCHES.part(batches_left_pending as u8, 1));
    }
    let may_access_lds = events.intersects(Events::LDS | Events::FLAT);
    (may_access_lds || publishes_lds).then_some(LDS_CONTENTS)
}

/// The pseudo-registers of the groups of loads into LDS that must be complete before the instruction.
fn awaited_groups(inst: &Inst, events: Events, publishes_lds: bool) -> impl Iterator<Item = Reg> {
    let awaited = if publishes_lds {
        u8::MAX
    } else if events.intersects(Events::LDS | Events::FLAT) {
        !inst.memory.class.lds_groups
    } else {
        0
    };
    (0..u8::BITS - awaited.leading_zeros())
        .filter(move |group| awaited >> group & 1 != 0)
        .map(|group| LDS_GROUPS.part(group as u8, 1))
}

/// The wait at the end of a block's plan, into which the next wait can be merged.
#[derive(Clone, Copy)]
struct TrailingWait {
    wait: Wait,
    /// The position in the plan of the wait's first instruction.
    start: usize,
}

struct WaitInserter {
    target: Target,
    table: &'static CounterTable,
    /// Whether the function has image instructions. They complete in order, but may write their results out of order.
    has_images: bool,
    loads_parameters: bool,
    has_lds_groups: bool,
    /// Whether the program has its own waits for loads. It may then keep loads into LDS in flight across a barrier.
    counts_own_loads: bool,
    /// The state of each of the table's counters.
    scoreboards: Vec<Scoreboard>,
}

impl WaitInserter {
    /// The events whose counters must be zero before the instruction, whichever registers it touches.
    fn drained_events(&self, inst: &Inst) -> Events {
        match inst.op {
            _ if self.target.has_precise_memory => Events::all(),
            Op::OrderingWait => events_of_ordering_wait(inst.modifiers.immediate),
            Op::Real(Opcode::SBarrier) if !self.target.has(Features::BACK_OFF_BARRIER) => {
                Events::all() - Events::STORE_DATA
            }
            Op::FallThrough => Events::all() - Events::ANY_STORE,
            Op::Real(Opcode::SSetpcB64) => Events::all() - Events::ANY_STORE,
            _ if inst.modifiers.scope == CacheScope::System
                && inst.flags().contains(Flags::STORE)
                && self.target.has_hazard(Hazards::SYSTEM_STORE_OVERTAKES) =>
            {
                Events::all()
            }
            _ => Events::empty(),
        }
    }

    /// The wait that must come before an instruction other than inline assembly.
    fn required_wait(&self, inst: &Inst) -> Wait {
        let mut wait = Wait::NONE;
        if self.scoreboards.iter().all(Scoreboard::is_idle) {
            return wait;
        }
        let events = Events::of(inst);
        let drained = self.drained_events(inst);
        let publishes_lds = drained.contains(Events::LDS) || inst.is(Opcode::SBarrier) && !self.counts_own_loads;
        // No scalar load reads a spill slot.
        let may_overtake_scalar_load = events.contains(Events::STORE_DATA) && inst.purpose != Purpose::Spill;
        let implicit_uses = [
            inst.flags().contains(Flags::READS_VCC).then_some(Reg::vcc(2)),
            awaited_loads_into_lds(inst, events, publishes_lds),
            may_overtake_scalar_load.then_some(WRITABLE_MEMORY),
        ];
        for board in self.scoreboards.iter().filter(|board| !board.is_idle()) {
            if board.counter.counts(drained) {
                wait.require(board.index, 0);
                continue;
            }
            let later = |score: u32, reg: Reg| score.max(board.score_of(reg));
            let mut score = 0;
            // The data of a pending store or export may be read, though not overwritten.
            if !board.counter.counts(Events::EXPORT) || self.loads_parameters {
                score = inst.use_registers().fold(score, later);
                score = implicit_uses.into_iter().flatten().fold(score, later);
                if self.has_lds_groups {
                    score = awaited_groups(inst, events, publishes_lds).fold(score, later);
                }
            }
            if !self.writes_after_pending_results(inst, events, board) {
                score = inst.def_registers().fold(score, later);
            }
            if let Some(count) = board.count_to_complete(score) {
                wait.require(board.index, count);
            }
        }
        wait
    }

    /// Whether the instruction is sure to write its result after every pending operation of the counter has written its
    /// own. It may then overwrite one of those results without a wait.
    fn writes_after_pending_results(&self, inst: &Inst, events: Events, board: &Scoreboard) -> bool {
        // With true16, a `d16` load from vector memory does not read the half that it keeps. LLVM relies on that too.
        let writes_half_only = self.target.has(Features::TRUE_16_BIT)
            && inst.opcode().is_some_and(|opcode| opcode.format() == Format::Global && opcode.has(Flags::LOAD));
        board.counter.writes_in_order
            && board.counter.in_order.intersects(events)
            && !board.is_out_of_order()
            && !self.has_images
            && (!inst.write_access().reads() || writes_half_only)
    }

    /// The wait that frees every register that a statement of inline assembly touches. The statement itself must wait
    /// for any loads of its own.
    fn required_wait_for_assembly(&self, function: &Function, statement: &Inst) -> Wait {
        let mut wait = Wait::NONE;
        for inst in expanded(function, statement).iter().chain([statement]) {
            function.visit_registers(inst, |reg, _| {
                for board in &self.scoreboards {
                    if let Some(count) = board.count_to_complete(board.score_of(reg)) {
                        wait.require(board.index, count);
                    }
                }
            });
        }
        wait
    }

    /// Tightens the wait that `insts[0]` requires, so that the instructions after it need none of their own. No counter
    /// is added. Beyond the next few instructions, three quarters of the operations must stay pending.
    fn tightened(&self, required: Wait, insts: &[Inst]) -> Wait {
        let ends_lookahead = Flags::MATRIX | Flags::WAVE_MATRIX | Flags::SIDE_EFFECTS | Flags::BRANCH;
        let continues_lookahead = |inst: &&Inst| inst.opcode().is_some_and(|opcode| !opcode.has(ends_lookahead));
        let counters = 0..self.scoreboards.len();
        let leaves_many = counters.clone().any(|counter| required.count(counter) >= Some(MANY_PENDING));
        let lookahead = if leaves_many { FAR_LOOKAHEAD } else { NEAR_LOOKAHEAD };
        let mut wait = required;
        let mut is_near = true;
        for (distance, inst) in insts.iter().take(lookahead).take_while(continues_lookahead).enumerate() {
            // A longer wait would delay the issue of a load.
            is_near &= distance < NEAR_LOOKAHEAD && !inst.flags().contains(Flags::LOAD);
            let later_wait = self.required_wait(inst);
            for counter in counters.clone() {
                if let (Some(first), Some(later)) = (required.count(counter), later_wait.count(counter))
                    && (is_near || 4 * u32::from(later) >= 3 * u32::from(first))
                {
                    wait.require(counter, later);
                }
            }
        }
        wait
    }

    fn record_wait(&mut self, wait: Wait) {
        for board in &mut self.scoreboards {
            if let Some(count) = wait.count(board.index) {
                board.wait(count);
            }
        }
    }

    /// A callee waits for everything at its entry and before it returns, but may leave any number of stores pending.
    fn record_call(&mut self) {
        for board in &mut self.scoreboards {
            board.wait(0);
            if board.counter.counts_only_stores() {
                board.issue(board.counter.max);
            }
        }
    }

    /// Updates the scoreboards for one instruction. If that is a wait, this returns what it waits for.
    fn record(&mut self, inst: &Inst) -> Option<Wait> {
        let events = Events::of(inst);
        if !events.is_empty() {
            self.record_operation(inst, events);
        } else if inst.is(Opcode::SSwappcB64) {
            self.record_call();
        } else if inst.op == Op::AsyncMark {
            self.scoreboards[self.table.index_of(Events::LOAD)].close_batch();
        } else if let Some(wait) = Wait::decode(inst, self.table, &self.target) {
            self.record_wait(wait);
            return Some(wait);
        }
        None
    }

    fn record_operation(&mut self, inst: &Inst, events: Events) {
        let destination = if !inst.flags().contains(Flags::TO_LDS) {
            inst.defs[0].reg()
        } else if inst.purpose == Purpose::Asynchronous {
            Some(OPEN_BATCH)
        } else if inst.memory.class.lds_groups != 0 {
            Some(LDS_GROUPS.part(inst.memory.class.lds_groups.trailing_zeros() as u8, 1))
        } else {
            Some(LDS_CONTENTS)
        };
        let is_scalar_load = events == Events::SCALAR && inst.flags().contains(Flags::LOAD);
        for board in self.scoreboards.iter_mut().filter(|board| board.counter.counts(events)) {
            board.issue(1);
            if board.counter.out_of_order.intersects(events) {
                board.mark_out_of_order();
            }
            if events == Events::EXPORT {
                inst.use_registers().for_each(|source| board.hold(source));
                continue;
            }
            let guards_data = board.counter.counts(Events::STORE_DATA);
            let held = if guards_data { inst.memory_operand(MemoryOperand::Data).reg() } else { destination };
            if let Some(reg) = held {
                board.hold(reg);
            }
            if is_scalar_load && !inst.memory.class.is_invariant {
                board.hold(WRITABLE_MEMORY);
            }
        }
    }

    /// Appends a wait to the plan, merged with the wait that ends the plan if there is one.
    fn plan_wait(&mut self, wait: Wait, trailing: Option<TrailingWait>, plan: &mut Vec<Planned>) -> TrailingWait {
        let earlier = trailing.unwrap_or(TrailingWait { wait: Wait::NONE, start: plan.len() });
        let wait = wait.combined(earlier.wait);
        plan.truncate(earlier.start);
        wait.encode(self.table, &self.target, |opcode, immediate| plan.push(Planned::Inserted(opcode, immediate)));
        self.record_wait(wait);
        TrailingWait { wait, start: earlier.start }
    }
}

impl InsertionProblem for WaitInserter {
    type State = Backlog;

    fn plan_block(&mut self, function: &Function, insts: &[Inst], entry: &Backlog, plan: &mut Vec<Planned>) -> Backlog {
        for board in &mut self.scoreboards {
            board.enter_block(entry);
        }
        let mut trailing = None;
        for (index, inst) in insts.iter().enumerate() {
            let is_assembly = inst.assembly().is_some();
            let required =
                if is_assembly { self.required_wait_for_assembly(function, inst) } else { self.required_wait(inst) };
            if required != Wait::NONE {
                let wait = self.tightened(required, &insts[index..]);
                trailing = Some(self.plan_wait(wait, trailing, plan));
            }
            let mut own_wait = None;
            if is_assembly {
                for inner in expanded(function, inst) {
                    self.record(inner);
                }
            } else {
                own_wait = self.record(inst);
            }
            if !matches!(inst.op, Op::OrderingWait | Op::AsyncMark | Op::AsyncWait) {
                trailing = own_wait.map(|wait| TrailingWait { wait, start: plan.len() });
                plan.push(Planned::Existing(index as u32));
            }
        }
        let mut exit = Backlog::default();
        for board in &mut self.scoreboards {
            board.leave_block(&mut exit);
        }
        exit
    }

    fn join(state: &mut Backlog, incoming: &Backlog) -> bool {
        state.join(incoming)
    }
}
