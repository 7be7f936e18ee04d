//! The pieces of which live ranges are made.

/// Marks a segment whose content is equal to no other's.
pub const UNIQUE: u32 = u32::MAX;

/// The positions `start..end`, during which a unit holds one value.
#[derive(Clone, Copy, Debug, Default)]
pub struct Segment {
    pub start: u32,
    pub end: u32,
    /// Segments with the same value may overlap in one register.
    pub value: u32,
}

impl Segment {
    pub fn same_value(self, other: Segment) -> bool {
        self.value == other.value && self.value != UNIQUE
    }
}
