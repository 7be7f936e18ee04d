//! LLVM IR in memory.
//!
//! A [`Module`] is its [`Declarations`] and one [`Body`] for each defined function, kept apart so that passes can
//! change bodies in parallel while reading the declarations. Types, constants, names, attributes and metadata are
//! interned in the [`Context`] through `&self`. Their ids depend on thread timing: never order output by them.

/// Defines an enum whose variants are spelled by one keyword each.
macro_rules! keywords {
    ($(#[$meta:meta])* $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $keyword:literal),* $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum $name { $($(#[$variant_meta])* $variant),* }

        impl $name {
            pub const ALL: &[$name] = &[$($name::$variant),*];

            pub fn keyword(self) -> &'static str {
                match self { $($name::$variant => $keyword),* }
            }

            #[inline]
            pub fn from_keyword(word: &str) -> Option<$name> {
                match word { $($keyword => Some($name::$variant),)* _ => None }
            }
        }
    };
}
pub(crate) use keywords;

mod attribute;
mod body;
mod builder;
mod cfg;
mod constant;
mod context;
mod debug;
mod dominators;
mod instruction;
mod layout;
mod metadata;
mod module;
mod types;

pub use attribute::*;
pub use body::*;
pub use builder::*;
pub use cfg::*;
pub use constant::*;
pub use context::*;
pub use debug::*;
pub use dominators::*;
pub use instruction::*;
pub use layout::*;
pub use metadata::*;
pub use module::*;
pub use types::*;
