//! Shows each of the verifier's rules firing, on finished code that is written as assembly text.

use wavesmith_isa::{Opcode, Target};

use super::{Stage, Verifier};
use crate::mir::{Block, BlockId, Budget, Function, Inst, Operand};

/// Verifies a finished callable function. Each block is assembly text with `; ` between its instructions, in which
/// `s_cbranch_scc0 N` goes to block N.
fn verdict_for(target: Target, blocks: &[&str]) -> Result<(), String> {
    let budget = Budget { sgprs: 96, vgprs: 256, agprs: 0, waves: 1, aimed_waves: 1 };
    let mut function = Function::new(target, crate::abi::CallingConvention::Callable, budget);
    function.blocks = blocks.iter().map(|text| parse_block(text, target)).collect();
    Verifier::default().verify(&function, Stage::Timed)
}

fn parse_block(text: &str, target: Target) -> Block {
    let mut block = Block::default();
    for parsed in wavesmith_mc::parse_instructions(&text.replace("; ", "\n"), target).unwrap() {
        let mut inst = Inst::from(parsed);
        if parsed.opcode == Opcode::SCbranchScc0 {
            inst.uses[0] = Operand::Block(BlockId::from_u32(parsed.modifiers.immediate.into()));
        }
        block.insts.push(inst);
    }
    block
}

fn verdict_on(processor: &str, blocks: &[&str]) -> Result<(), String> {
    verdict_for(processor.parse().unwrap(), blocks)
}

fn verdict_on_gfx900(blocks: &[&str]) -> Result<(), String> {
    verdict_on("gfx900", blocks)
}

/// Asserts that the verifier's message for the block `wrong` contains `fault`, and that it accepts the block `right`.
#[track_caller]
fn assert_rule(processor: &str, wrong: &str, fault: &str, right: &str) {
    let found = verdict_on(processor, &[wrong]).expect_err(wrong);
    assert!(found.contains(fault), "{wrong} on {processor}: {found}");
    assert_eq!(verdict_on(processor, &[right]), Ok(()), "on {processor}");
}

#[test]
fn a_wait_must_hold_on_the_path_with_the_fewest_later_loads() {
    let with = |wait: &str| {
        let end = format!("s_waitcnt {wait}; v_mov_b32 v3, v1; s_endpgm");
        verdict_on_gfx900(&[
            "global_load_dword v1, v0, s[0:1]; s_cbranch_scc0 2",
            "global_load_dword v2, v0, s[0:1]",
            &end,
        ])
    };
    assert_eq!(with("vmcnt(0)"), Ok(()));
    assert!(with("vmcnt(1)").unwrap_err().contains("does not wait for"));
    assert!(with("lgkmcnt(0)").is_err());
}

#[test]
fn a_wait_is_needed_round_a_back_edge() {
    let with = |wait: &str| {
        verdict_on_gfx900(&[&format!("{wait}; v_mov_b32 v3, v1; ds_read_b32 v1, v0; s_cbranch_scc0 0"), "s_endpgm"])
    };
    assert_eq!([with("s_waitcnt lgkmcnt(0)").is_ok(), with("s_nop 0").is_ok()], [true, false]);
}

#[test]
fn wait_states_are_counted_across_blocks() {
    let with = |nop: &str| {
        let store = format!("{nop}; global_store_dword v0, v0, s[0:1]; s_endpgm");
        verdict_on_gfx900(&["v_readfirstlane_b32 s0, v0; s_cbranch_scc0 2", "s_nop 7", &store]).is_ok()
    };
    assert_eq!([with("s_nop 3"), with("s_nop 2")], [true, false]);
}

#[test]
fn a_run_of_loads_keeps_its_addresses() {
    let with = |gap: &str| {
        verdict_on_gfx900(&[&format!("global_load_dword v1, v0, s[0:1]; {gap}; global_load_dword v0, v2, s[0:1]")])
    };
    assert_eq!([with("s_nop 0").is_ok(), with("").is_ok()], [true, false]);
}

#[test]
fn packed_floats_avoid_the_op_sel_that_gfx950_gets_wrong() {
    for operation in [
        "v_pk_add_f32 v[0:1], v[2:3], v[4:5] op_sel:[#]",
        "v_pk_mul_f32 v[0:1], v[2:3], v[4:5] op_sel:[#]",
        "v_pk_fma_f32 v[0:1], v[2:3], v[4:5], v[6:7] op_sel:[#,1]",
    ] {
        let [wrong, right] = ["0,1", "1,0"].map(|halves| operation.replace('#', halves));
        assert_rule("gfx950", &wrong, "op_sel", &right);
        assert_eq!(verdict_on("gfx942", &[&wrong]), Ok(()));
    }
}

#[test]
fn single_dwords_of_images_and_gws_are_even_on_cdna() {
    let load = |address| format!("image_load v0, {address}, s[0:7] dmask:1 unorm");
    assert_rule("gfx90a", &load("v3"), "even", &load("v2"));
    assert_eq!(verdict_on("gfx908", &[&load("v3")]), Ok(()));
    let barrier = Inst::new(Opcode::DsGwsBarrier, &[], &[crate::mir::Reg::vgpr(1, 1).into()]);
    assert_eq!(barrier.physical(Opcode::DsGwsBarrier).even_use(&"gfx942".parse().unwrap()), Some(0));
}

#[test]
fn images_of_16_bit_channels_stay_clear_of_the_last_vgprs() {
    let gather = |data| format!("image_gather4_lz {data}, v[0:1], s[0:7], s[8:11] dmask:1 d16");
    assert_rule("gfx900", &gather("v[253:254]"), "counts VGPRs", &gather("v[252:253]"));
    let store = |data| format!("image_store {data}, v0, s[0:7] dmask:7 unorm d16");
    assert_rule("gfx810", &store("v[254:255]"), "counts VGPRs", &store("v[253:254]"));
    assert_eq!(verdict_on_gfx900(&[&store("v[254:255]")]), Ok(()));
}

#[test]
fn early_clobber_results_lie_apart_from_their_sources() {
    let cases = [
        ("gfx950", "v_cvt_scalef32_sr_pk_fp4_f32 v0, v[2:3], #, v5", "v0", "v4"),
        ("gfx950", "v_cvt_scalef32_sr_pk_fp4_f16 v0, #, v4, v5", "v0", "v2"),
        ("gfx950", "v_cvt_scalef32_pk32_f16_fp6 v[0:15], v[16:21], #", "v15", "v22"),
        ("gfx942", "v_mfma_f32_16x16x4_f32 v[0:3], #, v5, v[0:3]", "v1", "v4"),
        ("gfx1201", "v_swmmac_f32_16x16x32_f16 v[0:7], v[8:11], v[12:19], #", "v7", "v20"),
        ("gfx1100", "v_mad_u64_u32 v[0:1], null, #, v3, 0", "v1", "v2"),
        ("gfx900", "s_load_dwordx4 s[0:3], #, 4", "s[2:3]", "s[4:5]"),
    ];
    for (processor, text, wrong, right) in cases {
        assert_rule(processor, &text.replace('#', wrong), "early-clobber", &text.replace('#', right));
    }
    assert_eq!(verdict_on("gfx900:xnack-", &["s_load_dwordx4 s[0:3], s[2:3], 4"]), Ok(()));
}

#[test]
fn gws_is_waited_for_and_retried() {
    let barrier = "ds_gws_barrier v0 gds; s_waitcnt 0";
    assert_rule("gfx900", "ds_gws_barrier v0 gds; s_nop 0; s_waitcnt 0", "no full wait", barrier);
    let status = "hwreg(HW_REG_TRAPSTS, 8, 1)";
    let retried = format!(
        "s_setreg_imm32_b32 {status}, 0; {barrier}; s_getreg_b32 s0, {status}; s_cmp_eq_u32 s0, 0; s_cbranch_scc0 0"
    );
    for processor in ["gfx600", "gfx803"] {
        assert_rule(processor, barrier, "not retried", &retried);
    }
}

#[test]
fn the_wait_states_of_aco_are_required() {
    let cases = [
        ("gfx600", "s_mov_b32 m0, 0", "s_sendmsg 1", 1),
        ("gfx700", "s_mov_b32 m0, 0", "s_ttracedata", 1),
        ("gfx700", "s_mov_b32 m0, 0", "ds_write_b32 v0, v1 gds", 1),
        ("gfx803", "s_mov_b32 m0, 0", "s_sendmsg 1", 1),
        ("gfx600", "s_mov_b32 s3, 0", "s_buffer_load_dword s4, s[0:3], 0", 4),
        ("gfx900", "s_setreg_b32 hwreg(HW_REG_MODE), s0", "v_mov_b32 v0, 0", 2),
        ("gfx900", "v_cmp_eq_u32 vcc, 0, v0", "v_mov_b32 v0, vccz", 5),
    ];
    for (processor, first, second, states) in cases {
        let with = |states: usize| format!("{first}; {}{second}", "s_nop 0; ".repeat(states));
        assert_rule(processor, &with(states - 1), "too few wait states", &with(states));
    }
}

#[test]
fn gfx10_1_waits_between_lds_a_branch_and_vector_memory() {
    let (lds, into_lds) = ("ds_write_b32 v0, v1", "buffer_load_dword v0, s[0:3], 0 offen lds");
    let (flat, global) = ("flat_store_dword v[2:3], v1", "global_store_dword v[2:3], v1, off");
    let passes = |first: &str, wait: &str, second: &str| {
        verdict_on("gfx1010:xnack-", &[&format!("{first}; s_cbranch_scc0 1"), &format!("{wait}; {second}")]).is_ok()
    };
    for (first, second) in [(lds, flat), (flat, lds), (into_lds, global), (global, into_lds)] {
        assert!(!passes(first, "", second), "{first}, then {second}");
        assert!(passes(first, "s_waitcnt_vscnt null, 0", second), "{first}, then {second}");
    }
    assert!(passes(lds, "", into_lds) && passes(flat, "", global));
}

/// Each case is two instructions that form a hazard, a part of the message for them, and what cures it between them.
#[test]
fn each_hazard_of_rdna_needs_its_cure() {
    let wmma = |result, factor| format!("v_wmma_f32_16x16x16_f16 {result}, {factor}, v[16:23], {result}");
    let (first_wmma, second_wmma) = (wmma("v[0:7]", "v[8:15]"), wmma("v[24:31]", "v[0:7]"));
    let select = "v_cndmask_b32 v0, v1, v2, s[0:1]; s_mov_b32 s0, 0";
    let two_results = "v_mov_b32 v0, 0; s_mov_b64 exec, -1; v_mov_b32 v1, 0";
    let cases = [
        ("gfx1010", 32, "global_store_dword v0, v1, s[0:1]", "s_mov_b32 s0, 0", "overwrites an SGPR", "v_nop"),
        ("gfx1010", 32, "s_load_dword s2, s[0:1], 0", "v_readfirstlane_b32 s0, v0", "address", "s_mov_b32 null, 0"),
        ("gfx1100", 32, "v_rcp_f32 v0, v1", "v_mov_b32 v2, v0", "reads too soon", "s_waitcnt_depctr 0xfff"),
        ("gfx1100", 32, &first_wmma, &second_wmma, "multiplies too soon", "v_nop"),
        ("gfx1100", 64, two_results, "v_add_f32 v2, v0, v1", "exec has changed", "s_waitcnt_depctr 0xfff"),
        ("gfx1100", 64, select, "s_mov_b32 s2, s0", "reads an SGPR", "s_waitcnt_depctr 0xfffe"),
        ("gfx1201", 32, "s_mov_b32 s0, 0", "v_mov_b32 v0, s0", "reads an SGPR", "s_wait_alu 0xfffe"),
    ];
    for (processor, wave_size, first, second, fault, cure) in cases {
        let target = processor.parse::<Target>().unwrap().in_mode(wave_size, true).unwrap();
        let found = verdict_for(target, &[&format!("{first}; {second}")]).expect_err(first);
        assert!(found.contains(fault), "{first} on {processor}: {found}");
        assert_eq!(verdict_for(target, &[&format!("{first}; {cure}; {second}")]), Ok(()), "on {processor}");
    }
}

#[test]
fn cdna5_keeps_sources_and_distances() {
    const PRODUCT: &str = "v_wmma_f32_16x16x32_f16 v[0:7], v[8:15], v[16:23], v[0:7]";
    const FOUR_NOPS: &str = "v_nop; v_nop; v_nop; v_nop;";
    let cases = [
        ("global_store_b32 v0, v1, s[0:1]", "s_wait_xcnt 0;", "v_mov_b32 v1, 0", "translation"),
        ("global_store_b32 v0, v1, s[0:1]", "s_wait_xcnt 0;", "s_mov_b32 exec_lo, -1", "translation"),
        ("v_exp_f32 v0, v1", "v_nop;", "v_mov_b32 v2, v0", "running"),
        ("v_exp_f32 v0, v1", "v_nop;", "v_mov_b32 v1, 0", "running"),
        (PRODUCT, FOUR_NOPS, "v_mov_b32 v8, 0", "running"),
    ];
    let target: Target = "gfx1250".parse().unwrap();
    for (first, cure, second, cause) in cases {
        let fault = verdict_for(target, &[&format!("{first}; {second}; s_endpgm")]).unwrap_err();
        assert!(fault.contains(cause), "{fault}");
        assert_eq!(verdict_for(target, &[&format!("{first}; {cure} {second}; s_endpgm")]), Ok(()));
    }
}
