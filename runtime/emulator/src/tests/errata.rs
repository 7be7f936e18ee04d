//! Instructions and sequences that decode, but that some processor gets wrong.

use wavesmith_loader::FaultKind::*;

use super::*;

/// Runs one wave of 64 with 32 VGPRs. The buffer's address is in s[12:13], and s[16:23] is an image of one texel in it.
fn verdict(id: &str, body: &str, is_strict: bool) -> Option<FaultKind> {
    let target = in_wave64(id);
    let mut kernel = kernel(target);
    let descriptor = &mut kernel.descriptor;
    descriptor.user_sgprs = UserSgprs::KERNARG_SEGMENT_PTR;
    descriptor.next_free_sgpr = 24;
    descriptor.next_free_vgpr = 32;
    descriptor.accum_offset = 32;
    let mut prologue = "s_load_dwordx2 s[12:13], s[0:1], 0 / s_mov_b32 m0, 0 / s_waitcnt 0".to_owned();
    prologue.extend((16..24).map(|number| format!(" / s_mov_b32 s{number}, 0")));
    // The image has one dimension, and one channel of 32 bits.
    prologue += " / s_lshr_b64 s[16:17], s[12:13], 8 / s_or_b32 s17, s17, 0x1c400000 / s_mov_b32 s19, 0x80000fac";
    prologue.extend((0..32).map(|number| format!(" / v_mov_b32 v{number}, 0")));
    let words = text::assemble(&[&prologue, body, "s_endpgm"], target);
    let device = &mut judging(EmulatorOptions::default());
    if is_strict {
        device.check_strictly();
    }
    let program = Program::load(device, CodeObject::from_words(kernel, &words)).unwrap();
    let buffer = device.allocate("the buffer", &[0; 256], Protection::ReadWrite).unwrap();
    let launch = Launch { work_group: vec![64], ..Launch::new(&[64]) };
    match program.launch(device, None, &launch, &[KernelArgument::Buffer(buffer)]) {
        Ok(_) => None,
        Err(Error::Fault(fault)) => Some(fault.kind),
        Err(other) => panic!("{other}"),
    }
}

#[test]
fn the_rules_that_llvm_breaks_are_reported_only_when_strict() {
    let cases = [
        ("gfx950", "v_pk_fma_f32 v[0:1], v[2:3], v[4:5], v[6:7] op_sel:[#,0]", "0,1", "1,0", IllegalInstruction),
        ("gfx950", "v_pk_add_f32 v[0:1], v[2:3], v[4:5] op_sel:[#]", "0,1", "1,1", IllegalInstruction),
        ("gfx950", "v_cvt_scalef32_2xpk16_fp6_f32 #, v[0:15], v[0:15], 1.0", "v[0:5]", "v[16:21]", IllegalInstruction),
        ("gfx700", "s_mov_b32 m0, 0 / # / s_ttracedata", "s_mov_b32 m0, 0", "s_nop 0", MissingWaitState),
        ("gfx900", "s_load_dwordx4 s[12:15], s[12:13], #", "4", "16", UnreplayableClause),
    ];
    for (id, text, wrong, right, kind) in cases {
        let [wrong, right] = [wrong, right].map(|part| text.replace('#', part));
        let found = [verdict(id, &wrong, true), verdict(id, &wrong, false), verdict(id, &right, true)];
        assert_eq!(found, [Some(kind), None, None], "{wrong}");
    }
    assert_eq!(verdict("gfx942", "v_pk_add_f32 v[0:1], v[2:3], v[4:5] op_sel:[0,1]", true), None);
}

#[test]
fn the_rules_that_llvm_keeps_are_always_reported() {
    let across = |first: &str, second: &str| format!("{first} / s_cbranch_execz 0 / # / {second}");
    let lds_then_flat =
        across("v_mov_b32 v2, s12 / v_mov_b32 v3, s13 / ds_write_b32 v0, v1", "flat_store_dword v[2:3], v1");
    let into_lds_then_global = across("global_load_dword v0, s[12:13] lds", "global_store_dword v0, v1, s[12:13]");
    let cases = [
        ("gfx90a", "image_load v0, #, s[16:23] dmask:1 unorm", "v3", "v2", IllegalInstruction),
        ("gfx810", "image_store #, v0, s[16:23] dmask:15 unorm d16", "v[29:30]", "v[28:29]", RegisterBeyondCount),
        ("gfx950", "v_cvt_scalef32_pk32_f16_fp6 v[0:15], #, 1.0", "v[14:19]", "v[16:21]", IllegalInstruction),
        ("gfx1201", "v_swmmac_f32_16x16x32_f16 v[0:3], v[8:9], v[12:15], #", "v3", "v4", IllegalInstruction),
        ("gfx1010", &lds_then_flat, "s_nop 0", "s_waitcnt_vscnt null, 0", MissingWaitState),
        ("gfx1010", &into_lds_then_global, "s_nop 0", "s_waitcnt_vscnt null, 0", MissingWaitState),
    ];
    for (id, text, wrong, right, kind) in cases {
        let [wrong, right] = [wrong, right].map(|part| text.replace('#', part));
        assert_eq!([verdict(id, &wrong, false), verdict(id, &right, true)], [Some(kind), None], "{wrong}");
    }
}
