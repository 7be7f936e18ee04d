//! Passes that take values out of memory, or delete writes to it.

mod aggregate_values;
pub(super) mod alloca_uses;
pub(super) mod dead_stores;
pub(crate) mod debug_records;
mod partition;
mod pointer_choices;
mod pointer_phis;
pub(super) mod promote_to_vector;
mod read_in_place;
pub(super) mod sroa;
mod uninitialised;
