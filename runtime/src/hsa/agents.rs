//! What the runtime says of the machine's GPUs and their memory.

use std::ffi::CStr;

use wavesmith_isa::Target;
use wavesmith_loader::Error;

use super::runtime::{Runtime, call, fetch, list};
use super::sys::*;

/// One of the machine's GPUs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GpuDescription {
    pub name: String,
    /// Such as `gfx90a:sramecc+:xnack-`. It may name a processor that is not known here.
    pub target_id: String,
    pub compute_units: u32,
    pub memory_bytes: u64,
}

impl GpuDescription {
    pub fn target(&self) -> Result<Target, Error> {
        self.target_id
            .parse()
            .map_err(|error| Error::Device(format!("the GPU '{}' is not supported: {error}", self.name)))
    }
}

pub(super) struct Agent {
    pub handle: hsa_agent_t,
    pub description: GpuDescription,
    pub profile: u32,
    pub min_queue_size: u32,
    pub resident_waves: u32,
    /// The GPU's own memory, if it has any.
    pub device_pool: Option<hsa_amd_memory_pool_t>,
}

/// The text of a C string, trimmed. It is empty if there is no terminator.
fn text_of(bytes: &[u8]) -> String {
    CStr::from_bytes_until_nul(bytes).map_or(String::new(), |text| text.to_string_lossy().trim().to_owned())
}

// SAFETY, for every call below: the handles are the runtime's, and each value has the type that its attribute is
// documented to have.
impl Runtime {
    fn agents(&self, kind: u32) -> Result<Vec<hsa_agent_t>, Error> {
        let mut agents = Vec::new();
        for agent in unsafe { list!(self, hsa_iterate_agents() -> hsa_agent_t) }? {
            if self.number(agent, HSA_AGENT_INFO_DEVICE)? == kind {
                agents.push(agent);
            }
        }
        Ok(agents)
    }

    /// Reads a 32-bit attribute of an agent.
    fn number(&self, agent: hsa_agent_t, attribute: u32) -> Result<u32, Error> {
        unsafe { fetch!(self, hsa_agent_get_info(agent, attribute) -> u32) }
    }

    pub(super) fn gpus(&self) -> Result<Vec<Agent>, Error> {
        self.agents(HSA_DEVICE_TYPE_GPU)?.into_iter().map(|agent| self.describe(agent)).collect()
    }

    fn describe(&self, agent: hsa_agent_t) -> Result<Agent, Error> {
        let mut name = [0_u8; 64];
        unsafe { call!(self, hsa_agent_get_info(agent, HSA_AMD_AGENT_INFO_PRODUCT_NAME, name.as_mut_ptr().cast())) }?;
        let device_pool = self.pool(agent, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED)?;
        let size =
            |pool| unsafe { fetch!(self, hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_SIZE) -> usize) };
        let description = GpuDescription {
            name: text_of(&name),
            target_id: self.target_id(agent)?,
            compute_units: self.number(agent, HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT)?,
            memory_bytes: device_pool.map_or(Ok(0), size)? as u64,
        };
        let profile = self.number(agent, HSA_AGENT_INFO_PROFILE)?;
        let min_queue_size = self.number(agent, HSA_AGENT_INFO_QUEUE_MIN_SIZE)?;
        let resident_waves = description.compute_units * self.number(agent, HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU)?;
        Ok(Agent { handle: agent, description, profile, min_queue_size, resident_waves, device_pool })
    }

    /// The target id of an agent's first instruction set, which is its own. A generic one may follow it.
    fn target_id(&self, agent: hsa_agent_t) -> Result<String, Error> {
        let Some(&isa) = unsafe { list!(self, hsa_agent_iterate_isas(agent) -> hsa_isa_t) }?.first() else {
            return Ok(String::new());
        };
        let length = unsafe { fetch!(self, hsa_isa_get_info_alt(isa, HSA_ISA_INFO_NAME_LENGTH) -> u32) }?;
        let mut name = vec![0_u8; length as usize + 1];
        unsafe { call!(self, hsa_isa_get_info_alt(isa, HSA_ISA_INFO_NAME, name.as_mut_ptr().cast())) }?;
        Ok(text_of(&name).trim_start_matches("amdgcn-amd-amdhsa--").to_owned())
    }

    /// The agent's first pool of global memory that has the flag, and that programs may allocate from.
    fn pool(&self, agent: hsa_agent_t, flag: u32) -> Result<Option<hsa_amd_memory_pool_t>, Error> {
        for pool in unsafe { list!(self, hsa_amd_agent_iterate_memory_pools(agent) -> hsa_amd_memory_pool_t) }? {
            let number = |attribute| unsafe { fetch!(self, hsa_amd_memory_pool_get_info(pool, attribute) -> u32) };
            // `RUNTIME_ALLOC_ALLOWED` is a C `bool`, which sets only one of the four bytes.
            if number(HSA_AMD_MEMORY_POOL_INFO_SEGMENT)? == HSA_AMD_SEGMENT_GLOBAL
                && number(HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS)? & flag != 0
                && number(HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED)? != 0
            {
                return Ok(Some(pool));
            }
        }
        Ok(None)
    }

    /// The host's memory in which kernels' arguments go.
    pub(super) fn argument_pool(&self) -> Result<hsa_amd_memory_pool_t, Error> {
        let pools = self.agents(HSA_DEVICE_TYPE_CPU)?.into_iter();
        let mut pools =
            pools.filter_map(|cpu| self.pool(cpu, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT).transpose());
        pools.next().unwrap_or_else(|| Err(Error::Device("the HSA runtime has no memory for kernel arguments".into())))
    }
}
