//! Tells RDNA's scheduler what it cannot see: which loads belong together, and which instructions would stall.
//!
//! Neither hint changes a result. `s_clause` keeps other waves from coming between loads of neighbouring addresses,
//! and `s_delay_alu` lets another wave run where this one would hold up the vector unit.

use smallvec::SmallVec;
use wavesmith_isa::{Features, Flags, Format, Opcode};

use crate::mir::{Function, Inst, Purpose};

const LONGEST_CLAUSE: usize = 32;
/// `s_delay_alu` counts back over this many ordinary results, and this many transcendental ones.
const ORDINARY_REACH: usize = 4;
const TRANSCENDENTAL_REACH: usize = 3;
/// Its second field is for an instruction at most this far after the first's.
const LONGEST_SKIP: usize = 5;
const SKIP_SHIFT: u16 = 4;
const SECOND_FIELD_SHIFT: u16 = 7;

pub fn insert_hints(function: &mut Function) {
    if !function.target.has(Features::WAVE_MODES) {
        return;
    }
    let (has_delays, mut hints) = (Opcode::SDelayAlu.exists_on(&function.target), Vec::new());
    for block in function.blocks.values_mut() {
        find_clauses(&block.insts, &mut hints);
        block.insert_all(&hints);
        hints.clear();
        if has_delays {
            find_delays(&block.insts, &mut hints);
            block.insert_all(&hints);
            hints.clear();
        }
    }
}

fn find_clauses(insts: &[Inst], hints: &mut Vec<(usize, Inst)>) {
    let kind = |inst: &Inst| {
        let opcode = inst.opcode().filter(|opcode| opcode.has(Flags::LOAD) && !opcode.has(Flags::TO_LDS))?;
        Some(opcode.format()).filter(|format| !matches!(format, Format::Ds | Format::Mimg))
    };
    let belong_together = |one: &Inst, other: &Inst| {
        kind(one).is_some()
            && kind(one) == kind(other)
            && one.use_registers().any(|reg| other.uses.contains(&reg.into()))
    };
    let mut start = 0;
    for run in insts.chunk_by(belong_together).flat_map(|run| run.chunks(LONGEST_CLAUSE)) {
        hints.extend((run.len() > 1).then(|| (start, Inst::immediate(Opcode::SClause, run.len() as u16 - 1))));
        start += run.len();
    }
}

/// The latest instructions of one pipeline that may not have finished, the last first.
type InFlight<'a> = SmallVec<[&'a [Inst]; ORDINARY_REACH + 1]>;

/// How many instructions back the latest is whose result the group reads. All before that are then done.
fn distance_to_source(in_flight: &mut InFlight, group: &[Inst]) -> Option<u16> {
    let feeds = |earlier: &Inst| {
        let reads = |inst: &Inst| {
            let own = inst.def_registers().filter(|_| inst.write_access().reads());
            inst.use_registers().chain(own).any(|reg| earlier.def_registers().any(|written| written.overlaps(reg)))
        };
        group.iter().any(reads)
    };
    let position = in_flight.iter().position(|earlier| earlier.iter().any(feeds))?;
    in_flight.truncate(position);
    Some(position as u16 + 1)
}

fn find_delays(insts: &[Inst], hints: &mut Vec<(usize, Inst)>) {
    let (mut ordinary, mut transcendental) = (InFlight::new(), InFlight::new());
    // The number of the group that the latest hint is for, while its second field is free.
    let (mut open, mut index): (Option<usize>, usize) = (None, 0);
    for (number, group) in insts.chunk_by(|first, _| first.purpose == Purpose::Paired).enumerate() {
        index += group.len();
        let opcode = match group[0].opcode() {
            Some(opcode) if opcode.format().is_vector_alu() => opcode,
            other => {
                // These wait for the vector unit themselves, or take long enough.
                if other.is_none_or(|opcode| {
                    opcode.format().is_vector_memory()
                        || opcode.format() == Format::Ds
                        || opcode == Opcode::SWaitcntDepctr
                }) {
                    ordinary.clear();
                    transcendental.clear();
                }
                open = open.filter(|_| other.is_some());
                continue;
            }
        };
        let on_transcendental =
            distance_to_source(&mut transcendental, group).map(|distance| ORDINARY_REACH as u16 + distance);
        let fields: SmallVec<[u16; 2]> =
            on_transcendental.into_iter().chain(distance_to_source(&mut ordinary, group)).collect();
        match (&fields[..], open.filter(|first| number - first <= LONGEST_SKIP), hints.last_mut()) {
            ([], ..) => {}
            (&[field], Some(first), Some((_, hint))) => {
                hint.modifiers.immediate |= ((number - first) as u16) << SKIP_SHIFT | field << SECOND_FIELD_SHIFT;
                open = None;
            }
            (&[field, ref second @ ..], ..) => {
                let immediate = field | second.first().map_or(0, |second| second << SECOND_FIELD_SHIFT);
                hints.push((index - group.len(), Inst::immediate(Opcode::SDelayAlu, immediate)));
                open = second.is_empty().then_some(number);
            }
        }
        let (own, reach) = match opcode.has(Flags::TRANSCENDENTAL) {
            true => (&mut transcendental, TRANSCENDENTAL_REACH),
            false => (&mut ordinary, ORDINARY_REACH),
        };
        own.insert(0, group);
        own.truncate(reach);
    }
}
