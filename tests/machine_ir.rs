//! Machine IR as text: it loses nothing after any pass, and a file that is wrong gets a located error.

mod common;

use common::{wavesmith, words};

const KERNEL: &str = "define amdgpu_kernel void @k() { ret void }\n---\n";

fn machine_passes() -> impl Iterator<Item = &'static str> {
    wavesmith_backend_gcn::pass_names().skip_while(|&name| name != "amdgpu-isel")
}

fn llc(flags: &str, input: &[u8]) -> common::Outcome {
    wavesmith(&words(&format!("llc -j1 {flags}")), input)
}

/// Every kernel is stopped after every pass, on one of the processors.
#[test]
fn going_on_from_the_text_gives_the_code_of_a_straight_run() {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/kernels")).unwrap();
    let mut paths: Vec<_> = folder.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().unwrap() == "ll");
    paths.sort();
    for (number, path) in paths.iter().enumerate() {
        let source = std::fs::read_to_string(path).unwrap();
        let named = source.lines().find_map(|line| line.strip_prefix("; Processors:"));
        let processors = words(named.unwrap_or("gfx600 gfx803 gfx900 gfx908 gfx942 gfx1030w64 gfx1100 gfx1201"));
        let target =
            format!("-mcpu={}", processors[number % processors.len()].replace("w64", " -mattr=+wavefrontsize64"));
        let straight = llc(&target, source.as_bytes()).text();
        for pass in machine_passes() {
            let text = llc(&format!("{target} -stop-after={pass}"), source.as_bytes()).bytes();
            let resumed = llc(&format!("{target} -start-after={pass}"), &text).text();
            assert!(resumed == straight, "{} differs with {target} after {pass}", path.display());
        }
    }
}

#[test]
fn every_machine_pass_has_a_file_test() {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/lit/machine");
    let has_test = |pass: &&str| ["mir", "ll"].iter().any(|ending| folder.join(format!("{pass}.{ending}")).exists());
    assert_eq!(machine_passes().filter(|pass| !has_test(pass)).collect::<Vec<_>>(), [""; 0]);
}

fn run_on(lines: &str) -> common::Outcome {
    llc("-mcpu=gfx900 -run-pass=machine-scheduler", format!("{KERNEL}function @k {{\n{lines}\n}}\n").as_bytes())
}

#[test]
fn modifiers_survive() {
    let add = "%v1 = v_add_f32 %v0, %v0 tied (%v0) form:Dpp neg:1 dpp_ctrl:273 row_mask:15 bank_mask:3 bound_ctrl";
    assert!(run_on(&format!("bb.0:\n%v0 = UNDEFINE\n{add}\ns_endpgm")).text().contains(add));
}

#[test]
fn a_fault_in_the_syntax_is_located() {
    for (lines, message) in [
        ("bb.1:", "4:1: error: expected 'bb.0:'"),
        ("bb.0:\nv_wmma_f32_16x16x16_f16", "5:1: error: expected an instruction of gfx900"),
        ("bb.0:\ns_branch bb.7", "5:10: error: expected a block of this function"),
        ("bb.0:\n%v0x2[2] = UNDEFINE", "5:1: error: expected a virtual register"),
        ("bb.0:\n%v0 = UNDEFINE\n%s0 = UNDEFINE", "6:1: error: an earlier register has this number"),
        ("bb.0:\ns_nop immediate:70000", "5:7: error: '70000' is not a value of 'immediate'"),
        ("bb.0:\n%s0x2 = ADDRESS @absent", "5:17: error: the IR has no @absent"),
        ("bb.0:\nCALL\ns_endpgm", "3:10: error: @k is not valid after"),
        ("bb.0:\n%v0 = COPY 5\ns_endpgm", "has the wrong kinds of operand"),
        ("assembly \"\" (tie:0:1:1)\nbb.0:\n(), () = INLINE_ASSEMBLY (), assembly.0\ns_endpgm", "ties an operand"),
        ("budget vgprs:999\nbb.0:", "4:1: error: gfx900 does not allow this budget"),
    ] {
        run_on(lines).assert_fails(1, message);
    }
    llc("-run-pass=peephole-opt", b"--- |\n  define void @f() { ret void }\n").assert_fails(1, "LLVM's own MIR");
}

#[test]
fn a_pass_that_fails_on_text_points_at_the_text() {
    let text = format!("{KERNEL}function @k {{\nbb.0:\nv0 = COPY v1\ns_endpgm\n}}\n");
    llc("-mcpu=gfx900 -start-after=lower-pseudos", text.as_bytes()).assert_fails(1, "3:10: error: @k breaks a rule");
}

#[test]
fn the_rules_of_ssa_are_verified_on_both_cfgs() {
    let diamond = |first_side: &str, second_side: &str| {
        format!(
            "bb.0:\n%s0x2 = s_and_saveexec_b64 vcc purpose:NarrowExec\ns_cbranch_execz bb.2\ns_branch bb.1
            bb.1:\n{first_side}\ns_branch bb.2
            bb.2:\n{second_side}\nexec = s_or_b64 exec, %s0x2 purpose:RestoreExec\ns_endpgm"
        )
    };
    run_on(&diamond("%s1 = s_mov_b32 0", "%s2 = PHI bb.0 off, bb.1 %s1")).text();
    for (first_side, second_side, message) in [
        ("%s1 = s_mov_b32 0\n%s1 = s_mov_b32 1", "", "%s1 is defined again"),
        ("%s1 = s_mov_b32 0", "%s2 = COPY %s1", "does not dominate it in the Wave CFG"),
        ("%v1 = v_mov_b32 0", "%v2 = COPY %v1", "does not dominate it in the Lane CFG"),
        ("", "%v1 = v_mov_b32 0", "runs with other lanes than its block's"),
        ("%v1 = v_mov_b32 0", "%v2 = PHI bb.1 %v1", "needs one input for each predecessor"),
        ("%v1 = v_mov_b32 0", "%v2 = PHI bb.0 %v1, bb.1 %v1", "not defined by the end of bb.0"),
    ] {
        run_on(&diamond(first_side, second_side)).assert_fails(1, message);
    }
}

#[test]
fn lanes_may_not_bypass_a_flow_block_beside_a_matrix_instruction() {
    let text = llc("-mcpu=gfx90a -stop-after=bypass-flow-blocks", include_bytes!("../examples/collatz.ll")).text();
    let text = text.replace("bb.1:\n", "bb.1:\n%v90 = UNDEFINE\n%v91x4 = v_mfma_f32_4x4x1f32 %v90, %v90, 0\n");
    llc("-mcpu=gfx90a -start-after=bypass-flow-blocks", text.as_bytes()).assert_fails(1, "lanes bypass bb.2");
}

#[test]
fn line_endings_and_a_byte_order_mark_change_nothing() {
    let source = include_bytes!("../examples/collatz.ll");
    let text = llc("-mcpu=gfx900 -stop-after=machine-scheduler", source).text();
    for ending in ["\r\n", "\r"] {
        let saved = format!("\u{feff}{}", text.trim_end().replace('\n', ending).replace("  ", "\t"));
        let resumed = llc("-mcpu=gfx900 -start-after=machine-scheduler", saved.as_bytes()).text();
        assert_eq!(resumed, llc("-mcpu=gfx900", source).text());
    }
}
