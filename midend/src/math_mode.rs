//! The math mode: which floating-point shortcuts a function or a call allows, from its attributes and fast-math flags.

use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{
    BinaryOp, Context, Declarations, Flags, GlobalId, Instruction, Module, Op, Symbol, Value,
};

use crate::DenormalMode;
use crate::context::FunctionContext;
use crate::rewrite::Outcome;

/// The names of ROCm's math functions start with this.
const LIBRARY_PREFIX: &str = "__ocml_";
/// The most wrappers that are looked through, such as OpenCL's `sin` around the library's.
const MAX_WRAPPERS: usize = 4;

bitflags::bitflags! {
    /// A set of allowed shortcuts. The empty set is the strictest mode.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct MathMode: u8 {
        /// What `unsafe-fp-math` allows: reassociation, approximations, and ignoring the sign of zero.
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
    fn from_conditions(conditions: impl IntoIterator<Item = (MathMode, bool)>) -> MathMode {
        conditions.into_iter().filter(|&(_, holds)| holds).map(|(mode, _)| mode).collect()
    }

    /// The mode that a function's attributes allow.
    pub(crate) fn of_function(module: &Declarations, function: GlobalId) -> MathMode {
        let is_set = |name| module.function_attribute(function, name).is_some_and(|value| value != "false");
        Self::from_conditions([
            (Self::UNSAFE | Self::APPROXIMATE_SQRT, is_set("unsafe-fp-math")),
            (Self::NO_NANS, is_set("no-nans-fp-math")),
            (Self::NO_INFINITIES, is_set("no-infs-fp-math")),
            (Self::FLUSH, DenormalMode::of_f32(module, function) == DenormalMode::Flush),
        ])
    }

    /// The mode that a call lets its callee assume. Fast-math flags describe only the call's own operands and result,
    /// so they count only if the callee is in the math library, whose modes assume no more than that.
    pub(crate) fn of_call(module: &Module, caller: GlobalId, call: &Instruction) -> MathMode {
        if !calls_math_library(module, call) {
            return Self::empty();
        }
        Self::of_flags(&module.declarations, call) | Self::of_function(&module.declarations, caller)
    }

    fn of_flags(context: &Context, call: &Instruction) -> MathMode {
        /// The error that OpenCL allows `sqrt`, and so the most that the libraries' fast one may have.
        const SQRT_ULPS: f64 = 3.0;
        let accuracy = || {
            let node = context.attachment(call.metadata, Symbol::FPMATH)?;
            context.float_value(context.metadata_constant(*context.metadata_operands(node).first()?)?.into())
        };
        Self::from_conditions([
            (Self::UNSAFE, call.flags.contains(Flags::REASSOC | Flags::NSZ | Flags::ARCP | Flags::AFN)),
            (Self::NO_NANS, call.flags.contains(Flags::NNAN)),
            (Self::NO_INFINITIES, call.flags.contains(Flags::NINF)),
            (Self::APPROXIMATE_SQRT, call.flags.contains(Flags::AFN) || accuracy() >= Some(SQRT_ULPS)),
        ])
    }
}

/// Whether a call goes to a math library function, directly or through wrappers that only forward their arguments and
/// result.
fn calls_math_library(module: &Module, call: &Instruction) -> bool {
    let callee_of = |call: &Instruction| module.declarations.as_global(call.callee()?);
    let wrapped_callee = |&wrapper: &GlobalId| {
        let body = &module.bodies[wrapper];
        let &[call, end] = &body[*body.layout.first()?].insts[..] else { return None };
        let arguments = (0..body.arguments.len()).map(Value::argument);
        let only_forwards = body[call].arguments(&module.declarations).iter().copied().eq(arguments)
            && body[end].op == Op::Ret
            && body[end].operands[..] == [call.into()];
        callee_of(&body[call]).filter(|_| only_forwards)
    };
    let mut chain = std::iter::successors(callee_of(call), wrapped_callee).take(1 + MAX_WRAPPERS);
    chain.any(|callee| module.declarations.name(callee).starts_with(LIBRARY_PREFIX))
}

/// Lets every product of floats be fused into a sum, as LLVM's `-fp-contract=fast` does.
pub fn allow_contraction(module: &mut Module) {
    for instruction in module.bodies.values_mut().flat_map(|body| body.insts.values_mut()) {
        if matches!(instruction.op, Op::Binary(BinaryOp::FAdd | BinaryOp::FSub | BinaryOp::FMul)) {
            instruction.flags = instruction.flags | Flags::CONTRACT;
        }
    }
}

/// Keeps every product apart from the sum that reads it, as LLVM's `-fp-contract=off` does.
pub fn forbid_contraction(module: &mut Module) {
    let (declarations, bodies) = module.split();
    for (function, body) in bodies {
        let is_multiply_add = |instruction: &Instruction| instruction.intrinsic() == Some(Intrinsic::Fmuladd);
        FunctionContext::new(declarations, function, body).edit(is_multiply_add, |builder, inst| {
            let Instruction { ty, flags, operands, .. } = builder.body[inst].clone();
            let product = builder.emit_with_flags(Op::Binary(BinaryOp::FMul), flags, ty, &operands[..2]);
            Outcome::Replace(builder.emit_with_flags(Op::Binary(BinaryOp::FAdd), flags, ty, &[product, operands[2]]))
        });
        for instruction in body.insts.values_mut() {
            instruction.flags = instruction.flags.without(Flags::CONTRACT);
        }
    }
}
