//! Legal instructions with random operands and modifiers.

use fastrand::Rng;
use wavesmith_isa::{
    Addresses, AtomicOp, Bundle, CacheScope, Dimension, Dpp, FactorOptions, Features, Flags, Form, Format, Generation,
    InlineConstant, Instruction, Modifiers, Opcode, Operand, OperandClass, OperandInfo, OutputModifier, Register,
    ResourceFlags, Sdwa, SdwaSelect, SdwaUnused, Semantics, Target, ValueType, WaitCounts, inline_constant,
};

/// Between them, these processors have every row of the instruction table in every family.
const PROCESSORS: [&str; 17] = [
    "gfx600", "gfx701", "gfx803", "gfx810", "gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1012",
    "gfx1030", "gfx1100", "gfx1151", "gfx1201", "gfx1250", "gfx1251",
];

/// Each of [`PROCESSORS`] in each wave size that it has, and gfx12 with its true 16-bit instructions.
pub fn targets() -> impl Iterator<Item = Target> {
    let parse = |name: &str| name.parse::<Target>().expect("the processor is known");
    let in_each_size = |target: Target| [32, 64].map(|size| target.in_mode(size, target.processor.is_wgp_mode()));
    let with_halves = ["gfx1200", "gfx1250"]
        .map(parse)
        .map(|target| Target { features: target.features | Features::TRUE_16_BIT, ..target });
    PROCESSORS.map(parse).into_iter().flat_map(in_each_size).flatten().chain(with_halves)
}

/// `count` random instructions of each opcode in each form that the target has, including NSA and each VOPD pairing.
pub fn bundles(target: &Target, count: usize) -> Vec<Bundle> {
    let mut generator = Generator { random: Rng::with_seed(7), target: *target };
    let mut all = Vec::new();
    for &opcode in Opcode::ALL.iter().filter(|opcode| opcode.exists_on(target)) {
        for form in Form::ALL.into_iter().filter(|&form| opcode.has_form(form, target)) {
            // LLVM prints the long `v_nop` as the short one, so its own text does not read back.
            if form != Form::E64 || opcode.format().is_short_vector_alu() && opcode != Opcode::VNop {
                all.extend(
                    (0..count).map(|_| {
                        generator.legal(|generator| Bundle::Single(generator.random_instruction(opcode, form)))
                    }),
                );
            }
        }
        if opcode.format() == Format::Mimg && target.generation() >= Generation::Gfx10 {
            all.extend((0..count).map(|_| generator.legal(|generator| generator.nsa_image(opcode))));
        }
    }
    let can_pair = target.has(Features::DUAL_ISSUE) && target.wave_size() == 32;
    for form in [Form::Native, Form::E64].into_iter().filter(|_| can_pair) {
        let at =
            |position| Opcode::ALL.iter().copied().filter(move |opcode| opcode.can_pair_at(position, form, target));
        for pair in at(0).flat_map(|first| at(1).map(move |second| [first, second])) {
            let attempt =
                |generator: &mut Generator| Bundle::Dual(pair.map(|opcode| generator.half_of_pair(opcode, form)));
            all.extend((0..count.div_ceil(4)).map(|_| generator.legal(attempt)));
        }
    }
    all
}

/// Whether the bundle is legal on RDNA, but `llvm-mc` 22 does not read its own spelling of it back, or its disassembler
/// garbles it.
fn hits_llvm_bug(bundle: &Bundle, target: &Target) -> bool {
    let hits_bug = |instruction: &Instruction| {
        let Instruction { opcode, form, defs, uses, modifiers } = *instruction;
        let generation = target.generation();
        let slots = opcode.info().uses;
        let is_modified_double_literal = |at: usize| {
            let is_modified = (modifiers.neg | modifiers.abs) >> at & 1 != 0;
            is_modified && slots[at].value_type == ValueType::F64 && matches!(uses[at], Operand::Literal(_))
        };
        let is_inline_float = |operand| matches!(operand, Operand::Inline(constant) if constant.integer().is_none());
        let is_tied_dpp = matches!(form, Form::E64Dpp | Form::E64Dpp8) && opcode.has(Flags::READS_DESTINATION);
        let is_trap_triple = |tuple: Register| tuple.dwords == 3 && tuple.overlaps(Register::TRAP_TEMPORARIES);
        let is_long = instruction.encoded_format() == Format::Vop3;
        let names_vcc = uses[..2].contains(&target.vcc().into());
        let reads_vcc_unnamed =
            !is_long && uses[2] == target.vcc().into() && slots[2].value_type == ValueType::LaneMask;
        let is_refused = (0..slots.len()).any(is_modified_double_literal)
            || defs[0].register().is_some_and(is_trap_triple)
            || opcode.has(Flags::ATOMIC) && modifiers.temporal_hint() == 3 && modifiers.scope == CacheScope::System
            || opcode.has(Flags::WAVE_MATRIX) && uses[2] == Operand::Inline(InlineConstant::INVERSE_TWO_PI)
            || opcode == Opcode::VFmacF16 && is_long && modifiers.op_sel & 8 != 0
            // LLVM counts a named `vcc` and an implicit one as two values on the constant bus.
            || names_vcc && (reads_vcc_unnamed || matches!(bundle, Bundle::Dual(_)));
        let is_garbled = is_tied_dpp && (modifiers.dpp.control & 0x80 != 0 || matches!(uses[1], Operand::Inline(_)))
            || generation >= Generation::Gfx11 && opcode == Opcode::VPkFmacF16 && is_inline_float(uses[0])
            // Beside a move, it takes `neg` of an integer for another constant.
            || matches!(bundle, Bundle::Dual(pair) if pair[0].opcode == Opcode::VMovB32)
                && modifiers.neg & 1 != 0
                && uses[0].register().is_none()
            // It gives both encodings of these one spelling.
            || matches!(opcode, Opcode::VCvtPkF16Fp8 | Opcode::VCvtPkF16Bf8) && form == Form::E64
                && instruction.with_form(Form::Native).validate(target).is_ok()
            // It takes the literal of `v_fmamk_f16` for the code of an inline constant if it can be one.
            || opcode == Opcode::VFmamkF16 && matches!(uses[1], Operand::Literal(128..256))
            || (generation, opcode, form) == (Generation::Gfx12, Opcode::VCndmaskB32, Form::Dpp)
                && modifiers.abs & 2 != 0;
        is_refused || is_garbled
    };
    // The text cannot ask for VOPD3 where VOPD would do.
    if let Bundle::Dual(pair @ [Instruction { form: Form::E64, .. }, _]) = bundle
        && pair.iter().all(|half| half.opcode != Opcode::VCndmaskB32)
        && Bundle::Dual(pair.map(|half| half.with_form(Form::Native))).validate(target).is_ok()
    {
        return true;
    }
    target.generation() >= Generation::Gfx10 && bundle.instructions().iter().any(hits_bug)
}

/// The kinds of operand that the generator chooses among.
#[derive(Clone, Copy)]
enum OperandKind {
    Sgpr,
    /// `vcc`, `m0`, `exec`, a trap temporary or the like.
    SpecialRegister,
    /// `scc`, `vccz`, `execz` or an aperture, if the type allows it.
    SpecialSource,
    InlineConstant,
    Literal,
    Vgpr,
    Agpr,
}

struct Generator {
    random: Rng,
    target: Target,
}

impl Generator {
    /// Calls `attempt` until it gives a legal bundle that LLVM handles.
    fn legal(&mut self, attempt: impl Fn(&mut Self) -> Bundle) -> Bundle {
        let target = self.target;
        let is_wanted = |bundle: &Bundle| bundle.validate(&target).is_ok() && !hits_llvm_bug(bundle, &target);
        let found = (0..100_000).map(|_| attempt(self)).find(is_wanted);
        found.unwrap_or_else(|| panic!("nothing like {:?} is legal on {target}", attempt(self)))
    }

    fn nsa_image(&mut self, opcode: Opcode) -> Bundle {
        let image = self.random_instruction(opcode, Form::Native);
        let length = image.use_dwords(image.image_address_position(), &self.target).into();
        let mut numbers: Vec<u8> = (0..length).map(|_| self.random.u8(..)).collect();
        let starts = opcode.address_field_starts(self.target.generation());
        for index in (0..length).filter(|index| !starts.contains(index)) {
            numbers[index] = numbers[index - 1].wrapping_add(1);
        }
        Bundle::with_addresses(image, Addresses::new(&numbers).expect("no address is longer"), &self.target)
    }

    /// One half of a VOPD pair. Its literals have a fixed value, since both halves must use the same one.
    fn half_of_pair(&mut self, opcode: Opcode, form: Form) -> Instruction {
        let mut half = self.random_instruction(opcode, form);
        half.modifiers =
            Modifiers { neg: half.modifiers.neg, immediate: half.modifiers.immediate, ..Modifiers::default() };
        if opcode.has(Flags::TRUTH_TABLE) {
            half.uses[2] = Operand::ZERO;
        }
        for operand in half.uses.iter_mut().filter(|operand| matches!(operand, Operand::Literal(_))) {
            *operand = Operand::Literal(0x1234_5678);
        }
        half
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    /// An instruction with random operands and modifiers, which need not be legal.
    fn random_instruction(&mut self, opcode: Opcode, form: Form) -> Instruction {
        let info = opcode.info();
        let given = self.modifiers(opcode, form);
        let mut instruction = Instruction { modifiers: given, ..Instruction::new(opcode, &[], &[]) };
        instruction.form = form;
        instruction.modifiers = instruction.applicable_modifiers(&self.target);
        for (position, slot) in info.uses.iter().enumerate().rev() {
            let is_absent = slot.optional
                && (slot.class == OperandClass::Sgpr || info.format == Format::Scratch)
                && self.random.bool();
            let dwords = if is_absent { 0 } else { instruction.use_dwords(position, &self.target) };
            let is_half = opcode.halves() >> position & 1 != 0 && self.target.generation() >= Generation::Gfx11;
            let value_type =
                if is_half && slot.value_type == ValueType::B32 { ValueType::B16 } else { slot.value_type };
            instruction.uses[position] = self.operand(&OperandInfo { value_type, ..*slot }, dwords);
        }
        // Whether the offset can be scaled depends on the address.
        instruction.modifiers.scale_offset = given.scale_offset;
        instruction.modifiers.scale_offset = instruction.applicable_modifiers(&self.target).scale_offset;
        for (position, slot) in info.defs.iter().enumerate() {
            let dwords = instruction.def_dwords(position, &self.target);
            instruction.defs[position] = match instruction.uses[0] {
                Operand::Register(data) if opcode.has(Flags::TIED) && dwords > 0 => data.part(0, dwords).into(),
                _ => self.operand(slot, dwords),
            };
        }
        // llvm-mc refuses some float atomics that return into an AGPR, and drops `sc1` from others.
        let returns_float = operation_of(opcode)
            .is_some_and(|operation| operation.is_float() && operation != AtomicOp::PackedAddBf16)
            && instruction.modifiers.glc;
        if self.random.bool() && self.target.has(Features::AGPRS) && !returns_float {
            let data = instruction.data_uses();
            let is_access = info.format == Format::Ds || info.format.is_vector_memory();
            for operand in instruction.defs.iter_mut().chain(&mut instruction.uses[data]).filter(|_| is_access) {
                *operand = operand.register().map_or(*operand, |data| Operand::agpr(data.number(), data.dwords));
            }
        }
        instruction
    }

    fn operand(&mut self, slot: &OperandInfo, dwords: u8) -> Operand {
        use OperandKind as Kind;
        // A class takes a prefix of this list. VGPRs make up half of it.
        const SOURCES: [Kind; 10] = [
            Kind::Sgpr,
            Kind::SpecialRegister,
            Kind::SpecialSource,
            Kind::InlineConstant,
            Kind::Literal,
            Kind::Vgpr,
            Kind::Vgpr,
            Kind::Vgpr,
            Kind::Vgpr,
            Kind::Vgpr,
        ];
        let choice = match slot.class {
            _ if dwords == 0 => return Operand::Off,
            OperandClass::Literal => Kind::Literal,
            OperandClass::Sgpr => SOURCES[usize::from(self.random.u8(..2))],
            OperandClass::ScalarSource => SOURCES[usize::from(self.random.u8(..5))],
            OperandClass::Source => SOURCES[usize::from(self.random.u8(..10))],
            OperandClass::Vgpr => Kind::Vgpr,
            OperandClass::Agpr => Kind::Agpr,
            OperandClass::Vector => self.pick(&[Kind::Vgpr, Kind::Agpr]),
            OperandClass::Accumulator => self.pick(&[Kind::InlineConstant, Kind::Vgpr, Kind::Agpr]),
        };
        let is_16_bit = slot.value_type.is_16_bit();
        // llvm-mc decodes a matrix of any format as eight registers, which must fit.
        let registers = if slot.class == OperandClass::Vector && slot.dwords == 0 { 248 } else { 256 };
        match choice {
            _ if slot.value_type == ValueType::LaneMask && self.random.bool() => self.target.vcc().into(),
            Kind::Sgpr => Operand::sgpr(self.random.u16(..self.target.generation().sgpr_end()), dwords),
            Kind::SpecialRegister => {
                Register::new(self.pick(&[102, 103, 106, 107, 108, 119, 124, 125, 126, 127]), dwords).into()
            }
            Kind::SpecialSource if self.target.has(Features::GLOBAL_SCRATCH) && self.random.bool() => {
                Register::new(Register::FLAT_SCRATCH_BASE.index + self.random.u16(..2), dwords).into()
            }
            Kind::SpecialSource if slot.value_type == ValueType::B32 => {
                self.pick(&[Register::SCC, Register::VCCZ, Register::EXECZ]).into()
            }
            Kind::SpecialSource if slot.value_type == ValueType::B64 => {
                self.pick(&[Register::SHARED_BASE, Register::PRIVATE_LIMIT]).into()
            }
            Kind::SpecialSource | Kind::InlineConstant => {
                // A 16-bit integer would read the low half of an f32, which has no spelling of its own.
                let last = if slot.value_type == ValueType::B16 { 208 } else { 248 };
                InlineConstant::from_code(self.random.u16(128..=last)).map_or(Operand::ZERO, Operand::Inline)
            }
            Kind::Literal
                if slot.value_type.is_64_bit() && self.target.has(Features::LITERAL_64_BIT) && self.random.bool() =>
            {
                Operand::literal_64(self.random.u64(..) >> self.pick(&[0, 0, 32]) | 0x101)
            }
            Kind::Literal => match self.random.u32(..if is_16_bit { 1 << 16 } else { 1 << 31 }) {
                bits if inline_constant(bits.into(), slot.value_type).is_some() => Operand::Literal(0x1234),
                bits => Operand::Literal(bits),
            },
            Kind::Agpr => Operand::agpr(self.random.u16(..registers), dwords),
            Kind::Vgpr => Operand::vgpr(self.random.u16(..registers), dwords),
        }
    }

    fn immediate(&mut self, opcode: Opcode) -> u16 {
        let bits = self.random.u16(..);
        let generation = self.target.generation();
        match opcode {
            Opcode::SWaitcnt => WaitCounts::unpack(bits, generation).pack(generation),
            Opcode::SSendmsg | Opcode::SSendmsghalt if generation < Generation::Gfx11 => 1,
            Opcode::SSendmsg | Opcode::SSendmsghalt | Opcode::SSendmsgRtnB32 | Opcode::SSendmsgRtnB64 => bits & 0x87,
            Opcode::SDelayAlu => self.random.u16(..12) | self.random.u16(..6) << 4 | self.random.u16(..12) << 7,
            Opcode::SWaitcntDepctr => bits & self.pick(&[0xffff, 0xff1f]),
            Opcode::SBarrierWait if self.random.bool() => u16::MAX,
            // LLVM's disassembler spells a version by name, unless it has a reserved bit.
            Opcode::SVersion => bits | 1 << 8,
            Opcode::SSetGprIdxMode => bits & 15,
            _ => bits >> self.random.u32(..16),
        }
    }

    fn modifiers(&mut self, opcode: Opcode, form: Form) -> Modifiers {
        let is_image = opcode.format() == Format::Mimg;
        let [glc, slc, scc, dlc, addr64, offen, idxen, gds, clamp, unorm, da, bound_control, fetch_inactive] =
            [(); _].map(|()| self.random.bool());
        let [
            cbsz,
            abid,
            blgp,
            offset1,
            neg,
            neg_hi,
            abs,
            op_sel,
            op_sel_hi,
            sign_extend,
            row_mask,
            bank_mask,
            buffer_format,
        ] = [(); _].map(|()| self.random.u8(..));
        // llvm-mc cannot parse `sext` of a constant there.
        let sign_extend = if opcode == Opcode::VLdexpF16 { 0 } else { sign_extend };
        let offsets = opcode.offset_range(&self.target);
        let offset = self.random.i32(offsets) >> self.pick(&[0, 0, 4, 31]);
        let [destination, first, second] = [(); _].map(|()| self.pick(&SdwaSelect::ALL));
        let control = if self.random.bool() { self.random.u16(..0x100) } else { self.random.u16(0x100..0x170) };
        let control = if form.is_dpp8() { self.random.u16(..) } else { control };
        let has_dimensions = self.target.generation() >= Generation::Gfx10;
        let dmask = match opcode.format() {
            _ if opcode.has(Flags::GATHER) => 1 << self.random.u8(..4),
            _ if is_image
                && matches!(operation_of(opcode), Some(AtomicOp::CompareSwap | AtomicOp::FloatCompareSwap)) =>
            {
                self.pick(&[3, 15])
            }
            Format::Mimg if opcode.has(Flags::ATOMIC) => self.pick(&[1, 3]),
            _ => self.random.u8(1..16),
        };
        // llvm-mc has no gathers with three registers of results.
        let d16 = is_image && !opcode.has(Flags::ATOMIC | Flags::NO_D16) && self.random.bool();
        let offset1 = if d16 && opcode.has(Flags::GATHER) { offset1 & !ResourceFlags::TFE.bits() } else { offset1 };
        Modifiers {
            offset: if opcode == Opcode::DsSwizzleB32 {
                self.pick(&[0x80e4, 0x041f, 0x1c1f, 0x005c, 0x0907])
            } else {
                offset
            },
            immediate: self.immediate(opcode),
            gds: gds || opcode.is_global_wave_sync() || opcode == Opcode::DsOrderedCount,
            omod: self.pick(&OutputModifier::ALL),
            sdwa: Sdwa { destination, unused: self.pick(&SdwaUnused::ALL), sources: [first, second], sign_extend },
            dpp: Dpp { control, row_mask, bank_mask, bound_control, fetch_inactive },
            scope: self.pick(&CacheScope::ALL),
            dimension: self.pick(&Dimension::ALL),
            a16: has_dimensions && self.random.bool(),
            d16,
            offset1,
            cbsz,
            abid,
            blgp,
            scc,
            dlc,
            non_volatile: self.random.bool(),
            scale_offset: self.random.bool(),
            factors: [(); _].map(|()| FactorOptions::new(self.random.bool(), self.random.u8(..2), self.random.u8(..3))),
            addr64,
            glc,
            slc,
            offen,
            idxen,
            neg,
            neg_hi,
            abs,
            op_sel,
            op_sel_hi,
            clamp,
            buffer_format,
            dmask,
            unorm,
            da,
        }
    }
}

fn operation_of(opcode: Opcode) -> Option<AtomicOp> {
    match opcode.semantics() {
        Semantics::Atomic { operation, .. } => Some(operation),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_instruction_decodes_to_itself() {
        for target in targets() {
            for bundle in bundles(&target, 2) {
                let encoded = bundle.encode(&target).unwrap();
                assert_eq!(Bundle::decode(encoded.words(), &target), Ok((bundle, encoded.words().len())));
            }
        }
    }

    #[test]
    fn any_words_decode_or_are_refused() {
        for name in ["gfx900", "gfx1030", "gfx1100", "gfx1201", "gfx1250"] {
            let target = name.parse().unwrap();
            let mut random = Rng::with_seed(3);
            let words = |_| [random.u32(..), random.u32(..) & random.u32(..), random.u32(..)];
            let decoded = (0..200_000).map(words).filter_map(|words| Bundle::decode(&words, &target).ok());
            assert!(decoded.filter(|(bundle, _)| !bundle.display(&target).to_string().is_empty()).count() > 10_000);
        }
    }
}
