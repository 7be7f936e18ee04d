//! The bitcode reader, on files that LLVM 22 and 14 made from the text beside them.

use wavesmith_frontend::link::{Library, link_libraries};
use wavesmith_frontend::{Result, parse, print_module, verify};

const CURRENT: &[u8] = include_bytes!("bitcode/current.bc");

fn reprint(source: &[u8]) -> Result<String> {
    let module = parse(source)?;
    verify(&module).map(|()| print_module(&module))
}

fn link_into(user: &str, library: &[u8]) -> Result<String> {
    let mut module = parse(user.as_bytes())?;
    link_libraries(&mut module, &mut [Library::open(library)?], &[], |name| vec![name.into()])
        .map_err(|error| error.fault)?;
    Ok(print_module(&module))
}

const USER: &str = "declare i32 @other_name(i32)\ndefine i32 @user() { %r = call i32 @other_name(i32 1) ret i32 %r }";

#[test]
fn bitcode_reads_as_its_text() {
    let without_layout = |text: String| text.lines().filter(|line| !line.contains("datalayout")).collect::<String>();
    let text = reprint(include_bytes!("bitcode/current.ll")).unwrap();
    assert_eq!(without_layout(reprint(CURRENT).unwrap()), without_layout(text));
}

#[test]
fn an_indirect_branch_becomes_a_switch_on_the_block_s_index() {
    let printed = reprint(include_bytes!("bitcode/branches.bc")).unwrap();
    assert_eq!(printed, reprint(include_bytes!("bitcode/branches.ll")).unwrap());
    for part in ["[ptr inttoptr (i64 2 to ptr), ptr inttoptr (i64 1 to ptr)]", "i64 1, label %first", "=v,~{memory}"] {
        assert!(printed.contains(part), "{printed}");
    }
}

#[test]
fn typed_pointers_become_opaque() {
    let printed = reprint(include_bytes!("bitcode/typed.bc")).unwrap();
    assert!(printed.contains("%node = type { i32, ptr addrspace(1) }"), "{printed}");
    assert!(printed.contains("%next = load ptr addrspace(1), ptr addrspace(1) %link, align 8"), "{printed}");
}

#[test]
fn a_wrapper_is_looked_through() {
    let header = [0x0B17_C0DE, 0, 20, CURRENT.len() as u32, 0].map(u32::to_le_bytes);
    assert_eq!(reprint(&[header.as_flattened(), CURRENT].concat()), reprint(CURRENT));
}

#[test]
fn a_library_gives_only_what_is_reached() {
    let printed = link_into(USER, CURRENT).unwrap();
    assert!(printed.contains("define internal range(i32 0, 8) i32 @shared("), "{printed}");
    assert!(printed.contains("call i32 @shared(i32 1)") && !printed.contains("@sum") && !printed.contains("@table"));
}

#[test]
fn a_file_cut_short_is_an_error() {
    for length in 4..CURRENT.len() - 4 {
        assert!(reprint(&CURRENT[..length]).is_err_and(|fault| fault.message.contains("damaged")), "{length}");
    }
}

#[test]
fn no_flipped_bit_causes_a_panic() {
    let mut refused = 0;
    for bit in (32..CURRENT.len() * 8).step_by(5) {
        let mut damaged = CURRENT.to_vec();
        damaged[bit / 8] ^= 1 << (bit % 8);
        refused += usize::from(reprint(&damaged).is_err()) + usize::from(link_into(USER, &damaged).is_err());
    }
    assert!(refused > CURRENT.len() / 5);
}
