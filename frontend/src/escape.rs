//! The escapes in the names and strings of LLVM's text, for the readers and the printer.
//!
//! LLVM's strings are any bytes, but ours are `str`. A byte that is not part of valid UTF-8 is held as a code point of
//! a private-use plane, and so prints back as it came.

use std::fmt::Write;

/// A byte that is not UTF-8 is held as this code point plus the byte.
const RAW_BYTE_BASE: u32 = 0x10_FF00;

const IS_NAME_BYTE: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0;
    while byte < 256 {
        table[byte] = (byte as u8).is_ascii_alphanumeric() || matches!(byte as u8, b'-' | b'$' | b'.' | b'_');
        byte += 1;
    }
    table
};

/// Whether a byte may stand in a name without quotes.
#[inline]
pub(crate) fn is_name_byte(byte: u8) -> bool {
    IS_NAME_BYTE[byte as usize]
}

/// Converts any bytes to a string, without loss.
pub(crate) fn string_from_bytes(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().filter_map(|&byte| char::from_u32(RAW_BYTE_BASE + u32::from(byte))));
    }
    text
}

/// The inverse of [`string_from_bytes`].
pub(crate) fn bytes_from_string(text: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    for character in text.chars() {
        match u32::from(character).checked_sub(RAW_BYTE_BASE) {
            Some(byte) => bytes.push(byte as u8),
            None => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    bytes
}

/// Decodes `\\` and `\XX`, and turns CRLF into LF.
pub(crate) fn unescape(mut escaped: &[u8]) -> Vec<u8> {
    let digit = |byte: u8| (byte as char).to_digit(16).unwrap_or(0) as u8;
    let mut bytes = Vec::with_capacity(escaped.len());
    loop {
        let (byte, length) = match *escaped {
            [] => return bytes,
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high, low, ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => {
                (digit(high) << 4 | digit(low), 3)
            }
            [b'\r', b'\n', ..] => (b'\n', 2),
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        escaped = &escaped[length..];
    }
}

/// Writes every byte that `is_plain` rejects as an escape.
pub(crate) fn escape(bytes: impl IntoIterator<Item = u8>, is_plain: impl Fn(u8) -> bool) -> String {
    let mut text = String::new();
    for byte in bytes {
        match byte {
            _ if is_plain(byte) => text.push(byte as char),
            b'\\' => text.push_str("\\\\"),
            _ => write!(text, "\\{byte:02X}").expect("writing to a string cannot fail"),
        }
    }
    text
}

/// The bytes as a string literal, with its quotes.
pub(crate) fn quoted_bytes(bytes: impl IntoIterator<Item = u8>) -> String {
    format!("\"{}\"", escape(bytes, |byte| (b' '..=b'~').contains(&byte) && byte != b'"' && byte != b'\\'))
}

/// The text as a string literal, with its quotes.
pub(crate) fn quoted(text: &str) -> String {
    quoted_bytes(bytes_from_string(text))
}
