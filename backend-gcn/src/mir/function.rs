//! A machine function, and the queries on its instructions that need more than the instruction itself.

use std::sync::Arc;

use cranelift_entity::PrimaryMap;
use smallvec::SmallVec;
use wavesmith_isa::{Features, Flags, Format, Generation, Opcode, Target, ValueType};
use wavesmith_mc::System;

use super::assembly::InlineAssembly;
use super::block::{Block, Cfg};
use super::debug::DebugVariables;
use super::frame::Frame;
use super::inst::{Access, Inst, Op};
use super::mask::MaskOps;
use super::memory::scratch_access;
use super::notes::Array;
use super::operand::{AssemblyId, BlockId, ListId, Operand};
use super::registers::Registers;
use crate::abi::{self, CallingConvention, Clobbers, KernelInputs};
use crate::load_store::takes_one_stack_address;
use crate::module_assembly::ModuleAssembly;
use crate::register::{Bank, Reg};

/// A branch that is out of reach hops over *islands*, each a lone `s_branch`. With more blocks than this, their number
/// could grow with the square of the function's size.
const MOST_BLOCKS_FOR_ISLANDS: usize = 1000;

/// The most registers that a function may use.
#[derive(Clone, Copy, Debug, Default)]
pub struct Budget {
    pub sgprs: u32,
    pub vgprs: u32,
    pub agprs: u32,
    /// The most waves that could share a SIMD, whatever the registers. LDS and attributes set this limit.
    pub waves: u32,
    /// The occupancy that the scheduler has aimed at. SGPRs that allow as many waves cost nothing.
    pub aimed_waves: u32,
}

/// How many coalesced live ranges got their registers in each way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RangeCounts {
    /// Allocated by regalloc2, on the function's own instructions and CFG.
    pub regalloc2_on_cfg: u32,
    /// Placed by regalloc2, in a tier of ranges of one width.
    pub regalloc2_in_tiers: u32,
    /// Pinned to VCC, or to a register that the ABI copies them to or from.
    pub pinned: u32,
    /// Put in the lowest gap that the other ranges left.
    pub first_fit: u32,
    /// Moved or placed by the search that evicts ranges. One that had registers before is counted above too.
    pub by_eviction: u32,
    /// Split, since no register was free for the whole range.
    pub split: u32,
}

#[derive(Clone)]
pub struct Function {
    pub target: Target,
    /// The function's position in the module, which makes its labels unique.
    pub number: usize,
    pub convention: CallingConvention,
    pub system: System,
    /// The buffer resource through which scratch is reached, unless that is architected.
    pub scratch_resource: Reg,
    /// Under PAL, the high half of the address of the global information table, unless it is that of the code.
    pub table_high_half: Option<u32>,
    pub budget: Budget,
    pub blocks: PrimaryMap<BlockId, Block>,
    pub registers: Registers,
    /// The registers of each [`Operand::List`].
    pub lists: PrimaryMap<ListId, Vec<Reg>>,
    pub assemblies: PrimaryMap<AssemblyId, InlineAssembly>,
    pub frame: Frame,
    /// The arrays that the instructions' notes name.
    pub arrays: Vec<Array>,
    pub debug: DebugVariables,
    /// Whether the code is for a checked run on the emulator.
    pub for_checks: bool,
    /// The registers that any of the function's calls may change.
    pub call_clobbers: Clobbers,
    pub range_counts: RangeCounts,
    /// The module-level assembly, whose macros and symbols inline assembly may use.
    pub module_assembly: Arc<ModuleAssembly>,
}

impl Function {
    /// A function with no blocks.
    pub fn new(target: Target, convention: CallingConvention, budget: Budget) -> Function {
        Function {
            target,
            number: 0,
            convention,
            system: System::Hsa,
            scratch_resource: abi::SCRATCH_RESOURCE,
            table_high_half: None,
            budget,
            blocks: PrimaryMap::new(),
            registers: Registers::new(&target),
            lists: PrimaryMap::new(),
            assemblies: PrimaryMap::new(),
            frame: Frame::default(),
            arrays: Vec::new(),
            debug: DebugVariables::default(),
            for_checks: false,
            call_clobbers: Clobbers::ANY,
            range_counts: RangeCounts::default(),
            module_assembly: Arc::default(),
        }
    }

    /// Whether a vector phi follows the wave's edges.
    pub fn has_whole_wave_phis(&self) -> bool {
        let mut phis = self.blocks.values().flat_map(|block| &block.phis);
        self.registers.has_whole_wave() && phis.any(|phi| self.registers.is_whole_wave(phi.result.first))
    }

    pub fn masks(&self) -> &'static MaskOps {
        MaskOps::of(&self.target)
    }

    pub fn is_entry_function(&self) -> bool {
        self.convention.is_entry_function()
    }

    pub fn kernel_inputs(&self) -> Option<&KernelInputs> {
        self.convention.kernel_inputs()
    }

    /// The registers through which the function reaches its stack, should it have one.
    pub fn stack_registers(&self) -> SmallVec<[Reg; 3]> {
        let all = [self.scratch_resource, abi::STACK_POINTER, abi::FRAME_POINTER];
        let has_resource = abi::scratch_resource_dwords(&self.target) > 0;
        let has_pointers = self.frame_base().is_some() || self.frame.uses_stack_pointer();
        let start = if has_resource { 0 } else { 1 };
        let end = if has_pointers { all.len() } else { 1 };
        all[start..end].into()
    }

    /// Makes an access to a place in the frame whose offset no instruction holds. It goes through the VGPR `address`,
    /// since adding to the scalar base would clobber SCC.
    pub fn far_frame_access(&self, opcode: Opcode, data: Reg, address: Reg, offset: u32) -> Vec<Inst> {
        let mut insts = vec![Inst::constant(address, offset, &self.target)];
        let mut base = self.frame_base();
        if let Some(base) = base.take_if(|_| takes_one_stack_address(&self.target)) {
            insts.push(Inst::new(Opcode::VAddU32, &[address.into()], &[base.into(), address.into()]));
        }
        insts.push(self.scratch_access(opcode, data, Some(address), base, 0));
        insts
    }

    /// Makes an access to scratch; see [`scratch_access`].
    pub fn scratch_access(
        &self,
        opcode: Opcode,
        data: Reg,
        lane_offset: Option<Reg>,
        base: Option<Reg>,
        offset: i32,
    ) -> Inst {
        scratch_access(self.scratch_resource, opcode, data, lane_offset, base, offset)
    }

    /// The SGPRs that hold the stack's registers and the return address, and so are never allocated.
    pub fn reserved_sgprs(&self) -> Vec<u32> {
        let stack = self.stack_registers();
        let return_address = stack.contains(&abi::STACK_POINTER).then_some(abi::RETURN_ADDRESS);
        stack.iter().copied().chain(return_address).flat_map(Reg::units).collect()
    }

    /// The register that points to the start of the frame. An entry function's frame starts at zero, so it has none
    /// unless an access needs an address.
    pub fn frame_base(&self) -> Option<Reg> {
        let base = if self.frame.uses_stack_pointer() { abi::FRAME_POINTER } else { abi::STACK_POINTER };
        if self.is_entry_function() {
            takes_one_stack_address(&self.target).then_some(abi::FRAME_POINTER)
        } else {
            Some(base)
        }
    }

    /// Whether the function needs scratch to be set up, for itself or for its callees.
    pub fn uses_scratch(&self) -> bool {
        self.frame.size > 0 || self.frame.uses_stack_pointer() || self.frame.is_accessed
    }

    /// Whether long branches jump through VCC instead of hopping over islands. VCC is then kept free between blocks.
    pub fn jumps_through_vcc(&self) -> bool {
        self.blocks.len() > MOST_BLOCKS_FOR_ISLANDS
    }

    pub fn insts(&self) -> impl Iterator<Item = &Inst> {
        self.blocks.values().flat_map(|block| &block.insts)
    }

    /// The function's instructions, then those inside its inline assembly once that has been assembled.
    pub fn insts_with_assembly(&self) -> impl Iterator<Item = &Inst> {
        self.insts().chain(self.assemblies.values().flat_map(|statement| &statement.insts))
    }

    /// The number of instructions.
    pub fn size(&self) -> usize {
        self.blocks.values().map(|block| block.insts.len()).sum()
    }

    /// One more than the number of the highest physical register in use, for a vector bank.
    pub fn registers_used(&self, bank: Bank) -> u32 {
        let mut count = 0;
        for inst in self.insts_with_assembly() {
            self.visit_registers(inst, |reg, _| {
                if reg.bank == bank && !reg.is_virtual() {
                    count = count.max(reg.number() + u32::from(reg.dwords));
                }
            });
        }
        count
    }

    /// The graph along which a register's value flows.
    pub fn cfg_of(&self, reg: Reg) -> Cfg {
        if self.registers.is_whole_wave(reg.first) { Cfg::Wave } else { Cfg::of_bank(reg.bank) }
    }

    /// Visits each register among the operands, those in lists included.
    #[inline(always)]
    pub fn visit_operands(&self, operands: &[Operand], mut visit: impl FnMut(Reg)) {
        for operand in operands {
            match *operand {
                Operand::Reg(reg) => visit(reg),
                Operand::List(list) => self.lists[list].iter().copied().for_each(&mut visit),
                _ => {}
            }
        }
    }

    /// Like [`Inst::write_access`], but it also knows which writes are early clobbers on this processor.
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
            // Where LDS has only 16 banks, this runs in two passes.
            Op::Real(Opcode::VInterpP1F32) => self.target.generation() < Generation::Gfx9,
            Op::Real(opcode) => opcode.has(Flags::EARLY_CLOBBER | Flags::MATRIX | Flags::WAVE_MATRIX),
            _ => false,
        }
    }

    /// Whether the instruction is, or contains, a matrix instruction. Those write their result in every lane.
    #[inline]
    pub fn is_matrix(&self, inst: &Inst) -> bool {
        match inst.assembly() {
            Some(id) => self.assemblies[id].has_matrix_instruction(&self.module_assembly),
            None => inst.flags().intersects(Flags::MATRIX | Flags::WAVE_MATRIX),
        }
    }

    /// The opcode with which the text of an inline-assembly statement starts, if it names one plainly.
    pub fn first_opcode_of_assembly(&self, inst: &Inst) -> Option<Opcode> {
        Opcode::named(self.assemblies[inst.assembly()?].text.split_whitespace().next()?, &self.target)
    }

    /// Whether an instruction can read or write the VGPRs of lanes that are turned off.
    pub fn reaches_inactive_lanes(&self, inst: &Inst) -> bool {
        self.is_matrix(inst)
            || inst.flags().intersects(Flags::IGNORES_EXEC | Flags::PERMUTES_LANES | Flags::SWAPS)
            || inst.modifiers.dpp.fetch_inactive
            || matches!(inst.op, Op::InlineAssembly | Op::Real(wavesmith_isa::Opcode::VPermlane64B32))
    }

    /// Whether anything but control flow may change `exec`. If nothing does, a block runs with every lane of the blocks
    /// that it dominates.
    pub fn sets_exec_explicitly(&self) -> bool {
        self.insts().any(|inst| self.is_opaque_assembly(inst) || inst.op == Op::Copy && inst.writes_exec())
    }

    /// Whether the instruction is inline assembly that may do more than arithmetic on its operands.
    pub fn is_opaque_assembly(&self, inst: &Inst) -> bool {
        inst.assembly().is_some_and(|id| !self.assemblies[id].is_plain_arithmetic)
    }

    /// On processors with a D16 bug, an image instruction counts a whole VGPR for each 16-bit channel, and the wave
    /// must have all of those. Returns the VGPRs that it counts, if they are more than its data takes.
    pub fn counted_data(&self, inst: &Inst) -> Option<Reg> {
        let opcode = inst.opcode().filter(|_| inst.modifiers.d16)?;
        let dwords = inst.physical_modifiers(opcode).counted_data_dwords(&self.target)?;
        let data = inst.defs[0].reg().or(inst.uses[0].reg())?;
        (dwords > data.dwords).then(|| data.part(0, dwords))
    }

    /// The scalar sources that the instruction's lane mask may not overwrite. RDNA runs a wave of 64 as two halves,
    /// and the second half reads them after the first has written its part of the mask.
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
        let mut first = self.write_access(inst);
        let mut second = if inst.op == Op::InlineAssembly { Access::WriteEarly } else { first };
        if self.sources_of_both_halves(inst).next().is_some() {
            // The lane mask is the last def.
            let mask_access = if inst.defs[1].reg().is_some() { &mut second } else { &mut first };
            *mask_access = Access::WriteEarly;
        }
        self.visit_operands(&inst.defs[..1], |reg| visit(reg, first));
        self.visit_operands(&inst.defs[1..], |reg| visit(reg, second));
    }

    /// Visits the uses, an implicit VCC, and the defs that are read as well.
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

    /// Visits each register that is an input of a phi, with the predecessor that it comes from.
    pub fn visit_phi_inputs(&self, mut visit: impl FnMut(Reg, BlockId)) {
        for phi in self.blocks.values().flat_map(|block| &block.phis) {
            for &(predecessor, input) in &phi.inputs {
                if let Operand::Reg(reg) = input {
                    visit(reg, predecessor);
                }
            }
        }
    }

    /// Rewrites every register of every instruction and phi.
    pub fn map_registers(&mut self, mut map: impl FnMut(Reg) -> Reg) {
        for block in self.blocks.values_mut() {
            for phi in &mut block.phis {
                phi.result = map(phi.result);
                for (_, input) in &mut phi.inputs {
                    if let Operand::Reg(reg) = input {
                        *reg = map(*reg);
                    }
                }
            }
            for inst in &mut block.insts {
                inst.map_registers(&mut map);
            }
        }
        for reg in self.lists.values_mut().flatten() {
            *reg = map(*reg);
        }
    }

    /// Rewrites the registers of one instruction, those in its lists included. `map` is told whether each is a def.
    pub fn map_operands(&mut self, block: BlockId, index: usize, mut map: impl FnMut(Reg, Access) -> Reg) {
        let Inst { defs, uses, .. } = &mut self.blocks[block].insts[index];
        for (operands, access) in [(&mut uses[..], Access::Read), (&mut defs[..], Access::Write)] {
            for operand in operands {
                match operand {
                    Operand::Reg(reg) => *reg = map(*reg, access),
                    Operand::List(list) => self.lists[*list].iter_mut().for_each(|reg| *reg = map(*reg, access)),
                    _ => {}
                }
            }
        }
    }
}
