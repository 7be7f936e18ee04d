//! Machine IR: one form from selection to encoding.
//!
//! Blocks are numbered in layout order, and their edges are the wave's. Selection leaves no phis:
//! a phi is a register that each predecessor writes. Most other registers are written once.
//! SCC lives only within a block, and nothing that allocation inserts touches it.

mod assembly;
mod bus;
mod inst;
mod mask;
mod memory;
mod print;
mod registers;

use cranelift_entity::{PrimaryMap, entity_impl};
use smallvec::SmallVec;
use wavesmith_isa::{Features, Flags, Format, Opcode, Target, ValueType};

pub use assembly::{AssemblyId, AssemblyOperand, InlineAssembly, NamedReference};
pub use bus::ConstantBus;
pub use inst::{Access, Inst, Op, Operand, Purpose};
pub use mask::MaskOps;
pub use memory::{Accesses, Footprint, MemoryFacts};
pub use registers::{Bank, FIRST_VIRTUAL, Reg, Registers, Tuple};

use crate::abi::KernelInputs;
use crate::call_order::Clobbers;

const MANY_BLOCKS: usize = 1000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockId(u32);
entity_impl!(BlockId, "bb.");

/// A list of registers, for an instruction with more operands than fit in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ListId(u32);
entity_impl!(ListId);

#[derive(Clone, Default)]
pub struct Block {
    /// Branches come last. Until the layout is final, none falls through.
    pub insts: Vec<Inst>,
    pub predecessors: SmallVec<[BlockId; 2]>,
    pub loop_depth: u32,
    pub is_loop_header: bool,
}

impl Block {
    /// Where the branches that end the block begin.
    pub fn branches_start(&self) -> usize {
        self.insts.len() - self.insts.iter().rev().take_while(|inst| inst.branch_target().is_some()).count()
    }

    /// Puts each instruction before the one that has its index now. They are in order.
    pub fn insert_all(&mut self, additions: &[(usize, Inst)]) {
        let mut end = self.insts.len();
        self.insts.reserve_exact(additions.len());
        self.insts.extend(additions.iter().map(|addition| addition.1));
        for (earlier, &(index, inst)) in additions.iter().enumerate().rev() {
            self.insts.copy_within(index..end, index + earlier + 1);
            (self.insts[index + earlier], end) = (inst, index);
        }
    }

    pub fn branch_targets(&self) -> impl Iterator<Item = BlockId> {
        self.insts[self.branches_start()..].iter().filter_map(Inst::branch_target)
    }
}

/// The most registers that a function may use.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    pub sgprs: u32,
    pub vgprs: u32,
    pub agprs: u32,
    /// Using fewer is of no use once this many waves fit a SIMD.
    pub waves: u32,
}

/// A function's part of the scratch stack. Sizes are for one lane.
#[derive(Clone, Default)]
pub struct Frame {
    pub size: u32,
    /// The most that a call passes above the stack pointer.
    pub outgoing_size: u32,
    /// The alignment of the most aligned argument there.
    pub outgoing_alignment: u32,
    pub has_calls: bool,
    pub has_dynamic_allocation: bool,
    pub spilled_sgprs: u32,
    pub spilled_vgprs: u32,
    /// The AGPRs that hold nothing, and so can hold spills.
    pub free_agprs: std::ops::Range<u32>,
    /// Whether any instruction reaches scratch by its own address space.
    pub is_accessed: bool,
    /// Each callee-saved SGPR that the function changes, with the VGPR and the lane that keep it.
    pub saved_sgprs: Vec<(Reg, Reg, u32)>,
    /// The physical VGPRs that are reserved for whole-wave values.
    pub whole_wave_vgprs: Vec<Reg>,
    /// The other physical dwords whose inactive lanes the function changes, in order.
    pub overwritten_in_every_lane: Vec<Reg>,
}

impl Frame {
    /// Whether the function moves the stack pointer.
    pub fn uses_stack_pointer(&self) -> bool {
        self.has_calls || self.has_dynamic_allocation
    }

    /// What the stack pointer is a multiple of while the function runs. On entry only the ABI's alignment holds.
    pub fn stack_alignment(&self) -> u32 {
        self.outgoing_alignment.max(crate::abi::STACK_ALIGNMENT)
    }

    /// Makes room, and returns its offset. Saturates, so that an absurd frame is refused later.
    pub fn allocate(&mut self, bytes: u64, alignment: u64) -> u32 {
        let offset = u64::from(self.size).next_multiple_of(alignment);
        self.size = offset.saturating_add(bytes).min(i32::MAX as u64) as u32;
        offset as u32
    }
}

#[derive(Clone)]
pub struct Function {
    pub target: Target,
    /// Tells its labels from those of the module's other functions.
    pub number: usize,
    /// What the hardware sets up for a kernel; `None` for a callable function.
    pub kernel: Option<KernelInputs>,
    pub budget: Budget,
    pub blocks: PrimaryMap<BlockId, Block>,
    pub registers: Registers,
    pub lists: PrimaryMap<ListId, Vec<Reg>>,
    pub assemblies: PrimaryMap<AssemblyId, InlineAssembly>,
    pub frame: Frame,
    /// What any of its calls may change.
    pub call_clobbers: Clobbers,
}

impl Function {
    pub fn masks(&self) -> &'static MaskOps {
        MaskOps::of(&self.target)
    }

    pub fn insts(&self) -> impl Iterator<Item = &Inst> {
        self.blocks.values().flat_map(|block| &block.insts)
    }

    /// Whether its long branches might be too many for islands. VCC is then kept free between blocks, to jump through.
    pub fn jumps_through_vcc(&self) -> bool {
        self.blocks.len() > MANY_BLOCKS
    }

    /// The number of instructions.
    pub fn size(&self) -> usize {
        self.blocks.values().map(|block| block.insts.len()).sum()
    }

    #[inline(always)]
    fn visit_operands(&self, operands: &[Operand], mut visit: impl FnMut(Reg)) {
        for operand in operands {
            match *operand {
                Operand::Reg(reg) => visit(reg),
                Operand::List(list) => self.lists[list].iter().copied().for_each(&mut visit),
                _ => {}
            }
        }
    }

    /// [`Inst::write_access`], and whether the write is early on this processor.
    #[inline(always)]
    pub fn write_access(&self, inst: &Inst) -> Access {
        let access = inst.write_access();
        if access == Access::Write && self.is_early_clobber(inst) { Access::WriteEarly } else { access }
    }

    /// Whether the result must lie apart from every source, but for one that is tied to it.
    #[inline(always)]
    pub fn is_early_clobber(&self, inst: &Inst) -> bool {
        match inst.op {
            Op::Real(Opcode::VMadU64U32 | Opcode::VMadI64I32) => self.target.has(Features::MAD_64_OVERLAP_BUG),
            // A load that spans two pages may write its first dwords, fault, and be replayed from its address.
            Op::Real(opcode) if opcode.format() == Format::Smem => {
                self.target.may_replay() && inst.defs[0].reg().is_some_and(|result| result.dwords > 1)
            }
            Op::Real(opcode) => opcode.has(Flags::EARLY_CLOBBER | Flags::MATRIX | Flags::WAVE_MATRIX),
            _ => false,
        }
    }

    /// Visits the results in a vector bank whose inactive lanes are overwritten too: those of matrix instructions, and
    /// the temporaries of whole-wave mode. Reserved registers are left out, since nothing else is ever in them.
    #[inline]
    pub fn visit_every_lane_writes(&self, inst: &Inst, bank: Bank, mut visit: impl FnMut(Reg)) {
        let is_matrix = match inst.assembly() {
            Some(id) => self.assemblies[id].has_matrix_instruction(),
            None => inst.flags().intersects(Flags::MATRIX | Flags::WAVE_MATRIX),
        };
        self.visit_operands(&inst.defs, |reg| {
            let is_whole_wave = self.registers.is_whole_wave(reg.first);
            if (is_matrix || is_whole_wave) && reg.bank == bank && !self.registers.is_reserved(reg.first) {
                visit(reg);
            }
        });
    }

    /// The VGPRs that the wave must have for an image instruction's data, where they are more than the data takes.
    pub fn counted_data(&self, inst: &Inst) -> Option<Reg> {
        let opcode = inst.opcode().filter(|_| inst.modifiers.d16)?;
        let dwords = inst.physical_modifiers(opcode).counted_data_dwords(&self.target)?;
        let data = inst.defs[0].reg().or(inst.uses[0].reg())?;
        (dwords > data.dwords).then(|| data.part(0, dwords))
    }

    /// RDNA runs a wave of 64 as two halves, and the first half's lane mask may not overwrite these scalars.
    #[inline]
    pub fn sources_of_both_halves<'a>(&self, inst: &'a Inst) -> impl Iterator<Item = Reg> + use<'a> {
        let is_split = self.target.has(Features::WAVE_MODES) && self.target.wave_size() == 64;
        let info = inst.opcode().filter(|opcode| is_split && opcode.format().is_vector_alu()).map(Opcode::info);
        let info = info.filter(|info| info.defs.iter().any(|def| def.value_type == ValueType::LaneMask));
        let sources = info.map_or(&[][..], |info| info.uses).iter().zip(&inst.uses);
        let data = sources.filter(|(info, _)| info.value_type != ValueType::LaneMask);
        data.filter_map(|(_, operand)| operand.reg()).filter(|reg| reg.bank == Bank::Scalar)
    }

    #[inline]
    pub fn visit_writes(&self, inst: &Inst, mut visit: impl FnMut(Reg, Access)) {
        let mut access = self.write_access(inst);
        let mut second = if inst.op == Op::InlineAssembly { Access::WriteEarly } else { access };
        if self.sources_of_both_halves(inst).next().is_some() {
            *(if inst.defs[1].reg().is_some() { &mut second } else { &mut access }) = Access::WriteEarly;
        }
        self.visit_operands(&inst.defs[..1], |reg| visit(reg, access));
        self.visit_operands(&inst.defs[1..], |reg| visit(reg, second));
    }

    /// Visits the uses, and the defs that are read as well.
    #[inline]
    pub fn visit_reads(&self, inst: &Inst, mut visit: impl FnMut(Reg)) {
        self.visit_operands(&inst.uses, &mut visit);
        if inst.flags().contains(Flags::READS_VCC) {
            visit(self.masks().vcc);
        }
        if inst.write_access() == Access::Modify {
            self.visit_operands(&inst.defs, visit);
        }
    }

    /// Visits the explicit uses, then the defs.
    #[inline]
    pub fn visit_registers(&self, inst: &Inst, mut visit: impl FnMut(Reg, Access)) {
        self.visit_operands(&inst.uses, |reg| visit(reg, Access::Read));
        self.visit_writes(inst, visit);
    }

    /// Rewrites every register of every instruction.
    pub fn map_registers(&mut self, mut map: impl FnMut(Reg) -> Reg) {
        self.blocks.values_mut().flat_map(|block| &mut block.insts).for_each(|inst| inst.map_registers(&mut map));
        self.lists.values_mut().flatten().for_each(|reg| *reg = map(*reg));
    }

    /// Fills in each block's predecessors and loop depth, from branches that do not fall through.
    pub fn link_blocks(&mut self) {
        self.blocks.values_mut().for_each(|block| block.predecessors.clear());
        for id in self.blocks.keys() {
            let targets: SmallVec<[BlockId; 2]> = self.blocks[id].branch_targets().collect();
            for target in targets {
                if self.blocks[target].predecessors.last() != Some(&id) {
                    self.blocks[target].predecessors.push(id);
                }
            }
        }
        // A loop is contiguous, from its header to the last block that branches back to it.
        let mut open_loops: Vec<BlockId> = Vec::new();
        for (id, block) in self.blocks.iter_mut() {
            while open_loops.pop_if(|&mut last| last < id).is_some() {}
            let last = block.predecessors.last().filter(|&&last| last >= id);
            open_loops.extend(last);
            (block.loop_depth, block.is_loop_header) = (open_loops.len() as u32, last.is_some());
        }
    }
}
