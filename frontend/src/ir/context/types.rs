//! Makes types, and answers questions about them.

use std::sync::OnceLock;

use super::TypeEntry;
use crate::ir::types::{COMMON_TYPES, opaque_pointer};
use crate::ir::{Context, FloatKind, FunctionType, StructBody, StructType, Symbol, Type, TypeData, address_space};

impl Context {
    pub(super) fn intern_common_types(&self) {
        for data in &COMMON_TYPES {
            self.intern_type(data.clone());
        }
    }

    pub(crate) fn intern_type(&self, data: TypeData) -> Type {
        let entry = || TypeEntry { data: data.clone(), layout: OnceLock::new(), without_pointees: OnceLock::new() };
        Type(self.types.intern_with(&data, || (data.clone(), entry())))
    }

    #[inline]
    pub fn type_data(&self, ty: Type) -> &TypeData {
        COMMON_TYPES.get(ty.index()).unwrap_or_else(|| &self.types.get(ty.0).data)
    }

    /// Every type interned so far, in no meaningful order.
    pub(crate) fn all_types(&self) -> impl Iterator<Item = Type> {
        self.types.entries.iter().map(|(index, _)| Type(index as u32))
    }

    pub fn int_type(&self, bits: u32) -> Type {
        match bits {
            1 => Type::I1,
            8 => Type::I8,
            16 => Type::I16,
            32 => Type::I32,
            64 => Type::I64,
            _ => self.intern_type(TypeData::Int(bits)),
        }
    }

    pub fn pointer_type(&self, address_space: u32) -> Type {
        match address_space {
            // These six are common types, in the order of their address spaces.
            0..=address_space::PRIVATE => Type(Type::FLAT_POINTER.0 + address_space),
            _ => self.intern_type(opaque_pointer(address_space)),
        }
    }

    pub fn vector_type(&self, element: Type, length: u32) -> Type {
        self.intern_type(TypeData::Vector { element, length })
    }

    pub fn array_type(&self, element: Type, length: u64) -> Type {
        self.intern_type(TypeData::Array { element, length })
    }

    /// A literal struct that is not packed.
    pub fn struct_type(&self, fields: &[Type]) -> Type {
        self.literal_struct_type(StructBody { fields: fields.into(), packed: false })
    }

    pub(crate) fn literal_struct_type(&self, body: StructBody) -> Type {
        self.intern_type(TypeData::Struct(StructType { name: None, body: OnceLock::from(body) }))
    }

    pub(crate) fn named_struct_type(&self, name: Symbol) -> Type {
        self.intern_type(TypeData::Struct(StructType { name: Some(name), body: OnceLock::new() }))
    }

    /// Gives a named struct its fields, unless it has some.
    pub(crate) fn define_struct(&self, ty: Type, body: StructBody) {
        if let TypeData::Struct(structure) = self.type_data(ty) {
            structure.body.get_or_init(|| body);
        }
    }

    /// The type of a function that is not variadic.
    pub fn function_type(&self, result: Type, parameters: &[Type]) -> Type {
        self.intern_function_type(FunctionType { result, parameters: parameters.into(), variadic: false })
    }

    pub fn intern_function_type(&self, function: FunctionType) -> Type {
        self.intern_type(TypeData::Function(function))
    }

    pub fn as_function_type(&self, ty: Type) -> Option<&FunctionType> {
        if let TypeData::Function(function) = self.type_data(ty) { Some(function) } else { None }
    }

    pub fn struct_body(&self, ty: Type) -> Option<&StructBody> {
        if let TypeData::Struct(structure) = self.type_data(ty) { structure.body.get() } else { None }
    }

    /// A struct's fields. The slice is empty for any other type.
    pub fn fields(&self, ty: Type) -> &[Type] {
        self.struct_body(ty).map_or(&[], |body| &body.fields)
    }

    /// The width of a scalar integer type.
    #[inline]
    pub fn int_bits(&self, ty: Type) -> Option<u32> {
        if let TypeData::Int(bits) = *self.type_data(ty) { Some(bits) } else { None }
    }

    #[inline]
    pub fn float_kind(&self, ty: Type) -> Option<FloatKind> {
        if let TypeData::Float(kind) = *self.type_data(ty) { Some(kind) } else { None }
    }

    /// The address space of a scalar pointer type.
    #[inline]
    pub fn address_space(&self, ty: Type) -> Option<u32> {
        if let TypeData::Pointer { address_space, .. } = *self.type_data(ty) { Some(address_space) } else { None }
    }

    #[inline]
    pub fn vector_length(&self, ty: Type) -> Option<u32> {
        match *self.type_data(ty) {
            TypeData::Vector { length, .. } | TypeData::ScalableVector { length, .. } => Some(length),
            _ => None,
        }
    }

    /// A vector's element type. Any other type is returned as it is.
    #[inline]
    pub fn scalar_type(&self, ty: Type) -> Type {
        match *self.type_data(ty) {
            TypeData::Vector { element, .. } | TypeData::ScalableVector { element, .. } => element,
            _ => ty,
        }
    }

    /// `element`, or a vector of it as long as `shape` if that is a vector.
    pub fn with_scalar_type(&self, shape: Type, element: Type) -> Type {
        match *self.type_data(shape) {
            TypeData::Vector { length, .. } => self.vector_type(element, length),
            TypeData::ScalableVector { length, .. } => self.intern_type(TypeData::ScalableVector { element, length }),
            _ => element,
        }
    }

    /// Whether this is a struct or an array.
    pub fn is_aggregate(&self, ty: Type) -> bool {
        matches!(self.type_data(ty), TypeData::Struct(_) | TypeData::Array { .. })
    }

    /// The number of members of a struct, array or vector; 0 for any other type.
    pub fn member_count(&self, ty: Type) -> u64 {
        match *self.type_data(ty) {
            TypeData::Vector { length, .. } => length.into(),
            TypeData::Array { length, .. } => length,
            _ => self.fields(ty).len() as u64,
        }
    }

    /// The type of a member of a struct, array or vector. Only a struct's index is checked.
    pub fn member_type(&self, ty: Type, index: u64) -> Option<Type> {
        match *self.type_data(ty) {
            TypeData::Vector { element, .. }
            | TypeData::ScalableVector { element, .. }
            | TypeData::Array { element, .. } => Some(element),
            _ => self.fields(ty).get(usize::try_from(index).ok()?).copied(),
        }
    }

    /// Whether two types are equal, ignoring what typed pointers point to.
    #[inline]
    pub fn same_type(&self, first: Type, second: Type) -> bool {
        first == second || self.without_pointees(first) == self.without_pointees(second)
    }

    fn without_pointees(&self, ty: Type) -> Type {
        let erase_all = |types: &[Type]| types.iter().map(|&ty| self.without_pointees(ty)).collect::<Vec<_>>();
        *self.types.get(ty.0).without_pointees.get_or_init(|| match self.type_data(ty) {
            &TypeData::Pointer { address_space, .. } => self.pointer_type(address_space),
            &TypeData::Vector { element, length } => self.vector_type(self.without_pointees(element), length),
            &TypeData::Array { element, length } => self.array_type(self.without_pointees(element), length),
            TypeData::Struct(StructType { name: None, body }) => body.get().map_or(ty, |body| {
                self.literal_struct_type(StructBody { fields: erase_all(&body.fields).into(), packed: body.packed })
            }),
            TypeData::Function(FunctionType { result, parameters, variadic }) => {
                self.intern_function_type(FunctionType {
                    result: self.without_pointees(*result),
                    parameters: erase_all(parameters).into(),
                    variadic: *variadic,
                })
            }
            _ => ty,
        })
    }
}
