//! The intrinsic table: names, signatures and properties. A name is resolved once, at its declaration.

mod attributes;
mod family;
mod machine;
mod signature;
mod table;

pub use family::*;
pub use machine::{MachineIntrinsic, MachineKind};
pub use table::Intrinsic;

/// What passes may assume of an intrinsic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Properties(u16);

impl Properties {
    pub const PURE: Properties = Properties(0);
    pub const READS_MEMORY: Properties = Properties(1);
    /// Writes memory that the program can read.
    pub const WRITES_MEMORY: Properties = Properties(1 << 1);
    /// Must not be deleted or reordered with its kind, though it may write no such memory.
    pub const SIDE_EFFECTS: Properties = Properties(1 << 2);
    /// Depends on which lanes run it.
    pub const CONVERGENT: Properties = Properties(1 << 3);
    pub const NO_DUPLICATE: Properties = Properties(1 << 4);
    /// Divergent even with uniform arguments.
    pub const SOURCE_OF_DIVERGENCE: Properties = Properties(1 << 5);
    /// Uniform even with divergent arguments.
    pub const ALWAYS_UNIFORM: Properties = Properties(1 << 6);
    /// Works on each element of a vector apart.
    pub const ELEMENTWISE: Properties = Properties(1 << 7);
    /// Touches memory only through its pointer arguments.
    pub const ARGUMENT_MEMORY: Properties = Properties(1 << 8);
    /// Lanes rely on it to see each other's writes.
    pub const BARRIER: Properties = Properties(1 << 9);

    const fn with(self, other: Properties) -> Properties {
        Properties(self.0 | other.0)
    }
}

impl Intrinsic {
    /// Resolves a function's name; `None` unless it starts with `llvm.`.
    pub fn from_name(name: &str) -> Option<Intrinsic> {
        let name = name.strip_prefix("llvm.")?;
        let suffixes = name.match_indices('.').map(|(dot, _)| dot).filter(|&dot| is_mangled_type(&name[dot + 1..]));
        // The whole name is first, since some end in what looks like a type.
        let mut stems = [name.len()].into_iter().chain(suffixes).map(|end| &name[..end]).take(5);
        Some(stems.find_map(|stem| table::find(stem).or_else(|| family::find(stem))).unwrap_or(Intrinsic::Unknown))
    }

    /// The name without type suffixes, such as `llvm.fma`.
    pub fn base_name(self) -> String {
        match self {
            Intrinsic::Image(image) => image.name(),
            Intrinsic::Buffer(buffer) => buffer.name(),
            Intrinsic::Machine(machine) => format!("llvm.amdgcn.{}", machine.name()),
            _ => format!("llvm.{}", self.row().name),
        }
    }

    #[inline]
    pub fn has(self, property: Properties) -> bool {
        let properties = match self {
            Intrinsic::Image(image) => image.operation.properties(),
            Intrinsic::Buffer(buffer) => buffer.operation.properties(),
            Intrinsic::Machine(machine) => machine.properties(),
            _ => self.row().properties,
        };
        properties.0 & property.0 == property.0
    }
}

fn is_mangled_type(text: &str) -> bool {
    let numbered = ["i", "f", "bf", "v", "nxv", "p", "a", "ppcf"].iter().any(|prefix| {
        text.strip_prefix(prefix).is_some_and(|rest| rest.starts_with(|next: char| next.is_ascii_digit()))
    });
    numbered || text.starts_with("sl_") || text.starts_with("s_")
}
