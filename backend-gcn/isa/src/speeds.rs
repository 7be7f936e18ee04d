//! The throughput figures of a compute unit. `docs/timing.md` names the source of each.

/// The figures that differ between processors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Speeds {
    /// The lanes that a SIMD works on in a cycle: 16 on GCN, where a pass takes four cycles, and 32 on RDNA.
    pub simd_lanes: u32,
    /// The passes that `v_fma_f64` takes: a power of two from 1 to 32.
    pub double_passes: u32,
    /// The passes of a 32-bit integer multiplication.
    pub multiply_passes: u32,
    /// The passes of a 64-bit integer shift or comparison.
    pub wide_integer_passes: u32,
    /// The size of the vector L1 cache, which delivers one line a cycle.
    pub cache_bytes: u32,
    pub cache_line_bytes: u32,
    /// The number of LDS banks, each of which serves one dword a cycle.
    pub lds_banks: u32,
}

impl Speeds {
    pub(crate) const GCN: Self = Self {
        simd_lanes: 16,
        double_passes: 16,
        multiply_passes: 4,
        wide_integer_passes: 2,
        cache_bytes: 16 << 10,
        cache_line_bytes: 64,
        lds_banks: 32,
    };
    pub(crate) const CDNA2: Self = Self { double_passes: 1, multiply_passes: 1, wide_integer_passes: 1, ..Self::GCN };
    pub(crate) const CDNA3: Self = Self { cache_bytes: 32 << 10, cache_line_bytes: 128, ..Self::CDNA2 };
    pub(crate) const CDNA4: Self = Self { lds_banks: 64, ..Self::CDNA3 };
    pub(crate) const RDNA1: Self = Self { simd_lanes: 32, cache_line_bytes: 128, ..Self::GCN };
    pub(crate) const RDNA3: Self = Self { double_passes: 32, cache_bytes: 32 << 10, ..Self::RDNA1 };
}
