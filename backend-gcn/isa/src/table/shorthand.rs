//! The short spellings of [`Semantics`] that the rows of the instruction table use.

pub(super) use crate::semantics::{AtomicOp::*, NumberKind::*, Predicate::*};
use crate::{
    AtomicOp, Comparison, Conversion, Element, ImageOperands, NumberKind, Predicate, RegisterPart, Semantics, WmmaShape,
};

pub(super) const OFFSET: ImageOperands = ImageOperands::OFFSET;
pub(super) const BIAS: ImageOperands = ImageOperands::BIAS;
pub(super) const COMPARE: ImageOperands = ImageOperands::COMPARE;
pub(super) const GRADIENTS: ImageOperands = ImageOperands::GRADIENTS;
pub(super) const G16: ImageOperands = ImageOperands::G16;
pub(super) const LEVEL_ZERO: ImageOperands = ImageOperands::LEVEL_ZERO;
pub(super) const LOD: ImageOperands = ImageOperands::LOD;
pub(super) const LOD_CLAMP: ImageOperands = ImageOperands::LOD_CLAMP;
pub(super) const MIP: ImageOperands = ImageOperands::MIP;

pub(super) const fn load(bytes: u8) -> Semantics {
    Semantics::Load { bytes, signed: false, part: RegisterPart::Whole }
}

pub(super) const fn load_signed(bytes: u8) -> Semantics {
    Semantics::Load { bytes, signed: true, part: RegisterPart::Whole }
}

pub(super) const fn store(bytes: u8) -> Semantics {
    Semantics::Store { bytes, part: RegisterPart::Whole }
}

pub(super) const fn atomic(operation: AtomicOp, bytes: u8) -> Semantics {
    Semantics::Atomic { operation, bytes }
}

pub(super) const fn formatted(channels: u8) -> Semantics {
    Semantics::Formatted { channels, part: RegisterPart::Whole }
}

pub(super) const fn image(mut operands: &[ImageOperands]) -> Semantics {
    let mut all = ImageOperands::empty();
    while let [first, rest @ ..] = operands {
        all = all.union(*first);
        operands = rest;
    }
    Semantics::Image(all)
}

pub(super) const fn compare(predicate: Predicate, kind: NumberKind, bits: u8) -> Semantics {
    Semantics::Compare(Comparison { predicate, kind, bits })
}

pub(super) const fn convert(from: Element, to: Element, count: u8) -> Semantics {
    Semantics::Convert(Conversion { from, to, count, is_scaled: false, is_stochastic: false })
}

pub(super) const fn wmma(depth: u8, a: Element, b: Element, result: Element) -> Semantics {
    Semantics::Wmma(WmmaShape { depth, a, b, result })
}

impl Semantics {
    pub(super) const fn in_low_half(self) -> Self {
        self.in_part(RegisterPart::LowHalf)
    }

    pub(super) const fn in_high_half(self) -> Self {
        self.in_part(RegisterPart::HighHalf)
    }

    const fn in_part(self, part: RegisterPart) -> Self {
        match self {
            Self::Load { bytes, signed, .. } => Self::Load { bytes, signed, part },
            Self::Store { bytes, .. } => Self::Store { bytes, part },
            Self::Formatted { channels, .. } => Self::Formatted { channels, part },
            _ => panic!("only loads and stores use a part of a register"),
        }
    }

    pub(super) const fn scaled(self) -> Self {
        let Self::Convert(conversion) = self else { panic!("only conversions are scaled") };
        Self::Convert(Conversion { is_scaled: true, ..conversion })
    }

    pub(super) const fn stochastic(self) -> Self {
        let Self::Convert(conversion) = self else { panic!("only conversions round stochastically") };
        Self::Convert(Conversion { is_stochastic: true, ..conversion })
    }
}
