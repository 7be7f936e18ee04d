//! The statuses of the HSA runtime, and the ways in which its functions pass values.
//!
//! A handle is a structure of one 64-bit integer in C, and is passed as that integer.

use std::ffi::{CStr, c_void};

#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status(pub u32);

pub type Outcome<T = ()> = Result<T, Status>;

macro_rules! statuses {
    ($($name:ident = $value:literal $text:literal,)*) => {
        impl Status {
            $(pub const $name: Self = Self($value);)*

            pub fn text(self) -> Option<&'static CStr> {
                match self {
                    $(Self::$name => Some($text),)*
                    _ => None,
                }
            }
        }
    };
}

statuses! {
    SUCCESS = 0 c"HSA_STATUS_SUCCESS",
    INFO_BREAK = 1 c"HSA_STATUS_INFO_BREAK",
    ERROR = 0x1000 c"HSA_STATUS_ERROR",
    INVALID_ARGUMENT = 0x1001 c"HSA_STATUS_ERROR_INVALID_ARGUMENT",
    INVALID_QUEUE_CREATION = 0x1002 c"HSA_STATUS_ERROR_INVALID_QUEUE_CREATION",
    INVALID_ALLOCATION = 0x1003 c"HSA_STATUS_ERROR_INVALID_ALLOCATION",
    INVALID_AGENT = 0x1004 c"HSA_STATUS_ERROR_INVALID_AGENT",
    INVALID_REGION = 0x1005 c"HSA_STATUS_ERROR_INVALID_REGION",
    INVALID_SIGNAL = 0x1006 c"HSA_STATUS_ERROR_INVALID_SIGNAL",
    INVALID_QUEUE = 0x1007 c"HSA_STATUS_ERROR_INVALID_QUEUE",
    OUT_OF_RESOURCES = 0x1008 c"HSA_STATUS_ERROR_OUT_OF_RESOURCES",
    INVALID_PACKET_FORMAT = 0x1009 c"HSA_STATUS_ERROR_INVALID_PACKET_FORMAT",
    NOT_INITIALIZED = 0x100b c"HSA_STATUS_ERROR_NOT_INITIALIZED",
    INCOMPATIBLE_ARGUMENTS = 0x100d c"HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS",
    INVALID_ISA = 0x100f c"HSA_STATUS_ERROR_INVALID_ISA",
    INVALID_CODE_OBJECT = 0x1010 c"HSA_STATUS_ERROR_INVALID_CODE_OBJECT",
    INVALID_EXECUTABLE = 0x1011 c"HSA_STATUS_ERROR_INVALID_EXECUTABLE",
    FROZEN_EXECUTABLE = 0x1012 c"HSA_STATUS_ERROR_FROZEN_EXECUTABLE",
    INVALID_SYMBOL_NAME = 0x1013 c"HSA_STATUS_ERROR_INVALID_SYMBOL_NAME",
    EXCEPTION = 0x1016 c"HSA_STATUS_ERROR_EXCEPTION",
    INVALID_EXECUTABLE_SYMBOL = 0x1019 c"HSA_STATUS_ERROR_INVALID_EXECUTABLE_SYMBOL",
    INVALID_CODE_OBJECT_READER = 0x1021 c"HSA_STATUS_ERROR_INVALID_CODE_OBJECT_READER",
    IMAGE_FORMAT_UNSUPPORTED = 0x3000 c"HSA_EXT_STATUS_ERROR_IMAGE_FORMAT_UNSUPPORTED",
    IMAGE_SIZE_UNSUPPORTED = 0x3001 c"HSA_EXT_STATUS_ERROR_IMAGE_SIZE_UNSUPPORTED",
    IMAGE_PITCH_UNSUPPORTED = 0x3002 c"HSA_EXT_STATUS_ERROR_IMAGE_PITCH_UNSUPPORTED",
}

impl From<Outcome> for Status {
    fn from(outcome: Outcome) -> Self {
        outcome.err().unwrap_or(Self::SUCCESS)
    }
}

impl Status {
    pub fn into_outcome(self) -> Outcome {
        if self == Self::SUCCESS { Ok(()) } else { Err(self) }
    }
}

/// Fails with `INVALID_ARGUMENT` unless the condition holds.
pub fn require(condition: bool) -> Outcome {
    if condition { Ok(()) } else { Err(Status::INVALID_ARGUMENT) }
}

/// Where a caller wants a result. Only callers make one, so it is null or has room for a `T`.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub fn set(&self, value: T) -> Outcome {
        require(!self.is_null())?;
        // SAFETY: the caller has room for the result.
        unsafe { self.0.write_unaligned(value) };
        Ok(())
    }
}

/// Where a caller wants the value of an attribute. It has room for the type that the attribute is documented to have.
#[repr(transparent)]
pub struct Attribute(*mut c_void);

impl Attribute {
    pub fn set<T>(&self, value: T) -> Outcome {
        Out(self.0.cast()).set(value)
    }

    pub fn set_bytes(&self, bytes: &[u8]) -> Outcome {
        require(!self.0.is_null())?;
        // SAFETY: the caller has room for the value.
        unsafe { self.0.cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    /// Sets an array of `length` characters, which is padded with zeros.
    pub fn set_text(&self, text: &str, length: usize) -> Outcome {
        let mut bytes = text.as_bytes().to_vec();
        bytes.resize(length, 0);
        self.set_bytes(&bytes)
    }
}

/// A caller's array, whose length is another parameter.
#[repr(transparent)]
pub struct Array<T>(*const T);

impl<T> Array<T> {
    pub fn elements(&self, count: usize) -> Outcome<&[T]> {
        if count == 0 {
            return Ok(&[]);
        }
        require(!self.0.is_null())?;
        // SAFETY: the caller's array has this many elements.
        Ok(unsafe { std::slice::from_raw_parts(self.0, count) })
    }
}

/// A caller's function that is given each handle of a list, and the caller's own data.
pub type Visitor = Option<extern "C" fn(u64, usize) -> Status>;

/// Visits handles until the visitor gives something other than success.
pub fn visit(handles: impl IntoIterator<Item = u64>, visitor: Visitor, data: usize) -> Outcome {
    let visitor = visitor.ok_or(Status::INVALID_ARGUMENT)?;
    handles.into_iter().try_for_each(|handle| visitor(handle, data).into_outcome())
}
