//! A kernel's instructions, decoded, with their blocks and the registers that are live at each.
//!
//! A write is taken to end a register's old value even where some lanes are off, so pressure may be a little low.

use std::ops::Range;

use wavesmith_isa::{Bundle, Flags, Instruction, Opcode, Register};
use wavesmith_runtime::{CodeObject, Kernel};

/// The liveness analysis stops after this many rounds, so loops that are nested deeper may show too few live registers.
const MAX_LIVENESS_ITERATIONS: usize = 32;

/// A set of SGPRs, VGPRs and AGPRs, with one bit for each.
#[derive(Clone, Copy, Default, PartialEq)]
struct RegisterSet([u128; Register::END as usize / 128]);

impl RegisterSet {
    fn of(registers: impl Iterator<Item = Register>) -> Self {
        let mut set = Self::default();
        let indices =
            registers.filter(|register| register.is_vector() || register.is_sgpr()).flat_map(Register::indices);
        for index in indices.filter(|&index| index < Register::END.into()) {
            set.0[index / 128] |= 1 << (index % 128);
        }
        set
    }

    fn union(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }

    fn without(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & !other.0[word]))
    }

    fn contains(&self, index: usize) -> bool {
        self.0[index / 128] >> (index % 128) & 1 != 0
    }

    fn pressure(&self) -> Pressure {
        let count = |words: &[u128]| words.iter().map(|word| word.count_ones()).sum();
        let (scalar, vector) = self.0.split_at(usize::from(Register::FIRST_VGPR) / 128);
        Pressure { scalar: count(scalar), vector: count(vector) }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Pressure {
    pub scalar: u32,
    /// VGPRs and AGPRs together.
    pub vector: u32,
}

/// One decoded instruction, or one VOPD pair.
pub struct Line {
    pub address: u64,
    pub text: String,
    /// The registers that are live just before the instruction.
    pub pressure: Pressure,
    /// The line of the IR listing that the instruction was generated from.
    pub origin: Option<usize>,
    /// The instruction or the halves of the pair; none if the words do not decode.
    pub instructions: Vec<Instruction>,
    reads: RegisterSet,
    writes: RegisterSet,
    branch_target: Option<u64>,
    falls_through: bool,
}

/// A basic block, as indices into [`Code::lines`] and, for its successors, into [`Code::blocks`].
pub struct Block {
    pub lines: Range<usize>,
    pub successors: Vec<usize>,
    live_in: RegisterSet,
}

pub struct Code {
    pub lines: Vec<Line>,
    pub blocks: Vec<Block>,
}

/// Decodes the instruction at the start of `words`, and returns it with its length in dwords.
fn decode(words: &[u32], address: u64, kernel: &Kernel) -> (Line, usize) {
    let decoded = Bundle::decode(words, &kernel.target).ok();
    let bundle = decoded.as_ref().map(|(bundle, _)| bundle);
    let instructions = bundle.map_or(&[][..], Bundle::instructions);
    let reading_destination = instructions
        .iter()
        .filter(|instruction| instruction.opcode.info().flags.intersects(Flags::READS_DESTINATION | Flags::SWAPS));
    let defs = || instructions.iter().flat_map(|instruction| instruction.def_registers());
    let writes = RegisterSet::of(defs());
    // The address registers of an NSA image instruction belong to the bundle, and are not among the instruction's
    // operands.
    let named = RegisterSet::of(bundle.into_iter().flat_map(Bundle::registers)).without(writes);
    let uses = instructions
        .iter()
        .flat_map(|instruction| instruction.use_registers())
        .chain(reading_destination.flat_map(|instruction| instruction.def_registers()));
    let branch = instructions.iter().find(|instruction| instruction.opcode.has(Flags::LABEL));
    let ends = |opcode| matches!(opcode, Opcode::SBranch | Opcode::SEndpgm | Opcode::SSetpcB64);
    let line = Line {
        address,
        text: bundle
            .map_or_else(|| format!(".long {:#010x}", words[0]), |bundle| bundle.display(&kernel.target).to_string()),
        pressure: Pressure::default(),
        origin: None,
        instructions: instructions.to_vec(),
        reads: named.union(RegisterSet::of(uses)),
        writes,
        // A branch's offset counts dwords from the instruction after it.
        branch_target: branch
            .map(|branch| address.wrapping_add_signed(4 + 4 * i64::from(branch.modifiers.immediate as i16))),
        falls_through: !instructions.iter().any(|instruction| ends(instruction.opcode)),
    };
    (line, decoded.map_or(1, |(_, length)| length))
}

impl Code {
    /// Decodes a kernel. The lines' addresses count from the kernel's start, but `origin_of` takes an address in the
    /// code object.
    pub fn of(code_object: &CodeObject, kernel: &Kernel, origin_of: impl Fn(u64) -> Option<usize>) -> Self {
        let (start, bytes) = code_object.code_of(kernel);
        let words: Vec<u32> = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
        let (mut lines, mut done) = (Vec::new(), 0);
        while done < words.len() {
            let (line, length) = decode(&words[done..], 4 * done as u64, kernel);
            lines.push(Line { origin: origin_of(start + line.address), ..line });
            done += length;
        }
        let mut code = Self { lines, blocks: Vec::new() };
        code.find_blocks();
        code.find_pressure();
        code
    }

    fn find_blocks(&mut self) {
        let lines = &self.lines;
        let target_line = |line: &Line| lines.binary_search_by_key(&line.branch_target?, |line| line.address).ok();
        let after_branches = (1..lines.len())
            .filter(|&index| lines[index - 1].branch_target.is_some() || !lines[index - 1].falls_through);
        let mut bounds: Vec<usize> =
            lines.iter().filter_map(target_line).chain(after_branches).chain([0, lines.len()]).collect();
        bounds.sort_unstable();
        bounds.dedup();
        let block = |&[start, end]: &[usize; 2]| {
            let last = &lines[end - 1];
            let next_lines =
                (last.falls_through && end < lines.len()).then_some(end).into_iter().chain(target_line(last));
            let successors = next_lines.filter_map(|line| bounds.binary_search(&line).ok()).collect();
            Block { lines: start..end, successors, live_in: RegisterSet::default() }
        };
        self.blocks = bounds.array_windows().map(block).collect();
    }

    /// Walks a block backwards, and yields each line's index with the registers that are live before it.
    fn walk_back(&self, block: &Block) -> impl Iterator<Item = (usize, RegisterSet)> {
        let live_ins = block.successors.iter().map(|&next| self.blocks[next].live_in);
        let live_out = live_ins.fold(RegisterSet::default(), RegisterSet::union);
        block.lines.clone().rev().scan(live_out, |live, index| {
            *live = live.without(self.lines[index].writes).union(self.lines[index].reads);
            Some((index, *live))
        })
    }

    /// Computes liveness, and from it the pressure before each line.
    fn find_pressure(&mut self) {
        for _ in 0..MAX_LIVENESS_ITERATIONS {
            let mut has_changed = false;
            for index in (0..self.blocks.len()).rev() {
                let live_in = self.walk_back(&self.blocks[index]).last().unwrap_or_default().1;
                has_changed |= std::mem::replace(&mut self.blocks[index].live_in, live_in) != live_in;
            }
            if !has_changed {
                break;
            }
        }
        let all = self.blocks.iter().flat_map(|block| self.walk_back(block));
        for (index, pressure) in all.map(|(index, live)| (index, live.pressure())).collect::<Vec<_>>() {
            self.lines[index].pressure = pressure;
        }
    }

    /// The line that a wait at `line` holds back, or else `line`. A wait has no place in the source of its own.
    pub fn held_back_by(&self, line: usize) -> usize {
        let is_wait = |line: &Line| ["s_wait", "s_nop", "s_delay_alu"].iter().any(|name| line.text.starts_with(name));
        (line..self.lines.len()).find(|&index| !is_wait(&self.lines[index])).unwrap_or(line)
    }

    /// The first line before which the most vector registers are live.
    pub fn peak(&self) -> Option<usize> {
        (0..self.lines.len()).rev().max_by_key(|&index| self.lines[index].pressure.vector)
    }

    /// For each vector register that is live before `line`, the nearest earlier line that writes it.
    pub fn writers(&self, line: usize) -> Vec<Option<usize>> {
        let block = &self.blocks[self.blocks.partition_point(|block| block.lines.end <= line)];
        let live = self.walk_back(block).find(|&(index, _)| index == line).unwrap_or_default().1;
        let registers = (Register::FIRST_VGPR.into()..Register::END.into()).filter(|&register| live.contains(register));
        registers.map(|register| self.lines[..line].iter().rposition(|above| above.writes.contains(register))).collect()
    }
}
