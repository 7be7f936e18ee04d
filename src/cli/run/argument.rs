//! The kernel arguments of `run`: their syntax, the files that they name, and their upload to the device.

use std::path::{Path, PathBuf};

use wavesmith_isa::Generation;
use wavesmith_runtime::{
    Addressing, ChannelType, Device, Elements, Error, ImageLayout, KernelArgument, Protection, Sampler,
};

use super::element::{Array, Element, Kind};
use super::npy;
use crate::cli::output::FileKind;
use crate::cli::{Failure, io};
use crate::host_memory;

const MAX_OUTPUT_BYTES: u64 = 4 << 30;

/// Where an output goes after the run.
pub enum Destination {
    Printed,
    Raw(PathBuf),
    Npy(PathBuf),
}

impl Destination {
    pub fn file(&self) -> Option<(&Path, FileKind)> {
        match self {
            Self::Printed => None,
            Self::Raw(path) => Some((path, FileKind::RawArray)),
            Self::Npy(path) => Some((path, FileKind::NpyArray)),
        }
    }
}

/// The files that arguments were read from.
pub type FilesRead = Vec<(PathBuf, FileKind)>;

pub enum Argument {
    /// A null pointer or a size of LDS, which is passed as it is.
    Direct(KernelArgument),
    Value(Array),
    Sampler(Sampler),
    /// A buffer, or with a layout an image. The kernel may write it only if it has a destination.
    Memory {
        array: Array,
        layout: Option<ImageLayout>,
        destination: Option<Destination>,
    },
}

/// An error in an argument, before the argument's text is added to the message.
enum ArgumentError {
    Syntax(String),
    Input(Failure),
}

impl<Text: Into<String>> From<Text> for ArgumentError {
    fn from(cause: Text) -> Self {
        Self::Syntax(cause.into())
    }
}

impl Argument {
    pub fn parse(text: &str, files: &mut FilesRead) -> Result<Self, Failure> {
        Self::parse_fields(text, files).map_err(|error| match error {
            ArgumentError::Syntax(cause) => Failure::usage(format_args!("bad argument '{text}': {cause}")),
            ArgumentError::Input(failure) => failure,
        })
    }

    fn parse_fields(text: &str, files: &mut FilesRead) -> Result<Self, ArgumentError> {
        let buffer = |array, destination| Self::Memory { array, layout: None, destination };
        Ok(match text.split_once(':').unwrap_or((text, "")) {
            ("null", "") => Self::Direct(KernelArgument::Null),
            ("sampler", words) => Self::Sampler(sampler(words)?),
            (_, "") => return Err("expected one such as i32:5, in:f32:1,2,3 or out:u32:64; see --help".into()),
            ("local", size) => Self::Direct(KernelArgument::Local(size.parse().map_err(|_| "expected local:BYTES")?)),
            ("in", rest) => match parse_contents(rest, files)? {
                (array, None) => buffer(array, None),
                _ => return Err("an in: buffer is not saved; use inout:".into()),
            },
            ("inout", rest) => {
                parse_contents(rest, files).and_then(|(array, file)| Ok(buffer(array, Some(destination(file)?))))?
            }
            ("out", rest) => parse_output(rest).map(|(array, destination)| buffer(array, Some(destination)))?,
            (kind @ ("image" | "image-norm"), rest) => {
                let (array, destination) = match rest.split_once(':').map(|(name, _)| Element::named(name)) {
                    Some(Ok(_)) => parse_output(rest).map(|(array, destination)| (array, Some(destination)))?,
                    _ => (read_file(rest, files)?, None),
                };
                Self::Memory { layout: Some(image_layout(&array, kind == "image-norm")?), array, destination }
            }
            (name, list) => Self::Value(Array::parse(Element::named(name)?, list)?),
        })
    }

    /// Copies the argument to the device. Returns what the kernel is passed, and the address of the argument's memory,
    /// or 0 if it has none. `number` names it in fault reports, and counts from 1.
    pub fn upload(
        &self,
        device: &mut dyn Device,
        generation: Generation,
        number: usize,
    ) -> Result<(KernelArgument, u64), Error> {
        match self {
            Self::Direct(argument) => Ok((argument.clone(), 0)),
            Self::Value(array) => Ok((KernelArgument::Value(array.bytes.clone()), 0)),
            Self::Sampler(sampler) => Ok((KernelArgument::Sampler(sampler.describe(device)?), 0)),
            Self::Memory { array, layout, destination } => {
                let protection = if destination.is_some() { Protection::ReadWrite } else { Protection::ReadOnly };
                let address = device.allocate(&format!("argument {number}"), &array.bytes, protection)?;
                let argument = match layout {
                    Some(layout) => KernelArgument::Image(layout.describe(device, generation, address)?),
                    None => KernelArgument::Buffer(address),
                };
                Ok((argument, address))
            }
        }
    }

    /// The element type to check against the kernel's metadata.
    pub fn elements(&self) -> Elements {
        let typed = match self {
            Self::Value(array) => array.element.checked_type().map(|ty| Elements::Value(ty, array.bytes.len())),
            Self::Memory { array, layout: None, .. } => array.element.checked_type().map(Elements::Buffer),
            _ => None,
        };
        typed.unwrap_or(Elements::Untyped)
    }

    /// The bytes of device memory that the argument takes.
    pub fn size(&self) -> u64 {
        match self {
            Self::Memory { array, .. } => array.bytes.len() as u64,
            _ => 0,
        }
    }

    pub fn destination(&self) -> Option<&Destination> {
        match self {
            Self::Memory { destination, .. } => destination.as_ref(),
            _ => None,
        }
    }

    pub fn into_output(self) -> Option<(Array, Destination)> {
        match self {
            Self::Memory { array, destination, .. } => Some((array, destination?)),
            Self::Direct(_) | Self::Value(_) | Self::Sampler(_) => None,
        }
    }
}

/// Parses `TYPE:VALUES` or `FILE`, and returns the name of an output file if one follows. A file's name may hold
/// colons.
fn parse_contents<'a>(text: &'a str, files: &mut FilesRead) -> Result<(Array, Option<&'a str>), ArgumentError> {
    if let Some((Ok(element), rest)) = text.split_once(':').map(|(name, rest)| (Element::named(name), rest)) {
        let (list, file) = split_off_file(rest);
        return Ok((Array::parse(element, list)?, file));
    }
    match [".npy:", ".bin:"].into_iter().filter_map(|ending| Some(text.find(ending)? + ending.len())).min() {
        Some(end) => Ok((read_file(&text[..end - 1], files)?, Some(&text[end..]))),
        None => Ok((read_file(text, files)?, None)),
    }
}

fn split_off_file(text: &str) -> (&str, Option<&str>) {
    text.split_once(':').map_or((text, None), |(first, file)| (first, Some(file)))
}

fn read_file(name: &str, files: &mut FilesRead) -> Result<Array, ArgumentError> {
    let mut read = |kind| {
        let path = Path::new(name);
        files.push((path.to_owned(), kind));
        host_memory::require_room(name, path.metadata().map_or(0, |metadata| metadata.len()))?;
        Ok(io::read_input(path)?.bytes)
    };
    if name.ends_with(".npy") {
        let bytes = read(FileKind::NpyArray).map_err(ArgumentError::Input)?;
        npy::read(bytes).map_err(|cause| ArgumentError::Input(Failure::input(format_args!("{name}: {cause}"))))
    } else if name.ends_with(".bin") {
        Ok(Array::flat(Element::BYTE, read(FileKind::RawArray).map_err(ArgumentError::Input)?))
    } else {
        Err("expected a type (i8 to i64, u8 to u64, f16, bf16, f32, f64) and values, or a .npy or .bin file".into())
    }
}

fn destination(file: Option<&str>) -> Result<Destination, ArgumentError> {
    match file {
        None => Ok(Destination::Printed),
        Some(name) if name.ends_with(".npy") => Ok(Destination::Npy(name.into())),
        Some(name) if name.ends_with(".bin") => Ok(Destination::Raw(name.into())),
        Some(name) => Err(format!("'{name}' does not end in .npy or .bin").into()),
    }
}

/// Parses `TYPE:SHAPE[:FILE]` into a zeroed array. The shape is a count, or several with `x` between them.
fn parse_output(text: &str) -> Result<(Array, Destination), ArgumentError> {
    let (name, rest) = text.split_once(':').ok_or("expected a type and a count, as in out:u32:64")?;
    let element = Element::named(name)?;
    let (shape, file) = split_off_file(rest);
    // A count such as `0x10` is refused, or it would be read as the shape 0 by 10.
    let extents = shape.split('x').map(|extent| extent.parse().ok().filter(|_| !shape.starts_with("0x")));
    let shape: Vec<u64> = extents.collect::<Option<_>>().ok_or_else(|| format!("'{shape}' is not a count"))?;
    let size = shape.iter().fold(element.bytes as u64, |bytes, &extent| bytes.saturating_mul(extent));
    if size > MAX_OUTPUT_BYTES {
        return Err("an output may take at most 4 GiB".into());
    }
    let bytes = host_memory::zeroed(size as usize).map_err(|error| ArgumentError::Input(error.into()))?;
    Ok((Array { element, shape, bytes }, destination(file)?))
}

/// The layout of an image that holds `array`. The last axis is the channels, and the one before it is the width.
fn image_layout(array: &Array, normalized: bool) -> Result<ImageLayout, ArgumentError> {
    let channel_type = match (array.element.kind, array.element.bytes, normalized) {
        (Kind::Unsigned, 1, true) => ChannelType::Unorm8,
        (Kind::Unsigned, 2, true) => ChannelType::Unorm16,
        (Kind::Signed, 1, true) => ChannelType::Snorm8,
        (Kind::Signed, 2, true) => ChannelType::Snorm16,
        (_, _, true) => return Err("a normalized image has integers of 8 or 16 bits".into()),
        (Kind::Unsigned, 1, _) => ChannelType::U8,
        (Kind::Unsigned, 2, _) => ChannelType::U16,
        (Kind::Unsigned, 4, _) => ChannelType::U32,
        (Kind::Signed, 1, _) => ChannelType::I8,
        (Kind::Signed, 2, _) => ChannelType::I16,
        (Kind::Signed, 4, _) => ChannelType::I32,
        (Kind::Float, 2, _) => ChannelType::F16,
        (Kind::Float, 4, _) => ChannelType::F32,
        _ => return Err("an image has f16, f32 or integers of up to 32 bits".into()),
    };
    let Some((&channels @ (1 | 2 | 4), size @ [_, ..])) = array.shape.split_last() else {
        return Err("an image's shape is [[depth x] height x] width x channels, with 1, 2 or 4 channels".into());
    };
    let size = size.iter().rev().map(|&extent| extent.try_into().unwrap_or(u32::MAX)).collect();
    Ok(ImageLayout { size, channels: channels as usize, channel_type })
}

fn sampler(words: &str) -> Result<Sampler, ArgumentError> {
    let mut sampler = Sampler::default();
    for word in words.split(',').filter(|word| !word.is_empty()) {
        match word {
            "nearest" | "linear" => sampler.linear = word == "linear",
            "normalized" => sampler.normalized_coordinates = true,
            "edge" => sampler.addressing = Addressing::ClampToEdge,
            "border" => sampler.addressing = Addressing::ClampToBorder,
            "repeat" => sampler.addressing = Addressing::Repeat,
            "mirror" => sampler.addressing = Addressing::MirroredRepeat,
            _ => {
                return Err(
                    format!("'{word}' is not nearest, linear, normalized, edge, border, repeat or mirror").into()
                );
            }
        }
    }
    Ok(sampler)
}
