//! Expands calls. Hints are dropped, questions about the target are folded, operand bundles are stripped, and the other
//! intrinsics go to their own expansions.

use wavesmith_frontend::intrinsic::Intrinsic::{self, *};
use wavesmith_frontend::intrinsic::Properties;
use wavesmith_frontend::ir::{
    Access, Align, BinaryOp, CallInfo, CastOp, Declarations, Inst, Instruction, Op, Type, Value,
};
use wavesmith_frontend::{Diagnostic, Result};

use super::Expander;
use crate::rewrite::Outcome;

/// Whether an instruction is a call that this module handles. An elementwise intrinsic is expanded as arithmetic is,
/// unless it has operand bundles.
#[inline]
pub(super) fn is_wanted(module: &Declarations, instruction: &Instruction) -> bool {
    match instruction.op {
        Op::Intrinsic(intrinsic, site) => {
            !intrinsic.has(Properties::ELEMENTWISE) || !module.call_info(site).bundles.is_empty()
        }
        Op::Call(_) => true,
        _ => false,
    }
}

impl Expander<'_, '_> {
    pub(super) fn call(&mut self, inst: Inst, call: &Instruction) -> Result<Outcome> {
        let module = self.module;
        let ty = call.ty;
        let arguments = call.arguments(module);
        let Some(intrinsic) = call.intrinsic() else {
            let callee = call.callee().and_then(|callee| module.as_global(callee));
            if let Some(callee) = callee
                .filter(|&callee| module[callee].as_function().is_some_and(|function| function.intrinsic.is_some()))
            {
                return Err(Diagnostic::unsupported(
                    call.position,
                    format_args!("the intrinsic '{}'", module.name(callee)),
                ));
            }
            return self.strip_bundles(inst, call);
        };
        let value = match intrinsic {
            LifetimeStart | LifetimeEnd | InvariantEnd | Assume | NoaliasScopeDecl | Sideeffect | Donothing
            | FakeUse | VarAnnotation | Prefetch | CodeviewAnnotation | XrayCustomevent | XrayTypedevent
            | RelocNone => return Ok(Outcome::Remove),
            AllowRuntimeCheck | AllowUbsanCheck | WidenableCondition | TypeTest | PublicTypeTest => Value::TRUE,
            // Only a landing pad asks for a type's number, and a dynamic `alloca` starts at the stack pointer.
            EhTypeidFor | GetDynamicAreaOffset => self.int(ty, 0),
            Variant(variant) => return self.variant(variant, call),
            GetRounding => self.get_rounding(),
            SetRounding => {
                self.set_rounding(arguments[0]);
                return Ok(Outcome::Remove);
            }
            // Only `invariant.end` and operand bundles use these results, and both are dropped.
            InvariantStart | ConvergenceEntry | ConvergenceAnchor | ConvergenceLoop => self.poison(ty),
            Expect
            | ExpectWithProbability
            | LaunderInvariantGroup
            | StripInvariantGroup
            | SsaCopy
            | Annotation
            | PtrAnnotation => arguments[0],
            IsConstant => self.int(
                ty,
                (module.int_value(arguments[0]).is_some() || module.float_value(arguments[0]).is_some()).into(),
            ),
            Stepvector => module.step_vector(ty).into(),
            // The size is unknown. The second argument says whether that is reported as 0 or as -1.
            Objectsize if arguments[1] == Value::FALSE => self.all_ones(ty),
            Objectsize => self.int(ty, 0),
            AmdgcnWavefrontsize => self.i32(self.target.wave_size),
            AmdgcnDead => self.poison(ty),
            AmdgcnAddrspacecastNonnull
                if module.vector_length(ty) == module.vector_length(self.type_of(arguments[0])) =>
            {
                self.cast(CastOp::AddrSpaceCast, arguments[0], ty)
            }
            AmdgcnMulI24 | AmdgcnMulU24 if ty == Type::I64 => {
                let high = if intrinsic == AmdgcnMulI24 { AmdgcnMulhiI24 } else { AmdgcnMulhiU24 };
                let halves = [intrinsic, high].map(|half| self.apply(half, arguments));
                self.join_i64(halves)
            }
            VectorReverse | VectorExtract | VectorInsert | VectorSplice | VectorSpliceLeft | VectorSpliceRight
            | VectorInterleave2 | VectorDeinterleave2 | VectorCompress => self.rearrange(intrinsic, ty, arguments)?,
            GetActiveLaneMask | LoopDependenceWarMask | LoopDependenceRawMask | VectorMatch => {
                self.make_mask(intrinsic, ty, arguments)?
            }
            CttzElts => self.count_trailing_zero_elements(ty, arguments[0]),
            GetVectorLength
                if arguments[2] == Value::FALSE && module.int_bits(self.type_of(arguments[0])).is_some() =>
            {
                let wide = module.int_type(self.bit_width(arguments[0]).max(32));
                let bounds = [arguments[0], arguments[1]].map(|bound| self.zext(bound, wide));
                let length = self.scalar_intrinsic(Umin, wide, &bounds)?;
                self.zext(length, ty)
            }
            VectorPartialReduceAdd | VectorPartialReduceFadd => {
                self.partial_sums(intrinsic, arguments[0], arguments[1])?
            }
            LoadRelative if module.int_bits(self.type_of(arguments[1])).is_some() => {
                let entry = self.offset_pointer(arguments[0], arguments[1]);
                let offset = self.load(Type::I32, entry, Access::aligned(Align::of(4)));
                self.emit(Op::GetElementPtr(Type::I8), ty, &[arguments[0], offset])
            }
            MemsetPattern => return self.fill_with_pattern(call).map(|()| Outcome::Remove),
            MaskedExpandload | MaskedCompressstore => return self.packed_access(intrinsic, call),
            HistogramAdd | HistogramUaddSat | HistogramUmax | HistogramUmin => {
                return self.histogram(intrinsic, [arguments[0], arguments[1], arguments[2]]).map(|()| Outcome::Remove);
            }
            AmdgcnFdivFast => self.divide_fast(arguments[0], arguments[1]),
            AmdgcnLdexp if module.vector_length(ty).is_none() => self.scalar_intrinsic(Ldexp, ty, arguments)?,
            ConvertToFp16 | ConvertFromFp16 if [ty, self.type_of(arguments[0])].contains(&Type::HALF) => {
                self.bitcast(arguments[0], ty)
            }
            ConvertToFp16
                if module.vector_length(self.type_of(arguments[0])).is_none() && self.bit_width(arguments[0]) <= 64 =>
            {
                let half = self.convert(CastOp::FpTrunc, arguments[0], Type::HALF);
                self.bitcast(half, ty)
            }
            ConvertFromFp16 if matches!(ty, Type::BFLOAT | Type::FLOAT | Type::DOUBLE) => {
                let half = self.bitcast(arguments[0], Type::HALF);
                let float = self.cast(CastOp::FpExt, half, Type::FLOAT);
                self.convert(if ty == Type::BFLOAT { CastOp::FpTrunc } else { CastOp::FpExt }, float, ty)
            }
            Memcpy | MemcpyInline | Memmove | Memset | MemsetInline => {
                return self.memory_intrinsic(intrinsic, call).map(|()| Outcome::Remove);
            }
            MaskedLoad | MaskedGather | MaskedStore | MaskedScatter => return self.masked_access(intrinsic, call),
            AmdgcnIfBreak => {
                let breaking = self.intrinsic(AmdgcnBallot, ty, &arguments[..1]);
                self.binary(BinaryOp::Or, arguments[1], breaking)
            }
            AmdgcnIf | AmdgcnElse | AmdgcnLoop | AmdgcnEndCf => {
                let what = format!("'{}' in the input, which only the compiler may add,", intrinsic.base_name());
                return Err(Diagnostic::unsupported(call.position, what));
            }
            _ => match (Self::reduction_step(intrinsic), self.wave_reduction(intrinsic, ty)) {
                (Some(step), _) => self.reduce(intrinsic, step, ty, arguments)?,
                (_, Some(reduction)) => self.scan_over_wave(reduction, arguments[0]).total,
                _ => return self.strip_bundles(inst, call),
            },
        };
        Ok(Outcome::Replace(value))
    }

    /// Drops a call's `convergencectrl` bundle. By now the control-flow graph says all that the tokens did.
    fn strip_bundles(&mut self, inst: Inst, call: &Instruction) -> Result<Outcome> {
        let module = self.module;
        let (Op::Call(site) | Op::Intrinsic(_, site)) = call.op else { return Ok(Outcome::Keep) };
        let info = module.call_info(site);
        if !info.bundles.is_empty() {
            let site = module.call_site(&CallInfo { bundles: Vec::new(), ..info.clone() });
            self.body[inst].op =
                call.intrinsic().map_or(Op::Call(site), |intrinsic: Intrinsic| Op::Intrinsic(intrinsic, site));
            self.body[inst].operands = call.arguments(module).iter().copied().chain(call.callee()).collect();
        }
        Ok(Outcome::Keep)
    }
}
