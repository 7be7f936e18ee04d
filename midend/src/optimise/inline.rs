//! `inline`: replaces calls by the bodies of their callees, which are optimised first.
//!
//! A call costs a GPU dearly, so all but large callees are inlined. Calls that come in with a body were weighed there,
//! and are not weighed again; that also ends recursion.

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{
    Align, Attribute, AttributeSet, AttributeValue, Attributes, Block, Body, Builder, CallInfo, CastOp, Declarations,
    GlobalId, Inst, Instruction, Module, Op, Symbol, Type, Value, ValueKind, address_space,
};

use super::dead_globals::{for_each_reference, is_discardable};
use super::duplicate::copy_of;
use super::{Subject, filter_metadata, instruction_count};
use crate::analysis::{Address, Mobility, has_flag};
use crate::rewrite::Outcome;

/// The most instructions in a callee: as a rule, and where inlining may free the caller's variables from memory.
const USUAL_LIMIT: usize = 600;
const PRIVATE_ARGUMENT_LIMIT: usize = 4000;
/// A caller grows beyond the first only by `alwaysinline`, and never beyond the second.
const MAX_CALLER_SIZE: usize = 50_000;
const MAX_FORCED_SIZE: usize = 1_000_000;
/// Above this height a function's only call is no longer special, or a long chain would take quadratic time.
const MAX_CHAIN_HEIGHT: usize = 24;

#[derive(Clone, Copy)]
pub(super) struct Summary {
    size: usize,
    may_duplicate: bool,
}

impl Summary {
    /// `None` for a function that cannot be inlined.
    pub fn of(subject: &Subject<'_>) -> Option<Summary> {
        let (module, body, global) = (subject.module, &*subject.body, &subject.module[subject.function]);
        let is_barred =
            global.is_kernel() || global.linkage.is_interposable() || module.signature(subject.function).variadic;
        let mut may_duplicate = !subject.has_attribute("noduplicate");
        for instruction in body.all_insts().map(|inst| &body[inst]) {
            let needs_own_frame = match instruction.op {
                Op::Alloca(..) => {
                    instruction.parent != body.entry() || module.int_value(instruction.operands[0]).is_none()
                }
                Op::Intrinsic(Intrinsic::Returnaddress | Intrinsic::Frameaddress | Intrinsic::ConvergenceEntry, _) => {
                    true
                }
                _ => instruction.callee().and_then(|callee| module.as_global(callee)) == Some(subject.function),
            };
            (!needs_own_frame).then_some(())?;
            may_duplicate &= Mobility::of(module, instruction).may_duplicate();
        }
        (!is_barred).then(|| Summary { size: instruction_count(body), may_duplicate })
    }
}

#[derive(Default)]
pub(super) struct CallGraph {
    /// The defined functions, by height. A function refers only to lower ones, but for the edges that close cycles.
    pub levels: Vec<Vec<GlobalId>>,
    heights: SecondaryMap<GlobalId, usize>,
    references: SecondaryMap<GlobalId, u32>,
    /// Of the functions that are finished.
    pub summaries: SecondaryMap<GlobalId, Option<Summary>>,
}

impl CallGraph {
    pub fn new(module: &Module) -> CallGraph {
        let mut graph = CallGraph::default();
        let mut callees: SecondaryMap<GlobalId, Vec<GlobalId>> = SecondaryMap::new();
        for global in module.declarations.globals.keys() {
            for_each_reference(module, global, |named| {
                graph.references[named] += 1;
                callees[global].extend((!module.bodies[named].layout.is_empty()).then_some(named));
            });
        }
        let mut is_seen = SecondaryMap::<GlobalId, bool>::new();
        let mut stack: Vec<(GlobalId, bool)> =
            module.declarations.defined_functions().map(|function| (function, false)).collect();
        while let Some((function, is_leaving)) = stack.pop() {
            if is_leaving {
                graph.heights[function] =
                    1 + callees[function].iter().map(|&callee| graph.heights[callee]).max().unwrap_or(0);
            } else if !std::mem::replace(&mut is_seen[function], true) {
                stack.push((function, true));
                stack.extend(callees[function].iter().map(|&callee| (callee, false)));
            }
        }
        for function in module.declarations.defined_functions() {
            graph.levels.resize(graph.levels.len().max(graph.heights[function]), Vec::new());
            graph.levels[graph.heights[function] - 1].push(function);
        }
        graph
    }
}

pub(super) struct Inliner<'a> {
    pub graph: &'a CallGraph,
    pub bodies: &'a SecondaryMap<GlobalId, Body>,
    /// Whether to inline only what `alwaysinline` asks for.
    pub is_minimal: bool,
}

impl Inliner<'_> {
    pub fn run(&self, subject: &mut Subject<'_>) -> bool {
        let (module, caller) = (subject.module, subject.function);
        let (mut size, mut allocas, mut is_changed) = (instruction_count(subject.body), Vec::new(), false);
        subject.edit(
            |instruction| matches!(instruction.op, Op::Call(_)),
            |builder, inst| {
                let Some((callee, growth)) = self.choose(module, builder.body, caller, inst, size) else {
                    return Outcome::Keep;
                };
                (size, is_changed) = (size + growth, true);
                let call = builder.body[inst].clone();
                let arguments = pass_arguments(builder, module, callee, &call, &mut allocas);
                splice(builder, &self.bodies[callee], &call, &arguments, &mut allocas)
            },
        );
        if is_changed {
            let entry = subject.body.entry();
            allocas.iter().for_each(|&alloca| subject.body[alloca].parent = entry);
            subject.body[entry].insts.splice(..0, allocas);
            subject.tidy();
        }
        is_changed
    }

    /// The callee and its size, if the call is to be inlined.
    fn choose(
        &self,
        module: &Declarations,
        body: &Body,
        caller: GlobalId,
        inst: Inst,
        size: usize,
    ) -> Option<(GlobalId, usize)> {
        let (call, mobility) = (&body[inst], Mobility::of(module, &body[inst]));
        let (Op::Call(site), callee) = (call.op, module.as_global(call.callee()?)?) else { return None };
        let (summary, info) = (self.graph.summaries[callee]?, module.call_info(site));
        let is_strict = |function| has_flag(module, module.function(function).attributes.function, "strictfp");
        let is_compatible = module.same_type(info.function_type, module[callee].value_type)
            && info.bundles.is_empty()
            && is_strict(caller) == is_strict(callee);
        let is_only_call = self.graph.references[callee] == 1;
        let may_copy = summary.may_duplicate || is_only_call && is_discardable(&module[callee]);
        (is_compatible && may_copy && !mobility.has_attribute("noinline")).then_some(())?;
        let is_private = |&argument: &Value| {
            let object = Address::of(module, body, argument).object;
            module.address_space(body.value_type(module, object)) == Some(address_space::PRIVATE)
        };
        let pays = || {
            is_only_call && self.graph.heights[callee] <= MAX_CHAIN_HEIGHT
                || summary.size <= USUAL_LIMIT
                || summary.size <= PRIVATE_ARGUMENT_LIMIT && call.arguments(module).iter().any(is_private)
        };
        let is_wanted = match mobility.has_attribute("alwaysinline") {
            true => size + summary.size <= MAX_FORCED_SIZE,
            false => {
                !self.is_minimal
                    && (size + summary.size <= MAX_CALLER_SIZE || summary.size <= call.operands.len() + 8)
                    && pays()
            }
        };
        is_wanted.then_some((callee, summary.size))
    }
}

/// The callee's view of the arguments: those passed `byval` are copied.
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

/// Copies a body to where the builder is, and leaves the builder after it.
fn splice(
    builder: &mut Builder<'_>,
    callee: &Body,
    call: &Instruction,
    arguments: &[Value],
    allocas: &mut Vec<Inst>,
) -> Outcome {
    let (context, body) = (builder.context, &mut *builder.body);
    let mut blocks: SecondaryMap<Block, Block> = SecondaryMap::with_default(builder.block);
    callee.layout[1..].iter().for_each(|&block| blocks[block] = body.add_block(""));
    let is_straight = callee.layout.len() == 1 && callee[callee.terminator(callee.entry())].op == Op::Ret;
    let after = if is_straight { builder.block } else { body.add_block("") };
    let location = context.attachment(call.metadata, Symbol::DBG);
    let mut copies: SecondaryMap<Inst, Option<Inst>> = SecondaryMap::with_capacity(callee.insts.len());
    let (first_copy, mut results) = (body.insts.len() as u32, Vec::new());
    for inst in callee.all_insts() {
        let Some(mut copy) = copy_of(context, &callee[inst]) else { continue };
        let block = blocks[copy.parent];
        copy.blocks.iter_mut().for_each(|target| *target = blocks[*target]);
        let own_location = context.attachment(copy.metadata, Symbol::DBG);
        let location = location.map(|call| own_location.map_or(call, |own| context.inlined_location(own, call)));
        copy.metadata = filter_metadata(context, copy.metadata, |kind| kind != Symbol::DBG);
        copy.metadata = location.map_or(copy.metadata, |at| context.with_attachment(copy.metadata, Symbol::DBG, at));
        match copy.op {
            Op::Ret => {
                results.extend(copy.operands.pop().map(|value| (block, value)));
                (copy.op, copy.blocks) = (Op::Br, [after][..].into());
                if is_straight {
                    continue;
                }
            }
            // An edge that is never taken shows tidying that this block lies in the loops around the call.
            Op::Unreachable if callee[callee[inst].parent].insts.len() > 1 => {
                let end = body.add_block("");
                body.append(end, copy.clone());
                results.extend((call.ty != Type::VOID).then(|| (block, context.poison(call.ty).into())));
                (copy.op, copy.operands, copy.blocks) =
                    (Op::CondBr, [Value::FALSE][..].into(), [after, end][..].into());
            }
            // `tail` promised that the callee's frame is not used, which is now part of a larger one.
            Op::Call(site) if context.call_info(site).tail.is_some() => {
                copy.op = Op::Call(context.call_site(&CallInfo { tail: None, ..context.call_info(site).clone() }));
            }
            _ => {}
        }
        let is_alloca = matches!(copy.op, Op::Alloca(..));
        copies[inst] = Some(if is_alloca { body.insts.push(copy) } else { body.append(block, copy) });
        allocas.extend(copies[inst].filter(|_| is_alloca));
    }
    let copied = |value: Value| match value.kind() {
        ValueKind::Inst(inst) => copies[inst].expect("a used instruction is copied").into(),
        ValueKind::Argument(index) => arguments[index],
        ValueKind::Constant(_) => value,
    };
    for inst in (first_copy..body.insts.len() as u32).map(Inst::from_u32) {
        body[inst].operands.iter_mut().for_each(|operand| *operand = copied(*operand));
    }
    results.iter_mut().for_each(|result| result.1 = copied(result.1));
    builder.block = after;
    match results[..] {
        _ if call.ty == Type::VOID => Outcome::Remove,
        [] => Outcome::Replace(builder.poison(call.ty)),
        [(_, only)] => Outcome::Replace(only),
        _ => Outcome::Replace(builder.phi(call.ty, &results).into()),
    }
}
