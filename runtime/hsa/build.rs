//! Gives the library the name and the symbol version that AMD's runtimes were linked against.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var("CARGO_CFG_TARGET_OS").as_deref() != Ok("linux") {
        return;
    }
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libhsa-runtime64.so.1");

    // The dynamic loader binds a versioned reference to a symbol without a version, but it warns unless the library
    // defines that version. lld takes this script beside rustc's own, and GNU ld does not.
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo names the folder"));
    let script = folder.join("versions.map");
    fs::write(&script, "ROCR_1 {};\n").expect("the folder is writable");
    fs::write(folder.join("probe.rs"), "").expect("the folder is writable");
    let argument = format!("-Wl,--version-script={}", script.display());
    let mut probe = Command::new(env::var_os("RUSTC").expect("Cargo names rustc"));
    probe.current_dir(&folder).args(["probe.rs", "--crate-type=cdylib", &format!("-Clink-arg={argument}")]);
    probe.arg("--target").arg(env::var_os("TARGET").expect("Cargo names the target"));
    probe.args(env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default().split_terminator('\x1f'));
    probe.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    if probe.output().is_ok_and(|output| output.status.success()) {
        println!("cargo::rustc-cdylib-link-arg={argument}");
    }
}
