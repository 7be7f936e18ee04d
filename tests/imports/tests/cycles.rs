//! No crate of the workspace has an import cycle, and a planted one is found in each way that it can be written.

use std::path::Path;
use std::process::Command;

use wavesmith_imports::find_cycles;

#[test]
fn the_workspace_has_no_import_cycles() {
    let arguments = ["metadata", "--no-deps", "--offline", "--format-version=1"];
    let output = Command::new(env!("CARGO")).args(arguments).output().unwrap();
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    let packages = metadata["packages"].as_array().unwrap();
    assert!(packages.iter().any(|package| package["name"] == "wavesmith-isa"));

    let mut report = String::new();
    for package in packages {
        let name = package["name"].as_str().unwrap();
        for target in package["targets"].as_array().unwrap() {
            for cycle in find_cycles(Path::new(target["src_path"].as_str().unwrap())) {
                report += &format!("\n{name}: {cycle}");
            }
        }
    }
    assert!(report.is_empty(), "modules import each other:{report}");
}

/// The first line of each cycle's description, for a crate made of these files. Its root is `lib.rs`.
fn cycles_in_files(files: &[(&str, &str)]) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    let cycles = find_cycles(&folder.path().join("lib.rs"));
    cycles.iter().map(|cycle| cycle.lines().next().unwrap().to_owned()).collect()
}

/// The cycles of a crate in which `a` uses `b`, and `b` has this extra text.
fn cycles_with(text_of_b: &str) -> Vec<String> {
    let root = format!(
        "mod a {{ use crate::b::B; pub struct A; pub fn make() {{}} pub mod deep {{ pub struct Deep; }} }}
        mod b {{ pub struct B; {text_of_b} }}
        mod c {{ pub struct C; }}
        pub use a::{{A as Renamed, deep::*, make}};
        pub struct InRoot;"
    );
    cycles_in_files(&[("lib.rs", &root)])
}

#[test]
fn a_planted_cycle_is_found() {
    for text in [
        "use crate::a::A;",
        "use super::a;",
        "use crate::{c::C, a::{self, deep::Deep}};",
        "use crate::a::*;",
        "use crate::Renamed;",
        "use crate::Deep;",
        "use super::*; fn f(_: Renamed) {}",
        "fn f() { crate::a::make() }",
        "fn f() { use crate::a::make; }",
        "fn f(_: Vec<super::a::A>) {}",
        "fn f() { assert!(Some(crate::make()).is_some()) }",
        "mod inner { use super::super::a::A; }",
    ] {
        assert_eq!(cycles_with(text), ["a -> b -> a"], "{text}");
    }
}

#[test]
fn what_only_looks_like_a_cycle_passes() {
    for text in [
        "",
        "use crate::{InRoot, c::C};",
        "use super::*; fn f(_: InRoot) {}",
        "use super::*; fn f(a: u32, make: u32) -> u32 { a + make }",
        "/// See [`crate::a::A`].\nconst TEXT: &str = \"crate::a::A\";",
        "mod a { pub struct A; } use a::A;",
    ] {
        assert_eq!(cycles_with(text), [""; 0], "{text}");
    }
}

#[test]
fn a_long_cycle_is_found_below_the_root_and_across_files() {
    let cycles = cycles_in_files(&[
        ("lib.rs", "mod outer;"),
        ("outer/mod.rs", "mod x; mod y; #[path = \"elsewhere.rs\"] mod z; use z::Z;"),
        ("outer/x.rs", "mod leaf; pub struct X;"),
        ("outer/x/leaf.rs", "use crate::outer::y::Y;"),
        ("outer/y.rs", "use super::Z; pub struct Y;"),
        ("outer/elsewhere.rs", "pub struct Z(super::x::X);"),
    ]);
    assert_eq!(cycles, ["outer::x -> outer::y -> outer::z -> outer::x"]);
}
