//! Pools and regions, which are the same things here, and allocating and locking memory.

use super::system::unknown_attribute;
use crate::abi::{Array, Attribute, Out, Outcome, Status, Visitor, require, visit};
use crate::agent::{Agent, Pool, PoolKind};
use crate::pages::PAGE_BYTES;
use crate::runtime::Runtime;

// A region and a pool have these attributes under the same numbers.
const SEGMENT: u32 = 0;
const GLOBAL_FLAGS: u32 = 1;
const SIZE: u32 = 2;
const RUNTIME_ALLOC_ALLOWED: u32 = 5;
const RUNTIME_ALLOC_GRANULE: u32 = 6;
const RUNTIME_ALLOC_ALIGNMENT: u32 = 7;

fn pool_attribute(pool: Pool, attribute: u32, value: &Attribute) -> Outcome {
    const ACCESSIBLE_BY_ALL: u32 = 15;
    const ALLOC_MAX_SIZE: u32 = 16;
    const LOCATION: u32 = 17;
    const RUNTIME_ALLOC_REC_GRANULE: u32 = 18;
    const GLOBAL_SEGMENT: u32 = 0;
    const GROUP_SEGMENT: u32 = 3;
    let is_global = pool.kind != PoolKind::Lds;
    let if_global = |bytes: u64| if is_global { bytes } else { 0 };
    match attribute {
        SEGMENT => value.set(if is_global { GLOBAL_SEGMENT } else { GROUP_SEGMENT }),
        GLOBAL_FLAGS => value.set(pool.global_flags()),
        SIZE => value.set(pool.bytes()),
        RUNTIME_ALLOC_ALLOWED => value.set(is_global),
        RUNTIME_ALLOC_GRANULE | RUNTIME_ALLOC_ALIGNMENT | RUNTIME_ALLOC_REC_GRANULE => value.set(if_global(PAGE_BYTES)),
        ACCESSIBLE_BY_ALL => value.set(pool.agent == Agent::CPU),
        ALLOC_MAX_SIZE => value.set(if_global(pool.bytes())),
        LOCATION => value.set(u32::from(pool.agent != Agent::CPU)),
        _ => unknown_attribute("hsa_amd_memory_pool_get_info", attribute),
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_agent_iterate_memory_pools(agent: u64, visitor: Visitor, data: usize) -> Status {
    Runtime::call(|runtime| visit(runtime.agent(agent)?.pools().map(Pool::handle), visitor, data))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_pool_get_info(pool: u64, attribute: u32, value: Attribute) -> Status {
    Runtime::call(|runtime| pool_attribute(runtime.pool(pool)?, attribute, &value))
}

/// A GPU's regions include the host's, which it can reach.
#[unsafe(no_mangle)]
extern "C" fn hsa_agent_iterate_regions(agent: u64, visitor: Visitor, data: usize) -> Status {
    Runtime::call(|runtime| {
        let agent = runtime.agent(agent)?;
        let own = agent.pools().filter(|pool| agent != Agent::CPU && pool.kind != PoolKind::FineGrained);
        visit(own.chain(Agent::CPU.pools()).map(Pool::handle), visitor, data)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_region_get_info(region: u64, attribute: u32, value: Attribute) -> Status {
    const ALLOC_MAX_SIZE: u32 = 4;
    Runtime::call(|runtime| match attribute {
        ALLOC_MAX_SIZE => value.set(runtime.pool(region)?.bytes()),
        SEGMENT..=SIZE | RUNTIME_ALLOC_ALLOWED..=RUNTIME_ALLOC_ALIGNMENT => {
            pool_attribute(runtime.pool(region)?, attribute, &value)
        }
        _ => unknown_attribute("hsa_region_get_info", attribute),
    })
}

/// An `hsa_amd_memory_pool_link_info_t`.
#[repr(C)]
struct Link {
    /// The least and the most latency and bandwidth. Zero says that they are not known.
    speeds: [u32; 4],
    has_atomics: [bool; 2],
    is_coherent: bool,
    kind: u32,
    numa_distance: u32,
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_agent_memory_pool_get_info(agent: u64, pool: u64, attribute: u32, value: Attribute) -> Status {
    const ACCESS: u32 = 0;
    const NUM_LINK_HOPS: u32 = 1;
    const LINK_INFO: u32 = 2;
    const NEVER_ALLOWED: u32 = 0;
    const ALLOWED_BY_DEFAULT: u32 = 1;
    const DISALLOWED_BY_DEFAULT: u32 = 2;
    const PCIE: u32 = 2;
    Runtime::call(|runtime| {
        let (agent, pool) = (runtime.agent(agent)?, runtime.pool(pool)?);
        let is_own = agent == pool.agent;
        // A runtime that is told the CPU cannot reach a GPU's memory uses copies, whose bounds are checked.
        let is_reachable = pool.kind != PoolKind::Lds && agent != Agent::CPU;
        match attribute {
            ACCESS if is_own => value.set(ALLOWED_BY_DEFAULT),
            ACCESS => value.set(if is_reachable { DISALLOWED_BY_DEFAULT } else { NEVER_ALLOWED }),
            NUM_LINK_HOPS => value.set(u32::from(!is_own && is_reachable)),
            LINK_INFO if is_own || !is_reachable => Ok(()),
            LINK_INFO => value.set(Link {
                speeds: [0; 4],
                has_atomics: [true; 2],
                is_coherent: true,
                kind: PCIE,
                numa_distance: 20,
            }),
            _ => unknown_attribute("hsa_amd_agent_memory_pool_get_info", attribute),
        }
    })
}

fn allocate(pool: u64, bytes: u64, address: &Out<u64>) -> Status {
    Runtime::call(|runtime| {
        require(!address.is_null())?;
        let pool = runtime.pool(pool)?;
        let name = if pool.agent == Agent::CPU { "a host buffer" } else { "a device buffer" };
        address.set(runtime.devices.memory.allocate(name, pool, bytes)?)
    })
}

fn free(address: u64) -> Status {
    Runtime::call(|runtime| if address == 0 { Ok(()) } else { runtime.devices.memory.free(address) })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_pool_allocate(pool: u64, bytes: u64, _flags: u32, address: Out<u64>) -> Status {
    allocate(pool, bytes, &address)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_memory_allocate(region: u64, bytes: u64, address: Out<u64>) -> Status {
    allocate(region, bytes, &address)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_pool_free(address: u64) -> Status {
    free(address)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_memory_free(address: u64) -> Status {
    free(address)
}

/// Every GPU reaches every allocation from the start, so this only checks its arguments.
#[unsafe(no_mangle)]
extern "C" fn hsa_amd_agents_allow_access(count: u32, agents: Array<u64>, _flags: usize, address: u64) -> Status {
    Runtime::call(|runtime| {
        require(count > 0 && runtime.devices.memory.block_at(address).is_some())?;
        agents.elements(count as usize)?.iter().try_for_each(|&agent| runtime.agent(agent).map(drop))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_memory_assign_agent(address: u64, agent: u64, _access: u32) -> Status {
    Runtime::call(|runtime| {
        runtime.agent(agent)?;
        require(runtime.devices.memory.block_at(address).is_some())
    })
}

fn lock(address: u64, bytes: u64, agent_address: &Out<u64>) -> Status {
    Runtime::call(|runtime| {
        agent_address.set(address)?;
        runtime.devices.memory.lock(address, bytes)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_lock(address: u64, bytes: u64, _agents: usize, _count: i32, result: Out<u64>) -> Status {
    lock(address, bytes, &result)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_lock_to_pool(
    address: u64,
    bytes: u64,
    _agents: usize,
    _count: i32,
    _pool: u64,
    _flags: u32,
    result: Out<u64>,
) -> Status {
    lock(address, bytes, &result)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_unlock(address: u64) -> Status {
    Runtime::call(|runtime| runtime.devices.memory.unlock(address))
}

/// HSA makes registering a hint, which changes nothing that a kernel can reach.
#[unsafe(no_mangle)]
extern "C" fn hsa_memory_register(address: u64, bytes: u64) -> Status {
    Runtime::call(|_| require(address == 0 || bytes > 0))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_memory_deregister(_address: u64, _bytes: u64) -> Status {
    Runtime::call(|_| Ok(()))
}

/// An `hsa_amd_pointer_info_t`. The caller's may be an older and shorter one, as its first field says.
#[repr(C)]
#[derive(Default)]
struct PointerInfo {
    size: u32,
    kind: u32,
    agent_base: u64,
    host_base: u64,
    bytes: u64,
    user_data: u64,
    owner: u64,
    global_flags: u32,
    _padding: u32,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_amd_pointer_info(
    address: u64,
    info: *mut PointerInfo,
    allocate: Option<extern "C" fn(usize) -> *mut u64>,
    count: Out<u32>,
    accessible: Out<*mut u64>,
) -> Status {
    const ALLOCATED: u32 = 1;
    const LOCKED: u32 = 2;
    Runtime::call(|runtime| {
        require(address != 0 && !info.is_null())?;
        // SAFETY: every version of the structure starts with its size.
        let size = unsafe { info.cast::<u32>().read() }.min(size_of::<PointerInfo>() as u32);
        let block = runtime.devices.memory.block_at(address);
        let found = block.as_ref().map_or(PointerInfo { size, ..PointerInfo::default() }, |block| PointerInfo {
            size,
            kind: if block.pool.is_some() { ALLOCATED } else { LOCKED },
            agent_base: block.addresses.start,
            host_base: block.addresses.start,
            bytes: block.addresses.end - block.addresses.start,
            owner: block.pool.unwrap_or(Pool::SYSTEM).agent.handle(),
            global_flags: block.pool.unwrap_or(Pool::SYSTEM).global_flags(),
            ..PointerInfo::default()
        });
        // SAFETY: the caller's structure has at least this size.
        unsafe { info.cast::<u8>().copy_from_nonoverlapping((&raw const found).cast(), size as usize) };
        let Some(allocate) = allocate.filter(|_| block.is_some() && !count.is_null() && !accessible.is_null()) else {
            return Ok(());
        };
        let gpus: Vec<u64> = runtime.agents[1..].iter().map(|agent| agent.handle()).collect();
        let list = allocate(size_of_val(&gpus[..]));
        if list.is_null() {
            return Err(Status::OUT_OF_RESOURCES);
        }
        // SAFETY: the caller's allocator has made room for the list.
        unsafe { list.copy_from_nonoverlapping(gpus.as_ptr(), gpus.len()) };
        count.set(gpus.len() as u32)?;
        accessible.set(list)
    })
}
