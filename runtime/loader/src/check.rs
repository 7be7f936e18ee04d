//! The kinds of fault, the names of their checks, and how much each matters.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum FaultKind {
    OutOfBounds,
    UseAfterFree,
    /// An access leaves one array in LDS or scratch for another.
    ArrayOverrun,
    WriteToReadOnly,
    Misaligned,
    /// An address or a branch depends on a value that was never written.
    Poison,
    /// A value that was never written is stored to global memory.
    UninitialisedOutput,
    /// Two waves touch the same LDS with no barrier between them.
    Race,
    /// Two waves touch the same global memory, and nothing orders them.
    GlobalRace,
    /// Some lanes of a wave skip a barrier, and then go on.
    DivergentBarrier,
    /// The halves of a wave hold different factors for a matrix product of gfx11.
    MatrixOperand,
    /// A scalar load of memory that the kernel has stored to.
    StaleScalarLoad,
    MissingWait,
    MissingWaitState,
    /// A run of memory instructions could not be replayed after a page fault.
    UnreplayableClause,
    RegisterBeyondCount,
    /// A wave signals a barrier twice, or waits at one that it has not signalled.
    UnreachedBarrier,
    IllegalInstruction,
    BudgetExhausted,
    Trap,
    /// The code may be right, but the emulator lacks something that it needs.
    NotSupported,
}

impl FaultKind {
    /// The kinds whose severity can be set. A wave cannot go on after any other.
    pub const CHECKS: [Self; 16] = [
        Self::OutOfBounds,
        Self::UseAfterFree,
        Self::ArrayOverrun,
        Self::WriteToReadOnly,
        Self::Misaligned,
        Self::Poison,
        Self::UninitialisedOutput,
        Self::Race,
        Self::GlobalRace,
        Self::DivergentBarrier,
        Self::MatrixOperand,
        Self::StaleScalarLoad,
        Self::MissingWait,
        Self::MissingWaitState,
        Self::UnreplayableClause,
        Self::RegisterBeyondCount,
    ];

    /// The name in `--check`, in suppressions and in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::OutOfBounds => "out-of-bounds",
            Self::UseAfterFree => "use-after-free",
            Self::ArrayOverrun => "array-overrun",
            Self::WriteToReadOnly => "read-only",
            Self::Misaligned => "misaligned",
            Self::Poison => "uninitialised-use",
            Self::UninitialisedOutput => "uninitialised-output",
            Self::Race => "lds-race",
            Self::GlobalRace => "global-race",
            Self::DivergentBarrier => "divergent-barrier",
            Self::MatrixOperand => "matrix-operand",
            Self::StaleScalarLoad => "stale-scalar-load",
            Self::MissingWait => "missing-wait",
            Self::MissingWaitState => "hazard",
            Self::UnreplayableClause => "xnack-clause",
            Self::RegisterBeyondCount => "register-count",
            Self::UnreachedBarrier => "unpaired-barrier",
            Self::IllegalInstruction => "illegal-instruction",
            Self::BudgetExhausted => "budget",
            Self::Trap => "trap",
            Self::NotSupported => "not-supported",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Severity {
    /// The run does not fail.
    Warning,
    Error,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}
