//! Instruction selection: lowered, annotated IR to machine IR, in one walk over the blocks.
//!
//! A value is a list of [`Part`]s, so vectors and aggregates cost nothing to take apart or put
//! together. A pattern looks through an operand to its definition; what that leaves unused is
//! removed afterwards.

mod address;
mod atomic;
mod call;
mod cast;
mod compare;
mod control;
mod float;
mod index;
mod inline_assembly;
mod inputs;
mod integer;
mod intrinsic;
mod lds_transfer;
mod matrix;
mod memory;
mod narrow;
mod ordering;
mod phi;
mod resource;
mod scalar_float;
mod scalar_state;
mod survey;
mod values;
mod wave;
mod wave_atomic;
mod wave_matrix;
mod whole_wave;

use cranelift_entity::SecondaryMap;
use wavesmith_frontend::intrinsic::MachineIntrinsic;
use wavesmith_frontend::ir::{self, Body, Declarations, GlobalId, Instruction, Op, Value};
use wavesmith_frontend::{Diagnostic, Position, Result};
use wavesmith_isa::{Features, Opcode};

use crate::builder::{Builder, Label, Pair, Part, Parts};
use crate::mir;
use crate::program::Program;
use crate::source_lines::location_of;
use address::Address;
pub use atomic::has_float_atomic;
use control::Region;
use inputs::Inputs;
use survey::Survey;
use wavesmith_midend::LoweredFunction;

/// A function with no blocks, but with all else that selection would give it.
pub fn prepare(program: &Program, id: GlobalId, body: &Body, lowered: &LoweredFunction) -> Result<mir::Function> {
    inputs::empty_function(program, id, &Survey::of(program, id, body, lowered))
}

pub fn select(program: &Program, id: GlobalId, body: &Body, lowered: &LoweredFunction) -> Result<mir::Function> {
    let survey = Survey::of(program, id, body, lowered);
    let function = inputs::empty_function(program, id, &survey)?;
    let mut selector = Selector {
        matrix_bank: survey.matrix_bank(&function),
        matrix_opcodes: Default::default(),
        program,
        module: program.module,
        id,
        body,
        lowered,
        build: Builder::new(function),
        survey,
        position: program.module[id].position,
        block: body.entry(),
        parts: Vec::with_capacity(2 * body.insts.len()),
        results: SecondaryMap::with_capacity(body.insts.len()),
        arguments: Vec::new(),
        addresses: SecondaryMap::new(),
        machine_phis: SecondaryMap::new(),
        labels: SecondaryMap::new(),
        regions: SecondaryMap::new(),
        inputs: Inputs::default(),
        filled_values: Default::default(),
        plain_values: Default::default(),
        has_left: false,
        result_slot: None,
    };
    selector.plan_regions();
    for &block in &body.layout {
        selector.select_block(block)?;
    }
    Ok(selector.build.finish())
}

/// A run of `Selector::parts`.
#[derive(Clone, Copy, Default)]
struct Span {
    start: u32,
    end: u32,
}

struct Selector<'a> {
    program: &'a Program<'a>,
    module: &'a Declarations,
    id: GlobalId,
    body: &'a Body,
    lowered: &'a LoweredFunction,
    survey: Survey,
    build: Builder,
    /// Of the instruction being selected.
    position: Position,
    block: ir::Block,
    parts: Vec<Part>,
    results: SecondaryMap<ir::Inst, Span>,
    arguments: Vec<Span>,
    /// Pointers in the form in which memory instructions take them.
    addresses: SecondaryMap<ir::Inst, Option<Address>>,
    machine_phis: SecondaryMap<ir::Inst, Vec<phi::MachinePhi>>,
    labels: SecondaryMap<ir::Block, Option<Label>>,
    regions: SecondaryMap<ir::Block, Region>,
    inputs: Inputs,
    filled_values: whole_wave::FilledValues,
    /// Those found to depend on none of them.
    plain_values: rustc_hash::FxHashSet<Value>,
    /// Where matrix instructions accumulate.
    matrix_bank: mir::Bank,
    matrix_opcodes: rustc_hash::FxHashMap<MachineIntrinsic, Option<Opcode>>,
    /// A tail call has just taken the place of the return.
    has_left: bool,
    /// Where callees write results that do not fit in registers, with its size.
    result_slot: Option<(Address, u64)>,
}

/// An element of at most 32 bits, as a [`Pair`].
fn narrow(part: Part) -> Pair {
    [part, Part::Undef]
}

impl<'a> Selector<'a> {
    fn unsupported<T>(&self, what: impl std::fmt::Display) -> Result<T> {
        Err(Diagnostic::unsupported(self.position, what))
    }

    fn unsupported_operation<T>(&self, instruction: &Instruction) -> Result<T> {
        let name = instruction.intrinsic().map_or(instruction.op.keyword().to_owned(), |called| called.base_name());
        let operand = instruction.operands.first().map(|&operand| self.type_of(operand));
        match operand {
            Some(ty) => self.unsupported(format!("'{name}' on {}", wavesmith_frontend::type_name(self.module, ty))),
            None => self.unsupported(format!("'{name}'")),
        }
    }

    /// Refuses what this processor lacks, and names those that have it.
    fn lacking<T>(&self, what: &str, exists: impl Fn(&wavesmith_isa::Target) -> bool) -> Result<T> {
        let (all, own) = (wavesmith_isa::Processor::all().iter(), self.build.target.processor);
        let others = wavesmith_mc::features::names_of(
            all.filter(|&each| each.name != own.name && exists(&wavesmith_isa::Target::new(each))),
        );
        let hint = if others.is_empty() { others } else { format!("; it is on {others}") };
        Err(Diagnostic::new(
            self.position,
            format!("this operation needs {what}, which is not supported on {}{hint}", own.name),
        ))
    }

    fn select_block(&mut self, block: ir::Block) -> Result<()> {
        self.block = block;
        let label = self.label(block);
        self.build.start_block(label);
        if block == self.body.entry() {
            self.receive_inputs()?;
        }
        self.open_block(block)?;
        for &inst in &self.body[block].insts[self.body.phis(block).len()..] {
            let instruction = &self.body[inst];
            self.position = instruction.position;
            self.build.location = location_of(self.module, instruction);
            self.build.memory = mir::MemoryFacts { class: self.lowered.memory_classes[inst], ..Default::default() };
            match instruction.op.is_terminator() {
                true => self.close_block(instruction)?,
                false => {
                    let parts = self.select_instruction(inst, instruction)?;
                    self.define(inst, parts);
                }
            }
            if let Some(opcode) = self.build.missing {
                return self.lacking(opcode.info().mnemonic, |target| opcode.exists_on(target));
            }
        }
        Ok(())
    }

    fn define(&mut self, inst: ir::Inst, mut parts: Parts) {
        // Its operands are all in SGPRs, so every lane has the same result.
        if !self.survey.is_vector(inst) {
            parts.iter_mut().for_each(|part| *part = self.build.first_lane(*part));
        }
        self.results[inst] = self.store_parts(&parts);
    }

    fn select_instruction(&mut self, inst: ir::Inst, instruction: &'a Instruction) -> Result<Parts> {
        let operands = &instruction.operands[..];
        if self.build.target.has(Features::SCALAR_FLOAT)
            && !self.survey.is_vector(inst)
            && let Some(opcode) = scalar_float::opcode_of(self.module, self.body, instruction)
        {
            return self.scalar_float(opcode, instruction);
        }
        match instruction.op {
            Op::Binary(op) if op.is_float() => self.float_binary(op, instruction),
            Op::Binary(op) => self.integer_binary(op, instruction),
            Op::FNeg => self.each_element(instruction, |this, lane| this.change_sign(instruction, lane)),
            Op::Cast(op) => self.cast(op, instruction),
            Op::ICmp(_) | Op::FCmp(_) => {
                self.each_element(instruction, |this, lane| this.compare(instruction, lane, false).map(narrow))
            }
            Op::Select => self.select_value(instruction),
            Op::Freeze => {
                let parts = self.value(operands[0])?;
                Ok(parts.into_iter().map(|part| part.constant().map_or(part, Part::Const)).collect())
            }
            Op::ExtractElement => self.extract_element(operands[0], operands[1]),
            Op::InsertElement => self.insert_element(operands[0], operands[1], operands[2]),
            Op::ShuffleVector => self.shuffle(operands[0], operands[1], operands[2]),
            Op::ExtractValue => {
                let member = self.member_parts(self.type_of(operands[0]), &operands[1..])?;
                Ok(self.value(operands[0])?[member].into())
            }
            Op::InsertValue => {
                let (member, mut parts) =
                    (self.member_parts(instruction.ty, &operands[2..])?, self.value(operands[0])?);
                parts[member].copy_from_slice(&self.value(operands[1])?);
                Ok(parts)
            }
            Op::GetElementPtr(ty) => self.element_pointer(inst, ty, instruction),
            Op::Alloca(ty, align) => self.allocate(inst, ty, align, operands[0]),
            Op::Load(access) => self.load(inst, instruction, access),
            Op::Store(access) => self.store(instruction, access),
            Op::AtomicRmw(op, access) => self.read_modify_write(inst, op, instruction, access),
            Op::CmpXchg(access, on_failure) => self.compare_exchange(inst, instruction, access, on_failure),
            Op::Fence(ordering, scope) => self.fence(ordering, scope),
            Op::Call(site) => self.call(inst, instruction, site),
            Op::Intrinsic(intrinsic, _) => self.intrinsic(inst, intrinsic, instruction),
            Op::VaArg | Op::Phi | Op::Br | Op::CondBr | Op::Switch | Op::Ret | Op::Unreachable => {
                self.unsupported_operation(instruction)
            }
        }
    }

    /// The definition of a value that nothing else uses, in this block: folding it in saves an instruction.
    fn foldable(&self, value: Value) -> Option<&'a Instruction> {
        let inst = value.as_inst().filter(|&inst| self.survey.uses(inst) == 1)?;
        Some(&self.body[inst]).filter(|instruction| instruction.parent == self.block)
    }
}
