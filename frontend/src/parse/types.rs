//! Types and type definitions.

use rustc_hash::FxHashMap;

use super::Parser;
use super::lexer::TokenKind;
use super::outline::Outline;
use crate::ir::{Context, FloatKind, FunctionType, StructBody, Type, TypeData};
use crate::limits::{MAX_DEPTH, MAX_INT_BITS, MAX_VECTOR_LENGTH};
use crate::{Diagnostic, Result, type_name};

/// Reads every `%name = type ...` and returns the named structs in order.
pub(super) fn define_named_types(outline: &mut Outline<'_>, context: &Context) -> Result<Vec<Type>> {
    let definitions = std::mem::take(&mut outline.type_definitions);
    for &(name, _) in &definitions {
        let ty = context.named_struct_type(context.symbol(&outline.decode(name)));
        if outline.types.insert(outline.name(name), ty).is_some() {
            return Err(Diagnostic::new(name.position(), format!("redefinition of type '%{}'", name.text)));
        }
    }
    let mut structs = Vec::new();
    for &(name, offset) in &definitions {
        let named = outline.types[&outline.name(name)];
        let Some(definition) = Parser::new(outline, context, offset).type_definition()? else {
            structs.push(named);
            continue;
        };
        match (context.type_data(named), context.struct_body(definition)) {
            (TypeData::Struct(structure), Some(body)) => {
                structure.body.get_or_init(|| StructBody::clone(body));
                structs.push(named);
            }
            _ => {
                outline.types.insert(outline.name(name), definition);
            }
        }
    }
    let mut heights = FxHashMap::default();
    for &(name, _) in &definitions {
        if height(context, outline.types[&outline.name(name)], 0, &mut heights).is_none() {
            let what = format!("a type that contains itself or nests deeper than {MAX_DEPTH} levels");
            return Err(Diagnostic::unsupported(name.position(), what));
        }
    }
    Ok(structs)
}

/// How many levels `ty` nests, or `None` if that passes the limit from `depth` on. A struct behind a pointer does not
/// count.
fn height(context: &Context, ty: Type, depth: u32, known: &mut FxHashMap<Type, u32>) -> Option<u32> {
    if let Some(&height) = known.get(&ty) {
        return (depth + height <= MAX_DEPTH).then_some(height);
    }
    if depth >= MAX_DEPTH {
        return None;
    }
    let members = match context.type_data(ty) {
        TypeData::Array { element, .. } => std::slice::from_ref(element),
        TypeData::Pointer { pointee: Some(pointee), .. } if context.address_space(*pointee).is_some() => {
            std::slice::from_ref(pointee)
        }
        _ => context.fields(ty),
    };
    let mut result = 0;
    for &member in members {
        result = result.max(1 + height(context, member, depth + 1, known)?);
    }
    known.insert(ty, result);
    Some(result)
}

pub(super) fn has_typed_pointers(context: &Context) -> bool {
    context.all_types().any(|ty| matches!(context.type_data(ty), TypeData::Pointer { pointee: Some(_), .. }))
}

impl Parser<'_> {
    /// Parses what follows the `=` of a type definition. Returns `None` for `opaque`.
    pub(super) fn type_definition(&mut self) -> Result<Option<Type>> {
        self.expect_word("type")?;
        if self.eat_word("opaque") { Ok(None) } else { self.ty().map(Some) }
    }

    /// Parses any type but `void`.
    #[inline]
    pub(super) fn ty(&mut self) -> Result<Type> {
        let position = self.token.position();
        match self.any_type()? {
            Type::VOID => Err(Diagnostic::new(position, "void is only allowed as a function's result")),
            ty => Ok(ty),
        }
    }

    pub(super) fn any_type(&mut self) -> Result<Type> {
        let ty = match self.token.kind {
            TokenKind::Word => self.keyword_type()?,
            _ => self.nested(Self::compound_type)?,
        };
        if self.at(b'*') || self.at(b'(') || self.word() == "addrspace" { self.type_suffixes(ty) } else { Ok(ty) }
    }

    /// Parses the `*` of typed pointers and the parameter lists of function types that follow `ty`.
    fn type_suffixes(&mut self, mut ty: Type) -> Result<Type> {
        let depth = self.depth;
        while self.at(b'*') || self.at(b'(') || self.word() == "addrspace" {
            self.descend()?;
            ty = if self.eat(b'(') {
                let mut variadic = false;
                let parameters = self.list(b')', |parser| {
                    variadic = parser.eat_word("...");
                    if variadic { Ok(None) } else { parser.ty().map(Some) }
                })?;
                self.context.intern_function_type(FunctionType {
                    result: ty,
                    parameters: parameters.into_iter().flatten().collect::<Vec<_>>().into(),
                    variadic,
                })
            } else {
                let address_space = self.address_space()?.unwrap_or(0);
                self.expect(b'*')?;
                self.context.intern_type(TypeData::Pointer { address_space, pointee: Some(ty) })
            };
        }
        self.depth = depth;
        Ok(ty)
    }

    pub(super) fn address_space(&mut self) -> Result<Option<u32>> {
        if !self.eat_word("addrspace") {
            return Ok(None);
        }
        let layout = self.context.data_layout();
        self.parenthesized(|parser| {
            let space = match (parser.token.kind, parser.token.text) {
                (TokenKind::String, "A") => layout.alloca_address_space,
                (TokenKind::String, "G") => layout.global_address_space,
                (TokenKind::String, "P") => layout.program_address_space,
                _ => return parser.unsigned().map(Some),
            };
            parser.advance();
            Ok(Some(space))
        })
    }

    fn keyword_type(&mut self) -> Result<Type> {
        let ty = match self.token.text {
            "i32" => Type::I32,
            "i64" => Type::I64,
            "float" => Type::FLOAT,
            "void" => Type::VOID,
            "label" => Type::LABEL,
            "metadata" => Type::METADATA,
            "token" => Type::TOKEN,
            "ptr" => {
                self.advance();
                return self.address_space().map(|space| self.context.pointer_type(space.unwrap_or(0)));
            }
            "target" => return self.nested(Self::target_type),
            word => match (word.strip_prefix('i').map(str::parse::<u64>), FloatKind::from_keyword(word)) {
                (Some(Ok(0)), _) => return self.error("an integer type needs at least one bit"),
                (Some(Ok(bits)), _) if bits <= MAX_INT_BITS.into() => self.context.int_type(bits as u32),
                (Some(Ok(_)), _) => return self.unsupported(format_args!("an integer wider than {MAX_INT_BITS} bits")),
                (_, Some(kind)) => self.context.intern_type(TypeData::Float(kind)),
                _ => return self.expected("a type"),
            },
        };
        self.advance();
        Ok(ty)
    }

    fn target_type(&mut self) -> Result<Type> {
        self.advance();
        self.parenthesized(|parser| {
            let name = parser.string_symbol()?;
            let mut types = Vec::new();
            let mut integers = Vec::new();
            while parser.eat(b',') {
                match parser.token.kind {
                    TokenKind::Number => integers.push(parser.unsigned()?),
                    _ => types.push(parser.any_type()?),
                }
            }
            Ok(parser.context.intern_type(TypeData::Target { name, types: types.into(), integers: integers.into() }))
        })
    }

    fn compound_type(&mut self) -> Result<Type> {
        if self.token.kind == TokenKind::Local {
            let Some(&ty) = self.outline.types.get(&self.outline.name(self.token)) else {
                return self.error(format!("use of undefined type '%{}'", self.token.text));
            };
            self.advance();
            Ok(ty)
        } else if self.eat(b'{') {
            self.list(b'}', Self::member_type).map(|fields| self.context.struct_type(&fields))
        } else if self.eat(b'[') {
            let length = self.unsigned()?;
            self.expect_word("x")?;
            let element = self.member_type()?;
            self.expect(b']').map(|()| self.context.array_type(element, length))
        } else if self.eat(b'<') {
            let ty = if self.eat(b'{') {
                self.list(b'}', Self::member_type).map(|fields| {
                    self.context.literal_struct_type(StructBody { fields: fields.into(), packed: true })
                })?
            } else {
                self.vector_type()?
            };
            self.expect(b'>').map(|()| ty)
        } else {
            self.expected("a type")
        }
    }

    fn member_type(&mut self) -> Result<Type> {
        let position = self.token.position();
        let ty = self.ty()?;
        match self.context.type_data(ty) {
            TypeData::Label | TypeData::Metadata | TypeData::Token | TypeData::Function(_) => {
                Err(Diagnostic::new(position, format!("'{}' cannot be a member", type_name(self.context, ty))))
            }
            _ => Ok(ty),
        }
    }

    fn vector_type(&mut self) -> Result<Type> {
        let scalable = self.eat_word("vscale");
        if scalable {
            self.expect_word("x")?;
        }
        let position = self.token.position();
        let length = self.unsigned()?;
        if length == 0 || length > MAX_VECTOR_LENGTH {
            return Err(Diagnostic::unsupported(position, format_args!("a vector of {length} elements")));
        }
        self.expect_word("x")?;
        let position = self.token.position();
        let element = self.ty()?;
        match self.context.type_data(element) {
            TypeData::Int(_) | TypeData::Float(_) | TypeData::Pointer { .. } if scalable => {
                Ok(self.context.intern_type(TypeData::ScalableVector { element, length }))
            }
            TypeData::Int(_) | TypeData::Float(_) | TypeData::Pointer { .. } => {
                Ok(self.context.vector_type(element, length))
            }
            _ => Err(Diagnostic::new(position, "a vector's element must be an integer, a float or a pointer")),
        }
    }
}
