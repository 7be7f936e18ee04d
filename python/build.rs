//! Builds the libraries of `wavesmith exec` for the wheel, which takes them from this script's output folder.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

const LIBRARIES: [&str; 2] = ["hsa", "comgr"];

fn main() {
    if env::var_os("CARGO_FEATURE_LIBRARIES").is_none() || env::var("CARGO_CFG_TARGET_OS").as_deref() != Ok("linux") {
        println!("cargo::rerun-if-changed=build.rs");
        return;
    }
    for sources in ["../runtime", "../backend-gcn/isa", "../Cargo.lock"] {
        println!("cargo::rerun-if-changed={sources}");
    }
    let variable = |name: &str| env::var(name).expect("Cargo sets the variable");
    let (output, target, profile) = (PathBuf::from(variable("OUT_DIR")), variable("TARGET"), variable("PROFILE"));
    // The running Cargo has locked its own folder.
    let folder = output.join("target");
    let mut cargo = Command::new(variable("CARGO"));
    cargo.args(["build", "--target", &target]).arg("--target-dir").arg(&folder);
    cargo.args((profile == "release").then_some("--release"));
    cargo.args(LIBRARIES.map(|name| format!("--package=wavesmith-{name}")));
    assert!(cargo.status().is_ok_and(|status| status.success()), "the libraries build");
    for name in LIBRARIES.map(|name| format!("libwavesmith_{name}.so")) {
        fs::copy(folder.join(&target).join(&profile).join(&name), output.join(name)).expect("the library was built");
    }
}
