//! `find-arrays`: says which LDS variable or `alloca` each access must lie in, so that the emulator can report an
//! overrun from one into the next. It changes nothing.
//!
//! An array flows forward from its address through address arithmetic, selects and phis. An access gets one only if its
//! pointer can come from nowhere else, since a false alarm is worse than a miss.

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl, packed_option::PackedOption};
use rustc_hash::FxHashMap;
use wavesmith_frontend::ir::{Align, Body, Declarations, GlobalId, Inst, Op, Value, address_space};

use super::constants::LdsAddress;
use crate::analysis::{pointer_sources, variable_size};
use crate::context::FunctionContext;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ArrayId(u32);
entity_impl!(ArrayId);

#[derive(Clone, Copy, Debug)]
pub enum ArrayStart {
    Lds(u32),
    /// Selection will give this `alloca` its place in the frame.
    Alloca(Inst),
}

/// A variable in LDS or in scratch whose size is known.
#[derive(Clone, Debug)]
pub struct Array {
    /// The name in the source, or nothing if the IR has lost it.
    pub name: String,
    pub start: ArrayStart,
    pub size: u32,
}

#[derive(Default)]
pub struct Arrays {
    pub all: PrimaryMap<ArrayId, Array>,
    of_access: SecondaryMap<Inst, PackedOption<ArrayId>>,
}

impl Arrays {
    /// The array that a load, a store or an atomic must lie in.
    pub fn of_access(&self, access: Inst) -> Option<ArrayId> {
        self.of_access[access].expand()
    }
}

/// What a pointer is derived from. The variants are a lattice, in which a pointer only moves to a later one.
#[derive(Clone, Copy, Default, PartialEq)]
enum Origin {
    #[default]
    NoneYet,
    Array(ArrayId),
    Unknown,
}

impl Origin {
    fn join(self, other: Origin) -> Origin {
        match (self, other) {
            (Origin::NoneYet, origin) | (origin, Origin::NoneYet) => origin,
            _ if self == other => self,
            _ => Origin::Unknown,
        }
    }
}

/// The name that an LDS variable has in the source. Clang calls one `kernel.name` in OpenCL C, and in C++ it mangles
/// the function's name, an `E`, and the variable's own with its length.
fn source_name(symbol: &str) -> &str {
    let Some(mangled) = symbol.strip_prefix("_Z") else {
        let mut parts = symbol.rsplit('.');
        return parts.find(|part| part.parse::<u32>().is_err()).unwrap_or(symbol);
    };
    let own_name = |(index, _): (usize, &str)| {
        let rest = &mangled[index + 1..];
        let (length, rest) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
        let (name, rest) = rest.split_at_checked(length.parse().ok()?)?;
        // A number may follow, which tells variables of one name apart.
        let is_last = rest.is_empty() || rest.strip_prefix('_')?.parse::<u32>().is_ok();
        is_last.then_some(name)
    };
    mangled.match_indices(['E', 'L']).find_map(own_name).unwrap_or(symbol)
}

/// The size of a variable, unless it has none or too large a one.
fn known_size(module: &Declarations, body: &Body, variable: Value) -> Option<u32> {
    u32::try_from(variable_size(module, body, variable)?).ok().filter(|&size| size > 0)
}

/// The `alloca`s from `first_lowered` on are the compiler's own, and may hold several variables.
pub(crate) fn run(ctx: &FunctionContext<'_>, lds_addresses: &[LdsAddress], first_lowered: Inst) -> Arrays {
    let (module, body) = (ctx.module, &*ctx.body);
    let mut arrays = Arrays::default();
    let mut origins: SecondaryMap<Inst, Origin> = SecondaryMap::new();
    let mut of_variable: FxHashMap<GlobalId, ArrayId> = FxHashMap::default();
    for &LdsAddress { inst, variable, address } in lds_addresses {
        // A declaration stands for dynamic LDS, whatever size it states.
        if module[variable].is_definition()
            && let Some(size) = known_size(module, body, module.address_of(variable).into())
        {
            origins[inst] = Origin::Array(*of_variable.entry(variable).or_insert_with(|| {
                let name = source_name(module.name(variable)).to_owned();
                arrays.all.push(Array { name, start: ArrayStart::Lds(address), size })
            }));
        }
    }
    for &inst in body[body.entry()].insts.iter().filter(|&&inst| inst < first_lowered) {
        if let Some(size) = known_size(module, body, inst.into()) {
            let name = body.name(body[inst].name).split('.').next().unwrap_or_default().to_owned();
            origins[inst] = Origin::Array(arrays.all.push(Array { name, start: ArrayStart::Alloca(inst), size }));
        }
    }
    if arrays.all.is_empty() {
        return arrays;
    }

    propagate(module, body, &mut origins);
    for inst in body.all_insts() {
        let Some((pointer, access)) = body[inst].memory_access() else { continue };
        let Some(Origin::Array(id)) = pointer.as_inst().map(|pointer| origins[pointer]) else { continue };
        // An atomic on a byte or a short has become one on the dword around it.
        if access.ordering.is_none() || is_whole_dwords(&arrays.all[id]) {
            arrays.of_access[inst] = id.into();
        }
    }
    arrays
}

fn is_whole_dwords(array: &Array) -> bool {
    let is_aligned = |bytes: u32| u64::from(bytes).is_multiple_of(Align::DWORD.bytes());
    matches!(array.start, ArrayStart::Lds(address) if is_aligned(address) && is_aligned(array.size))
}

/// Finds the origin of every pointer to LDS or scratch, given those of the arrays' own addresses.
fn propagate(module: &Declarations, body: &Body, origins: &mut SecondaryMap<Inst, Origin>) {
    let is_followed = |value: Value| {
        let space = module.address_space(body.value_type(module, value));
        matches!(space, Some(address_space::LOCAL | address_space::PRIVATE))
    };
    // Each pointer is paired with each one that is derived from it.
    let mut edges: Vec<(Inst, Inst)> = Vec::new();
    let mut worklist = Vec::new();
    for inst in body.all_insts().filter(|&inst| is_followed(inst.into())) {
        let sources = &body[inst].operands[pointer_sources(&body[inst])];
        if sources.is_empty() && origins[inst] == Origin::NoneYet {
            origins[inst] = Origin::Unknown;
        }
        for &source in sources {
            match source.as_inst() {
                Some(source) if is_followed(source.into()) => edges.push((source, inst)),
                None if body[inst].op == Op::Phi && module.is_undefined(source) => {}
                _ => origins[inst] = Origin::Unknown,
            }
        }
        if origins[inst] != Origin::NoneYet {
            worklist.push(inst);
        }
    }
    edges.sort_unstable();
    while let Some(source) = worklist.pop() {
        let later = &edges[edges.partition_point(|edge| edge.0 < source)..];
        for &(_, derived) in later.iter().take_while(|edge| edge.0 == source) {
            let origin = origins[derived].join(origins[source]);
            if std::mem::replace(&mut origins[derived], origin) != origin {
                worklist.push(derived);
            }
        }
    }
}

#[test]
fn a_variable_gets_its_name_in_the_source() {
    for symbol in ["tile", "kernel.tile", "kernel.tile.2", "_ZZ6kernelE4tile", "_ZZ1kILi4EEvPfE4tile_0", "_ZL4tile"] {
        assert_eq!(source_name(symbol), "tile", "{symbol}");
    }
    assert_eq!(source_name("_ZN5space4tileE"), "_ZN5space4tileE");
}
