//! `wavesmith report`, the completions and the manual page.

mod common;

use common::{wavesmith, words};
use serde_json::{Value, json};

fn kernel_of(line: &str, input: &[u8]) -> Value {
    serde_json::from_slice::<Value>(&wavesmith(&words(&format!("report --json {line}")), input).bytes()).unwrap()["kernels"][0].take()
}

fn kernel(attributes: &str, body: &str) -> String {
    format!("define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %n) {attributes} {{\n{body}\nret void\n}}\n")
}

#[test]
fn the_limit_and_the_excess_are_named() {
    let small = "\"amdgpu-flat-work-group-size\"=\"1,256\"";
    let clobbering = |register| kernel(small, &format!("call void asm sideeffect \"\", \"~{{{register}}}\"()"));
    let lds = "@lds = addrspace(3) global [17000 x i8] poison\n".to_owned()
        + &kernel(small, "store volatile i8 0, ptr addrspace(3) @lds");
    let cases = [
        (kernel(small, ""), 10, json!([])),
        (clobbering("v66"), 3, json!([{"resource": "vgprs", "excess": 3}])),
        (clobbering("v63"), 4, json!([{"resource": "vgprs", "excess": 16}])),
        (clobbering("s85"), 8, json!([{"resource": "sgprs", "excess": 2}])),
        (kernel("", "call void asm sideeffect \"\", \"~{v39}\"()"), 4, json!([{"resource": "vgprs", "excess": 8}])),
        (lds, 3, json!([{"resource": "lds_bytes", "excess": 17000 - 16384}])),
        (kernel("", ""), 8, json!([{"resource": "work_group_size", "excess": null}])),
    ];
    for (source, occupancy, limits) in cases {
        let found = kernel_of("--mcpu gfx900", source.as_bytes());
        assert_eq!((&found["occupancy"], &found["limits"]), (&json!(occupancy), &limits), "{source}");
    }
}

#[test]
fn the_launch_decides_the_occupancy() {
    let occupancy = |flags: &str| kernel_of(flags, kernel("", "").as_bytes())["occupancy"].clone();
    assert_eq!([occupancy("--block 256"), occupancy("--block 256 --lds 24576"), occupancy("--lds 70000")], [10, 2, 0]);
}

#[test]
fn ir_gives_the_figures_of_its_code_object_and_names_the_peak() {
    for line in [
        "examples/matmul.ll --mcpu gfx1100",
        "examples/mandelbrot.ll --mcpu gfx90a",
        "tests/kernels/loop_two_entries.ll --mcpu gfx803",
    ] {
        let mut explained = kernel_of(line, b"");
        let named: u64 = explained["live_at_peak"]
            .as_array()
            .unwrap()
            .iter()
            .map(|value| value["registers"].as_u64().unwrap())
            .sum();
        assert!(
            named > 0 && explained["peak_pressure"] == named && named <= explained["vgprs"].as_u64().unwrap(),
            "{explained}"
        );
        (explained["live_at_peak"], explained["divergent_branches"]) = (json!([]), json!([]));
        assert_eq!(explained, kernel_of("-", &wavesmith(&words(&format!("compile {line}")), b"").bytes()));
    }
    let body =
        "%wide = load volatile <4 x i32>, ptr addrspace(1) %out\n%narrow = load volatile i32, ptr addrspace(1) %out
        store volatile i32 %narrow, ptr addrspace(1) %out\nstore volatile <4 x i32> %wide, ptr addrspace(1) %out";
    let largest = &kernel_of("-", kernel("", body).as_bytes())["live_at_peak"][0];
    assert_eq!(
        (&largest["registers"], &largest["origin"]["place"]),
        (&json!(4 + 1), &json!("<stdin>:2")),
        "its dwords, and its address's offset"
    );
    assert!(largest["origin"]["instruction"].as_str().unwrap().starts_with("%wide = load"));
}

#[test]
fn divergent_branches_come_with_their_causes() {
    let body = "%id = call i32 @llvm.amdgcn.workitem.id.x()
        %same = icmp eq i32 %n, 0\nbr i1 %same, label %end, label %start
        start:\n%odd = trunc i32 %id to i1\nbr i1 %odd, label %store, label %join
        store:\nstore volatile i32 0, ptr addrspace(1) %out\nbr label %join
        join:\n%way = phi i32 [%n, %store], [2, %start]\n%old = atomicrmw add ptr addrspace(1) %out, i32 1 monotonic
        %far = icmp ugt i32 %way, 9\nbr i1 %far, label %end, label %last
        last:\n%first = icmp eq i32 %old, 0\nbr i1 %first, label %once, label %end
        once:\nstore volatile i32 1, ptr addrspace(1) %out\nbr label %end
        end:";
    let found = kernel_of("- -O0", kernel("", body).as_bytes());
    let causes = found["divergent_branches"].as_array().unwrap().iter();
    let causes: Vec<&str> = causes.map(|each| words(each["cause"]["instruction"].as_str().unwrap())[0]).collect();
    assert!(causes == ["%id", "%way", "%old"], "{found:#}");
    assert!(!found["divergent_branches"].to_string().contains("%same"));
}

#[test]
fn spilled_values_are_named_with_their_stores_and_reloads() {
    let clobbers = |bank: char, count: u32| (0..count).map(|n| format!("~{{{bank}{n}}}")).collect::<Vec<_>>().join(",");
    let vector = format!(
        "%kept = load volatile <2 x i32>, ptr addrspace(1) %out
        call void asm sideeffect \"\", \"{}\"()
        store volatile <2 x i32> %kept, ptr addrspace(1) %out",
        clobbers('v', 256)
    );
    let scalar = format!(
        "%kept = call <2 x i32> asm sideeffect \"s_mov_b64 $0, 0\", \"=s\"()
        call void asm sideeffect \"\", \"{}\"()
        call void asm sideeffect \"\", \"s\"(<2 x i32> %kept)",
        clobbers('s', 102)
    );
    // On gfx1100 the accesses of neighbouring slots are merged.
    for (processor, body, storage, accesses) in
        [("gfx900", &vector, "scratch", 2), ("gfx1100", &vector, "scratch", 1), ("gfx942", &scalar, "lanes", 2)]
    {
        let source = kernel("\"amdgpu-flat-work-group-size\"=\"1,64\"", body);
        let found = kernel_of(&format!("--mcpu {processor}"), source.as_bytes());
        let is_kept =
            |spill: &&Value| spill["origin"]["instruction"].as_str().is_some_and(|it| it.starts_with("%kept"));
        let kept = found["spills"].as_array().unwrap().iter().find(is_kept).unwrap_or_else(|| panic!("{found:#}"));
        assert_eq!((&kept["storage"], &kept["origin"]["place"]), (&json!(storage), &json!("<stdin>:2")), "{found:#}");
        let counts = ["stores", "reloads"].map(|sites| kept[sites].as_array().unwrap().len());
        assert_eq!((&kept["registers"], counts), (&json!(2), [accesses; 2]), "{found:#}");
        let text = wavesmith(&["report", "--mcpu", processor], source.as_bytes()).text();
        assert!(text.contains("  spilled:\n") && text.contains(&format!(": {accesses} store")), "{text}");
    }
    assert_eq!(kernel_of("examples/saxpy.ll", b"")["spills"], json!([]));
}

/// A kernel whose lanes load global memory on line 5 and store to LDS on line 7, each `stride` dwords apart.
fn strided(stride: u32) -> String {
    let body = format!(
        "%id = call i32 @llvm.amdgcn.workitem.id.x()\n%at = mul i32 %id, {stride}
        %from = getelementptr i32, ptr addrspace(1) %out, i32 %at\n%value = load i32, ptr addrspace(1) %from
        %to = getelementptr i32, ptr addrspace(3) @lds, i32 %at\nstore volatile i32 %value, ptr addrspace(3) %to"
    );
    kernel("", &body) + "@lds = addrspace(3) global [2048 x i32] poison\n"
}

const STRIDED_LAUNCH: &str = "- --mcpu gfx900 --grid 64 out:u32:2048 i32:0";

#[test]
fn a_run_shows_stalls_bank_conflicts_and_uncoalesced_accesses() {
    let sum = |causes: &Value| causes.as_object().unwrap().values().map(|cycles| cycles.as_u64().unwrap()).sum::<u64>();
    // A half of the wave takes a cycle for each lane in the busiest bank, and sending the store takes four in all.
    for (stride, conflicts, lines, excess) in [(1, 0, 4, 0), (2, 0, 8, 4), (32, 60, 64, 60)] {
        let run = &kernel_of(STRIDED_LAUNCH, strided(stride).as_bytes())["run"];
        let all = |key: &str| run[key].as_array().unwrap().iter();
        let line = |place: &str| all("lines").find(|line| line["place"] == place).unwrap();
        let (load, store) = (line("<stdin>:5"), line("<stdin>:7"));
        let found = [&store["bank_conflict_cycles"], &load["cache_lines"], &load["excess_cache_lines"]];
        assert_eq!(found, [conflicts, lines, excess], "a stride of {stride}");
        assert!(store["cycles"]["vector memory"].as_u64().unwrap() > 400, "the store waits for the load: {run:#}");
        assert_eq!(all("instructions").map(|each| sum(&each["cycles"])).sum::<u64>(), sum(&run["cycles"]));
    }
    let source = strided(32);
    let statistics = wavesmith(&words(&format!("run {STRIDED_LAUNCH} --timing")), source.as_bytes()).stderr;
    let cycles = &kernel_of(STRIDED_LAUNCH, source.as_bytes())["run"]["modelled_cycles"];
    assert!(statistics.contains(&format!("compute unit: {cycles}\n")), "{cycles} in {statistics}");
    for flags in ["", "--html -"] {
        let text = wavesmith(&words(&format!("report {STRIDED_LAUNCH} {flags}")), source.as_bytes()).text();
        assert!(text.contains("bank conflicts: 60 more") && text.contains("64 cache lines where 4 would do"), "{text}");
    }
}

#[test]
fn names_stay_text_on_the_page_of_a_run() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("<b>.ll");
    std::fs::write(&path, strided(32).replace("@k", "@\"<b>\"").replace('\n', " ; <b>\n")).unwrap();
    let page =
        wavesmith(&[&["report", path.to_str().unwrap(), "--html"], &words(STRIDED_LAUNCH)[..]].concat(), b"").text();
    assert!(page.contains("<td>&lt;b&gt;.ll:5<td>") && !page.contains("<b>"), "{page}");
}

#[test]
fn a_run_of_a_code_object_and_one_that_fails() {
    let code = wavesmith(&words("compile --mcpu gfx900"), strided(32).as_bytes()).bytes();
    let run = &kernel_of(STRIDED_LAUNCH, &code)["run"];
    assert!(run["instructions"].as_array().unwrap().iter().any(|each| each["bank_conflict_cycles"] == 60), "{run}");
    wavesmith(&words("report - --grid 64 null i32:0"), &code).assert_fails(1, "out of bounds");
    wavesmith(&words("report - --grid 64"), &code).assert_fails(1, "takes 2 arguments");
    wavesmith(&words("report - --kernel k"), &code).assert_fails(2, "--grid");
}

#[test]
fn names_are_demangled() {
    let source = kernel("", "").replace("@k", "@_ZN2ns5scaleIfEEvPT_i");
    let found = kernel_of("-", source.as_bytes());
    assert_eq!([&found["name"], &found["demangled_name"]], ["_ZN2ns5scaleIfEEvPT_i", "ns::scale<float>(float*, int)"]);
    assert!(wavesmith(&["report"], source.as_bytes()).text().contains("kernel ns::scale<float>(float*, int)\n"));
    let page = wavesmith(&words("report --html -"), source.as_bytes()).text();
    assert!(page.contains(">ns::<wbr>scale&lt;<wbr>float&gt;</a>"), "{page}");
}

#[test]
fn a_diff_lists_what_changed() {
    let text = wavesmith(&words("report examples/saxpy.ll --diff examples/reduce.ll"), b"").text();
    assert!(text.ends_with("kernel saxpy: new\nkernel reduce: gone\n"), "{text}");
    let slow = wavesmith(&words("compile -O0 --mcpu gfx900 examples/matmul.ll"), b"").bytes();
    let text = wavesmith(&words("report examples/matmul.ll --diff -"), &slow).text();
    assert!(text.contains("  instructions  ") && text.contains(" (-") && !text.contains("LDS"), "{text}");
}

/// The page for a kernel, in a file, that both have a hostile name.
fn hostile_page(folder: &std::path::Path) -> String {
    let path = folder.join("</script><b>.ll");
    std::fs::create_dir(path.parent().unwrap()).unwrap();
    let source = include_str!("../examples/mandelbrot.ll").replace("@mandelbrot", "@\"</script><b>\"");
    std::fs::write(&path, source + "; </script><b>").unwrap();
    wavesmith(&["report", path.to_str().unwrap(), "--html", "-"], b"").text()
}

#[test]
fn names_stay_text_on_the_page() {
    let page = hostile_page(tempfile::tempdir().unwrap().path());
    assert!(page.contains("<h2>&lt;/script&gt;&lt;b&gt;</h2>") && !page.contains("<b>"));
    assert_eq!(page.matches("</script>").count(), 1);
    assert!(page.contains("<summary>amdgpu-isel</summary>") && !page.contains("http"));
}

#[test]
#[ignore = "needs chromium"]
fn in_a_browser_a_click_links_the_three_panes() {
    const PROBE: &str = "<script>
        const line = [...document.querySelectorAll('.pane > [data-asm]')].find(line => line.textContent.includes('global_store'));
        line.click();
        const has = pane => [...pane.querySelectorAll('.linked')].some(line => line.textContent.includes('store'));
        const panes = [...document.querySelectorAll('.panes .pane')].map(has);
        document.body.dataset.probe = [...panes, document.querySelectorAll('b').length, document.querySelector('h2').textContent.length];
    </script>";
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("page.html"), hostile_page(folder.path()) + PROBE).unwrap();
    let is_root = std::os::unix::fs::MetadataExt::uid(&folder.path().metadata().unwrap()) == 0;
    let flags = "--headless --disable-gpu --no-first-run --disable-background-networking --disable-component-update --disable-sync \
        --user-data-dir=profile --dump-dom page.html";
    let mut browser = std::process::Command::new("chromium");
    let output =
        browser.args(is_root.then_some("--no-sandbox")).args(words(flags)).current_dir(&folder).output().unwrap();
    let dom = String::from_utf8_lossy(&output.stdout);
    assert_eq!(dom.split("data-probe=\"").nth(1).and_then(|rest| rest.split('"').next()), Some("true,true,true,0,12"));
}

#[test]
fn the_manual_and_the_completions_know_every_command_s_options() {
    assert!(wavesmith(&["man"], b"").text().contains("\\-\\-time\\-limit"));
    for shell in ["bash", "zsh", "fish"] {
        assert!(wavesmith(&["completions", shell], b"").text().contains("time-limit"));
    }
    assert_eq!(wavesmith(&["--version"], b"").text(), concat!("wavesmith ", env!("CARGO_PKG_VERSION"), "\n"));
    for command in words("compile llc asm disasm opt run report filecheck test selftest completions") {
        let help = wavesmith(&[command, "--help"], b"").text();
        assert!(help.contains("Example") && !help.contains('\x1b'), "{help}");
    }
}
