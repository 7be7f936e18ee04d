//! What sets gfx10 to gfx12 apart. The words are those that `llvm-mc` gives, and the occupancies those of `llc`.

use wavesmith_isa::parse::{Cursor, Scope, Value, parse_instruction};
use wavesmith_isa::*;

struct NoSymbols(Target);

impl Scope for NoSymbols {
    fn symbol(&mut self, name: &str) -> u32 {
        panic!("'{name}' was taken for a symbol")
    }

    fn value(&self, _: u32) -> Value {
        Value::number(0)
    }

    fn place(&self, _: u32) -> Option<(u32, u64)> {
        None
    }

    fn undefined_name(&self, _: u32) -> Option<&str> {
        None
    }

    fn target(&self) -> Target {
        self.0
    }
}

fn target(name: &str) -> Target {
    name.parse().unwrap()
}

fn wave64(name: &str) -> Target {
    target(name).in_mode(64, true).unwrap()
}

fn parse(text: &str, target: Target) -> Result<Bundle, String> {
    let parsed = parse_instruction(&mut Cursor::new(text), &mut NoSymbols(target));
    parsed.map(|parsed| parsed.bundle).map_err(|fault| fault.message)
}

fn assert_words(target: Target, cases: &[(&str, &[u32])]) {
    for &(text, words) in cases {
        let bundle = parse(text, target).unwrap_or_else(|cause| panic!("{text}: {cause}"));
        assert_eq!(bundle.encode(&target).unwrap().words(), words, "{text}");
        assert_eq!(Bundle::decode(words, &target), Ok((bundle, words.len())), "{text}");
        assert_eq!(bundle.display(&target).to_string(), text);
        assert!(Bundle::decode(&words[..words.len() - 1], &target).is_err(), "{text}");
    }
}

#[test]
#[rustfmt::skip]
fn gfx10_has_its_words_and_text() {
    assert_words(target("gfx1030"), &[
        ("s_mov_b64 s[104:105], null", &[0xbee8_047d]),
        ("s_waitcnt_vscnt null, 0x0", &[0xbbfd_0000]),
        ("s_waitcnt vmcnt(1) lgkmcnt(33)", &[0xbf8c_2171]),
        ("s_waitcnt_depctr depctr_sa_sdst(0)", &[0xbfa3_ff9e]),
        ("s_load_dword s0, s[2:3], s4 offset:-0x4 glc dlc", &[0xf401_4001, 0x081f_fffc]),
        ("v_cmpx_lt_f32_e64 v1, v2", &[0xd411_007e, 0x0002_0501]),
        ("v_add_co_u32 v0, null, s1, s2", &[0xd70f_7d00, 0x0000_0401]),
        ("v_pk_add_f16 v0, 0x12345678, v2", &[0xcc0f_4000, 0x1802_04ff, 0x1234_5678]),
        ("v_add_f32_dpp v0, v1, v2 dpp8:[1,0,3,2,5,4,7,6] fi:1", &[0x0600_04ea, 0xde54_c101]),
        ("v_permlane16_b32 v0, v1, s2, s3 op_sel:[1,0]", &[0xd777_0800, 0x000c_0501]),
        ("scratch_load_dword v0, off, off", &[0xdc30_4000, 0x007f_0000]),
        ("scratch_load_dword v0, v1, off", &[0xdc30_4000, 0x007d_0001]),
        ("tbuffer_load_format_x v0, off, s[4:7], s1 format:[BUF_FMT_32_FLOAT]", &[0xe8b0_0000, 0x0101_0000]),
        ("image_load v[0:3], [v4, v9], s[8:15] dmask:0xf dim:SQ_RSRC_IMG_2D", &[0xf000_0f0a, 0x0002_0004, 9]),
    ]);
}

#[test]
#[rustfmt::skip]
fn gfx11_has_its_words_and_text() {
    assert_words(target("gfx1100"), &[
        ("s_mov_b32 s105, m0", &[0xbee9_007d]),
        ("s_delay_alu instid0(VALU_DEP_1) | instskip(NEXT) | instid1(VALU_DEP_1)", &[0xbf87_0091]),
        ("s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)", &[0xbfb6_0003]),
        ("v_add_f16_e32 v0.h, v1.h, v2.l", &[0x6500_0581]),
        ("v_add_f16_e64 v0.h, v1.h, v2.l op_sel:[1,0,1]", &[0xd532_4800, 0x0002_0501]),
        ("v_fma_f32_e64_dpp v0, v1, v2, 1.0 dpp8:[1,0,3,2,5,4,7,6]", &[0xd613_0000, 0x03ca_04e9, 0xde54_c101]),
        ("v_dual_fmamk_f32 v0, v1, 0x1234, v2 :: v_dual_cndmask_b32 v3, v2, v3", &[0xc892_0501, 0x0002_0702, 0x1234]),
        ("global_load_b32 v0, v1, s[2:3] offset:-8 glc slc dlc", &[0xdc52_fff8, 0x0002_0001]),
        (
            "v_wmma_f16_16x16x16_f16 v[0:7], v[8:15], v[16:23], 1.0 op_sel:[0,0,1] neg_lo:[1,1,1] neg_hi:[1,0,1]",
            &[0xcc42_6500, 0xfbca_2108],
        ),
    ]);
}

#[test]
#[rustfmt::skip]
fn gfx12_has_its_words_and_text() {
    assert_words(target("gfx1201"), &[
        ("s_wait_loadcnt_dscnt 0x101", &[0xbfc8_0101]),
        ("s_barrier_signal -1", &[0xbe80_4ec1]),
        ("s_fmamk_f32 s0, s1, 0x1234, s2", &[0xa300_0201, 0x1234]),
        ("s_prefetch_data s[2:3], 0x10, s4, 7", &[0xf404_c1c1, 0x0800_0010]),
        ("v_cvt_f32_fp8_e64 v0, v1 byte_sel:1", &[0xd5ec_1000, 0x0000_0101]),
        ("global_inv scope:SCOPE_SE", &[0xee0a_c07c, 0x0004_0000, 0]),
        (
            "global_load_b32 v0, v[1:2], off offset:-8 th:TH_LOAD_NT scope:SCOPE_SYS",
            &[0xee05_007c, 0x001c_0000, 0xffff_f801],
        ),
        ("buffer_atomic_add_u32 v0, off, s[4:7], s1 th:TH_ATOMIC_NT_RETURN", &[0xc40d_4001, 0x00b0_0800, 0]),
        (
            "image_sample_d v[0:3], [v4, v9, v10, v[20:25]], s[8:15], s[16:19] dmask:0xf dim:SQ_RSRC_IMG_3D",
            &[0xe7c7_0002, 0x0800_1000, 0x140a_0904],
        ),
    ]);
}

#[test]
fn the_parser_finds_the_form_and_knows_older_spellings() {
    for (written, printed) in [
        ("global_load_dword v0, v[1:2], off", "global_load_b32 v0, v[1:2], off"),
        ("v_add_f16 v0, v200, v2", "v_add_f16_e64 v0.l, v200.l, v2.l"),
        ("v_cmp_lt_f32 v1, v2", "v_cmp_lt_f32_e32 vcc_lo, v1, v2"),
        (
            "v_add_f32 v0, v1, v2 clamp row_shl:1",
            "v_add_f32_e64_dpp v0, v1, v2 clamp row_shl:1 row_mask:0xf bank_mask:0xf",
        ),
    ] {
        assert_eq!(parse(written, target("gfx1100")).unwrap().display(&target("gfx1100")).to_string(), printed);
    }
}

#[test]
fn refusals_name_their_cause() {
    let pair = "v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v3, v5";
    assert!(parse(pair, target("gfx1201")).is_ok());
    for (target, text, cause) in [
        (target("gfx1030"), "v_fma_f32 v0, s0, s1, s2", "constant bus"),
        (target("gfx1030"), "v_lshlrev_b64 v[0:1], s1, s[2:3]", "constant bus"),
        (target("gfx1030"), "v_mov_b32 v0, v1 row_bcast:15", "unknown DPP control"),
        (target("gfx1030"), "s_mov_b32 s0, flat_scratch_lo", "no such register"),
        (target("gfx1030"), "global_load_dword v0, v[0:1], off offset:2048", "out of range"),
        (target("gfx1030"), "image_load v0, [v4, v9], s[8:15] dmask:1 dim:3D", "wrong width"),
        (target("gfx1010"), "scratch_load_dword v0, off, off", "is missing"),
        (wave64("gfx1030"), "v_cmp_lt_f32_e64 s0, v1, v2", "wrong width"),
        (target("gfx1100"), pair, "same VGPR bank"),
        (wave64("gfx1201"), pair, "needs wave32"),
        (target("gfx1100"), "v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v2, v2", "must be odd"),
        (target("gfx1100"), "v_dual_and_b32 v0, v1, v2 :: v_dual_mov_b32 v1, v2", "this place of a pair"),
        (target("gfx1100"), "v_add_f16_e32 v128.l, v1.l, v2.l", "cannot name this half"),
        (target("gfx1100"), "v_add_f32 v0, v1.h, v2", "whole register"),
        (target("gfx1100"), "s_add_f32 s0, s1, s2", "it is on gfx1150"),
        (target("gfx1201"), "global_load_b32 v0, v[0:1], off glc", "does not have the modifier"),
        (target("gfx1201"), "buffer_load_b32 v0, off, s[0:3], 0", "inline constant"),
        (target("gfx900"), "image_load v0, [v4, v9], s[8:15] dmask:1", "cannot be a list"),
    ] {
        let message = parse(text, target).unwrap_err();
        assert!(message.contains(cause), "{text}: {message}");
    }
}

#[test]
fn matrices_are_as_wide_as_the_family_and_the_wave_size_say() {
    let product = Instruction::new(Opcode::VWmmaF16M16K16F16, &[], &[]);
    let widths = |target| [product.use_dwords(0, &target), product.def_dwords(0, &target)];
    let targets = [target("gfx1100"), wave64("gfx1100"), target("gfx1201"), wave64("gfx1201")];
    assert_eq!(targets.map(widths), [[8, 8], [8, 4], [4, 4], [2, 2]]);
}

#[test]
fn each_generation_waits_in_its_own_way() {
    let texts = |name: &str| {
        let target = target(name);
        [Counter::Store, Counter::Lds].map(|counter| counter.wait(2, target.generation()).display(&target).to_string())
    };
    assert_eq!(texts("gfx900"), ["s_waitcnt vmcnt(2)", "s_waitcnt lgkmcnt(2)"]);
    assert_eq!(texts("gfx1100"), ["s_waitcnt_vscnt null, 0x2", "s_waitcnt lgkmcnt(2)"]);
    assert_eq!(texts("gfx1201"), ["s_wait_storecnt 0x2", "s_wait_dscnt 0x2"]);
    assert_eq!(WaitCounts { vector_memory: 1, lgkm: 33, ..WaitCounts::NONE }.pack(Generation::Gfx11), 0x0617);
    assert_eq!(Counter::pack_with_lds(1, 2), 0x102);
}

#[test]
fn occupancy_follows_the_mode() {
    let targets = [target("gfx1010"), target("gfx1030"), wave64("gfx1030"), target("gfx1100"), wave64("gfx1100")];
    assert_eq!(targets.map(|target| target.processor.occupancy_with_vgprs(97)), [9, 9, 4, 12, 7]);
    let in_cu_mode = target("gfx1030").in_mode(32, false).unwrap();
    assert_eq!([target("gfx1030"), in_cu_mode].map(|each| each.processor.resident_groups(16, 20000, 256)), [6, 3]);
    assert_eq!(in_cu_mode.processor.occupancy_with_sgprs(108), 16);
    assert_eq!(target("gfx900").in_mode(32, false), None);
    assert_eq!([target("gfx1010"), wave64("gfx12-generic")].map(|target| target.elf_flags()), [0x133, 0x0100_0059]);
}

#[test]
fn a_descriptor_survives_its_bytes_and_its_directives() {
    let gfx1030 = target("gfx1030");
    let gfx1201 = target("gfx1201");
    let resources = |target| {
        KernelDescriptor { next_free_vgpr: 9, ..KernelDescriptor::before_directives(&target) }.resources_1(&target)
    };
    assert_eq!([gfx1030, gfx1201].map(resources), [0xe0ac_0001, 0xe00c_0001]);
    for target in [gfx1030, wave64("gfx1100"), gfx1201] {
        let mut descriptor = KernelDescriptor { next_free_vgpr: 16, ..KernelDescriptor::before_directives(&target) };
        for name in ["inst_pref_size", "round_robin_scheduling"] {
            let _ = descriptor.apply_directive(name, 1, &target);
        }
        let bytes = descriptor.to_bytes(&target, CodeObjectVersion::V5);
        assert_eq!(KernelDescriptor::wave_size_in(&bytes), target.wave_size());
        let mut text = String::new();
        let mut read = KernelDescriptor::default();
        let from_bytes = KernelDescriptor::from_bytes(&bytes, &target).unwrap();
        from_bytes.write_directives(&mut text, &target, CodeObjectVersion::V5).unwrap();
        for line in text.lines().filter(|line| !line.contains("user_sgpr_count")) {
            let (name, value) = line.trim().strip_prefix(".amdhsa_").unwrap().split_once(' ').unwrap();
            read.apply_directive(name, value.parse().unwrap(), &target).unwrap();
        }
        assert_eq!(read.to_bytes(&target, CodeObjectVersion::V5), bytes);
    }
}

#[test]
fn instructions_stay_small() {
    // Each of the seven operands takes 12 bytes, since it may hold a literal of 64 bits.
    assert!(size_of::<Modifiers>() <= 48 && size_of::<Instruction>() <= 136);
}
