//! The intrinsic table: names, signatures and properties. A name is resolved once, at its declaration.

mod family;
mod machine;
mod table;

use std::borrow::Cow;

pub use family::*;
pub use machine::{MachineIntrinsic, MachineKind};
pub use table::Intrinsic;

/// What passes may assume of an intrinsic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Properties(u16);

impl Properties {
    pub const PURE: Properties = Properties(0);
    pub const READS_MEMORY: Properties = Properties(1);
    /// The intrinsic writes memory that the program can read.
    pub const WRITES_MEMORY: Properties = Properties(1 << 1);
    /// The intrinsic must not be deleted, or reordered with others that have side effects, even if it writes no memory.
    pub const SIDE_EFFECTS: Properties = Properties(1 << 2);
    /// The result depends on which lanes run the intrinsic together.
    pub const CONVERGENT: Properties = Properties(1 << 3);
    pub const NO_DUPLICATE: Properties = Properties(1 << 4);
    /// The result is divergent even if the arguments are uniform.
    pub const SOURCE_OF_DIVERGENCE: Properties = Properties(1 << 5);
    /// The result is uniform even if the arguments are divergent.
    pub const ALWAYS_UNIFORM: Properties = Properties(1 << 6);
    /// The intrinsic works on each element of a vector separately.
    pub const ELEMENTWISE: Properties = Properties(1 << 7);
    /// The intrinsic touches memory only through its pointer arguments.
    pub const ARGUMENT_MEMORY: Properties = Properties(1 << 8);
    /// Lanes rely on the intrinsic to see each other's writes.
    pub const BARRIER: Properties = Properties(1 << 9);

    const fn with(self, other: Properties) -> Properties {
        Properties(self.0 | other.0)
    }
}

/// Bounds the work on a name with very many dots.
const MAX_STEMS_TRIED: usize = 5;

impl Intrinsic {
    /// Looks up a function's name, which may have type suffixes. Returns `None` unless it starts with `llvm.`.
    pub fn from_name(name: &str) -> Option<Intrinsic> {
        let name = name.strip_prefix("llvm.")?;
        let suffixes = name.match_indices('.').map(|(dot, _)| dot).filter(|&dot| is_mangled_type(&name[dot + 1..]));
        // The whole name is tried first, since some names end in what looks like a type suffix.
        let mut stems = [name.len()].into_iter().chain(suffixes).map(|end| &name[..end]).take(MAX_STEMS_TRIED);
        Some(stems.find_map(|stem| table::find(stem).or_else(|| find_in_families(stem))).unwrap_or(Intrinsic::Unknown))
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

    /// The signatures in the notation that `ir::intrinsic_signature` describes.
    pub(crate) fn signatures(self) -> Cow<'static, str> {
        match self {
            Intrinsic::Image(image) => image.signature().into(),
            Intrinsic::Buffer(buffer) => buffer.signature().into(),
            Intrinsic::Machine(machine) => machine.signature().into(),
            _ => self.row().signature.into(),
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

/// Finds an image, buffer, matrix or conversion intrinsic, none of which has a row in the main table.
fn find_in_families(stem: &str) -> Option<Intrinsic> {
    let name = stem.strip_prefix("amdgcn.")?;
    if let Some(name) = name.strip_prefix("image.") {
        return ImageIntrinsic::parse(name).map(Intrinsic::Image);
    }
    if let Some(buffer) = BufferIntrinsic::parse(name) {
        return Some(Intrinsic::Buffer(buffer));
    }
    MachineIntrinsic::all().find(|machine| machine.name() == name).map(Intrinsic::Machine)
}

/// Whether `text` starts like a type suffix, such as `v2f16`.
fn is_mangled_type(text: &str) -> bool {
    let numbered = ["i", "f", "bf", "v", "nxv", "p", "a", "ppcf"].iter().any(|prefix| {
        text.strip_prefix(prefix).is_some_and(|rest| rest.starts_with(|next: char| next.is_ascii_digit()))
    });
    numbered || text.starts_with("sl_") || text.starts_with("s_")
}
