//! The intrinsic table: names, signatures and properties. A name is resolved once, at its declaration.

mod family;
mod machine;
mod table;
mod variant;

use std::borrow::Cow;

use smallvec::SmallVec;

pub use family::*;
pub use machine::{MachineIntrinsic, MachineKind};
pub use table::Intrinsic;
pub use variant::{VariantIntrinsic, VariantKind};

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
const MAX_STEMS_TRIED: usize = 8;

impl Intrinsic {
    /// Looks up a function's name, which may have type suffixes. Returns `None` unless it starts with `llvm.`.
    pub fn from_name(name: &str) -> Option<Intrinsic> {
        let name = name.strip_prefix("llvm.")?;
        // LLVM takes any suffix. Here one must look like a type where the name may be that of an intrinsic we lack.
        let takes_any = !name.starts_with("amdgcn.")
            && !name.starts_with("nvvm.")
            && !name.contains(".element.")
            && !name.starts_with("vp.");
        let is_suffix = |text: &str| takes_any || is_mangled_type(text);
        let suffixes = name.match_indices('.').map(|(dot, _)| dot).filter(|&dot| is_suffix(&name[dot + 1..]));
        // The longest stem is tried first, since some names end in what looks like a type suffix.
        let suffixes: SmallVec<[usize; MAX_STEMS_TRIED]> = suffixes.take(MAX_STEMS_TRIED).collect();
        let mut stems = [name.len()].into_iter().chain(suffixes.into_iter().rev()).map(|end| &name[..end]);
        Some(stems.find_map(|stem| table::find(stem).or_else(|| find_in_families(stem))).unwrap_or(Intrinsic::Unknown))
    }

    /// The name without type suffixes, such as `llvm.fma`.
    pub fn base_name(self) -> String {
        match self {
            Intrinsic::Image(image) => image.name(),
            Intrinsic::Buffer(buffer) => buffer.name(),
            Intrinsic::Machine(machine) => format!("llvm.amdgcn.{}", machine.name()),
            Intrinsic::Variant(variant) => format!("llvm.{}{}", variant.kind().prefix(), variant.operation()),
            _ => format!("llvm.{}", self.row().name),
        }
    }

    /// The signatures in the notation that `ir::intrinsic_signature` describes.
    pub(crate) fn signatures(self) -> Cow<'static, str> {
        match self {
            Intrinsic::Image(image) => image.signature().into(),
            Intrinsic::Buffer(buffer) => buffer.signature().into(),
            Intrinsic::Machine(machine) => machine.signature().into(),
            Intrinsic::Variant(variant) => variant.signature().into(),
            _ => self.row().signature.into(),
        }
    }

    #[inline]
    pub fn has(self, property: Properties) -> bool {
        let properties = match self {
            Intrinsic::Image(image) => image.operation.properties(),
            Intrinsic::Buffer(buffer) => buffer.properties(),
            Intrinsic::Machine(machine) => machine.properties(),
            Intrinsic::Variant(variant) => variant.properties(),
            _ => self.row().properties,
        };
        properties.0 & property.0 == property.0
    }
}

/// Finds an intrinsic that has no row in the main table.
fn find_in_families(stem: &str) -> Option<Intrinsic> {
    let Some(name) = stem.strip_prefix("amdgcn.") else {
        // Older LLVM has several of the vector intrinsics among the experimental ones.
        let graduated = stem.strip_prefix("experimental.").filter(|name| name.contains("vector"));
        return graduated.and_then(table::find).or_else(|| VariantIntrinsic::parse(stem).map(Intrinsic::Variant));
    };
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
    numbered || ["sl_", "s_", "half", "bfloat", "float", "double", "ptr", "<"].iter().any(|word| text.starts_with(word))
}
