//! Builds DWARF expressions, with the operations of LLVM's extensions for heterogeneous debugging. gimli has none of
//! those, so the expressions are written as bytes.

use gimli::DwOp;
use gimli::leb128::write::Leb128;
use wavesmith_isa::dwarf::{self, AddressSpace};

use crate::mir::{Bank, Reg};

/// `DW_OP_LLVM_user`, which the number of an [`Extension`] follows.
const USER_OPERATION: DwOp = DwOp(0xe9);

#[derive(Clone, Copy)]
pub enum Extension {
    FormAspaceAddress = 0x02,
    PushLane = 0x03,
    Offset = 0x04,
    OffsetUconst = 0x05,
    Undefined = 0x08,
    SelectBitPiece = 0x0c,
}

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Expression(Vec<u8>);

impl From<Expression> for gimli::write::Expression {
    fn from(expression: Expression) -> Self {
        Self::raw(expression.0)
    }
}

/// The DWARF number of the first dword of an SGPR, a VGPR or an AGPR.
pub fn register_number(reg: Reg, wave_size: u32) -> gimli::Register {
    gimli::Register(dwarf::register_number(reg.part(0, 1).register(), wave_size).expect("it is no special register"))
}

impl Expression {
    pub fn op(mut self, operation: DwOp) -> Self {
        self.0.push(operation.0);
        self
    }

    pub fn extension(self, operation: Extension) -> Self {
        self.op(USER_OPERATION).unsigned(operation as u64)
    }

    /// Appends an operand.
    pub fn unsigned(self, number: u64) -> Self {
        self.bytes(Leb128::unsigned(number).bytes())
    }

    pub fn signed(self, number: i64) -> Self {
        self.bytes(Leb128::signed(number).bytes())
    }

    pub fn bytes(mut self, bytes: &[u8]) -> Self {
        self.0.extend_from_slice(bytes);
        self
    }

    pub fn then(self, next: &Expression) -> Self {
        self.bytes(&next.0)
    }

    /// Pushes a number.
    pub fn constant(self, number: u64) -> Self {
        match number {
            ..32 => self.op(DwOp(gimli::DW_OP_lit0.0 + number as u8)),
            _ => self.op(gimli::DW_OP_constu).unsigned(number),
        }
    }

    /// Adds a number to the value on top.
    pub fn plus(self, number: i64) -> Self {
        match number {
            0 => self,
            1.. => self.op(gimli::DW_OP_plus_uconst).unsigned(number as u64),
            _ => self.constant(number.unsigned_abs()).op(gimli::DW_OP_minus),
        }
    }

    /// Pushes the location of a whole register.
    pub fn register(self, number: gimli::Register) -> Self {
        self.op(gimli::DW_OP_regx).unsigned(number.0.into())
    }

    /// Pushes the location of an SGPR, or of the focused lane's dword of a vector register.
    pub fn register_in_lane(self, reg: Reg, wave_size: u32) -> Self {
        let whole = self.register(register_number(reg, wave_size));
        if reg.bank == Bank::Scalar {
            return whole;
        }
        whole.extension(Extension::PushLane).constant(4).op(gimli::DW_OP_mul).extension(Extension::Offset)
    }

    /// Moves the location on top by some bytes.
    pub fn offset(self, bytes: u64) -> Self {
        if bytes == 0 { self } else { self.extension(Extension::OffsetUconst).unsigned(bytes) }
    }

    /// Replaces the location on top by the number that is stored there.
    pub fn read(self, bytes: u8) -> Self {
        self.op(gimli::DW_OP_deref_size).bytes(&[bytes])
    }

    /// Turns the address on top into a location.
    pub fn in_space(self, space: AddressSpace) -> Self {
        self.constant(space as u64).extension(Extension::FormAspaceAddress)
    }

    /// Makes the location on top the next piece of a composite. If there is none, the piece is optimised out.
    pub fn piece(self, bytes: u64) -> Self {
        self.op(gimli::DW_OP_piece).unsigned(bytes)
    }
}
