//! HIP's `printf`, and the message of its `assert`.
//!
//! A message is a control word, the format, and the arguments. A number takes eight bytes. A string ends in a zero, and
//! is padded to a multiple of eight.

use super::format::{Wanted, write_formatted};

const WORD_BYTES: usize = 8;

fn take_string<'a>(message: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = message.iter().position(|&byte| byte == 0)?;
    message.split_off(..(length + 1).next_multiple_of(WORD_BYTES)).map(|padded| &padded[..length])
}

/// Appends the text of a message. The control word, which chooses standard output or standard error, is ignored.
pub fn print(out: &mut Vec<u8>, mut message: &[u8]) {
    let Some(format) = message.split_off(..WORD_BYTES).and_then(|_| take_string(&mut message)) else { return };
    write_formatted(out, format, |wanted| match wanted {
        Wanted::String => take_string(&mut message),
        Wanted::Int => message.split_off(..WORD_BYTES).map(|word| &word[..4]),
        Wanted::Wide => message.split_off(..WORD_BYTES),
    });
}

#[test]
fn arguments_take_whole_words() {
    let word = |value: u64| value.to_le_bytes().to_vec();
    let string = |text: &str| [text.as_bytes(), &[0; 8][text.len() % 8..]].concat();
    let minus = |value: i32| word(u64::from(-value as u32));
    let message = [
        word(0),
        string("%d %lld %zu|%*d|%.*s|%12s|%.2f%n!"),
        minus(1),
        word(u64::MAX),
        word(1 << 40),
        minus(4),
        word(7),
        word(2),
        string("eight by"),
        string("x"),
        word(1.5_f64.to_bits()),
        word(0x1000),
    ];
    let mut out = Vec::new();
    print(&mut out, &message.concat());
    assert_eq!(String::from_utf8(out).unwrap(), "-1 -1 1099511627776|7   |ei|           x|1.50!");
}
