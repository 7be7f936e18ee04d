//! Copies definitions from one module into another.
//!
//! The two modules have different contexts, so every type, constant, name, attribute and metadata node is interned
//! again in the target. A global's *counterpart* is the target's global that stands for it.

use rustc_hash::FxHashMap;

use crate::Position;
use crate::ir::{
    Attachments, Attribute, AttributeSet, AttributeValue, Attributes, Body, CallInfo, CallSite, Constant, ConstantKind,
    Declarations, Function, Global, GlobalId, GlobalKind, InlineAsm, Linkage, Metadata, MetadataData, Module, Op,
    StructBody, Symbol, Type, TypeData, Value, Variable,
};

/// Maps what has been copied from one source module to its copy in the target.
#[derive(Default)]
pub(super) struct CopyState {
    pub(super) globals: FxHashMap<GlobalId, GlobalId>,
    /// The source globals that have got a counterpart since the caller last emptied this list, each with its
    /// counterpart.
    pub(super) newly_referenced: Vec<(GlobalId, GlobalId)>,
    /// The offset that is added to every source position. If it is `None`, positions are dropped.
    pub(super) position_offset: Option<usize>,
    types: FxHashMap<Type, Type>,
    constants: FxHashMap<Constant, Constant>,
    attribute_sets: FxHashMap<AttributeSet, AttributeSet>,
    call_sites: FxHashMap<CallSite, CallSite>,
    nodes: FxHashMap<Metadata, Metadata>,
    /// Source nodes whose copies are reserved but still empty, each with its copy.
    unfilled_nodes: Vec<(Metadata, Metadata)>,
}

/// Copies from `source` into `target`. A method that is named for a kind of entity, such as `symbol` or `constant`,
/// takes the source's handle and returns the target's.
pub(super) struct Copier<'a> {
    pub(super) source: &'a Module,
    pub(super) target: &'a mut Module,
    pub(super) state: &'a mut CopyState,
}

impl Copier<'_> {
    fn context(&self) -> &Declarations {
        &self.target.declarations
    }

    pub(super) fn symbol(&self, symbol: Symbol) -> Symbol {
        if symbol == Symbol::EMPTY { symbol } else { self.context().symbol(self.source.declarations.text(symbol)) }
    }

    fn position(&self, position: Position) -> Position {
        let offsets = position.offset().zip(self.state.position_offset);
        offsets.map_or(Position::NONE, |(own, offset)| Position::at(own + offset))
    }

    /// The counterpart of a source global. It is the target's global of that name, unless there is none or either is
    /// local; a new declaration is made then.
    pub(super) fn global(&mut self, id: GlobalId) -> GlobalId {
        if let Some(&known) = self.state.globals.get(&id) {
            return known;
        }
        let global = &self.source.declarations[id];
        let name = self.source.declarations.name(id);
        let is_shared = !global.linkage.is_local() && !global.numbered;
        let target = &mut self.target.declarations;
        let counterpart = match target.find_global(name).filter(|_| is_shared) {
            Some(found) if !target[found].linkage.is_local() => found,
            clashing => {
                if let Some(local) = clashing {
                    target.rename_global(local, &target.unused_name(name));
                }
                let name = target.unused_name(if global.numbered { "unnamed" } else { name });
                let declaration = Global { name: target.symbol(&name), ..self.declaration(global) };
                self.target.declarations.add_global(declaration).expect("the name is unused")
            }
        };
        self.state.globals.insert(id, counterpart);
        self.state.newly_referenced.push((id, counterpart));
        counterpart
    }

    /// Copies the properties of a global that refer to no other global. The result has no name yet.
    fn declaration(&mut self, global: &Global) -> Global {
        let kind = match &global.kind {
            GlobalKind::Function(function) => GlobalKind::Function(Function {
                attributes: self.attributes(&function.attributes),
                is_defined: false,
                data: Vec::new(),
                ..*function
            }),
            GlobalKind::Variable(variable) => {
                let attributes = self.attribute_set(variable.attributes);
                GlobalKind::Variable(Variable { initializer: None, attributes, ..*variable })
            }
            _ if self.source.declarations.as_function_type(global.value_type).is_some() => {
                GlobalKind::Function(Function::default())
            }
            _ => GlobalKind::Variable(Variable::default()),
        };
        let symbol = |symbol: Option<Symbol>| symbol.map(|symbol| self.symbol(symbol));
        Global {
            name: Symbol::EMPTY,
            numbered: false,
            kind,
            // A local stays local, so that no other global is resolved to it by name before it is defined.
            linkage: match global.linkage {
                Linkage::ExternWeak | Linkage::Internal | Linkage::Private => global.linkage,
                _ => Linkage::External,
            },
            section: symbol(global.section),
            comdat: None,
            dll_storage: symbol(global.dll_storage),
            thread_local: symbol(global.thread_local),
            other_clauses: global.other_clauses.iter().map(|&clause| self.symbol(clause)).collect(),
            metadata: Attachments::NONE,
            position: self.position(global.position),
            value_type: self.ty(global.value_type),
            ..*global
        }
    }

    /// Puts the source's definition of `id` in the place of `counterpart`.
    pub(super) fn define(&mut self, id: GlobalId, counterpart: GlobalId) {
        let global = &self.source.declarations[id];
        let mut copy = self.declaration(global);
        match (&global.kind, &mut copy.kind) {
            (GlobalKind::Function(function), GlobalKind::Function(copy)) => {
                copy.is_defined = true;
                copy.data =
                    function.data.iter().map(|&(kind, value)| (self.symbol(kind), self.constant(value))).collect();
            }
            (GlobalKind::Variable(variable), GlobalKind::Variable(copy)) => {
                copy.initializer = variable.initializer.map(|initializer| self.constant(initializer));
            }
            (&GlobalKind::Alias(target), copy) => *copy = GlobalKind::Alias(self.constant(target)),
            (&GlobalKind::IFunc(target), copy) => *copy = GlobalKind::IFunc(self.constant(target)),
            _ => {}
        }
        self.target.bodies[counterpart] = self.body(self.source.bodies[id].clone());
        copy.linkage = global.linkage;
        copy.comdat = global.comdat.map(|name| self.symbol(name));
        copy.metadata = self.attachments(global.metadata);
        self.finish_metadata();
        copy.name = self.context()[counterpart].name;
        self.target.declarations.globals[counterpart] = copy;
    }

    fn body(&mut self, mut body: Body) -> Body {
        for argument in &mut body.arguments {
            argument.ty = self.ty(argument.ty);
        }
        for instruction in body.insts.values_mut() {
            instruction.op = self.op(instruction.op);
            instruction.ty = self.ty(instruction.ty);
            instruction.metadata = self.attachments(instruction.metadata);
            instruction.position = self.position(instruction.position);
            for operand in &mut instruction.operands {
                *operand = operand.as_constant().map_or(*operand, |constant| self.constant(constant).into());
            }
        }
        for record in &mut body.debug_records {
            if let Some(constant) = record.operand.and_then(Value::as_constant) {
                let is_plain = self.source.declarations.is_plain_constant(constant);
                record.operand = is_plain.then(|| self.constant(constant).into());
            }
            record.ty = self.ty(record.ty);
            for node in [&mut record.variable, &mut record.expression, &mut record.location] {
                *node = self.node(*node);
            }
        }
        body
    }

    fn op(&mut self, mut op: Op) -> Op {
        match &mut op {
            Op::GetElementPtr(ty) | Op::Alloca(ty, _) => *ty = self.ty(*ty),
            Op::Load(access) | Op::Store(access) | Op::AtomicRmw(_, access) | Op::CmpXchg(access, _) => {
                access.scope = self.symbol(access.scope);
            }
            Op::Fence(_, scope) => *scope = self.symbol(*scope),
            Op::Call(site) | Op::Intrinsic(_, site) => *site = self.call_site(*site),
            _ => {}
        }
        op
    }

    fn call_site(&mut self, site: CallSite) -> CallSite {
        if let Some(&known) = self.state.call_sites.get(&site) {
            return known;
        }
        let info = self.source.declarations.call_info(site);
        let info = CallInfo {
            function_type: self.ty(info.function_type),
            attributes: self.attributes(&info.attributes),
            bundles: info.bundles.iter().map(|&(tag, count)| (self.symbol(tag), count)).collect(),
            declaration: info.declaration.map(|declaration| self.global(declaration)),
            ..*info
        };
        let copy = self.context().call_site(&info);
        *self.state.call_sites.entry(site).or_insert(copy)
    }

    fn attributes(&mut self, attributes: &Attributes) -> Attributes {
        Attributes {
            function: self.attribute_set(attributes.function),
            result: self.attribute_set(attributes.result),
            parameters: attributes.parameters.iter().map(|&set| self.attribute_set(set)).collect(),
        }
    }

    fn attribute_set(&mut self, set: AttributeSet) -> AttributeSet {
        if let Some(&known) = self.state.attribute_sets.get(&set) {
            return known;
        }
        let attributes = self.source.declarations.attributes(set).iter().map(|attribute| {
            let value = match attribute.value {
                AttributeValue::Type(ty) => AttributeValue::Type(self.ty(ty)),
                AttributeValue::Text(text) => AttributeValue::Text(self.symbol(text)),
                AttributeValue::String(text) => AttributeValue::String(self.symbol(text)),
                value => value,
            };
            Attribute { name: self.symbol(attribute.name), value }
        });
        let attributes: Vec<_> = attributes.collect();
        let copy = self.context().attribute_set(&attributes);
        *self.state.attribute_sets.entry(set).or_insert(copy)
    }

    fn types(&mut self, types: &[Type]) -> Box<[Type]> {
        types.iter().map(|&ty| self.ty(ty)).collect()
    }

    /// Copies a type. Pointees are dropped, so no type leads back to itself and the recursion ends.
    fn ty(&mut self, ty: Type) -> Type {
        if ty.is_common() {
            return ty;
        }
        if let Some(&known) = self.state.types.get(&ty) {
            return known;
        }
        let mut data = self.source.declarations.type_data(ty).clone();
        match &mut data {
            TypeData::Pointer { pointee, .. } => *pointee = None,
            TypeData::Vector { element, .. }
            | TypeData::ScalableVector { element, .. }
            | TypeData::Array { element, .. } => *element = self.ty(*element),
            TypeData::Function(function) => {
                function.result = self.ty(function.result);
                function.parameters = self.types(&function.parameters);
            }
            TypeData::Target { name, types, .. } => (*name, *types) = (self.symbol(*name), self.types(types)),
            TypeData::Struct(structure) => {
                let body = structure.body.take().map(|body| StructBody { fields: self.types(&body.fields), ..body });
                if let Some(name) = structure.name {
                    let copy = self.named_struct(self.source.declarations.text(name), body);
                    return *self.state.types.entry(ty).or_insert(copy);
                }
                structure.body = body.map(Into::into).unwrap_or_default();
            }
            _ => {}
        }
        let copy = self.context().intern_type(data);
        *self.state.types.entry(ty).or_insert(copy)
    }

    /// The target's struct of this name. If its fields differ from `body`, a number is added to the name.
    fn named_struct(&mut self, name: &str, body: Option<StructBody>) -> Type {
        let target = &mut self.target.declarations;
        let names = std::iter::once(name.to_owned()).chain((1..).map(|number| format!("{name}.{number}")));
        let mut candidates = names.map(|name| target.named_struct_type(target.symbol(&name)));
        let is_new = |ty| target.struct_body(ty).is_none() && !target.named_types.contains(&ty);
        let ty = candidates.find(|&ty| target.struct_body(ty) == body.as_ref() || is_new(ty)).expect("names never end");
        if is_new(ty) {
            if let Some(body) = body {
                target.define_struct(ty, body);
            }
            target.named_types.push(ty);
        }
        ty
    }

    pub(super) fn constant(&mut self, constant: Constant) -> Constant {
        if let Some(&known) = self.state.constants.get(&constant) {
            return known;
        }
        let mut data = self.source.declarations.constant_data(constant).clone();
        match &mut data.kind {
            ConstantKind::Aggregate(members) => {
                for member in members.iter_mut() {
                    *member = self.constant(*member);
                }
            }
            ConstantKind::Expression { op, operands, .. } => {
                *op = self.op(*op);
                for operand in operands.iter_mut() {
                    *operand = self.constant(*operand);
                }
            }
            ConstantKind::Splat(element) => *element = self.constant(*element),
            ConstantKind::Global(global) => *global = self.global(*global),
            ConstantKind::InlineAsm(InlineAsm { text, constraints, .. }) => {
                *text = self.symbol(*text);
                *constraints = self.symbol(*constraints);
            }
            ConstantKind::Metadata(node) => *node = self.node(*node),
            _ => {}
        }
        let ty = self.ty(data.ty);
        let copy = self.context().constant(ty, data.kind);
        *self.state.constants.entry(constant).or_insert(copy)
    }

    fn attachments(&mut self, list: Attachments) -> Attachments {
        if list == Attachments::NONE {
            return list;
        }
        let attachments = self.source.declarations.attachments(list).iter();
        let attachments: Vec<_> = attachments.map(|&(kind, node)| (self.symbol(kind), self.node(node))).collect();
        self.context().attachment_list(&attachments)
    }

    /// Copies metadata. The copy of a node stays empty until [`Copier::finish_metadata`], because chains of nodes can
    /// be long and cyclic, and so must not be followed by recursion.
    pub(super) fn node(&mut self, node: Metadata) -> Metadata {
        let data = match *self.source.declarations.metadata_data(node) {
            MetadataData::Null => MetadataData::Null,
            MetadataData::String(text) => MetadataData::String(self.symbol(text)),
            MetadataData::Literal(text) => MetadataData::Literal(self.symbol(text)),
            MetadataData::Constant(constant) => MetadataData::Constant(self.constant(constant)),
            MetadataData::Tuple { .. } | MetadataData::Specialized { .. } => {
                return *self.state.nodes.entry(node).or_insert_with(|| {
                    let copy = self.target.declarations.reserve_metadata();
                    self.state.unfilled_nodes.push((node, copy));
                    copy
                });
            }
        };
        self.context().metadata(data)
    }

    /// Fills the copies of all nodes that have been reached.
    pub(super) fn finish_metadata(&mut self) {
        while let Some((node, copy)) = self.state.unfilled_nodes.pop() {
            let mut data = self.source.declarations.metadata_data(node).clone();
            match &mut data {
                MetadataData::Tuple { operands, .. } => {
                    for node in operands.iter_mut() {
                        *node = self.node(*node);
                    }
                }
                MetadataData::Specialized { kind, fields, .. } => {
                    *kind = self.symbol(*kind);
                    for (label, value) in fields.iter_mut() {
                        *label = self.symbol(*label);
                        *value = self.node(*value);
                    }
                }
                _ => {}
            }
            self.context().define_metadata(copy, data);
        }
    }
}
