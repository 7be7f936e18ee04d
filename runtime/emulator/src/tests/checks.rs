//! Each check reports its fault, and is silent once the code is fixed.

use wavesmith_isa::{Dpp, Generation, HardwareRegister, WaitCounts};
use wavesmith_loader::FaultKind::*;

use super::*;

fn verdict_on(bench: &TestKernel, body: &[Instruction]) -> Option<FaultKind> {
    match bench.run(body) {
        Ok(_) => None,
        Err(Error::Fault(fault)) => Some(fault.kind),
        Err(other) => panic!("{other}"),
    }
}

fn verdict(body: &[Instruction]) -> Option<FaultKind> {
    verdict_on(&TestKernel::default(), body)
}

fn wait_for(vector_memory: u8, lgkm: u8) -> Instruction {
    control(SWaitcnt, WaitCounts { vector_memory, lgkm, ..WaitCounts::NONE }.pack(Generation::Gfx9) as i16)
}

#[test]
fn vector_loads_return_in_order() {
    let with = |count, read| verdict(&[load(v(1)), load(v(2)), wait_for(count, 15), store(read)]);
    assert_eq!([with(1, v(1)), with(1, v(2)), with(2, v(1))], [None, Some(MissingWait), Some(MissingWait)]);
    assert_eq!(verdict(&[load(v(1)), load(v(1))]), None);
    assert_eq!(verdict(&[load(v(1)), mov(v(1), int(0))]), Some(MissingWait));
}

#[test]
fn vskip_passes_over_vector_instructions() {
    let set = |bits, index| op(SSetvskip, &[], &[int(bits), int(index)]);
    let mode = op(SGetregB32, &[s(12)], &[]).with_immediate(HardwareRegister::Mode.bit(HardwareRegister::VSKIP));
    let stored = |bits, index| {
        let skippable = [set(bits, index), mov(v(1), int(20)), control(SNop, 0), mode, set(0, 0)];
        run(&[&[mov(v(1), int(10))], &skippable[..], &[op(VAddU32, &[v(1)], &[s(12), v(1)]), store(v(1))]].concat())[5]
    };
    assert_eq!([stored(4, 2), stored(4, 34), stored(4, 1)], [10 + 1, 10 + 1, 20]);
    assert_eq!(run(&[set(1, 0), store(OFFSET)])[5], 5);
    // A load that is skipped does not count, so the wait leaves the first one outstanding.
    let with = |bits| verdict(&[load(v(1)), set(bits, 0), load(v(2)), set(0, 0), wait_for(1, 15), store(v(1))]);
    assert_eq!([with(0), with(1)], [None, Some(MissingWait)]);
}

#[test]
fn scalar_loads_return_in_any_order() {
    let scalar = |destination| op(SLoadDword, &[destination], &[BUFFER, OFF]);
    let with = |count| verdict(&[scalar(s(12)), scalar(s(13)), wait_for(63, count), mov(v(1), s(12))]);
    assert_eq!([with(1), with(0)], [Some(MissingWait), None]);
    let lds = op(DsReadB32, &[v(1)], &[OFFSET]);
    assert_eq!(verdict(&[lds, scalar(s(12)), wait_for(63, 1), store(v(1))]), Some(MissingWait));
}

#[test]
fn wait_states_are_counted() {
    let mut dpp = op(VMovB32, &[v(2)], &[v(1)]).with_form(Form::Dpp);
    dpp.modifiers.dpp = Dpp { control: 0x111, row_mask: 15, bank_mask: 15, bound_control: true, ..Dpp::default() };
    let read_lane = op(VReadfirstlaneB32, &[s(12)], &[v(0)]);
    let vskip = HardwareRegister::Mode.bit(HardwareRegister::VSKIP);
    let set_vskip = |value| op(SSetregImm32B32, &[], &[Operand::Literal(value)]).with_immediate(vskip);
    let pairs = [
        (mov(v(1), v(0)), dpp, 2),
        (op(VCmpxEqU32, &[Operand::VCC], &[v(0), v(0)]), dpp, 5),
        (op(VCmpEqU32, &[Operand::VCC], &[v(0), v(0)]), op(VDivFmasF32, &[v(1)], &[v(0); 3]), 4),
        (read_lane, op(VReadlaneB32, &[s(13)], &[v(0), s(12)]), 4),
        (read_lane, op(BufferLoadDword, &[v(1)], &[OFF, SCRATCH, s(12)]), 5),
        (op(BufferStoreDwordx4, &[], &[Operand::vgpr(4, 4), OFF, SCRATCH, int(0)]), mov(v(7), int(0)), 1),
        (op(SSetvskip, &[], &[int(0), int(0)]), op(SGetregB32, &[s(12)], &[]).with_immediate(vskip), 2),
        (set_vskip(0), mov(v(1), int(0)), 2),
        (set_vskip(1), mov(v(1), int(0)), 2),
        (mov(Operand::M0, int(0)), op(SMovrelsB32, &[s(12)], &[s(0)]), 1),
    ];
    for (first, second, needed) in pairs {
        let with = |count: usize| verdict(&[vec![first], vec![control(SNop, 0); count], vec![second]].concat());
        assert_eq!([with(needed - 1), with(needed)], [Some(MissingWaitState), None], "{:?}", second.opcode);
        assert_eq!(verdict(&[first, control(SNop, needed as i16 - 1), second]), None);
    }
}

#[test]
fn a_write_to_lds_must_finish_before_a_barrier() {
    let write = op(DsWriteB32, &[], &[OFFSET, v(0)]);
    let barrier = control(SBarrier, 0);
    assert_eq!([verdict(&[write, barrier]), verdict(&[write, wait(), barrier])], [Some(MissingWait), None]);
    assert_eq!(verdict(&[store(v(0)), op(DsReadB32, &[v(1)], &[OFFSET]), barrier]), None);
}

#[test]
fn a_clause_must_survive_replay() {
    let clause = [load(v(1)), load(OFFSET)];
    assert_eq!(verdict(&clause), Some(UnreplayableClause));
    let own_address = op(GlobalLoadDword, &[v(2)], &[v(2), BUFFER]);
    assert_eq!(verdict(&[mov(v(2), OFFSET), own_address, load(v(1))]), Some(UnreplayableClause));
    assert_eq!(verdict(&[load(v(1)), control(SNop, 0), load(OFFSET)]), None);
    assert_eq!(verdict_on(&TestKernel { target: "gfx900:xnack-", ..TestKernel::default() }, &clause), None);
}

#[test]
fn poison_is_reported_only_where_it_matters() {
    let load_through_v1 = op(GlobalLoadDword, &[v(2)], &[v(1), BUFFER]);
    let after = |instruction| verdict(&[instruction, load_through_v1]);
    assert_eq!(after(mov(v(1), v(9))), Some(Poison));
    assert_eq!(after(op(VAndB32, &[v(1)], &[int(4), v(9)])), Some(Poison));
    assert_eq!(after(op(VAndB32, &[v(1)], &[int(0), v(9)])), None);
    assert_eq!(after(e64(VCndmaskB32, &[v(1)], &[v(9), OFFSET, Operand::EXEC])), None);
    assert_eq!(verdict(&[store(v(9))]), None);
    assert_eq!(verdict(&[op(SCmpEqU32, &[], &[s(14), int(5)]), control(SCbranchScc1, 0)]), Some(Poison));
    let mask_by = |source| {
        verdict(&[op(VCmpEqU32, &[Operand::VCC], &[int(5), source]), op(SAndSaveexecB64, &[BUFFER], &[Operand::VCC])])
    };
    assert_eq!([mask_by(v(9)), mask_by(v(0))], [Some(Poison), None]);
}

#[test]
fn poison_passes_through_lds_and_the_scalar_cache() {
    let use_v1 = op(GlobalLoadDword, &[v(2)], &[v(1), BUFFER]);
    assert_eq!(verdict(&[op(DsReadB32, &[v(1)], &[OFFSET]), wait(), use_v1]), Some(Poison));
    let after_store = |opcode, offset, read, last| {
        let mut change = op(opcode, &[], &[v(3), v(0), BUFFER]);
        change.modifiers.offset = offset;
        let reload = op(SLoadDwordx2, &[Operand::sgpr(12, 2)], &[BUFFER, OFF]);
        verdict(&[mov(v(3), int(0)), change, wait(), reload, wait(), mov(v(1), s(read)), last])
    };
    assert_eq!(after_store(GlobalStoreDword, 0, 12, wait()), Some(StaleScalarLoad));
    assert_eq!(after_store(GlobalStoreDword, 4, 13, store(v(1))), Some(StaleScalarLoad));
    assert_eq!(after_store(GlobalStoreDword, 4, 13, use_v1), Some(Poison));
    // A widened load may take in stale bytes that nothing wants.
    assert_eq!(after_store(GlobalStoreDword, 4, 12, use_v1), None);
    assert_eq!(after_store(GlobalStoreByte, 1, 13, store(v(1))), None);
}

#[test]
fn accesses_stay_in_bounds() {
    let lds = |offset| op(DsWriteB32, &[], &[OFFSET, v(0)]).with_offset(offset);
    let scratch = |offset| op(BufferStoreDword, &[], &[v(0), OFF, SCRATCH, int(0)]).with_offset(offset);
    assert_eq!(verdict(&[lds(256), scratch(12)]), None);
    for stray in [lds(260), scratch(16), store(v(0)).with_offset(4), load(v(1)).with_offset(-4)] {
        assert_eq!(verdict(&[stray]), Some(OutOfBounds), "{:?}", stray.opcode);
    }
    let read_only = TestKernel { protection: Protection::ReadOnly, ..TestKernel::default() };
    assert_eq!(verdict_on(&read_only, &[store(v(0))]), Some(WriteToReadOnly));
}

#[test]
fn registers_stay_within_the_descriptor() {
    assert_eq!(verdict(&[mov(s(19), int(0)), mov(v(15), int(0))]), None);
    assert_eq!(verdict(&[mov(s(20), int(0))]), Some(RegisterBeyondCount));
    assert_eq!(verdict(&[mov(v(16), int(0))]), Some(RegisterBeyondCount));
}

#[test]
fn runs_end() {
    assert_eq!(verdict(&[control(SBranch, -1)]), Some(BudgetExhausted));
    assert_eq!(verdict(&[control(SBranch, 100)]), Some(IllegalInstruction));
    assert_eq!(verdict(&[control(STrap, 2)]), Some(Trap));
}

#[test]
fn checks_can_be_turned_off() {
    let bench = TestKernel {
        options: EmulatorOptions { checks: false, ..EmulatorOptions::default() },
        ..TestKernel::default()
    };
    assert_eq!(verdict_on(&bench, &[load(v(1)), store(v(1)), op(DsWriteB32, &[], &[v(9), v(0)])]), None);
}

#[test]
fn a_report_says_where() {
    assert_eq!(
        TestKernel::default().run(&[store(v(0)).with_offset(8)]).unwrap_err().to_string(),
        "out of bounds: write of 4 bytes at offset 256 of the buffer, which has 256 bytes\n  \
         in kernel 'test', work-group (0, 0, 0), wave 0, lane 62\n  \
         at 0x18 <test+0x18>: global_store_dword v15, v0, s[10:11] offset:8"
    );
}

fn two_waves() -> TestKernel {
    TestKernel { grid: 128, work_group: 128, ..TestKernel::default() }
}

/// Code that skips this many dwords in the first wave only.
fn skip_in_first_wave(dwords: i16) -> [Instruction; 2] {
    [op(VCmpLeU32, &[wavesmith_isa::Register::VCC.into()], &[int(64), v(0)]), control(SCbranchVccz, dwords)]
}

#[test]
fn waves_that_share_lds_need_a_barrier() {
    let opposite = op(VSubU32, &[v(1)], &[int(127 * 4), OFFSET]);
    let write = op(DsWriteB32, &[], &[OFFSET, v(0)]);
    let read = op(DsReadB32, &[v(2)], &[v(1)]);
    let barrier = control(SBarrier, 0);
    let overwrite = op(DsWriteB32, &[], &[v(1), v(0)]);
    let verdict = |body: &[Instruction]| verdict_on(&two_waves(), &[&[opposite], body].concat());
    assert_eq!([verdict(&[write, read]), verdict(&[read, write])], [None, None], "the result is never used");
    let verdict = |body: &[Instruction]| verdict(&[body, &[wait(), store(v(2))]].concat());
    assert_eq!([verdict(&[write, read]), verdict(&[write, wait(), barrier, read])], [Some(Race), None]);
    assert_eq!([verdict(&[read, write]), verdict(&[read, barrier, write])], [Some(Race), None]);
    assert_eq!([verdict(&[write, overwrite]), verdict(&[write, wait(), barrier, overwrite])], [Some(Race), None]);
}

#[test]
fn other_bytes_equal_values_and_atomics_do_not_race() {
    let own_wave = op(VLshrrevB32, &[v(1)], &[int(6), v(0)]);
    let zero = mov(v(2), int(0));
    let verdict =
        |body: &[Instruction]| verdict_on(&two_waves(), &[&[own_wave, zero], body, &[wait(), store(v(3))]].concat());
    assert_eq!(verdict(&[op(DsWriteB8, &[], &[v(1), v(0)]), op(DsReadU8, &[v(3)], &[v(1)])]), None);
    assert_eq!(verdict(&[op(DsWriteB8, &[], &[v(1), v(0)]), op(DsReadU16, &[v(3)], &[v(2)])]), Some(Race));
    assert_eq!(verdict(&[op(DsWriteB32, &[], &[v(2), v(2)]), op(DsReadB32, &[v(3)], &[v(2)])]), None);
    assert_eq!(verdict(&[op(DsAddU32, &[], &[v(2), v(0)])]), None);
}

#[test]
fn a_wave_may_poll_a_flag() {
    let vcc = wavesmith_isa::Register::VCC.into();
    let start =
        [mov(v(1), int(0)), mov(v(2), int(1)), op(DsWriteB32, &[], &[v(1), v(1)]), wait(), control(SBarrier, 0)];
    let raise = [op(DsWriteB32, &[], &[v(1), v(2)]), control(SEndpgm, 0)];
    let poll =
        [op(DsReadB32, &[v(3)], &[v(1)]), wait(), op(VCmpEqU32, &[vcc], &[int(0), v(3)]), control(SCbranchVccnz, -5)];
    for seed in 0..8 {
        let mut bench = two_waves();
        bench.options.seed = seed;
        assert_eq!(verdict_on(&bench, &[&start[..], &skip_in_first_wave(3), &raise, &poll].concat()), None);
    }
}

#[test]
fn waves_may_meet_at_different_barriers_or_end() {
    let barrier = control(SBarrier, 0);
    let end = control(SEndpgm, 0);
    let verdict =
        |skipped, body: &[Instruction]| verdict_on(&two_waves(), &[&skip_in_first_wave(skipped), body].concat());
    assert_eq!(verdict(2, &[barrier, end, barrier]), None);
    assert_eq!(verdict(1, &[end, barrier]), None);
    let spinning = two_waves().run(&[&skip_in_first_wave(1)[..], &[control(SBranch, -1), barrier]].concat());
    assert!(spinning.unwrap_err().to_string().contains("a barrier is not reached: wave 0 waits at"));
}

#[test]
fn the_seed_varies_the_order_of_waves() {
    let last_writer = |seed| {
        let mut bench = two_waves();
        bench.options.seed = seed;
        bench.run(&[mov(OFFSET, int(0)), store(v(0))]).unwrap()[0]
    };
    assert_eq!(last_writer(0), 127);
    assert_eq!((1..20).map(last_writer).collect::<std::collections::BTreeSet<_>>(), [63, 127].into());
}
