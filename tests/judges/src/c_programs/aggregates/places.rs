//! The objects that are in scope, and the parts of them that statements read and write.

use std::rc::Rc;

use super::Generator;
use super::types::{Shape, Type};

/// Which object a place lies in, as far as that is known.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    /// The object with this number.
    Object(usize),
    /// A constant, which nothing writes.
    Constant,
    /// An object that belongs to some caller.
    Caller,
    Unknown,
}

/// An lvalue.
#[derive(Clone)]
pub struct Place {
    pub text: String,
    pub ty: Rc<Type>,
    pub storage: Storage,
    /// Bit-fields and the elements of vectors have no address.
    pub has_address: bool,
    /// Members of packed structures are not aligned, so no typed pointer may point to them.
    pub is_aligned: bool,
}

impl Place {
    pub fn whole(text: String, ty: Rc<Type>, storage: Storage) -> Self {
        Self { text, ty, storage, has_address: true, is_aligned: true }
    }

    fn element(&self, index: &str) -> Self {
        let (Shape::Array(element, _) | Shape::Vector(element, _)) = &self.ty.shape else {
            unreachable!("only arrays and vectors have elements")
        };
        let has_address = self.has_address && self.ty.is_array();
        Self { text: format!("{}[{index}]", self.text), ty: element.clone(), has_address, ..*self }
    }

    fn member(&self, index: usize) -> Self {
        let Shape::Record { members, is_packed, .. } = &self.ty.shape else {
            unreachable!("only records have members")
        };
        Self {
            text: format!("{}.m{index}", self.text),
            ty: members[index].ty.clone(),
            storage: self.storage,
            has_address: members[index].bits.is_none(),
            is_aligned: self.is_aligned && !is_packed,
        }
    }

    /// Every scalar in the place, through every member of its unions.
    pub fn scalars(&self) -> Vec<Self> {
        match &self.ty.shape {
            Shape::Integer | Shape::Float => vec![self.clone()],
            Shape::Array(_, length) | Shape::Vector(_, length) => {
                (0..*length).flat_map(|index| self.element(&index.to_string()).scalars()).collect()
            }
            Shape::Record { members, .. } => {
                (0..members.len()).flat_map(|index| self.member(index).scalars()).collect()
            }
        }
    }

    pub fn may_overlap(&self, other: &Self) -> bool {
        match (self.storage, other.storage) {
            (Storage::Constant, _) | (_, Storage::Constant) => false,
            (Storage::Unknown, _) | (_, Storage::Unknown) => true,
            (first, second) => first == second,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

/// How often to look for a place that has an address before giving up.
const ATTEMPTS: usize = 4;

impl Generator<'_> {
    /// A place of a wanted type, if some variable holds one. `depth` limits the expressions in its indices.
    pub(super) fn place(&mut self, access: Access, depth: u32, is_wanted: &dyn Fn(&Type) -> bool) -> Option<Place> {
        let is_allowed = |variable: &&Place| access == Access::Read || variable.storage != Storage::Constant;
        let variables = self.variables.iter().filter(is_allowed).filter(|variable| variable.ty.holds(is_wanted));
        let variable = self.rng.choice(variables.collect::<Vec<_>>())?.clone();
        Some(self.part_of(variable, depth, is_wanted))
    }

    pub(super) fn place_of_type(&mut self, access: Access, depth: u32, ty: &Type) -> Option<Place> {
        self.place(access, depth, &|other| other.name == ty.name)
    }

    /// A place that a pointer to its type may point to.
    pub(super) fn pointee(&mut self, ty: &Type) -> Option<Place> {
        let can_point_to = |place: &Place| place.has_address && place.is_aligned;
        (0..ATTEMPTS).find_map(|_| self.place_of_type(Access::Write, 1, ty).filter(can_point_to))
    }

    /// A place whose bytes can be copied and set.
    pub(super) fn region(&mut self, access: Access) -> Option<Place> {
        (0..ATTEMPTS).find_map(|_| self.place(access, 1, &|ty| !ty.is_scalar()).filter(|place| place.has_address))
    }

    fn part_of(&mut self, mut place: Place, depth: u32, is_wanted: &dyn Fn(&Type) -> bool) -> Place {
        while !is_wanted(&place.ty) || place.ty.has_part(is_wanted) && self.rng.bool() {
            place = match &place.ty.shape {
                Shape::Array(_, length) | Shape::Vector(_, length) => place.element(&self.below(*length, depth)),
                Shape::Record { members, .. } => {
                    let wanted = (0..members.len()).filter(|&index| members[index].ty.holds(is_wanted));
                    place.member(self.rng.choice(wanted.collect::<Vec<_>>()).expect("a member is wanted"))
                }
                Shape::Integer | Shape::Float => unreachable!("a scalar that holds what is wanted is wanted itself"),
            };
        }
        place
    }
}
