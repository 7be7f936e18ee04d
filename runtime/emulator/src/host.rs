//! The host's vector instructions, chosen at run time.

/// Whether this CPU has AVX2, FMA and the bit instructions that came with them. Other hosts use their baseline.
#[derive(Clone, Copy)]
pub struct HostCpu {
    has_avx2: bool,
}

impl HostCpu {
    pub const BASELINE: Self = Self { has_avx2: false };

    pub fn detect() -> Self {
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::is_x86_feature_detected as has;
            Self { has_avx2: has!("avx2") && has!("fma") && has!("bmi1") && has!("bmi2") && has!("lzcnt") }
        }
        #[cfg(not(target_arch = "x86_64"))]
        Self::BASELINE
    }

    /// Runs a copy of `work` that is compiled for this CPU. Only what is inlined into it gains, so `work` and its
    /// helpers are `#[inline(always)]`. As an argument, `output` is known to overlap nothing that `work` reads.
    #[inline(always)]
    pub fn run<O: ?Sized, R>(self, output: &mut O, work: impl FnOnce(&mut O) -> R) -> R {
        if self.has_avx2 {
            #[cfg(target_arch = "x86_64")]
            #[expect(unsafe_code, reason = "safe Rust cannot call code that needs more than the baseline")]
            // SAFETY: only `detect` sets the flag, when it has found every feature that `with_avx2` enables.
            return unsafe { with_avx2(output, work) };
        }
        with_baseline(output, work)
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt")]
fn with_avx2<O: ?Sized, R>(output: &mut O, work: impl FnOnce(&mut O) -> R) -> R {
    work(output)
}

#[inline(never)]
fn with_baseline<O: ?Sized, R>(output: &mut O, work: impl FnOnce(&mut O) -> R) -> R {
    work(output)
}
