//! `wavesmith exec`, with Wavesmith's own GPU path as the program. `cargo judges unchanged` runs AMD's runtimes.

#![cfg(target_os = "linux")]

mod common;

use common::{Outcome, library_folder, wavesmith_with, words};

/// Runs a shell script under `exec`. In the script, `$0` is Wavesmith.
fn exec(flags: &str, script: &str) -> Outcome {
    let command = ["--", "sh", "-c", script, env!("CARGO_BIN_EXE_wavesmith")];
    wavesmith_with(
        &[("WAVESMITH_LIBRARIES", &library_folder()), ("WAVESMITH_CHECKS", "")],
        &[&["exec"], &words(flags)[..], &command].concat(),
        b"",
    )
}

const SAXPY: &str = "\"$0\" run examples/saxpy.ll --device gpu f32:2 in:f32:1,2,3,4 inout:f32:10,20,30,40 --grid";

#[test]
fn child_processes_find_the_gpus() {
    let text = exec("--mcpu gfx942,gfx1100", "sh -c '\"$0\" devices' \"$0\"").text();
    assert!(text.contains("gfx942:sramecc+:xnack-") && text.contains("gpu:1"), "{text}");
    assert_eq!(exec("", &format!("{SAXPY} 4")).text(), "12 24 36 48\n");
}

#[test]
fn the_status_is_the_programs_unless_a_check_has_failed() {
    assert_eq!(exec("", "exit 7").code, Some(7));
    assert_eq!(exec("", "kill -KILL $$").code, Some(137));
    exec("", &format!("{SAXPY} 5; exit 0")).assert_fails(1, "at offset 16 of a device buffer, which has 16 bytes");
    assert_eq!(exec("", &format!("{SAXPY} 5; exit 9")).code, Some(9));
    // Without the checks a kernel reaches the rest of its buffer's page, as on hardware, and no further.
    assert_eq!(exec("--no-checks", &format!("{SAXPY} 1024")).text(), "12 24 36 48\n");
    exec("--no-checks", &format!("{SAXPY} 1025")).assert_fails(1, "out of bounds");
}

#[test]
fn timing_sums_the_launches_of_all_processes() {
    let run = "run examples/saxpy.ll --timing --grid 4 f32:2 in:f32:1,2,3,4 inout:f32:10,20,30,40";
    let alone = common::wavesmith(&words(run), b"").stderr;
    let cycles = alone.lines().find_map(|line| line.strip_prefix("modelled cycles on one compute unit: "));
    let twice = (2 * cycles.unwrap().parse::<u64>().unwrap()).to_string();
    let table = exec("--timing", &format!("{SAXPY} 4; {SAXPY} 4")).stderr;
    let row = words(table.lines().last().unwrap());
    assert_eq!((&row[..4], row.last()), (&["100.0%", &twice, "2", "2"][..], Some(&"saxpy")), "{table}");
    assert!(table.contains("modelled cycles") && table.contains("stall: vector memory"), "{table}");
    assert!(exec("--timing", "true").stderr.contains("no kernel has run"));
    exec("--timing --device gpu", "").assert_fails(2, "needs the emulator");
}

#[test]
fn a_request_to_end_reaches_the_program() {
    assert_eq!(exec("", "trap 'exit 5' TERM; kill -TERM $PPID; while :; do sleep 0.01; done").code, Some(5));
    assert_eq!(exec("", "trap '' HUP; \"$0\" exec -- sh -c 'kill -HUP $$; exit 6'").code, Some(6));
}

#[test]
fn hipcc_does_not_pass_over_an_input_or_replace_one() {
    common::wavesmith(&words("hipcc -c no-such.cuh"), b"").assert_fails(1, "no-such.cuh is not a source");
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("main.c");
    std::fs::write(&source, "int main() {}").unwrap();
    let source = source.to_str().unwrap();
    common::wavesmith(&["hipcc", source, "-o", source], b"").assert_fails(1, "the output would replace it");
}

#[test]
fn on_a_gpu_only_the_compiler_is_replaced() {
    let preloaded = exec("--device gpu", "echo $LD_PRELOAD").text();
    assert!(preloaded.contains("comgr") && !preloaded.contains("hsa"), "{preloaded}");
    assert!(!exec("--compiler llvm", "echo $LD_PRELOAD").text().contains("comgr"));
    exec("--device gpu --mcpu gfx900", "").assert_fails(2, "need the emulator");
}

#[test]
fn each_obstacle_has_its_own_message() {
    exec("--mcpu gfx1999", "").assert_fails(1, "unknown processor 'gfx1999'");
    exec("--mcpu gfx11-generic", "").assert_fails(1, "name one of its processors");
    let with_libraries =
        |folder: &str, program| wavesmith_with(&[("WAVESMITH_LIBRARIES", folder)], &["exec", program], b"");
    with_libraries(&library_folder(), "./no-such-program").assert_fails(1, "cannot run ./no-such-program");
    let outcome = with_libraries("docs", "true");
    outcome.assert_fails(1, "`cargo build --release`");
    assert_eq!(outcome.stderr.lines().count(), 1);
}

/// What `exec` says of a kernel that is one statement of assembly. Each `|` in it ends a line.
fn severity(mcpu: &str, assembly: &str) -> &'static str {
    let text =
        format!("v_mov_b32 v1, 0|v_mov_b32 v2, 0|v_mov_b32 v3, 0|s_nop 4|{assembly}|s_waitcnt 0").replace('|', "\\0A");
    let mut file = tempfile::Builder::new().suffix(".ll").tempfile().unwrap();
    let kernel = format!(
        "define amdgpu_kernel void @k(ptr addrspace(1) %data) {{
           call void asm sideeffect \"{text}\", \"s,~{{v1}},~{{v2}},~{{v3}},~{{v4}}\"(ptr addrspace(1) %data)
           ret void
         }}"
    );
    std::io::Write::write_all(&mut file, kernel.as_bytes()).unwrap();
    let script = format!("\"$0\" run {} --device gpu --grid 1 out:u32:1", file.path().display());
    let outcome = exec(&format!("--mcpu {mcpu}"), &script);
    match (outcome.code, outcome.stderr.split(' ').nth(1)) {
        (Some(0), None) => "nothing",
        (Some(0), Some("warning:")) => "warning",
        (Some(1), Some("error:")) if outcome.stderr.starts_with("wavesmith: ") => "error",
        _ => panic!("{}", outcome.stderr),
    }
}

#[test]
fn the_wait_states_that_aiter_leaves_out_are_warnings() {
    let after_compare =
        |gap: &str| severity("gfx942", &format!("v_cmp_eq_u32 vcc, v1, v1|{gap}v_cndmask_b32 v3, v1, v2, vcc"));
    assert_eq!(["", "s_nop 0|", "s_nop 1|"].map(after_compare), ["error", "warning", "nothing"]);
    assert_eq!(severity("gfx942", "v_readlane_b32 vcc_lo, v1, 0|v_mov_b32 v3, vcc_lo"), "warning");
    let before = |mcpu, gap: &str, reader: &str| severity(mcpu, &format!("v_mov_b32 v2, 1|{gap}{reader}"));
    let dpp = "v_mov_b32_dpp v3, v2 row_shr:1";
    let found = [before("gfx942", "", dpp), before("gfx942", "s_nop 0|", dpp), before("gfx90a", "s_nop 0|", dpp)];
    assert_eq!(found, ["error", "warning", "error"]);
    assert_eq!(["", "s_nop 0|"].map(|gap| before("gfx950", gap, "v_permlane16_swap_b32 v3, v2")), ["error", "warning"]);
    let after_matrix = |gap: &str| {
        let zeros = "v_mov_b32 v0, 0|v_mov_b32 v1, 0|s_nop 1";
        severity("gfx942", &format!("{zeros}|v_mfma_f32_16x16x16_f16 v[0:3], v[0:1], v[0:1], 0|{gap}|v_mov_b32 v4, v0"))
    };
    assert_eq!(["s_nop 0", "s_branch 0", "s_barrier"].map(after_matrix), ["error", "warning", "warning"]);
}

#[test]
fn only_what_shipped_code_does_is_a_warning() {
    let after_half = |load: &str| severity("gfx1100", &format!("global_load_{load} v2, v1, $0|v_cvt_f32_f16 v3, v2"));
    assert_eq!(["d16_hi_b16", "d16_b16", "b32"].map(after_half), ["warning", "error", "error"]);
    let read_lds = |address: &str| severity("gfx90a", &format!("v_mov_b32 v1, {address}|ds_read_b32 v2, v1"));
    assert_eq!(["0xf00000", "-4"].map(read_lds), ["warning", "error"]);
    let after_dot = |reader: &str| severity("gfx90a", &format!("v_dot2_f32_f16 v2, v1, v1, v1|{reader}"));
    let readers =
        ["ds_bpermute_b32 v3, v1, v2", "v_mov_b32 v3, v2", "s_nop 0|v_mov_b32 v3, v2", "s_nop 2|v_mov_b32 v3, v2"];
    assert_eq!(readers.map(after_dot), ["warning", "error", "warning", "nothing"]);
    let after_later = |count| {
        severity("gfx90a", &format!("ds_swizzle_b32 v2, v1|{}v_mov_b32 v4, v2", "ds_swizzle_b32 v3, v1|".repeat(count)))
    };
    assert_eq!([15, 14].map(after_later), ["warning", "error"]);
}
