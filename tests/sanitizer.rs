//! The checks of a program's own bugs, their severities, and their reports.

mod common;

use common::{Outcome, wavesmith, wavesmith_with, words};
use serde_json::Value;

/// A kernel `@k` with one buffer. `%id` is the work-item's id in its group, and `%own` its dword of the buffer.
fn kernel(globals: &str, body: &str) -> String {
    format!(
        "target datalayout = \"A5\"
        {globals}
        define amdgpu_kernel void @k(ptr addrspace(1) %out) {{
        entry:
          %id = call i32 @llvm.amdgcn.workitem.id.x()
          %group = call i32 @llvm.amdgcn.workgroup.id.x()
          %own = getelementptr i32, ptr addrspace(1) %out, i32 %id
          {body}
          ret void
        }}"
    )
}

/// Runs with the checks' default severities.
fn run(flags: &str, input: &[u8]) -> Outcome {
    wavesmith_with(&[("WAVESMITH_CHECKS", "")], &words(&format!("run - out:u32:512 {flags}")), input)
}

/// The summary of a run, which is empty if there are no reports.
fn summary_of(outcome: &Outcome) -> &str {
    let summary = outcome.stderr.lines().last().and_then(|line| line.strip_prefix("summary: "));
    assert!(summary.is_some() || outcome.stderr.is_empty(), "{}", outcome.stderr);
    assert_eq!(outcome.code, Some(summary.is_some_and(|text| text.contains("error")).into()), "{}", outcome.stderr);
    summary.unwrap_or_default()
}

/// The summary of a launch, which must be the same on GCN, CDNA and RDNA.
fn summary(launch: &str, globals: &str, body: &str) -> String {
    let outcomes = ["gfx900", "gfx942", "gfx1201"]
        .map(|processor| run(&format!("--mcpu {processor} {launch}"), kernel(globals, body).as_bytes()));
    for outcome in &outcomes {
        assert_eq!(summary_of(outcome), summary_of(&outcomes[0]), "{}\n{}", outcome.stderr, outcomes[0].stderr);
    }
    summary_of(&outcomes[0]).to_owned()
}

const TWO_GROUPS: &str = "--grid 2 --block 1";
const TWO_WAVES: &str = "--grid 128 --block 128";
const RACE: &str = "1 warning (global-race)";
const UNINITIALISED: &str = "1 warning (uninitialised-output)";
const BARRIER: &str = r#"fence syncscope("workgroup") release
    call void @llvm.amdgcn.s.barrier()
    fence syncscope("workgroup") acquire"#;

#[test]
fn writes_race_only_if_their_values_differ() {
    let store = |value: &str| summary(TWO_GROUPS, "", &format!("store i32 {value}, ptr addrspace(1) %own"));
    assert_eq!([store("%group"), store("7")], [RACE, ""]);
    let neighbouring_bytes =
        "%p = getelementptr i8, ptr addrspace(1) %own, i32 %group\nstore i8 1, ptr addrspace(1) %p";
    assert_eq!(summary(TWO_GROUPS, "", neighbouring_bytes), "");
    let atomic = "store atomic i32 %group, ptr addrspace(1) %own monotonic, align 4";
    assert_eq!(summary(TWO_GROUPS, "", atomic), "");
}

#[test]
fn a_barrier_orders_the_waves_of_a_group() {
    let exchange = |between: &str| {
        let body = format!(
            "%plus = add i32 %id, 1
            store i32 %plus, ptr addrspace(1) %own
            {between}
            %mirror = sub i32 127, %id
            %p = getelementptr i32, ptr addrspace(1) %out, i32 %mirror
            %v = load i32, ptr addrspace(1) %p
            %q = getelementptr i32, ptr addrspace(1) %own, i32 128
            store i32 %v, ptr addrspace(1) %q"
        );
        summary(TWO_WAVES, "", &body)
    };
    assert_eq!(exchange(BARRIER), "");
    assert!(exchange("").contains("global-race"));
}

/// Group 0 passes a value to group 1 behind a flag.
fn message(release: &str, acquire: &str) -> String {
    format!(
        "%flag = getelementptr i32, ptr addrspace(1) %own, i32 1
        %is_first = icmp eq i32 %group, 0
        br i1 %is_first, label %send, label %wait
        send:
          store i32 5, ptr addrspace(1) %own
          store atomic i32 1, ptr addrspace(1) %flag {release}, align 4
          ret void
        wait:
          %seen = load atomic i32, ptr addrspace(1) %flag {acquire}, align 4
          %is_set = icmp ne i32 %seen, 0
          br i1 %is_set, label %receive, label %wait
        receive:
          %v = load i32, ptr addrspace(1) %own
          %result = getelementptr i32, ptr addrspace(1) %own, i32 2
          store i32 %v, ptr addrspace(1) %result"
    )
}

#[test]
fn a_flag_orders_groups_only_with_a_release_and_an_acquire() {
    let with = |release, acquire| summary(TWO_GROUPS, "", &message(release, acquire));
    assert_eq!(with("release", "acquire"), "");
    assert_eq!([with("monotonic", "acquire"), with("release", "monotonic")], [RACE, RACE]);
    assert_eq!(with(r#"syncscope("workgroup") release"#, "acquire"), RACE);
}

#[test]
fn code_without_annotations_is_excused_once_it_has_polled() {
    let summary = |body: &str| {
        let object = wavesmith(&words("llc -mcpu=gfx900 -filetype=obj -o -"), kernel("", body).as_bytes()).bytes();
        summary_of(&run(TWO_GROUPS, &object)).to_owned()
    };
    assert_eq!(summary(&message("release", "acquire")), "");
    assert_eq!(summary("store i32 %group, ptr addrspace(1) %own"), RACE);
}

#[test]
fn a_racing_load_counts_only_in_the_lanes_that_use_it() {
    let used_below = |limit: u32| {
        let body = format!(
            r#"%next = getelementptr i32, ptr addrspace(1) %own, i32 64
            %v = call i32 asm sideeffect "global_load_dword $0, $1, off\0As_waitcnt vmcnt(0)", "=v,v"(ptr addrspace(1) %own)
            store i32 1, ptr addrspace(1) %next
            %twice = call i32 asm sideeffect "v_add_u32 $0, $1, $1", "=v,v"(i32 %v)
            %is_used = icmp ult i32 %id, {limit}
            br i1 %is_used, label %use, label %end
            use:
              %q = getelementptr i32, ptr addrspace(1) %own, i32 256
              store i32 %twice, ptr addrspace(1) %q
              br label %end
            end:"#
        );
        summary_of(&run(TWO_WAVES, kernel("", &body).as_bytes())).to_owned()
    };
    assert_eq!([used_below(64), used_below(65)], ["", RACE]);
}

#[test]
fn a_branch_on_a_racing_load_is_a_race_also_where_it_turns_the_lanes_off() {
    for predicate in ["eq", "ne"] {
        let body = format!(
            "%next = getelementptr i32, ptr addrspace(1) %own, i32 64
            %v = load i32, ptr addrspace(1) %own
            store i32 1, ptr addrspace(1) %next
            %is_taken = icmp {predicate} i32 %v, 7
            br i1 %is_taken, label %store, label %end
            store:
              %q = getelementptr i32, ptr addrspace(1) %own, i32 256
              store i32 2, ptr addrspace(1) %q
              br label %end
            end:"
        );
        assert_eq!(summary(TWO_WAVES, "", &body), RACE);
    }
}

#[test]
fn a_full_fence_before_the_poll_stands_for_the_acquire() {
    let body = format!("fence seq_cst\n{}", message("release", "monotonic"));
    assert_eq!(summary(TWO_GROUPS, "", &body), "");
}

#[test]
fn a_histogram_in_lds_needs_both_its_barriers() {
    let with = |first: &str, second: &str| {
        let body = format!(
            "%bin = getelementptr i32, ptr addrspace(3) @tile, i32 %id
            store i32 0, ptr addrspace(3) %bin
            {first}
            %mirror = sub i32 127, %id
            %other = getelementptr i32, ptr addrspace(3) @tile, i32 %mirror
            %unused = atomicrmw add ptr addrspace(3) %other, i32 1 monotonic
            {second}
            %count = load i32, ptr addrspace(3) %bin
            store i32 %count, ptr addrspace(1) %own"
        );
        summary(TWO_WAVES, TILE, &body)
    };
    assert_eq!(with(BARRIER, BARRIER), "");
    assert!(with("", BARRIER).contains("lds-race") && with(BARRIER, "").contains("lds-race"));
}

#[test]
fn bits_that_fields_leave_over_are_no_output_but_an_unset_neighbour_is() {
    let store = |value: &str| {
        let body = format!(
            "%variable = alloca i32, addrspace(5)
            %unset = load i32, ptr addrspace(5) %variable
            %spare = and i32 %unset, -128
            %value = {value}
            %pair = getelementptr [2 x i32], ptr addrspace(1) %out, i32 %id
            %second = getelementptr i32, ptr addrspace(1) %pair, i32 1
            store i32 %id, ptr addrspace(1) %pair, align 8
            store i32 %value, ptr addrspace(1) %second"
        );
        summary(TWO_WAVES, "", &body)
    };
    assert_eq!(store("or disjoint i32 %spare, %id"), "");
    assert_eq!([store("mul i32 %unset, 2"), store("add i32 %unset, 0")], [UNINITIALISED; 2]);
}

const TILE: &str = "@tile = addrspace(3) global [256 x i32] poison, align 16";

#[test]
fn an_uninitialised_output_names_its_origin_and_padding_is_let_through() {
    let copy = |ty: &str, operation: &str| {
        format!(
            "%p = getelementptr [2 x i32], ptr addrspace(3) @tile, i32 %id
            store i32 %id, ptr addrspace(3) %p
            {BARRIER}
            %q = getelementptr [2 x i32], ptr addrspace(3) @tile, i32 %group, i32 {}
            %v = load {ty}, ptr addrspace(3) %q
            %w = {operation}
            %to = getelementptr i64, ptr addrspace(1) %out, i32 %id
            store {ty} %w, ptr addrspace(1) %to",
            u32::from(ty == "i32")
        )
    };
    assert_eq!(summary(TWO_WAVES, TILE, &copy("<2 x i32>", "bitcast <2 x i32> %v to <2 x i32>")), "");
    assert_eq!(summary(TWO_WAVES, TILE, &copy("<2 x i32>", "add <2 x i32> %v, splat (i32 1)")), UNINITIALISED);
    let outcome = run(TWO_WAVES, kernel(TILE, &copy("i32", "bitcast i32 %v to i32")).as_bytes());
    assert_eq!(summary_of(&outcome), UNINITIALISED);
    assert!(outcome.stderr.contains("it comes from offset 4 of LDS, which was never written"), "{}", outcome.stderr);
}

#[test]
fn a_branch_on_an_unset_variable_is_a_warning_and_takes_it_as_zero() {
    let body = "%variable = alloca i32, addrspace(5)
        %v = load i32, ptr addrspace(5) %variable
        %is_zero = icmp eq i32 %v, %id
        br i1 %is_zero, label %store, label %end
        store:
          store i32 9, ptr addrspace(1) %own
          br label %end
        end:";
    let outcome = run("--grid 2", kernel("", body).as_bytes());
    assert_eq!(summary_of(&outcome), "1 warning (uninitialised-use)");
    assert!(outcome.text().starts_with("9 0 0"));
}

#[test]
fn lanes_may_return_before_a_barrier_but_not_skip_it() {
    let others_go_to = |label: &str| {
        let body = format!(
            "%p = getelementptr i32, ptr addrspace(3) @tile, i32 %id
            store volatile i32 %id, ptr addrspace(3) %p
            %waits = icmp ult i32 %id, 100
            br i1 %waits, label %wait, label %{label}
            wait:
              {BARRIER}
              br label %after
            after:
              %v = load volatile i32, ptr addrspace(3) %p
              store i32 %v, ptr addrspace(1) %own
              ret void
            leave:
              store i32 1, ptr addrspace(1) %own"
        );
        summary(TWO_WAVES, TILE, &body)
    };
    assert_eq!([others_go_to("leave"), others_go_to("after")], ["", "1 error (divergent-barrier)"]);
}

#[test]
fn a_private_array_is_checked_in_the_frame_of_a_callee() {
    let fills = |count: u32| {
        let callee = "define internal void @fill(i32 %at, ptr addrspace(1) %out) noinline {
              %first = alloca [4 x i32], addrspace(5)
              %second = alloca [4 x i32], addrspace(5)
              %p = getelementptr i32, ptr addrspace(5) %first, i32 %at
              %q = getelementptr i32, ptr addrspace(5) %second, i32 %at
              store volatile i32 1, ptr addrspace(5) %p
              store volatile i32 2, ptr addrspace(5) %q
              ret void
            }";
        let body = "%local = alloca [8 x i32], addrspace(5)
            store volatile i32 0, ptr addrspace(5) %local
            call void @fill(i32 %id, ptr addrspace(1) %out)";
        ["gfx900", "gfx1100"].map(|cpu| run(&format!("--mcpu {cpu} --grid {count}"), kernel(callee, body).as_bytes()))
    };
    for (right, wrong) in fills(4).into_iter().zip(fills(5)) {
        assert_eq!(summary_of(&right), "");
        wrong.assert_fails(1, "write of 4 bytes at offset 16 of the private array 'first', which has 16 bytes");
        wrong.assert_fails(1, "in fill, called by k");
    }
}

/// Writes past the buffer in two places, and races.
fn three_faults() -> String {
    let body = "%far = getelementptr i32, ptr addrspace(1) %own, i32 600
        store volatile i32 1, ptr addrspace(1) %far
        %before = getelementptr i32, ptr addrspace(1) %own, i32 -1
        store volatile i32 1, ptr addrspace(1) %before
        store i32 %group, ptr addrspace(1) %own";
    kernel("", body).replace("@k(", "@_ZN2ns4fillIiEEvPT_(")
}

#[test]
fn a_run_goes_on_and_reports_each_place_once() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("reports.json");
    let flags = format!("--grid 50 --block 1 --kernel ns::fill<int> --reports {}", path.display());
    let outcome = run(&flags, three_faults().as_bytes());
    assert_eq!(summary_of(&outcome), "2 errors (2 out-of-bounds), 1 warning (global-race)");
    outcome.assert_fails(1, "in kernel 'ns::fill<int>(int*)', work-group (0, 0, 0)");
    let file: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    assert_eq!([&file["version"], &file["errors"], &file["warnings"]], [1, 2, 1]);
    let race = &file["reports"][2];
    assert_eq!([&race["check"], &race["symbol"]], ["global-race", "_ZN2ns4fillIiEEvPT_"]);
    assert_eq!(race["related"].as_array().unwrap().len(), 2);
}

#[test]
fn checks_can_be_set_and_reports_suppressed() {
    let with = |flags: &str| run(&format!("{TWO_GROUPS} {flags}"), three_faults().as_bytes());
    assert_eq!(summary_of(&with("--check all=off --check global-race=error")), "1 error (global-race)");
    assert_eq!(summary_of(&with("--check out-of-bounds=warn,global-race=off")), "2 warnings (2 out-of-bounds)");
    with("--check races=off").assert_fails(2, "no check is named 'races'");
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("known");
    std::fs::write(&path, "\u{feff}# Known.\r\nout-of-bounds:ns::fill<*>\r\nglobal-race: other").unwrap();
    assert_eq!(summary_of(&with(&format!("--suppressions {}", path.display()))), RACE);
}

#[test]
fn an_endless_loop_after_an_error_is_stopped() {
    let body = "%far = getelementptr i32, ptr addrspace(1) %own, i32 600
        br label %wait
        wait:
          %v = load volatile i32, ptr addrspace(1) %far
          %is_zero = icmp eq i32 %v, 0
          br i1 %is_zero, label %wait, label %end
        end:";
    let outcome = run("--grid 1", kernel("", body).as_bytes());
    assert_eq!(summary_of(&outcome), "2 errors (budget, out-of-bounds)");
    outcome.assert_fails(1, "instructions of its error");
}

#[test]
fn a_freed_buffer_keeps_its_addresses() {
    use wavesmith::{Argument, Compiler, Device, Launch, Source};
    let device = Device::emulator();
    let ir = kernel("", "%p = load ptr addrspace(1), ptr addrspace(1) %own\nstore i32 1, ptr addrspace(1) %p");
    let program = device.load(&Compiler::for_device(&device).compile(&[Source::new("k", ir)]).unwrap().bytes).unwrap();
    let stale = device.zeroed::<u32>(3).unwrap().address();
    let pointer = device.upload(&[stale]).unwrap();
    let error = program.launch(None, &Launch::new(&[1]), &[Argument::buffer(&pointer)]).unwrap_err();
    assert!(error.reason().starts_with("use after free: write of 4 bytes at offset 0"), "{error}");
}
