//! `__oclc_option_mask()`: a constant in a kernel, and a first parameter of every other function that reaches it.

use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;
use wavesmith_frontend::ir::{
    Argument, AttributeSet, Attributes, Builder, CallInfo, Context, GlobalId, GlobalKind, Inst, Module, Op, Type, Value,
};
use wavesmith_frontend::link::GlobalUses;
use wavesmith_frontend::{Diagnostic, Result};

use crate::Target;
use crate::math_mode::MathMode;
use crate::rewrite::{Outcome, rewrite};

pub(super) const QUERY: &str = "__oclc_option_mask";
const PARAMETER: &str = "__option_mask";

const ALWAYS: u64 = 1;
const MODE_BITS: [(MathMode, u64); 3] = [(MathMode::UNSAFE, 2), (MathMode::NO_NANS, 4), (MathMode::NO_INFINITIES, 8)];
const FAST_FMA_F32: u64 = 16;
const VERSION_SHIFT: u32 = 8;

fn mode_bits(mode: MathMode) -> u64 {
    MODE_BITS.iter().filter(|row| mode.contains(row.0)).map(|row| row.1).sum()
}

fn target_bits(target: &Target) -> u64 {
    let [major, minor, stepping] = target.isa_version.map(u64::from);
    ALWAYS | if target.fast_fma_f32 { FAST_FMA_F32 } else { 0 } | (major * 100 + minor * 10 + stepping) << VERSION_SHIFT
}

pub(super) fn pass_down(module: &mut Module, target: &Target, everywhere: MathMode) -> Result<()> {
    let declarations = &module.declarations;
    let is_declared = |&id: &GlobalId| declarations[id].as_function().is_some_and(|function| !function.is_defined);
    let Some(query) = declarations.find_global(QUERY).filter(is_declared) else { return Ok(()) };
    let (askers, takers) = find_askers(module, query)?;
    // A call's mode depends on the bodies of wrappers, so all are found before any body changes.
    let mut call_modes: FxHashMap<(GlobalId, Inst), MathMode> = FxHashMap::default();
    for (function, body) in module.bodies.iter().filter(|&(id, _)| askers.contains(id)) {
        let calls = body.all_insts().filter(|&inst| body[inst].callee().is_some());
        call_modes.extend(calls.map(|call| ((function, call), MathMode::of_call(module, function, &body[call]))));
    }
    for function in module.declarations.globals.keys().filter(|&id| askers.contains(id)) {
        let mask = if takers.contains(function) {
            add_parameter(module, function);
            Value::argument(0)
        } else {
            let mode = everywhere | MathMode::of_function(&module.declarations, function);
            module.declarations.int(Type::I64, target_bits(target) | mode_bits(mode)).into()
        };
        let context = &module.declarations.context;
        let is_taker = |callee| context.as_global(callee).is_some_and(|callee| takers.contains(callee));
        rewrite(
            context,
            &mut module.bodies[function],
            |_, instruction| instruction.callee().is_some_and(is_taker),
            |builder, inst| {
                let mask = with_bits(builder, mask, mode_bits(call_modes[&(function, inst)]));
                let call = &mut builder.body[inst];
                if call.callee().and_then(|callee| context.as_global(callee)) == Some(query) {
                    let wrong_type = || Diagnostic::new(call.position, format!("'{QUERY}' returns an i64"));
                    return (call.ty == Type::I64).then_some(Outcome::Replace(mask)).ok_or_else(wrong_type);
                }
                if let Op::Call(site) = &mut call.op {
                    let mut info: CallInfo = context.call_info(*site).clone();
                    info.function_type = with_mask(context, info.function_type, &mut info.attributes);
                    *site = context.call_site(&info);
                }
                call.operands.insert(0, mask);
                Ok(Outcome::Keep)
            },
        )?;
    }
    Ok(())
}

/// The functions that need the mask; and those of them that are given it, with the query itself.
fn find_askers(module: &Module, query: GlobalId) -> Result<(EntitySet<GlobalId>, EntitySet<GlobalId>)> {
    let (declarations, uses) = (&module.declarations, GlobalUses::of(module));
    let (mut askers, mut takers, mut pending) = (EntitySet::new(), EntitySet::new(), vec![query]);
    while let Some(taker) = pending.pop() {
        if uses.address_taken.contains(taker) {
            let what = format!("taking the address of '@{}', which needs the option mask,", declarations.name(taker));
            return Err(Diagnostic::unsupported(declarations[taker].position, what));
        }
        takers.insert(taker);
        for &caller in &uses.callers[taker] {
            if askers.insert(caller) && !declarations[caller].is_kernel() {
                pending.push(caller);
            }
        }
    }
    Ok((askers, takers))
}

fn with_bits(builder: &mut Builder<'_>, mask: Value, bits: u64) -> Value {
    match builder.context.int_value(mask) {
        Some(known) => builder.int(Type::I64, known | bits),
        None if bits == 0 => mask,
        None => builder.or_imm(mask, bits),
    }
}

/// A function type with the mask in front. The attributes are moved along.
fn with_mask(context: &Context, ty: Type, attributes: &mut Attributes) -> Type {
    attributes.parameters.insert(0, AttributeSet::EMPTY);
    let signature = context.as_function_type(ty).expect("the verifier has checked the function type");
    context.function_type(signature.result, &[&[Type::I64], &*signature.parameters].concat(), signature.variadic)
}

fn add_parameter(module: &mut Module, function: GlobalId) {
    let global = &mut module.declarations.globals[function];
    if let GlobalKind::Function(details) = &mut global.kind {
        global.value_type = with_mask(&module.declarations.context, global.value_type, &mut details.attributes);
    }
    let body = &mut module.bodies[function];
    let name = body.add_name(PARAMETER);
    body.arguments.insert(0, Argument { ty: Type::I64, name });
    body.map_operands(|value| value.as_argument().map_or(value, |index| Value::argument(index + 1)));
}
