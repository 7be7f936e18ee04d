//! No output destroys an input, another output, or what a file or a stream held before.

#![cfg(unix)]

mod common;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use common::Outcome;

const RUN: &str = "wavesmith run a.ll --grid 1 f32:2";

/// A folder with one input of each kind, and other names for `a.ll`.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        fs::write(folder.0.path().join("a.ll"), include_bytes!("../examples/saxpy.ll")).unwrap();
        let script = format!(
            "wavesmith llc -mcpu=gfx900 a.ll && wavesmith asm a.s -o a.hsaco && wavesmith asm -c a.s -o a.o && \
             cp a.ll library.ll && mkdir sub && ln -s a.ll soft.bin && ln a.ll hard && \
             {RUN} inout:f32:1:x.npy inout:f32:1:y.bin"
        );
        folder.shell(&script).bytes();
        folder
    }

    fn shell(&self, script: &str) -> Outcome {
        let mut shell = Command::new("sh");
        shell.arg("-c").arg(format!("wavesmith() {{ \"$0\" \"$@\"; }}; {script}")).arg(env!("CARGO_BIN_EXE_wavesmith"));
        let output = shell.current_dir(self.0.path()).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        Outcome { code: output.status.code(), stdout: output.stdout, stderr }
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn contents(&self) -> std::collections::BTreeMap<std::path::PathBuf, Option<Vec<u8>>> {
        let paths = self.0.path().read_dir().unwrap().map(|entry| entry.unwrap().path());
        paths.map(|path| (path.clone(), fs::read(path).ok())).collect()
    }

    #[track_caller]
    fn assert_refuses(&self, script: &str, message: &str) {
        let before = self.contents();
        let outcome = self.shell(script);
        assert!(outcome.code == Some(2) && outcome.stderr.contains(message), "{script}: {}", outcome.stderr);
        assert!(before == self.contents(), "{script}");
    }
}

#[test]
fn an_output_does_not_replace_an_input_of_another_kind() {
    let folder = Folder::new();
    for name in ["a.ll", "./sub/../a.ll", "\"$PWD/a.ll\"", "soft.bin", "hard", "/dev/stdout >> a.ll", "- >> a.ll"] {
        folder.assert_refuses(&format!("wavesmith compile --mcpu gfx900 a.ll -o {name}"), "would overwrite the input");
    }
    for script in [
        "wavesmith compile --mcpu gfx900 soft.bin -o a.ll",
        "wavesmith compile --mcpu gfx900 -o a.ll < a.ll",
        "wavesmith compile --mcpu gfx900 a.ll --link library.ll -o library.ll",
        "wavesmith compile a.o -o a.o",
        "wavesmith llc a.ll -o a.ll",
        "wavesmith opt -print-passes a.ll -o a.ll",
        "wavesmith asm a.s -o a.s",
        "wavesmith disasm a.hsaco -o a.hsaco",
        "wavesmith report a.ll --html a.ll",
        "wavesmith report a.ll --diff a.hsaco --html a.hsaco",
        &format!("{RUN} in:x.npy out:f32:1 --stats a.ll"),
        &format!("{RUN} in:x.npy out:f32:1 --stats x.npy"),
        &format!("{RUN} in:x.npy out:f32:1:soft.bin"),
    ] {
        folder.assert_refuses(script, "would overwrite the input");
    }
}

#[test]
fn an_included_header_is_an_input() {
    let folder = Folder::new();
    // This stands in for clang, which lists headers in this form.
    let clang = r#"printf '#!/bin/sh\necho ".. ./a.h" >&2; cat a.ll' > clang && chmod +x clang && touch a.h a.cl"#;
    folder.shell(clang).bytes();
    let compile = "wavesmith compile --mcpu gfx900 --clang ./clang a.cl -o";
    folder.assert_refuses(&format!("{compile} a.h"), "would overwrite the input ./a.h");
    for flags in ["--clang-flag=-include --clang-flag=a.s", "--clang-flag=-includea.s"] {
        folder.assert_refuses(&format!("{compile} a.s {flags}"), "would overwrite the input a.s");
    }
    assert_eq!(folder.shell(&format!("{compile} b.hsaco")).stderr, "");
}

#[test]
fn two_outputs_are_not_one_file() {
    let folder = Folder::new();
    folder.shell("ln -s new.bin dangling.bin").bytes();
    for outputs in [
        "out:f32:1:new.bin out:f32:1:sub/../new.bin",
        "out:f32:1:new.bin out:f32:1:dangling.bin",
        "null out:f32:1:y.bin --stats y.bin",
        "null out:f32:1 --stats y.bin >> y.bin",
    ] {
        folder.assert_refuses(&format!("{RUN} {outputs}"), "are the same file");
    }
}

#[test]
fn a_file_may_be_edited_in_place() {
    let folder = Folder::new();
    folder.shell(&format!("wavesmith opt a.ll -o a.ll && {RUN} inout:x.npy:x.npy inout:y.bin:y.bin")).bytes();
    assert_eq!(folder.read("y.bin"), 5_f32.to_le_bytes());
}

#[test]
fn a_replaced_file_keeps_its_mode_and_its_symbolic_links() {
    let folder = Folder::new();
    for mode in [0o600, 0o755] {
        folder.shell(&format!("chmod {mode:o} a.s && wavesmith disasm a.hsaco -o a.s")).bytes();
        assert_eq!(folder.0.path().join("a.s").metadata().unwrap().permissions().mode() & 0o777, mode);
    }
    folder.shell("ln -s sub/new link && wavesmith disasm a.hsaco -o link && test -L link").bytes();
    assert_eq!(folder.read("sub/new"), folder.read("a.s"));
}

#[test]
fn an_open_descriptor_is_added_to() {
    let folder = Folder::new();
    let listing = folder.shell("wavesmith disasm a.hsaco").text();
    for output in ["/dev/stdout >> log", "/dev/stderr 2>> log", "/dev/fd/3 3>> log"] {
        folder.shell(&format!("echo first > log && wavesmith disasm a.hsaco -o {output}")).bytes();
        assert_eq!(folder.read("log"), format!("first\n{listing}").into_bytes(), "{output}");
    }
    folder.shell("{ echo first; wavesmith disasm a.hsaco -o /dev/stdout; echo last; } > log").bytes();
    assert_eq!(folder.read("log"), format!("first\n{listing}last\n").into_bytes());
}
