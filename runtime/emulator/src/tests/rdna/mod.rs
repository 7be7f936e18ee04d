//! RDNA, in kernels written as assembly text.

mod cdna5;
mod checks;
mod matrices;
mod results;
mod timing;

use wavesmith_loader::FaultKind::*;
use wavesmith_loader::Statistics;

use super::*;

/// Leaves the buffer's address in s[20:21], the work-item's number in v0 and four times that in v63.
const PROLOGUE: &str = "s_load_dwordx2 s[20:21], s[0:1], 0 / v_lshlrev_b32 v63, 2, v0 / s_waitcnt 0";
/// Waits for all that the body may have left, and stores v1.
const EPILOGUE: &str = "s_waitcnt 0 / s_waitcnt_vscnt null, 0 / global_store_dword v63, v1, s[20:21] / s_endpgm";

/// A kernel with 64 VGPRs, 4 KiB of LDS and 16 bytes of scratch, whose buffer's elements start as their indices.
struct Rig {
    kernel: Kernel,
    launch: Launch,
    device: Emulator,
}

impl Rig {
    /// For one wave. `id` names a processor, with ` wave64` or ` cu` after it for those modes.
    fn new(id: &str) -> Self {
        let (name, mode) = id.split_once(' ').unwrap_or((id, ""));
        let wave_size = if mode == "wave64" { 64 } else { 32 };
        let target: Target = name.parse().unwrap();
        let mut kernel = kernel(target.in_mode(wave_size, mode != "cu" && target.processor.is_wgp_mode()).unwrap());
        kernel.metadata.max_flat_workgroup_size = 1024;
        kernel.descriptor = KernelDescriptor {
            user_sgprs: UserSgprs::KERNARG_SEGMENT_PTR,
            unused_user_sgprs: 13,
            next_free_vgpr: 64,
            group_segment_fixed_size: 4096,
            ..kernel.descriptor
        };
        if kernel.target.generation() >= wavesmith_isa::Generation::Gfx12 {
            kernel.descriptor.float_mode.ieee = false;
            kernel.descriptor.float_mode.dx10_clamp = false;
        }
        Self { kernel, launch: Launch::new(&[wave_size]), device: judging(EmulatorOptions::default()) }
    }

    fn with_work_group(mut self, items: u32) -> Self {
        self.launch = Launch { work_group: vec![items], ..Launch::new(&[items]) };
        self
    }

    /// Gives each work-item's v1.
    fn run(self, body: &str) -> Result<(Vec<u32>, Statistics), Error> {
        let mut parts = [PROLOGUE, body, EPILOGUE].map(str::to_owned);
        if !SWaitcntVscnt.exists_on(&self.kernel.target) {
            parts[2] = parts[2].replace("s_waitcnt_vscnt null, 0", "");
        }
        if !SWaitcnt.exists_on(&self.kernel.target) {
            parts = parts.map(|part| part.replace("s_waitcnt 0", "s_wait_idle"));
        }
        let words = text::assemble(&parts.each_ref().map(String::as_str), self.kernel.target);
        self.run_words(&words)
    }

    fn run_words(mut self, words: &[u32]) -> Result<(Vec<u32>, Statistics), Error> {
        let device = &mut self.device;
        let program = Program::load(device, CodeObject::from_words(self.kernel, words))?;
        let mut bytes: Vec<u8> = (0..1024).flat_map(u32::to_le_bytes).collect();
        let buffer = device.allocate("the buffer", &bytes, Protection::ReadWrite)?;
        let outcome = program.launch(device, None, &self.launch, &[KernelArgument::Buffer(buffer)])?;
        device.read(buffer, &mut bytes)?;
        let words = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
        Ok((words.take(self.launch.grid[0] as usize).collect(), outcome.statistics))
    }

    fn verdict(self, body: &str) -> Option<FaultKind> {
        match self.run(body) {
            Ok(_) => None,
            Err(Error::Fault(fault)) => Some(fault.kind),
            Err(other) => panic!("{other}"),
        }
    }
}

fn lanes_of(id: &str, body: &str) -> Vec<u32> {
    Rig::new(id).run(body).unwrap_or_else(|error| panic!("{error}\non {id} in {body}")).0
}

fn verdict(id: &str, body: &str) -> Option<FaultKind> {
    Rig::new(id).verdict(body)
}
