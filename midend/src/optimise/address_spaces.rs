//! `infer-address-spaces`: makes accesses through flat pointers use the address space that the pointers came from.
//!
//! A forward dataflow finds the space of each flat pointer. Each pointer that has a single specific space is then
//! cloned in that space, the accesses switch to the clones, and whatever is left unused is deleted.
//!
//! The host can make only pointers to global memory. So a flat pointer is global if it is a kernel's argument, or is
//! loaded from memory that only the host can have written.

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::intrinsic::Intrinsic::*;
use wavesmith_frontend::ir::address_space::{CONSTANT, FLAT, GLOBAL, LOCAL, PRIVATE};
use wavesmith_frontend::ir::{
    Body, CastOp, Constant, ConstantKind, Declarations, Flags, Inst, Instruction, IntPredicate, LocalName, Op,
    Replacements, Type, Value, ValueKind,
};

use super::retarget_access;
use crate::analysis::{InstSet, pointer_sources, unclobbered_loads, underlying_object, variable_size};
use crate::context::FunctionContext;
use crate::dead_code;

/// The most loads of pointers that are followed back to memory which the host has filled.
const MAX_INDIRECTIONS: usize = 4;

struct Inference<'a> {
    module: &'a Declarations,
    /// Whether the function is a kernel. Its flat arguments then point to global memory, which is all that the host can
    /// pass.
    is_kernel: bool,
    /// The loads of flat pointers that the host has stored.
    from_host: InstSet,
    /// The space of each flat pointer. It is `None` while nothing is known, and that optimism lets a cycle of phis have
    /// a space.
    spaces: SecondaryMap<Inst, Option<u32>>,
    /// The pointers that may be derived from null.
    from_null: InstSet,
    /// The equivalent of each flat pointer in its inferred space.
    specific_pointers: SecondaryMap<Inst, Option<Value>>,
    specific_arguments: Vec<Option<Value>>,
}

pub(super) fn run(ctx: &mut FunctionContext<'_>) -> bool {
    let (module, body) = (ctx.module, &mut *ctx.body);
    let is_flat = |ty| module.address_space(ty) == Some(FLAT);
    let pointer_operands = |inst: Inst| match body[inst].op {
        Op::Store(access) if !access.volatile => 1..2,
        Op::Load(access) | Op::AtomicRmw(_, access) | Op::CmpXchg(access, _) if !access.volatile => 0..1,
        Op::Intrinsic(Memcpy | MemcpyInline | Memmove | Memset | MemsetInline, _) => 0..2,
        Op::Intrinsic(AmdgcnIsShared | AmdgcnIsPrivate, _) => 0..1,
        Op::ICmp(IntPredicate::Eq | IntPredicate::Ne) => 0..2,
        Op::Cast(CastOp::AddrSpaceCast) if module.address_space(body[inst].ty) == Some(LOCAL) => 0..1,
        _ => 0..0,
    };
    let all = body.all_insts().flat_map(|inst| pointer_operands(inst).map(move |index| (inst, index)));
    let mut accesses: Vec<_> =
        all.filter(|&(inst, index)| is_flat(body.value_type(module, body[inst].operands[index]))).collect();
    // Other machines number their address spaces differently.
    if accesses.is_empty() || module.data_layout().alloca_address_space != PRIVATE {
        return false;
    }
    let pointers: Vec<Inst> = body.all_insts().filter(|&inst| is_flat(body[inst].ty)).collect();
    let is_kernel = module[ctx.function].is_kernel();
    let mut inference = Inference {
        module,
        is_kernel,
        from_host: loads_from_host(module, body, is_kernel, &pointers),
        spaces: SecondaryMap::new(),
        from_null: InstSet::default(),
        specific_pointers: SecondaryMap::new(),
        specific_arguments: Vec::new(),
    };
    inference.solve(body, &pointers);
    accesses.retain(|&(inst, index)| {
        let is_read = matches!(body[inst].op, Op::Load(_)) || body[inst].intrinsic().is_some() && index == 1;
        let is_atomic = body[inst].memory_access().is_some_and(|(_, access)| access.ordering.is_some());
        let space_at = |index: usize| inference.space(body, body[inst].operands[index]);
        // The null of LDS and of scratch is -1, so an offset from it could equal a real address.
        let is_from_null = |pointer: &Value| pointer.as_inst().is_some_and(|inst| inference.from_null.contains(inst));
        match space_at(index) {
            None | Some(FLAT) => false,
            Some(space) if matches!(body[inst].op, Op::Cast(_)) => {
                space == LOCAL && !is_from_null(&body[inst].operands[0])
            }
            _ if matches!(body[inst].intrinsic(), Some(AmdgcnIsShared | AmdgcnIsPrivate)) => {
                // A null pointer is in neither aperture, so only an address within a variable is sure to be in one.
                let object = underlying_object(module, body, body[inst].operands[0]);
                matches!(space_at(0), Some(GLOBAL | CONSTANT)) || variable_size(module, body, object).is_some()
            }
            Some(space) if matches!(body[inst].op, Op::ICmp(_)) => {
                space_at(0) == space_at(1)
                    && (matches!(space, GLOBAL | CONSTANT) || !body[inst].operands.iter().any(is_from_null))
            }
            Some(GLOBAL | LOCAL) => true,
            Some(PRIVATE) => !is_atomic,
            space => space == Some(CONSTANT) && is_read && !is_atomic,
        }
    });
    if accesses.is_empty() {
        return false;
    }
    inference.clone_pointers(body, &pointers);
    let mut replacements = Replacements::default();
    for (inst, index) in accesses {
        let pointer = body[inst].operands[index];
        let space = inference.space(body, pointer).expect("the pointer has a specific space");
        match body[inst].intrinsic() {
            Some(AmdgcnIsShared) => replacements.insert(inst, module.int(Type::I1, (space == LOCAL).into()).into()),
            Some(AmdgcnIsPrivate) => replacements.insert(inst, module.int(Type::I1, (space == PRIVATE).into()).into()),
            _ if matches!(body[inst].op, Op::Cast(_)) => {
                replacements.insert(inst, inference.specific_pointer(pointer, module.pointer_type(space)));
            }
            _ => {
                body[inst].operands[index] = inference.specific_pointer(pointer, module.pointer_type(space));
                retarget_access(module, &mut body[inst]);
            }
        }
    }
    inference.cast_global_clones(body, &pointers);
    replacements.apply(body);
    dead_code::sweep(body);
    true
}

/// Those of `pointers` that are loaded from constant memory, or in a kernel from global memory that is as the host left
/// it.
fn loads_from_host(module: &Declarations, body: &Body, is_kernel: bool, pointers: &[Inst]) -> InstSet {
    let mut from_host = InstSet::default();
    let mut unclobbered = None;
    for &load in pointers.iter().filter(|&&inst| matches!(body[inst].op, Op::Load(access) if access.is_simple())) {
        let is_from_host = match module.address_space(body.value_type(module, body[load].operands[0])) {
            _ if !is_filled_by_host(module, body, is_kernel, body[load].operands[0]) => false,
            Some(CONSTANT) => true,
            Some(GLOBAL) => {
                is_kernel && unclobbered.get_or_insert_with(|| unclobbered_loads(module, body)).contains(load)
            }
            _ => false,
        };
        if is_from_host {
            from_host.insert(load);
        }
    }
    from_host
}

/// Whether a pointer is sure not to point into the initialiser of a variable, which could hold the address of LDS.
fn is_filled_by_host(module: &Declarations, body: &Body, is_kernel: bool, mut pointer: Value) -> bool {
    for _ in 0..MAX_INDIRECTIONS {
        let object = underlying_object(module, body, pointer);
        match body.definition(object) {
            Some(load) if matches!(load.op, Op::Load(_)) => pointer = load.operands[0],
            Some(source) => return matches!(source.intrinsic(), Some(AmdgcnKernargSegmentPtr | AmdgcnImplicitargPtr)),
            None if object.as_argument().is_some() => return is_kernel,
            None => {
                let variable = module.as_global(object).and_then(|global| module[global].as_variable());
                return variable
                    .is_some_and(|variable| variable.initializer.is_none_or(|value| module.is_zero(value.into())));
            }
        }
    }
    false
}

impl Inference<'_> {
    /// The constant that a flat constant expression was cast from, with the same offset added.
    fn specific_constant(&self, constant: Constant) -> Option<Constant> {
        let module = self.module;
        let ConstantKind::Expression { op, flags, ref operands } = module.constant_data(constant).kind else {
            return None;
        };
        match op {
            Op::Cast(CastOp::AddrSpaceCast) => Some(operands[0]),
            Op::Cast(CastOp::Bitcast) => self.specific_constant(operands[0]),
            Op::GetElementPtr(_) => {
                let base = self.specific_constant(operands[0])?;
                let operands = [base].iter().chain(&operands[1..]).copied().collect();
                Some(module.constant(module.constant_data(base).ty, ConstantKind::Expression { op, flags, operands }))
            }
            _ => None,
        }
    }

    /// The space that a pointer is known to point into: `FLAT` if it may be any, and `None` while nothing is known.
    fn space(&self, body: &Body, pointer: Value) -> Option<u32> {
        let module = self.module;
        match (module.address_space(body.value_type(module, pointer)), pointer.kind()) {
            (Some(FLAT), ValueKind::Inst(inst)) => self.spaces[inst],
            (Some(FLAT), ValueKind::Argument(_)) if self.is_kernel => Some(GLOBAL),
            (Some(FLAT), ValueKind::Constant(_)) if module.is_undefined(pointer) || module.is_zero(pointer) => None,
            (Some(FLAT), ValueKind::Constant(constant))
                if let Some(specific_pointer) = self.specific_constant(constant) =>
            {
                self.space(body, specific_pointer.into())
            }
            (space @ Some(GLOBAL | LOCAL | CONSTANT | PRIVATE), _) => space,
            _ => Some(FLAT),
        }
    }

    /// Propagates the spaces to a fixed point. A pointer that two different spaces reach stays flat.
    fn solve(&mut self, body: &Body, pointers: &[Inst]) {
        let mut users: SecondaryMap<Inst, Vec<Inst>> = SecondaryMap::new();
        let mut pending: Vec<(Inst, u32)> = Vec::new();
        for &inst in pointers {
            let inputs = &body[inst].operands[pointer_sources(&body[inst])];
            pending.extend(inputs.iter().filter_map(|&input| Some((inst, self.space(body, input)?))));
            if inputs.is_empty() {
                pending.push((inst, if self.from_host.contains(inst) { GLOBAL } else { FLAT }));
            }
            for input in inputs.iter().filter_map(|input| input.as_inst()) {
                users[input].push(inst);
            }
        }
        self.propagate(&users, pending);
        // What is derived only from null and undefined pointers may be any address.
        let unknown = pointers.iter().filter(|&&inst| self.spaces[inst].is_none());
        self.propagate(&users, unknown.map(|&inst| (inst, FLAT)).collect());
        let takes_null = |&inst: &Inst| {
            body[inst].operands[pointer_sources(&body[inst])].iter().any(|&input| self.module.is_zero(input))
        };
        let mut pending: Vec<Inst> = pointers.iter().copied().filter(takes_null).collect();
        while let Some(inst) = pending.pop() {
            if !self.from_null.contains(inst) {
                self.from_null.insert(inst);
                pending.extend(&users[inst]);
            }
        }
    }

    /// Joins each arriving space into that of its pointer, and of the pointers derived from it.
    fn propagate(&mut self, users: &SecondaryMap<Inst, Vec<Inst>>, mut pending: Vec<(Inst, u32)>) {
        while let Some((inst, arriving)) = pending.pop() {
            let joined = if self.spaces[inst].is_none_or(|space| space == arriving) { arriving } else { FLAT };
            if self.spaces[inst].replace(joined) != Some(joined) {
                pending.extend(users[inst].iter().map(|&user| (user, joined)));
            }
        }
    }

    /// The equivalent of a flat pointer in the space of `ty`. A null or undefined pointer becomes null.
    fn specific_pointer(&self, pointer: Value, ty: Type) -> Value {
        let specific_pointer = match pointer.kind() {
            ValueKind::Inst(inst) => self.specific_pointers[inst],
            ValueKind::Argument(index) => self.specific_arguments[index],
            ValueKind::Constant(constant) => self.specific_constant(constant).map(Value::from),
        };
        specific_pointer.unwrap_or_else(|| {
            let null = self.module.zero(self.module.pointer_type(FLAT));
            let op = Op::Cast(CastOp::AddrSpaceCast);
            match self.module.address_space(ty) {
                Some(GLOBAL | CONSTANT) => self.module.zero(ty).into(),
                _ => self
                    .module
                    .constant(ty, ConstantKind::Expression { op, flags: Flags::NONE, operands: [null].into() })
                    .into(),
            }
        })
    }

    /// Makes each flat phi of global pointers a cast of its clone. A use that stays flat would otherwise keep a second
    /// copy of the pointer alive around a loop.
    fn cast_global_clones(&self, body: &mut Body, pointers: &[Inst]) {
        let mut blocks = Vec::new();
        for &phi in pointers.iter().filter(|&&inst| self.spaces[inst] == Some(GLOBAL)) {
            let Instruction { op: Op::Phi, ty, parent, position, .. } = body[phi] else { continue };
            let clone = self.specific_pointers[phi].expect("a global pointer has a clone");
            body[phi] =
                Instruction { parent, position, ..Instruction::new(Op::Cast(CastOp::AddrSpaceCast), ty, &[clone]) };
            blocks.push(parent);
        }
        blocks.dedup();
        for block in blocks {
            let Body { blocks, insts, .. } = body;
            blocks[block].insts.sort_by_key(|&inst| insts[inst].op != Op::Phi);
        }
    }

    /// Fills `specific_pointers` and `specific_arguments`, cloning the address computations in their inferred spaces.
    fn clone_pointers(&mut self, body: &mut Body, pointers: &[Inst]) {
        let (module, entry) = (self.module, body.entry());
        for index in 0..body.arguments.len() {
            let cast =
                Instruction::new(Op::Cast(CastOp::AddrSpaceCast), Type::GLOBAL_POINTER, &[Value::argument(index)]);
            let is_wanted = self.is_kernel && module.address_space(body.arguments[index].ty) == Some(FLAT);
            self.specific_arguments.push(is_wanted.then(|| body.insert(entry, 0, cast).into()));
        }
        let mut copies: SecondaryMap<Inst, Option<Inst>> = SecondaryMap::new();
        for &inst in pointers {
            let Some(ty) = self.spaces[inst].filter(|&space| space != FLAT).map(|space| module.pointer_type(space))
            else {
                continue;
            };
            self.specific_pointers[inst] = Some(match body[inst].op {
                Op::Cast(CastOp::AddrSpaceCast) => body[inst].operands[0],
                _ => {
                    let mut copy = Instruction { ty, name: LocalName::NONE, ..body[inst].clone() };
                    if self.from_host.contains(inst) {
                        let cast = Instruction::new(Op::Cast(CastOp::AddrSpaceCast), ty, &[inst.into()]);
                        copy = Instruction { parent: copy.parent, position: copy.position, ..cast };
                    }
                    let copy = body.insts.push(copy);
                    copies[inst] = Some(copy);
                    copy.into()
                }
            });
        }
        for copy in copies.values().copied().flatten() {
            if body[copy].op == Op::Cast(CastOp::AddrSpaceCast) {
                continue;
            }
            for index in pointer_sources(&body[copy]) {
                body[copy].operands[index] = self.specific_pointer(body[copy].operands[index], body[copy].ty);
            }
        }
        for &block in &body.layout {
            let with_copy = |&inst: &Inst| [Some(inst), copies[inst]].into_iter().flatten();
            body.blocks[block].insts = body.blocks[block].insts.iter().flat_map(with_copy).collect();
        }
    }
}
