//! The commands' contract: outputs, messages and exit codes.

mod common;

use common::{wavesmith, words};

const SAXPY: &[u8] = include_bytes!("../examples/saxpy.ll");
const SAXPY_ARGUMENTS: &str = "--grid 4 f32:2 in:f32:1,2,3,4 inout:f32:10,20,30,40";

/// Fails as stated, and leaves nothing in the folder where `OUT` would have gone.
#[track_caller]
fn assert_refused(command: &str, input: &[u8], code: i32, message: &str) {
    let folder = tempfile::tempdir().unwrap();
    let command = command.replace("OUT", folder.path().join("result.bin").to_str().unwrap());
    wavesmith(&words(&command), input).assert_fails(code, message);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn bad_ir_is_shown_with_its_line() {
    let message = "<stdin>:2:20: error: ";
    assert_refused(
        "compile --mcpu gfx900 -o OUT",
        b"define void @f() {\n  %x = add i32 1,  %nowhere\n  ret void\n}",
        1,
        message,
    );
    assert_refused("llc -o OUT", b"define i32 @f() {\n  ret i64 0\n}", 1, "  ret i64 0\n  ^");
}

#[test]
fn a_processor_must_be_known_and_named() {
    assert_refused("compile --mcpu gfx9000 -o OUT", SAXPY, 1, "unknown processor 'gfx9000'; did you mean 'gfx900'?");
    assert_refused("compile -o OUT", b"define void @f() { ret void }", 1, "gfx900");
    let for_gfx900 = b"define void @f() \"target-cpu\"=\"gfx900\" { ret void }";
    assert_refused("llc -mcpu=fiji -o OUT", for_gfx900, 1, "was made for gfx900, not for gfx803");
    assert_refused("llc -mtriple=r600 -o OUT", SAXPY, 1, "the triple 'r600' is not supported");
    assert_refused("llc -mtriple=amdgcn-amd-linux -o OUT", SAXPY, 1, "'linux'");
}

#[test]
fn what_cannot_be_compiled_is_a_located_error() {
    let shader = b"define amdgpu_ps void @shader() { ret void }";
    assert_refused("llc -mtriple=amdgcn-amd-amdhsa -o OUT", shader, 1, "a shader under a triple for HSA");
    assert_refused("compile --mcpu gfx900 -o OUT", shader, 1, "use llc -filetype=obj");
    let source = b"declare void @elsewhere()\ndefine amdgpu_kernel void @k() {\n call void @elsewhere()\n ret void\n}";
    assert_refused("compile --mcpu gfx900 -o OUT", source, 1, "'elsewhere'");
    let source = b"define void @f() {\n call void asm \"v_mov_b33 v0, 0\", \"\"()\n ret void\n}";
    assert_refused(
        "llc -mcpu=gfx900 -o OUT",
        source,
        1,
        "<stdin>:2:2: error: in the inline assembly `v_mov_b33 v0, 0`",
    );
    let source = b"define amdgpu_kernel void @k() {\n %a = alloca [99999999 x i64], addrspace(5)\n store volatile i8 0, ptr addrspace(5) %a\n ret void\n}";
    assert_refused("llc -mcpu=gfx900 -o OUT", source, 1, "bytes of scratch");
}

#[test]
fn a_bad_run_names_its_cause() {
    assert_refused("run - --grid 4 f32:2 in:f32:1,2,3,4", SAXPY, 1, "3");
    assert_refused("run - --grid 4 f64:2 in:f32:1,2,3,4 out:f32:4:OUT", SAXPY, 1, "4 bytes");
    assert_refused("run - --grid 5 f32:2 in:f32:1,2,3,4,5 out:f32:4:OUT", SAXPY, 1, "out of bounds");
    assert_refused(
        "run - --grid 1",
        b"define amdgpu_kernel void @k() {\n call void @llvm.trap()\n unreachable\n}",
        1,
        "trap",
    );
}

#[test]
fn element_types_are_held_against_the_metadata() {
    let float_pointer = "argument 2 of kernel 'saxpy' is declared as float*, and is given 64-bit floats";
    assert_refused("run - --grid 2 f32:2 in:f64:1,2 out:f32:2:OUT", SAXPY, 1, float_pointer);
    assert_refused("run - --grid 2 f32:2 in:f32:1,2 out:bf16:4:OUT", SAXPY, 1, "16-bit floats");
    assert_refused("run - --grid 2 i32:2 in:f32:1,2 out:f32:2:OUT", SAXPY, 1, "as float, and is given 32-bit integers");
    let doubtful = wavesmith(&words("run - --grid 1 f32:2 in:f32:1 out:u64:1"), SAXPY);
    assert!(doubtful.stderr.starts_with("warning: argument 3"), "{}", doubtful.stderr);
    assert_eq!(doubtful.text(), "1073741824\n");
    let views = wavesmith(&words("run - --grid 1 u8:0,0,0,64 in:u32:0x3f800000 out:u8:4"), SAXPY);
    assert_eq!(views.stderr, "");
    assert_eq!(views.text(), "0 0 0 64\n");
}

#[test]
fn buffers_beyond_the_host_s_memory_are_refused() {
    let outputs = "out:u8:4294967296:OUT ".repeat(2000);
    assert_refused(&format!("run - --grid 1 {outputs}"), SAXPY, 1, "not enough memory");
    let error = wavesmith::Device::emulator().zeroed::<u64>(1 << 50).err().unwrap();
    assert!(error.to_string().contains("not enough memory"), "{error}");
}

#[test]
#[cfg(target_os = "linux")]
fn buffers_beyond_the_address_space_limit_are_refused() {
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", "ulimit -v 4000000 && exec \"$0\" run examples/saxpy.ll --grid 1 f32:2 null out:u8:2000000000"]);
    let output = shell.arg(env!("CARGO_BIN_EXE_wavesmith")).output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && message.contains("not enough memory"), "{message}");
}

#[test]
#[cfg(target_os = "linux")]
fn the_binary_can_be_loaded_at_a_random_address() {
    const ET_DYN: u16 = 3;
    let binary = std::fs::read(env!("CARGO_BIN_EXE_wavesmith")).unwrap();
    assert_eq!(binary[16..18], ET_DYN.to_ne_bytes());
}

#[test]
fn timing_is_reported_as_a_model() {
    let outcome = wavesmith(&words(&format!("run - --timing --stats - {SAXPY_ARGUMENTS}")), SAXPY);
    let reported = outcome.stderr.lines().find_map(|line| line.strip_prefix("modelled cycles on one compute unit: "));
    let cycles: u64 = reported.unwrap().parse().unwrap();
    // The arguments come from memory, and then the data.
    assert!((1000..3000).contains(&cycles), "{cycles}");
    assert!(outcome.text().ends_with(&format!("\"cycles\": {cycles}}}\n")));
}

#[test]
fn stalls_are_charged_to_the_waits_that_cause_them() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("stalls.tsv");
    let outcome = wavesmith(&words(&format!("run - --timing --stalls {} {SAXPY_ARGUMENTS}", path.display())), SAXPY);
    let table = std::fs::read_to_string(path).unwrap();
    let rows: Vec<Vec<&str>> = table.lines().map(|line| line.split('\t').collect()).collect();
    let column = rows[0].iter().position(|&name| name == "vector memory").unwrap();
    let longest = rows[1..].iter().max_by_key(|row| row[column].parse::<u64>().unwrap()).unwrap();
    assert!(longest.last().unwrap().contains("s_waitcnt vmcnt"), "{table}");
    assert!(longest[column].parse::<u64>().unwrap() >= 400, "a load from memory takes 500 cycles: {table}");
    let executions: u64 = rows[1..].iter().map(|row| row[0].parse::<u64>().unwrap()).sum();
    assert!(outcome.stderr.contains(&format!("instructions executed: {executions}\n")), "{}", outcome.stderr);
    assert!(outcome.stderr.contains("longest stalls:") && !outcome.stderr.contains("hot loop"), "{}", outcome.stderr);
}

#[test]
fn an_unknown_flag_suggests_the_nearest() {
    assert_refused("llc -filetyp=obj -o OUT", SAXPY, 2, "filetype");
    assert_refused("llc -stop-after=amdgpu-isle -o OUT", SAXPY, 2, "did you mean 'amdgpu-isel'");
}

#[test]
fn text_assembles_to_the_code_that_compile_writes() {
    let [direct, text] =
        ["compile --mcpu gfx900", "compile -S --mcpu gfx900"].map(|command| wavesmith(&words(command), SAXPY).bytes());
    let assembled = wavesmith(&["asm"], &text).bytes();
    let [ours, theirs] = [&direct, &assembled].map(|bytes| wavesmith(&["disasm"], bytes).text());
    assert!(ours.contains("v_fma_f32") && ours == theirs);
    assert_eq!(wavesmith(&words(&format!("run - {SAXPY_ARGUMENTS}")), &assembled).text(), "12 24 36 48\n");
}

#[test]
fn the_assembler_takes_labels_expressions_and_data() {
    let source = b"size = 3 * (2 + 2)\n1: s_mov_b32 s0, size | 0x100\n v_add_f32 v[size/4], -|v1|, 0.5\n s_cbranch_scc1 1b\n s_mov_b32 s1, end - 1b\n.long 0xbf810000\nend:";
    let text = wavesmith(&["disasm"], &wavesmith(&words("asm --mcpu gfx900"), source).bytes()).text();
    for line in [
        "s_mov_b32 s0, 0x10c",
        "v_add_f32_e64 v3, -|v1|, 0.5",
        "s_cbranch_scc1 65531",
        "s_mov_b32 s1, lit(0x20)",
        "s_endpgm",
    ] {
        assert!(text.contains(line), "`{line}` is not in {text}");
    }
    assert_refused("asm --mcpu gfx900 -o OUT", b"s_nop 0\n s_branch nowhere", 1, "<stdin>:2:11: error");
    assert_refused("asm --mcpu gfx900 -o OUT", b"a = b\nb = a", 1, "in terms of itself");
    assert_refused("asm --mcpu gfx900 -o OUT", b".zero 1 << 50", 1, "not supported");
    assert_refused("disasm -o OUT", SAXPY, 1, "not a readable ELF file");
}

#[test]
fn files_as_people_save_them_give_the_same_bytes() {
    let assembly = wavesmith(&words("compile -S --mcpu gfx900"), SAXPY).bytes();
    for (command, clean) in [("compile --mcpu gfx900", SAXPY), ("asm", &assembly)] {
        let saved = format!("\u{feff}{}", str::from_utf8(clean).unwrap().trim_end().replace('\n', "\r\n"));
        assert_eq!(wavesmith(&words(command), saved.as_bytes()).bytes(), wavesmith(&words(command), clean).bytes());
    }
}

#[test]
fn odd_names_stay_text() {
    let name = "a \"b\"; c: [#\\d";
    let source = "define amdgpu_kernel void @\"a \\22b\\22; c: [#\\5Cd\"(ptr addrspace(1) %\"true\") {\n store i32 7, ptr addrspace(1) %\"true\"\n ret void\n}";
    let text = wavesmith(&words("llc -mcpu=gfx900"), source.as_bytes()).bytes();
    let code_object = wavesmith(&["asm"], &text).bytes();
    assert_eq!(wavesmith(&["run", "-", "--kernel", name, "--grid", "1", "out:u32:1"], &code_object).text(), "7\n");
}

#[test]
fn the_bytes_do_not_depend_on_the_threads() {
    let source = include_bytes!("../examples/matmul.ll");
    let [one, many] =
        ["1", "4"].map(|threads| wavesmith(&["compile", "--mcpu", "gfx900", "-j", threads], source).bytes());
    assert_eq!(one, many);
}

#[test]
fn llc_shows_its_passes() {
    let outcome = wavesmith(&words("llc -time-passes -print-after=allocate-vgprs -stop-after=allocate-vgprs"), SAXPY);
    assert!(
        outcome.stderr.contains("IR Dump After allocate-vgprs") && outcome.stderr.contains("amdgpu-isel"),
        "{}",
        outcome.stderr
    );
    assert!(outcome.text().contains("function @saxpy {"));
    assert!(wavesmith(&words("llc -stop-after=dce"), SAXPY).text().contains("llvm.amdgcn.kernarg.segment.ptr"));
}

#[test]
fn the_module_s_flag_sets_the_code_object_version() {
    for (version, abi) in [(400, 2), (500, 3), (600, 4)] {
        let source = str::from_utf8(SAXPY).unwrap().replace("version\", i32 500", &format!("version\", i32 {version}"));
        assert_eq!(wavesmith(&words("compile --mcpu gfx900"), source.as_bytes()).bytes()[8], abi);
    }
}

#[test]
fn a_branch_that_the_first_rdna_would_get_wrong_is_padded() {
    for (processor, dwords, distance) in [("gfx1010", 63, 64), ("gfx1010", 64, 64), ("gfx1030", 63, 63)] {
        let text = format!("s_branch end\n.rept {dwords}\ns_nop 0\n.endr\nend: s_endpgm");
        let object = wavesmith(&["asm", "-c", "--mcpu", processor], text.as_bytes()).bytes();
        let listing = wavesmith(&["disasm"], &object).text();
        assert!(listing.contains(&format!("s_branch {distance} ")) && listing.contains("<end>\n"), "{listing}");
    }
}
