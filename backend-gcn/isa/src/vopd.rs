//! Dual issue (VOPD): which two vector instructions can be encoded as one.

use crate::validate::require;
use crate::{Family, Features, Flags, Form, Generation, Illegal, IllegalInstruction, Instruction, Modifiers};
use crate::{Opcode, Operand, Register, Target, ValueType};

/// The positions of a pair that an opcode can take, as one bit for each.
type Positions = u8;
const NEITHER: Positions = 0;
const X: Positions = 1;
const Y: Positions = 2;
const BOTH: Positions = X | Y;

/// The opcodes that can be paired. Each has its number, and its positions in VOPD on RDNA, in VOPD on a processor that
/// also has VOPD3, and in VOPD3.
const DUAL_OPCODES: [(Opcode, u8, [Positions; 3]); 29] = {
    use Opcode::*;
    [
        (VFmacF32, 0, [BOTH, BOTH, BOTH]),
        (VFmaakF32, 1, [BOTH, BOTH, NEITHER]),
        (VFmamkF32, 2, [BOTH, BOTH, NEITHER]),
        (VMulF32, 3, [BOTH, BOTH, BOTH]),
        (VAddF32, 4, [BOTH, BOTH, BOTH]),
        (VSubF32, 5, [BOTH, BOTH, BOTH]),
        (VSubrevF32, 6, [BOTH, BOTH, BOTH]),
        (VMulLegacyF32, 7, [BOTH, BOTH, BOTH]),
        (VMovB32, 8, [BOTH, BOTH, BOTH]),
        (VCndmaskB32, 9, [BOTH, BOTH, BOTH]),
        (VMaxF32, 10, [BOTH, BOTH, BOTH]),
        (VMinF32, 11, [BOTH, BOTH, BOTH]),
        (VDot2cF32F16, 12, [BOTH, NEITHER, NEITHER]),
        (VDot2cF32Bf16, 13, [BOTH, NEITHER, NEITHER]),
        (VAddU32, 16, [Y, Y, BOTH]),
        (VLshlrevB32, 17, [Y, Y, BOTH]),
        (VAndB32, 18, [Y, NEITHER, NEITHER]),
        (VBitop3B32, 18, [NEITHER, NEITHER, Y]),
        (VFmaF32, 19, [NEITHER, NEITHER, BOTH]),
        (VSubU32, 20, [NEITHER, Y, BOTH]),
        (VLshrrevB32, 21, [NEITHER, Y, BOTH]),
        (VAshrrevI32, 22, [NEITHER, Y, BOTH]),
        (VMaxI32, 23, [NEITHER, Y, Y]),
        (VMinI32, 24, [NEITHER, Y, Y]),
        (VFmaF64, 32, [NEITHER, NEITHER, X]),
        (VAddF64, 33, [NEITHER, NEITHER, X]),
        (VMulF64, 34, [NEITHER, NEITHER, X]),
        (VMaxF64, 35, [NEITHER, NEITHER, X]),
        (VMinF64, 36, [NEITHER, NEITHER, X]),
    ]
};

impl Opcode {
    /// The opcodes that can be paired on some processor.
    pub(crate) fn pairable() -> impl Iterator<Item = Opcode> {
        DUAL_OPCODES.iter().map(|row| row.0)
    }

    /// The opcode's number in the encodings of a pair.
    pub(crate) fn dual_number(self) -> Option<u8> {
        DUAL_OPCODES.iter().find(|row| row.0 == self).map(|row| row.1)
    }

    /// The opcode that has this number in a pair whose instructions have this form.
    pub(crate) fn of_dual_number(number: u8, form: Form) -> Option<Opcode> {
        let is_there =
            |[rdna, short, long]: [Positions; 3]| NEITHER != if form == Form::E64 { long } else { rdna | short };
        DUAL_OPCODES.iter().find(|row| row.1 == number && is_there(row.2)).map(|row| row.0)
    }

    /// Whether the opcode can stand at this position of a pair: 0 for X, and 1 for Y. `form` is `Native` for VOPD, and
    /// `E64` for VOPD3.
    pub fn can_pair_at(self, position: usize, form: Form, target: &Target) -> bool {
        let column = match (form, target.has(Features::DUAL_ISSUE_E64)) {
            (Form::Native, false) => 0,
            (Form::Native, true) => 1,
            (Form::E64, true) => 2,
            _ => return false,
        };
        DUAL_OPCODES.iter().any(|row| row.0 == self && row.2[column] >> position & 1 != 0)
    }
}

impl Instruction {
    /// How many sources the text of one half of a pair has. VOPD leaves out `vcc`, and `v_dual_bitop2_b32` its zero.
    pub(crate) fn written_dual_sources(&self) -> usize {
        let omits_mask = self.form == Form::Native && self.opcode.has_operand(ValueType::LaneMask);
        self.opcode.info().uses.len() - usize::from(omits_mask || self.opcode.has(Flags::TRUTH_TABLE))
    }
}

/// The part of the opcode's VOPD mnemonic that follows `v_dual_`.
pub(crate) fn stem(opcode: Opcode, family: Family) -> &'static str {
    match opcode {
        Opcode::VDot2cF32Bf16 => "dot2acc_f32_bf16",
        Opcode::VBitop3B32 => "bitop2_b32",
        _ => &opcode.mnemonic_on(family)["v_".len()..],
    }
}

/// The VGPR that is read through each of the three ports.
fn ports(instruction: &Instruction) -> [Option<Register>; 3] {
    let [first, second, third, ..] = instruction.uses;
    let third = if instruction.opcode.has(Flags::READS_DESTINATION) { instruction.defs[0] } else { third };
    [first, second, third].map(|operand| operand.register().filter(|each| each.is_vgpr()))
}

pub(crate) fn validate(pair: &[Instruction; 2], target: &Target) -> Result<(), IllegalInstruction> {
    for (position, half) in pair.iter().enumerate() {
        check_half(half, position, target).map_err(|cause| half.illegal(target, cause))?;
    }
    check_together(pair, target).map_err(|cause| pair[1].illegal(target, cause))
}

/// Checks one instruction of a pair. It does not ask `exists_on`, because `v_dot2acc_f32_bf16` exists only in pairs.
fn check_half(half: &Instruction, position: usize, target: &Target) -> Result<(), Illegal> {
    let is_possible = target.has(Features::DUAL_ISSUE) && target.wave_size() == 32;
    require(is_possible, Illegal::Modifier("dual issue needs wave32, on gfx11 or later"))?;
    require(
        half.opcode.can_pair_at(position, half.form, target),
        Illegal::Modifier("cannot stand in this place of a pair"),
    )?;
    if half.form == Form::E64 {
        check_long_half(half)?;
    }
    half.check_operands_and_modifiers(target)
}

/// Checks what VOPD3 lacks of VOP3.
fn check_long_half(half: &Instruction) -> Result<(), Illegal> {
    let kept = Modifiers { neg: half.modifiers.neg, immediate: half.modifiers.immediate, ..Modifiers::default() };
    require(half.modifiers == kept, Illegal::Modifier("takes no modifier but neg in a pair"))?;
    require(!half.uses[0].is_literal(), Illegal::Use(0, "cannot be a literal in this pair"))?;
    for (position, operand) in half.opcode.info().uses.iter().enumerate().skip(1) {
        if position == 2 && half.opcode.has(Flags::TRUTH_TABLE) {
            require(half.uses[position] == Operand::ZERO, Illegal::Use(position, "must be zero in a pair"))?;
        } else if operand.value_type != ValueType::LaneMask {
            require(half.uses[position].is_vgpr(), Illegal::Use(position, "must be a VGPR in a pair"))?;
        }
    }
    Ok(())
}

/// Whether two operands have a dword in the same one of so many banks.
fn share_a_bank(one: Register, other: Register, banks: usize) -> bool {
    one.indices().any(|one| other.indices().any(|other| one % banks == other % banks))
}

fn check_together([first, second]: &[Instruction; 2], target: &Target) -> Result<(), Illegal> {
    require(first.form == second.form, Illegal::NoSuchForm(second.form))?;
    let is_long = first.form == Form::E64;
    for (one, other) in first.def_registers().zip(second.def_registers()) {
        require(!one.overlaps(other), Illegal::Def(0, "is written by both of a pair"))?;
        let is_apart = is_long || !share_a_bank(one, other, 2);
        require(is_apart, Illegal::Def(0, "must be odd in one of a pair, and even in the other"))?;
    }
    let banks_of_ports = [4, 4, if is_long { 4 } else { 2 }];
    // On gfx12 the second of two moves reads through the third port.
    let is_two_moves =
        target.generation() >= Generation::Gfx12 && [first.opcode, second.opcode] == [Opcode::VMovB32; 2];
    for (port, ((one, other), banks)) in ports(first).into_iter().zip(ports(second)).zip(banks_of_ports).enumerate() {
        let collides = one.zip(other).is_some_and(|(one, other)| share_a_bank(one, other, banks));
        let may_share_bank = is_two_moves || one == other && target.has(Features::DUAL_SHARED_SOURCE);
        require(may_share_bank || !collides, Illegal::Use(port, "is in the same VGPR bank in both of a pair"))?;
    }
    let literals = first.literal().zip(second.literal());
    require(literals.is_none_or(|(one, other)| one == other), Illegal::TwoLiterals)?;
    let is_shared = |(at, operand): (usize, &Operand)| {
        first.is_on_constant_bus(at) && !first.uses[..at].contains(operand) && second.uses.contains(operand)
    };
    let shared = first.uses.iter().enumerate().filter(|&each| is_shared(each)).count();
    let reads = first.constant_bus_reads() + second.constant_bus_reads() - shared;
    require(reads <= target.processor.constant_bus_width.into(), Illegal::ConstantBus)
}
