//! Checks that the ELF header and the kernel descriptors of our code agree with llc's on every processor and target id.
//! The fields that depend on how many registers, how much scratch or how many bytes the code takes are left out.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use object::{FileFlags, Object, ObjectSection, ObjectSymbol};
use rayon::prelude::*;
use wavesmith_isa::{Features, KernelDescriptor, Processor, Target};

use crate::tools::{self, llvm, output};

const KERNELS: &str = include_str!("../../corpus/descriptors.ll");

/// The `-mattr` values to try on a processor: none, and each setting that it has.
fn settings(processor: &Processor) -> Vec<&'static str> {
    let rows = [
        (Features::empty(), &[""][..]),
        (Features::XNACK, &["+xnack", "-xnack"]),
        (Features::SRAMECC, &["+sramecc", "-sramecc"]),
        (Features::THREAD_GROUP_SPLIT, &["+tgsplit"]),
        (Features::WAVE_MODES, &["+wavefrontsize64", "+cumode"]),
    ];
    rows.into_iter()
        .filter(|&(feature, _)| processor.has(feature))
        .flat_map(|(_, settings)| settings.iter().copied())
        .collect()
}

pub fn judge() -> Result<bool> {
    let binary = tools::wavesmith()?;
    let folder = tools::work_directory("descriptors")?;
    std::fs::write(folder.join("kernels.ll"), KERNELS)?;
    let cases: Vec<_> =
        Processor::all().iter().flat_map(|row| settings(row).into_iter().map(move |setting| (row, setting))).collect();
    let results: Vec<_> =
        cases.par_iter().map(|&(processor, setting)| compare(&binary, &folder, processor, setting)).collect();
    for ((processor, setting), result) in cases.iter().zip(&results) {
        let Err(error) = result else { continue };
        println!("WRONG {} {setting}: {error:#}", processor.name);
    }
    let agreed = results.iter().flatten().count();
    let processors = Processor::all().len();
    println!("descriptors: {agreed} of {} targets of {processors} processors agree with llc's", cases.len());
    Ok(agreed == cases.len())
}

fn compare(binary: &Path, folder: &Path, processor: &'static Processor, setting: &str) -> Result<()> {
    let [ir, ours, theirs] =
        ["ll", "o", "llc.o"].map(|extension| folder.join(format!("{}{setting}.{extension}", processor.name)));
    let cpu = format!("-mcpu={}", processor.name);
    // LLVM's attributor says which inputs each kernel needs, as it has in any IR from clang.
    output(llvm("opt").args([&cpu, "-passes=amdgpu-attributor", "-S", "-o"]).arg(&ir).arg(folder.join("kernels.ll")))?;
    let features = (!setting.is_empty()).then(|| format!("-mattr={setting}"));
    let compile = |command: &mut Command, file_type: &str, path: &Path| {
        output(command.args(&features).args([&cpu, "-O2", file_type, "-o"]).arg(path).arg(&ir))
    };
    compile(&mut llvm("llc"), "-filetype=obj", &theirs)?;
    compile(Command::new(binary).arg("llc"), "-filetype=obj", &ours)?;
    let target = Target::new(processor);
    let ours = facts(&ours, &target)?;
    let mut theirs = facts(&theirs, &target)?;
    if setting == "+tgsplit" {
        // AMDGPUUsage gives a split work-group no LDS. llc splits this kernel all the same, and we must not.
        theirs.insert("lds: COMPUTE_PGM_RSRC3 (word 11)".to_owned(), "0x0".to_owned());
    }
    let differs = |(name, value): (&String, &String)| {
        let own = ours.get(name).map_or("missing", String::as_str);
        (own != value).then(|| format!("{name} is {own}, not {value}"))
    };
    let differences: Vec<_> = theirs.iter().filter_map(differs).collect();
    ensure!(differences.is_empty(), "{}", differences.join("; "));
    Ok(())
}

/// The ELF header and each word of each kernel descriptor, by name, without the bits that may differ between compilers.
pub fn facts(path: &Path, target: &Target) -> Result<BTreeMap<String, String>> {
    let bytes = std::fs::read(path)?;
    let file = object::File::parse(bytes.as_slice())?;
    let FileFlags::Elf { os_abi, abi_version, e_flags } = file.flags() else { anyhow::bail!("not an ELF file") };
    let mut facts = BTreeMap::from([("the ELF header".to_owned(), format!("{:x?}", (os_abi, abi_version, e_flags)))]);
    for symbol in file.symbols() {
        let (Some(kernel), Some(section)) = (symbol.name()?.strip_suffix(".kd"), symbol.section_index()) else {
            continue;
        };
        let data = file.section_by_index(section)?.data_range(symbol.address(), KernelDescriptor::SIZE as u64)?;
        let words: Vec<u32> =
            data.unwrap_or_default().as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
        ensure!(words.len() == KernelDescriptor::SIZE / 4, "the descriptor of {kernel} is cut short");
        for (index, word) in words.into_iter().enumerate() {
            // The masks leave out the register counts, the offset of the AGPRs, and the size of the instruction prefetch.
            let (name, mask) = match index {
                0 => ("the size of LDS", u32::MAX),
                1 => ("the size of scratch", 0),
                2 => ("the size of the arguments", u32::MAX),
                11 => ("COMPUTE_PGM_RSRC3", if target.has_rdna_pipeline() { !0xff0 } else { !0x3f }),
                // With the initialisation bug, and on RDNA, the count of SGPRs is fixed.
                12 => (
                    "COMPUTE_PGM_RSRC1",
                    if target.has(Features::SGPR_INIT_BUG) || target.has_rdna_pipeline() { !0x3f } else { !0x3ff },
                ),
                13 => ("COMPUTE_PGM_RSRC2", u32::MAX),
                14 => ("the user SGPRs", u32::MAX),
                _ => ("a reserved word", u32::MAX),
            };

            facts.insert(format!("{kernel}: {name} (word {index})"), format!("{:#x}", word & mask));
        }
    }
    Ok(facts)
}
