//! Checks the element types of a launch's arguments against the OpenCL C types that the kernel's metadata states.
//!
//! A mismatch that can only give garbage is refused. One of width may be meant, as when a kernel reads pairs of `int`
//! as `long`, and gets a warning. Another type of the same width is a view of the bits, and passes in silence.

use std::fmt;

use wavesmith_isa::metadata::{Argument, ValueKind};

use crate::code_object::Kernel;
use crate::error::Error;

/// A kind of number, and its width in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ElementType {
    Integer(usize),
    Float(usize),
}

/// What the caller knows of an argument's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Elements {
    Buffer(ElementType),
    /// An argument that is passed by value, with its total size in bytes.
    Value(ElementType, usize),
    /// Raw bytes, or an argument that has no elements.
    Untyped,
}

impl ElementType {
    fn bytes(self) -> usize {
        match self {
            Self::Integer(bytes) | Self::Float(bytes) => bytes,
        }
    }

    /// The elements of a scalar or vector type. The name of a structure or a typedef says nothing of its elements.
    fn of_opencl(name: &str) -> Option<Self> {
        let scalar = name.trim().trim_end_matches(|letter: char| letter.is_ascii_digit());
        if !["", "2", "3", "4", "8", "16"].contains(&&name.trim()[scalar.len()..]) {
            return None;
        }
        Some(match scalar.strip_prefix("atomic_").unwrap_or(scalar) {
            "char" | "uchar" => Self::Integer(1),
            "short" | "ushort" => Self::Integer(2),
            "int" | "uint" => Self::Integer(4),
            "long" | "ulong" => Self::Integer(8),
            "half" => Self::Float(2),
            "float" => Self::Float(4),
            "double" => Self::Float(8),
            _ => return None,
        })
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(bytes) => write!(out, "{}-bit integers", 8 * bytes),
            Self::Float(bytes) => write!(out, "{}-bit floats", 8 * bytes),
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
enum Mismatch {
    Refused(ElementType),
    Doubtful(ElementType),
}

/// Compares an argument with its parameter. One of the wrong kind or size passes here, since the launch refuses it with
/// a better message.
fn mismatch(parameter: &Argument, elements: Elements) -> Option<Mismatch> {
    use ElementType::{Float, Integer};
    let type_name = parameter.type_name.as_deref()?;
    let (declared, given) = match (parameter.value_kind, elements) {
        (ValueKind::GlobalBuffer, Elements::Buffer(given)) => {
            match (ElementType::of_opencl(type_name.strip_suffix('*')?)?, given) {
                // A pointer to `char` may point to anything.
                (Integer(1), _) => return None,
                (Float(wanted), Float(width)) if wanted != width => return Some(Mismatch::Refused(given)),
                pair => pair,
            }
        }
        (ValueKind::ByValue, Elements::Value(given, bytes)) if bytes == parameter.size as usize => {
            match (ElementType::of_opencl(type_name)?, given) {
                (Float(_), Integer(_)) => return Some(Mismatch::Refused(given)),
                pair => pair,
            }
        }
        _ => return None,
    };
    (declared.bytes() != given.bytes()).then_some(Mismatch::Doubtful(given))
}

impl Kernel {
    /// Checks the arguments, one for each of the kernel's parameters, and gives the warnings.
    pub fn check_elements(&self, arguments: &[Elements]) -> Result<Vec<String>, Error> {
        let mut warnings = Vec::new();
        // With an argument missing, the later ones would be held against the wrong parameters.
        if arguments.len() != self.parameters().count() {
            return Ok(warnings);
        }
        for (index, (parameter, &elements)) in self.parameters().zip(arguments).enumerate() {
            let describe = |given: ElementType| {
                let (number, name) = (index + 1, &self.metadata.name);
                let declared = parameter.type_name.as_deref().unwrap_or_default();
                format!("argument {number} of kernel '{name}' is declared as {declared}, and is given {given}")
            };
            match mismatch(parameter, elements) {
                Some(Mismatch::Refused(given)) => {
                    let advice = "convert it, or give raw bytes if the bits are meant";
                    return Err(Error::Launch(format!("{}; {advice}", describe(given))));
                }
                Some(Mismatch::Doubtful(given)) => warnings.push(describe(given)),
                None => {}
            }
        }
        Ok(warnings)
    }
}

#[cfg(test)]
mod tests {
    use super::ElementType::{Float, Integer};
    use super::Mismatch::{Doubtful, Refused};
    use super::*;

    fn parameter(value_kind: ValueKind, type_name: &str, size: u32) -> Argument {
        Argument { value_kind, type_name: Some(type_name.into()), size, ..Argument::default() }
    }

    #[test]
    fn buffers() {
        let check = |name, given| mismatch(&parameter(ValueKind::GlobalBuffer, name, 8), Elements::Buffer(given));
        for (name, given) in [("float*", Float(8)), ("float4*", Float(2)), ("double*", Float(4)), ("half*", Float(4))] {
            assert_eq!(check(name, given), Some(Refused(given)), "{name}");
        }
        for (name, given) in [("int*", Integer(8)), ("float*", Integer(8)), ("atomic_uint*", Float(8))] {
            assert_eq!(check(name, given), Some(Doubtful(given)), "{name}");
        }
        for name in ["double*", "ulong2*", "char*", "uchar4*", "void*", "struct float2*", "real*", "float32*", "int**"]
        {
            assert_eq!((check(name, Float(8)), check(name, Integer(8))), (None, None), "{name}");
        }
    }

    #[test]
    fn values() {
        let check =
            |name, given, bytes| mismatch(&parameter(ValueKind::ByValue, name, 8), Elements::Value(given, bytes));
        assert_eq!(check("double", Integer(8), 8), Some(Refused(Integer(8))));
        assert_eq!(check("float2", Integer(4), 8), Some(Refused(Integer(4))));
        assert_eq!(check("float2", Float(8), 8), Some(Doubtful(Float(8))));
        assert_eq!(check("long", Integer(4), 8), Some(Doubtful(Integer(4))));
        assert_eq!(check("long", Float(8), 8), None);
        assert_eq!(check("struct pair", Integer(4), 8), None);
        assert_eq!(check("long", Integer(4), 4), None);
    }
}
