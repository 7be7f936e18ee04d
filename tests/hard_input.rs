//! Input past the limits, odd text, and faults of the compiler's own.

mod common;

use common::{wavesmith, words};

fn kernel(body: &str) -> String {
    format!("define amdgpu_kernel void @k(ptr addrspace(1) %out) {{\n{body}\nret void\n}}\n")
}

fn numbered(count: u32, line: &str) -> String {
    (0..count).map(|index| line.replace('#', &index.to_string()) + "\n").collect()
}

#[test]
fn ir_past_a_limit_is_refused() {
    let copy = |ty: &str| {
        kernel(&format!("%v = load volatile {ty}, ptr addrspace(1) %out\nstore {ty} %v, ptr addrspace(1) %out"))
    };
    let lds = "@l = addrspace(3) global [65537 x i8] poison\n".to_owned();
    for (source, message) in [
        (format!("@g = global {}i8", "[1 x ".repeat(100_000)), "deeper than 128"),
        (format!("!0 = {}", "!{".repeat(100_000)), "deeper than 128"),
        (copy("i8388607"), "wider than 65536"),
        (copy("i4097"), "a value of type"),
        (copy("<4000000000 x i8>"), "a vector of"),
        (copy("<65536 x i1>"), "a value of type"),
        (copy("<128 x i4096>"), "a value of type"),
        (copy("[1000000000 x i8]"), "a value of type"),
        (copy("[4000000000 x {}]"), "a value of type"),
        (
            "@g = addrspace(1) global [4000000000000 x [4000000000000 x i64]] zeroinitializer".into(),
            "a variable of more",
        ),
        (numbered(400, "@g# = addrspace(1) constant [20000000 x i8] zeroinitializer"), "data and padding"),
        (numbered(400, "@g# = addrspace(1) global i8 1, align 16777216"), "data and padding"),
        (numbered(400, "define void @f#() align 16777216 { ret void }"), "data and padding"),
        ("define void @f() align 4294967296 { ret void }".into(), "an alignment of more"),
        (kernel("call void asm sideeffect \".fill 200000000, 1, 1\", \"\"()"), "filling and padding"),
        (lds + &kernel("store volatile i8 1, ptr addrspace(3) @l"), "65537 bytes of LDS"),
        (
            kernel("%a = alloca [4000000000 x i32], addrspace(5)\nstore volatile i32 1, ptr addrspace(5) %a"),
            "of scratch",
        ),
    ] {
        wavesmith(&words("llc -mcpu=gfx900 -filetype=obj"), source.as_bytes()).assert_fails(1, message);
    }
}

#[test]
fn forced_inlining_that_doubles_is_refused() {
    let mut source =
        "define internal void @f0(ptr addrspace(1) %p) {\nstore volatile i32 1, ptr addrspace(1) %p\nret void\n}\n"
            .to_owned();
    for level in 1..=40 {
        let call = format!("call void @f{}(ptr addrspace(1) %p)\n", level - 1);
        source +=
            &format!("define internal void @f{level}(ptr addrspace(1) %p) alwaysinline {{\n{call}{call}ret void\n}}\n");
    }
    source += &kernel("call void @f40(ptr addrspace(1) %out)");
    let outcome = wavesmith(&words("compile --mcpu gfx900"), source.as_bytes());
    outcome.assert_fails(1, "alwaysinline would add more than the limit");
    // The same chain is no problem where each level folds away.
    let folding = source.replace("store volatile i32 1, ptr addrspace(1) %p\n", "");
    assert_eq!(wavesmith(&words("compile --mcpu gfx900"), folding.as_bytes()).code, Some(0));
}

#[test]
fn assembly_past_a_limit_is_refused() {
    for (source, message) in [
        (".zero 1 << 40".into(), "filling and padding"),
        (".zero -1".into(), "a negative size"),
        (".fill 1 << 60, 8, 1".into(), "filling and padding"),
        (".rept 1 << 60\ns_nop 0\n.endr".into(), "more than the limit of 64 MiB"),
        (".macro m\nm\n.endm\nm".into(), "nest more than 256 deep"),
        (".macro m a\nm \\a\\a\n.endm\nm x".into(), "more than the limit of 64 MiB"),
        (".macro m n\n.if \\n\nm (\\n-1)\nm (\\n-1)\n.endif\n.endm\nm 60".into(), "more than the limit of 64 MiB"),
        (".p2align 40".into(), "up to 2^24"),
        (numbered(300, ".section .data.#\n.p2align 24\n.byte 1"), "filling and padding"),
        (format!(".long {}", "(".repeat(100_000)), "more than 64 deep"),
        (format!(".amdgpu_metadata\n{}\n.end_amdgpu_metadata", "- ".repeat(1000)), "more than 16 deep"),
    ] {
        wavesmith(&words("asm --mcpu gfx900"), source.as_bytes()).assert_fails(1, message);
    }
}

#[test]
fn a_code_object_with_a_huge_segment_is_refused() {
    const LOAD: u8 = 1;
    let mut bytes = wavesmith(&words("compile --mcpu gfx900"), kernel("").as_bytes()).bytes();
    let (first, count) = (usize::from(bytes[32]), usize::from(bytes[56]));
    let header = (0..count).map(|index| first + 56 * index).rfind(|&header| bytes[header] == LOAD).unwrap();
    bytes[header + 40..][..8].copy_from_slice(&(1u64 << 40).to_le_bytes());
    wavesmith(&words("run - --grid 1 out:u32:1"), &bytes).assert_fails(1, "segments span more");
}

#[test]
fn odd_names_assemble_back_to_the_same_code() {
    let names = r#"a\22b|a\0Ab|a\0Db|a\09b|a: b|#x|a #b|\FF\FE|true|null|~|1.5|0x10|a;b|/*|a\\n|it's| a |é|- x|v0|vcc|off|a@b|---|\0A.end_amdgpu_metadata\0A"#;
    let callees: String = (names.split('|').zip(1..))
        .map(|(name, value)| format!("define hidden i32 @\"{name}\"() noinline {{ ret i32 {value} }}\n"))
        .collect();
    let calls: String = (names.split('|').zip(0..))
        .map(|(name, at)| format!("%v{at} = call i32 @\"{name}\"()\n%p{at} = getelementptr i32, ptr addrspace(1) %out, i32 {at}\nstore i32 %v{at}, ptr addrspace(1) %p{at}\n"))
        .collect();
    let round_trip =
        |source: &str| wavesmith(&["asm"], &wavesmith(&words("llc -mcpu=gfx900"), source.as_bytes()).bytes()).bytes();
    let count = names.split('|').count();
    let found =
        wavesmith(&words(&format!("run - --grid 1 out:u32:{count}")), &round_trip(&(callees + &kernel(&calls)))).text();
    assert_eq!(words(&found), (1..=count).map(|value| value.to_string()).collect::<Vec<_>>());

    let kernels: String = names
        .split('|')
        .map(|name| format!("define amdgpu_kernel void @\"{name}\"(i32 %\"{name}\") {{ ret void }}\n"))
        .collect();
    let direct = wavesmith(&words("compile --mcpu gfx900"), kernels.as_bytes()).bytes();
    let [direct, assembled] = [direct, round_trip(&kernels)].map(|bytes| {
        let kernels = wavesmith_runtime::CodeObject::parse(&bytes).unwrap().kernels;
        kernels.into_iter().map(|kernel| kernel.metadata.name).collect::<Vec<_>>()
    });
    assert_eq!(direct, assembled);
    assert_eq!(direct[..5], ["a\"b", "a\nb", "a\rb", "a\tb", "a: b"]);
}

#[test]
fn a_lone_carriage_return_ends_a_line() {
    let source = "s_nop 1 ; first\ns_endpgm\n";
    let [clean, old] = [source, &source.replace('\n', "\r")]
        .map(|text| wavesmith(&words("asm --mcpu gfx900"), text.as_bytes()).bytes());
    assert_eq!(clean, old);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "; RUN: echo one | FileCheck %s\r; CHECK: one\r").unwrap();
    assert!(wavesmith(&["test", file.path().to_str().unwrap()], b"").text().ends_with("1 PASS\n"));
}

#[test]
fn a_no_break_space_is_named() {
    wavesmith(&words("asm --mcpu gfx900"), "s_nop\u{a0}0".as_bytes()).assert_fails(1, "U+00A0");
    wavesmith(&words("compile --mcpu gfx900"), kernel("ret\u{a0}void").as_bytes()).assert_fails(1, "U+00A0");
}

#[test]
fn a_panic_names_the_pass_and_the_function() {
    let mut module = wavesmith::read(kernel("").as_bytes()).unwrap();
    let body = &mut module.bodies[module.declarations.find_global("k").unwrap()];
    let entry = body.entry();
    body[entry].insts.clear();
    let options = wavesmith::Options::new("gfx900".parse().unwrap(), wavesmith::FileType::CodeObject);
    let message = wavesmith::generate(&mut module, &options).unwrap_err().message;
    let pass = message.strip_prefix("internal error in pass '").and_then(|rest| rest.split_once("' on 'k'"));
    assert!(wavesmith_backend_gcn::pass_names().any(|name| Some(name) == pass.map(|pass| pass.0)), "{message}");
    assert!(message.ends_with(wavesmith_midend::HOW_TO_REPORT));
}
