//! The fast paths, which use the host's vector instructions, give the same bits and reports as the general paths do
//! without them.

use fastrand::Rng;
use wavesmith_isa::{Flags, Register};

use super::arithmetic::{newest_with, sample};
use super::*;

/// Each work-item has sixteen dwords of the buffer, from this offset on.
const OWN: Operand = v(14);
const SAVED_EXEC: Operand = Operand::sgpr(12, 2);

/// As f32, as the high half of an f64 and as two f16s, these hold zeros, denormals, infinities and both kinds of NaN.
const EDGES: [u32; 16] = [
    0,
    1,
    31,
    0x0000_7c01,
    0x3c00_7e02,
    0x3f80_0000,
    0x7f80_0000,
    0x7f80_0001,
    0x7fc0_0002,
    0x7ff0_0000,
    0x7ff0_0003,
    0x7fff_ffff,
    0x8000_0000,
    0xff80_0000,
    0xfff8_fc00,
    0xffff_ffff,
];

fn edge_or_any(random: &mut Rng) -> u32 {
    if random.u8(..4) == 0 { random.u32(..) } else { EDGES[random.usize(..EDGES.len())] }
}

fn set_pair(register: Register, bits: u64) -> [Instruction; 2] {
    [0, 1].map(|half| mov(register.part(half, 1).into(), Operand::Literal((bits >> (32 * half)) as u32)))
}

fn own_dwords(opcode: Opcode, first_vgpr: u16, first_dword: i32) -> Instruction {
    let data = Operand::vgpr(first_vgpr, 4);
    if opcode.has(Flags::LOAD) { op(opcode, &[data], &[OWN, BUFFER]) } else { op(opcode, &[], &[OWN, data, BUFFER]) }
        .with_offset(4 * first_dword)
}

/// Runs `body` for the lanes of `exec`, with `contents` in v20 to v35. Gives v32 to v39 among the rest of the buffer,
/// or the report, once both emulators have agreed on it.
fn agreed(bench: &TestKernel, contents: &[u32], exec: u64, body: &[Instruction]) -> Result<Vec<u32>, String> {
    let idle = [control(SNop, 7)];
    let code = [
        &[op(VLshlrevB32, &[OWN], &[int(6), v(0)])][..],
        &[0, 4, 8, 12].map(|dword| own_dwords(GlobalLoadDwordx4, 20 + dword, dword.into())),
        &[wait(), op(SMovB64, &[SAVED_EXEC], &[Operand::EXEC])],
        &set_pair(Register::EXEC, exec),
        &idle,
        body,
        &[wait(), op(SMovB64, &[Operand::EXEC], &[SAVED_EXEC])],
        &idle,
        &[mov(v(36), Register::VCC.part(0, 1).into()), mov(v(37), Register::VCC.part(1, 1).into())],
        &[own_dwords(GlobalStoreDwordx4, 32, 0), own_dwords(GlobalStoreDwordx4, 36, 4)],
    ]
    .concat();
    let [fast, general] = [false, true].map(|is_reference| {
        let device = &mut Emulator::new(bench.options);
        device.instruments.is_reference = is_reference;
        bench.run_with(device, &code, contents).map(|(buffer, _)| buffer).map_err(|error| error.to_string())
    });
    assert!(fast == general, "exec {exec:#x}, checks {}: {body:#?}\n{fast:x?}\n{general:x?}", bench.options.checks);
    fast
}

#[test]
fn vector_instructions_agree() {
    let mut random = Rng::with_seed(1);
    let opcodes = Opcode::ALL
        .iter()
        .filter(|opcode| opcode.format().is_vector_alu() && !opcode.has(Flags::MATRIX | Flags::WAVE_MATRIX));
    for (opcode, processor) in opcodes.filter_map(|&opcode| Some((opcode, newest_with(opcode).next()?))) {
        let target = in_wave64(processor.name);
        let mut instruction = sample(opcode, &target);
        if !GlobalLoadDword.exists_on(&target) {
            continue;
        }
        for (source, first) in instruction.uses.iter_mut().zip([20, 24, 28]) {
            if let Some(register) = source.register().filter(|register| register.is_vgpr()) {
                *source = Operand::vgpr(first, register.dwords);
            }
        }
        let with_first =
            |source| Instruction { uses: [source, instruction.uses[1], instruction.uses[2], OFF, OFF], ..instruction };
        let dwords = instruction.uses[0].register().map_or(1, |register| register.dwords.min(2));
        // The first source may also be uniform, the destination, or poison.
        let others = [Operand::sgpr(14, dwords), int(-3), Operand::vgpr(32, dwords), Operand::vgpr(40, dwords)];
        for variant in [instruction; 2].into_iter().chain(others.map(with_first)) {
            let mut bench = TestKernel { target: processor.name, vgprs: 64, ..TestKernel::default() };
            bench.options.checks = variant.uses[0] == others[3] || random.bool();
            let contents: Vec<u32> = (0..64 * 16).map(|_| edge_or_any(&mut random)).collect();
            let exec = if random.bool() { u64::MAX } else { random.u64(..) };
            let scalars = [Register::VCC, Register::sgpr(14, 2)].map(|pair| set_pair(pair, random.u64(..)));
            if variant.encode(&target).is_ok() {
                _ = agreed(&bench, &contents, exec, &[scalars.as_flattened(), &[variant]].concat());
            }
        }
    }
}

#[test]
fn the_first_nan_among_the_sources_is_the_result() {
    let one = 1f32.to_bits();
    let infinity = f32::INFINITY.to_bits();
    for (opcode, sources, expected) in [
        (VAddF32, [0x7f80_0001, 0x7fc0_0002, 0], 0x7fc0_0001),
        (VMulF32, [0x7fc0_0002, 0x7f80_0001, 0], 0x7fc0_0002),
        (VMulF32, [0, infinity, 0], 0xffc0_0000),
        (VFmaF32, [one, 0xffc0_0003, 0x7fc0_0004], 0xffc0_0003),
    ] {
        let contents: Vec<u32> = (0..64 * 16).map(|index| sources[index % 16 % 3]).collect();
        let body = [op(opcode, &[v(32)], &[v(20), v(21), v(22)][..opcode.info().uses.len()])];
        let result = agreed(&TestKernel { vgprs: 64, ..TestKernel::default() }, &contents, u64::MAX, &body);
        assert_eq!(result.unwrap()[0], expected, "{opcode:?}");
    }
}

#[test]
fn comparisons_hold_for_their_relations() {
    // Less, equal, greater and unordered, a lane each.
    let mut contents = vec![1f32.to_bits(); 64 * 16];
    for (lane, first) in [0.0, 1.0, 2.0, f32::NAN].into_iter().enumerate() {
        contents[16 * lane] = f32::to_bits(first);
    }
    let ordered = [VCmpFF32, VCmpLtF32, VCmpEqF32, VCmpLeF32, VCmpGtF32, VCmpLgF32, VCmpGeF32, VCmpOF32];
    let unordered = [VCmpUF32, VCmpNgeF32, VCmpNlgF32, VCmpNgtF32, VCmpNleF32, VCmpNeqF32, VCmpNltF32, VCmpTruF32];
    for (relations, opcode) in (0..).zip([ordered, unordered].concat()) {
        let body = [op(opcode, &[Operand::VCC], &[v(20), v(21)])];
        let result = agreed(&TestKernel { vgprs: 64, ..TestKernel::default() }, &contents, 15, &body);
        assert_eq!(result.unwrap()[4], relations, "{opcode:?}");
    }
}

/// An access at the offset in v20, of data from v24 on or into v32 on.
fn random_access(random: &mut Rng, opcodes: &[Opcode]) -> Instruction {
    let opcode = opcodes[random.usize(..opcodes.len())];
    let mut access = sample(opcode, &"gfx900".parse().unwrap()).with_offset(4 * random.i32(0..3));
    // Some of v36 to v39 is poison.
    let first = if random.u8(..8) == 0 { 36 } else { 24 };
    for (data, first) in access.uses[1..].iter_mut().zip([first, 28]) {
        if let Some(register) = data.register().filter(|register| register.is_vgpr()) {
            *data = Operand::vgpr(first, register.dwords);
        }
    }
    access.uses[0] = v(20);
    if opcode.has(Flags::TWO_OFFSETS) {
        access.modifiers.offset1 = random.u8(..4);
    } else if opcode.format().is_vector_memory() {
        access.uses[opcode.info().uses.len() - 1] = BUFFER;
    }
    access
}

/// Runs pairs of random accesses to `bytes` of memory, after `before`, and requires both successes and reports.
fn accesses_agree(opcodes: &[Opcode], bytes: u32, before: &[Instruction], after: &[Instruction]) {
    let (mut random, mut reports) = (Rng::with_seed(2), 0);
    const CASES: u32 = 1000;
    for _ in 0..CASES {
        let items = 64 * random.u32(1..=2);
        let mut bench = TestKernel { grid: items, work_group: items, vgprs: 64, ..TestKernel::default() };
        bench.options.checks = random.u8(..4) != 0;
        let mut contents: Vec<u32> = (0..128 * 16).map(|_| random.u32(..)).collect();
        let start = random.u32(..16);
        let stride = [0, 1, 4, 4, 4, 8, 16, 52][random.usize(..8)];
        let start = if random.bool() { start & !3 } else { start };
        for item in 0..items {
            contents[16 * item as usize] = (start + item * stride) % (bytes - 128);
        }
        if random.u8(..4) == 0 {
            contents[16 * random.usize(..64)] = if random.bool() { bytes - random.u32(..32) } else { !random.u32(..8) };
        }
        let neighbours = u64::MAX << random.u32(..64) >> random.u32(..64);
        let exec = [u64::MAX, random.u64(..), neighbours, 0][random.usize(..7) / 2];
        let [first, second] = [(); 2].map(|()| random_access(&mut random, opcodes));
        let before = if random.u8(..4) == 0 { &[] } else { before };
        let body = [before, &[first, wait(), second, wait(), control(SBarrier, 0)], after].concat();
        reports += u32::from(agreed(&bench, &contents, exec, &body).is_err());
    }
    assert!((CASES / 20..3 * CASES / 4).contains(&reports), "{reports}");
}

#[test]
fn global_accesses_agree() {
    let loads =
        [GlobalLoadUbyte, GlobalLoadUshort, GlobalLoadDword, GlobalLoadDwordx2, GlobalLoadDwordx3, GlobalLoadDwordx4];
    let stores = [
        GlobalStoreByte,
        GlobalStoreShort,
        GlobalStoreDword,
        GlobalStoreDwordx2,
        GlobalStoreDwordx3,
        GlobalStoreDwordx4,
    ];
    // A scalar load shows which bytes are known to have been stored to.
    let reload = [op(SLoadDwordx2, &[Operand::VCC], &[BUFFER, OFF]).with_offset(100), wait()];
    accesses_agree(&[loads, stores].concat(), 128 * 64, &[], &reload);
}

#[test]
fn lds_accesses_agree() {
    let loads = [DsReadU8, DsReadU16, DsReadB32, DsReadB64, DsReadB96, DsReadB128, DsRead2B32, DsRead2B64];
    let stores = [DsWriteB8, DsWriteB16, DsWriteB32, DsWriteB64, DsWriteB96, DsWriteB128, DsWrite2B32, DsWrite2B64];
    let fill = [op(DsWriteB32, &[], &[OFFSET, v(21)]), wait(), control(SBarrier, 0)];
    // What LDS ends with is read back, and a branch on it or on the last load shows any poison.
    let read_back = [
        op(DsReadB32, &[v(38)], &[OFFSET]),
        wait(),
        op(VXorB32, &[v(39)], &[v(32), v(38)]),
        op(VCmpEqU32, &[Operand::VCC], &[int(0), v(39)]),
        control(SCbranchVccz, 0),
    ];
    accesses_agree(&[loads, stores].concat(), 512, &fill, &read_back);
}
