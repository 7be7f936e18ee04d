//! A plain IR interpreter, the reference against which passes are tested. It shares no arithmetic with them.
//!
//! It runs one work-item, or the work-items of a group in turns from one barrier to the next. Poison is tracked, and a
//! branch or an address that depends on it is an error. Integers have at most 128 bits. Operations across lanes are not
//! supported, and the control-flow annotations have the meaning that they have for a single lane.

mod flags;
mod intrinsics;
mod memory;
mod operations;

use cranelift_entity::{EntityRef, SecondaryMap};
pub use memory::Memory;
use smallvec::SmallVec;
use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{
    Block, Body, Constant, ConstantKind, Declarations, GlobalId, GlobalKind, Inst, Instruction, Module, Op, Type,
    Value, ValueKind,
};
use wavesmith_frontend::{Diagnostic, Position, Result};

const DEFAULT_FUEL: u64 = 10_000_000;

/// A value at run time.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Datum {
    #[default]
    Poison,
    /// The bits of an integer, float or pointer.
    Bits(u128),
    Members(Vec<Datum>),
}

/// An error says why the program cannot go on.
type Fallible<T> = std::result::Result<T, String>;

impl Datum {
    pub fn bits(&self) -> Option<u128> {
        if let Datum::Bits(bits) = *self { Some(bits) } else { None }
    }

    /// The bits of a value that must not be poison.
    fn defined(&self) -> Fallible<u128> {
        self.bits().ok_or_else(|| "a branch, address or length depends on poison".into())
    }

    /// A member of a vector or aggregate. A scalar acts as a splat of itself.
    fn member(&self, index: usize) -> Datum {
        if let Datum::Members(members) = self { members.get(index).cloned().unwrap_or_default() } else { self.clone() }
    }
}

struct Frame<'a> {
    body: &'a Body,
    arguments: Vec<Datum>,
    results: Vec<Datum>,
    block: Block,
    /// The index in `block` of the instruction to run next.
    next_inst: usize,
}

struct WorkItem<'a> {
    id: u32,
    frames: Vec<Frame<'a>>,
    result: Datum,
}

/// An instruction that a work-item has just run.
pub struct Observation<'a> {
    pub body: &'a Body,
    pub inst: Inst,
    pub result: &'a Datum,
    pub memory: &'a mut Memory,
}

pub type Observer<'a> = &'a mut dyn FnMut(Observation<'_>);

pub struct Interpreter<'a> {
    module: &'a Module,
    context: &'a Declarations,
    pub memory: Memory,
    /// How many instructions may still run.
    pub fuel: u64,
    /// The direction in which `llvm.amdgcn.rcp`, `rsq` and `sqrt` of a `float` are rounded, since the machine may round
    /// them either way: 1 is away from zero, -1 towards zero and 0 to nearest.
    pub approximation_bias: i32,
    /// The address that `llvm.amdgcn.kernarg.segment.ptr` returns.
    pub kernel_argument_segment: u64,
    pub observer: Option<Observer<'a>>,
    addresses: SecondaryMap<GlobalId, u64>,
}

impl<'a> Interpreter<'a> {
    /// Allocates and initialises the globals of a verified module.
    pub fn new(module: &'a Module) -> Result<Interpreter<'a>> {
        let context = &module.declarations;
        let mut interpreter = Interpreter {
            module,
            context,
            memory: Memory::default(),
            fuel: DEFAULT_FUEL,
            approximation_bias: 0,
            kernel_argument_segment: 0,
            observer: None,
            addresses: SecondaryMap::new(),
        };
        for (id, global) in &context.globals {
            let address = interpreter.memory.allocate(context.alloc_size(global.value_type));
            interpreter.addresses[id] = address.map_err(|fault| Diagnostic::new(global.position, fault))?;
        }
        for (id, global) in &context.globals {
            if let Some(initializer) = global.as_variable().and_then(|variable| variable.initializer) {
                let address = interpreter.addresses[id].into();
                let stored = interpreter
                    .constant(initializer)
                    .and_then(|datum| interpreter.memory.store(context, address, global.value_type, &datum));
                stored.map_err(|fault| Diagnostic::new(global.position, fault))?;
            }
        }
        Ok(interpreter)
    }

    /// Runs a function as work-item `id` and returns its result.
    pub fn call(&mut self, function: GlobalId, id: u32, arguments: &[Datum]) -> Result<Datum> {
        let mut item = self.start(function, id, arguments)?;
        while !item.frames.is_empty() {
            self.run_to_barrier(&mut item)?;
        }
        Ok(item.result)
    }

    /// Runs a one-dimensional work-group.
    pub fn run_work_group(&mut self, kernel: GlobalId, size: u32, arguments: &[Datum]) -> Result<()> {
        let mut items = (0..size).map(|id| self.start(kernel, id, arguments)).collect::<Result<Vec<_>>>()?;
        while !items.is_empty() {
            for item in &mut items {
                self.run_to_barrier(item)?;
            }
            items.retain(|item| !item.frames.is_empty());
        }
        Ok(())
    }

    fn start(&self, function: GlobalId, id: u32, arguments: &[Datum]) -> Result<WorkItem<'a>> {
        let frame = self.frame(function, arguments.to_vec()).map_err(|fault| Diagnostic::new(Position::NONE, fault))?;
        Ok(WorkItem { id, frames: vec![frame], result: Datum::Poison })
    }

    fn frame(&self, function: GlobalId, mut arguments: Vec<Datum>) -> Fallible<Frame<'a>> {
        let body = &self.module.bodies[function];
        let &block = body.layout.first().ok_or_else(|| format!("'{}' has no body", self.context.name(function)))?;
        arguments.resize(body.arguments.len(), Datum::Poison);
        Ok(Frame { body, arguments, results: vec![Datum::Poison; body.insts.len()], block, next_inst: 0 })
    }

    fn run_to_barrier(&mut self, item: &mut WorkItem<'a>) -> Result<()> {
        while let Some(frame) = item.frames.last() {
            let body = frame.body;
            let inst = frame.body[frame.block].insts[frame.next_inst];
            self.step(item, &body[inst]).map_err(|fault| Diagnostic::new(body[inst].position, fault))?;
            if body[inst].intrinsic() == Some(Intrinsic::AmdgcnSBarrier) {
                break;
            }
        }
        Ok(())
    }

    fn constant(&self, constant: Constant) -> Fallible<Datum> {
        let context = self.context;
        let data = context.constant_data(constant);
        Ok(match &data.kind {
            ConstantKind::Undef | ConstantKind::Poison | ConstantKind::Metadata(_) => Datum::Poison,
            &ConstantKind::Int(bits) | &ConstantKind::Float(bits) => Datum::Bits(bits.into()),
            ConstantKind::Wide(words) if words.len() == 2 => {
                Datum::Bits(u128::from(words[1]) << 64 | u128::from(words[0]))
            }
            &ConstantKind::Global(global) => match context[global].kind {
                GlobalKind::Alias(target) => self.constant(target)?,
                _ => Datum::Bits(self.addresses[global].into()),
            },
            ConstantKind::Zero if context.member_count(data.ty) == 0 => Datum::Bits(0),
            ConstantKind::Zero | ConstantKind::Aggregate(_) | ConstantKind::Bytes(_) => {
                let members =
                    (0..context.member_count(data.ty)).filter_map(|index| context.constant_member(constant, index));
                Datum::Members(members.map(|member| self.constant(member)).collect::<Fallible<_>>()?)
            }
            ConstantKind::Expression { op, operands, .. } => {
                let typed = |&operand| Ok((self.constant(operand)?, context.constant_data(operand).ty));
                self.compute(*op, data.ty, &operands.iter().map(typed).collect::<Fallible<Vec<_>>>()?)?
            }
            _ => return Err("this constant is not supported by the interpreter".into()),
        })
    }

    #[inline(always)]
    fn read(&self, frame: &Frame<'_>, value: Value) -> Fallible<(Datum, Type)> {
        let datum = match value.kind() {
            ValueKind::Inst(inst) => frame.results[inst.index()].clone(),
            ValueKind::Argument(index) => frame.arguments[index].clone(),
            ValueKind::Constant(constant) => self.constant(constant)?,
        };
        Ok((datum, frame.body.value_type(self.context, value)))
    }

    /// Gives the frame's current instruction its result and moves on.
    fn finish(&mut self, frame: &mut Frame<'_>, result: Datum) {
        let inst = frame.body[frame.block].insts[frame.next_inst];
        if let Some(observer) = &mut self.observer {
            observer(Observation { body: frame.body, inst, result: &result, memory: &mut self.memory });
        }
        frame.results[inst.index()] = result;
        frame.next_inst += 1;
    }

    fn jump(&mut self, frame: &mut Frame<'_>, target: Block) -> Fallible<()> {
        let input =
            |&phi: &Inst| self.read(frame, frame.body[phi].incoming_from(frame.block).ok_or("a phi lacks an entry")?);
        let inputs = frame.body.phis(target).iter().map(input).collect::<Fallible<Vec<_>>>()?;
        self.finish(frame, Datum::Bits(target.as_u32().into()));
        frame.block = target;
        frame.next_inst = 0;
        for (input, _) in inputs {
            self.finish(frame, input);
        }
        Ok(())
    }

    fn step(&mut self, item: &mut WorkItem<'a>, instruction: &Instruction) -> Fallible<()> {
        self.fuel = self.fuel.checked_sub(1).ok_or("the interpreter has run out of fuel")?;
        let frame = item.frames.last_mut().expect("a running work-item has a frame");
        let mut operands = SmallVec::<[_; 4]>::new();
        for &operand in &instruction.operands {
            operands.push(self.read(frame, operand)?);
        }
        let result = match instruction.op {
            Op::Br => return self.jump(frame, instruction.blocks[0]),
            Op::CondBr => return self.jump(frame, instruction.blocks[usize::from(operands[0].0.defined()? == 0)]),
            Op::Switch => {
                let value = operands[0].0.defined()?;
                // Operand 0 is the tested value and pairs with the default, so it is found only if no case matches.
                let case = operands.iter().rposition(|(case, _)| case.bits() == Some(value)).unwrap_or(0);
                return self.jump(frame, instruction.blocks[case]);
            }
            Op::Unreachable => return Err("'unreachable' was reached".into()),
            Op::Ret => {
                self.finish(frame, Datum::Poison);
                item.frames.pop();
                item.result = operands.into_iter().next().unwrap_or_default().0;
                if let Some(caller) = item.frames.last_mut() {
                    self.finish(caller, item.result.clone());
                }
                return Ok(());
            }
            Op::Call(_) => {
                let address = operands[operands.len() - 1].0.defined()?;
                let mut functions = self.addresses.iter();
                let (callee, _) =
                    functions.find(|&(_, &start)| u128::from(start) == address).ok_or("a call of no function")?;
                item.frames.push(self.frame(callee, operands.into_iter().map(|(datum, _)| datum).collect())?);
                return Ok(());
            }
            Op::Alloca(ty, _) => {
                let size = self.context.alloc_size(ty).saturating_mul(operands[0].0.defined()? as u64);
                Datum::Bits(self.memory.allocate_private(size)?.into())
            }
            Op::Intrinsic(Intrinsic::AmdgcnIsPrivate, _) => {
                Datum::Bits(self.memory.is_private(operands[0].0.defined()?).into())
            }
            Op::Intrinsic(Intrinsic::AmdgcnWorkitemIdX, _) => Datum::Bits(item.id.into()),
            op => match self.access_memory(op, instruction.ty, &operands)? {
                Some(result) => result,
                None => self.apply_flags(instruction, &operands, self.compute(op, instruction.ty, &operands)?),
            },
        };
        self.finish(frame, result);
        Ok(())
    }
}
