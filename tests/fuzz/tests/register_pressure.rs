//! Random kernels with so few registers that ranges are spilled and split, across branches, loops and calls.
//!
//! They also run matrix instructions and whole-wave mode under divergent control flow. Both write the lanes that are
//! turned off, and must spare their values. What they give depends on those lanes, so it goes to a word that is not
//! compared. The reference is the same kernel without them, and with all the registers.

use std::fmt::Write;
use std::ops::Range;

use fastrand::Rng;
use rayon::prelude::*;
use wavesmith::{FileType, Options};
use wavesmith_midend::Hooks;
use wavesmith_runtime::{CodeObject, Device, Emulator, FaultKind, KernelArgument, Launch, Program, Protection};

const SEEDS: Range<u64> = 0..1500;
/// The variables: divergent words, uniform words, and divergent vectors.
const SCALARS: usize = 8;
const UNIFORMS: usize = 10;
const VECTORS: usize = 3;
const WORK_ITEMS: usize = 64;
/// Each work-item owns this many groups of four words. The last takes the results that are not compared.
const GROUPS: usize = 16;

struct Generator {
    random: Rng,
    text: String,
    names: usize,
    reaches_inactive_lanes: bool,
    has_calls: bool,
}

impl Generator {
    fn value(&mut self, expression: &str) -> String {
        self.names += 1;
        writeln!(self.text, "  %t{} = {expression}", self.names).unwrap();
        format!("%t{}", self.names)
    }

    fn line(&mut self, line: &str) {
        writeln!(self.text, "{line}").unwrap();
    }

    fn scalar(&mut self) -> String {
        let variable = self.random.usize(..SCALARS);
        self.value(&format!("load i32, ptr addrspace(5) %x{variable}"))
    }

    fn set_scalar(&mut self, expression: &str) {
        let (value, variable) = (self.value(expression), self.random.usize(..SCALARS));
        self.line(&format!("  store i32 {value}, ptr addrspace(5) %x{variable}"));
    }

    fn uniform(&mut self) -> String {
        let variable = self.random.usize(..UNIFORMS);
        self.value(&format!("load i32, ptr addrspace(5) %u{variable}"))
    }

    fn set_uniform(&mut self, expression: &str) {
        let (value, variable) = (self.value(expression), self.random.usize(..UNIFORMS));
        self.line(&format!("  store i32 {value}, ptr addrspace(5) %u{variable}"));
    }

    fn vector(&mut self) -> String {
        let variable = self.random.usize(..VECTORS);
        self.value(&format!("load <4 x i32>, ptr addrspace(5) %v{variable}"))
    }

    fn set_vector(&mut self, expression: &str) {
        let (value, variable) = (self.value(expression), self.random.usize(..VECTORS));
        self.line(&format!("  store <4 x i32> {value}, ptr addrspace(5) %v{variable}"));
    }

    fn address(&mut self, group: usize) -> String {
        self.value(&format!("getelementptr <4 x i32>, ptr addrspace(1) %own, i32 {group}"))
    }

    fn statements(&mut self, depth: u32) {
        for _ in 0..self.random.usize(2..6) {
            self.statement(depth);
        }
    }

    fn statement(&mut self, depth: u32) {
        let (one, other, vector) = (self.scalar(), self.scalar(), self.vector());
        let (element, group) = (self.random.u32(..4), self.random.usize(..GROUPS - 1));
        let (address, uniform, other_uniform) = (self.address(group), self.uniform(), self.uniform());
        match self.random.u32(..if depth == 0 { 13 } else { 20 }) {
            0 => self.set_scalar(&format!("sub i32 {one}, {other}")),
            1 => self.set_scalar(&format!("extractelement <4 x i32> {vector}, i32 {element}")),
            2 => self.set_vector(&format!("insertelement <4 x i32> {vector}, i32 {one}, i32 {element}")),
            3 | 4 => self.set_vector(&format!("load volatile <4 x i32>, ptr addrspace(1) {address}")),
            5 => self.line(&format!("  store volatile <4 x i32> {vector}, ptr addrspace(1) {address}")),
            6 | 7 => {
                let operands = format!("i32 {one}, i32 {other}, <4 x i32> {vector}, i32 0, i32 0, i32 0");
                let call = format!("call <4 x i32> @llvm.amdgcn.mfma.i32.4x4x4i8({operands})");
                if self.reaches_inactive_lanes {
                    let product = self.value(&call);
                    self.line(&format!("  store volatile <4 x i32> {product}, ptr addrspace(1) %ignored"));
                }
            }
            8 if self.reaches_inactive_lanes => {
                let filled = self.value(&format!("call i32 @llvm.amdgcn.set.inactive.i32(i32 {one}, i32 0)"));
                let shifted = self.value(&format!(
                    "call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 {filled}, i32 273, i32 15, i32 15, i1 false)"
                ));
                let sum = self.value(&format!("add i32 {filled}, {shifted}"));
                let result = self.value(&format!("call i32 @llvm.amdgcn.strict.wwm.i32(i32 {sum})"));
                self.line(&format!("  store volatile i32 {result}, ptr addrspace(1) %ignored"));
            }
            8 => {}
            9 | 10 => self.set_uniform(&format!("sub i32 {uniform}, {other_uniform}")),
            11 => self.set_scalar(&format!("xor i32 {one}, {uniform}")),
            12 if self.has_calls => self.set_scalar(&format!("call i32 @callee(i32 {one})")),
            12 => {}
            13 => self.repeat(&one, depth),
            14 => self.repeat(&uniform, depth),
            15 | 16 => self.branch(&format!("icmp ult i32 {uniform}, {other_uniform}"), depth),
            _ => self.branch(&format!("icmp ult i32 {one}, {other}"), depth),
        }
    }

    fn branch(&mut self, comparison: &str, depth: u32) {
        let (condition, label) = (self.value(comparison), self.names);
        self.line(&format!("  br i1 {condition}, label %then{label}, label %else{label}\nthen{label}:"));
        self.statements(depth - 1);
        self.line(&format!("  br label %join{label}\nelse{label}:"));
        if self.random.bool() {
            self.statements(depth - 1);
        }
        self.line(&format!("  br label %join{label}\njoin{label}:"));
    }

    /// A loop that each lane runs one to four times.
    fn repeat(&mut self, count: &str, depth: u32) {
        let (rounds, label) = (self.value(&format!("and i32 {count}, 3")), self.names);
        self.line(&format!(
            "  store i32 {rounds}, ptr addrspace(5) %left{depth}\n  br label %loop{label}\nloop{label}:"
        ));
        self.statements(depth - 1);
        let left = self.value(&format!("load i32, ptr addrspace(5) %left{depth}"));
        let (fewer, again) = (self.value(&format!("sub i32 {left}, 1")), self.value(&format!("icmp ne i32 {left}, 0")));
        self.line(&format!("  store i32 {fewer}, ptr addrspace(5) %left{depth}"));
        self.line(&format!("  br i1 {again}, label %loop{label}, label %exit{label}\nexit{label}:"));
    }
}

fn has_calls(seed: u64) -> bool {
    seed.is_multiple_of(4)
}

fn kernel(seed: u64, attributes: &str, reaches_inactive_lanes: bool) -> String {
    const DEPTH: u32 = 3;
    let mut generator = Generator {
        random: Rng::with_seed(seed),
        text: String::new(),
        names: 0,
        has_calls: has_calls(seed),
        reaches_inactive_lanes,
    };
    let scalars = (0..SCALARS).map(|number| (format!("%x{number}"), "i32"));
    let variables: Vec<_> = scalars.chain((0..VECTORS).map(|number| (format!("%v{number}"), "<4 x i32>"))).collect();
    for depth in 1..=DEPTH {
        generator.line(&format!("  %left{depth} = alloca i32, addrspace(5)"));
    }
    for (group, (name, ty)) in variables.iter().enumerate() {
        let address = generator.address(group);
        let value = generator.value(&format!("load volatile {ty}, ptr addrspace(1) {address}"));
        generator.line(&format!("  {name} = alloca {ty}, addrspace(5)\n  store {ty} {value}, ptr addrspace(5) {name}"));
    }
    for number in 0..UNIFORMS {
        let value = generator.value(&format!("call i32 @llvm.amdgcn.readlane.i32(i32 %first, i32 {number})"));
        generator.line(&format!(
            "  %u{number} = alloca i32, addrspace(5)\n  store i32 {value}, ptr addrspace(5) %u{number}"
        ));
    }
    generator.statements(DEPTH);
    for number in 0..UNIFORMS {
        let value = generator.value(&format!("load i32, ptr addrspace(5) %u{number}"));
        let other = generator.scalar();
        generator.set_scalar(&format!("xor i32 {value}, {other}"));
    }
    for (group, (name, ty)) in variables.iter().enumerate() {
        let (address, value) =
            (generator.address(group), generator.value(&format!("load {ty}, ptr addrspace(5) {name}")));
        generator.line(&format!("  store volatile {ty} {value}, ptr addrspace(1) {address}"));
    }
    format!(
        "define amdgpu_kernel void @k(ptr addrspace(1) %data) {attributes} {{
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr [{GROUPS} x <4 x i32>], ptr addrspace(1) %data, i32 %id
  %first = load i32, ptr addrspace(1) %own
  %ignored = getelementptr <4 x i32>, ptr addrspace(1) %own, i32 {}
{}  ret void
}}

define weak i32 @callee(i32 %x) noinline {{
  %y = mul i32 %x, 3
  ret i32 %y
}}",
        GROUPS - 1,
        generator.text
    )
}

/// Compiles a kernel with the verifiers on, runs it, and returns the words that are compared.
fn run(text: &str, processor: &str) -> Result<Vec<u8>, String> {
    let mut module = wavesmith::read(text.as_bytes()).unwrap();
    let hooks = Hooks { verify: true, ..Hooks::default() };
    let options = Options { hooks, ..Options::new(processor.parse().unwrap(), FileType::CodeObject) };
    wavesmith::optimise(&mut module, 2, &options).unwrap();
    let code = wavesmith::generate(&mut module, &options).map_err(|error| error.to_string())?;
    let mut random = Rng::with_seed(1);
    let mut data: Vec<u8> = std::iter::repeat_with(|| random.u8(..)).take(WORK_ITEMS * GROUPS * 16).collect();
    // The word that is not compared depends on lanes that were never written.
    let device = &mut Emulator::default().with_warnings_as_errors_except(&[FaultKind::UninitialisedOutput]);
    let program = Program::load(device, CodeObject::parse(&code).unwrap()).unwrap();
    let buffer = device.allocate("the data", &data, Protection::ReadWrite).unwrap();
    let launch = Launch::new(&[WORK_ITEMS as u32]);
    program.launch(device, Some("k"), &launch, &[KernelArgument::Buffer(buffer)]).map_err(|error| error.to_string())?;
    device.read(buffer, &mut data).unwrap();
    Ok(data.chunks(GROUPS * 16).flat_map(|own| &own[..(GROUPS - 1) * 16]).copied().collect())
}

#[test]
fn every_value_survives_spilling_and_splitting() {
    let check = |seed: u64| {
        let processor = ["gfx90a", "gfx942", "gfx908"][seed as usize % 3];
        // Where AGPRs share the file, the attribute counts pairs.
        let vgprs = Rng::with_seed(!seed).usize(14..=24);
        let vgprs = if has_calls(seed) { vgprs + 36 } else { vgprs };
        let vgprs = if processor == "gfx908" { vgprs } else { vgprs.div_ceil(2) };
        let sgprs = if has_calls(seed) { 102 } else { Rng::with_seed(seed).usize(24..=48) };
        let attributes = format!(r#""amdgpu-num-vgpr"="{vgprs}" "amdgpu-num-sgpr"="{sgprs}""#);
        let expected = run(&kernel(seed, "", false), processor).unwrap();
        match run(&kernel(seed, &attributes, true), processor) {
            Ok(found) if found == expected => None,
            Ok(_) => Some(format!("seed {seed} gives wrong values")),
            Err(error) => Some(format!("seed {seed}: {error}")),
        }
    };
    let faults: Vec<String> = SEEDS.into_par_iter().filter_map(check).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
