//! Facts about AMD GPUs: processors, the instruction table with its encoder, decoder, parser and printer, the kernel
//! descriptor and the code object's metadata. Knows nothing of IR.

mod applicable;
mod bundle;
mod descriptor;
mod dual;
pub mod elf;
mod encoding;
mod errata;
mod features;
mod halves;
mod image;
mod instruction;
mod matrix;
pub mod metadata;
mod opcode;
mod operand;
mod packed_row;
pub mod parse;
mod print;
mod processor;
mod rates;
mod state;
mod table;
mod target;
mod validate;
mod waitcnt;

pub use bundle::Bundle;
pub use descriptor::{FloatMode, KernelDescriptor, UserSgprs};
pub use elf::CodeObjectVersion;
pub use encoding::{DecodeError, Encoded};
pub use features::Features;
pub use image::{Addresses, Dimension};
pub use instruction::{CacheScope, Dpp, Form, Instruction, Modifiers, OutputModifier, Sdwa, SdwaSelect, SdwaUnused};
pub use matrix::{Element, MatrixShape};
pub use opcode::{Flags, Format, OpcodeInfo, OperandClass, OperandInfo, ValueType};
pub use operand::{InlineConstant, Operand, Register, inline_constant};
pub use print::Printed;
pub use processor::{Family, Generation, Processor};
pub use rates::Speeds;
pub use state::{Dependencies, HardwareRegister};
pub use table::Opcode;
pub use target::{Setting, Target, TargetError, nearest};
pub use validate::{Illegal, IllegalInstruction};
pub use waitcnt::{Counter, WaitCounts};
