//! `wavesmith filecheck`: LLVM's FileCheck, with its flags and exit codes.

use std::path::PathBuf;

use wavesmith_filecheck::check::{self, Dump, DumpFilter, File, Verdict};

use super::io::{read_input, write_stdout};
use super::{Failure, print_message};
use crate::Source;

/// The one-letter flags.
pub const SHORT_FLAGS: &str = "Dvh";
/// The environment variable whose flags are inserted before those of the command line.
pub const FLAGS_VARIABLE: &str = "FILECHECK_OPTS";

/// The values of `--dump-input`. If several are given, the one declared last here wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
enum When {
    Never,
    Fail,
    Always,
    Help,
}

/// The values of `--dump-input-filter`. If several are given, the one declared last here wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
enum Lines {
    Error,
    Annotation,
    AnnotationFull,
    All,
}

/// Makes a switch take LLVM's optional `=0` or `=1`.
fn with_optional_value(flag: clap::Arg) -> clap::Arg {
    match flag.get_action() {
        clap::ArgAction::SetTrue => {
            let optional = flag.num_args(0..=1).require_equals(true).default_missing_value("true").value_name("BOOL");
            optional.value_parser(clap::builder::BoolishValueParser::new())
        }
        _ => flag,
    }
}

#[derive(clap::Args)]
#[command(
    args_override_self = true,
    mut_args = with_optional_value,
    after_help = "Example:\n  wavesmith llc -mcpu=gfx900 < test.ll | wavesmith filecheck test.ll"
)]
pub struct Options {
    /// The file with the directives
    #[arg(value_name = "CHECKS", required_unless_present = "dump_input")]
    checks: Option<PathBuf>,
    /// The file to check; `-` is standard input
    #[arg(long, value_name = "FILE", default_value = "-")]
    input_file: PathBuf,
    /// What directives start with [default: CHECK]
    #[arg(long, visible_alias = "check-prefix", value_name = "LIST", value_delimiter = ',')]
    check_prefixes: Vec<String>,
    /// What comments start with [default: COM,RUN]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    comment_prefixes: Vec<String>,
    /// Define a variable; a numeric one as #NAME=EXPRESSION
    #[arg(short = 'D', value_name = "NAME=VALUE")]
    definitions: Vec<String>,
    /// A pattern that must not occur between the matches
    #[arg(long, value_name = "PATTERN", allow_hyphen_values = true)]
    implicit_check_not: Vec<String>,
    /// Tell spaces from tabs, and one from many
    #[arg(long)]
    strict_whitespace: bool,
    /// Every match but a -NOT's must be a whole line
    #[arg(long)]
    match_full_lines: bool,
    /// Do not tell upper from lower case
    #[arg(long)]
    ignore_case: bool,
    /// Forget at each -LABEL the variables that do not start with $
    #[arg(long)]
    enable_var_scope: bool,
    /// Accept an empty input
    #[arg(long)]
    allow_empty: bool,
    /// Accept a prefix that no directive has
    #[arg(long)]
    allow_unused_prefixes: bool,
    /// Let the matches of -DAGs overlap
    #[arg(long)]
    allow_deprecated_dag_overlap: bool,
    /// When to show the input with the matches marked [default: fail]
    #[arg(long, value_name = "WHEN")]
    dump_input: Vec<When>,
    /// Which lines of it to show [default: all for `always`, else error]
    #[arg(long, value_name = "LINES")]
    dump_input_filter: Vec<Lines>,
    /// How many lines to show round each [default: 5]
    #[arg(long, value_name = "N")]
    dump_input_context: Vec<usize>,
    /// Report matches too
    #[arg(short)]
    verbose: bool,
    /// Also report what each -NOT did not find
    #[arg(long = "vv")]
    very_verbose: bool,
    /// Colour the report's errors and notes
    #[arg(long)]
    color: bool,
}

impl Options {
    fn dump(&self) -> Dump {
        let when = self.dump_input.iter().copied().max().unwrap_or(When::Fail);
        let default_lines = if when == When::Always { Lines::All } else { Lines::Error };
        let filter = match self.dump_input_filter.iter().copied().max().unwrap_or(default_lines) {
            Lines::Error => DumpFilter::Errors,
            Lines::Annotation => DumpFilter::Marks,
            Lines::AnnotationFull => DumpFilter::WholeMarks,
            Lines::All => DumpFilter::All,
        };
        let context = self.dump_input_context.iter().copied().max().unwrap_or(Dump::default().context);
        Dump { when_failing: when >= When::Fail, when_passing: when == When::Always, filter, context }
    }

    fn check_options(&self) -> check::Options {
        check::Options {
            check_prefixes: self.check_prefixes.clone(),
            comment_prefixes: self.comment_prefixes.clone(),
            definitions: self.definitions.clone(),
            implicit_check_nots: self.implicit_check_not.clone(),
            strict_whitespace: self.strict_whitespace,
            match_full_lines: self.match_full_lines,
            ignore_case: self.ignore_case,
            enable_variable_scope: self.enable_var_scope,
            allow_empty: self.allow_empty,
            allow_unused_prefixes: self.allow_unused_prefixes,
            allow_dag_overlap: self.allow_deprecated_dag_overlap,
            verbosity: if self.very_verbose { 2 } else { self.verbose.into() },
            dump: self.dump(),
        }
    }
}

pub fn run(options: &Options) -> Result<(), Failure> {
    if options.dump_input.contains(&When::Help) {
        return write_stdout(Dump::LEGEND.as_bytes());
    }
    // To FileCheck, a file that cannot be read is bad usage.
    let read = |path| {
        read_input(path)
            .map_err(|failure| if let Failure::Input(message) = failure { Failure::Usage(message) } else { failure })
    };
    let checks = read(options.checks.as_ref().ok_or_else(|| Failure::usage("no check file is given"))?)?;
    let input = read(&options.input_file)?;
    let [checks, input] = [&checks, &input].map(|Source { name, bytes, .. }| File { name, bytes });
    let (verdict, mut report) = check::check(checks, input, &options.check_options());
    if options.color {
        report = report.replace(" error: ", " \x1b[1;31merror:\x1b[0m ").replace(" note: ", " \x1b[1;36mnote:\x1b[0m ");
    }
    match verdict {
        Verdict::Matches if report.is_empty() => {}
        Verdict::Matches => print_message(report.trim_end()),
        Verdict::Differs => return Err(Failure::Input(report)),
        Verdict::Invalid => return Err(Failure::Usage(report)),
    }
    Ok(())
}
