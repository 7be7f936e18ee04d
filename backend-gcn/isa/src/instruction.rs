//! One machine instruction with physical operands.

use crate::operand::{Operand, Register};
use crate::table::Opcode;
use crate::{Family, Features, Form, Generation, Modifiers, ResourceFlags, Semantics, Target, WmmaShape};
use crate::{Flags, Format, OperandClass, OperandInfo, ValueType};

/// An opcode with its operands in the order that the instruction table documents; the rest are `Off`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Instruction {
    pub opcode: Opcode,
    pub form: Form,
    pub defs: [Operand; 2],
    pub uses: [Operand; 5],
    pub modifiers: Modifiers,
}

impl Instruction {
    /// Makes an instruction in its native form, with neutral modifiers. `glc` is set for an atomic that returns.
    ///
    /// # Panics
    /// If given more than two defs or five uses.
    pub fn new(opcode: Opcode, defs: &[Operand], uses: &[Operand]) -> Self {
        let mut instruction = Self {
            opcode,
            form: Form::Native,
            defs: Default::default(),
            uses: Default::default(),
            modifiers: Modifiers::default(),
        };
        instruction.defs[..defs.len()].copy_from_slice(defs);
        instruction.uses[..uses.len()].copy_from_slice(uses);
        instruction.modifiers.op_sel_hi = instruction.neutral_op_sel_hi();
        instruction.modifiers.glc = instruction.is_glc_atomic() && !instruction.defs[0].is_off();
        instruction
    }

    pub fn with_form(self, form: Form) -> Self {
        Self { form, ..self }
    }

    pub fn with_offset(mut self, offset: i32) -> Self {
        self.modifiers.offset = offset;
        self
    }

    pub fn with_immediate(mut self, immediate: u16) -> Self {
        self.modifiers.immediate = immediate;
        self
    }

    /// The format that the bytes have: VOP3 for the e64 form.
    pub fn encoded_format(&self) -> Format {
        match (self.opcode.format(), self.form) {
            (format, Form::E64 | Form::E64Dpp | Form::E64Dpp8) if format.is_short_vector_alu() => Format::Vop3,
            (Format::Vintrp, form) if form == Form::E64 || self.opcode.is_long_interpolation() => Format::Vop3,
            (_, Form::Short) | (Format::Vop3, Form::Dpp | Form::Dpp8) => Format::Vop2,
            (format, _) => format,
        }
    }

    pub fn literal(&self) -> Option<u32> {
        self.uses.iter().find_map(|operand| if let Operand::Literal(bits) = operand { Some(*bits) } else { None })
    }

    /// The literal of 64 bits, if there is one.
    pub fn wide_literal(&self) -> Option<u64> {
        self.uses.iter().find_map(|operand| operand.wide_bits())
    }

    /// The shape of a WMMA instruction, with the formats that it chooses.
    pub fn wmma_shape(&self) -> Option<WmmaShape> {
        let Semantics::Wmma(shape) = self.opcode.semantics() else { return None };
        Some(WmmaShape {
            a: shape.a.chosen_by(self.modifiers.cbsz),
            b: shape.b.chosen_by(self.modifiers.blgp),
            ..shape
        })
    }

    pub fn resource_flags(&self) -> ResourceFlags {
        let takes_them = matches!(self.opcode.format(), Format::Mubuf | Format::Mimg);
        ResourceFlags::from_bits_truncate(if takes_them { self.modifiers.offset1 } else { 0 })
    }

    /// The dwords that `tfe` adds to the data.
    fn status_dwords(&self) -> u8 {
        self.resource_flags().contains(ResourceFlags::TFE).into()
    }

    /// The explicit defs that are present.
    pub fn def_registers(&self) -> impl Iterator<Item = Register> + use<> {
        self.defs.into_iter().filter_map(Operand::register)
    }

    /// The explicit uses that are registers.
    pub fn use_registers(&self) -> impl Iterator<Item = Register> + use<> {
        self.uses.into_iter().filter_map(Operand::register)
    }

    /// The format of the encoding in a family. `v_readlane_b32` and `v_writelane_b32` are VOP2 on gfx6 and gfx7.
    pub(crate) fn format_on(&self, family: Family) -> Format {
        if self.opcode.has_lane_select() && self.opcode.has_vop2_encoding_on(family) {
            Format::Vop2
        } else {
            self.encoded_format()
        }
    }

    /// The positions of the uses of a memory instruction that hold data, not addresses.
    pub fn data_uses(&self) -> std::ops::Range<usize> {
        let info = self.opcode.info();
        match info.format {
            _ if info.flags.contains(Flags::LOAD) => 0..0,
            _ if self.opcode.is_vector_prefetch() => 0..0,
            _ if matches!(self.opcode, Opcode::DsOrderedCount | Opcode::BufferStoreLdsDword) => 0..0,
            Format::Ds if self.opcode == Opcode::DsWriteAddtidB32 || info.flags.contains(Flags::SIDE_EFFECTS) => {
                0..info.uses.len()
            }
            Format::Ds => info.uses.len().min(1)..info.uses.len(),
            Format::Global if self.opcode == Opcode::GlobalStoreDwordAddtid => 0..1,
            Format::Flat | Format::Global | Format::Scratch => 1..2,
            Format::Mubuf | Format::Mtbuf | Format::Mimg => 0..info.uses.len().min(1),
            _ => 0..0,
        }
    }

    /// Whether this is an atomic whose `glc` bit says if it returns the old value.
    pub(crate) fn is_glc_atomic(&self) -> bool {
        self.opcode.has(Flags::ATOMIC) && self.opcode.format() != Format::Ds
    }

    /// The `op_sel_hi` that the text leaves out. For packed arithmetic it has the bit of every source set.
    pub(crate) fn neutral_op_sel_hi(&self) -> u8 {
        let info = self.opcode.info();
        if info.format == Format::Vop3p && !info.flags.intersects(Flags::MIX | Flags::MATRIX) {
            (1 << info.uses.len().min(3)) - 1
        } else {
            0
        }
    }

    /// The width that def `position` must have, given the modifiers; zero if it must be `Off`.
    pub fn def_dwords(&self, position: usize, target: &Target) -> u8 {
        match self.opcode.info().defs.get(position) {
            None => 0,
            Some(_) if self.is_glc_atomic() && !self.modifiers.glc => 0,
            Some(_) if self.opcode.writes_only_exec(target) => 0,
            // A width of zero in the table means that the rest of the instruction decides it.
            Some(operand) if operand.dwords == 0 => self.data_dwords(target),
            Some(operand) => self.fixed_dwords(operand, false, target) + self.status_dwords(),
        }
    }

    /// The width that use `position` must have, given the modifiers and the scalar address; zero if it must be `Off`.
    /// For an image's address before gfx10, whose length the encoding does not hold, this is the least.
    pub fn use_dwords(&self, position: usize, target: &Target) -> u8 {
        let info = self.opcode.info();
        let Some(operand) = info.uses.get(position) else { return 0 };
        if operand.dwords != 0 {
            return self.fixed_dwords(operand, position < 2, target);
        }
        let has_scalar_address = !self.uses[info.uses.len() - 1].is_off();
        match info.format {
            Format::Export => self.exports_source(position).into(),
            // With a scalar base the vector address is a 32-bit offset, and otherwise a 64-bit pointer.
            Format::Flat | Format::Global => 2 - u8::from(has_scalar_address),
            Format::Scratch if target.has(Features::SCRATCH_ANY_ADDRESS) => 1,
            // A lane holds 64 elements of a factor of WMMA.
            Format::Vop3p if let Some(shape) = self.wmma_shape() => 2 * [shape.a, shape.b][position].bits() as u8,
            // A lane holds 32 elements of an f8f6f4 matrix, so it needs as many dwords as an element has bits.
            Format::Vop3p => self.matrix_shape().map_or(0, |shape| [shape.a, shape.b][position].bits() as u8),
            Format::Mubuf | Format::Mtbuf if self.data_uses().contains(&position) => self.data_dwords(target),
            Format::Mubuf | Format::Mtbuf if self.modifiers.addr64 => 2,
            Format::Scratch => 1 - u8::from(has_scalar_address),
            Format::Mimg if self.is_image_address(position) => self.image_address_dwords(target),
            Format::Mimg => self.data_dwords(target),
            _ => u8::from(self.modifiers.offen) + u8::from(self.modifiers.idxen),
        }
    }

    /// The width of an operand that no modifier changes. `is_factor` says that it is A or B of a matrix product.
    #[inline]
    fn fixed_dwords(&self, operand: &OperandInfo, is_factor: bool, target: &Target) -> u8 {
        let lane_groups = (target.wave_size() / 32) as u8;
        match operand.value_type {
            ValueType::LaneMask => lane_groups,
            _ if !self.opcode.has(Flags::WAVE_MATRIX | Flags::LOADS_MATRIX) => operand.dwords,
            _ if operand.class == OperandClass::Sgpr => operand.dwords,
            // On gfx11 every 16 lanes hold all of A and B, and each element of C and D has a dword to itself.
            _ if target.generation() == Generation::Gfx11 && is_factor => 2 * operand.dwords,
            _ if target.generation() == Generation::Gfx11 => 8 / lane_groups,
            _ => operand.dwords.div_ceil(lane_groups),
        }
    }

    /// The width of the data of an image or formatted buffer instruction.
    fn data_dwords(&self, target: &Target) -> u8 {
        let channels = match self.opcode.semantics() {
            Semantics::Formatted { channels, .. } => channels,
            _ if self.opcode.has(Flags::GATHER) => 4,
            _ => self.modifiers.dmask.count_ones().max(1) as u8,
        };
        let is_16_bit = self.modifiers.d16 || self.opcode.has(Flags::PACKED_D16);
        let is_packed = is_16_bit && !target.has(Features::UNPACKED_D16);
        self.status_dwords() + if is_packed { channels.div_ceil(2) } else { channels }
    }
}
