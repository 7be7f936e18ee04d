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

fn is_known(module: &Declarations, function: GlobalId) -> bool {
    let global = &module[function];
    global.as_function().is_some_and(|function| function.is_defined)
        && !global.is_kernel()
        && !global.linkage.is_interposable()
}

/// `None` unless the instruction is a `musttail` call.
fn callee_of(module: &Declarations, call: &Instruction) -> Option<Callee> {
    let Op::Call(site) = call.op else { return None };
    is_must_tail(module, call).then(|| match call.callee().and_then(|callee| module.as_global(callee)) {
        Some(callee) if is_known(module, callee) => Callee::Function(callee),
        Some(callee) if module[callee].as_function().is_some() => Callee::Unknown,
        _ => Callee::Pointer(module.call_info(site).function_type),
    })
}

pub(crate) fn lower_must_tail_calls(module: &mut Module) -> Result<()> {
    let callees = must_tail_callees(module)?;
    let callers: Vec<GlobalId> = callees.iter().filter(|entry| !entry.1.is_empty()).map(|entry| entry.0).collect();
    if callers.is_empty() {
        return Ok(());
    }
    // Another module can take the address of any function that is exported.
    let mut has_address = address_taken(module);
    has_address.extend(callers.iter().copied().filter(|&caller| !module.declarations[caller].linkage.is_local()));
    let mut pointees: FxHashMap<Type, Vec<Callee>> = FxHashMap::default();
    for &function in &callers {
        if has_address.contains(function) && is_known(&module.declarations, function) {
            pointees.entry(module.declarations[function].value_type).or_default().push(Callee::Function(function));
        }
    }
    let successors = |node| {
        let list = match node {
            Callee::Function(function) => &callees[function][..],
            Callee::Pointer(ty) => pointees.get(&ty).map_or(&[][..], |list| list),
            Callee::Unknown => &[],
        };
        list.iter().copied()
    };
    // From these nodes, a chain of `musttail` calls may lead out of the module.
    let mut leaving: FxHashSet<Callee> = [Callee::Unknown].into_iter().collect();
    for component in strongly_connected_components(callers.iter().copied().map(Callee::Function), successors) {
        let is_cycle = component.len() > 1 || successors(component[0]).any(|next| next == component[0]);
        let leaves = component.iter().any(|&node| successors(node).any(|next| leaving.contains(&next)));
        let mut functions: Vec<GlobalId> = component.iter().filter_map(|node| node.as_function()).collect();
        functions.sort_unstable();
        if is_cycle && leaves {
            let what = "a cycle of musttail calls with another such call to a function that a linker provides";
            return Err(Diagnostic::unsupported(module.declarations[functions[0]].position, what));
        } else if is_cycle {
            trampoline::build(module, &functions, &has_address)?;
        } else if let [function] = functions[..] {
            relax_calls(module, function, &leaving);
        }
        if leaves {
            leaving.extend(component);
        }
    }
    Ok(())
}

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

fn is_variable(module: &Declarations, body: &Body, pointer: Value) -> bool {
    body.definition(underlying_object(module, body, pointer)).is_some_and(|object| matches!(object.op, Op::Alloca(..)))
}

/// Takes the marker off the function's `musttail` calls, but for those that may lead out of the module.
fn relax_calls(module: &mut Module, function: GlobalId, leaving: &FxHashSet<Callee>) {
    let (declarations, body) = (&module.declarations, &mut module.bodies[function]);
    for call in body.all_insts().collect::<Vec<_>>() {
        if let Op::Call(site) = body[call].op
            && callee_of(declarations, &body[call]).is_some_and(|callee| !leaving.contains(&callee))
        {
            // A jump would free the frame that such an argument points into.
            let needs_frame =
                body[call].arguments(declarations).iter().any(|&each| is_variable(declarations, body, each));
            let info =
                CallInfo { tail: (!needs_frame).then_some(TailKind::Tail), ..declarations.call_info(site).clone() };
            body[call].op = Op::Call(declarations.call_site(&info));
        }
    }
}
