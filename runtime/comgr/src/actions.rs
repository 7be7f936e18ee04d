//! Shares each of comgr's actions out between its clang and Wavesmith.

use std::ffi::CString;

use wavesmith_loader::environment::{HSA_LIBRARY, NO_CHECKS};

use crate::comgr::{Comgr, Data, DataKind, ERROR, Handle, Outcome};
use crate::compiler::compile;
use crate::say;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Action {
    SourceToBitcode,
    SourceWithLibrariesToBitcode,
    SourceToRelocatable,
    SourceToExecutable,
    BitcodeToRelocatable,
    BitcodeToAssembly,
    RelocatableToExecutable,
    /// An action that optimises, generates code or links, and that Wavesmith cannot take over.
    LeftToLlvm(&'static str),
}

/// Each action that concerns Wavesmith, with its number in comgr 2 and in comgr 3.
const ACTIONS: [(Action, [Option<u32>; 2]); 10] = [
    (Action::SourceToBitcode, [Some(2), Some(2)]),
    (Action::BitcodeToRelocatable, [Some(6), Some(4)]),
    (Action::BitcodeToAssembly, [Some(7), Some(5)]),
    (Action::LeftToLlvm("LINK_RELOCATABLE_TO_RELOCATABLE"), [Some(8), Some(6)]),
    (Action::RelocatableToExecutable, [Some(9), Some(7)]),
    (Action::LeftToLlvm("COMPILE_SOURCE_TO_FATBIN"), [Some(14), None]),
    (Action::SourceWithLibrariesToBitcode, [Some(15), Some(12)]),
    (Action::SourceToRelocatable, [Some(16), Some(13)]),
    (Action::SourceToExecutable, [Some(17), Some(14)]),
    (Action::LeftToLlvm("COMPILE_SPIRV_TO_RELOCATABLE"), [None, Some(16)]),
];

pub fn run(comgr: &Comgr, kind: u32, info: Handle, input: Handle, result: Handle) -> Outcome {
    let version = comgr.major_version();
    if !(2..=3).contains(&version) {
        say(format_args!("error: comgr {version} is not supported, only 2 and 3; `--compiler llvm` leaves it alone"));
        return Err(ERROR);
    }
    let column = version - 2;
    let Some(&(action, _)) = ACTIONS.iter().find(|row| row.1[column] == Some(kind)) else {
        return comgr.do_action(kind, info, input, result);
    };
    let with_libraries = ACTIONS.iter().find(|row| row.0 == Action::SourceWithLibrariesToBitcode);
    let with_libraries = with_libraries.and_then(|row| row.1[column]).expect("both versions have that action");
    let mut job = Job { comgr, info, result, options: comgr.options(info)?, log: Vec::new() };
    let outcome = match action {
        Action::LeftToLlvm(name) => {
            say(format_args!("warning: comgr's action {name} is left to LLVM"));
            return comgr.do_action(kind, info, input, result);
        }
        Action::SourceToBitcode | Action::SourceWithLibrariesToBitcode => return job.translate(kind, input, result),
        Action::SourceToRelocatable => {
            job.bitcode_of(with_libraries, input).and_then(|modules| job.generate_each(&modules, DataKind::Relocatable))
        }
        Action::SourceToExecutable => job.bitcode_of(with_libraries, input).and_then(|modules| job.link(&modules)),
        Action::BitcodeToRelocatable => {
            job.generate_each(&comgr.data_in(input, DataKind::Bitcode)?, DataKind::Relocatable)
        }
        Action::BitcodeToAssembly => job.generate_each(&comgr.data_in(input, DataKind::Bitcode)?, DataKind::Source),
        Action::RelocatableToExecutable => job.link(&comgr.data_in(input, DataKind::Relocatable)?),
    };
    // Callers read only the first log, so there is one for all the steps.
    if !job.log.is_empty() {
        comgr.add_to(result, DataKind::Log, &Data { name: "comgr.log".into(), bytes: job.log })?;
    }
    outcome
}

/// Whether the program runs on the emulator, with its checks on.
fn is_run_checked() -> bool {
    std::env::var_os(HSA_LIBRARY).is_some() && std::env::var_os(NO_CHECKS).is_none()
}

/// One action that is being carried out.
struct Job<'a> {
    comgr: &'a Comgr,
    info: Handle,
    result: Handle,
    /// The caller's options, which are clang's.
    options: Vec<CString>,
    log: Vec<u8>,
}

impl Job<'_> {
    /// Has comgr's clang turn sources into bitcode, and run no pass on it.
    fn translate(&self, kind: u32, input: Handle, result: Handle) -> Outcome {
        let own = || self.options.iter().map(CString::as_c_str);
        self.comgr.set_options(self.info, own().chain([c"-Xclang", c"-disable-llvm-passes"]))?;
        let outcome = self.comgr.do_action(kind, self.info, input, result);
        self.comgr.set_options(self.info, own()).and(outcome)
    }

    fn bitcode_of(&mut self, kind: u32, input: Handle) -> Outcome<Vec<Data>> {
        let comgr = self.comgr;
        comgr.with_set(|set| {
            let outcome = self.translate(kind, input, set);
            self.log.extend(comgr.data_in(set, DataKind::Log)?.into_iter().flat_map(|log| log.bytes));
            outcome.and_then(|()| comgr.data_in(set, DataKind::Bitcode))
        })
    }

    /// Makes an object, or else assembly text, of each module.
    fn generate_each(&mut self, modules: &[Data], kind: DataKind) -> Outcome {
        let (flag, ending) = if kind == DataKind::Relocatable { ("-c", "o") } else { ("-S", "s") };
        modules.iter().try_for_each(|module| {
            let bytes = self.compile(std::slice::from_ref(module), Some(flag))?;
            self.comgr.add_to(self.result, kind, &Data { name: format!("{}.{ending}", module.name), bytes })
        })
    }

    fn link(&mut self, inputs: &[Data]) -> Outcome {
        let bytes = self.compile(inputs, None)?;
        self.comgr.add_to(self.result, DataKind::Executable, &Data { name: "a.so".into(), bytes })
    }

    /// The `-O` flag of `wavesmith compile` for the last of the caller's.
    fn level(&self) -> &'static str {
        match self.options.iter().rev().find_map(|option| option.to_bytes().strip_prefix(b"-O")) {
            Some(b"0") => "-O0",
            Some(b"" | b"1" | b"g") => "-O1",
            None | Some(b"2") => "-O2",
            Some(b"s") => "-Os",
            Some(b"z") => "-Oz",
            Some(_) => "-O3",
        }
    }

    fn compile(&mut self, inputs: &[Data], output_flag: Option<&str>) -> Outcome<Vec<u8>> {
        let target = self.comgr.target_id(self.info)?;
        let mcpu = (!target.is_empty()).then(|| format!("--mcpu={target}"));
        // A module without debug locations gets no line table.
        let mut flags: Vec<&str> = [self.level(), "-g"].into_iter().chain(mcpu.as_deref()).chain(output_flag).collect();
        // A code object is a whole program, and an object is one if the caller says so.
        if output_flag.is_none() || self.options.iter().any(|option| option == c"-amdgpu-internalize-symbols") {
            flags.push("--internalize");
        }
        if is_run_checked() {
            flags.push("--for-checks");
        }
        compile(inputs, &flags).map_err(|message| {
            // Programs seldom show the log, and the runtimes never show that of their own kernels.
            say(message.trim_end());
            self.log.extend(message.as_bytes());
            ERROR
        })
    }
}
