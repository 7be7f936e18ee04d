//! What gfx1250 adds: its addresses, its high VGPRs, its arithmetic and its checks.

use super::checks::assert_needs;
use super::*;
use crate::tests::arithmetic::sample;

const ID: &str = "gfx1250";

fn each_lane(value: impl Fn(u32) -> u32) -> Vec<u32> {
    (0..32).map(value).collect()
}

#[test]
fn an_offset_beside_a_scalar_base_is_signed_and_may_be_scaled() {
    let base = "s_add_nc_u64 s[2:3], s[20:21], 400 / v_subrev_nc_u32 v2, 50, v0";
    for load in ["global_load_b32", "flat_load_b32"] {
        let body = format!("{base} / {load} v1, v2, s[2:3] offset:8 scale_offset");
        assert_eq!(lanes_of(ID, &body), each_lane(|lane| lane + 52));
    }
    let scalar =
        "s_mov_b32 s2, 5 / s_load_b64 s[4:5], s[20:21], s2 offset:4 scale_offset / s_wait_kmcnt 0 / v_mov_b32 v1, s4";
    assert_eq!(lanes_of(ID, scalar), [11; 32]);
}

#[test]
fn a_flat_address_names_the_scratch_of_any_lane() {
    let body =
        "scratch_store_b32 off, v0, off offset:4 / v_xor_b32 v3, 1, v0 / v_lshlrev_b32 v3, 20, v3 / v_mov_b32 v2, 4 /
        v_add_nc_u64 v[2:3], src_flat_scratch_base_lo, v[2:3] / flat_load_b32 v1, v[2:3]";
    assert_eq!(lanes_of(ID, body), each_lane(|lane| lane ^ 1));
}

#[test]
fn high_bits_choose_among_1024_vgprs() {
    // The result goes to v513, comes back as a first source, and leaves v1 as it was.
    let body = "v_mov_b32 v1, 7 / s_set_vgpr_msb 0x80 / v_add_nc_u32 v1, 100, v0 / s_set_vgpr_msb 0x8002 /
        v_add_nc_u32 v1, v1, v1 / s_set_vgpr_msb 0x200";
    let mut rig = Rig::new(ID);
    rig.kernel.descriptor.next_free_vgpr = 528;
    assert_eq!(rig.run(body).unwrap().0, each_lane(|lane| lane + 107));
    assert_eq!(verdict(ID, body), Some(RegisterBeyondCount));
}

#[test]
fn wide_literals_and_long_pairs_compute() {
    let body =
        "v_mov_b64 v[2:3], 0x1fffffff0 / v_mov_b32 v4, v0 / v_mov_b32 v5, 0 / v_add_nc_u64 v[0:1], v[2:3], v[4:5]";
    assert_eq!(lanes_of(ID, body), each_lane(|lane| 1 + u32::from(lane >= 16)));
    // The second of the pair reads the old v3, which is half of the first one's result.
    let pair = "v_mov_b64 v[2:3], 1.0 / v_mov_b64 v[4:5], 2.0 /
        v_dual_add_f64 v[2:3], v[4:5], v[2:3] :: v_dual_bitop2_b32 v1, v3, v0 bitop3:0x14";
    assert_eq!(lanes_of(ID, pair), each_lane(|lane| 0x3ff0_0000 ^ lane));
}

#[test]
fn bf16_rounds_once() {
    // 1.0625 squared is a tie between two bf16, which the tiny addend breaks upwards in the low half.
    let body = "v_mov_b32 v2, 0x3f883f88 / v_mov_b32 v3, 0x00000080 / v_pk_fma_bf16 v1, v2, v2, v3";
    assert_eq!(lanes_of(ID, body), [0x3f90_3f91; 32]);
}

#[test]
fn a_transposing_load_gives_each_lane_a_column_of_its_tile() {
    // Each lane's row starts with its own number, so the first column of a tile holds the numbers of its eight lanes.
    let body = "v_lshlrev_b32 v2, 4, v0 / v_mov_b32 v4, v0 / v_mov_b32 v5, 0 / v_mov_b64 v[6:7], 0 / ds_store_b128 v2, v[4:7] /
        ds_load_tr16_b128 v[8:11], v2 / s_wait_dscnt 0 / v_mov_b32 v1, v9";
    assert_eq!(lanes_of(ID, body), each_lane(|lane| if lane % 8 == 0 { (lane + 3) << 16 | (lane + 2) } else { 0 }));
}

#[test]
fn an_asynchronous_load_needs_its_own_wait() {
    let body = "v_xor_b32 v2, 4, v63 / global_load_async_to_lds_b32 v2, v63, s[20:21] offset:16 | ds_load_b32 v1, v63 offset:16";
    assert_needs(MissingWait, [&[ID], &[]], body, "s_wait_asynccnt 0");
    assert_eq!(lanes_of(ID, &body.replace('|', "/ s_wait_asynccnt 0 /")), each_lane(|lane| (lane ^ 1) + 4));
}

#[test]
fn the_sources_of_an_access_stay_until_it_is_translated() {
    let targets: [&[&str]; 2] = [&[ID], &["gfx1250:xnack-", "gfx1201"]];
    let store = "v_mov_b32 v1, 0 / v_mov_b32 v2, 0 / global_store_b32 v63, v2, s[20:21]";
    assert_needs(MissingWait, targets, &format!("{store} | v_mov_b32 v2, 1"), "s_wait_xcnt 0");
    assert_needs(MissingWait, targets, &format!("{store} | s_mov_b32 exec_lo, -1"), "s_wait_xcnt 0");
    let two = format!("{store} / global_store_b32 v63, v1, s[20:21] | v_mov_b32 v2, 1");
    assert_needs(MissingWait, targets, &two, "s_wait_xcnt 1");
}

#[test]
fn vector_instructions_keep_their_distance_from_those_that_run_beside_them() {
    for second in ["v_mov_b32 v1, v2", "v_mov_b32 v1, 0"] {
        let body = format!("v_mov_b32 v1, 0 / v_exp_f32 v2, v1 | {second}");
        assert_needs(MissingWaitState, [&[ID], &["gfx1201"]], &body, "v_nop");
    }
    let ones: String = (8..16).map(|number| format!("v_mov_b32 v{number}, 0x3c003c00 / ")).collect();
    let body = format!(
        "{ones} v_wmma_f32_16x16x32_f16 v[16:23], v[8:15], v[8:15], 1.0 / v_nop / v_nop / v_nop | v_mov_b32 v1, v23"
    );
    assert_needs(MissingWaitState, [&[ID], &[]], &body, "v_nop");
    assert_eq!(lanes_of(ID, &body.replace('|', "/ v_nop /")), [33f32.to_bits(); 32]);
}

#[test]
fn every_instruction_executes_but_those_documented() {
    let lacking = "ordered condxchg s_rfe sendmsghalt sethalt setkill endpgm_saved _sr_ mullit _block global_load_tr
        barrier_init barrier_join barrier_leave barrier_state wakeup_barrier barrier_arrive tensor_load tensor_store
        load_tr4 load_tr6 swmmac wmma_scale 32x16 v_permlane_ perm_pk16 sat_pk4 scale_pk16 scale_pk8_f32_fp4
        scale_pk8_f16_fp4 scale_pk8_bf16_fp4 atc_probe";
    // These need a valid resource or a meaningful immediate.
    let untried = "s_getreg s_setreg barrier_signal barrier_wait sendmsg";
    let mut surprises = Vec::new();
    for &opcode in Opcode::ALL {
        let name = opcode.info().mnemonic;
        let is_among = |parts: &str| parts.split_whitespace().any(|part| name.contains(part));
        let mut rig = Rig::new(ID);
        let target = rig.kernel.target;
        if opcode.exists_on(&target) && !is_among(untried) {
            rig.device = judging(EmulatorOptions { checks: false, instruction_budget: 100, seed: 0 });
            // A resource then has no stride, and a scale is the same in every lane.
            let code = [mov(s(3), int(0)), mov(v(0), int(0)), sample(opcode, &target), control(SEndpgm, 0)];
            let words: Vec<u32> = code.iter().flat_map(|each| each.encode(&target).unwrap().words().to_vec()).collect();
            let is_refused = rig.run_words(&words).is_err_and(|error| error.to_string().contains("not supported"));
            if is_refused != is_among(lacking) {
                surprises.push(name);
            }
        }
    }
    assert_eq!(surprises, [""; 0]);
}
