//! The agents, a CPU and the emulated GPUs, and their pools of memory.

use wavesmith_isa::{Features, Setting, Target};

use crate::pages::physical_bytes;

/// Programs size their grids by this, so a small number keeps them quick.
pub const COMPUTE_UNITS: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Agent {
    /// The CPU's is 0, and the GPUs follow.
    pub node: u32,
    /// The target of a GPU.
    pub target: Option<Target>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PoolKind {
    FineGrained,
    /// Fine-grained memory in which kernels' arguments go.
    Arguments,
    CoarseGrained,
    Lds,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pool {
    pub agent: Agent,
    pub kind: PoolKind,
}

impl Agent {
    pub const CPU: Self = Self { node: 0, target: None };

    /// A GPU. Where the target leaves a setting open, it has that of AMD's cards as they are sold.
    pub fn gpu(node: u32, mut target: Target) -> Self {
        for (setting, usual) in [(&mut target.sramecc, Setting::On), (&mut target.xnack, Setting::Off)] {
            if *setting == Setting::Any {
                *setting = usual;
            }
        }
        Self { node, target: Some(target) }
    }

    /// The agent's handle, which is also that of its instruction set. No handle is zero.
    pub fn handle(self) -> u64 {
        u64::from(self.node) + 1
    }

    pub fn has_images(self) -> bool {
        self.target.is_some_and(|target| target.has(Features::IMAGES))
    }

    pub fn simds_per_compute_unit(self) -> u32 {
        self.target.map_or(0, |target| target.processor.simds_per_compute_unit / target.processor.joined_compute_units)
    }

    pub fn waves_per_compute_unit(self) -> u32 {
        self.target.map_or(0, |target| target.processor.max_waves_per_simd * self.simds_per_compute_unit())
    }

    pub fn pools(self) -> impl Iterator<Item = Pool> {
        use PoolKind::*;
        let kinds = if self.target.is_some() {
            [CoarseGrained, FineGrained, Lds]
        } else {
            [FineGrained, Arguments, CoarseGrained]
        };
        kinds.into_iter().map(move |kind| Pool { agent: self, kind })
    }

    /// How much memory the agent has. A GPU's is the host's too, so it claims only half.
    pub fn memory_bytes(self) -> u64 {
        if self.target.is_some() { physical_bytes() / 2 } else { physical_bytes() }
    }
}

impl Pool {
    /// The host's memory for the runtime's own structures.
    pub const SYSTEM: Self = Self { agent: Agent::CPU, kind: PoolKind::FineGrained };

    pub fn handle(self) -> u64 {
        self.agent.handle() << 8 | self.kind as u64
    }

    pub fn bytes(self) -> u64 {
        match (self.kind, self.agent.target) {
            (PoolKind::Lds, Some(target)) => target.processor.lds_bytes.into(),
            _ => self.agent.memory_bytes(),
        }
    }

    /// The pool's `hsa_amd_memory_pool_global_flag_t`.
    pub fn global_flags(self) -> u32 {
        const KERNARG_INIT: u32 = 1;
        const FINE_GRAINED: u32 = 2;
        const COARSE_GRAINED: u32 = 4;
        match self.kind {
            PoolKind::FineGrained => FINE_GRAINED,
            PoolKind::Arguments => FINE_GRAINED | KERNARG_INIT,
            PoolKind::CoarseGrained => COARSE_GRAINED,
            PoolKind::Lds => 0,
        }
    }
}
