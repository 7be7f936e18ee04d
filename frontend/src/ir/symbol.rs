//! Interned strings, and the ones that passes name by a constant.

/// An interned string.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Symbol(pub(super) u32);

/// Declares a constant for each text, whose number is its index in `KNOWN_SYMBOLS`. The constants are valid in every
/// `Context`, because each one interns that list first and in order.
macro_rules! known_symbols {
    ($($name:ident = $text:literal),* $(,)?) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum KnownSymbol { $($name),* }
        impl Symbol { $(pub const $name: Symbol = Symbol(KnownSymbol::$name as u32);)* }
        pub(super) const KNOWN_SYMBOLS: &[&str] = &[$($text),*];
    };
}

known_symbols! {
    EMPTY = "",
    DBG = "dbg",
    RANGE = "range",
    FPMATH = "fpmath",
    INVARIANT_LOAD = "invariant.load",
    NONTEMPORAL = "nontemporal",
    NO_CLOBBER = "amdgpu.noclobber",
    ALIGN = "align",
    BYREF = "byref",
    BYVAL = "byval",
    SRET = "sret",
    INREG = "inreg",
    SIGNEXT = "signext",
    ZEROEXT = "zeroext",
    NOALIAS = "noalias",
    READONLY = "readonly",
    READNONE = "readnone",
    MEMORY = "memory",
    CONVERGENT = "convergent",
    TBAA = "tbaa",
    ALIAS_SCOPE = "alias.scope",
}
