//! Prints the ratios, beside their targets.

use wavesmith_runtime::Timing;

use super::figures::Figures;
use super::measure::{Findings, Kernel, Pair, Route};
use super::sets::{SLOW, TRITON};
use crate::corpus::is_ai_set;

/// How many kernels each list of the worst shows.
const WORST: usize = 10;
/// Mangled names are cut to this many characters. `--table` has them whole.
const NAME_WIDTH: usize = 100;
const VGPR_TARGET: f64 = 0.95;
const OCCUPANCY_TARGET_PERCENT: f64 = 97.0;
const WORST_CYCLES_TARGET: f64 = 1.15;
/// The targets for the mean of cycles: in the sets of HIP's and Triton's AI kernels, and in those that are not of AI.
const GEMM_CYCLES_TARGET: f64 = 0.92;
const GENERAL_CYCLES_TARGET: f64 = 0.95;
const TRITON_CYCLES_TARGET: f64 = 1.10;
const SLOW_CYCLES_TARGET: f64 = 1.10;
/// The target for the mean of cycles where our optimiser is compared with LLVM's.
const OPTIMISER_CYCLES_TARGET: f64 = 1.02;
/// The greatest share of kernels that may have scratch or flat accesses where the other side has none.
const NEEDLESS_MEMORY_TARGET_PERCENT: f64 = 1.0;

// The indices of the measures in `Kernel::pairs`.
const VGPRS: usize = 0;
const OCCUPANCY: usize = 1;
const SCRATCH: usize = 2;
const STATIC_INSTRUCTIONS: usize = 3;
const EXECUTED_INSTRUCTIONS: usize = 4;
const CYCLES: usize = 5;

fn ratio([ours, theirs]: Pair<u64>) -> f64 {
    ours.max(1) as f64 / theirs.max(1) as f64
}

fn geometric_mean(pairs: impl Iterator<Item = Pair<u64>>) -> Option<f64> {
    let logarithms: Vec<f64> = pairs.map(|pair| ratio(pair).ln()).collect();
    (!logarithms.is_empty()).then(|| (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp())
}

fn show_pair([ours, theirs]: Pair<u64>) -> String {
    format!("{ours}/{theirs}")
}

/// Formats a ratio, with a star if it is above its target.
fn marked(value: Option<f64>, target: f64) -> String {
    value.map_or("- ".to_owned(), |value| format!("{value:.3}{}", star(value > target)))
}

fn star(is_missed: bool) -> char {
    if is_missed { '*' } else { ' ' }
}

impl Kernel {
    fn pair(&self, figure: fn(Figures) -> u64) -> Pair<u64> {
        self.figures.map(figure)
    }

    fn worst_cycles_target(&self) -> f64 {
        match self.set.as_str() {
            TRITON => TRITON_CYCLES_TARGET,
            SLOW => SLOW_CYCLES_TARGET,
            _ => WORST_CYCLES_TARGET,
        }
    }

    /// Whether our side has scratch or flat accesses where the other has none.
    fn has_needless_memory(&self) -> bool {
        let pairs = [self.pair(|figures| figures.scratch_bytes), self.pair(|figures| figures.flat_accesses)];
        pairs.iter().any(|&[ours, theirs]| ours > 0 && theirs == 0)
    }

    /// VGPRs, occupancy, scratch, static and executed instructions, and cycles.
    fn pairs(&self) -> [Option<Pair<u64>>; 6] {
        [
            Some(self.pair(|figures| figures.vgprs)),
            Some(self.pair(|figures| figures.occupancy)),
            Some(self.pair(|figures| figures.scratch_bytes)),
            Some(self.pair(|figures| figures.instructions)),
            self.executed,
            self.cycles,
        ]
    }
}

fn print_summary_line(name: &str, count: &str, cells: [String; 9]) {
    let [vgprs, occupancy, scratch, static_count, executed, cycles, worst, above, needless] = cells;
    print!("{name:<15} {count:>12} {vgprs:>7} {occupancy:>9} {scratch:>16} {static_count:>7} {executed:>9}");
    println!(" {cycles:>7} {worst:>8} {above:>6} {needless:>13}");
}

/// The target for the mean of some kernels' cycles, which is the loosest of their sets'.
fn cycles_target(kernels: &[&Kernel], route: Route) -> f64 {
    let of_set = |set: &str| match set {
        _ if route == Route::Optimiser => OPTIMISER_CYCLES_TARGET,
        "hip" | "triton-ai" => GEMM_CYCLES_TARGET,
        _ if set == SLOW || is_ai_set(set) => 1.0,
        _ => GENERAL_CYCLES_TARGET,
    };
    kernels.iter().map(|kernel| of_set(&kernel.set)).fold(0.0, f64::max)
}

fn print_summary(name: &str, kernels: &[&Kernel], route: Route) {
    if kernels.is_empty() {
        return;
    }
    let column = |index: usize| kernels.iter().filter_map(move |kernel| kernel.pairs()[index]);
    let percent = |count: usize| 100.0 * count as f64 / kernels.len() as f64;
    let no_lower = percent(column(OCCUPANCY).filter(|[ours, theirs]| ours >= theirs).count());
    let scratch = [0, 1].map(|side| column(SCRATCH).map(|pair| pair[side]).sum());
    let is_above = |kernel: &Kernel| kernel.cycles.is_some_and(|pair| ratio(pair) > kernel.worst_cycles_target());
    let above = kernels.iter().filter(|kernel| is_above(kernel)).count();
    let needless = percent(kernels.iter().filter(|kernel| kernel.has_needless_memory()).count());
    let cells = [
        marked(geometric_mean(column(VGPRS)), VGPR_TARGET),
        format!("{no_lower:.1}%{}", star(no_lower < OCCUPANCY_TARGET_PERCENT)),
        format!("{}{}", show_pair(scratch), star(scratch[0] > scratch[1])),
        marked(geometric_mean(column(STATIC_INSTRUCTIONS)), 1.0),
        marked(geometric_mean(column(EXECUTED_INSTRUCTIONS)), 1.0),
        marked(geometric_mean(column(CYCLES)), cycles_target(kernels, route)),
        marked(column(CYCLES).map(ratio).reduce(f64::max), WORST_CYCLES_TARGET),
        format!("{above}{}", star(above > 0)),
        format!("{needless:.1}%{}", star(needless > NEEDLESS_MEMORY_TARGET_PERCENT)),
    ];
    print_summary_line(name, &format!("{} ({})", kernels.len(), column(CYCLES).count()), cells);
}

fn by_set<'a>(kernels: &'a [&'a Kernel]) -> impl Iterator<Item = &'a [&'a Kernel]> {
    kernels.chunk_by(|first, second| first.set == second.set)
}

fn print_sets(kernels: &[&Kernel], route: Route) {
    let titles = ["VGPRs", "no lower", "scratch", "static", "executed", "cycles", "worst", "above", "scratch/flat"];
    println!();
    print_summary_line("set", "kernels (run)", titles.map(|title| format!("{title} ")));
    for set in by_set(kernels) {
        print_summary(&set[0].set, set, route);
    }
    print_summary("all", kernels, route);
    let outside: Vec<&Kernel> = kernels.iter().copied().filter(|kernel| !kernel.set.starts_with("piglit")).collect();
    if outside.len() < kernels.len() {
        print_summary("outside piglit", &outside, route);
    }
    let show = |target| marked(Some(target), target);
    let targets = [
        show(VGPR_TARGET),
        format!("{OCCUPANCY_TARGET_PERCENT:.1}% "),
        "no more ".into(),
        show(1.0),
        show(1.0),
        "by set ".into(),
        show(WORST_CYCLES_TARGET),
        "0 ".into(),
        format!("{NEEDLESS_MEMORY_TARGET_PERCENT:.1}% "),
    ];
    print_summary_line("target", "", targets);
    for set in by_set(kernels) {
        print!("{} {:.2}; ", set[0].set, cycles_target(set, route));
    }
    println!("these are the targets for cycles.");
}

fn print_needless_memory(kernels: &[&Kernel]) {
    let found: Vec<_> = kernels.iter().filter(|kernel| kernel.has_needless_memory()).collect();
    if !found.is_empty() {
        println!("\n{} of {} kernels have scratch or flat accesses where theirs has none:", found.len(), kernels.len());
        println!("{:>10} {:>10}  kernel", "scratch", "flat");
    }
    for kernel in found {
        let scratch = show_pair(kernel.pair(|figures| figures.scratch_bytes));
        let flat = show_pair(kernel.pair(|figures| figures.flat_accesses));
        println!("{scratch:>10} {flat:>10}  {}/{:.NAME_WIDTH$}", kernel.set, kernel.name);
    }
}

/// The kernels that are furthest behind by `badness`, of those for which it is above 1.
fn print_worst(title: &str, kernels: &[&Kernel], badness: impl Fn([Option<Pair<u64>>; 6]) -> Option<f64>) {
    let scored = kernels.iter().filter_map(|kernel| Some((badness(kernel.pairs())?, kernel)));
    let mut scored: Vec<_> = scored.filter(|&(score, _)| score > 1.0).collect();
    scored.sort_by(|first, second| second.0.total_cmp(&first.0));
    let line = |[vgprs, waves, scratch, static_count, executed, cycles]: [String; 6], name: &str| {
        println!(
            "{vgprs:>8} {waves:>6} {scratch:>10} {static_count:>12} {executed:>8} {cycles:>6}  {name:.NAME_WIDTH$}"
        );
    };
    if !scored.is_empty() {
        println!("\nWorst in {title}, of {} that are behind:", scored.len());
        line(["VGPRs", "waves", "scratch", "static", "executed", "cycles"].map(String::from), "kernel");
    }
    for (_, kernel) in scored.into_iter().take(WORST) {
        let pairs = kernel.pairs();
        let cell = |index: usize| match pairs[index] {
            None => "-".to_owned(),
            Some(pair) if index < EXECUTED_INSTRUCTIONS => show_pair(pair),
            Some(pair) => format!("{:.2}", ratio(pair)),
        };
        line(std::array::from_fn(cell), &format!("{}/{}", kernel.set, kernel.name));
    }
}

fn print_workloads(kernels: &[&Kernel]) {
    if kernels.iter().any(|kernel| !kernel.runs.is_empty()) {
        println!("\nWaves are those resident on the compute unit. A unit's busy time is in % of their cycles.");
        let units = Timing::default().units().map(|(name, _)| format!("{name:>8}")).concat();
        println!("{:<28} cycles  theirs executed  theirs   VGPRs  waves   scratch {units}", "workload");
    }
    for (kernel, (name, runs)) in kernels.iter().flat_map(|kernel| kernel.runs.iter().map(move |run| (kernel, run))) {
        let cycles = runs.each_ref().map(|run| run.cycles);
        let executed = runs.each_ref().map(|run| run.instructions);
        let waves = runs.each_ref().map(|run| run.resident_waves);
        let busy = runs[0].busy_cycles.iter().zip(&runs[1].busy_cycles).map(|(ours, theirs)| {
            format!("{:>8}", show_pair([ours, theirs].map(|busy| 100 * busy / cycles[1].max(1))))
        });
        println!(
            "{name:<28} {} {:>7} {:>8.3} {:>7} {:>7} {:>6}{} {:>8} {}",
            marked(Some(ratio(cycles)), kernel.worst_cycles_target()),
            cycles[1],
            ratio(executed),
            executed[1],
            show_pair(kernel.pair(|figures| figures.vgprs)),
            show_pair(waves),
            star(kernel.set == TRITON && waves[0] < waves[1]),
            show_pair(kernel.pair(|figures| figures.scratch_bytes)),
            busy.collect::<String>(),
        );
    }
}

/// Prints how busy the matrix unit is in the hot loop of each workload that uses it.
fn print_matrix_loops(kernels: &[&Kernel]) {
    let runs = kernels.iter().flat_map(|kernel| kernel.runs.iter().map(move |(name, runs)| (kernel, name, runs)));
    let loops: Vec<_> = runs.filter(|(_, _, runs)| runs.iter().any(|run| run.matrix_percent > 0)).collect();
    if !loops.is_empty() {
        println!(
            "\nThe matrix unit's busy time in the hot loop, in %. `cargo judges peak-rates` has AMD's own kernels."
        );
    }
    for (kernel, name, runs) in loops {
        println!("{:>8}  {}/{name}", show_pair(runs.each_ref().map(|run| run.matrix_percent)), kernel.set);
    }
}

/// Which workloads get a line of their own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Listed {
    All,
    /// Those of the sets whose target is for each kernel.
    WithOwnTarget,
}

pub fn print(processor: &str, route: Route, findings: &Findings, listed: Listed) {
    let [ours, theirs] = route.makers().map(|maker| maker.description());
    println!("For {processor}, {ours} over {theirs}; below 1 is better, and * misses its target.");
    println!("Pairs are ours/theirs. Cycles come from a model, not from a GPU.");
    let kernels: Vec<&Kernel> = findings.kernels.iter().filter(|kernel| kernel.set != TRITON).collect();
    print_worst("occupancy", &kernels, |pairs| Some(1.0 / ratio(pairs[OCCUPANCY]?)));
    print_worst("scratch", &kernels, |pairs| pairs[SCRATCH].map(|[ours, theirs]| ours as f64 - theirs as f64 + 1.0));
    print_worst("static instructions", &kernels, |pairs| pairs[STATIC_INSTRUCTIONS].map(ratio));
    print_worst("executed instructions", &kernels, |pairs| pairs[EXECUTED_INSTRUCTIONS].map(ratio));
    for set in by_set(&kernels) {
        print_worst(&format!("modelled cycles in {}", set[0].set), set, |pairs| pairs[CYCLES].map(ratio));
    }
    print_needless_memory(&kernels);
    print_matrix_loops(&kernels);
    let is_listed = |kernel: &&Kernel| listed == Listed::All || [TRITON, SLOW].contains(&kernel.set.as_str());
    print_workloads(&Vec::from_iter(findings.kernels.iter().filter(is_listed)));
    if kernels.len() < findings.kernels.len() {
        println!(
            "Triton's are against its own code, and in no mean; their target is {TRITON_CYCLES_TARGET:.2}, with no fewer waves."
        );
    }
    if !kernels.is_empty() {
        print_sets(&kernels, route);
    }
    if findings.left_out > 0 {
        println!(
            "\n{} modules count on neither side: llc does not compile them, or the processor has no images.",
            findings.left_out
        );
    }
    for failure in findings.failures.iter() {
        println!("FAILED {failure}");
    }
}

pub fn table_heading() -> String {
    let titles = ["vgprs", "occupancy", "scratch", "static", "executed", "modelled_cycles", "flat"];
    format!("kernel{}\tprocessor\n", titles.map(|title| format!("\t{title}\ttheir_{title}")).concat())
}

pub fn table_rows(processor: &str, kernels: &[Kernel]) -> String {
    let mut text = String::new();
    for kernel in kernels {
        let pairs = kernel.pairs().into_iter().chain([Some(kernel.pair(|figures| figures.flat_accesses))]);
        let cells = pairs.map(|pair| pair.map_or("\t\t".into(), |[ours, theirs]| format!("\t{ours}\t{theirs}")));
        text += &format!("{}/{}{}\t{processor}\n", kernel.set, kernel.name, cells.collect::<String>());
    }
    text
}
