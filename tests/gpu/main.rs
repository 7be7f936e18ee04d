//! The GPU path, against our own HSA library. `faults.c` stands between the two.

#![cfg(target_os = "linux")]

#[path = "../common/mod.rs"]
mod common;
mod loader_rules;

use std::process::Command;
use std::sync::LazyLock;

use common::{Outcome, library_folder, wavesmith, wavesmith_with, words};

const SAXPY: &str = "run examples/saxpy.ll --grid 4 f32:2 in:f32:1,2,3,4 inout:f32:10,20,30,40";
const PRINTF: &str = "run tests/lit/driver/printf.ll --grid 1";
const HOST_CALL: &str = "run tests/lit/driver/host_calls.ll --kernel print --grid 1 out:u32:1";

static FAULTS: LazyLock<String> = LazyLock::new(|| {
    let library = format!("{}/libfaults-{}.so", env!("CARGO_TARGET_TMPDIR"), std::process::id());
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/gpu/faults.c");
    assert!(Command::new("cc").args(["-shared", "-fPIC", source, "-ldl", "-o", &library]).status().unwrap().success());
    library
});

/// Runs with these environment variables, and checks that all was given back.
#[track_caller]
fn with_library(settings: &[(&str, &str)], line: &str, input: &str) -> Outcome {
    let library = format!("{}/libwavesmith_hsa.so", library_folder());
    let usual =
        [("WAVESMITH_HSA_LIBRARY", &**FAULTS), ("FAULTS_LIBRARY", &library), ("WAVESMITH_MCPU", "gfx90a,gfx1100")];
    let outcome = wavesmith_with(&[&usual, settings].concat(), &words(line), input.as_bytes());
    let never_started = settings.contains(&("FAULTS_CALL", "1")) || outcome.stderr.contains("hsa_init failed");
    assert!(never_started || outcome.stderr.contains("faults: 0 held"), "{line}: {}", outcome.stderr);
    outcome
}

fn on_gpu(line: &str, input: &str) -> Outcome {
    with_library(&[], &format!("{line} --device gpu"), input)
}

#[test]
fn devices_lists_the_gpus() {
    let text = with_library(&[], "devices", "").text();
    let rows: Vec<Vec<&str>> = text.lines().skip(1).map(words).collect();
    assert_eq!(rows[0], ["emulator", "any"]);
    assert_eq!(rows[1][..3], ["gpu:0", "gfx90a:sramecc+:xnack-", "8"]);
    assert_eq!(rows[2][..3], ["gpu:1", "gfx1100", "8"]);
    assert_eq!(rows[2][4..], ["MiB", "Wavesmith", "emulator"]);
}

#[test]
fn the_examples_give_what_they_give_on_the_emulator() {
    let matrix = (0..64).map(|index| (index % 7).to_string()).collect::<Vec<_>>().join(",");
    let lines = [
        SAXPY,
        PRINTF,
        HOST_CALL,
        "run examples/reduce.ll --grid 512 in:u32:5,6,7 u32:3 out:u32:2",
        &format!("run examples/matmul.ll --grid 8,8 u32:8 in:f32:{matrix} in:f32:{matrix} out:f32:64"),
        "run examples/mandelbrot.ll --grid 16,16 u32:16 f32:0.1875 u32:50 out:u32:256",
        "run tests/kernels/recursion.ll --grid 64 out:u32:64",
        "run tests/kernels/bfloat.ll --grid 4 --block 64 out:u32:4",
    ];
    for line in lines {
        let expected = wavesmith(&words(line), b"").text();
        for (gpus, device) in [("gfx803", "gpu"), ("gfx906:sramecc-:xnack-,gfx1100", "gpu:1"), ("gfx1201", "gpu:0")] {
            let found = with_library(&[("WAVESMITH_MCPU", gpus)], &format!("{line} --device {device}"), "");
            assert_eq!(found.text(), expected, "{line} on {gpus}");
            let mcpu = gpus.split(',').next_back().unwrap();
            loader_rules::require_loadable(&wavesmith(&["compile", words(line)[1], "--mcpu", mcpu], b"").bytes());
        }
    }
}

#[test]
fn the_apertures_come_from_the_queue() {
    let source = "@lds = addrspace(3) global i32 poison
        define amdgpu_kernel void @k(ptr addrspace(1) %out) {
          store volatile i32 7, ptr addrspacecast (ptr addrspace(3) @lds to ptr)
          %seven = load volatile i32, ptr addrspace(3) @lds
          store i32 %seven, ptr addrspace(1) %out
          ret void
        }";
    assert_eq!(
        with_library(&[("WAVESMITH_MCPU", "gfx803")], "run - -O0 --device gpu --grid 1 out:u32:1", source).text(),
        "7\n"
    );
}

#[test]
fn any_call_may_fail_and_nothing_leaks() {
    for line in [SAXPY, PRINTF] {
        let line = format!("{line} -O0 --device gpu");
        let good = with_library(&[("WAVESMITH_MCPU", "gfx900")], &line, "");
        let calls: u32 = words(&good.stderr)[4].parse().unwrap();
        let mut refusals = 0;
        for call in 1..=calls + 1 {
            let outcome = with_library(&[("WAVESMITH_MCPU", "gfx900"), ("FAULTS_CALL", &call.to_string())], &line, "");
            // Only a failure to give something back leaves the result good.
            if outcome.code != Some(0) || outcome.stdout != good.stdout {
                outcome.assert_fails(1, "failed: HSA_STATUS_ERROR_OUT_OF_RESOURCES");
                assert!(outcome.stdout.is_empty());
                refusals += 1;
            }
        }
        assert!(refusals > 40 && calls - refusals < 10, "{refusals} of {calls}");
    }
}

#[test]
fn a_kernel_that_goes_wrong_is_stopped_before_its_memory_goes() {
    let kernel = |body| format!("define amdgpu_kernel void @k(ptr addrspace(1) %out) {{\n{body}\nret void\n}}");
    on_gpu("run - --grid 1 out:u32:1", &kernel("call void @llvm.trap()"))
        .assert_fails(1, "the GPU stopped the kernel: HSA_STATUS_ERROR_EXCEPTION");
    on_gpu("run - --grid 1 null", &kernel("store i32 1, ptr addrspace(1) %out"))
        .assert_fails(1, "a memory fault on the GPU");
    let endless = kernel("br label %again\nagain:\nstore volatile i32 1, ptr addrspace(1) %out\nbr label %again\nend:");
    on_gpu("run - --grid 1 out:u32:1 --time-limit 0.05", &endless).assert_fails(1, "did not end within 50ms");
}

#[test]
fn each_obstacle_has_its_own_message() {
    let line = format!("{SAXPY} --device gpu");
    let with_file = |path| wavesmith_with(&[("WAVESMITH_HSA_LIBRARY", path)], &words(&line), b"");
    with_file("no/such.so").assert_fails(1, "no HSA runtime library");
    with_file("libm.so.6").assert_fails(1, "libm.so.6 is not an HSA runtime");
    with_library(&[("WAVESMITH_MCPU", "")], &line, "").assert_fails(1, "finds no GPU");
    with_library(&[("WAVESMITH_MCPU", "gfx1999")], &line, "").assert_fails(1, "unknown processor 'gfx1999'");
    with_library(&[], &format!("{line}:2"), "").assert_fails(1, "there is no gpu:2; the last is gpu:1");
    for other in ["gfx1030", "gfx90a:xnack+"] {
        on_gpu(&format!("{SAXPY} --mcpu {other}"), "").assert_fails(
            1,
            &format!("it is for {other}, and the GPU 'Wavesmith emulator' is a gfx90a:sramecc+:xnack-"),
        );
    }
    wavesmith(&words(&format!("{line} --timing")), b"").assert_fails(2, "need the emulator");
    wavesmith(&words(&format!("{line}:x")), b"").assert_fails(2, "the choices are emulator and gpu[:N]");
}

#[test]
fn the_selftest_passes_on_a_good_gpu_and_reports_a_bad_one() {
    for device in ["gpu:0", "gpu:1"] {
        let report = with_library(&[], &format!("selftest --device {device} --count 4 -o -"), "").text();
        assert!(
            report.contains("device: Wavesmith emulator") && report.ends_with("19 of 19 kernels agree\n"),
            "{report}"
        );
    }
    let outcome = with_library(&[("FAULTS_CORRUPT", "")], "selftest --count 1 --seed 5 -o -", "");
    outcome.assert_fails(1, "only 0 of 16 kernels agree");
    let report = String::from_utf8(outcome.stdout).unwrap();
    assert!(
        report.contains("seed 5 (-O2, wave64) differs in 1 words; word 0 is") && report.contains("; ---- saxpy ----")
    );
}

#[test]
#[ignore = "needs libhsa-runtime64-1"]
fn the_real_library_loads() {
    let outcome = wavesmith(&words(&format!("{SAXPY} --device gpu")), b"");
    if std::path::Path::new("/dev/kfd").exists() {
        assert_eq!(outcome.text(), "12 24 36 48\n");
    } else {
        outcome.assert_fails(1, "no AMD GPU driver");
    }
}
