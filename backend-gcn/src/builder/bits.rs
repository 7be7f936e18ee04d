//! Extends narrow values, packs them into dwords and takes them out again, and counts bits.

use wavesmith_isa::Opcode::*;

use super::{Builder, Comparison, Logic, Part, Parts, Relation, Shift, ZERO, any_vector};

/// A byte selector of `v_perm_b32` that gives zero.
const ZERO_BYTE: u32 = 0x0c;

impl Builder {
    pub fn zero_extend(&mut self, part: Part, bits: u32) -> Part {
        if bits + self.leading_zeros(part) >= 32 {
            return part;
        }
        match part.unshifted() {
            (_, 0) => self.logic(Logic::And, part, Part::Const((1 << bits) - 1)),
            (whole, shift) => {
                let field = self.bit_field(false, whole, shift, bits);
                self.with_zeros(field, 32 - bits)
            }
        }
    }

    pub fn sign_extend(&mut self, part: Part, bits: u32) -> Part {
        let spare = 32 - bits;
        if self.sign_bits(part) > spare {
            return part;
        }
        let extended = match (part.unshifted(), part.constant()) {
            (_, Some(value)) => return Part::Const(((value << spare) as i32 >> spare) as u32),
            ((whole, shift), _) if shift == spare => self.shift(Shift::RightSigned, whole, Part::Const(shift)),
            ((whole, 0), _) if !whole.is_vector() && matches!(bits, 8 | 16) => {
                self.scalar(if bits == 8 { SSextI32I8 } else { SSextI32I16 }, &[whole.into()])
            }
            ((whole, shift), _) => self.bit_field(true, whole, shift, bits),
        };
        self.with_sign_bits(extended, spare + 1)
    }

    pub fn extend(&mut self, signed: bool, part: Part, bits: u32) -> Part {
        if signed { self.sign_extend(part, bits) } else { self.zero_extend(part, bits) }
    }

    fn bit_field(&mut self, signed: bool, value: Part, offset: u32, width: u32) -> Part {
        match value.is_vector() {
            true => self.vector(if signed { VBfeI32 } else { VBfeU32 }, &[value.into(), offset.into(), width.into()]),
            false => {
                self.scalar(if signed { SBfeI32 } else { SBfeU32 }, &[value.into(), (width << 16 | offset).into()])
            }
        }
    }

    /// Two values of 8 or 16 bits, side by side.
    pub fn join(&mut self, low: Part, high: Part, bits: u32) -> Part {
        let ((low_dword, low_shift), (high_dword, high_shift)) = (low.unshifted(), high.unshifted());
        let has_constant = low.constant().is_some() || high.constant().is_some();
        if high == Part::Undef || !has_constant && low_dword == high_dword && high_shift == low_shift + bits {
            return low;
        }
        let is_vector = any_vector(&[low, high]);
        let is_ready = low_shift == 0 && high_shift == 0 && self.leading_zeros(low) >= 32 - bits;
        if is_vector && is_ready && !has_constant && self.has(VLshlOrB32) {
            return self.vector(VLshlOrB32, &[high.into(), bits.into(), low.into()]);
        }
        if is_vector && !has_constant && self.has(VPermB32) && (low_shift | high_shift).is_multiple_of(8) {
            // A field that runs off the top of its dword goes on with zeros.
            let pick = |dword: u32, bit: u32| if bit < 32 { 4 * dword + bit / 8 } else { ZERO_BYTE };
            let selector = [0, 8, 16, 24].map(|bit| match bit / bits {
                0 => pick(0, low_shift + bit),
                1 => pick(1, high_shift + bit - bits),
                _ => ZERO_BYTE,
            } as u8);
            let joined =
                self.vector(VPermB32, &[high_dword.into(), low_dword.into(), u32::from_le_bytes(selector).into()]);
            return self.with_zeros(joined, 32 - 2 * bits);
        }
        if !is_vector && bits == 16 && !has_constant && self.has(SPackLlB32B16) {
            return match (low_shift, high_shift) {
                (16, 16) => self.scalar(SPackHhB32B16, &[low_dword.into(), high_dword.into()]),
                (_, 16) => self.scalar(SPackLhB32B16, &[low.into(), high_dword.into()]),
                _ => self.scalar(SPackLlB32B16, &[low.into(), high.into()]),
            };
        }
        let (low, high) = (self.zero_extend(low, bits), self.shift(Shift::Left, high, Part::Const(bits)));
        self.logic(Logic::Or, low, high)
    }

    /// The dwords that hold elements of 8, 16 or a multiple of 32 bits, as memory would.
    pub fn pack(&mut self, elements: &[Part], bits: u32) -> Parts {
        let mut parts: Parts = elements.into();
        for width in [8, 16].into_iter().filter(|&width| bits <= width) {
            parts = parts.chunks(2).map(|two| self.join(two[0], *two.get(1).unwrap_or(&Part::Undef), width)).collect();
        }
        parts
    }

    /// The `count` parts of elements of 8, 16 or a multiple of 32 bits that the dwords hold.
    pub fn unpack(dwords: &[Part], bits: u32, count: usize) -> Parts {
        let step = bits.next_power_of_two().clamp(8, 32);
        dwords
            .iter()
            .flat_map(|dword| (0..32).step_by(step as usize).map(|shift| dword.shifted(shift)))
            .take(count)
            .collect()
    }

    /// The `float` of a `half`. The instruction would make a signalling NaN quiet, so a NaN's bits are moved instead.
    pub fn widen_half(&mut self, half: Part) -> Part {
        let (converted, extended) = (self.vector(VCvtF32F16, &[half.into()]), self.sign_extend(half, 16));
        let moved = self.shift(Shift::Left, extended, Part::Const(13));
        let moved = self.logic(Logic::Or, moved, Part::Const(0x7f80_0000));
        let magnitude = self.zero_extend(half, 15);
        let is_nan = self.compare(Comparison::dwords(Relation::GREATER, magnitude, Part::Const(0x7c00)));
        self.select_dword(is_nan, moved, converted)
    }

    /// The inverse of [`Builder::widen_half`].
    pub fn narrow_to_half(&mut self, float: Part) -> Part {
        let converted = self.vector(VCvtF16F32, &[float.into()]);
        let moved = self.blend(Part::Const(0x3ff), float.shifted(13), float.shifted(16));
        let moved = self.logic(Logic::Or, moved, Part::Const(0x7c00));
        let magnitude = self.zero_extend(float, 31);
        let is_nan = self.compare(Comparison::dwords(Relation::GREATER, magnitude, Part::Const(0x7f80_1fff)));
        self.select_dword(is_nan, moved, converted)
    }

    pub fn swap_bytes(&mut self, value: Part) -> Part {
        if self.has(VPermB32) {
            return self.vector(VPermB32, &[ZERO.into(), value.into(), 0x0001_0203.into()]);
        }
        let (odd, even) =
            (self.funnel_right(value, value, Part::Const(24)), self.funnel_right(value, value, Part::Const(8)));
        self.blend(Part::Const(0x00ff_00ff), odd, even)
    }

    pub fn count_ones(&mut self, dwords: &[Part]) -> Part {
        if dwords.len() == 2 && self.in_place(dwords).is_some_and(|reg| reg.bank == crate::mir::Bank::Scalar) {
            let total = self.scalar(SBcnt1I32B64, &[[dwords[0], dwords[1]].into()]);
            return self.with_zeros(total, 25);
        }
        let mut total = ZERO;
        for &dword in dwords.iter().filter(|&&dword| dword != ZERO) {
            total = match any_vector(&[dword, total]) {
                true => self.vector(VBcntU32B32, &[dword.into(), total.into()]),
                false => {
                    let count = self.scalar(SBcnt1I32B32, &[dword.into()]);
                    self.add(total, count)
                }
            };
        }
        self.with_zeros(total, 25)
    }

    /// The zeros before the first one, from the top or the bottom, of one dword or two.
    pub fn count_zeros(&mut self, dwords: &[Part], from_top: bool, may_be_zero: bool) -> Part {
        let (scalar, vector) = if from_top { (SFlbitI32B32, VFfbhU32) } else { (SFf1I32B32, VFfblB32) };
        // Each finds -1 in a zero, which loses every unsigned minimum and survives the `or`.
        let mut count = self.either_unary(scalar, vector, dwords[if from_top { dwords.len() - 1 } else { 0 }]);
        if let [low, high] = *dwords {
            let farther = self.either_unary(scalar, vector, if from_top { low } else { high });
            let farther = self.logic(Logic::Or, farther, Part::Const(32));
            count = self.extreme(false, false, count, farther);
        }
        if may_be_zero { self.extreme(false, false, count, Part::Const(32 * dwords.len() as u32)) } else { count }
    }
}
