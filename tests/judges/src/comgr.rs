//! Checks that AMD's comgr, through which HIP and OpenCL read code objects, finds in ours what we put there.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use wavesmith_isa::{KernelDescriptor, Target};
use wavesmith_runtime::{Bundle, CodeObject};

use crate::tools::{self, llvm, output};

/// The conda-forge package of comgr. Debian's is too old for code object version 5.
const PACKAGE: &str = "rocm-comgr=6.3.3";
const TARGETS: &str =
    "gfx803,gfx900:xnack-,gfx906:sramecc+:xnack-,gfx90a:xnack+,gfx90a:xnack-,gfx942,gfx1030,gfx1100,gfx1201";
const ISA_PREFIX: &str = "amdgcn-amd-amdhsa--";
/// Kernels that need no device library, so that they compile for any processor.
const SOURCES: [(&str, &str); 2] = [
    ("fill.cl", "kernel void fill(global int *out, int value) { out[__builtin_amdgcn_workitem_id_x()] = value; }"),
    (
        "swap.cl",
        "kernel void swap(global float *data, local float *more, char flag) { volatile local float pair[2]; \
         uint id = __builtin_amdgcn_workitem_id_x(); pair[id] = data[id]; data[id] = flag ? more[id] : pair[id ^ 1]; }",
    ),
];

pub fn judge() -> Result<bool> {
    let binary = tools::wavesmith()?;
    let folder = tools::work_directory("comgr")?;
    let result = check(&binary, &folder, &build_reader(&folder)?);
    match &result {
        Ok(count) => println!("comgr: reads {count} code objects as we do, and finds each device's in our bundles"),
        Err(error) => println!("WRONG comgr: {error:#}"),
    }
    Ok(result.is_ok())
}

fn build_reader(folder: &Path) -> Result<PathBuf> {
    let prefix = folder.join("prefix");
    let reader = folder.join("reader");
    if !prefix.join("lib/libamd_comgr.so").exists() {
        let created =
            output(Command::new("micromamba").args(["create", "-qy", "-c", "conda-forge", PACKAGE, "-p"]).arg(&prefix));
        created.context("the suite comgr needs micromamba, to fetch conda-forge's rocm-comgr")?;
    }
    let source = tools::workspace().join("tests/judges/src/comgr.c");
    let prefix = prefix.display();
    let paths = [format!("-I{prefix}/include"), format!("-L{prefix}/lib"), format!("-Wl,-rpath,{prefix}/lib")];
    output(llvm("clang").arg(source).args(paths).args(["-Wall", "-Werror", "-lamd_comgr", "-o"]).arg(&reader))?;
    Ok(reader)
}

fn check(binary: &Path, folder: &Path, reader: &Path) -> Result<usize> {
    for (name, text) in SOURCES.iter() {
        std::fs::write(folder.join(name), text)?;
    }
    let compile = |flags: &str| -> Result<Vec<u8>> {
        output(Command::new(binary).current_dir(folder).args(["compile", "-o", "output"]).args(flags.split(' ')))?;
        Ok(std::fs::read(folder.join("output"))?)
    };
    let mut count = 0;
    let mut compare = |bytes: &[u8], target: &str| {
        std::fs::write(folder.join("entry"), bytes)?;
        let theirs = output(Command::new(reader).arg(folder.join("entry")))?;
        let ours = describe(bytes, target)?;
        ensure!(theirs == ours, "for {target} it reads\n{theirs}but we wrote\n{ours}");
        count += 1;
        Ok(())
    };
    for version in [4, 5, 6] {
        let file = compile(&format!("fill.cl swap.cl --mcpu {TARGETS} --clang-flag=-mcode-object-version={version}"))?;
        let bundle = Bundle::read_all(&file)?.pop().context("there is no bundle")?;
        for target in TARGETS.split(',') {
            let entry = bundle.entry_for(&target.parse()?).context("an entry is missing")?;
            compare(entry.bytes, target)?;
            let location =
                output(Command::new(reader).arg(folder.join("output")).arg(format!("{ISA_PREFIX}{target}")))?;
            let offset = entry.bytes.as_ptr().addr() - file.as_ptr().addr();
            ensure!(location.trim() == format!("{offset} {}", entry.bytes.len()), "it finds {target} at {location}");
        }
    }
    compare(&compile("fill.cl --mcpu gfx11-generic")?, "gfx11-generic")?;
    let flags = "-c -O2 -nogpulib --target=amdgcn-amd-amdhsa -mcpu=gfx90a fill.cl";
    output(llvm("clang").current_dir(folder).args(flags.split(' ')))?;
    compare(&compile("fill.o swap.cl")?, "gfx90a")?;
    Ok(count)
}

/// The text that `comgr.c` should print for a code object.
fn describe(bytes: &[u8], target: &str) -> Result<String> {
    let code_object = CodeObject::parse(bytes)?;
    ensure!(
        code_object.target == target.parse::<Target>()? && !code_object.kernels.is_empty(),
        "no kernels for {target}"
    );
    let mut text = format!("{ISA_PREFIX}{target} {ISA_PREFIX}{target}\n");
    for kernel in &code_object.kernels {
        let metadata = &kernel.metadata;
        let size = kernel.code_size.context("a kernel has no symbol")?;
        writeln!(text, "{} code {size}\n{} data {}", metadata.name, metadata.symbol, KernelDescriptor::SIZE)?;
        let figures = [
            metadata.kernarg_segment_size,
            metadata.group_segment_fixed_size,
            metadata.private_segment_fixed_size,
            metadata.vgpr_count,
            metadata.sgpr_count,
            metadata.wavefront_size,
        ];
        writeln!(text, "{}", figures.map(|figure| figure.to_string()).join(" "))?;
        for argument in &metadata.arguments {
            writeln!(text, "{} {} {}", argument.value_kind.name(), argument.offset, argument.size)?;
        }
    }
    Ok(text)
}
