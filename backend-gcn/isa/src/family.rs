//! Generations of the instruction set, and the families within them that share opcode numbers.

/// A major version of the instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Generation {
    Gfx6,
    Gfx7,
    Gfx8,
    Gfx9,
    Gfx10,
    Gfx11,
    Gfx12,
}

/// Processors that number their instructions alike: a generation, or a branch of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    Gfx6,
    Gfx7,
    Gfx8,
    Gfx9,
    Gfx90a,
    Gfx940,
    Gfx10,
    Gfx103,
    Gfx11,
    Gfx12,
    Gfx125,
}

impl Family {
    /// All the families, each after its parent.
    pub const ALL: [Self; 11] = {
        use Family::*;
        [Gfx6, Gfx7, Gfx8, Gfx9, Gfx90a, Gfx940, Gfx10, Gfx103, Gfx11, Gfx12, Gfx125]
    };
    pub(crate) const COUNT: usize = Self::ALL.len();

    #[inline]
    pub const fn generation(self) -> Generation {
        match self {
            Self::Gfx6 => Generation::Gfx6,
            Self::Gfx7 => Generation::Gfx7,
            Self::Gfx8 => Generation::Gfx8,
            Self::Gfx9 | Self::Gfx90a | Self::Gfx940 => Generation::Gfx9,
            Self::Gfx10 | Self::Gfx103 => Generation::Gfx10,
            Self::Gfx11 => Generation::Gfx11,
            Self::Gfx12 | Self::Gfx125 => Generation::Gfx12,
        }
    }

    /// The family whose opcode numbers this one inherits.
    pub(crate) const fn parent(self) -> Option<Self> {
        match self {
            Self::Gfx6 => None,
            Self::Gfx7 => Some(Self::Gfx6),
            Self::Gfx8 => Some(Self::Gfx7),
            Self::Gfx9 => Some(Self::Gfx8),
            Self::Gfx90a => Some(Self::Gfx9),
            Self::Gfx940 => Some(Self::Gfx90a),
            // gfx10 went back to the numbers that gfx8 had changed.
            Self::Gfx10 => Some(Self::Gfx7),
            Self::Gfx103 => Some(Self::Gfx10),
            Self::Gfx11 => Some(Self::Gfx103),
            Self::Gfx12 => Some(Self::Gfx11),
            Self::Gfx125 => Some(Self::Gfx12),
        }
    }

    /// Whether this is `ancestor`, or its numbers grew out of that one's.
    pub const fn descends_from(self, ancestor: Self) -> bool {
        self as u8 == ancestor as u8 || matches!(self.parent(), Some(parent) if parent.descends_from(ancestor))
    }
}
