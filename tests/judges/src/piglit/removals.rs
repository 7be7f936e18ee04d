//! Takes waits and wait states out of llc's code for piglit, one at a time. The emulator must report each removal, or
//! [`super::needs`] must show that the paths taken do not need the instruction.

use super::header::{self, Case};
use super::needs::{Need, need_of};
use super::{DOUBTFUL, OVERRUN_ROOM, OVERRUNS, is_listed, run_case};
use crate::Options;
use crate::corpus::Module;
use crate::corpus::USUAL_PROCESSOR;
use crate::tools::{self, llvm, output};
use anyhow::{Context, Result, bail, ensure};
use object::{Object, ObjectSymbol};
use rayon::prelude::*;
use std::collections::{BTreeMap, HashMap};
use wavesmith_runtime::{CodeObject, Emulator, Error, FaultKind, Program, WavePath};

/// How many waits are drawn from all those executed. Every `s_nop` is taken.
const WAITS: usize = 400;
const WAIT: &str = "s_waitcnt";
const NOP: &str = "s_nop";
/// With a line's index, the label that finds its address.
const LABEL: &str = "removable.";

struct Subject<'a> {
    module: &'a Module,
    lines: Vec<String>,
    cases: Vec<Case>,
    /// By line, each executed wait or `s_nop`: its address, and the cases that execute it.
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
    Ok(wavesmith_mc::assemble(
        &lines.map(|line| line + "\n").collect::<String>(),
        None,
        wavesmith_mc::ElfKind::Loadable,
    )?)
}

impl<'a> Subject<'a> {
    fn new(module: &'a Module, level: u8) -> Result<Self> {
        let text =
            tools::work_directory(&format!("removals-O{level}/{}", module.set))?.join(format!("{}.s", module.name));
        let modified = |path: &std::path::Path| path.metadata().and_then(|metadata| metadata.modified()).ok();
        if modified(&text) < modified(&module.ir) {
            output(
                llvm("llc").args([&format!("-O{level}"), "-mcpu", USUAL_PROCESSOR, "-o"]).arg(&text).arg(&module.ir),
            )?;
        }
        let lines = std::fs::read_to_string(text)?.lines().map(str::to_owned).collect();
        let cases = header::parse(&std::fs::read_to_string(&module.source)?)?;
        let mut subject = Self { module, lines, cases, sites: BTreeMap::new() };
        subject.find_sites()?;
        Ok(subject)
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
            for &(address, _) in self.run(&code, case, true)?.iter().flatten() {
                let Some(&line) = line_at.get(&address) else { continue };
                let cases = &mut self.sites.entry(line).or_insert((address, Vec::new())).1;
                cases.extend((cases.last() != Some(&case)).then_some(case));
            }
        }
        Ok(())
    }

    fn run(&self, code: &[u8], case: usize, records_paths: bool) -> Result<Vec<WavePath>> {
        let device = &mut Emulator::default();
        if records_paths {
            device.record_paths();
        }
        let program = Program::load(device, CodeObject::parse(code)?)?;
        let room = if is_listed(OVERRUNS, self.module, case) { OVERRUN_ROOM } else { 0 };
        if let Err(difference) = run_case(device, &program, &self.cases[case], room)? {
            bail!("case {case} is wrong: {difference}");
        }
        Ok(device.take_paths())
    }

    fn remove(&self, line: usize) -> Result<Verdict> {
        use FaultKind::{MissingWait, MissingWaitState, UnreplayableClause};
        let (address, cases) = &self.sites[&line];
        let code = assemble(self.lines[..line].iter().chain(&self.lines[line + 1..]).cloned())?;
        for &case in cases {
            let Err(error) = self.run(&code, case, false) else { continue };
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
            need = self.run(&whole, case, true)?.iter().map(|path| need_of(*address, path)).fold(need, Need::max);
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
    let subjects = modules.par_iter().map(|module| Subject::new(module, options.level).context(module.name.clone()));
    let subjects = subjects.collect::<Result<Vec<_>>>()?;
    let mut passed = true;
    for (kind, most) in [(WAIT, WAITS), (NOP, usize::MAX)] {
        let sites = subjects.iter().flat_map(|subject| subject.sites.keys().map(move |&line| (subject, line)));
        let mut sites: Vec<_> = sites.filter(|&(subject, line)| mnemonic(&subject.lines[line]) == kind).collect();
        let executed = sites.len();
        ensure!(executed > 0 || kind == NOP, "no piglit module is selected");
        fastrand::Rng::with_seed(0).shuffle(&mut sites);
        sites.truncate(most);
        let verdicts = sites.par_iter().map(|&(subject, line)| subject.remove(line)).collect::<Result<Vec<_>>>()?;
        let mut counts = BTreeMap::<Verdict, usize>::new();
        for (&(subject, line), verdict) in sites.iter().zip(verdicts) {
            *counts.entry(verdict).or_default() += 1;
            if let Verdict::Unreported(need) = verdict
                && need != Need::None
            {
                println!("MISSED {}/{}.s:{}: {need:?}", subject.module.set, subject.module.name, line + 1);
                passed = false;
            }
        }
        let [reported, needless] =
            [Verdict::Reported, Verdict::Unreported(Need::None)].map(|verdict| counts.get(&verdict).unwrap_or(&0));
        let (removed, missed) = (sites.len(), sites.len() - reported - needless);
        println!("{kind}: {removed} of {executed} removed; {reported} reported, {needless} needless, {missed} missed");
    }
    Ok(passed)
}
