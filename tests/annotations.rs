//! What compiled code tells the emulator's checks: its annotations, and the frames of its inlined calls.

use wavesmith::{CodeObject, Compiler, FileType, Source};
use wavesmith_runtime::Annotation;

const PROCESSORS: [&str; 4] = ["gfx803", "gfx942", "gfx1100", "gfx1201"];

fn build(compiler: &Compiler, text: &str) -> CodeObject {
    CodeObject::parse(&compiler.compile(&[Source::new("test.ll", text)]).unwrap().bytes).unwrap()
}

fn plain(processor: &str) -> Compiler {
    Compiler::new(processor).unwrap()
}

fn for_checks(processor: &str) -> Compiler {
    let mut compiler = plain(processor);
    (compiler.for_checks, compiler.line_table) = (true, true);
    compiler
}

fn addresses(object: &CodeObject) -> impl Iterator<Item = u64> {
    (0..object.image_bytes()).step_by(4)
}

/// Each annotation with its address, in the order of the code.
fn annotated(object: &CodeObject) -> Vec<(u64, Annotation)> {
    let at = |address| object.annotations.at(address).iter().map(move |each| (address, each.clone()));
    addresses(object).flat_map(at).collect()
}

fn annotations(object: &CodeObject) -> Vec<Annotation> {
    annotated(object).into_iter().map(|(_, annotation)| annotation).collect()
}

fn array(part: u8, name: &str, bytes: std::ops::Range<u32>) -> Annotation {
    Annotation::Array { part, name: name.into(), bytes }
}

/// A kernel with the LDS arrays `@a` and `@b`, which stores the `%value` that `body` computes from `%id`.
fn kernel(body: &str) -> String {
    format!(
        "target datalayout = \"A5\"
        @a = addrspace(3) global [4 x i32] undef, align 16
        @b = addrspace(3) global [4 x i32] undef, align 16
        @dynamic = external addrspace(3) global [0 x i32]
        define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %n) {{
          %id = call i32 @llvm.amdgcn.workitem.id.x()
          {body}
          store i32 %value, ptr addrspace(1) %out
          ret void
        }}"
    )
}

#[test]
fn orderings_surround_their_atomic() {
    let text = kernel(
        r#"store i32 1, ptr addrspace(1) %out
        fence syncscope("wavefront") seq_cst
        %value = atomicrmw xchg ptr addrspace(1) %out, i32 %id syncscope("agent") acq_rel
        fence syncscope("workgroup") release
        store volatile i32 2, ptr addrspace(1) %out"#,
    );
    for processor in PROCESSORS {
        use Annotation::*;
        let (addresses, found): (Vec<_>, Vec<_>) = annotated(&build(&plain(processor), &text)).into_iter().unzip();
        let expected = [Release { is_device_wide: true }, Atomic, Acquire, Release { is_device_wide: false }, Atomic];
        assert_eq!(found, expected, "{processor}");
        assert!(addresses[1] < addresses[2], "{processor}");
    }
}

#[test]
fn each_half_of_a_pair_has_its_own_array() {
    let text = kernel(
        "%p = getelementptr i32, ptr addrspace(3) @a, i32 %id
        %q = getelementptr i32, ptr addrspace(3) @b, i32 %id
        %x = load i32, ptr addrspace(3) %p
        %y = load i32, ptr addrspace(3) %q
        %value = add i32 %x, %y",
    );
    let found = annotated(&build(&plain("gfx942"), &text));
    assert_eq!(found, [(found[0].0, array(0, "a", 0..16)), (found[0].0, array(1, "b", 16..32))]);
    let apart = annotations(&build(&for_checks("gfx942"), &text));
    assert_eq!(apart, [array(0, "a", 0..16), array(0, "b", 16..32)]);
}

#[test]
fn an_access_that_may_leave_its_array_has_none() {
    let either = "%c = icmp eq i32 %id, %n
        %p = select i1 %c, ptr addrspace(3) @a, ptr addrspace(3) @b
        %value = load i32, ptr addrspace(3) %p";
    let dynamic = "%value = load i32, ptr addrspace(3) @dynamic";
    let merged = "%x = load i32, ptr addrspace(3) @first, align 8
        %y = load i32, ptr addrspace(3) @second, align 4
        %value = add i32 %x, %y";
    let words = "@first = addrspace(3) global i32 undef, align 8\n@second = addrspace(3) global i32 undef";
    for body in [either, dynamic, merged] {
        assert_eq!(annotations(&build(&plain("gfx942"), &(kernel(body) + words))), [], "{body}");
    }
}

#[test]
fn a_private_array_stays_in_memory_for_checks() {
    let indexed = "%own = alloca [4 x i32], addrspace(5)
        store i32 %n, ptr addrspace(5) %own
        %p = getelementptr i32, ptr addrspace(5) %own, i32 %id
        %value = load i32, ptr addrspace(5) %p";
    let overrun = "%own = alloca [4 x i32], addrspace(5)
        %p = getelementptr i32, ptr addrspace(5) %own, i32 4
        store i32 %n, ptr addrspace(5) %p
        %value = add i32 %n, 1";
    for processor in PROCESSORS {
        for body in [indexed, overrun] {
            assert_eq!(annotations(&build(&plain(processor), &kernel(body))), []);
            let found = annotations(&build(&for_checks(processor), &kernel(body)));
            assert!(found.contains(&array(0, "own", 0..16)), "{processor}: {found:?}");
        }
    }
}

#[test]
fn inline_assembly_is_not_covered() {
    let object = build(&plain("gfx942"), &kernel(r#"%value = call i32 asm "v_not_b32 $0, $1", "=v,v"(i32 %id)"#));
    let (start, code) = object.code_of(&object.kernels[0]);
    let covered = addresses(&object).filter(|&address| object.annotations.covers(address)).count();
    assert!(object.annotations.covers(start));
    assert_eq!(covered, code.len() / 4 - 1);
}

#[test]
fn annotations_follow_their_code_through_a_link() {
    let mut compiler = plain("gfx942");
    compiler.output = FileType::Object;
    let object = |name: &str| {
        let text = format!(
            "define amdgpu_kernel void @{name}(ptr addrspace(1) %p) {{
              store volatile i32 0, ptr addrspace(1) %p
              ret void
            }}"
        );
        Source::new(name, compiler.compile(&[Source::new(name, text)]).unwrap().bytes)
    };
    let linked = CodeObject::parse(&plain("gfx942").compile(&[object("one"), object("two")]).unwrap().bytes).unwrap();
    let found = annotated(&linked);
    let starts: Vec<u64> = linked.kernels.iter().map(|kernel| linked.code_of(kernel).0).collect();
    let offset = found[0].0 - starts[0];
    assert_eq!(found, [(starts[0] + offset, Annotation::Atomic), (starts[1] + offset, Annotation::Atomic)]);
}

/// `v` is declared on line 21, and set only for some work-items. `put` was inlined into `middle` by the front end.
const WITH_LINES: &str = r#"
target datalayout = "A5"
define internal void @middle(ptr addrspace(1) %p, i32 %x) !dbg !3 {
  %old = atomicrmw nand ptr addrspace(1) %p, i32 %x monotonic, !dbg !DILocation(line: 2, scope: !2, inlinedAt: !5)
  ret void
}
define amdgpu_kernel void @k(ptr addrspace(1) %out) !dbg !4 {
entry:
  %v = alloca i32, addrspace(5)
  call void @llvm.lifetime.start.p5(ptr addrspace(5) %v), !dbg !DILocation(line: 21, scope: !4)
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %c = icmp eq i32 %id, 3
  br i1 %c, label %set, label %use
set:
  store i32 1, ptr addrspace(5) %v
  br label %use
use:
  %x = load i32, ptr addrspace(5) %v, !dbg !DILocation(line: 23, scope: !4)
  call void @middle(ptr addrspace(1) %out, i32 %x), !dbg !DILocation(line: 24, column: 3, scope: !4)
  ret void
}
!0 = !DIFile(filename: "user.hip", directory: "/src")
!1 = !DIFile(filename: "library.h", directory: "/src")
!2 = distinct !DISubprogram(name: "put", linkageName: "_Z3puti", file: !1)
!3 = distinct !DISubprogram(name: "middle", file: !DIFile(filename: "middle.h", directory: "/src"))
!4 = distinct !DISubprogram(name: "k", file: !0)
!5 = distinct !DILocation(line: 12, scope: !DILexicalBlock(scope: !3, file: !DIFile(filename: "middle.h", directory: "/src")))
"#;

/// The stack of each instruction that has the annotation.
fn stacks_of(object: &CodeObject, wanted: &Annotation) -> Vec<String> {
    let stack = |address| {
        let frames = object.line_table.frames(address).into_iter();
        frames.map(|frame| format!("{} {}", frame.function, frame.location.unwrap())).collect::<Vec<_>>().join(", ")
    };
    annotated(object).iter().filter(|each| each.1 == *wanted).map(|each| stack(each.0)).collect()
}

#[test]
fn an_uninitialised_variable_survives_only_for_checks() {
    for processor in PROCESSORS {
        assert!(!annotations(&build(&plain(processor), WITH_LINES)).contains(&Annotation::Undefined));
        let object = build(&for_checks(processor), WITH_LINES);
        assert_eq!(stacks_of(&object, &Annotation::Undefined), ["k /src/user.hip:21"], "{processor}");
    }
}

#[test]
fn copied_padding_is_not_uninitialised() {
    let copy = |stores: &str| {
        kernel(&format!(
            "%own = alloca {{ i16, i32 }}, addrspace(5)
            %second = getelementptr i8, ptr addrspace(5) %own, i32 4
            {stores}
            %target = getelementptr i8, ptr addrspace(1) %out, i32 16
            call void @llvm.memcpy.p1.p5.i32(ptr addrspace(1) %target, ptr addrspace(5) %own, i32 8, i1 false)
            %value = add i32 %n, 1"
        ))
    };
    let first = "store i16 1, ptr addrspace(5) %own";
    let both = format!("{first}\nstore i32 2, ptr addrspace(5) %second");
    assert_eq!(annotations(&build(&for_checks("gfx942"), &copy(first))), [Annotation::Undefined]);
    assert_eq!(annotations(&build(&for_checks("gfx942"), &copy(&both))), []);
}

#[test]
fn an_expanded_atomic_has_the_frames_of_its_inlined_calls() {
    let stack = "_Z3puti /src/library.h:2, middle /src/middle.h:12, k /src/user.hip:24:3";
    for processor in PROCESSORS {
        // The loop starts with a load, and has a compare-and-swap.
        assert_eq!(stacks_of(&build(&for_checks(processor), WITH_LINES), &Annotation::Atomic), [stack; 2]);
    }
    let without_lines = build(&plain("gfx942"), WITH_LINES);
    assert!(addresses(&without_lines).all(|address| without_lines.line_table.frames(address).is_empty()));
}
