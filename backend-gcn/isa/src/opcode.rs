//! Questions about an opcode that its row of the instruction table answers.

use crate::table::{FORMER_MNEMONICS, GONE, Opcode, RESPELLINGS};
use crate::{Family, Flags, Format, Generation, Processor, Semantics, Target, ValueType};

/// The numbers that the VOP2 opcodes have in the VOP3 encoding.
const VOP2_IN_VOP3: std::ops::Range<u16> = 0x100..0x140;

impl Opcode {
    /// The number in the native format, if any of the family's processors may have this instruction.
    pub(crate) fn number(self, family: Family) -> Option<u16> {
        Some(self.info().numbers[family as usize]).filter(|&number| number != GONE)
    }

    #[inline]
    pub fn exists_on(self, target: &Target) -> bool {
        self.number(target.family()).is_some() && target.has(self.info().needs)
    }

    /// The processors that have this instruction.
    pub fn processors(self) -> impl Iterator<Item = &'static Processor> {
        Processor::all().iter().filter(move |processor| self.exists_on(&Target::new(processor)))
    }

    #[inline]
    pub fn format(self) -> Format {
        self.info().format
    }

    #[inline]
    pub fn semantics(self) -> Semantics {
        self.info().semantics
    }

    pub fn is_float_atomic(self) -> bool {
        matches!(self.semantics(), Semantics::Atomic { operation, .. } if operation.is_float())
    }

    /// Whether a def or a use has this type.
    pub fn has_operand(self, value_type: ValueType) -> bool {
        self.info().defs.iter().chain(self.info().uses).any(|operand| operand.value_type == value_type)
    }

    /// Whether this is a load into LDS that is spelled as the ordinary load with the modifier `lds`.
    pub(crate) fn needs_lds_modifier(self, family: Family) -> bool {
        self.has(Flags::TO_LDS) && (self.format() == Format::Mubuf || family != Family::Gfx940)
    }

    /// Whether this is `image_msaa_load`, which needs a multisampled image.
    pub fn loads_samples(self) -> bool {
        matches!(self, Opcode::ImageMsaaLoad | Opcode::ImageMsaaLoadX)
    }

    /// Whether any of `flags` is set.
    #[inline]
    pub fn has(self, flags: Flags) -> bool {
        self.info().flags.intersects(flags)
    }

    /// Whether it is one of the `ds_gws_*` instructions, which synchronise the waves of a whole grid.
    pub fn is_global_wave_sync(self) -> bool {
        use Opcode::*;
        matches!(self, DsGwsInit | DsGwsBarrier | DsGwsSemaBr | DsGwsSemaV | DsGwsSemaP | DsGwsSemaReleaseAll)
    }

    /// The mnemonic as this family spells it.
    pub fn mnemonic_on(self, family: Family) -> &'static str {
        if family.generation() >= Generation::Gfx10 {
            let start = RESPELLINGS.partition_point(|&(opcode, _, _)| opcode < self);
            let own = RESPELLINGS[start..].iter().take_while(|&&(opcode, _, _)| opcode == self);
            let newest = own.filter(|&&(_, first, _)| family.descends_from(first)).last();
            return newest.map_or(self.info().mnemonic, |&(_, _, mnemonic)| mnemonic);
        }
        FORMER_MNEMONICS
            .iter()
            .find(|&&(opcode, last, _)| opcode == self && last.descends_from(family))
            .map_or(self.info().mnemonic, |&(_, _, mnemonic)| mnemonic)
    }

    /// Whether the opcode is VOP3 in the table but also has a VOP2 encoding in this family. The table then gives the
    /// number of its VOP3 encoding.
    pub(crate) fn has_vop2_encoding_on(self, family: Family) -> bool {
        self.format() == Format::Vop3 && self.number(family).is_some_and(|number| number < VOP2_IN_VOP3.end)
    }

    /// Whether the opcode is VOP2 in the table but has only a VOP3 encoding in this family.
    #[inline]
    pub(crate) fn is_vop3_only_on(self, family: Family) -> bool {
        self.format() == Format::Vop2 && self.number(family).is_some_and(|number| number >= VOP2_IN_VOP3.start)
    }

    /// Whether this is a `v_cmpx` that writes `exec` alone, as they do from gfx10 on.
    #[inline]
    pub fn writes_only_exec(self, target: &Target) -> bool {
        self.has(Flags::WRITES_EXEC) && self.format() == Format::Vopc && target.generation() >= Generation::Gfx10
    }

    /// Whether every constant source must be a literal.
    pub fn lacks_inline_constants(self) -> bool {
        matches!(self, Opcode::VCvtPkFp8F16 | Opcode::VCvtPkBf8F16)
    }

    /// Whether this is a prefetch through the vector memory unit.
    pub fn is_vector_prefetch(self) -> bool {
        matches!(self, Opcode::FlatPrefetchB8 | Opcode::GlobalPrefetchB8)
    }

    /// Whether this copies between global memory and LDS while the wave runs on.
    pub fn is_asynchronous_copy(self) -> bool {
        self.format() == Format::Tensor || (self.has(Flags::ASYNCHRONOUS) && self.has(Flags::LOAD | Flags::STORE))
    }

    /// Whether this is an asynchronous load, whose first use is an address in LDS.
    pub fn is_asynchronous_load(self) -> bool {
        self.info().flags.contains(Flags::ASYNCHRONOUS | Flags::LOAD)
    }

    /// Whether the second source is a scalar that names one lane.
    pub(crate) fn has_lane_select(self) -> bool {
        matches!(self, Opcode::VReadlaneB32 | Opcode::VWritelaneB32)
    }
}
