//! `ipsccp`: carries facts across the calls that are left after inlining.
//!
//! If every call of a local function passes one constant, the function uses that constant. If every call passes a flat
//! pointer into one address space, the function casts it there and back, for `infer-address-spaces` to find. If a
//! function always returns one constant, its callers use that.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use wavesmith_frontend::Result;
use wavesmith_frontend::ir::address_space::{CONSTANT, FLAT, GLOBAL, LOCAL, PRIVATE};
use wavesmith_frontend::ir::{
    CastOp, Constant, Declarations, Flags, GlobalId, Inst, Instruction, Module, Op, Symbol, Value, ValueKind,
};

use super::inline::CallGraph;
use crate::analysis::{Address, has_flag, pointer_sources};
use crate::lower::tail_calls::is_must_tail;

/// The most pointers that are looked at to find where one argument points.
const MAX_SOURCES: usize = 48;

/// A call, as its function and its instruction.
type Site = (GlobalId, Inst);

pub(crate) fn run(module: &mut Module) -> Result<()> {
    let mut sites: SecondaryMap<GlobalId, Vec<Site>> = SecondaryMap::new();
    for caller in module.declarations.defined_functions() {
        let body = &module.bodies[caller];
        for call in body.all_insts() {
            if let Some(callee) = plain_callee(&module.declarations, &body[call]) {
                sites[callee].push((caller, call));
            }
        }
    }
    if sites.values().all(Vec::is_empty) {
        return Ok(());
    }
    let graph = CallGraph::new(module);
    let mut results: SecondaryMap<GlobalId, Option<Value>> = SecondaryMap::new();
    // Callers come first, so that a constant passes down a chain of calls.
    for &function in graph.levels.iter().rev().flatten() {
        let declarations = &module.declarations;
        if has_flag(declarations, declarations.function(function).attributes.function, "optnone") {
            continue;
        }
        let are_all_calls_known = declarations[function].linkage.is_local()
            && graph.reference_count(function) == sites[function].len()
            && !declarations[function].is_entry_point();
        if are_all_calls_known {
            specialise_arguments(module, function, &sites[function]);
            results[function] = constant_result(module, function);
        }
    }
    if results.values().all(Option::is_none) {
        return Ok(());
    }
    let (declarations, bodies) = module.split();
    for (_, body) in bodies {
        let result_of = |call: Inst| Some((call, results[plain_callee(declarations, &body[call])?]?));
        let known: FxHashMap<Inst, Value> = body.all_insts().filter_map(result_of).collect();
        body.map_operands(|value| value.as_inst().and_then(|call| known.get(&call).copied()).unwrap_or(value));
    }
    Ok(())
}

/// The defined function that a call names, if it has that function's type.
fn plain_callee(module: &Declarations, call: &Instruction) -> Option<GlobalId> {
    let Op::Call(site) = call.op else { return None };
    let callee = module.as_global(call.callee()?).filter(|&callee| module[callee].is_definition())?;
    let is_plain = module.same_type(module.call_info(site).function_type, module[callee].value_type);
    (is_plain && module[callee].as_function().is_some() && !is_must_tail(module, call)).then_some(callee)
}

/// The one constant that all calls pass for a parameter. A recursive call that passes the parameter on adds nothing.
fn common_constant(module: &Module, (function, index): (GlobalId, usize), sites: &[Site]) -> Option<Constant> {
    let passed = sites.iter().map(|&(caller, call)| (caller, module.bodies[caller][call].operands[index]));
    let mut values = passed.filter(|&pair| pair != (function, Value::argument(index))).map(|(_, value)| value);
    let first = values.next()?;
    first.as_constant().filter(|_| values.all(|other| other == first))
}

/// The one address space that all calls pass a flat pointer into.
fn common_space(module: &Module, (function, index): (GlobalId, usize), sites: &[Site]) -> Option<u32> {
    let declarations = &module.declarations;
    let mut common = None;
    let mut stays_in_object = true;
    for &(caller, call) in sites {
        let body = &module.bodies[caller];
        let mut sources = vec![body[call].operands[index]];
        let mut next = 0;
        while let Some(&pointer) = sources.get(next) {
            next += 1;
            let space = match (declarations.address_space(body.value_type(declarations, pointer))?, pointer.kind()) {
                (FLAT, ValueKind::Inst(inst)) => {
                    let step = &body[inst];
                    let inputs = &step.operands[pointer_sources(step)];
                    if inputs.is_empty() || sources.len() + inputs.len() > MAX_SOURCES {
                        return None;
                    }
                    stays_in_object &= !matches!(step.op, Op::GetElementPtr(_)) || step.flags.contains(Flags::INBOUNDS);
                    for &input in inputs {
                        if !sources.contains(&input) {
                            sources.push(input);
                        }
                    }
                    continue;
                }
                (FLAT, ValueKind::Argument(own)) if (caller, own) == (function, index) => continue,
                (FLAT, ValueKind::Argument(_)) => declarations[caller].is_kernel().then_some(GLOBAL)?,
                _ if declarations.is_undefined(pointer) => continue,
                (FLAT, ValueKind::Constant(_)) => {
                    let address = Address::of(declarations, body, pointer);
                    stays_in_object &= address.constant_offset().is_some_and(|offset| i32::try_from(offset).is_ok());
                    declarations.address_space(body.value_type(declarations, address.object))?
                }
                (space, _) => space,
            };
            if *common.get_or_insert(space) != space {
                return None;
            }
        }
    }
    // A flat pointer below LDS or scratch would not survive the cast to 32 bits and back.
    common.filter(|&space| matches!(space, GLOBAL | CONSTANT) || stays_in_object && matches!(space, LOCAL | PRIVATE))
}

fn specialise_arguments(module: &mut Module, function: GlobalId, sites: &[Site]) {
    let declarations = &module.declarations;
    let arguments = module.bodies[function].arguments.clone();
    let mut replacements: Vec<Value> = (0..arguments.len()).map(Value::argument).collect();
    let mut spaces = Vec::new();
    for (index, argument) in arguments.iter().enumerate() {
        if declarations.has_attribute(declarations.function(function).attributes.parameter(index), Symbol::BYVAL) {
            continue;
        }
        let is_flat = declarations.address_space(argument.ty) == Some(FLAT)
            && declarations.data_layout().alloca_address_space == PRIVATE;
        if let Some(constant) = common_constant(module, (function, index), sites) {
            replacements[index] = constant.into();
        } else if is_flat && let Some(space) = common_space(module, (function, index), sites) {
            spaces.push((index, declarations.pointer_type(space)));
        }
    }
    let body = &mut module.bodies[function];
    let entry = body.entry();
    let cast = |ty, pointer: Value| Instruction {
        parent: entry,
        ..Instruction::new(Op::Cast(CastOp::AddrSpaceCast), ty, &[pointer])
    };
    let mut casts = Vec::new();
    for (index, ty) in spaces {
        let specific = body.insts.push(cast(ty, Value::argument(index)));
        let flat = body.insts.push(cast(arguments[index].ty, specific.into()));
        replacements[index] = flat.into();
        casts.extend([specific, flat]);
    }
    body.map_operands(|value| value.as_argument().map_or(value, |index| replacements[index]));
    body[entry].insts.splice(..0, casts);
}

fn constant_result(module: &Module, function: GlobalId) -> Option<Value> {
    let body = &module.bodies[function];
    let mut returned =
        body.all_insts().filter(|&inst| body[inst].op == Op::Ret).map(|ret| body[ret].operands.first().copied());
    let first = returned.next()?.filter(|value| value.as_constant().is_some())?;
    returned.all(|other| other == Some(first)).then_some(first)
}
