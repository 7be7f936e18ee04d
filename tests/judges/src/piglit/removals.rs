//! Takes waits and wait states out of llc's code for piglit, one at a time. The emulator must report each removal, or
//! [`super::needs`] must show that the paths taken do not need the instruction.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, bail, ensure};
use object::{Object, ObjectSymbol};
use rayon::prelude::*;
use wavesmith_runtime::{CodeObject, Emulator, Error, FaultKind, Program, WaveTrace};

use super::header::{self, Case};
use super::needs::{Need, need_of};
use super::{DOUBTFUL, OVERRUN_PADDING, OVERRUNS, is_listed, run_case};
use crate::Options;
use crate::corpus::DEFAULT_PROCESSOR;
use crate::corpus::Module;
use crate::tools::{self, llvm, output};

/// How many waits are drawn from all those executed. Every `s_nop` is taken.
const SAMPLED_WAITS: usize = 400;
const WAIT: &str = "s_waitcnt";
const NOP: &str = "s_nop";
/// The prefix of the label that is put on each wait and `s_nop` to find its address. The line's index follows it.
const LABEL: &str = "removable.";

/// llc's assembly for a module, with the module's cases.
struct AssembledModule<'a> {
    module: &'a Module,
    lines: Vec<String>,
    cases: Vec<Case>,
    /// For the line of each executed wait or `s_nop`, its address and the cases that execute it.
    sites: BTreeMap<usize, (u64, Vec<usize>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Reported,
    Unreported(Need),
}

fn mnemonic(line: &str) -> &str {
    line.split_whitespace().next().unwrap_or_default()
}

fn assemble(lines: impl Iterator<Item = String>) -> Result<Vec<u8>> {
    let text: String = lines.map(|line| line + "\n").collect();
    Ok(wavesmith::assemble(&wavesmith::Source::new("removal.s", text), None)?)
}

impl<'a> AssembledModule<'a> {
    fn new(module: &'a Module, level: u8) -> Result<Self> {
        let text =
            tools::work_directory(&format!("removals-O{level}/{}", module.set))?.join(format!("{}.s", module.name));
        let modified = |path: &std::path::Path| path.metadata().and_then(|metadata| metadata.modified()).ok();
        if modified(&text) < modified(&module.ir) {
            output(
                llvm("llc").args([&format!("-O{level}"), "-mcpu", DEFAULT_PROCESSOR, "-o"]).arg(&text).arg(&module.ir),
            )?;
        }
        let lines = std::fs::read_to_string(text)?.lines().map(str::to_owned).collect();
        let cases = header::parse(&std::fs::read_to_string(&module.source)?)?;
        let mut assembled = Self { module, lines, cases, sites: BTreeMap::new() };
        assembled.find_sites()?;
        Ok(assembled)
    }

    fn labelled(&self) -> Result<Vec<u8>> {
        assemble(self.lines.iter().enumerate().map(|(index, line)| match mnemonic(line) {
            WAIT | NOP => format!("{LABEL}{index}: {line}"),
            _ => line.clone(),
        }))
    }

    fn find_sites(&mut self) -> Result<()> {
        let code = self.labelled()?;
        let file = object::File::parse(&code[..])?;
        let line_at: HashMap<u64, usize> = (file.symbols())
            .filter_map(|symbol| Some((symbol.address(), symbol.name().ok()?.strip_prefix(LABEL)?.parse().ok()?)))
            .collect();
        for case in (0..self.cases.len()).filter(|&case| !is_listed(DOUBTFUL, self.module, case)) {
            for &(address, _) in self.traces(&code, case)?.iter().flatten() {
                let Some(&line) = line_at.get(&address) else { continue };
                let cases = &mut self.sites.entry(line).or_insert((address, Vec::new())).1;
                cases.extend((cases.last() != Some(&case)).then_some(case));
            }
        }
        Ok(())
    }

    /// Runs a case, and returns the instructions that each wave executed.
    fn traces(&self, code: &[u8], case: usize) -> Result<Vec<WaveTrace>> {
        let mut device = Emulator::default().with_warnings_as_errors();
        device.record_traces();
        self.run(&mut device, code, case)?;
        Ok(device.take_traces())
    }

    fn run(&self, device: &mut Emulator, code: &[u8], case: usize) -> Result<()> {
        let program = Program::load(device, CodeObject::parse(code)?)?;
        let padding = if is_listed(OVERRUNS, self.module, case) { OVERRUN_PADDING } else { 0 };
        if let Err(difference) = run_case(device, &program, &self.cases[case], padding)? {
            bail!("case {case} is wrong: {difference}");
        }
        Ok(())
    }

    /// Removes the instruction on `line`, and finds whether the emulator reports that.
    fn remove(&self, line: usize) -> Result<Verdict> {
        use FaultKind::{MissingWait, MissingWaitState, UnreplayableClause};
        let (address, cases) = &self.sites[&line];
        let code = assemble(self.lines[..line].iter().chain(&self.lines[line + 1..]).cloned())?;
        for &case in cases {
            let Err(error) = self.run(&mut Emulator::default().with_warnings_as_errors(), &code, case) else {
                continue;
            };
            return match error.downcast_ref() {
                Some(Error::Fault(fault))
                    if matches!(fault.kind, MissingWait | MissingWaitState | UnreplayableClause) =>
                {
                    Ok(Verdict::Reported)
                }
                _ => Err(error),
            };
        }
        let (whole, mut need) = (self.labelled()?, Need::None);
        for &case in cases {
            need = self.traces(&whole, case)?.iter().map(|trace| need_of(*address, trace)).fold(need, Need::max);
        }
        Ok(Verdict::Unreported(need))
    }
}

pub fn judge(options: &Options) -> Result<bool> {
    let mut modules = Vec::new();
    for set in options.selection.sets_or(&["piglit", "piglit-gen"]).into_iter().filter(|set| set.starts_with("piglit"))
    {
        modules.extend(options.selection.modules(set)?);
    }
    let assembled_modules =
        modules.par_iter().map(|module| AssembledModule::new(module, options.level).context(module.name.clone()));
    let assembled_modules = assembled_modules.collect::<Result<Vec<_>>>()?;
    let mut passed = true;
    for (kind, max_sites) in [(WAIT, SAMPLED_WAITS), (NOP, usize::MAX)] {
        let sites =
            assembled_modules.iter().flat_map(|assembled| assembled.sites.keys().map(move |&line| (assembled, line)));
        let mut sites: Vec<_> = sites.filter(|&(assembled, line)| mnemonic(&assembled.lines[line]) == kind).collect();
        let executed = sites.len();
        ensure!(executed > 0 || kind == NOP, "no piglit module is selected");
        fastrand::Rng::with_seed(0).shuffle(&mut sites);
        sites.truncate(max_sites);
        let verdicts = sites.par_iter().map(|&(assembled, line)| assembled.remove(line)).collect::<Result<Vec<_>>>()?;
        let mut counts = BTreeMap::<Verdict, usize>::new();
        for (&(assembled, line), verdict) in sites.iter().zip(verdicts) {
            *counts.entry(verdict).or_default() += 1;
            if let Verdict::Unreported(need) = verdict
                && need != Need::None
            {
                println!("MISSED {}/{}.s:{}: {need:?}", assembled.module.set, assembled.module.name, line + 1);
                passed = false;
            }
        }
        let [reported, needless] =
            [Verdict::Reported, Verdict::Unreported(Need::None)].map(|verdict| counts.get(&verdict).unwrap_or(&0));
        let removed = sites.len();
        let missed = sites.len() - reported - needless;
        println!("{kind}: {removed} of {executed} removed; {reported} reported, {needless} needless, {missed} missed");
    }
    Ok(passed)
}
