//! `classify-memory`: says which object each load and store touches, so that the machine scheduler can reorder
//! accesses that cannot alias.
//!
//! Each `alloca` and each `noalias` argument is a class of its own. Classes flow forward through address arithmetic,
//! buffer descriptors, selects and phis, and a pointer that may come from two classes has an unknown one.

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{Body, Declarations, Inst, Instruction, Op, Symbol, Value, ValueKind, address_space};

use super::buffer_offsets::find_non_negative;
use super::far_accesses::{Place, find_places};
use super::kernel_arguments::KernelArgumentLayout;
use crate::analysis::pointer_sources;
use crate::context::FunctionContext;

/// The object number of a pointer that may point anywhere.
const UNKNOWN: u8 = 0;
/// The object number that all global variables and plain pointer arguments share.
/// Each higher number stands for one `alloca` or `noalias` argument.
const SHARED: u8 = 1;

/// What is known of the memory that an access touches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MemoryClass {
    /// The number of the object that is accessed, or 0 if it may be any.
    pub object: u8,
    /// Nothing writes the memory while the function runs.
    pub is_invariant: bool,
    /// Nothing has written the memory before this load.
    pub is_unclobbered: bool,
    /// The offset in a buffer is not negative, or the module does not mind what happens if it is.
    pub is_not_below_buffer: bool,
    pub place: Place,
    /// For a load into LDS, the bit of its group, if it has one. For any other access, the bits of the groups whose
    /// data it cannot touch.
    pub lds_groups: u8,
}

impl MemoryClass {
    /// Whether the two accesses cannot alias.
    pub fn is_apart_from(self, other: MemoryClass) -> bool {
        let are_other_objects = self.object != other.object && self.object != UNKNOWN && other.object != UNKNOWN;
        are_other_objects || self.place.is_apart_from(other.place)
    }

    /// The class of an access that may be either of two.
    pub fn shared_with(self, other: MemoryClass) -> MemoryClass {
        MemoryClass {
            object: if self.object == other.object { self.object } else { UNKNOWN },
            is_invariant: self.is_invariant && other.is_invariant,
            is_unclobbered: self.is_unclobbered && other.is_unclobbered,
            is_not_below_buffer: self.is_not_below_buffer && other.is_not_below_buffer,
            place: if self.place == other.place { self.place } else { Place::default() },
            lds_groups: self.lds_groups & other.lds_groups,
        }
    }
}

/// Whether a sweep derives a phi's class from its inputs.
#[derive(Clone, Copy, PartialEq)]
enum Phis {
    Followed,
    Unknown,
}

struct Classifier<'a> {
    module: &'a Declarations,
    body: &'a Body,
    arguments: Vec<MemoryClass>,
    /// The class of each pointer, or `None` while no object is known to reach it.
    pointers: SecondaryMap<Inst, Option<MemoryClass>>,
    /// The highest object number given out so far.
    last_object: u8,
}

impl Classifier<'_> {
    /// A class for a distinct object. Once the numbers run out, the remaining objects share the last one.
    fn new_object(&mut self) -> MemoryClass {
        self.last_object = self.last_object.saturating_add(1);
        MemoryClass { object: self.last_object, ..MemoryClass::default() }
    }

    fn class_of(&self, pointer: Value) -> Option<MemoryClass> {
        let module = self.module;
        match pointer.kind() {
            ValueKind::Inst(inst) => self.pointers[inst],
            ValueKind::Argument(index) => Some(self.arguments[index]),
            ValueKind::Constant(_) if module.is_undefined(pointer) => None,
            ValueKind::Constant(_) => Some(match module.as_global(pointer).and_then(|id| module[id].as_variable()) {
                Some(variable) => {
                    MemoryClass { object: SHARED, is_invariant: variable.is_constant, ..MemoryClass::default() }
                }
                None => MemoryClass::default(),
            }),
        }
    }

    /// Classifies `pointers` in order. Returns whether the class of a derived pointer has changed.
    fn sweep(&mut self, pointers: &[Inst], phis: Phis) -> bool {
        let mut is_changed = false;
        for &inst in pointers {
            let instruction = &self.body[inst];
            let sources = &instruction.operands[pointer_sources(instruction)];
            if matches!(instruction.op, Op::Alloca(..)) {
                if self.pointers[inst].is_none() {
                    self.pointers[inst] = Some(self.new_object());
                }
            } else if sources.is_empty() || (instruction.op == Op::Phi && phis == Phis::Unknown) {
                self.pointers[inst] = Some(MemoryClass::default());
            } else {
                let class = sources.iter().filter_map(|&source| self.class_of(source)).reduce(MemoryClass::shared_with);
                is_changed |= self.pointers[inst] != class;
                self.pointers[inst] = class;
            }
        }
        is_changed
    }
}

/// The pointer of a load or a store, or the descriptor of a buffer intrinsic if that is a pointer.
fn accessed_pointer(module: &Declarations, body: &Body, instruction: &Instruction) -> Option<Value> {
    if !matches!(instruction.intrinsic(), Some(Intrinsic::Buffer(buffer)) if buffer.pointer_resource) {
        return Some(instruction.memory_access()?.0);
    }
    let is_descriptor =
        |&value: &Value| module.address_space(body.value_type(module, value)) == Some(address_space::BUFFER_RESOURCE);
    // The data of a store comes first, and may be a descriptor too.
    instruction.operands.iter().copied().rfind(is_descriptor)
}

pub(crate) fn run(
    ctx: &FunctionContext<'_>,
    kernel_arguments: &KernelArgumentLayout,
    lds_groups: &SecondaryMap<Inst, u8>,
) -> SecondaryMap<Inst, MemoryClass> {
    let (module, body) = (ctx.module, &*ctx.body);
    let mut classifier =
        Classifier { module, body, arguments: Vec::new(), pointers: SecondaryMap::new(), last_object: SHARED };
    let attributes = &module.function(ctx.function).attributes;
    for index in 0..body.arguments.len() {
        let has = |name| module.has_attribute(attributes.parameter(index), name);
        let class = if has(Symbol::NOALIAS) {
            MemoryClass { is_invariant: has(Symbol::READONLY) || has(Symbol::READNONE), ..classifier.new_object() }
        } else {
            MemoryClass { object: SHARED, ..MemoryClass::default() }
        };
        classifier.arguments.push(class);
    }
    // A kernel's arguments have become loads by now.
    for (argument, &class) in kernel_arguments.arguments.iter().zip(&classifier.arguments) {
        if let Some(load) = argument.value.filter(|_| !argument.is_by_reference).and_then(Value::as_inst) {
            classifier.pointers[load] = Some(class);
        }
    }
    let is_unclassified_pointer =
        |&inst: &Inst| module.address_space(body[inst].ty).is_some() && classifier.pointers[inst].is_none();
    let pointers: Vec<Inst> = body.all_insts().filter(is_unclassified_pointer).collect();
    // The first sweep has not seen the inputs from back edges. If the second finds that they matter, the third gives up
    // on all phis rather than iterate to a fixed point.
    for phis in [Phis::Followed, Phis::Followed, Phis::Unknown] {
        if !classifier.sweep(&pointers, phis) {
            break;
        }
    }
    let mut classes = SecondaryMap::<Inst, MemoryClass>::new();
    for inst in body.all_insts() {
        let Some(pointer) = accessed_pointer(module, body, &body[inst]) else { continue };
        let mut class = classifier.class_of(pointer).unwrap_or_default();
        let has = |kind| module.attachment(body[inst].metadata, kind).is_some();
        let space = module.address_space(body.value_type(module, pointer));
        class.is_invariant |= has(Symbol::INVARIANT_LOAD)
            || matches!(space, Some(address_space::CONSTANT | address_space::CONSTANT_32BIT));
        class.is_unclobbered = has(Symbol::NO_CLOBBER);
        classes[inst] = class;
    }
    find_non_negative(ctx, |inst| classes[inst].is_not_below_buffer = true);
    find_places(module, body, |inst, place| classes[inst].place = place);
    for (inst, &groups) in lds_groups.iter() {
        classes[inst].lds_groups = groups;
    }
    classes
}
