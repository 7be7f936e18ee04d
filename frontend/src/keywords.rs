//! A macro for the enums that LLVM's text spells with keywords.

/// Defines an enum with one keyword for each variant, and the conversions between the two.
macro_rules! keywords {
    ($(#[$meta:meta])* $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $keyword:literal),* $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum $name { $($(#[$variant_meta])* $variant),* }

        impl $name {
            /// Every variant, in the order of declaration.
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
