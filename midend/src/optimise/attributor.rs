//! `amdgpu-attributor`: says which of the hardware's inputs each function does without, so that a kernel is not given
//! them; and marks the pointer parameters of kernels that are only read through.
//!
//! The `amdgpu-no-*` attributes that it knows are set afresh, so they are true of whatever was linked or inlined.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic::{self, *};
use wavesmith_frontend::ir::{
    Attribute, AttributeSet, AttributeValue, Body, CastOp, ConstantKind, Declarations, GlobalId, GlobalKind, Inst,
    Instruction, Module, Op, Symbol, Value, address_space,
};

use super::is_for_amdgpu;
use crate::analysis::{Address, has_flag, has_v5_hidden_arguments, is_pointer_step};
use crate::target::Target;

enum Source {
    Call(Intrinsic),
    /// A hidden argument of eight bytes: its offset before code object version 5, and since.
    Hidden(Option<u64>, u64),
    /// A flat pointer into private memory.
    FlatScratch,
}

const INPUTS: [(&str, Source); 18] = [
    ("amdgpu-no-completion-action", Source::Hidden(Some(40), 112)),
    ("amdgpu-no-default-queue", Source::Hidden(Some(32), 104)),
    ("amdgpu-no-dispatch-id", Source::Call(AmdgcnDispatchId)),
    ("amdgpu-no-dispatch-ptr", Source::Call(AmdgcnDispatchPtr)),
    ("amdgpu-no-flat-scratch-init", Source::FlatScratch),
    ("amdgpu-no-heap-ptr", Source::Hidden(None, 96)),
    ("amdgpu-no-hostcall-ptr", Source::Hidden(Some(24), 80)),
    ("amdgpu-no-implicitarg-ptr", Source::Call(AmdgcnImplicitargPtr)),
    ("amdgpu-no-lds-kernel-id", Source::Call(AmdgcnLdsKernelId)),
    ("amdgpu-no-multigrid-sync-arg", Source::Hidden(Some(48), 88)),
    ("amdgpu-no-queue-ptr", Source::Call(AmdgcnQueuePtr)),
    ("amdgpu-no-queue-ptr", Source::Hidden(None, 200)),
    ("amdgpu-no-workgroup-id-x", Source::Call(AmdgcnWorkgroupIdX)),
    ("amdgpu-no-workgroup-id-y", Source::Call(AmdgcnWorkgroupIdY)),
    ("amdgpu-no-workgroup-id-z", Source::Call(AmdgcnWorkgroupIdZ)),
    ("amdgpu-no-workitem-id-x", Source::Call(AmdgcnWorkitemIdX)),
    ("amdgpu-no-workitem-id-y", Source::Call(AmdgcnWorkitemIdY)),
    ("amdgpu-no-workitem-id-z", Source::Call(AmdgcnWorkitemIdZ)),
];

/// A bit for each row of [`INPUTS`].
type Needs = u32;

fn needs_where(is_needed: impl Fn(&str, &Source) -> bool) -> Needs {
    (0..).zip(&INPUTS).filter(|(_, row)| is_needed(row.0, &row.1)).fold(0, |needs, (bit, _)| needs | 1 << bit)
}

fn needs_of_call(intrinsic: Intrinsic) -> Needs {
    needs_where(|_, source| matches!(source, Source::Call(own) if *own == intrinsic))
}

pub(crate) fn run(module: &mut Module, target: &Target) -> Result<()> {
    if !is_for_amdgpu(&module.declarations) {
        return Ok(());
    }
    let functions: Vec<GlobalId> = module.declarations.defined_functions().collect();
    let mut needs: SecondaryMap<GlobalId, Needs> = SecondaryMap::new();
    let mut callers: SecondaryMap<GlobalId, Vec<GlobalId>> = SecondaryMap::new();
    for &function in &functions {
        let body = &module.bodies[function];
        needs[function] = own_needs(&module.declarations, body, target, |callee| callers[callee].push(function));
    }
    let mut pending = functions.clone();
    while let Some(callee) = pending.pop() {
        for &caller in &callers[callee] {
            pending.extend((needs[callee] & !needs[caller] != 0).then_some(caller));
            needs[caller] |= needs[callee];
        }
    }
    for function in functions {
        let declarations = &module.declarations;
        let mut attributes = declarations.function(function).attributes.clone();
        // These attributes decide which SGPRs are left for `inreg` arguments, and not every caller sees them.
        let has_scalar_arguments = !declarations[function].is_kernel()
            && attributes.parameters.iter().any(|&set| declarations.has_attribute(set, Symbol::INREG));
        let may_gain = !declarations[function].linkage.is_interposable() && !has_scalar_arguments;
        attributes.function = with_needs(declarations, attributes.function, needs[function], may_gain);
        if declarations[function].is_kernel() {
            mark_read_only(declarations, &module.bodies[function], &mut attributes.parameters);
        }
        if let GlobalKind::Function(function) = &mut module.declarations.globals[function].kind {
            function.attributes = attributes;
        }
    }
    Ok(())
}

fn with_needs(module: &Declarations, set: AttributeSet, needs: Needs, may_gain: bool) -> AttributeSet {
    let is_needed = |name: &str| needs_where(|other, _| other == name) & needs != 0;
    let mut all: Vec<Attribute> =
        module.attributes(set).iter().copied().filter(|entry| !is_needed(module.text(entry.name))).collect();
    for (name, _) in INPUTS.iter().filter(|row| may_gain && !is_needed(row.0)) {
        let attribute = Attribute { name: module.symbol(name), value: AttributeValue::String(Symbol::EMPTY) };
        all.extend((!all.contains(&attribute)).then_some(attribute));
    }
    module.attribute_set(&all)
}

fn own_needs(module: &Declarations, body: &Body, target: &Target, mut note_callee: impl FnMut(GlobalId)) -> Needs {
    // Without registers for them, the apertures and the trap handler's doorbell are reached through the queue.
    let queue =
        if target.aperture_registers { 0 } else { needs_of_call(AmdgcnQueuePtr) | needs_of_call(AmdgcnImplicitargPtr) };
    let mut needs = 0;
    for instruction in body.all_insts().map(|inst| &body[inst]) {
        let is_expression =
            |&operand: &Value| matches!(module.constant_kind(operand), Some(ConstantKind::Expression { .. }));
        needs |= if queue != 0 && instruction.operands.iter().any(is_expression) { queue } else { 0 };
        needs |= match instruction.op {
            Op::Intrinsic(AmdgcnIsShared | AmdgcnIsPrivate | Trap | Debugtrap | Ubsantrap, _) => queue,
            Op::Intrinsic(intrinsic, _) if instruction.operands.is_empty() => needs_of_call(intrinsic),
            Op::Cast(CastOp::AddrSpaceCast) => {
                let source = module.address_space(module.scalar_type(body.value_type(module, instruction.operands[0])));
                queue
                    | needs_where(|_, input| {
                        matches!(input, Source::FlatScratch) && source == Some(address_space::PRIVATE)
                    })
            }
            // It may be expanded with a test for private memory.
            Op::AtomicRmw(..) | Op::CmpXchg(..)
                if module.address_space(body.value_type(module, instruction.operands[0]))
                    == Some(address_space::FLAT) =>
            {
                queue
            }
            Op::Call(_) => needs_of_callee(module, instruction, &mut note_callee),
            _ => 0,
        };
    }
    if needs & needs_of_call(AmdgcnImplicitargPtr) != 0 { needs | hidden_needs(module, body) } else { needs }
}

fn needs_of_callee(module: &Declarations, call: &Instruction, note_callee: &mut impl FnMut(GlobalId)) -> Needs {
    match call.callee().and_then(|callee| module.constant_kind(callee)) {
        Some(ConstantKind::InlineAsm(_)) => 0,
        Some(&ConstantKind::Global(callee)) if let Some(function) = module[callee].as_function() => {
            note_callee(callee);
            let is_final = function.is_defined && !module[callee].linkage.is_interposable();
            needs_where(|name, _| !is_final && module.function_attribute(callee, name).is_none())
        }
        _ => Needs::MAX,
    }
}

/// Which of some objects each pointer is derived from by address arithmetic, and a call of `visit` for each other use.
fn for_each_final_use(
    body: &Body,
    is_object: impl Fn(Value) -> bool,
    mut visit: impl FnMut(Value, &Instruction, Value),
) {
    let mut objects: SecondaryMap<Inst, Option<Value>> = SecondaryMap::new();
    let object_of = |objects: &SecondaryMap<Inst, Option<Value>>, value: Value| {
        if is_object(value) { Some(value) } else { objects[value.as_inst()?] }
    };
    let is_step = |inst: Inst| is_pointer_step(body[inst].op);
    for inst in body.all_insts().filter(|&inst| is_step(inst)) {
        objects[inst] = object_of(&objects, body[inst].operands[0]);
    }
    for inst in body.all_insts().filter(|&inst| !is_step(inst) || objects[inst].is_none()) {
        for &operand in &body[inst].operands {
            object_of(&objects, operand).into_iter().for_each(|object| visit(object, &body[inst], operand));
        }
    }
}

/// The hidden arguments that a function may read.
fn hidden_needs(module: &Declarations, body: &Body) -> Needs {
    let (is_recent, mut needs) = (has_v5_hidden_arguments(module), 0);
    let is_object =
        |value| body.definition(value).is_some_and(|source| source.intrinsic() == Some(AmdgcnImplicitargPtr));
    for_each_final_use(body, is_object, |object, user, pointer| {
        let address = Address::of(module, body, pointer);
        let is_load = matches!(user.op, Op::Load(_)) && address.object == object;
        let read = is_load
            .then(|| bytes_read(module, body, &address, module.store_size(user.ty)))
            .flatten()
            .unwrap_or(0..u64::MAX);
        needs |= needs_where(|_, source| match *source {
            Source::Hidden(old, recent) => (if is_recent { Some(recent) } else { old })
                .is_some_and(|start| read.start < start + 8 && start < read.end),
            _ => false,
        });
    });
    needs
}

/// The device libraries choose between two fields with a `select` of constants.
fn bytes_read(module: &Declarations, body: &Body, address: &Address, size: u64) -> Option<Range<u64>> {
    let start = u64::try_from(address.offset).ok()?;
    let end = address.terms.iter().try_fold(start + size, |end, term| {
        let choice = body.definition(term.index).filter(|choice| choice.op == Op::Select)?;
        let [first, second] = [1, 2].map(|arm| u64::try_from(module.signed_value(choice.operands[arm])?).ok());
        end.checked_add(first?.max(second?).checked_mul(term.stride)?)
    });
    Some(start..end?)
}

fn mark_read_only(module: &Declarations, body: &Body, parameters: &mut Vec<AttributeSet>) {
    let mut is_read_only: Vec<bool> =
        body.arguments.iter().map(|argument| module.address_space(argument.ty).is_some()).collect();
    for_each_final_use(
        body,
        |value| value.as_argument().is_some(),
        |object, user, _| {
            is_read_only[object.as_argument().unwrap_or(0)] &=
                matches!(user.op, Op::Load(access) if access.is_simple());
        },
    );
    parameters.resize(body.arguments.len(), AttributeSet::EMPTY);
    for (set, _) in parameters.iter_mut().zip(is_read_only).filter(|entry| entry.1) {
        // It is of use only together with `noalias`.
        let has = |name| has_flag(module, *set, name);
        if has("noalias") && !["readonly", "readnone", "writeonly", "writable"].into_iter().any(has) {
            let read_only = Attribute { name: Symbol::READONLY, value: AttributeValue::Flag };
            *set = module.attribute_set(&[module.attributes(*set), &[read_only]].concat());
        }
    }
}
