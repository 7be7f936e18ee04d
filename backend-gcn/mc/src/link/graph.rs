//! The reference graph of the linked objects: what each function refers to, and which registers its code names.

use std::collections::BTreeMap;

use cranelift_entity::{EntitySet, PrimaryMap, SecondaryMap, entity_impl};
use wavesmith_isa::elf::{R_AMDGPU_GOTPCREL32_LO, R_AMDGPU_REL32_LO};
use wavesmith_isa::{Bundle, Flags, Opcode, Register, Target};

use super::{Linker, Location};
use crate::object::{FunctionArray, FunctionFacts, SectionKind, SymbolKind};

/// An indexed access may reach this far past the register that it names.
const WIDEST_TUPLE: u32 = 32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct NodeId(u32);
entity_impl!(NodeId);

/// A node of the graph: a function, the code between two functions, or one input section of data.
pub struct Node {
    pub name: String,
    /// An index into [`Linker::files`].
    pub file: usize,
    /// An index into [`Linker::input_sections`].
    input_section: usize,
    pub is_kernel: bool,
    pub code: CodeSummary,
    pub facts: Option<FunctionFacts>,
    /// The size of the frame. It is zero if the object does not state it, and for a kernel, whose descriptor does.
    frame_bytes: u32,
    /// The nodes that this one refers to. Kernels are left out, since none can be called.
    pub references: Vec<NodeId>,
}

/// One more than the highest register of each bank.
#[derive(Clone, Copy, Default)]
pub struct RegisterCounts {
    pub sgprs: u32,
    pub vgprs: u32,
    pub agprs: u32,
}

impl RegisterCounts {
    pub fn max(self, other: RegisterCounts) -> RegisterCounts {
        RegisterCounts {
            sgprs: self.sgprs.max(other.sgprs),
            vgprs: self.vgprs.max(other.vgprs),
            agprs: self.agprs.max(other.agprs),
        }
    }
}

#[derive(Default)]
pub struct CodeSummary {
    pub registers: RegisterCounts,
    pub makes_calls: bool,
    /// The wave size, if an instruction that saves `exec` shows it.
    pub wave_size: Option<u32>,
    /// The first word that is no known instruction.
    pub unknown_word: Option<u32>,
    /// How many PC-relative addresses the code forms that no relocation accounts for.
    unexplained_addresses: usize,
}

impl CodeSummary {
    /// Tells a function from data and padding: every function names the SGPRs of its return address.
    pub fn is_function(&self) -> bool {
        self.registers.sgprs > 0 || self.unknown_word.is_some()
    }

    /// Decodes code and summarises it. After a word that does not decode, the code is assumed to make calls.
    fn scan(bytes: &[u8], target: &Target) -> CodeSummary {
        let words: Vec<u32> = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
        // Zeros may pad a function.
        let end = words.iter().rposition(|&word| word != 0).map_or(0, |last| last + 1);
        let mut code = CodeSummary::default();
        let mut at = 0;
        let mut is_indexing = false;
        while at < end {
            let Ok((bundle, length)) = Bundle::decode(&words[at..], target) else {
                return CodeSummary { unknown_word: Some(words[at]), makes_calls: true, ..code };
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

    /// Raises the register counts to cover `register`. `is_indexed` says that a run-time index is added to its number.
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

pub struct ReferenceGraph {
    pub nodes: PrimaryMap<NodeId, Node>,
    /// The nodes by the `sort_key` of their first byte.
    starts: BTreeMap<(u32, u64), NodeId>,
}

impl ReferenceGraph {
    /// Builds the graph. `kernels` holds the entry points of all kernels, sorted.
    pub fn of(linker: &Linker, kernels: &[(u32, u64)]) -> ReferenceGraph {
        let mut graph = ReferenceGraph { nodes: PrimaryMap::new(), starts: BTreeMap::new() };
        let target = linker.target.with_all_encodings();
        let mut functions = BTreeMap::new();
        for symbol in linker.files.iter().flat_map(|file| &file.functions) {
            let Some(place) = symbol.place else { continue };
            let longest = functions.entry(sort_key(place)).or_insert(symbol);
            *longest = if symbol.size > longest.size { symbol } else { longest };
        }
        for (index, input_section) in linker.input_sections.iter().enumerate() {
            let (id, mut start) = input_section.start;
            let file = &linker.files[input_section.file];
            let section = &linker.object.sections[id];
            let section_end = start + input_section.size;
            while start < section_end && section.kind != SectionKind::Debug {
                let here = sort_key((id, start));
                let function = functions.get(&here);
                let next = functions.range(sort_key((id, start + 1))..sort_key((id, section_end))).next();
                let end = match (function, next) {
                    _ if section.kind != SectionKind::Code => section_end,
                    (Some(function), _) if function.size > 0 => start + function.size,
                    (_, next) => next.map_or(section_end, |(&(_, next), _)| next),
                };
                let bytes =
                    if section.kind == SectionKind::Code { &section.bytes[start as usize..end as usize] } else { &[] };
                let facts = file.facts.as_ref().and_then(|facts| facts.get(&(id, start)).copied());
                let frame_bytes = facts.map(|facts| facts.frame_bytes).or(file.frames.get(&(id, start)).copied());
                let is_kernel = kernels.binary_search(&here).is_ok();
                let node = graph.nodes.push(Node {
                    name: function.map_or(&section.name, |function| &function.name).clone(),
                    file: input_section.file,
                    input_section: index,
                    is_kernel,
                    code: CodeSummary::scan(bytes, &target),
                    facts,
                    frame_bytes: frame_bytes.filter(|_| !is_kernel).unwrap_or(0),
                    references: Vec::new(),
                });
                graph.starts.insert(here, node);
                start = end;
            }
        }
        graph.add_references(linker);
        graph
    }

    fn add_references(&mut self, linker: &Linker) {
        let mut nodes_of_section = vec![Vec::new(); linker.input_sections.len()];
        for (id, node) in self.nodes.iter() {
            nodes_of_section[node.input_section].push(id);
        }
        let array_of = |node: &Node| {
            FunctionArray::of_section(&linker.object.sections[linker.input_sections[node.input_section].start.0])
        };
        let array_parts: Vec<_> = self.nodes.iter().filter_map(|(id, node)| Some((id, array_of(node)?))).collect();
        for (section, contents) in &linker.object.sections {
            for relocation in &contents.relocations {
                let Some(user) = self.node_at((section, relocation.offset)) else { continue };
                if matches!(relocation.kind, R_AMDGPU_REL32_LO | R_AMDGPU_GOTPCREL32_LO) {
                    let count = &mut self.nodes[user].code.unexplained_addresses;
                    *count = count.saturating_sub(1);
                }
                let symbol = &linker.object.symbols[relocation.symbol];
                if let Some(array) = FunctionArray::bounded_by(&symbol.name) {
                    self.nodes[user]
                        .references
                        .extend(array_parts.iter().filter(|part| part.1 == array).map(|part| part.0));
                }
                let Some(used) = symbol.place.and_then(|place| self.node_at(place)) else { continue };
                // What is added to a section's address may lead anywhere in it.
                let used = if symbol.kind == SymbolKind::Section {
                    &nodes_of_section[self.nodes[used].input_section]
                } else {
                    &[used][..]
                };
                self.nodes[user].references.extend(used);
            }
        }
        let is_kernel: Vec<bool> = self.nodes.values().map(|node| node.is_kernel).collect();
        for node in self.nodes.values_mut() {
            // An assembler may resolve a reference within a section with no relocation, so it may lead anywhere there.
            if node.code.unexplained_addresses > 0 {
                node.references.extend(&nodes_of_section[node.input_section]);
            }
            node.references.retain(|used| !is_kernel[used.0 as usize]);
            node.references.sort_unstable();
            node.references.dedup();
        }
    }

    /// The node that starts at `place`, or last before it in its section.
    pub fn node_at(&self, place: Location) -> Option<NodeId> {
        self.starts.range(sort_key((place.0, 0))..=sort_key(place)).next_back().map(|(_, &node)| node)
    }

    /// The roots and all that they reach, in post-order: except in a cycle, each node comes after those that it refers
    /// to.
    pub fn post_order_from(&self, roots: impl IntoIterator<Item = NodeId>) -> Vec<NodeId> {
        let mut order = Vec::new();
        let mut seen = EntitySet::new();
        let mut pending: Vec<(NodeId, bool)> = roots.into_iter().map(|root| (root, false)).collect();
        while let Some((node, is_finished)) = pending.pop() {
            if is_finished {
                order.push(node);
            } else if seen.insert(node) {
                pending.push((node, true));
                pending.extend(self.nodes[node].references.iter().map(|&used| (used, false)));
            }
        }
        order
    }

    /// The most stack that a chain of calls from `root` takes, counting known frames, each once.
    pub fn stack_needed_from(&self, root: NodeId) -> u32 {
        let mut depth = SecondaryMap::<NodeId, u32>::new();
        for id in self.post_order_from([root]) {
            let node = &self.nodes[id];
            let deepest = node.references.iter().map(|&used| depth[used]).max().unwrap_or(0);
            depth[id] = deepest.saturating_add(node.frame_bytes);
        }
        depth[root]
    }
}

/// Converts a location to a key that can be sorted.
pub fn sort_key((section, offset): Location) -> (u32, u64) {
    (section.as_u32(), offset)
}
