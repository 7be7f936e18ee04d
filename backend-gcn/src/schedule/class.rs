//! The classes of instruction that barriers tell apart, and how freely each instruction may move.

use wavesmith_isa::{Features, Flags, Format, Opcode};

use crate::mir::{Function, Inst, Op, Purpose, Reg, WaitMask};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// A copy, a marker, or an instruction that only controls the wave.
    Other,
    Salu,
    Valu,
    Transcendental,
    Matrix,
    VectorLoad,
    /// A vector load of memory that never changes.
    InvariantLoad,
    /// A store or an atomic.
    VectorStore,
    /// A flat access may reach LDS too.
    FlatLoad,
    FlatStore,
    LdsLoad,
    LdsStore,
    /// An exchange between lanes that goes through the LDS unit, but touches no memory.
    Permute,
    ScalarLoad,
    InvariantScalarLoad,
}

impl Class {
    pub const ALL: [Class; 15] = {
        use Class::*;
        [
            Other,
            Salu,
            Valu,
            Transcendental,
            Matrix,
            VectorLoad,
            InvariantLoad,
            VectorStore,
            FlatLoad,
            FlatStore,
            LdsLoad,
            LdsStore,
            Permute,
            ScalarLoad,
            InvariantScalarLoad,
        ]
    };

    pub fn of(inst: &Inst) -> Class {
        let Some(opcode) = inst.opcode() else { return Class::Other };
        let (format, writes) = (opcode.format(), opcode.has(Flags::STORE | Flags::ATOMIC));
        let is_invariant = inst.memory.class.is_invariant;
        match format {
            _ if opcode.has(Flags::SIDE_EFFECTS | Flags::BRANCH) => Class::Other,
            _ if opcode.has(Flags::MATRIX | Flags::WAVE_MATRIX) => Class::Matrix,
            _ if opcode.has(Flags::TRANSCENDENTAL) => Class::Transcendental,
            _ if format.is_vector_alu() => Class::Valu,
            _ if format.is_scalar_alu() => Class::Salu,
            Format::Ds if writes => Class::LdsStore,
            Format::Ds if opcode.has(Flags::LOAD) => Class::LdsLoad,
            Format::Ds => Class::Permute,
            Format::Flat if writes => Class::FlatStore,
            Format::Flat if !is_invariant => Class::FlatLoad,
            _ if writes => Class::VectorStore,
            Format::Smem if is_invariant => Class::InvariantScalarLoad,
            Format::Smem => Class::ScalarLoad,
            _ if is_invariant => Class::InvariantLoad,
            _ => Class::VectorLoad,
        }
    }

    pub fn is_load(self) -> bool {
        Classes::LOADS.has(self)
    }
}

/// A set of classes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Classes(u16);

impl Classes {
    pub const NONE: Classes = Classes(0);
    pub const LDS: Classes = Classes::of(&[Class::LdsLoad, Class::LdsStore, Class::Permute]);
    pub const VECTOR_LOADS: Classes = Classes::of(&[Class::VectorLoad, Class::InvariantLoad, Class::FlatLoad]);
    const VECTOR_STORES: Classes = Classes::of(&[Class::VectorStore, Class::FlatStore]);
    const LDS_CONTENTS: Classes = Classes::of(&[Class::LdsLoad, Class::LdsStore, Class::FlatLoad, Class::FlatStore]);
    pub const WRITABLE_MEMORY: Classes =
        Classes::of(&[Class::VectorLoad, Class::VectorStore, Class::ScalarLoad]).with(Classes::LDS_CONTENTS);
    const SCALAR_LOADS: Classes = Classes::of(&[Class::ScalarLoad, Class::InvariantScalarLoad]);
    const LOADS: Classes =
        Classes::of(&[Class::LdsLoad, Class::Permute]).with(Classes::VECTOR_LOADS).with(Classes::SCALAR_LOADS);
    /// All that a wait counter counts.
    const COUNTED: Classes = Classes::LOADS.with(Classes::WRITABLE_MEMORY);
    const ALU: Classes = Classes::of(&[Class::Salu, Class::Valu, Class::Transcendental, Class::Matrix]);

    /// What each bit of the mask of `llvm.amdgcn.sched.barrier` names, from the lowest.
    const MASK_BITS: [Classes; 11] = [
        Classes::ALU,
        Classes::of(&[Class::Valu]),
        Classes::of(&[Class::Salu]),
        Classes::of(&[Class::Matrix]),
        Classes::VECTOR_STORES.with(Classes::VECTOR_LOADS),
        Classes::VECTOR_LOADS,
        Classes::VECTOR_STORES,
        Classes::LDS,
        Classes::of(&[Class::LdsLoad, Class::Permute]),
        Classes::of(&[Class::LdsStore]),
        Classes::of(&[Class::Transcendental]),
    ];

    pub const fn of(classes: &[Class]) -> Classes {
        let (mut bits, mut index) = (0, 0);
        while index < classes.len() {
            bits |= 1 << classes[index] as u16;
            index += 1;
        }
        Classes(bits)
    }

    /// The classes that the mask of a scheduling barrier or of a group names.
    pub fn of_mask(mask: u16) -> Classes {
        let named = (0..).zip(Classes::MASK_BITS).filter(|&(bit, _)| mask >> bit & 1 != 0);
        named.fold(Classes::NONE, |all, (_, classes)| all.with(classes))
    }

    const fn with(self, other: Classes) -> Classes {
        Classes(self.0 | other.0)
    }

    fn without(self, other: Classes) -> Classes {
        Classes(self.0 & !other.0)
    }

    pub fn has(self, class: Class) -> bool {
        self.0 >> class as u16 & 1 != 0
    }

    pub fn contains(self, other: Classes) -> bool {
        self.0 & other.0 == other.0
    }

    pub fn members(self) -> impl Iterator<Item = Class> {
        Class::ALL.into_iter().filter(move |&class| self.has(class))
    }
}

/// What may move across a node, as far as its registers and the aliases of a plain access allow.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mobility {
    Free,
    /// Neither these classes nor any other barrier may cross the node.
    Barrier(Classes),
    Fixed,
}

impl Mobility {
    /// The mobility of one instruction, or of several that pass SCC or VCC between them.
    pub fn of(function: &Function, insts: &[Inst]) -> Mobility {
        let is_memory = |inst: &Inst| inst.flags().intersects(Flags::LOAD | Flags::STORE);
        let reads_vcc = insts[insts.len() - 1].flags().contains(Flags::READS_VCC);
        match insts {
            [_, reader] if reads_vcc && !reader.is_scheduling_boundary() => Mobility::Free,
            _ if reads_vcc => Mobility::Fixed,
            [inst] if inst.is_scheduling_boundary() => Mobility::of_boundary(function, inst),
            [_] => Mobility::Free,
            _ if insts.iter().any(|inst| inst.is_scheduling_boundary() || is_memory(inst)) => Mobility::Fixed,
            _ => Mobility::Free,
        }
    }

    fn of_boundary(function: &Function, inst: &Inst) -> Mobility {
        // A load that is hoisted over a wait for all loads would only make that wait longer.
        let with_vector_loads = Classes::WRITABLE_MEMORY.with(Classes::VECTOR_LOADS);
        let immediate = inst.modifiers.immediate;
        let blocked = match inst.op {
            _ if inst.has_physical_operand() || inst.writes_exec() => return Mobility::Fixed,
            Op::ScheduleGroup | Op::Interleave => return Mobility::Free,
            Op::Boundary if immediate != 0 => Classes::COUNTED.with(Classes::ALU).without(Classes::of_mask(immediate)),
            Op::InlineAssembly => return Mobility::of_assembly(function, inst),
            Op::OrderingWait if immediate & WaitMask::VECTOR_LOADS != 0 => with_vector_loads,
            Op::Real(Opcode::SBarrier) if !function.target.has(Features::BACK_OFF_BARRIER) => with_vector_loads,
            _ if inst.purpose == Purpose::OrdersLds => Classes::LDS_CONTENTS,
            Op::Fence | Op::OrderingWait => Classes::WRITABLE_MEMORY,
            Op::Real(
                Opcode::SBarrier | Opcode::SBarrierSignal | Opcode::SBarrierSignalIsfirst | Opcode::SBarrierWait,
            ) => Classes::WRITABLE_MEMORY,
            // The program counts the operations between such a wait and the one that it is for.
            Op::AsyncMark | Op::AsyncWait | Op::Real(Opcode::SWaitcnt) => Classes::COUNTED,
            Op::Real(opcode) if opcode.format().is_vector_memory() => with_vector_loads,
            Op::Real(opcode) if opcode.format() == Format::Ds && !opcode.has(Flags::SIDE_EFFECTS) => {
                Classes::WRITABLE_MEMORY
            }
            _ => return Mobility::Fixed,
        };
        Mobility::Barrier(blocked)
    }

    fn of_assembly(function: &Function, inst: &Inst) -> Mobility {
        let statement = &function.assemblies[inst.assembly().expect("inline assembly names its statement")];
        let mut has_only_virtual_registers = true;
        function.visit_registers(inst, |reg: Reg, _| has_only_virtual_registers &= reg.is_virtual());
        if !has_only_virtual_registers || !statement.is_plain_arithmetic {
            Mobility::Fixed
        } else if inst.purpose != Purpose::Ordered {
            Mobility::Free
        } else if statement.clobbers_memory {
            Mobility::Barrier(Classes::COUNTED)
        } else {
            Mobility::Barrier(Classes::NONE)
        }
    }
}
