//! `wavesmith test`: its verdicts, its shell and `--update`.

use std::path::Path;
use std::process::Command;

/// The exit code and the output.
fn test(path: &Path, flags: &[&str]) -> (Option<i32>, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_wavesmith")).arg("test").arg(path).args(flags).output().unwrap();
    (output.status.code(), String::from_utf8(output.stdout).unwrap())
}

#[test]
fn each_file_gets_lits_verdict() {
    let cases = [
        ("PASS", "\u{FEFF}RUN: wavesmith --version \\\r\nRUN: | FileCheck %s\r\nCHECK: wavesmith"),
        (
            "PASS",
            "RUN: not llc %t && not not wavesmith -V > %t; wavesmith -V >> %t\nRUN: FileCheck %s < %t\nCHECK-COUNT-2: waves",
        ),
        ("PASS", "DEFINE: %{c} = llc %t\nREDEFINE: %{c} = wavesmith -V\nRUN: %if mine %{ %{c} %} %else %{ llc %t %}"),
        ("PASS", "REQUIRES: mine && !(other || x), target={{amdgcn.*}}\nRUN: llc %t || :\nEND.\nRUN: llc %t"),
        ("FAIL", "RUN: llc %t | wavesmith -V"),
        ("FAIL", "RUN: not no-such-program"),
        ("FAIL", "RUN: not --crash llc %t"),
        ("XFAIL", "XFAIL: *\nRUN: llc %t"),
        ("XPASS", "XFAIL: other, mine\nRUN: :"),
        ("UNSUPPORTED", "REQUIRES: other\nRUN: llc %t"),
        ("UNSUPPORTED", "UNSUPPORTED: mine\nRUN: llc %t"),
        ("UNRESOLVED", "nothing to run"),
        ("UNRESOLVED", "RUN: llc 'open"),
        ("UNRESOLVED", "RUN: llc \\"),
    ];
    let folder = tempfile::Builder::new().prefix("a 'b; %s").tempdir().unwrap();
    let path = |index: usize| folder.path().join(format!("{index}.test"));
    cases.iter().enumerate().for_each(|(index, case)| std::fs::write(path(index), case.1).unwrap());
    let (code, output) = test(folder.path(), &["--feature", "mine"]);
    for (index, case) in cases.iter().enumerate() {
        let wanted = format!("{}: {}", case.0, path(index).display());
        assert!(output.lines().any(|line| line == wanted), "{case:?}\n{output}");
    }
    assert_eq!(code, Some(1));
    assert_eq!(test(&path(0), &[]).0, Some(0));
}

#[test]
fn a_test_that_hangs_is_stopped() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("hangs.test");
    std::fs::write(&path, "RUN: sleep 100 | FileCheck %s\nCHECK: never").unwrap();
    let start = std::time::Instant::now();
    let (code, output) = test(&path, &["--timeout", "1"]);
    assert!(code == Some(1) && output.starts_with("TIMEOUT: ") && output.contains("more than 1 s"), "{output}");
    assert!(start.elapsed().as_secs() < 60);
}

#[test]
fn update_writes_and_rewrites_only_generated_checks() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new.ll");
    let source = "; RUN: opt -S < %s | FileCheck %s --check-prefixes=BOTH,IR
; RUN: llc -mcpu=gfx900 < %s | FileCheck %s --check-prefix CODE
define i32 @f(i32 %x) {
  br label %next
next:
  %y = add i32 %x, 7
  ret i32 %y
}
";
    std::fs::write(&path, source).unwrap();
    assert_eq!(test(&path, &["--update"]).0, Some(0));
    let written = std::fs::read_to_string(&path).unwrap();
    assert!(written.contains("; BOTH-NEXT:   %y = add i32 %x, 7\n") && written.contains("s_setpc_b64"), "{written}");
    std::fs::write(&path, written.replace("\n  %y = add i32 %x, 7", "\n  %y = add i32 %x, 8")).unwrap();
    assert_eq!(test(&path, &[]).0, Some(1));
    assert_eq!(test(&path, &["--update"]).0, Some(0));
    let by_hand = format!("{source}; BOTH: wrong\n");
    std::fs::write(&path, &by_hand).unwrap();
    assert_eq!(test(&path, &["--update"]).0, Some(1));
    assert_eq!(std::fs::read_to_string(&path).unwrap(), by_hand);
}

const FUNCTION: &str = "define i32 @f(i32 %x) {\n  %y = add i32 %x, 7\n  ret i32 %y\n}\n";
const COMPILE: &str = "; RUN: llc -mcpu=gfx900 < %s | FileCheck %s\n";
const REFUSE: &str = "; RUN: not llc -mcpu=gfx9000 < %s 2>&1 | FileCheck --check-prefix=ERR %s\n";

/// The exit code of `--update`, and the file afterwards.
fn updated(source: &str) -> (Option<i32>, String) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("test.ll");
    std::fs::write(&path, source).unwrap();
    (test(&path, &["--update"]).0, std::fs::read_to_string(&path).unwrap())
}

#[test]
fn update_keeps_the_checks_that_it_did_not_write() {
    let generated = updated(&format!("{COMPILE}{FUNCTION}")).1;
    let other_runs = format!("{REFUSE}{}", COMPILE.replace("%s\n", "%s --check-prefix=META\n"));
    let by_hand = "; CHECK-LABEL: g:\n; CHECK: s_setpc\ndefine void @g() {\n  ret void ; CHECK-NOT: v_add\n}
; CHECK-COUNT-1: amdhsa.target\n; ERR: unknown processor\n; META: amdhsa.version\n";
    let mixed = generated.replace("  %y =", "; CHECK-NOT: v_sub\n  %y =") + &other_runs + by_hand;
    assert_eq!(updated(&mixed), (Some(0), mixed.clone()));
    assert_eq!(updated(&mixed.replace("%x, 7", "%x, 9")), (Some(0), mixed.replace(", 7", ", 9")));
    // A hand-written check that is wrong still fails.
    let wrong = mixed.replace("unknown processor", "no such message");
    assert_eq!(updated(&wrong), (Some(1), wrong));
}

#[test]
fn update_leaves_a_block_that_was_edited_by_hand() {
    let generated = updated(&format!("{COMPILE}{FUNCTION}")).1;
    for edited in [generated.replace("7, v0", "8, {{v[0-9]}}"), generated.replace("-NEXT:  v_add", ": v_sub")] {
        assert_ne!(edited, generated);
        assert_eq!(updated(&edited), (Some(1), edited));
    }
    let expected_to_fail = generated.replace("7, v0", "8, v0") + "; XFAIL: *\n";
    assert_eq!(updated(&expected_to_fail), (Some(0), expected_to_fail));
}

#[test]
fn update_replaces_the_blocks_of_llvm_s_scripts() {
    let block = "{\n; CHECK-LABEL: f:\n; CHECK:       ; %bb.0:\n; CHECK-NEXT:    v_stale {{.*}}\n;\n";
    let note = "; NOTE: Assertions have been autogenerated by utils/update_llc_test_checks.py\n";
    let (code, text) = updated(&format!("{note}{COMPILE}{REFUSE}; ERR: unknown\n{}", FUNCTION.replace("{\n", block)));
    assert!(code == Some(0) && !text.contains("v_stale") && text.contains("; ERR: unknown\n"), "{text}");
    assert_eq!(updated(&text), (Some(0), text));
}

#[test]
fn update_does_not_pass_a_run_that_checks_nothing() {
    let source = format!("{COMPILE}{REFUSE}{FUNCTION}");
    assert_eq!(updated(&source), (Some(1), source));
}
