//! Checks that each matrix, conversion and dot product intrinsic, with random operands and controls, gives the same
//! bits from our code as from llc's. The two must also agree on which processors have it.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, bail, ensure};
use fastrand::Rng;
use rayon::prelude::*;
use wavesmith_frontend::intrinsic::{MachineIntrinsic, MachineKind};
use wavesmith_isa::{Generation, Processor};
use wavesmith_runtime::{CodeObject, Device, Emulator, Error, FaultKind, KernelArgument, Launch, Program, Protection};

use crate::Options;
use crate::tools::{self, llvm, output};

pub const PROCESSORS: [&str; 7] = ["gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201"];
/// The intrinsics that are tested besides the [`MachineIntrinsic`]s, with their signatures. `#` marks an immediate.
const OTHERS: [(&str, &str); 22] = [
    ("fdot2", "f32(v2f16 v2f16 f32 #i1)"),
    ("fdot2.f32.bf16", "f32(v2bf16 v2bf16 f32 #i1)"),
    ("sdot2", "i32(v2i16 v2i16 i32 #i1)"),
    ("udot2", "i32(v2i16 v2i16 i32 #i1)"),
    ("sdot4", "i32(i32 i32 i32 #i1)"),
    ("udot4", "i32(i32 i32 i32 #i1)"),
    ("sdot8", "i32(i32 i32 i32 #i1)"),
    ("udot8", "i32(i32 i32 i32 #i1)"),
    ("sudot4", "i32(#i1 i32 #i1 i32 i32 #i1)"),
    ("sudot8", "i32(#i1 i32 #i1 i32 i32 #i1)"),
    ("fdot2.f16.f16", "f16(v2f16 v2f16 f16)"),
    ("fdot2.bf16.bf16", "bf16(v2bf16 v2bf16 bf16)"),
    ("fma.legacy", "f32(f32 f32 f32)"),
    ("permlane16.i32", "i32(i32 i32 #i32 #i32 #i1 #i1)"),
    ("permlanex16.i64", "i64(i64 i64 #i32 #i32 #i1 #i1)"),
    ("permlane16.var", "i32(i32 i32 i32 #i1 #i1)"),
    ("permlanex16.var", "i32(i32 i32 i32 #i1 #i1)"),
    ("mov.dpp8.i32", "i32(i32 #i32)"),
    ("mov.dpp8.i64", "i64(i64 #i32)"),
    ("bitop3.i32", "i32(i32 i32 i32 #i32)"),
    ("bitop3.i16", "i16(i16 i16 i16 #i32)"),
    ("prng.b32", "i32(i32)"),
];
/// How many kernels each intrinsic gets, each with different controls.
const VARIANTS: usize = 8;
/// The bytes of the input that each lane has for each operand.
const SLOT_BYTES: usize = 128;
const OPERAND_BYTES: usize = 64 * SLOT_BYTES;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Agrees,
    /// Neither compiles it for this processor.
    Absent,
    /// Both compile it, and the emulator cannot run it.
    NotRun,
}

/// For a type as a signature writes it, such as `v2f16`, the name of its element and the type in IR.
fn type_of(word: &str) -> (&str, String) {
    let word = if word.starts_with("vector") { "v8i32" } else { word };
    let element = word.trim_start_matches('v').trim_start_matches(|letter: char| letter.is_ascii_digit());
    let names = [("f64", "double"), ("f32", "float"), ("f16", "half"), ("bf16", "bfloat")];
    let name = names.iter().find(|&&(short, _)| short == element).map_or(element, |&(_, in_ir)| in_ir);
    let count = word.strip_prefix('v').and_then(|rest| rest.strip_suffix(element));
    (element, count.map_or(name.to_owned(), |count| format!("<{count} x {name}>")))
}

/// The result type and the parameter types of a signature.
fn split_signature(signature: &str) -> (&str, Vec<&str>) {
    let (result, parameters) = signature.trim_end_matches(')').split_once('(').unwrap_or_default();
    (result, parameters.split(' ').collect())
}

/// The types of an overloaded matrix intrinsic, in wave32. On gfx11 each half of the wave has all of A and B.
fn wave_matrix_signature(machine: MachineIntrinsic, generation: Generation) -> String {
    let words: Vec<&str> = machine.name().split('.').collect();
    let is_packed = generation >= Generation::Gfx12;
    let is_sparse = words[0] == "swmmac";
    let depth: usize = words[2]["16x16x".len()..].parse().expect("a name ends its shape with the depth");
    let factor = |elements: usize| match words[3] {
        "f16" => format!("v{elements}f16"),
        "bf16" => format!("v{elements}i16"),
        "iu4" if elements == 8 => "i32".to_owned(),
        "iu4" => format!("v{}i32", elements / 8),
        _ => format!("v{}i32", elements / 4),
    };
    let elements = depth >> usize::from(is_packed || is_sparse);
    let result =
        format!("v{}{}", if is_packed || words[1].ends_with("32") { 8 } else { 16 }, words[1].replace("bf16", "i16"));
    let signature = machine.signature().replace("any0", &result).replace("any2", &factor(elements));
    signature
        .replace("any1", &factor(elements >> usize::from(is_sparse)))
        .replace("int3", if depth == 64 { "i32" } else { "i16" })
}

/// The module of kernels that call an intrinsic. A lane loads operand `n` from its slot in part `n` of the input. Some
/// operands are loaded from lane 0's slot in every lane, which makes them uniform.
fn module(name: &str, signature: &str, random: &mut Rng) -> Result<String> {
    let (result, parameters) = split_signature(signature);
    let mut text = "target triple = \"amdgcn-amd-amdhsa\"\n".to_owned();
    let result = type_of(result).1;
    let suffix = if name.contains("f8f6f4") { ".v8i32.v8i32" } else { "" };
    for variant in 0..VARIANTS {
        writeln!(
            text,
            "define amdgpu_kernel void @k{variant}(ptr addrspace(1) noalias %in, ptr addrspace(1) %out) {{"
        )?;
        writeln!(text, "%id = call i32 @llvm.amdgcn.workitem.id.x()\n%own = mul i32 %id, {SLOT_BYTES}")?;
        let mut arguments = Vec::new();
        for (index, word) in parameters.iter().enumerate() {
            let ty = type_of(word.trim_start_matches('#')).1;
            if word.starts_with('#') {
                let limit = if variant == 0 {
                    1
                } else if name.contains("wmma") && result.starts_with("<8 x") && parameters.len() == 4 {
                    // gfx12 packs 16-bit results, so it has no half to choose.
                    1
                } else if ty == "i1" {
                    2
                } else if name.contains("bitop3") {
                    256
                } else if name.contains("permlane") || name.contains("dpp8") {
                    1 << 24
                } else if name.contains("f8f6f4") && index < 5 {
                    5
                } else {
                    4
                };
                arguments.push(format!("{ty} {}", random.u32(..limit)));
                continue;
            }
            let offset = if variant > 0 && random.u8(..3) == 0 { "0" } else { "%own" };
            writeln!(text, "%part{index} = getelementptr i8, ptr addrspace(1) %in, i32 {}", index * OPERAND_BYTES)?;
            writeln!(text, "%at{index} = getelementptr i8, ptr addrspace(1) %part{index}, i32 {offset}")?;
            writeln!(text, "%operand{index} = load {ty}, ptr addrspace(1) %at{index}")?;
            arguments.push(format!("{ty} %operand{index}"));
        }
        // The second call takes the first one's result, where it can, which makes hazards between the two.
        writeln!(text, "%first = call {result} @llvm.amdgcn.{name}{suffix}({})", arguments.join(", "))?;
        if let Some(fed) = arguments.iter_mut().rfind(|argument| argument.starts_with(&format!("{result} %"))) {
            *fed = format!("{result} %first");
        }
        writeln!(text, "%second = call {result} @llvm.amdgcn.{name}{suffix}({})", arguments.join(", "))?;
        writeln!(text, "%slot = getelementptr i8, ptr addrspace(1) %out, i32 %own")?;
        let stored = if variant % 2 == 0 { "%first" } else { "%second" };
        writeln!(text, "store {result} {stored}, ptr addrspace(1) %slot\nret void\n}}")?;
    }
    Ok(text)
}

/// Random operands. Floats are near one, so that results are neither NaN nor saturated.
fn input(name: &str, signature: &str, random: &mut Rng) -> Vec<u8> {
    let mut bytes = Vec::new();
    for word in split_signature(signature).1 {
        for _ in 0..OPERAND_BYTES / 8 {
            let (random_bits, fixed_bits): (u64, u64) = match type_of(word.trim_start_matches('#')).0 {
                "f64" => (0x801f_ffff_ffff_ffff, 0x3fe0 << 48),
                "f32" => (0x80ff_ffff_80ff_ffff, 0x3f00_0000_3f00_0000),
                "f16" => (0x87ff_87ff_87ff_87ff, 0x3800_3800_3800_3800),
                "bf16" | "i16" => (0x80ff_80ff_80ff_80ff, 0x3f00_3f00_3f00_3f00),
                _ if word == "i32" && name.contains("f8f6f4") => (0x0303_0303_0303_0303, 0x7c7c_7c7c_7c7c_7c7c),
                _ if name.contains("f8") || name.contains("fp8") => (0xb7b7_b7b7_b7b7_b7b7, 0x0808_0808_0808_0808),
                _ => (u64::MAX, 0),
            };
            bytes.extend((random.u64(..) & random_bits | fixed_bits).to_le_bytes());
        }
    }
    bytes
}

fn run(code_object: &Path, kernel: &str, input: &[u8]) -> Result<Vec<u8>, Error> {
    let device = &mut Emulator::default().with_warnings_as_errors();
    let program = Program::load(device, CodeObject::parse(&std::fs::read(code_object).unwrap_or_default())?)?;
    let mut bytes = vec![0; OPERAND_BYTES];
    let buffers = [
        device.allocate("the input", input, Protection::ReadOnly)?,
        device.allocate("the output", &bytes, Protection::ReadWrite)?,
    ];
    program.launch(device, Some(kernel), &Launch::new(&[64]), &buffers.map(KernelArgument::Buffer))?;
    device.read(buffers[1], &mut bytes).map(|()| bytes)
}

fn compare(binary: &Path, options: &Options, name: &str, signature: &str) -> Result<Verdict> {
    let processor = options.selection.processor();
    let random = &mut Rng::with_seed(name.bytes().map(u64::from).sum());
    let folder = tools::work_directory(&format!("intrinsics/{processor}"))?;
    let [ir, ours, object, theirs] =
        ["ll", "hsaco", "llc.o", "llc.hsaco"].map(|extension| folder.join(format!("{name}.{extension}")));
    std::fs::write(&ir, module(name, signature, random)?)?;
    let level = format!("-O{}", options.level);
    let cpu = format!("--mcpu={processor}");
    let own = output(Command::new(binary).args(["compile", &cpu, &level, "-o"]).arg(&ours).arg(&ir));
    let mut llc = llvm("llc");
    llc.env("LLVM_DISABLE_SYMBOLIZATION", "1").args([&cpu, "-filetype=obj", "-o"]).arg(&object).arg(&ir);
    match (own, output(&mut llc)) {
        // For some that a processor lacks, llc emits words that its own disassembler then refuses.
        (Err(error), Ok(_))
            if tools::is_unsupported(&error)
                && output(llvm("llvm-objdump").arg("-d").arg(&object))?.contains(".long") =>
        {
            return Ok(Verdict::Absent);
        }
        (Err(error), Err(_)) if tools::is_unsupported(&error) => return Ok(Verdict::Absent),
        (Err(error), _) | (_, Err(error)) => return Err(error),
        (Ok(_), Ok(_)) => output(llvm("ld.lld").arg("-shared").arg(&object).arg("-o").arg(&theirs))?,
    };
    let mut input = input(name, signature, random);
    if name.starts_with("wmma") && Processor::named(processor)?.generation() == Generation::Gfx11 {
        // Each sixteen lanes must hold the same A and B.
        let operands = input.chunks_mut(OPERAND_BYTES).zip(split_signature(signature).1);
        for (factor, _) in operands.filter(|(_, word)| !word.starts_with('#')).take(2) {
            for row in 1..4 {
                factor.copy_within(..16 * SLOT_BYTES, row * 16 * SLOT_BYTES);
            }
        }
    }
    for kernel in (0..VARIANTS).map(|variant| format!("k{variant}")) {
        let expected = match run(&theirs, &kernel, &input) {
            Err(Error::Fault(fault)) if fault.kind == FaultKind::NotSupported => return Ok(Verdict::NotRun),
            Err(error) => bail!("in llc's code: {error}"),
            Ok(expected) => expected,
        };
        ensure!(
            kernel != "k0" || name.contains("bitop3") || expected.iter().any(|&byte| byte != 0),
            "{kernel} gives only zeros"
        );
        if let Some(at) = run(&ours, &kernel, &input)?.iter().zip(expected).position(|(&own, other)| own != other) {
            bail!("{kernel} differs in byte {} of lane {}", at % SLOT_BYTES, at / SLOT_BYTES);
        }
    }
    Ok(Verdict::Agrees)
}

pub fn judge(options: &Options) -> Result<bool> {
    let binary = tools::wavesmith()?;
    let processor = options.selection.processor();
    let generation = Processor::named(processor)?.generation();
    let signature = |machine: MachineIntrinsic| match machine.kind() {
        MachineKind::WaveMatrix => wave_matrix_signature(machine, generation),
        _ => machine.signature().to_owned(),
    };
    let others = OTHERS.map(|(name, signature)| (name, signature.to_owned()));
    // None of these processors has CDNA 5's products, so their overloaded types are not worked out here.
    let machines = MachineIntrinsic::all().filter(|machine| machine.kind() != MachineKind::ModifiedWaveMatrix);
    let all = machines.map(|machine| (machine.name(), signature(machine))).chain(others);
    let chosen = options.selection.narrow(all.collect(), |&(name, _)| name.to_owned());
    let results: Vec<_> =
        chosen.par_iter().map(|(name, signature)| compare(&binary, options, name, signature)).collect();
    for ((name, _), result) in chosen.iter().zip(&results) {
        let Err(error) = result else { continue };
        println!("WRONG {processor} {name}: {error:#}");
    }
    let count = |verdict| results.iter().flatten().filter(|&&found| found == verdict).count();
    let [agreed, absent, not_run] = [Verdict::Agrees, Verdict::Absent, Verdict::NotRun].map(count);
    let wrong = results.len() - agreed - absent - not_run;
    println!(
        "intrinsics for {processor}: {agreed} agree with llc's, {absent} absent, {not_run} not emulated, {wrong} wrong"
    );
    Ok(wrong == 0)
}
