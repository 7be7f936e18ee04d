//! The encodings that gfx1250 adds. The words are those that llvm-mc 22 gives.

use wavesmith_isa::{Bundle, Instruction, Opcode, Operand, Target, VgprHighBits};

fn target(name: &str) -> Target {
    name.parse().unwrap()
}

#[test]
fn new_encodings_decode_only_on_gfx1250() {
    let cases: [(&[u32], &str); 6] = [
        (&[0xbe80_01fe, 0x2345_6789, 1], "s_mov_b64 s[0:1], 0x123456789"),
        (&[0x4800_0902, 0, 0x3ff8_0000], "v_fmaak_f64 v[0:1], v[2:3], v[4:5], 0x3ff80000"),
        (&[0xcf4d_3104, 0x0c08_0105, 0x010d_0900], "v_dual_fma_f32 v0, v4, v8, v12 :: v_dual_fma_f32 v1, v5, v9, v13"),
        (&[0xec05_0088, 0x0001_0004, 2], "flat_load_b32 v4, v2, s[8:9] scale_offset nv"),
        (&[0xd071_0001, 0x7c00_0000, 0x100c_0400], "tensor_load_to_lds s[0:3], s[4:11], s[12:15], s[16:19]"),
        (
            &[0xcc35_0000, 0x0400_0501, 0xcc33_0060, 0x0502_4110],
            "v_wmma_scale_f32_16x16x128_f8f6f4 v[96:103], v[16:31], v[32:47], v[64:71], v1, s2",
        ),
    ];
    for (words, text) in cases {
        let (bundle, length) = Bundle::decode(words, &target("gfx1250")).unwrap();
        assert_eq!((bundle.display(&target("gfx1250")).to_string().as_str(), length), (text, words.len()));
        assert!(Bundle::decode(words, &target("gfx1201")).is_err(), "{text}");
    }
}

#[test]
fn high_bits_go_to_the_operands_that_the_hardware_gives_them() {
    let (bits, vgpr) = (VgprHighBits(0b11_00_10_01), |number| Operand::vgpr(number, 1));
    let sum = Instruction::new(Opcode::VAddF32, &[vgpr(0)], &[vgpr(1), vgpr(2)]).with_high_bits(bits);
    assert_eq!([sum.defs[0], sum.uses[0], sum.uses[1]], [768, 257, 514].map(vgpr));
    // A buffer's data has the field of the result, even in a store.
    let store = Instruction::new(Opcode::BufferStoreDword, &[], &[vgpr(1), vgpr(2)]).with_high_bits(bits);
    assert_eq!(store.uses[..2], [769, 258].map(vgpr));
    assert_eq!(bits.to_mode(), 0b00_10_01_11 << 12);
    assert_eq!(VgprHighBits::from_mode(bits.to_mode()), bits);
}
