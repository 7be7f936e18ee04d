//! The format of the section in which our compiler tells the emulator's checks what the instructions do not show.
//!
//! The section is a run of records, one for each function, so a linker may join several. `docs/linking.md` has the
//! layout.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

pub const SECTION: &str = ".wavesmith.annotations";
const VERSION: u32 = 1;

/// A fact about one instruction.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Annotation {
    /// The instruction is atomic, is volatile and not of LDS, or is the load that starts a compare-and-swap loop.
    Atomic,
    /// A release takes effect just before the instruction. It is device-wide if its scope is the agent or the system.
    Release { is_device_wide: bool },
    /// An acquire takes effect just before the instruction, so that of an atomic sits on a later one.
    Acquire,
    /// The access must lie in an array. `part` is 1 for the second address of `ds_read2` or `ds_write2`, and else 0. In
    /// LDS, `bytes` are addresses. In scratch, they are a lane's offsets from the stack pointer at the function's
    /// entry, which is zero in a kernel.
    Array { part: u8, name: Arc<str>, bytes: Range<u32> },
    /// The result of this move stands for a value that the program never initialised.
    Undefined,
    /// The instruction is spill code that stores a register to scratch or to a lane of a VGPR.
    Spill,
    /// The instruction is spill code that loads a register from there.
    Reload,
}

/// The annotations of one function. Offsets count bytes from its start.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FunctionAnnotations {
    pub code_size: u32,
    /// Where the function's inline assembly lies, of which nothing is known.
    pub inline_assembly: Vec<Range<u32>>,
    pub entries: Vec<(u32, Annotation)>,
}

/// The first byte of each item of a record.
mod tag {
    pub const ATOMIC: u8 = 0;
    pub const RELEASE: u8 = 1;
    pub const DEVICE_WIDE_RELEASE: u8 = 2;
    pub const ACQUIRE: u8 = 3;
    pub const UNDEFINED: u8 = 4;
    pub const INLINE_ASSEMBLY: u8 = 5;
    pub const ARRAY: u8 = 6;
    pub const ACCESS: u8 = 7;
    pub const SECOND_ACCESS: u8 = 8;
    pub const SPILL: u8 = 9;
    pub const RELOAD: u8 = 10;
}

fn write_item(out: &mut Vec<u8>, tag: u8, words: &[u32]) {
    out.push(tag);
    out.extend(words.iter().flat_map(|word| word.to_le_bytes()));
}

fn read_word(bytes: &mut &[u8]) -> Option<u32> {
    Some(u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?))
}

/// Reads a length, and then so many bytes.
fn read_bytes<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = read_word(bytes)?;
    bytes.split_off(..length as usize)
}

impl FunctionAnnotations {
    /// The function's record. Its first eight bytes are the address.
    pub fn to_record(&self, address: u64) -> Vec<u8> {
        let mut body = self.code_size.to_le_bytes().to_vec();
        for range in &self.inline_assembly {
            write_item(&mut body, tag::INLINE_ASSEMBLY, &[range.start, range.end]);
        }
        let mut arrays = HashMap::new();
        for &(offset, ref annotation) in &self.entries {
            match annotation {
                Annotation::Atomic => write_item(&mut body, tag::ATOMIC, &[offset]),
                Annotation::Release { is_device_wide: false } => write_item(&mut body, tag::RELEASE, &[offset]),
                Annotation::Release { is_device_wide: true } => {
                    write_item(&mut body, tag::DEVICE_WIDE_RELEASE, &[offset]);
                }
                Annotation::Acquire => write_item(&mut body, tag::ACQUIRE, &[offset]),
                Annotation::Undefined => write_item(&mut body, tag::UNDEFINED, &[offset]),
                Annotation::Spill => write_item(&mut body, tag::SPILL, &[offset]),
                Annotation::Reload => write_item(&mut body, tag::RELOAD, &[offset]),
                Annotation::Array { part, name, bytes } => {
                    let next_number = arrays.len() as u32;
                    let number = *arrays.entry((name, bytes)).or_insert(next_number);
                    if number == next_number {
                        write_item(&mut body, tag::ARRAY, &[bytes.start, bytes.end, name.len() as u32]);
                        body.extend(name.as_bytes());
                    }
                    write_item(&mut body, if *part == 0 { tag::ACCESS } else { tag::SECOND_ACCESS }, &[offset, number]);
                }
            }
        }
        [&address.to_le_bytes()[..], &VERSION.to_le_bytes(), &(body.len() as u32).to_le_bytes(), &body].concat()
    }

    /// The address and the annotations of each function, or `None` if the section is damaged. Records of another
    /// version are passed over.
    pub fn read_section(mut bytes: &[u8]) -> Option<Vec<(u64, Self)>> {
        let mut functions = Vec::new();
        while !bytes.is_empty() {
            let address = u64::from_le_bytes(bytes.split_off(..8)?.try_into().ok()?);
            let version = read_word(&mut bytes)?;
            let body = read_bytes(&mut bytes)?;
            if version == VERSION {
                functions.push((address, Self::read_body(body)?));
            }
        }
        Some(functions)
    }

    fn read_body(mut body: &[u8]) -> Option<Self> {
        let mut function = Self { code_size: read_word(&mut body)?, ..Self::default() };
        let mut arrays: Vec<(Range<u32>, Arc<str>)> = Vec::new();
        while let Some(&tag) = body.split_off_first() {
            let offset = read_word(&mut body)?;
            let annotation = match tag {
                tag::ATOMIC => Annotation::Atomic,
                tag::RELEASE => Annotation::Release { is_device_wide: false },
                tag::DEVICE_WIDE_RELEASE => Annotation::Release { is_device_wide: true },
                tag::ACQUIRE => Annotation::Acquire,
                tag::UNDEFINED => Annotation::Undefined,
                tag::SPILL => Annotation::Spill,
                tag::RELOAD => Annotation::Reload,
                tag::ACCESS | tag::SECOND_ACCESS => {
                    let (bytes, name) = arrays.get(read_word(&mut body)? as usize)?.clone();
                    Annotation::Array { part: (tag == tag::SECOND_ACCESS).into(), name, bytes }
                }
                tag::INLINE_ASSEMBLY => {
                    let end = read_word(&mut body).filter(|end| (offset..=function.code_size).contains(end))?;
                    function.inline_assembly.push(offset..end);
                    continue;
                }
                tag::ARRAY => {
                    let end = read_word(&mut body).filter(|&end| end >= offset)?;
                    arrays.push((offset..end, str::from_utf8(read_bytes(&mut body)?).ok()?.into()));
                    continue;
                }
                _ => return None,
            };
            if offset >= function.code_size {
                return None;
            }
            function.entries.push((offset, annotation));
        }
        Some(function)
    }
}
