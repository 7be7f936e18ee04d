//! `amdgpu-simplifylib` and `amdgpu-usenative`: fold calls of OpenCL's builtins.
//!
//! A fold keeps the result that the specification gives for zeros of either sign, infinities, NaN and negative bases,
//! unless the call's flags or its function's attributes waive that.

mod builtin;
mod evaluate;
mod folder;
mod mangling;
mod native;
mod pipes;
mod power;
mod simple;
mod sincos;

use wavesmith_frontend::Result;
use wavesmith_frontend::ir::{Body, GlobalId, Module, Value};

use crate::options::PassOptions;
use crate::rewrite::{Outcome, rewrite};
use builtin::Library;
use folder::CallFolder;
pub(crate) use mangling::library_spelling;

pub(crate) fn simplify(module: &mut Module, options: &PassOptions) -> Result<()> {
    for_each_function(module, options, |library, function, body| {
        pipes::specialise(library, function, body);
        fold_calls(library, function, body, |folder| {
            folder.evaluate().or_else(|| folder.power()).or_else(|| folder.root()).or_else(|| folder.simple())
        })?;
        sincos::merge(library, function, body)
    })
}

pub(crate) fn use_native(module: &mut Module, options: &PassOptions) -> Result<()> {
    if options.use_native.is_empty() {
        return Ok(());
    }
    for_each_function(module, options, |library, function, body| {
        fold_calls(library, function, body, |folder| folder.native())
    })
}

fn for_each_function(
    module: &mut Module,
    options: &PassOptions,
    mut run: impl FnMut(&mut Library<'_>, GlobalId, &mut Body) -> Result<()>,
) -> Result<()> {
    let (declarations, bodies) = module.split();
    let mut library = Library::new(declarations, options);
    for (function, body) in bodies {
        run(&mut library, function, body)?;
    }
    for global in library.added {
        module.declarations.add_global(global).expect("only a name that is unused is declared");
    }
    Ok(())
}

/// Replaces each call of a math builtin for which `fold` gives a value.
fn fold_calls(
    library: &mut Library<'_>,
    function: GlobalId,
    body: &mut Body,
    mut fold: impl FnMut(&mut CallFolder<'_, '_, '_>) -> Option<Value>,
) -> Result<()> {
    rewrite(
        library.module,
        body,
        |_, instruction| instruction.callee().is_some(),
        |builder, inst| {
            let folded = CallFolder::new(builder, library, function, inst).and_then(|mut folder| fold(&mut folder));
            Ok(folded.map_or(Outcome::Keep, Outcome::Replace))
        },
    )
}
