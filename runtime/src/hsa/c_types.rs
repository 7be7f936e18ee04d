//! Spells Rust types in C, for the test that checks our declarations against the runtime's headers.

use std::ffi::{c_char, c_void};

/// A type that can say what it is in C.
pub trait InC {
    fn in_c() -> String;
}

macro_rules! plain {
    ($($type:ty => $name:literal),*) => {
        $(impl InC for $type { fn in_c() -> String { $name.into() } })*
    };
}

plain!(() => "void", c_void => "void", c_char => "char", u32 => "uint32_t", u64 => "uint64_t", i64 => "int64_t", usize => "size_t");

impl<T: InC> InC for *mut T {
    fn in_c() -> String {
        format!("{} *", T::in_c())
    }
}

impl<T: InC> InC for *const T {
    fn in_c() -> String {
        format!("{} const *", T::in_c())
    }
}

impl<T: InC, const LENGTH: usize> InC for [T; LENGTH] {
    fn in_c() -> String {
        format!("{}[{LENGTH}]", T::in_c())
    }
}

macro_rules! pointers_to_functions {
    ($(($($parameter:ident)*))*) => {$(
        impl<R: InC, $($parameter: InC),*> InC for unsafe extern "C" fn($($parameter),*) -> R {
            fn in_c() -> String {
                let parameters: &[String] = &[$($parameter::in_c()),*];
                let list = if parameters.is_empty() { "void".into() } else { parameters.join(", ") };
                format!("typeof({} (*)({list}))", R::in_c())
            }
        }
    )*};
}

pointers_to_functions!(() (A) (A B) (A B C) (A B C D) (A B C D E) (A B C D E F G H));

/// In C an enumeration is compatible with the integer type that holds it.
pub fn same_type<T: InC>(expression: &str) -> String {
    format!("__builtin_types_compatible_p(typeof({expression}), {})", T::in_c())
}
