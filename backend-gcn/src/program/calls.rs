//! Queries on one call instruction of the IR: what it calls, and how it passes each argument.

use wavesmith_frontend::ir::{
    Align, AttributeSet, CallingConvention, CastOp, Constant, ConstantKind, Declarations, GlobalId, GlobalKind,
    InlineAsm, Instruction, Op, Symbol,
};

/// The inline assembly that an instruction calls, if it does.
pub fn inline_assembly<'a>(module: &'a Declarations, call: &Instruction) -> Option<&'a InlineAsm> {
    match module.constant_kind(call.callee()?)? {
        ConstantKind::InlineAsm(assembly) => Some(assembly),
        _ => None,
    }
}

/// The function that a call names, through any bitcasts and aliases. An indirect call has none.
pub fn callee(module: &Declarations, call: &Instruction) -> Option<GlobalId> {
    let mut constant: Constant = call.callee()?.as_constant()?;
    // The bound ends a cycle of aliases.
    for _ in 0..=module.globals.len() {
        constant = match &module.constant_data(constant).kind {
            ConstantKind::Expression { op: Op::Cast(CastOp::Bitcast), operands, .. } => operands[0],
            &ConstantKind::Global(global) => match module[global].kind {
                GlobalKind::Function(_) => return Some(global),
                GlobalKind::Alias(aliasee) => aliasee,
                _ => return None,
            },
            _ => return None,
        };
    }
    None
}

/// The attributes of a call's argument: first those at the call, and then those of the callee's parameter.
pub fn argument_attributes(module: &Declarations, call: &Instruction, index: usize) -> [AttributeSet; 2] {
    let Op::Call(site) = call.op else { return [AttributeSet::EMPTY; 2] };
    let of_callee = callee(module, call).map(|callee| module.function(callee).attributes.parameter(index));
    [module.call_info(site).attributes.parameter(index), of_callee.unwrap_or_default()]
}

/// The size and the alignment of the copy that is passed, if the attributes say `byval`. Where there are two sets, the
/// callee's comes last.
pub fn copied_by_value(module: &Declarations, attributes: &[AttributeSet]) -> Option<(u64, Align)> {
    let ty = attributes.iter().find_map(|&set| module.type_attribute(set, Symbol::BYVAL))?;
    // A caller must lay the copy out as the callee does, so the callee's alignment takes precedence.
    let align = attributes.iter().rev().find_map(|&set| module.int_attribute(set, Symbol::ALIGN));
    Some((module.alloc_size(ty), align.map_or(module.align_of(ty), Align::of)))
}

/// Whether a call has the convention `amdgpu_gfx`.
pub fn is_graphics_call(module: &Declarations, call: &Instruction) -> bool {
    let Op::Call(site) = call.op else { return false };
    let convention =
        callee(module, call).map_or(module.call_info(site).convention, |callee| module.function(callee).convention);
    convention == CallingConvention::AMDGPU_GFX
}
