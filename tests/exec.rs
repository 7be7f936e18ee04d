//! `wavesmith exec`, with Wavesmith's own GPU path as the program. `cargo judges unchanged` runs AMD's runtimes.

#![cfg(target_os = "linux")]

mod common;

use common::{Outcome, library_folder, wavesmith_with, words};

/// Runs a shell script under `exec`. In the script, `$0` is Wavesmith.
fn exec(flags: &str, script: &str) -> Outcome {
    let command = ["--", "sh", "-c", script, env!("CARGO_BIN_EXE_wavesmith")];
    wavesmith_with(
        &[("WAVESMITH_LIBRARIES", &library_folder())],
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
