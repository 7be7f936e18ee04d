//! `compile` links relocatable objects, and writes bundles, which `run` and `disasm` read.

mod common;

use common::{Outcome, wavesmith, words};
use tempfile::TempDir;
use wavesmith_runtime::CodeObject;

/// Stores what `@f` makes of each work-item's id.
const CALLER: &str = r#"
declare i32 @f(i32)
define amdgpu_kernel void @k(ptr addrspace(1) %out) #0 {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %value = call i32 @f(i32 %id)
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %value, ptr addrspace(1) %slot
  ret void
}
attributes #0 = { nounwind }
"#;
const RUN: &str = "--grid 4 out:i32:4";

fn adding(linkage: &str, amount: i32) -> String {
    format!("define {linkage} i32 @f(i32 %x) noinline {{\n %y = add i32 %x, {amount}\n ret i32 %y\n}}\n")
}

/// In a command, `@name` is a file in this folder.
struct Folder(TempDir);

impl Folder {
    fn new() -> Folder {
        Folder(TempDir::new().unwrap())
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.0.path().join(name), contents).unwrap();
    }

    fn try_with(&self, command: &str, input: &[u8]) -> Outcome {
        let prefix = format!("{}/", self.0.path().display());
        let arguments: Vec<String> = words(command).iter().map(|word| word.replace('@', &prefix)).collect();
        let outcome = wavesmith(&arguments.iter().map(String::as_str).collect::<Vec<_>>(), input);
        Outcome { stderr: outcome.stderr.replace(&prefix, ""), ..outcome }
    }

    fn run(&self, command: &str) -> Outcome {
        self.try_with(command, b"")
    }

    /// Writes `NAME.ll` and `NAME.o`.
    fn object(&self, name: &str, flags: &str, text: &str) {
        self.write(&format!("{name}.ll"), text);
        self.run(&format!("llc -filetype=obj -mcpu={flags} @{name}.ll -o @{name}.o")).bytes();
    }
}

#[test]
fn objects_and_ir_call_each_other() {
    for processor in
        ["gfx701", "gfx803", "gfx900", "gfx90a", "gfx942", "gfx1030", "gfx1100 -mattr=+wavefrontsize64", "gfx1201"]
    {
        let folder = Folder::new();
        folder.object("k", processor, CALLER);
        folder.object("f", processor, &adding("linkonce_odr", 10));
        for inputs in ["@k.o @f.o", "@f.o @k.ll", "@k.o @f.ll"] {
            assert_eq!(folder.run(&format!("run {inputs} {RUN}")).text(), "10 11 12 13\n", "{processor}: {inputs}");
        }
    }
}

#[test]
fn variables_and_tables_of_functions_cross_objects() {
    let folder = Folder::new();
    let callee = "@table = external addrspace(1) global ptr\n@base = external addrspace(1) global i32
        @absent = extern_weak addrspace(1) global i32
        define i32 @f(i32 %x) {
          %g = load ptr, ptr addrspace(1) @table\n %b = load i32, ptr addrspace(1) @base
          %y = call i32 %g(i32 %x, i32 %b)\n %null = icmp eq ptr addrspace(1) @absent, null
          %z = select i1 %null, i32 %y, i32 -1\n ret i32 %z\n}";
    let data = "@base = addrspace(1) global i32 7\n@table = addrspace(1) global ptr @times
        define internal i32 @times(i32 %x, i32 %y) {\n %z = mul i32 %x, %y\n ret i32 %z\n}";
    [("k", CALLER), ("f", callee), ("data", data)].iter().for_each(|(name, text)| folder.object(name, "gfx900", text));
    assert_eq!(folder.run(&format!("run @k.o @f.o @data.o {RUN}")).text(), "0 7 14 21\n");
}

#[test]
fn a_kernel_gets_the_registers_and_stack_of_the_definition_that_wins() {
    let hungry = r#"define i32 @f(i32 %x) "amdgpu-flat-work-group-size"="1,64" {
          %array = alloca [6000 x i32], addrspace(5)
          %far = sub i32 5999, %x
          %slot = getelementptr i32, ptr addrspace(5) %array, i32 %far
          store volatile i32 %x, ptr addrspace(5) %slot
          %y = load volatile i32, ptr addrspace(5) %slot
          %z = call i32 asm "v_accvgpr_write_b32 a20, $1\0As_mov_b32 s90, 5\0As_nop 4\0Av_accvgpr_read_b32 v200, a20\0As_nop 4\0Av_add_u32 $0, s90, v200", "=v,v,~{v200},~{a20},~{s90}"(i32 %y)
          ret i32 %z
        }"#;
    let with_weak = CALLER.replace("declare i32 @f(i32)", &adding("weak", 1));
    for processor in ["gfx908", "gfx90a"] {
        let folder = Folder::new();
        folder.object("k", processor, &with_weak.replace("nounwind", r#""amdgpu-flat-work-group-size"="1,64""#));
        folder.object("wide", processor, &with_weak);
        folder.object("f", processor, hungry);
        assert_eq!(folder.run(&format!("run @k.o {RUN}")).text(), "1 2 3 4\n");
        assert_eq!(folder.run(&format!("run @k.o @f.o --stack 0 {RUN}")).text(), "5 6 7 8\n");
        let kernel = CodeObject::parse(&folder.run("compile @k.o @f.o").bytes()).unwrap().kernels.remove(0).metadata;
        assert!(kernel.vgpr_count > 200 && kernel.agpr_count == Some(21) && kernel.sgpr_count > 90, "{kernel:?}");
        assert!(kernel.private_segment_fixed_size >= 24000, "{kernel:?}");
        folder.run("compile @wide.o @f.o").assert_fails(1, "'k' of wide.o may call 'f' of f.o, and so needs");
    }
}

#[test]
fn of_two_weak_kernels_the_first_remains() {
    let folder = Folder::new();
    for (name, amount) in [("a", 1), ("b", 2)] {
        let text =
            CALLER.replace("define", "define weak_odr").replace("declare i32 @f(i32)", &adding("internal", amount));
        folder.object(name, "gfx900", &text);
    }
    assert_eq!(folder.run(&format!("run @b.o @a.o {RUN}")).text(), "2 3 4 5\n");
}

#[test]
fn what_does_not_fit_together_is_named() {
    let (folder, callee) = (Folder::new(), adding("", 1));
    let version_4 = "!llvm.module.flags = !{!0}\n!0 = !{i32 1, !\"amdhsa_code_object_version\", i32 400}\n";
    let with_lds = "@l = addrspace(3) global i32 poison
        define i32 @f(i32 %x) {\n store volatile i32 %x, ptr addrspace(3) @l\n ret i32 %x\n}";
    folder.object("k", "gfx900 -mattr=-xnack", CALLER);
    folder.object("f", "gfx900", &callee);
    folder.object("other", "gfx906", &callee);
    folder.object("replay", "gfx900 -mattr=+xnack", &callee);
    folder.object("old", "gfx900", &[&callee, version_4].concat());
    folder.object("lds", "gfx900", with_lds);
    let assembly = folder.run("llc -mcpu=gfx900 @lds.ll -o -").bytes();
    folder.try_with("asm -c -o @assembled.o", &assembly).bytes();
    let handing_over =
        "define amdgpu_kernel void @hand(ptr addrspace(1) %p) {\n store ptr @hidden, ptr addrspace(1) %p\n ret void\n}";
    folder.object("hands", "gfx900", &[&with_lds.replace("@f(", "@hidden("), handing_over].join("\n"));
    folder.object("split", "gfx90a -mattr=+tgsplit", CALLER);
    folder.object("whole", "gfx90a", &callee);
    folder.object("k32", "gfx1100", CALLER);
    folder.object("f64", "gfx1100 -mattr=+wavefrontsize64", &callee);
    folder.run("compile @k.o @f.o -o @linked.hsaco").bytes();
    for (inputs, message) in [
        ("@k.o", "undefined symbol 'f', which k.o uses"),
        ("@k.o @f.o @f.ll", "'f' is defined in both f.o and f.ll"),
        ("@k.o @other.o", "k.o was made for gfx900:xnack-, but other.o for gfx906"),
        ("@f.o @k.o @replay.o", "k.o was made for gfx900:xnack-, but replay.o for gfx900:xnack+"),
        ("@k.o @f.o --mcpu gfx90a", "k.o was made for gfx900:xnack-, not for gfx90a"),
        ("@k.o @old.o", "k.o is of code object version 5, but old.o is of code object version 4"),
        ("@k.o @lds.o", "'f' of lds.o by way of another object, and that function may use an LDS variable"),
        ("@k.o @lds.ll", "may use an LDS variable"),
        ("@k.o @assembled.o", "may use an LDS variable"),
        ("@k.o @f.o @hands.o", "'hidden' of hands.o by way of another object"),
        ("@split.o @whole.o", "is for threadgroup split mode, but reaches 'f' of whole.o"),
        ("@k32.o @f64.o", "is for waves of 32, but reaches 'f' of f64.o, which is for waves of 64"),
        ("@linked.hsaco", "not a relocatable object"),
    ] {
        folder.run(&format!("compile {inputs}")).assert_fails(1, message);
    }
    folder.run("compile -S @k.o @f.o").assert_fails(2, "-S takes no objects");
}

#[test]
fn printf_formats_merge() {
    let prints = |text: &str, word: &str| {
        let call = "%printed = call i32 (ptr addrspace(4), ...) @printf(ptr addrspace(4) @format)\n ret ";
        let format = format!("@format = private addrspace(4) constant [4 x i8] c\"{word}\\0A\\00\"");
        format!("{format}\ndeclare i32 @printf(ptr addrspace(4), ...)\n{}", text.replace(" ret ", call))
    };
    let folder = Folder::new();
    folder.object("quiet", "gfx900", CALLER);
    folder.object("k", "gfx900", &prints(CALLER, "kk"));
    folder.object("f", "gfx900", &prints(&adding("", 1), "ff"));
    for (inputs, expected) in
        [("@quiet.o @f.o", "ff\n1\n"), ("@k.ll @f.o", "ff\nkk\n1\n"), ("@k.o @f.ll", "ff\nkk\n1\n")]
    {
        assert_eq!(folder.run(&format!("run {inputs} --grid 1 out:i32:1")).text(), expected, "{inputs}");
    }
    folder.run("compile @k.o @f.o").assert_fails(1, "k.o and f.o give one number to different printf formats");
}

/// An archive of these files, without an index.
fn archive(folder: &Folder, names: &[&str]) -> Vec<u8> {
    let mut archive = b"!<arch>\n".to_vec();
    for name in names {
        let bytes = std::fs::read(folder.0.path().join(name)).unwrap();
        archive.extend(format!("{:48}{:<10}`\n", format!("{name}/"), bytes.len()).bytes().chain(bytes));
        archive.resize(archive.len().next_multiple_of(2), b'\n');
    }
    archive
}

#[test]
fn an_archive_gives_only_the_members_that_are_needed() {
    let folder = Folder::new();
    let forwarding = "declare i32 @g(i32)\ndefine i32 @f(i32 %x) {\n %y = call i32 @g(i32 %x)\n ret i32 %y\n}";
    folder.object("k", "gfx900", CALLER);
    folder.object("f", "gfx900", forwarding);
    folder.object("g", "gfx900", &adding("", 20).replace("@f", "@g"));
    folder.object("later", "gfx900", &adding("", 1));
    folder.object("broken", "gfx906", &forwarding.replace("@f", "@unused").replace("@g", "@missing"));
    folder.write("notes.txt", "no object");
    folder.write("lib.a", archive(&folder, &["notes.txt", "g.o", "broken.o", "f.o", "later.o"]));
    for inputs in ["@k.o @lib.a", "@lib.a @k.ll"] {
        assert_eq!(folder.run(&format!("run {inputs} {RUN}")).text(), "20 21 22 23\n", "{inputs}");
    }
    assert_eq!(folder.run(&format!("run @later.o @k.o @lib.a {RUN}")).text(), "1 2 3 4\n");
    folder.write("half.a", archive(&folder, &["f.o"]));
    folder.run("compile @k.o @half.a").assert_fails(1, "undefined symbol 'g', which half.a(f.o) uses");
    folder.run("compile @lib.a").assert_fails(1, "nothing to link");
}

#[test]
fn a_library_gives_what_only_an_object_needs() {
    let folder = Folder::new();
    folder.object("k", "gfx900", CALLER);
    folder.write("library.ll", adding("linkonce_odr", 5));
    assert_eq!(folder.run(&format!("run @k.o --link @library.ll {RUN}")).text(), "5 6 7 8\n");
}

#[test]
fn constructors_are_listed_by_priority_across_objects() {
    let folder = Folder::new();
    let list =
        |section: &str, number: u32| format!(".section {section},\"aw\",@init_array\n.p2align 3\n.quad {number}\n");
    let objects = [
        ("a.o", list(".init_array", 3) + &list(".init_array.200", 2)),
        ("b.o", list(".init_array.7", 1) + &list(".init_array", 4)),
    ];
    for (name, text) in objects {
        folder.try_with(&format!("asm -c --mcpu gfx900 -o @{name}"), text.as_bytes()).bytes();
    }
    let copy = "@__init_array_start = external addrspace(1) constant [0 x i64]
        @__init_array_end = external addrspace(1) constant [0 x i64]
        define amdgpu_kernel void @k(ptr addrspace(1) %out) {
          %first = load <4 x i64>, ptr addrspace(1) @__init_array_start, align 8
          store <4 x i64> %first, ptr addrspace(1) %out, align 8
          %last = load i64, ptr addrspace(1) getelementptr (i64, ptr addrspace(1) @__init_array_end, i64 -1)
          %slot = getelementptr i64, ptr addrspace(1) %out, i64 4
          store i64 %last, ptr addrspace(1) %slot\n ret void\n}";
    folder.object("k", "gfx900", copy);
    assert_eq!(folder.run("run @k.o @a.o @b.o --grid 1 out:u64:5").text(), "1 2 3 4 4\n");
}

#[test]
fn the_linker_defines_dso_handle() {
    let folder = Folder::new();
    let kernel = "@__dso_handle = external hidden addrspace(1) global i8
        define amdgpu_kernel void @k(ptr addrspace(1) %out) {
          %byte = load volatile i8, ptr addrspace(1) @__dso_handle
          %next = add i8 %byte, 1
          store i8 %next, ptr addrspace(1) %out\n ret void\n}";
    folder.object("k", "gfx900", kernel);
    folder.write("k.ll", kernel);
    for input in ["k.o", "k.ll"] {
        assert_eq!(folder.run(&format!("run @{input} --grid 1 out:u8:1")).text(), "1\n");
    }
}

#[test]
fn a_damaged_object_links_or_is_refused() {
    let folder = Folder::new();
    folder.object("k", "gfx90a", CALLER);
    folder.object("f", "gfx90a", &adding("", 1));
    let objects = ["k.o", "f.o"].map(|name| std::fs::read(folder.0.path().join(name)).unwrap());
    let mut refusals = 0;
    for (which, at) in (0..2).flat_map(|which| (0..objects[which].len()).map(move |at| (which, at))) {
        for change in [1, 0x10, 0xff] {
            let mut objects = objects.clone();
            objects[which][at] ^= change;
            let read: Result<_, _> = objects.iter().map(|bytes| wavesmith_mc::Relocatable::read("o", bytes)).collect();
            refusals += usize::from(read.and_then(|objects| wavesmith_mc::link(objects, None)).is_err());
        }
    }
    assert!(refusals > 1000, "{refusals}");
}

#[test]
fn a_bundle_holds_what_each_processor_alone_gives() {
    let (folder, text) = (Folder::new(), CALLER.replace("declare i32 @f(i32)", &adding("", 10)));
    folder.try_with("compile --mcpu gfx90a:xnack+,gfx1100,gfx10-3-generic -o @all", text.as_bytes()).bytes();
    let bundle = std::fs::read(folder.0.path().join("all")).unwrap();
    for (asked, entry) in [("gfx90a", "gfx90a:xnack+"), ("gfx1100", "gfx1100"), ("gfx1031", "gfx10-3-generic")] {
        let alone = folder.try_with(&format!("compile --mcpu {entry}"), text.as_bytes()).bytes();
        assert!((0..bundle.len()).step_by(4096).any(|start| bundle[start..].starts_with(&alone)), "{entry}");
        assert_eq!(folder.run(&format!("run @all --mcpu {asked} {RUN}")).text(), "10 11 12 13\n");
        let expected = folder.try_with("disasm", &alone).text().replace("<stdin>", &format!("<stdin>({entry})"));
        assert_eq!(folder.try_with(&format!("disasm --mcpu {asked}"), &bundle).text(), expected);
        assert!(folder.try_with("disasm", &bundle).text().contains(&expected));
    }
    folder.run(&format!("run @all {RUN}")).assert_fails(0, "running the code for gfx90a:xnack+");
    let listed = "has no code for gfx90a:xnack-; it has code for gfx10-3-generic, gfx1100, gfx90a:xnack+";
    folder.run("disasm @all --mcpu gfx90a:xnack-").assert_fails(1, listed);
    folder.try_with(&format!("run - {RUN}"), &bundle[..5000]).assert_fails(1, "the bundle is damaged");
    folder.run("compile @all").assert_fails(1, "all is a bundle, which cannot be linked");
    folder.write("named.ll", text.replace("nounwind", r#""target-cpu"="gfx900""#));
    folder.run("compile @named.ll --mcpu gfx900,gfx90a").assert_fails(1, "made for gfx900, not for gfx90a");
    folder.run("compile examples/saxpy.ll --mcpu gfx900,gfx900").assert_fails(1, "cannot hold gfx900 twice");
    folder.run("compile -S examples/saxpy.ll --mcpu gfx900,gfx90a").assert_fails(2, "-S takes one processor");
}

/// An x86-64 ELF file with only `.hip_fatbin` and the section names.
fn host_file(contents: &[u8]) -> Vec<u8> {
    const NAMES: &[u8] = b"\0.hip_fatbin\0\0\0\0";
    let mut file = b"\x7fELF\x02\x01\x01".to_vec();
    file.resize(16, 0);
    file.extend([3, 62, 1, 0].map(u16::to_le_bytes).concat());
    file.extend([0, 0, 64].map(u64::to_le_bytes).concat());
    file.extend([0, 0, 64, 0, 0, 64, 3, 1].map(u16::to_le_bytes).concat());
    for (name, kind, offset, size) in
        [(0, 0, 0, 0), (0, 3, 256, NAMES.len()), (1, 1, 256 + NAMES.len(), contents.len())]
    {
        file.extend([name | kind << 32, 0, 0, offset as u64, size as u64, 0, 1, 0].map(u64::to_le_bytes).concat());
    }
    [&file, NAMES, contents].concat()
}

#[test]
fn a_host_program_s_kernel_is_found_in_any_of_its_bundles() {
    let folder = Folder::new();
    let bundles = [("@first(", 1), ("@second(", 2)].map(|(name, amount)| {
        let text = CALLER.replace("@k(", name).replace("declare i32 @f(i32)", &adding("", amount));
        folder.try_with("compile --mcpu gfx900,gfx1100", text.as_bytes()).bytes()
    });
    folder.write("host", host_file(&bundles.join(&[0; 24][..])));
    assert_eq!(folder.run(&format!("run @host --kernel second --mcpu gfx1100 {RUN}")).text(), "2 3 4 5\n");
    folder.run(&format!("run @host {RUN}")).assert_fails(1, "name one of first, second");
    let listing = folder.run("disasm @host --mcpu gfx900").text();
    assert!(listing.contains("<first>:") && listing.contains("<second>:"), "{listing}");
}
