//! `amdgpu-unread-lds`: deletes the stores to LDS variables that nothing reads. They then get no memory.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;
use wavesmith_frontend::Result;
use wavesmith_frontend::ir::{
    Attachments, Body, Cfg, ConstantKind, Declarations, GlobalId, Inst, Module, Op, Symbol, Value, address_space,
};
use wavesmith_frontend::link::for_each_reference;

use crate::analysis::{is_pointer_step, underlying_object};
use crate::dead_code;

pub(crate) fn run(module: &mut Module) -> Result<()> {
    let declarations = &module.declarations;
    let mut is_unread = SecondaryMap::<GlobalId, bool>::new();
    for (id, global) in &declarations.globals {
        let is_lds = declarations.address_space(declarations.constant_data(declarations.address_of(id)).ty)
            == Some(address_space::LOCAL);
        // Dynamic LDS, which has no size, may overlap other variables. So may one that metadata gives an address.
        is_unread[id] = is_lds
            && global.as_variable().is_some()
            && global.linkage.is_local()
            && declarations.without_attachment(global.metadata, Symbol::DBG) == Attachments::NONE
            && declarations.alloc_size(global.value_type) > 0;
    }
    if !is_unread.values().any(|&is| is) {
        return Ok(());
    }
    for user in declarations.globals.keys().filter(|&user| declarations[user].as_function().is_none()) {
        for_each_reference(module, user, |named, _| is_unread[named] = false);
    }
    let stores: Vec<_> = declarations
        .defined_functions()
        .map(|function| (function, find_stores(declarations, &module.bodies[function], &mut is_unread)))
        .collect();
    for (function, mut stores) in stores {
        stores.retain(|&(_, variable)| is_unread[variable]);
        if stores.is_empty() {
            continue;
        }
        let body = &mut module.bodies[function];
        stores.sort_unstable();
        for &block in &body.layout {
            body.blocks[block].insts.retain(|inst| stores.binary_search_by_key(inst, |&(store, _)| store).is_err());
        }
        dead_code::sweep(body);
    }
    Ok(())
}

/// Returns a body's plain stores to global variables, and clears `is_unread` for each variable with any other use.
fn find_stores(
    module: &Declarations,
    body: &Body,
    is_unread: &mut SecondaryMap<GlobalId, bool>,
) -> Vec<(Inst, GlobalId)> {
    let mut variables: SecondaryMap<Inst, Option<GlobalId>> = SecondaryMap::new();
    let variable_of = |variables: &SecondaryMap<Inst, Option<GlobalId>>, pointer: Value| match pointer.as_inst() {
        Some(inst) => variables[inst],
        None => module.as_global(underlying_object(module, body, pointer)),
    };
    let order = Cfg::new(body);
    for &inst in order.reverse_postorder().flat_map(|block| &body[block].insts) {
        if is_pointer_step(body[inst].op) {
            variables[inst] = variable_of(&variables, body[inst].operands[0]);
        }
    }
    let mut stores = Vec::new();
    for inst in body.all_insts() {
        for (index, &operand) in body[inst].operands.iter().enumerate() {
            match (variable_of(&variables, operand), body[inst].op) {
                (Some(variable), Op::Store(access)) if index == 1 && access.is_simple() => {
                    stores.push((inst, variable))
                }
                (Some(_), op) if index == 0 && is_pointer_step(op) => {}
                (Some(variable), _) => is_unread[variable] = false,
                (None, _) => mark_globals_in(module, operand, is_unread),
            }
        }
    }
    stores
}

/// Clears `is_unread` for each global that a constant is made from.
fn mark_globals_in(module: &Declarations, value: Value, is_unread: &mut SecondaryMap<GlobalId, bool>) {
    let mut seen = FxHashSet::default();
    let mut pending = Vec::new();
    let mut next = value.as_constant();
    while let Some(constant) = next {
        match &module.constant_data(constant).kind {
            &ConstantKind::Global(global) => is_unread[global] = false,
            ConstantKind::Aggregate(operands) | ConstantKind::Expression { operands, .. } if seen.insert(constant) => {
                pending.extend_from_slice(operands);
            }
            _ => {}
        }
        next = pending.pop();
    }
}
