//! The contexts that IR passes take: one for function passes and one for module passes.

use wavesmith_frontend::ir::{Body, Builder, Declarations, GlobalId, Inst, Instruction, Module};
use wavesmith_frontend::{print_function, print_module, verify, verify_function};

use crate::analysis::{Analyses, has_flag};
use crate::overrides::SizeGoal;
use crate::pass_manager::PassContext;
use crate::rewrite::{Outcome, rewrite};
use crate::target::Target;

/// The function that a pass works on, with its cached analyses.
pub(crate) struct FunctionContext<'a> {
    pub module: &'a Declarations,
    pub function: GlobalId,
    pub body: &'a mut Body,
    pub analyses: Analyses,
}

impl<'a> FunctionContext<'a> {
    pub fn new(module: &'a Declarations, function: GlobalId, body: &'a mut Body) -> Self {
        FunctionContext { module, function, body, analyses: Analyses::default() }
    }

    /// Whether the function has an attribute that is one keyword, such as `optnone`.
    pub fn has_attribute(&self, name: &str) -> bool {
        has_flag(self.module, self.module.function(self.function).attributes.function, name)
    }

    /// How small the function's attributes ask for it to be kept, if they do.
    pub fn size_goal(&self) -> Option<SizeGoal> {
        let smallest = self.has_attribute("minsize").then_some(SizeGoal::Smallest);
        smallest.or_else(|| self.has_attribute("optsize").then_some(SizeGoal::Small))
    }

    /// Calls [`rewrite`] with an edit that cannot fail.
    pub fn edit(
        &mut self,
        wanted: impl Fn(&Instruction) -> bool,
        mut edit: impl FnMut(&mut Builder<'_>, Inst) -> Outcome,
    ) {
        rewrite(self.module, self.body, |_, instruction| wanted(instruction), |builder, inst| Ok(edit(builder, inst)))
            .expect("the edit cannot fail");
    }
}

impl PassContext for FunctionContext<'_> {
    type Stage = ();

    fn function(&self) -> Option<(&Declarations, GlobalId)> {
        Some((self.module, self.function))
    }

    fn print(&self) -> String {
        print_function(self.module, self.function, self.body)
    }

    fn verify(&mut self, (): ()) -> Result<(), String> {
        verify_function(self.module, self.function, self.body).map_err(|fault| fault.to_string())?;
        self.analyses.verify(self.body)
    }
}

/// A function's context, with the `State` that the passes of one pipeline share.
pub(crate) struct PipelineContext<'a, State> {
    pub ctx: FunctionContext<'a>,
    pub state: State,
}

impl<State> PassContext for PipelineContext<'_, State> {
    type Stage = ();

    fn function(&self) -> Option<(&Declarations, GlobalId)> {
        self.ctx.function()
    }

    fn print(&self) -> String {
        self.ctx.print()
    }

    fn verify(&mut self, (): ()) -> Result<(), String> {
        self.ctx.verify(())
    }
}

/// The module that a module pass works on, with the `State` that the passes of one pipeline share.
pub(crate) struct ModuleContext<'a, State> {
    pub module: &'a mut Module,
    pub target: &'a Target,
    pub state: State,
}

impl<State> PassContext for ModuleContext<'_, State> {
    type Stage = ();

    fn function(&self) -> Option<(&Declarations, GlobalId)> {
        None
    }

    fn print(&self) -> String {
        print_module(self.module)
    }

    fn verify(&mut self, (): ()) -> Result<(), String> {
        verify(self.module).map_err(|fault| fault.to_string())
    }
}
