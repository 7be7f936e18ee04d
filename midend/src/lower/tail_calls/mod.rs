//! `lower-musttail`: makes sure that a chain of `musttail` calls never grows the stack without bound.
//!
//! A wave cannot jump to a callee while some of its lanes still have to return, or while they have different callees.
//! So each cycle of `musttail` calls becomes a loop, in a trampoline. Any other chain within the module ends by itself,
//! and its calls become plain `tail` calls. A call that may leave the module keeps its marker, for selection to honour.

mod trampoline;

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use wavesmith_frontend::ir::{
    Body, CallInfo, CastOp, Declarations, GlobalId, Inst, Instruction, Module, Op, TailKind, Type, Value,
};
use wavesmith_frontend::link::address_taken;
use wavesmith_frontend::{Diagnostic, Result};

use crate::analysis::{strongly_connected_components, underlying_object};

/// A node of the graph of `musttail` calls.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Callee {
    Function(GlobalId),
    /// Any function of this type whose address is taken.
    Pointer(Type),
    /// Code that this module does not have, or that a linker may replace.
    Unknown,
}

impl Callee {
    fn as_function(self) -> Option<GlobalId> {
        if let Callee::Function(function) = self { Some(function) } else { None }
    }
}

pub(crate) fn is_must_tail(module: &Declarations, instruction: &Instruction) -> bool {
    matches!(instruction.op, Op::Call(site) if module.call_info(site).tail == Some(TailKind::MustTail))
}

/// Whether a call of this function is sure to run the body that the module has for it.
fn is_known_callee(module: &Declarations, function: GlobalId) -> bool {
    let global = &module[function];
    global.as_function().is_some_and(|function| function.is_defined)
        && !global.is_entry_point()
        && !global.linkage.is_interposable()
}

/// The callee of a `musttail` call, or `None` for any other instruction.
fn callee_of(module: &Declarations, call: &Instruction) -> Option<Callee> {
    let Op::Call(site) = call.op else { return None };
    is_must_tail(module, call).then(|| match call.callee().and_then(|callee| module.as_global(callee)) {
        Some(callee) if is_known_callee(module, callee) => Callee::Function(callee),
        Some(callee) if module[callee].as_function().is_some() => Callee::Unknown,
        _ => Callee::Pointer(module.call_info(site).function_type),
    })
}

pub(crate) fn lower_must_tail_calls(module: &mut Module) -> Result<()> {
    let callees = must_tail_callees(module)?;
    let callers: Vec<GlobalId> =
        callees.iter().filter(|(_, called)| !called.is_empty()).map(|(caller, _)| caller).collect();
    if callers.is_empty() {
        return Ok(());
    }
    // Another module can take the address of any function that is exported.
    let mut address_taken_functions = address_taken(module);
    address_taken_functions
        .extend(callers.iter().copied().filter(|&caller| !module.declarations[caller].linkage.is_local()));
    let mut indirect_targets: FxHashMap<Type, Vec<Callee>> = FxHashMap::default();
    for &function in &callers {
        if address_taken_functions.contains(function) && is_known_callee(&module.declarations, function) {
            indirect_targets
                .entry(module.declarations[function].value_type)
                .or_default()
                .push(Callee::Function(function));
        }
    }
    let successors = |node| {
        let list = match node {
            Callee::Function(function) => &callees[function][..],
            Callee::Pointer(ty) => indirect_targets.get(&ty).map_or(&[][..], |list| list),
            Callee::Unknown => &[],
        };
        list.iter().copied()
    };
    // From these nodes, a chain of `musttail` calls may lead out of the module.
    let mut may_leave_module: FxHashSet<Callee> = [Callee::Unknown].into_iter().collect();
    for component in strongly_connected_components(callers.iter().copied().map(Callee::Function), successors) {
        let is_cycle = component.len() > 1 || successors(component[0]).any(|next| next == component[0]);
        let leaves = component.iter().any(|&node| successors(node).any(|next| may_leave_module.contains(&next)));
        let mut functions: Vec<GlobalId> = component.iter().filter_map(|node| node.as_function()).collect();
        functions.sort_unstable();
        if is_cycle && leaves {
            let what = "a cycle of musttail calls with another such call to a function that a linker provides";
            return Err(Diagnostic::unsupported(module.declarations[functions[0]].position, what));
        } else if is_cycle {
            trampoline::build(module, &functions, &address_taken_functions)?;
        } else if let [function] = functions[..] {
            demote_calls(module, function, &may_leave_module);
        }
        if leaves {
            may_leave_module.extend(component);
        }
    }
    Ok(())
}

/// The callees of each function's `musttail` calls. A call that is not followed by a return of its result is an error.
fn must_tail_callees(module: &Module) -> Result<SecondaryMap<GlobalId, Vec<Callee>>> {
    let mut callees: SecondaryMap<GlobalId, Vec<Callee>> = SecondaryMap::new();
    for (function, body) in module.bodies.iter() {
        for insts in body.layout.iter().map(|&block| &body[block].insts) {
            for (index, &call) in insts.iter().enumerate() {
                let Some(callee) = callee_of(&module.declarations, &body[call]) else { continue };
                if !returns_result(body, call, &insts[index + 1..]) {
                    return Err(Diagnostic::new(
                        body[call].position,
                        "a musttail call must be followed by a return of its result",
                    ));
                }
                callees[function].push(callee);
            }
        }
    }
    Ok(callees)
}

/// Whether the instructions after a call only return its result, perhaps as another type of pointer.
fn returns_result(body: &Body, call: Inst, after: &[Inst]) -> bool {
    let (result, end) = match *after {
        [end] => (call, end),
        [cast, end] if body[cast].op == Op::Cast(CastOp::Bitcast) && body[cast].operands[0] == call.into() => {
            (cast, end)
        }
        _ => return false,
    };
    body[end].op == Op::Ret && body[end].operands.iter().all(|&returned| returned == result.into())
}

fn points_into_alloca(module: &Declarations, body: &Body, pointer: Value) -> bool {
    body.definition(underlying_object(module, body, pointer)).is_some_and(|object| matches!(object.op, Op::Alloca(..)))
}

/// Makes ordinary calls of the function's `musttail` calls, except those that may lead out of the module.
fn demote_calls(module: &mut Module, function: GlobalId, may_leave_module: &FxHashSet<Callee>) {
    let declarations = &module.declarations;
    let body = &mut module.bodies[function];
    for call in body.all_insts().collect::<Vec<_>>() {
        if let Op::Call(site) = body[call].op
            && callee_of(declarations, &body[call]).is_some_and(|callee| !may_leave_module.contains(&callee))
        {
            // A jump would free the frame that such an argument points into.
            let needs_frame = body[call]
                .arguments(declarations)
                .iter()
                .any(|&argument| points_into_alloca(declarations, body, argument));
            let info =
                CallInfo { tail: (!needs_frame).then_some(TailKind::Tail), ..declarations.call_info(site).clone() };
            body[call].op = Op::Call(declarations.call_site(&info));
        }
    }
}
