//! `-j`: how many threads a command works on.

use std::num::NonZeroUsize;

use super::Failure;

/// Sets up rayon's global pool. It must be called before any parallel work.
pub fn start(threads: Option<NonZeroUsize>) -> Result<(), Failure> {
    // The calling thread is one of them, so `-j 1` starts none.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.map_or(0, NonZeroUsize::get)).use_current_thread();
    pool.build_global().map_err(|error| Failure::input(format_args!("cannot start threads: {error}")))
}
