//! The addresses of image instructions: how many dwords they take, and where those may lie.

use crate::{Flags, Format, Generation, ImageOperands, Instruction, Opcode, Register, Semantics, Target};

/// The VGPR of each dword of an image's address. With non-sequential addresses (NSA) they need not be consecutive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Addresses {
    numbers: [u8; Self::CAPACITY],
    length: u8,
}

impl Addresses {
    pub(crate) const CAPACITY: usize = 12;

    /// Makes a list of these VGPR numbers, unless there are more than any instruction can name.
    pub fn new(numbers: &[u8]) -> Option<Self> {
        let mut addresses = Self { numbers: [0; Self::CAPACITY], length: numbers.len() as u8 };
        addresses.numbers.get_mut(..numbers.len())?.copy_from_slice(numbers);
        Some(addresses)
    }

    pub(crate) fn consecutive(tuple: Register) -> Self {
        let number = |index: usize| if index < tuple.dwords.into() { (tuple.number() + index as u16) as u8 } else { 0 };
        Self { numbers: std::array::from_fn(number), length: tuple.dwords.min(Self::CAPACITY as u8) }
    }

    pub fn numbers(&self) -> &[u8] {
        &self.numbers[..self.length.into()]
    }

    /// Splits the addresses into the runs that start at these indices. The last run has all that remain.
    pub(crate) fn runs<'a>(&'a self, starts: &'a [usize]) -> impl Iterator<Item = &'a [u8]> {
        let numbers = self.numbers();
        let ends = starts[1..].iter().map(|&end| end.min(numbers.len())).chain([numbers.len()]);
        starts.iter().zip(ends).filter(|&(&start, end)| start < end).map(|(&start, end)| &numbers[start..end])
    }

    /// Whether each of the runs that start at these indices is one tuple.
    pub(crate) fn are_tuples(&self, starts: &[usize]) -> bool {
        self.runs(starts).all(|run| run.windows(2).all(|pair| pair[0].checked_add(1) == Some(pair[1])))
    }
}

impl Opcode {
    /// What the address holds besides the coordinates.
    pub fn image_operands(self) -> ImageOperands {
        match self.semantics() {
            Semantics::Image(operands) => operands,
            _ => ImageOperands::empty(),
        }
    }

    /// Whether this is an image load with a sampler, which is its third use.
    pub fn takes_sampler(self) -> bool {
        self.format() == Format::Mimg && self.has(Flags::LOAD) && self.info().uses.len() == 3
    }

    /// Whether gfx12 encodes and counts this as a sample. A load of several samples is one, though it has no sampler.
    pub fn goes_through_sampler(self) -> bool {
        self.takes_sampler() || self == Opcode::ImageMsaaLoad
    }

    /// For each register of an address that the encoding can name, the index of the dword at which it stands. From gfx11
    /// on, a ray's node and each of its vectors are tuples.
    pub fn address_field_starts(self, generation: Generation) -> &'static [usize] {
        match self {
            Opcode::ImageBvhIntersectRay if generation >= Generation::Gfx11 => &[0, 1, 2, 5, 8],
            Opcode::ImageBvh64IntersectRay if generation >= Generation::Gfx11 => &[0, 2, 3, 6, 9],
            Opcode::ImageBvhDualIntersectRay | Opcode::ImageBvh8IntersectRay => &[0, 2, 4, 7, 10],
            _ => &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11][..self.address_fields(generation)],
        }
    }

    /// How many registers of an address the encoding can name. The last starts a tuple of all that remain.
    pub fn address_fields(self, generation: Generation) -> usize {
        match generation {
            Generation::Gfx10 => Addresses::CAPACITY,
            Generation::Gfx12 if self.goes_through_sampler() => 4,
            Generation::Gfx11 | Generation::Gfx12 => 5,
            _ => 1,
        }
    }
}

impl Instruction {
    /// Which use of an image instruction is its address.
    pub fn image_address_position(&self) -> usize {
        usize::from(!self.opcode.has(Flags::LOAD))
    }

    pub(crate) fn is_image_address(&self, position: usize) -> bool {
        self.opcode.format() == Format::Mimg && position == self.image_address_position()
    }

    /// The length of the address: any offset, bias, depth and gradients, then the coordinates and the level. Before
    /// gfx10 the instruction does not state the image's dimension, so gradients and coordinates count as one each.
    pub(crate) fn image_address_dwords(&self, target: &Target) -> u8 {
        if self.opcode.has(Flags::RAY) {
            // After the node come the extent and the origin, and then the direction and its inverse, which `a16` packs.
            let directions = if self.modifiers.a16 { 3 } else { 6 };
            return match self.opcode {
                Opcode::ImageBvhIntersectRay => 5 + directions,
                Opcode::ImageBvh64IntersectRay => 6 + directions,
                // These have a mask and one or two offsets, and no inverse.
                Opcode::ImageBvh8IntersectRay => 11,
                _ => 12,
            };
        }
        let operands = self.opcode.image_operands();
        let count = |kinds: ImageOperands| (operands & kinds).bits().count_ones() as u8;
        let leading = count(ImageOperands::OFFSET | ImageOperands::BIAS | ImageOperands::COMPARE);
        let gradients = count(ImageOperands::GRADIENTS);
        if target.generation() < Generation::Gfx10 || self.opcode == Opcode::ImageGetResinfo {
            return leading + gradients + 1;
        }
        let packed = |values: u8, is_16_bit: bool| if is_16_bit { values.div_ceil(2) } else { values };
        let dimension = self.modifiers.dimension;
        let gradient_dwords = 2 * gradients * packed(dimension.axes(), operands.contains(ImageOperands::G16));
        let levels = count(ImageOperands::LOD | ImageOperands::LOD_CLAMP | ImageOperands::MIP);
        leading + gradient_dwords + packed(dimension.coordinates() + levels, self.modifiers.a16)
    }
}
