//! Internal compiler errors. Each message names the pass and the function, and says how to report the fault.

use std::panic::{AssertUnwindSafe, catch_unwind};

use wavesmith_frontend::ir::{Declarations, GlobalId};
use wavesmith_frontend::{Diagnostic, Position};

/// The last line of every internal error.
pub const HOW_TO_REPORT: &str = "This is a fault in Wavesmith. Please report it with the input and the command line.";

/// The error for a fault in `pass`. `function` is `None` for a pass on the whole module.
pub fn internal_error(pass: &str, function: Option<(&Declarations, GlobalId)>, cause: &str) -> Diagnostic {
    let (position, name) = match function {
        Some((module, id)) => (module[id].position, format!("'{}'", module.name(id))),
        None => (Position::NONE, "the module".to_owned()),
    };
    Diagnostic::new(position, format!("internal error in pass '{pass}' on {name}: {cause}\n{HOW_TO_REPORT}"))
}

/// Calls `run`. If it panics, the error is the panic's message.
pub fn catch_panic<T>(run: impl FnOnce() -> T) -> std::result::Result<T, String> {
    catch_unwind(AssertUnwindSafe(run)).map_err(|payload| {
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        formatted.or(payload.downcast_ref::<&str>().copied()).unwrap_or("panic").to_owned()
    })
}
