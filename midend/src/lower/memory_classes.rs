//! Says which object each load and store touches, so that machine code can reorder those that never meet.

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::ir::{Inst, Op, Symbol, Value, ValueKind, address_space};

use super::kernel_arguments::KernelArgumentLayout;
use crate::analysis::pointer_sources;
use crate::context::FunctionContext;

/// Any object at all.
const UNKNOWN: u8 = 0;
/// A variable, or what a plain argument points to. Each number above stands for one `alloca` or `noalias` argument.
const SHARED: u8 = 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MemoryClass {
    object: u8,
    /// Nothing writes it while the function runs.
    pub is_invariant: bool,
    /// Nothing has written it before this load.
    pub is_unclobbered: bool,
}

impl MemoryClass {
    pub fn is_apart_from(self, other: MemoryClass) -> bool {
        self.object != other.object && self.object != UNKNOWN && other.object != UNKNOWN
    }

    /// What is true of both.
    pub fn shared_with(self, other: MemoryClass) -> MemoryClass {
        MemoryClass {
            object: if self.object == other.object { self.object } else { UNKNOWN },
            is_invariant: self.is_invariant && other.is_invariant,
            is_unclobbered: self.is_unclobbered && other.is_unclobbered,
        }
    }
}

pub(crate) fn run(
    ctx: &FunctionContext<'_>,
    kernel_arguments: &KernelArgumentLayout,
) -> SecondaryMap<Inst, MemoryClass> {
    let (module, body) = (ctx.module, &*ctx.body);
    let attributes = &module.function(ctx.function).attributes;
    let mut objects = SHARED;
    let mut exclusive = |is_invariant| {
        objects = objects.saturating_add(1);
        MemoryClass { object: objects, is_invariant, is_unclobbered: false }
    };
    let mut class_of_argument = |index| {
        let has = |name| module.has_attribute(attributes.parameter(index), name);
        let shared = MemoryClass { object: SHARED, ..MemoryClass::default() };
        if has(Symbol::NOALIAS) { exclusive(has(Symbol::READONLY) || has(Symbol::READNONE)) } else { shared }
    };
    let arguments: Vec<MemoryClass> = (0..body.arguments.len()).map(&mut class_of_argument).collect();
    // `None` for what no object has been seen to reach.
    let mut pointers: SecondaryMap<Inst, Option<MemoryClass>> = SecondaryMap::new();
    for (argument, &class) in kernel_arguments.arguments.iter().zip(&arguments) {
        if let Some(inst) = argument.value.filter(|_| !argument.is_by_reference).and_then(Value::as_inst) {
            pointers[inst] = Some(class);
        }
    }
    let class_of = |pointers: &SecondaryMap<Inst, Option<MemoryClass>>, pointer: Value| match pointer.kind() {
        ValueKind::Inst(inst) => pointers[inst],
        ValueKind::Argument(index) => Some(arguments[index]),
        ValueKind::Constant(_) if module.is_undefined(pointer) => None,
        ValueKind::Constant(_) => Some(match module.as_global(pointer).and_then(|id| module[id].as_variable()) {
            Some(variable) => MemoryClass { object: SHARED, is_invariant: variable.is_constant, is_unclobbered: false },
            None => MemoryClass::default(),
        }),
    };
    let is_pointer = |&inst: &Inst| module.address_space(body[inst].ty).is_some();
    let derived: Vec<Inst> = body.all_insts().filter(is_pointer).filter(|&inst| pointers[inst].is_none()).collect();
    // The first round ignores back edges. If the second finds that they matter, the third trusts no phi.
    const LAST_ROUND: u32 = 2;
    for round in 0..=LAST_ROUND {
        let mut changed = false;
        for &inst in &derived {
            let sources = match body[inst].op {
                Op::Phi if round == LAST_ROUND => &[],
                Op::Alloca(..) => {
                    pointers[inst] = pointers[inst].or_else(|| Some(exclusive(false)));
                    continue;
                }
                _ => &body[inst].operands[pointer_sources(&body[inst])],
            };
            if sources.is_empty() {
                pointers[inst] = Some(MemoryClass::default());
                continue;
            }
            let class =
                sources.iter().filter_map(|&source| class_of(&pointers, source)).reduce(MemoryClass::shared_with);
            changed |= std::mem::replace(&mut pointers[inst], class) != class;
        }
        if !changed {
            break;
        }
    }
    let mut classes = SecondaryMap::new();
    for inst in body.all_insts() {
        let Some((pointer, _)) = body[inst].memory_access() else { continue };
        let mut class = class_of(&pointers, pointer).unwrap_or_default();
        let has = |kind| module.attachment(body[inst].metadata, kind).is_some();
        let space = module.address_space(body.value_type(module, pointer));
        class.is_invariant |= has(Symbol::INVARIANT_LOAD)
            || matches!(space, Some(address_space::CONSTANT | address_space::CONSTANT_32BIT));
        class.is_unclobbered = has(Symbol::NO_CLOBBER);
        classes[inst] = class;
    }
    classes
}
