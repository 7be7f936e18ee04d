//! The string and numeric variables that patterns define and use.

use std::collections::{HashMap, HashSet};

use super::format::Format;

#[derive(Default)]
pub(super) struct Variables {
    pub(super) strings: HashMap<String, String>,
    /// The values of numeric variables. One that overflowed holds an error, which is reported only if it is used.
    pub(super) numbers: HashMap<String, Result<i128, String>>,
    /// The definitions that the parser has seen. A variable has a value only once its pattern has matched.
    pub(super) declared_numbers: HashMap<String, NumericDeclaration>,
    declared_strings: HashSet<String>,
}

#[derive(Clone, Copy)]
pub(super) struct NumericDeclaration {
    pub(super) format: Format,
    /// The line of the check file that last defined the variable, or `None` for the command line.
    pub(super) line: Option<usize>,
}

/// Consumes a variable's name from the start of `text`, with its `$` or `@` if it has one.
pub(super) fn variable_name<'a>(text: &mut &'a str) -> Option<&'a str> {
    let bare = text.strip_prefix(['$', '@']).unwrap_or(text);
    let length = bare.bytes().take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'_').count();
    if length == 0 || bare.starts_with(|first: char| first.is_ascii_digit()) {
        return None;
    }
    let (name, rest) = text.split_at(text.len() - bare.len() + length);
    *text = rest;
    Some(name)
}

pub(super) fn check_name(name: &str) -> Result<(), String> {
    let is_valid = variable_name(&mut &*name) == Some(name) && !name.starts_with('@');
    if is_valid { Ok(()) } else { Err(format!("'{name}' is not a valid name for a variable")) }
}

impl Variables {
    pub(super) fn declare_number(&mut self, name: &str, format: Format, line: Option<usize>) -> Result<(), String> {
        check_name(name)?;
        match self.declared_numbers.insert(name.into(), NumericDeclaration { format, line }) {
            _ if self.declared_strings.contains(name) => Err(format!("'{name}' is already a string variable")),
            Some(earlier) if earlier.format != format => Err(format!("'{name}' was defined with another format")),
            _ => Ok(()),
        }
    }

    pub(super) fn declare_string(&mut self, name: &str) -> Result<(), String> {
        check_name(name)?;
        self.declared_strings.insert(name.into());
        if self.declared_numbers.contains_key(name) {
            Err(format!("'{name}' is already a numeric variable"))
        } else {
            Ok(())
        }
    }

    /// Undefines every variable whose name does not start with `$`.
    pub(super) fn forget_locals(&mut self) {
        self.strings.retain(|name, _| name.starts_with('$'));
        self.numbers.retain(|name, _| name.starts_with('$'));
    }
}
