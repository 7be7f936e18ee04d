//! Builds machine IR in SSA form from operations on [`Part`]s. It knows nothing of LLVM IR.
//!
//! An operation uses the scalar unit if its operands are all scalar and the unit has an instruction for it. The builder
//! folds constants, uses known bits to simplify, reuses results that it has already computed, and moves an operand into
//! another register only where the encoding demands it. Every instruction that it emits has legal operands.
//!
//! An *exec region* is a run of one block's instructions during which `exec` does not change. A vector result is valid
//! only in the lanes that were on when it was computed, so results are reused only within one exec region.

mod alu;
mod bits;
mod carry;
mod compare;
mod control;
mod cse;
mod indexed;
mod integer;
mod integer_64;
mod known_bits;
mod mask;
mod operands;
mod packed;
mod part;
mod strength_reduction;

use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;
use wavesmith_frontend::ir::{GlobalId, Metadata};
use wavesmith_isa::{Flags, Opcode, Target};

pub use bits::CountFrom;
pub use carry::Carrying;
pub use compare::{Comparison, Relation};
pub use control::Label;
pub use indexed::ArrayIndex;
pub use integer::{Logic, MinMax, Shift, Signedness};
pub use part::{ONES, Pair, Part, Parts, Source, ZERO, any_vector, as_constant_64, bank_of, is_inline_integer};

use crate::mir::{Bank, Block, BlockId, Function, Inst, MaskOps, MemoryFacts, Op, Operand, Reg, TupleKind};

pub struct Builder {
    pub function: Function,
    pub target: Target,
    /// The opcodes and the registers for lane masks of the function's wave size.
    pub masks: &'static MaskOps,
    /// The first opcode that was emitted although the processor lacks it. The caller turns it into an error.
    pub missing_opcode: Option<Opcode>,
    /// The debug location that new instructions get.
    pub location: Metadata,
    /// The alias class and the alignment that new loads and stores get.
    pub memory_facts: MemoryFacts,

    /// The block under construction. It is added to `function` when the next one starts.
    block: Block,
    /// The block that each label stands for. Until `finish`, a branch holds a label in place of its target.
    labels: PrimaryMap<BlockId, BlockId>,
    phi_inputs: Vec<control::PhiInput>,

    /// The number of the current exec region. Regions are numbered from 1 through the whole function.
    exec_region: u32,
    /// The results that can be reused.
    available: FxHashMap<cse::Expression, cse::Available>,
    /// The tuples that [`Builder::shared_tuple`] has made in this exec region.
    shared_tuples: FxHashMap<part::Parts, Reg>,
    /// The value that `m0` holds, if that was set in the current exec region.
    m0: Option<Part>,
    /// What is known of the value of each register unit.
    known_bits: Vec<known_bits::KnownBits>,
    /// The sums and products that strength reduction may derive new values from.
    progressions: strength_reduction::Progressions,

    /// Whether new vector registers hold whole-wave values.
    is_whole_wave: bool,
    /// The reserved VGPR that all of the function's `v_writelane_b32` instructions share.
    write_lane_vgpr: Option<Reg>,
}

impl Builder {
    /// Starts to fill a function that has no blocks yet.
    pub fn new(function: Function) -> Builder {
        assert!(function.blocks.is_empty());
        Builder {
            target: function.target,
            masks: function.masks(),
            missing_opcode: None,
            location: Metadata::EMPTY_TUPLE,
            memory_facts: MemoryFacts::default(),
            block: Block::default(),
            labels: PrimaryMap::new(),
            phi_inputs: Vec::new(),
            exec_region: 1,
            available: FxHashMap::default(),
            shared_tuples: FxHashMap::default(),
            m0: None,
            known_bits: vec![Default::default(); function.registers.unit_count()],
            progressions: Default::default(),
            is_whole_wave: false,
            write_lane_vgpr: None,
            function,
        }
    }

    /// Whether the processor has this opcode.
    pub fn has(&self, opcode: Opcode) -> bool {
        opcode.exists_on(&self.target)
    }

    /// Appends an instruction to the current block. Its operands must already be legal.
    #[inline]
    pub fn push(&mut self, inst: Inst) {
        if let Some(opcode) = inst.opcode().filter(|&opcode| !self.has(opcode)) {
            self.missing_opcode.get_or_insert(opcode);
        }
        if inst.defs[0] == Reg::M0.into() || inst.flags().contains(Flags::WRITES_M0) {
            self.m0 = None;
        }
        let accesses_memory = inst.flags().intersects(Flags::LOAD | Flags::STORE);
        let memory = if accesses_memory { self.memory_facts } else { inst.memory };
        self.block.insts.push(Inst { location: self.location, memory, ..inst });
    }

    /// Appends an instruction with no modifiers. Its operands must already be legal.
    pub fn emit(&mut self, opcode: Opcode, defs: &[Operand], uses: &[Operand]) {
        self.push(Inst::new(opcode, defs, uses));
    }

    fn new_register_as(&mut self, kind: TupleKind, bank: Bank, dwords: u8) -> Reg {
        let reg = self.function.registers.create_as(kind, bank, dwords);
        self.known_bits.resize(self.function.registers.unit_count(), Default::default());
        reg
    }

    pub fn new_register(&mut self, bank: Bank, dwords: u8) -> Reg {
        let kind = if self.is_whole_wave && bank != Bank::Scalar { TupleKind::WholeWave } else { TupleKind::Ordinary };
        self.new_register_as(kind, bank, dwords)
    }

    pub fn new_vgpr(&mut self) -> Reg {
        self.new_register(Bank::Vector, 1)
    }

    pub fn new_sgpr(&mut self) -> Reg {
        self.new_register(Bank::Scalar, 1)
    }

    pub fn new_mask_register(&mut self) -> Reg {
        self.new_register(Bank::Scalar, self.masks.dwords)
    }

    /// Creates a whole-wave VGPR that is reserved for the whole function, and may be written more than once.
    fn new_reserved_vgpr(&mut self) -> Reg {
        self.new_register_as(TupleKind::Reserved, Bank::Vector, 1)
    }

    /// The VGPR on which `v_writelane_b32` works. That instruction ignores `exec`, so it needs a register in which no
    /// inactive lane keeps a value.
    pub fn write_lane_vgpr(&mut self) -> Reg {
        let vgpr = self.write_lane_vgpr.unwrap_or_else(|| self.new_reserved_vgpr());
        *self.write_lane_vgpr.insert(vgpr)
    }

    /// Makes the vector registers that are created from now on whole-wave ones.
    pub fn enter_whole_wave_mode(&mut self) {
        assert!(!self.is_whole_wave, "whole-wave mode does not nest");
        self.is_whole_wave = true;
    }

    pub fn leave_whole_wave_mode(&mut self) {
        self.is_whole_wave = false;
    }

    pub fn is_whole_wave(&self) -> bool {
        self.is_whole_wave
    }

    /// Copies a vector part into a whole-wave register, where lanes that are turned off later still keep their values.
    /// Any other part is returned as it is.
    pub fn whole_wave_copy(&mut self, part: Part) -> Part {
        let part = self.apply_shift(part);
        if !part.is_vector() {
            return part;
        }
        let copy = self.new_register_as(TupleKind::WholeWave, Bank::Vector, 1);
        self.assign(copy, &[part]);
        Part::of(copy)
    }

    /// Copies a register, which may be a physical one, into a new virtual register.
    pub fn copy_of(&mut self, source: Reg) -> Reg {
        let copy = self.new_register(source.bank, source.dwords);
        self.push(Inst::copy(copy, source));
        copy
    }

    /// Sets `m0`, unless it is known to hold the value already.
    pub fn set_m0(&mut self, value: Part) {
        if self.m0 != Some(value) {
            self.assign(Reg::M0, &[value]);
            self.m0 = Some(value);
        }
    }

    /// Makes one operand of any number of registers, for a call, a return or inline assembly.
    pub fn register_list(&mut self, registers: Vec<Reg>) -> Operand {
        Operand::List(self.function.lists.push(registers))
    }

    /// Computes the address of a symbol from the program counter.
    pub fn pc_relative_address(&mut self, symbol: GlobalId) -> Pair {
        let expression = cse::Expression::SymbolAddress(Op::Address, symbol);
        let [address, _] = self.reuse_or_emit(expression, |builder| [builder.address_pseudo(Op::Address, symbol); 2]);
        Part::pair(address)
    }

    /// Loads the address of a symbol from the global offset table.
    pub fn address_from_got(&mut self, symbol: GlobalId) -> Pair {
        let [address, _] = self.reuse_or_emit(cse::Expression::SymbolAddress(Op::TableAddress, symbol), |builder| {
            let entry = builder.address_pseudo(Op::TableAddress, symbol);
            let address = builder.new_register(Bank::Scalar, 2);
            builder.emit(Opcode::SLoadDwordx2, &[address.into()], &[entry.into()]);
            [address; 2]
        });
        Part::pair(address)
    }

    fn address_pseudo(&mut self, op: Op, symbol: GlobalId) -> Reg {
        let address = self.new_register(Bank::Scalar, 2);
        self.push(Inst::pseudo(op, &[address.into()], &[Operand::Symbol(symbol)]));
        address
    }
}
