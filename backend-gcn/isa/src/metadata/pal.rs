//! PAL's metadata: a tree in MessagePack, or in its old format only pairs of a register and its value.

use std::fmt::{self, Write};

pub use rmpv::Value as Node;

use super::yaml;

const MAX_DEPTH: usize = 32;
const PIPELINES: &str = "amdpal.pipelines";
const REGISTERS: &str = ".registers";
/// The version of a tree that names none.
const DEFAULT_VERSION: [u64; 2] = [2, 6];
/// The names that the text gives to the registers that a compiler sets.
#[rustfmt::skip]
const REGISTER_NAMES: [(u64, &str); 19] = [
    (0x2c0a, "SPI_SHADER_PGM_RSRC1_PS"), (0x2c0b, "SPI_SHADER_PGM_RSRC2_PS"), (0x2c4a, "SPI_SHADER_PGM_RSRC1_VS"),
    (0x2c4b, "SPI_SHADER_PGM_RSRC2_VS"), (0x2c8a, "SPI_SHADER_PGM_RSRC1_GS"), (0x2c8b, "SPI_SHADER_PGM_RSRC2_GS"),
    (0x2cca, "SPI_SHADER_PGM_RSRC1_ES"), (0x2ccb, "SPI_SHADER_PGM_RSRC2_ES"), (0x2d0a, "SPI_SHADER_PGM_RSRC1_HS"),
    (0x2d0b, "SPI_SHADER_PGM_RSRC2_HS"), (0x2d4a, "SPI_SHADER_PGM_RSRC1_LS"), (0x2d4b, "SPI_SHADER_PGM_RSRC2_LS"),
    (0x2e00, "COMPUTE_DISPATCH_INITIATOR"), (0x2e12, "COMPUTE_PGM_RSRC1"), (0x2e13, "COMPUTE_PGM_RSRC2"),
    (0xa1b3, "SPI_PS_INPUT_ENA"), (0xa1b4, "SPI_PS_INPUT_ADDR"), (0xa1b6, "SPI_PS_IN_CONTROL"),
    (0xa2d5, "VGT_SHADER_STAGES_EN"),
];

#[derive(Clone)]
pub struct PalMetadata {
    root: Node,
    has_only_pairs: bool,
}

impl Default for PalMetadata {
    fn default() -> PalMetadata {
        PalMetadata { root: Node::Map(Vec::new()), has_only_pairs: false }
    }
}

/// LLVM writes the numbers among a map's keys first, and each kind in ascending order.
fn order_of(key: &Node) -> (Option<&str>, Option<u64>) {
    (key.as_str(), key.as_u64())
}

fn sort_keys(node: &mut Node) {
    match node {
        Node::Map(entries) => {
            entries.sort_by(|one, other| order_of(&one.0).cmp(&order_of(&other.0)));
            entries.iter_mut().for_each(|(_, value)| sort_keys(value));
        }
        Node::Array(items) => items.iter_mut().for_each(sort_keys),
        _ => {}
    }
}

/// A map's entry, which is added if need be. A node that is no map becomes an empty one.
fn entry(node: &mut Node, key: Node) -> &mut Node {
    if !node.is_map() {
        *node = Node::Map(Vec::new());
    }
    let Node::Map(entries) = node else { unreachable!("it has just been made a map") };
    let found = entries.binary_search_by(|(own, _)| order_of(own).cmp(&order_of(&key)));
    let index = found.unwrap_or_else(|index| {
        entries.insert(index, (key, Node::Nil));
        index
    });
    &mut entries[index].1
}

impl PalMetadata {
    pub fn of_pairs() -> PalMetadata {
        PalMetadata { has_only_pairs: true, ..PalMetadata::default() }
    }

    pub fn from_message_pack(mut bytes: &[u8]) -> Option<PalMetadata> {
        if bytes.is_empty() {
            return Some(PalMetadata::default());
        }
        let mut root = rmpv::decode::read_value_with_max_depth(&mut bytes, MAX_DEPTH).ok().filter(Node::is_map)?;
        sort_keys(&mut root);
        Some(PalMetadata { root, has_only_pairs: false })
    }

    /// Turns the keys of registers that the text has spelt as `0x2c0a (NAME)` back into numbers.
    pub fn with_numbered_registers(mut self) -> Option<PalMetadata> {
        if self.root[PIPELINES][0][REGISTERS].is_map()
            && let Node::Map(registers) = self.in_pipeline(&[REGISTERS])
        {
            for (key, _) in registers {
                if let Some(text) = key.as_str() {
                    *key = u32::from_str_radix(text.split(' ').next()?.strip_prefix("0x")?, 16).ok()?.into();
                }
            }
        }
        sort_keys(&mut self.root);
        Some(self)
    }

    pub fn has_only_pairs(&self) -> bool {
        self.has_only_pairs
    }

    pub fn version(&self) -> [u64; 2] {
        let numbers = &self.root["amdpal.version"];
        numbers[0].as_u64().zip(numbers[1].as_u64()).map_or(DEFAULT_VERSION, Into::into)
    }

    /// The entry of the first pipeline at the end of a path of keys.
    fn in_pipeline(&mut self, path: &[&str]) -> &mut Node {
        let pipelines = entry(&mut self.root, PIPELINES.into());
        if pipelines.as_array().is_none_or(Vec::is_empty) {
            *pipelines = Node::Array(vec![Node::Nil]);
        }
        let Node::Array(pipelines) = pipelines else { unreachable!("it has just been made an array") };
        path.iter().fold(&mut pipelines[0], |node, &key| entry(node, key.into()))
    }

    pub fn set(&mut self, path: &[&str], value: impl Into<Node>) {
        *self.in_pipeline(path) = value.into();
    }

    /// Sets bits of a register, and keeps those that are set already.
    pub fn set_bits(&mut self, register: u32, bits: u32) {
        let value = entry(self.in_pipeline(&[REGISTERS]), register.into());
        *value = (value.as_u64().unwrap_or(0) | u64::from(bits)).into();
    }

    fn pairs(&self) -> impl Iterator<Item = u32> {
        let registers = self.root[PIPELINES][0][REGISTERS].as_map().into_iter().flatten();
        registers.flat_map(|(register, value)| [register, value]).map(|number| number.as_u64().unwrap_or(0) as u32)
    }

    /// The contents of the note.
    pub fn to_bytes(&self) -> Vec<u8> {
        if self.has_only_pairs {
            return self.pairs().flat_map(u32::to_le_bytes).collect();
        }
        let mut bytes = Vec::new();
        rmpv::encode::write_value(&mut bytes, &self.root).expect("a vector takes any number of bytes");
        bytes
    }

    pub fn write_directive(&self, out: &mut impl Write) -> fmt::Result {
        if self.has_only_pairs {
            let numbers: Vec<String> = self.pairs().map(|number| format!("{number:#x}")).collect();
            return writeln!(out, "\t.amd_amdgpu_pal_metadata {}", numbers.join(","));
        }
        let mut named = self.clone();
        if let Node::Map(registers) = named.in_pipeline(&[REGISTERS]) {
            for (key, _) in registers {
                if let Some((number, name)) = REGISTER_NAMES.iter().find(|row| key.as_u64() == Some(row.0)) {
                    *key = format!("{number:#x} ({name})").into();
                }
            }
        } else {
            named.set(&[REGISTERS], Node::Map(Vec::new()));
        }
        writeln!(out, "\t.amdgpu_pal_metadata")?;
        yaml::write_document(out, &named.root, yaml::Radix::Hexadecimal)?;
        writeln!(out, "\t.end_amdgpu_pal_metadata")
    }
}
