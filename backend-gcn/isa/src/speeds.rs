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
    /// The passes of a transcendental of f16 or f32.
    pub transcendental_passes: u32,
    /// The size of the vector L1 cache, which delivers one line a cycle.
    pub cache_bytes: u32,
    pub cache_line_bytes: u32,
    /// The cycles that a line takes to or from L2, which is how many compute units there are to each of its channels.
    pub l2_line_cycles: u32,
    /// The number of LDS banks that a read can use, each of which serves one dword a cycle.
    pub lds_read_banks: u32,
    /// Whether LDS serves a read of 12 or 16 bytes in groups of lanes that are not all neighbours.
    pub interleaves_wide_lds_reads: bool,
    pub fetch: Fetch,
}

/// How instructions get from L2 to a wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fetch {
    /// The size of the instruction cache.
    pub cache_bytes: u32,
    pub line_bytes: u32,
    /// How many lines each set of the cache holds.
    pub ways: u32,
    /// How many of the following lines the cache takes in with one that it has missed.
    pub prefetched_lines: u32,
    /// The size and the alignment of one fetch from the cache.
    pub window_bytes: u32,
    /// How far beyond its program counter a wave fetches.
    pub buffer_bytes: u32,
}

impl Fetch {
    const GCN1: Self = Self {
        cache_bytes: 32 << 10,
        line_bytes: 64,
        ways: 4,
        prefetched_lines: 0,
        window_bytes: 32,
        buffer_bytes: 48,
    };
    const GCN3: Self = Self { buffer_bytes: 64, ..Self::GCN1 };
    const CDNA2: Self = Self { prefetched_lines: 16, ..Self::GCN3 };
    const CDNA3: Self = Self { cache_bytes: 64 << 10, ways: 8, ..Self::CDNA2 };
    const RDNA1: Self = Self { window_bytes: 64, buffer_bytes: 256, ..Self::GCN3 };
    const RDNA3: Self = Self { line_bytes: 128, ..Self::RDNA1 };
}

impl Speeds {
    /// The cycles of one pass. A SIMD of 16 lanes takes four over a wave of 64, and has its turn to issue that often.
    /// One of 32 lanes takes one.
    pub fn cycles_per_pass(&self) -> u32 {
        if self.simd_lanes == 16 { 4 } else { 1 }
    }

    pub(crate) const GCN1: Self = Self {
        simd_lanes: 16,
        double_passes: 16,
        multiply_passes: 4,
        wide_integer_passes: 2,
        transcendental_passes: 4,
        cache_bytes: 16 << 10,
        cache_line_bytes: 64,
        l2_line_cycles: 4,
        lds_read_banks: 32,
        interleaves_wide_lds_reads: true,
        fetch: Fetch::GCN1,
    };
    pub(crate) const GCN3: Self = Self { fetch: Fetch::GCN3, ..Self::GCN1 };
    pub(crate) const CDNA2: Self = Self {
        double_passes: 1,
        multiply_passes: 1,
        wide_integer_passes: 1,
        l2_line_cycles: 3,
        fetch: Fetch::CDNA2,
        ..Self::GCN3
    };
    pub(crate) const CDNA3: Self =
        Self { cache_bytes: 32 << 10, cache_line_bytes: 128, l2_line_cycles: 2, fetch: Fetch::CDNA3, ..Self::CDNA2 };
    pub(crate) const CDNA4: Self = Self { transcendental_passes: 2, lds_read_banks: 64, ..Self::CDNA3 };
    pub(crate) const RDNA1: Self = Self { simd_lanes: 32, cache_line_bytes: 128, fetch: Fetch::RDNA1, ..Self::GCN3 };
    pub(crate) const RDNA3: Self =
        Self { double_passes: 32, cache_bytes: 32 << 10, fetch: Fetch::RDNA3, ..Self::RDNA1 };
    pub(crate) const RDNA4: Self = Self { interleaves_wide_lds_reads: false, ..Self::RDNA3 };
    pub(crate) const CDNA5: Self = Self { transcendental_passes: 1, ..Self::RDNA4 };
}
