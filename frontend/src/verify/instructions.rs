//! Checks of one instruction at a time.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::globals::{CheckResult, check_constant, require};
use super::typing::{self, TypedValue};
use crate::intrinsic::Intrinsic;
use crate::ir::{
    Access, AtomicOrdering, Body, CallSite, Constant, ConstantKind, Declarations, GlobalId, Instruction, Op, RmwOp,
    Type,
};
use crate::type_name;

pub(super) struct Checker<'a> {
    module: &'a Declarations,
    body: &'a Body,
    /// The function's result type.
    result: Type,
    seen_constants: FxHashSet<Constant>,
    /// A cache of the signatures matched so far: for an intrinsic and a function type, the mask of immediate arguments.
    matched: FxHashMap<(Intrinsic, Type), u32>,
}

impl<'a> Checker<'a> {
    pub(super) fn new(module: &'a Declarations, function: GlobalId, body: &'a Body) -> Checker<'a> {
        let result = module.signature(function).result;
        Checker { module, body, result, seen_constants: FxHashSet::default(), matched: FxHashMap::default() }
    }

    pub(super) fn check(&mut self, instruction: &Instruction) -> CheckResult {
        let module = self.module;
        let mut operands: SmallVec<[TypedValue; 8]> = SmallVec::new();
        for &operand in &instruction.operands {
            if let Some(constant) = operand.as_constant() {
                check_constant(module, constant, &mut self.seen_constants)?;
            }
            operands.push((operand, self.body.value_type(module, operand)));
        }
        let ty = instruction.ty;
        let block_count = match instruction.op {
            Op::Br => 1,
            Op::CondBr => 2,
            Op::Switch | Op::Phi => operands.len(),
            _ => 0,
        };
        require(instruction.blocks.len() == block_count, "the instruction names the wrong number of blocks")?;
        match (instruction.op, &operands[..]) {
            (Op::Phi, _) => {
                let fits = module.is_sized(ty) && operands.iter().all(|&(_, input)| module.same_type(input, ty));
                require(fits, "a phi's values must all have its type, which must have a size")
            }
            (Op::Load(access), &[(_, pointer)]) => {
                require(
                    !access.ordering.is_some_and(|ordering| ordering.releases() && ordering != AtomicOrdering::SeqCst),
                    "a load cannot release",
                )?;
                self.check_access(pointer, ty, access)
            }
            (Op::Store(access), &[(_, value), (_, pointer)]) => {
                require(
                    !access.ordering.is_some_and(|ordering| ordering.acquires() && ordering != AtomicOrdering::SeqCst),
                    "a store cannot acquire",
                )?;
                self.check_access(pointer, value, access)
            }
            (Op::AtomicRmw(op, access), &[(_, pointer), (_, value)]) => {
                let fits = match op {
                    RmwOp::Xchg => module.vector_length(value).is_none(),
                    _ if op.is_float() => module.float_kind(module.scalar_type(value)).is_some(),
                    _ => module.int_bits(value).is_some(),
                };
                require(fits && module.same_type(value, ty), "the operand's type does not suit the atomic operation")?;
                require(access.ordering > Some(AtomicOrdering::Unordered), "atomicrmw cannot be unordered")?;
                self.check_access(pointer, value, access)
            }
            (Op::CmpXchg(access, failure), &[(_, pointer), (_, expected), (_, new)]) => {
                let is_comparable = module.int_bits(new).is_some() || module.address_space(new).is_some();
                require(
                    is_comparable && module.same_type(expected, new),
                    "cmpxchg needs two integers or pointers of one type",
                )?;
                let is_ordered = access.ordering > Some(AtomicOrdering::Unordered)
                    && matches!(failure, AtomicOrdering::Monotonic | AtomicOrdering::Acquire | AtomicOrdering::SeqCst);
                require(is_ordered, "invalid ordering for cmpxchg")?;
                self.check_access(pointer, new, access)
            }
            (Op::Fence(ordering, _), []) => {
                require(ordering >= AtomicOrdering::Acquire, "a fence must acquire or release")
            }
            (Op::Alloca(allocated, _), &[(_, count)]) => require(
                module.is_sized(allocated) && module.int_bits(count).is_some(),
                "alloca needs a sized type and an integer count",
            ),
            (Op::VaArg, &[(_, list)]) => require(module.address_space(list).is_some(), "va_arg needs a pointer"),
            (Op::Call(site), &[.., (callee, pointer)]) => {
                require(module.address_space(pointer).is_some(), "only a pointer can be called")?;
                let is_kernel = module.call_info(site).convention.is_kernel();
                require(!is_kernel || module.as_global(callee).is_none(), "a kernel cannot be called")?;
                self.check_call(site, ty, &operands[..instruction.arguments(module).len()])
            }
            (Op::Intrinsic(intrinsic, site), _) => {
                self.check_intrinsic(intrinsic, site, ty, &operands[..instruction.arguments(module).len()])
            }
            (Op::Br | Op::Unreachable, []) => Ok(()),
            (Op::CondBr, &[(_, condition)]) => require(condition == Type::I1, "a branch's condition must be an i1"),
            (Op::Switch, [(_, ty), cases @ ..]) => self.check_switch(*ty, cases),
            (Op::Ret, [] | [_]) => {
                let found = operands.first().map_or(Type::VOID, |&(_, ty)| ty);
                if module.same_type(found, self.result) {
                    Ok(())
                } else {
                    Err(format!("the function returns '{}'", type_name(module, self.result)))
                }
            }
            (op, _) => {
                let expected = typing::result_type(module, op, &operands, ty)?;
                require(module.same_type(expected, ty), "the result's type does not follow from the operands")
            }
        }
    }

    fn check_access(&self, pointer: Type, value: Type, access: Access) -> CheckResult {
        let module = self.module;
        require(module.address_space(pointer).is_some(), "the address must be a pointer")?;
        require(module.is_sized(value), "the type in memory must have a size")?;
        let is_atomic_type =
            || !module.is_aggregate(value) && module.bit_size(value) >= 8 && module.bit_size(value).is_power_of_two();
        require(
            access.ordering.is_none() || is_atomic_type(),
            "an atomic access must be of a power-of-two number of bytes, and no aggregate",
        )
    }

    fn check_switch(&self, ty: Type, cases: &[TypedValue]) -> CheckResult {
        require(self.module.int_bits(ty).is_some(), "a switch needs an integer")?;
        let mut seen = FxHashSet::default();
        for &(case, case_type) in cases {
            let is_number =
                matches!(self.module.constant_kind(case), Some(ConstantKind::Int(_) | ConstantKind::Wide(_)));
            require(is_number && case_type == ty, "a case must be an integer constant of the switch's type")?;
            require(seen.insert(case), "duplicate case in a switch")?;
        }
        Ok(())
    }

    fn check_call(&self, site: CallSite, result: Type, arguments: &[TypedValue]) -> CheckResult {
        let module = self.module;
        let ty = module.call_info(site).function_type;
        let fits = module.as_function_type(ty).is_some_and(|function| {
            let count = function.parameters.len();
            module.same_type(function.result, result)
                && (arguments.len() == count || function.variadic && arguments.len() > count)
                && function
                    .parameters
                    .iter()
                    .zip(arguments)
                    .all(|(&parameter, &(_, argument))| module.same_type(parameter, argument))
        });
        if fits {
            Ok(())
        } else {
            Err(format!("the arguments do not fit the function type '{}'", type_name(module, ty)))
        }
    }

    fn check_intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        site: CallSite,
        result: Type,
        arguments: &[TypedValue],
    ) -> CheckResult {
        let module = self.module;
        let types: SmallVec<[Type; 8]> = arguments.iter().map(|&(_, ty)| ty).collect();
        let function_type = module.function_type(result, &types);
        let key = (intrinsic, function_type);
        let immediates = match self.matched.get(&key) {
            Some(&immediates) => immediates,
            None => {
                let Some(found) = intrinsic.match_types(module, result, &types) else {
                    let name = module
                        .call_info(site)
                        .declaration
                        .map_or_else(|| intrinsic.base_name(), |global| module.name(global).into());
                    return Err(format!(
                        "the intrinsic '{name}' cannot have the type '{}'",
                        type_name(module, function_type)
                    ));
                };
                *self.matched.entry(key).or_insert(found.immediates)
            }
        };
        let lacks_constant =
            |&index: &usize| immediates >> index & 1 != 0 && module.int_value(arguments[index].0).is_none();
        // The mask of immediate arguments has 32 bits.
        match (0..arguments.len().min(32)).find(lacks_constant) {
            Some(index) => Err(format!("argument {} of '{}' must be a constant", index + 1, intrinsic.base_name())),
            None => Ok(()),
        }
    }
}
