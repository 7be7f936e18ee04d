//! The rules of linkage, and what is taken from a library.

use wavesmith_frontend::link::{Library, link, link_libraries};
use wavesmith_frontend::{parse, print_module, verify};

fn linked(first: &str, second: &str) -> Result<String, String> {
    let mut module = parse(first.as_bytes()).unwrap();
    link(&mut module, &parse(second.as_bytes()).unwrap(), 0).map_err(|fault| fault.message)?;
    verify(&module).unwrap();
    Ok(print_module(&module))
}

#[test]
fn the_stronger_definition_wins() {
    let variable = |linkage: &str, value: u32| format!("@g = {linkage} global i32 {value}");
    for (first, second, winner) in [
        ("weak", "", 2),
        ("", "weak", 1),
        ("linkonce_odr", "weak", 2),
        ("weak", "weak", 1),
        ("available_externally", "linkonce", 2),
    ] {
        let printed = linked(&variable(first, 1), &variable(second, 2)).unwrap();
        assert!(printed.ends_with(&format!("global i32 {winner}\n")), "{first}, {second}: {printed}");
    }
    assert_eq!(linked(&variable("", 1), &variable("", 2)).unwrap_err(), "'@g' is defined in two modules");
}

#[test]
fn locals_and_structs_of_one_name_stay_apart() {
    let printed = linked(
        "%s = type { i32 }\n@x = internal global %s { i32 1 }\n@first = global ptr @x",
        "%s = type { i64 }\n@x = global %s { i64 2 }\n@second = global ptr @x",
    );
    let printed = printed.unwrap();
    for line in ["@x.2 = internal global %s { i32 1 }", "@first = global ptr @x.2", "@x = global %s.1 { i64 2 }"] {
        assert!(printed.contains(line), "{line} in {printed}");
    }
}

#[test]
fn appending_arrays_and_flags_merge() {
    let module = |value: u32, behaviour: u32| {
        format!(
            "@list = appending global [1 x i32] [i32 {value}]
             !llvm.module.flags = !{{!0}}
             !0 = !{{i32 {behaviour}, !\"level\", i32 {value}}}"
        )
    };
    let printed = linked(&module(1, 7), &module(2, 7)).unwrap();
    assert!(printed.contains("[2 x i32] [i32 1, i32 2]") && printed.contains("!\"level\", i32 2}"), "{printed}");
    assert_eq!(linked(&module(1, 1), &module(2, 1)).unwrap_err(), "the modules disagree on the flag 'level'");
}

#[test]
fn globals_that_disagree_are_refused() {
    assert!(linked("declare void @g()", "@g = global i32 0").unwrap_err().contains("a function in one module"));
    assert!(
        linked("@g = external global i32", "@g = addrspace(1) global i32 0").unwrap_err().contains("address space")
    );
}

#[test]
fn libraries_supply_each_other_and_the_module_comes_first() {
    let user = "declare void @a() declare void @unused() declare void @kept_out()
        define void @own() { ret void }
        define void @user() { call void @a() call void @kept_out() ret void }";
    let first = "define void @b() { call void @own() ret void } define void @own() { unreachable }
        define void @unused() { ret void } define void @kept_out() { ret void }";
    let second = "declare void @b() define void @a() { call void @b() call void @user() ret void }
        define internal void @user() { ret void }";
    let mut module = parse(user.as_bytes()).unwrap();
    let mut libraries = [first, second].map(|text| Library::open(text.as_bytes()).unwrap());
    link_libraries(&mut module, &mut libraries, &[], |name| Vec::from_iter((name != "kept_out").then(|| name.into())))
        .unwrap();
    verify(&module).unwrap();
    let printed = print_module(&module);
    for line in ["define internal void @a()", "define internal void @b()", "define void @user()", "call void @user."] {
        assert!(printed.contains(line), "{line} in {printed}");
    }
    assert!(printed.contains("declare void @unused()") && printed.contains("declare void @kept_out()"));
    assert!(!printed.contains("unreachable"));
}
