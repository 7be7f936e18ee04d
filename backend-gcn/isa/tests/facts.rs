//! Known encodings and texts, refusals, and round trips. `cargo judges encoding` holds the whole table against LLVM.

use wavesmith_isa::Opcode::*;
use wavesmith_isa::metadata::{Argument, KernelMetadata, Metadata};
use wavesmith_isa::*;

fn gfx900() -> Target {
    "gfx900".parse().unwrap()
}

fn v(number: u16) -> Operand {
    Operand::vgpr(number, 1)
}

fn s(number: u16) -> Operand {
    Operand::sgpr(number, 1)
}

#[test]
fn instructions_have_their_words_and_text() {
    let wait = WaitCounts { lgkm: 0, ..WaitCounts::NONE }.pack(Generation::Gfx9);
    let cases: [(Instruction, &[u32], &str); 4] = [
        (Instruction::new(SWaitcnt, &[], &[]).with_immediate(wait), &[0xbf8c_c07f], "s_waitcnt lgkmcnt(0)"),
        (Instruction::new(VMovB32, &[v(1)], &[Operand::integer(65)]), &[0x7e02_02ff, 65], "v_mov_b32_e32 v1, 0x41"),
        (
            Instruction::new(SLoadDwordx2, &[Operand::sgpr(0, 2)], &[Operand::sgpr(4, 2)]).with_offset(8),
            &[0xc006_0002, 8],
            "s_load_dwordx2 s[0:1], s[4:5], 0x8",
        ),
        (
            Instruction::new(GlobalStoreDword, &[], &[Operand::vgpr(0, 2), v(2)]),
            &[0xdc70_8000, 0x007f_0200],
            "global_store_dword v[0:1], v2, off",
        ),
    ];
    for (instruction, words, text) in cases {
        assert_eq!(instruction.encode(&gfx900()).unwrap().words(), words);
        assert_eq!(Instruction::decode(words, &gfx900()), Ok(instruction));
        assert_eq!(instruction.display(&gfx900()).to_string(), text);
    }
    assert_eq!(Instruction::new(SBranch, &[], &[]).display(&gfx900()).with_symbol(&".L1").to_string(), "s_branch .L1");
}

#[test]
fn illegal_instructions_name_their_fault() {
    let cause = |opcode, defs: &[Operand], uses: &[Operand]| {
        Instruction::new(opcode, defs, uses).validate(&gfx900()).map_err(|illegal| illegal.cause)
    };
    assert_eq!(cause(VFmaF32, &[v(0)], &[s(0), s(0), v(0)]), Ok(()));
    assert_eq!(cause(VFmaF32, &[v(0)], &[s(0), s(1), v(0)]), Err(Illegal::ConstantBus));
    assert_eq!(cause(VCndmaskB32, &[v(0)], &[s(0), v(0), Operand::VCC]), Err(Illegal::ConstantBus));
    assert_eq!(cause(VAddF32, &[v(0)], &[v(0), s(0)]), Err(Illegal::Use(1, "must be a VGPR in this form")));
    assert_eq!(cause(VMulLoU32, &[v(0)], &[v(0), Operand::Literal(99)]), Err(Illegal::Use(1, "cannot be a literal")));
    assert_eq!(cause(SMovB64, &[Operand::sgpr(1, 2)], &[Operand::EXEC]), Err(Illegal::Def(0, "is not aligned")));
    assert_eq!(cause(VLshlB32, &[v(0)], &[v(0), v(0)]), Err(Illegal::NoSuchOpcode));
}

#[test]
fn commuting_twice_changes_nothing() {
    for &opcode in Opcode::ALL {
        let Some(commuted) = opcode.info().commuted else { continue };
        assert_eq!(commuted.info().commuted, Some(opcode));
        assert_eq!(opcode.info().uses[0], opcode.info().uses[1], "{opcode:?}");
    }
}

#[test]
fn inline_constants_depend_on_the_type() {
    assert!(inline_constant(1f32.to_bits().into(), ValueType::B32).is_some());
    assert!(inline_constant(1f32.to_bits().into(), ValueType::F64).is_none());
    assert!(inline_constant(0x3c00, ValueType::F16).is_some());
    assert!(inline_constant(0x3c00, ValueType::B16).is_none());
    assert_eq!(inline_constant(0xfff0, ValueType::B16), Some(Operand::integer(-16)));
    assert!(inline_constant(0xffff_ffff, ValueType::B64).is_none());
}

#[test]
fn targets_parse_print_and_refuse() {
    let target: Target = "gfx900:xnack-".parse().unwrap();
    assert_eq!((target.to_string().as_str(), target.elf_flags()), ("gfx900:xnack-", 0x22c));
    assert_eq!(Target::from_elf_flags(0x22c), Ok(target));
    assert!("gfx090".parse::<Target>().unwrap_err().to_string().contains("did you mean 'gfx900'? the choices are"));
    assert!("fiji:xnack+".parse::<Target>().is_err());
    assert_eq!([24, 25, 84, 256].map(|vgprs| target.processor.occupancy_with_vgprs(vgprs)), [10, 9, 3, 1]);
}

#[test]
fn a_descriptor_survives_its_bytes() {
    let user_sgprs = UserSgprs::PRIVATE_SEGMENT_BUFFER | UserSgprs::KERNARG_SEGMENT_PTR;
    let descriptor = KernelDescriptor {
        entry_offset: -256,
        user_sgprs,
        next_free_vgpr: 8,
        next_free_sgpr: 12,
        ..Default::default()
    };
    let bytes = descriptor.to_bytes(&gfx900(), CodeObjectVersion::V5);
    assert_eq!(descriptor.resources_1(&gfx900()), 0x00af_0041);
    assert_eq!(KernelDescriptor::from_bytes(&bytes, &gfx900()), Ok(descriptor));
    assert_eq!(user_sgprs.position(UserSgprs::KERNARG_SEGMENT_PTR), Some(4));
}

#[test]
fn metadata_survives_message_pack_and_stays_text_in_yaml() {
    let named = |name: &str| Argument { name: Some(name.into()), ..Argument::default() };
    let mut metadata = Metadata::new(&gfx900(), CodeObjectVersion::V5);
    let arguments = ["n", "12", "it's", "a\n;"].map(named).to_vec();
    metadata.kernels.push(KernelMetadata { arguments, name: "k".into(), ..Default::default() });
    let bytes = metadata.to_message_pack();
    assert_eq!(Metadata::from_message_pack(&bytes).as_ref(), Ok(&metadata));
    assert!((0..bytes.len()).all(|length| Metadata::from_message_pack(&bytes[..length]).is_err()));
    let mut yaml = String::new();
    metadata.write_yaml(&mut yaml).unwrap();
    for spelling in ["!str n", "!str '12'", "'it''s'", r#""a\x0A\x3B""#] {
        assert!(yaml.contains(&format!("      - .name:           {spelling}\n")), "{spelling} in {yaml}");
    }
}

fn target(name: &str) -> Target {
    name.parse().unwrap()
}

#[test]
fn each_family_has_its_own_words_and_spelling() {
    let load = Instruction::new(SLoadDword, &[s(1)], &[Operand::sgpr(2, 2)]);
    let into_lds = Instruction::new(GlobalLoadLdsDword, &[], &[Operand::vgpr(2, 2)]);
    let [a, b, c] = [Operand::vgpr(4, 8), Operand::vgpr(12, 8), Operand::agpr(0, 4)];
    let scaled = Instruction::new(VMfmaScaleF32M16K128F8f6f4, &[c], &[a, b, c, v(1), v(25)]);
    let cases: [(&str, Instruction, &[u32], &str); 5] = [
        ("gfx600", load.with_offset(16), &[0xc000_8304], "s_load_dword s1, s[2:3], 0x4"),
        ("gfx701", load.with_offset(4096), &[0xc000_82ff, 0x400], "s_load_dword s1, s[2:3], 0x400"),
        ("gfx90a", into_lds, &[0xdc50_a000, 0x007f_0002], "global_load_dword v[2:3], off lds"),
        ("gfx942", into_lds, &[0xdca8_8000, 0x007f_0002], "global_load_lds_dword v[2:3], off"),
        (
            "gfx950",
            scaled,
            &[0xd3ac_0000, 0x0002_3301, 0xd3ad_8800, 0x0402_1904],
            "v_mfma_scale_f32_16x16x128_f8f6f4 a[0:3], v[4:11], v[12:19], a[0:3], v1, v25 op_sel_hi:[0,0,0]",
        ),
    ];
    for (name, instruction, words, text) in cases {
        assert_eq!(instruction.encode(&target(name)).unwrap().words(), words, "{text}");
        assert_eq!(Instruction::decode(words, &target(name)), Ok(instruction));
        assert_eq!(instruction.display(&target(name)).to_string(), text);
    }
}

#[test]
fn refusals_follow_the_processor() {
    let odd_pair = Instruction::new(VAddF64, &[Operand::vgpr(1, 2)], &[Operand::ZERO, Operand::ZERO]);
    assert!(odd_pair.validate(&target("gfx908")).is_ok() && odd_pair.validate(&target("gfx90a")).is_err());
    let into_agpr = Instruction::new(DsReadB32, &[Operand::agpr(0, 1)], &[v(0)]);
    assert!(into_agpr.validate(&target("gfx908")).is_err() && into_agpr.validate(&target("gfx90a")).is_ok());
    let message = Instruction::new(VCvtF32Fp8, &[v(0)], &[v(0)]).validate(&gfx900()).unwrap_err().to_string();
    assert_eq!(
        message,
        "v_cvt_f32_fp8: gfx900 has no such instruction; it is on gfx942, gfx950, gfx1200, gfx1201, gfx1250, gfx1251, \
         gfx12-generic"
    );
}

#[test]
fn every_processor_is_found_by_its_elf_flags() {
    for processor in Processor::all() {
        assert_eq!(Target::from_elf_flags(Target::new(processor).elf_flags()), Ok(Target::new(processor)));
    }
    assert_eq!(target("gfx9-4-generic").elf_flags(), 0x0100_055f);
}

#[test]
fn matrix_shapes_fill_their_registers() {
    for &opcode in Opcode::ALL {
        assert_eq!(opcode.matrix_shape().is_some(), opcode.has(Flags::MATRIX));
        let instruction = Instruction::new(opcode, &[], &[]);
        let Some(shape) = instruction.matrix_shape() else { continue };
        let [size, depth, blocks] = [shape.size, shape.depth, shape.blocks].map(u32::from);
        for target in opcode.processors().map(Target::new) {
            let bits = |dwords: u8| u32::from(dwords) * 32 * target.wave_size();
            let stored = depth >> u32::from(opcode.is_sparse_matrix());
            assert_eq!(bits(instruction.use_dwords(0, &target)), blocks * size * stored * shape.a.bits(), "{opcode:?}");
            assert_eq!(bits(instruction.use_dwords(1, &target)), blocks * size * depth * shape.b.bits(), "{opcode:?}");
            assert_eq!(
                bits(instruction.def_dwords(0, &target)),
                blocks * size * size * shape.result.bits(),
                "{opcode:?}"
            );
            assert!(shape.passes(&target) >= 2, "{opcode:?} on {target}");
        }
    }
}

#[test]
fn code_runs_on_its_own_processor_and_generic_code_on_its_kin() {
    let runs = |code: &str, device: &str| code.parse::<Target>().unwrap().runs_on(&device.parse().unwrap());
    assert!(runs("gfx90a", "gfx90a:sramecc+:xnack-") && runs("gfx90a:xnack-", "gfx90a:sramecc+:xnack-"));
    assert!(!runs("gfx90a:xnack+", "gfx90a:sramecc+:xnack-") && !runs("gfx90a:sramecc-", "gfx90a:sramecc+:xnack-"));
    assert!(!runs("gfx1030", "gfx1031") && !runs("gfx1100", "gfx11-generic"));
    assert!(runs("gfx9-generic", "gfx906:sramecc+:xnack-") && runs("gfx9-4-generic", "gfx950"));
    assert!(runs("gfx11-generic", "gfx1151") && runs("gfx10-1-generic", "gfx1013") && runs("gfx12-generic", "gfx1201"));
    assert!(!runs("gfx9-generic", "gfx908") && !runs("gfx9-generic", "gfx90a") && !runs("gfx10-1-generic", "gfx1030"));
}

#[test]
fn semantics_agree_with_flags_and_operands() {
    use wavesmith_isa::{Flags, Format, NumberKind, Opcode, Semantics};
    for &opcode in Opcode::ALL {
        let info = opcode.info();
        let accesses = 1 + u8::from(opcode.has(Flags::TWO_OFFSETS));
        let fills_def = |bytes: u8| info.defs.iter().all(|def| def.dwords == accesses * bytes.div_ceil(4));
        let agrees = match info.semantics {
            Semantics::Load { bytes, .. } => opcode.has(Flags::LOAD) && fills_def(bytes),
            Semantics::Store { .. } => opcode.has(Flags::STORE),
            Semantics::Atomic { .. } if info.format == Format::Mimg => opcode.has(Flags::ATOMIC),
            Semantics::Atomic { bytes, .. } => opcode.has(Flags::ATOMIC) && fills_def(bytes),
            Semantics::Formatted { .. } => matches!(info.format, Format::Mubuf | Format::Mtbuf),
            Semantics::Image(_) => info.format == Format::Mimg,
            Semantics::Compare(comparison) => {
                let source = info.uses[0];
                source.dwords == comparison.bits.div_ceil(32)
                    && (!source.value_type.is_float() || comparison.kind == NumberKind::Float)
            }
            Semantics::Convert(conversion) => conversion.from.bits().min(conversion.to.bits()) <= 8,
            Semantics::Wmma(_) => opcode.has(Flags::WAVE_MATRIX),
            Semantics::Other => info.format != Format::Vopc && !opcode.has(Flags::WAVE_MATRIX),
        };
        assert!(agrees, "{}", info.mnemonic);
    }
}
