//! Instructions give what AMD's manuals say.

use super::*;

#[test]
fn single_results() {
    let resource = |rule: u32| format!("s_mov_b32 s22, 8 / s_mov_b32 s23, {}", rule << 28 | 0xfac | 20 << 12);
    let through = |rule, load: &str| format!("{} / {load}", resource(rule));
    let cases: &[(&str, &str, u32)] = &[
        ("gfx1030", "s_mov_b32 s102, 5 / s_mov_b32 s105, 6 / v_add_nc_u32 v1, s102, s105", 11),
        ("gfx1030", "s_mov_b64 null, -1 / s_mov_b64 s[2:3], null / v_add_co_u32 v1, null, s3, 7", 7),
        (
            "gfx1030",
            "s_mov_b32 vcc_hi, 9 / v_cmp_eq_u32 vcc_lo, -1, v0 / v_mov_b32 v1, vcc_hi / s_cbranch_vccz 1 / s_trap 2",
            9,
        ),
        ("gfx1030", "s_mov_b32 vcc_lo, 3 / v_cmpx_eq_u32 v0, v0 / v_mov_b32 v1, vcc_lo", 3),
        ("gfx1030", "s_and_saveexec_b32 s2, 6 / s_mov_b32 s3, exec_lo / s_mov_b32 exec_lo, s2 / v_mov_b32 v1, s3", 6),
        ("gfx1030", "v_mov_b32 v1, 0x11110000 / v_add_nc_u16 v1, 2, 3", 0x1111_0005),
        ("gfx1030", "v_xor3_b32 v1, 1, 3, 0x100", 0x102),
        ("gfx1030", "v_fma_legacy_f32 v1, 0, 0x7f800000, 2.0", 2f32.to_bits()),
        ("gfx1030", "v_sin_f32 v1, 0x447a1000", 1f32.to_bits()),
        ("gfx1030", "s_denorm_mode 0 / v_mul_f32 v1, 1, 1.0", 0),
        ("gfx1030", "v_mov_b32 v5, 7 / s_mov_b32 m0, 0x10003 / v_movrelsd_2_b32 v0, v2", 7),
        ("gfx1030", "s_mov_b32 s5, 7 / s_mov_b32 m0, 0x10003 / s_movrelsd_2_b32 s6, s2 / v_mov_b32 v1, s7", 7),
        (
            "gfx1030",
            "v_mov_b32 v2, 0 / global_atomic_csub v63, v63, s[20:21] / global_load_dword v1, v63, s[20:21] glc",
            0,
        ),
        ("gfx1030", &through(3, "buffer_load_dword v1, off, s[20:23], 0 offset:4"), 1),
        ("gfx1030", &through(3, "buffer_load_dword v1, off, s[20:23], 0 offset:8"), 0),
        ("gfx1030", &through(2, "buffer_load_dword v1, off, s[20:23], 0 offset:200"), 50),
        ("gfx1100", &through(0, "buffer_load_b32 v1, off, s[20:23], 0 offset:4"), 0),
        ("gfx1100", &through(1, "buffer_load_format_x v1, off, s[20:23], 0 offset:200"), 50),
        ("gfx1100", "v_mov_b32 v1, 0x22221111 / v_add_nc_u16 v1.h, v1.l, v1.h", 0x3333_1111),
        ("gfx1100", "v_mov_b32 v1, 0x40003c00 / v_fmac_f16 v1.h, v1.h, v1.h", 0x4600_3c00),
        ("gfx1100", "v_mov_b32 v1, 0x22221111 / v_swap_b16 v1.h, v1.l", 0x1111_2222),
        ("gfx1100", "v_mov_b32 v1, 0x80000 / v_alignbit_b32 v1, 0, 0x1200, v1.h", 0x12),
        ("gfx1100", "v_mov_b32 v1, 0 / s_mov_b32 s2, -1 / v_cndmask_b16 v1.l, 0, -v1.h, s2", 0x8000),
        (
            "gfx1100",
            "v_mov_b32 v1, 3 / v_mov_b32 v2, 4 / v_dual_mov_b32 v1, v2 :: v_dual_mov_b32 v2, v1 / v_lshl_or_b32 v1, v1, 4, v2",
            0x43,
        ),
        ("gfx1100", "v_maxmin_i32 v1, -5, 2, 9", 2),
        ("gfx1100", "v_minmax_f32 v1, 4.0, 1.0, 2.0", 2f32.to_bits()),
        ("gfx1100", "v_dot4_i32_iu8 v1, -1, -1, 0 neg_lo:[1,0,0]", -1020i32 as u32),
        ("gfx1100", "v_mov_b32 v1, 0x3c000000 / v_dot2_f16_f16 v1.l, 0x40004000, 0x40004000, v1.h", 0x3c00_4880),
        ("gfx1100", "v_cvt_pk_i16_f32 v1, -2.0, 0x4f000000", 0x7fff_fffe),
        (
            "gfx1100",
            "v_mov_b32 v2, 5 / v_mov_b32 v3, 8 / ds_store_b32 v63, v2 / ds_cmpstore_b32 v63, v3, v2 / ds_load_b32 v1, v63",
            8,
        ),
        ("gfx1100", "s_pack_hl_b32_b16 s2, 0x12340000, 5 / v_mov_b32 v1, s2", 0x5_1234),
        (
            "gfx1100",
            "s_mov_b32 s2, 4 / v_mov_b32 v2, 6 / scratch_store_b32 off, v2, s2 offset:4 / scratch_load_b32 v1, off, off offset:8",
            6,
        ),
        (
            "gfx1151",
            "s_mov_b32 s2, 1.0 / s_mov_b32 exec_lo, 0 / s_fmac_f32 s2, 2.0, 4.0 / s_mov_b32 exec_lo, -1 / v_mov_b32 v1, s2",
            9f32.to_bits(),
        ),
        ("gfx1151", "s_cvt_hi_f32_f16 s2, 0x40003c00 / s_cvt_f16_f32 s2, s2 / v_mov_b32 v1, s2", 0x4000),
        (
            "gfx1151",
            "s_cmp_nge_f32 0x7fc00000, 1.0 / s_cselect_b32 s2, 1, 0 / s_cmp_lt_f16 0xbc00, 0 / s_addc_u32 s2, s2, s2 / v_mov_b32 v1, s2",
            3,
        ),
        ("gfx1201", "v_s_rcp_f32 s2, 4.0 / v_mov_b32 v1, s2", 0.25f32.to_bits()),
        ("gfx1201", "v_max_num_f32 v1, 0x7f800001, 2.0", 2f32.to_bits()),
        ("gfx1100", "v_max_f32 v1, 0x7f800001, 2.0", 0x7fc0_0001),
        ("gfx1201", "v_mov_b32 v1, 0x7f800001 / v_max_num_f32 v1, v1, v1", 0x7fc0_0001),
        ("gfx1201", "v_maximum_f32 v1, 2.0, 0x7fc00002", 0x7fc0_0002),
        ("gfx1201", "v_add_f32 v1, 0x7fc00000, 0 clamp", 0),
        (
            "gfx1201",
            "s_mul_u64 s[2:3], -1, 3 / s_add_nc_u64 s[2:3], s[2:3], 4 / s_or_b32 s2, s2, s3 / v_mov_b32 v1, s2",
            1,
        ),
        (
            "gfx1201",
            "s_load_i8 s2, s[20:21], 1016 / s_load_u8 s3, s[20:21], 2049 / s_wait_kmcnt 0 / v_mul_lo_u32 v1, s2, s3",
            -4i32 as u32,
        ),
        ("gfx1201", "v_mov_b32 v2, 0x3800 / v_cvt_f32_fp8_e64 v1, v2 byte_sel:1", 1f32.to_bits()),
        ("gfx1201", "v_mov_b32 v2, 0x4038 / v_dot4_f32_fp8_fp8 v1, v2, v2, 1.0", 6f32.to_bits()),
        (
            "gfx1201",
            "v_mov_b32 v2, 5 / v_mov_b32 v3, 8 / ds_store_b32 v63, v2 / ds_cond_sub_u32 v63, v3 / ds_load_b32 v1, v63",
            5,
        ),
        ("gfx1201", "s_barrier_signal_isfirst -1 / s_barrier_wait -1 / s_cselect_b32 s2, 7, 8 / v_mov_b32 v1, s2", 7),
    ];
    for &(id, body, expected) in cases {
        let lanes = lanes_of(id, body);
        assert_eq!(lanes, vec![expected; lanes.len()], "{body}");
    }
}

#[test]
fn lanes_move() {
    const ODD_LANES: &str = "v_mov_b32 v1, 99 / s_mov_b32 exec_lo, 0xaaaaaaaa";
    let among_odd = |middle: &str| format!("{ODD_LANES} / {middle} / s_mov_b32 exec_lo, -1");
    let reversal = "s_mov_b32 s2, 0x89abcdef / s_mov_b32 s3, 0x01234567";
    let bpermute = "v_xor_b32 v2, 0x84, v63 / ds_bpermute_b32 v1, v2, v0";
    type OfLane = fn(u32) -> u32;
    let cases: &[(&str, &str, OfLane)] = &[
        ("gfx1030", "v_mov_b32_dpp v1, v0 row_xmask:5", |lane| lane ^ 5),
        ("gfx1030", "v_mov_b32_dpp v1, v0 row_share:3", |lane| lane & 16 | 3),
        ("gfx1030", "v_mov_b32_dpp v1, v0 dpp8:[7,6,5,4,3,2,1,0]", |lane| lane ^ 7),
        ("gfx1030", &among_odd("v_mov_b32_dpp v1, v0 row_xmask:1"), |_| 99),
        ("gfx1030", &among_odd("v_mov_b32_dpp v1, v0 row_xmask:1 fi:1"), |lane| [99, lane & !1][lane as usize % 2]),
        ("gfx1030", &among_odd("v_mov_b32_dpp v1, v0 dpp8:[0,0,0,0,2,2,2,2]"), |lane| [99, 0][lane as usize % 2]),
        ("gfx1100", "v_add3_u32_e64_dpp v1, v0, v0, 1 row_xmask:1", |lane| (lane | 1) * 2),
        ("gfx1030", &format!("{reversal} / v_permlane16_b32 v1, v0, s2, s3"), |lane| lane ^ 15),
        ("gfx1030 wave64", &format!("{reversal} / v_permlanex16_b32 v1, v0, s2, s3"), |lane| lane ^ 31),
        ("gfx1030", &among_odd("v_permlane16_b32 v1, v0, 0, 0"), |_| 99),
        ("gfx1201", "v_add_nc_u32 v2, 1, v0 / v_permlanex16_var_b32 v1, v0, v2", |lane| !lane & 16 | (lane + 1) & 15),
        ("gfx1100 wave64", "v_permlane64_b32 v1, v0", |lane| lane ^ 32),
        ("gfx1100", "v_mov_b32 v1, 99 / v_permlane64_b32 v1, v0", |_| 99),
        ("gfx1100", "v_readlane_b32 s2, v0, 35 / v_mov_b32 v1, s2", |_| 3),
        ("gfx1100 wave64", bpermute, |lane| lane ^ 1),
        ("gfx1201 wave64", bpermute, |lane| lane ^ 33),
        ("gfx1030", "global_load_dword_addtid v1, s[20:21] offset:400", |lane| lane + 100),
    ];
    for &(id, body, expected) in cases {
        let lanes = lanes_of(id, body);
        assert_eq!(lanes, (0..lanes.len() as u32).map(expected).collect::<Vec<_>>(), "{body} on {id}");
    }
}

#[test]
fn a_wave_finds_its_work_group() {
    for (id, body) in [
        ("gfx1100", "v_mov_b32 v1, s17 / v_lshl_or_b32 v1, v1, 16, s16 / v_lshl_or_b32 v1, v1, 4, s15"),
        ("gfx1201", "v_lshl_or_b32 v1, ttmp7, 4, ttmp9"),
    ] {
        let mut rig = Rig::new(id);
        rig.kernel.descriptor.workgroup_id = [true; 3];
        rig.launch = Launch { work_group: vec![1], ..Launch::new(&[2, 3, 4]) };
        // On one thread the last group stores last.
        rig.device.model_timing();
        assert_eq!(rig.run(body).unwrap().0[0], 0x30_0021, "{id}");
    }
    let waves = Rig::new("gfx1201").with_work_group(96).run("v_bfe_u32 v1, ttmp8, 25, 5").unwrap().0;
    assert_eq!([waves[31], waves[32], waves[95]], [0, 1, 2]);
}

#[test]
fn gfx10_sets_its_scratch_up_in_a_hardware_register() {
    let rig = || {
        let mut rig = Rig::new("gfx1030").with_work_group(64);
        rig.kernel.descriptor.user_sgprs |= UserSgprs::FLAT_SCRATCH_INIT;
        rig.kernel.descriptor.unused_user_sgprs = 0;
        rig
    };
    let set_up = "s_add_u32 s2, s2, s5 / s_addc_u32 s3, s3, 0 / s_setreg_b32 hwreg(HW_REG_FLAT_SCR_LO), s2 /
        s_setreg_b32 hwreg(HW_REG_FLAT_SCR_HI), s3 / s_mov_b64 s[102:103], 0";
    let accesses = "scratch_store_dword off, v0, off offset:12 / scratch_load_dword v1, off, off offset:12";
    assert_eq!(rig().run(&format!("{set_up} / {accesses}")).unwrap().0, (0..64).collect::<Vec<_>>());
    assert_eq!(rig().verdict(accesses), Some(Poison));
}

#[test]
fn the_clocks_advance() {
    for (id, read) in [
        ("gfx1100", "s_getreg_b32 sN, hwreg(HW_REG_SHADER_CYCLES) / s_nop 0"),
        ("gfx1201", "s_getreg_b32 sN, hwreg(HW_REG_SHADER_CYCLES_LO) / s_nop 0"),
        ("gfx1100", "s_sendmsg_rtn_b32 sN, sendmsg(MSG_RTN_GET_REALTIME) / s_waitcnt lgkmcnt(0)"),
    ] {
        let [before, after] = ["s2", "s3"].map(|register| read.replace("sN", register));
        assert_eq!(lanes_of(id, &format!("{before} / s_nop 7 / {after} / v_sub_nc_u32 v1, s3, s2"))[0], 10, "{read}");
    }
}

#[test]
fn formats_have_the_numbers_that_llvm_gives_them() {
    use wavesmith_isa::Generation::{Gfx10, Gfx11};
    let number = |generation, pair| wavesmith_loader::unified_formats(generation).find(|row| row.1 == pair).unwrap().0;
    // 32_FLOAT, 8_8_8_8_UNORM and 32_32_32_32_FLOAT
    let numbers = |generation| [(4, 7), (10, 0), (14, 7)].map(|pair| number(generation, pair));
    assert_eq!([numbers(Gfx10), numbers(Gfx11)], [[22, 56, 77], [22, 42, 63]]);
}
