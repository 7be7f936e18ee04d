//! Parses and prints the Itanium-mangled names of OpenCL's builtins.

use std::fmt::{self, Write};

/// One level of a parameter's type. For example, `PU3AS1f` is a pointer, a qualifier and a scalar.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum TypeLayer {
    Pointer,
    /// An optional address space, and any of `r` (restrict), `V` (volatile) and `K` (const).
    Qualified(Option<u32>, String),
    Atomic,
    Vector(u32),
    /// An enumeration, an image or the like.
    Named(String),
    /// A builtin type, as its code, such as `f` or `Dh`.
    Scalar(String),
}

/// A parameter's type, with the outermost layer first.
pub(super) type Parameter = Vec<TypeLayer>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct MangledName {
    pub(super) name: String,
    pub(super) parameters: Vec<Parameter>,
}

/// No builtin's name is near this long.
const MAX_LENGTH: usize = 256;

fn take_while<'a>(text: &mut &'a str, is_wanted: impl Fn(char) -> bool) -> &'a str {
    let (taken, rest) = text.split_at(text.find(|character| !is_wanted(character)).unwrap_or(text.len()));
    *text = rest;
    taken
}

fn eat(text: &mut &str, prefix: &str) -> bool {
    text.strip_prefix(prefix).map(|rest| *text = rest).is_some()
}

fn number(text: &mut &str) -> Option<u32> {
    take_while(text, |character| character.is_ascii_digit()).parse().ok()
}

/// Parses a length, and then that many characters.
fn identifier<'a>(text: &mut &'a str) -> Option<&'a str> {
    let length = number(text)? as usize;
    let (name, rest) = text.split_at_checked(length)?;
    *text = rest;
    Some(name)
}

fn layer(text: &mut &str) -> Option<TypeLayer> {
    Some(match text.chars().next()? {
        'P' if eat(text, "P") => TypeLayer::Pointer,
        'U' if eat(text, "U7_Atomic") => TypeLayer::Atomic,
        'U' | 'r' | 'V' | 'K' => {
            let space = if eat(text, "U") { Some(identifier(text)?.strip_prefix("AS")?.parse().ok()?) } else { None };
            TypeLayer::Qualified(space, take_while(text, |letter| "rVK".contains(letter)).into())
        }
        'D' if eat(text, "Dv") => TypeLayer::Vector(number(text).filter(|_| eat(text, "_"))?),
        '1'..='9' => TypeLayer::Named(identifier(text)?.into()),
        _ => {
            let codes = ["Dh", "DF16_", "v", "b", "c", "a", "h", "s", "t", "i", "j", "l", "m", "f", "d"];
            TypeLayer::Scalar(codes.into_iter().find(|code| eat(text, code))?.into())
        }
    })
}

/// Records the types that begin at the first `count` layers, innermost first, as those that a later `S_` can refer to.
fn add_substitutions(parameter: &[TypeLayer], count: usize, substitutions: &mut Vec<Parameter>) {
    let types = (0..count).rev().map(|start| &parameter[start..]);
    substitutions.extend(types.filter(|ty| !matches!(ty, [TypeLayer::Scalar(_)])).map(<[TypeLayer]>::to_vec));
}

fn parameter(text: &mut &str, substitutions: &mut Vec<Parameter>) -> Option<Parameter> {
    let (mut layers, mut written) = (Vec::new(), 0);
    while !matches!(layers.last(), Some(TypeLayer::Scalar(_) | TypeLayer::Named(_))) {
        if eat(text, "S") {
            let digits = take_while(text, |character| character != '_');
            // `S_` is the first substitution, and `S0_` the second. The digits are in base 36.
            let index = if digits.is_empty() { 0 } else { usize::from(u8::from_str_radix(digits, 36).ok()?) + 1 };
            layers.extend_from_slice(substitutions.get(index).filter(|_| eat(text, "_"))?);
        } else {
            layers.push(layer(text)?);
            written += 1;
        }
    }
    add_substitutions(&layers, written, substitutions);
    Some(layers)
}

impl MangledName {
    pub(super) fn parse(symbol: &str) -> Option<MangledName> {
        let mut text = symbol.strip_prefix("_Z").filter(|_| symbol.len() <= MAX_LENGTH)?;
        let name = identifier(&mut text)?.into();
        let mut parameters = Vec::new();
        let mut substitutions = Vec::new();
        while !text.is_empty() {
            parameters.push(parameter(&mut text, &mut substitutions)?);
        }
        Some(MangledName { name, parameters })
    }
}

impl fmt::Display for MangledName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "_Z{}{}", self.name.len(), self.name)?;
        let mut substitutions: Vec<Parameter> = Vec::new();
        for parameter in &self.parameters {
            let earlier = |start: usize| Some((start, substitutions.iter().position(|ty| *ty == parameter[start..])?));
            let reference = (0..parameter.len()).find_map(earlier);
            let written = reference.map_or(parameter.len(), |(start, _)| start);
            for layer in &parameter[..written] {
                write!(out, "{layer}")?;
            }
            if let Some((_, index)) = reference {
                let digit = index.checked_sub(1).and_then(|index| char::from_digit(index as u32, 36));
                write!(out, "S{}_", digit.map(|digit| digit.to_ascii_uppercase().to_string()).unwrap_or_default())?;
            }
            add_substitutions(parameter, written, &mut substitutions);
        }
        Ok(())
    }
}

impl fmt::Display for TypeLayer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            TypeLayer::Pointer => out.write_char('P'),
            TypeLayer::Qualified(None, letters) | TypeLayer::Scalar(letters) => out.write_str(letters),
            TypeLayer::Qualified(Some(space), letters) => {
                // The qualifier's length counts the two letters of `AS`.
                write!(out, "U{}AS{space}{letters}", space.to_string().len() + 2)
            }
            TypeLayer::Atomic => out.write_str("U7_Atomic"),
            TypeLayer::Vector(length) => write!(out, "Dv{length}_"),
            TypeLayer::Named(name) => write!(out, "{}{name}", name.len()),
        }
    }
}

/// The name that ROCm's libraries give a builtin with generic pointers, if it differs from today's clang's. The
/// libraries spell out address space 0.
pub(crate) fn library_spelling(symbol: &str) -> Option<String> {
    let mut name = MangledName::parse(symbol)?;
    for parameter in &mut name.parameters {
        match &mut parameter[..] {
            [TypeLayer::Pointer, TypeLayer::Qualified(space, _), ..] => *space = space.or(Some(0)),
            [TypeLayer::Pointer, ..] => parameter.insert(1, TypeLayer::Qualified(Some(0), String::new())),
            _ => {}
        }
    }
    Some(name.to_string()).filter(|spelling| spelling != symbol)
}

#[cfg(test)]
mod tests {
    use super::{MangledName, library_spelling};

    #[test]
    fn names_are_written_as_they_were_read() {
        for symbol in [
            "_Z3powDv16_DhS_",
            "_Z6sincosDv2_fPU3AS5S_",
            "_Z6remquoDv4_dS_PU3AS1Dv4_i",
            "_Z11read_imagef14ocl_image2d_ro11ocl_samplerDv2_f",
            "_Z6vload4mPU3AS4Kf",
        ] {
            assert_eq!(MangledName::parse(symbol).unwrap().to_string(), symbol);
        }
        for symbol in ["pow", "_Z9powff", "_Z3powS_", "_Z3powDv2", "_ZN3std3powEff", "_Z1éf"] {
            assert_eq!(MangledName::parse(symbol), None, "{symbol}");
        }
    }

    #[test]
    fn spelling_out_the_generic_space_renumbers_the_references() {
        let name = "_Z39atomic_compare_exchange_strong_explicit";
        let spelling = library_spelling(&format!("{name}PVU7_AtomicjPjj12memory_orderS3_12memory_scope"));
        assert_eq!(spelling, Some(format!("{name}PU3AS0VU7_AtomicjPU3AS0jj12memory_orderS4_12memory_scope")));
        assert_eq!(library_spelling("_Z6sincosfPU3AS5f"), None);
    }
}
