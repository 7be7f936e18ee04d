//! The indices of a function's blocks, which a `blockaddress` needs before the function's body has been parsed.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::Name;
use super::lexer::{Lexer, Token, TokenKind};

/// The labels of one function. Few modules need them, so they are found at the first query.
pub(super) struct Labels {
    /// The offset after the function's name in its definition.
    start: usize,
    indices: OnceLock<FxHashMap<Name<'static>, u64>>,
}

impl Labels {
    pub(super) fn new(start: usize) -> Labels {
        Labels { start, indices: OnceLock::new() }
    }

    /// The index of the block with this label. The entry counts as having none.
    pub(super) fn index<'a>(
        &self,
        text: &'a str,
        label: Token<'a>,
        name: impl Fn(Token<'a>) -> Name<'a>,
    ) -> Option<u64> {
        let indices: &FxHashMap<Name<'a>, u64> = self.indices.get_or_init(|| {
            let owned = |token| match name(token) {
                Name::Number(number) => Name::Number(number),
                Name::Text(text) => Name::Text(text.into_owned().into()),
            };
            after_entry(Lexer { text, offset: self.start }).into_iter().map(owned).zip(1..).collect()
        });
        indices.get(&name(label)).copied()
    }
}

/// The labels up to the next definition, but for the one that opens the body.
fn after_entry(mut lexer: Lexer<'_>) -> Vec<Token<'_>> {
    let mut labels = Vec::new();
    // The fields of metadata look like labels, but stand in parentheses.
    let mut parentheses = 0;
    let mut previous = TokenKind::End;
    loop {
        let token = lexer.next();
        match token.kind {
            TokenKind::End => return labels,
            TokenKind::Word if token.text == "define" => return labels,
            TokenKind::Punctuation(b'(') => parentheses += 1,
            TokenKind::Punctuation(b')') => parentheses -= 1,
            TokenKind::Label if parentheses == 0 && previous != TokenKind::Punctuation(b'{') => labels.push(token),
            _ => {}
        }
        previous = token.kind;
    }
}
