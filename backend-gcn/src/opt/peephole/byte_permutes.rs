//! Turns shifts, masks and merges of whole bytes into one `v_perm_b32`, or into nothing if they put a dword back
//! together.
//!
//! Each byte of a result is traced back to a byte of some register, or to zero. The fold is made if the bytes come from
//! at most two registers, and some instruction dies by it.

use smallvec::SmallVec;
use wavesmith_isa::Opcode::{self, *};
use wavesmith_isa::{Features, Form, Modifiers, Sdwa, SdwaSelect};

use super::{Combiner, integer_constant};
use crate::load_store::LoadStore;
use crate::mir::{Inst, Operand, Reg};

/// The `v_perm_b32` selector that joins the high half of the first source with the low half of the second.
pub(super) const KEEP_HIGH_HALF: u32 = 0x0706_0100;
/// The `v_perm_b32` selector that puts the low half of the first source above the low half of the second.
pub(super) const KEEP_LOW_HALF: u32 = 0x0504_0100;
/// The selector that gives the second source as it is.
const SECOND_SOURCE: u32 = 0x0302_0100;
/// The byte of a selector that gives zero.
const ZERO_BYTE: u8 = 0x0c;

/// How many instructions deep a byte is traced.
const MAX_DEPTH: u32 = 3;

/// Where each byte of a dword comes from, lowest first: a register and the number of its byte, or `None` for zero.
type Bytes = [Option<(Reg, u8)>; 4];

/// The bytes moved up by `count` places, or down if that is negative.
fn shifted(bytes: Bytes, count: i32) -> Bytes {
    std::array::from_fn(|index| bytes.get((index as i32 - count) as usize).copied().flatten())
}

/// The bytes that a mask keeps, if it keeps or clears each of them whole.
fn masked(mut bytes: Bytes, mask: u32) -> Option<Bytes> {
    for (byte, mask) in bytes.iter_mut().zip(mask.to_le_bytes()) {
        match mask {
            0 => *byte = None,
            0xff => {}
            _ if byte.is_none() => {}
            _ => return None,
        }
    }
    Some(bytes)
}

/// The `or` or the sum of two dwords, if one of them is zero in each byte.
fn merged(mut left: Bytes, right: Bytes) -> Option<Bytes> {
    for (left, right) in left.iter_mut().zip(right) {
        if left.is_some() && right.is_some() {
            return None;
        }
        *left = left.or(right);
    }
    Some(left)
}

/// The bytes by which a constant count shifts, if it shifts by whole ones.
fn whole_bytes(count: Operand) -> Option<i32> {
    integer_constant(count).map(|count| count as i32 & 31).filter(|count| count % 8 == 0).map(|count| count / 8)
}

/// The field that SDWA selects, zero-extended.
fn selected(bytes: Bytes, select: SdwaSelect) -> Option<Bytes> {
    let (first, mask) = match select {
        SdwaSelect::Byte0 => (0, 0xff),
        SdwaSelect::Byte1 => (1, 0xff),
        SdwaSelect::Byte2 => (2, 0xff),
        SdwaSelect::Byte3 => (3, 0xff),
        SdwaSelect::Word0 => (0, 0xffff),
        SdwaSelect::Word1 => (2, 0xffff),
        SdwaSelect::Dword => return Some(bytes),
    };
    masked(shifted(bytes, -first), mask)
}

/// The bytes of a value, and how many instructions would die if its user read them where they come from.
#[derive(Clone, Copy)]
struct Trace {
    bytes: Bytes,
    saved: u32,
}

impl Combiner<'_> {
    pub(super) fn fold_into_byte_permute(&mut self, inst: &Inst, opcode: Opcode) -> Option<Inst> {
        if !matches!(opcode, VOrB32 | VAddU32 | VLshlOrB32 | VPermB32 | VLshlrevB32) {
            return None;
        }
        // A deeper trace saves more, unless it finds too many sources.
        for depth in (1..=MAX_DEPTH).rev() {
            let Trace { bytes, saved } = self.trace_inst(inst, depth)?;
            let mut sources: SmallVec<[Reg; 4]> = SmallVec::new();
            let selector = bytes.map(|byte| {
                let Some((reg, number)) = byte else { return ZERO_BYTE };
                if !sources.contains(&reg) {
                    sources.push(reg);
                }
                // `v_perm_b32` numbers the bytes of its second source from 0, and those of its first from 4.
                if reg == sources[0] { number } else { 4 + number }
            });
            let (selector, &second) = (u32::from_le_bytes(selector), sources.first()?);
            if selector == SECOND_SOURCE {
                return Some(Inst::copy(inst.defs[0], second));
            }
            if saved > 0
                && let Some(simple) = self.as_mask_or_shift(inst, bytes, second)
            {
                return Some(simple);
            }
            // Where the selector needs an SGPR, a pair of instructions that `v_lshl_or_b32` could fuse is as good.
            let has_free_selector = opcode == VPermB32 || self.target.has(Features::LITERAL_E64);
            let least_saved = if has_free_selector || opcode == VLshlOrB32 { 1 } else { 2 };
            if saved < least_saved {
                return None;
            }
            if sources.len() <= 2 {
                let uses = [sources[sources.len() - 1].into(), second.into(), Operand::dword(selector, &self.target)];
                return self.try_replace(inst, VPermB32, &uses);
            }
        }
        None
    }

    /// A mask or a left shift of `source` that gives these bytes. Both are shorter than a permutation.
    fn as_mask_or_shift(&mut self, inst: &Inst, bytes: Bytes, source: Reg) -> Option<Inst> {
        let own: Bytes = [0, 1, 2, 3].map(|number| Some((source, number)));
        let mask = u32::from_le_bytes(bytes.map(|byte| if byte.is_some() { 0xff } else { 0 }));
        let count = mask.trailing_zeros() as i32;
        if masked(own, mask) == Some(bytes) {
            self.try_replace(inst, VAndB32, &[Operand::dword(mask, &self.target), source.into()])
        } else if shifted(own, count / 8) == bytes {
            self.try_replace(inst, VLshlrevB32, &[Operand::integer(count), source.into()])
        } else {
            None
        }
    }

    fn trace(&self, operand: Operand, depth: u32) -> Option<Trace> {
        if integer_constant(operand) == Some(0) {
            return Some(Trace { bytes: [None; 4], saved: 0 });
        }
        let reg = operand.reg().filter(|reg| reg.is_virtual())?;
        let mut own = Trace { bytes: [0, 1, 2, 3].map(|number| Some((reg, number))), saved: 0 };
        let Some(inst) = self.def_index(reg).map(|index| &self.output[index]) else { return Some(own) };
        if let Some(load) = inst.opcode().and_then(LoadStore::of).filter(|load| load.bytes < 4)
            && !inst.is(load.encoding.signed_load(load.bytes.into()))
        {
            own.bytes[load.bytes.into()..].fill(None);
        }
        let may_look_through = depth > 0 && operand.is_vgpr() && self.has_ordinary_registers(inst);
        match may_look_through.then(|| self.trace_inst(inst, depth - 1)).flatten() {
            Some(inner) if self.use_count(operand) == 1 => Some(Trace { saved: inner.saved + 1, ..inner }),
            Some(inner) => Some(Trace { saved: 0, ..inner }),
            None => Some(own),
        }
    }

    fn trace_inst(&self, inst: &Inst, depth: u32) -> Option<Trace> {
        let selects = inst.modifiers.sdwa.sources;
        let only_selects = Modifiers { sdwa: Sdwa { sources: selects, ..Sdwa::default() }, ..Modifiers::default() };
        if !matches!(inst.form, Form::Native | Form::Sdwa) || inst.modifiers != only_selects {
            return None;
        }
        let mut saved = 0;
        let mut source = |position: usize| {
            let trace = self.trace(inst.uses[position], depth)?;
            saved += trace.saved;
            selected(trace.bytes, selects.get(position).copied().unwrap_or(SdwaSelect::Dword))
        };
        let constant = |position: usize| {
            let is_whole = selects.get(position).is_none_or(|&select| select == SdwaSelect::Dword);
            Some(self.look_through_scalar_move(inst.uses[position])).filter(|_| is_whole)
        };
        let count = |position: usize| whole_bytes(constant(position)?);
        let bytes = match inst.opcode()? {
            VOrB32 | VAddU32 => merged(source(0)?, source(1)?)?,
            VOr3B32 | VAdd3U32 => merged(merged(source(0)?, source(1)?)?, source(2)?)?,
            VLshlrevB32 if let Some(count) = count(0) => shifted(source(1)?, count),
            VLshrrevB32 if let Some(count) = count(0) => shifted(source(1)?, -count),
            VLshlOrB32 | VLshlAddU32 if let Some(count) = count(1) => merged(shifted(source(0)?, count), source(2)?)?,
            VAndB32 if let Some(mask) = integer_constant(constant(0)?) => masked(source(1)?, mask)?,
            VAndOrB32 if let Some(mask) = integer_constant(constant(0)?) => {
                merged(masked(source(1)?, mask)?, source(2)?)?
            }
            VBfeU32 if let Some((offset, width)) = count(1).zip(count(2)) => {
                masked(shifted(source(0)?, -offset), (1 << (8 * width)) - 1)?
            }
            VPermB32 if let Some(selector) = integer_constant(constant(2)?) => {
                let both = [source(1)?, source(0)?];
                let mut bytes = [None; 4];
                for (byte, number) in bytes.iter_mut().zip(selector.to_le_bytes()).filter(|pair| pair.1 != ZERO_BYTE) {
                    *byte = *both.as_flattened().get(usize::from(number))?;
                }
                bytes
            }
            _ => return None,
        };
        Some(Trace { bytes, saved })
    }
}
