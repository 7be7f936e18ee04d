//! One row for each intrinsic: its variant, its name after `llvm.`, its signature and its properties.
//!
//! A signature is `result(parameters)`, and older forms follow after `|`. A `#` marks an immediate argument, and `p4`
//! is a pointer to address space 4. `float0`, `int1` and the like are overloaded types, and the same number means the
//! same type. `ir/intrinsic_signature.rs` has the whole notation.

use super::{BufferIntrinsic, ImageIntrinsic, MachineIntrinsic, Properties, VariantIntrinsic};

pub(super) struct Row {
    pub(super) name: &'static str,
    pub(super) signature: &'static str,
    pub(super) properties: Properties,
}

// These are the rows' short names for the constants of `Properties`, which are documented there.
const PURE: Properties = Properties::PURE;
const ELEMENTWISE: Properties = Properties::ELEMENTWISE;
const READS: Properties = Properties::READS_MEMORY;
const WRITES: Properties = Properties::WRITES_MEMORY;
const ARGUMENTS: Properties = Properties::ARGUMENT_MEMORY;
const EFFECTS: Properties = Properties::SIDE_EFFECTS;
const CONVERGENT: Properties = Properties::CONVERGENT;
const BARRIER: Properties = Properties::BARRIER;
const NO_DUPLICATE: Properties = Properties::NO_DUPLICATE;
const DIVERGENT: Properties = Properties::SOURCE_OF_DIVERGENCE;
const UNIFORM: Properties = Properties::ALWAYS_UNIFORM;

/// The row of an intrinsic that is not in the table, of which passes must assume the worst.
static UNKNOWN: Row = Row {
    name: "unknown",
    signature: "",
    properties: READS.with(WRITES).with(EFFECTS).with(CONVERGENT).with(DIVERGENT),
};

macro_rules! intrinsics {
    ($($variant:ident = $name:literal, $signature:literal, $($property:ident)|+;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Intrinsic {
            $($variant,)*
            Image(ImageIntrinsic),
            Buffer(BufferIntrinsic),
            Machine(MachineIntrinsic),
            Variant(VariantIntrinsic),
            /// Any other `llvm.*`. Calls of it are ordinary calls of its declaration.
            Unknown,
        }

        /// The index of each intrinsic in `ROWS`.
        enum RowIndex {
            $($variant,)*
        }

        /// The rows are a `static`, because a `const` would be copied into each codegen unit that reads it, and the
        /// loader would relocate every copy.
        static ROWS: [Row; [$($name),*].len()] =
            [$(Row { name: $name, signature: $signature, properties: PURE$(.with($property))+ },)*];

        impl Intrinsic {
            #[inline]
            pub(super) fn row(self) -> &'static Row {
                match self {
                    $(Intrinsic::$variant => &ROWS[RowIndex::$variant as usize],)*
                    _ => &UNKNOWN,
                }
            }
        }

        pub(super) fn find(name: &str) -> Option<Intrinsic> {
            match name {
                $($name => Some(Intrinsic::$variant),)*
                _ => None,
            }
        }
    };
}

intrinsics! {
    // Floating point.
    Fabs = "fabs", "float0(float0)", ELEMENTWISE;
    Sqrt = "sqrt", "float0(float0)", ELEMENTWISE;
    Floor = "floor", "float0(float0)", ELEMENTWISE;
    Ceil = "ceil", "float0(float0)", ELEMENTWISE;
    Trunc = "trunc", "float0(float0)", ELEMENTWISE;
    Rint = "rint", "float0(float0)", ELEMENTWISE;
    Nearbyint = "nearbyint", "float0(float0)", ELEMENTWISE;
    Round = "round", "float0(float0)", ELEMENTWISE;
    Roundeven = "roundeven", "float0(float0)", ELEMENTWISE;
    Canonicalize = "canonicalize", "float0(float0)", ELEMENTWISE;
    Sin = "sin", "float0(float0)", ELEMENTWISE;
    Cos = "cos", "float0(float0)", ELEMENTWISE;
    Tan = "tan", "float0(float0)", ELEMENTWISE;
    Exp = "exp", "float0(float0)", ELEMENTWISE;
    Exp2 = "exp2", "float0(float0)", ELEMENTWISE;
    Exp10 = "exp10", "float0(float0)", ELEMENTWISE;
    Log = "log", "float0(float0)", ELEMENTWISE;
    Log2 = "log2", "float0(float0)", ELEMENTWISE;
    Log10 = "log10", "float0(float0)", ELEMENTWISE;
    ArithmeticFence = "arithmetic.fence", "float0(float0)", ELEMENTWISE;
    Copysign = "copysign", "float0(float0 float0)", ELEMENTWISE;
    Minnum = "minnum", "float0(float0 float0)", ELEMENTWISE;
    Maxnum = "maxnum", "float0(float0 float0)", ELEMENTWISE;
    Minimum = "minimum", "float0(float0 float0)", ELEMENTWISE;
    Maximum = "maximum", "float0(float0 float0)", ELEMENTWISE;
    Minimumnum = "minimumnum", "float0(float0 float0)", ELEMENTWISE;
    Maximumnum = "maximumnum", "float0(float0 float0)", ELEMENTWISE;
    Pow = "pow", "float0(float0 float0)", ELEMENTWISE;
    Fma = "fma", "float0(float0 float0 float0)", ELEMENTWISE;
    Fmuladd = "fmuladd", "float0(float0 float0 float0)", ELEMENTWISE;
    Ldexp = "ldexp", "float0(float0 int1)", ELEMENTWISE;
    Powi = "powi", "float0(float0 int1)", ELEMENTWISE;
    Frexp = "frexp", "{float0 int1}(float0)", ELEMENTWISE;
    Modf = "modf", "{float0 float0}(float0)", ELEMENTWISE;
    Sincos = "sincos", "{float0 float0}(float0)", ELEMENTWISE;
    Lround = "lround", "int0(float1)", ELEMENTWISE;
    Llround = "llround", "int0(float1)", ELEMENTWISE;
    Lrint = "lrint", "int0(float1)", ELEMENTWISE;
    Llrint = "llrint", "int0(float1)", ELEMENTWISE;
    FptosiSat = "fptosi.sat", "int0(float1)", ELEMENTWISE;
    FptouiSat = "fptoui.sat", "int0(float1)", ELEMENTWISE;
    FptruncRound = "fptrunc.round", "float0(float1 metadata)", ELEMENTWISE;
    IsFpclass = "is.fpclass", "bool0(float0 #i32)", ELEMENTWISE;
    ConvertToFp16 = "convert.to.fp16", "i16(float0)", PURE;
    ConvertFromFp16 = "convert.from.fp16", "float0(i16)", PURE;
    // Our own: the argument, as a value that is computed here and of which nothing is known.
    Pinned = "wavesmith.pinned", "any0(any0)", EFFECTS;

    // The floating-point environment.
    GetRounding = "get.rounding", "i32()", EFFECTS | UNIFORM;
    SetRounding = "set.rounding", "void(i32)", EFFECTS;
    GetFpenv = "get.fpenv", "int0()", EFFECTS | UNIFORM;
    SetFpenv = "set.fpenv", "void(int0)", EFFECTS;
    GetFpmode = "get.fpmode", "int0()", EFFECTS | UNIFORM;
    SetFpmode = "set.fpmode", "void(int0)", EFFECTS;

    // Integers.
    Smin = "smin", "int0(int0 int0)", ELEMENTWISE;
    Smax = "smax", "int0(int0 int0)", ELEMENTWISE;
    Umin = "umin", "int0(int0 int0)", ELEMENTWISE;
    Umax = "umax", "int0(int0 int0)", ELEMENTWISE;
    SaddSat = "sadd.sat", "int0(int0 int0)", ELEMENTWISE;
    UaddSat = "uadd.sat", "int0(int0 int0)", ELEMENTWISE;
    SsubSat = "ssub.sat", "int0(int0 int0)", ELEMENTWISE;
    UsubSat = "usub.sat", "int0(int0 int0)", ELEMENTWISE;
    SshlSat = "sshl.sat", "int0(int0 int0)", ELEMENTWISE;
    UshlSat = "ushl.sat", "int0(int0 int0)", ELEMENTWISE;
    Abs = "abs", "int0(int0 #i1)", ELEMENTWISE;
    Ctlz = "ctlz", "int0(int0 #i1)", ELEMENTWISE;
    Cttz = "cttz", "int0(int0 #i1)", ELEMENTWISE;
    Ctpop = "ctpop", "int0(int0)", ELEMENTWISE;
    Bswap = "bswap", "int0(int0)", ELEMENTWISE;
    Bitreverse = "bitreverse", "int0(int0)", ELEMENTWISE;
    Fshl = "fshl", "int0(int0 int0 int0)", ELEMENTWISE;
    Fshr = "fshr", "int0(int0 int0 int0)", ELEMENTWISE;
    SmulFix = "smul.fix", "int0(int0 int0 #i32)", ELEMENTWISE;
    UmulFix = "umul.fix", "int0(int0 int0 #i32)", ELEMENTWISE;
    SmulFixSat = "smul.fix.sat", "int0(int0 int0 #i32)", ELEMENTWISE;
    UmulFixSat = "umul.fix.sat", "int0(int0 int0 #i32)", ELEMENTWISE;
    SdivFix = "sdiv.fix", "int0(int0 int0 #i32)", ELEMENTWISE;
    UdivFix = "udiv.fix", "int0(int0 int0 #i32)", ELEMENTWISE;
    SdivFixSat = "sdiv.fix.sat", "int0(int0 int0 #i32)", ELEMENTWISE;
    UdivFixSat = "udiv.fix.sat", "int0(int0 int0 #i32)", ELEMENTWISE;
    Clmul = "clmul", "int0(int0 int0)", ELEMENTWISE;
    Scmp = "scmp", "int0(int1 int1)", ELEMENTWISE;
    Ucmp = "ucmp", "int0(int1 int1)", ELEMENTWISE;
    SaddWithOverflow = "sadd.with.overflow", "{int0 bool0}(int0 int0)", ELEMENTWISE;
    UaddWithOverflow = "uadd.with.overflow", "{int0 bool0}(int0 int0)", ELEMENTWISE;
    SsubWithOverflow = "ssub.with.overflow", "{int0 bool0}(int0 int0)", ELEMENTWISE;
    UsubWithOverflow = "usub.with.overflow", "{int0 bool0}(int0 int0)", ELEMENTWISE;
    SmulWithOverflow = "smul.with.overflow", "{int0 bool0}(int0 int0)", ELEMENTWISE;
    UmulWithOverflow = "umul.with.overflow", "{int0 bool0}(int0 int0)", ELEMENTWISE;

    // Shuffles.
    VectorReverse = "vector.reverse", "vector0(vector0)", PURE;
    VectorExtract = "vector.extract", "vector0(vector1 #i64)", PURE;
    Stepvector = "stepvector", "int0()", PURE;
    VectorInsert = "vector.insert", "vector0(vector0 vector1 #i64)", PURE;
    VectorSplice = "vector.splice", "vector0(vector0 vector0 #i32)", PURE;
    VectorSpliceLeft = "vector.splice.left", "vector0(vector0 vector0 #i32)", PURE;
    VectorSpliceRight = "vector.splice.right", "vector0(vector0 vector0 #i32)", PURE;
    VectorInterleave2 = "vector.interleave2", "vector0(vector5 vector5)", PURE;
    VectorDeinterleave2 = "vector.deinterleave2", "{vector5 vector5}(vector0)", PURE;
    ExtractLastActive = "experimental.vector.extract.last.active", "element0(vector0 bool0 element0)", PURE;
    VectorCompress = "experimental.vector.compress", "vector0(vector0 bool0 vector0)", PURE;

    // Masks, and the lengths of vectors.
    GetActiveLaneMask = "get.active.lane.mask", "vector0(int1 int1)", PURE;
    LoopDependenceWarMask = "loop.dependence.war.mask", "vector0(p0 p0 #i64)", PURE;
    LoopDependenceRawMask = "loop.dependence.raw.mask", "vector0(p0 p0 #i64)", PURE;
    VectorMatch = "experimental.vector.match", "bool0(int0 int1 bool0)", PURE;
    CttzElts = "experimental.cttz.elts", "int0(int1 #i1)", PURE;
    GetVectorLength = "experimental.get.vector.length", "i32(int0 #i32 #i1)", PURE;

    // Reductions.
    VectorPartialReduceAdd = "vector.partial.reduce.add", "int0(int0 int1)", PURE;
    VectorPartialReduceFadd = "vector.partial.reduce.fadd", "float0(float0 float1)", PURE;
    VectorReduceAdd = "vector.reduce.add", "element0(vector0)", PURE;
    VectorReduceMul = "vector.reduce.mul", "element0(vector0)", PURE;
    VectorReduceAnd = "vector.reduce.and", "element0(vector0)", PURE;
    VectorReduceOr = "vector.reduce.or", "element0(vector0)", PURE;
    VectorReduceXor = "vector.reduce.xor", "element0(vector0)", PURE;
    VectorReduceSmin = "vector.reduce.smin", "element0(vector0)", PURE;
    VectorReduceSmax = "vector.reduce.smax", "element0(vector0)", PURE;
    VectorReduceUmin = "vector.reduce.umin", "element0(vector0)", PURE;
    VectorReduceUmax = "vector.reduce.umax", "element0(vector0)", PURE;
    VectorReduceFmin = "vector.reduce.fmin", "element0(vector0)", PURE;
    VectorReduceFmax = "vector.reduce.fmax", "element0(vector0)", PURE;
    VectorReduceFminimum = "vector.reduce.fminimum", "element0(vector0)", PURE;
    VectorReduceFmaximum = "vector.reduce.fmaximum", "element0(vector0)", PURE;
    VectorReduceFadd = "vector.reduce.fadd", "element0(element0 vector0)", PURE;
    VectorReduceFmul = "vector.reduce.fmul", "element0(element0 vector0)", PURE;

    // Memory.
    Memcpy = "memcpy", "void(ptr0 ptr1 int2 #i1)|void(ptr0 ptr1 int2 #i32 #i1)", READS | WRITES | ARGUMENTS;
    MemcpyInline = "memcpy.inline", "void(ptr0 ptr1 int2 #i1)|void(ptr0 ptr1 int2 #i32 #i1)", READS | WRITES | ARGUMENTS;
    Memmove = "memmove", "void(ptr0 ptr1 int2 #i1)|void(ptr0 ptr1 int2 #i32 #i1)", READS | WRITES | ARGUMENTS;
    Memset = "memset", "void(ptr0 i8 int1 #i1)|void(ptr0 i8 int1 #i32 #i1)", WRITES | ARGUMENTS;
    MemsetInline = "memset.inline", "void(ptr0 i8 int1 #i1)|void(ptr0 i8 int1 #i32 #i1)", WRITES | ARGUMENTS;
    MaskedLoad = "masked.load", "vector0(ptr1 bool0 vector0)|vector0(ptr1 #i32 bool0 vector0)", READS | ARGUMENTS;
    MaskedGather = "masked.gather", "vector0(ptr1 bool0 vector0)|vector0(ptr1 #i32 bool0 vector0)", READS | ARGUMENTS;
    MaskedStore = "masked.store", "void(vector0 ptr1 bool0)|void(vector0 ptr1 #i32 bool0)", WRITES | ARGUMENTS;
    MaskedScatter = "masked.scatter", "void(vector0 ptr1 bool0)|void(vector0 ptr1 #i32 bool0)", WRITES | ARGUMENTS;
    MaskedExpandload = "masked.expandload", "vector0(ptr5 bool0 vector0)", READS | DIVERGENT;
    MaskedCompressstore = "masked.compressstore", "void(vector0 ptr5 bool0)", WRITES;
    MemsetPattern = "experimental.memset.pattern", "void(ptr0 any1 int2 #i1)", WRITES | EFFECTS;
    HistogramAdd = "experimental.vector.histogram.add", "void(ptr0 int1 bool0)", READS | WRITES;
    HistogramUaddSat = "experimental.vector.histogram.uadd.sat", "void(ptr0 int1 bool0)", READS | WRITES;
    HistogramUmax = "experimental.vector.histogram.umax", "void(ptr0 int1 bool0)", READS | WRITES;
    HistogramUmin = "experimental.vector.histogram.umin", "void(ptr0 int1 bool0)", READS | WRITES;
    LoadRelative = "load.relative", "p0(p0 int0)", READS | DIVERGENT;
    Ptrmask = "ptrmask", "ptr0(ptr0 int1)", ELEMENTWISE;
    VaStart = "va_start", "void(ptr0)", READS | WRITES | EFFECTS;
    VaCopy = "va_copy", "void(ptr0 ptr0)", READS | WRITES | EFFECTS;
    VaEnd = "va_end", "void(ptr0)", READS | WRITES | EFFECTS;
    Stacksave = "stacksave", "ptr0()", EFFECTS;
    Stackaddress = "stackaddress", "ptr0()", EFFECTS;
    GetDynamicAreaOffset = "get.dynamic.area.offset", "int0()", PURE;
    Stackrestore = "stackrestore", "void(ptr0)", EFFECTS;

    // Hints.
    LifetimeStart = "lifetime.start", "void(ptr0)|void(i64 ptr0)", EFFECTS;
    LifetimeEnd = "lifetime.end", "void(ptr0)|void(i64 ptr0)", EFFECTS;
    InvariantStart = "invariant.start", "p0(i64 ptr0)", EFFECTS;
    InvariantEnd = "invariant.end", "void(p0 i64 ptr0)", EFFECTS;
    LaunderInvariantGroup = "launder.invariant.group", "ptr0(ptr0)", PURE;
    StripInvariantGroup = "strip.invariant.group", "ptr0(ptr0)", PURE;
    Assume = "assume", "void(i1)", EFFECTS;
    NoaliasScopeDecl = "experimental.noalias.scope.decl", "void(metadata)", EFFECTS;
    Sideeffect = "sideeffect", "void()", EFFECTS;
    Donothing = "donothing", "void()", PURE;
    FakeUse = "fake.use", "void(...)", EFFECTS;
    Prefetch = "prefetch", "void(ptr0 #i32 #i32 #i32)", EFFECTS;
    Expect = "expect", "int0(int0 int0)", PURE;
    ExpectWithProbability = "expect.with.probability", "int0(int0 int0 f64)", PURE;
    IsConstant = "is.constant", "i1(any0)", PURE;
    Objectsize = "objectsize", "int0(ptr1 #i1 ...)", PURE;
    SsaCopy = "ssa.copy", "any0(any0)", PURE;
    // Our own: the contents of a variable that was never written. The argument tells variables apart.
    Uninitialised = "wavesmith.uninitialised", "i32(#i32)", PURE;
    Annotation = "annotation", "int0(int0 ...)", EFFECTS;
    PtrAnnotation = "ptr.annotation", "ptr0(ptr0 ...)", EFFECTS;
    VarAnnotation = "var.annotation", "void(...)", EFFECTS;
    CodeviewAnnotation = "codeview.annotation", "void(metadata)", EFFECTS;
    XrayCustomevent = "xray.customevent", "void(p0 i64)", EFFECTS;
    XrayTypedevent = "xray.typedevent", "void(i64 p0 i64)", EFFECTS;
    RelocNone = "reloc.none", "void(metadata)", EFFECTS;
    AllowRuntimeCheck = "allow.runtime.check", "i1(metadata)", EFFECTS;
    AllowUbsanCheck = "allow.ubsan.check", "i1(#i8)", EFFECTS;
    WidenableCondition = "experimental.widenable.condition", "i1()", EFFECTS;
    TypeTest = "type.test", "i1(p0 metadata)", PURE;
    PublicTypeTest = "public.type.test", "i1(p0 metadata)", PURE;
    EhTypeidFor = "eh.typeid.for", "i32(ptr0)|i32(p0)", PURE;
    ConvergenceEntry = "experimental.convergence.entry", "token()", CONVERGENT;
    ConvergenceAnchor = "experimental.convergence.anchor", "token()", CONVERGENT;
    ConvergenceLoop = "experimental.convergence.loop", "token()", CONVERGENT;

    // The machine.
    Trap = "trap", "void()", EFFECTS;
    Debugtrap = "debugtrap", "void()", EFFECTS;
    Ubsantrap = "ubsantrap", "void(#i8)", EFFECTS;
    ReadRegister = "read_register", "int0(metadata)", READS | CONVERGENT;
    ReadVolatileRegister = "read_volatile_register", "int0(metadata)", EFFECTS | CONVERGENT;
    WriteRegister = "write_register", "void(metadata int0)", EFFECTS | CONVERGENT;
    Readcyclecounter = "readcyclecounter", "i64()", EFFECTS;
    Readsteadycounter = "readsteadycounter", "i64()", EFFECTS;
    Returnaddress = "returnaddress", "ptr0(#i32)", PURE;
    Frameaddress = "frameaddress", "ptr0(#i32)", PURE;

    // NVVM's barriers, which must not be duplicated.
    NvvmBarrier0 = "nvvm.barrier0", "void()", READS | WRITES | CONVERGENT | NO_DUPLICATE;
    CudaSyncthreads = "cuda.syncthreads", "void()", READS | WRITES | CONVERGENT | NO_DUPLICATE;
    NvvmBarrier0Popc = "nvvm.barrier0.popc", "i32(i32)", READS | WRITES | CONVERGENT | NO_DUPLICATE;
    NvvmBarrier0And = "nvvm.barrier0.and", "i32(i32)", READS | WRITES | CONVERGENT | NO_DUPLICATE;
    NvvmBarrier0Or = "nvvm.barrier0.or", "i32(i32)", READS | WRITES | CONVERGENT | NO_DUPLICATE;

    // AMDGPU: the dispatch.
    AmdgcnWorkitemIdX = "amdgcn.workitem.id.x", "i32()", DIVERGENT;
    AmdgcnWorkitemIdY = "amdgcn.workitem.id.y", "i32()", DIVERGENT;
    AmdgcnWorkitemIdZ = "amdgcn.workitem.id.z", "i32()", DIVERGENT;
    AmdgcnWorkgroupIdX = "amdgcn.workgroup.id.x", "i32()", PURE;
    AmdgcnWorkgroupIdY = "amdgcn.workgroup.id.y", "i32()", PURE;
    AmdgcnWorkgroupIdZ = "amdgcn.workgroup.id.z", "i32()", PURE;
    AmdgcnWaveId = "amdgcn.wave.id", "i32()", PURE;
    AmdgcnGroupstaticsize = "amdgcn.groupstaticsize", "i32()", PURE;
    AmdgcnWavefrontsize = "amdgcn.wavefrontsize", "i32()", PURE;
    AmdgcnLdsKernelId = "amdgcn.lds.kernel.id", "i32()", PURE;
    AmdgcnDispatchPtr = "amdgcn.dispatch.ptr", "p4()|ptr0()", PURE;
    AmdgcnQueuePtr = "amdgcn.queue.ptr", "p4()|ptr0()", PURE;
    AmdgcnKernargSegmentPtr = "amdgcn.kernarg.segment.ptr", "p4()|ptr0()", PURE;
    AmdgcnImplicitargPtr = "amdgcn.implicitarg.ptr", "p4()|ptr0()", PURE;
    AmdgcnImplicitBufferPtr = "amdgcn.implicit.buffer.ptr", "p4()|ptr0()", PURE;
    AmdgcnDispatchId = "amdgcn.dispatch.id", "i64()", PURE;
    AmdgcnAddrspacecastNonnull = "amdgcn.addrspacecast.nonnull", "ptr0(ptr1)", PURE;
    AmdgcnIsShared = "amdgcn.is.shared", "i1(p0)", PURE;
    AmdgcnIsPrivate = "amdgcn.is.private", "i1(p0)", PURE;

    // AMDGPU: control flow.
    AmdgcnIf = "amdgcn.if", "{i1 int0}(i1)", EFFECTS | CONVERGENT;
    AmdgcnElse = "amdgcn.else", "{i1 int0}(int1)", EFFECTS | CONVERGENT;
    AmdgcnIfBreak = "amdgcn.if.break", "int0(i1 int0)", CONVERGENT | UNIFORM;
    AmdgcnLoop = "amdgcn.loop", "i1(int0)", EFFECTS | CONVERGENT;
    AmdgcnEndCf = "amdgcn.end.cf", "void(int0)", EFFECTS | CONVERGENT;
    AmdgcnUnreachable = "amdgcn.unreachable", "void()", EFFECTS | CONVERGENT;
    AmdgcnDead = "amdgcn.dead", "any0()", PURE;
    AmdgcnEndpgm = "amdgcn.endpgm", "void()", EFFECTS | CONVERGENT;
    AmdgcnKill = "amdgcn.kill", "void(i1)", EFFECTS | CONVERGENT;
    AmdgcnWqmDemote = "amdgcn.wqm.demote", "void(i1)", EFFECTS | CONVERGENT;

    // AMDGPU: synchronisation and scalar state.
    AmdgcnSBarrier = "amdgcn.s.barrier", "void()", EFFECTS | CONVERGENT | BARRIER;
    AmdgcnSBarrierSignal = "amdgcn.s.barrier.signal", "void(#i32)", EFFECTS | CONVERGENT | BARRIER;
    AmdgcnSBarrierSignalIsfirst = "amdgcn.s.barrier.signal.isfirst", "i1(#i32)", EFFECTS | CONVERGENT | BARRIER | UNIFORM;
    AmdgcnSGetBarrierState = "amdgcn.s.get.barrier.state", "i32(i32)", EFFECTS | CONVERGENT | UNIFORM;
    AmdgcnSBarrierWait = "amdgcn.s.barrier.wait", "void(#i16)", EFFECTS | CONVERGENT | BARRIER;
    AmdgcnWaveBarrier = "amdgcn.wave.barrier", "void()", EFFECTS | CONVERGENT | BARRIER;
    AmdgcnSchedBarrier = "amdgcn.sched.barrier", "void(#i32)", EFFECTS | CONVERGENT;
    AmdgcnIglpOpt = "amdgcn.iglp.opt", "void(#i32)", EFFECTS | CONVERGENT;
    AmdgcnSchedGroupBarrier = "amdgcn.sched.group.barrier", "void(#i32 #i32 #i32)", EFFECTS | CONVERGENT;
    AmdgcnSWaitcnt = "amdgcn.s.waitcnt", "void(#i32)", EFFECTS;
    AmdgcnSWaitLoadcnt = "amdgcn.s.wait.loadcnt", "void(#i16)", EFFECTS;
    AmdgcnSWaitStorecnt = "amdgcn.s.wait.storecnt", "void(#i16)", EFFECTS;
    AmdgcnSWaitSamplecnt = "amdgcn.s.wait.samplecnt", "void(#i16)", EFFECTS;
    AmdgcnSWaitBvhcnt = "amdgcn.s.wait.bvhcnt", "void(#i16)", EFFECTS;
    AmdgcnSWaitExpcnt = "amdgcn.s.wait.expcnt", "void(#i16)", EFFECTS;
    AmdgcnSWaitDscnt = "amdgcn.s.wait.dscnt", "void(#i16)", EFFECTS;
    AmdgcnSWaitKmcnt = "amdgcn.s.wait.kmcnt", "void(#i16)", EFFECTS;
    AmdgcnSSendmsgRtn = "amdgcn.s.sendmsg.rtn", "int0(#i32)", EFFECTS | UNIFORM;
    AmdgcnSSleep = "amdgcn.s.sleep", "void(#i32)", EFFECTS;
    AmdgcnSSleepVar = "amdgcn.s.sleep.var", "void(i32)", EFFECTS;
    AmdgcnSTtracedata = "amdgcn.s.ttracedata", "void(i32)", EFFECTS;
    AmdgcnSTtracedataImm = "amdgcn.s.ttracedata.imm", "void(#i16)", EFFECTS;
    AmdgcnSGetWaveidInWorkgroup = "amdgcn.s.get.waveid.in.workgroup", "i32()", EFFECTS | UNIFORM;
    AmdgcnSPrefetchData = "amdgcn.s.prefetch.data", "void(ptr0 i32)", EFFECTS;
    AmdgcnSBufferPrefetchData = "amdgcn.s.buffer.prefetch.data", "void(p8 #i32 i32)", EFFECTS;
    AmdgcnSSethalt = "amdgcn.s.sethalt", "void(#i32)", EFFECTS;
    AmdgcnSIncperflevel = "amdgcn.s.incperflevel", "void(#i32)", EFFECTS;
    AmdgcnSDecperflevel = "amdgcn.s.decperflevel", "void(#i32)", EFFECTS;
    AmdgcnSNop = "amdgcn.s.nop", "void(#i16)", EFFECTS;
    AmdgcnSSetprio = "amdgcn.s.setprio", "void(#i16)", EFFECTS;
    AmdgcnSSendmsg = "amdgcn.s.sendmsg", "void(#i32 i32)", EFFECTS;
    AmdgcnSSendmsghalt = "amdgcn.s.sendmsghalt", "void(#i32 i32)", EFFECTS;
    AmdgcnSSetreg = "amdgcn.s.setreg", "void(#i32 i32)", EFFECTS;
    AmdgcnSGetreg = "amdgcn.s.getreg", "i32(#i32)", EFFECTS | UNIFORM;
    AmdgcnSGetpc = "amdgcn.s.getpc", "i64()", UNIFORM;
    AmdgcnSMemtime = "amdgcn.s.memtime", "i64()", EFFECTS | UNIFORM;
    AmdgcnSMemrealtime = "amdgcn.s.memrealtime", "i64()", EFFECTS | UNIFORM;
    AmdgcnSDcacheInv = "amdgcn.s.dcache.inv", "void()", EFFECTS | WRITES;
    AmdgcnSDcacheInvVol = "amdgcn.s.dcache.inv.vol", "void()", EFFECTS | WRITES;
    AmdgcnSDcacheWb = "amdgcn.s.dcache.wb", "void()", EFFECTS | WRITES;
    AmdgcnSDcacheWbVol = "amdgcn.s.dcache.wb.vol", "void()", EFFECTS | WRITES;
    AmdgcnBufferWbinvl1 = "amdgcn.buffer.wbinvl1", "void()", EFFECTS | WRITES;
    AmdgcnBufferWbinvl1Vol = "amdgcn.buffer.wbinvl1.vol", "void()", EFFECTS | WRITES;
    AmdgcnBufferWbinvl1Sc = "amdgcn.buffer.wbinvl1.sc", "void()", EFFECTS | WRITES;
    AmdgcnDsGwsInit = "amdgcn.ds.gws.init", "void(i32 i32)", EFFECTS | WRITES | CONVERGENT;
    AmdgcnDsGwsBarrier = "amdgcn.ds.gws.barrier", "void(i32 i32)", EFFECTS | READS | WRITES | CONVERGENT | BARRIER;
    AmdgcnDsGwsSemaBr = "amdgcn.ds.gws.sema.br", "void(i32 i32)", EFFECTS | READS | WRITES | CONVERGENT;
    AmdgcnDsGwsSemaV = "amdgcn.ds.gws.sema.v", "void(i32)", EFFECTS | READS | WRITES | CONVERGENT;
    AmdgcnDsGwsSemaP = "amdgcn.ds.gws.sema.p", "void(i32)", EFFECTS | READS | WRITES | CONVERGENT;
    AmdgcnDsGwsSemaReleaseAll = "amdgcn.ds.gws.sema.release.all", "void(i32)", EFFECTS | READS | WRITES | CONVERGENT;
    AmdgcnSBufferLoad = "amdgcn.s.buffer.load", "any0(v4i32 i32 #i32)", PURE;
    AmdgcnMakeBufferRsrc = "amdgcn.make.buffer.rsrc", "ptr0(ptr1 i16 i64 i32)|ptr0(ptr1 i16 i32 i32)", PURE;

    // AMDGPU: shaders.
    AmdgcnExp = "amdgcn.exp", "void(#i32 #i32 any0 any0 any0 any0 #i1 #i1)", EFFECTS | CONVERGENT;
    AmdgcnExpCompr = "amdgcn.exp.compr", "void(#i32 #i32 any0 any0 #i1 #i1)", EFFECTS | CONVERGENT;
    AmdgcnExpRow = "amdgcn.exp.row", "void(#i32 #i32 any0 any0 any0 any0 #i1 i32)", EFFECTS | CONVERGENT;
    AmdgcnInterpMov = "amdgcn.interp.mov", "f32(#i32 #i32 #i32 i32)", DIVERGENT;
    AmdgcnInterpP1 = "amdgcn.interp.p1", "f32(f32 #i32 #i32 i32)", DIVERGENT;
    AmdgcnInterpP2 = "amdgcn.interp.p2", "f32(f32 f32 #i32 #i32 i32)", DIVERGENT;
    AmdgcnInterpP1F16 = "amdgcn.interp.p1.f16", "f32(f32 #i32 #i32 #i1 i32)", DIVERGENT;
    AmdgcnInterpP2F16 = "amdgcn.interp.p2.f16", "f16(f32 f32 #i32 #i32 #i1 i32)", DIVERGENT;
    AmdgcnLdsParamLoad = "amdgcn.lds.param.load", "f32(#i32 #i32 i32)", CONVERGENT | DIVERGENT;
    AmdgcnLdsDirectLoad = "amdgcn.lds.direct.load", "any0(i32)", READS | EFFECTS | DIVERGENT;
    AmdgcnInterpInregP10 = "amdgcn.interp.inreg.p10", "f32(f32 f32 f32)", CONVERGENT | DIVERGENT;
    AmdgcnInterpInregP2 = "amdgcn.interp.inreg.p2", "f32(f32 f32 f32)", CONVERGENT | DIVERGENT;
    AmdgcnInterpInregP10F16 = "amdgcn.interp.inreg.p10.f16", "f32(f32 f32 f32 #i1)", CONVERGENT | DIVERGENT;
    AmdgcnInterpInregP2F16 = "amdgcn.interp.inreg.p2.f16", "f16(f32 f32 f32 #i1)", CONVERGENT | DIVERGENT;
    AmdgcnInterpP10RtzF16 = "amdgcn.interp.p10.rtz.f16", "f32(f32 f32 f32 #i1)", CONVERGENT | DIVERGENT;
    AmdgcnInterpP2RtzF16 = "amdgcn.interp.p2.rtz.f16", "f16(f32 f32 f32 #i1)", CONVERGENT | DIVERGENT;
    AmdgcnInitExec = "amdgcn.init.exec", "void(#i64)", EFFECTS | CONVERGENT | NO_DUPLICATE;
    AmdgcnInitExecFromInput = "amdgcn.init.exec.from.input", "void(i32 #i32)", EFFECTS | CONVERGENT | NO_DUPLICATE;
    AmdgcnInitWholeWave = "amdgcn.init.whole.wave", "i1()", EFFECTS | CONVERGENT | NO_DUPLICATE | DIVERGENT;
    AmdgcnCsChain = "amdgcn.cs.chain", "void(ptr0 int1 any2 any3 #i32 ...)", READS | WRITES | EFFECTS | CONVERGENT;
    AmdgcnRelocConstant = "amdgcn.reloc.constant", "i32(metadata)", UNIFORM;
    AmdgcnSWaitEventExportReady = "amdgcn.s.wait.event.export.ready", "void()", EFFECTS;
    AmdgcnPopsExitingWaveId = "amdgcn.pops.exiting.wave.id", "i32()", EFFECTS | UNIFORM;
    AmdgcnDsAddGsRegRtn = "amdgcn.ds.add.gs.reg.rtn", "int0(i32 #i32)", READS | WRITES | EFFECTS | DIVERGENT;
    AmdgcnDsSubGsRegRtn = "amdgcn.ds.sub.gs.reg.rtn", "int0(i32 #i32)", READS | WRITES | EFFECTS | DIVERGENT;
    // Only `lower-live-lanes` makes these. The first turns the helper lanes on, and is true in the others.
    StartQuads = "wavesmith.start.quads", "i1()", EFFECTS | CONVERGENT | DIVERGENT;
    KeepLanes = "wavesmith.keep.lanes", "void(i1)", EFFECTS | CONVERGENT;
    EndWithoutLanes = "wavesmith.end.without.lanes", "void()", EFFECTS | CONVERGENT;

    // AMDGPU: ray tracing.
    AmdgcnImageBvhIntersectRay = "amdgcn.image.bvh.intersect.ray", "v4i32(int0 f32 v3f32 vector1 vector1 v4i32)", READS;
    AmdgcnImageBvh8IntersectRay = "amdgcn.image.bvh8.intersect.ray", "{v10i32 v3f32 v3f32}(i64 f32 i8 v3f32 v3f32 i32 v4i32)", READS;
    AmdgcnImageBvhDualIntersectRay = "amdgcn.image.bvh.dual.intersect.ray", "{v10i32 v3f32 v3f32}(i64 f32 i8 v3f32 v3f32 v2i32 v4i32)", READS;
    AmdgcnDsBvhStackRtn = "amdgcn.ds.bvh.stack.rtn", "{i32 i32}(i32 i32 v4i32 #i32)", READS | WRITES | EFFECTS | DIVERGENT;
    AmdgcnDsBvhStackPush4Pop1Rtn = "amdgcn.ds.bvh.stack.push4.pop1.rtn", "{i32 i32}(i32 i32 v4i32 #i32)", READS | WRITES | EFFECTS | DIVERGENT;
    AmdgcnDsBvhStackPush8Pop1Rtn = "amdgcn.ds.bvh.stack.push8.pop1.rtn", "{i32 i32}(i32 i32 v8i32 #i32)", READS | WRITES | EFFECTS | DIVERGENT;
    AmdgcnDsBvhStackPush8Pop2Rtn = "amdgcn.ds.bvh.stack.push8.pop2.rtn", "{i64 i32}(i32 i32 v8i32 #i32)", READS | WRITES | EFFECTS | DIVERGENT;

    // AMDGPU: atomics.
    AmdgcnGlobalAtomicFminNum = "amdgcn.global.atomic.fmin.num", "float0(ptr1 float2)", READS | WRITES | DIVERGENT;
    AmdgcnGlobalAtomicFmaxNum = "amdgcn.global.atomic.fmax.num", "float0(ptr1 float2)", READS | WRITES | DIVERGENT;
    AmdgcnFlatAtomicFminNum = "amdgcn.flat.atomic.fmin.num", "float0(ptr1 float2)", READS | WRITES | DIVERGENT;
    AmdgcnFlatAtomicFmaxNum = "amdgcn.flat.atomic.fmax.num", "float0(ptr1 float2)", READS | WRITES | DIVERGENT;
    AmdgcnDsOrderedAdd = "amdgcn.ds.ordered.add", "i32(p2 i32 #i32 #i32 #i1 #i32 #i1 #i1)", READS | WRITES | EFFECTS | DIVERGENT;
    AmdgcnDsOrderedSwap = "amdgcn.ds.ordered.swap", "i32(p2 i32 #i32 #i32 #i1 #i32 #i1 #i1)", READS | WRITES | EFFECTS | DIVERGENT;
    AmdgcnGlobalAtomicOrderedAddB64 = "amdgcn.global.atomic.ordered.add.b64", "i64(p1 i64)", READS | WRITES | DIVERGENT;

    // AMDGPU: loads straight into LDS. Only `wait.asyncmark` waits for the asynchronous ones.
    AmdgcnGlobalLoadLds = "amdgcn.global.load.lds", "void(p1 p3 #i32 #i32 #i32)", READS | WRITES | EFFECTS;
    AmdgcnLoadToLds = "amdgcn.load.to.lds", "void(ptr0 p3 #i32 #i32 #i32)", READS | WRITES | EFFECTS;
    AmdgcnRawBufferLoadLds = "amdgcn.raw.buffer.load.lds", "void(v4i32 p3 #i32 i32 i32 #i32 #i32)", READS | WRITES | EFFECTS;
    AmdgcnRawPtrBufferLoadLds = "amdgcn.raw.ptr.buffer.load.lds", "void(p8 p3 #i32 i32 i32 #i32 #i32)", READS | WRITES | EFFECTS;
    AmdgcnStructBufferLoadLds = "amdgcn.struct.buffer.load.lds", "void(v4i32 p3 #i32 i32 i32 i32 #i32 #i32)", READS | WRITES | EFFECTS;
    AmdgcnStructPtrBufferLoadLds = "amdgcn.struct.ptr.buffer.load.lds", "void(p8 p3 #i32 i32 i32 i32 #i32 #i32)", READS | WRITES | EFFECTS;
    AmdgcnGlobalLoadAsyncLds = "amdgcn.global.load.async.lds", "void(p1 p3 #i32 #i32 #i32)", READS | WRITES | EFFECTS;
    AmdgcnLoadAsyncToLds = "amdgcn.load.async.to.lds", "void(ptr0 p3 #i32 #i32 #i32)", READS | WRITES | EFFECTS;
    AmdgcnRawBufferLoadAsyncLds = "amdgcn.raw.buffer.load.async.lds", "void(v4i32 p3 #i32 i32 i32 #i32 #i32)", READS | WRITES | EFFECTS;
    AmdgcnRawPtrBufferLoadAsyncLds = "amdgcn.raw.ptr.buffer.load.async.lds", "void(p8 p3 #i32 i32 i32 #i32 #i32)", READS | WRITES | EFFECTS;
    AmdgcnStructBufferLoadAsyncLds = "amdgcn.struct.buffer.load.async.lds", "void(v4i32 p3 #i32 i32 i32 i32 #i32 #i32)", READS | WRITES | EFFECTS;
    AmdgcnStructPtrBufferLoadAsyncLds = "amdgcn.struct.ptr.buffer.load.async.lds", "void(p8 p3 #i32 i32 i32 i32 #i32 #i32)", READS | WRITES | EFFECTS;
    AmdgcnAsyncmark = "amdgcn.asyncmark", "void()", EFFECTS;
    AmdgcnWaitAsyncmark = "amdgcn.wait.asyncmark", "void(#i16)", READS | WRITES | EFFECTS;

    // AMDGPU: across lanes.
    AmdgcnPermlane16Swap = "amdgcn.permlane16.swap", "{i32 i32}(i32 i32 #i1 #i1)", CONVERGENT | DIVERGENT;
    AmdgcnPermlane32Swap = "amdgcn.permlane32.swap", "{i32 i32}(i32 i32 #i1 #i1)", CONVERGENT | DIVERGENT;
    AmdgcnPermlane16 = "amdgcn.permlane16", "any0(any0 any0 i32 i32 #i1 #i1)", CONVERGENT | DIVERGENT;
    AmdgcnPermlanex16 = "amdgcn.permlanex16", "any0(any0 any0 i32 i32 #i1 #i1)", CONVERGENT | DIVERGENT;
    AmdgcnPermlane16Var = "amdgcn.permlane16.var", "i32(i32 i32 i32 #i1 #i1)", CONVERGENT | DIVERGENT;
    AmdgcnPermlanex16Var = "amdgcn.permlanex16.var", "i32(i32 i32 i32 #i1 #i1)", CONVERGENT | DIVERGENT;
    AmdgcnPermlane64 = "amdgcn.permlane64", "any0(any0)", CONVERGENT | DIVERGENT;
    AmdgcnMovDpp8 = "amdgcn.mov.dpp8", "any0(any0 #i32)", CONVERGENT | DIVERGENT;
    AmdgcnGlobalLoadTrB64 = "amdgcn.global.load.tr.b64", "any0(p1)", READS | ARGUMENTS | CONVERGENT | DIVERGENT;
    AmdgcnGlobalLoadTrB128 = "amdgcn.global.load.tr.b128", "any0(p1)", READS | ARGUMENTS | CONVERGENT | DIVERGENT;
    AmdgcnTanh = "amdgcn.tanh", "float0(float0)", PURE;
    AmdgcnDsLoadTr4B64 = "amdgcn.ds.load.tr4.b64", "any0(p3)", READS | ARGUMENTS | CONVERGENT | DIVERGENT;
    AmdgcnDsLoadTr6B96 = "amdgcn.ds.load.tr6.b96", "any0(p3)", READS | ARGUMENTS | CONVERGENT | DIVERGENT;
    AmdgcnDsLoadTr8B64 = "amdgcn.ds.load.tr8.b64", "any0(p3)", READS | ARGUMENTS | CONVERGENT | DIVERGENT;
    AmdgcnDsLoadTr16B128 = "amdgcn.ds.load.tr16.b128", "any0(p3)", READS | ARGUMENTS | CONVERGENT | DIVERGENT;
    AmdgcnGlobalLoadTr4B64 = "amdgcn.global.load.tr4.b64", "any0(p1)", READS | ARGUMENTS | CONVERGENT | DIVERGENT;
    AmdgcnGlobalLoadTr6B96 = "amdgcn.global.load.tr6.b96", "any0(p1)", READS | ARGUMENTS | CONVERGENT | DIVERGENT;
    AmdgcnClusterLoadB32 = "amdgcn.cluster.load.b32", "any0(p1 #i32 i32)", READS | EFFECTS | CONVERGENT | DIVERGENT;
    AmdgcnClusterLoadB64 = "amdgcn.cluster.load.b64", "any0(p1 #i32 i32)", READS | EFFECTS | CONVERGENT | DIVERGENT;
    AmdgcnClusterLoadB128 = "amdgcn.cluster.load.b128", "any0(p1 #i32 i32)", READS | EFFECTS | CONVERGENT | DIVERGENT;
    AmdgcnFlatLoadMonitorB32 = "amdgcn.flat.load.monitor.b32", "any0(p0 #i32)", READS | EFFECTS | CONVERGENT | DIVERGENT;
    AmdgcnFlatLoadMonitorB64 = "amdgcn.flat.load.monitor.b64", "any0(p0 #i32)", READS | EFFECTS | CONVERGENT | DIVERGENT;
    AmdgcnFlatLoadMonitorB128 = "amdgcn.flat.load.monitor.b128", "any0(p0 #i32)", READS | EFFECTS | CONVERGENT | DIVERGENT;
    AmdgcnFlatPrefetch = "amdgcn.flat.prefetch", "void(p0 #i32)", EFFECTS;
    AmdgcnGlobalLoadMonitorB32 = "amdgcn.global.load.monitor.b32", "any0(p1 #i32)", READS | EFFECTS | CONVERGENT | DIVERGENT;
    AmdgcnGlobalLoadMonitorB64 = "amdgcn.global.load.monitor.b64", "any0(p1 #i32)", READS | EFFECTS | CONVERGENT | DIVERGENT;
    AmdgcnGlobalLoadMonitorB128 = "amdgcn.global.load.monitor.b128", "any0(p1 #i32)", READS | EFFECTS | CONVERGENT | DIVERGENT;
    AmdgcnGlobalPrefetch = "amdgcn.global.prefetch", "void(p1 #i32)", EFFECTS;
    AmdgcnGlobalLoadAsyncToLdsB8 = "amdgcn.global.load.async.to.lds.b8", "void(p1 p3 #i32 #i32)", READS | WRITES | EFFECTS;
    AmdgcnGlobalLoadAsyncToLdsB32 = "amdgcn.global.load.async.to.lds.b32", "void(p1 p3 #i32 #i32)", READS | WRITES | EFFECTS;
    AmdgcnGlobalLoadAsyncToLdsB64 = "amdgcn.global.load.async.to.lds.b64", "void(p1 p3 #i32 #i32)", READS | WRITES | EFFECTS;
    AmdgcnGlobalLoadAsyncToLdsB128 = "amdgcn.global.load.async.to.lds.b128", "void(p1 p3 #i32 #i32)", READS | WRITES | EFFECTS;
    AmdgcnGlobalStoreAsyncFromLdsB8 = "amdgcn.global.store.async.from.lds.b8", "void(p1 p3 #i32 #i32)", READS | WRITES | EFFECTS;
    AmdgcnGlobalStoreAsyncFromLdsB32 = "amdgcn.global.store.async.from.lds.b32", "void(p1 p3 #i32 #i32)", READS | WRITES | EFFECTS;
    AmdgcnGlobalStoreAsyncFromLdsB64 = "amdgcn.global.store.async.from.lds.b64", "void(p1 p3 #i32 #i32)", READS | WRITES | EFFECTS;
    AmdgcnGlobalStoreAsyncFromLdsB128 = "amdgcn.global.store.async.from.lds.b128", "void(p1 p3 #i32 #i32)", READS | WRITES | EFFECTS;
    AmdgcnClusterLoadAsyncToLdsB8 = "amdgcn.cluster.load.async.to.lds.b8", "void(p1 p3 #i32 #i32 i32)", READS | WRITES | EFFECTS | CONVERGENT;
    AmdgcnClusterLoadAsyncToLdsB32 = "amdgcn.cluster.load.async.to.lds.b32", "void(p1 p3 #i32 #i32 i32)", READS | WRITES | EFFECTS | CONVERGENT;
    AmdgcnClusterLoadAsyncToLdsB64 = "amdgcn.cluster.load.async.to.lds.b64", "void(p1 p3 #i32 #i32 i32)", READS | WRITES | EFFECTS | CONVERGENT;
    AmdgcnClusterLoadAsyncToLdsB128 = "amdgcn.cluster.load.async.to.lds.b128", "void(p1 p3 #i32 #i32 i32)", READS | WRITES | EFFECTS | CONVERGENT;
    AmdgcnTensorLoadToLds = "amdgcn.tensor.load.to.lds", "void(v4i32 v8i32 v4i32 v4i32 #i32)", READS | WRITES | EFFECTS | CONVERGENT;
    AmdgcnTensorLoadToLdsD2 = "amdgcn.tensor.load.to.lds.d2", "void(v4i32 v8i32 #i32)", READS | WRITES | EFFECTS | CONVERGENT;
    AmdgcnTensorStoreFromLds = "amdgcn.tensor.store.from.lds", "void(v4i32 v8i32 v4i32 v4i32 #i32)", READS | WRITES | EFFECTS | CONVERGENT;
    AmdgcnTensorStoreFromLdsD2 = "amdgcn.tensor.store.from.lds.d2", "void(v4i32 v8i32 #i32)", READS | WRITES | EFFECTS | CONVERGENT;
    AmdgcnSWaitAsynccnt = "amdgcn.s.wait.asynccnt", "void(#i16)", READS | WRITES | EFFECTS;
    AmdgcnSWaitTensorcnt = "amdgcn.s.wait.tensorcnt", "void(#i16)", READS | WRITES | EFFECTS;
    AmdgcnSMonitorSleep = "amdgcn.s.monitor.sleep", "void(#i16)", EFFECTS;
    AmdgcnSSetprioIncWg = "amdgcn.s.setprio.inc.wg", "void(#i16)", EFFECTS;
    AmdgcnClusterIdX = "amdgcn.cluster.id.x", "i32()", PURE;
    AmdgcnClusterIdY = "amdgcn.cluster.id.y", "i32()", PURE;
    AmdgcnClusterIdZ = "amdgcn.cluster.id.z", "i32()", PURE;
    AmdgcnClusterWorkgroupIdX = "amdgcn.cluster.workgroup.id.x", "i32()", PURE;
    AmdgcnClusterWorkgroupIdY = "amdgcn.cluster.workgroup.id.y", "i32()", PURE;
    AmdgcnClusterWorkgroupIdZ = "amdgcn.cluster.workgroup.id.z", "i32()", PURE;
    AmdgcnClusterWorkgroupMaxIdX = "amdgcn.cluster.workgroup.max.id.x", "i32()", PURE;
    AmdgcnClusterWorkgroupMaxIdY = "amdgcn.cluster.workgroup.max.id.y", "i32()", PURE;
    AmdgcnClusterWorkgroupMaxIdZ = "amdgcn.cluster.workgroup.max.id.z", "i32()", PURE;
    AmdgcnClusterWorkgroupMaxFlatId = "amdgcn.cluster.workgroup.max.flat.id", "i32()", PURE;
    AmdgcnClusterWorkgroupFlatId = "amdgcn.cluster.workgroup.flat.id", "i32()", PURE;
    AmdgcnDsReadTr4B64 = "amdgcn.ds.read.tr4.b64", "any0(p3)", READS | ARGUMENTS | CONVERGENT | DIVERGENT;
    AmdgcnDsReadTr6B96 = "amdgcn.ds.read.tr6.b96", "any0(p3)", READS | ARGUMENTS | CONVERGENT | DIVERGENT;
    AmdgcnDsReadTr8B64 = "amdgcn.ds.read.tr8.b64", "any0(p3)", READS | ARGUMENTS | CONVERGENT | DIVERGENT;
    AmdgcnDsReadTr16B64 = "amdgcn.ds.read.tr16.b64", "any0(p3)", READS | ARGUMENTS | CONVERGENT | DIVERGENT;
    AmdgcnReadfirstlane = "amdgcn.readfirstlane", "any0(any0)", CONVERGENT | UNIFORM;
    AmdgcnReadlane = "amdgcn.readlane", "any0(any0 i32)", CONVERGENT | UNIFORM;
    AmdgcnWritelane = "amdgcn.writelane", "any0(any0 i32 any0)", CONVERGENT | DIVERGENT;
    AmdgcnBallot = "amdgcn.ballot", "int0(i1)", CONVERGENT | UNIFORM;
    AmdgcnInverseBallot = "amdgcn.inverse.ballot", "i1(int0)", CONVERGENT | DIVERGENT;
    AmdgcnIcmp = "amdgcn.icmp", "int0(any1 any1 #i32)", CONVERGENT | UNIFORM;
    AmdgcnFcmp = "amdgcn.fcmp", "int0(float1 float1 #i32)", CONVERGENT | UNIFORM;
    AmdgcnMbcntLo = "amdgcn.mbcnt.lo", "i32(i32 i32)", DIVERGENT;
    AmdgcnMbcntHi = "amdgcn.mbcnt.hi", "i32(i32 i32)", DIVERGENT;
    AmdgcnDsPermute = "amdgcn.ds.permute", "i32(i32 i32)", CONVERGENT | DIVERGENT;
    AmdgcnDsBpermute = "amdgcn.ds.bpermute", "i32(i32 i32)", CONVERGENT | DIVERGENT;
    AmdgcnDsBpermuteFiB32 = "amdgcn.ds.bpermute.fi.b32", "i32(i32 i32)", CONVERGENT | DIVERGENT;
    AmdgcnDsSwizzle = "amdgcn.ds.swizzle", "i32(i32 #i32)", CONVERGENT | DIVERGENT;
    AmdgcnMovDpp = "amdgcn.mov.dpp", "any0(any0 #i32 #i32 #i32 #i1)", CONVERGENT | DIVERGENT;
    AmdgcnUpdateDpp = "amdgcn.update.dpp", "any0(any0 any0 #i32 #i32 #i32 #i1)", CONVERGENT | DIVERGENT;
    AmdgcnSetInactive = "amdgcn.set.inactive", "any0(any0 any0)", CONVERGENT | DIVERGENT;
    AmdgcnWwm = "amdgcn.wwm", "any0(any0)", CONVERGENT;
    AmdgcnStrictWwm = "amdgcn.strict.wwm", "any0(any0)", CONVERGENT;
    AmdgcnStrictWqm = "amdgcn.strict.wqm", "any0(any0)", CONVERGENT;
    AmdgcnWqm = "amdgcn.wqm", "any0(any0)", CONVERGENT;
    AmdgcnSoftwqm = "amdgcn.softwqm", "any0(any0)", PURE;
    AmdgcnWqmVote = "amdgcn.wqm.vote", "i1(i1)", CONVERGENT | DIVERGENT;
    AmdgcnPsLive = "amdgcn.ps.live", "i1()", EFFECTS | DIVERGENT;
    AmdgcnLiveMask = "amdgcn.live.mask", "i1()", EFFECTS | DIVERGENT;
    AmdgcnWaveReduceUmin = "amdgcn.wave.reduce.umin", "any0(any0 #i32)", CONVERGENT | UNIFORM;
    AmdgcnWaveReduceUmax = "amdgcn.wave.reduce.umax", "any0(any0 #i32)", CONVERGENT | UNIFORM;
    AmdgcnWaveReduceMin = "amdgcn.wave.reduce.min", "any0(any0 #i32)", CONVERGENT | UNIFORM;
    AmdgcnWaveReduceMax = "amdgcn.wave.reduce.max", "any0(any0 #i32)", CONVERGENT | UNIFORM;
    AmdgcnWaveReduceAdd = "amdgcn.wave.reduce.add", "any0(any0 #i32)", CONVERGENT | UNIFORM;
    AmdgcnWaveReduceSub = "amdgcn.wave.reduce.sub", "any0(any0 #i32)", CONVERGENT | UNIFORM;
    AmdgcnWaveReduceAnd = "amdgcn.wave.reduce.and", "any0(any0 #i32)", CONVERGENT | UNIFORM;
    AmdgcnWaveReduceOr = "amdgcn.wave.reduce.or", "any0(any0 #i32)", CONVERGENT | UNIFORM;
    AmdgcnWaveReduceXor = "amdgcn.wave.reduce.xor", "any0(any0 #i32)", CONVERGENT | UNIFORM;
    AmdgcnWaveReduceFadd = "amdgcn.wave.reduce.fadd", "any0(any0 #i32)", CONVERGENT | UNIFORM;
    AmdgcnWaveReduceFsub = "amdgcn.wave.reduce.fsub", "any0(any0 #i32)", CONVERGENT | UNIFORM;
    AmdgcnWaveReduceFmin = "amdgcn.wave.reduce.fmin", "any0(any0 #i32)", CONVERGENT | UNIFORM;
    AmdgcnWaveReduceFmax = "amdgcn.wave.reduce.fmax", "any0(any0 #i32)", CONVERGENT | UNIFORM;
    AmdgcnWaveShuffle = "amdgcn.wave.shuffle", "any0(any0 i32)", CONVERGENT | DIVERGENT;
    AmdgcnSQuadmask = "amdgcn.s.quadmask", "int0(int0)", CONVERGENT | UNIFORM;
    AmdgcnSWqm = "amdgcn.s.wqm", "int0(int0)", CONVERGENT | UNIFORM;
    AmdgcnSBitreplicate = "amdgcn.s.bitreplicate", "i64(i32)", CONVERGENT | UNIFORM;
    AmdgcnDsAppend = "amdgcn.ds.append", "i32(ptr0 #i1)", READS | WRITES | ARGUMENTS | CONVERGENT;
    AmdgcnDsConsume = "amdgcn.ds.consume", "i32(ptr0 #i1)", READS | WRITES | ARGUMENTS | CONVERGENT;

    // AMDGPU: arithmetic.
    AmdgcnRcp = "amdgcn.rcp", "float0(float0)", PURE;
    AmdgcnRsq = "amdgcn.rsq", "float0(float0)", PURE;
    AmdgcnRsqClamp = "amdgcn.rsq.clamp", "float0(float0)", PURE;
    AmdgcnSqrt = "amdgcn.sqrt", "float0(float0)", PURE;
    AmdgcnExp2 = "amdgcn.exp2", "float0(float0)", PURE;
    AmdgcnLog = "amdgcn.log", "float0(float0)", PURE;
    AmdgcnLogClamp = "amdgcn.log.clamp", "float0(float0)", PURE;
    AmdgcnSin = "amdgcn.sin", "float0(float0)", PURE;
    AmdgcnCos = "amdgcn.cos", "float0(float0)", PURE;
    AmdgcnFract = "amdgcn.fract", "float0(float0)", PURE;
    AmdgcnFrexpMant = "amdgcn.frexp.mant", "float0(float0)", PURE;
    AmdgcnRcpLegacy = "amdgcn.rcp.legacy", "f32(f32)", PURE;
    AmdgcnRsqLegacy = "amdgcn.rsq.legacy", "f32(f32)", PURE;
    AmdgcnFrexpExp = "amdgcn.frexp.exp", "int0(float1)", PURE;
    AmdgcnLdexp = "amdgcn.ldexp", "float0(float0 i32)", PURE;
    AmdgcnTrigPreop = "amdgcn.trig.preop", "float0(float0 i32)", PURE;
    AmdgcnClass = "amdgcn.class", "i1(float0 i32)", PURE;
    AmdgcnDivScale = "amdgcn.div.scale", "{float0 i1}(float0 float0 #i1)", PURE;
    AmdgcnDivFmas = "amdgcn.div.fmas", "float0(float0 float0 float0 i1)", PURE;
    AmdgcnDivFixup = "amdgcn.div.fixup", "float0(float0 float0 float0)", PURE;
    AmdgcnFmed3 = "amdgcn.fmed3", "float0(float0 float0 float0)", PURE;
    AmdgcnFmadFtz = "amdgcn.fmad.ftz", "float0(float0 float0 float0)", PURE;
    AmdgcnFdivFast = "amdgcn.fdiv.fast", "f32(f32 f32)", PURE;
    AmdgcnFmulLegacy = "amdgcn.fmul.legacy", "f32(f32 f32)", PURE;
    AmdgcnFmaLegacy = "amdgcn.fma.legacy", "f32(f32 f32 f32)", PURE;
    AmdgcnCubeid = "amdgcn.cubeid", "f32(f32 f32 f32)", PURE;
    AmdgcnCubema = "amdgcn.cubema", "f32(f32 f32 f32)", PURE;
    AmdgcnCubesc = "amdgcn.cubesc", "f32(f32 f32 f32)", PURE;
    AmdgcnCubetc = "amdgcn.cubetc", "f32(f32 f32 f32)", PURE;
    AmdgcnCvtPkrtz = "amdgcn.cvt.pkrtz", "v2f16(f32 f32)", PURE;
    AmdgcnCvtPknormI16 = "amdgcn.cvt.pknorm.i16", "v2i16(f32 f32)", PURE;
    AmdgcnCvtPknormU16 = "amdgcn.cvt.pknorm.u16", "v2i16(f32 f32)", PURE;
    AmdgcnCvtPkI16 = "amdgcn.cvt.pk.i16", "v2i16(i32 i32)", PURE;
    AmdgcnCvtPkU16 = "amdgcn.cvt.pk.u16", "v2i16(i32 i32)", PURE;
    AmdgcnCvtPkU8F32 = "amdgcn.cvt.pk.u8.f32", "i32(f32 i32 i32)", PURE;
    AmdgcnCvtOffF32I4 = "amdgcn.cvt.off.f32.i4", "f32(i32)", PURE;
    AmdgcnUbfe = "amdgcn.ubfe", "int0(int0 i32 i32)", PURE;
    AmdgcnSbfe = "amdgcn.sbfe", "int0(int0 i32 i32)", PURE;
    AmdgcnSffbh = "amdgcn.sffbh", "int0(int0)", PURE;
    AmdgcnMulI24 = "amdgcn.mul.i24", "int0(i32 i32)", PURE;
    AmdgcnMulU24 = "amdgcn.mul.u24", "int0(i32 i32)", PURE;
    AmdgcnMulhiI24 = "amdgcn.mulhi.i24", "i32(i32 i32)", PURE;
    AmdgcnMulhiU24 = "amdgcn.mulhi.u24", "i32(i32 i32)", PURE;
    AmdgcnAlignbyte = "amdgcn.alignbyte", "i32(i32 i32 i32)", PURE;
    AmdgcnPerm = "amdgcn.perm", "i32(i32 i32 i32)", PURE;
    AmdgcnLerp = "amdgcn.lerp", "i32(i32 i32 i32)", PURE;
    AmdgcnSadU8 = "amdgcn.sad.u8", "i32(i32 i32 i32)", PURE;
    AmdgcnSadHiU8 = "amdgcn.sad.hi.u8", "i32(i32 i32 i32)", PURE;
    AmdgcnSadU16 = "amdgcn.sad.u16", "i32(i32 i32 i32)", PURE;
    AmdgcnMsadU8 = "amdgcn.msad.u8", "i32(i32 i32 i32)", PURE;
    AmdgcnQsadPkU16U8 = "amdgcn.qsad.pk.u16.u8", "i64(i64 i32 i64)", PURE;
    AmdgcnMqsadPkU16U8 = "amdgcn.mqsad.pk.u16.u8", "i64(i64 i32 i64)", PURE;
    AmdgcnMqsadU32U8 = "amdgcn.mqsad.u32.u8", "v4i32(i64 i32 v4i32)", PURE;
    AmdgcnFdot2 = "amdgcn.fdot2", "f32(v2f16 v2f16 f32 #i1)", PURE;
    AmdgcnFdot2F32Bf16 = "amdgcn.fdot2.f32.bf16", "f32(v2bf16 v2bf16 f32 #i1)", PURE;
    AmdgcnFdot2cF32Bf16 = "amdgcn.fdot2c.f32.bf16", "f32(v2bf16 v2bf16 f32 #i1)", PURE;
    AmdgcnSdot2 = "amdgcn.sdot2", "i32(v2i16 v2i16 i32 #i1)", PURE;
    AmdgcnUdot2 = "amdgcn.udot2", "i32(v2i16 v2i16 i32 #i1)", PURE;
    AmdgcnSdot4 = "amdgcn.sdot4", "i32(i32 i32 i32 #i1)", PURE;
    AmdgcnUdot4 = "amdgcn.udot4", "i32(i32 i32 i32 #i1)", PURE;
    AmdgcnSdot8 = "amdgcn.sdot8", "i32(i32 i32 i32 #i1)", PURE;
    AmdgcnUdot8 = "amdgcn.udot8", "i32(i32 i32 i32 #i1)", PURE;
    AmdgcnSudot4 = "amdgcn.sudot4", "i32(#i1 i32 #i1 i32 i32 #i1)", PURE;
    AmdgcnSudot8 = "amdgcn.sudot8", "i32(#i1 i32 #i1 i32 i32 #i1)", PURE;
    AmdgcnFdot2F16F16 = "amdgcn.fdot2.f16.f16", "f16(v2f16 v2f16 f16)", PURE;
    AmdgcnFdot2Bf16Bf16 = "amdgcn.fdot2.bf16.bf16", "bf16(v2bf16 v2bf16 bf16)", PURE;
    AmdgcnBitop3 = "amdgcn.bitop3", "int0(int0 int0 int0 #i32)", PURE;
}
