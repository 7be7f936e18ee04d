//! What code generation knows of the module as a whole: its calls, and each function's attributes.

use cranelift_entity::{EntitySet, SecondaryMap};
use wavesmith_frontend::ir::{
    Align, AttributeSet, Body, CastOp, Constant, ConstantKind, Declarations, Global, GlobalId, GlobalKind, InlineAsm,
    Instruction, Linkage, Op, Symbol, Visibility, address_space,
};
use wavesmith_frontend::{Diagnostic, Position, Result};
use wavesmith_isa::{CodeObjectVersion, Features, FloatMode, Processor, Register, Target};
use wavesmith_midend::{KernelArgument, KernelArgumentLayout};

use crate::abi::{InputSet, Needs};
use crate::mir::Budget;
use crate::source_lines::SourceLines;

const DEFAULT_WORK_GROUP_SIZE: u32 = 1024;
const WIDEST_TUPLE: u32 = 32;
const HIDDEN_ARGUMENT_ALIGNMENT: u32 = 8;
/// The fewest registers that any instruction's operands and a few spill temporaries fit in.
const SMALLEST_BUDGET: Budget = Budget { sgprs: 32, vgprs: 12, agprs: 0, waves: 0, aimed_waves: 0 };
/// The same where the calling convention applies: it takes v0 to v31, and preserves from v40 and s34.
const SMALLEST_BUDGET_WITH_CALLS: Budget = Budget { sgprs: 48, vgprs: 48, ..SMALLEST_BUDGET };

#[derive(Clone, Default)]
pub struct Calls {
    /// The callees defined in this module, sorted.
    pub direct: Vec<GlobalId>,
    pub indirect: bool,
    pub external: bool,
}

#[derive(Clone, Default)]
struct Summary {
    calls: Calls,
    /// The inputs that a callable function, or anything that it calls, reads. Selection finds a kernel's.
    needed: InputSet,
    explicit_argument_bytes: u32,
    /// Where each of the leading `inreg` arguments ends, in dwords.
    preload_ends: Vec<u32>,
}

pub struct Program<'a> {
    pub module: &'a Declarations,
    pub target: Target,
    pub version: CodeObjectVersion,
    /// What any callable function needs.
    pub needs_of_callables: Needs,
    /// Whether every kernel runs in threadgroup split mode, whatever its attributes say.
    splits_every_kernel: bool,
    pub address_taken: EntitySet<GlobalId>,
    /// Whether the module has an LDS variable whose size is set at launch.
    pub uses_dynamic_lds: bool,
    /// Whether any inline assembly names AGPRs.
    names_agprs: bool,
    /// Empty unless a line table is wanted.
    pub source_lines: SourceLines,
    summaries: SecondaryMap<GlobalId, Summary>,
}

pub fn inline_assembly<'a>(module: &'a Declarations, call: &Instruction) -> Option<&'a InlineAsm> {
    match module.constant_kind(call.callee()?)? {
        ConstantKind::InlineAsm(assembly) => Some(assembly),
        _ => None,
    }
}

/// The function that a call names, through casts and aliases.
pub fn callee(module: &Declarations, call: &Instruction) -> Option<GlobalId> {
    let mut constant: Constant = call.callee()?.as_constant()?;
    for _ in 0..module.globals.len() + 1 {
        constant = match &module.constant_data(constant).kind {
            ConstantKind::Expression { op: Op::Cast(CastOp::Bitcast), operands, .. } => operands[0],
            &ConstantKind::Global(global) => match module[global].kind {
                GlobalKind::Function(_) => return Some(global),
                GlobalKind::Alias(aliasee) => aliasee,
                _ => return None,
            },
            _ => return None,
        };
    }
    None
}

/// The attributes of a call's argument: those at the call, and those of the callee's parameter.
pub fn argument_attributes(module: &Declarations, call: &Instruction, index: usize) -> [AttributeSet; 2] {
    let Op::Call(site) = call.op else { return [AttributeSet::EMPTY; 2] };
    let of_callee = callee(module, call).map(|callee| module.function(callee).attributes.parameter(index));
    [module.call_info(site).attributes.parameter(index), of_callee.unwrap_or_default()]
}

/// The size and alignment of a `byval` parameter's copy.
pub fn copied_by_value(module: &Declarations, attributes: &[AttributeSet]) -> Option<(u64, Align)> {
    let ty = attributes.iter().find_map(|&set| module.type_attribute(set, Symbol::BYVAL))?;
    // A caller must lay the copy out as the callee does, so the callee's alignment counts first.
    let align = attributes.iter().rev().find_map(|&set| module.int_attribute(set, Symbol::ALIGN));
    Some((module.alloc_size(ty), align.map_or(module.align_of(ty), Align::of)))
}

/// Whether a linker is sure to resolve the symbol within the code object, so that code may reach it directly.
pub fn binds_locally(global: &Global) -> bool {
    global.linkage != Linkage::ExternWeak && (global.linkage.is_local() || global.visibility != Visibility::Default)
}

/// Whether the function's code is this module's to emit.
pub fn is_emitted(global: &Global) -> bool {
    global.is_definition() && global.linkage != Linkage::AvailableExternally
}

/// Whether the code emitted here is what a call runs: no linker may put another compilation in its place.
pub fn is_final(global: &Global) -> bool {
    is_emitted(global) && (global.linkage.is_local() || global.linkage == Linkage::External)
}

impl<'a> Program<'a> {
    /// The bodies of the callable functions must be lowered.
    pub fn new(
        module: &'a Declarations,
        bodies: &[(GlobalId, &mut Body)],
        target: Target,
        lowering: &wavesmith_midend::Target,
        address_taken: EntitySet<GlobalId>,
    ) -> Result<Program<'a>> {
        let number = module.code_object_version() / 100;
        let unsupported = || Diagnostic::unsupported(Position::NONE, format!("code object version {number}"));
        let version = u32::try_from(number).ok().and_then(CodeObjectVersion::from_number).ok_or_else(unsupported)?;
        if target.processor.generic_version > 0 && version < CodeObjectVersion::V6 {
            let message = format!("{} needs code object version 6, not {number}", target.processor.name);
            return Err(Diagnostic::new(Position::NONE, message));
        }
        let is_dynamic_lds = |global: &Global| {
            global.as_variable().is_some()
                && global.address_space == address_space::LOCAL
                && module.alloc_size(global.value_type) == 0
        };
        let uses_dynamic_lds = module.globals.values().any(is_dynamic_lds);
        let mut program = Program {
            module,
            target: crate::features::with_features_of_functions(target, module)?,
            version,
            needs_of_callables: Needs::default(),
            splits_every_kernel: target.splits_work_groups,
            address_taken,
            uses_dynamic_lds,
            names_agprs: false,
            source_lines: SourceLines::default(),
            summaries: SecondaryMap::new(),
        };
        let mut callers: SecondaryMap<GlobalId, Vec<GlobalId>> = SecondaryMap::new();
        for (id, body) in bodies {
            if let Some(size) = crate::features::wave_size_of(module, *id).filter(|&size| size != target.wave_size()) {
                let what = match target.has(Features::WAVE_MODES) {
                    true => format!("a function for waves of {size} among code for waves of {}", target.wave_size()),
                    false => format!("a wave of {size} on {}", target.processor.name),
                };
                return Err(Diagnostic::unsupported(module[*id].position, what));
            }
            let mut summary = program.summarise(*id, body);
            if module[*id].is_kernel() {
                let layout = KernelArgumentLayout::new(module, *id, lowering)?;
                let is_preloaded = |&(index, argument): &(usize, &KernelArgument)| {
                    target.has(Features::KERNARG_PRELOAD)
                        && !argument.is_by_reference
                        && module.has_attribute(module.function(*id).attributes.parameter(index), Symbol::INREG)
                };
                let preloaded = layout.arguments.iter().enumerate().take_while(is_preloaded);
                summary.preload_ends = preloaded.map(|(_, each)| (each.offset + each.size).div_ceil(4)).collect();
                summary.explicit_argument_bytes = layout.size;
            }
            if !module[*id].is_kernel() {
                summary.calls.direct.iter().for_each(|&callee| callers[callee].push(*id));
            }
            program.summaries[*id] = summary;
        }
        let mut worklist: Vec<GlobalId> = bodies.iter().map(|(id, _)| *id).collect();
        while let Some(callee) = worklist.pop() {
            for &caller in &callers[callee] {
                let needed = program.summaries[caller].needed.union(program.summaries[callee].needed);
                if std::mem::replace(&mut program.summaries[caller].needed, needed) != needed {
                    worklist.push(caller);
                }
            }
        }
        Ok(program)
    }

    fn summarise(&mut self, id: GlobalId, body: &Body) -> Summary {
        let (module, is_callable) = (self.module, !self.module[id].is_kernel());
        let (mut summary, mut needs) = (Summary::default(), Needs::default());
        for instruction in body.all_insts().map(|inst| &body[inst]) {
            if is_callable {
                self.add_needs(&mut needs, body, instruction);
            }
            if let Some(assembly) = inline_assembly(module, instruction) {
                let mut constraints = module.text(assembly.constraints).split(',');
                self.names_agprs |=
                    constraints.any(|each| each.trim_start_matches(['=', '&', '~', '{']).starts_with('a'));
            } else if matches!(instruction.op, Op::Call(_)) {
                match callee(module, instruction) {
                    Some(callee) if is_emitted(&module[callee]) => summary.calls.direct.push(callee),
                    Some(_) => summary.calls.external = true,
                    None => summary.calls.indirect = true,
                }
            }
        }
        summary.needed = needs.inputs;
        self.needs_of_callables = self.needs_of_callables.union(needs);
        summary.calls.direct.sort_unstable();
        summary.calls.direct.dedup();
        summary
    }

    pub fn calls(&self, function: GlobalId) -> &Calls {
        &self.summaries[function].calls
    }

    pub fn needed_inputs(&self, callable: GlobalId) -> InputSet {
        self.summaries[callable].needed
    }

    /// Adds what an instruction of a lowered function needs, with the inputs of its callee.
    #[inline]
    pub fn add_needs(&self, needs: &mut Needs, body: &Body, instruction: &Instruction) {
        if !matches!(instruction.op, Op::Call(_)) {
            needs.add(self.module, (&self.target, self.version), body, instruction);
        } else if inline_assembly(self.module, instruction).is_none() {
            needs.inputs = needs.inputs.union(self.inputs_of_call(instruction));
        }
    }

    pub fn splits_work_groups(&self, kernel: GlobalId) -> bool {
        self.splits_every_kernel
            || self.target.splits_work_groups
                && crate::features::setting_of(self.module, kernel, "tgsplit") == Some(true)
    }

    /// The inputs that a function's attributes allow it to read.
    pub fn declared_inputs(&self, function: GlobalId) -> InputSet {
        InputSet::unless(|attribute| self.module.function_attribute(function, attribute).is_some())
    }

    /// The inputs whose registers a callable function's `inreg` arguments leave alone. A call through a pointer
    /// cannot know which it needs.
    pub fn reserved_inputs(&self, callable: GlobalId) -> InputSet {
        if self.address_taken.contains(callable) {
            return InputSet::unless(|_| false);
        }
        self.declared_inputs(callable).union(self.needed_inputs(callable))
    }

    /// The inputs that a call must pass on. A definition that a linker may replace gets all that it declares.
    pub fn inputs_of_call(&self, call: &Instruction) -> InputSet {
        let Some(callee) = callee(self.module, call) else { return InputSet::unless(|_| false) };
        if is_final(&self.module[callee]) {
            self.needed_inputs(callee)
        } else {
            self.declared_inputs(callee).union(self.needed_inputs(callee))
        }
    }

    pub fn explicit_argument_bytes(&self, kernel: GlobalId) -> u32 {
        self.summaries[kernel].explicit_argument_bytes
    }

    pub fn preload_ends(&self, kernel: GlobalId) -> &[u32] {
        &self.summaries[kernel].preload_ends
    }

    pub fn implicit_arguments_offset(&self, kernel: GlobalId) -> u32 {
        self.explicit_argument_bytes(kernel).next_multiple_of(HIDDEN_ARGUMENT_ALIGNMENT)
    }

    /// The comma-separated numbers of an attribute; none if the function lacks it.
    pub fn numbers(&self, function: GlobalId, attribute: &str) -> Result<Vec<u32>> {
        let Some(text) = self.module.function_attribute(function, attribute) else { return Ok(Vec::new()) };
        let numbers = text.split(',').map(|number| number.trim().parse()).collect::<std::result::Result<_, _>>();
        let message = || format!("the attribute \"{attribute}\" needs whole numbers, not \"{text}\"");
        numbers.map_err(|_| Diagnostic::new(self.module[function].position, message()))
    }

    /// Three numbers in a function's metadata, such as `!reqd_work_group_size`.
    pub fn dimensions(&self, function: GlobalId, kind: &str) -> Option<[u32; 3]> {
        let node = self.module.attachment(self.module[function].metadata, self.module.symbol(kind))?;
        let numbers = self
            .module
            .metadata_operands(node)
            .iter()
            .map(|&operand| u32::try_from(self.module.metadata_int(operand)?).ok());
        numbers.collect::<Option<Vec<u32>>>()?.try_into().ok()
    }

    pub fn max_work_group_size(&self, function: GlobalId) -> u32 {
        match self.numbers(function, "amdgpu-flat-work-group-size").as_deref() {
            Ok(&[least, most]) if 1 <= least && least <= most && most <= DEFAULT_WORK_GROUP_SIZE => most,
            _ => DEFAULT_WORK_GROUP_SIZE,
        }
    }

    /// The most work-items that a work-group has along an axis.
    pub fn work_group_extent(&self, function: GlobalId, axis: usize) -> u32 {
        let required =
            self.dimensions(function, "reqd_work_group_size").map(|size| size[axis].clamp(1, DEFAULT_WORK_GROUP_SIZE));
        required.unwrap_or_else(|| self.max_work_group_size(function))
    }

    /// As many registers as still let a whole work-group, and the waves asked for, be resident.
    pub fn budget(&self, function: GlobalId) -> Result<Budget> {
        let processor = self.target.processor;
        self.numbers(function, "amdgpu-flat-work-group-size")?;
        let for_group = self
            .max_work_group_size(function)
            .div_ceil(self.target.wave_size())
            .div_ceil(processor.simds_per_compute_unit);
        let asked = self
            .numbers(function, "amdgpu-waves-per-eu")?
            .first()
            .copied()
            .filter(|&waves| waves <= processor.max_waves_per_simd);
        let waves = for_group.max(asked.unwrap_or(1));
        let limit = |attribute| {
            Ok(self.numbers(function, attribute)?.first().copied().filter(|&count| count > 0).unwrap_or(u32::MAX))
        };
        let fixed = if processor.has(Features::SGPR_INIT_BUG) { Processor::SGPRS_WITH_INIT_BUG } else { u32::MAX };
        let all_sgprs = processor.max_sgprs_at(waves).unwrap_or(u32::MAX).min(limit("amdgpu-num-sgpr")?).min(fixed);
        let sgprs = all_sgprs
            .saturating_sub(self.target.reserved_sgprs(true, true))
            .min(processor.sgprs)
            .min(Register::SGPR_END.into());
        // As in LLVM, the attribute counts each half of a unified file.
        let halves = 1 + u32::from(processor.has(Features::UNIFIED_REGISTER_FILE));
        let vector = processor.max_vgprs_at(waves).min(limit("amdgpu-num-vgpr")?.saturating_mul(halves));
        let (vgprs, agprs) = match processor.has(Features::UNIFIED_REGISTER_FILE) {
            false => (vector.min(processor.vgprs), vector.max(WIDEST_TUPLE).min(processor.agprs)),
            true if self.names_agprs => (vector / 8 * 4, vector / 2),
            true => (vector.min(processor.vgprs), vector.saturating_sub(processor.vgprs)),
        };
        let calls = self.calls(function);
        let is_alone =
            self.module[function].is_kernel() && calls.direct.is_empty() && !calls.indirect && !calls.external;
        let least = if is_alone { SMALLEST_BUDGET } else { SMALLEST_BUDGET_WITH_CALLS };
        Ok(Budget {
            sgprs: sgprs.max(least.sgprs),
            vgprs: vgprs.max(least.vgprs),
            agprs,
            waves: processor.max_waves_per_simd,
            aimed_waves: processor.max_waves_per_simd,
        })
    }

    /// The most waves that a SIMD can hold, or is asked to, whatever registers they have.
    pub fn most_waves(&self, function: GlobalId, lds_bytes: u32) -> u32 {
        let asked = self.numbers(function, "amdgpu-waves-per-eu").ok().and_then(|waves| waves.get(1).copied());
        self.occupancy_with_lds(function, lds_bytes).min(asked.filter(|&waves| waves > 0).unwrap_or(u32::MAX))
    }

    /// With the best size of work-group that the function allows.
    pub fn occupancy_with_lds(&self, function: GlobalId, lds_bytes: u32) -> u32 {
        let most = self.max_work_group_size(function);
        let least = self.numbers(function, "amdgpu-flat-work-group-size").ok().and_then(|sizes| sizes.first().copied());
        let sizes = (least.unwrap_or(1).min(most)..=most).rev().step_by(self.target.wave_size() as usize);
        sizes.map(|size| self.target.processor.occupancy_with_lds(lds_bytes, size)).max().unwrap_or(1)
    }

    pub fn float_mode(&self, function: GlobalId) -> FloatMode {
        let attribute = |name| self.module.function_attribute(function, name);
        // The attribute names the treatment of results, then that of inputs.
        let denormals = |text: Option<&str>| {
            let text = text.unwrap_or("ieee").trim_end_matches(',');
            let (results, inputs) = text.split_once(',').unwrap_or((text, text));
            let keeps = |mode| u8::from(mode != "preserve-sign");
            keeps(inputs) | keeps(results) << 1
        };
        FloatMode {
            denormal_32: denormals(attribute("denormal-fp-math-f32").or(attribute("denormal-fp-math"))),
            denormal_16_64: denormals(attribute("denormal-fp-math")),
            dx10_clamp: attribute("amdgpu-dx10-clamp") != Some("false"),
            ieee: attribute("amdgpu-ieee") != Some("false"),
            ..FloatMode::default()
        }
    }

    /// Refuses a global that has no address in a code object.
    pub fn check_addressable(&self, id: GlobalId, position: Position) -> Result<()> {
        let global = &self.module[id];
        let what = match global.address_space {
            address_space::LOCAL | address_space::REGION | address_space::PRIVATE => {
                "the address of this variable as a constant"
            }
            _ if global.thread_local.is_some() => "a thread-local variable",
            _ if matches!(global.kind, GlobalKind::IFunc(_)) => "an ifunc",
            _ => return Ok(()),
        };
        Err(Diagnostic::unsupported(position, format!("{what} ('{}')", self.module.name(id))))
    }
}
