//! Copies a callee's body to the place of a call.

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{
    Align, Attribute, AttributeSet, AttributeValue, Attributes, Block, Body, Builder, CallInfo, CastOp, DebugRecord,
    Declarations, GlobalId, InlinedLocations, Inst, Instruction, Op, Symbol, Type, Value, ValueKind,
};

use crate::analysis::{InstSet, underlying_object};
use crate::optimise::clone_region::copy_of;
use crate::optimise::filter_metadata;
use crate::rewrite::Outcome;

/// Replaces a call by the callee's body, and leaves the builder after it. The new `alloca`s are added to `allocas`, for
/// the caller to put in its entry block.
pub(super) fn inline_call(
    builder: &mut Builder<'_>,
    module: &Declarations,
    (callee, body): (GlobalId, &Body),
    call: &Instruction,
    allocas: &mut Vec<Inst>,
) -> Outcome {
    let first_alloca = allocas.len();
    let arguments = pass_arguments(builder, module, callee, call, allocas);
    let mut copies: SecondaryMap<Inst, Option<Inst>> = SecondaryMap::with_capacity(body.insts.len());
    let mut with_lifetime_start = None;
    for &alloca in body[body.entry()].insts.iter().filter(|&&inst| matches!(body[inst].op, Op::Alloca(..))) {
        let copy = Instruction {
            position: body[alloca].position,
            // The emulator's reports name the variable.
            name: builder.body.add_name(if module.for_checks { body.name(body[alloca].name) } else { "" }),
            ..Instruction::new(body[alloca].op, body[alloca].ty, &body[alloca].operands)
        };
        let copy = builder.body.insts.push(copy);
        copies[alloca] = Some(copy);
        allocas.push(copy);
        if !with_lifetime_start.get_or_insert_with(|| allocas_with_lifetime_start(module, body)).contains(alloca) {
            mark_lifetime(builder, module, Intrinsic::LifetimeStart, copy);
        }
    }
    let outcome = splice(builder, body, call, &arguments, copies);
    for &alloca in &allocas[first_alloca..] {
        mark_lifetime(builder, module, Intrinsic::LifetimeEnd, alloca);
    }
    outcome
}

/// The `alloca`s for which the body has its own `lifetime.start`.
fn allocas_with_lifetime_start(module: &Declarations, body: &Body) -> InstSet {
    let mut started = InstSet::default();
    for marker in body.all_insts().filter(|&inst| body[inst].intrinsic() == Some(Intrinsic::LifetimeStart)) {
        let pointer = body[marker].arguments(module).last();
        if let Some(object) = pointer.and_then(|&pointer| underlying_object(module, body, pointer).as_inst()) {
            started.insert(object);
        }
    }
    started
}

/// Emits a lifetime marker. These let the variables of consecutive inlined calls share their stack slots.
fn mark_lifetime(builder: &mut Builder<'_>, module: &Declarations, marker: Intrinsic, alloca: Inst) {
    // A module has either form of the marker, with a size or without, but cannot declare both.
    let space = module.address_space(builder.body[alloca].ty).unwrap_or_default();
    let declared = module.find_global(&format!("{}.p{space}", marker.base_name()));
    let declared = declared.filter(|&id| module[id].as_function().is_some());
    if declared.map_or(module.typed_pointers, |id| module.signature(id).parameters.len() == 2) {
        builder.intrinsic(marker, Type::VOID, &[builder.int(Type::I64, u64::MAX), alloca.into()]);
    } else {
        builder.intrinsic(marker, Type::VOID, &[alloca.into()]);
    }
}

/// The values that stand for the callee's parameters. A `byval` argument is copied to a new `alloca`.
fn pass_arguments(
    builder: &mut Builder<'_>,
    module: &Declarations,
    callee: GlobalId,
    call: &Instruction,
    allocas: &mut Vec<Inst>,
) -> Vec<Value> {
    let pass = |(index, &argument): (usize, &Value)| {
        let attributes = module.function(callee).attributes.parameter(index);
        let Some(ty) = module.type_attribute(attributes, Symbol::BYVAL) else { return argument };
        let promised = module.int_attribute(attributes, Symbol::ALIGN).map_or(Align::BYTE, Align::of);
        let pointer = module.pointer_type(module.data_layout().alloca_address_space);
        let alloca = Instruction::new(Op::Alloca(ty, promised.max(module.align_of(ty))), pointer, &[builder.i32(1)]);
        let copy = builder.body.insts.push(Instruction { position: call.position, ..alloca });
        allocas.push(copy);
        mark_lifetime(builder, module, Intrinsic::LifetimeStart, copy);
        let aligned: AttributeSet =
            module.attribute_set(&[Attribute { name: Symbol::ALIGN, value: AttributeValue::Int(promised.bytes()) }]);
        let attributes = Attributes { parameters: vec![aligned; 2], ..Default::default() };
        let site = module.call_site(&CallInfo { attributes, ..Default::default() });
        let length = builder.int(Type::I64, module.alloc_size(ty));
        builder.emit(
            Op::Intrinsic(Intrinsic::Memcpy, site),
            Type::VOID,
            &[copy.into(), argument, length, Value::FALSE],
        );
        let wanted = builder.type_of(argument);
        if module.same_type(wanted, pointer) {
            copy.into()
        } else {
            builder.cast(CastOp::AddrSpaceCast, copy.into(), wanted)
        }
    };
    call.arguments(module).iter().enumerate().map(pass).collect()
}

/// Copies a body to where the builder is, and leaves the builder after it. `copies` already has the copies of the
/// `alloca`s.
fn splice(
    builder: &mut Builder<'_>,
    callee: &Body,
    call: &Instruction,
    arguments: &[Value],
    mut copies: SecondaryMap<Inst, Option<Inst>>,
) -> Outcome {
    let context = builder.context;
    let body = &mut *builder.body;
    let mut blocks: SecondaryMap<Block, Block> = SecondaryMap::with_default(builder.block);
    for &block in &callee.layout[1..] {
        blocks[block] = body.add_block("");
    }
    let is_single_block = callee.layout.len() == 1 && callee[callee.terminator(callee.entry())].op == Op::Ret;
    let after = if is_single_block { builder.block } else { body.add_block("") };
    let location = context.attachment(call.metadata, Symbol::DBG);
    let mut locations = location.map(|call| InlinedLocations::new(context, call));
    let first_copy = body.insts.len() as u32;
    let mut results = Vec::new();
    for inst in callee.all_insts().filter(|&inst| !matches!(callee[inst].op, Op::Alloca(..))) {
        let Some(mut copy) = copy_of(context, &callee[inst]) else { continue };
        let block = blocks[copy.parent];
        for target in &mut copy.blocks {
            *target = blocks[*target];
        }
        let own_location = context.attachment(copy.metadata, Symbol::DBG);
        let location = own_location.and_then(|own| locations.as_mut()?.of_code(own)).or(location);
        copy.metadata = filter_metadata(context, copy.metadata, |kind| kind != Symbol::DBG);
        copy.metadata = location.map_or(copy.metadata, |at| context.with_attachment(copy.metadata, Symbol::DBG, at));
        match copy.op {
            Op::Ret => {
                results.extend(copy.operands.pop().map(|value| (block, value)));
                copy.op = Op::Br;
                copy.blocks = [after][..].into();
                if is_single_block {
                    continue;
                }
            }
            // A fake edge to the continuation keeps this block in the loops around the call, so that the same lanes
            // meet in it.
            Op::Unreachable if callee[callee[inst].parent].insts.len() > 1 => {
                let end = body.add_block("");
                body.append(end, copy.clone());
                if call.ty != Type::VOID {
                    results.push((block, context.poison(call.ty).into()));
                }
                copy.op = Op::CondBr;
                copy.operands = [Value::FALSE][..].into();
                copy.blocks = [after, end][..].into();
            }
            // `tail` promised that the callee's frame is not used, which is now part of a larger one.
            Op::Call(site) if context.call_info(site).tail.is_some() => {
                copy.op = Op::Call(context.call_site(&CallInfo { tail: None, ..context.call_info(site).clone() }));
            }
            _ => {}
        }
        copies[inst] = Some(body.append(block, copy));
    }
    let copied = |value: Value| match value.kind() {
        ValueKind::Inst(inst) => copies[inst].expect("a used instruction is copied").into(),
        ValueKind::Argument(index) => arguments[index],
        ValueKind::Constant(_) => value,
    };
    for inst in (first_copy..body.insts.len() as u32).map(Inst::from_u32) {
        for operand in &mut body[inst].operands {
            *operand = copied(*operand);
        }
    }
    for (_, value) in &mut results {
        *value = copied(*value);
    }
    for record in &callee.debug_records {
        let Some(location) = locations.as_ref().and_then(|all| all.of_variable(record.location)) else { continue };
        let is_copied = |operand: &Value| operand.as_inst().is_none_or(|inst| copies[inst].is_some());
        body.debug_records.push(DebugRecord {
            operand: record.operand.filter(is_copied).map(copied),
            location,
            ..*record
        });
    }
    builder.block = after;
    match results[..] {
        _ if call.ty == Type::VOID => Outcome::Remove,
        [] => Outcome::Replace(builder.poison(call.ty)),
        [(_, only)] => Outcome::Replace(only),
        _ => Outcome::Replace(builder.phi(call.ty, &results).into()),
    }
}
