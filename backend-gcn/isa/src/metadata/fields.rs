//! Converts typed records to and from a tree of MessagePack values.

use rmpv::{Value, ValueRef};

pub(super) trait Field: Sized {
    /// Converts to a value. `Nil` makes the record leave the key out.
    fn to_value(&self) -> ValueRef<'_>;
    /// Converts from a value, which is `Nil` if the key is missing.
    fn from_value(value: &Value) -> Result<Self, String>;
}

impl Field for u32 {
    fn to_value(&self) -> ValueRef<'_> {
        (*self).into()
    }

    fn from_value(value: &Value) -> Result<Self, String> {
        value.as_u64().and_then(|number| number.try_into().ok()).ok_or_else(|| "expected a 32-bit number".into())
    }
}

impl Field for bool {
    fn to_value(&self) -> ValueRef<'_> {
        ValueRef::Boolean(*self)
    }

    fn from_value(value: &Value) -> Result<Self, String> {
        value.as_bool().ok_or_else(|| "expected true or false".into())
    }
}

impl Field for String {
    fn to_value(&self) -> ValueRef<'_> {
        self.as_str().into()
    }

    fn from_value(value: &Value) -> Result<Self, String> {
        match value {
            Value::String(text) => Ok(String::from_utf8_lossy(text.as_bytes()).into_owned()),
            _ => Err("expected a string".into()),
        }
    }
}

impl<T: Field> Field for Option<T> {
    fn to_value(&self) -> ValueRef<'_> {
        self.as_ref().map_or(ValueRef::Nil, T::to_value)
    }

    fn from_value(value: &Value) -> Result<Self, String> {
        if value.is_nil() { Ok(None) } else { T::from_value(value).map(Some) }
    }
}

impl<T: Field> Field for Vec<T> {
    fn to_value(&self) -> ValueRef<'_> {
        ValueRef::Array(self.iter().map(T::to_value).collect())
    }

    fn from_value(value: &Value) -> Result<Self, String> {
        value.as_array().ok_or("expected a list")?.iter().map(T::from_value).collect()
    }
}

impl<const LENGTH: usize> Field for [u32; LENGTH] {
    fn to_value(&self) -> ValueRef<'_> {
        ValueRef::Array(self.iter().map(u32::to_value).collect())
    }

    fn from_value(value: &Value) -> Result<Self, String> {
        Vec::from_value(value)?.try_into().map_err(|_| format!("expected {LENGTH} numbers"))
    }
}

/// Declares a struct that is stored as a map. `= value` gives a field's value if its key is missing.
macro_rules! record {
    ($name:ident { $($(#[$doc:meta])* $key:literal $field:ident: $type:ty $(= $missing:expr)?,)* }) => {
        #[derive(Clone, Debug, Default, PartialEq, Eq)]
        pub struct $name { $($(#[$doc])* pub $field: $type,)* }

        impl Field for $name {
            fn to_value(&self) -> rmpv::ValueRef<'_> {
                let mut entries = Vec::with_capacity([$($key),*].len());
                $(match self.$field.to_value() {
                    rmpv::ValueRef::Nil => {}
                    value => entries.push(($key.into(), value)),
                })*
                rmpv::ValueRef::Map(entries)
            }

            fn from_value(map: &rmpv::Value) -> Result<Self, String> {
                Ok(Self { $($field: match &map[$key] {
                    $(rmpv::Value::Nil => $missing,)?
                    value => Field::from_value(value).map_err(|cause| format!("{}: {cause}", $key))?,
                },)* })
            }
        }
    };
}

/// Declares an enum that is stored as a string. Its first variant is the default.
macro_rules! names {
    ($name:ident { $first:ident $first_text:literal, $($variant:ident $text:literal,)* }) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub enum $name { #[default] $first, $($variant,)* }

        impl $name {
            /// The spelling in the metadata.
            pub fn name(self) -> &'static str {
                match self { Self::$first => $first_text, $(Self::$variant => $text,)* }
            }

            pub fn named(name: &str) -> Option<Self> {
                [Self::$first, $(Self::$variant,)*].into_iter().find(|value| value.name() == name)
            }
        }

        impl Field for $name {
            fn to_value(&self) -> rmpv::ValueRef<'_> {
                self.name().into()
            }

            fn from_value(value: &rmpv::Value) -> Result<Self, String> {
                let name = String::from_value(value)?;
                Self::named(&name).ok_or_else(|| format!("unknown value {name:?}"))
            }
        }
    };
}

pub(super) use {names, record};
