//! Machine IR: one data structure from instruction selection to encoding.
//!
//! **SSA.** Until `phi-node-elimination`, each dword of a virtual register has one definition. The dwords of a tuple
//! may have different ones, so a tuple is assembled by a copy into each. An instruction that overwrites an operand
//! names the old value as a tied use. Only reserved whole-wave registers are written more than once.
//!
//! **Two control-flow graphs** share the blocks; see [`Cfg`]. Scalars and whole-wave values flow along the wave's
//! edges, and other vector values along a lane's edges.
//!
//! **Layout.** Blocks are numbered in layout order. Each loop is contiguous, and every edge but a back edge leads to
//! a later block.
//!
//! **SCC** is live only within a block, and nothing that register allocation inserts changes it.

mod assembly;
mod block;
mod constant_bus;
pub mod debug;
mod dependence;
mod edges;
mod frame;
mod function;
mod inst;
mod mask;
mod memory;
mod notes;
mod operand;
mod registers;
pub mod text;

pub use assembly::{AssemblyOperand, InlineAssembly, NamedReference, Tie};
pub use block::{Block, Cfg, Phi};
pub use constant_bus::ConstantBus;
pub use dependence::{Footprint, WaitMask};
pub use edges::EdgeCode;
pub use frame::{Frame, SavedLanes};
pub use function::{Budget, Function};
pub use inst::{Access, Inst, MemoryFacts, Op, Purpose};
pub use mask::MaskOps;
pub use memory::MemoryOperand;
pub use notes::{Array, ArrayNumber, Marks, Notes};
pub use operand::{AssemblyId, BlockId, Operand};
pub use registers::{Registers, Tuple, TupleKind};

pub use crate::register::{Bank, FIRST_VIRTUAL, Reg};
