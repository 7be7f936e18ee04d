//! `wavesmith exec`: runs a program with Wavesmith's libraries preloaded, which give it a GPU and compile for it.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::BufReader;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;
use wavesmith_runtime::{Bundle, Severity, environment};

use super::checks::{CheckOptions, Reports};
use super::compile::parse_target;
use super::kernel_table::KernelTable;
use super::output::{FileKind, Inputs, check_outputs};
use super::{Failure, print_message};
use crate::bundles;

const HSA_LIBRARY: &str = "libwavesmith_hsa.so";
const COMGR_LIBRARY: &str = "libwavesmith_comgr.so";
/// The names under which runtimes link to the HSA library or open it.
const HSA_NAMES: [&str; 2] = ["libhsa-runtime64.so.1", "libhsa-runtime64.so"];

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum RunTimeCompiler {
    Wavesmith,
    Llvm,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum DeviceKind {
    Emulator,
    Gpu,
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  wavesmith exec --mcpu gfx1100 -- ./saxpy")]
pub struct Options {
    /// The processor to emulate, or several for as many GPUs [default: one that PROGRAM has code for, or gfx900]
    #[arg(long, value_name = "CPU[,CPU...]", value_delimiter = ',', action = clap::ArgAction::Set)]
    mcpu: Vec<String>,
    /// What compiles the kernels that the program builds while it runs
    #[arg(long, value_enum, default_value = "wavesmith")]
    compiler: RunTimeCompiler,
    /// Where the kernels run; on a GPU, only the compiler is replaced
    #[arg(long, value_enum, default_value = "emulator")]
    device: DeviceKind,
    #[command(flatten)]
    checks: CheckOptions,
    /// Print the program's kernels by the cycles that a model of one compute unit takes
    #[arg(long)]
    timing: bool,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

fn cannot(what: &str) -> impl Fn(std::io::Error) -> Failure {
    move |error| Failure::input(format_args!("cannot {what}: {error}"))
}

/// Runs the program. `own_path` is this program's, if that is not the running executable.
pub fn run(options: &Options, own_path: Option<PathBuf>) -> Result<(), Failure> {
    let is_emulated = options.device == DeviceKind::Emulator;
    if !is_emulated && (options.checks.no_checks || options.checks.needs_emulator() || !options.mcpu.is_empty()) {
        return Err(Failure::usage("--mcpu and the options of the checks need the emulator"));
    }
    if !is_emulated && options.timing {
        return Err(Failure::usage("--timing needs the emulator: a GPU counts nothing"));
    }
    // A mistake in the settings is reported before the program starts.
    options.checks.settings()?;
    let inputs = Inputs::of(options.checks.suppression_file().into_iter().chain(which::which(&options.command[0])));
    check_outputs(&inputs, &Vec::from_iter(options.checks.reports.as_deref().map(|path| (path, FileKind::Other))))?;
    let own_path = own_path.map_or_else(std::env::current_exe, Ok).map_err(cannot("find this program"))?;
    // The libraries are reached by links in here, since `LD_PRELOAD` cannot hold a path with a space or a colon.
    let parent =
        Some(std::env::temp_dir()).filter(|path| path.is_absolute() && !path.to_string_lossy().contains([' ', ':']));
    let folder = tempfile::Builder::new()
        .prefix("wavesmith-")
        .tempdir_in(parent.unwrap_or("/tmp".into()))
        .map_err(cannot("make a folder"))?;
    let link = |library: &str, name: &str| -> Result<PathBuf, Failure> {
        let path = folder.path().join(name);
        std::os::unix::fs::symlink(find_library(&own_path, library)?, &path).map_err(cannot("make a link"))?;
        Ok(path)
    };
    let mut command = Command::new(&options.command[0]);
    command.args(&options.command[1..]);
    let mut preloads: Vec<OsString> = std::env::var_os("LD_PRELOAD").into_iter().collect();
    let report_log = folder.path().join("reports");
    std::fs::write(&report_log, "").map_err(cannot("make a file"))?;
    let timing_log = options.timing.then(|| folder.path().join("timing"));
    if let Some(log) = &timing_log {
        std::fs::write(log, "").map_err(cannot("make a file"))?;
        command.env(environment::TIMING_LOG, log);
    }
    if is_emulated {
        // Preloading beats a runtime's own search path, and `LD_LIBRARY_PATH` catches a `dlopen` of the other name.
        let [library, _] = [link(HSA_LIBRARY, HSA_NAMES[0])?, link(HSA_LIBRARY, HSA_NAMES[1])?];
        let own_folders = std::env::var_os("LD_LIBRARY_PATH").filter(|folders| !folders.is_empty());
        command.env("LD_LIBRARY_PATH", joined([folder.path().into()].into_iter().chain(own_folders)));
        command.env(environment::HSA_LIBRARY, &library).env(environment::REPORT_LOG, &report_log);
        command.env(environment::PROCESSORS, processors(options)?);
        pass_checks_on(&options.checks, &mut command)?;
        preloads.push(library.into());
    }
    if options.compiler == RunTimeCompiler::Wavesmith {
        if !cfg!(all(target_arch = "x86_64", target_env = "gnu")) {
            return Err(Failure::input("comgr can be replaced only on x86-64 with glibc; give --compiler llvm"));
        }
        command.env(environment::COMPILER, &own_path);
        preloads.push(link(COMGR_LIBRARY, COMGR_LIBRARY)?.into());
    }
    // AddressSanitizer refuses to start behind a preloaded library. Ours replace no function that it needs.
    let own_options = std::env::var("ASAN_OPTIONS").unwrap_or_default();
    command.env("ASAN_OPTIONS", format!("verify_asan_link_order=0:{own_options}"));
    command.env("LD_PRELOAD", joined(preloads));

    let status = run_to_end(&mut command)?;
    if let Some(log) = timing_log {
        let table = File::open(log).and_then(|log| KernelTable::read(BufReader::new(log)));
        print_message(&table.map_err(cannot("read the timings"))?.to_string());
    }
    let reports = read_reports(&report_log)?;
    if let Some(summary) = reports.summary() {
        print_message(&format!("wavesmith: {summary}"));
    }
    options.checks.write_reports(&inputs, &reports)?;
    match status.code().or(status.signal().map(|signal| 128 + signal)) {
        Some(0) if reports.count(Severity::Error) > 0 => {
            print_message("wavesmith: the program exited with 0, but a check has reported an error");
            Err(Failure::Exit(1))
        }
        Some(0) => Ok(()),
        code => Err(Failure::Exit(code.unwrap_or(1) as u8)),
    }
}

/// Gives the options of the checks to the HSA library, in the command's environment.
fn pass_checks_on(options: &CheckOptions, command: &mut Command) -> Result<(), Failure> {
    command.env_remove(environment::NO_CHECKS);
    if options.no_checks {
        command.env(environment::NO_CHECKS, "1");
    }
    command.env(environment::CHECKS, options.levels());
    if let Some(path) = options.suppression_file() {
        command.env(environment::SUPPRESSIONS, std::path::absolute(path).map_err(cannot("find the suppressions"))?);
    }
    Ok(())
}

/// Reads what the processes have reported, each place once.
fn read_reports(log: &Path) -> Result<Reports, Failure> {
    let bytes = std::fs::read(log).map_err(cannot("read the reports"))?;
    let text = String::from_utf8_lossy(&bytes);
    let mut places = HashSet::new();
    let entries = text.lines().filter_map(|line| line.split_once('\t'));
    Ok(Reports::parse(entries.filter(|(place, _)| places.insert(*place)).map(|(_, json)| json)))
}

fn find_library(own_path: &Path, name: &str) -> Result<PathBuf, Failure> {
    let folder = std::env::var_os(environment::LIBRARIES).map(PathBuf::from);
    let folder = folder.unwrap_or_else(|| own_path.with_file_name(""));
    folder.join(name).canonicalize().map_err(|_| {
        Failure::input(format_args!(
            "{name} is not in {}; `cargo build --release` in Wavesmith's source makes it, then copy \
             target/release/libwavesmith_*.so there or set {} to that folder",
            folder.display(),
            environment::LIBRARIES
        ))
    })
}

fn joined(paths: impl IntoIterator<Item = OsString>) -> OsString {
    paths.into_iter().collect::<Vec<_>>().join(":".as_ref())
}

/// The target ids of the GPUs to emulate, with commas between them.
fn processors(options: &Options) -> Result<String, Failure> {
    let inherited = std::env::var(environment::PROCESSORS).unwrap_or_default();
    let list = if options.mcpu.is_empty() { inherited } else { options.mcpu.join(",") };
    for name in list.split_terminator(',') {
        if parse_target(name)?.processor.generic_version > 0 {
            return Err(Failure::input(format_args!("{name} is a family; name one of its processors")));
        }
    }
    let program = Path::new(&options.command[0]);
    let file = which::which(program).ok().and_then(|path| std::fs::read(path).ok()).unwrap_or_default();
    let own_code = Bundle::read_all(&file).unwrap_or_default();
    let Some(first) = list.split_terminator(',').next() else {
        let default = parse_target(environment::DEFAULT_PROCESSOR)?;
        let chosen =
            Some(bundles::choose_target(&own_code, default)).filter(|target| target.processor.generic_version == 0);
        return Ok(chosen.unwrap_or(default).to_string());
    };
    let target = parse_target(first)?;
    if !own_code.is_empty() && own_code.iter().all(|bundle| bundle.entry_for(&target).is_none()) {
        let others = bundles::target_list(&own_code);
        print_message(&format!("wavesmith: warning: {} has no code for {first}, only for {others}", program.display()));
    }
    Ok(list)
}

#[expect(unsafe_code, reason = "only the C library can tell")]
fn is_ignored(signal: i32) -> bool {
    let mut action = std::mem::MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: the call only fills in `action`, for which zeros are valid too.
    unsafe {
        libc::sigaction(signal, std::ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}

/// Runs the command, and passes on the signals that ask it to end. One that is ignored here stays so for the command.
fn run_to_end(command: &mut Command) -> Result<ExitStatus, Failure> {
    let handled = [SIGHUP, SIGINT, SIGQUIT, SIGTERM].into_iter().filter(|&signal| !is_ignored(signal));
    let mut signals = SignalsInfo::<WithRawSiginfo>::new(handled).map_err(cannot("handle signals"))?;
    let name = format!("run {}", command.get_program().display());
    let mut child = command.spawn().map_err(cannot(&name))?;
    let (id, listener) = (child.id() as libc::pid_t, signals.handle());
    std::thread::scope(|scope| {
        scope.spawn(|| {
            // A terminal sends its signals to the command itself.
            for signal in signals.forever().filter(|signal| signal.si_code != libc::SI_KERNEL) {
                #[expect(unsafe_code, reason = "the standard library can send only SIGKILL")]
                // SAFETY: the call touches no memory.
                unsafe {
                    libc::kill(id, signal.si_signo)
                };
            }
        });
        let status = child.wait().map_err(cannot(&name));
        listener.close();
        status
    })
}
