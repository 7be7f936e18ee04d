//! LLVM's calling convention for AMD GPUs: which register holds what when a function starts.

use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_isa::{Features, Register, Target};

use crate::register::{Bank, Reg};

pub const SCRATCH_RESOURCE: Reg = Reg::sgpr(0, 4);
pub const RETURN_ADDRESS: Reg = Reg::sgpr(30, 2);
/// In the units of [`stack_scale`](crate::load_store::stack_scale), as is the frame pointer.
pub const STACK_POINTER: Reg = Reg::sgpr(32, 1);
pub const FRAME_POINTER: Reg = Reg::sgpr(33, 1);
/// Holds nothing when a function starts or returns, and need not be preserved.
pub const FREE_AT_BOUNDARIES: Reg = Reg::sgpr(40, 1);
/// Neither an argument nor preserved, so it survives an epilogue.
pub const TAIL_CALL_TARGET: Reg = Reg::sgpr(42, 2);
/// The three ids, ten bits each.
pub const PACKED_WORK_ITEM_IDS: Reg = Reg::vgpr(31, 1);
pub const WORK_ITEM_ID_BITS: u32 = 10;
/// With [`Features::WORK_GROUP_IDS_IN_TTMPS`]: the id along x, and in the halves of the other, those along y and z.
pub const WORK_GROUP_ID_TTMPS: [Reg; 2] = [trap_temporary(9), trap_temporary(7)];
/// There bits 25 to 29 of this are the wave's number in its work-group.
pub const WAVE_ID_TTMP: Reg = trap_temporary(8);
/// The operands of `s_trap` for `llvm.trap` and `llvm.debugtrap`, in the HSA trap handler's ABI.
pub const TRAP: u16 = 2;
pub const DEBUG_TRAP: u16 = 3;
/// Where the handler takes the queue's address, if it does not find the queue by itself.
pub const TRAP_QUEUE: Reg = Reg::sgpr(0, 2);
pub const STACK_ALIGNMENT: u32 = 16;
pub const ARGUMENT_VGPRS: u32 = 31;
pub const RESULT_VGPRS: u32 = 32;
/// From gfx90a on, a callee preserves the AGPRs from this one up. Our callers do not count on it.
pub const FIRST_PRESERVED_AGPR: u32 = 32;
pub const FIRST_PRESERVED_VGPR: u32 = 40;
const USER_SGPRS: u32 = 16;

const fn trap_temporary(number: u8) -> Reg {
    Reg::fixed(Register::TRAP_TEMPORARIES).part(number, 1)
}

/// The SGPRs that come before those of inputs and arguments.
pub fn scratch_resource_dwords(target: &Target) -> u32 {
    if target.has(Features::ARCHITECTED_FLAT_SCRATCH) { 0 } else { SCRATCH_RESOURCE.dwords.into() }
}

pub fn argument_sgprs(target: &Target) -> std::ops::Range<u32> {
    scratch_resource_dwords(target)..RETURN_ADDRESS.first
}

/// From s32 and v40 on, stripes of eight preserved registers alternate with eight clobbered ones.
pub fn is_callee_saved(unit: u32) -> bool {
    let register = Reg::sgpr(unit, 1).register();
    let number = register.number();
    match register.is_vgpr() {
        true => u32::from(number) >= FIRST_PRESERVED_VGPR && number / 8 % 2 == 1,
        false => register.is_sgpr() && number >= 32 && (number / 8).is_multiple_of(2),
    }
}

/// How a function is entered, which decides what its registers hold then and what it must preserve.
#[derive(Clone, Debug)]
pub enum CallingConvention {
    /// An HSA kernel. The hardware starts it, with these inputs.
    Kernel(KernelInputs),
    /// LLVM's C convention for AMD GPUs, which `fastcc` and `coldcc` share.
    Callable,
}

impl CallingConvention {
    /// Whether the hardware starts the function. It then has no caller, so it preserves no register and its frame
    /// starts at offset zero.
    pub fn is_entry_function(&self) -> bool {
        match self {
            CallingConvention::Kernel(_) => true,
            CallingConvention::Callable => false,
        }
    }

    pub fn kernel_inputs(&self) -> Option<&KernelInputs> {
        match self {
            CallingConvention::Kernel(inputs) => Some(inputs),
            CallingConvention::Callable => None,
        }
    }
}

/// The physical register units that a call may change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Clobbers([u64; Register::END as usize / 64]);

impl Clobbers {
    pub const NONE: Clobbers = Clobbers([0; _]);
    /// Every register that the calling convention lets a callee change.
    pub const ANY: Clobbers = Clobbers([u64::MAX; _]);

    pub fn contains(&self, unit: u32) -> bool {
        self.touches(unit) && !is_callee_saved(unit)
    }

    /// Whether a callee may use the unit, even if it restores it.
    pub fn touches(&self, unit: u32) -> bool {
        self.0[unit as usize / 64] >> (unit % 64) & 1 == 1
    }

    pub fn insert(&mut self, reg: Reg) {
        for unit in reg.units() {
            self.0[unit as usize / 64] |= 1 << (unit % 64);
        }
    }

    pub fn union(self, other: Clobbers) -> Clobbers {
        Clobbers(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

/// A value that a function gets without declaring it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    DispatchPointer,
    QueuePointer,
    ImplicitArguments,
    DispatchId,
    WorkGroupX,
    WorkGroupY,
    WorkGroupZ,
    LdsKernelId,
    WorkItemX,
    WorkItemY,
    WorkItemZ,
}

pub struct InputInfo {
    pub input: Input,
    pub intrinsic: Intrinsic,
    /// The function attribute which promises that the input is not used.
    pub unused_attribute: &'static str,
    /// Where a callable function finds it.
    pub register: Reg,
}

const fn input(input: Input, intrinsic: Intrinsic, unused_attribute: &'static str, register: Reg) -> InputInfo {
    InputInfo { input, intrinsic, unused_attribute, register }
}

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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct InputSet(u16);

impl InputSet {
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

    /// The inputs that no attribute rules out.
    pub fn unless(has_attribute: impl Fn(&str) -> bool) -> InputSet {
        let mut set = InputSet::default();
        INPUTS.iter().filter(|info| !has_attribute(info.unused_attribute)).for_each(|info| set.insert(info.input));
        set
    }
}

/// What code needs the hardware or its caller to set up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    pub inputs: InputSet,
    /// The code loads the apertures from the hidden arguments.
    pub hidden_apertures: bool,
    /// The code makes a flat pointer into scratch.
    pub flat_scratch: bool,
}

/// The registers that the hardware fills for a kernel, each after the one before.
#[derive(Clone, Debug)]
pub struct KernelInputs {
    pub enabled: InputSet,
    /// Whether the kernel, or something that it calls, loads the apertures from the hidden arguments.
    pub reads_hidden_apertures: bool,
    pub dispatch_pointer: Option<Reg>,
    pub queue_pointer: Option<Reg>,
    pub arguments_pointer: Option<Reg>,
    pub dispatch_id: Option<Reg>,
    pub flat_scratch_init: Option<Reg>,
    /// The first dwords of the arguments. It may be empty, and need not be aligned.
    pub preloaded: Reg,
    pub unused_user_sgprs: u8,
    /// With [`Features::WORK_GROUP_IDS_IN_TTMPS`], those that are wanted take no dwords.
    pub work_group_ids: [Option<Reg>; 3],
    /// Filled only if the kernel turns out to use scratch, and the hardware does not set that up by itself.
    pub wave_offset: Reg,
    /// How many work-item ids there are: in v0, v1 and v2, or all in v0.
    pub work_item_ids: u32,
}

impl KernelInputs {
    /// `preload_ends` has where each argument that may be preloaded ends, in dwords.
    pub fn lay_out(
        target: &Target,
        Needs { inputs, hidden_apertures, flat_scratch }: Needs,
        has_arguments: bool,
        preload_ends: &[u32],
    ) -> KernelInputs {
        let mut next = scratch_resource_dwords(target);
        let flat_scratch =
            flat_scratch && target.has(Features::FLAT) && !target.has(Features::ARCHITECTED_FLAT_SCRATCH);
        let mut take = |wanted: bool, dwords: u8| {
            next += if wanted { dwords.into() } else { 0 };
            wanted.then(|| Reg::physical(Bank::Scalar, next - u32::from(dwords), dwords))
        };
        let dispatch_pointer = take(inputs.contains(Input::DispatchPointer), 2);
        let queue_pointer = take(inputs.contains(Input::QueuePointer), 2);
        let arguments_pointer = take(has_arguments || inputs.contains(Input::ImplicitArguments), 2);
        let dispatch_id = take(inputs.contains(Input::DispatchId), 2);
        let flat_scratch_init = take(flat_scratch, 2);
        let room = USER_SGPRS - take(true, 0).map_or(0, |reg| reg.first);
        let dwords = preload_ends.iter().copied().filter(|&end| end <= room).max().unwrap_or(0);
        let preloaded = take(true, dwords as u8).expect("it is wanted");
        let wanted_ids = WORK_GROUP_IDS.map(|id| id == Input::WorkGroupX || inputs.contains(id));
        let filled = preloaded.units().end + wanted_ids.into_iter().map(u32::from).sum::<u32>();
        let must_fill = target.has(Features::USER_SGPR_INIT_BUG) && target.wave_size() == 32;
        let unused_user_sgprs = if must_fill { USER_SGPRS.saturating_sub(filled) as u8 } else { 0 };
        take(true, unused_user_sgprs);
        let id_dwords = u8::from(!target.has(Features::WORK_GROUP_IDS_IN_TTMPS));
        let work_group_ids = wanted_ids.map(|wanted| take(wanted, id_dwords));
        KernelInputs {
            enabled: inputs,
            reads_hidden_apertures: hidden_apertures,
            dispatch_pointer,
            queue_pointer,
            arguments_pointer,
            dispatch_id,
            flat_scratch_init,
            preloaded,
            unused_user_sgprs,
            work_group_ids,
            wave_offset: Reg::sgpr(next, 1),
            work_item_ids: WORK_ITEM_IDS.iter().rposition(|&id| inputs.contains(id)).unwrap_or(0) as u32 + 1,
        }
    }
}
