//! The pass manager, which every pipeline of the compiler uses, on IR and on machine code.
//!
//! A pipeline is a table of [`Pass`] rows. Its passes work on a [`PassContext`], which holds the module or function
//! and its cached analyses. [`PassManager`] decides which rows run, and does for each what all passes need: it turns
//! a panic into an error, reports the time, offers a dump and runs the verifier.

use std::time::{Duration, Instant};

use wavesmith_frontend::ir::{Declarations, GlobalId};
use wavesmith_frontend::{Diagnostic, Position, Result};

use crate::internal_error::{catch_panic, internal_error};

/// A row of a pass table.
///
/// `Run` is a function pointer such as `fn(&mut Context<'_>) -> Result<()>`. It is a parameter so that a constant
/// table can serve contexts of any lifetime.
#[derive(Clone, Copy)]
pub struct Pass<Run, Stage = ()> {
    /// The name that the command line uses.
    pub name: &'static str,
    pub run: Run,
    /// Whether the pass only improves the code, and so is skipped when not optimising.
    pub is_optional: bool,
    /// Tells the verifier which invariants hold after the pass.
    pub stage: Stage,
}

impl<Run> Pass<Run> {
    pub const fn required(name: &'static str, run: Run) -> Self {
        Pass { name, run, is_optional: false, stage: () }
    }

    pub const fn optional(name: &'static str, run: Run) -> Self {
        Pass { name, run, is_optional: true, stage: () }
    }
}

/// The module or function that a table's passes work on, with its analyses and whatever else they share.
pub trait PassContext {
    /// The forms that the code goes through in the pipeline; `()` if it has only one.
    type Stage: Copy;

    /// The function that the passes work on, or `None` if they work on a whole module.
    fn function(&self) -> Option<(&Declarations, GlobalId)>;

    /// The code as text, for `-print-after`.
    fn print(&self) -> String;

    /// Checks the code, and that each cached analysis equals a fresh one. An error describes the first fault.
    fn verify(&mut self, stage: Self::Stage) -> std::result::Result<(), String>;
}

/// Tells an observer that a pass has just run.
pub struct PassEvent<'a> {
    pub pass: &'static str,
    pub elapsed: Duration,
    /// The function that the pass ran on, or `None` after a module pass.
    pub function: Option<GlobalId>,
    /// Prints the function or the module.
    pub print: &'a dyn Fn() -> String,
}

/// What the caller of a pipeline wants done after each pass.
#[derive(Clone, Copy, Default)]
pub struct Hooks<'a> {
    /// Whether to verify the code after every pass.
    pub verify: bool,
    /// The observer behind `-print-after` and `-time-passes`.
    pub after_pass: Option<&'a (dyn Fn(&PassEvent<'_>) + Sync)>,
}

/// The part of a pipeline to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PassSelection<'a> {
    /// `-start-after` and `-stop-after`. A missing bound stands for that end of the pipeline.
    Range { start_after: Option<&'a str>, stop_after: Option<&'a str> },
    /// `-run-pass`. The pass runs even if it is optional and the manager is not optimising.
    Only(&'a str),
}

/// Runs passes. One manager may serve many threads, and several tables that follow each other.
#[derive(Clone)]
pub struct PassManager<'a> {
    hooks: Hooks<'a>,
    runs_optional_passes: bool,
    /// The names of the selected passes, or `None` if all are.
    selected: Option<Vec<&'static str>>,
}

impl<'a> PassManager<'a> {
    /// A manager that runs every pass.
    pub fn new(hooks: Hooks<'a>) -> Self {
        PassManager { hooks, runs_optional_passes: true, selected: None }
    }

    /// Says whether the optional passes run.
    pub fn optimising(self, runs_optional_passes: bool) -> Self {
        PassManager { runs_optional_passes, ..self }
    }

    /// Restricts the manager to a part of the pipeline whose passes are `names`, in order.
    pub fn select(mut self, selection: PassSelection<'_>, names: impl Iterator<Item = &'static str>) -> Result<Self> {
        let names: Vec<&'static str> = names.collect();
        let refuse = |message: String| Diagnostic::new(Position::NONE, message);
        let index_after = |name: &str| match names.iter().position(|&known| known == name) {
            Some(index) => Ok(index + 1),
            None => Err(refuse(format!("unknown pass '{name}'"))),
        };
        let range = match selection {
            PassSelection::Range { start_after, stop_after } => {
                start_after.map_or(Ok(0), index_after)?..stop_after.map_or(Ok(names.len()), index_after)?
            }
            PassSelection::Only(name) => {
                self.runs_optional_passes = true;
                let end = index_after(name)?;
                end - 1..end
            }
        };
        if range.start > range.end {
            let first = names[range.start - 1];
            let last = names[range.end - 1];
            return Err(refuse(format!("cannot start after '{first}' and stop after '{last}', which runs earlier")));
        }
        self.selected = Some(names[range].to_vec());
        Ok(self)
    }

    /// Whether the selection includes the pass with this name.
    pub fn is_selected(&self, name: &str) -> bool {
        self.selected.as_ref().is_none_or(|selected| selected.contains(&name))
    }

    /// Runs the passes of a table in order.
    pub fn run_all<Context: PassContext, Output>(
        &self,
        passes: &[Pass<impl Fn(&mut Context) -> Result<Output>, Context::Stage>],
        context: &mut Context,
    ) -> Result<()> {
        for pass in passes {
            self.run(pass, context)?;
        }
        Ok(())
    }

    /// Runs one pass and returns its output, or `None` if the pass is skipped.
    pub fn run<Context: PassContext, Output>(
        &self,
        pass: &Pass<impl Fn(&mut Context) -> Result<Output>, Context::Stage>,
        context: &mut Context,
    ) -> Result<Option<Output>> {
        if !self.is_selected(pass.name) || (pass.is_optional && !self.runs_optional_passes) {
            return Ok(None);
        }
        self.run_step(pass.name, pass.stage, context, &pass.run).map(Some)
    }

    /// Runs work that is no row of a table as if it were a pass, whatever the selection.
    pub fn run_step<Context: PassContext, Output>(
        &self,
        name: &'static str,
        stage: Context::Stage,
        context: &mut Context,
        run: impl FnOnce(&mut Context) -> Result<Output>,
    ) -> Result<Output> {
        let observer = self.hooks.after_pass.map(|after_pass| (after_pass, Instant::now()));
        let output = match catch_panic(|| run(context)) {
            Ok(result) => result?,
            Err(cause) => return Err(internal_error(name, context.function(), &cause)),
        };
        // The observer comes first, so that code which the verifier rejects can be printed.
        if let Some((after_pass, start)) = observer {
            let function = context.function().map(|(_, function)| function);
            after_pass(&PassEvent { pass: name, elapsed: start.elapsed(), function, print: &|| context.print() });
        }
        if self.hooks.verify {
            context.verify(stage).map_err(|fault| internal_error(name, context.function(), &fault))?;
        }
        Ok(output)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each pass appends a letter. The verifier rejects an `x`.
    impl PassContext for String {
        type Stage = ();

        fn function(&self) -> Option<(&Declarations, GlobalId)> {
            None
        }

        fn print(&self) -> String {
            self.clone()
        }

        fn verify(&mut self, (): ()) -> std::result::Result<(), String> {
            if self.contains('x') { Err("found an x".into()) } else { Ok(()) }
        }
    }

    type TestPass = Pass<fn(&mut String) -> Result<()>>;

    fn append(text: &mut String, letter: char) -> Result<()> {
        text.push(letter);
        Ok(())
    }

    const PASSES: &[TestPass] = &[
        Pass::required("a", |text| append(text, 'a')),
        Pass::optional("b", |text| append(text, 'b')),
        Pass::required("c", |text| append(text, 'c')),
    ];

    fn outcome(optimises: bool, selection: PassSelection<'_>) -> String {
        let manager = PassManager::new(Hooks::default()).optimising(optimises);
        let mut text = String::new();
        let selected = manager.select(selection, PASSES.iter().map(|pass| pass.name));
        match selected.and_then(|manager| manager.run_all(PASSES, &mut text)) {
            Ok(()) => text,
            Err(fault) => fault.message,
        }
    }

    #[test]
    fn the_selection_and_the_level_decide_what_runs() {
        let range = |start_after, stop_after| PassSelection::Range { start_after, stop_after };
        assert_eq!(outcome(true, range(None, None)), "abc");
        assert_eq!(outcome(false, range(None, None)), "ac");
        assert_eq!(outcome(true, range(Some("a"), None)), "bc");
        assert_eq!(outcome(false, range(None, Some("b"))), "a");
        assert_eq!(outcome(true, range(Some("b"), Some("b"))), "");
        assert_eq!(outcome(false, PassSelection::Only("b")), "b");
        assert_eq!(outcome(true, PassSelection::Only("d")), "unknown pass 'd'");
        assert!(outcome(true, range(Some("c"), Some("a"))).starts_with("cannot start after 'c' and stop after 'a'"));
    }

    #[test]
    fn a_panic_or_a_verifier_fault_names_the_pass() {
        let manager = PassManager::new(Hooks { verify: true, after_pass: None });
        let message = |pass: TestPass| manager.run(&pass, &mut String::new()).unwrap_err().message;
        let panicked = message(Pass::required("p", |_| panic!("no luck")));
        assert!(panicked.starts_with("internal error in pass 'p' on the module: no luck"));
        let rejected = message(Pass::required("q", |text| append(text, 'x')));
        assert!(rejected.starts_with("internal error in pass 'q' on the module: found an x"));
    }
}
