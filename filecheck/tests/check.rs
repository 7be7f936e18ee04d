//! FileCheck's verdicts and reports.

use wavesmith_filecheck::check::Verdict::{self, Differs, Invalid, Matches};
use wavesmith_filecheck::check::{File, Options, check};

fn run(checks: &str, input: &str, options: &Options) -> (Verdict, String) {
    check(File { name: "checks", bytes: checks.as_bytes() }, File { name: "input", bytes: input.as_bytes() }, options)
}

fn expect(options: &Options, cases: &[(&str, &str, Verdict)]) {
    for &(checks, input, verdict) in cases {
        let (found, report) = run(checks, input, options);
        assert_eq!(found, verdict, "{checks:?} on {input:?}\n{report}");
    }
}

#[test]
fn directives() {
    let cases = [
        ("CHECK: a  b\r\nCHECK-NEXT: c", "\u{FEFF}a\tb\r\nc", Matches),
        ("CHECK: a\nCHECK-NEXT: c", "a\nb\nc", Differs),
        ("CHECK: a\nCHECK-NEXT: c", "a c", Differs),
        ("CHECK: a\nCHECK-SAME: c", "a\nc", Differs),
        ("CHECK: a\nCHECK-EMPTY:\nCHECK-NEXT: b", "a\n\nb", Matches),
        ("CHECK: a\nCHECK-EMPTY:", "a\nb\n\n", Differs),
        ("CHECK: a\nCHECK-NOT: b\nCHECK: c", "b a c b", Matches),
        ("CHECK: a\nCHECK-NOT: b", "a c b", Differs),
        ("CHECK-COUNT-2: a\nCHECK-NOT: a", "a a", Matches),
        ("CHECK-COUNT-3: a", "a a", Differs),
        ("CHECK-DAG: b\nCHECK-DAG: a\nCHECK: c", "a b c", Matches),
        ("CHECK-DAG: a\nCHECK-DAG: a", "a", Differs),
        ("CHECK-DAG: b\nCHECK-NOT: x\nCHECK-DAG: a", "a b", Differs),
        ("CHECK-LABEL: f:\nCHECK: x\nCHECK-LABEL: g:", "f: g: x g:", Differs),
        ("CHECK{LITERAL}: [[a]] {{b}}", "[[a]] {{b}}", Matches),
        ("COM: CHECK: x\nMYCHECK: y\nCHECK: a", "a", Matches),
        ("CHECK-NEXT: a", "a", Invalid),
        ("CHECK-DAG: a\nCHECK-NEXT: b", "a\nb", Invalid),
        ("CHECK-DAG-NOT: a", "a", Invalid),
        ("CHECK: a\nCHECK_NEXT: a", "a", Invalid),
        ("CHECK-COUNT-0: a", "a", Invalid),
        ("CHECK:", "a", Invalid),
        ("nothing", "a", Invalid),
        ("CHECK-NOT: a", "", Invalid),
    ];
    expect(&Options::default(), &cases);
}

#[test]
fn regular_expressions_and_variables() {
    let cases = [
        (r"CHECK: {{[]\]+}}{{a{2} }}{{[[:digit:]]$}}", r"]\aa 1", Matches),
        ("CHECK: a{{[^x]}}b", "a\nb", Differs),
        ("CHECK: [[V:a|ab]]\nCHECK-NEXT: <[[V]]>", "ab\n<ab>", Matches),
        (r"CHECK: [[R:v\[[0-9]:[0-9]\]]], [[R]]", "v[0:1], v[2:3], v[2:3]", Matches),
        ("CHECK: [[R:v[0-9]]], [[R]]", "v0, v1", Differs),
        ("CHECK: v[[[N:[0-9]]]]\nCHECK: [[N]]!", "v[3] 3!", Matches),
        ("CHECK-NOT: [[UNDEFINED]]", "a", Differs),
        ("CHECK: r[[#N:]]\nCHECK: r[[#N+1]] [[#mul(N, 2) - (1)]]", "r9 r10 17", Matches),
        ("CHECK: [[#%#.4x,A:]]\nCHECK: [[#A+1]] [[#%d,A-300]]", "0x00ff 0x0100 -45", Matches),
        ("\nCHECK: [[@LINE+1]] [[#@LINE]]", "3 2", Matches),
        ("CHECK: [[#N:]]\nCHECK: [[#N-2]]", "1 -1", Differs),
        ("CHECK: [[#%x,N:]]", "123456789abcdef0123456789abcdef0123456789", Matches),
        ("CHECK: [[#N:]] [[#N]]", "1 1", Invalid),
        ("CHECK: [[#%x,A:]] [[#%d,B:]]\nCHECK: [[#A+B]]", "1 1 2", Invalid),
        ("CHECK-LABEL: [[A:a]]", "a", Invalid),
        ("CHECK: {{(a|)}}", "a", Invalid),
        ("CHECK: {{a", "a", Invalid),
    ];
    expect(&Options::default(), &cases);
}

#[test]
fn options() {
    let list = |words: &[&str]| words.iter().map(|word| word.to_string()).collect();
    let defaults = Options::default;
    let full_lines = Options { match_full_lines: true, ..defaults() };
    expect(&full_lines, &[("CHECK: a", " a ", Matches), ("CHECK: a", "ab", Differs)]);
    expect(&Options { strict_whitespace: true, ..defaults() }, &[("CHECK: a b", "a  b", Differs)]);
    expect(&Options { ignore_case: true, ..defaults() }, &[("CHECK: a", "A", Matches)]);
    expect(&Options { ignore_case: true, ..defaults() }, &[("CHECK: {{[[:<:]]}}a{{[[:>:]]}}", "é A", Matches)]);
    expect(&Options { allow_empty: true, ..defaults() }, &[("CHECK-NOT: a", "", Matches)]);
    expect(&Options { allow_dag_overlap: true, ..defaults() }, &[("CHECK-DAG: a\nCHECK-DAG: a", "a", Matches)]);
    let implicit = Options { implicit_check_nots: list(&["x"]), ..defaults() };
    expect(&implicit, &[("CHECK: ax", "ax", Matches), ("CHECK: a", "a x", Differs), ("", "a", Matches)]);
    let defined = Options { definitions: list(&["S=a.", "#%x,N=15+1"]), ..defaults() };
    expect(&defined, &[("CHECK: [[S]][[#N]]", "a.10", Matches), ("CHECK: [[S]]", "ab", Differs)]);
    let scoped = |name| format!("CHECK: [[{name}:a]]\nCHECK-LABEL: f\nCHECK: [[{name}]]");
    let cases = [(&*scoped("$V"), "a f a", Matches), (&scoped("V"), "a f a", Differs)];
    expect(&Options { enable_variable_scope: true, ..defaults() }, &cases);
    let two = Options { check_prefixes: list(&["A", "A-B"]), ..defaults() };
    expect(&two, &[("A: x\nA-B-NEXT: y", "x\ny", Matches), ("A: x", "x", Invalid)]);
    expect(&Options { allow_unused_prefixes: true, ..two }, &[("A: x", "x", Matches)]);
}

#[test]
fn a_failure_shows_the_directive_the_variables_and_a_near_miss() {
    let (_, report) =
        run("CHECK: load [[R:v.]]\nCHECK: store [[R]], 4", "load v1\nwait\nstore v2, 4\n", &Options::default());
    for part in [
        "checks:2:8: error: CHECK: expected string not found in input",
        "input:1:8: note: with \"R\" equal to \"v1\"",
        "input:3:1: note: possible intended match here",
        "     1: load v1\nCHECK:1 ^~~~~~~\nCHECK:2        X error: no match found\n",
    ] {
        assert!(report.contains(part), "{part} in\n{report}");
    }
}
