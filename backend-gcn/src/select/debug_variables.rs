//! Finds the place of each source variable, once the whole function has been selected. It emits nothing.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use wavesmith_frontend::ir::{Block, CastOp, DebugExpression, DebugRecord, Op, RecordKind, Type, Value, address_space};
use wavesmith_isa::dwarf::AddressSpace;
use wavesmith_midend::analysis::LoopNest;

use super::Selector;
use crate::builder::Part;
use crate::mir::debug::{Dword, MemoryPlace, Place, Variable};

/// The most pieces of one variable. Its location is written out again wherever one of them moves.
const MAX_PIECES: usize = 64;

type Pieces = Vec<(Range<u64>, Place)>;

impl Selector<'_> {
    pub(super) fn locate_variables(&mut self) -> Vec<Variable> {
        let module = self.module;
        let mut variables: Vec<Variable> = Vec::new();
        let mut indices = FxHashMap::default();
        let loops = if self.body.debug_records.is_empty() { None } else { LoopNest::new(self.body) };
        for record in &self.body.debug_records {
            let Some(scope) = record.scope(module) else { continue };
            let index = *indices.entry((record.variable, scope)).or_insert_with(|| {
                // A variable of unknown size, such as an array of variable length, can still have an address.
                let size = module.debug_variable_size(record.variable).unwrap_or(u64::MAX);
                variables.push(Variable { node: record.variable, scope, size, pieces: Vec::new() });
                variables.len() - 1
            });
            let mut pieces = self.pieces_of(record, variables[index].size).unwrap_or_default();
            if let Some((loops, inst)) = loops.as_ref().zip(record.operand.and_then(Value::as_inst)) {
                let block = self.body[inst].parent;
                pieces.retain(|(_, place)| {
                    !place.dwords().iter().any(|&dword| self.is_from_earlier_loop(loops, dword, block))
                });
            }
            variables[index].pieces.extend(pieces);
        }
        for variable in &mut variables {
            variable.pieces.sort_by_key(|(bytes, _)| bytes.start);
            variable.pieces.truncate(MAX_PIECES);
            if variable.pieces.array_windows().any(|[(one, _), (next, _)]| one.end > next.start) {
                variable.pieces.clear();
            }
        }
        variables
    }

    /// Whether a value of `block` only renames what a loop before it has computed. The register would be found just in
    /// that loop, where it has other values.
    fn is_from_earlier_loop(&self, loops: &LoopNest, dword: Dword, block: Block) -> bool {
        let Dword::Unit { unit, .. } = dword else { return false };
        let blocks_begun = self.first_units.partition_point(|&first| first <= unit);
        let defining_loop =
            self.body.layout[..blocks_begun].last().and_then(|&defining| loops.innermost_loop(defining));
        defining_loop.is_some_and(|id| !loops.contains(id, block))
    }

    fn pieces_of(&mut self, record: &DebugRecord, variable_size: u64) -> Option<Pieces> {
        let operand = record.operand.filter(|&operand| self.module.same_type(self.type_of(operand), record.ty))?;
        let expression = self.module.debug_expression(record.expression)?;
        let bytes = expression.fragment.clone().unwrap_or(0..variable_size);
        match record.kind {
            _ if bytes.end > variable_size => None,
            RecordKind::Value => self.value_pieces(operand, bytes),
            RecordKind::Address => Some(vec![(bytes, Place::Memory(self.memory_place(operand, &expression)?.into()))]),
        }
    }

    /// The pieces of a scalar or a vector that lies in `bytes` of a variable.
    fn value_pieces(&mut self, value: Value, bytes: Range<u64>) -> Option<Pieces> {
        let ty = self.type_of(value);
        let bits = if self.module.is_aggregate(ty) { 0 } else { self.module.bit_size(self.module.scalar_type(ty)) };
        let element_bytes = if ty == Type::I1 { 1 } else { Some(bits / 8).filter(|&n| n > 0 && bits % 8 == 0)? };
        let parts_per_element = element_bytes.div_ceil(4);
        let piece = |(index, part): (u64, Part)| {
            let element = bytes.start + index / parts_per_element * element_bytes;
            let start = element + index % parts_per_element * 4;
            let end = (start + 4).min(element + element_bytes).min(bytes.end);
            Some((start..end, Place::Value(dword_of(part, end.checked_sub(start).filter(|&count| count > 0)?)?)))
        };
        Some((0..).zip(self.known_parts(value)?).filter_map(piece).collect())
    }

    fn known_parts(&mut self, value: Value) -> Option<SmallVec<[Part; 8]>> {
        // The parts of any other constant would take code.
        let is_free = value.as_constant().is_none_or(|constant| self.module.is_plain_constant(constant));
        is_free.then(|| self.parts_of(value).ok())?
    }

    fn memory_place(&mut self, mut pointer: Value, expression: &DebugExpression) -> Option<MemoryPlace> {
        if let Some(cast) = self.body.definition(pointer).filter(|cast| cast.op == Op::Cast(CastOp::AddrSpaceCast)) {
            pointer = cast.operands[0];
        }
        let space = self.dwarf_space(self.type_of(pointer))?;
        let (parts, offset) = match pointer.as_inst().and_then(|inst| self.addresses[inst]) {
            Some(address) if address.lane_offset.is_some() => return None,
            Some(address) if address.is_in_frame => {
                (SmallVec::new(), i64::from(address.base[0].constant()?) + address.offset)
            }
            Some(address) => (address.base[..usize::from(space.pointer_bytes() / 4)].into(), address.offset),
            None => (self.known_parts(pointer).filter(|parts| !parts.is_empty())?, 0),
        };
        let base = parts.into_iter().map(|part| dword_of(part, 4)).collect::<Option<_>>()?;
        let mut steps: SmallVec<_> = smallvec![(space, offset.checked_add_unsigned(expression.offset)?)];
        // An `alloca` gives the type of the pointer in it. Languages without address spaces store only flat ones.
        let mut stored = match self.body.definition(pointer).map(|definition| definition.op) {
            Some(Op::Alloca(ty, _)) => self.dwarf_space(ty),
            _ => None,
        };
        for &offset in &expression.indirections {
            steps.push((stored.take().unwrap_or(AddressSpace::Generic), offset.try_into().ok()?));
        }
        Some(MemoryPlace { base, steps })
    }

    fn dwarf_space(&self, pointer: Type) -> Option<AddressSpace> {
        Some(match self.module.address_space(pointer)? {
            address_space::FLAT => AddressSpace::Generic,
            address_space::GLOBAL | address_space::CONSTANT => AddressSpace::Global,
            address_space::REGION => AddressSpace::Region,
            address_space::LOCAL => AddressSpace::Local,
            address_space::PRIVATE => AddressSpace::PrivateLane,
            _ => return None,
        })
    }
}

/// Where the low `bytes` of a part are, if DWARF can name that.
fn dword_of(part: Part, bytes: u64) -> Option<Dword> {
    match part {
        Part::Const(bits) => Some(Dword::Constant(bits)),
        // The zeros that a pending shift brings in are in no register.
        Part::Bits { unit, shift, .. } if shift % 8 == 0 && u64::from(shift / 8) + bytes <= 4 => {
            Some(Dword::Unit { unit, byte: shift / 8 })
        }
        _ => None,
    }
}
