//! Merges a block's vector loads, and its stores, that share a base: neighbours into wide ones, then LDS pairs.
//!
//! A merged load stands where its first member did, and a merged store where its last did.

use smallvec::SmallVec;
use wavesmith_isa::Opcode::{self, *};
use wavesmith_isa::{Features, Target};

use crate::mir::{Bank, BlockId, Footprint, Function, Inst, Op, Operand, Reg, Registers};
use crate::transfer::{self, Direction, Encoding, Transfer};

/// Members lie within this many accesses of each other, and this many instructions.
const ACCESS_REACH: usize = 32;
const INSTRUCTION_REACH: usize = 192;

/// By direction, then for 4 and for 8 bytes: with offsets that count elements, and 64 elements.
const PAIRS: [[[Opcode; 2]; 2]; 2] = [
    [[DsRead2B32, DsRead2st64B32], [DsRead2B64, DsRead2st64B64]],
    [[DsWrite2B32, DsWrite2st64B32], [DsWrite2B64, DsWrite2st64B64]],
];

#[derive(Clone, Copy)]
struct Access {
    footprint: Footprint,
    index: usize,
    /// Where it now happens.
    position: usize,
    /// Counts the fixed instructions before it.
    region: u32,
    is_merged: bool,
}

/// Indices into the accesses, in the order of their data.
type Members = SmallVec<[usize; 4]>;

#[derive(Clone, Copy)]
enum Round {
    Neighbours,
    Pairs,
}

pub fn merge_accesses(function: &mut Function) {
    let mut accesses = Vec::new();
    for id in function.blocks.keys() {
        for round in [Round::Neighbours, Round::Pairs] {
            merge_block(function, id, round, &mut accesses);
            if accesses.iter().filter(|access| is_local(access)).count() < 2 {
                break;
            }
        }
    }
}

fn is_local(access: &Access) -> bool {
    access.footprint.transfer.is_some_and(|transfer| transfer.encoding == Encoding::Local)
}

fn merge_block(function: &mut Function, id: BlockId, round: Round, accesses: &mut Vec<Access>) {
    let (insts, mut region) = (&function.blocks[id].insts, 0);
    accesses.clear();
    for (index, inst) in insts.iter().enumerate() {
        if inst.is_fixed() {
            region += 1;
        } else if let Some(footprint) = Footprint::of(inst) {
            accesses.push(Access { footprint, index, position: index, region, is_merged: false });
        }
    }
    let mut merger = Merger {
        target: function.target,
        registers: &mut function.registers,
        insts,
        accesses,
        added: Vec::new(),
        moved_base: None,
    };
    (0..merger.accesses.len()).for_each(|first| merger.merge_from(first, round));
    let mut added = merger.added;
    if added.is_empty() {
        return;
    }
    added.sort_by_key(|&(index, _)| index);
    let mut output = Vec::with_capacity(insts.len() + added.len());
    let mut added = added.into_iter().peekable();
    let mut merged = accesses.iter().filter(|access| access.is_merged).peekable();
    for (index, &inst) in insts.iter().enumerate() {
        output.extend(std::iter::from_fn(|| added.next_if(|&(at, _)| at == index)).map(|(_, inst)| inst));
        if merged.next_if(|access| access.index == index).is_none() {
            output.push(inst);
        }
    }
    function.blocks[id].insts = output;
}

struct Merger<'a> {
    target: Target,
    registers: &'a mut Registers,
    insts: &'a [Inst],
    accesses: &'a mut [Access],
    /// Each with the index of the instruction in whose place it goes.
    added: Vec<(usize, Inst)>,
    /// The latest base that was advanced to bring offsets into range: the access that did so, by how much, and the sum.
    moved_base: Option<(usize, i32, Reg)>,
}

impl Merger<'_> {
    fn merge_from(&mut self, first: usize, round: Round) {
        let own = self.accesses[first];
        let Some(transfer) = own.footprint.transfer.filter(|&transfer| !own.is_merged && self.suits(transfer)) else {
            return;
        };
        let is_alike = |&other: &usize| {
            let other = &self.accesses[other];
            !other.is_merged
                && other.region == own.region
                && other.index - own.index <= INSTRUCTION_REACH
                && other.footprint.writes == own.footprint.writes
                && other.footprint.has_base_of(&own.footprint)
                && other.footprint.transfer.is_some_and(|theirs| theirs.bytes.min(4) == transfer.bytes.min(4))
        };
        let alike: SmallVec<[usize; 8]> = (first..self.accesses.len()).take(ACCESS_REACH).filter(is_alike).collect();
        match round {
            _ if alike.len() < 2 => {}
            Round::Neighbours => self.merge_neighbours(&alike, transfer),
            Round::Pairs if is_local(&own) => self.merge_pair(&alike, transfer),
            Round::Pairs => {}
        }
    }

    /// A buffer checks its range for each access as a whole, and may be swizzled.
    fn suits(&self, transfer: Transfer) -> bool {
        (transfer.bytes >= 4
            || transfer.direction == Direction::Load
            || transfer.bytes == 2 && VPermB32.exists_on(&self.target))
            && match transfer.encoding {
                Encoding::Buffer => false,
                Encoding::Flat => {
                    self.target.has(Features::FLAT_SEGMENTS) && !transfer::needs_aligned_lds(&self.target)
                }
                _ => true,
            }
    }

    fn alignment(&self, access: usize) -> i32 {
        self.insts[self.accesses[access].index].memory.align.bytes().min(16) as i32
    }

    fn merge_neighbours(&mut self, alike: &[usize], transfer: Transfer) {
        let footprint = |access: usize| &self.accesses[access].footprint;
        let following =
            |&last: &usize| alike.iter().copied().find(|&next| footprint(next).offset == footprint(last).end());
        let preceding =
            |&next: &usize| alike.iter().copied().find(|&last| footprint(next).offset == footprint(last).end());
        // Runs start at multiples of four dwords from the lowest neighbour, so that none is left over in between.
        let before: SmallVec<[usize; 8]> = std::iter::successors(Some(alike[0]), preceding).collect();
        let lowest = footprint(before[before.len() - 1]).offset;
        let mut starts: Members = before.into_iter().take(16 / usize::from(transfer.bytes.min(4))).collect();
        starts.sort_by_key(|&start| (footprint(start).offset - lowest) % 16);
        for bytes in [16, 12, 8, 4] {
            for &start in &starts {
                let end = footprint(start).offset + bytes;
                let run = std::iter::successors(Some(start), following);
                let members: Members = run.take_while(|&member| footprint(member).end() <= end).collect();
                let needed = match transfer.encoding {
                    // Even if the hardware must split it, that is no slower than so many narrow accesses.
                    Encoding::Local
                        if transfer.bytes < 4
                            && self.target.has(Features::UNALIGNED_LDS_ACCESS)
                            && !transfer::needs_aligned_lds(&self.target) =>
                    {
                        1
                    }
                    Encoding::Local => (bytes as u32).next_power_of_two() as i32,
                    Encoding::Global if self.target.has(Features::UNALIGNED_GLOBAL_ACCESS) => 1,
                    _ => 4,
                };
                let opcode = transfer.encoding.opcode(transfer.direction, bytes as u64);
                if let Some(opcode) = opcode.filter(|opcode| opcode.exists_on(&self.target))
                    && members.len() > 1
                    && members.contains(&alike[0])
                    && footprint(members[members.len() - 1]).end() == end
                    && self.alignment(start) >= needed
                    && self.can_gather(&members)
                {
                    let wide = self.insts[self.accesses[start].index];
                    return self.replace(&members, Inst { op: Op::Real(opcode), ..wide }, transfer);
                }
            }
        }
    }

    fn merge_pair(&mut self, alike: &[usize], transfer: Transfer) {
        let size = i32::from(transfer.bytes);
        let suits = |access: usize| {
            let footprint = &self.accesses[access].footprint;
            footprint.end() - footprint.offset == size && footprint.offset % size == 0 && self.alignment(access) >= size
        };
        if !matches!(size, 4 | 8) || !suits(alike[0]) {
            return;
        }
        let offset = |access: usize| self.accesses[access].footprint.offset;
        let own = offset(alike[0]);
        // An addition pays for itself where it serves two pairs.
        let near = || alike.iter().map(|&access| offset(access)).filter(|other| (other - own).abs() < 128 * size);
        let moved = self.moved_base.filter(|&(earlier, ..)| {
            let [earlier, own] = [earlier, alike[0]].map(|access| &self.accesses[access]);
            earlier.region == own.region && earlier.footprint.has_base_of(&own.footprint) && !own.footprint.writes
        });
        let new_start = near().min().filter(|_| near().count() >= 4 && VAddU32.exists_on(&self.target));
        let starts = [
            Some(0),
            moved.map(|(_, start, _)| start),
            new_start.filter(|_| !self.accesses[alike[0]].footprint.writes),
        ];
        for start in starts.into_iter().flatten() {
            for &other in alike[1..].iter().filter(|&&other| suits(other) && offset(other) != own) {
                let members: Members =
                    if own < offset(other) { [alike[0], other] } else { [other, alike[0]] }[..].into();
                let offsets = [offset(members[0]) - start, offset(members[1]) - start];
                let fits = |&unit: &i32| {
                    offsets.iter().all(|offset| offset % unit == 0 && (0..256).contains(&(offset / unit)))
                };
                let Some(unit) = [size, 64 * size].into_iter().find(fits).filter(|_| self.can_gather(&members)) else {
                    continue;
                };
                let opcode = PAIRS[transfer.direction as usize][usize::from(size == 8)][usize::from(unit > size)];
                let mut pair = Inst { op: Op::Real(opcode), ..self.insts[self.accesses[alike[0]].index] };
                (pair.modifiers.offset, pair.modifiers.offset1) = (offsets[0] / unit, (offsets[1] / unit) as u8);
                if start != 0 {
                    let known = moved.filter(|&(_, earlier, _)| earlier == start).map(|(.., base)| base);
                    pair.uses[0] = known.unwrap_or_else(|| self.advance_base(alike[0], start)).into();
                }
                return self.replace(&members, pair, transfer);
            }
        }
    }

    fn advance_base(&mut self, access: usize, bytes: i32) -> Reg {
        let (index, base) = (self.accesses[access].index, self.registers.create(Bank::Vector, 1));
        self.added
            .push((index, Inst::new(VAddU32, &[base.into()], &[Operand::integer(bytes), self.insts[index].uses[0]])));
        self.moved_base = Some((access, bytes, base));
        base
    }

    fn destination(&self, members: &[usize]) -> usize {
        let indices = members.iter().map(|&member| self.accesses[member].index);
        if self.accesses[members[0]].footprint.writes { indices.max() } else { indices.min() }.unwrap_or(0)
    }

    /// Whether each member can pass the accesses between it and the merged instruction.
    fn can_gather(&self, members: &[usize]) -> bool {
        let destination = self.destination(members);
        members.iter().all(|&member| {
            let own = &self.accesses[member];
            let near = member.saturating_sub(2 * ACCESS_REACH)..self.accesses.len().min(member + 2 * ACCESS_REACH);
            near.filter(|other| !members.contains(other)).map(|other| &self.accesses[other]).all(|other| {
                if (own.position..destination).contains(&other.position) {
                    !own.footprint.must_precede(&other.footprint)
                } else {
                    !(destination..own.position).contains(&other.position)
                        || !other.footprint.must_precede(&own.footprint)
                }
            })
        })
    }

    fn replace(&mut self, members: &[usize], mut merged: Inst, transfer: Transfer) {
        let (destination, insts) = (self.destination(members), self.insts);
        let mut data: SmallVec<[(usize, Reg); 4]> = SmallVec::new();
        for &member in members {
            let access = &mut self.accesses[member];
            (access.position, access.is_merged) = (destination, true);
            let inst = &insts[access.index];
            merged.memory.class = merged.memory.class.shared_with(inst.memory.class);
            data.extend(
                transfer.data_position().map_or(inst.defs[0], |at| inst.uses[at]).reg().map(|reg| (access.index, reg)),
            );
        }
        if merged.opcode().is_some_and(|opcode| PAIRS[Direction::Store as usize].as_flattened().contains(&opcode)) {
            (merged.uses[1], merged.uses[2]) = (data[0].1.into(), data[1].1.into());
            return self.added.push((destination, merged));
        }
        if transfer.bytes < 4 {
            return match transfer.data_position() {
                Some(at) => self.replace_half_stores(destination, merged, &data, at),
                None => self.replace_narrow_loads(destination, merged, &data, transfer),
            };
        }
        let wide = self.registers.create(Bank::Vector, data.iter().map(|(_, reg)| reg.dwords).sum());
        let dwords = data.iter().flat_map(|&(index, reg)| reg.each_dword().map(move |dword| (index, dword)));
        let dwords = dwords.zip(wide.each_dword());
        match transfer.data_position() {
            Some(at) => {
                merged.uses[at] = wide.into();
                self.added.extend(dwords.map(|((_, own), shared)| (destination, Inst::copy(shared, own))));
                self.added.push((destination, merged));
            }
            None => {
                merged.defs[0] = wide.into();
                self.added.push((destination, merged));
                self.added.extend(dwords.map(|((index, own), shared)| (index, Inst::copy(own, shared))));
            }
        }
    }

    fn replace_half_stores(
        &mut self,
        destination: usize,
        mut merged: Inst,
        halves: &[(usize, Reg)],
        data_position: usize,
    ) {
        let wide = self.registers.create(Bank::Vector, halves.len() as u8 / 2);
        let is_high =
            |index: usize| self.insts[index].opcode().and_then(transfer::describe).is_some_and(|store| store.is_high);
        for (dword, pair) in wide.each_dword().zip(halves.chunks(2)) {
            let (low, high) = (pair[0].1, pair[1].1);
            let [low_byte, high_byte] = [0, 1].map(|half| 4 * half as u8 + 2 * u8::from(is_high(pair[half].0)));
            if low == high && (low_byte, high_byte) == (0, 6) {
                self.added.push((destination, Inst::copy(dword, low)));
                continue;
            }
            let bits = u32::from_le_bytes([low_byte, low_byte + 1, high_byte, high_byte + 1]);
            let join = |selector| Inst::new(VPermB32, &[dword.into()], &[high.into(), low.into(), selector]);
            if self.target.has(Features::LITERAL_E64) {
                self.added.push((destination, join(Operand::Literal(bits))));
                continue;
            }
            let selector = self.registers.create(Bank::Scalar, 1);
            self.added.extend(
                [Inst::constant(selector, bits, &self.target), join(selector.into())].map(|inst| (destination, inst)),
            );
        }
        merged.uses[data_position] = wide.into();
        self.added.push((destination, merged));
    }

    fn replace_narrow_loads(
        &mut self,
        destination: usize,
        mut merged: Inst,
        results: &[(usize, Reg)],
        transfer: Transfer,
    ) {
        let bytes = i32::from(transfer.bytes);
        let wide = self.registers.create(Bank::Vector, results.len() as u8 * bytes as u8 / 4);
        merged.defs[0] = wide.into();
        self.added.push((destination, merged));
        for (start, &(index, result)) in (0..).step_by(bytes as usize).zip(results) {
            let load = &self.insts[index];
            let is_signed = load.is(transfer.encoding.signed_load(bytes as u64));
            let field =
                [wide.part(start as u8 / 4, 1).into(), Operand::integer(start % 4 * 8), Operand::integer(8 * bytes)];
            let extract = Inst::new(if is_signed { VBfeI32 } else { VBfeU32 }, &[result.into()], &field);
            self.added.push((index, Inst { location: load.location, ..extract }));
        }
    }
}
