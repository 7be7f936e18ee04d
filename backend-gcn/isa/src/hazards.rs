//! The hazards that each processor has: sequences of instructions that its hardware does not interlock.
//!
//! The processor table says only which of them a processor has. The compiler and its verifier each state the exact
//! conditions and the cures for themselves. The names follow LLVM's where it has one.

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Hazards: u32 {
        /// The hazards that all of GCN and CDNA has, which wait states cure. RDNA interlocks them.
        const WAIT_STATES = 1 << 0;
        /// Scalar memory reads an SGPR before an ALU instruction has written it.
        const SMEM_READS_SGPR = 1 << 1;
        /// An outstanding scalar load spoils `vccz`, the flag that says whether VCC is zero.
        const SMEM_CORRUPTS_VCCZ = 1 << 2;
        /// A store of more than 64 bits reads its data one wait state late.
        const WIDE_STORE_DATA = 1 << 3;
        /// A store of more than 64 bits reads its data two wait states late.
        const SLOW_WIDE_STORE_DATA = 1 << 4;
        /// An instruction that reads `m0` implicitly misses a write just before it.
        const IMPLICIT_M0_READ = 1 << 5;
        /// The moves to and from a separate file of AGPRs are not interlocked.
        const AGPR_MOVES = 1 << 6;
        /// The result of a dot product comes late, except for the addend of the same opcode.
        const DOT_RESULT = 1 << 7;
        /// A matrix instruction touches its accumulator while a wide store still reads those registers.
        const MFMA_STORE_DATA = 1 << 8;
        /// A VALU instruction misses an SGPR that the VALU has just written, and a lane read misses such a VGPR.
        const VALU_COEXECUTION = 1 << 9;
        /// The result of a transcendental instruction is not forwarded to an ordinary one.
        const TRANS_FORWARDING = 1 << 10;
        /// A result that fills only a part of its VGPR is not forwarded.
        const DST_SEL_FORWARDING = 1 << 11;
        /// Matrix results are forwarded to the next addend later than on gfx90a.
        const MFMA_ADDEND_FORWARDING = 1 << 12;
        /// Matrix results come later than on gfx942.
        const MFMA_LONG_LATENCY = 1 << 13;

        /// The scalar unit overwrites an SGPR that vector memory or LDS has yet to read.
        const VMEM_TO_SCALAR_WRITE = 1 << 14;
        /// The VALU overwrites an SGPR that scalar memory has yet to read.
        const SMEM_TO_VECTOR_WRITE = 1 << 15;
        /// The VALU overwrites `exec` before the scalar unit has read it.
        const VCMPX_EXEC_WAR = 1 << 16;
        /// An LDS access and a vector memory access, with a branch between them, change places.
        const LDS_BRANCH_VMEM_WAR = 1 << 17;
        /// A `v_permlane` misses the write of `exec` by a `v_cmpx` just before it.
        const VCMPX_PERMLANE = 1 << 18;
        /// A WMMA instruction misses a factor that the one just before it computed.
        const WMMA_FACTOR = 1 << 19;
        /// A VALU instruction misses the result of a recent transcendental instruction.
        const VALU_TRANS_USE = 1 << 20;
        /// In wave64, a VALU instruction misreads two recent results between which `exec` changed.
        const VALU_PARTIAL_FORWARDING = 1 << 21;
        /// In wave64, a write of an SGPR that the VALU has read as a lane mask is not interlocked.
        const VALU_MASK_WRITE = 1 << 22;
        /// Once the VALU has read an SGPR, no write of its aligned pair is interlocked.
        const VALU_READ_SGPR = 1 << 23;
        /// A VOPD pair may miss an earlier result unless, port by port, one source is odd and the other even.
        const VOPD_SOURCE_PARITY = 1 << 24;
        /// The second half of a VOPD pair may read the first half's result instead of the old value.
        const VOPD_OVERWRITES_SOURCE = 1 << 25;
        /// A memory instruction reads its registers and `exec` again if its address must be translated anew.
        const REPLAY_READS_SOURCES = 1 << 26;
        /// The next VALU instruction runs beside a transcendental one, and no register is interlocked between them.
        const TRANS_COEXECUTION = 1 << 27;
        /// The next few VALU instructions run beside a WMMA instruction, and no register is interlocked between them.
        const WMMA_COEXECUTION = 1 << 28;
        /// `s_setreg` of the mode, and `s_getreg` of a status, overtake the VALU.
        const HWREG_OVERTAKES_VALU = 1 << 29;
        /// A store of system scope may overtake earlier memory operations.
        const SYSTEM_STORE_OVERTAKES = 1 << 30;
    }
}

impl Hazards {
    /// The hazards that arise only because RDNA runs a wave of 64 lanes as two halves.
    pub(crate) const WAVE64_ONLY: Self = Self::VALU_PARTIAL_FORWARDING.union(Self::VALU_MASK_WRITE);
}
