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
