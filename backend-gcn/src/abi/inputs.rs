//! The implicit inputs: values such as the work-item ids, which the hardware gives a kernel and callers pass on.

use wavesmith_frontend::intrinsic::Intrinsic;

use super::registers::PACKED_WORK_ITEM_IDS;
use crate::register::Reg;

/// A value that a function gets without declaring it as an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    DispatchPointer,
    QueuePointer,
    /// The address of the kernel's hidden arguments.
    ImplicitArguments,
    DispatchId,
    WorkGroupX,
    WorkGroupY,
    WorkGroupZ,
    /// The kernel's row in the table through which callable functions find their LDS variables.
    LdsKernelId,
    WorkItemX,
    WorkItemY,
    WorkItemZ,
}

/// One row of [`INPUTS`].
pub struct InputInfo {
    pub input: Input,
    /// The intrinsic that reads the input.
    pub intrinsic: Intrinsic,
    /// The function attribute which promises that the input is not used.
    pub unused_attribute: &'static str,
    /// The register in which a callable function finds the input.
    pub register: Reg,
}

const fn input(input: Input, intrinsic: Intrinsic, unused_attribute: &'static str, register: Reg) -> InputInfo {
    InputInfo { input, intrinsic, unused_attribute, register }
}

/// Every input, in the order of the variants of [`Input`].
#[rustfmt::skip]
pub const INPUTS: [InputInfo; 11] = [
    input(Input::DispatchPointer, Intrinsic::AmdgcnDispatchPtr, "amdgpu-no-dispatch-ptr", Reg::sgpr(4, 2)),
    input(Input::QueuePointer, Intrinsic::AmdgcnQueuePtr, "amdgpu-no-queue-ptr", Reg::sgpr(6, 2)),
    input(Input::ImplicitArguments, Intrinsic::AmdgcnImplicitargPtr, "amdgpu-no-implicitarg-ptr", Reg::sgpr(8, 2)),
    input(Input::DispatchId, Intrinsic::AmdgcnDispatchId, "amdgpu-no-dispatch-id", Reg::sgpr(10, 2)),
    input(Input::WorkGroupX, Intrinsic::AmdgcnWorkgroupIdX, "amdgpu-no-workgroup-id-x", Reg::sgpr(12, 1)),
    input(Input::WorkGroupY, Intrinsic::AmdgcnWorkgroupIdY, "amdgpu-no-workgroup-id-y", Reg::sgpr(13, 1)),
    input(Input::WorkGroupZ, Intrinsic::AmdgcnWorkgroupIdZ, "amdgpu-no-workgroup-id-z", Reg::sgpr(14, 1)),
    input(Input::LdsKernelId, Intrinsic::AmdgcnLdsKernelId, "amdgpu-no-lds-kernel-id", Reg::sgpr(15, 1)),
    input(Input::WorkItemX, Intrinsic::AmdgcnWorkitemIdX, "amdgpu-no-workitem-id-x", PACKED_WORK_ITEM_IDS),
    input(Input::WorkItemY, Intrinsic::AmdgcnWorkitemIdY, "amdgpu-no-workitem-id-y", PACKED_WORK_ITEM_IDS),
    input(Input::WorkItemZ, Intrinsic::AmdgcnWorkitemIdZ, "amdgpu-no-workitem-id-z", PACKED_WORK_ITEM_IDS),
];

pub const WORK_ITEM_IDS: [Input; 3] = [Input::WorkItemX, Input::WorkItemY, Input::WorkItemZ];
pub const WORK_GROUP_IDS: [Input; 3] = [Input::WorkGroupX, Input::WorkGroupY, Input::WorkGroupZ];
/// The intrinsics that read a cluster's id. It comes in the place of the work-group's, so each needs that input.
pub const CLUSTER_IDS: [Intrinsic; 3] =
    [Intrinsic::AmdgcnClusterIdX, Intrinsic::AmdgcnClusterIdY, Intrinsic::AmdgcnClusterIdZ];

/// A set of inputs. Bit N stands for row N of [`INPUTS`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct InputSet(u16);

impl InputSet {
    pub const ALL: InputSet = InputSet((1 << INPUTS.len()) - 1);

    pub fn contains(self, input: Input) -> bool {
        self.0 >> input as u16 & 1 != 0
    }

    pub fn insert(&mut self, input: Input) {
        self.0 |= 1 << input as u16;
    }

    pub fn union(self, other: InputSet) -> InputSet {
        InputSet(self.0 | other.0)
    }

    pub fn iter(self) -> impl Iterator<Item = &'static InputInfo> {
        INPUTS.iter().filter(move |info| self.contains(info.input))
    }

    /// The inputs whose `unused_attribute` a function lacks.
    pub fn not_ruled_out(has_attribute: impl Fn(&str) -> bool) -> InputSet {
        let mut set = InputSet::default();
        for info in INPUTS.iter().filter(|info| !has_attribute(info.unused_attribute)) {
            set.insert(info.input);
        }
        set
    }
}

/// What code needs the hardware or its caller to set up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    pub inputs: InputSet,
    /// Whether the code loads the apertures, the flat addresses of LDS and scratch, from the hidden arguments.
    pub hidden_apertures: bool,
    /// Whether the code makes a flat pointer into scratch.
    pub flat_scratch: bool,
}

impl Needs {
    pub fn union(self, other: Needs) -> Needs {
        Needs {
            inputs: self.inputs.union(other.inputs),
            hidden_apertures: self.hidden_apertures || other.hidden_apertures,
            flat_scratch: self.flat_scratch || other.flat_scratch,
        }
    }
}
