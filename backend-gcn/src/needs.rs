//! Finds what lowered IR needs the hardware or its caller to set up.
//!
//! Lowering adds address-space casts and reads of hidden arguments, so this must never be asked of the input's IR.

use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{Body, CastOp, Declarations, Instruction, Op, address_space};
use wavesmith_isa::{CodeObjectVersion, Features, Target};

use crate::abi::{CLUSTER_IDS, INPUTS, Input, Needs, WORK_GROUP_IDS};

impl Needs {
    /// Adds what one instruction needs by itself. For a call, that leaves out what its callee needs.
    #[inline]
    pub fn add_instruction(
        &mut self,
        module: &Declarations,
        target: &Target,
        version: CodeObjectVersion,
        body: &Body,
        instruction: &Instruction,
    ) {
        match instruction.op {
            Op::Intrinsic(Intrinsic::AmdgcnIsShared | Intrinsic::AmdgcnIsPrivate, _) => {
                self.add_apertures(target, version);
            }
            Op::Intrinsic(Intrinsic::Trap | Intrinsic::Ubsantrap, _) if target.trap_needs_queue() => {
                self.inputs.insert(Input::QueuePointer);
            }
            Op::Intrinsic(intrinsic, _) if let Some(info) = INPUTS.iter().find(|info| info.intrinsic == intrinsic) => {
                self.inputs.insert(info.input);
            }
            Op::Intrinsic(intrinsic, _) if let Some(axis) = CLUSTER_IDS.iter().position(|&id| id == intrinsic) => {
                self.inputs.insert(WORK_GROUP_IDS[axis]);
            }
            Op::Cast(CastOp::AddrSpaceCast) => {
                let source_type = module.scalar_type(body.value_type(module, instruction.operands[0]));
                let source_space = module.address_space(source_type);
                if matches!(source_space, Some(address_space::LOCAL | address_space::PRIVATE)) {
                    self.add_apertures(target, version);
                }
                self.flat_scratch |= source_space == Some(address_space::PRIVATE);
            }
            _ => {}
        }
    }

    /// Adds the input through which code finds the apertures, the flat addresses at which LDS and scratch start. They
    /// are in registers if the target has those, or else in the hidden arguments, or before version 5 in the queue.
    fn add_apertures(&mut self, target: &Target, version: CodeObjectVersion) {
        if target.has(Features::APERTURE_REGISTERS) {
            return;
        }
        if version >= CodeObjectVersion::V5 {
            self.inputs.insert(Input::ImplicitArguments);
            self.hidden_apertures = true;
        } else {
            self.inputs.insert(Input::QueuePointer);
        }
    }
}
