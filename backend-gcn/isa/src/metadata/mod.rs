//! A code object's metadata (versions 4 to 6), to and from MessagePack and to the YAML of `.amdgpu_metadata`.
//!
//! Each record lists its fields once, sorted by key as LLVM writes them. Unknown keys are skipped on reading.

mod fields;
mod pal;
mod yaml;

use std::fmt;

use crate::Target;
use crate::elf::CodeObjectVersion;
use fields::{Field, names, record};
pub use pal::{Node, PalMetadata};

record! {
    Metadata {
        "amdhsa.kernels" kernels: Vec<KernelMetadata>,
        /// The `printf` formats, each as `id:count:size...:format`.
        "amdhsa.printf" printf: Option<Vec<String>>,
        /// The triple and the target id. It is empty if the key is missing, as it is in AMD's hand-written kernels.
        "amdhsa.target" target: String = String::new(),
        "amdhsa.version" version: [u32; 2],
    }
}

record! {
    KernelMetadata {
        /// This is present only on processors that have AGPRs.
        ".agpr_count" agpr_count: Option<u32>,
        ".args" arguments: Vec<Argument> = Vec::new(),
        /// Version 6 adds this.
        ".cluster_dims" cluster_dimensions: Option<[u32; 3]>,
        ".device_enqueue_symbol" device_enqueue_symbol: Option<String>,
        ".group_segment_fixed_size" group_segment_fixed_size: u32,
        ".kernarg_segment_align" kernarg_segment_align: u32,
        ".kernarg_segment_size" kernarg_segment_size: u32,
        /// `init` or `fini`; absent for an ordinary kernel.
        ".kind" kind: Option<String>,
        ".language" language: Option<String>,
        ".language_version" language_version: Option<[u32; 2]>,
        ".max_flat_workgroup_size" max_flat_workgroup_size: u32,
        ".max_num_workgroups_x" max_workgroups_x: Option<u32>,
        ".max_num_workgroups_y" max_workgroups_y: Option<u32>,
        ".max_num_workgroups_z" max_workgroups_z: Option<u32>,
        ".name" name: String,
        ".private_segment_fixed_size" private_segment_fixed_size: u32,
        ".reqd_workgroup_size" required_workgroup_size: Option<[u32; 3]>,
        ".sgpr_count" sgpr_count: u32,
        ".sgpr_spill_count" sgpr_spill_count: u32 = 0,
        /// The descriptor's symbol: the name and `.kd`.
        ".symbol" symbol: String,
        /// This is 1 if the work-group size must divide the grid. Version 5 adds it.
        ".uniform_work_group_size" uniform_work_group_size: Option<u32>,
        /// Version 5 adds this.
        ".uses_dynamic_stack" uses_dynamic_stack: Option<bool>,
        ".vec_type_hint" vec_type_hint: Option<String>,
        ".vgpr_count" vgpr_count: u32,
        ".vgpr_spill_count" vgpr_spill_count: u32 = 0,
        ".wavefront_size" wavefront_size: u32,
        /// From gfx10 on, this is 1 in WGP mode and 0 in CU mode. Version 5 adds it.
        ".workgroup_processor_mode" workgroup_processor_mode: Option<u32>,
        ".workgroup_size_hint" workgroup_size_hint: Option<[u32; 3]>,
    }
}

record! {
    Argument {
        ".access" access: Option<Access>,
        ".actual_access" actual_access: Option<Access>,
        ".address_space" address_space: Option<AddressSpace>,
        ".is_const" is_const: Option<bool>,
        ".is_pipe" is_pipe: Option<bool>,
        ".is_restrict" is_restrict: Option<bool>,
        ".is_volatile" is_volatile: Option<bool>,
        ".name" name: Option<String>,
        ".offset" offset: u32,
        ".pointee_align" pointee_align: Option<u32>,
        ".size" size: u32,
        ".type_name" type_name: Option<String>,
        ".value_kind" value_kind: ValueKind,
    }
}

names! {
    Access { ReadWrite "read_write", ReadOnly "read_only", WriteOnly "write_only", }
}

names! {
    AddressSpace {
        Global "global", Constant "constant", Local "local", Private "private", Generic "generic", Region "region",
    }
}

names! {
    ValueKind {
        ByValue "by_value", GlobalBuffer "global_buffer", DynamicSharedPointer "dynamic_shared_pointer",
        Sampler "sampler", Image "image", Pipe "pipe", Queue "queue",
        HiddenBlockCountX "hidden_block_count_x", HiddenBlockCountY "hidden_block_count_y",
        HiddenBlockCountZ "hidden_block_count_z",
        HiddenGroupSizeX "hidden_group_size_x", HiddenGroupSizeY "hidden_group_size_y",
        HiddenGroupSizeZ "hidden_group_size_z",
        HiddenRemainderX "hidden_remainder_x", HiddenRemainderY "hidden_remainder_y",
        HiddenRemainderZ "hidden_remainder_z",
        HiddenGlobalOffsetX "hidden_global_offset_x", HiddenGlobalOffsetY "hidden_global_offset_y",
        HiddenGlobalOffsetZ "hidden_global_offset_z",
        HiddenGridDims "hidden_grid_dims", HiddenNone "hidden_none", HiddenPrintfBuffer "hidden_printf_buffer",
        HiddenHostcallBuffer "hidden_hostcall_buffer", HiddenMultigridSyncArg "hidden_multigrid_sync_arg",
        HiddenHeapV1 "hidden_heap_v1", HiddenDefaultQueue "hidden_default_queue",
        HiddenCompletionAction "hidden_completion_action", HiddenDynamicLdsSize "hidden_dynamic_lds_size",
        HiddenPrivateBase "hidden_private_base", HiddenSharedBase "hidden_shared_base",
        HiddenQueuePtr "hidden_queue_ptr",
    }
}

impl ValueKind {
    pub fn is_hidden(self) -> bool {
        self.name().starts_with("hidden_")
    }
}

/// One of the arguments that the runtime adds after the explicit ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HiddenArgument {
    pub kind: ValueKind,
    /// The offset in bytes from the implicit argument pointer.
    pub offset: u32,
    pub size: u32,
}

const fn hidden(kind: ValueKind, offset: u32, size: u32) -> HiddenArgument {
    HiddenArgument { kind, offset, size }
}

#[rustfmt::skip]
const HIDDEN_ARGUMENTS_V4: &[HiddenArgument] = {
    use ValueKind::*;
    &[
        hidden(HiddenGlobalOffsetX, 0, 8), hidden(HiddenGlobalOffsetY, 8, 8), hidden(HiddenGlobalOffsetZ, 16, 8),
        hidden(HiddenPrintfBuffer, 24, 8), hidden(HiddenHostcallBuffer, 24, 8), hidden(HiddenDefaultQueue, 32, 8),
        hidden(HiddenCompletionAction, 40, 8), hidden(HiddenMultigridSyncArg, 48, 8),
    ]
};

#[rustfmt::skip]
const HIDDEN_ARGUMENTS_V5: &[HiddenArgument] = {
    use ValueKind::*;
    &[
        hidden(HiddenBlockCountX, 0, 4), hidden(HiddenBlockCountY, 4, 4), hidden(HiddenBlockCountZ, 8, 4),
        hidden(HiddenGroupSizeX, 12, 2), hidden(HiddenGroupSizeY, 14, 2), hidden(HiddenGroupSizeZ, 16, 2),
        hidden(HiddenRemainderX, 18, 2), hidden(HiddenRemainderY, 20, 2), hidden(HiddenRemainderZ, 22, 2),
        hidden(HiddenGlobalOffsetX, 40, 8), hidden(HiddenGlobalOffsetY, 48, 8), hidden(HiddenGlobalOffsetZ, 56, 8),
        hidden(HiddenGridDims, 64, 2), hidden(HiddenPrintfBuffer, 72, 8), hidden(HiddenHostcallBuffer, 80, 8),
        hidden(HiddenMultigridSyncArg, 88, 8), hidden(HiddenHeapV1, 96, 8), hidden(HiddenDefaultQueue, 104, 8),
        hidden(HiddenCompletionAction, 112, 8), hidden(HiddenDynamicLdsSize, 120, 4),
        hidden(HiddenPrivateBase, 192, 4), hidden(HiddenSharedBase, 196, 4), hidden(HiddenQueuePtr, 200, 8),
    ]
};

impl CodeObjectVersion {
    /// Where each hidden argument lies. In version 4 `printf` and hostcall share a slot, and one that is not needed
    /// is listed in the metadata as `hidden_none`; later versions leave it out.
    pub fn hidden_arguments(self) -> &'static [HiddenArgument] {
        if self == Self::V4 { HIDDEN_ARGUMENTS_V4 } else { HIDDEN_ARGUMENTS_V5 }
    }

    /// The size of the block of hidden arguments, which is aligned to 8.
    pub fn hidden_argument_bytes(self) -> u32 {
        if self == Self::V4 { 56 } else { 256 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MetadataError(String);

impl fmt::Display for MetadataError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for MetadataError {}

impl Metadata {
    /// Makes metadata with no kernels.
    pub fn new(target: &Target, version: CodeObjectVersion) -> Self {
        Self { target: format!("amdgcn-amd-amdhsa--{target}"), version: version.metadata_version(), ..Self::default() }
    }

    pub fn to_message_pack(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        rmpv::encode::write_value_ref(&mut bytes, &self.to_value()).expect("a vector takes any number of bytes");
        bytes
    }

    pub fn from_message_pack(mut bytes: &[u8]) -> Result<Self, MetadataError> {
        const MAX_DEPTH: usize = 32;
        let value = rmpv::decode::read_value_with_max_depth(&mut bytes, MAX_DEPTH)
            .map_err(|error| MetadataError(format!("bad MessagePack: {error}")))?;
        Self::from_value(&value).map_err(MetadataError)
    }

    /// Writes the document from its `---` line to its `...` line.
    pub fn write_yaml(&self, out: &mut impl fmt::Write) -> fmt::Result {
        yaml::write_document(out, &self.to_value().to_owned(), yaml::Radix::Decimal)
    }
}
