//! Checks that an access of LDS or scratch stays in the array that our compiler has named for it.

use std::ops::Range;

use wavesmith_isa::Format;
use wavesmith_loader::{Annotation, demangled};

use crate::access::{Action, Direction};
use crate::code::Decoded;
use crate::execute::Executor;
use crate::fault::{FaultKind, PendingFault, Severity};
use crate::row::map_mask;

/// An array, with its addresses in LDS or in a lane's scratch.
#[derive(Clone)]
pub struct Array<'a> {
    name: &'a str,
    bytes: Range<u32>,
}

impl Array<'_> {
    #[inline(always)]
    fn holds(&self, address: u32, bytes: u32) -> bool {
        (address >= self.bytes.start) & (address.saturating_add(bytes) <= self.bytes.end)
    }
}

/// The arrays of an instruction, each with the number of the access that it is for.
fn arrays(decoded: &Decoded) -> impl Iterator<Item = (u8, Array<'_>)> {
    decoded.annotations().iter().filter_map(|annotation| match annotation {
        Annotation::Array { part, name, bytes } => Some((*part, Array { name, bytes: bytes.clone() })),
        _ => None,
    })
}

impl<'a> Executor<'a, '_> {
    /// The array of an instruction that accesses scratch.
    #[inline]
    pub(super) fn private_array(&self, decoded: &Decoded) -> Option<Array<'a>> {
        let format = decoded.instruction.opcode.format();
        arrays(decoded).next().filter(|_| matches!(format, Format::Mubuf | Format::Scratch))?;
        // The loaded code's own copy of the instruction outlives the access.
        let (_, Array { name, bytes }) = arrays(self.dispatch.code.decoded_at(self.wave.current)?).next()?;
        // With buffer instructions, the stack pointer counts the bytes of all lanes.
        let scale = if format == Format::Mubuf { self.dispatch.code.target.wave_size() } else { 1 };
        let frame = self.wave.calls.last().map_or(0, |call| call.stack_pointer / scale);
        Some(Array { name, bytes: frame.wrapping_add(bytes.start)..frame.wrapping_add(bytes.end) })
    }

    #[inline(always)]
    pub(super) fn check_private_array(&mut self, offset: u32, bytes: u32, direction: Direction) {
        if let Some(array) = self.access.private_array.take_if(|array| !array.holds(offset, bytes)) {
            self.report(overrun(&array, "private", offset, bytes, direction));
        }
    }

    /// Checks the accesses of a DS instruction. One that leaves LDS altogether has its own report.
    #[inline]
    pub(super) fn check_lds_arrays(&mut self, decoded: &Decoded, offsets: [u32; 2], action: Action, bytes: u32) {
        let Some(bases) = decoded.instruction.uses[0].register().filter(|_| self.dispatch.options.checks) else {
            return;
        };
        for (part, array) in arrays(decoded) {
            let (registers, offset) = (&self.wave.registers, offsets[usize::from(part != 0)]);
            let row = &registers.rows(bases)[0];
            let lds = Array { name: "", bytes: 0..self.dispatch.packet.group_segment_size };
            let strays = map_mask(0, |lane, _| {
                let address = row[lane].wrapping_add(offset);
                lds.holds(address, bytes) & !array.holds(address, bytes)
            });
            let strays = strays & registers.exec() & !registers.poisoned_lanes(bases);
            if strays != 0 {
                let lane = strays.trailing_zeros() as usize;
                let direction = if matches!(action, Action::Load { .. }) { Direction::Load } else { Direction::Store };
                let mut fault = overrun(&array, "LDS", row[lane].wrapping_add(offset), bytes, direction);
                fault.lane = Some(lane);
                self.report(fault);
            }
        }
    }
}

/// Describes an overrun. A read is only a warning, since many kernels read past an array and drop what they get.
#[cold]
fn overrun(array: &Array<'_>, memory: &str, address: u32, bytes: u32, direction: Direction) -> Box<PendingFault> {
    let offset = address.wrapping_sub(array.bytes.start) as i32;
    let name = if array.name.is_empty() {
        format!("a {memory} array")
    } else {
        format!("the {memory} array '{}'", demangled(array.name))
    };
    let place = format_args!("offset {offset} of {name}, which has {} bytes", array.bytes.len());
    let message = format_args!("out of bounds: {} of {bytes} bytes at {place}", direction.verb());
    let mut fault = PendingFault::new(FaultKind::ArrayOverrun, message);
    fault.severity = if direction == Direction::Load { Severity::Warning } else { Severity::Error };
    fault
}
