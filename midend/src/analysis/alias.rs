//! Alias analysis. Two locations are disjoint if any of these shows it: offsets and strides within one object, distinct
//! objects, address spaces, `noalias` arguments, scoped `noalias` metadata, or TBAA.
//!
//! An answer assumes that an SSA value has the same value at both accesses. That does not hold between different
//! iterations of a loop that defines the value.

use std::iter::successors;

use wavesmith_frontend::intrinsic::Intrinsic::*;
use wavesmith_frontend::intrinsic::Properties;
use wavesmith_frontend::ir::{
    Attachments, Body, Context, Declarations, GlobalId, Inst, Instruction, Metadata, Op, Symbol, Value, ValueKind,
    address_space,
};

use super::address::{Address, is_pointer_step, underlying_object};
use super::captures::uncaptured_allocas;
use super::effects::{Effects, is_volatile_transfer};
use super::inst_set::InstSet;
use super::synchronisation::CalleeSummaries;

/// Bounds the walk up a TBAA type tree, since metadata may have cycles.
const MAX_TYPE_DEPTH: usize = 32;
/// The most phis, `select`s and buffer descriptors that the search for a pointer's object looks through.
const MAX_ROOT_STEPS: usize = 3;
/// Offsets are compared in 32 bits, the narrowest index, so a larger access counts as one of unknown size.
const MAX_SIZE: u64 = 1 << 30;

/// A range of memory that an instruction accesses, like LLVM's `MemoryLocation`.
#[derive(Clone, Debug)]
pub(crate) struct Location {
    pub address: Address,
    /// The size in bytes, or `None` if the access may be anywhere in the object.
    pub size: Option<u64>,
    /// The [root](root_of) of the address's object.
    root: Value,
    space: u32,
    metadata: Attachments,
}

impl Location {
    pub fn without_metadata(&self) -> Location {
        Location { metadata: Attachments::NONE, ..self.clone() }
    }

    /// The location without its debug location, which must not sway a comparison of metadata.
    pub fn without_source_line(self, context: &Context) -> Location {
        Location { metadata: context.without_attachment(self.metadata, Symbol::DBG), ..self }
    }

    /// All of the location's object, whatever the metadata says.
    pub fn whole_object(&self) -> Location {
        Location { size: None, ..self.without_metadata() }
    }

    /// All of the location's object that an access with its metadata can reach.
    pub fn at_any_offset(&self) -> Location {
        Location { size: None, ..self.clone() }
    }

    /// Whether both locations are the same [at any offset](Location::at_any_offset).
    pub fn is_like(&self, other: &Location) -> bool {
        self.root == other.root && self.space == other.space && self.has_metadata_of(other)
    }

    /// Whether TBAA and scopes say the same of both locations.
    pub fn has_aliasing_metadata_of(&self, module: &Declarations, other: &Location) -> bool {
        let is_shared = |kind| module.attachment(self.metadata, kind) == module.attachment(other.metadata, kind);
        [Symbol::TBAA, Symbol::ALIAS_SCOPE, Symbol::NOALIAS].into_iter().all(is_shared)
    }

    /// Whether two locations in one object stay apart whatever their indices are, as different fields of an array's
    /// elements do.
    fn lies_between_elements_of(&self, other: &Location) -> bool {
        let (Some(size), Some(other_size)) = (self.size, other.size) else { return false };
        if self.address.object != other.address.object {
            return false;
        }
        // Only a power of two is still a period once addresses wrap.
        let strides =
            self.address.terms.iter().chain(&other.address.terms).fold(MAX_SIZE, |all, term| all | term.stride);
        let period = 1 << strides.trailing_zeros();
        let distance = other.address.offset.wrapping_sub(self.address.offset) as u64 % period;
        size <= distance && distance + other_size <= period
    }

    pub fn may_be_in_lds(&self) -> bool {
        !are_spaces_disjoint(self.space, address_space::LOCAL)
    }

    pub fn has_metadata_of(&self, other: &Location) -> bool {
        self.metadata == other.metadata
    }
}

/// The memory that an instruction may read, or write.
#[derive(Clone, Debug)]
pub(crate) enum Footprint {
    Nothing,
    At(Location),
    /// Any memory that another work-item can reach, which is all but private memory.
    Shared,
    /// Any global memory.
    Global,
    /// Any memory but the variables whose address the function keeps to itself.
    Escaped,
    /// Any memory at all.
    Everything,
}

pub(crate) struct AliasAnalysis<'a> {
    module: &'a Declarations,
    function: GlobalId,
    /// Whether scoped `noalias` metadata is used. It is not if some scope is declared outside the entry block, because
    /// such a scope may hold for only one iteration of a loop.
    trusts_scopes: bool,
    /// The `alloca`s that only pointers computed from them can reach.
    uncaptured: InstSet,
}

impl<'a> AliasAnalysis<'a> {
    pub fn new(module: &'a Declarations, function: GlobalId, body: &Body) -> Self {
        let mut later = body.layout[1..].iter().flat_map(|&block| &body[block].insts);
        AliasAnalysis {
            module,
            function,
            trusts_scopes: !later.any(|&inst| body[inst].intrinsic() == Some(NoaliasScopeDecl)),
            uncaptured: InstSet::default(),
        }
    }

    /// Also finds the `alloca`s whose address never escapes. The blocks must be in reverse postorder.
    pub fn with_captures(self, body: &Body) -> Self {
        AliasAnalysis { uncaptured: uncaptured_allocas(body), ..self }
    }

    /// For questions about the accesses of one block that have no declaration of a scope between them. Those belong to
    /// one instance of each scope, since a pass that copies an access drops its scopes or gives it new ones.
    pub fn between_scope_declarations(self) -> Self {
        AliasAnalysis { trusts_scopes: true, ..self }
    }

    fn is_uncaptured(&self, object: Value) -> bool {
        object.as_inst().is_some_and(|alloca| self.uncaptured.contains(alloca))
    }

    pub fn footprint_at(&self, body: &Body, instruction: &Instruction, pointer: Value, size: Option<u64>) -> Footprint {
        let module = self.module;
        let address = Address::of(module, body, pointer);
        let space_of = |pointer| module.address_space(module.scalar_type(body.value_type(module, pointer)));
        // A flat pointer that was cast from a specific address space still points into that space.
        let space = space_of(pointer).filter(|&space| space != address_space::FLAT).or(space_of(address.object));
        let size = size.filter(|&size| size <= MAX_SIZE);
        Footprint::At(Location {
            root: root_of(module, body, address.object),
            address,
            size,
            space: space.unwrap_or(address_space::FLAT),
            metadata: instruction.metadata,
        })
    }

    /// The location that covers all of an `alloca`.
    pub fn whole_object(&self, body: &Body, alloca: Inst) -> Location {
        let space = self.module.address_space(body[alloca].ty).unwrap_or(address_space::FLAT);
        Location {
            address: Address::of(self.module, body, alloca.into()),
            root: alloca.into(),
            size: None,
            space,
            metadata: Attachments::NONE,
        }
    }

    /// The memory that an instruction may read.
    pub fn reads(&self, body: &Body, instruction: &Instruction) -> Footprint {
        let module = self.module;
        let operands = &instruction.operands;
        let footprint_at = |index: usize, size| self.footprint_at(body, instruction, operands[index], size);
        match instruction.op {
            Op::Load(access) if access.is_simple() => footprint_at(0, Some(module.store_size(instruction.ty))),
            Op::Store(access) if access.is_simple() => Footprint::Nothing,
            Op::Intrinsic(MaskedLoad, _) => footprint_at(0, Some(module.store_size(instruction.ty))),
            Op::Intrinsic(Memcpy | MemcpyInline | Memmove, _) if !is_volatile_transfer(instruction) => {
                footprint_at(1, module.int_value(operands[2]))
            }
            Op::Intrinsic(Memset | MemsetInline, _) if !is_volatile_transfer(instruction) => Footprint::Nothing,
            Op::Intrinsic(MaskedStore | MaskedScatter | LifetimeStart | LifetimeEnd, _) => Footprint::Nothing,
            _ => self.conservative_footprint(body, instruction, Properties::READS_MEMORY),
        }
    }

    /// The memory that an instruction may write.
    pub fn writes(&self, body: &Body, instruction: &Instruction) -> Footprint {
        let module = self.module;
        let operands = &instruction.operands;
        let footprint_at = |index: usize, size| self.footprint_at(body, instruction, operands[index], size);
        let stored = || footprint_at(1, Some(module.store_size(body.value_type(module, operands[0]))));
        match instruction.op {
            Op::Load(access) if access.is_simple() => Footprint::Nothing,
            Op::Store(access) if access.is_simple() => stored(),
            Op::Intrinsic(MaskedStore, _) => stored(),
            Op::Intrinsic(Memcpy | MemcpyInline | Memmove | Memset | MemsetInline, _)
                if !is_volatile_transfer(instruction) =>
            {
                footprint_at(0, module.int_value(operands[2]))
            }
            Op::Intrinsic(LifetimeStart | LifetimeEnd, _) => footprint_at(operands.len() - 1, None),
            _ => self.conservative_footprint(body, instruction, Properties::WRITES_MEMORY),
        }
    }

    /// The footprint of an instruction that is not a plain access. `direction` is `READS_MEMORY` or `WRITES_MEMORY`.
    /// Atomic and volatile accesses, fences and barriers count as touching all the memory that they could synchronise.
    fn conservative_footprint(&self, body: &Body, instruction: &Instruction, direction: Properties) -> Footprint {
        let module = self.module;
        match instruction.op {
            Op::Intrinsic(Assume | NoaliasScopeDecl, _) => Footprint::Nothing,
            Op::Intrinsic(Stackrestore, _) | Op::VaArg => Footprint::Everything,
            Op::Intrinsic(Buffer(_) | Image(_), _) if is_plain_global_access(module, body, instruction) => {
                let is_this_way = instruction.intrinsic().is_some_and(|intrinsic| intrinsic.has(direction));
                if is_this_way { Footprint::Global } else { Footprint::Nothing }
            }
            Op::Intrinsic(intrinsic, _) if intrinsic.has(direction) => Footprint::Escaped,
            Op::Intrinsic(intrinsic, _) if intrinsic.has(Properties::SIDE_EFFECTS) => Footprint::Shared,
            Op::Intrinsic(Memset | MemsetInline, _) | Op::Fence(..) => Footprint::Shared,
            Op::Call(_) if !Effects::of(module, instruction).is_pure() => Footprint::Escaped,
            _ => match instruction.memory_access().map(|(pointer, _)| body.value_type(module, pointer)) {
                None => Footprint::Nothing,
                Some(ty) => match module.address_space(ty) {
                    Some(address_space::GLOBAL | address_space::LOCAL) => Footprint::Shared,
                    _ => Footprint::Escaped,
                },
            },
        }
    }

    /// Whether `footprint` may overlap `location`.
    pub fn may_touch(&self, body: &Body, footprint: &Footprint, location: &Location) -> bool {
        match footprint {
            Footprint::Nothing => false,
            Footprint::At(other) => self.may_alias(body, location, other),
            Footprint::Shared => location.space != address_space::PRIVATE,
            Footprint::Global => !are_spaces_disjoint(location.space, address_space::GLOBAL),
            Footprint::Escaped => !self.is_uncaptured(location.address.object),
            Footprint::Everything => true,
        }
    }

    /// Whether nothing ever writes the location.
    pub fn is_invariant(&self, location: &Location) -> bool {
        let module = self.module;
        let variable = module.as_global(location.address.object).and_then(|global| module[global].as_variable());
        let is_only_read = |index| {
            let attributes = module.function(self.function).attributes.parameter(index);
            module.has_attribute(attributes, Symbol::NOALIAS) && module.has_attribute(attributes, Symbol::READONLY)
        };
        matches!(location.space, address_space::CONSTANT | address_space::CONSTANT_32BIT)
            || variable.is_some_and(|variable| variable.is_constant)
            || module.attachment(location.metadata, Symbol::INVARIANT_LOAD).is_some()
            || location.root.as_argument().is_some_and(is_only_read)
    }

    fn may_alias(&self, body: &Body, first: &Location, second: &Location) -> bool {
        if let (Some(distance), Some(first_size), Some(second_size)) =
            (first.address.distance_to(&second.address), first.size, second.size)
        {
            // Addresses may wrap at 32 bits, so only the low 32 bits of the distance are trusted.
            let distance = i64::from(distance as i32);
            return -(second_size as i64) < distance && distance < first_size as i64;
        }
        if first.lies_between_elements_of(second) {
            return false;
        }
        let first_object = first.root;
        let second_object = second.root;
        let are_different_objects = || {
            self.are_objects_distinct(body, first_object, second_object)
                || self.are_objects_distinct(body, second_object, first_object)
                || self.are_types_disjoint(first.metadata, second.metadata)
        };
        let are_disjoint = are_spaces_disjoint(first.space, second.space)
            || (first_object != second_object && are_different_objects())
            || self.excludes_scopes(first.metadata, second.metadata)
            || self.excludes_scopes(second.metadata, first.metadata);
        !are_disjoint
    }

    /// Whether an object is an `alloca` or a `noalias` argument, which no other argument or variable can overlap.
    fn is_identified_local(&self, body: &Body, object: Value) -> bool {
        match object.kind() {
            ValueKind::Inst(inst) => matches!(body[inst].op, Op::Alloca(..)),
            ValueKind::Argument(index) => {
                let attributes = self.module.function(self.function).attributes.parameter(index);
                self.module.has_attribute(attributes, Symbol::NOALIAS)
            }
            ValueKind::Constant(_) => false,
        }
    }

    /// Whether two different underlying objects cannot overlap. The test is not symmetric, so callers try both orders.
    fn are_objects_distinct(&self, body: &Body, first: Value, second: Value) -> bool {
        let module = self.module;
        // Declared variables may share an address, as all dynamic LDS does.
        let is_variable = |object| {
            module.as_global(object).map(|global| &module[global]).is_some_and(|global| {
                global.as_variable().is_some() && global.is_definition() && module.alloc_size(global.value_type) > 0
            })
        };
        if self.is_uncaptured(first) {
            // The search for the other object may have stopped short of it.
            body.definition(second).is_none_or(|source| !is_pointer_step(source.op))
        } else if self.is_identified_local(body, first) {
            second.as_argument().is_some() || self.is_identified_local(body, second) || is_variable(second)
        } else {
            is_variable(first) && is_variable(second)
        }
    }

    /// Whether, in some domain, every `!alias.scope` of `scoped` is in the `!noalias` list of `other_access`.
    fn excludes_scopes(&self, scoped: Attachments, other_access: Attachments) -> bool {
        let module = self.module;
        let list = |of, kind| module.attachment(of, kind).map_or(&[][..], |node| module.metadata_operands(node));
        let scopes = if self.trusts_scopes { list(scoped, Symbol::ALIAS_SCOPE) } else { &[] };
        // A scope's second operand is its domain.
        let domain = |&scope: &Metadata| module.metadata_operands(scope).get(1).copied();
        scopes.iter().filter_map(domain).any(|chosen| {
            let excluded = list(other_access, Symbol::NOALIAS);
            scopes.iter().filter(|scope| domain(scope) == Some(chosen)).all(|scope| excluded.contains(scope))
        })
    }

    /// Whether TBAA separates two accesses: their types have one root, and neither is an ancestor of the other.
    fn are_types_disjoint(&self, first: Attachments, second: Attachments) -> bool {
        let module = self.module;
        let name_of = |node| module.metadata_operands(node).first().and_then(|&name| module.metadata_string(name));
        let accessed = |metadata| {
            let tag = module.attachment(metadata, Symbol::TBAA)?;
            // An old scalar tag is itself the type. A struct-path tag has the accessed type as its second operand.
            let ty = if name_of(tag).is_some() { tag } else { *module.metadata_operands(tag).get(1)? };
            name_of(ty).map(|_| ty)
        };
        let (Some(first), Some(second)) = (accessed(first), accessed(second)) else { return false };
        let ancestors =
            |ty| successors(Some(ty), |&ty| module.metadata_operands(ty).get(1).copied()).take(MAX_TYPE_DEPTH);
        ancestors(first).all(|ty| ty != second)
            && ancestors(second).all(|ty| ty != first)
            && ancestors(first).last() == ancestors(second).last()
    }
}

/// The object that a buffer descriptor is made for, that a loop steps a pointer through, or that both sides of a
/// `select` point into. Any other object stands for itself.
fn root_of(module: &Declarations, body: &Body, mut object: Value) -> Value {
    for _ in 0..MAX_ROOT_STEPS {
        let Some(definition) = body.definition(object) else { break };
        let object_of = |index: usize| underlying_object(module, body, definition.operands[index]);
        object = match definition.op {
            Op::Intrinsic(AmdgcnMakeBufferRsrc, _) => object_of(0),
            Op::Select if object_of(1) == object_of(2) => object_of(1),
            Op::Phi if definition.operands.len() == 2 => match [0, 1].map(object_of) {
                [start, stepped] | [stepped, start] if stepped == object => start,
                _ => break,
            },
            _ => break,
        };
    }
    object
}

/// Whether a buffer or image intrinsic is neither atomic nor volatile, and touches only global memory.
fn is_plain_global_access(module: &Declarations, body: &Body, access: &Instruction) -> bool {
    let is_lds =
        |&operand: &Value| module.address_space(body.value_type(module, operand)) == Some(address_space::LOCAL);
    !CalleeSummaries::default().of_instruction(module, body, access).depends_on_other_lanes()
        && !access.operands.iter().any(is_lds)
}

/// Whether two address spaces are different memories. The flat space, and any unknown one, may overlap all others.
fn are_spaces_disjoint(first: u32, second: u32) -> bool {
    use address_space::*;
    let memory = |space| match space {
        GLOBAL | CONSTANT | CONSTANT_32BIT | BUFFER_FAT_POINTER => Some(GLOBAL),
        REGION | LOCAL | PRIVATE => Some(space),
        _ => None,
    };
    memory(first).zip(memory(second)).is_some_and(|(first, second)| first != second)
}
