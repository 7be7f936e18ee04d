//! Compares the timing model's issue rates with llvm-mca's, on the hot loop of each workload from both compilers.
//!
//! LLVM's schedule for GCN gives a vector instruction's passes as its latency, and a matrix instruction's as its
//! throughput. That for RDNA gives the cycles until the result is there, and knows nothing of matrices. Its
//! memory latencies are single guesses, and it runs one wave, so nothing else can be compared.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use wavesmith_isa::{Features, Flags, Instruction, Opcode, Target, ValueType};
use wavesmith_runtime::{CodeObject, Emulator};

use super::workload::Workload;
use crate::Options;
use crate::compiler::Compiler;
use crate::corpus::{Module, Selection};
use crate::tools::{self, llvm, output};

const LATENCY_COLUMN: usize = 1;
const THROUGHPUT_COLUMN: usize = 2;

/// One vector instruction of a hot loop, with its passes by the model and by llvm-mca.
type Rate = (Opcode, [u32; 2]);

/// Why the model departs from LLVM on purpose, if it does.
fn known_difference(&(opcode, [ours, theirs]): &Rate, target: &Target) -> Option<&'static str> {
    if opcode.has(Flags::WAVE_MATRIX) {
        return Some("LLVM gives a matrix product the time of an ordinary instruction");
    }
    if opcode.has(Flags::CONVERSION) && !opcode.has_operand(ValueType::F64) && [ours, theirs] == [1, 4] {
        return Some("conversions of up to 32 bits run at full rate");
    }
    if matches!(opcode, Opcode::VFmaF64 | Opcode::VMulF64) && [ours, theirs] == [16, 8] {
        return Some("AMD gives f64 products a sixteenth of the rate, where LLVM counts them as additions");
    }
    let is_doubled = target.has(Features::MFMA_CDNA4) && opcode.has(Flags::TRANSCENDENTAL);
    if is_doubled && [ours, theirs] == [2, 4] {
        return Some("AMD gives CDNA 4 twice the rate of transcendentals, and LLVM that of CDNA 3");
    }
    let is_fused = matches!(opcode, Opcode::VDivFmasF32 | Opcode::VDivScaleF32);
    (is_fused && target.has(Features::FAST_FMA_F32) && [ours, theirs] == [1, 16])
        .then_some("LLVM gives this processor fast FMA, but the schedule of one without")
}

/// The vector instructions that run at least half as often as the most frequent one.
fn hot_loop(workload: &Workload, module: &Module, code: &[u8]) -> Result<Vec<Instruction>> {
    let device = &mut Emulator::default().with_warnings_as_errors();
    device.record_traces();
    workload.launch(device, module, code)?;
    let mut counts = BTreeMap::new();
    for (address, instruction) in device.take_traces().into_iter().flatten() {
        if instruction.opcode.format().is_vector_alu() {
            counts.entry(address).or_insert((instruction, 0)).1 += 1;
        }
    }
    let highest = counts.values().map(|&(_, count)| count).max().unwrap_or(0);
    Ok(counts.into_values().filter(|&(_, count)| 2 * count >= highest).map(|(instruction, _)| instruction).collect())
}

fn rates(workload: &Workload, module: &Module, code: &[u8], compiler: Compiler) -> Result<Vec<Rate>> {
    let target = CodeObject::parse(code)?.target;
    let instructions = hot_loop(workload, module, code)?;
    let folder = tools::work_directory(&format!("issue-rates/{}", module.processor))?;
    let path = folder.join(format!("{}.{compiler:?}.s", workload.name));
    std::fs::write(&path, instructions.iter().map(|each| format!("{}\n", each.display(&target))).collect::<String>())?;
    let flags = ["-mtriple=amdgcn", "-mcpu", &module.processor, "--iterations=1", "--resource-pressure=0"];
    let text = output(llvm("llvm-mca").args(flags).arg(&path))?;
    let rows = text.lines().skip_while(|line| !line.starts_with("[1]    [2]")).skip(1);
    let rates = instructions.iter().zip(rows).map_while(|(instruction, row)| {
        let column = if instruction.matrix_shape().is_some() { THROUGHPUT_COLUMN } else { LATENCY_COLUMN };
        let theirs: f64 = row.split_whitespace().nth(column)?.parse().ok()?;
        let ours = if target.has_rdna_pipeline() {
            instruction.opcode.result_cycles(&target)
        } else {
            instruction.passes(&target)
        };
        Some((instruction.opcode, [ours, theirs as u32]))
    });
    let rates: Vec<Rate> = rates.collect();
    ensure!(rates.len() == instructions.len(), "llvm-mca did not read all of {}", path.display());
    Ok(rates)
}

pub fn judge(options: &Options) -> Result<bool> {
    let binary = tools::wavesmith()?;
    let workloads = Workload::all()?;
    let (selection, target) = (&options.selection, options.selection.processor().parse::<Target>()?);
    let mut sets = Workload::sets(&workloads);
    sets.retain(|set| selection.sets.is_empty() || selection.sets.contains(set));
    let mut modules =
        if sets.is_empty() { Vec::new() } else { super::modules(&Selection { sets, ..selection.unfiltered() })? };
    modules.retain(|module| workloads.iter().any(|workload| workload.is_of(module)));
    let loops = selection.narrow(modules, |module| module.name.clone()).into_par_iter().map(|module| {
        let mut loops = Vec::new();
        let Some(theirs) = super::their_code(&module)? else { return Ok(loops) };
        for compiler in options.compilers() {
            let code = if compiler == Compiler::Llc { theirs.clone() } else { super::our_code(&binary, &module)? };
            for workload in workloads.iter().filter(|workload| workload.is_of(&module)) {
                loops.push(rates(workload, &module, &code, compiler).context(workload.name.clone())?);
            }
        }
        Ok(loops)
    });
    let loops = loops.collect::<Result<Vec<_>>>()?.concat();
    let mut differences = BTreeMap::new();
    for rate in loops.iter().flatten().filter(|(_, [ours, theirs])| ours != theirs) {
        *differences.entry(rate).or_insert(0) += 1;
    }
    let mut passed = true;
    for (rate @ (opcode, [ours, theirs]), count) in &differences {
        let reason = known_difference(rate, &target);
        let mnemonic = opcode.info().mnemonic;
        let verdict = reason.unwrap_or("UNEXPLAINED");
        println!("{mnemonic}, {count} times: {ours} in the model, {theirs} in llvm-mca; {verdict}");
        passed &= reason.is_some();
    }
    let total = |rates: &[Rate], side: usize| f64::from(rates.iter().map(|(_, passes)| passes[side]).sum::<u32>());
    let near = loops.iter().filter(|rates| (total(rates, 0) / total(rates, 1) - 1.0).abs() <= 0.05).count();
    let count = loops.iter().flatten().count();
    println!(
        "issue rates for {}: {} of {count} vector instructions agree with llvm-mca; {near} of {} hot loops within 5%",
        selection.processor(),
        count - differences.values().sum::<usize>(),
        loops.len(),
    );
    Ok(passed)
}
