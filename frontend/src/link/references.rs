//! Finds the references between globals: which ones each definition calls, and whose address it takes.

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashSet;

use crate::ir::{Constant, ConstantKind, GlobalId, GlobalKind, Module, Op};

/// How a definition names a global.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reference {
    Call,
    Address,
}

/// Visits each global that the body, initializer or target of `user` names, perhaps more than once.
pub fn for_each_reference(module: &Module, user: GlobalId, mut visit: impl FnMut(GlobalId, Reference)) {
    let declarations = &module.declarations;
    let body = &module.bodies[user];
    let mut pending: Vec<Constant> = match &declarations[user].kind {
        GlobalKind::Variable(variable) => variable.initializer.into_iter().collect(),
        GlobalKind::Function(function) => function.data.iter().map(|&(_, value)| value).collect(),
        &GlobalKind::Alias(target) | &GlobalKind::IFunc(target) => vec![target],
        GlobalKind::Removed => return,
    };
    for instruction in body.all_insts().map(|inst| &body[inst]) {
        let (callee, callee_operands) = match (instruction.op, instruction.callee()) {
            (Op::Intrinsic(_, site), _) => (declarations.call_info(site).declaration, 0),
            (_, Some(callee)) if let Some(global) = declarations.as_global(callee) => (Some(global), 1),
            _ => (None, 0),
        };
        if let Some(callee) = callee {
            visit(callee, Reference::Call);
        }
        let others = &instruction.operands[..instruction.operands.len() - callee_operands];
        pending.extend(others.iter().filter_map(|operand| operand.as_constant()));
    }
    let mut seen = FxHashSet::default();
    while let Some(constant) = pending.pop() {
        match &declarations.constant_data(constant).kind {
            &ConstantKind::Global(global) => visit(global, Reference::Address),
            ConstantKind::Aggregate(members) | ConstantKind::Expression { operands: members, .. }
                if seen.insert(constant) =>
            {
                pending.extend(members);
            }
            &ConstantKind::Splat(element) => pending.push(element),
            _ => {}
        }
    }
}

/// How each global of a module is used.
pub struct GlobalUses {
    /// The functions that call each function directly, each listed once.
    pub callers: SecondaryMap<GlobalId, Vec<GlobalId>>,
    /// The globals that are named other than as the callee of a call.
    pub address_taken: EntitySet<GlobalId>,
}

impl GlobalUses {
    pub fn of(module: &Module) -> GlobalUses {
        let mut uses = GlobalUses { callers: SecondaryMap::new(), address_taken: EntitySet::new() };
        for user in module.declarations.globals.keys() {
            for_each_reference(module, user, |used, reference| match reference {
                Reference::Call if uses.callers[used].last() == Some(&user) => {}
                Reference::Call => uses.callers[used].push(user),
                Reference::Address => {
                    uses.address_taken.insert(used);
                }
            });
        }
        uses
    }
}

/// The globals that are named other than as the callee of a call.
pub fn address_taken(module: &Module) -> EntitySet<GlobalId> {
    GlobalUses::of(module).address_taken
}

/// The globals that `is_root` picks, and all that they reach.
pub(crate) fn reached_globals(module: &Module, is_root: impl Fn(GlobalId) -> bool) -> EntitySet<GlobalId> {
    let mut pending: Vec<GlobalId> = module.declarations.globals.keys().filter(|&id| is_root(id)).collect();
    let mut reached: EntitySet<GlobalId> = EntitySet::new();
    for &id in &pending {
        reached.insert(id);
    }
    while let Some(user) = pending.pop() {
        for_each_reference(module, user, |used, _| {
            if reached.insert(used) {
                pending.push(used);
            }
        });
    }
    reached
}

/// The functions and variables that are used and not defined, intrinsics aside, in source order.
pub fn undefined_globals(module: &Module) -> Vec<GlobalId> {
    let declarations = &module.declarations;
    let is_undefined = |&id: &GlobalId| match &declarations[id].kind {
        GlobalKind::Function(function) => !function.is_defined && function.intrinsic.is_none(),
        GlobalKind::Variable(variable) => variable.initializer.is_none(),
        _ => false,
    };
    let mut undefined: Vec<GlobalId> = declarations.globals.keys().filter(is_undefined).collect();
    if !undefined.is_empty() {
        let reached = reached_globals(module, |id| declarations[id].is_definition());
        undefined.retain(|&id| reached.contains(id));
    }
    undefined
}
