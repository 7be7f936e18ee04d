//! Orders a set of moves that are meant to happen at once.

use wavesmith_isa::Opcode;

use super::state::Splitter;
use crate::mir::{Bank, Inst, Operand};
use crate::regalloc::register_set::{MOST_REGISTERS, RegisterSet};

/// The source of a move. It is a spill slot only for the value that was parked there to break a cycle.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Register(u32),
    Slot(u32),
}

impl Splitter<'_> {
    /// Moves each unit to its register, and returns the instructions. Units that are in no register are skipped. Any
    /// other unit in a destination must have been released. `free_slot` is a spill slot that is not in use.
    pub fn move_units(&mut self, destinations: &[(u32, u32)], free_slot: u32) -> Vec<Inst> {
        let moving = destinations.iter().filter_map(|&(unit, to)| Some((unit, to, self.contents.location(unit)?)));
        let moving: Vec<(u32, u32, u32)> = moving.filter(|&(_, to, from)| to != from).collect();
        if moving.is_empty() {
            return Vec::new();
        }
        let taken_before = self.contents.taken();
        moving.iter().for_each(|&(unit, ..)| self.contents.release(unit));
        moving.iter().for_each(|&(unit, to, _)| self.contents.put(unit, to));
        let spare = self.file.usable & !taken_before & !self.contents.taken();
        let mut moves: Vec<(u32, u32)> = moving.into_iter().map(|(_, to, from)| (to, from)).collect();
        moves.sort_unstable();
        self.sequence(&moves, spare, free_slot)
    }

    /// Orders pairs of a destination and a source. No register is the source of two moves.
    fn sequence(&mut self, moves: &[(u32, u32)], mut spare: RegisterSet, free_slot: u32) -> Vec<Inst> {
        let mut source_of: [Option<Source>; MOST_REGISTERS] = [None; _];
        let is_source = RegisterSet::of(moves.iter().map(|&(_, from)| from));
        moves.iter().for_each(|&(to, from)| source_of[to as usize] = Some(Source::Register(from)));
        let mut insts = Vec::new();
        let register = |number: u32| self.file.register(number, 1);
        // Fills a register that no move still reads, then the one that this has freed, and so on. Returns the last one.
        let fill_chain = |mut to: u32, source_of: &mut [Option<Source>], insts: &mut Vec<Inst>| loop {
            match source_of[to as usize].take() {
                Some(Source::Register(from)) => {
                    insts.push(Inst::copy(register(to), register(from)));
                    to = from;
                }
                Some(Source::Slot(slot)) => insts.push(Inst::copy(register(to), Operand::SpillSlot(slot))),
                None => return to,
            }
        };
        for &(to, _) in moves.iter().filter(|&&(to, _)| !is_source.contains(to)) {
            spare.insert(fill_chain(to, &mut source_of, &mut insts));
        }

        // The moves that are left form cycles. Each is broken with a spare register, or else swaps, or else the slot.
        let destinations = RegisterSet::of(moves.iter().map(|&(to, _)| to));
        let can_swap = self.file.bank == Bank::Vector && Opcode::VSwapB32.exists_on(&self.function.target);
        let spare = spare & !destinations;
        let temporary = (spare & self.preferred).lowest().or(spare.lowest().filter(|_| !can_swap));
        for &(start, _) in moves {
            let Some(Source::Register(first)) = source_of[start as usize] else { continue };
            if temporary.is_none() && can_swap {
                let mut to = start;
                while let Some(Source::Register(from)) =
                    source_of[to as usize].take().filter(|&from| from != Source::Register(start))
                {
                    insts.push(Inst::new(Opcode::VSwapB32, &[register(to).into(), register(from).into()], &[]));
                    to = from;
                }
                continue;
            }
            let (parked, operand) = match temporary {
                Some(number) => (Source::Register(number), register(number).into()),
                None => (Source::Slot(free_slot), Operand::SpillSlot(free_slot)),
            };
            if temporary.is_none() {
                self.slot_end = self.slot_end.max(free_slot + 1);
            }
            insts.push(Inst::copy(operand, register(first)));
            source_of[start as usize] = Some(parked);
            fill_chain(first, &mut source_of, &mut insts);
        }
        insts
    }
}
