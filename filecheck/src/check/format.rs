//! The formats of numeric variables, such as `%d`, `%.8x` and `%#X`.

use crate::posix::eat;

const MAX_PRECISION: usize = 255;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Format {
    /// The conversion letter: `u`, `d`, `x` or `X`.
    letter: char,
    /// The least number of digits.
    precision: usize,
    /// Whether hexadecimal numbers start with `0x`.
    has_prefix: bool,
}

impl Format {
    pub(super) const UNSIGNED: Format = Format { letter: 'u', precision: 0, has_prefix: false };

    /// Parses a format. A bare `%` specifies nothing, and gives `None`.
    pub(super) fn parse(text: &str) -> Result<Option<Format>, String> {
        let invalid = || format!("'{text}' is not a format such as %d, %.8x or %#X");
        let mut rest = text.strip_prefix('%').ok_or_else(invalid)?;
        let has_prefix = eat(&mut rest, "#");
        let letter = rest.chars().last().filter(|letter| "udxX".contains(*letter));
        let precision = match rest.strip_suffix(|last| Some(last) == letter).unwrap_or(rest) {
            "" => 0,
            written => written.strip_prefix('.').and_then(|digits| digits.parse().ok()).ok_or_else(invalid)?,
        };
        if has_prefix && !matches!(letter, Some('x' | 'X')) || precision > MAX_PRECISION {
            return Err(invalid());
        }
        Ok((letter.is_some() || precision > 0).then_some(Format {
            letter: letter.unwrap_or('u'),
            precision,
            has_prefix,
        }))
    }

    /// A regular expression for any number in this format.
    pub(super) fn wildcard(self) -> String {
        let (sign, letters) = match self.letter {
            'd' => ("-?", ""),
            'x' => ("", "a-f"),
            'X' => ("", "A-F"),
            _ => ("", ""),
        };
        let prefix = if self.has_prefix { "0x" } else { sign };
        match self.precision {
            0 => format!("{prefix}[0-9{letters}]+"),
            digits => format!("{prefix}(?:[1-9{letters}][0-9{letters}]*)?[0-9{letters}]{{{digits}}}"),
        }
    }

    pub(super) fn write(self, value: i128) -> Result<String, String> {
        let magnitude = value.unsigned_abs();
        let width = self.precision;
        let prefix = if self.has_prefix { "0x" } else { "" };
        Ok(match self.letter {
            'd' if value < 0 => format!("-{magnitude:0width$}"),
            _ if value < 0 => return Err(format!("{value} cannot be written in an unsigned format")),
            'x' => format!("{prefix}{magnitude:0width$x}"),
            'X' => format!("{prefix}{magnitude:0width$X}"),
            _ => format!("{magnitude:0width$}"),
        })
    }

    pub(super) fn read(self, text: &str) -> Result<i128, String> {
        let radix = if matches!(self.letter, 'x' | 'X') { 16 } else { 10 };
        let digits = if self.has_prefix { &text["0x".len()..] } else { text };
        i128::from_str_radix(digits, radix).map_err(|_| format!("{text} does not fit in 127 bits"))
    }
}
