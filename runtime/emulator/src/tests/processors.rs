//! What differs between processors, in kernels written as assembly text.

use wavesmith_loader::FaultKind::*;

use super::*;

/// Leaves the buffer's address in s[12:13], its resource in s[12:15], and four times the lane's number in v63.
const PROLOGUE: &str =
    "s_load_dwordx2 s[12:13], s[0:1], 0 / s_mov_b32 s14, -1 / s_mov_b32 s15, 0xf000 / s_mov_b32 m0, -1 /
    v_mbcnt_lo_u32_b32_e64 v63, -1, 0 / v_mbcnt_hi_u32_b32_e64 v63, -1, v63 / v_lshlrev_b32 v63, 2, v63 / s_waitcnt 0";
const EPILOGUE: &str = "s_waitcnt 0 / s_nop 15 / s_nop 7 / buffer_store_dword v1, v63, s[12:15], 0 offen / s_endpgm";

fn run_with(
    id: &str,
    body: &str,
    work_group: &[u32],
    change: fn(&mut KernelDescriptor),
) -> Result<Vec<u32>, FaultKind> {
    run_on(&mut judging(EmulatorOptions::default()), id, body, work_group, change)
}

/// Runs one wave with 64 VGPRs and as many AGPRs, and gives each lane's v1. Instructions are separated by `/`.
fn run_on(
    device: &mut Emulator,
    id: &str,
    body: &str,
    work_group: &[u32],
    change: fn(&mut KernelDescriptor),
) -> Result<Vec<u32>, FaultKind> {
    let target: Target = id.parse().unwrap();
    let mut kernel = kernel(target);
    let total = target.processor.vector_registers(64, target.processor.agprs.min(64));
    let descriptor = &mut kernel.descriptor;
    descriptor.user_sgprs = UserSgprs::KERNARG_SEGMENT_PTR;
    descriptor.next_free_vgpr = total;
    descriptor.accum_offset = 64;
    change(descriptor);
    let trap = control(STrap, 2).encode(&target).unwrap().words()[0];
    let mut words = vec![trap; if descriptor.preload_length > 0 { 64 } else { 0 }];
    words.extend(text::assemble(&[PROLOGUE, body, EPILOGUE], target));
    let program = Program::load(device, CodeObject::from_words(kernel, &words)).unwrap();
    let mut bytes: Vec<u8> = (0..256).flat_map(u32::to_le_bytes).collect();
    let buffer = device.allocate("the buffer", &bytes, Protection::ReadWrite).unwrap();
    let launch = Launch { work_group: work_group.to_vec(), ..Launch::new(work_group) };
    match program.launch(device, None, &launch, &[KernelArgument::Buffer(buffer)]) {
        Ok(_) => device.read(buffer, &mut bytes).unwrap(),
        Err(Error::Fault(fault)) => return Err(fault.kind),
        Err(other) => panic!("{other}"),
    }
    Ok(bytes[..256].as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect())
}

fn lanes_of(id: &str, body: &str) -> Vec<u32> {
    run_with(id, body, &[64], |_| {}).unwrap_or_else(|kind| panic!("{kind:?} on {id} in {body}"))
}

fn verdict(id: &str, body: &str) -> Option<FaultKind> {
    run_with(id, body, &[64], |_| {}).err()
}

fn by_lane(value: impl Fn(u32) -> u32) -> Vec<u32> {
    (0..64).map(value).collect()
}

#[test]
fn single_results_are_as_the_manuals_say() {
    let cases: &[(&str, &str, u32)] = &[
        ("gfx600", "v_mov_b32 v2, 4 / v_lshl_b32 v1, 3, v2", 48),
        ("gfx600", "v_rsq_clamp_f32 v1, 0", f32::MAX.to_bits()),
        ("gfx701", "v_mov_b32 v2, 0x7fc00000 / v_min_legacy_f32 v1, 1.0, v2", 0x7fc0_0000),
        ("gfx803", "v_mov_b32 v3, 7 / s_mov_b32 m0, 2 / v_movrels_b32 v1, v1", 7),
        (
            "gfx803",
            "v_mov_b32 v1, 0x11110000 / v_mov_b32 v2, 2.0 / v_lshrrev_b32 v2, 16, v2 / v_mac_f16 v1, 2.0, v2",
            0x4400,
        ),
        ("gfx900", "v_mov_b32 v1, 0x11110000 / v_fma_f16 v1, 2.0, 2.0, 0", 0x1111_4400),
        ("gfx906", "v_mov_b32 v2, 0xff02ff03 / v_dot4_i32_i8 v1, v2, v2, 1", 16),
        ("gfx906", "v_mov_b32 v2, 0xff02ff03 / v_dot4_u32_u8 v1, v2, v2, -1 clamp", u32::MAX),
        ("gfx906", "v_mov_b32 v2, 0x40004200 / v_dot2_f32_f16 v1, v2, v2, 1.0 neg_hi:[1,0,0]", 6f32.to_bits()),
        ("gfx908", "v_mov_b32 v1, 1 / v_mov_b32 v2, 0xf0000072 / v_dot8c_i32_i4 v1, v2, v2", 55),
        (
            "gfx90a",
            "v_mov_b32 v2, 2.0 / v_mov_b32 v3, 4.0 / v_pk_mul_f32 v[0:1], v[2:3], 0.5 op_sel_hi:[1,0] neg_hi:[1,0]",
            (-2f32).to_bits(),
        ),
        ("gfx90a", "v_mov_b32 v2, 5 / v_mov_b32 v3, 6 / v_pk_mov_b32 v[0:1], v[2:3], v[2:3] op_sel:[1,0]", 5),
        ("gfx90a", "s_nop 1 / v_mov_b32_dpp v1, v63 row_newbcast:3 / v_and_b32 v1, 63, v1", 12),
        ("gfx942", "v_mov_b64 v[2:3], -1 / v_lshl_add_u64 v[0:1], v[2:3], 2, 4", 0),
        ("gfx942", "v_mov_b32 v1, 0x1234 / v_cvt_pk_fp8_f32 v1, 1.0, -2.0 op_sel:[0,0,1]", 0xc840_1234),
        ("gfx950", "v_mov_b32 v1, 0x1234 / v_cvt_pk_fp8_f32 v1, 1.0, -2.0 op_sel:[0,0,1]", 0xc038_1234),
        ("gfx942", "v_mov_b32 v2, 0x7f00 / v_cvt_f32_bf8_sdwa v1, v2 src0_sel:BYTE_1", 57344f32.to_bits()),
        ("gfx950", "v_mov_b32 v1, 0 / v_cvt_scalef32_pk_fp4_f32 v1, 4.0, -1.0, 0.5 op_sel:[0,0,1,0]", 0xc700),
        ("gfx950", "v_mov_b32 v2, 0x3f818000 / v_cvt_pk_bf16_f32 v1, v2, 2.0", 0x4000_3f82),
        ("gfx950", "v_mov_b32 v1, 0 / v_mov_b32 v2, 1000.0 / v_cvt_pk_fp8_f32 v1, v2, 0", 0x7f),
        (
            "gfx950",
            "s_setreg_imm32_b32 hwreg(1, 23, 1), 1 / v_mov_b32 v1, 0 / v_mov_b32 v2, 1000.0 / v_cvt_pk_fp8_f32 v1, v2, 0",
            0x7e,
        ),
        ("gfx950", "v_bitop3_b32 v1, 12, 10, 6 bitop3:0xe8", 14),
        ("gfx950", "v_mov_b32 v2, 0x7fc00000 / v_maximum3_f32 v1, 1.0, v2, 2.0", 0x7fc0_0000),
        ("gfx950", "v_mov_b32 v1, 0 / v_mov_b32 v2, 0x4000 / v_ashr_pk_i8_i32 v1, -8, v2, 1", 0x7ffc),
        (
            "gfx942",
            "v_mov_b32 v2, 0x40003c00 / ds_write_b32 v63, v2 / ds_pk_add_f16 v63, v2 / ds_read_b32 v1, v63",
            0x4400_4000,
        ),
    ];
    for &(id, body, expected) in cases {
        assert_eq!(lanes_of(id, body), [expected; 64], "{id}: {body}");
    }
}

#[test]
fn memory_is_reached_in_each_processor_s_way() {
    let through_addr64 =
        "v_mov_b32 v2, v63 / v_mov_b32 v3, 0 / buffer_load_dword v1, v[2:3], s[12:15], 0 addr64 offset:8";
    assert_eq!(lanes_of("gfx600", through_addr64), by_lane(|lane| lane + 2));
    let into_agpr = "global_load_dword a5, v63, s[12:13] offset:4 / s_waitcnt 0 / v_accvgpr_read_b32 v1, a5";
    assert_eq!(lanes_of("gfx90a", into_agpr), by_lane(|lane| lane + 1));
    let architected = "s_mov_b32 s4, 4 / v_mov_b32 v2, 4 / scratch_store_dword v2, v63, s4 / scratch_load_dword v1, off, off offset:8";
    assert_eq!(lanes_of("gfx942", architected), by_lane(|lane| 4 * lane));
    let half = "v_mov_b32 v1, -1 / global_load_short_d16 v1, v63, s[12:13]";
    assert_eq!(lanes_of("gfx906:sramecc-", half), by_lane(|lane| 0xffff_0000 | lane));
    assert_eq!(lanes_of("gfx906:sramecc+", half), by_lane(|lane| lane));
}

#[test]
fn waves_start_with_packed_ids_and_preloaded_arguments() {
    let ids = run_with("gfx90a", "v_mov_b32 v1, v0", &[4, 4, 4], |descriptor| descriptor.workitem_id = 2);
    assert_eq!(ids, Ok(by_lane(|lane| (lane % 4) | (lane / 4 % 4) << 10 | (lane / 16) << 20)));
    let preloaded = run_with("gfx942", "global_load_dword v1, v63, s[2:3] offset:4", &[64], |descriptor| {
        descriptor.preload_length = 2
    });
    assert_eq!(preloaded, Ok(by_lane(|lane| lane + 1)));
}

#[test]
fn lanes_swap_and_lds_transposes() {
    let swapped =
        lanes_of("gfx950", "v_mov_b32 v1, v63 / v_or_b32 v2, 1, v63 / s_nop 1 / v_permlane32_swap_b32 v1, v2");
    assert_eq!(swapped, by_lane(|lane| if lane < 32 { 4 * lane } else { 4 * (lane - 32) + 1 }));
    // LDS holds the halves 0, 0, 1, 0, 2, 0..., so a row of sixteen has eight of the numbers.
    let transposed = "s_mov_b32 m0, 0 / s_nop 0 / global_load_lds_dword v63, s[12:13] / global_load_lds_dword v63, s[12:13] offset:256 /
        s_waitcnt 0 / v_lshlrev_b32 v2, 1, v63 / ds_read_b64_tr_b16 v[0:1], v2";
    let third = |lane: u32| lane / 16 * 32 + 16 + lane % 16 / 2;
    assert_eq!(
        lanes_of("gfx950", transposed),
        by_lane(|lane| if lane % 2 == 0 { third(lane) | (third(lane) + 8) << 16 } else { 0 })
    );
}

#[test]
fn blocks_and_lanes_are_shared_as_the_modifiers_say() {
    // With one element in each, lane 4b + j of the second register is A[b][1] times B[b][j].
    let product = |modifiers: &str| {
        let body = format!(
            "v_lshrrev_b32 v4, 2, v63 / v_cvt_f32_u32 v4, v4 / s_nop 1 / v_mfma_f32_4x4x1_16b_f32 v[0:3], v4, v4, 1.0 {modifiers}"
        );
        lanes_of("gfx942", &body).into_iter().map(|bits| f32::from_bits(bits) as u32 - 1).collect::<Vec<_>>()
    };
    assert_eq!(product(""), by_lane(|lane| (lane / 4 * 4 + 1) * lane));
    assert_eq!(product("cbsz:2 abid:3"), by_lane(|lane| (lane / 16 * 16 + 13) * lane));
    assert_eq!(product("blgp:3"), by_lane(|lane| (lane / 4 * 4 + 1) * ((lane + 16) % 64)));
}

#[test]
fn a_sparse_matrix_takes_its_places_from_the_index() {
    // A is all ones, and each four of B are 1, 2, 4 and 8. The first set picks the 1 and the 2, the second the 2 and the 8.
    let sum = |modifiers: &str| {
        let body = format!("v_mov_b64 v[0:1], 0 / v_mov_b64 v[2:3], 0 / v_mov_b32 v4, 0x3c003c00 / v_mov_b32 v5, v4 /
            v_mov_b32 v6, 0x40003c00 / v_mov_b32 v7, 0x48004400 / v_mov_b64 v[8:9], v[6:7] / v_mov_b32 v10, 0xdd44 / s_nop 1 /
            v_smfmac_f32_16x16x32_f16 v[0:3], v[4:5], v[6:9], v10 {modifiers}");
        f32::from_bits(lanes_of("gfx942", &body)[5])
    };
    assert_eq!([sum(""), sum("abid:1"), sum("cbsz:1 abid:1")], [24.0, 80.0, 24.0]);
}

#[test]
fn each_hazard_needs_exactly_its_wait_states() {
    const SMALL: &str = "v_mfma_f32_16x16x16f16 a[0:3], v[2:3], v[4:5], a[4:7]";
    const DOUBLE: &str = "v_mfma_f64_16x16x4f64 a[0:7], v[2:3], v[4:5], 0";
    let cases = [
        ("gfx600", "v_readfirstlane_b32 s4, v63", "s_load_dword s5, s[12:13], s4", 4),
        ("gfx701", "v_readfirstlane_b32 s4, v63", "s_load_dword s5, s[12:13], s4", 0),
        ("gfx908", SMALL, "v_accvgpr_read_b32 v1, a1", 10),
        ("gfx908", SMALL, "v_accvgpr_write_b32 a1, 0", 7),
        ("gfx908", SMALL, "v_accvgpr_write_b32 a5, 0", 5),
        ("gfx908", "v_accvgpr_write_b32 a5, 0", SMALL, 1),
        ("gfx908", "v_accvgpr_read_b32 v2, a1", "ds_write_b32 v63, v2", 2),
        ("gfx908", "v_mov_b32 v2, 0 / v_accvgpr_write_b32 a1, 0", "ds_write_b32 v63, v2", 1),
        ("gfx90a", "v_mov_b32 v9, 0 / v_mfma_f64_4x4x4f64 a[0:1], v[2:3], v[4:5], 0", "ds_write_b32 v63, v9", 1),
        ("gfx90a", "v_mov_b32 v2, 0", SMALL, 2),
        ("gfx90a", SMALL, "v_accvgpr_read_b32 v1, a1", 11),
        ("gfx942", SMALL, "v_accvgpr_read_b32 v1, a1", 7),
        ("gfx950", SMALL, "ds_write_b32 v63, a1", 8),
        ("gfx942", SMALL, "v_accvgpr_write_b32 a5, 0", 3),
        ("gfx942", SMALL, "v_mfma_f32_16x16x16_f16 a[8:11], v[2:3], v[4:5], a[0:3]", 0),
        ("gfx942", SMALL, "v_mfma_f32_16x16x16_f16 a[8:11], v[2:3], v[4:5], a[2:5]", 5),
        ("gfx942", SMALL, "v_mfma_f32_16x16x16_f16 a[8:11], a[0:1], v[4:5], 0", 7),
        ("gfx90a", DOUBLE, "ds_write_b32 v63, a1", 18),
        ("gfx950", DOUBLE, "v_accvgpr_read_b32 v1, a1", 19),
        ("gfx90a", "v_dot4_i32_i8 v2, v3, v3, v2", "v_mov_b32 v1, v2", 3),
        ("gfx90a", "v_dot4_i32_i8 v2, v3, v3, v2", "v_dot4_i32_i8 v1, v3, v3, v2", 0),
        ("gfx90a", "v_exp_f32 v2, 0", "v_mov_b32 v1, v2", 0),
        ("gfx942", "v_exp_f32 v2, 0", "v_mov_b32 v1, v2", 1),
        ("gfx942", "v_mov_b32_sdwa v2, v63 dst_sel:WORD_1", "v_mov_b32 v1, v2", 1),
        ("gfx942", "v_cmp_eq_u32 vcc, 0, v63", "v_cndmask_b32 v1, 0, v63, vcc", 2),
        ("gfx942", "v_mov_b32 v2, 0", "v_readfirstlane_b32 s4, v2", 1),
        ("gfx942", "global_store_dwordx4 v63, v[4:7], s[12:13]", "v_mov_b32 v4, 0", 2),
        ("gfx950", "v_mov_b32 v2, 0", "v_permlane16_swap_b32 v1, v2", 2),
    ];
    for (id, first, second, needed) in cases {
        let with = |count: usize| verdict(id, &format!("s_nop 7 / {first} / {} {second}", "s_nop 0 /".repeat(count)));
        assert_eq!(with(needed), None, "{id}: {first}, then {second}");
        assert!(needed == 0 || with(needed - 1) == Some(MissingWaitState), "{id}: {first}, then {second}");
    }
}

#[test]
fn each_processor_s_own_rules_are_checked() {
    let cases = [
        ("gfx803", "s_mov_b32 m0, 128 / ds_write_b32 v63, v63", OutOfBounds, "gfx900"),
        ("gfx803", "ds_write_b32 v63, v63 offset:2", Misaligned, "gfx900"),
        ("gfx600", "buffer_load_dword v1, v63, s[12:15], 0 offen offset:2", Misaligned, "gfx701"),
        ("gfx600", "v_mov_b32 v2, -4 / ds_read_b32 v1, v2 offset:4", OutOfBounds, "gfx701"),
        ("gfx600", "buffer_store_dword v2, v63, s[12:15], 0 offen / v_mov_b32 v2, 0", MissingWait, "gfx701"),
        ("gfx701", "s_load_dword s4, s[12:13], 0 / s_mov_b64 vcc, 0 / s_cbranch_vccz 0", MissingWait, "gfx803"),
    ];
    for (strict, body, kind, lenient) in cases {
        assert_eq!([verdict(strict, body), verdict(lenient, body)], [Some(kind), None], "{body}");
    }
    for id in ["gfx908", "gfx942"] {
        let write = |number: u32| verdict(id, &format!("v_accvgpr_write_b32 a{number}, 0"));
        assert_eq!(
            [write(63), write(64), verdict(id, "v_mov_b32 v64, 0")],
            [None, Some(RegisterBeyondCount), Some(RegisterBeyondCount)]
        );
    }
    let after = |wait: &str| {
        verdict(
            "gfx90a",
            &format!(
                "s_mov_b32 m0, 0 / s_nop 0 / buffer_load_dword v63, s[12:15], 0 offen lds / {wait} / ds_read_b32 v1, v63"
            ),
        )
    };
    assert_eq!([after("s_waitcnt vmcnt(0)"), after("s_waitcnt vmcnt(1)")], [None, Some(MissingWait)]);
}

#[test]
fn the_index_mode_applies_to_agprs() {
    const SOURCE: i16 = 1;
    const RESULT: i16 = 8;
    let indexed = |mode: i16, instruction| {
        [op(SSetGprIdxOn, &[], &[int(2)]).with_immediate(mode as u16), instruction, control(SSetGprIdxOff, 0)]
    };
    let write = |number, value| op(VAccvgprWriteB32, &[Operand::agpr(number, 1)], &[int(value)]);
    let read = |number| op(VAccvgprReadB32, &[v(1)], &[Operand::agpr(number, 1)]);
    let stored = |body: &[Instruction]| {
        let body = [&[write(1, 10), write(3, 30)], body, &[store(v(1))]].concat();
        TestKernel { target: "gfx950", ..TestKernel::default() }.run(&body).unwrap()[0]
    };
    assert_eq!(stored(&indexed(SOURCE, read(1))), 30);
    assert_eq!(stored(&[&indexed(RESULT, write(1, 7))[..], &[read(3)]].concat()), 7);
}

#[test]
fn what_only_aiter_does_with_registers_and_m0_is_a_warning() {
    let run = |id, body, change| run_on(&mut Emulator::default(), id, body, &[64], change).map(|lanes| lanes[0]);
    let aliased = "v_mov_b32 v67, 7 / s_nop 4 / v_accvgpr_read_b32 v1, a3";
    assert_eq!([run("gfx942", aliased, |_| {}), run("gfx908", aliased, |_| {})], [Ok(7), Err(RegisterBeyondCount)]);
    assert_eq!(run("gfx942", "v_mov_b32 v128, 7", |_| {}), Err(RegisterBeyondCount));

    // The wave gets 40 SGPRs, of which LLVM would reserve six.
    let few_sgprs: fn(&mut KernelDescriptor) = |descriptor| descriptor.next_free_sgpr = 32;
    let sgprs = ["s_mov_b32 s37, 7 / v_mov_b32 v1, s37", "s_mov_b32 s38, 7 / v_mov_b32 v1, s38"];
    assert_eq!(sgprs.map(|body| run("gfx942", body, few_sgprs)), [Ok(7), Err(RegisterBeyondCount)]);

    let with_lds: fn(&mut KernelDescriptor) = |descriptor| descriptor.group_segment_fixed_size = 256;
    let to_lds = "v_mov_b32 v1, 7 / s_mov_b32 m0, 0 / buffer_load_dword v63, s[12:15], 0 offen lds";
    assert_eq!(["gfx942", "gfx90a"].map(|id| run(id, to_lds, with_lds)), [Ok(7), Err(MissingWaitState)]);
    assert_eq!(run_with("gfx942", to_lds, &[64], with_lds), Err(MissingWaitState));
}
