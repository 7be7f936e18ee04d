//! The names that assembly text gives to the values of fields, on each family.

use crate::{CacheScope, Family, Flags, Opcode};

/// The id and name of each hardware register, with the first and the last family in `Family::ALL` that has it.
#[rustfmt::skip]
const HARDWARE_REGISTERS: &[(u16, &str, Family, Family)] = {
    use Family::*;
    &[
        (1, "MODE", Gfx6, Gfx11), (2, "STATUS", Gfx6, Gfx11), (3, "TRAPSTS", Gfx6, Gfx11), (4, "HW_ID", Gfx6, Gfx940),
        (5, "GPR_ALLOC", Gfx6, Gfx11), (6, "LDS_ALLOC", Gfx6, Gfx11), (7, "IB_STS", Gfx6, Gfx125),
        (15, "SH_MEM_BASES", Gfx9, Gfx11), (16, "TBA_LO", Gfx9, Gfx103), (17, "TBA_HI", Gfx9, Gfx103),
        (18, "TMA_LO", Gfx9, Gfx103), (19, "TMA_HI", Gfx9, Gfx103),

        (20, "XCC_ID", Gfx940, Gfx940), (21, "SQ_PERF_SNAPSHOT_DATA", Gfx940, Gfx940),
        (22, "SQ_PERF_SNAPSHOT_DATA1", Gfx940, Gfx940), (23, "SQ_PERF_SNAPSHOT_PC_LO", Gfx940, Gfx940),
        (24, "SQ_PERF_SNAPSHOT_PC_HI", Gfx940, Gfx940),

        (20, "FLAT_SCR_LO", Gfx10, Gfx11), (21, "FLAT_SCR_HI", Gfx10, Gfx11), (22, "XNACK_MASK", Gfx10, Gfx10),
        (23, "HW_ID1", Gfx10, Gfx11), (24, "HW_ID2", Gfx10, Gfx11), (25, "POPS_PACKER", Gfx10, Gfx103),
        (29, "SHADER_CYCLES", Gfx103, Gfx11), (18, "PERF_SNAPSHOT_PC_LO", Gfx11, Gfx11),
        (19, "PERF_SNAPSHOT_PC_HI", Gfx11, Gfx11), (27, "PERF_SNAPSHOT_DATA", Gfx11, Gfx11),

        (1, "WAVE_MODE", Gfx12, Gfx125), (2, "WAVE_STATUS", Gfx12, Gfx125), (4, "WAVE_STATE_PRIV", Gfx12, Gfx125),
        (5, "WAVE_GPR_ALLOC", Gfx12, Gfx125), (6, "WAVE_LDS_ALLOC", Gfx12, Gfx125),
        (10, "PERF_SNAPSHOT_DATA", Gfx12, Gfx125), (11, "PERF_SNAPSHOT_PC_LO", Gfx12, Gfx125),
        (12, "PERF_SNAPSHOT_PC_HI", Gfx12, Gfx125), (15, "PERF_SNAPSHOT_DATA1", Gfx12, Gfx125),
        (16, "PERF_SNAPSHOT_DATA2", Gfx12, Gfx125), (17, "WAVE_EXCP_FLAG_PRIV", Gfx12, Gfx125),
        (18, "WAVE_EXCP_FLAG_USER", Gfx12, Gfx125), (19, "WAVE_TRAP_CTRL", Gfx12, Gfx125),
        (20, "WAVE_SCRATCH_BASE_LO", Gfx12, Gfx125), (21, "WAVE_SCRATCH_BASE_HI", Gfx12, Gfx125),
        (23, "WAVE_HW_ID1", Gfx12, Gfx125), (24, "WAVE_HW_ID2", Gfx12, Gfx125), (26, "WAVE_SCHED_MODE", Gfx12, Gfx125),
        (29, "SHADER_CYCLES_LO", Gfx12, Gfx125), (30, "SHADER_CYCLES_HI", Gfx12, Gfx125),
        (31, "WAVE_DVGPR_ALLOC_LO", Gfx12, Gfx125), (32, "WAVE_DVGPR_ALLOC_HI", Gfx12, Gfx125),

        (28, "IB_STS2", Gfx125, Gfx125), (33, "XNACK_STATE_PRIV", Gfx125, Gfx125), (34, "XNACK_MASK", Gfx125, Gfx125),
    ]
};

fn is_among(family: Family, first: Family, last: Family) -> bool {
    (first as u8..=last as u8).contains(&(family as u8))
}

/// The name of a hardware register, without the prefix `HW_REG_`.
pub(crate) fn hardware_register(id: u16, family: Family) -> Option<&'static str> {
    HARDWARE_REGISTERS.iter().find(|row| row.0 == id && is_among(family, row.2, row.3)).map(|row| row.1)
}

/// The name and id of each message, with the first and the last family that has it.
const MESSAGES: &[(&str, u16, Family, Family)] = {
    use Family::*;
    &[
        ("MSG_INTERRUPT", 1, Gfx6, Gfx125),
        ("MSG_GS", 2, Gfx6, Gfx103),
        ("MSG_HS_TESSFACTOR", 2, Gfx11, Gfx125),
        ("MSG_GS_DONE", 3, Gfx6, Gfx103),
        ("MSG_DEALLOC_VGPRS", 3, Gfx11, Gfx125),
        ("MSG_SAVEWAVE", 4, Gfx6, Gfx103),
        ("MSG_STALL_WAVE_GEN", 5, Gfx6, Gfx11),
        ("MSG_HALT_WAVES", 6, Gfx6, Gfx11),
        ("MSG_ORDERED_PS_DONE", 7, Gfx6, Gfx103),
        ("MSG_EARLY_PRIM_DEALLOC", 8, Gfx6, Gfx103),
        ("MSG_GS_ALLOC_REQ", 9, Gfx6, Gfx125),
        ("MSG_GET_DOORBELL", 10, Gfx6, Gfx103),
        ("MSG_GET_DDID", 11, Gfx10, Gfx103),
        ("MSG_SYSMSG", 15, Gfx6, Gfx103),
        ("MSG_RTN_GET_DOORBELL", 128, Gfx11, Gfx125),
        ("MSG_RTN_GET_DDID", 129, Gfx11, Gfx125),
        ("MSG_RTN_GET_TMA", 130, Gfx11, Gfx125),
        ("MSG_RTN_GET_REALTIME", 131, Gfx11, Gfx125),
        ("MSG_RTN_SAVE_WAVE", 132, Gfx11, Gfx125),
        ("MSG_RTN_GET_TBA", 133, Gfx11, Gfx125),
        ("MSG_RTN_GET_TBA_TO_PC", 134, Gfx11, Gfx125),
        ("MSG_RTN_GET_SE_AID_ID", 135, Gfx12, Gfx125),
        ("MSG_SAVEWAVE_HAS_TDM", 10, Gfx125, Gfx125),
        ("MSG_RTN_GET_CLUSTER_BARRIER_STATE", 136, Gfx125, Gfx125),
    ]
};

pub(crate) fn messages(family: Family) -> impl Iterator<Item = (&'static str, u16)> {
    MESSAGES.iter().filter(move |row| is_among(family, row.2, row.3)).map(|row| (row.0, row.1))
}

/// The fields of `s_waitcnt_depctr`, each with its shift and its greatest value, which does not wait.
pub(crate) fn dependency_counters(family: Family) -> &'static [(&'static str, u16, u16)] {
    const COUNTERS: [(&str, u16, u16); 7] = [
        ("depctr_hold_cnt", 7, 1),
        ("depctr_sa_sdst", 0, 1),
        ("depctr_va_vdst", 12, 15),
        ("depctr_va_sdst", 9, 7),
        ("depctr_va_ssrc", 8, 1),
        ("depctr_va_vcc", 1, 1),
        ("depctr_vm_vsrc", 2, 7),
    ];
    // gfx10.1 lacks the first counter.
    &COUNTERS[usize::from(family == Family::Gfx10)..]
}

/// The immediate of an `s_waitcnt_depctr` that waits for nothing.
pub(crate) fn no_dependencies(family: Family) -> u16 {
    dependency_counters(family).iter().map(|&(_, shift, limit)| limit << shift).sum()
}

#[rustfmt::skip]
const DELAY_CAUSES: &[&str] = &[
    "NO_DEP", "VALU_DEP_1", "VALU_DEP_2", "VALU_DEP_3", "VALU_DEP_4", "TRANS32_DEP_1", "TRANS32_DEP_2", "TRANS32_DEP_3",
    "FMA_ACCUM_CYCLE_1", "SALU_CYCLE_1", "SALU_CYCLE_2", "SALU_CYCLE_3",
];

/// The fields of `s_delay_alu`, each with its shift, its mask and its values.
pub(crate) const DELAY_FIELDS: [(&str, u16, u16, &[&str]); 3] = [
    ("instid0", 0, 15, DELAY_CAUSES),
    ("instskip", 4, 7, &["SAME", "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4"]),
    ("instid1", 7, 15, DELAY_CAUSES),
];

pub(crate) const SCOPES: [&str; 4] = ["SCOPE_CU", "SCOPE_SE", "SCOPE_DEV", "SCOPE_SYS"];

/// The prefix of the names of an opcode's temporal hints, and the suffix of each. A hint whose suffix is empty does not
/// exist.
pub(crate) fn temporal_hints(opcode: Opcode, scope: CacheScope) -> (&'static str, [&'static str; 8]) {
    // Hint 3 has another name at system scope.
    let hint_3 = |default| if scope == CacheScope::System { "BYPASS" } else { default };
    if opcode.has(Flags::ATOMIC) {
        ("TH_ATOMIC_", ["RT", "RETURN", "NT", "NT_RETURN", "CASCADE_RT", "", "CASCADE_NT", ""])
    } else if opcode.has(Flags::STORE) {
        ("TH_STORE_", ["RT", "NT", "HT", hint_3("WB"), "NT_RT", "RT_NT", "NT_HT", "NT_WB"])
    } else {
        ("TH_LOAD_", ["RT", "NT", "HT", hint_3("LU"), "NT_RT", "RT_NT", "NT_HT", ""])
    }
}
