//! Generates C programs that use what csmith leaves out: `memcpy`, `memmove` and `memset`, vectors, unions that are
//! read through another member, and objects in LDS. Many work-items run each program, so values and branches diverge.
//!
//! A program has no undefined behaviour and always ends. Its result is a hash of its variables as they leave scope.

mod expressions;
mod places;
mod statements;
mod types;

use std::rc::Rc;

use fastrand::Rng;

use places::{Place, Storage};
use types::{Type, Types};

/// The work-items that run a program. They are more than a wave of 32, and do not fill the last wave of either size.
pub const WORK_ITEMS: u32 = 35;
/// The size of the largest object.
pub const MAX_OBJECT_BYTES: u32 = 192;
/// How many offsets into the table of random bytes an object can be filled from.
const NOISE_OFFSETS: u32 = 64;

const PRELUDE: &str = "#include \"harness.h\"
static u32 bits_of_f32(f32 value) { return (union { f32 value; u32 bits; }){value}.bits; }
static u64 bits_of_f64(f64 value) { u64 bits; __builtin_memcpy(&bits, &value, 8); return bits; }
__attribute__((noinline)) static u64 misalignment(const void *object, u64 align) { return (u64)object & (align - 1); }
";

#[derive(Clone, Copy)]
enum Passing {
    Value,
    Pointer,
}

#[derive(Clone)]
struct Function {
    name: String,
    result: Rc<Type>,
    parameters: Vec<(Rc<Type>, Passing)>,
}

struct Generator<'a> {
    rng: &'a mut Rng,
    types: Types,
    text: String,
    /// How many names have been given out.
    names: usize,
    /// How often an index, an offset or a length is computed at run time.
    variable_index_percent: u8,
    /// The functions that are complete. Only those are called, so none recurses.
    functions: Vec<Function>,
    /// The variables and the counters of loops that are in scope.
    variables: Vec<Place>,
    counters: Vec<String>,
    /// What the current function returns; `None` in `work_item`, which runs to its end.
    result_type: Option<Rc<Type>>,
    /// How many more calls the current function may make.
    calls_left: u32,
    /// Whether the current function calls nothing and lets no address escape, so that optimising removes all its casts
    /// between address spaces.
    is_plain_leaf: bool,
    block_depth: u32,
}

pub fn generate(rng: &mut Rng) -> String {
    let types = Types::new(rng);
    let mut generator = Generator {
        text: format!("{PRELUDE}{}", types.declarations),
        types,
        names: 0,
        variable_index_percent: [5, 25, 50][rng.usize(..3)],
        functions: Vec::new(),
        variables: Vec::new(),
        counters: Vec::new(),
        result_type: None,
        calls_left: 0,
        is_plain_leaf: false,
        block_depth: 0,
        rng,
    };
    generator.constants();
    for _ in 0..generator.rng.u8(1..4) {
        generator.function();
    }
    generator.work_item();
    generator.text
}

impl Generator<'_> {
    fn line(&mut self, text: String) {
        self.text += &format!("{}{text}\n", "    ".repeat(self.block_depth as usize));
    }

    fn pick<T: Copy>(&mut self, among: &[T]) -> T {
        among[self.rng.usize(..among.len())]
    }

    fn new_name(&mut self, letter: char) -> String {
        self.names += 1;
        format!("{letter}{}", self.names)
    }

    fn new_object(&mut self, ty: &Rc<Type>) -> Place {
        let name = self.new_name('v');
        Place::whole(name, ty.clone(), Storage::Object(self.names))
    }

    fn constants(&mut self) {
        let noise: Vec<_> = (0..NOISE_OFFSETS + MAX_OBJECT_BYTES).map(|_| self.rng.u8(..).to_string()).collect();
        self.line(format!("static const u8 noise[] = {{{}}};", noise.join(", ")));
        let name = self.new_name('c');
        let ty = self.types.value_type(self.rng);
        let initialiser = ty.initialiser(&mut || format!("{}ull", self.rng.u64(..)));
        self.line(format!("static const {} {name} = {initialiser};", ty.name));
        self.variables.push(Place::whole(name, ty, Storage::Constant));
    }

    fn function(&mut self) {
        let name = self.new_name('g');
        let result = self.types.value_type(self.rng);
        let outer = self.variables.len();
        let mut parameters = Vec::new();
        let mut list = String::new();
        for _ in 0..self.rng.u8(1..5) {
            let ty = self.types.value_type(self.rng);
            let passing = self.pick(&[Passing::Value, Passing::Pointer]);
            let object = self.new_object(&ty);
            let (declarator, variable) = match passing {
                Passing::Value => (object.text.clone(), object),
                Passing::Pointer => {
                    let pointee = Place::whole(format!("(*{})", object.text), ty.clone(), Storage::Caller);
                    (format!("*{}", object.text), pointee)
                }
            };
            list += &format!(", {} {declarator}", ty.name);
            self.variables.push(variable);
            parameters.push((ty, passing));
        }
        let attribute = self.pick(&["", "noinline", "noinline", "always_inline"]);
        self.line(format!("__attribute__(({attribute}))"));
        self.line(format!("static {} {name}(u32 id, u32 uniform, u64 *outer_hash{list}) {{", result.name));
        self.result_type = Some(result.clone());
        self.calls_left = 1;
        self.block_depth = 1;
        self.is_plain_leaf = self.rng.bool();
        self.line("u64 hash = 0;".into());
        self.declare(&result);
        let count = self.rng.u32(3..8);
        self.statements(count);
        let own_variables = self.variables[outer..].to_vec();
        for variable in &own_variables {
            self.observe(variable);
        }
        let last = self.return_statement(&result);
        self.line(last);
        self.block_depth = 0;
        self.line("}".into());
        self.variables.truncate(outer);
        self.functions.push(Function { name, result, parameters });
    }

    fn work_item(&mut self) {
        self.line("static u64 work_item(u32 id, u32 uniform, void *global, void *shared) {".into());
        self.result_type = None;
        self.calls_left = 3;
        self.block_depth = 1;
        self.is_plain_leaf = false;
        self.line("u64 hash = 0;".into());
        let mut slices = Vec::new();
        for pointer in ["global", "shared"] {
            let ty = self.rng.choice(&self.types.records).expect("there are records").clone();
            let slice = Place { text: format!("(*({} *){pointer})", ty.name), ..self.new_object(&ty) };
            self.line(format!("__builtin_memcpy({pointer}, noise + id, {});", ty.size));
            slices.push(format!("hash = mix_bytes(hash, {pointer}, {});", ty.size));
            self.variables.push(slice);
        }
        let count = self.rng.u32(8..16);
        self.statements(count);
        for line in slices {
            self.line(line);
        }
        self.line("return hash;".into());
        self.block_depth = 0;
        self.line("}".into());
    }
}

const _: () = assert!(WORK_ITEMS <= NOISE_OFFSETS, "each work-item fills its slices from an offset of its own");
