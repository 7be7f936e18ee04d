//! The symbolic spellings of immediates: wait counts, hardware registers, messages, swizzles, DPP and formats.

use std::fmt::{self, Formatter, Write};

use super::names::{self, DELAY_FIELDS, dependency_counters};
use crate::dpp::{Dpp, FIXED_DPP_CONTROLS, ROW_BROADCASTS, ROW_SHIFTS, ROW_XMASKS};
use crate::table::Opcode;
use crate::waitcnt::WaitCounts;
use crate::{Family, Generation};
use crate::{Flags, Format};

/// A SOPP immediate is written in decimal up to this value, the greatest inline integer, and in hexadecimal above it.
const MAX_DECIMAL_IMMEDIATE: u16 = 64;
/// The id of `MSG_INTERRUPT`, the only message that is written by name before gfx11.
const MSG_INTERRUPT: u16 = 1;
/// The bits that a message uses before gfx11: the id in 0 to 3, the operation in 4 to 6, and the stream in 8 and 9.
const MESSAGE_FIELDS_MASK: u16 = 0x37f;

/// Writes the 16-bit immediate of a scalar instruction.
pub(super) fn scalar(out: &mut Formatter<'_>, opcode: Opcode, value: u16, family: Family) -> fmt::Result {
    match opcode {
        Opcode::SWaitcnt => wait_counts(out, value, family.generation()),
        Opcode::SGetregB32 | Opcode::SSetregB32 | Opcode::SSetregImm32B32 => hardware_register(out, value, family),
        Opcode::SSendmsg | Opcode::SSendmsghalt | Opcode::SSendmsgRtnB32 | Opcode::SSendmsgRtnB64 => {
            message(out, value, family)
        }
        Opcode::SWaitcntDepctr => dependencies(out, value, family),
        Opcode::SDelayAlu => delay(out, value),
        _ if opcode.has(Flags::HEXADECIMAL) => write!(out, "{value:#x}"),
        Opcode::SSetGprIdxOn | Opcode::SSetGprIdxMode if value < 16 => index_mode(out, value),
        _ if opcode.has(Flags::LABEL) || opcode.format() == Format::Sopp && value <= MAX_DECIMAL_IMMEDIATE => {
            write!(out, "{value}")
        }
        _ => write!(out, "{value:#x}"),
    }
}

/// Writes the counters that `s_waitcnt` waits for, or all of them if it waits for none.
fn wait_counts(out: &mut Formatter<'_>, value: u16, generation: Generation) -> fmt::Result {
    let counts = WaitCounts::unpack(value, generation);
    let limits = WaitCounts::limits(generation);
    let mut separator = "";
    for (name, count, limit) in [
        ("vmcnt", counts.vector_memory, limits.vector_memory),
        ("expcnt", counts.export, limits.export),
        ("lgkmcnt", counts.lgkm, limits.lgkm),
    ] {
        if count != limit || counts == limits {
            write!(out, "{}{name}({count})", std::mem::replace(&mut separator, " "))?;
        }
    }
    Ok(())
}

/// Writes the counters that `s_waitcnt_depctr` waits for, or all of them if it waits for none.
fn dependencies(out: &mut Formatter<'_>, value: u16, family: Family) -> fmt::Result {
    let none = names::no_dependencies(family);
    let mut separator = "";
    if value & !none != 0 {
        return write!(out, "{value:#x}");
    }
    for &(name, shift, limit) in dependency_counters(family) {
        let count = value >> shift & limit;
        if count != limit || value == none {
            write!(out, "{}{name}({count})", std::mem::replace(&mut separator, " "))?;
        }
    }
    Ok(())
}

fn delay(out: &mut Formatter<'_>, value: u16) -> fmt::Result {
    let chosen = DELAY_FIELDS.map(|(name, shift, mask, choices)| (name, usize::from(value >> shift & mask), choices));
    // The fields take the low 11 bits. A value that they cannot spell is written as a number.
    if value == 0 || value >> 11 != 0 || chosen.iter().any(|&(_, index, choices)| index >= choices.len()) {
        return write!(out, "{value}");
    }
    let mut separator = "";
    for (name, index, choices) in chosen.into_iter().filter(|field| field.1 != 0) {
        write!(out, "{}{name}({})", std::mem::replace(&mut separator, " | "), choices[index])?;
    }
    Ok(())
}

fn hardware_register(out: &mut Formatter<'_>, value: u16, family: Family) -> fmt::Result {
    let id = value & 63;
    let offset = value >> 6 & 31;
    let width = (value >> 11) + 1;
    match names::hardware_register(id, family) {
        Some(name) => write!(out, "hwreg(HW_REG_{name}")?,
        None => write!(out, "hwreg({id}")?,
    }
    if (offset, width) != (0, 32) {
        write!(out, ", {offset}, {width}")?;
    }
    out.write_char(')')
}

fn message(out: &mut Formatter<'_>, value: u16, family: Family) -> fmt::Result {
    let has_operations = family.generation() < Generation::Gfx11;
    let known = names::messages(family).find(|row| row.1 == value && (value == MSG_INTERRUPT || !has_operations));
    match known {
        Some((name, _)) => write!(out, "sendmsg({name})"),
        None if !has_operations && value < 256 => write!(out, "sendmsg({value}, 0, 0)"),
        None if has_operations && value & !MESSAGE_FIELDS_MASK == 0 => {
            write!(out, "sendmsg({}, {}, {})", value & 15, value >> 4 & 7, value >> 8)
        }
        None => write!(out, "{value}"),
    }
}

/// The operands that VGPR indexing can apply to, in the order of their bits.
pub(crate) const INDEX_MODES: [&str; 4] = ["SRC0", "SRC1", "SRC2", "DST"];

fn index_mode(out: &mut Formatter<'_>, value: u16) -> fmt::Result {
    out.write_str("gpr_idx(")?;
    let mut separator = "";
    for (bit, name) in INDEX_MODES.into_iter().enumerate() {
        if value >> bit & 1 != 0 {
            write!(out, "{}{name}", std::mem::replace(&mut separator, ","))?;
        }
    }
    out.write_char(')')
}

/// Writes the offset of `ds_swizzle_b32`. If bit 15 is clear, it holds three 5-bit masks that are applied to the lane's
/// number. Otherwise its top bits name a mode.
pub(super) fn swizzle(out: &mut Formatter<'_>, pattern: u16) -> fmt::Result {
    out.write_str(" offset:")?;
    let and = pattern & 31;
    let or = pattern >> 5 & 31;
    let xor = pattern >> 10 & 31;
    let group = 32 - and;
    if pattern >> 8 == 0x80 {
        let lane = |index: u16| pattern >> (2 * index) & 3;
        write!(out, "swizzle(QUAD_PERM,{},{},{},{})", lane(0), lane(1), lane(2), lane(3))
    } else if pattern >= 0xe000 {
        write!(out, "swizzle(FFT,{})", pattern & 31)
    } else if pattern >= 0xc000 {
        write!(out, "swizzle(ROTATE,{},{})", pattern >> 10 & 1, or)
    } else if pattern >= 0x8000 {
        write!(out, "{pattern}")
    } else if (and, or) == (31, 0) && xor.is_power_of_two() {
        write!(out, "swizzle(SWAP,{xor})")
    } else if (and, or) == (31, 0) && xor > 0 && (xor + 1).is_power_of_two() {
        write!(out, "swizzle(REVERSE,{})", xor + 1)
    } else if group > 1 && group.is_power_of_two() && or < group && xor == 0 {
        write!(out, "swizzle(BROADCAST,{group},{or})")
    } else {
        // Each bit of the lane's number is cleared (0), preserved (p), inverted (i) or set (1). What becomes of a clear
        // bit and of a set bit tells which.
        let result_if_clear = or ^ xor;
        let result_if_set = (and | or) ^ xor;
        out.write_str("swizzle(BITMASK_PERM,\"")?;
        for bit in (0..5).rev() {
            out.write_char(
                ['0', 'p', 'i', '1'][usize::from((result_if_clear >> bit & 1) << 1 | result_if_set >> bit & 1)],
            )?;
        }
        out.write_str("\")")
    }
}

pub(super) fn dpp8(out: &mut Formatter<'_>, dpp: Dpp) -> fmt::Result {
    write!(out, " dpp8:[{}", dpp.lanes() & 7)?;
    for lane in 1..8 {
        write!(out, ",{}", dpp.lanes() >> (3 * lane) & 7)?;
    }
    out.write_str(if dpp.fetch_inactive { "] fi:1" } else { "]" })
}

pub(super) fn dpp(out: &mut Formatter<'_>, dpp: Dpp, generation: Generation) -> fmt::Result {
    let control = dpp.control;
    let lane = |index: u16| control >> (2 * index) & 3;
    match control {
        0..0x100 => write!(out, " quad_perm:[{},{},{},{}]", lane(0), lane(1), lane(2), lane(3))?,
        0x100..0x130 => write!(out, " {}:{}", ROW_SHIFTS[usize::from(control >> 4 & 3)], control & 15)?,
        _ if ROW_XMASKS.contains(&control) => write!(out, " row_xmask:{}", control & 15)?,
        _ if ROW_BROADCASTS.contains(&control) && generation >= Generation::Gfx10 => {
            write!(out, " row_share:{}", control & 15)?
        }
        _ if ROW_BROADCASTS.contains(&control) => write!(out, " row_newbcast:{}", control & 15)?,
        _ => write!(out, " {}", FIXED_DPP_CONTROLS.iter().find(|row| row.0 == control).map_or("invalid", |row| row.1))?,
    }
    write!(out, " row_mask:{:#x} bank_mask:{:#x}", dpp.row_mask, dpp.bank_mask)?;
    super::write_flags(out, &[(dpp.bound_control, "bound_ctrl:1"), (dpp.fetch_inactive, "fi:1")])
}

#[rustfmt::skip]
pub(crate) const DATA_FORMATS: [&str; 16] = [
    "INVALID", "8", "16", "8_8", "32", "16_16", "10_11_11", "11_11_10", "10_10_10_2", "2_10_10_10", "8_8_8_8",
    "32_32", "16_16_16_16", "32_32_32", "32_32_32_32", "RESERVED_15",
];

pub(crate) fn number_formats(generation: Generation) -> [&'static str; 8] {
    // Number format 6 exists only on gfx6 and gfx7.
    let snorm_ogl = if generation < Generation::Gfx8 { "SNORM_OGL" } else { "RESERVED_6" };
    ["UNORM", "SNORM", "USCALED", "SSCALED", "UINT", "SINT", snorm_ogl, "FLOAT"]
}

/// The pairs of a data format and a number format that exist from gfx10 on, in the order of their numbers, which start
/// at 1.
pub(crate) fn unified_formats(generation: Generation) -> impl Iterator<Item = (&'static str, &'static str)> {
    // Each data format has a mask, with a bit for each number format that it can go with.
    // From gfx11 on, 10_11_11 and 11_11_10 are only FLOAT, and 10_10_10_2 is never USCALED or SSCALED.
    let [mask_10_11_11, mask_10_10_10_2] = if generation == Generation::Gfx10 { [0xbf, 0x3f] } else { [0x80, 0x33] };
    let masks = [
        0,
        0x3f,
        0xbf,
        0x3f,
        0xb0,
        0xbf,
        mask_10_11_11,
        mask_10_11_11,
        mask_10_10_10_2,
        0x3f,
        0x3f,
        0xb0,
        0xbf,
        0xb0,
        0xb0,
    ];
    DATA_FORMATS.into_iter().zip(masks).flat_map(move |(data, mask)| {
        let numbers = number_formats(generation).into_iter().enumerate();
        numbers.filter(move |(bit, _)| mask >> bit & 1 != 0).map(move |(_, number)| (data, number))
    })
}

/// Writes the modifier `format:`. It writes nothing for the default format, which is 8-bit UNORM and has the number 1.
pub(super) fn buffer_format(out: &mut Formatter<'_>, format: u8, generation: Generation) -> fmt::Result {
    if generation >= Generation::Gfx10 {
        return match format.checked_sub(1).map(|index| unified_formats(generation).nth(index.into())) {
            _ if format == 1 => Ok(()),
            None => out.write_str(" format:[BUF_FMT_INVALID]"),
            Some(Some((data, number))) => write!(out, " format:[BUF_FMT_{data}_{number}]"),
            Some(None) => write!(out, " format:{format}"),
        };
    }
    let number = number_formats(generation)[usize::from(format >> 4 & 7)];
    match (DATA_FORMATS[usize::from(format & 15)], number) {
        ("8", "UNORM") => Ok(()),
        ("8", _) => write!(out, " format:[BUF_NUM_FORMAT_{number}]"),
        (data, "UNORM") => write!(out, " format:[BUF_DATA_FORMAT_{data}]"),
        (data, _) => write!(out, " format:[BUF_DATA_FORMAT_{data},BUF_NUM_FORMAT_{number}]"),
    }
}
