//! Modules and their globals: variables, functions and aliases.

use std::ops::{Deref, Index};

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;

use super::{
    Align, Attachments, AttributeSet, Attributes, Body, CallingConvention, Constant, ConstantKind, Context,
    FunctionType, GlobalId, Metadata, Stage, Symbol, Type,
};
use crate::Position;
use crate::intrinsic::Intrinsic;
use crate::keywords::keywords;

keywords! {
    #[derive(Default)]
    Linkage {
        #[default] External = "external",
        Private = "private", Internal = "internal", AvailableExternally = "available_externally",
        LinkOnce = "linkonce", LinkOnceOdr = "linkonce_odr", Weak = "weak", WeakOdr = "weak_odr",
        Common = "common", Appending = "appending", ExternWeak = "extern_weak",
    }
}

impl Linkage {
    pub fn is_local(self) -> bool {
        matches!(self, Linkage::Private | Linkage::Internal)
    }

    /// Whether a linker may put a different definition in this one's place.
    pub fn is_interposable(self) -> bool {
        matches!(self, Linkage::Weak | Linkage::LinkOnce | Linkage::Common | Linkage::ExternWeak)
    }
}

keywords! { #[derive(Default)] Visibility { #[default] Default = "default", Hidden = "hidden", Protected = "protected" } }
keywords! { UnnamedAddress { Global = "unnamed_addr", Local = "local_unnamed_addr" } }

#[derive(Clone, Debug, Default)]
pub struct Global {
    /// The name without its `@`. For an unnamed global such as `@0` it is the number.
    pub name: Symbol,
    /// Whether the global is unnamed.
    pub numbered: bool,
    pub kind: GlobalKind,
    /// The type of a variable's contents, or a function's type.
    pub value_type: Type,
    pub address_space: u32,
    pub linkage: Linkage,
    pub visibility: Visibility,
    pub dso_local: bool,
    pub unnamed_address: Option<UnnamedAddress>,
    pub align: Option<Align>,
    pub section: Option<Symbol>,
    pub comdat: Option<Symbol>,
    /// `dllimport` or `dllexport`.
    pub dll_storage: Option<Symbol>,
    /// `thread_local`, with its model, as written.
    pub thread_local: Option<Symbol>,
    /// Clauses that mean nothing on a GPU, such as `gc "name"` or `partition "name"`, as written.
    pub other_clauses: Vec<Symbol>,
    pub metadata: Attachments,
    pub position: Position,
}

#[derive(Clone, Debug, Default)]
pub enum GlobalKind {
    Variable(Variable),
    Function(Function),
    Alias(Constant),
    IFunc(Constant),
    /// A global that was deleted, or is not read yet. Its slot stays, so that other ids do not change.
    #[default]
    Removed,
}

#[derive(Clone, Debug, Default)]
pub struct Variable {
    pub initializer: Option<Constant>,
    pub is_constant: bool,
    pub externally_initialized: bool,
    pub attributes: AttributeSet,
}

#[derive(Clone, Debug, Default)]
pub struct Function {
    pub convention: CallingConvention,
    pub attributes: Attributes,
    /// The intrinsic that the function declares. It is set for every `llvm.*` name, even an unknown one.
    pub intrinsic: Option<Intrinsic>,
    /// Whether the module has a body for the function.
    pub is_defined: bool,
    /// `prefix`, `prologue` and `personality`, each with its constant.
    pub data: Vec<(Symbol, Constant)>,
}

impl Global {
    pub fn as_function(&self) -> Option<&Function> {
        if let GlobalKind::Function(function) = &self.kind { Some(function) } else { None }
    }

    pub fn as_variable(&self) -> Option<&Variable> {
        if let GlobalKind::Variable(variable) = &self.kind { Some(variable) } else { None }
    }

    pub fn is_kernel(&self) -> bool {
        self.as_function().is_some_and(|function| function.convention.is_kernel())
    }

    /// The stage, if this is a shader.
    pub fn stage(&self) -> Option<Stage> {
        self.as_function()?.convention.stage()
    }

    /// Whether this is a kernel or a shader, which nothing calls.
    pub fn is_entry_point(&self) -> bool {
        self.is_kernel() || self.stage().is_some()
    }

    pub fn is_definition(&self) -> bool {
        match &self.kind {
            GlobalKind::Variable(variable) => variable.initializer.is_some(),
            GlobalKind::Function(function) => function.is_defined,
            GlobalKind::Alias(_) | GlobalKind::IFunc(_) => true,
            GlobalKind::Removed => false,
        }
    }
}

/// Version 5, times 100 as the module flag gives it.
const DEFAULT_CODE_OBJECT_VERSION: u64 = 500;

/// All of a module but its function bodies. Dereferences to its [`Context`].
#[derive(Default)]
pub struct Declarations {
    pub context: Context,
    pub globals: PrimaryMap<GlobalId, Global>,
    names: FxHashMap<Box<str>, GlobalId>,
    pub source_filename: Option<String>,
    pub triple: Option<String>,
    /// The code object version to assume if no module flag gives one.
    assumed_code_object_version: Option<u64>,
    /// The `target datalayout` string, as written.
    pub data_layout_text: Option<String>,
    /// The lines of module-level assembly, each with its place in the source.
    pub module_asm: Vec<(String, Position)>,
    /// Named types in the order of their definitions.
    pub named_types: Vec<Type>,
    /// Each comdat's name and selection kind.
    pub comdats: Vec<(Symbol, Symbol)>,
    pub named_metadata: Vec<(Symbol, Vec<Metadata>)>,
    /// Whether the source wrote pointers with a pointee.
    pub typed_pointers: bool,
    /// Whether the code is for a checked run on the emulator. Passes then keep the program's bugs visible.
    pub for_checks: bool,
}

impl Deref for Declarations {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}

impl Index<GlobalId> for Declarations {
    type Output = Global;

    fn index(&self, global: GlobalId) -> &Global {
        &self.globals[global]
    }
}

impl Declarations {
    /// Adds a global, or returns `None` if its name is taken.
    pub fn add_global(&mut self, global: Global) -> Option<GlobalId> {
        if !global.numbered {
            let name = self.context.text(global.name);
            if self.names.contains_key(name) {
                return None;
            }
            self.names.insert(name.into(), self.globals.next_key());
        }
        Some(self.globals.push(global))
    }

    pub fn remove_global(&mut self, global: GlobalId) {
        if !self[global].numbered {
            self.names.remove(self.context.text(self.globals[global].name));
        }
        self.globals[global].kind = GlobalKind::Removed;
    }

    /// Gives a global a name that no other has.
    pub(crate) fn rename_global(&mut self, global: GlobalId, name: &str) {
        if !self[global].numbered {
            self.names.remove(self.context.text(self.globals[global].name));
        }
        let previous = self.names.insert(name.into(), global);
        assert!(previous.is_none(), "the new name of a global must be unused");
        self.globals[global].name = self.symbol(name);
        self.globals[global].numbered = false;
    }

    /// A name that no global has: `stem` itself, or `stem` with a number.
    pub fn unused_name(&self, stem: &str) -> String {
        let numbered = (self.globals.len()..).map(|number| format!("{stem}.{number}"));
        std::iter::once(stem.to_owned())
            .chain(numbered)
            .find(|name| self.find_global(name).is_none())
            .unwrap_or_default()
    }

    pub fn find_global(&self, name: &str) -> Option<GlobalId> {
        self.names.get(name).copied()
    }

    pub fn name(&self, global: GlobalId) -> &str {
        self.text(self[global].name)
    }

    /// The function that `global` is. Panics if it is something else.
    pub fn function(&self, global: GlobalId) -> &Function {
        self[global].as_function().expect("the global is a function")
    }

    /// The type of a function. Panics if `function` is something else.
    pub fn signature(&self, function: GlobalId) -> &FunctionType {
        self.as_function_type(self[function].value_type).expect("a function has a function type")
    }

    /// The value of a function's `"name"="value"` attribute.
    pub fn function_attribute(&self, function: GlobalId, name: &str) -> Option<&str> {
        self.string_attribute(self.function(function).attributes.function, name)
    }

    /// The functions that have a body, in source order.
    pub fn defined_functions(&self) -> impl Iterator<Item = GlobalId> {
        self.globals.keys().filter(|&id| self[id].as_function().is_some_and(|function| function.is_defined))
    }

    pub fn address_of(&self, global: GlobalId) -> Constant {
        self.constant(self.pointer_type(self[global].address_space), ConstantKind::Global(global))
    }

    pub fn find_named_metadata(&self, name: &str) -> &[Metadata] {
        self.named_metadata.iter().find(|(found, _)| self.text(*found) == name).map_or(&[], |(_, nodes)| nodes)
    }

    pub fn set_named_metadata(&mut self, name: &str, nodes: Vec<Metadata>) {
        let name = self.symbol(name);
        match self.named_metadata.iter_mut().find(|(found, _)| *found == name) {
            Some((_, old_nodes)) => *old_nodes = nodes,
            None => self.named_metadata.push((name, nodes)),
        }
    }

    /// The version of the code object that the module is for, times 100.
    pub fn code_object_version(&self) -> u64 {
        self.named_code_object_version().or(self.assumed_code_object_version).unwrap_or(DEFAULT_CODE_OBJECT_VERSION)
    }

    /// The same, if a module flag gives it.
    pub fn named_code_object_version(&self) -> Option<u64> {
        let flag = self.module_flag("amdhsa_code_object_version").or(self.module_flag("amdgpu_code_object_version"));
        flag.map(|flag| self.metadata_int(flag).unwrap_or(0))
    }

    /// Sets the code object version, times 100, to assume if the module names none.
    pub fn default_code_object_version(&mut self, version: u64) {
        self.assumed_code_object_version = Some(version);
    }

    /// The value of an entry of `!llvm.module.flags`.
    pub fn module_flag(&self, name: &str) -> Option<Metadata> {
        self.find_named_metadata("llvm.module.flags").iter().find_map(|&flag| match *self.metadata_operands(flag) {
            [_, key, value] if self.metadata_string(key) == Some(name) => Some(value),
            _ => None,
        })
    }
}

#[derive(Default)]
pub struct Module {
    pub declarations: Declarations,
    /// The body of each defined function. Every other global has an empty one.
    pub bodies: SecondaryMap<GlobalId, Body>,
}

impl Module {
    /// The declarations, and each defined function with its body, in source order: ready for a parallel loop.
    pub fn split(&mut self) -> (&Declarations, Vec<(GlobalId, &mut Body)>) {
        (&self.declarations, self.bodies.iter_mut().filter(|(_, body)| !body.layout.is_empty()).collect())
    }
}
