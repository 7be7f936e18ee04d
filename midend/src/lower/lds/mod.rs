//! `allocate-lds`: gives every LDS variable an address.
//!
//! Each kernel has a layout of its own, with only the variables that it reaches. Dynamic variables all start where the
//! static ones end. A called function uses a constant where its kernels agree on the address. Elsewhere it reads the
//! address from a table, by the kernel's number, which the calling convention passes.

mod frame;
mod references;

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{
    Access, Align, Builder, Declarations, Global, GlobalId, GlobalKind, Linkage, MetadataData, Module, Op, Type, Value,
    Variable, address_space,
};
use wavesmith_frontend::{Diagnostic, Result};

use crate::target::Target;
use frame::Frame;
pub(crate) use references::{Item, is_lds};
use references::{Reach, Uses};

/// The metadata that holds a kernel's number, as in LLVM.
const KERNEL_ID: &str = "llvm.amdgcn.lds.kernel.id";

/// What `llvm.amdgcn.lds.kernel.id` gives in a kernel and in all that it calls.
pub fn lds_kernel_id(module: &Declarations, kernel: GlobalId) -> Option<u32> {
    let node = module.attachment(module[kernel].metadata, module.symbol(KERNEL_ID))?;
    module.metadata_int(*module.metadata_operands(node).first()?)?.try_into().ok()
}

#[derive(Clone, Copy, Debug)]
enum Place {
    Fixed(u32),
    /// A constant array with the address in each numbered kernel.
    Table(GlobalId),
}

#[derive(Clone, Debug, Default)]
pub struct LdsLayout {
    /// For each function, the place of each item that it names.
    places: FxHashMap<(GlobalId, Item), Place>,
    sizes: SecondaryMap<GlobalId, u32>,
}

impl LdsLayout {
    /// The bytes of static LDS that a kernel needs, padded to where its dynamic LDS starts.
    pub fn size(&self, kernel: GlobalId) -> u32 {
        self.sizes[kernel]
    }

    /// The functions and kernels that depend on a layout.
    pub fn users(&self) -> BTreeSet<GlobalId> {
        self.places.keys().map(|&(function, _)| function).collect()
    }

    /// Computes an item's address, as an `i32`. `None` if there has been no allocation.
    pub(crate) fn address(
        &self,
        module: &Declarations,
        builder: &mut Builder<'_>,
        function: GlobalId,
        item: Item,
    ) -> Option<Value> {
        Some(match *self.places.get(&(function, item))? {
            Place::Fixed(address) => builder.i32(address),
            Place::Table(table) => {
                let (table, id) =
                    (module.address_of(table).into(), builder.intrinsic(Intrinsic::AmdgcnLdsKernelId, Type::I32, &[]));
                let entry = builder.emit(Op::GetElementPtr(Type::I32), builder.type_of(table), &[table, id]);
                builder.load(Type::I32, entry, Access::aligned(Align::DWORD))
            }
        })
    }
}

pub(crate) fn run(module: &mut Module, target: &Target) -> Result<LdsLayout> {
    let Some(uses) = Uses::of(module)? else { return Ok(LdsLayout::default()) };
    let declarations = &mut module.declarations;
    let kernels: Vec<GlobalId> = uses.functions().filter(|&function| declarations[function].is_kernel()).collect();
    let reaches: Vec<Reach> = kernels.iter().map(|&kernel| uses.reach_of(kernel)).collect();
    let mut sharers: BTreeMap<Item, usize> = BTreeMap::new();
    for &item in reaches.iter().flat_map(|reach| &reach.through_calls) {
        *sharers.entry(item).or_default() += 1;
    }
    let mut layout = LdsLayout::default();
    // The address of each item that some called function uses, in each kernel that reaches it so.
    let mut shared: BTreeMap<Item, Vec<(GlobalId, u32)>> = BTreeMap::new();
    let mut is_called = SecondaryMap::<GlobalId, bool>::new();
    for (&kernel, reach) in kernels.iter().zip(&reaches) {
        let frame = Frame::new(declarations, target, kernel, uses.items(kernel) | &reach.through_calls, &sharers)?;
        layout.add(kernel, uses.items(kernel), &frame);
        for &item in &reach.through_calls {
            shared.entry(item).or_default().push((kernel, frame.address(item)));
        }
        for &callee in &reach.callees {
            is_called[callee] = true;
        }
    }
    let places = shared_places(declarations, &kernels, &shared)?;
    for function in uses.functions().filter(|&function| !declarations[function].is_kernel()) {
        let items = uses.items(function);
        if is_called[function] {
            layout.places.extend(items.iter().map(|&item| ((function, item), places[&item])));
        } else {
            // No kernel here runs this function, so it is laid out as if it were one.
            layout.add(function, items, &Frame::new(declarations, target, function, items.clone(), &sharers)?);
        }
    }
    Ok(layout)
}

impl LdsLayout {
    fn add(&mut self, function: GlobalId, items: &BTreeSet<Item>, frame: &Frame) {
        self.places.extend(items.iter().map(|&item| ((function, item), Place::Fixed(frame.address(item)))));
        self.sizes[function] = frame.address(Item::End);
    }
}

/// Makes the tables that are needed, and numbers the kernels that they list.
fn shared_places(
    module: &mut Declarations,
    kernels: &[GlobalId],
    shared: &BTreeMap<Item, Vec<(GlobalId, u32)>>,
) -> Result<BTreeMap<Item, Place>> {
    let is_agreed = |addresses: &[(GlobalId, u32)]| addresses.iter().all(|entry| entry.1 == addresses[0].1);
    let listed = shared.values().filter(|addresses| !is_agreed(addresses)).flatten();
    let listed: BTreeSet<GlobalId> = listed.map(|entry| entry.0).collect();
    if let Some(&numbered) =
        kernels.iter().find(|&&kernel| !listed.is_empty() && lds_kernel_id(module, kernel).is_some())
    {
        let what = format!("'!{KERNEL_ID}' in a module whose LDS variables still need addresses");
        return Err(Diagnostic::unsupported(module[numbered].position, what));
    }
    let mut ids: SecondaryMap<GlobalId, usize> = SecondaryMap::new();
    for (id, &kernel) in listed.iter().enumerate() {
        ids[kernel] = id;
        let number = module.metadata(MetadataData::Constant(module.int(Type::I32, id as u64)));
        let node = module.metadata(MetadataData::Tuple { distinct: false, operands: [number].into() });
        module.globals[kernel].metadata =
            module.with_attachment(module[kernel].metadata, module.symbol(KERNEL_ID), node);
    }
    let mut places = BTreeMap::new();
    for (&item, addresses) in shared {
        if is_agreed(addresses) {
            places.insert(item, Place::Fixed(addresses[0].1));
            continue;
        }
        let mut entries = vec![0; listed.len()];
        for &(kernel, address) in addresses {
            entries[ids[kernel]] = address;
        }
        places.insert(item, Place::Table(add_table(module, item, &entries)));
    }
    Ok(places)
}

fn add_table(module: &mut Declarations, item: Item, entries: &[u32]) -> GlobalId {
    let stem = match item {
        Item::Variable(variable) => format!("lds.addresses.{}", module.name(variable)),
        Item::End => "lds.sizes".to_owned(),
    };
    let ty = module.array_type(Type::I32, entries.len() as u64);
    let initializer = module.aggregate(ty, entries.iter().map(|&entry| module.int(Type::I32, entry.into())).collect());
    let global = Global {
        name: module.symbol(&module.unused_name(&stem)),
        kind: GlobalKind::Variable(Variable {
            initializer: Some(initializer),
            is_constant: true,
            ..Variable::default()
        }),
        value_type: ty,
        address_space: address_space::CONSTANT,
        linkage: Linkage::Internal,
        dso_local: true,
        ..Global::default()
    };
    module.add_global(global).expect("the name is unused")
}
