//! `amdgpu-attributor`: finds the preloaded inputs that each function does not need, and says so with `amdgpu-no-*`
//! attributes, so that a kernel is launched without them. It also marks `readonly` the pointer parameters that a kernel
//! only loads through.
//!
//! Each function's own needs are found first, and then propagated to its callers. The attributes are set afresh, so
//! they hold for whatever was linked or inlined.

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
use crate::lower::printf::PRINTF;
use crate::target::Target;

/// How a function comes to need an input.
enum Input {
    /// It calls this intrinsic.
    Call(Intrinsic),
    /// It reads the hidden kernel argument at these offsets: the one before code object version 5, if the argument
    /// existed then, and the one since.
    HiddenArgument(Option<u64>, u64),
    /// It makes a flat pointer into private memory.
    FlatScratch,
}

/// Each input, with the attribute which says that a function does not need it.
const INPUTS: [(&str, Input); 21] = [
    ("amdgpu-no-completion-action", Input::HiddenArgument(Some(40), 112)),
    ("amdgpu-no-default-queue", Input::HiddenArgument(Some(32), 104)),
    ("amdgpu-no-dispatch-id", Input::Call(AmdgcnDispatchId)),
    ("amdgpu-no-dispatch-ptr", Input::Call(AmdgcnDispatchPtr)),
    ("amdgpu-no-flat-scratch-init", Input::FlatScratch),
    ("amdgpu-no-heap-ptr", Input::HiddenArgument(None, 96)),
    ("amdgpu-no-hostcall-ptr", Input::HiddenArgument(Some(24), 80)),
    ("amdgpu-no-implicitarg-ptr", Input::Call(AmdgcnImplicitargPtr)),
    ("amdgpu-no-lds-kernel-id", Input::Call(AmdgcnLdsKernelId)),
    ("amdgpu-no-multigrid-sync-arg", Input::HiddenArgument(Some(48), 88)),
    ("amdgpu-no-queue-ptr", Input::Call(AmdgcnQueuePtr)),
    ("amdgpu-no-queue-ptr", Input::HiddenArgument(None, 200)),
    ("amdgpu-no-workgroup-id-x", Input::Call(AmdgcnWorkgroupIdX)),
    ("amdgpu-no-workgroup-id-x", Input::Call(AmdgcnClusterIdX)),
    ("amdgpu-no-workgroup-id-y", Input::Call(AmdgcnWorkgroupIdY)),
    ("amdgpu-no-workgroup-id-y", Input::Call(AmdgcnClusterIdY)),
    ("amdgpu-no-workgroup-id-z", Input::Call(AmdgcnWorkgroupIdZ)),
    ("amdgpu-no-workgroup-id-z", Input::Call(AmdgcnClusterIdZ)),
    ("amdgpu-no-workitem-id-x", Input::Call(AmdgcnWorkitemIdX)),
    ("amdgpu-no-workitem-id-y", Input::Call(AmdgcnWorkitemIdY)),
    ("amdgpu-no-workitem-id-z", Input::Call(AmdgcnWorkitemIdZ)),
];

/// The attribute of a kernel whose metadata is not to list the size of dynamic LDS.
pub const NO_DYNAMIC_LDS_SIZE: &str = "wavesmith-no-dynamic-lds-size";

/// A set with one bit for each row of [`INPUTS`].
type InputSet = u32;

fn inputs_where(is_needed: impl Fn(&str, &Input) -> bool) -> InputSet {
    let mut set = 0;
    for (bit, (attribute, input)) in INPUTS.iter().enumerate() {
        if is_needed(attribute, input) {
            set |= 1 << bit;
        }
    }
    set
}

fn inputs_of_intrinsic(intrinsic: Intrinsic) -> InputSet {
    inputs_where(|_, source| matches!(source, Input::Call(wanted) if *wanted == intrinsic))
}

pub(crate) fn run(module: &mut Module, target: &Target) -> Result<()> {
    if !is_for_amdgpu(&module.declarations) {
        return Ok(());
    }
    let functions: Vec<GlobalId> = module.declarations.defined_functions().collect();
    let mut needs: SecondaryMap<GlobalId, InputSet> = SecondaryMap::new();
    let mut callers: SecondaryMap<GlobalId, Vec<GlobalId>> = SecondaryMap::new();
    for &function in &functions {
        let body = &module.bodies[function];
        needs[function] = direct_needs(&module.declarations, body, target, |callee| callers[callee].push(function));
    }
    let mut pending = functions.clone();
    while let Some(callee) = pending.pop() {
        for &caller in &callers[callee] {
            if needs[callee] & !needs[caller] != 0 {
                pending.push(caller);
            }
            needs[caller] |= needs[callee];
        }
    }
    for function in functions {
        let declarations = &module.declarations;
        let mut attributes = declarations.function(function).attributes.clone();
        // These attributes decide which SGPRs are left for `inreg` arguments, and not every caller sees them.
        let has_scalar_arguments = !declarations[function].is_kernel()
            && attributes.parameters.iter().any(|&set| declarations.has_attribute(set, Symbol::INREG));
        let may_add_attributes = !declarations[function].linkage.is_interposable() && !has_scalar_arguments;
        attributes.function =
            with_no_input_attributes(declarations, attributes.function, needs[function], may_add_attributes);
        if declarations[function].is_kernel() {
            mark_read_only(declarations, &module.bodies[function], &mut attributes.parameters);
        }
        if let GlobalKind::Function(function) = &mut module.declarations.globals[function].kind {
            function.attributes = attributes;
        }
    }
    Ok(())
}

/// `set` without the `amdgpu-no-*` attribute of any input in `needs`, and with those of the others if they may be
/// added.
fn with_no_input_attributes(
    module: &Declarations,
    set: AttributeSet,
    needs: InputSet,
    may_add_attributes: bool,
) -> AttributeSet {
    let is_needed = |name: &str| inputs_where(|other, _| other == name) & needs != 0;
    let mut all: Vec<Attribute> =
        module.attributes(set).iter().copied().filter(|entry| !is_needed(module.text(entry.name))).collect();
    for (name, _) in INPUTS.iter().filter(|(name, _)| may_add_attributes && !is_needed(name)) {
        let attribute = Attribute { name: module.symbol(name), value: AttributeValue::String(Symbol::EMPTY) };
        if !all.contains(&attribute) {
            all.push(attribute);
        }
    }
    module.attribute_set(&all)
}

/// The inputs that a function needs, other than through the bodies of its callees. It reports each direct callee to
/// `note_callee`.
fn direct_needs(
    module: &Declarations,
    body: &Body,
    target: &Target,
    mut note_callee: impl FnMut(GlobalId),
) -> InputSet {
    // Without registers for them, the apertures and the trap handler's doorbell are reached through the queue.
    let queue = if target.aperture_registers {
        0
    } else {
        inputs_of_intrinsic(AmdgcnQueuePtr) | inputs_of_intrinsic(AmdgcnImplicitargPtr)
    };
    let mut needs = 0;
    for instruction in body.all_insts().map(|inst| &body[inst]) {
        let is_expression =
            |&operand: &Value| matches!(module.constant_kind(operand), Some(ConstantKind::Expression { .. }));
        // A constant expression may hold a cast between address spaces.
        if queue != 0 && instruction.operands.iter().any(is_expression) {
            needs |= queue;
        }
        needs |= match instruction.op {
            Op::Intrinsic(AmdgcnIsShared | AmdgcnIsPrivate | Trap | Debugtrap | Ubsantrap, _) => queue,
            Op::Intrinsic(intrinsic, _) if instruction.operands.is_empty() => inputs_of_intrinsic(intrinsic),
            Op::Cast(CastOp::AddrSpaceCast) => {
                let source = module.address_space(module.scalar_type(body.value_type(module, instruction.operands[0])));
                queue
                    | inputs_where(|_, input| {
                        matches!(input, Input::FlatScratch) && source == Some(address_space::PRIVATE)
                    })
            }
            // A flat atomic may be expanded with a test for private memory.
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
    if needs & inputs_of_intrinsic(AmdgcnImplicitargPtr) != 0 {
        needs | hidden_arguments_read(module, body)
    } else {
        needs
    }
}

fn is_opencl_printf(module: &Declarations, callee: GlobalId) -> bool {
    !module[callee].is_definition() && module.name(callee) == PRINTF
}

/// The inputs that a call needs. A callee whose body is final adds none here, since its needs are propagated later.
fn needs_of_callee(module: &Declarations, call: &Instruction, note_callee: &mut impl FnMut(GlobalId)) -> InputSet {
    match call.callee().and_then(|callee| module.constant_kind(callee)) {
        Some(ConstantKind::InlineAsm(_)) => 0,
        // The lowering of OpenCL's `printf` reads only the address of its buffer.
        Some(&ConstantKind::Global(callee)) if is_opencl_printf(module, callee) => {
            inputs_of_intrinsic(AmdgcnImplicitargPtr)
        }
        Some(&ConstantKind::Global(callee)) if let Some(function) = module[callee].as_function() => {
            note_callee(callee);
            let is_final = function.is_defined && !module[callee].linkage.is_interposable();
            inputs_where(|name, _| !is_final && module.function_attribute(callee, name).is_none())
        }
        _ => InputSet::MAX,
    }
}

/// Follows the values that `is_object` picks through address arithmetic, and calls `visit` for every other use. Its
/// arguments are the object, the user and the pointer that is used.
fn for_each_use_of_objects(body: &Body, is_object: impl Fn(Value) -> bool, mut visit: impl FnMut(Value, Inst, Value)) {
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
            if let Some(object) = object_of(&objects, operand) {
                visit(object, inst, operand);
            }
        }
    }
}

/// The hidden arguments that a function may read.
fn hidden_arguments_read(module: &Declarations, body: &Body) -> InputSet {
    let is_v5 = has_v5_hidden_arguments(module);
    let reads = hidden_bytes_read(module, body);
    inputs_where(|_, source| match *source {
        Input::HiddenArgument(v4_offset, v5_offset) => {
            const ARGUMENT_BYTES: u64 = 8;
            let offset = if is_v5 { Some(v5_offset) } else { v4_offset };
            offset.is_some_and(|start| overlaps_any(&reads, start..start + ARGUMENT_BYTES))
        }
        _ => false,
    })
}

/// Whether anything may read the size of dynamic LDS among the hidden arguments. The module must be linked.
fn may_read_dynamic_lds_size(module: &Module, field: &Range<u64>) -> bool {
    let declarations = &module.declarations;
    declarations.defined_functions().any(|function| {
        let body = &module.bodies[function];
        let calls_unknown_code = |inst: Inst| {
            let callee = body[inst].callee().and_then(|callee| declarations.as_global(callee));
            callee
                .is_some_and(|callee| !declarations[callee].is_definition() && !is_opencl_printf(declarations, callee))
        };
        body.all_insts().any(calls_unknown_code) || overlaps_any(&hidden_bytes_read(declarations, body), field.clone())
    })
}

/// Keeps the size of dynamic LDS out of the kernels' metadata if nothing reads it. LLVM lists it wherever there is
/// dynamic LDS, but ROCm 5 does not know that argument, and cannot launch a kernel that has it. `field` is
/// where it lies among the hidden arguments.
pub fn omit_unread_dynamic_lds_size(module: &mut Module, field: Range<u64>) {
    if may_read_dynamic_lds_size(module, &field) {
        return;
    }
    let declarations = &mut module.declarations;
    let name = declarations.symbol(NO_DYNAMIC_LDS_SIZE);
    for kernel in declarations.defined_functions().filter(|&id| declarations[id].is_kernel()).collect::<Vec<_>>() {
        let mut all = declarations.attributes(declarations.function(kernel).attributes.function).to_vec();
        all.push(Attribute { name, value: AttributeValue::String(Symbol::EMPTY) });
        let set = declarations.attribute_set(&all);
        if let GlobalKind::Function(function) = &mut declarations.globals[kernel].kind {
            function.attributes.function = set;
        }
    }
}

fn overlaps_any(ranges: &[Range<u64>], wanted: Range<u64>) -> bool {
    ranges.iter().any(|range| range.start < wanted.end && wanted.start < range.end)
}

/// The ranges of the hidden arguments' bytes that a function may read. An argument that is listed without need costs
/// the runtime a thread or a heap, and a needless completion action crashes AMD's OpenCL.
fn hidden_bytes_read(module: &Declarations, body: &Body) -> Vec<Range<u64>> {
    const EVERYTHING: Range<u64> = 0..u64::MAX;
    // These are the offsets that `implicitarg.ptr`, and each phi or `select` of pointers from it, may have.
    let mut bases: SecondaryMap<Inst, Option<Range<u64>>> = SecondaryMap::new();
    let offsets_of = |bases: &SecondaryMap<Inst, Option<Range<u64>>>, pointer: Value| {
        let address = Address::of(module, body, pointer);
        offsets_from(module, body, &address, bases[address.object.as_inst()?].clone()?)
    };
    let mut is_used = false;
    for inst in body.all_insts() {
        let instruction = &body[inst];
        if instruction.intrinsic() == Some(AmdgcnImplicitargPtr) {
            bases[inst] = Some(0..1);
            is_used = true;
        } else if is_used
            && matches!(instruction.op, Op::Phi | Op::Select)
            && module.address_space(instruction.ty) == Some(address_space::CONSTANT)
        {
            let known = choices(instruction).iter().filter_map(|&pointer| offsets_of(&bases, pointer));
            bases[inst] = known.reduce(|all, next| all.start.min(next.start)..all.end.max(next.end));
        }
    }
    let mut reads = Vec::new();
    if !is_used {
        return reads;
    }
    let is_base = |value: Value| value.as_inst().is_some_and(|inst| bases[inst].is_some());
    for_each_use_of_objects(body, is_base, |_, user, pointer| match (offsets_of(&bases, pointer), &bases[user]) {
        (Some(offsets), _) if matches!(body[user].op, Op::Load(_)) => {
            reads.push(offsets.start..offsets.end.saturating_add(module.store_size(body[user].ty)) - 1);
        }
        // A phi in a loop may take a pointer that was not known when its own offsets were found.
        (Some(offsets), Some(merged)) if merged.start <= offsets.start && offsets.end <= merged.end => {}
        _ => reads.push(EVERYTHING),
    });
    reads
}

/// The values among which a phi or a `select` chooses.
fn choices(instruction: &Instruction) -> &[Value] {
    &instruction.operands[usize::from(instruction.op == Op::Select)..]
}

/// The offsets that an address may have, if its object has those of `base`. A variable index is understood if it is a
/// choice among constants, which is how the device libraries choose between fields.
fn offsets_from(module: &Declarations, body: &Body, address: &Address, base: Range<u64>) -> Option<Range<u64>> {
    let offset = u64::try_from(address.offset).ok()?;
    let end = address.terms.iter().try_fold(base.end.checked_add(offset)?, |end, term| {
        let choice = body.definition(term.index).filter(|choice| matches!(choice.op, Op::Phi | Op::Select))?;
        let mut indices = choices(choice).iter().map(|&index| u64::try_from(module.signed_value(index)?).ok());
        let greatest = indices.try_fold(0, |greatest: u64, index| Some(greatest.max(index?)))?;
        end.checked_add(greatest.checked_mul(term.stride)?)
    });
    Some(base.start + offset..end?)
}

/// Adds `readonly` to each `noalias` pointer parameter that the body only loads through.
fn mark_read_only(module: &Declarations, body: &Body, parameters: &mut Vec<AttributeSet>) {
    let mut is_read_only: Vec<bool> =
        body.arguments.iter().map(|argument| module.address_space(argument.ty).is_some()).collect();
    for_each_use_of_objects(
        body,
        |value| value.as_argument().is_some(),
        |object, user, _| {
            is_read_only[object.as_argument().unwrap_or(0)] &=
                matches!(body[user].op, Op::Load(access) if access.is_simple());
        },
    );
    parameters.resize(body.arguments.len(), AttributeSet::EMPTY);
    for (set, _) in parameters.iter_mut().zip(is_read_only).filter(|&(_, is_read_only)| is_read_only) {
        // `readonly` helps only together with `noalias`.
        let has = |name| has_flag(module, *set, name);
        if has("noalias") && !["readonly", "readnone", "writeonly", "writable"].into_iter().any(has) {
            let read_only = Attribute { name: Symbol::READONLY, value: AttributeValue::Flag };
            *set = module.attribute_set(&[module.attributes(*set), &[read_only]].concat());
        }
    }
}
