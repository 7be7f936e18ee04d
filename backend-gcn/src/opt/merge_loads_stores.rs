//! `si-load-store-opt`: merges a block's vector loads, and its stores, that differ only in their immediate offsets.
//!
//! A first round merges accesses to adjacent bytes into one wider access. A second round pairs the remaining LDS
//! accesses into `ds_read2` and `ds_write2`, which take two offsets.
//!
//! The pass needs SSA form and keeps it. A merged load stands where its first member stood, and a merged store where
//! its last did. No member moves across a scheduling boundary, or across an access that it may alias.

use smallvec::{SmallVec, smallvec};
use wavesmith_isa::Opcode::{self, *};
use wavesmith_isa::{Features, Flags, Target};

use crate::load_store::{self, Direction, Encoding, LoadStore};
use crate::mir::{ArrayNumber, Bank, BlockId, Footprint, Function, Inst, MemoryOperand, Op, Operand, Reg, Registers};

/// The members of a group lie within this many memory accesses of each other.
const ACCESS_WINDOW: usize = 32;
/// The members of a group lie within this many instructions of each other.
const INSTRUCTION_WINDOW: usize = 192;
/// The size of the widest load or store.
const WIDEST_BYTES: i32 = 16;
/// Each offset of a `ds_read2` or a `ds_write2` is below this number of elements.
const PAIR_OFFSET_LIMIT: i32 = 256;
/// The offsets of the `st64` forms count groups of this many elements.
const PAIR_STRIDE: i32 = 64;

/// A load or a store of the block.
#[derive(Clone, Copy)]
struct Access {
    footprint: Footprint,
    /// The index of its instruction in the block.
    index: usize,
    /// The index at which it takes effect. Once the access is merged, that is the place of the merged instruction.
    position: usize,
    /// The number of scheduling boundaries before it. Only accesses with the same number can be merged.
    region: u32,
    is_merged: bool,
}

impl Access {
    fn is_lds(&self) -> bool {
        self.footprint.load_store.is_some_and(|load_store| load_store.encoding == Encoding::Ds)
    }
}

/// The accesses that become one instruction, as indices into the block's accesses, in ascending order of offset.
type Group = SmallVec<[usize; 4]>;

#[derive(Clone, Copy)]
enum Round {
    /// Merges accesses to adjacent bytes.
    Adjacent,
    /// Makes `ds_read2` and `ds_write2`.
    LdsPairs,
}

pub fn merge_loads_and_stores(function: &mut Function) {
    let mut accesses = Vec::new();
    for block in function.blocks.keys() {
        run_round(function, block, Round::Adjacent, &mut accesses);
        // Bytes and shorts that have become dwords can now join other dwords.
        let is_narrow = |access: &Access| access.footprint.load_store.is_some_and(|kind| kind.bytes < 4);
        if accesses.iter().any(|access| access.is_merged && is_narrow(access)) {
            run_round(function, block, Round::Adjacent, &mut accesses);
        }
        if accesses.iter().filter(|access| access.is_lds()).count() >= 2 {
            run_round(function, block, Round::LdsPairs, &mut accesses);
        }
    }
}

/// Runs one round on a block. `accesses` is left with the accesses that the block had before the round.
fn run_round(function: &mut Function, block: BlockId, round: Round, accesses: &mut Vec<Access>) {
    let insts = &function.blocks[block].insts;
    accesses.clear();
    let mut region = 0;
    for (index, inst) in insts.iter().enumerate() {
        if inst.is_scheduling_boundary() {
            region += 1;
        } else if let Some(footprint) = Footprint::of(inst) {
            accesses.push(Access { footprint, index, position: index, region, is_merged: false });
        }
    }

    let mut merger = BlockMerger {
        target: function.target,
        keeps_arrays_apart: function.for_checks,
        registers: &mut function.registers,
        insts,
        accesses,
        insertions: Vec::new(),
        adjusted_base: None,
    };
    for leader in 0..merger.accesses.len() {
        merger.merge_with_later_accesses(leader, round);
    }
    let mut insertions = merger.insertions;
    if insertions.is_empty() {
        return;
    }

    insertions.sort_by_key(|&(index, _)| index);
    let mut output = Vec::with_capacity(insts.len() + insertions.len());
    let mut insertions = insertions.into_iter().peekable();
    let mut merged = accesses.iter().filter(|access| access.is_merged).peekable();
    for (index, &inst) in insts.iter().enumerate() {
        while let Some((_, inserted)) = insertions.next_if(|&(before, _)| before == index) {
            output.push(inserted);
        }
        if merged.next_if(|access| access.index == index).is_none() {
            output.push(inst);
        }
    }
    function.blocks[block].insts = output;
}

/// The opcode that moves two elements of 4 or 8 bytes, at offsets that count units of `offset_unit` bytes.
fn pair_opcode(direction: Direction, element_bytes: i32, offset_unit: i32) -> Opcode {
    let (plain, strided) = match (direction, element_bytes) {
        (Direction::Load, 4) => (DsRead2B32, DsRead2st64B32),
        (Direction::Load, _) => (DsRead2B64, DsRead2st64B64),
        (Direction::Store, 4) => (DsWrite2B32, DsWrite2st64B32),
        (Direction::Store, _) => (DsWrite2B64, DsWrite2st64B64),
    };
    if offset_unit == element_bytes { plain } else { strided }
}

/// An LDS address to which a constant has been added, so that the offsets from it fit in a `ds_read2`.
#[derive(Clone, Copy)]
struct AdjustedBase {
    /// The access before which the addition stands.
    access: usize,
    added_bytes: i32,
    sum: Reg,
}

/// The data of one member of a group.
#[derive(Clone, Copy)]
struct MemberData {
    /// The index of the member's instruction in the block.
    index: usize,
    /// The register that the member loads or stores.
    reg: Reg,
}

struct BlockMerger<'a> {
    target: Target,
    /// Whether only accesses to the same array may merge, so that none loses its annotation.
    keeps_arrays_apart: bool,
    registers: &'a mut Registers,
    insts: &'a [Inst],
    accesses: &'a mut [Access],
    /// The new instructions, each with the index of the old instruction before which it goes.
    insertions: Vec<(usize, Inst)>,
    /// The latest adjusted base, which later pairs may share.
    adjusted_base: Option<AdjustedBase>,
}

impl BlockMerger<'_> {
    fn inst(&self, access: usize) -> &Inst {
        &self.insts[self.accesses[access].index]
    }

    fn offset(&self, access: usize) -> i32 {
        self.accesses[access].footprint.offset
    }

    fn end(&self, access: usize) -> i32 {
        self.accesses[access].footprint.end()
    }

    fn array(&self, access: usize) -> Option<ArrayNumber> {
        self.inst(access).notes.arrays[0]
    }

    fn alignment(&self, access: usize) -> i32 {
        self.inst(access).memory.align.bytes().min(WIDEST_BYTES as u64) as i32
    }

    /// Forms at most one group, of which `leader` is the earliest member.
    fn merge_with_later_accesses(&mut self, leader: usize, round: Round) {
        let own = self.accesses[leader];
        let Some(kind) = own.footprint.load_store else { return };
        if own.is_merged || !self.is_mergeable(self.inst(leader), kind) {
            return;
        }
        // Accesses of whole dwords merge with each other, but bytes only with bytes and shorts only with shorts.
        let is_compatible = |&other: &usize| {
            let may_share_access = !self.keeps_arrays_apart || self.array(other) == self.array(leader);
            let other = &self.accesses[other];
            may_share_access
                && !other.is_merged
                && other.region == own.region
                && other.index - own.index <= INSTRUCTION_WINDOW
                && other.footprint.writes == own.footprint.writes
                && other.footprint.has_base_of(&own.footprint)
                && other.footprint.load_store.is_some_and(|theirs| theirs.bytes.min(4) == kind.bytes.min(4))
        };
        let candidates: SmallVec<[usize; 8]> =
            (leader..self.accesses.len()).take(ACCESS_WINDOW).filter(is_compatible).collect();
        debug_assert_eq!(candidates[0], leader);
        if candidates.len() < 2 {
            return;
        }
        match round {
            Round::Adjacent => self.merge_adjacent(&candidates, kind),
            Round::LdsPairs if own.is_lds() => self.merge_lds_pair(&candidates, kind),
            Round::LdsPairs => {}
        }
    }

    fn is_mergeable(&self, leader: &Inst, kind: LoadStore) -> bool {
        // The data of short stores must be packed first, which pays only where one `v_perm_b32` fills a dword.
        let is_cheap = match (kind.direction, kind.bytes) {
            (Direction::Store, 1) => false,
            (Direction::Store, 2) => VPermB32.exists_on(&self.target),
            _ => true,
        };
        let is_legal = match kind.encoding {
            // A buffer checks the range of each dword as a whole. That of scratch is swizzled, and so may be those of
            // the intrinsics, whose accesses have no known alignment and so never merge.
            Encoding::Buffer => kind.bytes >= 4 && leader.scratch_resource().is_none(),
            // A flat access may reach scratch or LDS, where some processors restrict wide accesses.
            Encoding::Flat => {
                self.target.has(Features::MULTI_DWORD_FLAT_SCRATCH) && !load_store::needs_aligned_lds(&self.target)
            }
            Encoding::Global | Encoding::Ds | Encoding::Scratch => true,
        };
        is_cheap && is_legal
    }

    /// The alignment that an access of `bytes` needs, if it replaces accesses of this kind.
    fn required_alignment(&self, kind: LoadStore, bytes: i32) -> i32 {
        let has_unaligned_lds =
            self.target.has(Features::UNALIGNED_LDS_ACCESS) && !load_store::needs_aligned_lds(&self.target);
        match kind.encoding {
            // The hardware splits an unaligned LDS access, but that is no slower than separate bytes or shorts.
            Encoding::Ds if kind.bytes < 4 && has_unaligned_lds => 1,
            Encoding::Ds => (bytes as u32).next_power_of_two() as i32,
            Encoding::Global if self.target.has(Features::UNALIGNED_GLOBAL_ACCESS) => 1,
            _ => 4,
        }
    }

    /// Merges the first candidate into the widest access that it can form with adjacent ones.
    fn merge_adjacent(&mut self, candidates: &[usize], kind: LoadStore) {
        let leader = candidates[0];
        let above = |&lower: &usize| candidates.iter().copied().find(|&upper| self.offset(upper) == self.end(lower));
        let below = |&upper: &usize| candidates.iter().copied().find(|&lower| self.offset(upper) == self.end(lower));

        // A group starts at the leader or at an access just below it. A start that is a multiple of the widest size
        // from the lowest adjacent access is tried first, so that no access is left over between two groups.
        let downwards: SmallVec<[usize; 8]> = std::iter::successors(Some(leader), below).collect();
        let lowest_offset = self.offset(downwards[downwards.len() - 1]);
        let most_members = WIDEST_BYTES as usize / usize::from(kind.bytes.min(4));
        let mut starts: SmallVec<[usize; 4]> = downwards.into_iter().take(most_members).collect();
        starts.sort_by_key(|&start| (self.offset(start) - lowest_offset) % WIDEST_BYTES);

        for bytes in [16, 12, 8, 4] {
            let opcode = kind.encoding.opcode(kind.direction, bytes as u64);
            let Some(opcode) = opcode.filter(|opcode| opcode.exists_on(&self.target)) else { continue };
            for &start in &starts {
                let end = self.offset(start) + bytes;
                let upwards = std::iter::successors(Some(start), above);
                let group: Group = upwards.take_while(|&member| self.end(member) <= end).collect();
                if group.len() > 1
                    && group.contains(&leader)
                    && self.end(group[group.len() - 1]) == end
                    && self.alignment(start) >= self.required_alignment(kind, bytes)
                    && self.can_move_together(&group)
                {
                    let mut merged = Inst { op: Op::Real(opcode), ..*self.inst(start) };
                    if group.iter().any(|&member| self.array(member) != self.array(start)) {
                        merged.notes.arrays[0] = None;
                    }
                    return self.replace_group(&group, merged, kind);
                }
            }
        }
    }

    /// Merges the first candidate and one other into a `ds_read2` or a `ds_write2`.
    fn merge_lds_pair(&mut self, candidates: &[usize], kind: LoadStore) {
        let (leader, size) = (candidates[0], i32::from(kind.bytes));
        let is_aligned_element = |access: usize| {
            self.end(access) - self.offset(access) == size
                && self.offset(access) % size == 0
                && self.alignment(access) >= size
        };
        if !matches!(size, 4 | 8) || !is_aligned_element(leader) {
            return;
        }
        let shared_base = self.adjusted_base_for(leader);
        // The cheapest base is tried first: the address as it is, then an earlier sum, then a new addition.
        let adjustments = [Some(0), shared_base.map(|base| base.added_bytes), self.new_adjustment(candidates, size)];
        for added_bytes in adjustments.into_iter().flatten() {
            for &other in &candidates[1..] {
                if !is_aligned_element(other) || self.offset(other) == self.offset(leader) {
                    continue;
                }
                let mut group: Group = smallvec![leader, other];
                group.sort_by_key(|&member| self.offset(member));
                let offsets = [self.offset(group[0]) - added_bytes, self.offset(group[1]) - added_bytes];
                let can_encode = |&unit: &i32| {
                    offsets.iter().all(|offset| offset % unit == 0 && (0..PAIR_OFFSET_LIMIT).contains(&(offset / unit)))
                };
                let Some(unit) = [size, PAIR_STRIDE * size].into_iter().find(can_encode) else { continue };
                if !self.can_move_together(&group) {
                    continue;
                }

                let mut pair = Inst { op: Op::Real(pair_opcode(kind.direction, size, unit)), ..*self.inst(leader) };
                pair.notes.arrays = [self.array(group[0]), self.array(group[1])];
                pair.modifiers.offset = offsets[0] / unit;
                pair.modifiers.offset1 = (offsets[1] / unit) as u8;
                if added_bytes != 0 {
                    let base = match shared_base {
                        Some(base) if base.added_bytes == added_bytes => base,
                        _ => self.adjust_base(leader, added_bytes),
                    };
                    pair.set_memory_operand(MemoryOperand::Address, base.sum);
                }
                return self.replace_group(&group, pair, kind);
            }
        }
    }

    /// The latest adjusted base, if `access` can use it.
    fn adjusted_base_for(&self, access: usize) -> Option<AdjustedBase> {
        let base = self.adjusted_base?;
        let (earlier, own) = (&self.accesses[base.access], &self.accesses[access]);
        let is_usable = earlier.region == own.region && earlier.footprint.has_base_of(&own.footprint);
        is_usable.then_some(base)
    }

    /// What to add to the base of these accesses of `size` bytes, if the addition would serve two pairs and so pay for
    /// itself.
    fn new_adjustment(&self, candidates: &[usize], size: i32) -> Option<i32> {
        let leader = candidates[0];
        if !VAddU32.exists_on(&self.target) {
            return None;
        }
        [size, PAIR_STRIDE * size].into_iter().find_map(|unit| {
            // Offsets within half of the range on either side of the leader are all in range of the lowest of them.
            let is_near = |offset: &i32| {
                let distance = offset - self.offset(leader);
                distance % unit == 0 && distance.abs() < PAIR_OFFSET_LIMIT / 2 * unit
            };
            let near_offsets = candidates.iter().map(|&access| self.offset(access)).filter(is_near);
            // Two pairs are four accesses.
            if near_offsets.clone().count() >= 4 { near_offsets.min() } else { None }
        })
    }

    /// Adds a constant to an access's address, just before the access.
    fn adjust_base(&mut self, access: usize, added_bytes: i32) -> AdjustedBase {
        let sum = self.registers.create(Bank::Vector, 1);
        let address = self.inst(access).memory_operand(MemoryOperand::Address);
        let add = Inst::new(VAddU32, &[sum.into()], &[Operand::integer(added_bytes), address]);
        self.insertions.push((self.accesses[access].index, add));
        *self.adjusted_base.insert(AdjustedBase { access, added_bytes, sum })
    }

    /// The index of the instruction in whose place the group's merged instruction goes.
    fn merged_position(&self, group: &[usize]) -> usize {
        let indices = group.iter().map(|&member| self.accesses[member].index);
        let position = if self.accesses[group[0]].footprint.writes { indices.max() } else { indices.min() };
        position.expect("a group has several members")
    }

    /// Whether each member can pass the accesses that lie between it and the merged instruction.
    fn can_move_together(&self, group: &[usize]) -> bool {
        let destination = self.merged_position(group);
        group.iter().all(|&member| {
            let own = &self.accesses[member];
            // A member moves by up to one window, and an access that was merged earlier has moved by up to another.
            let nearby = member.saturating_sub(2 * ACCESS_WINDOW)..self.accesses.len().min(member + 2 * ACCESS_WINDOW);
            let mut others = nearby.filter(|other| !group.contains(other)).map(|other| &self.accesses[other]);
            !others.any(|other| {
                let sinks_below_other = (own.position..destination).contains(&other.position);
                let rises_above_other = (destination..own.position).contains(&other.position);
                (sinks_below_other && own.footprint.must_precede(&other.footprint))
                    || (rises_above_other && other.footprint.must_precede(&own.footprint))
            })
        })
    }

    /// Replaces the group by `merged`, which has its opcode, address and offsets but not yet its data.
    fn replace_group(&mut self, group: &[usize], mut merged: Inst, kind: LoadStore) {
        let position = self.merged_position(group);
        let mut members: SmallVec<[MemberData; 4]> = SmallVec::new();
        for &member in group {
            let access = &mut self.accesses[member];
            access.position = position;
            access.is_merged = true;
            let inst = &self.insts[access.index];
            merged.memory.class = merged.memory.class.shared_with(inst.memory.class);
            let reg = inst.memory_data().expect("the data of a plain load or store is a register");
            members.push(MemberData { index: access.index, reg });
        }

        match kind.direction {
            Direction::Load => {
                let dwords = match kind.bytes {
                    1 | 2 => members.len() as u8 * kind.bytes / 4,
                    _ => members.iter().map(|member| member.reg.dwords).sum(),
                };
                let wide = self.registers.create(Bank::Vector, dwords);
                merged.set_memory_data(wide);
                self.insertions.push((position, merged));
                if kind.bytes < 4 {
                    self.extract_fields(wide, &members, kind);
                } else {
                    self.copy_out_dwords(wide, &members);
                }
            }
            Direction::Store => {
                if merged.flags().contains(Flags::TWO_OFFSETS) {
                    merged.set_memory_operand(MemoryOperand::Data, members[0].reg);
                    merged.set_memory_operand(MemoryOperand::SecondData, members[1].reg);
                } else if kind.bytes < 4 {
                    merged.set_memory_data(self.pack_shorts(&members, position));
                } else {
                    merged.set_memory_data(self.gather_dwords(&members, position));
                }
                self.insertions.push((position, merged));
            }
        }
    }

    /// Defines the result of each merged load, where that load stood, as a copy of its dwords of `wide`.
    fn copy_out_dwords(&mut self, wide: Reg, loads: &[MemberData]) {
        let mut wide_dwords = wide.each_dword();
        for load in loads {
            for (result, source) in load.reg.each_dword().zip(&mut wide_dwords) {
                self.insertions.push((load.index, Inst::copy(result, source)));
            }
        }
    }

    /// Defines the result of each merged load of a byte or a short, where that load stood, as a bit field of `wide`.
    fn extract_fields(&mut self, wide: Reg, loads: &[MemberData], kind: LoadStore) {
        for (number, member) in (0..).zip(loads) {
            let load = &self.insts[member.index];
            let opcode = if load.is(kind.encoding.signed_load(kind.bytes.into())) { VBfeI32 } else { VBfeU32 };
            let first_byte = number * kind.bytes;
            let dword = wide.part(first_byte / 4, 1);
            let [offset, width] = [first_byte % 4, kind.bytes].map(|bytes| Operand::integer(8 * i32::from(bytes)));
            let extract = Inst::new(opcode, &[member.reg.into()], &[dword.into(), offset, width]);
            self.insertions.push((member.index, Inst { location: load.location, ..extract }));
        }
    }

    /// Copies the data of the stores into one new tuple, before the instruction at `position`.
    fn gather_dwords(&mut self, stores: &[MemberData], position: usize) -> Reg {
        let wide = self.registers.create(Bank::Vector, stores.iter().map(|store| store.reg.dwords).sum());
        let sources = stores.iter().flat_map(|store| store.reg.each_dword());
        for (dword, source) in wide.each_dword().zip(sources) {
            self.insertions.push((position, Inst::copy(dword, source)));
        }
        wide
    }

    /// Packs the data of 16-bit stores two to a dword of a new tuple, before the instruction at `position`.
    fn pack_shorts(&mut self, stores: &[MemberData], position: usize) -> Reg {
        debug_assert!(stores.len().is_multiple_of(2));
        let wide = self.registers.create(Bank::Vector, stores.len() as u8 / 2);
        let insts = self.insts;
        let first_byte = |store: MemberData| {
            let kind = insts[store.index].opcode().and_then(LoadStore::of);
            if kind.is_some_and(|kind| kind.stores_high_half) { 2 } else { 0 }
        };
        for (dword, pair) in wide.each_dword().zip(stores.chunks(2)) {
            let (low, high) = (pair[0], pair[1]);
            if low.reg == high.reg && first_byte(low) == 0 && first_byte(high) == 2 {
                self.insertions.push((position, Inst::copy(dword, low.reg)));
                continue;
            }
            // `v_perm_b32` numbers the bytes of its second source from 0, and those of its first from 4.
            let (low_byte, high_byte) = (first_byte(low), 4 + first_byte(high));
            let selector_bits = u32::from_le_bytes([low_byte, low_byte + 1, high_byte, high_byte + 1]);
            let selector = if self.target.has(Features::LITERAL_E64) {
                Operand::Literal(selector_bits)
            } else {
                let sgpr = self.registers.create(Bank::Scalar, 1);
                self.insertions.push((position, Inst::constant(sgpr, selector_bits, &self.target)));
                sgpr.into()
            };
            let pack = Inst::new(VPermB32, &[dword.into()], &[high.reg.into(), low.reg.into(), selector]);
            self.insertions.push((position, pack));
        }
        wide
    }
}
