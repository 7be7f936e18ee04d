//! Instructions as text, spelled as `llc` and `llvm-objdump` spell them. Nothing here allocates.

mod graphics;
pub(crate) mod immediates;
pub(crate) mod names;

use std::fmt::{self, Display, Formatter, Write};

use crate::operand::{Operand, inline_constant};
use crate::table::Opcode;
use crate::{
    Addresses, Bundle, CacheScope, Dimension, Element, FactorOptions, Family, Features, Generation, Register,
    ResourceFlags, Target,
};
use crate::{Flags, Format, ValueType};
use crate::{Form, Instruction, OP_SEL_RESULT, OutputModifier, SdwaSelect};

pub(crate) const SDWA_SELECTS: [&str; 7] = ["BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD"];
pub(crate) const SDWA_UNUSED: [&str; 3] = ["UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE"];

/// An instruction ready to be shown, with no indentation and no newline.
#[derive(Clone, Copy)]
pub struct Printed<'a> {
    instruction: &'a Instruction,
    family: Family,
    /// Whether 16-bit operands are written as `v0.l` and `v0.h`.
    names_halves: bool,
    symbol: Option<&'a dyn Display>,
    /// The second instruction of a VOPD pair.
    partner: Option<&'a Instruction>,
    addresses: Option<&'a Addresses>,
}

impl Instruction {
    pub fn display(&self, target: &Target) -> Printed<'_> {
        let family = target.family();
        let names_halves = target.has(Features::TRUE_16_BIT);
        Printed { instruction: self, family, names_halves, symbol: None, partner: None, addresses: None }
    }
}

impl Bundle {
    pub fn display(&self, target: &Target) -> Printed<'_> {
        match self {
            Self::Single(instruction) => instruction.display(target),
            Self::Dual([first, second]) => Printed { partner: Some(second), ..first.display(target) },
            Self::Scattered(image, addresses) => Printed { addresses: Some(addresses), ..image.display(target) },
        }
    }
}

impl Display for Printed<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        if let Some(partner) = self.partner {
            self.dual_half(out)?;
            out.write_str(" :: ")?;
            return Printed { instruction: partner, ..*self }.dual_half(out);
        }
        let info = self.instruction.opcode.info();
        out.write_str(self.instruction.opcode.mnemonic_on(self.family))?;
        out.write_str(self.suffix())?;
        match info.format {
            format if format.is_graphics() => self.graphics(out),
            Format::Smem => self.scalar_memory(out),
            format if format.is_scalar_alu() => self.scalar_alu(out),
            format => {
                // FLAT has no word for an absent base, and a tensor instruction none for an absent group.
                let omits_absent = matches!(format, Format::Flat | Format::Tensor);
                let uses = &self.instruction.uses[..info.uses.len()];
                self.operands(out, uses.iter().filter(|operand| !(omits_absent && operand.is_off())).count())?;
                if format.is_vector_alu() { self.vector_modifiers(out) } else { self.memory_modifiers(out) }
            }
        }
    }
}

/// Writes the name of each modifier that is set.
fn write_flags(out: &mut Formatter<'_>, flags: &[(bool, &str)]) -> fmt::Result {
    flags.iter().filter(|(set, _)| *set).try_for_each(|(_, name)| write!(out, " {name}"))
}

/// Writes the lowest `count` bits as a modifier such as ` name:[0,1,0]`.
fn bit_list(out: &mut Formatter<'_>, name: &str, bits: u8, count: usize) -> fmt::Result {
    write!(out, " {name}:[{}", bits & 1)?;
    for index in 1..count {
        write!(out, ",{}", bits >> index & 1)?;
    }
    out.write_char(']')
}

fn byte_sel(out: &mut Formatter<'_>, byte: u8) -> fmt::Result {
    if byte == 0 { Ok(()) } else { write!(out, " byte_sel:{byte}") }
}

fn signed_hex(out: &mut Formatter<'_>, value: i32) -> fmt::Result {
    write!(out, "{}{:#x}", if value < 0 { "-" } else { "" }, value.unsigned_abs())
}

impl<'a> Printed<'a> {
    /// Shows `symbol` in place of the branch distance or the literal.
    pub fn with_symbol(self, symbol: &'a dyn Display) -> Self {
        Self { symbol: Some(symbol), ..self }
    }

    /// The suffix that names the form. `_e32` and `_e64` are written only if the opcode has both encodings.
    fn suffix(&self) -> &'static str {
        let Instruction { opcode, form, .. } = *self.instruction;
        let generation = self.family.generation();
        let format = opcode.format();
        let has_two_lengths = if format == Format::Vintrp {
            generation >= Generation::Gfx8 && !opcode.is_long_interpolation()
        } else if !format.is_short_vector_alu() {
            opcode.has_vop2_encoding_on(self.family) && !opcode.has_lane_select()
        } else if matches!(opcode, Opcode::VCvtPkF16Fp8 | Opcode::VCvtPkF16Bf8) {
            false
        } else if opcode == Opcode::VPkFmacF16 {
            generation < Generation::Gfx10
        } else {
            opcode.has_e64(generation) && !opcode.is_vop3_only_on(self.family)
        };
        match form {
            Form::Sdwa if format == Format::Vopc && generation == Generation::Gfx8 => "",
            Form::Sdwa => "_sdwa",
            Form::Dpp | Form::Dpp8 if format == Format::Vopc => "",
            Form::Dpp | Form::Dpp8 => "_dpp",
            Form::E64Dpp | Form::E64Dpp8 => "_e64_dpp",
            // LLVM leaves a second blank here.
            _ if self.addresses.is_some() && opcode.takes_sampler() && generation < Generation::Gfx12 => " ",
            _ if !has_two_lengths => "",
            _ if self.instruction.encoded_format() == Format::Vop3 => "_e64",
            _ => "_e32",
        }
    }

    /// Writes one instruction of a VOPD pair.
    fn dual_half(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let opcode = self.instruction.opcode;
        write!(out, "v_dual_{}", crate::vopd::stem(opcode, self.family))?;
        self.operands(out, self.instruction.written_dual_sources())?;
        self.truth_table(out)
    }

    /// Writes the truth table of `v_bitop3`, which is the only immediate of a vector instruction.
    fn truth_table(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self.instruction.modifiers.immediate {
            0 => Ok(()),
            table @ 1..=10 => write!(out, " bitop3:{table}"),
            table => write!(out, " bitop3:{table:#x}"),
        }
    }

    /// Writes a register, with `.l` or `.h` if it is a half. `bit` is the operand's bit in `op_sel`.
    fn register(&self, out: &mut Formatter<'_>, register: Register, bit: usize) -> fmt::Result {
        register.write(out, self.family.generation())?;
        if self.names_halves && register.is_vgpr() && self.instruction.opcode.named_halves() >> bit & 1 != 0 {
            out.write_str(if self.instruction.modifiers.op_sel >> bit & 1 != 0 { ".h" } else { ".l" })?;
        }
        Ok(())
    }

    /// Writes NSA addresses as `[v1, v4, v[6:7]]`. The encoding's last field starts a tuple of all that remain.
    fn address_list(&self, out: &mut Formatter<'_>, addresses: &Addresses) -> fmt::Result {
        let mut separator = "[";
        for run in addresses.runs(self.instruction.opcode.address_field_starts(self.family.generation())) {
            write!(
                out,
                "{}{}",
                std::mem::replace(&mut separator, ", "),
                Register::vgpr(run[0].into(), run.len() as u8)
            )?;
        }
        out.write_char(']')
    }

    /// Writes the defs and the first `uses` uses; gives the separator that a further operand needs.
    fn operands(&self, out: &mut Formatter<'_>, uses: usize) -> Result<&'static str, fmt::Error> {
        let mut separator = " ";
        if !self.instruction.opcode.has(Flags::TIED) {
            // The result has bit 3 of `op_sel`, and a swap's second register has bit 0.
            for (register, bit) in self.instruction.def_registers().zip([3, 0]) {
                out.write_str(std::mem::replace(&mut separator, ", "))?;
                self.register(out, register, bit)?;
            }
        }
        for position in 0..uses {
            out.write_str(std::mem::replace(&mut separator, ", "))?;
            self.source(out, position)?;
        }
        Ok(separator)
    }

    fn source(&self, out: &mut Formatter<'_>, position: usize) -> fmt::Result {
        let Instruction { opcode, modifiers, uses, .. } = self.instruction;
        let is_set = |mask: u8| mask >> position & 1 != 0;
        let is_packed = opcode.format() == Format::Vop3p && !opcode.has(Flags::MIX);
        let (before, after) = match (is_set(modifiers.neg) && !is_packed, is_set(modifiers.abs)) {
            (true, true) => ("-|", "|"),
            (false, true) => ("|", "|"),
            (true, false) if uses[position].register().is_some() => ("-", ""),
            (true, false) => ("neg(", ")"),
            (false, false) if is_set(modifiers.sdwa.sign_extend) => ("sext(", ")"),
            (false, false) => return self.bare_source(out, position),
        };
        out.write_str(before)?;
        self.bare_source(out, position)?;
        out.write_str(after)
    }

    /// Writes a source without its `neg`, `abs` or `sext`.
    fn bare_source(&self, out: &mut Formatter<'_>, position: usize) -> fmt::Result {
        let operand = &self.instruction.opcode.info().uses[position];
        match (self.instruction.uses[position], self.symbol) {
            (Operand::Off, _) => match self.addresses {
                Some(addresses) => self.address_list(out, addresses),
                None => out.write_str("off"),
            },
            (Operand::Register(tuple), _)
                if self.family == Family::Gfx12 && tuple.dwords > 1 && self.instruction.is_image_address(position) =>
            {
                self.address_list(out, &Addresses::consecutive(tuple))
            }
            (Operand::Register(register), _) => self.register(out, register, position),
            (Operand::Inline(constant), _) => constant.write(out, operand.value_type.is_64_bit()),
            (Operand::Literal(_) | Operand::Literal64(_), Some(symbol)) => symbol.fmt(out),
            (Operand::Literal64([low, high]), None) => {
                let bits = u64::from(high) << 32 | u64::from(low);
                // A number of 32 bits stands for the high half of a double.
                let is_high_half = operand.value_type == ValueType::F64 && low == 0;
                let is_always_wide = self.instruction.opcode.has(Flags::NO_E64);
                if is_high_half && is_always_wide {
                    write!(out, "{high:#x}")
                } else if high == 0 || is_high_half || inline_constant(bits, operand.value_type).is_some() {
                    write!(out, "lit64({bits:#x})")
                } else {
                    write!(out, "{bits:#x}")
                }
            }
            (Operand::Literal(bits), None) => {
                let is_narrow = operand.value_type.is_16_bit();
                let bits = if is_narrow { bits & 0xffff } else { bits };
                let value = if operand.value_type == ValueType::F64 { u64::from(bits) << 32 } else { bits.into() };
                // Without `lit`, an assembler would choose the shorter encoding.
                let has_choice =
                    operand.class != crate::OperandClass::Literal && !self.instruction.opcode.lacks_inline_constants();
                match inline_constant(value, operand.value_type) {
                    Some(_) if has_choice => write!(out, "lit({bits:#x})"),
                    Some(Operand::Inline(constant)) if operand.value_type == ValueType::B32 => {
                        constant.write(out, false)
                    }
                    _ => write!(out, "{bits:#x}"),
                }
            }
        }
    }

    fn scalar_alu(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let Instruction { opcode, modifiers, .. } = *self.instruction;
        let info = opcode.info();
        if matches!(opcode, Opcode::SSetregB32 | Opcode::SSetregImm32B32) {
            out.write_char(' ')?;
            immediates::scalar(out, opcode, modifiers.immediate, self.family)?;
            out.write_str(", ")?;
            return self.source(out, 0);
        }
        let separator = self.operands(out, info.uses.len())?;
        if opcode == Opcode::SEndpgm && modifiers.immediate != 0 {
            return write!(out, " {}", modifiers.immediate);
        }
        if !info.flags.intersects(Flags::IMMEDIATE | Flags::LABEL) {
            return Ok(());
        }
        out.write_str(separator)?;
        match self.symbol {
            Some(label) if info.flags.contains(Flags::LABEL) => label.fmt(out),
            _ => immediates::scalar(out, opcode, modifiers.immediate, self.family),
        }
    }

    fn scalar_memory(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let Instruction { opcode, modifiers, uses, .. } = self.instruction;
        let Some(last) = opcode.info().uses.len().checked_sub(1) else { return self.operands(out, 0).map(drop) };
        let offset = if self.family.generation() < Generation::Gfx8 { modifiers.offset / 4 } else { modifiers.offset };
        let has_register = !uses[last].is_off();
        if opcode.has(Flags::PROBE) {
            write!(out, " {},", modifiers.immediate)?;
        } else if opcode.has(Flags::IMMEDIATE) {
            let separator = self.operands(out, last)?;
            out.write_str(separator)?;
            signed_hex(out, offset)?;
            out.write_str(", ")?;
            self.register(out, uses[last].register().unwrap_or(Register::NULL), last)?;
            return write!(out, ", {}", modifiers.immediate);
        }
        self.operands(out, last + usize::from(has_register))?;
        if !has_register && offset == 0 && matches!(self.family.generation(), Generation::Gfx10 | Generation::Gfx11) {
            out.write_str(", null")?;
        } else if !has_register || offset != 0 || modifiers.offen || self.family.generation() >= Generation::Gfx12 {
            out.write_str(if has_register { " offset:" } else { ", " })?;
            signed_hex(out, offset)?;
        }
        self.cache_policy(out)
    }

    fn cache_policy(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let Instruction { opcode, modifiers, .. } = self.instruction;
        if self.family.generation() < Generation::Gfx12 {
            let has_scopes = self.family == Family::Gfx940 && opcode.format() != Format::Smem;
            let [glc, slc, scc] = if has_scopes { ["sc0", "nt", "sc1"] } else { ["glc", "slc", "scc"] };
            return write_flags(
                out,
                &[(modifiers.glc, glc), (modifiers.slc, slc), (modifiers.dlc, "dlc"), (modifiers.scc, scc)],
            );
        }
        write_flags(out, &[(modifiers.scale_offset, "scale_offset")])?;
        if let hint @ 1.. = modifiers.temporal_hint() {
            let (prefix, hints) = names::temporal_hints(*opcode, modifiers.scope);
            write!(out, " th:{prefix}{}", hints[usize::from(hint)])?;
        }
        if modifiers.scope != CacheScope::ComputeUnit {
            write!(out, " scope:{}", names::SCOPES[modifiers.scope as usize])?;
        }
        write_flags(out, &[(modifiers.non_volatile, "nv")])
    }

    fn vector_modifiers(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let Instruction { opcode, modifiers, form, .. } = self.instruction;
        let sources = opcode.info().uses.len();
        let format = opcode.format();
        if opcode.has(Flags::MATRIX) {
            return self.matrix_modifiers(out);
        }
        if opcode.has(Flags::SWAPS) && *form == Form::E64 {
            return write_flags(
                out,
                &[(modifiers.op_sel & 2 != 0, "bound_ctrl:1"), (modifiers.op_sel & 1 != 0, "fi:1")],
            );
        }
        self.truth_table(out)?;
        if format == Format::Vop3p {
            let negated_low = if opcode.has(Flags::MIX) { 0 } else { modifiers.neg };
            let has_key = opcode.has(Flags::WAVE_MATRIX) && opcode.has(Flags::READS_DESTINATION);
            if has_key && modifiers.op_sel != 0 {
                write!(out, " index_key:{}", modifiers.op_sel)?;
            }
            if opcode.has(Flags::WAVE_MATRIX) {
                self.factor_options(out)?;
            }
            for (name, bits, neutral) in [
                ("op_sel", if has_key { 0 } else { modifiers.op_sel }, 0),
                ("op_sel_hi", modifiers.op_sel_hi, self.instruction.neutral_op_sel_hi()),
                ("neg_lo", negated_low, 0),
                ("neg_hi", modifiers.neg_hi, 0),
            ] {
                if bits != neutral {
                    bit_list(out, name, bits, sources.min(3))?;
                }
            }
        } else if modifiers.op_sel != 0 && !self.instruction.has_implicit_op_sel() {
            self.op_sel(out)?;
        }
        self.output_modifiers(out)?;
        match form {
            Form::Sdwa => self.sdwa(out),
            Form::Dpp | Form::E64Dpp => immediates::dpp(out, modifiers.dpp, self.family.generation()),
            Form::Dpp8 | Form::E64Dpp8 => immediates::dpp8(out, modifiers.dpp),
            Form::Native | Form::E64 | Form::Short => Ok(()),
        }
    }

    fn output_modifiers(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let modifiers = &self.instruction.modifiers;
        write_flags(out, &[(modifiers.clamp, "clamp")])?;
        out.write_str(match modifiers.omod {
            OutputModifier::None => "",
            OutputModifier::Times2 => " mul:2",
            OutputModifier::Times4 => " mul:4",
            OutputModifier::Half => " div:2",
        })
    }

    /// Writes what a WMMA instruction says about its factors.
    fn factor_options(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let modifiers = &self.instruction.modifiers;
        let choices: [(&str, [u8; 2], &[&str]); 3] = [
            ("fmt", [modifiers.cbsz, modifiers.blgp], &Element::CHOICE_NAMES),
            ("scale", modifiers.factors.map(FactorOptions::scale_row), &FactorOptions::SCALE_ROWS),
            ("scale_fmt", modifiers.factors.map(FactorOptions::scale_format), &FactorOptions::SCALE_FORMATS),
        ];
        for (field, values, names) in choices {
            for (factor, value) in ["a", "b"].into_iter().zip(values).filter(|&(_, value)| value != 0) {
                write!(out, " matrix_{factor}_{field}:{}", names.get(usize::from(value)).unwrap_or(&"invalid"))?;
            }
        }
        let [a, b] = modifiers.factors.map(FactorOptions::is_reused);
        write_flags(out, &[(a, "matrix_a_reuse"), (b, "matrix_b_reuse")])
    }

    /// Writes the `op_sel` of a VOP3 instruction.
    fn op_sel(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let opcode = self.instruction.opcode;
        let bits = self.instruction.modifiers.op_sel;
        let generation = self.family.generation();
        if opcode.has(Flags::PERMUTES_LANES) {
            bit_list(out, "op_sel", bits, 2)
        } else if opcode.has(Flags::SCALE_SEL) {
            write!(out, " scale_sel:{bits}")
        } else if opcode.selects_source_byte(generation) {
            if bits & OP_SEL_RESULT != 0 {
                out.write_str(" op_sel:[0,1]")?;
            }
            byte_sel(out, bits >> 1 & 1 | (bits & 1) << 1)
        } else if opcode.has(Flags::BYTE_SEL) && generation >= Generation::Gfx12 {
            if bits & 1 != 0 {
                bit_list(out, "op_sel", 1, 3)?;
            }
            byte_sel(out, bits >> 2)
        } else {
            let sources = opcode.op_sel_sources();
            let has_result = opcode.format() != Format::Vopc
                || !(self.instruction.form.is_any_dpp() || opcode.has(Flags::WRITES_EXEC));
            bit_list(out, "op_sel", bits & 7 | (bits >> 3) << sources, sources + usize::from(has_result))
        }
    }

    fn matrix_modifiers(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let Instruction { opcode, modifiers, .. } = self.instruction;
        if modifiers.op_sel != 0 {
            bit_list(out, "op_sel", modifiers.op_sel, 3)?;
        }
        if opcode.has(Flags::SCALED) {
            bit_list(out, "op_sel_hi", modifiers.op_sel_hi, 3)?;
        }
        let negates =
            self.family == Family::Gfx940 && opcode.matrix_shape().is_some_and(|shape| shape.a == Element::F64);
        for (name, value) in [("cbsz", modifiers.cbsz), ("abid", modifiers.abid), ("blgp", modifiers.blgp)] {
            match name {
                _ if value == 0 => {}
                "blgp" if negates => bit_list(out, "neg", value, 3)?,
                _ => write!(out, " {name}:{value}")?,
            }
        }
        Ok(())
    }

    fn sdwa(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let info = self.instruction.opcode.info();
        let sdwa = self.instruction.modifiers.sdwa;
        let name = |select: SdwaSelect| SDWA_SELECTS[select as usize];
        if info.format != Format::Vopc && !info.flags.contains(Flags::SDWA_SOURCE_ONLY) {
            let unused = SDWA_UNUSED[sdwa.unused as usize];
            write!(out, " dst_sel:{} dst_unused:{unused}", name(sdwa.destination))?;
        }
        (0..info.uses.len().min(2)).try_for_each(|index| write!(out, " src{index}_sel:{}", name(sdwa.sources[index])))
    }

    fn memory_modifiers(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let Instruction { opcode, modifiers, .. } = *self.instruction;
        if opcode.format() == Format::Mtbuf {
            immediates::buffer_format(out, modifiers.buffer_format, self.family.generation())?;
        }
        if modifiers.dmask != 0 {
            write!(out, " dmask:{:#x}", modifiers.dmask)?;
        }
        if opcode.format() == Format::Mimg && self.family.generation() >= Generation::Gfx10 && !opcode.has(Flags::RAY) {
            write!(out, " dim:SQ_RSRC_IMG_{}", Dimension::NAMES[modifiers.dimension as usize])?;
        }
        write_flags(
            out,
            &[
                (modifiers.idxen, "idxen"),
                (modifiers.offen, "offen"),
                (modifiers.addr64, "addr64"),
                (modifiers.unorm, "unorm"),
            ],
        )?;
        match modifiers.offset {
            0 => {}
            pattern if opcode == Opcode::DsSwizzleB32 => immediates::swizzle(out, pattern as u16)?,
            offset if opcode.has(Flags::TWO_OFFSETS) => write!(out, " offset0:{offset}")?,
            offset => write!(out, " offset:{offset}")?,
        }
        if modifiers.offset1 != 0 && opcode.has(Flags::TWO_OFFSETS) {
            write!(out, " offset1:{}", modifiers.offset1)?;
        }
        write_flags(out, &[(modifiers.gds, "gds"), (opcode == Opcode::BufferStoreLdsDword, "lds")])?;
        self.cache_policy(out)?;
        write_flags(out, &[(opcode.needs_lds_modifier(self.family), "lds")])?;
        let [r128, tfe, lwe] =
            ResourceFlags::NAMES.map(|(flag, name)| (self.instruction.resource_flags().contains(flag), name));
        write_flags(out, &[r128, (modifiers.a16, "a16"), tfe, lwe, (modifiers.da, "da"), (modifiers.d16, "d16")])
    }
}
