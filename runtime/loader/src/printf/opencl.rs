//! OpenCL's `printf`: the buffer that kernels append records to, and the text that the records mean.
//!
//! The buffer starts with the bytes used and the bytes available. A record is a format's id and its arguments, whose
//! sizes the metadata lists as `id:count:size:...:format`.

use std::collections::HashMap;

use super::format::{unsigned, write_formatted};
use crate::device::{Device, Protection};
use crate::error::Error;

const BUFFER_BYTES: usize = 4 << 20;
const HEADER_BYTES: usize = 8;

pub fn allocate_buffer(device: &mut dyn Device) -> Result<u64, Error> {
    let mut bytes = vec![0; BUFFER_BYTES];
    bytes[4..HEADER_BYTES].copy_from_slice(&(BUFFER_BYTES as u32).to_le_bytes());
    device.allocate("the printf buffer", &bytes, Protection::ReadWrite)
}

/// Formats the buffer's records. Gives the text, and whether the buffer was so full that a record may have been
/// dropped.
pub fn print(device: &dyn Device, buffer: u64, formats: &[String]) -> Result<(Vec<u8>, bool), Error> {
    let damaged = || Error::Device("the kernel's printf records do not match its formats".into());
    let formats = formats.iter().map(|entry| Format::parse(entry)).collect::<Option<HashMap<_, _>>>();
    let formats = formats.ok_or_else(damaged)?;
    let mut used = [0; 4];
    device.read(buffer, &mut used)?;
    let mut bytes = vec![0; (u32::from_le_bytes(used) as usize).min(BUFFER_BYTES - HEADER_BYTES)];
    device.read(buffer + HEADER_BYTES as u64, &mut bytes)?;
    let mut records = bytes.as_slice();
    let mut text = Vec::new();
    while let Some(id) = records.split_off(..4) {
        let format = formats.get(&unsigned(id)).ok_or_else(damaged)?;
        let arguments = format.sizes.iter().map(|&size| records.split_off(..size)).collect::<Option<Vec<_>>>();
        let mut arguments = arguments.ok_or_else(damaged)?.into_iter();
        write_formatted(&mut text, &format.text, |_| arguments.next());
    }
    let longest = formats.values().map(|format| 4 + format.sizes.iter().sum::<usize>()).max().unwrap_or(0);
    Ok((text, HEADER_BYTES + bytes.len() + longest > BUFFER_BYTES))
}

struct Format {
    sizes: Vec<usize>,
    text: Vec<u8>,
}

impl Format {
    fn parse(mut entry: &str) -> Option<(u64, Self)> {
        let mut number = || {
            let (digits, rest) = entry.split_once(':')?;
            entry = rest;
            digits.parse::<u32>().ok().map(|number| number as usize)
        };
        let id = number()? as u64;
        let sizes = (0..number()?).map(|_| number()).collect::<Option<_>>()?;
        // LLVM escapes control characters in the metadata, and writes a colon as octal 72.
        let escapes =
            [("n", "\n"), ("r", "\r"), ("a", "\x07"), ("b", "\x08"), ("f", "\x0c"), ("v", "\x0b"), ("72", ":")];
        let text =
            escapes.iter().fold(entry.to_owned(), |text, (name, plain)| text.replace(&format!("\\{name}"), plain));
        Some((id, Self { sizes, text: text.into_bytes() }))
    }
}
