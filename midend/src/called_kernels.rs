//! OpenCL lets a kernel call another. Before version 21, clang leaves that in the IR, which later LLVM forbids.

use rustc_hash::FxHashMap;
use wavesmith_frontend::ir::{
    CallInfo, CallingConvention, Function, Global, GlobalId, GlobalKind, Linkage, Module, Op, Visibility,
};

/// Adds an internal function that is like a kernel but for its convention. Its body is still empty.
fn declare_copy(module: &mut Module, kernel: GlobalId) -> GlobalId {
    let declarations = &mut module.declarations;
    let function = Function { convention: CallingConvention::C, ..declarations.function(kernel).clone() };
    let copy = Global {
        name: declarations.symbol(&declarations.unused_name(&format!("{}.called", declarations.name(kernel)))),
        numbered: false,
        kind: GlobalKind::Function(function),
        linkage: Linkage::Internal,
        visibility: Visibility::Default,
        comdat: None,
        ..declarations[kernel].clone()
    };
    declarations.add_global(copy).expect("the name is unused")
}

/// Makes each call of a kernel that the module defines call a copy, which is an ordinary function. The module need not
/// be verified.
pub fn copy_called_kernels(module: &mut Module) {
    let mut copies = FxHashMap::default();
    for caller in module.declarations.defined_functions().collect::<Vec<_>>() {
        for inst in module.bodies[caller].insts.keys() {
            let (declarations, call) = (&module.declarations, &module.bodies[caller][inst]);
            let Op::Call(site) = call.op else { continue };
            let callee = call.callee().and_then(|callee| declarations.as_global(callee));
            let is_called_kernel = |&callee: &GlobalId| {
                let global = &declarations[callee];
                global.is_kernel() && global.is_definition() && declarations.call_info(site).convention.is_kernel()
            };
            let Some(kernel) = callee.filter(is_called_kernel) else { continue };
            let copy = *copies.entry(kernel).or_insert_with(|| declare_copy(module, kernel));
            let (declarations, call) = (&module.declarations, &mut module.bodies[caller][inst]);
            let info = CallInfo { convention: CallingConvention::C, ..declarations.call_info(site).clone() };
            call.op = Op::Call(declarations.call_site(&info));
            *call.operands.last_mut().expect("a call has a callee") = declarations.address_of(copy).into();
        }
    }
    for (kernel, copy) in copies {
        module.bodies[copy] = module.bodies[kernel].clone();
    }
}
