//! The liberties that floating-point code may take, and where they are written down.

use wavesmith_frontend::ir::{Context, Declarations, Flags, GlobalId, Instruction, Symbol};

use crate::DenormalMode;

bitflags::bitflags! {
    /// Empty is the strictest mode.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct MathMode: u8 {
        const UNSAFE = 1;
        const NO_NANS = 1 << 1;
        const NO_INFINITIES = 1 << 2;
        /// `float` denormals are flushed to zero.
        const FLUSH = 1 << 3;
        /// The square root of a `float` need not be correctly rounded.
        const APPROXIMATE_SQRT = 1 << 4;
        const FINITE = Self::NO_NANS.bits() | Self::NO_INFINITIES.bits();
    }
}

impl MathMode {
    fn of_facts(facts: impl IntoIterator<Item = (MathMode, bool)>) -> MathMode {
        facts.into_iter().filter(|fact| fact.1).map(|fact| fact.0).collect()
    }

    pub(crate) fn of_function(module: &Declarations, function: GlobalId) -> MathMode {
        let is_set = |name| module.function_attribute(function, name).is_some_and(|value| value != "false");
        Self::of_facts([
            (Self::UNSAFE | Self::APPROXIMATE_SQRT, is_set("unsafe-fp-math")),
            (Self::NO_NANS, is_set("no-nans-fp-math")),
            (Self::NO_INFINITIES, is_set("no-infs-fp-math")),
            (Self::FLUSH, DenormalMode::of_f32(module, function) == DenormalMode::Flush),
        ])
    }

    pub(crate) fn of_call(context: &Context, call: &Instruction) -> MathMode {
        /// What OpenCL allows `sqrt`, and so what the libraries' quick one may be off by.
        const SQRT_ULPS: f64 = 3.0;
        let accuracy = || {
            let node = context.attachment(call.metadata, Symbol::FPMATH)?;
            context.float_value(context.metadata_constant(*context.metadata_operands(node).first()?)?.into())
        };
        Self::of_facts([
            (Self::UNSAFE, call.flags.contains(Flags::REASSOC | Flags::NSZ | Flags::ARCP | Flags::AFN)),
            (Self::NO_NANS, call.flags.contains(Flags::NNAN)),
            (Self::NO_INFINITIES, call.flags.contains(Flags::NINF)),
            (Self::APPROXIMATE_SQRT, call.flags.contains(Flags::AFN) || accuracy() >= Some(SQRT_ULPS)),
        ])
    }
}
