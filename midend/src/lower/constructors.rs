//! `amdgpu-lower-ctor-dtor`: lists the global constructors and destructors in sections, and adds the kernels that a
//! runtime launches to call them.
//!
//! The linker sorts the sections of all objects by priority, and marks where the lists start and end. So every object
//! has the same two kernels, which are weak, and which LLVM's objects have too.

use wavesmith_frontend::ir::{
    Access, Align, Attribute, AttributeValue, Attributes, Body, Builder, CallInfo, CallingConvention, CastOp, Constant,
    Declarations, Function, Global, GlobalId, GlobalKind, IntPredicate, Linkage, Module, Op, Type, Value, Variable,
    Visibility, address_space,
};
use wavesmith_frontend::{Diagnostic, Position, Result};

/// The priority of a function that names none. Its section has no number.
const DEFAULT_PRIORITY: u64 = 65535;
const POINTER_BYTES: i64 = 8;

struct List {
    global: &'static str,
    /// The word in the names of the list's sections, symbols and kernel.
    stem: &'static str,
    runs_backwards: bool,
}

const LISTS: [List; 2] = [
    List { global: "llvm.global_ctors", stem: "init", runs_backwards: false },
    List { global: "llvm.global_dtors", stem: "fini", runs_backwards: true },
];

pub(crate) fn run(module: &mut Module, adds_kernels: bool) -> Result<()> {
    for list in &LISTS {
        let declarations = &mut module.declarations;
        let Some(id) = declarations.find_global(list.global) else { continue };
        let position = declarations[id].position;
        let malformed = || Diagnostic::new(position, format!("'{}' must list priorities and functions", list.global));
        let entries = entries_of(declarations, id).ok_or_else(malformed)?;
        declarations.remove_global(id);
        for &(priority, function) in &entries {
            add_entry(declarations, list, priority, function, position);
        }
        if adds_kernels && !entries.is_empty() {
            add_kernel(module, list, position);
        }
    }
    Ok(())
}

/// The priority and the function of each entry, up to the first null one.
fn entries_of(module: &Declarations, list: GlobalId) -> Option<Vec<(u64, Constant)>> {
    let Some(array) = module[list].as_variable()?.initializer else { return Some(Vec::new()) };
    let mut entries = Vec::new();
    for index in 0..module.member_count(module[list].value_type) {
        let entry = module.constant_member(array, index)?;
        let function = module.constant_member(entry, 1)?;
        if module.is_zero(function.into()) || module.is_undefined(function.into()) {
            break;
        }
        let priority = module.int_value(module.constant_member(entry, 0)?.into())?;
        module.address_space(module.constant_data(function).ty)?;
        entries.push((priority.min(DEFAULT_PRIORITY), function));
    }
    Some(entries)
}

fn add_entry(module: &mut Declarations, list: &List, priority: u64, function: Constant, position: Position) {
    let suffix = if priority == DEFAULT_PRIORITY { String::new() } else { format!(".{priority}") };
    let entry = Global {
        name: module.symbol(&module.unused_name(&format!("{}.entry", list.stem))),
        kind: GlobalKind::Variable(Variable { initializer: Some(function), ..Variable::default() }),
        value_type: module.constant_data(function).ty,
        address_space: address_space::GLOBAL,
        linkage: Linkage::Private,
        section: Some(module.symbol(&format!(".{}_array{suffix}", list.stem))),
        position,
        ..Global::default()
    };
    module.add_global(entry).expect("the name is unused");
}

/// The address of the symbol that the linker puts at the `start` or the `end` of a list.
fn bound(module: &mut Declarations, list: &List, which: &str) -> Value {
    let name = format!("__{}_array_{which}", list.stem);
    let declaration = Global {
        name: module.symbol(&name),
        kind: GlobalKind::Variable(Variable { is_constant: true, ..Variable::default() }),
        value_type: module.array_type(Type::FLAT_POINTER, 0),
        address_space: address_space::GLOBAL,
        visibility: Visibility::Hidden,
        ..Global::default()
    };
    let id = module.find_global(&name).or_else(|| module.add_global(declaration)).expect("the name is used or not");
    module.address_of(id).into()
}

fn add_kernel(module: &mut Module, list: &List, position: Position) {
    let declarations = &mut module.declarations;
    let attribute = |name: &str, value| Attribute {
        name: declarations.symbol(name),
        value: AttributeValue::String(declarations.symbol(value)),
    };
    let attributes = [attribute("amdgpu-flat-work-group-size", "1,1"), attribute(&format!("device-{}", list.stem), "")];
    let function = Function {
        convention: CallingConvention::AMDGPU_KERNEL,
        attributes: Attributes { function: declarations.attribute_set(&attributes), ..Attributes::default() },
        is_defined: true,
        ..Function::default()
    };
    let kernel = Global {
        name: declarations.symbol(&format!("amdgcn.device.{}", list.stem)),
        kind: GlobalKind::Function(function),
        value_type: declarations.function_type(Type::VOID, &[]),
        linkage: Linkage::WeakOdr,
        visibility: Visibility::Protected,
        position,
        ..Global::default()
    };
    // IR that LLVM has lowered has the kernel already.
    let Some(kernel) = declarations.add_global(kernel) else { return };
    let bounds = ["start", "end"].map(|which| bound(declarations, list, which));
    module.bodies[kernel] = call_each(declarations, list, bounds);
}

/// A body that calls each function of a list, which has at least one.
fn call_each(module: &Declarations, list: &List, [start, end]: [Value; 2]) -> Body {
    let mut body = Body::default();
    let [entry, each, done] = ["entry", "each", "done"].map(|name| body.add_block(name));
    let mut builder = Builder::new(module, &mut body, entry);
    let [start, end] = [start, end].map(|bound| builder.cast(CastOp::AddrSpaceCast, bound, Type::GLOBAL_POINTER));
    let (first, last, step) =
        if list.runs_backwards { (end, start, -POINTER_BYTES) } else { (start, end, POINTER_BYTES) };
    builder.br(each);

    builder.block = each;
    let cursor = builder.phi(Type::GLOBAL_POINTER, &[(entry, first)]);
    let step = builder.int(Type::I64, step as u64);
    let next = builder.emit(Op::GetElementPtr(Type::I8), Type::GLOBAL_POINTER, &[cursor.into(), step]);
    builder.body[cursor].add_incoming(each, next);
    let slot = if list.runs_backwards { next } else { cursor.into() };
    let function = builder.load(Type::FLAT_POINTER, slot, Access::aligned(Align::of(POINTER_BYTES as u64)));
    let site =
        module.call_site(&CallInfo { function_type: module.function_type(Type::VOID, &[]), ..CallInfo::default() });
    builder.append(Op::Call(site), Type::VOID, &[function]);
    let is_last = builder.icmp(IntPredicate::Eq, next, last);
    builder.cond_br(is_last, done, each);

    builder.block = done;
    builder.append(Op::Ret, Type::VOID, &[]);
    body
}
