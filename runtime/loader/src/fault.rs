//! Reports of what a kernel did wrong, as text and as JSON.

use std::fmt;

use serde_json::{Value, json};

use crate::check::{FaultKind, Severity};
use crate::line_table::SourceLocation;
use crate::names::demangled;
use crate::stack::{StackFrame, write_callers};

/// What went wrong, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub kind: FaultKind,
    pub severity: Severity,
    pub message: String,
    /// The kernel's name, still mangled.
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
    /// The instruction's function, and then its callers.
    pub stack: Vec<StackFrame>,
    pub related: Vec<Related>,
    /// What the kernel had printed through host calls, such as the message of an `assert`.
    pub printed: String,
    /// In the error of a launch, its other reports.
    pub others: Vec<Fault>,
}

/// An instruction that has a part in a fault, such as either access of a race.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Related {
    /// What it does, such as "wave 1 reads it".
    pub what: String,
    pub instruction: String,
    /// Its function, and those into which that was inlined.
    pub stack: Vec<StackFrame>,
}

fn stack_to_json(stack: &[StackFrame]) -> Vec<Value> {
    let frame_to_json = |StackFrame { function, location, text }: &StackFrame| {
        let location = location.as_ref();
        json!({
            "function": demangled(function),
            "file": location.map(|location| &location.file),
            "line": location.map(|location| location.line),
            "column": location.and_then(|location| location.column),
            "text": text,
        })
    };
    stack.iter().map(frame_to_json).collect()
}

impl Fault {
    /// What tells the fault's place from others: its source lines, or else its instruction. The copies of a line in an
    /// unrolled loop, or in the instances of a template, are one place.
    pub fn place(&self) -> String {
        let locations = self.stack.iter().filter_map(|frame| frame.location.as_ref());
        let lines: Vec<_> = locations.map(|location| format!("{}:{}", location.file, location.line)).collect();
        let place = match self.source_location {
            Some(_) => lines.join(" "),
            None => format!("{} {}", self.kernel, self.instruction),
        };
        format!("{} {} {place}", self.severity.name(), self.kind.name())
    }

    /// The report as one line of JSON, without [`Fault::others`].
    pub fn to_json(&self) -> String {
        let related_to_json = |Related { what, instruction, stack }: &Related| json!({ "what": what, "instruction": instruction, "stack": stack_to_json(stack) });
        let report = json!({
            "check": self.kind.name(),
            "severity": self.severity.name(),
            "message": self.message,
            "kernel": demangled(&self.kernel),
            "symbol": self.kernel,
            "work_group": self.work_group,
            "wave": self.wave,
            "lane": self.lane,
            "instruction": self.instruction,
            "stack": stack_to_json(&self.stack),
            "related": self.related.iter().map(related_to_json).collect::<Vec<_>>(),
        });
        report.to_string()
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)?;
        for Related { what, instruction, stack } in &self.related {
            write!(out, "\n  {what} at {instruction}")?;
            if let Some(frame @ StackFrame { location: Some(location), .. }) = stack.first() {
                write!(out, " ({location})")?;
                frame.write_text(out)?;
            }
            write_callers(stack, out)?;
        }
        let [x, y, z] = self.work_group;
        write!(out, "\n  in kernel '{}', work-group ({x}, {y}, {z}), wave {}", demangled(&self.kernel), self.wave)?;
        match self.lane {
            Some(lane) => write!(out, ", lane {lane}")?,
            None => out.write_str(", all lanes")?,
        }
        write!(out, "\n  at {}", self.instruction)?;
        // The later access of a race has been shown with its source already.
        let shown = self.related.last().filter(|last| last.instruction == self.instruction);
        let shown_frames = shown.map_or(0, |last| last.stack.len());
        if let Some(frame @ StackFrame { location: Some(location), .. }) = self.stack.first() {
            write!(out, "\n  from {location}")?;
            if shown.is_none() {
                frame.write_text(out)?;
            }
        }
        write_callers(self.stack.get(shown_frames.saturating_sub(1)..).unwrap_or_default(), out)?;
        out.write_str(&describe_printed(&self.printed))
    }
}

/// The lines that end the report of a kernel that has printed something.
pub(crate) fn describe_printed(printed: &str) -> String {
    if printed.is_empty() { String::new() } else { format!("\n  after it printed:\n{}", printed.trim_end()) }
}
