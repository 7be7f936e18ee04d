//! Takes machine IR out of SSA form, which is the first step of register allocation.
//!
//! Both passes isolate values with copies, and leave it to the coalescer to remove those that are not needed.

mod phi_elimination;
mod two_address;

pub use phi_elimination::eliminate_phis;
pub use two_address::tie_operands;
