//! Which LDS variables each function names, and which each kernel reaches.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use rustc_hash::FxHashSet;
use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{Body, Constant, ConstantKind, Declarations, GlobalId, GlobalKind, Module, address_space};
use wavesmith_frontend::{Diagnostic, Result};

/// The attribute that gives the bytes which LLVM's own lowering has set aside at the start of a kernel's LDS.
pub(super) const RESERVED_BYTES: &str = "amdgpu-lds-size";

/// Something whose address in LDS a function needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum LdsSymbol {
    Variable(GlobalId),
    /// The end of the static variables, which `llvm.amdgcn.groupstaticsize` gives.
    End,
}

/// What one function's body refers to.
#[derive(Clone, Default)]
struct References {
    symbols: BTreeSet<LdsSymbol>,
    callees: BTreeSet<GlobalId>,
    /// Functions whose address is used other than to call them.
    address_taken: BTreeSet<GlobalId>,
    calls_indirectly: bool,
}

impl References {
    fn of_body(module: &Declarations, body: &Body) -> References {
        let mut references = References::default();
        let mut seen = FxHashSet::default();
        for inst in body.all_insts() {
            if body[inst].intrinsic() == Some(Intrinsic::AmdgcnGroupstaticsize) {
                references.symbols.insert(LdsSymbol::End);
            }
            let mut operands = &body[inst].operands[..];
            if let Some(callee) = body[inst].callee() {
                match module.as_global(callee).filter(|&callee| module[callee].as_function().is_some()) {
                    Some(callee) => {
                        references.callees.insert(callee);
                        operands = &operands[..operands.len() - 1];
                    }
                    None => {
                        references.calls_indirectly |=
                            !matches!(module.constant_kind(callee), Some(ConstantKind::InlineAsm(_)));
                    }
                }
            }
            for constant in operands.iter().filter_map(|operand| operand.as_constant()) {
                references.add(module, constant, &mut seen);
            }
        }
        references
    }

    /// Records the functions and LDS variables that a constant refers to. `seen` has the constants already searched.
    fn add(&mut self, module: &Declarations, constant: Constant, seen: &mut FxHashSet<Constant>) {
        match &module.constant_data(constant).kind {
            &ConstantKind::Global(global) => match module[global].kind {
                GlobalKind::Function(_) => {
                    self.address_taken.insert(global);
                }
                GlobalKind::Alias(target) if seen.insert(constant) => self.add(module, target, seen),
                _ if is_lds(module, global) => {
                    self.symbols.insert(LdsSymbol::Variable(global));
                }
                _ => {}
            },
            ConstantKind::Aggregate(members) | ConstantKind::Expression { operands: members, .. }
                if seen.insert(constant) =>
            {
                for &member in members {
                    self.add(module, member, seen);
                }
            }
            &ConstantKind::Splat(member) => self.add(module, member, seen),
            _ => {}
        }
    }
}

pub(crate) fn is_lds(module: &Declarations, global: GlobalId) -> bool {
    module[global].address_space == address_space::LOCAL && module[global].as_variable().is_some()
}

/// The references of all the module's functions.
pub(super) struct ModuleReferences {
    references: BTreeMap<GlobalId, References>,
    /// The functions that an indirect call may reach.
    address_taken: BTreeSet<GlobalId>,
}

/// What a kernel reaches through calls.
pub(super) struct Reachable {
    pub callees: BTreeSet<GlobalId>,
    pub symbols: BTreeSet<LdsSymbol>,
}

impl ModuleReferences {
    /// Returns `None` if the module has no LDS.
    pub fn of(module: &mut Module) -> Result<Option<ModuleReferences>> {
        let (module, bodies) = module.split();
        let reserves_lds =
            |(function, _): &(GlobalId, _)| module.function_attribute(*function, RESERVED_BYTES).is_some();
        if !module.globals.keys().any(|global| is_lds(module, global)) && !bodies.iter().any(reserves_lds) {
            return Ok(None);
        }
        let references: BTreeMap<_, _> =
            bodies.par_iter().map(|(function, body)| (*function, References::of_body(module, body))).collect();
        let mut address_taken = address_taken_in_initializers(module)?;
        for found in references.values() {
            address_taken.extend(&found.address_taken);
            for &symbol in &found.symbols {
                if let LdsSymbol::Variable(variable) = symbol {
                    check_variable(module, variable)?;
                }
            }
        }
        address_taken.retain(|&function| !module[function].is_entry_point());
        Ok(Some(ModuleReferences { references, address_taken }))
    }

    pub fn functions(&self) -> impl Iterator<Item = GlobalId> {
        self.references.keys().copied()
    }

    /// The symbols that the function's own body names.
    pub fn symbols(&self, function: GlobalId) -> &BTreeSet<LdsSymbol> {
        &self.references[&function].symbols
    }

    pub fn reachable_from(&self, kernel: GlobalId) -> Reachable {
        let mut callees = BTreeSet::new();
        let mut pending = vec![kernel];
        let mut has_added_indirect_callees = false;
        while let Some(function) = pending.pop() {
            let found = self.references.get(&function);
            if found.is_some() && !callees.insert(function) {
                continue;
            }
            pending.extend(found.iter().flat_map(|found| &found.callees));
            // A function that is defined elsewhere may call through a pointer too.
            if found.is_none_or(|found| found.calls_indirectly) && !has_added_indirect_callees {
                has_added_indirect_callees = true;
                pending.extend(&self.address_taken);
            }
        }
        callees.remove(&kernel);
        let symbols = callees.iter().flat_map(|&callee| self.symbols(callee)).copied().collect();
        Reachable { callees, symbols }
    }
}

/// Refuses an LDS variable that has a defined initial value.
fn check_variable(module: &Declarations, variable: GlobalId) -> Result<()> {
    match module[variable].as_variable().and_then(|variable| variable.initializer) {
        Some(value) if !module.is_undefined(value.into()) => {
            Err(Diagnostic::unsupported(module[variable].position, "an initializer for a variable in LDS"))
        }
        _ => Ok(()),
    }
}

fn address_taken_in_initializers(module: &Declarations) -> Result<BTreeSet<GlobalId>> {
    let mut found = References::default();
    let mut seen = FxHashSet::default();
    for (id, global) in module.globals.iter().filter(|&(id, _)| !module.name(id).starts_with("llvm.")) {
        if let Some(initializer) = global.as_variable().and_then(|variable| variable.initializer) {
            found.add(module, initializer, &mut seen);
        }
        if !found.symbols.is_empty() {
            return Err(Diagnostic::unsupported(
                module[id].position,
                "the address of an LDS variable in an initializer",
            ));
        }
    }
    Ok(found.address_taken)
}
