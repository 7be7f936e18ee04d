//! A generated kernel, as lines that can each be made simpler.

/// Each work-item has this many bytes in each kind of memory. The first four of its output hold its hash.
pub const OWN_BYTES: u32 = 64;
/// The bytes of read-only input, and of the counters that follow the work-items' outputs.
pub const INPUT_BYTES: u32 = 256;
pub const COUNTER_BYTES: u32 = 32;
pub const COUNTERS: usize = COUNTER_BYTES as usize / 4;
pub const MAX_WORK_ITEMS: u32 = 96;
pub const OUTPUT_BYTES: usize = (MAX_WORK_ITEMS * OWN_BYTES + COUNTER_BYTES) as usize;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flavour {
    /// A kernel, for the compiler.
    Device,
    /// A function of the work-item's id that computes the same without the help of other lanes.
    Reference,
}

#[derive(Clone, Default)]
pub struct Line {
    pub text: String,
    /// What stands in its place in the reference, if that differs.
    pub reference: Option<String>,
    /// A valid replacement that depends on less; it may be empty.
    pub simpler: Option<String>,
}

/// What says which output is right.
#[derive(Clone)]
pub enum Oracle {
    /// The IR interpreter, on the [`Flavour::Reference`] text.
    Interpreter,
    /// The kernel's own code at `-O0`.
    UnoptimisedCode,
    Output(Vec<u8>),
}

#[derive(Clone)]
pub struct Case {
    pub work_items: u32,
    /// The kernel's two 32-bit arguments.
    pub uniforms: [u32; 2],
    pub input: Vec<u8>,
    /// Whether the compiler's verifiers run after each pass, which takes longer than the passes do.
    pub verifies: bool,
    pub lines: Vec<Line>,
    pub oracle: Oracle,
}

impl Case {
    pub fn text(&self, flavour: Flavour) -> String {
        let lines = self
            .lines
            .iter()
            .map(|line| line.reference.as_ref().filter(|_| flavour == Flavour::Reference).unwrap_or(&line.text));
        lines.filter(|text| !text.is_empty()).flat_map(|text| [text.as_str(), "\n"]).collect()
    }

    pub fn output_bytes(&self) -> usize {
        OUTPUT_BYTES
    }
}
