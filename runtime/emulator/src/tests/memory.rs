//! Memory, barriers and moves between lanes.

use wavesmith_isa::{Dpp, Register};

use super::*;

#[test]
fn waves_meet_at_a_barrier() {
    let reverse = [
        op(DsWriteB32, &[], &[OFFSET, v(0)]),
        op(VSubU32, &[v(1)], &[int(127 * 4), OFFSET]),
        wait(),
        control(SBarrier, 0),
        op(DsReadB32, &[v(1)], &[v(1)]),
        wait(),
        store(v(1)),
    ];
    let result = TestKernel { grid: 128, work_group: 128, ..TestKernel::default() }.run(&reverse).unwrap();
    assert_eq!(result, (0..128).rev().collect::<Vec<_>>());
}

#[test]
fn atomics_count_every_work_item_of_partial_groups_too() {
    let count = [mov(v(1), int(0)), mov(v(2), int(1)), op(GlobalAtomicAdd, &[], &[v(1), v(2), BUFFER])];
    assert_eq!(TestKernel { grid: 50_001, work_group: 100, ..TestKernel::default() }.run(&count).unwrap()[0], 50_001);
}

#[test]
fn flat_and_buffer_accesses_reach_the_same_scratch() {
    let half = |offset| Operand::from(Register::FLAT_SCRATCH.part(offset, 1));
    let result = run(&[
        op(SAddU32, &[half(0)], &[s(6), s(9)]),
        op(SAddcU32, &[half(1)], &[s(7), int(0)]),
        mov(s(14), int(2 * 4 * 64)),
        op(BufferStoreDword, &[], &[OFFSET, OFF, SCRATCH, s(14)]).with_offset(4),
        op(SMovB64, &[Operand::sgpr(12, 2)], &[Register::PRIVATE_BASE.into()]),
        mov(v(2), int(12)),
        mov(v(3), s(13)),
        op(FlatLoadDword, &[v(1)], &[Operand::vgpr(2, 2)]),
        wait(),
        store(v(1)),
    ]);
    assert_eq!(result, (0..64).map(|lane| 4 * lane).collect::<Vec<_>>());
}

#[test]
fn a_buffer_resource_reads_zero_out_of_range() {
    let mut read = op(BufferLoadDword, &[v(1)], &[OFFSET, Operand::sgpr(12, 4), int(0)]);
    read.modifiers.offen = true;
    let resource = [mov(s(12), s(10)), mov(s(13), s(11)), mov(s(14), int(12)), mov(s(15), int(0))];
    assert_eq!(run(&[&resource[..], &[read, wait(), store(v(1))]].concat())[..5], [0, 1, 2, 0, 0]);
}

#[test]
fn dpp_and_permutes_move_between_lanes() {
    let shuffled = |control, bound_control| {
        let mut dpp = op(VMovB32, &[v(1)], &[v(0)]).with_form(Form::Dpp);
        dpp.modifiers.dpp = Dpp { control, row_mask: 0b0111, bank_mask: 15, bound_control, ..Dpp::default() };
        let result = run(&[mov(v(1), int(99)), dpp, store(v(1))]);
        [0, 1, 16, 33, 48].map(|lane| result[lane])
    };
    assert_eq!(shuffled(0x111, false), [99, 0, 99, 32, 99]);
    assert_eq!(shuffled(0x111, true), [0, 0, 0, 32, 99]);
    assert_eq!(shuffled(0x121, false), [15, 0, 31, 32, 99]);
    assert_eq!(shuffled(0x142, false), [99, 99, 15, 31, 99]);
    let permuted = |opcode| run(&[op(opcode, &[v(1)], &[OFFSET, v(0)]).with_offset(4), wait(), store(v(1))])[0];
    assert_eq!([permuted(DsBpermuteB32), permuted(DsPermuteB32)], [1, 63]);
}

#[test]
fn each_of_many_allocations_is_apart_from_the_others() {
    let device = &mut Emulator::default();
    let mut allocate = |index: u32| device.allocate("a buffer", &index.to_le_bytes(), Protection::ReadWrite).unwrap();
    let addresses: Vec<u64> = (0..20_000).map(&mut allocate).collect();
    for (index, &address) in (0..).zip(&addresses) {
        let mut bytes = [0; 4];
        device.read(address, &mut bytes).unwrap();
        assert_eq!(u32::from_le_bytes(bytes), index);
        assert!(device.read(address + 4096, &mut bytes).unwrap_err().to_string().contains("offset 4096 of a buffer"));
    }
    assert_eq!(TestKernel::default().run_on(device, &[store(OFFSET)]).unwrap().0[3], 12);
}
