//! Fills the registers into each statement of inline assembly, and assembles it.

use wavesmith_frontend::Diagnostic;
use wavesmith_isa::Target;

use crate::error::PassError;
use crate::mir::{AssemblyId, AssemblyOperand, Function, InlineAssembly, Inst, NamedReference, Operand, Reg};
use wavesmith_mc::{Fragment, assemble_fragment};

pub fn assemble_statements(function: &mut Function) -> Result<(), PassError> {
    if function.assemblies.is_empty() {
        return Ok(());
    }
    let statements: Vec<Inst> = function.insts().filter(|inst| inst.assembly().is_some()).copied().collect();
    let reserved =
        if !function.is_entry_function() || function.uses_scratch() { function.stack_registers() } else { &[] };
    for inst in statements {
        let Some(id) = inst.assembly() else { continue };
        let list = |operand| if let Operand::List(list) = operand { &function.lists[list][..] } else { &[] };
        let (defs, uses) = (inst.defs.map(list), list(inst.uses[0]));
        let statement = &mut function.assemblies[id];
        let position = statement.position;
        let refuse = |message: String| PassError::Input(Diagnostic::new(position, message));
        if let Some(taken) = reserved
            .iter()
            .find(|reserved| defs.iter().chain([&uses]).copied().flatten().any(|reg| reg.overlaps(**reserved)))
        {
            return Err(refuse(format!(
                "inline assembly on {}, which holds this function's stack, is not supported",
                taken.register()
            )));
        }
        statement.text =
            substitute(statement, defs, uses, format!("{}_{}", function.number, id.as_u32())).map_err(refuse)?;
        assemble(statement, function.target)?;
    }
    Ok(())
}

/// Assembles the statements of a function that was read as text after their registers had been filled in.
pub fn reassemble_statements(function: &mut Function) -> Result<(), PassError> {
    let ids: Vec<AssemblyId> = function.insts().filter_map(Inst::assembly).collect();
    ids.into_iter().try_for_each(|id| assemble(&mut function.assemblies[id], function.target))
}

fn assemble(statement: &mut InlineAssembly, target: Target) -> Result<(), PassError> {
    let position = statement.position;
    let refuse = |message: String| PassError::Input(Diagnostic::new(position, message));
    let fragment = assemble_fragment(&statement.text, target).map_err(|fault| {
        let start = statement.text[..fault.offset].rfind('\n').map_or(0, |end| end + 1);
        let line = statement.text[start..].lines().next().unwrap_or_default().trim();
        refuse(format!("in the inline assembly `{line}`: {}", fault.message))
    })?;
    keep(statement, fragment).map_err(|what| refuse(format!("inline assembly that {what} is not supported")))
}

fn keep(statement: &mut InlineAssembly, Fragment { instructions, mut object }: Fragment) -> Result<(), &'static str> {
    let mut sections = object.sections.values_mut();
    let code = sections.next().filter(|code| code.size.is_multiple_of(4)).ok_or("leaves the code unaligned")?;
    if sections.any(|other| other.size > 0) || code.alignment > 4 {
        return Err("aligns code or fills other sections");
    }
    for relocation in &code.relocations {
        let symbol = Some(&object.symbols[relocation.symbol])
            .filter(|symbol| symbol.place.is_none())
            .ok_or("relocates its own labels")?;
        let (offset, kind, addend) = (relocation.offset, relocation.kind, relocation.addend);
        statement.references.push(NamedReference { offset, kind, name: symbol.name.clone(), addend });
    }
    statement.bytes = std::mem::take(&mut code.bytes);
    statement.insts = instructions.into_iter().map(Inst::from).collect();
    Ok(())
}

/// Replaces `$N`, `${N}`, `${N:c}`, `${N:n}`, `${:uid}`, `${:comment}`, `${:private}` and `$$`.
fn substitute(statement: &InlineAssembly, defs: [&[Reg]; 2], uses: &[Reg], unique: String) -> Result<String, String> {
    let (mut text, mut rest) = (String::new(), statement.text.as_str());
    while let Some((before, after)) = rest.split_once('$') {
        text.push_str(before);
        let reference;
        (reference, rest) = match after.strip_prefix('{').and_then(|inside| inside.split_once('}')) {
            Some(braced) => braced,
            None if after.starts_with('$') => after.split_at(1),
            None => after.split_at(after.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(after.len())),
        };
        let (number, modifier) = reference.split_once(':').unwrap_or((reference, ""));
        text.push_str(&match (
            number,
            modifier,
            number.parse().ok().and_then(|index: usize| statement.operands.get(index)),
        ) {
            ("$", ..) => "$".to_owned(),
            ("", "uid", _) => unique.clone(),
            ("", "comment", _) => ";".to_owned(),
            ("", "private", _) => ".L".to_owned(),
            (_, "" | "r", Some(&AssemblyOperand::Def { list, index })) => defs[list][index].register().to_string(),
            (_, "" | "r", Some(&AssemblyOperand::Use(index))) => uses[index].register().to_string(),
            (_, "" | "c", Some(AssemblyOperand::Text(constant))) => constant.clone(),
            (_, "n", Some(AssemblyOperand::Text(constant))) => {
                constant.strip_prefix('-').map_or(format!("-{constant}"), str::to_owned)
            }
            _ => return Err(format!("'${reference}' names no operand of this inline assembly")),
        });
    }
    Ok(text + rest)
}
