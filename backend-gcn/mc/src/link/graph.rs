//! What each function of the linked objects refers to and which registers it names, as read from its code.

use std::collections::BTreeMap;

use cranelift_entity::{EntitySet, PrimaryMap, SecondaryMap, entity_impl};
use wavesmith_isa::elf::{R_AMDGPU_GOTPCREL32_LO, R_AMDGPU_REL32_LO};
use wavesmith_isa::{Bundle, Features, Flags, Generation, Opcode, Register, Target};

use super::{Place, Whole};
use crate::object::{FunctionFacts, SectionKind, SymbolKind};

/// An indexed access may reach this far past the register that it names.
const WIDEST_TUPLE: u32 = 32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct PieceId(u32);
entity_impl!(PieceId);

/// A function, the code between two, or one object's section of data.
pub struct Piece {
    pub name: String,
    pub file: usize,
    /// An index of [`Whole::parts`].
    part: usize,
    pub is_kernel: bool,
    pub code: Code,
    pub facts: Option<FunctionFacts>,
    /// Zero where its object does not say, and for a kernel, whose descriptor does.
    frame_bytes: u32,
    /// Never a kernel, since none can be called.
    pub references: Vec<PieceId>,
}

/// One more than the highest register of each bank.
#[derive(Clone, Copy, Default)]
pub struct Registers {
    pub sgprs: u32,
    pub vgprs: u32,
    pub agprs: u32,
}

impl Registers {
    pub fn max(self, other: Registers) -> Registers {
        Registers {
            sgprs: self.sgprs.max(other.sgprs),
            vgprs: self.vgprs.max(other.vgprs),
            agprs: self.agprs.max(other.agprs),
        }
    }
}

#[derive(Default)]
pub struct Code {
    pub registers: Registers,
    pub makes_calls: bool,
    /// Where it saves `exec`, which shows that.
    pub wave_size: Option<u32>,
    /// The first word that is no known instruction.
    pub unknown_word: Option<u32>,
    /// The addresses that it forms from its own, less those that a relocation accounts for.
    unexplained_addresses: usize,
}

impl Code {
    /// False for data and padding: every function names its return address.
    pub fn is_function(&self) -> bool {
        self.registers.sgprs > 0 || self.unknown_word.is_some()
    }

    fn scan(bytes: &[u8], target: &Target) -> Code {
        let words: Vec<u32> = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
        // Zeros may pad a function.
        let end = words.iter().rposition(|&word| word != 0).map_or(0, |last| last + 1);
        let (mut code, mut at, mut is_indexing) = (Code::default(), 0, false);
        while at < end {
            let Ok((bundle, length)) = Bundle::decode(&words[at..], target) else {
                return Code { unknown_word: Some(words[at]), makes_calls: true, ..code };
            };
            at += length;
            let opcode = bundle.instructions()[0].opcode;
            let is_relative = opcode.has(Flags::RELATIVE);
            is_indexing = (is_indexing || opcode == Opcode::SSetGprIdxOn) && opcode != Opcode::SSetGprIdxOff;
            let indexes_vgprs = is_indexing || is_relative && opcode.format().is_vector_alu();
            let indexes_sgprs = is_relative && opcode.format().is_scalar_alu();
            for register in bundle.registers() {
                code.count(register, if register.is_sgpr() { indexes_sgprs } else { indexes_vgprs }, target);
            }
            code.makes_calls |= matches!(opcode, Opcode::SSwappcB64 | Opcode::SCallB64);
            code.unexplained_addresses += usize::from(matches!(opcode, Opcode::SGetpcB64 | Opcode::SCallB64));
            if opcode.has(Flags::SAVES_EXEC) {
                code.wave_size.get_or_insert(32 * u32::from(opcode.info().defs[0].dwords));
            }
        }
        code
    }

    fn count(&mut self, register: Register, is_indexed: bool, target: &Target) {
        let (used, all) = match register {
            _ if register.is_vgpr() => (&mut self.registers.vgprs, target.processor.vgprs),
            _ if register.is_agpr() => (&mut self.registers.agprs, target.processor.agprs),
            _ if register.indices().end <= target.processor.sgprs as usize => {
                (&mut self.registers.sgprs, target.processor.sgprs)
            }
            _ => return,
        };
        let reach = if is_indexed { WIDEST_TUPLE } else { register.indices().len() as u32 };
        *used = (*used).max((u32::from(register.number()) + reach).min(all));
    }
}

pub struct Graph {
    pub pieces: PrimaryMap<PieceId, Piece>,
    starts: BTreeMap<(u32, u64), PieceId>,
}

impl Graph {
    /// `kernels` are the entries of all kernels, sorted.
    pub fn of(whole: &Whole, kernels: &[(u32, u64)]) -> Graph {
        let mut graph = Graph { pieces: PrimaryMap::new(), starts: BTreeMap::new() };
        let mut target = whole.target;
        if target.generation() >= Generation::Gfx12 {
            target.features |= Features::TRUE_16_BIT | Features::DUAL_SHARED_SOURCE;
        }
        let mut functions = BTreeMap::new();
        for symbol in whole.files.iter().flat_map(|file| &file.functions) {
            let Some(place) = symbol.place else { continue };
            let longest = functions.entry(key(place)).or_insert(symbol);
            *longest = if symbol.size > longest.size { symbol } else { longest };
        }
        for (index, part) in whole.parts.iter().enumerate() {
            let ((id, mut start), file) = (part.start, &whole.files[part.file]);
            let (section, part_end) = (&whole.object.sections[id], start + part.size);
            while start < part_end && section.kind != SectionKind::Debug {
                let here = key((id, start));
                let (function, next) =
                    (functions.get(&here), functions.range(key((id, start + 1))..key((id, part_end))).next());
                let end = match (function, next) {
                    _ if section.kind != SectionKind::Code => part_end,
                    (Some(function), _) if function.size > 0 => start + function.size,
                    (_, next) => next.map_or(part_end, |(&(_, next), _)| next),
                };
                let bytes =
                    if section.kind == SectionKind::Code { &section.bytes[start as usize..end as usize] } else { &[] };
                let facts = file.facts.as_ref().and_then(|facts| facts.get(&(id, start)).copied());
                let frame_bytes = facts.map(|facts| facts.frame_bytes).or(file.frames.get(&(id, start)).copied());
                let is_kernel = kernels.binary_search(&here).is_ok();
                let piece = graph.pieces.push(Piece {
                    name: function.map_or(&section.name, |function| &function.name).clone(),
                    file: part.file,
                    part: index,
                    is_kernel,
                    code: Code::scan(bytes, &target),
                    facts,
                    frame_bytes: frame_bytes.filter(|_| !is_kernel).unwrap_or(0),
                    references: Vec::new(),
                });
                graph.starts.insert(here, piece);
                start = end;
            }
        }
        graph.add_references(whole);
        graph
    }

    fn add_references(&mut self, whole: &Whole) {
        let mut of_part = vec![Vec::new(); whole.parts.len()];
        self.pieces.iter().for_each(|(id, piece)| of_part[piece.part].push(id));
        for (section, contents) in &whole.object.sections {
            for relocation in &contents.relocations {
                let Some(user) = self.piece_at((section, relocation.offset)) else { continue };
                if matches!(relocation.kind, R_AMDGPU_REL32_LO | R_AMDGPU_GOTPCREL32_LO) {
                    let count = &mut self.pieces[user].code.unexplained_addresses;
                    *count = count.saturating_sub(1);
                }
                let symbol = &whole.object.symbols[relocation.symbol];
                let Some(used) = symbol.place.and_then(|place| self.piece_at(place)) else { continue };
                // What is added to a section's address may lead anywhere in it.
                let used =
                    if symbol.kind == SymbolKind::Section { &of_part[self.pieces[used].part] } else { &[used][..] };
                self.pieces[user].references.extend(used);
            }
        }
        let is_kernel: Vec<bool> = self.pieces.values().map(|piece| piece.is_kernel).collect();
        for piece in self.pieces.values_mut() {
            // An assembler may settle a distance within one section by itself.
            if piece.code.unexplained_addresses > 0 {
                piece.references.extend(&of_part[piece.part]);
            }
            piece.references.retain(|used| !is_kernel[used.0 as usize]);
            piece.references.sort_unstable();
            piece.references.dedup();
        }
    }

    pub fn piece_at(&self, place: Place) -> Option<PieceId> {
        self.starts.range(key((place.0, 0))..=key(place)).next_back().map(|(_, &piece)| piece)
    }

    /// The roots and all that they lead to. But for cycles, each comes after what it refers to.
    pub fn reached_from(&self, roots: impl IntoIterator<Item = PieceId>) -> Vec<PieceId> {
        let (mut order, mut seen) = (Vec::new(), EntitySet::new());
        let mut pending: Vec<(PieceId, bool)> = roots.into_iter().map(|root| (root, false)).collect();
        while let Some((piece, is_finished)) = pending.pop() {
            if is_finished {
                order.push(piece);
            } else if seen.insert(piece) {
                pending.push((piece, true));
                pending.extend(self.pieces[piece].references.iter().map(|&used| (used, false)));
            }
        }
        order
    }

    /// The most stack that a chain of calls from `root` takes, counting known frames, each once.
    pub fn stack_below(&self, root: PieceId) -> u32 {
        let mut depth = SecondaryMap::<PieceId, u32>::new();
        for id in self.reached_from([root]) {
            let piece = &self.pieces[id];
            let deepest = piece.references.iter().map(|&used| depth[used]).max().unwrap_or(0);
            depth[id] = deepest.saturating_add(piece.frame_bytes);
        }
        depth[root]
    }
}

/// A place in a form that sorts.
pub fn key((section, offset): Place) -> (u32, u64) {
    (section.as_u32(), offset)
}
