//! What an instruction says to the emulator's checks. Emission turns it into annotations.

use std::num::NonZeroU8;
use std::ops::Range;
use std::sync::Arc;

use wavesmith_isa::annotations::Annotation;

/// An array in LDS or in the frame.
#[derive(Clone, Debug)]
pub struct Array {
    pub name: Arc<str>,
    pub bytes: Range<u32>,
}

/// Names one of a function's arrays. It is small because every instruction has room for two, so the arrays after the
/// first 255 go unchecked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ArrayNumber(NonZeroU8);

impl ArrayNumber {
    /// Adds an array to a function's list, if there is a number left for it.
    pub fn add(arrays: &mut Vec<Array>, array: Array) -> Option<ArrayNumber> {
        let number = NonZeroU8::new(u8::try_from(arrays.len() + 1).ok()?)?;
        arrays.push(array);
        Some(ArrayNumber(number))
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Marks: u8 {
        const ATOMIC = 1;
        const ACQUIRE = 1 << 1;
        const RELEASE = 1 << 2;
        /// The release is of agent or system scope.
        const DEVICE_WIDE = 1 << 3;
        const UNDEFINED = 1 << 4;
        const SPILL = 1 << 5;
        const RELOAD = 1 << 6;
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Notes {
    pub marks: Marks,
    /// The array that each address must lie in. Only `ds_read2` and `ds_write2` have a second.
    pub arrays: [Option<ArrayNumber>; 2],
}

impl Notes {
    /// The annotations, given the function's arrays. An acquire comes before a release, which so passes it on.
    pub fn annotations(self, arrays: &[Array]) -> impl Iterator<Item = Annotation> {
        let marked = [
            (Marks::ACQUIRE, Annotation::Acquire),
            (Marks::RELEASE, Annotation::Release { is_device_wide: self.marks.contains(Marks::DEVICE_WIDE) }),
            (Marks::ATOMIC, Annotation::Atomic),
            (Marks::UNDEFINED, Annotation::Undefined),
            (Marks::SPILL, Annotation::Spill),
            (Marks::RELOAD, Annotation::Reload),
        ];
        let marked = marked.into_iter().filter(move |(mark, _)| self.marks.contains(*mark)).map(|(_, each)| each);
        marked.chain((0..).zip(self.arrays).filter_map(|(part, number)| {
            let Array { name, bytes } = arrays[usize::from(number?.0.get()) - 1].clone();
            Some(Annotation::Array { part, name, bytes })
        }))
    }
}
