//! Finds what lowered code needs the hardware or its caller to set up.
//!
//! Lowering adds address-space casts and reads of hidden arguments, so this must never be asked of the input's IR.

use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{Body, CastOp, Declarations, Instruction, Op, address_space};
use wavesmith_isa::{CodeObjectVersion, Features, Target};

use crate::abi::{INPUTS, Input, Needs};

impl Needs {
    pub fn union(self, other: Needs) -> Needs {
        Needs {
            inputs: self.inputs.union(other.inputs),
            hidden_apertures: self.hidden_apertures || other.hidden_apertures,
            flat_scratch: self.flat_scratch || other.flat_scratch,
        }
    }

    /// Adds what one instruction needs by itself, without its callee.
    #[inline]
    pub fn add(
        &mut self,
        module: &Declarations,
        (target, version): (&Target, CodeObjectVersion),
        body: &Body,
        instruction: &Instruction,
    ) {
        match instruction.op {
            Op::Intrinsic(Intrinsic::AmdgcnIsShared | Intrinsic::AmdgcnIsPrivate, _) => {
                self.add_apertures(target, version)
            }
            Op::Intrinsic(Intrinsic::Trap | Intrinsic::Ubsantrap, _) if target.trap_needs_queue() => {
                self.inputs.insert(Input::QueuePointer);
            }
            Op::Intrinsic(intrinsic, _) if let Some(info) = INPUTS.iter().find(|info| info.intrinsic == intrinsic) => {
                self.inputs.insert(info.input);
            }
            Op::Cast(CastOp::AddrSpaceCast) => {
                let space_of = |ty| module.address_space(module.scalar_type(ty));
                let source = space_of(body.value_type(module, instruction.operands[0]));
                if matches!(source, Some(address_space::LOCAL | address_space::PRIVATE)) {
                    self.add_apertures(target, version);
                }
                self.flat_scratch |= source == Some(address_space::PRIVATE);
            }
            _ => {}
        }
    }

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
