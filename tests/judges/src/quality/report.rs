//! Prints the ratios, beside their targets.

use super::figures::Figures;
use super::{Findings, Kernel, Pair, TRITON};

/// How many kernels each list of the worst shows.
const WORST: usize = 10;
const VGPR_TARGET: f64 = 0.95;
const OCCUPANCY_TARGET_PERCENT: f64 = 97.0;
const WORST_CYCLES_TARGET: f64 = 1.25;
const TRITON_CYCLES_TARGET: f64 = 1.10;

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

    fn cycles(&self) -> Option<Pair<u64>> {
        let total = |side: usize| self.runs.iter().map(|(_, pair)| pair[side].timing.cycles).sum();
        (!self.runs.is_empty()).then(|| [total(0), total(1)])
    }

    /// VGPRs, occupancy, scratch, static and executed instructions, and cycles.
    fn pairs(&self) -> [Option<Pair<u64>>; 6] {
        [
            Some(self.pair(|figures| figures.vgprs)),
            Some(self.pair(|figures| figures.occupancy)),
            Some(self.pair(|figures| figures.scratch_bytes)),
            Some(self.pair(|figures| figures.instructions)),
            self.executed,
            self.cycles(),
        ]
    }
}

fn print_summary_line(name: &str, count: &str, cells: [String; 7]) {
    let [vgprs, occupancy, scratch, static_count, executed, cycles, worst] = cells;
    println!(
        "{name:<15} {count:>7} {vgprs:>8} {occupancy:>10} {scratch:>16} {static_count:>8} {executed:>9} {cycles:>8} {worst:>8}"
    );
}

fn print_summary(name: &str, kernels: &[&Kernel]) {
    if kernels.is_empty() {
        return;
    }
    let column = |index: usize| kernels.iter().filter_map(move |kernel| kernel.pairs()[index]);
    let no_lower =
        100.0 * column(OCCUPANCY).filter(|[ours, theirs]| ours >= theirs).count() as f64 / kernels.len() as f64;
    let scratch = [0, 1].map(|side| column(SCRATCH).map(|pair| pair[side]).sum());
    let cells = [
        marked(geometric_mean(column(VGPRS)), VGPR_TARGET),
        format!("{no_lower:.1}%{}", star(no_lower < OCCUPANCY_TARGET_PERCENT)),
        format!("{}{}", show_pair(scratch), star(scratch[0] > scratch[1])),
        marked(geometric_mean(column(STATIC_INSTRUCTIONS)), 1.0),
        marked(geometric_mean(column(EXECUTED_INSTRUCTIONS)), 1.0),
        marked(geometric_mean(column(CYCLES)), 1.0),
        marked(column(CYCLES).map(ratio).reduce(f64::max), WORST_CYCLES_TARGET),
    ];
    print_summary_line(name, &kernels.len().to_string(), cells);
}

fn print_sets(kernels: &[&Kernel]) {
    let titles = ["VGPRs ", "no lower ", "scratch ", "static ", "executed ", "cycles ", "worst "];
    print_summary_line("\nset            ", "kernels", titles.map(String::from));
    for set in kernels.chunk_by(|first, second| first.set == second.set) {
        print_summary(&set[0].set, set);
    }
    print_summary("all", kernels);
    let outside: Vec<&Kernel> = kernels.iter().copied().filter(|kernel| !kernel.set.starts_with("piglit")).collect();
    print_summary("outside piglit", &outside);
    let [vgprs, one, worst] = [VGPR_TARGET, 1.0, WORST_CYCLES_TARGET].map(|target| marked(Some(target), target));
    let occupancy = format!("{OCCUPANCY_TARGET_PERCENT:.1}% ");
    print_summary_line("target", "", [vgprs, occupancy, "no more ".into(), one.clone(), one.clone(), one, worst]);
}

/// The kernels that are furthest behind by `badness`, of those for which it is above 1.
fn print_worst(title: &str, kernels: &[&Kernel], badness: impl Fn([Option<Pair<u64>>; 6]) -> Option<f64>) {
    let scored = kernels.iter().filter_map(|kernel| Some((badness(kernel.pairs())?, kernel)));
    let mut scored: Vec<_> = scored.filter(|&(score, _)| score > 1.0).collect();
    scored.sort_by(|first, second| second.0.total_cmp(&first.0));
    let line = |[vgprs, waves, scratch, static_count, executed, cycles]: [String; 6], name: &str| {
        println!("{vgprs:>8} {waves:>6} {scratch:>10} {static_count:>12} {executed:>8} {cycles:>6}  {name:.80}");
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

fn print_workloads(kernels: &[Kernel]) {
    if kernels.iter().any(|kernel| !kernel.runs.is_empty()) {
        println!("\nWaves are those resident on the compute unit. A unit's busy time is in % of their cycles.");
        println!(
            "workload             cycles  theirs executed  theirs   VGPRs  waves   scratch   vector  matrix  scalar     LDS  memory"
        );
    }
    for (kernel, (name, runs)) in kernels.iter().flat_map(|kernel| kernel.runs.iter().map(move |run| (kernel, run))) {
        let cycles = runs.map(|run| run.timing.cycles);
        let executed = runs.map(|run| run.instructions);
        let waves = runs.map(|run| run.timing.resident_waves);
        let is_triton = kernel.set == TRITON;
        let busy = |unit: usize| show_pair(runs.map(|run| 100 * run.timing.units()[unit].1 / cycles[1].max(1)));
        println!(
            "{name:<20} {} {:>7} {:>8.3} {:>7} {:>7} {:>6}{} {:>8} {}",
            marked(Some(ratio(cycles)), if is_triton { TRITON_CYCLES_TARGET } else { WORST_CYCLES_TARGET }),
            cycles[1],
            ratio(executed),
            executed[1],
            show_pair(kernel.pair(|figures| figures.vgprs)),
            show_pair(waves),
            star(is_triton && waves[0] < waves[1]),
            show_pair(kernel.pair(|figures| figures.scratch_bytes)),
            (0..5).map(|unit| format!("{:>8}", busy(unit))).collect::<String>(),
        );
    }
}

pub fn print(processor: &str, findings: &Findings) {
    println!("Wavesmith over llc-22 -O2 for {processor}; below 1 is better, and * misses its target.");
    println!("Pairs are ours/theirs. Cycles come from a model, not from a GPU.");
    let kernels: Vec<&Kernel> = findings.kernels.iter().filter(|kernel| kernel.set != TRITON).collect();
    print_worst("occupancy", &kernels, |pairs| Some(1.0 / ratio(pairs[OCCUPANCY]?)));
    print_worst("scratch", &kernels, |pairs| pairs[SCRATCH].map(|[ours, theirs]| ours as f64 - theirs as f64 + 1.0));
    print_worst("static instructions", &kernels, |pairs| pairs[STATIC_INSTRUCTIONS].map(ratio));
    print_worst("executed instructions", &kernels, |pairs| pairs[EXECUTED_INSTRUCTIONS].map(ratio));
    print_worst("modelled cycles", &kernels, |pairs| pairs[CYCLES].map(ratio));
    print_workloads(&findings.kernels);
    if kernels.len() < findings.kernels.len() {
        println!(
            "Triton's are against its own code, and in no mean; their target is {TRITON_CYCLES_TARGET:.2}, with no fewer waves."
        );
    }
    if !kernels.is_empty() {
        print_sets(&kernels);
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

pub fn table(kernels: &[Kernel]) -> String {
    let titles = ["vgprs", "occupancy", "scratch", "static", "executed", "modelled_cycles"];
    let mut text = format!("kernel{}\n", titles.map(|title| format!("\t{title}\ttheir_{title}")).concat());
    for kernel in kernels {
        let cells =
            kernel.pairs().map(|pair| pair.map_or("\t\t".into(), |[ours, theirs]| format!("\t{ours}\t{theirs}")));
        text += &format!("{}/{}{}\n", kernel.set, kernel.name, cells.concat());
    }
    text
}
