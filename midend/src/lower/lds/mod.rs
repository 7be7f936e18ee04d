//! `allocate-lds`: gives every LDS variable an address.
//!
//! Each kernel has a layout of its own, with only the variables that it reaches. Dynamic variables all start where the
//! static ones end. A called function uses a constant where its kernels agree on the address. Elsewhere it reads the
//! address from a table, by the kernel's number, which the calling convention passes.

mod kernel_layout;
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
use kernel_layout::KernelLayout;
pub(crate) use references::{LdsSymbol, is_lds};
use references::{ModuleReferences, Reachable};

/// The metadata that holds a kernel's number, as in LLVM.
const KERNEL_ID: &str = "llvm.amdgcn.lds.kernel.id";

/// What `llvm.amdgcn.lds.kernel.id` gives in a kernel and in all that it calls.
pub fn lds_kernel_id(module: &Declarations, kernel: GlobalId) -> Option<u32> {
    let node = module.attachment(module[kernel].metadata, module.symbol(KERNEL_ID))?;
    module.metadata_int(*module.metadata_operands(node).first()?)?.try_into().ok()
}

/// How a function finds the address of an LDS symbol.
#[derive(Clone, Copy, Debug)]
enum Address {
    /// The address is the same in every kernel that runs the function.
    Fixed(u32),
    /// The address is read from this constant array, which has an entry for each numbered kernel.
    Table(GlobalId),
}

/// The LDS addresses and sizes of a whole module.
#[derive(Clone, Debug, Default)]
pub struct LdsLayout {
    /// For each function, the address of each symbol that it names.
    addresses_by_function: FxHashMap<(GlobalId, LdsSymbol), Address>,
    sizes: SecondaryMap<GlobalId, u32>,
}

impl LdsLayout {
    /// The bytes of static LDS that a kernel needs, padded to where its dynamic LDS starts.
    pub fn size(&self, kernel: GlobalId) -> u32 {
        self.sizes[kernel]
    }

    /// The functions and kernels that depend on a layout.
    pub fn users(&self) -> BTreeSet<GlobalId> {
        self.addresses_by_function.keys().map(|&(function, _)| function).collect()
    }

    /// The address that a variable has whenever a function runs, for the functions that name it. They come in no order.
    pub fn fixed_addresses(&self) -> impl Iterator<Item = (GlobalId, GlobalId, u32)> {
        self.addresses_by_function.iter().filter_map(|(&(function, symbol), &address)| match (symbol, address) {
            (LdsSymbol::Variable(variable), Address::Fixed(address)) => Some((function, variable, address)),
            _ => None,
        })
    }

    /// Emits the address of a symbol as an `i32`. Returns `None` if LDS has not been allocated.
    pub(crate) fn address(
        &self,
        module: &Declarations,
        builder: &mut Builder<'_>,
        function: GlobalId,
        symbol: LdsSymbol,
    ) -> Option<Value> {
        Some(match *self.addresses_by_function.get(&(function, symbol))? {
            Address::Fixed(address) => builder.i32(address),
            Address::Table(table) => {
                let table = module.address_of(table).into();
                let id = builder.intrinsic(Intrinsic::AmdgcnLdsKernelId, Type::I32, &[]);
                let entry = builder.emit(Op::GetElementPtr(Type::I32), builder.type_of(table), &[table, id]);
                builder.load(Type::I32, entry, Access::aligned(Align::DWORD))
            }
        })
    }
}

pub(crate) fn run(module: &mut Module, target: &Target) -> Result<LdsLayout> {
    let Some(uses) = ModuleReferences::of(module)? else { return Ok(LdsLayout::default()) };
    let declarations = &mut module.declarations;
    let kernels: Vec<GlobalId> = uses.functions().filter(|&function| declarations[function].is_entry_point()).collect();
    let reachable: Vec<Reachable> = kernels.iter().map(|&kernel| uses.reachable_from(kernel)).collect();
    let mut kernel_counts: BTreeMap<LdsSymbol, usize> = BTreeMap::new();
    for &symbol in reachable.iter().flat_map(|reached| &reached.symbols) {
        *kernel_counts.entry(symbol).or_default() += 1;
    }
    let mut layout = LdsLayout::default();
    // For each symbol that a called function uses, its address in each kernel that reaches it through a call.
    let mut shared: BTreeMap<LdsSymbol, Vec<(GlobalId, u32)>> = BTreeMap::new();
    let mut is_called = SecondaryMap::<GlobalId, bool>::new();
    for (&kernel, reached) in kernels.iter().zip(&reachable) {
        let kernel_layout =
            KernelLayout::new(declarations, target, kernel, uses.symbols(kernel) | &reached.symbols, &kernel_counts)?;
        layout.add(kernel, uses.symbols(kernel), &kernel_layout);
        for &symbol in &reached.symbols {
            shared.entry(symbol).or_default().push((kernel, kernel_layout.address(symbol)));
        }
        for &callee in &reached.callees {
            is_called[callee] = true;
        }
    }
    let callee_addresses = shared_addresses(declarations, &kernels, &shared)?;
    for function in uses.functions().filter(|&function| !declarations[function].is_entry_point()) {
        let symbols = uses.symbols(function);
        if is_called[function] {
            layout
                .addresses_by_function
                .extend(symbols.iter().map(|&symbol| ((function, symbol), callee_addresses[&symbol])));
        } else {
            // No kernel here runs this function, so it is laid out as if it were one.
            let own_layout = KernelLayout::new(declarations, target, function, symbols.clone(), &kernel_counts)?;
            layout.add(function, symbols, &own_layout);
        }
    }
    Ok(layout)
}

impl LdsLayout {
    /// Records the size of `kernel_layout` as the function's, and its addresses for the `symbols` that the function
    /// names.
    fn add(&mut self, function: GlobalId, symbols: &BTreeSet<LdsSymbol>, kernel_layout: &KernelLayout) {
        self.addresses_by_function
            .extend(symbols.iter().map(|&symbol| ((function, symbol), Address::Fixed(kernel_layout.address(symbol)))));
        self.sizes[function] = kernel_layout.address(LdsSymbol::End);
    }
}

/// Decides how called functions find each symbol. Where the kernels disagree, this makes a table and numbers the
/// kernels in it.
fn shared_addresses(
    module: &mut Declarations,
    kernels: &[GlobalId],
    shared: &BTreeMap<LdsSymbol, Vec<(GlobalId, u32)>>,
) -> Result<BTreeMap<LdsSymbol, Address>> {
    let all_agree = |addresses: &[(GlobalId, u32)]| addresses.iter().all(|&(_, address)| address == addresses[0].1);
    let table_kernels = shared.values().filter(|addresses| !all_agree(addresses)).flatten();
    let table_kernels: BTreeSet<GlobalId> = table_kernels.map(|&(kernel, _)| kernel).collect();
    if let Some(&numbered) =
        kernels.iter().find(|&&kernel| !table_kernels.is_empty() && lds_kernel_id(module, kernel).is_some())
    {
        let what = format!("'!{KERNEL_ID}' in a module whose LDS variables still need addresses");
        return Err(Diagnostic::unsupported(module[numbered].position, what));
    }
    let mut ids: SecondaryMap<GlobalId, usize> = SecondaryMap::new();
    for (id, &kernel) in table_kernels.iter().enumerate() {
        ids[kernel] = id;
        let number = module.metadata(MetadataData::Constant(module.int(Type::I32, id as u64)));
        let node = module.metadata(MetadataData::Tuple { distinct: false, operands: [number].into() });
        module.globals[kernel].metadata =
            module.with_attachment(module[kernel].metadata, module.symbol(KERNEL_ID), node);
    }
    let mut result = BTreeMap::new();
    for (&symbol, addresses) in shared {
        if all_agree(addresses) {
            result.insert(symbol, Address::Fixed(addresses[0].1));
            continue;
        }
        let mut entries = vec![0; table_kernels.len()];
        for &(kernel, address) in addresses {
            entries[ids[kernel]] = address;
        }
        result.insert(symbol, Address::Table(add_table(module, symbol, &entries)));
    }
    Ok(result)
}

/// Adds a constant array with the address of `symbol` in each numbered kernel.
fn add_table(module: &mut Declarations, symbol: LdsSymbol, entries: &[u32]) -> GlobalId {
    let stem = match symbol {
        LdsSymbol::Variable(variable) => format!("lds.addresses.{}", module.name(variable)),
        LdsSymbol::End => "lds.sizes".to_owned(),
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
