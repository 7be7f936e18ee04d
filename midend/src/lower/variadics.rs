//! `expand-variadics`: passes variable arguments in a buffer on the caller's stack, as LLVM does.
//!
//! A variadic function gets one more parameter, a flat pointer to the buffer, and a `va_list` is such a pointer. Each
//! argument starts at a multiple of four bytes, and one that is passed in memory is copied into the buffer.

use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{
    Access, Align, Argument, AttributeSet, Body, Builder, CallInfo, CallSite, CastOp, Context, Declarations,
    FunctionType, GlobalId, GlobalKind, Inst, Instruction, LocalName, Module, Op, Symbol, Type, Value,
};

use crate::rewrite::{Outcome, rewrite};

const SLOT_BYTES: u64 = 4;

fn slot_access() -> Access {
    Access::aligned(Align::of(SLOT_BYTES))
}

fn as_variadic(context: &Context, ty: Type) -> Option<&FunctionType> {
    context.as_function_type(ty).filter(|function| function.variadic)
}

/// The type that a variadic function has once it takes a `va_list`.
fn with_list(context: &Context, function: &FunctionType) -> Type {
    context.function_type(function.result, &[&function.parameters[..], &[Type::FLAT_POINTER]].concat())
}

fn is_intrinsic(module: &Declarations, function: GlobalId) -> bool {
    module[function].as_function().is_some_and(|function| function.intrinsic.is_some())
}

pub(crate) fn run(module: &mut Module) -> Result<()> {
    let (declarations, bodies) = module.split();
    for (function, body) in bodies {
        let list = declarations.signature(function).variadic.then(|| Value::argument(body.arguments.len()));
        body.arguments.extend(list.map(|_| Argument { ty: Type::FLAT_POINTER, name: LocalName::NONE }));
        expand_uses(declarations, body, list)?;
    }
    let declarations = &mut module.declarations;
    for id in declarations.globals.keys().filter(|&id| !is_intrinsic(declarations, id)).collect::<Vec<_>>() {
        if let Some(signature) = as_variadic(declarations, declarations[id].value_type) {
            declarations.globals[id].value_type = with_list(declarations, signature);
            if let GlobalKind::Function(function) = &mut declarations.globals[id].kind {
                function.attributes.function =
                    without_memory_promises(&declarations.context, function.attributes.function);
            }
        }
    }
    Ok(())
}

/// Rewrites a function's variadic calls, and its reads of a `va_list`. `list` is its own, if it has one.
fn expand_uses(module: &Declarations, body: &mut Body, list: Option<Value>) -> Result<()> {
    let wanted = |_: &Body, instruction: &Instruction| match instruction.op {
        Op::Call(site) => {
            let callee = instruction.callee().and_then(|callee| module.as_global(callee));
            as_variadic(module, module.call_info(site).function_type).is_some()
                && !callee.is_some_and(|callee| is_intrinsic(module, callee))
        }
        Op::VaArg | Op::Intrinsic(Intrinsic::VaStart | Intrinsic::VaCopy | Intrinsic::VaEnd, _) => true,
        _ => false,
    };
    let mut buffers = Vec::new();
    rewrite(module, body, wanted, |builder, inst| {
        let Instruction { op, ty, operands, .. } = builder.body[inst].clone();
        match op {
            Op::Call(site) => return Ok(pass_in_buffer(builder, inst, site, &mut buffers)),
            Op::VaArg => return Ok(Outcome::Replace(next_argument(builder, operands[0], ty))),
            Op::Intrinsic(Intrinsic::VaStart, _) => {
                builder.store(list.unwrap_or(builder.poison(Type::FLAT_POINTER)), operands[0], slot_access());
            }
            Op::Intrinsic(Intrinsic::VaCopy, _) => {
                let next = builder.load(Type::FLAT_POINTER, operands[1], slot_access());
                builder.store(next, operands[0], slot_access());
            }
            _ => {}
        }
        Ok(Outcome::Remove)
    })?;
    let entry = body.entry();
    for &buffer in &buffers {
        body[buffer].parent = entry;
    }
    body[entry].insts.splice(..0, buffers);
    Ok(())
}

fn next_argument(builder: &mut Builder<'_>, list: Value, ty: Type) -> Value {
    let slot = builder.load(Type::FLAT_POINTER, list, slot_access());
    let size = builder.int(Type::I64, builder.context.alloc_size(ty).next_multiple_of(SLOT_BYTES));
    let next = builder.offset_pointer(slot, size);
    builder.store(next, list, slot_access());
    builder.load(ty, slot, slot_access())
}

/// Replaces a variadic call. Its buffer is added to `buffers`, and is in no block yet.
fn pass_in_buffer(builder: &mut Builder<'_>, inst: Inst, site: CallSite, buffers: &mut Vec<Inst>) -> Outcome {
    let (context, mut call) = (builder.context, builder.body[inst].clone());
    let info = context.call_info(site);
    let signature = as_variadic(context, info.function_type).expect("the call is variadic");
    let variable = signature.parameters.len()..call.arguments(context).len();
    let type_in_memory = |index: usize| {
        let mut attributes = [Symbol::BYVAL, Symbol::BYREF].into_iter();
        attributes.find_map(|name| context.type_attribute(info.attributes.parameter(index), name))
    };
    let size_of = |index| context.alloc_size(type_in_memory(index).unwrap_or(builder.type_of(call.operands[index])));
    let sizes: Vec<u64> = variable.clone().map(size_of).collect();
    let slots = sizes.iter().map(|size| size.div_ceil(SLOT_BYTES)).fold(0, u64::saturating_add);

    let allocation = Op::Alloca(context.array_type(Type::I32, slots.max(1)), Align::of(SLOT_BYTES));
    let buffer = Instruction::new(allocation, Type::PRIVATE_POINTER, &[builder.i32(1)]);
    let buffer = builder.body.insts.push(Instruction { position: call.position, ..buffer });
    buffers.push(buffer);
    builder.intrinsic(Intrinsic::LifetimeStart, Type::VOID, &[buffer.into()]);
    let mut offset = 0u64;
    for (index, size) in variable.clone().zip(sizes) {
        let slot = builder.offset_pointer(buffer.into(), builder.int(Type::I32, offset));
        if type_in_memory(index).is_some() {
            let arguments = [slot, call.operands[index], builder.int(Type::I64, size), Value::FALSE];
            builder.intrinsic(Intrinsic::Memcpy, Type::VOID, &arguments);
        } else {
            builder.store(call.operands[index], slot, slot_access());
        }
        offset = offset.wrapping_add(size.div_ceil(SLOT_BYTES).wrapping_mul(SLOT_BYTES));
    }
    let list = builder.cast(CastOp::AddrSpaceCast, buffer.into(), Type::FLAT_POINTER);

    // The callee reads this function's stack, so the call can be no tail call.
    let mut info = CallInfo { function_type: with_list(context, signature), tail: None, ..info.clone() };
    info.attributes.parameters.truncate(variable.start);
    info.attributes.function = without_memory_promises(context, info.attributes.function);
    call.op = Op::Call(context.call_site(&info));
    call.operands.drain(variable.clone());
    call.operands.insert(variable.start, list);
    let result = builder.body.append(builder.block, call);
    builder.intrinsic(Intrinsic::LifetimeEnd, Type::VOID, &[buffer.into()]);
    Outcome::Replace(result.into())
}

/// A function that promised to read no memory now reads its arguments from there.
fn without_memory_promises(context: &Context, set: AttributeSet) -> AttributeSet {
    let is_promise = |name: &str| matches!(name, "memory" | "readnone" | "writeonly") || name.ends_with("memonly");
    let others = context.attributes(set).iter().filter(|attribute| !is_promise(context.text(attribute.name)));
    context.attribute_set(&others.copied().collect::<Vec<_>>())
}
