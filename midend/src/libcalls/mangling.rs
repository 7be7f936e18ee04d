//! The Itanium names of OpenCL's builtins, read and written.

use std::fmt::{self, Write};

/// One level of a parameter's type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Layer {
    Pointer,
    /// An address space, then any of `r`, `V` and `K`.
    Qualified(Option<u32>, String),
    Atomic,
    Vector(u32),
    /// An enumeration, an image or the like.
    Named(String),
    /// By its code, such as `f` or `Dh`.
    Scalar(String),
}

/// The outermost layer first.
pub(super) type Parameter = Vec<Layer>;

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

/// A length, then that many characters.
fn identifier<'a>(text: &mut &'a str) -> Option<&'a str> {
    let length = number(text)? as usize;
    let (name, rest) = text.split_at_checked(length)?;
    *text = rest;
    Some(name)
}

fn layer(text: &mut &str) -> Option<Layer> {
    Some(match text.chars().next()? {
        'P' if eat(text, "P") => Layer::Pointer,
        'U' if eat(text, "U7_Atomic") => Layer::Atomic,
        'U' | 'r' | 'V' | 'K' => {
            let space = if eat(text, "U") { Some(identifier(text)?.strip_prefix("AS")?.parse().ok()?) } else { None };
            Layer::Qualified(space, take_while(text, |letter| "rVK".contains(letter)).into())
        }
        'D' if eat(text, "Dv") => Layer::Vector(number(text).filter(|_| eat(text, "_"))?),
        '1'..='9' => Layer::Named(identifier(text)?.into()),
        _ => {
            let codes = ["Dh", "DF16_", "v", "b", "c", "a", "h", "s", "t", "i", "j", "l", "m", "f", "d"];
            Layer::Scalar(codes.into_iter().find(|code| eat(text, code))?.into())
        }
    })
}

/// Lists the types that the first `count` layers start, innermost first, as those that later ones may refer back to.
fn remember(parameter: &[Layer], count: usize, seen: &mut Vec<Parameter>) {
    let types = (0..count).rev().map(|start| &parameter[start..]);
    seen.extend(types.filter(|ty| !matches!(ty, [Layer::Scalar(_)])).map(<[Layer]>::to_vec));
}

fn parameter(text: &mut &str, seen: &mut Vec<Parameter>) -> Option<Parameter> {
    let (mut layers, mut written) = (Vec::new(), 0);
    while !matches!(layers.last(), Some(Layer::Scalar(_) | Layer::Named(_))) {
        if eat(text, "S") {
            let digits = take_while(text, |character| character != '_');
            let index = if digits.is_empty() { 0 } else { usize::from(u8::from_str_radix(digits, 36).ok()?) + 1 };
            layers.extend_from_slice(seen.get(index).filter(|_| eat(text, "_"))?);
        } else {
            layers.push(layer(text)?);
            written += 1;
        }
    }
    remember(&layers, written, seen);
    Some(layers)
}

impl MangledName {
    pub(super) fn parse(symbol: &str) -> Option<MangledName> {
        let mut text = symbol.strip_prefix("_Z").filter(|_| symbol.len() <= MAX_LENGTH)?;
        let name = identifier(&mut text)?.into();
        let (mut parameters, mut seen) = (Vec::new(), Vec::new());
        while !text.is_empty() {
            parameters.push(parameter(&mut text, &mut seen)?);
        }
        Some(MangledName { name, parameters })
    }
}

impl fmt::Display for MangledName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "_Z{}{}", self.name.len(), self.name)?;
        let mut seen: Vec<Parameter> = Vec::new();
        for parameter in &self.parameters {
            let earlier = |start: usize| Some((start, seen.iter().position(|ty| *ty == parameter[start..])?));
            let reference = (0..parameter.len()).find_map(earlier);
            let written = reference.map_or(parameter.len(), |reference| reference.0);
            parameter[..written].iter().try_for_each(|layer| write!(out, "{layer}"))?;
            if let Some((_, index)) = reference {
                let digit = index.checked_sub(1).and_then(|index| char::from_digit(index as u32, 36));
                write!(out, "S{}_", digit.map(|digit| digit.to_ascii_uppercase().to_string()).unwrap_or_default())?;
            }
            remember(parameter, written, &mut seen);
        }
        Ok(())
    }
}

impl fmt::Display for Layer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Layer::Pointer => out.write_char('P'),
            Layer::Qualified(None, letters) | Layer::Scalar(letters) => out.write_str(letters),
            Layer::Qualified(Some(space), letters) => write!(out, "U{}AS{space}{letters}", space.to_string().len() + 2),
            Layer::Atomic => out.write_str("U7_Atomic"),
            Layer::Vector(length) => write!(out, "Dv{length}_"),
            Layer::Named(name) => write!(out, "{}{name}", name.len()),
        }
    }
}

/// The name that ROCm's libraries give a builtin with generic pointers, if that differs from today's clang's: they spell
/// out address space 0.
pub(crate) fn library_spelling(symbol: &str) -> Option<String> {
    let mut name = MangledName::parse(symbol)?;
    for parameter in &mut name.parameters {
        match &mut parameter[..] {
            [Layer::Pointer, Layer::Qualified(space, _), ..] => *space = space.or(Some(0)),
            [Layer::Pointer, ..] => parameter.insert(1, Layer::Qualified(Some(0), String::new())),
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
