//! Checks of globals and of the constants that name them.

use rustc_hash::FxHashSet;

use crate::ir::{AttributeValue, Constant, ConstantKind, Declarations, Function, GlobalId, GlobalKind, Type, TypeData};
use crate::{Diagnostic, Result};

/// An error is the message, to which the caller adds a position.
pub(super) type CheckResult = std::result::Result<(), String>;

pub(super) fn require(condition: bool, message: &str) -> CheckResult {
    if condition { Ok(()) } else { Err(message.into()) }
}

pub(crate) fn verify_global(module: &Declarations, id: GlobalId) -> Result<()> {
    let global = &module[id];
    let check = |constant| check_constant(module, constant, &mut FxHashSet::default());
    let result = match &global.kind {
        GlobalKind::Variable(variable) => match variable.initializer {
            Some(value) => require(module.is_sized(global.value_type), "the variable's type has no size")
                .and_then(|()| check(value)),
            None => {
                require(module.as_function_type(global.value_type).is_none(), "a variable cannot have a function type")
            }
        },
        GlobalKind::Function(function) => check_function(module, id, function),
        &GlobalKind::Alias(target) | &GlobalKind::IFunc(target) => {
            check(target).and_then(|()| check_alias(module, target))
        }
        GlobalKind::Removed => Ok(()),
    };
    result.map_err(|message| Diagnostic::new(global.position, message))
}

fn check_function(module: &Declarations, id: GlobalId, function: &Function) -> CheckResult {
    let signature = module.signature(id);
    let is_intrinsic = function.intrinsic.is_some();
    require(!(is_intrinsic && function.is_defined), "an intrinsic cannot be defined")?;
    super::attributes::check_function_attributes(module, function.attributes.function)?;
    let is_passable = |ty: Type| match module.type_data(ty) {
        TypeData::Label | TypeData::Function(_) => false,
        _ => module.is_sized(ty) || !function.is_defined,
    };
    require(signature.parameters.iter().all(|&ty| is_passable(ty)), "a parameter's type is not that of a value")?;
    require(
        signature.result == Type::VOID || is_passable(signature.result),
        "the result's type is not that of a value",
    )?;
    for (&ty, &set) in signature.parameters.iter().zip(&function.attributes.parameters) {
        for attribute in module.attributes(set) {
            if let AttributeValue::Type(pointee) = attribute.value {
                let is_valid = module.address_space(ty).is_some() && module.is_sized(pointee);
                require(is_valid, "an attribute that names a type needs a pointer parameter and a sized type")?;
            }
        }
    }
    let has_kernel_signature = signature.result == Type::VOID && !signature.variadic;
    require(
        !function.convention.is_kernel() || has_kernel_signature,
        "a kernel must return void and take no variable arguments",
    )
}

const MAX_ALIAS_CHAIN: usize = 128;

/// Checks that an alias stands for a pointer, and that the aliases it leads through come to an end.
fn check_alias(module: &Declarations, target: Constant) -> CheckResult {
    require(module.address_space(module.constant_data(target).ty).is_some(), "an alias must stand for a pointer")?;
    let mut pending = vec![target];
    let mut aliases = 0;
    while let Some(constant) = pending.pop() {
        match &module.constant_data(constant).kind {
            ConstantKind::Expression { operands, .. } => pending.extend(operands),
            &ConstantKind::Global(global) if let GlobalKind::Alias(next) = module[global].kind => {
                aliases += 1;
                require(aliases < MAX_ALIAS_CHAIN, "aliases form a cycle or too long a chain")?;
                pending.push(next);
            }
            _ => {}
        }
    }
    Ok(())
}

/// Checks the references to globals in a constant. `seen` holds the compound constants that are already checked.
pub(super) fn check_constant(module: &Declarations, constant: Constant, seen: &mut FxHashSet<Constant>) -> CheckResult {
    let data = module.constant_data(constant);
    match &data.kind {
        &ConstantKind::Global(global) => {
            let name = module.name(global);
            let space = module[global].address_space;
            if module.address_space(data.ty) != Some(space) {
                return Err(format!("'@{name}' is in address space {space}, but is used as a pointer to another"));
            }
            require(!matches!(module[global].kind, GlobalKind::Removed), "use of a global that was removed")
        }
        ConstantKind::Aggregate(members) | ConstantKind::Expression { operands: members, .. }
            if seen.insert(constant) =>
        {
            members.iter().try_for_each(|&member| check_constant(module, member, seen))
        }
        _ => Ok(()),
    }
}
