//! C's `printf` formats, with OpenCL's vectors.

use half::f16;

/// Widths and precisions are cut to this.
const MAX_WIDTH: usize = 4096;

/// The type of argument that a conversion takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    Int,
    /// A `long`, a pointer or a `double`.
    Wide,
    String,
}

/// One `%...` of a format.
#[derive(Default)]
struct Conversion<'a> {
    flags: &'a [u8],
    /// Whether the padding goes after the value, as the flag `-` or a negative width says.
    is_left_justified: bool,
    width: usize,
    precision: Option<usize>,
    /// The `N` of OpenCL's vector specifier `vN`, or 1.
    elements: usize,
    /// The length modifier, such as `hh` or `l`.
    length: &'a [u8],
    letter: u8,
}

fn take_while<'a>(text: &mut &'a [u8], set: &[u8]) -> &'a [u8] {
    let (taken, rest) = text.split_at(text.iter().take_while(|byte| set.contains(byte)).count());
    *text = rest;
    taken
}

fn take_number(text: &mut &[u8]) -> usize {
    let digits = take_while(text, b"0123456789");
    digits.iter().fold(0, |number, digit| (number * 10 + usize::from(digit - b'0')).min(MAX_WIDTH))
}

/// Reads up to eight bytes as a little-endian number.
pub fn unsigned(bytes: &[u8]) -> u64 {
    bytes.iter().take(8).rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// Appends the text of a format. `next_argument` gives the bytes of each argument in turn.
pub fn write_formatted<'a>(
    out: &mut Vec<u8>,
    mut format: &[u8],
    mut next_argument: impl FnMut(Wanted) -> Option<&'a [u8]>,
) {
    while let Some(&byte) = format.split_off_first() {
        if byte != b'%' {
            out.push(byte);
            continue;
        }
        let conversion = Conversion::parse(&mut format, || next_argument(Wanted::Int).map_or(0, unsigned) as i32);
        if conversion.letter == b'%' {
            out.push(b'%');
        } else if let Some(argument) = next_argument(conversion.wanted()) {
            conversion.write(out, argument);
        }
    }
}

impl<'a> Conversion<'a> {
    /// Reads a conversion. `next_int` gives the value of a width or a precision that is written as `*`.
    fn parse(text: &mut &'a [u8], mut next_int: impl FnMut() -> i32) -> Self {
        let mut take_size = |text: &mut &[u8]| {
            if take_while(text, b"*").is_empty() { take_number(text) as i32 } else { next_int() }
        };
        let magnitude = |size: i32| (size.unsigned_abs() as usize).min(MAX_WIDTH);
        let flags = take_while(text, b"-+ #0");
        let width = take_size(text);
        let precision = (!take_while(text, b".").is_empty()).then(|| take_size(text));
        let elements = if take_while(text, b"v").is_empty() { 1 } else { take_number(text).max(1) };
        let length = take_while(text, b"hljztL");
        Self {
            flags,
            is_left_justified: flags.contains(&b'-') || width < 0,
            width: magnitude(width),
            precision: precision.filter(|&precision| precision >= 0).map(magnitude),
            elements,
            length,
            letter: text.split_off_first().copied().unwrap_or(b'%'),
        }
    }

    fn wanted(&self) -> Wanted {
        match (self.letter, self.length) {
            (b's', _) => Wanted::String,
            (b'c' | b'd' | b'i' | b'o' | b'u' | b'x' | b'X', b"" | b"h" | b"hh") => Wanted::Int,
            _ => Wanted::Wide,
        }
    }

    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    fn write(&self, out: &mut Vec<u8>, argument: &[u8]) {
        if self.letter == b's' {
            let text = argument.split(|&byte| byte == 0).next().unwrap_or_default();
            return self.pad(out, "", &text[..text.len().min(self.precision.unwrap_or(usize::MAX))], false);
        }
        // A vector of three takes the room of four.
        let element_bytes = (argument.len() / self.elements.next_power_of_two()).clamp(1, 8);
        for (index, element) in argument.chunks(element_bytes).take(self.elements).enumerate() {
            if index > 0 {
                out.push(b',');
            }
            match (self.letter.to_ascii_lowercase(), unsigned(element)) {
                (b'n', _) => {}
                (b'c', _) => self.pad(out, "", &element[..1], false),
                (b'p', address) => self.pad(out, "0x", format!("{address:x}").as_bytes(), false),
                (b'f' | b'e' | b'g' | b'a', bits) => match element.len() {
                    2 => self.write_float(out, f16::from_bits(bits as u16).into()),
                    4 => self.write_float(out, f32::from_bits(bits as u32).into()),
                    _ => self.write_float(out, f64::from_bits(bits)),
                },
                (_, bits) => self.write_integer(out, bits, element.len()),
            }
        }
    }

    fn sign(&self, negative: bool) -> &'static str {
        if negative {
            "-"
        } else if self.has(b'+') {
            "+"
        } else if self.has(b' ') {
            " "
        } else {
            ""
        }
    }

    fn pad(&self, out: &mut Vec<u8>, prefix: &str, body: &[u8], may_use_zeros: bool) {
        let room = self.width.saturating_sub(prefix.len() + body.len());
        // The padding is spaces before, zeros after the prefix, or spaces after.
        let (before, zeros, after) = if self.is_left_justified {
            (0, 0, room)
        } else if self.has(b'0') && may_use_zeros {
            (0, room, 0)
        } else {
            (room, 0, 0)
        };
        let start = out.len();
        out.extend([&b" ".repeat(before), prefix.as_bytes(), &b"0".repeat(zeros), body, &b" ".repeat(after)].concat());
        if self.letter.is_ascii_uppercase() {
            out[start..].make_ascii_uppercase();
        }
    }

    fn write_integer(&self, out: &mut Vec<u8>, bits: u64, stored_bytes: usize) {
        let bytes = match self.length {
            b"hh" => 1,
            b"h" => 2,
            _ => stored_bytes,
        };
        let unused = 64 - 8 * bytes;
        let signed = (bits << unused) as i64 >> unused;
        let value = bits << unused >> unused;
        let (prefix, digits) = match self.letter {
            b'd' | b'i' => (self.sign(signed < 0), signed.unsigned_abs().to_string()),
            b'o' => ("", format!("{value:o}")),
            b'x' | b'X' => (if self.has(b'#') && value != 0 { "0x" } else { "" }, format!("{value:x}")),
            _ => ("", value.to_string()),
        };
        let mut digits = format!("{:0>1$}", digits.trim_start_matches('0'), self.precision.unwrap_or(1));
        if self.letter == b'o' && self.has(b'#') && !digits.starts_with('0') {
            digits.insert(0, '0');
        }
        self.pad(out, prefix, digits.as_bytes(), self.precision.is_none());
    }

    fn write_float(&self, out: &mut Vec<u8>, value: f64) {
        let sign = self.sign(value.is_sign_negative());
        let magnitude = value.abs();
        if !value.is_finite() {
            return self.pad(out, sign, if value.is_nan() { b"nan" } else { b"inf" }, false);
        }
        let letter = self.letter.to_ascii_lowercase();
        let precision = self.precision.unwrap_or(6);
        let (mut digits, exponent) = match letter {
            b'f' => (format!("{magnitude:.precision$}"), String::new()),
            b'e' => with_decimal_exponent(scientific(magnitude, precision)),
            b'a' => hexadecimal(magnitude, self.precision),
            _ => {
                // `%g` takes the fixed form if the exponent lies from -4 up to the number of places.
                let places = precision.max(1) - 1;
                let (digits, exponent) = scientific(magnitude, places);
                if (-4..=places as i32).contains(&exponent) {
                    (format!("{magnitude:.0$}", (places as i32 - exponent) as usize), String::new())
                } else {
                    with_decimal_exponent((digits, exponent))
                }
            }
        };
        match (self.has(b'#'), digits.contains('.')) {
            (true, false) => digits.push('.'),
            (false, true) if letter == b'g' => {
                digits.truncate(digits.trim_end_matches('0').trim_end_matches('.').len())
            }
            _ => {}
        }
        let prefix = format!("{sign}{}", if letter == b'a' { "0x" } else { "" });
        self.pad(out, &prefix, (digits + &exponent).as_bytes(), true);
    }
}

/// The digits, with `places` after the point, and the decimal exponent of `%e`.
fn scientific(magnitude: f64, places: usize) -> (String, i32) {
    let text = format!("{magnitude:.places$e}");
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (digits.to_owned(), exponent.parse().unwrap_or(0))
}

fn with_decimal_exponent((digits, exponent): (String, i32)) -> (String, String) {
    (digits, format!("e{exponent:+03}"))
}

/// The digits and the exponent of `%a`.
fn hexadecimal(magnitude: f64, precision: Option<usize>) -> (String, String) {
    const FRACTION_DIGITS: usize = 13;
    let field = (magnitude.to_bits() >> 52) as i32;
    let fraction = magnitude.to_bits() & ((1 << 52) - 1);
    let exponent = if magnitude == 0.0 { 0 } else { field.max(1) - 1023 };
    let places = precision.unwrap_or(FRACTION_DIGITS.saturating_sub(fraction.trailing_zeros() as usize / 4));
    let kept = places.min(FRACTION_DIGITS);
    let significand = (u64::from(field != 0) << 52 | fraction) as f64;
    let rounded = (significand / (1u64 << (4 * (FRACTION_DIGITS - kept))) as f64).round_ties_even() as u64;
    let mut digits = format!("{rounded:00$x}", kept + 1) + &"0".repeat(places - kept);
    if places > 0 {
        digits.insert(1, '.');
    }
    (digits, format!("p{exponent:+}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn printed(format: &str, argument: &[u8]) -> String {
        let mut out = Vec::new();
        write_formatted(&mut out, format.as_bytes(), |_| Some(argument));
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn integers_print_as_in_c() {
        let cases =
            [("%d%%", -5, "-5%"), ("%+04i", 7, "+007"), ("%-4u|", 7, "7   |"), ("%.0d", 0, ""), ("%#X", 255, "0XFF")];
        for (format, value, text) in
            cases.into_iter().chain([("%#o", 8, "010"), ("%hhd", 255, "-1"), ("%3c", 65, "  A")])
        {
            assert_eq!(printed(format, &i32::to_le_bytes(value)), text);
        }
    }

    #[test]
    fn floats_print_as_in_c() {
        let decimal = [("%8.2f", 1.005, "    1.00"), ("%e", 1234.5, "1.234500e+03"), ("%g", 100.0, "100")];
        let others = [
            ("%G", 1e-5, "1E-05"),
            ("%a", 10.0, "0x1.4p+3"),
            ("%.1a", 0.1, "0x1.ap-4"),
            ("%05f", f64::INFINITY, "  inf"),
        ];
        for (format, value, text) in decimal.into_iter().chain(others) {
            assert_eq!(printed(format, &value.to_le_bytes()), text);
        }
    }

    #[test]
    fn vectors_and_strings() {
        assert_eq!(printed("%v3hlg", &[1f32, 2.5, 3.0, 9.0].map(f32::to_le_bytes).concat()), "1,2.5,3");
        assert_eq!(printed("%5.2s", b"abc\0"), "   ab");
    }
}
