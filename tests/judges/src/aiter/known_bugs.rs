//! The errors that are the kernels' own. Each was confirmed in the assembly of one kernel that has it. On a GPU, the
//! time that memory takes would hide most of them.

use wavesmith_runtime::FaultKind::{self, *};

pub struct KnownBug {
    /// The parts that the path of each kernel with the bug has.
    files: &'static [&'static str],
    pub kinds: &'static [FaultKind],
    pub what: &'static str,
    /// Whether the results are wrong in the order in which the emulator runs the waves.
    pub spoils_results: bool,
}

const fn bug(files: &'static [&'static str], kinds: &'static [FaultKind], what: &'static str) -> KnownBug {
    KnownBug { files, kinds, what, spoils_results: false }
}

impl KnownBug {
    const fn spoiling(self) -> Self {
        Self { spoils_results: true, ..self }
    }
}

const PAGE_NUMBERS: &str = "the wait for the page numbers leaves too many loads outstanding";
const NO_WAIT_FOR_LDS: &str = "reads of LDS have no wait, only many instructions after them";

const KNOWN_BUGS: &[KnownBug] = &[
    bug(&["/i8gemm/"], &[Race, MissingWait], "the epilogue reuses LDS while a needless prefetch is on its way"),
    bug(&["/fwd_hd192"], &[Race, MissingWait], "a wave refills the keys in LDS while others may read them").spoiling(),
    bug(&["/pa/", "noquant"], &[MissingWait], PAGE_NUMBERS),
    bug(&["/pa/", "pertoken", "gqa16_1tg"], &[MissingWait], NO_WAIT_FOR_LDS),
    bug(&["/mla_a16w16"], &[MissingWait], PAGE_NUMBERS),
    bug(&["/mla_pfl"], &[MissingWait], PAGE_NUMBERS),
    bug(&["/mla_dec", "mqa128"], &[MissingWait], PAGE_NUMBERS),
    bug(&["/fmoe/", "Fp8", "32x128"], &[MissingWait], "the loop reads its sums from LDS, but never writes them")
        .spoiling(),
    bug(&["/fmoe/", "Fp8"], &[MissingWait], NO_WAIT_FOR_LDS),
    bug(&["/fmoe/", "g1u1", "32x192"], &[MissingWait], "a register is reused while a load into it is outstanding"),
    bug(&["/fmoe/", "g1u0"], &[OutOfBounds], "the input is prefetched past its end"),
    bug(&["/layer_norm_qnt"], &[Race], "a wave writes a row's maximum over sums that others may read").spoiling(),
    bug(&["/layer_norm"], &[Race], "a wave writes the next row's sums while others may read this one's"),
];

/// The bug that the kernel in this file is known to have.
pub fn of(file: &str) -> Option<&'static KnownBug> {
    KNOWN_BUGS.iter().find(|bug| bug.files.iter().all(|part| file.contains(part)))
}
