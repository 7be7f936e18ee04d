//! `load-store-vectorizer`: merges a block's loads of neighbouring bytes or 16-bit values into one load of a vector,
//! and its stores likewise.
//!
//! Selection then knows that the values share registers, and need not take them apart and put them together again.
//! Accesses of a dword or more are merged later, as machine instructions.
//!
//! The optimiser runs it too, on functions that copy between `noalias` arguments, since inlining loses that attribute.

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::Result;
use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{
    Access, Align, Body, Builder, Declarations, GlobalId, Inst, Instruction, Op, Symbol, Type, Value, address_space,
};

use crate::Target;
use crate::analysis::{AliasAnalysis, Footprint, Location, known_alignment};
use crate::context::FunctionContext;
use crate::rewrite::Outcome;

/// The most groups that are gathered at once.
const MAX_OPEN_GROUPS: usize = 12;
/// The most accesses in one group.
const MAX_MEMBERS: usize = 256;
/// The most stores in one group, since each is compared with every later access.
const MAX_STORES: usize = 32;
/// The most writes into its own object that a load moves up past.
const MAX_PASSED_WRITES: usize = 24;
/// The sizes that one instruction can move, the widest first.
const SIZES: [u64; 5] = [16, 12, 8, 4, 2];

struct Member {
    inst: Inst,
    /// The index in the block.
    position: usize,
    location: Location,
    align: Align,
}

/// Loads, or stores, of one type at constant distances from each other. Any of them can move to any other's place.
struct Group {
    is_store: bool,
    element: Type,
    space: u32,
    members: Vec<Member>,
    /// The writes since the first load that may touch the loads' object.
    passed_writes: Vec<Footprint>,
}

/// Members that become one access.
struct Merge {
    /// The members in the order of their addresses.
    insts: Vec<Inst>,
    /// The index in `insts` of the first load or the last store, where the new access goes.
    anchor: usize,
    element: Type,
    align: Align,
}

pub(crate) fn run(ctx: &mut FunctionContext<'_>, target: &Target) -> Result<()> {
    raise_alignments(ctx.module, ctx.function, ctx.body);
    merge(ctx, |space, align, bytes| match space {
        address_space::LOCAL | address_space::REGION => align.bytes() >= bytes.next_power_of_two(),
        address_space::GLOBAL => target.unaligned_global_access || align.bytes() >= bytes.min(4),
        address_space::CONSTANT => align.bytes() >= bytes.min(4),
        address_space::PRIVATE => bytes <= align.bytes().min(4),
        _ => false,
    });
    Ok(())
}

/// Merges the accesses of a function that swaps or copies small values between `noalias` arguments. Their alignment may
/// turn out higher once the function is inlined. Returns whether it merged any.
pub(crate) fn run_before_inlining(ctx: &mut FunctionContext<'_>) -> bool {
    let (module, body) = (ctx.module, &*ctx.body);
    let is_noalias =
        |index| module.has_attribute(module.function(ctx.function).attributes.parameter(index), Symbol::NOALIAS);
    let copies_small_value = |inst: Inst| {
        let source = body[inst].operands.first().and_then(|&value| body.definition(value));
        matches!(body[inst].op, Op::Store(_)) && source.is_some_and(|load| small_access(module, body, load).is_some())
    };
    let is_wanted = !module[ctx.function].is_kernel()
        && (0..body.arguments.len()).any(is_noalias)
        && body.all_insts().any(copies_small_value);
    is_wanted && merge(ctx, |_, _, bytes| bytes <= 4)
}

/// Gives each access of less than dword alignment the alignment that its place in its object has.
fn raise_alignments(module: &Declarations, function: GlobalId, body: &mut Body) {
    let raised = |inst: Inst| {
        let (pointer, _) = body[inst].memory_access().filter(|(_, access)| access.align < Align::DWORD)?;
        Some((inst, known_alignment(module, function, body, pointer)?))
    };
    for (inst, align) in body.all_insts().filter_map(raised).collect::<Vec<_>>() {
        if let Op::Load(access) | Op::Store(access) = &mut body[inst].op {
            access.align = access.align.max(align);
        }
    }
}

/// `is_legal` takes an address space, an alignment and a size in bytes. Returns whether anything was merged.
fn merge(ctx: &mut FunctionContext<'_>, is_legal: impl Fn(u32, Align, u64) -> bool) -> bool {
    let (module, body) = (ctx.module, &*ctx.body);
    let mut aliases = None;
    let mut merges = Vec::new();
    for &block in &body.layout {
        let insts = &body[block].insts;
        if insts.iter().filter_map(|&inst| small_access(module, body, &body[inst])).nth(1).is_some() {
            let aliases = aliases
                .get_or_insert_with(|| AliasAnalysis::new(module, ctx.function, body).between_scope_declarations());
            for group in find_groups(module, aliases, body, insts) {
                split_group(module, &is_legal, group, &mut merges);
            }
        }
    }
    if merges.is_empty() {
        return false;
    }
    let mut merge_of: SecondaryMap<Inst, Option<(usize, usize)>> = SecondaryMap::new();
    for (number, merge) in merges.iter().enumerate() {
        for (index, &inst) in merge.insts.iter().enumerate() {
            merge_of[inst] = Some((number, index));
        }
    }
    let mut loaded: Vec<Option<Value>> = vec![None; merges.len()];
    ctx.edit(
        |instruction| matches!(instruction.op, Op::Load(_) | Op::Store(_)),
        |builder, inst| {
            let Some((number, index)) = merge_of[inst] else { return Outcome::Keep };
            if index == merges[number].anchor {
                loaded[number] = emit_merged(builder, &merges[number]);
            }
            loaded[number].map_or(Outcome::Remove, |vector| Outcome::Replace(builder.extract(vector, index as u32)))
        },
    );
    true
}

/// The type and the address space of a plain load or store of 8 or 16 bits.
fn small_access(module: &Declarations, body: &Body, instruction: &Instruction) -> Option<(Type, u32)> {
    let (ty, pointer) = match instruction.op {
        Op::Load(access) if access.is_simple() => (instruction.ty, instruction.operands[0]),
        Op::Store(access) if access.is_simple() => {
            (body.value_type(module, instruction.operands[0]), instruction.operands[1])
        }
        _ => return None,
    };
    if !matches!(ty, Type::I8 | Type::I16 | Type::HALF | Type::BFLOAT)
        || module.attachment(instruction.metadata, Symbol::NONTEMPORAL).is_some()
    {
        return None;
    }
    Some((ty, module.address_space(body.value_type(module, pointer))?))
}

fn find_groups(module: &Declarations, aliases: &AliasAnalysis<'_>, body: &Body, insts: &[Inst]) -> Vec<Group> {
    let mut open: Vec<Group> = Vec::new();
    let mut closed = Vec::new();
    for (position, &inst) in insts.iter().enumerate() {
        let instruction = &body[inst];
        if instruction.intrinsic() == Some(Intrinsic::NoaliasScopeDecl) {
            closed.append(&mut open);
        }
        let kind = small_access(module, body, instruction);
        if kind.is_none() && open.is_empty() {
            continue;
        }
        let (read, written) = (aliases.reads(body, instruction), aliases.writes(body, instruction));
        let is_disturbed = |group: &mut Group| {
            if !group.is_store {
                // A later member may be anywhere in the object, and would move up past this write.
                if aliases.may_touch(body, &written, &group.members[0].location.whole_object()) {
                    group.passed_writes.push(written.clone());
                }
                return group.passed_writes.len() > MAX_PASSED_WRITES;
            }
            let touches =
                |member: &Member| [&read, &written].iter().any(|one| aliases.may_touch(body, one, &member.location));
            group.members.iter().any(touches)
        };
        closed.extend(open.extract_if(.., is_disturbed));
        let is_store = matches!(instruction.op, Op::Store(_));
        let (Some((element, space)), Footprint::At(location)) = (kind, if is_store { written } else { read }) else {
            continue;
        };
        let align = instruction.memory_access().expect("the instruction is a load or a store").1.align;
        let has_room_for_it = |group: &&mut Group| {
            (group.is_store, group.element, group.space) == (is_store, element, space)
                && group.members[0].location.address.distance_to(&location.address).is_some()
                && !group.passed_writes.iter().any(|write| aliases.may_touch(body, write, &location))
                && group.members.len() < if is_store { MAX_STORES } else { MAX_MEMBERS }
        };
        match open.iter_mut().find(has_room_for_it) {
            Some(group) if is_store => {
                // The group's earlier stores may move down to this one, where a later load would then pass them too.
                let moved: Vec<Footprint> =
                    group.members.iter().map(|member| Footprint::At(member.location.clone())).collect();
                group.members.push(Member { inst, position, location, align });
                for loads in open.iter_mut().filter(|other| !other.is_store) {
                    let object = loads.members[0].location.whole_object();
                    loads
                        .passed_writes
                        .extend(moved.iter().filter(|store| aliases.may_touch(body, store, &object)).cloned());
                }
            }
            Some(group) => group.members.push(Member { inst, position, location, align }),
            None => {
                let members = vec![Member { inst, position, location, align }];
                open.push(Group { is_store, element, space, members, passed_writes: Vec::new() });
            }
        }
        if open.len() > MAX_OPEN_GROUPS {
            closed.push(open.remove(0));
        }
    }
    closed.extend(open);
    closed
}

/// Cuts a group into the longest runs of neighbours that one instruction can move.
fn split_group(
    module: &Declarations,
    is_legal: impl Fn(u32, Align, u64) -> bool,
    mut group: Group,
    merges: &mut Vec<Merge>,
) {
    let size = module.store_size(group.element);
    let offset_of = |member: &Member| member.location.address.offset;
    group.members.sort_by_key(offset_of);
    let best_aligned = group.members.iter().max_by_key(|member| member.align).expect("a group has a member");
    // Selection splits a misaligned load from scratch again, but its pieces then stand before the stores.
    let is_worth_gathering = group.space == address_space::PRIVATE && !group.passed_writes.is_empty();
    let is_legal = |space, align, bytes| is_legal(space, align, bytes) || is_worth_gathering && bytes <= 4;
    let mut rest = &group.members[..];
    while let [first, _, ..] = rest {
        let distance = offset_of(first).wrapping_sub(offset_of(best_aligned));
        let align = first.align.max(best_aligned.align.at_offset(distance as u64));
        let is_in_line = |&(index, member): &(usize, &Member)| {
            offset_of(member).wrapping_sub(offset_of(first)) == index as i64 * size as i64
        };
        let run = rest.iter().enumerate().take(SIZES[0] as usize).take_while(is_in_line).count() as u64;
        let count = SIZES
            .into_iter()
            .find(|&bytes| bytes > size && bytes <= run * size && is_legal(group.space, align, bytes))
            .map_or(1, |bytes| bytes / size);
        let (members, later) = rest.split_at(count as usize);
        rest = later;
        let by_position = members.iter().enumerate().map(|(index, member)| (member.position, index));
        let anchor = if group.is_store { by_position.max() } else { by_position.min() };
        if let Some((_, anchor)) = anchor.filter(|_| count > 1) {
            merges.push(Merge {
                insts: members.iter().map(|member| member.inst).collect(),
                anchor,
                element: group.element,
                align,
            });
        }
    }
}

/// Emits the access that replaces a merge's members. Returns the vector, if it is a load.
fn emit_merged(builder: &mut Builder<'_>, merge: &Merge) -> Option<Value> {
    let context = builder.context;
    let anchor = builder.body[merge.insts[merge.anchor]].clone();
    let (pointer, _) = anchor.memory_access().expect("a member is a load or a store");
    let back = (merge.anchor as u64 * context.store_size(merge.element)).wrapping_neg();
    let pointer = builder.offset_pointer(pointer, builder.int(Type::I32, back));
    let ty = context.vector_type(merge.element, merge.insts.len() as u32);
    let access = Access::aligned(merge.align);
    if matches!(anchor.op, Op::Store(_)) {
        let values: Vec<Value> = merge.insts.iter().map(|&store| builder.body[store].operands[0]).collect();
        let vector = builder.assemble(ty, &values);
        builder.store(vector, pointer, access);
        return None;
    }
    let load = builder.append(Op::Load(access), ty, &[pointer]);
    for kind in [Symbol::INVARIANT_LOAD, Symbol::NO_CLOBBER] {
        let is_shared = merge.insts.iter().all(|&inst| context.attachment(builder.body[inst].metadata, kind).is_some());
        if let Some(node) = context.attachment(anchor.metadata, kind).filter(|_| is_shared) {
            builder.body[load].metadata = context.with_attachment(builder.body[load].metadata, kind, node);
        }
    }
    Some(load.into())
}
