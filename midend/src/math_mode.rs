//! The liberties that floating-point code may take, and where they are written down.

use wavesmith_frontend::ir::{Context, Declarations, Flags, GlobalId, Instruction, Module, Op, Symbol, Value};

use crate::DenormalMode;

/// The names of ROCm's math functions start with this.
const LIBRARY_PREFIX: &str = "__ocml_";
/// The most wrappers that are looked through, such as OpenCL's `sin` around the library's.
const MAX_WRAPPERS: usize = 4;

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

    /// What a call lets its callee assume. Fast-math flags speak only of the call's own operands and result, so they
    /// count only for a function of the math library, whose modes promise no more than that.
    pub(crate) fn of_call(module: &Module, caller: GlobalId, call: &Instruction) -> MathMode {
        if !calls_math_library(module, call) {
            return Self::empty();
        }
        Self::of_flags(&module.declarations, call) | Self::of_function(&module.declarations, caller)
    }

    fn of_flags(context: &Context, call: &Instruction) -> MathMode {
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

/// Whether a call is of a math function, directly or through functions that only pass arguments and result on.
fn calls_math_library(module: &Module, call: &Instruction) -> bool {
    let callee_of = |call: &Instruction| module.declarations.as_global(call.callee()?);
    let wrapped = |&wrapper: &GlobalId| {
        let body = &module.bodies[wrapper];
        let &[call, end] = &body[*body.layout.first()?].insts[..] else { return None };
        let arguments = (0..body.arguments.len()).map(Value::argument);
        let passes_on = body[call].arguments(&module.declarations).iter().copied().eq(arguments)
            && body[end].op == Op::Ret
            && body[end].operands[..] == [call.into()];
        callee_of(&body[call]).filter(|_| passes_on)
    };
    let mut chain = std::iter::successors(callee_of(call), wrapped).take(1 + MAX_WRAPPERS);
    chain.any(|callee| module.declarations.name(callee).starts_with(LIBRARY_PREFIX))
}
