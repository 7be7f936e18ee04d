//! The types of a program. None has padding, so every byte of an object has a value however it was copied.

use std::fmt::Write;
use std::rc::Rc;

use fastrand::Rng;

use super::MAX_OBJECT_BYTES;

pub const VECTOR_LENGTHS: [u32; 5] = [2, 3, 4, 8, 16];
pub const INTEGER_BITS: [u32; 4] = [8, 16, 32, 64];
const MAX_VECTOR_BYTES: u32 = 32;

pub struct Type {
    pub name: String,
    pub size: u32,
    align: u32,
    pub shape: Shape,
}

pub enum Shape {
    Integer,
    /// Floats are only copied and read as bits, so any bytes make one.
    Float,
    Vector(Rc<Type>, u32),
    Array(Rc<Type>, u32),
    Record {
        members: Vec<Member>,
        is_union: bool,
        is_packed: bool,
    },
}

/// The member at index `n` is named `mn`.
pub struct Member {
    pub ty: Rc<Type>,
    /// The width of a bit-field.
    pub bits: Option<u32>,
}

impl Type {
    fn scalar(letter: char, bits: u32) -> Rc<Self> {
        let shape = if letter == 'f' { Shape::Float } else { Shape::Integer };
        Rc::new(Self { name: format!("{letter}{bits}"), size: bits / 8, align: bits / 8, shape })
    }

    pub fn is_integer(&self) -> bool {
        matches!(self.shape, Shape::Integer)
    }

    pub fn is_scalar(&self) -> bool {
        matches!(self.shape, Shape::Integer | Shape::Float)
    }

    pub fn is_array(&self) -> bool {
        matches!(self.shape, Shape::Array(..))
    }

    /// Whether the type or some part of it is wanted.
    pub fn holds(&self, is_wanted: &dyn Fn(&Type) -> bool) -> bool {
        is_wanted(self) || self.has_part(is_wanted)
    }

    pub fn has_part(&self, is_wanted: &dyn Fn(&Type) -> bool) -> bool {
        match &self.shape {
            Shape::Integer | Shape::Float => false,
            Shape::Vector(element, _) | Shape::Array(element, _) => element.holds(is_wanted),
            Shape::Record { members, .. } => members.iter().any(|member| member.ty.holds(is_wanted)),
        }
    }

    /// An initialiser that gives every byte a value, with each scalar taken from `scalar`.
    pub fn initialiser(&self, scalar: &mut dyn FnMut() -> String) -> String {
        let parts: Vec<String> = match &self.shape {
            Shape::Integer => return format!("({})({})", self.name, scalar()),
            Shape::Float => return format!("({})(i16)({})", self.name, scalar()),
            Shape::Vector(element, length) | Shape::Array(element, length) => {
                (0..*length).map(|_| element.initialiser(scalar)).collect()
            }
            Shape::Record { members, is_union: true, .. } => {
                let index = members.iter().position(|member| member.ty.size == self.size);
                let index = index.expect("one member fills the union");
                vec![format!(".m{index} = {}", members[index].ty.initialiser(scalar))]
            }
            Shape::Record { members, .. } => members.iter().map(|member| member.ty.initialiser(scalar)).collect(),
        };
        format!("{{{}}}", parts.join(", "))
    }
}

pub struct Types {
    /// The C text that declares them.
    pub declarations: String,
    scalars: Vec<Rc<Type>>,
    vectors: Vec<Rc<Type>>,
    pub records: Vec<Rc<Type>>,
    /// How many arrays and records have been named.
    named: usize,
}

impl Types {
    pub fn new(rng: &mut Rng) -> Self {
        let mut scalars = vec![Type::scalar('f', 32), Type::scalar('f', 64)];
        scalars.extend(INTEGER_BITS.iter().flat_map(|&bits| [Type::scalar('u', bits), Type::scalar('i', bits)]));
        let mut declarations = String::new();
        for scalar in &scalars {
            for length in VECTOR_LENGTHS {
                let name = &scalar.name;
                _ = writeln!(
                    declarations,
                    "typedef {name} {name}x{length} __attribute__((ext_vector_type({length})));"
                );
            }
        }
        let mut types = Self { declarations, scalars, vectors: Vec::new(), records: Vec::new(), named: 0 };
        for _ in 0..3 {
            types.add_vector(rng);
        }
        for _ in 0..rng.usize(3..7) {
            let record = if rng.u8(..3) == 0 { types.union(rng) } else { types.structure(rng) };
            types.records.push(record);
        }
        types
    }

    /// A type that can be assigned, passed and returned.
    pub fn value_type(&self, rng: &mut Rng) -> Rc<Type> {
        let among = match rng.u8(..6) {
            0 => &self.scalars,
            1 => &self.vectors,
            _ => &self.records,
        };
        among[rng.usize(..among.len())].clone()
    }

    /// Adds a random vector type. It never has three elements, since that would have padding.
    fn add_vector(&mut self, rng: &mut Rng) {
        let element = Type::scalar('u', INTEGER_BITS[rng.usize(..INTEGER_BITS.len())]);
        let length = (2 << rng.u32(..4)).min(MAX_VECTOR_BYTES / element.size);
        let name = format!("{}x{length}", element.name);
        let size = element.size * length;
        self.vectors.push(Rc::new(Type { name, size, align: size, shape: Shape::Vector(element, length) }));
    }

    fn array(&mut self, element: Rc<Type>, length: u32) -> Rc<Type> {
        let name = self.next_name();
        _ = writeln!(self.declarations, "typedef {} {name}[{length}];", element.name);
        let size = element.size * length;
        let align = element.align;
        Rc::new(Type { name, size, align, shape: Shape::Array(element, length) })
    }

    fn next_name(&mut self) -> String {
        self.named += 1;
        format!("T{}", self.named)
    }

    /// A type for a member. It takes at most half of [`MAX_OBJECT_BYTES`], so that a record's first member always fits.
    fn member_type(&mut self, rng: &mut Rng) -> Rc<Type> {
        let among = match rng.u8(..6) {
            0 => &self.vectors,
            1 | 2 if !self.records.is_empty() => &self.records,
            _ => &self.scalars,
        };
        let ty = among[rng.usize(..among.len())].clone();
        let max_elements = MAX_OBJECT_BYTES / 2 / ty.size;
        match max_elements {
            0 => Type::scalar('u', 32),
            _ if rng.u8(..3) == 0 => self.array(ty, rng.u32(1..=max_elements.min(9))),
            _ => ty,
        }
    }

    fn structure(&mut self, rng: &mut Rng) -> Rc<Type> {
        let is_packed = rng.u8(..4) == 0;
        let mut members = Vec::new();
        let mut size = 0_u32;
        let mut align = 1;
        for _ in 0..rng.u8(1..6) {
            let ty = self.member_type(rng);
            let own_align = if is_packed { 1 } else { ty.align };
            let offset = size.next_multiple_of(own_align);
            if offset + ty.size > MAX_OBJECT_BYTES {
                break;
            }
            members.extend(self.filler(offset - size));
            size = offset + ty.size;
            align = align.max(own_align);
            if ty.is_integer() && rng.u8(..3) == 0 {
                members.extend(bit_fields(&ty, rng));
            } else {
                members.push(Member { ty, bits: None });
            }
        }
        members.extend(self.filler(size.next_multiple_of(align) - size));
        self.record(size.next_multiple_of(align), align, Shape::Record { members, is_union: false, is_packed })
    }

    fn union(&mut self, rng: &mut Rng) -> Rc<Type> {
        let mut members: Vec<_> = (0..rng.u8(2..5)).map(|_| Member { ty: self.member_type(rng), bits: None }).collect();
        let align = members.iter().map(|member| member.ty.align).fold(1, u32::max);
        let largest = members.iter().map(|member| member.ty.size).fold(1, u32::max);
        let size = largest.next_multiple_of(align);
        if size != largest {
            members.extend(self.filler(size));
        }
        self.record(size, align, Shape::Record { members, is_union: true, is_packed: false })
    }

    /// An array of bytes that takes the place of padding.
    fn filler(&mut self, bytes: u32) -> Option<Member> {
        (bytes > 0).then(|| Member { ty: self.array(Type::scalar('u', 8), bytes), bits: None })
    }

    fn record(&mut self, size: u32, align: u32, shape: Shape) -> Rc<Type> {
        let Shape::Record { members, is_union, is_packed } = &shape else { unreachable!("only records come here") };
        assert!(size <= MAX_OBJECT_BYTES);
        let name = self.next_name();
        let keyword = if *is_union { "union" } else { "struct" };
        let attribute = if *is_packed { " __attribute__((packed))" } else { "" };
        let text = &mut self.declarations;
        _ = write!(text, "typedef {keyword}{attribute} {{");
        for (index, member) in members.iter().enumerate() {
            let width = member.bits.map(|bits| format!(" : {bits}")).unwrap_or_default();
            _ = write!(text, " {} m{index}{width};", member.ty.name);
        }
        _ = writeln!(text, " }} {name};\n_Static_assert(sizeof({name}) == {size}, \"padding\");");
        Rc::new(Type { name, size, align, shape })
    }
}

/// Bit-fields that together fill one integer.
fn bit_fields(unit: &Rc<Type>, rng: &mut Rng) -> Vec<Member> {
    let mut fields = Vec::new();
    let mut left = 8 * unit.size;
    while left > 0 {
        let bits = rng.u32(1..=left);
        fields.push(Member { ty: unit.clone(), bits: Some(bits) });
        left -= bits;
    }
    fields
}
