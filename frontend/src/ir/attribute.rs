//! Attributes and call sites. Every attribute is kept, whether or not anything reads it.

use super::{GlobalId, Symbol, Type};
use crate::keywords::keywords;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Attribute {
    pub name: Symbol,
    pub value: AttributeValue,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AttributeValue {
    /// A bare keyword, such as `nounwind`.
    Flag,
    /// A number, as in `align 4` or `dereferenceable(8)`.
    Int(u64),
    /// A type, as in `byref(i32)`.
    Type(Type),
    /// What stands between the parentheses of `memory(read)` or `range(i32 0, 8)`.
    Text(Symbol),
    /// `"name"="value"`; the value of a bare `"name"` is empty.
    String(Symbol),
}

/// An interned list of [`Attribute`]s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct AttributeSet(pub(super) u32);

impl AttributeSet {
    pub const EMPTY: AttributeSet = AttributeSet(0);
}

/// The attributes of a function or a call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attributes {
    pub function: AttributeSet,
    pub result: AttributeSet,
    /// The attributes of each parameter. The list may be shorter than the parameter list.
    pub parameters: Vec<AttributeSet>,
}

impl Attributes {
    pub fn parameter(&self, index: usize) -> AttributeSet {
        self.parameters.get(index).copied().unwrap_or_default()
    }
}

/// A calling convention, by LLVM's number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct CallingConvention(pub u16);

impl CallingConvention {
    pub const C: CallingConvention = CallingConvention(0);
    pub const FAST: CallingConvention = CallingConvention(8);
    pub const COLD: CallingConvention = CallingConvention(9);
    pub const SPIR_FUNC: CallingConvention = CallingConvention(75);
    pub const SPIR_KERNEL: CallingConvention = CallingConvention(76);
    pub const AMDGPU_KERNEL: CallingConvention = CallingConvention(91);
    pub const AMDGPU_GFX: CallingConvention = CallingConvention(100);

    #[rustfmt::skip]
    const KEYWORDS: &[(&str, u16)] = &[
        ("amdgpu_kernel", 91), ("fastcc", 8), ("ccc", 0), ("coldcc", 9), ("ghccc", 10), ("anyregcc", 13),
        ("preserve_mostcc", 14), ("preserve_allcc", 15), ("swiftcc", 16), ("cxx_fast_tlscc", 17), ("tailcc", 18),
        ("cfguard_checkcc", 19), ("swifttailcc", 20), ("preserve_nonecc", 21), ("x86_stdcallcc", 64),
        ("x86_fastcallcc", 65), ("arm_apcscc", 66), ("arm_aapcscc", 67), ("arm_aapcs_vfpcc", 68),
        ("x86_thiscallcc", 70), ("ptx_kernel", 71), ("ptx_device", 72), ("spir_func", 75), ("spir_kernel", 76),
        ("intel_ocl_bicc", 77), ("x86_64_sysvcc", 78), ("win64cc", 79), ("x86_vectorcallcc", 80), ("x86_intrcc", 83),
        ("amdgpu_vs", 87), ("amdgpu_gs", 88), ("amdgpu_ps", 89), ("amdgpu_cs", 90), ("x86_regcallcc", 92),
        ("amdgpu_hs", 93), ("amdgpu_ls", 95), ("amdgpu_es", 96), ("aarch64_vector_pcs", 97), ("amdgpu_gfx", 100),
        ("amdgpu_cs_chain", 104), ("amdgpu_cs_chain_preserve", 105), ("amdgpu_gfx_whole_wave", 124),
    ];

    pub fn from_keyword(word: &str) -> Option<CallingConvention> {
        Self::KEYWORDS.iter().find(|&&(keyword, _)| keyword == word).map(|&(_, number)| CallingConvention(number))
    }

    pub fn keyword(self) -> Option<&'static str> {
        Self::KEYWORDS.iter().find(|&&(_, number)| number == self.0).map(|&(keyword, _)| keyword)
    }

    pub fn is_kernel(self) -> bool {
        self == Self::AMDGPU_KERNEL || self == Self::SPIR_KERNEL
    }

    /// The stage of a shader with this convention.
    pub fn stage(self) -> Option<Stage> {
        Some(match self.0 {
            87 => Stage::Vertex,
            88 => Stage::Geometry,
            89 => Stage::Pixel,
            90 => Stage::Compute,
            93 => Stage::Hull,
            95 => Stage::Local,
            96 => Stage::Export,
            104 => Stage::Chain,
            105 => Stage::PreservingChain,
            _ => return None,
        })
    }
}

/// The hardware's shader stages, and the links of a chain, which a compute shader jumps to and which never return.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Local,
    Hull,
    Export,
    Geometry,
    Vertex,
    Pixel,
    Compute,
    Chain,
    PreservingChain,
}

impl Stage {
    pub fn is_chain(self) -> bool {
        matches!(self, Stage::Chain | Stage::PreservingChain)
    }

    pub fn is_compute(self) -> bool {
        self == Stage::Compute || self.is_chain()
    }
}

keywords! { TailKind { Tail = "tail", MustTail = "musttail", NoTail = "notail" } }

/// An interned [`CallInfo`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct CallSite(pub(super) u32);

impl CallSite {
    /// The call site with no attributes and no function type, which passes give to the intrinsic calls that they make.
    pub const PLAIN: CallSite = CallSite(0);
}

/// Everything about a call but its operands.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct CallInfo {
    pub function_type: Type,
    pub convention: CallingConvention,
    pub tail: Option<TailKind>,
    pub attributes: Attributes,
    /// Each operand bundle's tag and operand count. The operands follow the arguments.
    pub bundles: Vec<(Symbol, u32)>,
    /// The declaration that an intrinsic call was written with.
    pub declaration: Option<GlobalId>,
}

impl CallInfo {
    pub(crate) fn bundle_operand_count(&self) -> usize {
        self.bundles.iter().map(|&(_, count)| count as usize).sum()
    }
}
