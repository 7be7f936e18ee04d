//! With XNACK, a page fault replays a whole run of scalar, or of vector, memory instructions. So once a run holds a
//! load, and another instruction after it, nothing in it may overwrite a register that anything in it reads.

use crate::emulator::code::{Step, Unit};
use crate::emulator::fault::{Checked, FaultKind, fault};
use wavesmith_isa::{Format, Register};

type RegisterSet = [u64; Register::END as usize / 64];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Scalar,
    Vector,
}

#[derive(Default)]
pub struct Clause {
    kind: Option<Kind>,
    read: RegisterSet,
    written: RegisterSet,
}

fn insert(set: &mut RegisterSet, registers: &[Register]) {
    for index in registers.iter().flat_map(|register| register.indices()) {
        set[index / 64] |= 1 << (index % 64);
    }
}

impl Clause {
    #[inline]
    pub fn issue(&mut self, step: &Step) -> Checked {
        if !matches!(step.unit, Unit::Memory(_)) {
            self.kind = None;
            return Ok(());
        }
        let kind = match step.instruction.opcode.format() {
            Format::Smem => Some(Kind::Scalar),
            format => format.is_vector_memory().then_some(Kind::Vector),
        };
        if kind != self.kind || kind.is_none() {
            *self = Self { kind, ..Self::default() };
        }
        let follows_a_load = self.written != RegisterSet::default();
        insert(&mut self.read, &step.reads);
        insert(&mut self.written, &step.writes);
        let both = self.read.iter().zip(self.written).map(|(read, written)| read & written);
        match both.enumerate().find(|&(_, bits)| bits != 0 && follows_a_load) {
            None => Ok(()),
            Some((word, bits)) => {
                let register = Register::new(64 * word as u16 + bits.trailing_zeros() as u16, 1);
                let message = format_args!(
                    "this run of memory instructions reads and overwrites {register}, so XNACK cannot replay it"
                );
                fault(FaultKind::UnreplayableClause, message)
            }
        }
    }
}
