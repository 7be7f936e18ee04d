//! The launch that `wavesmith report` takes: it runs a kernel through the timing model, for the report.

use std::path::Path;

use wavesmith_runtime::{Device, Emulator, EmulatorOptions, KernelArgument, Launch, Program};

use super::argument::{Argument, FilesRead};
use crate::cli::{Failure, io, print_message};
use crate::host_memory;
use crate::report::Report;

#[derive(clap::Args)]
pub struct ProfileOptions {
    /// Run a kernel on this many work-items, and show where its waves stall
    #[arg(long, value_name = "X[,Y[,Z]]", value_delimiter = ',', action = clap::ArgAction::Set)]
    pub grid: Vec<u32>,
    /// The kernel to run; may be left out where there is one
    #[arg(long, value_name = "NAME", requires = "grid")]
    kernel: Option<String>,
    /// The global id of the first work-item
    #[arg(long, value_name = "X[,Y[,Z]]", value_delimiter = ',', action = clap::ArgAction::Set, requires = "grid")]
    offset: Vec<u64>,
    /// Stack for each work-item of a kernel that recurses or calls through pointers
    #[arg(long, value_name = "BYTES", default_value_t = Launch::DEFAULT_DYNAMIC_STACK_BYTES, requires = "grid")]
    stack: u32,
    /// The most instructions that a work-group may execute
    #[arg(long, value_name = "COUNT", default_value_t = EmulatorOptions::default().instruction_budget, requires = "grid")]
    budget: u64,
}

impl ProfileOptions {
    /// Runs the kernel with the checks off, and adds the run to the report. No buffer is printed or saved. Returns the
    /// files that the arguments have read.
    pub fn add_run(
        &self,
        report: &mut Report,
        arguments: &[impl AsRef<Path>],
        work_group: &[u32],
        dynamic_lds_bytes: u32,
    ) -> Result<FilesRead, Failure> {
        let mut files_read = FilesRead::new();
        let arguments = arguments.iter().map(|text| Argument::parse(&text.as_ref().to_string_lossy(), &mut files_read));
        let arguments = arguments.collect::<Result<Vec<_>, _>>()?;
        let bytes = Emulator::host_bytes(arguments.iter().map(Argument::size).sum());
        host_memory::require_room("the kernel's buffers", bytes)?;
        let (kernel, code_object) = (self.kernel.as_deref(), report.code_object().clone());
        let elements: Vec<_> = arguments.iter().map(Argument::elements).collect();
        for warning in code_object.kernel(kernel)?.check_elements(&elements)? {
            print_message(&format!("warning: {warning}"));
        }
        let device = &mut Emulator::new(EmulatorOptions { checks: false, instruction_budget: self.budget, seed: 0 });
        device.model_timing();
        let generation = code_object.target.generation();
        let program = Program::load(device, code_object)?;
        let uploaded = (1..).zip(&arguments).map(|(number, argument)| argument.upload(device, generation, number));
        let (values, _): (Vec<KernelArgument>, Vec<u64>) = uploaded.collect::<Result<_, _>>()?;
        let launch = Launch {
            grid: self.grid.clone(),
            work_group: work_group.to_vec(),
            global_offset: self.offset.clone(),
            dynamic_lds_bytes,
            dynamic_stack_bytes: self.stack,
        };
        let _clock = io::running_clock();
        let outcome = program.launch(device, kernel, &launch, &values)?;
        let profile = device.profile().expect("the launch was timed");
        report.add_run(kernel, outcome.statistics, profile)?;
        Ok(files_read)
    }
}
