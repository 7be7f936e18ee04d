//! Small kernels, written instruction by instruction, encoded and run.

mod arithmetic;
mod checks;
mod errata;
mod fast_paths;
mod fetch;
mod memory;
mod processors;
mod rdna;
mod text;
mod timing;

use wavesmith_isa::metadata::{Argument, KernelMetadata, ValueKind};
use wavesmith_isa::{Form, Instruction, KernelDescriptor, Opcode, Opcode::*, Operand, Target, UserSgprs};
use wavesmith_loader::{CodeObject, Device, Error, FaultKind, Kernel, KernelArgument, Launch, Program, Protection};

use crate::{Emulator, EmulatorOptions};

const OFF: Operand = Operand::Off;
/// What the prologue leaves: the scratch resource, the buffer's address, and each lane's offset into it.
const SCRATCH: Operand = Operand::sgpr(0, 4);
const BUFFER: Operand = Operand::sgpr(10, 2);
const OFFSET: Operand = v(15);

const fn v(number: u16) -> Operand {
    Operand::vgpr(number, 1)
}

const fn s(number: u16) -> Operand {
    Operand::sgpr(number, 1)
}

const fn int(value: i32) -> Operand {
    Operand::integer(value)
}

fn op(opcode: Opcode, defs: &[Operand], uses: &[Operand]) -> Instruction {
    Instruction::new(opcode, defs, uses)
}

fn e64(opcode: Opcode, defs: &[Operand], uses: &[Operand]) -> Instruction {
    op(opcode, defs, uses).with_form(Form::E64)
}

fn control(opcode: Opcode, immediate: i16) -> Instruction {
    op(opcode, &[], &[]).with_immediate(immediate as u16)
}

fn mov(destination: Operand, source: Operand) -> Instruction {
    op(if destination.is_vgpr() { VMovB32 } else { SMovB32 }, &[destination], &[source])
}

fn wait() -> Instruction {
    control(SWaitcnt, 0)
}

fn load(destination: Operand) -> Instruction {
    op(GlobalLoadDword, &[destination], &[OFFSET, BUFFER])
}

fn store(source: Operand) -> Instruction {
    op(GlobalStoreDword, &[], &[OFFSET, source, BUFFER])
}

/// A kernel with 16 VGPRs, 24 SGPRs, 512 bytes of LDS, 16 of scratch, and a buffer of a dword for each work-item.
struct TestKernel {
    target: &'static str,
    options: EmulatorOptions,
    protection: Protection,
    grid: u32,
    work_group: u32,
    /// The number of VGPRs, and of AGPRs on processors that have them.
    vgprs: u32,
}

impl Default for TestKernel {
    fn default() -> Self {
        let options = EmulatorOptions { instruction_budget: 100_000, ..EmulatorOptions::default() };
        Self { target: "gfx900", options, protection: Protection::ReadWrite, grid: 64, work_group: 64, vgprs: 16 }
    }
}

/// An emulator on which any breach of the hardware's rules is an error. The kernels here store whatever `v1` holds, and
/// from every wave to the same place.
fn judging(options: EmulatorOptions) -> Emulator {
    Emulator::new(options).with_warnings_as_errors_except(&[FaultKind::UninitialisedOutput, FaultKind::GlobalRace])
}

fn in_wave64(id: &str) -> Target {
    let target: Target = id.parse().unwrap();
    target.in_mode(64, target.processor.is_wgp_mode()).unwrap()
}

fn kernel(target: Target) -> Kernel {
    let buffer = Argument { size: 8, value_kind: ValueKind::GlobalBuffer, ..Argument::default() };
    let metadata = KernelMetadata {
        arguments: vec![buffer],
        kernarg_segment_size: 8,
        max_flat_workgroup_size: 256,
        ..Default::default()
    };
    let descriptor = KernelDescriptor {
        group_segment_fixed_size: 512,
        private_segment_fixed_size: 16,
        user_sgprs: UserSgprs::PRIVATE_SEGMENT_BUFFER | UserSgprs::KERNARG_SEGMENT_PTR | UserSgprs::FLAT_SCRATCH_INIT,
        workgroup_id: [true, false, false],
        private_segment_wavefront_offset: true,
        next_free_vgpr: 16,
        next_free_sgpr: 18,
        ..KernelDescriptor::default()
    };
    Kernel { target, metadata, descriptor, code_size: None, descriptor_address: 0 }
}

impl TestKernel {
    /// Runs `body` and gives the buffer, whose elements start as their indices.
    fn run(&self, body: &[Instruction]) -> Result<Vec<u32>, Error> {
        self.run_on(&mut judging(self.options), body).map(|(buffer, _)| buffer)
    }

    fn run_on(
        &self,
        device: &mut Emulator,
        body: &[Instruction],
    ) -> Result<(Vec<u32>, wavesmith_loader::Statistics), Error> {
        self.run_with(device, body, &(0..self.grid).collect::<Vec<_>>())
    }

    fn run_with(
        &self,
        device: &mut Emulator,
        body: &[Instruction],
        contents: &[u32],
    ) -> Result<(Vec<u32>, wavesmith_loader::Statistics), Error> {
        let target = in_wave64(self.target);
        let prologue = [
            op(SLoadDwordx2, &[BUFFER], &[Operand::sgpr(4, 2), OFF]),
            op(SAddU32, &[s(0)], &[s(0), s(9)]),
            op(SAddcU32, &[s(1)], &[s(1), int(0)]),
            op(VLshlrevB32, &[OFFSET], &[int(2), v(0)]),
            wait(),
        ];
        let code = [&prologue, body, &[control(SEndpgm, 0)]].concat();
        let words: Vec<u32> = code.iter().flat_map(|each| each.encode(&target).unwrap().words().to_vec()).collect();
        let mut kernel = kernel(target);
        kernel.descriptor.next_free_vgpr =
            target.processor.vector_registers(self.vgprs, self.vgprs.min(target.processor.agprs));
        kernel.descriptor.accum_offset = self.vgprs;
        let program = Program::load(device, CodeObject::from_words(kernel, &words))?;
        let mut bytes: Vec<u8> = contents.iter().flat_map(|word| word.to_le_bytes()).collect();
        let buffer = device.allocate("the buffer", &bytes, self.protection)?;
        let launch = Launch { work_group: vec![self.work_group], ..Launch::new(&[self.grid]) };
        let outcome = program.launch(device, None, &launch, &[KernelArgument::Buffer(buffer)])?;
        device.read(buffer, &mut bytes)?;
        Ok((bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect(), outcome.statistics))
    }
}

fn run(body: &[Instruction]) -> Vec<u32> {
    TestKernel::default().run(body).unwrap()
}
