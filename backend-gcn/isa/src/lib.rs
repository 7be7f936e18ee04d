//! Facts about AMD GPUs: processors, the instruction table with its encoder, decoder, parser and printer, the kernel
//! descriptor and the code object's metadata. Knows nothing of IR.

pub mod annotations;
mod bundle;
mod descriptor;
mod dpp;
pub mod dwarf;
mod element;
pub mod elf;
mod encoding;
mod errata;
mod family;
mod features;
mod graphics;
mod hazards;
mod high_vgprs;
mod hwreg;
mod image;
mod instruction;
pub mod latency;
mod matrix;
pub mod metadata;
mod modifier_rules;
mod modifiers;
mod opcode;
mod opcode_info;
mod operand;
pub mod parse;
mod print;
mod processor;
mod rates;
mod semantics;
mod speeds;
mod spelling;
mod table;
mod target;
mod true16;
mod validate;
mod vopd;
mod waitcnt;

pub use bundle::Bundle;
pub use descriptor::{FloatMode, KernelDescriptor, UserSgprs};
pub use dpp::Dpp;
pub use element::Element;
pub use elf::CodeObjectVersion;
pub use encoding::{DecodeError, Encoded};
pub use family::{Family, Generation};
pub use features::Features;
pub use graphics::{Attribute, Export};
pub use hazards::Hazards;
pub use high_vgprs::VgprHighBits;
pub use hwreg::{Dependencies, HardwareRegister};
pub use image::Addresses;
pub use instruction::Instruction;
pub use matrix::MatrixShape;
pub use modifiers::{
    CacheScope, Dimension, FactorOptions, Form, Modifiers, OutputModifier, ResourceFlags, Sdwa, SdwaSelect, SdwaUnused,
};
pub use opcode_info::{Flags, Format, OperandClass, OperandInfo, ValueType};
pub use operand::{InlineConstant, Operand, Register, inline_constant};
pub use print::Printed;
pub use processor::{Processor, TargetError};
pub use semantics::{
    AtomicOp, Comparison, Conversion, ImageOperands, NumberKind, Predicate, RegisterPart, Semantics, WmmaShape,
};
pub use speeds::{Fetch, Speeds};
pub use spelling::nearest;
pub use table::{Opcode, OpcodeInfo};
pub use target::{Setting, Target};
pub use true16::OP_SEL_RESULT;
pub use validate::{Illegal, IllegalInstruction};
pub use waitcnt::{Counter, WaitCounts};

/// The message `MSG_DEALLOC_VGPRS` of gfx11 and later, with which a wave gives up its VGPRs.
pub const RELEASE_VGPRS: u16 = 3;
