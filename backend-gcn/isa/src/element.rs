//! The element types of matrix instructions and of conversions.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    F64,
    F32,
    /// An f32 of which ten bits of the fraction count.
    Xf32,
    F16,
    Bf16,
    I32,
    I8,
    /// Integers whose signedness the instruction's `neg` bits choose.
    Iu8,
    Iu4,
    /// E4M3: four bits of exponent and three of fraction.
    Fp8,
    /// E5M2.
    Bf8,
    /// E2M3.
    Fp6,
    /// E3M2.
    Bf6,
    /// E2M1.
    Fp4,
    /// One of `Fp8`, `Bf8`, `Fp6`, `Bf6` and `Fp4`, numbered in that order. `cbsz` chooses for A, and `blgp` for B.
    Chosen,
}

impl Element {
    pub(crate) const CHOICES: [Self; 5] = [Self::Fp8, Self::Bf8, Self::Fp6, Self::Bf6, Self::Fp4];

    pub(crate) const CHOICE_NAMES: [&str; 5] =
        ["MATRIX_FMT_FP8", "MATRIX_FMT_BF8", "MATRIX_FMT_FP6", "MATRIX_FMT_BF6", "MATRIX_FMT_FP4"];

    /// The element that a format's number makes of `Chosen`. Any other element, and an unknown number, change nothing.
    pub fn chosen_by(self, format: u8) -> Self {
        Self::CHOICES.get(usize::from(format)).copied().filter(|_| self == Self::Chosen).unwrap_or(self)
    }

    pub const fn bits(self) -> u32 {
        match self {
            Self::F64 => 64,
            Self::F32 | Self::Xf32 | Self::I32 => 32,
            Self::F16 | Self::Bf16 => 16,
            Self::I8 | Self::Iu8 | Self::Fp8 | Self::Bf8 | Self::Chosen => 8,
            Self::Fp6 | Self::Bf6 => 6,
            Self::Iu4 | Self::Fp4 => 4,
        }
    }
}
