//! `ee-instrument`: calls the functions that `instrument-function-entry` and its kin name, where a function starts and
//! where it returns.

use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{
    Builder, CallInfo, Declarations, Function, Global, GlobalId, GlobalKind, Inst, Module, Op, Type, Value,
};
use wavesmith_frontend::{Diagnostic, Result};

use super::tail_calls::is_must_tail;

/// The hooks that get the function's address and its return address. All others get no arguments.
const HOOKS_WITH_ADDRESSES: [&str; 2] = ["__cyg_profile_func_enter", "__cyg_profile_func_exit"];

/// When the calls are added. The attributes that end in `-inlined` ask for that to be after inlining.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Moment {
    BeforeInlining,
    AfterInlining,
}

pub(crate) fn run(module: &mut Module, moment: Moment) -> Result<()> {
    let names = ["entry", "exit", "entry-inlined", "exit-inlined"].map(|place| format!("instrument-function-{place}"));
    let names = if moment == Moment::BeforeInlining { &names[..2] } else { &names };
    for function in module.declarations.defined_functions().collect::<Vec<_>>() {
        for name in names {
            let Some(hook) = take_attribute(&mut module.declarations, function, name) else { continue };
            let hook = declare(&mut module.declarations, &hook, function)?;
            add_calls(module, function, hook, name.contains("entry"));
        }
    }
    Ok(())
}

/// Removes an attribute from a function, and returns its value unless that is empty.
fn take_attribute(module: &mut Declarations, function: GlobalId, name: &str) -> Option<String> {
    let value = module.function_attribute(function, name)?.to_owned();
    let all = module.attributes(module.function(function).attributes.function);
    let others: Vec<_> = all.iter().filter(|attribute| module.text(attribute.name) != name).copied().collect();
    let others = module.attribute_set(&others);
    if let GlobalKind::Function(function) = &mut module.globals[function].kind {
        function.attributes.function = others;
    }
    Some(value).filter(|value| !value.is_empty())
}

fn declare(module: &mut Declarations, name: &str, user: GlobalId) -> Result<GlobalId> {
    let parameters: &[Type] = if HOOKS_WITH_ADDRESSES.contains(&name) { &[Type::FLAT_POINTER; 2] } else { &[] };
    let (value_type, position) = (module.function_type(Type::VOID, parameters), module[user].position);
    let kind = GlobalKind::Function(Function::default());
    let declaration = Global { name: module.symbol(name), kind, value_type, position, ..Global::default() };
    let hook = module.find_global(name).or_else(|| module.add_global(declaration));
    hook.filter(|&hook| module[hook].as_function().is_some() && module.same_type(module[hook].value_type, value_type))
        .ok_or_else(|| Diagnostic::new(position, format!("'{name}' has the wrong type to instrument a function")))
}

fn add_calls(module: &mut Module, function: GlobalId, hook: GlobalId, is_at_entry: bool) {
    let (declarations, body) = (&module.declarations, &mut module.bodies[function]);
    let site =
        declarations.call_site(&CallInfo { function_type: declarations[hook].value_type, ..CallInfo::default() });
    let returning = body.layout.iter().filter(|&&block| body[body.terminator(block)].op == Op::Ret);
    let blocks: Vec<_> = if is_at_entry { vec![body.entry()] } else { returning.copied().collect() };
    for block in blocks {
        let insts = &body[block].insts;
        let is_end = |&inst: &Inst| body[inst].op == Op::Ret || is_must_tail(declarations, &body[inst]);
        let index = if is_at_entry { 0 } else { insts.iter().position(is_end).expect("the block returns") };
        let rest = body[block].insts.split_off(index);
        let mut builder = Builder::new(declarations, body, block);
        builder.position = declarations[function].position;
        let mut operands: Vec<Value> = Vec::new();
        if !declarations.signature(hook).parameters.is_empty() {
            operands.push(declarations.address_of(function).into());
            operands.push(builder.intrinsic(Intrinsic::Returnaddress, Type::FLAT_POINTER, &[builder.i32(0)]));
        }
        operands.push(declarations.address_of(hook).into());
        builder.append(Op::Call(site), Type::VOID, &operands);
        body[block].insts.extend(rest);
    }
}
