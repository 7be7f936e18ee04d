//! Reads and writes an array in VGPRs at an index that all lanes share.

use super::Builder;
use super::integer::MinMax;
use super::part::{Part, Parts};
use crate::mir::{Bank, Inst, Op, Reg};

/// With fewer elements, selects are no dearer than an indexed move, and need no tuple.
const FEWEST_ELEMENTS: usize = 8;
const WIDEST_TUPLE: u32 = 32;

/// The position `variable + constant` in an array.
#[derive(Clone, Copy)]
pub struct ArrayIndex {
    /// A scalar.
    pub variable: Part,
    pub constant: u32,
    pub element_dwords: usize,
}

impl Builder {
    /// Whether an array of so many dwords should be indexed in its registers.
    pub fn should_index(&self, dwords: usize, index: ArrayIndex) -> bool {
        // The allocator needs room to move the tuple.
        let widest = WIDEST_TUPLE.min(self.function.budget.vgprs / 3);
        matches!(index.variable, Part::Bits { bank: Bank::Scalar, .. })
            && (FEWEST_ELEMENTS * index.element_dwords..=widest as usize).contains(&dwords)
            && !self.is_whole_wave()
    }

    pub fn read_indexed(&mut self, array: &[Part], index: ArrayIndex) -> Parts {
        let (variable, first) = self.dword_index(array.len(), index);
        let array = self.shared_tuple(array);
        let mut element = Parts::new();
        for offset in (first..).take(index.element_dwords) {
            let dword = self.new_vgpr();
            let read = Inst::pseudo(Op::ReadIndexed, &[dword.into()], &[array.into(), variable.into()]);
            self.push(read.with_offset(offset));
            element.push(Part::of(dword));
        }
        element
    }

    /// Returns the array with one element replaced.
    pub fn write_indexed(&mut self, array: &[Part], index: ArrayIndex, element: &[Part]) -> Parts {
        let (variable, first) = self.dword_index(array.len(), index);
        let mut array = self.shared_tuple(array);
        for (offset, &dword) in (first..).zip(element) {
            let (dword, changed) = (self.in_vgpr(dword), self.new_register(Bank::Vector, array.dwords));
            let write = Inst::pseudo(Op::WriteIndexed, &[changed.into()], &[dword.into(), variable.into()]);
            self.push(write.with_offset(offset).with_tied_use(array));
            array = changed;
        }
        // A tied result is written twice, so the coalescer would not know that its copies hold one value.
        let result = self.new_register(Bank::Vector, array.dwords);
        self.push(Inst::copy(result, array));
        Part::all(result)
    }

    /// The index in dwords, as an SGPR and a constant. An index out of range only gives poison in the IR, but would
    /// reach the registers of other values, so it is clamped.
    fn dword_index(&mut self, array_dwords: usize, index: ArrayIndex) -> (Reg, i32) {
        let ArrayIndex { mut variable, mut constant, element_dwords } = index;
        let last = (array_dwords / element_dwords - 1) as u32;
        let highest = u32::MAX.unbounded_shr(self.leading_zeros(variable));
        if highest.saturating_add(constant) > last {
            let sum = self.add(variable, Part::Const(constant));
            (variable, constant) = (self.min_max(MinMax::UnsignedMin, sum, Part::Const(last)), 0);
        }
        let dwords = self.multiply(variable, Part::Const(element_dwords as u32));
        (self.in_sgpr(dwords), constant as i32 * element_dwords as i32)
    }
}
