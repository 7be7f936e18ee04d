//! Runs random pixel shaders from our code and from llc's, and compares what their surviving lanes export and store.

mod random;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use fastrand::Rng;
use rayon::prelude::*;
use wavesmith_isa::{Generation, Target};
use wavesmith_runtime::{
    Addressing, ChannelType, CheckSettings, Device, Emulator, ImageLayout, LaneValues, Protection, Sampler,
    ShaderOutcome, ShaderWave,
};

use crate::Options;
use crate::tools::{self, llvm, output};

pub const PROCESSORS: [&str; 3] = ["gfx900", "gfx1030", "gfx1100"];
/// How many shaders share a module, since llc takes longer to start than to compile one.
const BATCH: u64 = 20;
const WAVES_PER_SHADER: u64 = 3;
const TRIPLES: [&str; 3] = ["amdgcn--amdpal", "amdgcn-mesa-mesa3d", "amdgcn--"];
const SCRATCH_BYTES: u32 = 4096;
const IMAGE_SIDE: u32 = 4;
/// llc gets whole-quad mode wrong in about one shader in 300. Where its code differs from ours, these flags are tried.
const SECOND_OPINIONS: [&[&str]; 3] = [&["-O0"], &["-global-isel"], &["-enable-misched=0", "-disable-machine-sink"]];
/// Under all of those, llc loads a parameter only in the quads with a live lane in a branch, and uses it in the others.
const MISCOMPILED_BY_LLC: (&str, u64) = ("gfx1100", 3039);

/// How the shaders of one batch are compiled.
struct Setup {
    target: Target,
    triple: &'static str,
    level: u8,
}

enum Verdict {
    Agrees,
    /// llc does not compile the shader, or its code breaks a check or is wrong.
    Unjudged(anyhow::Error),
    Differs(anyhow::Error),
}

/// What a wave leaves that is defined.
#[derive(Debug, PartialEq)]
struct Observed {
    survivors: u64,
    /// The channels that each survivor has exported to each target. The results count as the first target.
    colours: BTreeMap<(usize, u8), Vec<Option<u32>>>,
    memory: Vec<u8>,
}

pub fn judge(options: &Options) -> Result<bool> {
    let processor = options.selection.processor();
    let (binary, folder) = (tools::wavesmith()?, tools::work_directory("shaders")?);
    let first = options.seeds.seed;
    let seeds: Vec<u64> =
        (first..first + options.seeds.count.unwrap_or(if options.selection.sample { 60 } else { 5000 })).collect();
    let batches: Vec<&[u64]> = seeds.chunk_by(|a, b| a / BATCH == b / BATCH).collect();
    let verdicts =
        batches.par_iter().map(|batch| check(&binary, &folder, &Setup::new(processor, batch[0] / BATCH)?, batch));
    let verdicts: Vec<Vec<Verdict>> = verdicts.collect::<Result<_>>()?;
    let [mut agreed, mut unjudged, mut differed] = [0; 3];
    for (seed, verdict) in seeds.iter().zip(verdicts.iter().flatten()) {
        let (count, label, error) = match verdict {
            Verdict::Agrees => (&mut agreed, "", None),
            Verdict::Unjudged(error) => (&mut unjudged, "not judged", Some(error)),
            Verdict::Differs(error) => (&mut differed, "DIFFERS", Some(error)),
        };
        *count += 1;
        if let Some(error) = error {
            println!("{label}: seed {seed} on {processor}: {:.400}", format!("{error:#}"));
        }
    }
    println!("shaders: on {processor}, {agreed} agree with llc's, {differed} differ, and llc's fail for {unjudged}");
    Ok(differed == 0 && agreed > unjudged)
}

/// Judges a batch. If a compiler fails on it, each shader is tried alone.
fn check(binary: &Path, folder: &Path, setup: &Setup, seeds: &[u64]) -> Result<Vec<Verdict>> {
    let file = folder.join(format!("{}-{}-{}.ll", setup.target.processor.name, seeds[0], seeds.len()));
    std::fs::write(&file, setup.module(seeds)?)?;
    let theirs = setup.compile_with_llc(&[], &file);
    let mut compiler = Command::new(binary);
    compiler.args(["llc", "-verify-machineinstrs", &format!("-O{}", setup.level)]);
    let verdicts: Vec<_> = match (setup.compile(&mut compiler, &file.with_extension("o"), &file), theirs) {
        (Ok(ours), Ok(theirs)) => {
            let judge = |&seed: &u64| match setup.compare(&ours, &theirs, seed) {
                Verdict::Differs(error) if setup.is_llc_wrong(&ours, &file, seed) => Verdict::Unjudged(error),
                verdict => verdict,
            };
            seeds.iter().map(judge).collect()
        }
        (Err(error), _) if seeds.len() == 1 => vec![Verdict::Differs(error)],
        (_, Err(error)) if seeds.len() == 1 => vec![Verdict::Unjudged(error)],
        _ => {
            std::fs::remove_file(&file)?;
            let alone = seeds.chunks(1).map(|seed| check(binary, folder, setup, seed));
            return Ok(alone.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect());
        }
    };
    if verdicts.iter().all(|verdict| matches!(verdict, Verdict::Agrees)) {
        std::fs::remove_file(&file)?;
    }
    Ok(verdicts)
}

fn bytes_of(dwords: &[u32]) -> Vec<u8> {
    dwords.iter().flat_map(|dword| dword.to_le_bytes()).collect()
}

fn halves(address: u64) -> [u32; 2] {
    [address as u32, (address >> 32) as u32]
}

impl Setup {
    fn new(processor: &str, batch: u64) -> Result<Self> {
        let target: Target = processor.parse().map_err(anyhow::Error::msg)?;
        let wave_size = if batch.is_multiple_of(2) { target.wave_size() } else { 64 };
        let target = target.in_mode(wave_size, target.processor.is_wgp_mode()).context("it has no wave64")?;
        Ok(Self { target, triple: TRIPLES[batch as usize % TRIPLES.len()], level: if batch % 5 == 4 { 0 } else { 2 } })
    }

    /// An emulator, and the address of the table in which Mesa and PAL keep the scratch resource.
    fn emulator(&self) -> Result<(Emulator, u64)> {
        let mut emulator = Emulator::default();
        let resource = bytes_of(&Emulator::scratch_resource(&self.target));
        let table = emulator.allocate("the driver's table", &resource, Protection::ReadOnly)?;
        Ok((emulator, table))
    }

    fn module(&self, seeds: &[u64]) -> Result<String> {
        let loads_parameters = self.target.generation() >= Generation::Gfx11;
        let shaders: String =
            seeds.iter().map(|&seed| random::shader(&format!("s{seed}"), seed, loads_parameters)).collect();
        let (triple, table) = (self.triple, self.emulator()?.1 >> 32);
        let features = format!("+wavefrontsize{}", self.target.wave_size());
        Ok(format!(
            "; -O{} -mattr={features}\ntarget triple = \"{triple}\"\n{shaders}\
             attributes #0 = {{ \"InitialPSInputAddr\"=\"15\" \"amdgpu-git-ptr-high\"=\"{table}\" }}\n",
            self.level
        ))
    }

    /// The last dword of a buffer resource: one channel of 32 bits, and from gfx10 on a check of the offset alone.
    fn raw_buffer_flags(&self) -> u32 {
        match self.target.generation() {
            generation if generation < Generation::Gfx10 => 0x0002_7fac,
            Generation::Gfx10 => 0x3101_6fac,
            _ => 0x3001_6fac,
        }
    }

    fn compile(&self, llc: &mut Command, object: &Path, file: &Path) -> Result<Vec<u8>> {
        llc.arg(format!("-mattr=+wavefrontsize{}", self.target.wave_size()));
        output(llc.args(["-mcpu", self.target.processor.name, "-filetype=obj", "-o"]).arg(object).arg(file))?;
        let bytes = std::fs::read(object)?;
        std::fs::remove_file(object)?;
        Ok(bytes)
    }

    fn compile_with_llc(&self, flags: &[&str], file: &Path) -> Result<Vec<u8>> {
        // llc's atomic optimiser also counts the lanes that were demoted after an earlier atomic.
        let mut llc = llvm("llc");
        self.compile(llc.arg("-amdgpu-atomic-optimizer-strategy=None").args(flags), &file.with_extension("llc.o"), file)
    }

    /// Whether llc contradicts itself, by giving our results under other flags.
    fn is_llc_wrong(&self, ours: &[u8], file: &Path, seed: u64) -> bool {
        let mut others = SECOND_OPINIONS.iter().filter_map(|flags| self.compile_with_llc(flags, file).ok());
        others.any(|theirs| matches!(self.compare(ours, &theirs, seed), Verdict::Agrees))
            || (self.target.processor.name, seed) == MISCOMPILED_BY_LLC
    }

    fn compare(&self, ours: &[u8], theirs: &[u8], seed: u64) -> Verdict {
        for wave in 0..WAVES_PER_SHADER {
            let run = |object, checks| self.run(object, checks, seed, wave).context(format!("wave {wave}"));
            match (run(ours, CheckSettings::warnings_as_errors(&[])), run(theirs, without_hazards())) {
                (Err(error), _) => return Verdict::Differs(error),
                (_, Err(error)) => return Verdict::Unjudged(error),
                (Ok(ours), Ok(theirs)) if ours != theirs => return Verdict::Differs(difference(&ours, &theirs, wave)),
                _ => {}
            }
        }
        Verdict::Agrees
    }

    fn run(&self, object: &[u8], checks: CheckSettings, seed: u64, wave: u64) -> Result<Observed> {
        let shader = Emulator::link_shader(object, Some(&format!("s{seed}")), Some(self.target.wave_size()))?;
        let (mut emulator, table) = self.emulator()?;
        emulator.set_checks(checks);
        let random = &mut Rng::with_seed(seed * WAVES_PER_SHADER + wave);
        let mut fractions = |count: u32| -> Vec<u32> { (0..count).map(|_| random.f32().to_bits()).collect() };
        let texels =
            emulator.allocate("the image", &bytes_of(&fractions(4 * IMAGE_SIDE.pow(2))), Protection::ReadOnly)?;
        let layout = ImageLayout { size: vec![IMAGE_SIDE; 2], channels: 4, channel_type: ChannelType::F32 };
        let (address, mut image) = (layout.describe(&mut emulator, self.target.generation(), texels)?, [0; 32]);
        emulator.read(address, &mut image)?;
        let mut memory = vec![0; 4 * (64 * random::SLOTS as usize + 1)];
        let out = emulator.allocate("the output", &memory, Protection::ReadWrite)?;

        let quads = fractions(16).into_iter().flat_map(|value| [value; 4]).collect();
        let mut start = ShaderWave {
            vgprs: vec![fractions(64), fractions(64), quads, (0..64).collect()],
            parameters: (0..16).map(|_| fractions(12 * random::ATTRIBUTES)).collect(),
            scratch_bytes: SCRATCH_BYTES,
            ..ShaderWave::default()
        };
        let uniform = fractions(1);
        start.exec =
            [u64::MAX, random.u64(..), random.u64(..) & random.u64(..) & random.u64(..)][wave as usize] | 1 << 5;
        if self.triple.contains("mesa") {
            start.sgprs.extend(halves(table));
        }
        start.sgprs.extend([table as u32, random.u32(..1 << 15) << 16]);
        start.sgprs.extend(image.as_chunks().0.iter().map(|&dword| u32::from_le_bytes(dword)));
        start.sgprs.extend(sampler().into_iter().chain(halves(out)));
        start.sgprs.extend([memory.len() as u32, self.raw_buffer_flags(), uniform[0]]);

        let outcome = emulator.run_shader(&shader, &start)?;
        emulator.read(out, &mut memory)?;
        observe(outcome, memory)
    }
}

/// llc's code for gfx11 misses some hazards around the changes of mode, which do not alter the emulator's results.
fn without_hazards() -> CheckSettings {
    let mut checks = CheckSettings::default();
    checks.set("hazard=off").expect("the check exists");
    checks
}

/// A sampler that compares with "less", and filters only when it magnifies, so that a wrong derivative shows.
fn sampler() -> [u32; 4] {
    let words = Sampler { normalized_coordinates: true, addressing: Addressing::Repeat, linear: true }.words();
    [words[0] | 1 << 12, words[1], words[2] & !(1 << 22), words[3]]
}

fn observe(outcome: ShaderOutcome, memory: Vec<u8>) -> Result<Observed> {
    let mut colours = BTreeMap::new();
    let mut note = |target: u8, exec: u64, channels: Vec<&LaneValues>| {
        for lane in (0..64).filter(|lane| exec >> lane & 1 != 0) {
            colours.insert((lane, target), channels.iter().map(|values| values[lane]).collect::<Vec<_>>());
        }
    };
    for exported in &outcome.exports {
        note(exported.export.target, exported.exec, exported.sources.iter().flatten().collect());
    }
    let first_done = outcome.exports.iter().position(|exported| exported.export.is_done);
    let survivors = match (&outcome.results, first_done) {
        (Some(results), None) => {
            note(0, results.exec, results.vgprs[..4].iter().collect());
            results.exec
        }
        (None, Some(index)) if index + 1 == outcome.exports.len() => outcome.exports[index].exec,
        _ => bail!("the shader must either return, or end with its one export that is done"),
    };
    colours.retain(|&(lane, _), _| survivors >> lane & 1 != 0);
    ensure!(colours.values().flatten().all(Option::is_some), "a surviving lane has an undefined colour");
    Ok(Observed { survivors, colours, memory })
}

fn difference(ours: &Observed, theirs: &Observed, wave: u64) -> anyhow::Error {
    if ours.survivors != theirs.survivors {
        anyhow::anyhow!("wave {wave}: the lanes {:#x} survive, and in llc's {:#x}", ours.survivors, theirs.survivors)
    } else {
        anyhow::anyhow!("wave {wave}: the {} differ", if ours.colours != theirs.colours { "colours" } else { "stores" })
    }
}
