//! Reports of what a kernel did wrong.

use std::fmt;

use crate::line_table::SourceLocation;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    OutOfBounds,
    WriteToReadOnly,
    Misaligned,
    /// An address or a branch depends on a value that was never written.
    Poison,
    /// A scalar load of memory that the kernel has stored to.
    StaleScalarLoad,
    MissingWait,
    MissingWaitState,
    /// A run of memory instructions could not be replayed after a page fault.
    UnreplayableClause,
    /// Two waves touch the same LDS with no barrier between them.
    Race,
    /// Some waves wait at a barrier that others do not come to.
    UnreachedBarrier,
    RegisterBeyondCount,
    IllegalInstruction,
    BudgetExhausted,
    Trap,
    /// The code may be right, but the emulator lacks something that it needs.
    NotSupported,
}

/// What went wrong, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub kind: FaultKind,
    pub message: String,
    pub kernel: String,
    pub work_group: [u32; 3],
    /// The wave's index in its work-group.
    pub wave: usize,
    /// The lane at fault, or `None` if it is the whole wave.
    pub lane: Option<usize>,
    /// The address of a stray access of global memory.
    pub address: Option<u64>,
    /// The instruction's address in the code object, with its function, and its text if it has one.
    pub instruction: String,
    /// Where the instruction came from, if the code object has a line table.
    pub source_location: Option<SourceLocation>,
    /// What the kernel had printed through host calls, such as the message of an `assert`.
    pub printed: String,
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [x, y, z] = self.work_group;
        write!(out, "{}\n  in kernel '{}', work-group ({x}, {y}, {z}), wave {}", self.message, self.kernel, self.wave)?;
        match self.lane {
            Some(lane) => write!(out, ", lane {lane}")?,
            None => out.write_str(", all lanes")?,
        }
        write!(out, "\n  at {}", self.instruction)?;
        if let Some(location) = &self.source_location {
            write!(out, "\n  from {location}")?;
        }
        out.write_str(&describe_printed(&self.printed))
    }
}

/// The lines that end the report of a kernel that has printed something.
pub(crate) fn describe_printed(printed: &str) -> String {
    if printed.is_empty() { String::new() } else { format!("\n  after it printed:\n{}", printed.trim_end()) }
}
