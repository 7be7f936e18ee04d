//! The sine and the cosine of one value become one `sincos`, which reduces the angle once.

use rustc_hash::{FxHashMap, FxHashSet};
use wavesmith_frontend::Result;
use wavesmith_frontend::ir::{
    Access, Block, Body, Builder, CastOp, Cfg, DominatorTree, Flags, GlobalId, Inst, Instruction, Op, Replacements,
    Type, Value, address_space,
};

use super::builtin::{Callee, Library};
use super::folder::Folder;
use super::mangling::Layer;
use crate::rewrite::{Outcome, rewrite};

/// The calls that share an angle, in the order of the layout.
#[derive(Default)]
struct Group {
    sines: Vec<Inst>,
    cosines: Vec<Inst>,
}

impl Group {
    fn calls(&self) -> impl Iterator<Item = Inst> {
        self.sines.iter().chain(&self.cosines).copied()
    }
}

pub(super) fn merge(library: &mut Library<'_>, function: GlobalId, body: &mut Body) -> Result<()> {
    let groups = find_groups(library, function, body);
    if groups.is_empty() {
        return Ok(());
    }
    let cfg = Cfg::new(body);
    let dominators = DominatorTree::new(&cfg);
    let places: FxHashMap<Inst, usize> = body.all_insts().zip(0..).collect();
    let mut anchors: FxHashMap<Inst, Vec<&Group>> = FxHashMap::default();
    for group in groups.iter().filter(|group| group.calls().all(|call| cfg.is_reachable(body[call].parent))) {
        let home = group
            .calls()
            .map(|call| body[call].parent)
            .reduce(|first, second| common_dominator(&dominators, first, second));
        let first_there = group.calls().filter(|&call| Some(body[call].parent) == home).min_by_key(|call| places[call]);
        let anchor = first_there.or(home.map(|home| body.terminator(home)));
        anchor.into_iter().for_each(|anchor| anchors.entry(anchor).or_default().push(group));
    }
    let (mut replacements, mut slots) = (Replacements::default(), Vec::new());
    let homes: FxHashSet<Block> = anchors.keys().map(|&anchor| body[anchor].parent).collect();
    rewrite(
        library.module,
        body,
        |_, instruction| homes.contains(&instruction.parent),
        |builder, inst| {
            for group in anchors.remove(&inst).unwrap_or_default() {
                if let Some((slot, sine, cosine)) = emit(builder, library, function, group) {
                    group.sines.iter().for_each(|&call| replacements.insert(call, sine));
                    group.cosines.iter().for_each(|&call| replacements.insert(call, cosine));
                    slots.push(slot);
                }
            }
            Ok(Outcome::Keep)
        },
    )?;
    let entry = body.entry();
    body[entry].insts.splice(..0, slots);
    replacements.apply(body);
    Ok(())
}

fn common_dominator(dominators: &DominatorTree, first: Block, second: Block) -> Block {
    let mut chain = std::iter::successors(Some(first), |&block| dominators.immediate_dominator(block));
    chain.find(|&block| dominators.dominates(block, second)).expect("the entry dominates all that is reachable")
}

fn find_groups(library: &mut Library<'_>, function: GlobalId, body: &mut Body) -> Vec<Group> {
    let (mut groups, mut by_angle) = (Vec::<Group>::new(), FxHashMap::default());
    let calls: Vec<Inst> = body.all_insts().filter(|&inst| body[inst].callee().is_some()).collect();
    let mut builder = Builder::new(library.module, body, Block::from_u32(0));
    for call in calls {
        let Some(folder) = Folder::new(&mut builder, library, function, call) else { continue };
        let (name @ ("sin" | "cos"), &[angle]) = (folder.builtin.name.as_str(), &folder.arguments()[..]) else {
            continue;
        };
        if folder.builtin.prefix.is_empty() && !folder.is_strict() {
            let index = *by_angle.entry(angle).or_insert(groups.len());
            groups.resize_with(groups.len().max(index + 1), Group::default);
            if name == "sin" { &mut groups[index].sines } else { &mut groups[index].cosines }.push(call);
        }
    }
    groups.retain(|group| !group.sines.is_empty() && !group.cosines.is_empty());
    groups
}

/// The `sincos` that writes to private memory, else one that takes a generic pointer, with that pointer's type.
fn find_sincos(folder: &mut Folder<'_, '_, '_>) -> Option<(Callee, Type)> {
    [Some(address_space::PRIVATE), None, Some(address_space::FLAT)].into_iter().find_map(|space| {
        let qualifier = space.map(|space| Layer::Qualified(Some(space), String::new()));
        let pointer = [Layer::Pointer].into_iter().chain(qualifier).chain(folder.builtin.parameters[0].clone());
        let sincos = folder.builtin.unary("", "sincos").with_parameter(pointer.collect());
        let pointer_type = folder.context.pointer_type(space.unwrap_or(address_space::FLAT));
        Some((folder.find(&sincos, &[folder.call.ty, pointer_type])?, pointer_type))
    })
}

/// Gives the cosine's `alloca`, which is in no block yet, the sine and the cosine.
fn emit(
    builder: &mut Builder<'_>,
    library: &mut Library<'_>,
    function: GlobalId,
    group: &Group,
) -> Option<(Inst, Value, Value)> {
    let flags = group.calls().fold(Flags::FAST, |flags, call| flags.intersection(builder.body[call].flags));
    let mut folder = Folder::new(builder, library, function, group.sines[0])?;
    let ((sincos, pointer_type), ty) = (find_sincos(&mut folder)?, folder.call.ty);
    let align = folder.context.align_of(ty);
    let alloca = Instruction::new(Op::Alloca(ty, align), Type::PRIVATE_POINTER, &[folder.builder.i32(1)]);
    let parent = folder.builder.body.entry();
    let slot = folder.builder.body.insts.push(Instruction { parent, ..alloca });
    folder.named(slot.into(), "__sincos_");
    let pointer = folder.builder.cast(CastOp::AddrSpaceCast, slot.into(), pointer_type);
    folder.flags = flags;
    let sine = folder.call(sincos, &[folder.arguments()[0], pointer], "");
    Some((slot, sine, builder.load(ty, slot.into(), Access::aligned(align))))
}
