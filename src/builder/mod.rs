//! Builds a kernel's IR from Rust, with types that the Rust compiler checks.
//!
//! ```
//! use wavesmith::builder::{Axis, KernelBuilder};
//!
//! let kernel = KernelBuilder::new("saxpy");
//! let (a, x, y) = (kernel.parameter::<f32>("a"), kernel.buffer::<f32>("x"), kernel.buffer::<f32>("y"));
//! let index = kernel.global_id(Axis::X);
//! y.store(index, a * x.load(index) + y.load(index));
//! let code = wavesmith::Compiler::new("gfx900")?.compile(&[kernel.finish()])?;
//! assert!(code.bytes.starts_with(b"\x7fELF"));
//! # Ok::<(), wavesmith::Error>(())
//! ```
//!
//! Operations mean what they do in LLVM IR: integers wrap, and a division by zero or a shift past the width has no
//! defined result. A value made inside a branch or a loop and used after it is an error when the kernel is compiled;
//! carry it out in a [`Variable`].

mod memory;
mod value;

use std::cell::RefCell;
use std::fmt::Arguments;

use crate::Source;
pub use memory::{Array, Variable};
pub use value::{Bits, Float, Integer, Number, Operand, Scalar, Value};

/// The offset of the work-group's three 16-bit sizes in the dispatch packet.
const GROUP_SIZES_OFFSET: u32 = 4;
/// The offset of the launch's three 64-bit global offsets in the hidden arguments of code object version 4.
const GLOBAL_OFFSETS_V4: u32 = 0;
/// The offset of the global offsets from code object version 5 on.
const GLOBAL_OFFSETS_V5: u32 = 40;
/// The value of [`ABI_VERSION`] for code object version 5.
const ABI_V5: u32 = 500;
/// The global that holds the code object version. The compiler defines it, since the version may depend on what the
/// kernel is linked with.
const ABI_VERSION: &str = "@__oclc_ABI_version";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    X,
    Y,
    Z,
}

/// The parts of the kernel's IR text that have been built so far.
#[derive(Default)]
struct Text {
    globals: String,
    parameters: Vec<String>,
    /// The start of the entry block, which holds the `alloca`s and the copies of the parameters.
    entry: String,
    body: String,
    /// How many names of the form `$.N` have been given out.
    name_count: u32,
}

/// One kernel. Statements go into it in the order in which they are made.
pub struct KernelBuilder {
    name: String,
    text: RefCell<Text>,
}

/// Quotes and escapes `name`, so that any text can be a name in IR.
fn quoted(name: &str) -> String {
    let escape = |byte: u8| {
        if byte.is_ascii_alphanumeric() || byte == b'_' {
            char::from(byte).to_string()
        } else {
            format!("\\{byte:02X}")
        }
    };
    format!("\"{}\"", name.bytes().map(escape).collect::<String>())
}

impl KernelBuilder {
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), text: RefCell::default() }
    }

    /// The kernel's IR, ready to compile.
    pub fn finish(&self) -> Source {
        let Text { globals, parameters, entry, body, .. } = &*self.text.borrow();
        let name = quoted(&self.name);
        let parameters = parameters.join(", ");
        Source::new(
            &self.name,
            format!(
                "{ABI_VERSION} = external addrspace(4) constant i32\n{globals}define amdgpu_kernel void @{name}({parameters}) {{\n{entry}{body}  ret void\n}}\n"
            ),
        )
    }

    fn new_name(&self) -> u32 {
        let name_count = &mut self.text.borrow_mut().name_count;
        *name_count += 1;
        *name_count
    }

    fn statement(&self, text: Arguments) {
        self.text.borrow_mut().body += &format!("  {text}\n");
    }

    /// Emits an instruction that has a result, and returns the number in the result's name.
    fn define(&self, text: Arguments) -> u32 {
        let name = self.new_name();
        self.statement(format_args!("%$.{name} = {text}"));
        name
    }

    fn compute<T: Scalar>(&self, text: Arguments) -> Value<'_, T> {
        Value::named(self, self.define(text))
    }

    /// Adds a parameter, and returns the number of its copy. The copy lets it be named like any other value.
    fn add_parameter(&self, name: &str, ty: &str) -> u32 {
        let number = self.new_name();
        let name = quoted(name);
        let mut text = self.text.borrow_mut();
        text.parameters.push(format!("{ty} %{name}"));
        text.entry += &format!("  %$.{number} = bitcast {ty} %{name} to {ty}\n");
        number
    }

    /// The kernel's next parameter, passed by value. Names that start with `$.` are the builder's own.
    pub fn parameter<T: Number>(&self, name: &str) -> Value<'_, T> {
        Value::named(self, self.add_parameter(name, T::TYPE))
    }

    pub fn constant<T: Scalar>(&self, value: T) -> Value<'_, T> {
        Value::constant(self, value)
    }

    fn id(&self, kind: &str, axis: Axis) -> Value<'_, u32> {
        self.compute(format_args!("call i32 @llvm.amdgcn.{kind}.id.{}()", ["x", "y", "z"][axis as usize]))
    }

    /// Loads a field of the dispatch packet or of the hidden arguments. `base` names the intrinsic that points there.
    fn load_field<'k, T: Number>(&'k self, base: &str, offset: impl Operand<'k, u32>) -> Value<'k, T> {
        let start = self.define(format_args!("call ptr addrspace(4) @llvm.amdgcn.{base}.ptr()"));
        let offset = offset.in_kernel(self).text_in(self);
        let address = self.define(format_args!("getelementptr inbounds i8, ptr addrspace(4) %$.{start}, i32 {offset}"));
        self.compute(format_args!("load {}, ptr addrspace(4) %$.{address}", T::TYPE))
    }

    /// The work-item's index in its work-group.
    pub fn local_id(&self, axis: Axis) -> Value<'_, u32> {
        self.id("workitem", axis)
    }

    pub fn group_id(&self, axis: Axis) -> Value<'_, u32> {
        self.id("workgroup", axis)
    }

    /// The size of a whole work-group.
    pub fn group_size(&self, axis: Axis) -> Value<'_, u32> {
        self.load_field::<u16>("dispatch", GROUP_SIZES_OFFSET + 2 * axis as u32).cast()
    }

    /// The work-item's index in the grid, plus the low 32 bits of the launch's global offset.
    pub fn global_id(&self, axis: Axis) -> Value<'_, u32> {
        let version = self.compute::<u32>(format_args!("load i32, ptr addrspace(4) {ABI_VERSION}"));
        let [in_v4, in_v5] = [GLOBAL_OFFSETS_V4, GLOBAL_OFFSETS_V5].map(|start| start + 8 * axis as u32);
        let offset = self.load_field::<u32>("implicitarg", version.lt(ABI_V5).select(in_v4, in_v5));
        self.group_id(axis) * self.group_size(axis) + self.local_id(axis) + offset
    }

    /// Waits for the whole work-group. The stores that its work-items made before are visible afterwards.
    pub fn barrier(&self) {
        self.statement(format_args!("fence syncscope(\"workgroup\") release"));
        self.statement(format_args!("call void @llvm.amdgcn.s.barrier()"));
        self.statement(format_args!("fence syncscope(\"workgroup\") acquire"));
    }

    /// Ends the current block with a branch to `target`, and starts the block `next`.
    fn jump_and_start(&self, target: u32, next: u32) {
        self.statement(format_args!("br label %$.{target}\n$.{next}:"));
    }

    /// Ends the current block with a conditional branch, and starts the block for a true condition.
    fn branch(&self, condition: Value<'_, bool>, otherwise: u32) {
        let condition = condition.text_in(self);
        let then = self.new_name();
        self.statement(format_args!("br i1 {condition}, label %$.{then}, label %$.{otherwise}\n$.{then}:"));
    }

    pub fn if_then(&self, condition: Value<'_, bool>, then: impl FnOnce()) {
        self.if_else(condition, then, || ());
    }

    pub fn if_else(&self, condition: Value<'_, bool>, then: impl FnOnce(), otherwise: impl FnOnce()) {
        let (other, join) = (self.new_name(), self.new_name());
        self.branch(condition, other);
        then();
        self.jump_and_start(join, other);
        otherwise();
        self.jump_and_start(join, join);
    }

    /// Builds a loop. Each closure is called once, to emit its part of the loop.
    pub fn while_loop<'k>(&'k self, condition: impl FnOnce() -> Value<'k, bool>, body: impl FnOnce()) {
        let (header, exit) = (self.new_name(), self.new_name());
        self.jump_and_start(header, header);
        self.branch(condition(), exit);
        body();
        self.jump_and_start(header, exit);
    }

    /// Builds a loop whose counter runs over `0..end`.
    pub fn for_each<'k>(&'k self, end: impl Operand<'k, u32>, body: impl FnOnce(Value<'k, u32>)) {
        let end = end.in_kernel(self);
        let counter = self.variable(0_u32);
        self.while_loop(
            || counter.get().lt(end),
            || {
                body(counter.get());
                counter.set(counter.get() + 1);
            },
        );
    }
}
