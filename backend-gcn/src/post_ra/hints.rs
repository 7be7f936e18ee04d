//! Inserts RDNA's issue hints, like LLVM's `SIInsertHardClauses` and `AMDGPUInsertDelayAlu`.
//!
//! It must run last, since both hints count instructions. `s_clause` keeps other waves from issuing between loads of
//! neighbouring addresses. `s_delay_alu` lets another wave run where this one would stall the VALU. Neither changes
//! any result, and neither looks beyond its block.

use smallvec::SmallVec;
use wavesmith_isa::{Flags, Format, Opcode};

use crate::mir::{Function, Inst, Purpose};

/// The most loads that are put in one clause.
const LONGEST_CLAUSE: usize = 32;

/// `s_delay_alu` can name one of this many latest ordinary VALU instructions, with the codes from 1 up.
const VALU_DEPTH: usize = 4;
/// It can name one of this many latest transcendental instructions, with the codes after those.
const TRANSCENDENTAL_DEPTH: usize = 3;
/// The second delay of an `s_delay_alu` applies to an instruction at most this far after that of the first.
const LONGEST_SKIP: usize = 5;
/// The position in the immediate of `instskip`, which says how far that is.
const SKIP_SHIFT: u16 = 4;
/// The position in the immediate of `instid1`, the second delay.
const SECOND_DELAY_SHIFT: u16 = 7;

/// Hints to insert, each with the index of the instruction that it goes before.
type Hints = Vec<(usize, Inst)>;

pub fn insert_hints(function: &mut Function) {
    let has_clauses = Opcode::SClause.exists_on(&function.target);
    let has_delays = Opcode::SDelayAlu.exists_on(&function.target);
    let mut hints = Hints::new();
    for block in function.blocks.values_mut() {
        if has_clauses {
            find_clauses(&block.insts, &mut hints);
            block.insert_all(&hints);
            hints.clear();
        }
        if has_delays {
            find_delays(&block.insts, &mut hints);
            block.insert_all(&hints);
            hints.clear();
        }
    }
}

/// The format of a load that can be part of a clause. All loads of one clause have the same.
fn clause_format(inst: &Inst) -> Option<Format> {
    let opcode = inst.opcode().filter(|opcode| opcode.has(Flags::LOAD) && !opcode.has(Flags::TO_LDS))?;
    Some(opcode.format()).filter(|format| !matches!(format, Format::Ds | Format::Mimg))
}

/// Whether two neighbours belong in one clause. Loads that share an address register probably read nearby memory.
fn share_clause(first: &Inst, second: &Inst) -> bool {
    clause_format(first).is_some()
        && clause_format(first) == clause_format(second)
        && first.use_registers().any(|reg| second.uses.contains(&reg.into()))
}

fn find_clauses(insts: &[Inst], hints: &mut Hints) {
    let mut start = 0;
    for clause in insts.chunk_by(share_clause).flat_map(|run| run.chunks(LONGEST_CLAUSE)) {
        if clause.len() > 1 {
            // The immediate is the clause's length minus one.
            hints.push((start, Inst::immediate(Opcode::SClause, clause.len() as u16 - 1)));
        }
        start += clause.len();
    }
}

/// The instructions of one of the VALU's pipelines that may not have finished. A VOPD pair counts as one.
struct Pipeline<'a> {
    /// The latest comes first.
    in_flight: SmallVec<[&'a [Inst]; VALU_DEPTH + 1]>,
    depth: usize,
    /// The code with which `s_delay_alu` names the latest instruction.
    first_code: u16,
}

impl<'a> Pipeline<'a> {
    fn new(depth: usize, first_code: u16) -> Pipeline<'a> {
        Pipeline { in_flight: SmallVec::new(), depth, first_code }
    }

    fn issue(&mut self, group: &'a [Inst]) {
        self.in_flight.insert(0, group);
        self.in_flight.truncate(self.depth);
    }

    /// Returns the code of the latest instruction whose result the group reads. After the delay that one and all the
    /// earlier ones have finished.
    fn delay_for(&mut self, group: &[Inst]) -> Option<u16> {
        let feeds_group = |producer: &Inst| group.iter().any(|consumer| reads_result_of(consumer, producer));
        let age = self.in_flight.iter().position(|earlier| earlier.iter().any(feeds_group))?;
        self.in_flight.truncate(age);
        Some(self.first_code + age as u16)
    }
}

fn reads_result_of(consumer: &Inst, producer: &Inst) -> bool {
    let tied_results = consumer.def_registers().filter(|_| consumer.write_access().reads());
    let mut reads = consumer.use_registers().chain(tied_results);
    reads.any(|read| producer.def_registers().any(|written| written.overlaps(read)))
}

/// Whether an instruction waits for the VALU's results by itself.
fn drains_valu(opcode: Opcode) -> bool {
    opcode.format().is_vector_memory() || opcode.format() == Format::Ds || opcode == Opcode::SWaitcntDepctr
}

fn find_delays(insts: &[Inst], hints: &mut Hints) {
    let mut ordinary = Pipeline::new(VALU_DEPTH, 1);
    let mut transcendental = Pipeline::new(TRANSCENDENTAL_DEPTH, 1 + VALU_DEPTH as u16);
    // While the latest hint has room for a second delay, this is the position of the group that its first is for.
    let mut half_used_at: Option<usize> = None;
    let mut next_index = 0;
    for (position, group) in insts.chunk_by(|first, _| first.purpose == Purpose::Paired).enumerate() {
        let index = next_index;
        next_index += group.len();
        let opcode = group[0].opcode();
        // A pseudo-instruction stands for several real ones, which take long enough and which `instskip` would
        // miscount.
        if opcode.is_none() {
            half_used_at = None;
        }
        if opcode.is_none_or(drains_valu) {
            ordinary.in_flight.clear();
            transcendental.in_flight.clear();
        }
        let Some(opcode) = opcode.filter(|opcode| opcode.format().is_vector_alu()) else { continue };

        let skip = half_used_at.map(|earlier| position - earlier).filter(|&skip| skip <= LONGEST_SKIP);
        match (transcendental.delay_for(group), ordinary.delay_for(group)) {
            (None, None) => {}
            (Some(first), Some(second)) => {
                hints.push((index, Inst::immediate(Opcode::SDelayAlu, first | second << SECOND_DELAY_SHIFT)));
                half_used_at = None;
            }
            (Some(delay), None) | (None, Some(delay)) => {
                if let (Some(skip), Some((_, hint))) = (skip, hints.last_mut()) {
                    hint.modifiers.immediate |= (skip as u16) << SKIP_SHIFT | delay << SECOND_DELAY_SHIFT;
                    half_used_at = None;
                } else {
                    hints.push((index, Inst::immediate(Opcode::SDelayAlu, delay)));
                    half_used_at = Some(position);
                }
            }
        }
        if opcode.has(Flags::TRANSCENDENTAL) {
            transcendental.issue(group);
        } else {
            ordinary.issue(group);
        }
    }
}
