//! The AMDGPU numbers of the ELF format. `e_flags` comes from [`Target::elf_flags`](crate::Target::elf_flags).

pub const EM_AMDGPU: u16 = 224;
pub const ELFOSABI_AMDGPU_HSA: u8 = 64;

/// The note that holds the metadata as MessagePack.
pub const ELFOSABI_AMDGPU_PAL: u8 = 65;
pub const ELFOSABI_AMDGPU_MESA3D: u8 = 66;

/// The owner of the notes that name the target for a graphics driver, and that hold PAL's old metadata.
pub const DRIVER_NOTE_NAME: &[u8] = b"AMD";
pub const NT_AMD_HSA_ISA_NAME: u32 = 11;
pub const NT_AMD_PAL_METADATA: u32 = 12;
pub const NOTE_NAME: &[u8] = b"AMDGPU";
pub const NT_AMDGPU_METADATA: u32 = 32;

/// The section in which Mesa finds pairs of a register's address and its value.
pub const CONFIG_SECTION: &str = ".AMDGPU.config";
/// Under a triple that names no system, a driver sets these symbols to the first two dwords of the scratch resource.
pub const SCRATCH_SYMBOLS: [&str; 2] = ["SCRATCH_RSRC_DWORD0", "SCRATCH_RSRC_DWORD1"];

// In the formulas below, S is the symbol's address, A the addend, P the address of the field, B the load base, and G +
// GOT the symbol's slot in the global offset table.
pub const R_AMDGPU_NONE: u32 = 0;
/// The low half of S + A.
pub const R_AMDGPU_ABS32_LO: u32 = 1;
pub const R_AMDGPU_ABS32_HI: u32 = 2;
pub const R_AMDGPU_ABS64: u32 = 3;
/// S + A - P
pub const R_AMDGPU_REL32: u32 = 4;
pub const R_AMDGPU_REL64: u32 = 5;
pub const R_AMDGPU_ABS32: u32 = 6;
/// G + GOT + A - P
pub const R_AMDGPU_GOTPCREL: u32 = 7;
pub const R_AMDGPU_GOTPCREL32_LO: u32 = 8;
pub const R_AMDGPU_GOTPCREL32_HI: u32 = 9;
pub const R_AMDGPU_REL32_LO: u32 = 10;
pub const R_AMDGPU_REL32_HI: u32 = 11;
/// B + A
pub const R_AMDGPU_RELATIVE64: u32 = 13;
/// (S + A - P - 4) / 4, in the 16 bits of a branch
pub const R_AMDGPU_REL16: u32 = 14;

/// Each type of relocation with its name after `R_AMDGPU_`, and the size of its field in bytes.
pub const RELOCATIONS: [(u32, &str, u64); 14] = [
    (R_AMDGPU_NONE, "NONE", 0),
    (R_AMDGPU_ABS32_LO, "ABS32_LO", 4),
    (R_AMDGPU_ABS32_HI, "ABS32_HI", 4),
    (R_AMDGPU_ABS64, "ABS64", 8),
    (R_AMDGPU_REL32, "REL32", 4),
    (R_AMDGPU_REL64, "REL64", 8),
    (R_AMDGPU_ABS32, "ABS32", 4),
    (R_AMDGPU_GOTPCREL, "GOTPCREL", 4),
    (R_AMDGPU_GOTPCREL32_LO, "GOTPCREL32_LO", 4),
    (R_AMDGPU_GOTPCREL32_HI, "GOTPCREL32_HI", 4),
    (R_AMDGPU_REL32_LO, "REL32_LO", 4),
    (R_AMDGPU_REL32_HI, "REL32_HI", 4),
    (R_AMDGPU_RELATIVE64, "RELATIVE64", 8),
    (R_AMDGPU_REL16, "REL16", 2),
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum CodeObjectVersion {
    V4 = 4,
    #[default]
    V5 = 5,
    V6 = 6,
}

impl CodeObjectVersion {
    pub const ALL: [Self; 3] = [Self::V4, Self::V5, Self::V6];

    pub fn from_number(number: u32) -> Option<Self> {
        Self::ALL.into_iter().find(|&version| version as u32 == number)
    }

    /// The value of `e_ident[EI_ABIVERSION]` in the ELF header.
    pub fn abi_version(self) -> u8 {
        self as u8 - 2
    }

    pub fn from_abi_version(abi_version: u8) -> Option<Self> {
        Self::from_number(u32::from(abi_version) + 2)
    }

    /// The value of `amdhsa.version` in the metadata.
    pub(crate) fn metadata_version(self) -> [u32; 2] {
        if self == Self::V4 { [1, 1] } else { [1, 2] }
    }
}
