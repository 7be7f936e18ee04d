//! The DWARF locations of a function's variables.

use std::ops::Range;

use super::expression::Expression;
use super::register_values::ValueRanges;
use crate::mir::debug::{Dword, MemoryPlace, Place, Variable};

/// The ranges of a function's code in which something has a location, in order.
pub type LocationList = Vec<(Range<u32>, Expression)>;

pub struct Locator {
    pub values: ValueRanges,
    pub wave_size: u32,
    /// The size of the function's code.
    pub size: u32,
}

impl Locator {
    pub fn locate(&self, variable: &Variable) -> LocationList {
        let dwords = variable.pieces.iter().flat_map(|(_, place)| place.dwords());
        let ranges = dwords.filter_map(|dword| match dword {
            Dword::Unit { unit, .. } => self.values.get(unit),
            Dword::Constant(_) => None,
        });
        let mut bounds: Vec<u32> = ranges.flatten().flat_map(|(bytes, _)| [bytes.start, bytes.end]).collect();
        bounds.extend([0, self.size]);
        bounds.sort_unstable();
        bounds.dedup();
        let mut list = LocationList::new();
        for &[start, end] in bounds.array_windows() {
            let Some(location) = self.variable_at(variable, start) else { continue };
            match list.last_mut() {
                Some((last, same)) if last.end == start && *same == location => last.end = end,
                _ => list.push((start..end, location)),
            }
        }
        list
    }

    /// The variable's location at an offset in the code, unless every piece of it is optimised out there.
    fn variable_at(&self, variable: &Variable, offset: u32) -> Option<Expression> {
        let mut composite = Expression::default();
        let mut end = 0;
        for (bytes, place) in &variable.pieces {
            let size = bytes.end - bytes.start;
            let location = match place {
                Place::Value(dword) => self.dword_at(*dword, size, offset),
                Place::Memory(memory) => self.memory_at(memory, offset),
            };
            let Some(location) = location else { continue };
            if size == variable.size {
                return Some(location);
            }
            if bytes.start > end {
                composite = composite.piece(bytes.start - end);
            }
            composite = composite.then(&location).piece(size);
            end = bytes.end;
        }
        (end > 0).then_some(composite)
    }

    fn dword_at(&self, dword: Dword, size: u64, offset: u32) -> Option<Expression> {
        let empty = Expression::default();
        match dword {
            Dword::Constant(bits) => {
                Some(empty.op(gimli::DW_OP_implicit_value).unsigned(size).bytes(&bits.to_le_bytes()[..size as usize]))
            }
            Dword::Unit { unit, byte } => {
                let ranges = self.values.get(&unit)?;
                let (bytes, reg) = ranges.get(ranges.partition_point(|(bytes, _)| bytes.end <= offset))?;
                bytes.contains(&offset).then(|| empty.register_in_lane(*reg, self.wave_size).offset(byte.into()))
            }
        }
    }

    fn memory_at(&self, MemoryPlace { base, steps }: &MemoryPlace, offset: u32) -> Option<Expression> {
        let value_of = |dword: Dword| match dword {
            Dword::Constant(bits) => Some(Expression::default().constant(bits.into())),
            Dword::Unit { .. } => Some(self.dword_at(dword, 4, offset)?.read(4)),
        };
        let (space, displacement) = steps[0];
        let mut location = match base[..] {
            [] => Expression::default().op(gimli::DW_OP_fbreg).signed(displacement),
            [only] => value_of(only)?.plus(displacement).in_space(space),
            [low, high, ..] => {
                let high = value_of(high)?.constant(32).op(gimli::DW_OP_shl);
                value_of(low)?.then(&high).op(gimli::DW_OP_or).plus(displacement).in_space(space)
            }
        };
        for &(space, displacement) in &steps[1..] {
            location = location.read(space.pointer_bytes()).plus(displacement).in_space(space);
        }
        Some(location)
    }
}
