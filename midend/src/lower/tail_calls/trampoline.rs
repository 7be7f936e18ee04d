//! Turns a cycle of `musttail` calls into a loop.
//!
//! Each function's body moves to a step. In place of a call within the cycle, a step writes the callee and the
//! arguments to a frame in private memory, and returns. A driver runs steps until each lane has a real result. The
//! function itself is left as a wrapper that fills the frame and calls the driver.

use cranelift_entity::EntitySet;
use rustc_hash::{FxHashMap, FxHashSet};
use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{
    Access, Align, Argument, Attribute, AttributeSet, AttributeValue, Attributes, Block, Body, Builder, CallInfo,
    CastOp, Declarations, Function, Global, GlobalId, GlobalKind, Instruction, IntPredicate, Linkage, LocalName,
    Module, Op, Symbol, Type, Value, address_space,
};
use wavesmith_frontend::{Diagnostic, Result};

use super::{Callee, callee_of, is_must_tail, is_variable};
use crate::rewrite::{Outcome, rewrite};

/// The fields of the frame. `NEXT` says what to run: one of the two values below, or the number of a step.
const NEXT: usize = 0;
const POINTER: usize = 1;
const FIRST_ARGUMENT: usize = 2;

const NOTHING: u32 = 0;
const THROUGH_POINTER: u32 = 1;
const FIRST_STEP: u32 = 2;

/// The attributes, besides those written as strings, that stay true of a body once it writes the frame.
const INHERITED: [&str; 5] = ["alwaysinline", "convergent", "noinline", "optnone", "strictfp"];

struct Field {
    offset: u64,
    ty: Type,
    align: Align,
    /// The field holds what the argument points to.
    is_copy: bool,
}

struct Frame {
    fields: Vec<Field>,
    size: u64,
}

impl Frame {
    fn new(module: &Module, functions: &[GlobalId]) -> Frame {
        let (is_local, module, function) = (local_references(module, functions), &module.declarations, functions[0]);
        let mut frame = Frame { fields: Vec::new(), size: 0 };
        let mut add = |ty, align: Align, is_copy| {
            let offset = align.round_up(frame.size);
            frame.fields.push(Field { offset, ty, align, is_copy });
            frame.size = offset.saturating_add(module.alloc_size(ty));
        };
        for ty in [Type::I32, module.pointer_type(module[function].address_space)] {
            add(ty, module.align_of(ty), false);
        }
        for (index, &ty) in module.signature(function).parameters.iter().enumerate() {
            let attributes = module.function(function).attributes.parameter(index);
            let referenced = module.type_attribute(attributes, Symbol::BYREF).filter(|_| is_local.contains(&index));
            let copied = module.type_attribute(attributes, Symbol::BYVAL).or(referenced);
            let promised = copied.and(module.int_attribute(attributes, Symbol::ALIGN)).map(Align::of);
            let ty = copied.unwrap_or(ty);
            add(ty, module.align_of(ty).max(promised.unwrap_or_default()), copied.is_some());
        }
        frame
    }

    fn allocate(&self, builder: &mut Builder<'_>) -> Value {
        let align = self.fields.iter().map(|field| field.align).max().unwrap_or_default();
        let op = Op::Alloca(builder.context.array_type(Type::I8, self.size), align);
        builder.emit(op, builder.context.pointer_type(address_space::PRIVATE), &[builder.i32(1)])
    }

    fn write(&self, builder: &mut Builder<'_>, frame: Value, field: usize, value: Value) {
        let Field { offset, ty, align, is_copy } = self.fields[field];
        let address = builder.offset_pointer(frame, builder.int(Type::I32, offset));
        if is_copy {
            let length = builder.int(Type::I64, builder.context.alloc_size(ty));
            builder.intrinsic(Intrinsic::Memcpy, Type::VOID, &[address, value, length, Value::FALSE]);
        } else {
            builder.store(value, address, Access::aligned(align));
        }
    }

    fn read(&self, builder: &mut Builder<'_>, frame: Value, field: usize, wanted: Type) -> Value {
        let Field { offset, align, is_copy, .. } = self.fields[field];
        let address = builder.offset_pointer(frame, builder.int(Type::I32, offset));
        if !is_copy {
            builder.load(wanted, address, Access::aligned(align))
        } else if builder.context.address_space(wanted) == Some(address_space::PRIVATE) {
            address
        } else {
            builder.cast(CastOp::AddrSpaceCast, address, wanted)
        }
    }

    fn write_call(&self, builder: &mut Builder<'_>, frame: Value, next: u32, arguments: &[Value]) {
        self.write(builder, frame, NEXT, builder.i32(next));
        for (field, &argument) in (FIRST_ARGUMENT..).zip(arguments) {
            self.write(builder, frame, field, argument);
        }
    }

    fn read_arguments(&self, builder: &mut Builder<'_>, frame: Value, types: &[Type]) -> Vec<Value> {
        (FIRST_ARGUMENT..).zip(types).map(|(field, &ty)| self.read(builder, frame, field, ty)).collect()
    }
}

/// The arguments through which some call passes a variable of its caller's. Clang passes large structures so, as
/// `byref`, although the variable ends with the call.
fn local_references(module: &Module, functions: &[GlobalId]) -> FxHashSet<usize> {
    let (declarations, mut indices) = (&module.declarations, FxHashSet::default());
    for body in functions.iter().map(|&function| &module.bodies[function]) {
        for call in body.all_insts().map(|inst| &body[inst]).filter(|call| is_must_tail(declarations, call)) {
            let arguments = call.arguments(declarations).iter().enumerate();
            indices.extend(arguments.filter(|entry| is_variable(declarations, body, *entry.1)).map(|entry| entry.0));
        }
    }
    indices
}

pub(super) fn build(module: &mut Module, functions: &[GlobalId], has_address: &EntitySet<GlobalId>) -> Result<()> {
    for &function in functions {
        check_types(module, function, functions[0])?;
    }
    let frame = Frame::new(module, functions);
    let numbers: FxHashMap<GlobalId, u32> = functions.iter().copied().zip(FIRST_STEP..).collect();
    let mut cycle = Cycle { frame, functions, steps: Vec::new(), numbers, pointer_call: None };
    for &function in functions {
        let step = cycle.add_step(module, function);
        cycle.steps.push(step);
    }
    let driver = add_function(&mut module.declarations, functions[0], "trampoline", &[]);
    module.bodies[driver] = cycle.driver(&module.declarations, driver, has_address);
    for &function in functions {
        module.bodies[function] = cycle.wrapper(&module.declarations, function, driver);
    }
    Ok(())
}

/// One frame must serve every call within the cycle.
fn check_types(module: &Module, function: GlobalId, model: GlobalId) -> Result<()> {
    let (declarations, body) = (&module.declarations, &module.bodies[function]);
    let is_alike = |ty| declarations.same_type(ty, declarations[model].value_type);
    let has_other_type =
        |call: &Instruction| matches!(callee_of(declarations, call), Some(Callee::Pointer(ty)) if !is_alike(ty));
    if !is_alike(declarations[function].value_type) || body.all_insts().any(|inst| has_other_type(&body[inst])) {
        let message = "the functions in a cycle of musttail calls must have one type";
        return Err(Diagnostic::new(declarations[function].position, message));
    }
    Ok(())
}

struct Cycle<'a> {
    frame: Frame,
    functions: &'a [GlobalId],
    /// The step of each function, in the same order.
    steps: Vec<GlobalId>,
    numbers: FxHashMap<GlobalId, u32>,
    /// How the cycle calls through a pointer, if it does.
    pointer_call: Option<CallInfo>,
}

impl Cycle<'_> {
    fn add_step(&mut self, module: &mut Module, function: GlobalId) -> GlobalId {
        let types = module.declarations.signature(function).parameters.iter().copied();
        let parameters: Vec<_> = types.zip(&self.frame.fields[FIRST_ARGUMENT..]).collect();
        let step = add_function(&mut module.declarations, function, "step", &parameters);
        // A subprogram describes the function that has its instructions.
        module.declarations.globals[step].metadata =
            std::mem::take(&mut module.declarations.globals[function].metadata);
        let (declarations, mut body) = (&module.declarations, std::mem::take(&mut module.bodies[function]));
        let frame = Value::argument(parameters.len());
        body.arguments.push(Argument { ty: declarations.pointer_type(address_space::PRIVATE), name: LocalName::NONE });
        let is_wanted = |_: &Body, call: &_| callee_of(declarations, call).is_some();
        let rewritten = rewrite(declarations, &mut body, is_wanted, |builder, inst| {
            let call = builder.body[inst].clone();
            let (Op::Call(site), Some(pointer)) = (call.op, call.callee()) else { return Ok(Outcome::Keep) };
            let info = CallInfo { tail: None, ..declarations.call_info(site).clone() };
            let next = match callee_of(declarations, &call) {
                Some(Callee::Function(callee))
                    if let Some(&number) = self.numbers.get(&callee)
                        && declarations.same_type(info.function_type, declarations[callee].value_type) =>
                {
                    number
                }
                Some(Callee::Pointer(_)) => {
                    self.frame.write(builder, frame, POINTER, pointer);
                    self.pointer_call = Some(CallInfo { bundles: Vec::new(), ..info });
                    THROUGH_POINTER
                }
                _ => {
                    builder.body[inst].op = Op::Call(declarations.call_site(&info));
                    return Ok(Outcome::Keep);
                }
            };
            self.frame.write_call(builder, frame, next, call.arguments(declarations));
            Ok(if call.ty == Type::VOID { Outcome::Remove } else { Outcome::Replace(builder.poison(call.ty)) })
        });
        rewritten.expect("replacing a call cannot fail");
        module.bodies[step] = body;
        step
    }

    fn driver(&self, module: &Declarations, driver: GlobalId, has_address: &EntitySet<GlobalId>) -> Body {
        let (mut body, frame) = (empty_body(module, driver), Value::argument(0));
        let parameters = &module.signature(self.functions[0]).parameters;
        let [entry, header, stepped, exit] = ["entry", "dispatch", "stepped", "exit"].map(|name| body.add_block(name));
        let mut builder = Builder { position: module[driver].position, ..Builder::new(module, &mut body, entry) };
        builder.br(header);

        let (mut cases, mut results) = (Vec::new(), Vec::new());
        for (number, &step) in (FIRST_STEP..).zip(&self.steps) {
            builder.block = builder.body.add_block("step");
            let mut arguments = self.frame.read_arguments(&mut builder, frame, parameters);
            arguments.push(frame);
            results.push((builder.block, call(&mut builder, module, step, &arguments)));
            cases.push((number, builder.block));
            builder.br(stepped);
        }
        if let Some(info) = &self.pointer_call {
            builder.block = builder.body.add_block("pointer");
            cases.push((THROUGH_POINTER, builder.block));
            let pointer = self.find_step(&mut builder, module, has_address, header);
            let mut operands = self.frame.read_arguments(&mut builder, frame, parameters);
            operands.push(pointer);
            let result = builder.emit(Op::Call(module.call_site(info)), module.signature(driver).result, &operands);
            results.push((builder.block, result));
            builder.br(stepped);
        }

        builder.block = header;
        let next = self.frame.read(&mut builder, frame, NEXT, Type::I32);
        let nothing = builder.i32(NOTHING);
        self.frame.write(&mut builder, frame, NEXT, nothing);
        let switch = builder.append(Op::Switch, Type::VOID, &[]);
        builder.body[switch].add_incoming(cases[0].1, next);
        for &(number, block) in &cases[1..] {
            let number = builder.i32(number);
            builder.body[switch].add_incoming(block, number);
        }

        builder.block = stepped;
        let ty = module.signature(driver).result;
        let result = (ty != Type::VOID).then(|| builder.phi(ty, &results).into());
        let next = self.frame.read(&mut builder, frame, NEXT, Type::I32);
        let is_done = builder.icmp_imm(IntPredicate::Eq, next, NOTHING.into());
        builder.cond_br(is_done, exit, header);
        builder.block = exit;
        builder.append(Op::Ret, Type::VOID, result.as_slice());
        body
    }

    /// Sends the lanes whose pointer is to a function of the cycle back to `header`, with its step's number.
    /// Leaves the builder in a block for the other lanes, and returns the pointer.
    fn find_step(
        &self,
        builder: &mut Builder<'_>,
        module: &Declarations,
        has_address: &EntitySet<GlobalId>,
        header: Block,
    ) -> Value {
        let frame = Value::argument(0);
        let pointer = self.frame.read(builder, frame, POINTER, self.frame.fields[POINTER].ty);
        let mut next = builder.i32(NOTHING);
        for &function in self.functions.iter().filter(|&&function| has_address.contains(function)) {
            let is_meant = builder.icmp(IntPredicate::Eq, pointer, module.address_of(function).into());
            next = builder.select(is_meant, builder.i32(self.numbers[&function]), next);
        }
        self.frame.write(builder, frame, NEXT, next);
        let is_other = builder.icmp_imm(IntPredicate::Eq, next, NOTHING.into());
        let other = builder.body.add_block("other");
        builder.cond_br(is_other, other, header);
        builder.block = other;
        pointer
    }

    fn wrapper(&self, module: &Declarations, function: GlobalId, driver: GlobalId) -> Body {
        let mut body = empty_body(module, function);
        let arguments: Vec<Value> = (0..body.arguments.len()).map(Value::argument).collect();
        let entry = body.add_block("entry");
        let mut builder = Builder { position: module[function].position, ..Builder::new(module, &mut body, entry) };
        let frame = self.frame.allocate(&mut builder);
        self.frame.write_call(&mut builder, frame, self.numbers[&function], &arguments);
        let result = call(&mut builder, module, driver, &[frame]);
        let result = (builder.type_of(result) != Type::VOID).then_some(result);
        builder.append(Op::Ret, Type::VOID, result.as_slice());
        body
    }
}

/// Defines an internal function like `model`, which takes these of its parameters and then the frame.
fn add_function(module: &mut Declarations, model: GlobalId, suffix: &str, parameters: &[(Type, &Field)]) -> GlobalId {
    let old = &module.function(model).attributes;
    let is_inherited = |attribute: &Attribute| {
        matches!(attribute.value, AttributeValue::String(_)) || INHERITED.contains(&module.text(attribute.name))
    };
    // Lanes from different calls run a step together, so `inreg` no longer holds.
    let attributes_of = |(_, field): &(Type, &Field)| {
        let copy = [
            (Symbol::BYVAL, AttributeValue::Type(field.ty)),
            (Symbol::ALIGN, AttributeValue::Int(field.align.bytes())),
        ];
        if field.is_copy {
            module.attribute_set(&copy.map(|(name, value)| Attribute { name, value }))
        } else {
            AttributeSet::EMPTY
        }
    };
    let inherited: Vec<Attribute> = module.attributes(old.function).iter().copied().filter(is_inherited).collect();
    let attributes = Attributes {
        function: module.attribute_set(&inherited),
        result: AttributeSet::EMPTY,
        parameters: parameters.iter().map(attributes_of).collect(),
    };
    let frame = module.pointer_type(address_space::PRIVATE);
    let parameters: Vec<Type> = parameters.iter().map(|parameter| parameter.0).chain([frame]).collect();
    let global = Global {
        name: module.symbol(&module.unused_name(&format!("{}.{suffix}", module.name(model)))),
        kind: GlobalKind::Function(Function { attributes, is_defined: true, ..Function::default() }),
        value_type: module.function_type(module.signature(model).result, &parameters, false),
        linkage: Linkage::Internal,
        dso_local: true,
        section: module[model].section,
        position: module[model].position,
        ..Global::default()
    };
    module.add_global(global).expect("the name is unused")
}

fn empty_body(module: &Declarations, function: GlobalId) -> Body {
    let mut body = Body::default();
    body.arguments
        .extend(module.signature(function).parameters.iter().map(|&ty| Argument { ty, name: LocalName::NONE }));
    body
}

fn call(builder: &mut Builder<'_>, module: &Declarations, callee: GlobalId, arguments: &[Value]) -> Value {
    let attributes = Attributes { function: AttributeSet::EMPTY, ..module.function(callee).attributes.clone() };
    let site =
        module.call_site(&CallInfo { function_type: module[callee].value_type, attributes, ..CallInfo::default() });
    let operands = [arguments, &[module.address_of(callee).into()]].concat();
    builder.emit(Op::Call(site), module.signature(callee).result, &operands)
}
