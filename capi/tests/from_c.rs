//! The header is current, and C programs link with both libraries.

use std::path::Path;
use std::process::Command;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn the_header_is_what_cbindgen_makes() {
    let config = cbindgen::Config::from_file(format!("{ROOT}/cbindgen.toml")).unwrap();
    let bindings =
        cbindgen::Builder::new().with_config(config).with_src(format!("{ROOT}/src/lib.rs")).generate().unwrap();
    assert!(
        !bindings.write_to_file(format!("{ROOT}/include/wavesmith.h")),
        "the header was out of date, and is rewritten"
    );
}

/// Compiles a C program, links it with `library`, runs it, and returns what it printed.
fn output_of(source: &str, library: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let library = std::env::current_exe().unwrap().with_file_name(library);
    let program = folder.path().join("program");
    let root = Path::new(ROOT);
    let mut compiler = Command::new("cc");
    compiler
        .args(["-Wall", "-Werror", "-s", "-I"])
        .args([root.join("include"), root.join(source), library])
        .args(["-lm", "-o"]);
    assert!(compiler.arg(&program).status().unwrap().success());
    let output = Command::new(program).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_example_runs_with_either_library() {
    for library in ["libwavesmith_c.a", "libwavesmith_c.so"] {
        assert_eq!(output_of("examples/scale.c", library), "3 6 9 12\n");
    }
}

#[test]
fn addresses_variables_and_outcomes() {
    assert_eq!(output_of("tests/outcomes.c", "libwavesmith_c.so"), "total 42\n");
}

#[test]
fn mistakes_are_errors() {
    let output = output_of("tests/misuse.c", "libwavesmith_c.so");
    let starts = [
        "1 <ir> 2 3 <ir>:2:3: error",
        "2 - 0 0 a pointer that",
        "0 - 0 0 no error",
        "4 - 0 0 cannot load the",
        "2 - 0 0 not enough memory",
        "0 - 0 0 no error",
        "6 - 0 0 out of bounds",
    ];
    assert!(
        output.lines().count() == starts.len()
            && output.lines().zip(starts).all(|(line, start)| line.starts_with(start)),
        "{output}"
    );
}
