//! Expands the pseudo-instructions that waited for physical registers, like LLVM's `ExpandPostRAPseudos`.
//!
//! It needs the prologue and the epilogues in place. Copies, indexed moves, calls, returns and traps become real
//! instructions, and the pseudo-instructions that only marked live ranges are dropped. Those that remain are the memory
//! model's waits, and those that only emission expands: addresses, inline assembly and the entry for preloaded
//! arguments.
//!
//! The same walk works around the hardware's bug in 64-bit shifts ([`ShiftBug`]), which depends on physical registers.

use wavesmith_isa::{Dependencies, Format, Generation, Opcode, Target};

use super::shift_bug::ShiftBug;
use crate::abi::{RETURN_ADDRESS, TRAP, TRAP_QUEUE};
use crate::mir::{Bank, Block, Function, Inst, Op, Operand, Purpose, Reg};

pub fn lower_pseudos(function: &mut Function) {
    join_returns_of_shader(function);
    let target = function.target;
    let shift_bug = ShiftBug::of(function);
    let mut expansion = Vec::new();
    let mut insertions = Vec::new();
    // Most instructions stay as they are, so each block is edited in place. The last instruction of an expansion takes
    // the place of the pseudo-instruction, and the others are inserted before it afterwards.
    for block in function.blocks.values_mut() {
        block
            .insts
            .retain(|inst| !matches!(inst.op, Op::Entry | Op::Undefine | Op::Keep) && !inst.op.is_for_scheduler());
        for (index, inst) in block.insts.iter_mut().enumerate() {
            expand(inst, &target, shift_bug, &mut expansion);
            for real in &mut expansion {
                real.location = inst.location;
            }
            if let Some(last) = expansion.pop() {
                *inst = last;
                insertions.extend(expansion.drain(..).map(|earlier| (index, earlier)));
            }
        }
        block.insert_all(&insertions);
        insertions.clear();
    }
}

/// A shader returns by running off its end, so each return becomes a jump to a last, empty block.
fn join_returns_of_shader(function: &mut Function) {
    let is_return = |inst: &Inst| inst.op == Op::Return && inst.uses[1] == Operand::Off;
    if !function.is_entry_function() || !function.blocks.values().any(|block| block.insts.last().is_some_and(is_return))
    {
        return;
    }
    let end = function.blocks.push(Block::default());
    function.blocks[end].insts.push(Inst::pseudo(Op::FallThrough, &[], &[]));
    for last in function.blocks.values_mut().filter_map(|block| block.insts.last_mut()).filter(|last| is_return(last)) {
        *last = Inst::branch(Opcode::SBranch, end);
    }
    function.link_blocks();
}

/// Appends the instructions that replace `inst`, or none if it stays as it is.
fn expand(inst: &Inst, target: &Target, shift_bug: Option<ShiftBug>, output: &mut Vec<Inst>) {
    match inst.op {
        Op::Copy if let Some((to, from)) = inst.as_copy() => expand_copy(to, from, target, output),
        Op::Call => output.push(Inst::new(Opcode::SSwappcB64, &[RETURN_ADDRESS.into()], &inst.uses[..1])),
        Op::Return => {
            // A tail call has its target as the second use, after the list of argument registers.
            let tail_callee = inst.uses[1].reg();
            output.push(Inst::new(Opcode::SSetpcB64, &[], &[tail_callee.unwrap_or(RETURN_ADDRESS).into()]));
        }
        Op::ReadIndexed | Op::WriteIndexed => expand_indexed_move(inst, target, output),
        Op::Trap => {
            // The trap handler takes the address of the HSA queue in fixed SGPRs. `TRAP` is its code for `llvm.trap`.
            output.push(Inst::new(Opcode::SMovB64, &[TRAP_QUEUE.into()], &inst.uses[..1]));
            output.push(Inst::immediate(Opcode::STrap, TRAP));
        }
        // Before gfx12, such a load has no field to wait for the memory instructions that have yet to read its result's register.
        Op::Real(opcode) if opcode.format() == Format::Ldsdir && target.generation() < Generation::Gfx12 => {
            let reads = Dependencies::VECTOR_MEMORY_READS.immediate(target.family());
            output.extend([Inst::immediate(Opcode::SWaitcntDepctr, reads), *inst]);
        }
        _ if let Some(bug) = shift_bug.filter(|bug| bug.affects(inst)) => bug.work_around(*inst, output),
        _ => {}
    }
}

fn expand_indexed_move(inst: &Inst, target: &Target, output: &mut Vec<Inst>) {
    /// The bits of `s_set_gpr_idx_on` that add the index to the first source and to the result.
    const INDEXES_SOURCE: u16 = 1;
    const INDEXES_RESULT: u16 = 8;
    let (mut to, [mut from, index, ..]) = (inst.defs[0], inst.uses);
    let (array, relative_move, mode) = match inst.op {
        Op::ReadIndexed => (&mut from, Opcode::VMovrelsB32, INDEXES_SOURCE),
        _ => (&mut to, Opcode::VMovreldB32, INDEXES_RESULT),
    };
    let (whole, offset) = (array.reg().expect("the array is in registers"), inst.modifiers.offset as u8);
    *array = whole.part(offset, whole.dwords - offset).into();
    let indexed_move = |opcode| Inst::new(opcode, &[to], &[from]).with_purpose(Purpose::Indexed);
    if relative_move.exists_on(target) {
        output.extend([Inst::new(Opcode::SMovB32, &[Reg::M0.into()], &[index]), indexed_move(relative_move)]);
    } else {
        let mut turn_on = Inst::new(Opcode::SSetGprIdxOn, &[], &[index]);
        turn_on.modifiers.immediate = mode;
        output.extend([turn_on, indexed_move(Opcode::VMovB32), Inst::new(Opcode::SSetGprIdxOff, &[], &[])]);
    }
}

fn expand_copy(to: Reg, from: Reg, target: &Target, output: &mut Vec<Inst>) {
    debug_assert_eq!(to.dwords, from.dwords);
    let is_in_pairs = to.first.is_multiple_of(2) && from.first.is_multiple_of(2) && to.dwords.is_multiple_of(2);
    let (opcode, dwords_per_move) = match (to.bank, from.bank) {
        (Bank::Accumulator, Bank::Accumulator) => (Opcode::VAccvgprMovB32, 1),
        (Bank::Accumulator, _) => (Opcode::VAccvgprWriteB32, 1),
        (_, Bank::Accumulator) => (Opcode::VAccvgprReadB32, 1),
        (Bank::Vector, _) if is_in_pairs && Opcode::VMovB64.exists_on(target) => (Opcode::VMovB64, 2),
        (Bank::Vector, _) => (Opcode::VMovB32, 1),
        (Bank::Scalar, _) if is_in_pairs => (Opcode::SMovB64, 2),
        (Bank::Scalar, _) => (Opcode::SMovB32, 1),
    };
    let start = output.len();
    for offset in (0..to.dwords).step_by(dwords_per_move.into()) {
        let [to, from] = [to, from].map(|reg| reg.part(offset, dwords_per_move).into());
        output.push(Inst::new(opcode, &[to], &[from]));
    }
    // A copy upwards into an overlapping tuple must start at the top, or it would overwrite its own source.
    if to.first > from.first && to.overlaps(from) {
        output[start..].reverse();
    }
}
