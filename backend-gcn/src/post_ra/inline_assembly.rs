//! Substitutes the operands into each statement of inline assembly, and assembles it.
//!
//! It needs physical registers and the final frame. Afterwards each statement has its final text, its bytes, and its
//! instructions, which the passes for waits and hazards read. A fault in the text is an error at the statement's call.

use std::sync::Arc;

use wavesmith_frontend::{Diagnostic, Position};
use wavesmith_isa::{Features, Flags, Opcode};
use wavesmith_mc::{Definitions, Fragment, assemble_fragment};

use crate::error::PassError;
use crate::mir::{AssemblyId, AssemblyOperand, Function, InlineAssembly, Inst, NamedReference, Operand, Reg};
use crate::module_assembly::MAD_64_MNEMONICS;

/// The size of the shortest instruction, and the alignment of all.
const INSTRUCTION_ALIGNMENT: u64 = 4;

pub fn assemble_statements(function: &mut Function) -> Result<(), PassError> {
    if function.assemblies.is_empty() {
        return Ok(());
    }
    let statements: Vec<(AssemblyId, Inst)> =
        function.insts().filter_map(|inst| Some((inst.assembly()?, *inst))).collect();
    let mut definitions = function.module_assembly.definitions.clone();
    for (id, inst) in statements {
        let statement = &function.assemblies[id];
        let refuse = |message| input_error(statement.position, message);
        let registers = StatementRegisters::of(function, &inst);
        check_spares_stack_registers(function, &registers).map_err(refuse)?;
        let unique_id = format!("{}_{}", function.number, id.as_u32());
        let text = substitute(statement, &registers, &unique_id).map_err(refuse)?;
        function.assemblies[id].text = text;
        assemble(function, id, &mut definitions)?;
    }
    Ok(())
}

/// Assembles the statements of a function that was read as machine IR after their operands had been substituted.
pub fn reassemble_statements(function: &mut Function) -> Result<(), PassError> {
    let ids: Vec<AssemblyId> = function.insts().filter_map(Inst::assembly).collect();
    let mut definitions = function.module_assembly.definitions.clone();
    for id in ids {
        assemble(function, id, &mut definitions)?;
    }
    Ok(())
}

fn input_error(position: Position, message: String) -> PassError {
    PassError::Input(Diagnostic::new(position, message))
}

/// The registers that were allocated for one statement.
struct StatementRegisters<'a> {
    /// The ordinary outputs, and then the early-clobber registers.
    defs: [&'a [Reg]; 2],
    uses: &'a [Reg],
}

impl<'a> StatementRegisters<'a> {
    fn of(function: &'a Function, inst: &Inst) -> StatementRegisters<'a> {
        let list = |operand| match operand {
            Operand::List(list) => &function.lists[list][..],
            _ => &[],
        };
        StatementRegisters { defs: inst.defs.map(list), uses: list(inst.uses[0]) }
    }
}

/// Refuses a statement whose constraints name a register through which the function reaches its stack.
fn check_spares_stack_registers(function: &Function, registers: &StatementRegisters) -> Result<(), String> {
    if function.is_entry_function() && !function.uses_scratch() {
        return Ok(());
    }
    for stack_register in function.stack_registers() {
        let mut named = registers.defs.into_iter().flatten().chain(registers.uses);
        if named.any(|reg| reg.overlaps(stack_register)) {
            let name = stack_register.register();
            return Err(format!("inline assembly on {name}, which holds this function's stack, is not supported"));
        }
    }
    Ok(())
}

/// The statement's text with each placeholder replaced: `$N`, `${N}`, `${N:modifier}`, `${:special}` and `$$`.
fn substitute(statement: &InlineAssembly, registers: &StatementRegisters, unique_id: &str) -> Result<String, String> {
    let mut text = String::new();
    let mut rest = statement.text.as_str();
    while let Some((before, after_dollar)) = rest.split_once('$') {
        let (placeholder, after) = split_placeholder(after_dollar);
        let replacement = expand_placeholder(placeholder, statement, registers, unique_id)
            .ok_or_else(|| format!("'${placeholder}' names no operand of this inline assembly"))?;
        text.push_str(before);
        text.push_str(&replacement);
        rest = after;
    }
    Ok(text + rest)
}

/// Splits the text after a `$` into the placeholder, without any braces, and all that follows it.
fn split_placeholder(text: &str) -> (&str, &str) {
    if let Some(braced) = text.strip_prefix('{').and_then(|inside| inside.split_once('}')) {
        braced
    } else if text.starts_with('$') {
        text.split_at(1)
    } else {
        text.split_at(text.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(text.len()))
    }
}

/// The text that a placeholder stands for, or `None` if it means nothing in this statement.
fn expand_placeholder(
    placeholder: &str,
    statement: &InlineAssembly,
    registers: &StatementRegisters,
    unique_id: &str,
) -> Option<String> {
    let (number, modifier) = placeholder.split_once(':').unwrap_or((placeholder, ""));
    match (number, modifier) {
        ("$", _) => return Some("$".to_owned()),
        ("", "uid") => return Some(unique_id.to_owned()),
        ("", "comment") => return Some(";".to_owned()),
        ("", "private") => return Some(".L".to_owned()),
        _ => {}
    }
    let name = |reg: &Reg| reg.register().to_string();
    // As in GCC, the modifier `r` asks for a register, `c` for a bare constant and `n` for its negation.
    match (statement.operands.get(number.parse::<usize>().ok()?)?, modifier) {
        (&AssemblyOperand::Def { list, index }, "" | "r") => registers.defs[list].get(index).map(name),
        (&AssemblyOperand::Use(index), "" | "r") => registers.uses.get(index).map(name),
        (AssemblyOperand::Text(constant), "" | "c") => Some(constant.clone()),
        (AssemblyOperand::Text(constant), "n") => match constant.strip_prefix('-') {
            Some(magnitude) => Some(magnitude.to_owned()),
            None => Some(format!("-{constant}")),
        },
        _ => None,
    }
}

/// Assembles a statement. It sees the macros and symbols of the module and of the function's earlier statements.
fn assemble(function: &mut Function, id: AssemblyId, definitions: &mut Arc<Definitions>) -> Result<(), PassError> {
    let (statement, module) = (&mut function.assemblies[id], &function.module_assembly);
    let position = statement.position;
    let expansions_before = definitions.expansion_count();
    let fragment = assemble_fragment(&statement.text, function.target, definitions).map_err(|fault| {
        let line = fault.place.as_ref().map_or("", |place| place.line_text());
        input_error(position, format!("in the inline assembly `{line}`: {fault}"))
    })?;
    let refuse = |what: &str| input_error(position, format!("inline assembly that {what} is not supported"));
    // The functions are compiled side by side, so one cannot see what another has set.
    if let Some(name) = fragment.symbols.iter().find(|name| definitions.differs_from(&module.definitions, name)) {
        return Err(refuse(&format!("changes '{name}', which module-level assembly has set,")));
    }
    // Registers were allocated by what the text showed before it was expanded.
    let has = |test: &dyn Fn(Opcode) -> bool| fragment.instructions().any(|instruction| test(instruction.opcode));
    let hides_matrix =
        has(&|opcode| opcode.has(Flags::MATRIX | Flags::WAVE_MATRIX)) && !statement.has_matrix_instruction(module);
    let hides_multiply_add = function.target.has(Features::MAD_64_OVERLAP_BUG)
        && has(&|opcode| MAD_64_MNEMONICS.contains(&opcode.info().mnemonic))
        && !InlineAssembly::names_64_bit_multiply_add(&statement.text, module);
    if hides_matrix || hides_multiply_add {
        return Err(refuse(
            "has a matrix instruction or a 64-bit multiply-add, and does not name it even in a comment,",
        ));
    }
    if statement.is_plain_arithmetic && definitions.expansion_count() != expansions_before {
        return Err(refuse("uses a macro with the name of an instruction"));
    }
    store_fragment(statement, fragment).map_err(refuse)
}

/// Stores the assembled code in the statement. The error says what the text does that cannot be spliced into a
/// function.
fn store_fragment(statement: &mut InlineAssembly, fragment: Fragment) -> Result<(), &'static str> {
    statement.insts = fragment.instructions().map(Inst::from).collect();
    let mut object = fragment.object;
    let mut sections = object.sections.values_mut();
    let code = sections.next().filter(|code| code.size.is_multiple_of(INSTRUCTION_ALIGNMENT));
    let code = code.ok_or("leaves the code unaligned")?;
    if code.alignment > INSTRUCTION_ALIGNMENT || sections.any(|other| other.size > 0) {
        return Err("aligns code or fills other sections");
    }
    for relocation in &code.relocations {
        let symbol = &object.symbols[relocation.symbol];
        if symbol.place.is_some() {
            return Err("relocates its own labels");
        }
        statement.references.push(NamedReference {
            offset: relocation.offset,
            kind: relocation.kind,
            name: symbol.name.clone(),
            addend: relocation.addend,
        });
    }
    statement.bytes = std::mem::take(&mut code.bytes);
    Ok(())
}
