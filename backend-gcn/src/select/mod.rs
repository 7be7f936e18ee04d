//! `amdgpu-isel`: instruction selection, from LLVM IR to machine IR in SSA form.
//!
//! It needs IR that has been legalised and structurized, and whose divergent branches are marked with the control-flow
//! intrinsics. It gives machine instructions with legal operands in virtual registers, with both CFGs and their phis.
//!
//! Two analyses come first: `summary` counts uses, and `banks` selects the register bank of each value. Then one walk
//! over the blocks hands each instruction to the [`Builder`]. An IR value is a list of [`Part`](crate::builder::Part)s,
//! so taking a vector or an aggregate apart emits nothing. A pattern may look through an operand to its definition, and
//! what that leaves unused is removed by dead-code elimination.
//!
//! Most other submodules add methods to [`Selector`] for one kind of instruction. A method named `select_*` handles an
//! IR instruction, and returns the parts of its result. An `element` parameter is an index into an IR vector; the word
//! *lane* is kept for the lanes of a wave.

mod address;
mod arguments;
mod arrays;
mod assembly_constraints;
mod asynchronous;
mod atomic;
mod atomic_opcodes;
mod banks;
mod buffer;
mod cache_policy;
mod call;
mod carry;
mod cast;
mod compare;
mod control;
mod cross_lane;
mod debug_variables;
mod descriptor;
mod float;
mod gep;
mod graphics;
mod image;
mod inline_assembly;
mod inputs;
mod integer;
mod intrinsic;
mod intrinsic_opcodes;
mod layout;
mod lds_dma;
mod load_store;
mod matrix;
mod memory;
mod memory_model;
mod phi;
mod rays;
mod reduce;
mod scalar_float;
mod shader;
mod shuffle;
mod small_elements;
mod stack;
mod summary;
mod values;
mod vector;
mod wave_control;
mod whole_wave;

use std::fmt::Display;

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::ir::{self, Body, Declarations, GlobalId, Instruction, Op, Type, Value};
use wavesmith_frontend::{Diagnostic, Position, Result};
use wavesmith_isa::{Features, Opcode, Processor, Target};
use wavesmith_midend::{ArrayId, LoweredFunction};

pub use atomic_opcodes::has_float_atomic;

use crate::builder::{Builder, Label, Parts};
use crate::mir;
use crate::program::Program;
use crate::source_lines::location_of;
use crate::value_tags::look_through_copies;
use address::Address;
use banks::RegisterBanks;
use summary::FunctionSummary;

/// Makes the machine function without its blocks: its calling convention, frame and register budget. Machine IR that is
/// read as text is filled into it.
pub fn prepare(program: &Program, id: GlobalId, body: &Body, lowered: &LoweredFunction) -> Result<mir::Function> {
    let function = inputs::empty_function(program, id, &FunctionSummary::of(program, body))?;
    if program.module[id].stage().is_none() {
        return Ok(function);
    }
    // A shader's registers follow from the types of its arguments, which only selection takes apart.
    let mir::Function { convention, budget, scratch_resource, frame, .. } = select(program, id, body, lowered)?;
    let frame = mir::Frame { result_registers: frame.result_registers, ..function.frame };
    Ok(mir::Function { convention, budget, scratch_resource, frame, ..function })
}

/// Selects the machine function for one IR function.
pub fn select(program: &Program, id: GlobalId, body: &Body, lowered: &LoweredFunction) -> Result<mir::Function> {
    let summary = FunctionSummary::of(program, body);
    let function = inputs::empty_function(program, id, &summary)?;
    let mut selector = Selector {
        program,
        module: program.module,
        function_id: id,
        body,
        lowered,
        banks: RegisterBanks::select(program.module, id, body, lowered, &summary, &function),
        summary,
        block_roles: control::find_block_roles(body),
        builder: Builder::new(function),
        block: body.entry(),
        position: program.module[id].position,
        values: values::ValueMap::new(body),
        addresses: SecondaryMap::new(),
        machine_phis: SecondaryMap::new(),
        labels: SecondaryMap::new(),
        inputs: Default::default(),
        whole_wave: whole_wave::WholeWaveState::of(body),
        calls: Default::default(),
        previous: None,
        first_units: Vec::new(),
        array_numbers: SecondaryMap::new(),
        accessed_array: None,
    };
    for &block in &body.layout {
        selector.select_block(block)?;
    }
    let variables = if program.has_debug_info() { selector.locate_variables() } else { Vec::new() };
    let mut function = selector.builder.finish();
    function.debug.variables = variables;
    look_through_copies(&mut function);
    memory_model::widen_lds_fences(&mut function);
    Ok(function)
}

/// The state of instruction selection for one function.
struct Selector<'a> {
    program: &'a Program<'a>,
    module: &'a Declarations,
    function_id: GlobalId,
    body: &'a Body,
    lowered: &'a LoweredFunction,
    summary: FunctionSummary,
    banks: RegisterBanks,
    block_roles: SecondaryMap<ir::Block, control::BlockRole>,

    builder: Builder,
    /// The IR block that is being selected.
    block: ir::Block,
    /// The source position of the instruction that is being selected, for errors.
    position: Position,

    values: values::ValueMap,
    /// The pointers that are kept in the form in which memory instructions take them.
    addresses: SecondaryMap<ir::Inst, Option<Address>>,
    machine_phis: SecondaryMap<ir::Inst, Vec<phi::MachinePhi>>,
    labels: SecondaryMap<ir::Block, Option<Label>>,
    inputs: inputs::ReceivedInputs,
    whole_wave: whole_wave::WholeWaveState,
    calls: call::CallState,
    /// The instruction that was selected last.
    previous: Option<ir::Inst>,
    /// For each block of the layout so far, the first register unit that was made for it.
    first_units: Vec<u32>,
    array_numbers: SecondaryMap<ArrayId, Option<mir::ArrayNumber>>,
    /// The array that the instruction which is being selected must stay in.
    accessed_array: Option<mir::ArrayNumber>,
}

impl<'a> Selector<'a> {
    fn select_block(&mut self, block: ir::Block) -> Result<()> {
        self.block = block;
        self.first_units.push(self.builder.function.registers.unit_count() as u32);
        let label = self.label(block);
        self.builder.start_block(label);
        if block == self.body.entry() {
            self.receive_inputs()?;
        }
        self.begin_block(block)?;
        for &inst in &self.body[block].insts[self.body.phis(block).len()..] {
            let instruction = &self.body[inst];
            self.position = instruction.position;
            self.builder.location = location_of(self.module, instruction);
            self.builder.memory_facts =
                mir::MemoryFacts { class: self.lowered.memory_classes[inst], ..Default::default() };
            self.accessed_array = self.array_of_access(inst);
            if instruction.op.is_terminator() {
                self.select_terminator(instruction)?;
            } else {
                let parts = self.select_instruction(inst, instruction)?;
                self.define(inst, parts);
            }
            self.previous = Some(inst);
            if let Some(opcode) = self.builder.missing_opcode {
                return self.require_opcode(opcode);
            }
        }
        Ok(())
    }

    /// Records an instruction's result. A value of the scalar bank that the vector unit had to compute is moved to
    /// SGPRs.
    fn define(&mut self, inst: ir::Inst, mut parts: Parts) {
        if !self.banks.is_vector(inst) {
            for part in &mut parts {
                *part = self.builder.read_first_lane(*part);
            }
        }
        self.values.set(inst.into(), &parts);
    }

    fn select_instruction(&mut self, inst: ir::Inst, instruction: &'a Instruction) -> Result<Parts> {
        if self.has_feature(Features::SCALAR_FLOAT)
            && !self.banks.is_vector(inst)
            && let Some(opcode) = scalar_float::scalar_opcode(self.module, self.body, instruction)
        {
            return self.select_scalar_float(opcode, instruction);
        }
        let operands = &instruction.operands[..];
        match instruction.op {
            Op::Binary(op) if op.is_float() => self.select_float_binary(op, instruction),
            Op::Binary(_) if let Some(part) = self.select_in_carry_chain(inst)? => Ok([part][..].into()),
            Op::Binary(op) => self.select_integer_binary(op, instruction),
            Op::FNeg => self.select_sign_operation(instruction),
            Op::Cast(op) => self.select_cast(op, instruction),
            Op::ICmp(_)
                if let Some(word) = self.previous
                    && let Some(carry) = self.select_first_carry(inst, word)? =>
            {
                Ok([carry][..].into())
            }
            Op::ICmp(_) | Op::FCmp(_) => self.select_compare(instruction),
            Op::Select => self.select_select(instruction),
            Op::Freeze => self.select_freeze(operands[0]),
            Op::ExtractElement => self.select_extract_element(operands[0], operands[1]),
            Op::InsertElement => self.select_insert_element(operands[0], operands[1], operands[2]),
            Op::ShuffleVector => self.select_shuffle(operands[0], operands[1], operands[2]),
            Op::ExtractValue => self.select_extract_value(operands[0], &operands[1..]),
            Op::InsertValue => self.select_insert_value(operands[0], operands[1], &operands[2..]),
            Op::GetElementPtr(ty) => self.select_gep(inst, ty, instruction),
            Op::Alloca(ty, align) => self.select_alloca(inst, ty, align, operands[0]),
            Op::Load(access) => self.select_load(inst, instruction, access),
            Op::Store(access) => self.select_store(instruction, access),
            Op::AtomicRmw(op, access) => self.select_atomic_rmw(inst, op, instruction, access),
            Op::CmpXchg(access, on_failure) => self.select_cmpxchg(inst, instruction, access, on_failure),
            Op::Fence(ordering, scope) => self.select_fence(instruction, ordering, scope),
            Op::Call(site) => self.select_call(inst, instruction, site),
            Op::Intrinsic(intrinsic, _) => self.select_intrinsic(inst, intrinsic, instruction),
            Op::VaArg | Op::Phi | Op::Br | Op::CondBr | Op::Switch | Op::Ret | Op::Unreachable => {
                self.unsupported_operation(instruction)
            }
        }
    }

    /// The definition of a value, if it is in the current block and has one use. Folding it into that use then saves an
    /// instruction.
    fn foldable_definition(&self, value: Value) -> Option<&'a Instruction> {
        let inst = value.as_inst().filter(|&inst| self.summary.use_count(inst) == 1)?;
        Some(&self.body[inst]).filter(|instruction| instruction.parent == self.block)
    }

    /// Whether the last instruction was a fence that orders only LDS.
    fn follows_lds_fence(&self) -> bool {
        let previous = self.previous.map(|inst| &self.body[inst]);
        previous.is_some_and(|fence| matches!(fence.op, Op::Fence(..)) && self.orders_only_lds(fence))
    }

    fn has_feature(&self, feature: Features) -> bool {
        self.builder.target.has(feature)
    }

    fn type_name(&self, ty: Type) -> impl Display {
        wavesmith_frontend::type_name(self.module, ty)
    }

    /// An error for something that no processor supports, at the current instruction.
    fn unsupported<T>(&self, what: impl Display) -> Result<T> {
        Err(Diagnostic::unsupported(self.position, what))
    }

    /// An error that names the instruction's operation and the type of its first operand.
    fn unsupported_operation<T>(&self, instruction: &Instruction) -> Result<T> {
        let name = instruction.intrinsic().map_or(instruction.op.keyword().to_owned(), |called| called.base_name());
        match instruction.operands.first() {
            Some(&operand) => self.unsupported(format!("'{name}' on {}", self.type_name(self.type_of(operand)))),
            None => self.unsupported(format!("'{name}'")),
        }
    }

    /// An error for something that this processor lacks. It lists the processors for which `exists_on` is true.
    fn unsupported_on_processor<T>(&self, what: &str, exists_on: impl Fn(&Target) -> bool) -> Result<T> {
        let own = self.builder.target.processor.name;
        let others = Processor::all().iter().filter(|&other| other.name != own && exists_on(&Target::new(other)));
        let others = wavesmith_mc::features::names_of(others);
        let hint = if others.is_empty() { String::new() } else { format!("; it is on {others}") };
        let message = format!("this operation needs {what}, which is not supported on {own}{hint}");
        Err(Diagnostic::new(self.position, message))
    }

    /// Fails unless the processor has the opcode.
    fn require_opcode(&self, opcode: Opcode) -> Result<()> {
        if self.builder.has(opcode) {
            return Ok(());
        }
        self.unsupported_on_processor(opcode.info().mnemonic, |target| opcode.exists_on(target))
    }

    /// Fails unless the processor has the feature, which the error calls `what`.
    fn require_feature(&self, feature: Features, what: &str) -> Result<()> {
        if self.has_feature(feature) {
            return Ok(());
        }
        self.unsupported_on_processor(what, |target| target.has(feature))
    }
}
