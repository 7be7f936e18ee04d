//! The directives that make more text to read: macros, repetitions and includes.
//!
//! As in LLVM, an expansion is textual. The whole body is substituted first, and is then read like a file.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use wavesmith_isa::parse::{Cursor, Expression};

use super::arguments::{ArgumentList, Substitution};
use super::buffers::{BodyPlace, Origin};
use super::definitions::{Macro, MacroEntry, Parameter, ParameterKind};
use super::{Assembler, Result};

/// The directives that open and close a kind of body, which may nest.
struct Brackets {
    openers: &'static [&'static str],
    closers: &'static [&'static str],
}

const MACRO: Brackets = Brackets { openers: &[".macro"], closers: &[".endm", ".endmacro"] };
const REPETITION: Brackets = Brackets { openers: &[".rept", ".rep", ".irp", ".irpc"], closers: &[".endr"] };

/// Reads the lines after the current one, up to the directive that closes the body that `start` opens.
fn read_body<'a>(cursor: &mut Cursor<'a>, brackets: &Brackets, start: &Cursor) -> Result<(&'a str, BodyPlace)> {
    cursor.end_statement()?;
    let text = cursor.rest().strip_prefix('\n').unwrap_or_default();
    let offset = cursor.offset() + 1;
    let mut depth = 0;
    while cursor.next_statement() {
        let word = cursor.peek_word();
        let is_among = |names: &[&str]| names.iter().any(|name| word.eq_ignore_ascii_case(name));
        if is_among(brackets.closers) && depth == 0 {
            let body = text[..cursor.offset() - offset].trim_end_matches([' ', '\t']);
            cursor.word();
            return Ok((body, BodyPlace { offset, lines: body.matches('\n').count() }));
        }
        depth += i64::from(is_among(brackets.openers)) - i64::from(is_among(brackets.closers));
        cursor.take_statement();
    }
    start.error(format!("this {} has no {}", start.peek_word(), brackets.closers[0]))
}

impl Assembler {
    /// Reads the rest of a statement that starts at `start`, if `name` is one of this file's directives.
    pub(super) fn expansion_directive(&mut self, name: &str, cursor: &mut Cursor, start: &Cursor) -> Result<bool> {
        match name {
            ".macro" => self.define_macro(cursor, start)?,
            ".purgem" => {
                let name = cursor.name()?;
                if self.find_macro(&name).is_none() {
                    return start.error(format!("there is no macro '{name}'"));
                }
                self.defined.macros.insert(name.into(), None);
            }
            ".exitm" => match self.buffers.leave_expansion() {
                Some(conditionals) => self.conditionals.truncate(conditionals),
                None => return start.error("this .exitm is outside any macro"),
            },
            ".altmacro" | ".noaltmacro" => self.defined.is_alternate = name == ".altmacro",
            ".rept" | ".rep" => self.repeat(name, cursor, start)?,
            ".irp" | ".irpc" => self.iterate(name, cursor, start)?,
            ".endm" | ".endmacro" | ".endr" => return start.error(format!("this {name} closes nothing")),
            ".include" => {
                let (file, bytes) = self.read_named_file(cursor)?;
                let text = str::from_utf8(&bytes).or_else(|cause| {
                    let line = bytes[..cause.valid_up_to()].split(|&byte| byte == b'\n').count();
                    start.error(format!("line {line} of {file} is not UTF-8 text"))
                })?;
                self.buffers.enter(text, Origin::File(file), self.conditionals.len(), start, cursor)?;
            }
            ".end" => {
                self.buffers.leave_all();
                self.conditionals.clear();
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Reads a file's name in quotes, and then the file.
    pub(super) fn read_named_file(&mut self, cursor: &mut Cursor) -> Result<(String, Vec<u8>)> {
        let (start, name) = (*cursor, cursor.string()?);
        let Some(read_file) = &self.inherited.read_file else { return start.error("no file can be included here") };
        read_file(&String::from_utf8_lossy(&name), self.buffers.current_file()).or_else(|message| start.error(message))
    }

    pub(super) fn find_macro(&self, name: &str) -> Option<&MacroEntry> {
        self.defined.macros.get(name).or_else(|| self.inherited.macros.get(name))?.as_ref()
    }

    /// Takes the rest of the statement, and hands it to `read` as a list of arguments.
    fn with_arguments<T>(
        &mut self,
        cursor: &mut Cursor,
        read: impl FnOnce(&mut Self, &mut ArgumentList) -> Result<T>,
    ) -> Result<T> {
        let (offset, line) = (cursor.offset(), cursor.take_statement());
        let is_alternate = self.defined.is_alternate;
        read(self, &mut ArgumentList::new(Cursor::within(&line, offset, 0), is_alternate))
    }

    fn define_macro(&mut self, cursor: &mut Cursor, start: &Cursor) -> Result<()> {
        let name: Arc<str> = cursor.name()?.into();
        if self.find_macro(&name).is_some() {
            return start.error(format!("the macro '{name}' is already defined"));
        }
        cursor.eat(",");
        let (parameters, indices) = self.with_arguments(cursor, Self::read_parameters)?;
        let (body, place) = read_body(cursor, &MACRO, start)?;
        let definition = Arc::new(Macro { name: name.clone(), parameters, indices, body: body.to_owned() });
        self.defined.macros.insert(name, Some(MacroEntry { definition, place: Some(place), expansion_count: 0 }));
        Ok(())
    }

    /// Reads parameters of the form `name[:req|:vararg][=default]`.
    fn read_parameters(&mut self, list: &mut ArgumentList) -> Result<(Vec<Parameter>, FxHashMap<String, usize>)> {
        let mut parameters: Vec<Parameter> = Vec::new();
        let mut indices = FxHashMap::default();
        while !list.cursor.is_at_end_of_line() {
            let (start, name) = (list.cursor, list.cursor.name()?.into_owned());
            if parameters.last().is_some_and(|last| last.kind == ParameterKind::Variadic) {
                return start.error("no parameter may follow a vararg one");
            }
            if indices.insert(name.clone(), parameters.len()).is_some() {
                return start.error(format!("two parameters are named '{name}'"));
            }
            let kind = match list.cursor.eat(":").then(|| list.cursor.word()) {
                None => ParameterKind::Optional,
                Some("req") => ParameterKind::Required,
                Some("vararg") => ParameterKind::Variadic,
                Some(_) => return start.error("expected req or vararg after this parameter's colon"),
            };
            let default = if list.cursor.eat("=") { list.argument(&mut self.symbols)? } else { String::new() };
            parameters.push(Parameter { name, kind, default });
            list.cursor.eat(",");
        }
        Ok((parameters, indices))
    }

    /// Reads the arguments of a macro, by position and then by name, and returns one for each parameter.
    fn read_arguments(&mut self, list: &mut ArgumentList, definition: &Macro, start: &Cursor) -> Result<Vec<String>> {
        let Macro { name, parameters, indices, .. } = definition;
        let mut arguments = vec![String::new(); parameters.len()];
        let mut positions = 0..parameters.len();
        let mut has_keywords = false;
        while !list.cursor.is_at_end_of_line() {
            let at = list.cursor;
            let index = match list.keyword() {
                Some(keyword) => {
                    has_keywords = true;
                    let unknown = || at.error(format!("the macro '{name}' has no parameter '{keyword}'"));
                    indices.get(keyword).map_or_else(unknown, |&index| Ok(index))?
                }
                None if has_keywords => return at.error("an argument without a name may not follow one with a name"),
                None => positions.next().map_or_else(|| at.error(format!("too many arguments for '{name}'")), Ok)?,
            };
            arguments[index] = match parameters[index].kind {
                ParameterKind::Variadic => list.cursor.take_statement().into_owned(),
                _ => list.argument(&mut self.symbols)?,
            };
            list.cursor.eat(",");
        }
        for (argument, parameter) in arguments.iter_mut().zip(parameters).filter(|(argument, _)| argument.is_empty()) {
            if parameter.kind == ParameterKind::Required {
                return start.error(format!("the macro '{name}' needs an argument for '{}'", parameter.name));
            }
            self.buffers.spend(parameter.default.len() + 1, start)?;
            argument.clone_from(&parameter.default);
        }
        Ok(arguments)
    }

    /// Expands a macro, whose arguments come next.
    pub(super) fn call_macro(&mut self, entry: MacroEntry, cursor: &mut Cursor, start: &Cursor) -> Result<()> {
        let definition = &entry.definition;
        let arguments = self.with_arguments(cursor, |this, list| this.read_arguments(list, definition, start))?;
        let substitution = Substitution {
            argument: &|name| Some(&arguments[*definition.indices.get(name)?]),
            total_count: Some(self.defined.expansion_count),
            own_count: entry.expansion_count,
            is_alternate: self.defined.is_alternate,
        };
        let mut text = String::new();
        self.substitute(&substitution, &definition.body, &mut text, start)?;
        let name = definition.name.clone();
        let origin = Origin::Expansion { name: name.clone(), body: entry.place };
        self.defined.expansion_count += 1;
        self.defined.macros.insert(name, Some(MacroEntry { expansion_count: entry.expansion_count + 1, ..entry }));
        self.buffers.enter(&text, origin, self.conditionals.len(), start, cursor)
    }

    fn substitute(&mut self, substitution: &Substitution, body: &str, out: &mut String, start: &Cursor) -> Result<()> {
        let before = out.len();
        substitution.append(body, out, |length| self.buffers.check_room(length, start))?;
        // A body that shrinks still took its time to read.
        self.buffers.spend(body.len().saturating_sub(out.len() - before), start)
    }

    fn repeat(&mut self, name: &str, cursor: &mut Cursor, start: &Cursor) -> Result<()> {
        let Ok(count) = usize::try_from(Expression::constant(cursor, &mut self.symbols)?) else {
            return start.error("the count is negative");
        };
        self.expand_repetition(name, None, std::iter::repeat_n("", count), cursor, start)
    }

    /// Reads `.irp`, which repeats its body for each of its arguments, or `.irpc`, which does for each letter of one.
    fn iterate(&mut self, name: &str, cursor: &mut Cursor, start: &Cursor) -> Result<()> {
        let parameter = cursor.name()?;
        cursor.eat(",");
        let mut values = self.with_arguments(cursor, |this, list| {
            let mut values = Vec::new();
            while !list.cursor.is_at_end_of_line() {
                values.push(list.argument(&mut this.symbols)?);
                list.cursor.eat(",");
            }
            Ok(values)
        })?;
        if name == ".irpc" {
            let [letters] = &values[..] else { return start.error("expected a parameter and one run of letters") };
            values = letters.chars().map(String::from).collect();
        }
        self.expand_repetition(name, Some(&parameter), values.iter().map(String::as_str), cursor, start)
    }

    /// Reads a body up to its `.endr`, and expands it once for each value of the parameter.
    fn expand_repetition<'v>(
        &mut self,
        name: &str,
        parameter: Option<&str>,
        values: impl ExactSizeIterator<Item = &'v str>,
        cursor: &mut Cursor,
        start: &Cursor,
    ) -> Result<()> {
        let (body, place) = read_body(cursor, &REPETITION, start)?;
        self.buffers.check_room(body.len().saturating_mul(values.len()), start)?;
        let mut text = String::new();
        for (own_count, value) in (0..).zip(values).take_while(|_| !body.is_empty()) {
            let substitution = Substitution {
                argument: &|name| (Some(name) == parameter).then_some(value),
                total_count: parameter.map(|_| self.defined.expansion_count),
                own_count,
                is_alternate: self.defined.is_alternate,
            };
            self.substitute(&substitution, body, &mut text, start)?;
        }
        let origin = Origin::Expansion { name: name.into(), body: Some(place) };
        self.buffers.enter(&text, origin, self.conditionals.len(), start, cursor)
    }
}
