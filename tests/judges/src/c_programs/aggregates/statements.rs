//! Statements: declarations, assignments, `memcpy`, `memmove` and `memset`, calls and control flow.

use std::rc::Rc;

use super::expressions::{VectorType, bits_of};
use super::places::{Access, Place, Storage};
use super::types::{Shape, Type};
use super::{Generator, NOISE_OFFSETS, Passing};

/// The deepest nesting of expressions, and of blocks.
const EXPRESSION_DEPTH: u32 = 2;
const BLOCK_DEPTH: u32 = 3;
/// A larger variable gets no initialiser of its own, which would be most of the program.
const MAX_INITIALISED_BYTES: u32 = 40;
const MAX_OBSERVED_SCALARS: usize = 12;

impl Generator<'_> {
    /// Emits `count` statements, and then adds the variables that they declared to the hash.
    pub(super) fn statements(&mut self, count: u32) {
        let outer = self.variables.len();
        for _ in 0..count {
            while self.statement().is_none() {}
        }
        for variable in self.variables.split_off(outer) {
            self.observe(&variable);
        }
    }

    /// Adds a variable to the hash. Reading all its bytes keeps it in memory, so most are read as scalars.
    pub(super) fn observe(&mut self, variable: &Place) {
        if !self.is_plain_leaf && self.rng.u8(..3) == 0 {
            if variable.is_aligned {
                self.line(format!("hash += misalignment(&{}, _Alignof({}));", variable.text, variable.ty.name));
            }
            return self.line(format!("hash = mix_bytes(hash, &{}, {});", variable.text, variable.ty.size));
        }
        let mut scalars = variable.scalars();
        self.rng.shuffle(&mut scalars);
        let terms = scalars.iter().take(MAX_OBSERVED_SCALARS).zip((1..).step_by(2));
        let terms: Vec<_> = terms.map(|(scalar, factor)| format!("{factor}u * {}", bits_of(scalar))).collect();
        self.line(format!("hash = mix(hash, {});", terms.join(" + ")));
    }

    /// Emits a random statement. Returns `None` if the kind that was drawn has nothing to work on.
    fn statement(&mut self) -> Option<()> {
        match self.rng.u8(..24) {
            3 | 16..19 if self.is_plain_leaf => self.copy_bytes()?,
            0..3 => {
                let ty = self.types.value_type(self.rng);
                self.declare(&ty);
            }
            3 => self.declare_pointer()?,
            4..7 => self.assign_integer()?,
            7 | 8 => self.assign_vector()?,
            9..12 => self.copy()?,
            12 | 13 => self.copy_bytes()?,
            14 => self.shift_bytes()?,
            15 => self.set_bytes()?,
            16..19 => self.call()?,
            19 => self.leave()?,
            _ if self.block_depth == BLOCK_DEPTH => return None,
            20 | 21 => self.branch(),
            22 => self.repeat(),
            _ => self.switch(),
        }
        Some(())
    }

    /// Declares a variable, and gives each of its bytes a value.
    pub(super) fn declare(&mut self, ty: &Rc<Type>) -> Place {
        let variable = self.new_object(ty);
        let declaration = format!("{} {}", ty.name, variable.text);
        let address = format!("&{}", variable.text);
        let source = self.place_of_type(Access::Read, 1, ty);
        let line = match (self.rng.u8(..6), source) {
            (0 | 1, Some(source)) => format!("{declaration} = {};", source.text),
            (0..4, _) if ty.size <= MAX_INITIALISED_BYTES => {
                format!("{declaration} = {};", ty.initialiser(&mut || self.integer(0)))
            }
            (4, _) => format!("{declaration}; __builtin_memset({address}, {}, {});", self.byte(), ty.size),
            _ => format!("{declaration}; {}", self.fill(&variable)),
        };
        self.line(line);
        self.variables.push(variable.clone());
        variable
    }

    /// A statement that gives an object bytes of noise.
    fn fill(&mut self, object: &Place) -> String {
        format!("__builtin_memcpy(&{}, noise + {}, {});", object.text, self.below(NOISE_OFFSETS, 1), object.ty.size)
    }

    fn byte(&mut self) -> String {
        match self.rng.u8(..3) {
            0 => "0".into(),
            1 => self.rng.u8(..).to_string(),
            _ => format!("(u8){}", self.integer(1)),
        }
    }

    /// A pointer to one of two places, which may lie in different address spaces.
    fn declare_pointer(&mut self) -> Option<()> {
        let ty = self.place(Access::Write, 0, &|_| true)?.ty;
        let first = self.pointee(&ty)?;
        let second = self.pointee(&ty)?;
        let name = self.new_name('p');
        let condition = self.condition(1);
        self.line(format!("{} *{name} = {condition} ? &{} : &{};", ty.name, first.text, second.text));
        self.variables.push(Place::whole(format!("(*{name})"), ty, Storage::Unknown));
        Some(())
    }

    fn assign_integer(&mut self) -> Option<()> {
        let target = self.place(Access::Write, EXPRESSION_DEPTH, &Type::is_integer)?;
        let operator = self.pick(&["=", "=", "^=", "+="]);
        let value = self.integer(EXPRESSION_DEPTH);
        // The cast makes the sum unsigned, whatever the target's type is.
        self.line(format!("{} {operator} (u64){value};", target.text));
        Some(())
    }

    fn assign_vector(&mut self) -> Option<()> {
        let target = self.place(Access::Write, 1, &|ty| matches!(ty.shape, Shape::Vector(..)))?;
        let Shape::Vector(element, length) = &target.ty.shape else { unreachable!("a vector was asked for") };
        let value = self.vector(VectorType { bits: 8 * element.size, length: *length }, EXPRESSION_DEPTH);
        self.assign(&target, &value);
        Some(())
    }

    /// Assigns through a temporary, since C leaves an assignment undefined whose sides overlap in part.
    fn assign(&mut self, target: &Place, value: &str) {
        self.line(format!("{{ {} copy = {value}; {} = copy; }}", target.ty.name, target.text));
    }

    fn copy(&mut self) -> Option<()> {
        let target = self.place(Access::Write, EXPRESSION_DEPTH, &|ty| !ty.is_array() && !ty.is_integer())?;
        let source = self.place_of_type(Access::Read, EXPRESSION_DEPTH, &target.ty)?;
        if target.may_overlap(&source) {
            self.assign(&target, &source.text);
        } else {
            self.line(format!("{} = {};", target.text, source.text));
        }
        Some(())
    }

    /// The greatest length of a copy within `size` bytes, and an expression for its length.
    fn length(&mut self, size: u32) -> (u32, String) {
        let max_length = match self.rng.u8(..3) {
            0 => size,
            1 => size.min(1 << self.rng.u32(..6)),
            _ => self.rng.u32(..=size),
        };
        (
            max_length,
            if self.rng.u8(..3) == 0 { self.computed_below(max_length + 1, 1) } else { max_length.to_string() },
        )
    }

    /// A pointer into the place, with room for `length` bytes.
    fn pointer_into(&mut self, place: &Place, length: u32) -> String {
        let slack = place.ty.size - length;
        match self.rng.u8(..3) {
            0 => format!("&{}", place.text),
            1 => format!("(u8 *)&{} + 4 * {}", place.text, self.below(slack / 4 + 1, 2)),
            _ => format!("(u8 *)&{} + {}", place.text, self.below(slack + 1, 2)),
        }
    }

    fn copy_bytes(&mut self) -> Option<()> {
        let target = self.region(Access::Write)?;
        let source = self.region(Access::Read)?;
        let function = if target.may_overlap(&source) || self.rng.u8(..3) == 0 { "memmove" } else { "memcpy" };
        let (max_length, length) = self.length(target.ty.size.min(source.ty.size));
        let [to, from] = [&target, &source].map(|place| self.pointer_into(place, max_length));
        self.write_bytes(&target, format!("__builtin_{function}({to}, {from}, {length});"));
        Some(())
    }

    /// Moves most of a place's bytes a short way, so that the two ranges overlap.
    fn shift_bytes(&mut self) -> Option<()> {
        let place = self.region(Access::Write)?;
        let length = place.ty.size - self.rng.u32(..=place.ty.size / 2);
        let [to, from] = [(); 2].map(|()| self.pointer_into(&place, length));
        let shorter_by = if self.rng.u8(..3) == 0 { self.computed_below(length.min(8), 1) } else { "0".into() };
        self.write_bytes(&place, format!("__builtin_memmove({to}, {from}, {length} - {shorter_by});"));
        Some(())
    }

    /// Emits a statement that writes `target`. Half the time the result is hashed at once, before other statements
    /// overwrite it.
    fn write_bytes(&mut self, target: &Place, statement: String) {
        self.line(statement);
        if self.rng.bool() {
            self.observe(target);
        }
    }

    fn set_bytes(&mut self) -> Option<()> {
        let target = self.region(Access::Write)?;
        let (max_length, length) = self.length(target.ty.size);
        let to = self.pointer_into(&target, max_length);
        let byte = self.byte();
        self.write_bytes(&target, format!("__builtin_memset({to}, {byte}, {length});"));
        Some(())
    }

    /// Emits a call. The result goes to a new variable, so nothing depends on the order in which C evaluates the
    /// statement.
    fn call(&mut self) -> Option<()> {
        self.calls_left = self.calls_left.checked_sub(1)?;
        let callee = self.rng.choice(&self.functions)?.clone();
        let mut arguments = String::new();
        for (ty, passing) in &callee.parameters {
            let (found, prefix) = match passing {
                Passing::Value => (self.place_of_type(Access::Read, 1, ty), ""),
                Passing::Pointer => (self.pointee(ty), "&"),
            };
            let place = found.unwrap_or_else(|| self.declare(ty));
            arguments += &format!(", {prefix}{}", place.text);
        }
        let result = self.new_object(&callee.result);
        self.line(format!("{} {} = {}(id, uniform, &hash{arguments});", result.ty.name, result.text, callee.name));
        self.variables.push(result);
        Some(())
    }

    /// Leaves a loop, an iteration or the function early.
    fn leave(&mut self) -> Option<()> {
        let jump = match self.result_type.clone() {
            Some(ty) if self.counters.is_empty() || self.rng.bool() => self.return_statement(&ty),
            _ if self.counters.is_empty() => return None,
            _ => self.pick(&["break;", "continue;"]).to_owned(),
        };
        let [first, second] = [(); 2].map(|()| self.condition(1));
        self.line(format!("if ({first} && {second}) {{ {jump} }}"));
        Some(())
    }

    pub(super) fn return_statement(&mut self, ty: &Type) -> String {
        let result = self.place_of_type(Access::Read, 1, ty).expect("a function declares a variable of its type");
        format!("*outer_hash = mix(*outer_hash, hash); return {};", result.text)
    }

    fn block(&mut self, opening: String, closing: &str) {
        self.line(format!("{opening} {{"));
        self.block_depth += 1;
        let count = self.rng.u32(1..4);
        self.statements(count);
        self.block_depth -= 1;
        self.line(format!("}}{closing}"));
    }

    fn branch(&mut self) {
        let condition = self.condition(1);
        self.block(format!("if {condition}"), "");
        if self.rng.bool() {
            self.block("else".into(), "");
        }
    }

    fn repeat(&mut self) {
        let counter = self.new_name('n');
        let extra = self.below(4, 2);
        let opening = format!("for (u32 {counter} = 0; {counter} <= {extra}; {counter}++)");
        self.counters.push(counter);
        self.block(opening, "");
        self.counters.pop();
    }

    fn switch(&mut self) {
        let value = self.integer(1);
        self.line(format!("switch (({value} + id) % 4) {{"));
        for label in ["case 0:", "case 2:", "default:"] {
            let closing = self.pick(&[" break;", " break;", ""]);
            self.block(label.into(), closing);
        }
        self.line("}".into());
    }
}
