//! `globaldce` and `globalopt`: delete the globals that nothing outside the module can reach, and resolve calls of
//! aliases.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;
use wavesmith_frontend::Result;
use wavesmith_frontend::ir::{
    Declarations, Global, GlobalId, GlobalKind, Linkage, Metadata, MetadataData, Module, Value, Visibility,
};
use wavesmith_frontend::link::for_each_reference;

/// clang emits the body of each OpenCL kernel as a function too, for other kernels to call.
const KERNEL_BODY_PREFIX: &str = "__clang_ocl_kern_imp_";

/// Makes each defined function internal that `is_chosen` picks.
fn internalize(module: &mut Module, is_chosen: impl Fn(&Declarations, GlobalId) -> bool) {
    let declarations = &mut module.declarations;
    let chosen: Vec<GlobalId> = declarations.defined_functions().filter(|&id| is_chosen(declarations, id)).collect();
    for function in chosen {
        let global = &mut declarations.globals[function];
        global.linkage = Linkage::Internal;
        global.visibility = Visibility::Default;
    }
}

/// Makes clang's callable copies of the kernels internal, so that they are deleted once they are inlined. The module
/// must be a whole program.
pub fn internalize_kernel_bodies(module: &mut Module) {
    internalize(module, |module, id| module.name(id).starts_with(KERNEL_BODY_PREFIX));
}

/// Makes every function but the kernels internal. The module must be a whole program, in which the host reaches nothing
/// else.
pub fn internalize_functions(module: &mut Module) {
    internalize(module, |module, id| !module[id].is_entry_point());
}

/// Makes the `available_externally` functions internal, as which clang emits C's `inline` ones. In a whole program no
/// other definition will come, so a call that is not inlined needs this one.
pub fn internalize_inline_definitions(module: &mut Module) {
    internalize(module, |module, id| module[id].linkage == Linkage::AvailableExternally);
}

/// `globalopt`: makes the calls of an alias call its function, so that they can be inlined.
pub(crate) fn resolve_aliases(module: &mut Module) -> Result<()> {
    let (declarations, bodies) = module.split();
    if !declarations.globals.values().any(|global| matches!(global.kind, GlobalKind::Alias(_))) {
        return Ok(());
    }
    let non_interposable =
        |value: Value| declarations.as_global(value).filter(|&global| !declarations[global].linkage.is_interposable());
    for call in bodies.into_iter().flat_map(|(_, body)| body.insts.values_mut()) {
        if let Some(alias) = call.callee().and_then(non_interposable)
            && let GlobalKind::Alias(target) = declarations[alias].kind
            && non_interposable(target.into()).is_some()
        {
            let last = call.operands.len() - 1;
            call.operands[last] = target.into();
        }
    }
    Ok(())
}

/// Whether a definition may be deleted if nothing in the module refers to it.
pub(super) fn is_discardable(global: &Global) -> bool {
    let is_on_demand =
        matches!(global.linkage, Linkage::LinkOnce | Linkage::LinkOnceOdr | Linkage::AvailableExternally);
    (global.linkage.is_local() || is_on_demand) && !global.is_entry_point()
}

/// The globals that the module's named metadata lists.
fn named_in_metadata(module: &Declarations) -> Vec<GlobalId> {
    let mut pending: Vec<Metadata> = module.named_metadata.iter().flat_map(|(_, nodes)| nodes).copied().collect();
    let mut seen = FxHashSet::default();
    let mut named = Vec::new();
    while let Some(node) = pending.pop() {
        match module.metadata_data(node) {
            &MetadataData::Constant(constant) => named.extend(module.as_global(constant.into())),
            MetadataData::Tuple { operands, .. } if seen.insert(node) => pending.extend(operands),
            _ => {}
        }
    }
    named
}

pub(crate) fn run(module: &mut Module) -> Result<()> {
    let declarations = &module.declarations;
    // Calls of an intrinsic name its declaration without having it as an operand.
    let is_root = |global: &Global| match global.as_function() {
        Some(function) if !function.is_defined => function.intrinsic.is_some(),
        _ => !is_discardable(global),
    };
    let mut pending = named_in_metadata(declarations);
    pending.extend(declarations.globals.iter().filter(|(_, global)| is_root(global)).map(|(id, _)| id));
    let mut is_live = SecondaryMap::<GlobalId, bool>::new();
    while let Some(global) = pending.pop() {
        if !is_live[global] {
            is_live[global] = true;
            for_each_reference(module, global, |named, _| pending.push(named));
        }
    }
    for global in module.declarations.globals.keys().filter(|&global| !is_live[global]) {
        module.declarations.remove_global(global);
        module.bodies[global] = Default::default();
    }
    Ok(())
}
