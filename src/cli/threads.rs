//! `-j`: how many threads a command works on.

use std::num::NonZeroUsize;

use super::Failure;

/// Must come before any parallel work.
pub fn start(threads: Option<NonZeroUsize>) -> Result<(), Failure> {
    // The calling thread is one of them, so `-j 1` starts none.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.map_or(0, NonZeroUsize::get)).use_current_thread();
    pool.build_global().map_err(|error| Failure::input(format_args!("cannot start threads: {error}")))
}
