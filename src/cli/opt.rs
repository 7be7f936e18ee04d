//! `wavesmith opt`: IR passes by name, with LLVM's flags.

use std::ffi::OsString;
use std::path::PathBuf;

use wavesmith_backend_gcn::lowering_target;
use wavesmith_isa::Processor;
use wavesmith_midend::{PassOptions, all_pass_names, run_pipeline};

use super::compile::parse_target;
use super::io::read_input;
use super::output::{FileKind, Inputs, Output, write_outputs};
use super::target_flags::{TargetFlags, with_switches};
use super::{Failure, observe, threads};
use crate::Target;
use crate::compiler::with_features;

/// The one-letter flags.
pub const SHORT_FLAGS: &str = "OSojh";

/// The names of LLVM's analyses. They are accepted and ignored, since the passes here always use them.
const ANALYSES: [&str; 7] = ["aa", "amdgpu-aa", "basic-aa", "basicaa", "memoryssa", "scoped-noalias-aa", "tbaa"];
/// The names of LLVM's pass adaptors. They are accepted and ignored, since each pass here knows what it runs on.
const ADAPTORS: [&str; 5] = ["module", "cgscc", "function", "loop", "loop-mssa"];

#[derive(clap::Args)]
#[command(args_override_self = true, mut_args = with_switches, after_help = "Example:\n  wavesmith opt -S -passes=sroa,instcombine kernel.ll")]
pub struct Options {
    /// LLVM IR; `-` is standard input
    #[arg(value_name = "IN", default_value = "-")]
    input: PathBuf,
    /// Where to write
    #[arg(short, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    /// Write text, which is the only form
    #[arg(short = 'S')]
    text: bool,
    /// Write nothing
    #[arg(long)]
    disable_output: bool,
    /// Passes to run in turn, such as `sroa,function(dse),default<O2>`; `-NAME` and `-O0` to `-Oz` add to them
    #[arg(long, value_name = "LIST")]
    passes: Vec<String>,
    /// List the passes
    #[arg(long)]
    print_passes: bool,
    #[command(flatten)]
    target: TargetFlags,
    /// Whether -O1 to -O3 fold calls of OpenCL's builtins
    #[arg(long)]
    amdgpu_simplify_libcall: Option<bool>,
    /// The device libraries are linked later, so passes may add calls of them
    #[arg(long)]
    amdgpu_prelink: Option<bool>,
    /// Keep only the functions that the kernels need
    #[arg(long)]
    amdgpu_internalize_symbols: Option<bool>,
    /// Functions to replace by their native forms, or `all`
    #[arg(long, value_name = "LIST", value_delimiter = ',', num_args = 0..=1, require_equals = true,
          default_missing_value = "all")]
    amdgpu_use_native: Vec<String>,
    /// Threads to work on [default: one for each core]
    #[arg(short = 'j', value_name = "N")]
    threads: Option<std::num::NonZeroUsize>,
    #[command(flatten)]
    observe: observe::Options,
}

/// Turns the flags that name a pass or a level into `--passes`, so that their order is kept.
pub fn rewrite_pass_flags(flags: &mut [OsString]) {
    for flag in flags {
        let Some(text) = flag.to_str() else { continue };
        let is_pass = |name: &&str| all_pass_names().chain(ANALYSES).any(|known| known == *name);
        if let Some(name) = text.strip_prefix("--").filter(is_pass) {
            *flag = format!("--passes={name}").into();
        } else if let Some(level) = text.strip_prefix("-O") {
            *flag = format!("--passes=default<O{level}>").into();
        }
    }
}

/// The passes of a pipeline, without its adaptors, its analyses and the parameters that tune LLVM's passes.
fn flatten<'a>(pipeline: &'a str, known: &[&str]) -> Result<Vec<&'a str>, Failure> {
    let malformed = || Failure::usage(format_args!("the parentheses of the pipeline '{pipeline}' do not match"));
    let (mut names, mut depth) = (Vec::new(), 0usize);
    for piece in pipeline.split_inclusive([',', '(', ')']) {
        let whole = piece.trim_end_matches([',', '(', ')']).trim();
        let name = whole.split('<').next().filter(|&stem| stem != "default").unwrap_or(whole);
        if piece.ends_with('(') {
            observe::check_pass_name(name, &ADAPTORS)?;
            depth += 1;
        } else if !matches!(name, "" | "require" | "invalidate") && !ANALYSES.contains(&name) {
            observe::check_pass_name(name, known)?;
            names.push(name);
        }
        if piece.ends_with(')') {
            depth = depth.checked_sub(1).ok_or_else(malformed)?;
        }
    }
    if depth == 0 { Ok(names) } else { Err(malformed()) }
}

pub fn run(options: &Options) -> Result<(), Failure> {
    let known: Vec<&str> = all_pass_names().collect();
    if options.print_passes {
        let list = known.join("\n") + "\n";
        return write_outputs(&Inputs::of([&options.input]), &[Output::new(&options.output, list.as_bytes())]);
    }
    let pipeline = options.passes.join(",");
    let passes = flatten(&pipeline, &known)?;
    let asked = options.target.processor().map(parse_target).transpose()?;
    threads::start(options.threads)?;
    let input = read_input(&options.input)?;
    let mut module = crate::read(&input.bytes).map_err(|diagnostic| input.locate(&diagnostic))?;
    module.declarations.add_intrinsic_attributes();
    options.target.apply(&mut module);
    if options.amdgpu_internalize_symbols == Some(true) {
        wavesmith_midend::internalize_functions(&mut module);
    }
    // IR for other machines can be optimised too, so a processor that is not known is no error.
    let named = || wavesmith_backend_gcn::target_of_module(&module.declarations).ok().flatten();
    let target = asked.or_else(named).unwrap_or(Target::new(Processor::generic()));
    let target = wavesmith_backend_gcn::in_mode_of_module(target, &module.declarations);
    let target = lowering_target(&with_features(target, &options.target.mattr)?);
    let pass_options = PassOptions {
        prelink: options.amdgpu_prelink == Some(true),
        use_native: options.amdgpu_use_native.clone(),
        keeps_library_calls: options.amdgpu_simplify_libcall == Some(false),
        ..Default::default()
    };
    options.observe.observe(&known, |hooks| {
        Ok(run_pipeline(&passes, &mut module, &target, &pass_options, &hooks)
            .map_err(|diagnostic| input.locate(&diagnostic))?)
    })?;
    let text = (!options.disable_output).then(|| wavesmith_frontend::print_module(&module));
    // The process is about to end, and dropping the module would only delay that.
    std::mem::forget(module);
    let Some(text) = text else { return Ok(()) };
    let mut inputs = Inputs::default();
    inputs.add(&options.input, FileKind::Ir);
    write_outputs(&inputs, &[Output { kind: FileKind::Ir, ..Output::new(&options.output, text.as_bytes()) }])
}

#[cfg(test)]
mod tests {
    use super::flatten;

    #[test]
    fn pipelines_flatten_or_are_refused() {
        let known = ["sroa", "licm", "default<O2>"];
        let pipeline = "function(sroa<modify-cfg>,require<aa>,loop-mssa(licm)),tbaa,default<O2>";
        assert_eq!(flatten(pipeline, &known).unwrap(), known);
        for bad in ["function(sroa", "sroa)", "sroa(licm)", "srao", "default<O7>"] {
            assert!(flatten(bad, &known).is_err(), "{bad}");
        }
    }
}
