//! Checks every row of the instruction table, with random operands, against `llvm-mc`.
//!
//! `llvm-mc` must assemble our text to our bytes and spell it as we do, and disassemble our bytes to our text. It
//! cannot disassemble gfx6 and gfx7, so there only our own decoder reads the bytes back.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use wavesmith_isa::{Bundle, Features, Generation, Target};

use crate::tools::{self, llvm};
use crate::{Options, random_instruction};

/// What `llvm-mc` makes of a line: the instruction's text and bytes, or an error message.
type Answer = Result<(String, Vec<u8>), String>;

pub fn judge(options: &Options) -> Result<bool> {
    let mut passed = true;
    let is_selected = |target: &Target| options.mcpu.is_empty() || options.mcpu.contains(&target.processor.name);
    for target in random_instruction::targets().filter(is_selected) {
        let name = format!("{target} in wave{}", target.wave_size());
        let instructions = random_instruction::bundles(&target, if options.selection.sample { 4 } else { 32 });
        let disagreements = compare(&target, &instructions)?;
        for message in disagreements.values() {
            println!("WRONG {name}: {message}");
        }
        let opcodes = instructions.iter().map(|bundle| bundle.instructions()[0].opcode).collect::<HashSet<_>>().len();
        let count = instructions.len();
        let wrong = disagreements.len();
        println!("encoding for {name}: {count} instructions of {opcodes} opcodes, {wrong} opcodes disagree");
        passed &= wrong == 0;
    }
    Ok(passed)
}

/// The first disagreement of each opcode.
fn compare(target: &Target, instructions: &[Bundle]) -> Result<BTreeMap<wavesmith_isa::Opcode, String>> {
    let texts: Vec<String> = instructions.iter().map(|instruction| instruction.display(target).to_string()).collect();
    let mut codes = vec![Vec::new(); instructions.len()];
    let mut answers = vec![("assembles", run_llvm_mc(target, "--assemble", &texts)?)];
    for (instruction, bytes) in instructions.iter().zip(&mut codes) {
        instruction.encode(target)?.append_to(bytes);
    }
    if target.generation() >= Generation::Gfx8 {
        let lines: Vec<String> = codes.iter().map(|bytes| format!("{bytes:?}")).collect();
        answers.push(("disassembles", run_llvm_mc(target, "--disassemble", &lines)?));
    }
    let mut disagreements = BTreeMap::new();
    for (verb, answers) in answers {
        for (index, answer) in answers.into_iter().enumerate() {
            let instruction = &instructions[index];
            let text = &texts[index];
            let code = &codes[index];
            let agrees = answer.as_ref().is_ok_and(|(their_text, their_code)| their_text == text && their_code == code);
            if !agrees || !reads_back(instruction, text, target) {
                let message = || format!("{text} {code:02x?}\n  llvm-mc {verb} it to {answer:02x?}");
                disagreements.entry(instruction.instructions()[0].opcode).or_insert_with(message);
            }
        }
    }
    Ok(disagreements)
}

/// Whether our own assembler reads the text, and our decoder the bytes, as an instruction that prints and encodes alike.
fn reads_back(bundle: &Bundle, text: &str, target: &Target) -> bool {
    let words = |bundle: &Bundle| bundle.encode(target).ok().map(|encoded| encoded.words().to_vec());
    let is_alike = |other: &Bundle| other.display(target).to_string() == text && words(other) == words(bundle);
    let read = wavesmith_mc::parse_bundles(text, *target);
    words(bundle).is_some_and(|words| Bundle::decode(&words, target) == Ok((*bundle, words.len())))
        && read.is_ok_and(|read| matches!(&read[..], [one] if is_alike(one)))
}

/// Runs `llvm-mc` with `action` on the lines, and returns one answer for each. A marker instruction after each line
/// keeps the answers apart, even if a line gives no output or several.
fn run_llvm_mc(target: &Target, action: &str, lines: &[String]) -> Result<Vec<Answer>> {
    const MARKER: &str = "s_movk_i32 s77, 0x7e57";
    let marker = if action == "--assemble" { MARKER } else { "[0x57, 0x7e, 0x4d, 0xb0]" };
    let path = tools::work_directory("encoding")?.join(format!("{target}-wave{}{action}.txt", target.wave_size()));
    std::fs::write(&path, lines.iter().flat_map(|line| [line, "\n", marker, "\n"]).collect::<String>())?;
    let mut command = llvm("llvm-mc");
    command.args(["-triple=amdgcn-amd-amdhsa", "-mcpu", target.processor.name, "-show-encoding", action]).arg(&path);
    command.arg(format!("-mattr=+wavefrontsize{}", target.wave_size()));
    command.args(target.has(Features::TRUE_16_BIT).then_some("-mattr=+real-true16"));
    let output = command.output()?;
    let mut answers: Vec<Answer> = vec![Err("nothing".into()); lines.len()];
    let mut index = 0;
    for (text, bytes) in
        String::from_utf8_lossy(&output.stdout).lines().filter_map(|line| line.split_once("; encoding:"))
    {
        let bytes =
            bytes.split([' ', '[', ',', ']']).filter_map(|byte| u8::from_str_radix(byte.strip_prefix("0x")?, 16).ok());
        match text.trim() {
            MARKER => index += 1,
            text => answers[index] = Ok((text.to_owned(), bytes.collect())),
        }
    }
    let prefix = format!("{}:", path.display());
    for diagnostic in String::from_utf8_lossy(&output.stderr).lines().filter_map(|line| line.strip_prefix(&prefix)) {
        if let Some((line, message)) = diagnostic.split_once(':') {
            answers[(line.parse::<usize>()? - 1) / 2] = Err(message.to_owned());
        }
    }
    Ok(answers)
}
