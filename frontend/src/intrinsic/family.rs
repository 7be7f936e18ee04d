//! Image and buffer intrinsics, whose names are made of independent parts. Their signatures are built in the notation
//! that `ir/intrinsic_signature.rs` describes.

use super::Properties;
use crate::keywords::keywords;

keywords! {
    ResourceAtomic {
        Swap = "swap", CmpSwap = "cmpswap", Add = "add", Sub = "sub", SMin = "smin", UMin = "umin", SMax = "smax",
        UMax = "umax", And = "and", Or = "or", Xor = "xor", Inc = "inc", Dec = "dec",
        FAdd = "fadd", FMin = "fmin", FMax = "fmax", CondSub = "cond.sub.u32", SubClamp = "sub.clamp.u32",
        AddFlt = "add.flt", MinFlt = "min.flt", MaxFlt = "max.flt", PkAddF16 = "pk.add.f16", PkAddBf16 = "pk.add.bf16",
    }
}

keywords! {
    ImageDimension {
        D1 = "1d", D2 = "2d", D3 = "3d", Cube = "cube", D1Array = "1darray", D2Array = "2darray",
        D2Msaa = "2dmsaa", D2ArrayMsaa = "2darraymsaa",
    }
}

impl ImageDimension {
    /// The number of coordinates, the slice, face and fragment included.
    pub fn coordinates(self) -> usize {
        use ImageDimension::*;
        match self {
            D1 => 1,
            D2 | D1Array => 2,
            D3 | Cube | D2Array | D2Msaa => 3,
            D2ArrayMsaa => 4,
        }
    }

    /// The number of derivatives that a `.d` or `.cd` sample takes.
    pub fn gradients(self) -> usize {
        use ImageDimension::*;
        match self {
            D1 | D1Array => 2,
            D2 | Cube | D2Array | D2Msaa | D2ArrayMsaa => 4,
            D3 => 6,
        }
    }
}

keywords! {
    /// How the level of detail is chosen.
    ImageLevel {
        Mip = "mip", Lod = "l", Zero = "lz", Bias = "b", Derivatives = "d", CoarseDerivatives = "cd",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ResourceOperation {
    Load,
    Store,
    Atomic(ResourceAtomic),
    /// This operation and the ones after it exist only for images.
    Sample,
    Gather4,
    GetLod,
    GetResInfo,
}

impl ResourceOperation {
    /// The names of the operations that are not atomic.
    const PLAIN: [(&str, ResourceOperation); 6] = [
        ("load", ResourceOperation::Load),
        ("store", ResourceOperation::Store),
        ("sample", ResourceOperation::Sample),
        ("gather4", ResourceOperation::Gather4),
        ("getlod", ResourceOperation::GetLod),
        ("getresinfo", ResourceOperation::GetResInfo),
    ];

    fn parse<'a>(parts: &mut (impl Iterator<Item = &'a str> + Clone)) -> Option<ResourceOperation> {
        match parts.next()? {
            // An atomic's name has up to three parts, and the longest one counts.
            "atomic" => (1..=3).rev().find_map(|count| {
                let words: Vec<&str> = parts.clone().take(count).collect();
                let atomic = ResourceAtomic::from_keyword(&words.join("."))?;
                parts.nth(words.len() - 1);
                Some(ResourceOperation::Atomic(atomic))
            }),
            word => Self::PLAIN.iter().find(|&&(name, _)| name == word).map(|&(_, operation)| operation),
        }
    }

    fn name(self) -> String {
        match self {
            ResourceOperation::Atomic(atomic) => format!("atomic.{}", atomic.keyword()),
            _ => Self::PLAIN.iter().filter(|&&(_, operation)| operation == self).map(|&(name, _)| name).collect(),
        }
    }

    pub fn uses_sampler(self) -> bool {
        matches!(self, ResourceOperation::Sample | ResourceOperation::Gather4 | ResourceOperation::GetLod)
    }

    pub(super) fn properties(self) -> Properties {
        match self {
            ResourceOperation::Store => Properties::WRITES_MEMORY,
            ResourceOperation::Atomic(_) => {
                Properties::READS_MEMORY.with(Properties::WRITES_MEMORY).with(Properties::SOURCE_OF_DIVERGENCE)
            }
            _ => Properties::READS_MEMORY,
        }
    }

    /// The signature's result and its leading data parameters.
    fn signature_start(self) -> &'static str {
        match self {
            ResourceOperation::Store => "void(any0 ",
            ResourceOperation::Atomic(ResourceAtomic::CmpSwap) => "any0(any0 any0 ",
            ResourceOperation::Atomic(_) => "any0(any0 ",
            _ => "any0(",
        }
    }
}

/// `llvm.amdgcn.image.*`. Arguments: data, dmask (not for atomics), offset, bias, depth to compare, gradients,
/// coordinates, level or clamp, resource, sampler and unorm, texfailctrl, cache policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ImageIntrinsic {
    pub operation: ResourceOperation,
    pub dimension: ImageDimension,
    pub level: Option<ImageLevel>,
    /// Whether the name has `.c`, for a comparison with a depth.
    pub compare: bool,
    /// Whether the name has `.cl`, for a clamp on the level of detail.
    pub clamp: bool,
    /// Whether the name has `.o`, for an offset to the coordinates.
    pub offset: bool,
}

impl ImageIntrinsic {
    pub(super) fn parse(name: &str) -> Option<ImageIntrinsic> {
        let mut parts = name.split('.').peekable();
        let operation = ResourceOperation::parse(&mut parts)?;
        let compare = parts.next_if_eq(&"c").is_some();
        let level = ImageLevel::from_keyword(parts.peek()?);
        if level.is_some() {
            parts.next();
        }
        let clamp = parts.next_if_eq(&"cl").is_some();
        let offset = parts.next_if_eq(&"o").is_some();
        let dimension = ImageDimension::from_keyword(parts.next()?)?;
        let has_options = compare || clamp || offset;
        let valid = match operation {
            ResourceOperation::Sample | ResourceOperation::Gather4 => level != Some(ImageLevel::Mip),
            ResourceOperation::Load | ResourceOperation::Store => {
                !has_options && matches!(level, None | Some(ImageLevel::Mip))
            }
            _ => !has_options && level.is_none(),
        };
        (valid && parts.next().is_none()).then_some(ImageIntrinsic {
            operation,
            dimension,
            level,
            compare,
            clamp,
            offset,
        })
    }

    /// The middle of the intrinsic's name, such as `sample.c.lz`. With `_` for `.` it is the instruction's name.
    pub fn operation_name(self) -> String {
        let options = [
            self.compare.then_some("c"),
            self.level.map(ImageLevel::keyword),
            self.clamp.then_some("cl"),
            self.offset.then_some("o"),
        ];
        options.into_iter().flatten().fold(self.operation.name(), |name, option| name + "." + option)
    }

    pub(super) fn name(self) -> String {
        format!("llvm.amdgcn.image.{}.{}", self.operation_name(), self.dimension.keyword())
    }

    pub(super) fn signature(self) -> String {
        let mut text = self.operation.signature_start().to_string();
        let mut add = |parameter: &str, count: usize| text += &format!("{parameter} ").repeat(count);
        let has_bias = self.level == Some(ImageLevel::Bias);
        let has_gradients = matches!(self.level, Some(ImageLevel::Derivatives | ImageLevel::CoarseDerivatives));
        add("#i32", usize::from(!matches!(self.operation, ResourceOperation::Atomic(_))));
        add("i32", self.offset.into());
        add("float1", has_bias.into());
        add("f32", self.compare.into());
        add("float1", if has_gradients { self.dimension.gradients() } else { 0 });
        let has_level = self.clamp || matches!(self.level, Some(ImageLevel::Mip | ImageLevel::Lod));
        let addresses = match self.operation {
            ResourceOperation::GetResInfo => 1,
            _ => self.dimension.coordinates() + usize::from(has_level),
        };
        add(if self.operation.uses_sampler() { "float2" } else { "int2" }, addresses);
        add("any3", 1);
        add("any4 #i1", self.operation.uses_sampler().into());
        text + "#i32 #i32)"
    }
}

/// `llvm.amdgcn.{raw,struct}[.ptr][.atomic].[t]buffer.*`. Arguments: data, resource, index (if `indexed`), vector offset,
/// scalar offset, format (if `typed`), cache policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BufferIntrinsic {
    pub operation: ResourceOperation,
    /// Whether the name has `struct` rather than `raw`.
    pub indexed: bool,
    /// The resource is a `ptr addrspace(8)` rather than a `<4 x i32>`.
    pub pointer_resource: bool,
    /// Whether this is a load with `atomic` in its name, which may not be dropped, merged or moved.
    pub is_atomic_load: bool,
    /// Whether the name has `tbuffer` rather than `buffer`.
    pub typed: bool,
    /// Whether the name ends in `.format`.
    pub format: bool,
}

impl BufferIntrinsic {
    pub(super) fn parse(name: &str) -> Option<BufferIntrinsic> {
        let mut parts = name.split('.').peekable();
        let indexed = parts.next().filter(|part| ["raw", "struct"].contains(part))? == "struct";
        let pointer_resource = parts.next_if_eq(&"ptr").is_some();
        let is_atomic_load = parts.next_if_eq(&"atomic").is_some();
        let typed = parts.next().filter(|part| ["buffer", "tbuffer"].contains(part))? == "tbuffer";
        let operation = ResourceOperation::parse(&mut parts)?;
        let format = parts.next_if_eq(&"format").is_some();
        let valid = match operation {
            _ if is_atomic_load => operation == ResourceOperation::Load && !typed && !format,
            ResourceOperation::Load | ResourceOperation::Store => !(typed && format),
            ResourceOperation::Atomic(_) => !typed && !format,
            _ => false,
        };
        (valid && parts.next().is_none()).then_some(BufferIntrinsic {
            operation,
            indexed,
            pointer_resource,
            is_atomic_load,
            typed,
            format,
        })
    }

    pub(super) fn properties(self) -> Properties {
        let ordering = if self.is_atomic_load { Properties::WRITES_MEMORY } else { Properties::PURE };
        self.operation.properties().with(ordering)
    }

    pub(super) fn name(self) -> String {
        format!(
            "llvm.amdgcn.{}{}{}.{}.{}{}",
            if self.indexed { "struct" } else { "raw" },
            if self.pointer_resource { ".ptr" } else { "" },
            if self.is_atomic_load { ".atomic" } else { "" },
            if self.typed { "tbuffer" } else { "buffer" },
            self.operation.name(),
            if self.format { ".format" } else { "" },
        )
    }

    pub(super) fn signature(self) -> String {
        format!(
            "{}{} {}i32 i32 {}#i32)",
            self.operation.signature_start(),
            if self.pointer_resource { "p8" } else { "v4i32" },
            if self.indexed { "i32 " } else { "" },
            if self.typed { "#i32 " } else { "" },
        )
    }
}
