//! Inserts the prologue and the epilogues, like LLVM's `PrologEpilogInserter`.
//!
//! It needs physical registers, with every spill slot allocated. It adds the slots for saved registers, and so fixes
//! the frame's size; a frame that the processor cannot give is an error. Afterwards a kernel has set up its scratch,
//! and a callable function returns with every register that its caller relies on as it found it.

mod callable;
mod kernel;
mod shader;

use wavesmith_mc::System;

use crate::abi::{self, CallingConvention, STACK_ALIGNMENT};
use crate::error::PassError;
use crate::mir::{BlockId, Function, Inst, Op, Reg};
use callable::SavedVectorRegisters;

pub fn insert_prologue(function: &mut Function) -> Result<(), PassError> {
    let prologue = match function.convention.clone() {
        CallingConvention::Kernel(inputs) => {
            finish_frame(function)?;
            let mut insts = Vec::new();
            if function.system == System::Pal
                && function.uses_scratch()
                && abi::scratch_resource_dwords(&function.target) > 0
            {
                insts = shader::load_from_table(function, Reg::sgpr(0, 1), false);
                insts.extend(
                    inputs.flat_scratch_init.into_iter().flat_map(|init| shader::copy_scratch_base(function, init)),
                );
            }
            insts.extend(kernel::prologue(function, &inputs));
            insts
        }
        CallingConvention::Shader(inputs) => {
            finish_frame(function)?;
            shader::prologue(function, &inputs)?
        }
        _ if function.frame.is_naked => {
            if function.uses_scratch() {
                return Err(PassError::Limit("it is naked, and needs a stack".into()));
            }
            Vec::new()
        }
        CallingConvention::Callable | CallingConvention::GraphicsCallable => {
            let saved = SavedVectorRegisters::allocate(function);
            finish_frame(function)?;
            insert_before_returns(function, &callable::epilogue(function, &saved));
            callable::prologue(function, &saved)
        }
    };
    function.blocks[BlockId::from_u32(0)].insts.splice(0..0, prologue);
    Ok(())
}

/// Pads the frame so that the stack pointer after it can be aligned, and checks its size.
fn finish_frame(function: &mut Function) -> Result<(), PassError> {
    if function.frame.uses_stack_pointer() {
        let alignment = function.frame.stack_alignment();
        if function.is_entry_function() {
            function.frame.allocate(0, alignment.into());
        } else {
            // The frame starts with only the ABI's alignment. The prologue rounds the stack pointer down in this slack.
            function.frame.allocate((alignment - STACK_ALIGNMENT).into(), STACK_ALIGNMENT.into());
        }
    }
    let limit = function.target.processor.scratch_limit();
    if function.frame.size > limit {
        return Err(PassError::Limit(format!("it needs more than the {limit} bytes of scratch that a work-item has")));
    }
    Ok(())
}

fn insert_before_returns(function: &mut Function, epilogue: &[Inst]) {
    for block in function.blocks.values_mut() {
        if let Some(return_inst) = block.insts.pop_if(|inst| inst.op == Op::Return) {
            block.insts.extend_from_slice(epilogue);
            block.insts.push(return_inst);
        }
    }
}
