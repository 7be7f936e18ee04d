//! The objects that are in scope, and the parts of them that statements read and write.

use super::Generator;
use super::types::{Shape, Type};
use std::rc::Rc;

/// Which object a place lies in, as far as that is known.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    /// The object with this number.
    Object(usize),
    /// A constant, which nothing writes.
    Constant,
    /// Some object of a caller's.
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

    pub(super) fn part_of(&mut self, mut place: Place, depth: u32, is_wanted: &dyn Fn(&Type) -> bool) -> Place {
        while !is_wanted(&place.ty) || place.ty.has_part(is_wanted) && self.rng.bool() {
            let ty = place.ty.clone();
            match &ty.shape {
                Shape::Array(element, length) | Shape::Vector(element, length) => {
                    place.text += &format!("[{}]", self.below(*length, depth));
                    place.has_address &= ty.is_array();
                    place.ty = element.clone();
                }
                Shape::Record { members, is_packed, .. } => {
                    let wanted = members.iter().enumerate().filter(|(_, member)| member.ty.holds(is_wanted));
                    let (index, member) = self.rng.choice(wanted.collect::<Vec<_>>()).expect("a member is wanted");
                    place.text += &format!(".m{index}");
                    place.has_address &= member.bits.is_none();
                    place.is_aligned &= !is_packed;
                    place.ty = member.ty.clone();
                }
                Shape::Integer | Shape::Float => unreachable!("a scalar that holds what is wanted is wanted itself"),
            }
        }
        place
    }
}
