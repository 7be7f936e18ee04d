//! The agents and their instruction sets.

use wavesmith_loader::Geometry;

use super::system::{LARGE_MODEL, VERSION, extension_mask, unknown_attribute};
use crate::abi::{Attribute, Outcome, Status, Visitor, visit};
use crate::agent::{Agent, COMPUTE_UNITS};
use crate::runtime::Runtime;

/// The least and the most packets that a queue holds.
pub const QUEUE_SIZES: (u32, u32) = (64, 1 << 17);
const MAX_WORK_GROUP_SIZE: u16 = 1024;
/// The length of the arrays that hold names.
const NAME_BYTES: usize = 64;
/// A wave's clock counts its instructions. This is the rate that programs are told it has.
const CLOCK_MEGAHERTZ: u32 = 100;

#[unsafe(no_mangle)]
extern "C" fn hsa_iterate_agents(visitor: Visitor, data: usize) -> Status {
    Runtime::call(|runtime| visit(runtime.agents.iter().map(|agent| agent.handle()), visitor, data))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_agent_get_info(agent: u64, attribute: u32, value: Attribute) -> Status {
    Runtime::call(|runtime| {
        let agent = runtime.agent(agent)?;
        match attribute {
            ..0x3000 => standard_attribute(agent, attribute, &value),
            0x3000..0xa000 => image_attribute(agent, attribute, &value),
            _ => amd_attribute(runtime, agent, attribute, &value),
        }
    })
}

fn standard_attribute(agent: Agent, attribute: u32, value: &Attribute) -> Outcome {
    const NAME: u32 = 0;
    const VENDOR_NAME: u32 = 1;
    const FEATURE: u32 = 2;
    const MACHINE_MODEL: u32 = 3;
    const PROFILE: u32 = 4;
    const DEFAULT_FLOAT_ROUNDING_MODE: u32 = 5;
    const WAVEFRONT_SIZE: u32 = 6;
    const WORKGROUP_MAX_DIM: u32 = 7;
    const WORKGROUP_MAX_SIZE: u32 = 8;
    const GRID_MAX_DIM: u32 = 9;
    const GRID_MAX_SIZE: u32 = 10;
    const FBARRIER_MAX_SIZE: u32 = 11;
    const QUEUES_MAX: u32 = 12;
    const QUEUE_MIN_SIZE: u32 = 13;
    const QUEUE_MAX_SIZE: u32 = 14;
    const QUEUE_TYPE: u32 = 15;
    const NODE: u32 = 16;
    const DEVICE: u32 = 17;
    const CACHE_SIZE: u32 = 18;
    const ISA: u32 = 19;
    const EXTENSIONS: u32 = 20;
    const VERSION_MAJOR: u32 = 21;
    const VERSION_MINOR: u32 = 22;
    const BASE_PROFILE_DEFAULT_FLOAT_ROUNDING_MODES: u32 = 23;
    const FAST_F16_OPERATION: u32 = 24;
    const ROUND_TO_NEAREST: u32 = 2;
    let is_gpu = agent.target.is_some();
    let on_gpu = |number: u32| if is_gpu { number } else { 0 };
    match attribute {
        NAME => value.set_text(agent.target.map_or("CPU", |target| target.processor.name), NAME_BYTES),
        VENDOR_NAME => value.set_text(if is_gpu { "AMD" } else { "CPU" }, NAME_BYTES),
        // The feature of dispatching kernels, and the type of device of a GPU, are both 1.
        FEATURE | DEVICE => value.set(on_gpu(1)),
        MACHINE_MODEL => value.set(LARGE_MODEL),
        // The full profile is 1. A GPU has the base profile, in which it cannot reach all of the host's memory.
        PROFILE => value.set(u32::from(!is_gpu)),
        DEFAULT_FLOAT_ROUNDING_MODE | BASE_PROFILE_DEFAULT_FLOAT_ROUNDING_MODES => value.set(ROUND_TO_NEAREST),
        WAVEFRONT_SIZE => value.set(agent.target.map_or(0, |target| target.wave_size())),
        WORKGROUP_MAX_DIM => value.set([MAX_WORK_GROUP_SIZE; 3]),
        WORKGROUP_MAX_SIZE => value.set(u32::from(MAX_WORK_GROUP_SIZE)),
        GRID_MAX_DIM => value.set([u32::MAX; 3]),
        GRID_MAX_SIZE => value.set(u32::MAX),
        FBARRIER_MAX_SIZE => value.set(on_gpu(32)),
        QUEUES_MAX => value.set(on_gpu(128)),
        QUEUE_MIN_SIZE => value.set(on_gpu(QUEUE_SIZES.0)),
        QUEUE_MAX_SIZE => value.set(on_gpu(QUEUE_SIZES.1)),
        QUEUE_TYPE => value.set(0_u32),
        NODE => value.set(agent.node),
        CACHE_SIZE => value.set([16_u32 << 10, 4 << 20, 0, 0]),
        ISA => value.set(if is_gpu { agent.handle() } else { 0 }),
        // A GPU without images has the extension too, as in AMD's runtime, and limits of zero. HIP relies on that.
        EXTENSIONS => value.set(extension_mask(is_gpu)),
        VERSION_MAJOR => value.set(VERSION[0]),
        VERSION_MINOR => value.set(VERSION[1]),
        FAST_F16_OPERATION => value.set(is_gpu),
        _ => unknown_attribute("hsa_agent_get_info", attribute),
    }
}

fn image_attribute(agent: Agent, attribute: u32, value: &Attribute) -> Outcome {
    const IMAGE_1D_MAX_ELEMENTS: u32 = 0x3000;
    const IMAGE_1DA_MAX_ELEMENTS: u32 = 0x3001;
    const IMAGE_1DB_MAX_ELEMENTS: u32 = 0x3002;
    const IMAGE_2D_MAX_ELEMENTS: u32 = 0x3003;
    const IMAGE_2DADEPTH_MAX_ELEMENTS: u32 = 0x3006;
    const IMAGE_3D_MAX_ELEMENTS: u32 = 0x3007;
    const IMAGE_ARRAY_MAX_LAYERS: u32 = 0x3008;
    const MAX_IMAGE_RD_HANDLES: u32 = 0x3009;
    const MAX_IMAGE_RORW_HANDLES: u32 = 0x300a;
    const MAX_SAMPLER_HANDLERS: u32 = 0x300b;
    // The header gives these the type `size_t`, but AMD's runtime writes, and its callers expect, 32 bits.
    let numbers: &[u32] = match attribute {
        IMAGE_1D_MAX_ELEMENTS | IMAGE_1DA_MAX_ELEMENTS => &Geometry::Line.limits()[..1],
        IMAGE_1DB_MAX_ELEMENTS => &Geometry::Buffer.limits()[..1],
        IMAGE_2D_MAX_ELEMENTS..=IMAGE_2DADEPTH_MAX_ELEMENTS => &Geometry::Plane.limits()[..2],
        IMAGE_3D_MAX_ELEMENTS => &Geometry::Volume.limits(),
        IMAGE_ARRAY_MAX_LAYERS => &Geometry::PlaneArray.limits()[2..],
        MAX_IMAGE_RD_HANDLES => &[128],
        MAX_IMAGE_RORW_HANDLES => &[64],
        MAX_SAMPLER_HANDLERS => &[16],
        _ => return unknown_attribute("hsa_agent_get_info", attribute),
    };
    let numbers = numbers.iter().map(|&number| if agent.has_images() { number } else { 0 });
    value.set_bytes(&numbers.flat_map(u32::to_ne_bytes).collect::<Vec<_>>())
}

fn amd_attribute(runtime: &Runtime, agent: Agent, attribute: u32, value: &Attribute) -> Outcome {
    const CHIP_ID: u32 = 0xa000;
    const CACHELINE_SIZE: u32 = 0xa001;
    const COMPUTE_UNIT_COUNT: u32 = 0xa002;
    const MAX_CLOCK_FREQUENCY: u32 = 0xa003;
    const DRIVER_NODE_ID: u32 = 0xa004;
    const MAX_ADDRESS_WATCH_POINTS: u32 = 0xa005;
    const BDFID: u32 = 0xa006;
    const MEMORY_WIDTH: u32 = 0xa007;
    const MEMORY_MAX_FREQUENCY: u32 = 0xa008;
    const PRODUCT_NAME: u32 = 0xa009;
    const MAX_WAVES_PER_CU: u32 = 0xa00a;
    const NUM_SIMDS_PER_CU: u32 = 0xa00b;
    const NUM_SHADER_ENGINES: u32 = 0xa00c;
    const NUM_SHADER_ARRAYS_PER_SE: u32 = 0xa00d;
    const HDP_FLUSH: u32 = 0xa00e;
    const DOMAIN: u32 = 0xa00f;
    const COOPERATIVE_QUEUES: u32 = 0xa010;
    const UUID: u32 = 0xa011;
    const ASIC_REVISION: u32 = 0xa012;
    const SVM_DIRECT_HOST_ACCESS: u32 = 0xa013;
    const COOPERATIVE_COMPUTE_UNIT_COUNT: u32 = 0xa014;
    const MEMORY_AVAIL: u32 = 0xa015;
    const TIMESTAMP_FREQUENCY: u32 = 0xa016;
    const ASIC_FAMILY_ID: u32 = 0xa107;
    const UCODE_VERSION: u32 = 0xa108;
    const SDMA_UCODE_VERSION: u32 = 0xa109;
    const NUM_SDMA_ENG: u32 = 0xa10a;
    const NUM_SDMA_XGMI_ENG: u32 = 0xa10b;
    const IOMMU_SUPPORT: u32 = 0xa110;
    const NUM_XCC: u32 = 0xa111;
    const DRIVER_UID: u32 = 0xa112;
    const NEAREST_CPU: u32 = 0xa113;
    const MEMORY_PROPERTIES: u32 = 0xa114;
    const AQL_EXTENSIONS: u32 = 0xa115;
    const UUID_BYTES: usize = 21;
    let is_gpu = agent.target.is_some();
    match attribute {
        CHIP_ID
        | MAX_ADDRESS_WATCH_POINTS
        | DOMAIN
        | ASIC_REVISION
        | ASIC_FAMILY_ID
        | UCODE_VERSION
        | SDMA_UCODE_VERSION
        | NUM_SDMA_XGMI_ENG
        | IOMMU_SUPPORT => value.set(0_u32),
        NUM_SHADER_ENGINES | NUM_SHADER_ARRAYS_PER_SE | NUM_XCC => value.set(1_u32),
        CACHELINE_SIZE => value.set(64_u32),
        COMPUTE_UNIT_COUNT | COOPERATIVE_COMPUTE_UNIT_COUNT => value.set(COMPUTE_UNITS),
        MAX_CLOCK_FREQUENCY | MEMORY_MAX_FREQUENCY => value.set(CLOCK_MEGAHERTZ),
        TIMESTAMP_FREQUENCY => value.set(u64::from(CLOCK_MEGAHERTZ) * 1_000_000),
        DRIVER_NODE_ID | DRIVER_UID => value.set(agent.node),
        // Each GPU has a bus to itself.
        BDFID => value.set(agent.node << 8),
        MEMORY_WIDTH => value.set(256_u32),
        PRODUCT_NAME => value.set_text(if is_gpu { "Wavesmith emulator" } else { "CPU" }, NAME_BYTES),
        MAX_WAVES_PER_CU => value.set(agent.waves_per_compute_unit()),
        NUM_SIMDS_PER_CU => value.set(agent.simds_per_compute_unit()),
        // These are two pointers to registers, and no cache needs them.
        HDP_FLUSH => value.set([0_usize; 2]),
        COOPERATIVE_QUEUES => value.set(is_gpu),
        UUID if is_gpu => value.set_text(&format!("GPU-{:016x}", agent.node), UUID_BYTES),
        UUID => value.set_text("CPU-XX", UUID_BYTES),
        SVM_DIRECT_HOST_ACCESS => value.set(false),
        MEMORY_AVAIL => value.set(runtime.devices.memory.available_bytes(agent)),
        NUM_SDMA_ENG => value.set(2 * u32::from(is_gpu)),
        NEAREST_CPU => value.set(Agent::CPU.handle()),
        MEMORY_PROPERTIES | AQL_EXTENSIONS => value.set([0_u8; 8]),
        _ => unknown_attribute("hsa_agent_get_info", attribute),
    }
}

/// The emulator has no caches, so either type of coherency holds.
#[unsafe(no_mangle)]
extern "C" fn hsa_amd_coherency_set_type(agent: u64, _coherency: u32) -> Status {
    Runtime::call(|runtime| runtime.gpu(agent).map(drop))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_agent_iterate_isas(agent: u64, visitor: Visitor, data: usize) -> Status {
    Runtime::call(|runtime| visit(runtime.agent(agent)?.target.map(|_| agent), visitor, data))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_isa_get_info_alt(isa: u64, attribute: u32, value: Attribute) -> Status {
    const NAME_LENGTH: u32 = 0;
    const NAME: u32 = 1;
    const MACHINE_MODELS: u32 = 5;
    const PROFILES: u32 = 6;
    const DEFAULT_FLOAT_ROUNDING_MODES: u32 = 7;
    const BASE_PROFILE_DEFAULT_FLOAT_ROUNDING_MODES: u32 = 8;
    const FAST_F16_OPERATION: u32 = 9;
    const WORKGROUP_MAX_DIM: u32 = 12;
    const WORKGROUP_MAX_SIZE: u32 = 13;
    const GRID_MAX_DIM: u32 = 14;
    const GRID_MAX_SIZE: u32 = 16;
    const FBARRIER_MAX_SIZE: u32 = 17;
    Runtime::call(|runtime| {
        let (_, target) = runtime.gpu(isa).map_err(|_| Status::INVALID_ISA)?;
        let name = format!("amdgcn-amd-amdhsa--{target}\0");
        match attribute {
            NAME_LENGTH => value.set(name.len() as u32),
            NAME => value.set_bytes(name.as_bytes()),
            MACHINE_MODELS => value.set([false, true]),
            PROFILES => value.set([true, false]),
            DEFAULT_FLOAT_ROUNDING_MODES | BASE_PROFILE_DEFAULT_FLOAT_ROUNDING_MODES => value.set([false, false, true]),
            FAST_F16_OPERATION => value.set(true),
            WORKGROUP_MAX_DIM => value.set([MAX_WORK_GROUP_SIZE; 3]),
            WORKGROUP_MAX_SIZE => value.set(u32::from(MAX_WORK_GROUP_SIZE)),
            GRID_MAX_DIM => value.set([u32::MAX; 3]),
            GRID_MAX_SIZE => value.set(u64::from(u32::MAX)),
            FBARRIER_MAX_SIZE => value.set(32_u32),
            _ => unknown_attribute("hsa_isa_get_info_alt", attribute),
        }
    })
}
