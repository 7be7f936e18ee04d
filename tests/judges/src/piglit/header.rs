//! Parses the cases in a piglit test's `/*! ... !*/` header. That is INI text, whose `[config]` gives the defaults for
//! each `[test]`.

use anyhow::{Context, Result, bail, ensure};
use wavesmith_runtime::{Addressing, ChannelType, ImageLayout, Sampler};

use super::value::{Tolerance, Type};

#[derive(Clone, Debug, Default)]
pub struct Case {
    pub name: String,
    pub kernel: Option<String>,
    pub dimensions: usize,
    pub global_size: Vec<u32>,
    pub local_size: Vec<u32>,
    pub global_offset: Vec<u32>,
    pub inputs: Vec<(usize, Argument)>,
    pub outputs: Vec<(usize, Argument)>,
}

#[derive(Clone, Debug)]
pub enum Argument {
    Value(Data),
    Buffer(Data),
    /// Local memory of this many bytes, or a null pointer.
    Null(usize),
    Image(Data, ImageLayout),
    Sampler(Sampler),
}

#[derive(Clone, Debug)]
pub struct Data {
    pub value_type: Type,
    /// The bits of each element.
    pub elements: Vec<u64>,
    pub tolerance: Tolerance,
}

impl Data {
    pub fn to_bytes(&self) -> Vec<u8> {
        let (value_type, size) = (self.value_type, self.value_type.element_bytes);
        let mut bytes = vec![0; value_type.offset_of(self.elements.len())];
        for (index, bits) in self.elements.iter().enumerate() {
            bytes[value_type.offset_of(index)..][..size].copy_from_slice(&bits.to_le_bytes()[..size]);
        }
        bytes
    }

    /// `count` values of the type, from `[repeat] ELEMENT... [tolerance N [ulp]]`.
    fn parse(value_type: Type, count: usize, words: &[&str]) -> Result<Self> {
        let (words, tolerance) = match words {
            [words @ .., "tolerance", limit, "ulp"] => (words, Tolerance::Units(limit.parse()?)),
            [words @ .., "tolerance", limit] => (words, Tolerance::Absolute(limit.parse()?)),
            _ => (words, Tolerance::Absolute(0.0)),
        };
        let wanted = count * value_type.elements;
        let repeated = words.strip_prefix(&["repeat"]);
        let parse = |word: &&str| value_type.parse(word).with_context(|| format!("the value {word}"));
        let given = repeated.unwrap_or(words).iter().map(parse).collect::<Result<Vec<_>>>()?;
        ensure!(
            given.len() == wanted || repeated.is_some() && !given.is_empty(),
            "{} values for {wanted}",
            given.len()
        );
        Ok(Self { value_type, elements: given.into_iter().cycle().take(wanted).collect(), tolerance })
    }
}

pub fn parse(source: &str) -> Result<Vec<Case>> {
    let header = source.split_once("/*!").and_then(|(_, rest)| rest.split_once("!*/")).context("no header")?.0;
    let lines: Vec<&str> = header.lines().map(|line| line.split('#').next().unwrap_or_default().trim()).collect();
    let mut defaults = Case { dimensions: 1, global_size: vec![1; 3], ..Case::default() };
    let mut cases = Vec::new();
    for line in lines.join("\n").replace("\\\n", " ").lines() {
        if line == "[test]" {
            cases.push(defaults.clone());
        } else if let Some((key, value)) = line.split_once(':') {
            set(cases.last_mut().unwrap_or(&mut defaults), key.trim(), value.trim())
                .with_context(|| format!("in {key}"))?;
        }
    }
    Ok(cases)
}

fn set(case: &mut Case, key: &str, value: &str) -> Result<()> {
    let words: Vec<&str> = value.split_whitespace().collect();
    let sizes = || words.iter().filter(|&&word| word != "NULL").map(|word| word.parse()).collect::<Result<_, _>>();
    match key {
        "name" => case.name = value.to_owned(),
        "kernel_name" => case.kernel = Some(value.to_owned()),
        "dimensions" => case.dimensions = value.parse()?,
        "global_size" => case.global_size = sizes()?,
        "local_size" => case.local_size = sizes()?,
        "global_offset" => case.global_offset = sizes()?,
        "arg_in" | "arg_out" => {
            let (index, words) = words.split_first().context("no index")?;
            let list = if key == "arg_in" { &mut case.inputs } else { &mut case.outputs };
            list.push((index.parse()?, argument(words)?));
        }
        // The other keys say how to build the test or what a device needs, which building the corpus has dealt with.
        _ => {}
    }
    Ok(())
}

fn argument(words: &[&str]) -> Result<Argument> {
    let property = |key: &str| words.windows(2).find(|pair| pair[0] == key).map(|pair| pair[1]).context(key.to_owned());
    Ok(match words {
        ["buffer", shape, values @ ..] => {
            let (name, count) = shape.trim_end_matches(']').split_once('[').context("no length")?;
            let value_type = Type::named(name)?;
            let count = count.parse::<usize>()?;
            match values {
                ["NULL"] => Argument::Null(count * value_type.bytes()),
                _ => Argument::Buffer(Data::parse(value_type, count, values)?),
            }
        }
        ["image", name, rest @ ..] => {
            let channel_type = match property("image_channel_data_type")? {
                "FLOAT" => ChannelType::F32,
                "SIGNED_INT8" => ChannelType::I8,
                "UNSIGNED_INT8" => ChannelType::U8,
                other => bail!("unknown channel type {other}"),
            };
            let size: Vec<u32> = vec![property("image_width")?.parse()?, property("image_height")?.parse()?];
            let values = rest.split(|&word| word == "image_type").next().unwrap_or_default();
            let data = Data::parse(Type::named(name)?, (size[0] * size[1]) as usize, values)?;
            let layout = ImageLayout { size, channels: data.value_type.elements, channel_type };
            Argument::Image(data, layout)
        }
        ["sampler", ..] => Argument::Sampler(Sampler {
            normalized_coordinates: matches!(property("normalized_coords")?, "1" | "true"),
            linear: property("filter_mode")? == "LINEAR",
            addressing: match property("addressing_mode")? {
                "NONE" | "CLAMP_TO_EDGE" => Addressing::ClampToEdge,
                other => bail!("unknown addressing mode {other}"),
            },
        }),
        [name, values @ ..] => Argument::Value(Data::parse(Type::named(name)?, 1, values)?),
        [] => bail!("no type"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cases_inherit_the_config_and_continue_lines() {
        let source = "/*!\n[config]\nkernel_name: k # why\n[test]\narg_out: 1 buffer char3[2] repeat 1 \\ # more\n 2\n[test]\n!*/";
        let cases = parse(source).unwrap();
        assert_eq!(cases.iter().map(|case| case.kernel.as_deref()).collect::<Vec<_>>(), [Some("k"); 2]);
        let [(1, Argument::Buffer(data))] = cases[0].outputs.as_slice() else { panic!("{:?}", cases[0]) };
        assert_eq!(data.to_bytes(), [1, 2, 1, 0, 2, 1, 2, 0]);
    }
}
