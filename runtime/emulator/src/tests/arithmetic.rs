//! Arithmetic against the host's, and the coverage of the instruction table.

use wavesmith_isa::{
    Features, Flags, Generation, OperandClass, Processor, Register, SdwaSelect, SdwaUnused, ValueType,
};
use wavesmith_loader::FaultKind;

use super::*;

/// Puts `sources` in v1 up and 0xaaaa_bbbb in v8, and gives v8 after `instruction`.
fn result_of(instruction: Instruction, sources: &[u32]) -> u32 {
    let moves = (1..).zip(sources).map(|(number, &bits)| mov(v(number), Operand::Literal(bits)));
    run(&moves.chain([mov(v(8), Operand::Literal(0xaaaa_bbbb)), instruction, store(v(8))]).collect::<Vec<_>>())[0]
}

fn plain(opcode: Opcode, sources: &[u32]) -> u32 {
    result_of(op(opcode, &[v(8)], &[v(1), v(2), v(3)][..sources.len()]), sources)
}

#[test]
fn edge_values() {
    let one = 1f32.to_bits();
    let quiet = 0x7fc0_0000;
    let signalling = 0x7f80_0001;
    let cases: [(Opcode, &[u32], u32); 12] = [
        (VMinF32, &[quiet, one], one),
        (VMinF32, &[signalling, one], 0x7fc0_0001),
        (VMaxF32, &[1 << 31, 0], 0),
        (VMadF32, &[1, one, 0], 0),
        (VFmaF32, &[1, one, 0], 1),
        (VFractF32, &[(-1e-20f32).to_bits()], one - 1),
        (VCvtI32F32, &[1e20f32.to_bits()], i32::MAX as u32),
        (VBfeI32, &[0x0f00, 8, 4], u32::MAX),
        (VPermB32, &[0x4433_2211, 0x8877_6655, 0x0c09_0400], 0x00ff_1155),
        (VAddU16, &[0x1_ffff, 2], 1),
        (VMadU16, &[2, 3, 4], 0xaaaa_000a),
        (VPkAddF16, &[0x3c00_4000, 0x3c00_4000], 0x4000_4400),
    ];
    for (opcode, sources, expected) in cases {
        assert_eq!(plain(opcode, sources), expected, "{opcode:?} {sources:x?}");
    }
}

#[test]
fn modifiers_select_and_place() {
    let mut sdwa = op(VAddU32, &[v(8)], &[v(1), v(2)]).with_form(Form::Sdwa);
    let fields = &mut sdwa.modifiers.sdwa;
    fields.sources = [SdwaSelect::Byte1, SdwaSelect::Word1];
    fields.sign_extend = 1;
    fields.destination = SdwaSelect::Word1;
    fields.unused = SdwaUnused::Preserve;
    assert_eq!(result_of(sdwa, &[0xff00, 0x0010_0000]), 0x000f_bbbb);
    let mut mix = op(VMadMixhiF16, &[v(8)], &[v(1), v(2), int(0)]);
    mix.modifiers.op_sel = 1;
    mix.modifiers.op_sel_hi = 1;
    mix.modifiers.neg = 2;
    assert_eq!(result_of(mix, &[0x4000_0000, 2f32.to_bits()]), 0xc400_bbbb);
    let mut saturating = e64(VSubU32, &[v(8)], &[v(1), v(2)]);
    saturating.modifiers.clamp = true;
    assert_eq!(result_of(saturating, &[1, 2]), 0);
}

/// The sequence that AMD gives for a correctly rounded quotient, v1 over v2.
fn division() -> Vec<Instruction> {
    let fma = |destination, a, b, c, neg| {
        let mut instruction = op(VFmaF32, &[v(destination)], &[v(a), v(b), v(c)]);
        instruction.modifiers.neg = neg;
        instruction
    };
    vec![
        mov(v(9), Operand::Literal(1f32.to_bits())),
        op(VDivScaleF32, &[v(3), Operand::sgpr(12, 2)], &[v(2), v(2), v(1)]),
        op(VDivScaleF32, &[v(4), Operand::VCC], &[v(1), v(2), v(1)]),
        op(VRcpF32, &[v(5)], &[v(3)]),
        fma(6, 3, 5, 9, 1),
        fma(5, 6, 5, 5, 0),
        op(VMulF32, &[v(6)], &[v(4), v(5)]),
        fma(7, 3, 6, 4, 1),
        fma(6, 7, 5, 6, 0),
        fma(7, 3, 6, 4, 1),
        op(VDivFmasF32, &[v(7)], &[v(7), v(5), v(6)]),
        op(VDivFixupF32, &[v(7)], &[v(7), v(2), v(1)]),
        store(v(7)),
    ]
}

#[test]
fn division_is_correctly_rounded_at_every_scale() {
    // Lane by lane the denominator steps through the exponents.
    const STEP: u32 = 0x01fe_3779;
    for (numerator, first) in
        (0..256u32).map(|index| (index.wrapping_mul(0x0080_9e37), index.wrapping_mul(0x0001_f123)))
    {
        let operands = [
            mov(v(1), Operand::Literal(numerator)),
            mov(s(12), Operand::Literal(STEP)),
            op(VMulLoU32, &[v(2)], &[s(12), v(0)]),
            op(VAddU32, &[v(2)], &[Operand::Literal(first), v(2)]),
        ];
        for (lane, bits) in (0..).zip(run(&[&operands[..], &division()].concat())) {
            let above = f32::from_bits(numerator);
            let below = f32::from_bits(first + lane * STEP);
            let actual = f32::from_bits(bits);
            let expected = above / below;
            assert!(
                bits == expected.to_bits() || actual.is_nan() && expected.is_nan(),
                "{above:e} / {below:e}: {actual:e}"
            );
        }
    }
}

/// Some instance of an opcode. Its operands do not matter, since only a report of "not supported" fails the test.
pub(super) fn sample(opcode: Opcode, target: &Target) -> Instruction {
    let info = opcode.info();
    let mut instruction = op(opcode, &[], &[]);
    if !opcode.has_form(Form::Native, target) {
        instruction.form = Form::E64;
    }
    for (position, slot) in info.uses.iter().enumerate().rev() {
        instruction.uses[position] = match (slot.class, instruction.use_dwords(position, target)) {
            (_, 0) => OFF,
            _ if slot.value_type == ValueType::LaneMask => target.vcc().into(),
            (OperandClass::Sgpr, _) if info.format == wavesmith_isa::Format::Flat => OFF,
            (OperandClass::Literal, _) if slot.value_type == ValueType::F64 => Operand::Literal64([0; 2]),
            (OperandClass::Literal, _) => Operand::Literal(0),
            (OperandClass::ScalarSource, _) if info.format.is_vector_memory() => s(8),
            (OperandClass::ScalarSource, _) => int(0),
            _ if info.flags.contains(wavesmith_isa::Flags::COUNT_IN_SGPR) => Register::NULL.into(),
            (OperandClass::Sgpr, dwords) => Operand::sgpr(0, dwords),
            (OperandClass::Accumulator, dwords) if opcode.has(Flags::WAVE_MATRIX) => Operand::vgpr(32, dwords),
            (OperandClass::Agpr | OperandClass::Accumulator, dwords) => Operand::agpr(0, dwords),
            (_, dwords) => Operand::vgpr(0, dwords),
        };
    }
    for (position, slot) in info.defs.iter().enumerate() {
        instruction.defs[position] = match (slot.class, instruction.def_dwords(position, target)) {
            (_, 0) => OFF,
            _ if slot.value_type == ValueType::LaneMask => target.vcc().into(),
            (OperandClass::Sgpr, dwords) => Operand::sgpr(0, dwords),
            (OperandClass::Agpr | OperandClass::Vector, dwords) => Operand::agpr(0, dwords),
            (_, dwords) => Operand::vgpr(32, dwords),
        };
    }
    instruction
}

/// Of the processors that have wave64 and the instruction, the last before RDNA and the last of each of RDNA's generations.
pub(super) fn newest_with(opcode: Opcode) -> impl Iterator<Item = &'static Processor> {
    use Generation::*;
    [Gfx6..=Gfx9, Gfx10..=Gfx10, Gfx11..=Gfx11, Gfx12..=Gfx12].into_iter().filter_map(move |generations| {
        let has_wave64 = |processor: &&Processor| !processor.has_rdna_pipeline() || processor.has(Features::WAVE_MODES);
        opcode.processors().filter(has_wave64).filter(|processor| generations.contains(&processor.generation())).last()
    })
}

#[test]
fn every_instruction_executes_but_those_documented() {
    let lacking = "_src2 ordered condxchg s_scratch fork join s_rfe sendmsghalt sethalt setkill
        endpgm_saved screen_partition _sr_ tr_b6 mullit subvector _block load_tr barrier_init barrier_leave barrier_state
        gs_reg bvh_stack";
    // These need a valid resource or a meaningful immediate.
    let untried = "image_ format s_getreg s_setreg barrier_signal barrier_wait sendmsg_rtn";
    let options = EmulatorOptions { checks: false, instruction_budget: 100, seed: 0 };
    // A kernel has no exports and no parameters, so the tests of shaders run those.
    for &opcode in Opcode::ALL.iter().filter(|opcode| !opcode.format().is_graphics()) {
        let name = opcode.info().mnemonic;
        let is_among = |parts: &str| parts.split_whitespace().any(|part| name.contains(part));
        for processor in newest_with(opcode).filter(|_| !is_among(untried) && opcode != SSendmsg) {
            let bench = TestKernel { target: processor.name, options, vgprs: 64, ..TestKernel::default() };
            let result = bench.run(&[sample(opcode, &in_wave64(processor.name))]);
            let is_refused = matches!(&result, Err(Error::Fault(fault)) if fault.kind == FaultKind::NotSupported);
            assert_eq!(is_refused, is_among(lacking), "{name} on {}: {result:?}", processor.name);
        }
    }
}
