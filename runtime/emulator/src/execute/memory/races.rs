//! Tells the race detector of each access of LDS.

use crate::checks::LdsAccessRecord;
use crate::execute::Executor;
use crate::fault::Checked;

/// A mask with a bit for each byte that is not zero.
#[inline(always)]
fn nonzero_bytes(all: u128) -> u32 {
    const LOW_BITS: u64 = 0x7f7f_7f7f_7f7f_7f7f;
    let of_half = |half: u64| {
        // The sum carries into the top bit of each byte whose low bits are not all zero. The product then gathers the
        // eight top bits in its highest byte.
        let top_bits = (((half & LOW_BITS) + LOW_BITS) | half) & !LOW_BITS;
        ((top_bits >> 7).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u32
    };
    of_half(all as u64) | of_half((all >> 64) as u64) << 8
}

impl Executor<'_, '_> {
    #[inline(always)]
    pub fn note_lds_read(&mut self, address: u32, bytes: u32) -> Checked {
        self.note_lds_access(address, bytes, None)
    }

    /// Notes a store. It must be called before the store happens, to see which bytes change.
    #[inline]
    pub fn note_lds_write(&mut self, address: u32, bytes: u32, value: u128) -> Checked {
        if self.races.is_none() {
            return Ok(());
        }
        let old = self.lds.read(address, bytes);
        self.note_lds_access(address, bytes, Some(nonzero_bytes(old.value ^ value | old.poison) & ((1 << bytes) - 1)))
    }

    #[inline(always)]
    fn note_lds_access(&mut self, address: u32, bytes: u32, changed: Option<u32>) -> Checked {
        let Some(races) = &mut self.races else { return Ok(()) };
        let access = LdsAccessRecord { wave: self.wave.index, instruction: self.wave.current, address, bytes, changed };
        races.check_access(access, self.wave.has_signalled, self.dispatch.code)
    }
}
