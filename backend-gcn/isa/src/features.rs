//! What a processor can do, beyond what its family implies.

/// Declares `Features`. The strings after a feature's name are the LLVM target features that stand for it.
macro_rules! features {
    ($($(#[doc = $doc:literal])* $name:ident $($attribute:literal)*,)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Bit { $($name,)* }

        bitflags::bitflags! {
            #[derive(Clone, Copy, Debug, PartialEq, Eq)]
            pub struct Features: u128 { $($(#[doc = $doc])* const $name = 1 << Bit::$name as u32;)* }
        }

        const LLVM_NAMES: &[(&str, Features)] = &[$($(($attribute, Features::$name),)*)*];
    };
}

features! {
    /// `v_fma_f32` runs at full rate.
    FAST_FMA_F32 "fast-fmaf",
    /// `v_mad_f32`, `v_mac_f32` and their variants.
    MAD_MAC_F32 "mad-mac-f32-insts",
    INSTRUCTIONS_16_BIT "16-bit-insts",
    PACKED_16_BIT "vop3p",
    /// 1/(2π) is an inline constant.
    INLINE_INVERSE_TWO_PI "inv-2pi-inline-imm",
    SDWA "sdwa",
    /// SDWA takes scalar sources, any compare destination and `omod`.
    SDWA_SCALAR "sdwa-scalar",
    /// `v_mac_f32` and `v_mac_f16` have an SDWA form.
    SDWA_MAC "sdwa-mav",
    DPP "dpp",
    /// The control `row_newbcast`, and with it DPP on 64-bit operands.
    DPP_64_BIT "dpp-64bit",
    /// DPP8, which reads any lane within each group of eight. With it come fetching from inactive lanes, and the
    /// controls `row_share` and `row_xmask` in place of those that cross rows.
    DPP8,
    /// DPP on compares and on the 64-bit encodings.
    DPP_E64,
    /// With DPP on a 64-bit encoding, the second source may be an SGPR.
    DPP_SCALAR_SOURCE,
    /// The 64-bit vector encodings take a literal.
    LITERAL_E64,
    /// The scalar and the 32-bit vector encodings take a literal of 64 bits.
    LITERAL_64_BIT,
    /// A 16-bit operand is either half of a VGPR. gfx12 has this too, but LLVM 22 does not use or read it there.
    TRUE_16_BIT,
    /// VOPD: two vector instructions can be issued as one, in wave32.
    DUAL_ISSUE,
    /// Both instructions of a VOPD pair may read the same VGPR through one port. gfx12 allows this, but LLVM 22 neither
    /// emits nor assembles it.
    DUAL_SHARED_SOURCE,
    /// VOPD3: a longer encoding of a pair, with more opcodes, three sources, `neg` and results of any parity.
    DUAL_ISSUE_E64,
    SCALAR_FLOAT,
    /// `v_add_u32` and `v_sub_u32` with no carry-out.
    ADD_WITHOUT_CARRY "add-no-carry-insts",
    /// `clamp` saturates integer results.
    INTEGER_CLAMP "int-clamp-insts",
    MAD_MIX "mad-mix-insts",
    FMA_MIX "fma-mix-insts",
    /// `v_fmac_f32` and `v_xnor_b32`.
    FMAC_XNOR "dl-insts",
    /// A tuning flag: `v_fma_f32` is shrunk to `v_fmac_f32` where its addend is in the result's register.
    PREFERS_FMAC,
    /// `v_sin_*` and `v_cos_*` take arguments of only a limited range.
    TRIG_REDUCED_RANGE,
    PACKED_FMAC_F16 "pk-fmac-f16-inst",
    PACKED_F32 "packed-fp32-ops",
    /// Packed f32 arithmetic reads only the first dword of a scalar source, for both halves.
    PACKED_F32_READS_ONE_SGPR,
    /// `v_min_*` and `v_max_*` flush denormals if the float mode says so. Without this they always keep them.
    MIN_MAX_DENORMAL_MODES,
    /// In the 32-bit vector encodings, the top bit of a 16-bit operand's number picks a half of the VGPR. Such an
    /// operand can therefore name only the first 128 VGPRs.
    HALF_SELECT_IN_VGPR_NUMBER,
    /// Signed dot products of four bytes or eight nibbles.
    DOT_SIGNED "dot1-insts",
    /// Unsigned dot products of four bytes or eight nibbles.
    DOT_UNSIGNED "dot7-insts",
    DOT2_16_BIT "dot2-insts",
    DOT2_F16 "dot10-insts",
    DOT2_BF16 "dot12-insts" "dot13-insts",
    /// The dot products whose names have a `C` accumulate in their destination.
    DOT8C_I4 "dot3-insts",
    DOT2C_I16 "dot4-insts",
    DOT2C_F16 "dot5-insts",
    DOT4C_I8 "dot6-insts",
    /// Conversions and matrix instructions for the 8-bit floats.
    FP8 "fp8-insts" "fp8-conversion-insts",
    /// The 8-bit floats are the Open Compute Project's, with a negative zero, not those of gfx942.
    FP8_IS_OCP,
    /// `clamp` makes the conversions of fp8 use E5M3, which has no sign.
    FP8_E5M3,
    /// Conversions to bf16 and to packed f16, some with stochastic rounding.
    BF16_CONVERSIONS "bf16-cvt-insts" "cvt-pk-f16-f32-inst" "f32-to-f16bf16-cvt-sr-insts",
    /// `v_cvt_scalef32_*`
    SCALED_CONVERSIONS "fp8-cvt-scale-insts" "bf8-cvt-scale-insts" "fp4-cvt-scale-insts" "fp6bf6-cvt-scale-insts"
        "f16bf16-to-fp6bf6-cvt-scale-insts",
    BITOP3 "bitop3-insts",
    PERMLANE_SWAP "permlane16-swap" "permlane32-swap",
    MINIMUM3 "minimum3-maximum3-f32" "minimum3-maximum3-pkf16",
    PRNG "prng-inst",
    /// `v_ashr_pk_i8_i32` and `v_ashr_pk_u8_i32`.
    SHIFT_AND_PACK "ashr-pk-insts",

    /// `v_wmma_*`
    WMMA,
    /// A WMMA result of 16-bit elements has two in each dword. Without this, `op_sel` picks the half that is used.
    WMMA_PACKED_RESULTS,
    /// The matrix instructions of gfx908. Those that came later follow from the family.
    MFMA "mai-insts",
    MFMA_XF32 "xf32-insts",
    /// The matrix instructions that CDNA 4 adds: shapes of twice the depth, and scaled floats of 8, 6 and 4 bits.
    MFMA_CDNA4 "gfx950-insts",
    AGPRS "mai-insts",
    /// AGPRs follow the VGPRs in one file. Matrix instructions accumulate in either, and memory moves either.
    UNIFIED_REGISTER_FILE,
    /// A wave may have 1,024 VGPRs. `s_set_vgpr_msb` supplies the two high bits of their numbers.
    HIGH_VGPRS,
    /// A tuple of vector registers starts at an even one.
    ALIGNED_TUPLES,
    /// A 64-bit shift may misread its count from the last register that the wave has.
    SHIFT_64_BUG,
    /// A kernel must always ask for 96 SGPRs, the reserved ones included.
    SGPR_INIT_BUG "sgpr-init-bug",
    /// In wave32, a kernel must ask for enough user SGPRs to make 16 with the system's.
    USER_SGPR_INIT_BUG,
    /// `v_mad_u64_u32` and `v_mad_i64_i32` may not write over a source.
    MAD_64_OVERLAP_BUG,
    /// `v_frexp_*` gives wrong results for infinities.
    FREXP_INFINITY_BUG,
    /// The flag that `v_div_scale_f64` writes is unusable.
    DIV_SCALE_FLAG_BUG,
    /// `s_trap 2` may do nothing.
    IGNORED_TRAP_BUG,
    /// A branch over exactly 63 dwords goes wrong.
    BRANCH_63_BUG,
    /// FLAT ignores its offset for global memory.
    FLAT_OFFSET_BUG,
    /// In WGP mode, several dwords of LDS must be aligned to their whole size.
    MISALIGNED_LDS_BUG,
    /// When SCRATCH adds a vector and a scalar address, it loses a carry out of their low two bits.
    SCRATCH_CARRY_BUG,
    /// A buffer's range check is not reliable where the instruction has a scalar offset.
    SCALAR_OFFSET_RANGE_BUG,
    /// Packed f32 arithmetic may get its low result wrong when `op_sel` takes the first source's low half and the
    /// second's high half (ROCm/rocMLIR pull request 2459). LLVM 22 does not know of this.
    PACKED_OP_SEL_BUG,
    /// A gather of 16-bit channels is skipped unless the wave has a whole VGPR for each channel.
    GATHER_D16_BUG,
    /// An image store of 16-bit channels is skipped unless the wave has a whole VGPR for each channel.
    STORE_D16_BUG,

    /// MUBUF takes a 64-bit address.
    ADDR64,
    FLAT "flat-address-space",
    /// The GLOBAL and SCRATCH formats, and offsets on FLAT.
    FLAT_SEGMENTS,
    /// SCRATCH takes a vector and a scalar address at once, or neither.
    SCRATCH_ANY_ADDRESS,
    /// FLAT takes a scalar base, and memory instructions take `scale_offset` and `nv`. Beside a scalar base, a vector
    /// offset is signed.
    SCALED_ADDRESSES,
    /// A flat address of scratch is `src_flat_scratch_base` plus the offset, with the lane's number from bit 52 on.
    GLOBAL_SCRATCH,
    /// A buffer resource has a base of 57 bits and a size of 45 bits.
    WIDE_BUFFER_RESOURCES,
    /// SCRATCH may have no address but its offset.
    SCRATCH_NO_ADDRESS,
    /// The aperture registers, such as `src_shared_base`, can be read as operands.
    APERTURE_REGISTERS "aperture-regs",
    /// `flat_scratch` holds an address, not a size and an offset.
    FLAT_SCRATCH_IS_POINTER,
    /// `flat_scratch` is no operand but a pair of hardware registers, which `s_setreg_b32` writes.
    FLAT_SCRATCH_IS_HWREG,
    /// The hardware sets `flat_scratch` up, and there is no scratch buffer resource.
    ARCHITECTED_FLAT_SCRATCH "architected-flat-scratch",
    /// LDS instructions check their address against `m0`.
    LDS_NEEDS_M0,
    /// An LDS instruction whose base address is negative goes wrong, even if its offset brings the sum into range.
    NEGATIVE_LDS_BASE_BUG,
    /// The scratch buffer resource checks the range of a lane's address before the instruction's offset is added.
    SCRATCH_RANGE_CHECK,
    /// A flat access that reaches scratch may span several dwords.
    MULTI_DWORD_FLAT_SCRATCH,
    /// A buffer instruction's scalar offset must be a register, and cannot be an inline constant.
    RESTRICTED_SCALAR_OFFSET,
    /// Global memory takes any alignment, as HSA sets the hardware up.
    UNALIGNED_GLOBAL_ACCESS "unaligned-buffer-access",
    UNALIGNED_LDS_ACCESS "unaligned-ds-access",
    UNALIGNED_SCRATCH_ACCESS "unaligned-scratch-access",
    /// A 16-bit channel of an image or a formatted buffer takes a whole register.
    UNPACKED_D16 "unpacked-d16-vmem",
    /// Global and buffer atomics add f32 and packed f16.
    ATOMIC_FLOAT_ADD "atomic-fadd-no-rtn-insts",
    /// The atomics of `ATOMIC_FLOAT_ADD` can also return the old value.
    ATOMIC_FLOAT_ADD_RETURNS "atomic-fadd-rtn-insts",
    /// The f32 additions of global and buffer atomics keep denormals.
    ATOMIC_FLOAT_DENORMALS,
    BUFFER_ATOMIC_BF16 "atomic-buffer-pk-add-bf16-inst",
    /// Loads of 12 and 16 bytes straight into LDS.
    WIDE_LOADS_TO_LDS "gfx950-insts",
    LDS_TRANSPOSE "gfx950-insts",
    /// Vector memory has a third cache bit, `scc`.
    CACHE_BIT_SCC,
    /// Every atomic of agent scope works on fine-grained and remote memory, and adds denormals.
    FINE_GRAINED_ATOMICS "agent-scope-fine-grained-remote-memory-atomics",
    /// The hardware emulates, at system scope, the atomics that do not cross PCIe.
    SYSTEM_ATOMICS,
    /// A wave may come to `s_barrier` with memory instructions outstanding.
    BACK_OFF_BARRIER "back-off-barrier",
    /// The cache bits are `sc0`, `nt` and `sc1`, and name a scope.
    CACHE_SCOPES,
    /// One agent may have several L2 caches, so a release of its scope must write them back.
    SEVERAL_L2_CACHES,
    /// Memory instructions have a third cache bit, `dlc`.
    CACHE_BIT_DLC,
    /// `dlc` makes a load bypass the L1 cache. Without this, it keeps the data out of the last-level cache.
    DLC_BYPASSES_L1,
    /// The three cache bits are a temporal hint, and a field of its own names the scope.
    TEMPORAL_HINTS,
    /// LDS instructions can address the global data share.
    GDS "gds",
    /// The hardware repeats a `ds_gws_*` instruction that was refused. Without this, the code must retry it.
    GWS_AUTO_REPLAY,
    IMAGES "image-insts",
    /// Image gathers, and every variant of `image_sample` but the plain one.
    EXTENDED_IMAGES "extended-image-insts",

    /// `v0` holds all three work-item ids, in ten bits each.
    PACKED_WORK_ITEM_IDS "packed-tid",
    /// The work-group ids are in `ttmp9` and the halves of `ttmp7`, and take no SGPRs.
    WORK_GROUP_IDS_IN_TTMPS "architected-sgprs",
    /// Work-groups can be launched in clusters. `ttmp9` and `ttmp7` then hold the cluster's id, and `ttmp6` the rest.
    CLUSTERS,
    /// Kernel arguments can be preloaded into user SGPRs.
    KERNARG_PRELOAD "kernarg-preload",
    /// The waves of a work-group may be spread over compute units.
    THREAD_GROUP_SPLIT,
    /// `s_getpc_b64` extends the 48-bit program counter with zeros, not with its sign.
    GETPC_ZERO_EXTENDS,
    /// The cycle counter has 64 bits, in two hardware registers.
    SHADER_CYCLES_64_BIT,
    /// Waves have 32 lanes or 64, and two compute units work as one work-group processor or apart.
    WAVE_MODES,
    /// Image instructions intersect rays with boxes and triangles.
    RAYS,
    /// A wave must lower its priority while its exports go out, or they may deadlock.
    EXPORT_PRIORITY_BUG "required-export-priority",
    /// The target id may say `xnack+` or `xnack-`.
    XNACK "xnack-support",
    /// The target id may say `sramecc+` or `sramecc-`.
    SRAMECC "sramecc-support",
}

impl Features {
    /// The features that a name in LLVM's `-mattr` or `target-features` stands for, if the table has the name.
    pub fn from_llvm_name(name: &str) -> Option<Self> {
        LLVM_NAMES.iter().filter(|row| row.0 == name).map(|row| row.1).reduce(Self::union)
    }
}
