//! Each check fires on the processors that need it, and is silent on the others and once the code is mended.

use super::*;

/// `|` in `body` marks the place of the remedy.
pub(super) fn assert_needs(kind: FaultKind, [affected, unaffected]: [&[&str]; 2], body: &str, remedy: &str) {
    let bare = body.replace('|', "/");
    let mended = body.replace('|', &format!("/ {remedy} /"));
    for id in affected {
        assert_eq!([verdict(id, &bare), verdict(id, &mended)], [Some(kind), None], "{body} on {id}");
    }
    for id in unaffected {
        assert_eq!(verdict(id, &bare), None, "{body} on {id}");
    }
}

const LOAD: &str = "global_load_dword v1, v63, s[20:21]";
const STORE: &str = "global_store_dword v63, v0, s[20:21]";
const USE: &str = "v_mov_b32 v2, v1";
/// Puts an image of one row in s[4:11], and a sampler in s[12:15].
fn image(format_shift: u32) -> String {
    format!(
        "s_lshr_b64 s[4:5], s[20:21], 8 / s_or_b32 s5, s5, {} / s_mov_b32 s6, 3 / s_mov_b32 s7, 0x80000fac /
        s_mov_b64 s[8:9], 0 / s_mov_b64 s[10:11], 0 / s_mov_b64 s[12:13], 0 / s_mov_b64 s[14:15], 0 / v_mov_b32 v3, 0",
        22 << format_shift
    )
}
const SAMPLE: &str = "image_sample_lz v1, v3, s[4:11], s[12:15] dmask:1 dim:1D";

#[test]
fn stores_are_counted_apart_from_loads() {
    let body = format!("{LOAD} / {STORE} / s_waitcnt vmcnt(1) | {USE}");
    assert_needs(MissingWait, [&["gfx1030", "gfx1100"], &[]], &body, "s_waitcnt_vmcnt null, 0");
    let body = format!("{LOAD} / {STORE} / s_wait_loadcnt 1 / s_wait_storecnt_dscnt 0 | {USE}");
    assert_needs(MissingWait, [&["gfx1201"], &[]], &body, "s_wait_loadcnt_dscnt 0x3f");
}

#[test]
fn gfx12_splits_its_counters() {
    let sample = format!("{} / {SAMPLE} / s_wait_loadcnt 0 | {USE}", image(17));
    for (body, remedy) in [
        ("s_load_b32 s2, s[20:21], 0 / s_wait_dscnt 0 | s_mov_b32 s3, s2", "s_wait_kmcnt 0"),
        ("s_sendmsg_rtn_b32 s2, sendmsg(MSG_RTN_GET_REALTIME) | s_mov_b32 s3, s2", "s_wait_kmcnt 0"),
        ("ds_load_b32 v1, v63 / ds_load_b32 v3, v63 / s_wait_kmcnt 0 | v_mov_b32 v2, v1", "s_wait_dscnt 1"),
        (&format!("{LOAD} / global_inv | {USE}"), "s_wait_loadcnt 1"),
        (&sample, "s_wait_samplecnt 0"),
    ] {
        assert_needs(MissingWait, [&["gfx1201"], &[]], body, remedy);
    }
}

#[test]
fn a_flat_access_keeps_its_place_in_both_counters() {
    let shared = "s_mov_b64 s[2:3], src_shared_base / v_mov_b32 v4, v63 / v_mov_b32 v5, s3";
    let body =
        format!("{shared} / flat_load_dword v1, v[4:5] / flat_load_dword v3, v[4:5] / s_waitcnt vmcnt(0) | {USE}");
    assert_needs(MissingWait, [&["gfx1030"], &[]], &body, "s_waitcnt lgkmcnt(1)");
}

#[test]
fn some_loads_write_out_of_order() {
    assert_needs(MissingWait, [&["gfx1201"], &["gfx1100"]], &format!("{LOAD} | {LOAD}"), "s_wait_loadcnt 0");
    for order in [[LOAD, SAMPLE], [SAMPLE, LOAD]] {
        let body = format!("{} / {}", image(20), order.join(" | "));
        assert_needs(MissingWait, [&["gfx1030", "gfx1100"], &[]], &body, "s_waitcnt vmcnt(0)");
    }
    assert_eq!(verdict("gfx1100", &format!("{} / {SAMPLE} / {SAMPLE}", image(20))), None);
}

#[test]
fn giving_the_vgprs_up() {
    let release = "s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)";
    let body = format!("scratch_store_b32 off, v0, off / {STORE} | s_nop 0 / {release} / s_endpgm");
    assert_needs(MissingWait, [&["gfx1100"], &[]], &body, "s_waitcnt_vscnt null, 1");
    assert_needs(
        MissingWaitState,
        [&["gfx1100", "gfx1201"], &[]],
        &format!("{STORE} | {release} / s_endpgm"),
        "s_nop 0",
    );
    assert_eq!(verdict("gfx1100", &format!("s_nop 0 / {release}")), Some(RegisterBeyondCount));
}

#[test]
fn the_hazards_of_gfx10_1() {
    let long_image =
        format!("{} / image_sample_c_d v1, [v3, v3, v3, v3, v3, v3, v3], s[4:11], s[12:15] dmask:1 dim:2D", image(20));
    // No lane is active for the sample, which the emulator could not carry out.
    let long_image = long_image.replace("image_sample", "s_mov_b32 exec_lo, 0 / image_sample");
    for (body, remedy) in [
        (
            format!("s_mov_b64 s[2:3], s[20:21] / {} | s_mov_b32 s2, 0", STORE.replace("20:21", "2:3")),
            "s_waitcnt_depctr 0xffe3",
        ),
        ("ds_write_b32 v63, v0 | s_mov_b32 exec_lo, -1".into(), "v_nop"),
        (
            "s_mov_b64 s[2:3], s[20:21] / s_load_dword s4, s[2:3], 0 / s_nop 0 | v_readfirstlane_b32 s2, v0".into(),
            "s_mov_b32 null, 0",
        ),
        ("s_mov_b32 s2, exec_lo | v_cmpx_eq_u32 v0, v0".into(), "s_waitcnt_depctr 0xfffe"),
        ("s_mov_b32 s2, exec_lo | v_cmpx_eq_u32 v0, v0".into(), "v_cmp_eq_u32 vcc_lo, v0, v0"),
        (format!("ds_write_b32 v63, v0 / s_branch 0 | {STORE}"), "s_waitcnt_vscnt null, 0"),
        (format!("{STORE} | s_cbranch_execz 0 / ds_write_b32 v63, v0"), "s_waitcnt_vscnt null, 0"),
        (format!("{long_image} | buffer_load_dword v2, off, s[12:15], 0 offset:4"), "s_nop 0"),
    ] {
        assert_needs(MissingWaitState, [&["gfx1010"], &["gfx1030"]], &body, remedy);
    }
}

#[test]
fn hazards_of_several_generations() {
    let body = "v_cmpx_eq_u32 v0, v0 / v_nop | v_permlane16_b32 v1, v0, 0, 0";
    assert_needs(MissingWaitState, [&["gfx1010", "gfx1100", "gfx1201"], &["gfx1030"]], body, "v_mov_b32 v0, v0");
    let body = "global_atomic_fmax v63, v0, s[20:21] / s_nop 1 | s_denorm_mode 15";
    assert_needs(MissingWaitState, [&["gfx1010", "gfx1030"], &["gfx1100"]], body, "s_nop 0");
    for (id, factor) in [("gfx1100", "v[8:11]"), ("gfx1201", "v[8:9]")] {
        let product = |result: &str, a: &str| format!("v_wmma_i32_16x16x16_iu8 {result}, {a}, {factor}, {result}");
        let first = product("v[16:23]", factor);
        let second = product("v[24:31]", if id == "gfx1100" { "v[16:19]" } else { "v[16:17]" });
        assert_needs(MissingWaitState, [&[id], &[]], &format!("{first} / {first} / s_nop 7 | {second}"), "v_nop");
    }
}

#[test]
fn a_transcendental_result_is_late_on_gfx11() {
    let processors: [&[&str]; 2] = [&["gfx1100", "gfx1100 wave64"], &["gfx1030", "gfx1151", "gfx1201"]];
    let others = "v_nop / ".repeat(5);
    for (between, remedy) in
        [("", "s_waitcnt_depctr 0xfff"), ("", STORE), (&others, "v_nop"), ("v_exp_f32 v3, 0", "v_exp_f32 v4, 0")]
    {
        assert_needs(MissingWaitState, processors, &format!("v_rcp_f32 v1, 1.0 / {between} | {USE}"), remedy);
    }
    let half = |read| verdict("gfx1100", &format!("v_rcp_f16 v1.l, 1.0 / v_mov_b16 v2.l, {read}"));
    assert_eq!([half("v1.l"), half("v1.h")], [Some(MissingWaitState), None]);
}

#[test]
fn wave64_on_gfx11_forwards_wrongly_across_a_change_of_exec() {
    let processors: [&[&str]; 2] = [&["gfx1100 wave64", "gfx1151 wave64"], &["gfx1100", "gfx1201 wave64"]];
    let first = "v_mov_b32 v2, 1";
    let second = "s_mov_b32 exec_lo, -1 / v_mov_b32 v3, 1";
    let sum = "v_add_nc_u32 v1, v2, v3";
    for (body, remedy) in [
        (format!("{first} / {second} | {sum}"), "s_waitcnt_depctr 0xfff"),
        (format!("{first} / v_nop / v_nop | {second} / {sum}"), "v_nop"),
        (format!("{first} / {second} / v_nop / v_nop / v_nop / v_nop | {sum}"), "v_nop"),
    ] {
        assert_needs(MissingWaitState, processors, &body, remedy);
    }
}

#[test]
fn an_sgpr_that_the_vector_alu_has_read_is_written_late() {
    let as_mask = |mask: &str| format!("s_mov_b64 {mask}, 0 / v_cndmask_b32 v1, 0, 1, {mask}");
    let processors: [&[&str]; 2] = [&["gfx1100 wave64", "gfx1201 wave64"], &["gfx1030 wave64"]];
    for (mask, write, read, remedy) in [
        ("s[2:3]", "s_mov_b32 s2, 1", "s_mov_b32 s4, s2", "s_waitcnt_depctr 0xfffe"),
        ("s[2:3]", "v_readfirstlane_b32 s3, v0", "v_mov_b32 v1, s3", "s_waitcnt_depctr 0xf1ff"),
        ("s[2:3]", "v_readfirstlane_b32 s3, v0", "v_mov_b32 v1, s3", "s_mov_b32 s4, s3"),
        ("vcc", "v_cmp_eq_u32 vcc, v0, v0", "v_cndmask_b32 v1, 0, v0, vcc", "s_waitcnt_depctr 0xfffd"),
    ] {
        assert_needs(MissingWaitState, processors, &format!("{} / {write} | {read}", as_mask(mask)), remedy);
    }
    // On gfx12 a read of the other register of the pair causes the hazard too, and it never expires.
    let body = "v_mov_b32 v1, s3 / s_mov_b32 s2, 0 / s_waitcnt_depctr 0xfffe / s_mov_b32 s2, 1 | v_mov_b32 v1, s2";
    for remedy in ["s_wait_alu 0xfffe", "s_load_b32 s4, s[20:21], 0"] {
        assert_needs(MissingWaitState, [&["gfx1201"], &["gfx1100", "gfx1100 wave64"]], body, remedy);
    }
}

#[test]
fn what_some_processors_get_wrong_wherever_it_stands() {
    let flat = "v_mov_b32 v2, s20 / v_mov_b32 v3, s21 / flat_load_dword v1, v[2:3] offset:4";
    let far_branch = format!("s_branch 63 / {}", "s_nop 0 / ".repeat(63));
    let scratch =
        |own: i32, rest: &str| format!("v_mov_b32 v2, {own} / s_mov_b32 s2, 3 / scratch_store_b32 v2, v0, {rest}");
    for (affected, unaffected, body, kind) in [
        ("gfx1010", "gfx1030", flat, OutOfBounds),
        ("gfx1010", "gfx1030", &far_branch, IllegalInstruction),
        ("gfx1010", "gfx1010 cu", "ds_read_b64 v[2:3], v63", Misaligned),
        ("gfx1100", "gfx1151", "v_mov_b32 v2, 1 / v_mad_u64_u32 v[2:3], null, v2, v2, 0", IllegalInstruction),
        (
            "gfx1100",
            "gfx1151",
            "v_mov_b32 v1, 0 / v_mad_u64_u32 v[1:2], null, 0, 0, v[0:1] / ds_load_b32 v1, v2",
            Poison,
        ),
        ("gfx1100", "gfx1201", &scratch(1, "s2"), OutOfBounds),
        ("gfx1100", "gfx1201", &scratch(-4, "off offset:8"), OutOfBounds),
    ] {
        assert_eq!([verdict(affected, body), verdict(unaffected, body)], [Some(kind), None], "{body}");
    }
    assert_eq!(verdict("gfx1100", "s_code_end"), Some(IllegalInstruction));
    let is_refused = |id| {
        let mut rig = Rig::new(id);
        rig.kernel.descriptor.unused_user_sgprs -= 1;
        matches!(rig.run(""), Err(Error::Fault(fault)) if fault.message.contains("needs 16 user and system SGPRs"))
    };
    assert_eq!(["gfx1100", "gfx1100 wave64", "gfx1101"].map(is_refused), [true, false, false]);
}

#[test]
fn races_are_found_among_32_waves_and_across_a_split_barrier() {
    let write = "ds_store_b32 v63, v0 / s_wait_dscnt 0";
    // Waves that are 16 apart read each other's dwords.
    let read = "v_xor_b32 v2, 0x800, v63 / ds_load_b32 v1, v2";
    let signal = "s_barrier_signal -1";
    let wait = "s_barrier_wait -1";
    let of = |parts: &[&str]| Rig::new("gfx1201").with_work_group(1024).verdict(&parts.join("/"));
    assert_eq!(of(&[write, signal, wait, read]), None);
    for parts in [&[write, read][..], &[signal, write, wait, read], &[write, signal, read, wait]] {
        assert_eq!(of(parts), Some(Race), "{parts:?}");
    }
    assert_eq!([of(&[wait]), of(&[signal, signal])], [Some(UnreachedBarrier); 2]);
}
