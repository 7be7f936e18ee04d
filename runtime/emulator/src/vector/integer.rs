//! Integer and bit operations of the vector ALU. Each table gives the loops of one group of opcodes.

use wavesmith_isa::Opcode::{self, *};

use super::alu::{Alu, Lane, LaneLoop};

pub fn lane_loop(opcode: Opcode) -> Option<LaneLoop> {
    [bit_operations, sums, products, min_max, byte_operations].iter().find_map(|table| table(opcode))
}

#[inline]
fn position_or_minus_one(position: u32) -> u32 {
    if position < 32 { position } else { u32::MAX }
}

#[inline]
fn low_bits(count: u32) -> u32 {
    (1 << (count & 31)) - 1
}

#[inline]
fn lanes_below(lane: usize) -> u64 {
    (1 << lane) - 1
}

/// A funnel shift: the low dword of `high:low`, shifted right by less than 32. It uses no wider integer, so that it
/// vectorises.
#[inline]
fn funnel(high: u32, low: u32, count: u32) -> u32 {
    high << 1 << (31 - count) | low >> count
}

/// Computes `v_bitop3`. Each bit of the result is the entry of the table that the three sources' bits index.
fn by_truth_table(alu: &mut Alu) {
    let table = alu.truth_table;
    let row = move |index: u8| u32::from(table >> index & 1).wrapping_neg();
    let choose = |by: u32, zero: u32, one: u32| by & one | !by & zero;
    alu.ternary(move |a: u32, b: u32, c: u32| {
        let pair = |first: u8| choose(c, row(first), row(first + 1));
        choose(a, choose(b, pair(0), pair(2)), choose(b, pair(4), pair(6)))
    });
}

#[inline]
fn concatenated(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

fn bit_operations(opcode: Opcode) -> Option<LaneLoop> {
    Some(match opcode {
        VMovB32 => |alu| alu.unary(|a: u32| a),
        VCndmaskB32 => |alu| alu.with_mask(|a: u32, b: u32, (), bit| (if bit { b } else { a }, false)),
        VMovB64 => |alu| alu.unary(|a: u64| a),
        VPkMovB32 => |alu| alu.binary(|low: u32, high: u32| concatenated(high, low)),
        VXnorB32 => |alu| alu.binary(|a: u32, b: u32| !(a ^ b)),
        VBitop3B16 | VBitop3B32 => by_truth_table,
        // This is one step of a linear-feedback shift register whose taps are 197.
        VPrngB32 => |alu| alu.unary(|a: u32| a << 1 ^ if a >> 31 == 0 { 0 } else { 197 }),
        VLshlB32 => |alu| alu.binary(u32::wrapping_shl),
        VLshrB32 => |alu| alu.binary(u32::wrapping_shr),
        VAshrI32 => |alu| alu.binary(i32::wrapping_shr),
        VLshlB64 => |alu| alu.binary(u64::wrapping_shl),
        VLshrB64 => |alu| alu.binary(u64::wrapping_shr),
        VAshrI64 => |alu| alu.binary(i64::wrapping_shr),
        VNotB32 => |alu| alu.unary(|a: u32| !a),
        VAndB32 => |alu| alu.binary(|a: u32, b: u32| a & b),
        VOrB32 => |alu| alu.binary(|a: u32, b: u32| a | b),
        VXorB32 => |alu| alu.binary(|a: u32, b: u32| a ^ b),
        VOr3B32 => |alu| alu.ternary(|a: u32, b: u32, c: u32| a | b | c),
        VXor3B32 => |alu| alu.ternary(|a: u32, b: u32, c: u32| a ^ b ^ c),
        VAndOrB32 => |alu| alu.ternary(|a: u32, b: u32, c: u32| a & b | c),
        VBfiB32 => |alu| alu.ternary(|a: u32, b: u32, c: u32| a & b | !a & c),
        VLshlrevB16 => |alu| alu.binary(|count: u32, a: u16| a.wrapping_shl(count)),
        VLshrrevB16 => |alu| alu.binary(|count: u32, a: u16| a.wrapping_shr(count)),
        VAshrrevI16 => |alu| alu.binary(|count: u32, a: i16| a.wrapping_shr(count)),
        VLshlrevB32 => |alu| alu.binary(|count: u32, a: u32| a.wrapping_shl(count)),
        VLshrrevB32 => |alu| alu.binary(|count: u32, a: u32| a.wrapping_shr(count)),
        VAshrrevI32 => |alu| alu.binary(|count: u32, a: i32| a.wrapping_shr(count)),
        VLshlrevB64 => |alu| alu.binary(|count: u32, a: u64| a.wrapping_shl(count)),
        VLshrrevB64 => |alu| alu.binary(|count: u32, a: u64| a.wrapping_shr(count)),
        VAshrrevI64 => |alu| alu.binary(|count: u32, a: i64| a.wrapping_shr(count)),
        VLshlOrB32 => |alu| alu.ternary(|a: u32, count: u32, c: u32| a.wrapping_shl(count) | c),
        VAlignbitB32 => |alu| alu.ternary(|a: u32, b: u32, c: u32| funnel(a, b, c & 31)),
        VAlignbyteB32 => |alu| alu.ternary(|a: u32, b: u32, c: u32| funnel(a, b, 8 * (c & 3))),
        VBfmB32 => |alu| alu.binary(|width: u32, offset: u32| low_bits(width).wrapping_shl(offset)),
        VBfeU32 => |alu| alu.ternary(|a: u32, offset: u32, width: u32| a.wrapping_shr(offset) & low_bits(width)),
        VBfeI32 => |alu| {
            alu.ternary(|a: i32, offset: u32, width: u32| match width & 31 {
                0 => 0,
                width => a.wrapping_shr(offset) << (32 - width) >> (32 - width),
            })
        },
        VBfrevB32 => |alu| alu.unary(u32::reverse_bits),
        VFfbhU32 => |alu| alu.unary(|a: u32| position_or_minus_one(a.leading_zeros())),
        VFfbhI32 => |alu| alu.unary(|a: i32| position_or_minus_one((a ^ a >> 31).leading_zeros())),
        VFfblB32 => |alu| alu.unary(|a: u32| position_or_minus_one(a.trailing_zeros())),
        VBcntU32B32 => |alu| alu.binary(|a: u32, b: u32| b.wrapping_add(a.count_ones())),
        VMbcntLoU32B32 => {
            |alu| alu.by_lane(|lane, a: u32, b: u32, ()| b.wrapping_add((a & lanes_below(lane) as u32).count_ones()))
        }
        VMbcntHiU32B32 => |alu| {
            alu.by_lane(|lane, a: u32, b: u32, ()| b.wrapping_add((a & (lanes_below(lane) >> 32) as u32).count_ones()));
        },
        _ => return None,
    })
}

/// A result type that `clamp` saturates to.
trait Saturating: Lane {
    fn wrapped(exact: i64) -> Self;
    fn saturated(exact: i64) -> Self;
}

macro_rules! saturating {
    ($($type:ty),*) => {$(
        impl Saturating for $type {
            #[inline(always)]
            fn wrapped(exact: i64) -> Self {
                exact as Self
            }

            #[inline(always)]
            fn saturated(exact: i64) -> Self {
                exact.clamp(Self::MIN.into(), Self::MAX.into()) as Self
            }
        }
    )*};
}

saturating!(u16, i16, u32, i32);

/// Computes exactly, then wraps or saturates. The third source and the result have the type `R`.
#[inline]
fn exact<A: Lane + Into<i64>, R: Saturating + Into<i64>>(alu: &mut Alu, function: impl Fn(i64, i64, i64) -> i64) {
    let value = |a: A, b: A, c: R| function(a.into(), b.into(), c.into());
    if alu.clamp {
        alu.ternary(|a, b, c| R::saturated(value(a, b, c)));
    } else {
        alu.ternary(|a, b, c| R::wrapped(value(a, b, c)));
    }
}

fn add_with_carry(alu: &mut Alu) {
    let clamp = alu.clamp;
    alu.with_mask(move |a: u32, b: u32, (), carry| {
        let sum = a.wrapping_add(b).wrapping_add(carry.into());
        let carry = (sum < a) | (carry & (sum == a));
        (if clamp & carry { u32::MAX } else { sum }, carry)
    });
}

fn subtract_with_borrow(alu: &mut Alu) {
    let clamp = alu.clamp;
    alu.with_mask(move |a: u32, b: u32, (), borrow| {
        let difference = a.wrapping_sub(b).wrapping_sub(borrow.into());
        let borrow = (a < b) | (borrow & (a == b));
        (if clamp & borrow { 0 } else { difference }, borrow)
    });
}

fn sums(opcode: Opcode) -> Option<LaneLoop> {
    Some(match opcode {
        VAddU16 => |alu| exact::<u16, u16>(alu, |a, b, _| a + b),
        VSubU16 => |alu| exact::<u16, u16>(alu, |a, b, _| a - b),
        VSubrevU16 => |alu| exact::<u16, u16>(alu, |a, b, _| b - a),
        VAddI16 => |alu| exact::<i16, i16>(alu, |a, b, _| a + b),
        VSubI16 => |alu| exact::<i16, i16>(alu, |a, b, _| a - b),
        VAddU32 => |alu| exact::<u32, u32>(alu, |a, b, _| a + b),
        VSubU32 => |alu| exact::<u32, u32>(alu, |a, b, _| a - b),
        VSubrevU32 => |alu| exact::<u32, u32>(alu, |a, b, _| b - a),
        VAddI32 => |alu| exact::<i32, i32>(alu, |a, b, _| a + b),
        VSubI32 => |alu| exact::<i32, i32>(alu, |a, b, _| a - b),
        VAddCoU32 | VAddcCoU32 => add_with_carry,
        VSubCoU32 | VSubbCoU32 => subtract_with_borrow,
        VSubrevCoU32 | VSubbrevCoU32 => |alu| {
            alu.sources.swap(0, 1);
            subtract_with_borrow(alu);
        },
        VAdd3U32 => |alu| alu.ternary(|a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_add(c)),
        VXadU32 => |alu| alu.ternary(|a: u32, b: u32, c: u32| (a ^ b).wrapping_add(c)),
        VLshlAddU32 => |alu| alu.ternary(|a: u32, count: u32, c: u32| a.wrapping_shl(count).wrapping_add(c)),
        // A count above four is taken as none.
        VAddNcU64 => |alu| {
            let clamp = alu.clamp;
            alu.binary(move |a: u64, b: u64| if clamp { a.saturating_add(b) } else { a.wrapping_add(b) })
        },
        VSubNcU64 => |alu| {
            let clamp = alu.clamp;
            alu.binary(move |a: u64, b: u64| if clamp { a.saturating_sub(b) } else { a.wrapping_sub(b) })
        },
        VLshlAddU64 => |alu| {
            alu.ternary(|a: u64, count: u32, c: u64| (a << if count & 7 > 4 { 0 } else { count & 7 }).wrapping_add(c))
        },
        VAddLshlU32 => |alu| alu.ternary(|a: u32, b: u32, count: u32| a.wrapping_add(b).wrapping_shl(count)),
        _ => return None,
    })
}

#[inline]
fn unsigned_24(value: i64) -> i64 {
    value & 0xff_ffff
}

#[inline]
fn signed_24(value: i64) -> i64 {
    i64::from((value as i32) << 8 >> 8)
}

/// Computes `v_mad_u64_u32`, whose mask takes bit 64 of the result.
fn unsigned_wide_product(alu: &mut Alu) {
    let clamp = alu.clamp;
    alu.with_mask(move |a: u32, b: u32, c: u64, _| {
        let sum = (u64::from(a) * u64::from(b)).wrapping_add(c);
        (if clamp & (sum < c) { u64::MAX } else { sum }, sum < c)
    });
}

/// Computes `v_mad_i64_i32`, whose mask takes bit 64 of the exact result, which is its sign.
fn signed_wide_product(alu: &mut Alu) {
    let clamp = alu.clamp;
    alu.with_mask(move |a: i32, b: i32, c: i64, _| {
        let product = i64::from(a) * i64::from(b);
        (if clamp { product.saturating_add(c) } else { product.wrapping_add(c) }, c < -product)
    });
}

fn products(opcode: Opcode) -> Option<LaneLoop> {
    Some(match opcode {
        VMulLoU16 => |alu| alu.binary(u16::wrapping_mul),
        VMulLoU32 | VMulLoI32 => |alu| alu.binary(u32::wrapping_mul),
        VMulHiU32 => |alu| alu.binary(|a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        VMulHiI32 => |alu| alu.binary(|a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32),
        VMulU32U24 => |alu| exact::<u32, u32>(alu, |a, b, _| unsigned_24(a) * unsigned_24(b)),
        VMulI32I24 => |alu| exact::<i32, i32>(alu, |a, b, _| signed_24(a) * signed_24(b)),
        VMulHiU32U24 => |alu| exact::<u32, u32>(alu, |a, b, _| (unsigned_24(a) * unsigned_24(b)) >> 32),
        VMulHiI32I24 => |alu| exact::<i32, i32>(alu, |a, b, _| (signed_24(a) * signed_24(b)) >> 32),
        VMadU32U24 => |alu| exact::<u32, u32>(alu, |a, b, c| unsigned_24(a) * unsigned_24(b) + c),
        VMadI32I24 => |alu| exact::<i32, i32>(alu, |a, b, c| signed_24(a) * signed_24(b) + c),
        VMadU16 | VMadLegacyU16 => |alu| exact::<u16, u16>(alu, |a, b, c| a * b + c),
        VMadI16 | VMadLegacyI16 => |alu| exact::<i16, i16>(alu, |a, b, c| a * b + c),
        VMadU32U16 => |alu| exact::<u16, u32>(alu, |a, b, c| a * b + c),
        VMadI32I16 => |alu| exact::<i16, i32>(alu, |a, b, c| a * b + c),
        VMadU32 => |alu| alu.ternary(|a: u32, b: u32, c: u32| a.wrapping_mul(b).wrapping_add(c)),
        VMulU64 => |alu| alu.binary(u64::wrapping_mul),
        VMadU64U32 => unsigned_wide_product,
        VMadI64I32 => signed_wide_product,
        _ => return None,
    })
}

fn min_max(opcode: Opcode) -> Option<LaneLoop> {
    #[inline]
    fn least<T: Ord>(a: T, b: T, c: T) -> T {
        a.min(b).min(c)
    }
    #[inline]
    fn greatest<T: Ord>(a: T, b: T, c: T) -> T {
        a.max(b).max(c)
    }
    #[inline]
    fn median<T: Ord + Copy>(a: T, b: T, c: T) -> T {
        c.max(a.min(b)).min(a.max(b))
    }
    Some(match opcode {
        VMinU16 => |alu| alu.binary(u16::min),
        VMinI16 => |alu| alu.binary(i16::min),
        VMinU32 => |alu| alu.binary(u32::min),
        VMinI32 => |alu| alu.binary(i32::min),
        VMaxU16 => |alu| alu.binary(u16::max),
        VMaxI16 => |alu| alu.binary(i16::max),
        VMaxU32 => |alu| alu.binary(u32::max),
        VMaxI32 => |alu| alu.binary(i32::max),
        VMinU64 => |alu| alu.binary(u64::min),
        VMinI64 => |alu| alu.binary(i64::min),
        VMaxU64 => |alu| alu.binary(u64::max),
        VMaxI64 => |alu| alu.binary(i64::max),
        // The sum saturates, whatever `clamp` says.
        VAddMinU32 => |alu| alu.ternary(|a: u32, b: u32, c: u32| a.saturating_add(b).min(c)),
        VAddMinI32 => |alu| alu.ternary(|a: i32, b: i32, c: i32| a.saturating_add(b).min(c)),
        VAddMaxU32 => |alu| alu.ternary(|a: u32, b: u32, c: u32| a.saturating_add(b).max(c)),
        VAddMaxI32 => |alu| alu.ternary(|a: i32, b: i32, c: i32| a.saturating_add(b).max(c)),
        VPkAddMinU16 => |alu| alu.ternary(|a: u16, b: u16, c: u16| a.saturating_add(b).min(c)),
        VPkAddMinI16 => |alu| alu.ternary(|a: i16, b: i16, c: i16| a.saturating_add(b).min(c)),
        VPkAddMaxU16 => |alu| alu.ternary(|a: u16, b: u16, c: u16| a.saturating_add(b).max(c)),
        VPkAddMaxI16 => |alu| alu.ternary(|a: i16, b: i16, c: i16| a.saturating_add(b).max(c)),
        VMin3U16 => |alu| alu.ternary(least::<u16>),
        VMin3I16 => |alu| alu.ternary(least::<i16>),
        VMin3U32 => |alu| alu.ternary(least::<u32>),
        VMin3I32 => |alu| alu.ternary(least::<i32>),
        VMax3U16 => |alu| alu.ternary(greatest::<u16>),
        VMax3I16 => |alu| alu.ternary(greatest::<i16>),
        VMax3U32 => |alu| alu.ternary(greatest::<u32>),
        VMax3I32 => |alu| alu.ternary(greatest::<i32>),
        VMaxminU32 => |alu| alu.ternary(|a: u32, b: u32, c: u32| a.max(b).min(c)),
        VMaxminI32 => |alu| alu.ternary(|a: i32, b: i32, c: i32| a.max(b).min(c)),
        VMinmaxU32 => |alu| alu.ternary(|a: u32, b: u32, c: u32| a.min(b).max(c)),
        VMinmaxI32 => |alu| alu.ternary(|a: i32, b: i32, c: i32| a.min(b).max(c)),
        VMed3U16 => |alu| alu.ternary(median::<u16>),
        VMed3I16 => |alu| alu.ternary(median::<i16>),
        VMed3U32 => |alu| alu.ternary(median::<u32>),
        VMed3I32 => |alu| alu.ternary(median::<i32>),
        _ => return None,
    })
}

/// Computes `v_perm_b32`. Selectors 0 to 7 take a byte, 8 to 11 the sign of a 16-bit half, 12 zero, and the rest 0xff.
fn permute(high: u32, low: u32, selectors: u32) -> u32 {
    let bytes = concatenated(high, low).to_le_bytes();
    u32::from_le_bytes(selectors.to_le_bytes().map(|selector| match usize::from(selector) {
        index @ 0..8 => bytes[index],
        index @ 8..12 => (bytes[2 * (index - 8) + 1] as i8 >> 7) as u8,
        12 => 0,
        _ => 0xff,
    }))
}

/// Which bytes a sum of absolute differences counts.
#[derive(Clone, Copy, PartialEq)]
enum SadBytes {
    All,
    /// The masked forms skip each byte that is zero in the reference.
    Masked,
}

/// The sum of the absolute differences of the bytes.
fn byte_differences(value: u32, reference: u32, counted: SadBytes) -> i64 {
    let pairs = value.to_le_bytes().into_iter().zip(reference.to_le_bytes());
    pairs.filter(|&(_, b)| counted == SadBytes::All || b != 0).map(|(a, b)| i64::from(a.abs_diff(b))).sum()
}

/// [`byte_differences`] at four byte positions, each added to its quarter of the third source.
fn sliding_sums<Sums: Lane + Into<u128>>(alu: &mut Alu, counted: SadBytes) {
    let (field_bits, clamp) = (8 * Sums::DWORDS, alu.clamp);
    let limit = (1 << field_bits) - 1;
    alu.ternary(|value: u64, reference: u32, sums: Sums| {
        (0..4).fold(0, |result: u128, index| {
            let differences = byte_differences((value >> (8 * index)) as u32, reference, counted) as u128;
            let sum = differences + (sums.into() >> (field_bits * index) & limit);
            result | (if clamp { sum.min(limit) } else { sum & limit }) << (field_bits * index)
        })
    });
}

/// Packs two 16-bit values into a dword.
#[inline]
pub fn pair(low: u16, high: u16) -> u32 {
    u32::from(low) | u32::from(high) << 16
}

/// Two values shifted right, each saturated to the 256 numbers from `least` on.
fn shifted_bytes(alu: &mut Alu, least: i32) {
    alu.ternary(move |a: i32, b: i32, count: u32| {
        u16::from_le_bytes([a, b].map(|value| value.wrapping_shr(count).clamp(least, least + 255) as u8))
    });
}

fn byte_operations(opcode: Opcode) -> Option<LaneLoop> {
    Some(match opcode {
        VPermB32 => |alu| alu.ternary(permute),
        VLerpU8 => |alu| {
            alu.ternary(|a: u32, b: u32, c: u32| {
                let mean = |at: u32| ((a >> at & 0xff) + (b >> at & 0xff) + (c >> at & 1)) >> 1 << at;
                mean(0) | mean(8) | mean(16) | mean(24)
            })
        },
        VSadU8 => |alu| exact::<u32, u32>(alu, |a, b, c| byte_differences(a as u32, b as u32, SadBytes::All) + c),
        VSadHiU8 => {
            |alu| exact::<u32, u32>(alu, |a, b, c| (byte_differences(a as u32, b as u32, SadBytes::All) << 16) + c)
        }
        VMsadU8 => |alu| exact::<u32, u32>(alu, |a, b, c| byte_differences(a as u32, b as u32, SadBytes::Masked) + c),
        VSadU16 => |alu| {
            exact::<u32, u32>(alu, |a, b, c| ((a & 0xffff) - (b & 0xffff)).abs() + ((a >> 16) - (b >> 16)).abs() + c)
        },
        VSadU32 => |alu| exact::<u32, u32>(alu, |a, b, c| (a - b).abs() + c),
        VQsadPkU16U8 => |alu| sliding_sums::<u64>(alu, SadBytes::All),
        VMqsadPkU16U8 => |alu| sliding_sums::<u64>(alu, SadBytes::Masked),
        VMqsadU32U8 => |alu| sliding_sums::<u128>(alu, SadBytes::Masked),
        VSatPkU8I16 => |alu| alu.unary(|a: i32| i32::from(a as i16).clamp(0, 255) | (a >> 16).clamp(0, 255) << 8),
        VCvtPkU16U32 => |alu| alu.binary(|a: u32, b: u32| pair(a.min(0xffff) as u16, b.min(0xffff) as u16)),
        VCvtPkI16I32 => |alu| {
            alu.binary(|a: i32, b: i32| pair(i16::saturated(a.into()) as u16, i16::saturated(b.into()) as u16));
        },
        VAshrPkI8I32 => |alu| shifted_bytes(alu, -128),
        VAshrPkU8I32 => |alu| shifted_bytes(alu, 0),
        VCvtI32I16 => |alu| alu.unary(|a: i16| i32::from(a)),
        VCvtU32U16 => |alu| alu.unary(|a: u16| u32::from(a)),
        VPackB32F16 => |alu| alu.binary(pair),
        _ => return None,
    })
}
