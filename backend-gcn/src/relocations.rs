//! The symbols whose values a graphics driver fills in as it loads a shader.

use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{
    ConstantKind, Declarations, Global, GlobalKind, Instruction, Module, Type, Variable, address_space,
};

use wavesmith_isa::elf::SCRATCH_SYMBOLS;

/// The symbol that a call of `llvm.amdgcn.reloc.constant` names.
pub fn relocated_symbol<'a>(module: &'a Declarations, call: &Instruction) -> Option<&'a str> {
    if call.intrinsic() != Some(Intrinsic::AmdgcnRelocConstant) {
        return None;
    }
    let &ConstantKind::Metadata(node) = module.constant_kind(call.operands[0])? else { return None };
    module.metadata_string(*module.metadata_operands(node).first()?)
}

/// Declares those symbols, so that code can name them. An output has only the declarations that are used.
pub fn declare_symbols(module: &mut Module) {
    let mut names = Vec::from(SCRATCH_SYMBOLS.map(str::to_owned));
    for body in module.bodies.values() {
        let calls = body.all_insts().map(|inst| &body[inst]);
        names.extend(calls.filter_map(|call| relocated_symbol(&module.declarations, call)).map(str::to_owned));
    }
    for name in names {
        module.declarations.add_global(Global {
            name: module.declarations.symbol(&name),
            kind: GlobalKind::Variable(Variable::default()),
            value_type: Type::I32,
            address_space: address_space::GLOBAL,
            ..Global::default()
        });
    }
}
