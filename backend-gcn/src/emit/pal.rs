//! Adds each function's settings to the metadata that PAL's front end has put in the module.

use wavesmith_frontend::ir::{Declarations, Stage};
use wavesmith_frontend::{Diagnostic, Position, Result};
use wavesmith_isa::metadata::{Node, PalMetadata};
use wavesmith_isa::{Features, Generation, Target};

use super::settings::{PIXEL_INPUTS_ALLOCATED, PIXEL_INPUTS_ENABLED, Settings, resources_register};

/// The bits of `SPI_PS_INPUT_ENA`, as version 3 names them.
const PIXEL_INPUTS: &str = "persp_sample persp_center persp_centroid persp_pull_model linear_sample linear_center \
    linear_centroid line_stipple_tex pos_x_float pos_y_float pos_z_float pos_w_float front_face ancillary \
    sample_coverage pos_fixed_pt";
/// The stages, in the order of their keys in the old format.
const STAGE_NAMES: [&str; 7] = ["ls", "hs", "es", "gs", "vs", "ps", "cs"];
// The old format has keys that are no registers. These are those of the first stage.
const OLD_VGPR_COUNT: u32 = 0x1000_0021;
const OLD_SGPR_COUNT: u32 = 0x1000_0028;
const OLD_SCRATCH_SIZE: u32 = 0x1000_0044;

pub fn read(module: &Declarations) -> Result<PalMetadata> {
    let operands = |name| module.find_named_metadata(name).first().map(|&node| module.metadata_operands(node));
    if let Some(operands) = operands("amdgpu.pal.metadata.msgpack") {
        let bytes = operands.first().and_then(|&blob| module.metadata_bytes(blob)).unwrap_or_default();
        let malformed = || Diagnostic::new(Position::NONE, "!amdgpu.pal.metadata.msgpack is not PAL's metadata");
        return PalMetadata::from_message_pack(&bytes).ok_or_else(malformed);
    }
    let Some(operands) = operands("amdgpu.pal.metadata") else { return Ok(PalMetadata::default()) };
    let mut metadata = PalMetadata::of_pairs();
    for &[register, value] in operands.as_chunks().0 {
        if let (Some(register), Some(value)) = (module.metadata_int(register), module.metadata_int(value)) {
            metadata.set_bits(register as u32, value as u32);
        }
    }
    Ok(metadata)
}

fn stage_number(stage: Stage) -> usize {
    stage.min(Stage::Compute) as usize
}

fn set_stage_field(metadata: &mut PalMetadata, stage: Stage, field: &str, value: impl Into<Node>) {
    metadata.set(&[".hardware_stages", &format!(".{}", STAGE_NAMES[stage_number(stage)]), field], value);
}

/// Adds what shaders and callable functions share: two registers, or from version 3 on their fields.
fn add_modes(metadata: &mut PalMetadata, settings: &Settings, target: &Target) {
    let (stage, descriptor) = (settings.stage, &settings.descriptor);
    if metadata.version() < [3, 0] {
        metadata.set_bits(resources_register(stage), settings.resources_1());
        return metadata.set_bits(resources_register(stage) + 1, settings.resources_2());
    }
    if target.generation() < Generation::Gfx12 {
        set_stage_field(metadata, stage, ".ieee_mode", descriptor.float_mode.ieee);
    }
    set_stage_field(metadata, stage, ".wgp_mode", descriptor.workgroup_processor_mode);
    set_stage_field(metadata, stage, ".mem_ordered", descriptor.memory_ordered);
    set_stage_field(metadata, stage, ".forward_progress", descriptor.forward_progress);
    set_stage_field(metadata, stage, ".lds_size", settings.lds_bytes());
    if stage.is_compute() {
        set_stage_field(metadata, stage, ".trap_present", false);
        set_stage_field(metadata, stage, ".excp_en", 0);
    }
}

/// Adds a function that other code calls or jumps to.
pub fn add_function(metadata: &mut PalMetadata, name: &str, settings: &Settings, frame_bytes: u32, target: &Target) {
    add_modes(metadata, settings, target);
    let fields = [
        (".backend_stack_size", frame_bytes),
        (".stack_frame_size_in_bytes", frame_bytes),
        (".lds_size", settings.descriptor.group_segment_fixed_size),
        (".sgpr_count", settings.sgprs.max(1)),
        (".vgpr_count", settings.descriptor.next_free_vgpr.max(1)),
    ];
    for (field, value) in fields {
        metadata.set(&[".shader_functions", name, field], value);
    }
}

/// Adds a function that the hardware starts.
pub fn add_entry_point(metadata: &mut PalMetadata, name: &str, settings: &Settings, agprs: u32, target: &Target) {
    let (stage, descriptor) = (settings.stage, &settings.descriptor);
    add_modes(metadata, settings, target);
    set_stage_field(metadata, stage, ".entry_point_symbol", name);
    if metadata.version() < [3, 6] {
        set_stage_field(metadata, stage, ".entry_point", format!("_amdgpu_{}_main", STAGE_NAMES[stage_number(stage)]));
    }
    if target.has(Features::AGPRS) {
        set_stage_field(metadata, stage, ".agpr_count", agprs);
    }
    for (field, old_key, value) in [
        (".vgpr_count", OLD_VGPR_COUNT, descriptor.next_free_vgpr.max(1)),
        (".sgpr_count", OLD_SGPR_COUNT, settings.sgprs.max(1)),
        (".scratch_memory_size", OLD_SCRATCH_SIZE, descriptor.private_segment_fixed_size.next_multiple_of(16)),
    ] {
        set_stage_field(metadata, stage, field, value);
        if metadata.has_only_pairs() {
            metadata.set_bits(old_key + stage_number(stage) as u32, value);
        }
    }
    if metadata.version() < [3, 0] {
        add_registers(metadata, settings, target);
        return;
    }
    set_stage_field(metadata, stage, ".debug_mode", false);
    set_stage_field(metadata, stage, ".scratch_en", descriptor.private_segment_wavefront_offset);
    if stage == Stage::Pixel {
        let lds_bytes = settings.lds_bytes().next_multiple_of(settings.pixel_lds_granule());
        metadata.set(&[".graphics_registers", ".ps_extra_lds_size"], lds_bytes);
        for (register, bits) in
            [(".spi_ps_input_ena", settings.pixel.enabled), (".spi_ps_input_addr", settings.pixel.allocated)]
        {
            for (bit, input) in PIXEL_INPUTS.split_whitespace().enumerate() {
                metadata.set(&[".graphics_registers", register, &format!(".{input}_ena")], bits >> bit & 1 != 0);
            }
        }
    }
}

/// Adds the registers that versions before 3 have besides the stage's own two.
fn add_registers(metadata: &mut PalMetadata, settings: &Settings, target: &Target) {
    const STAGES_ENABLED: u32 = 0xa2d5;
    const PIXEL_INPUT_CONTROL: u32 = 0xa1b6;
    const DISPATCH_INITIATOR: u32 = 0x2e00;
    if settings.stage == Stage::Pixel {
        metadata.set_bits(PIXEL_INPUTS_ENABLED, settings.pixel.enabled);
        metadata.set_bits(PIXEL_INPUTS_ALLOCATED, settings.pixel.allocated);
    }
    let (register, wave_32_bit) = match settings.stage {
        Stage::Hull => (STAGES_ENABLED, 21),
        Stage::Geometry => (STAGES_ENABLED, 22),
        Stage::Vertex => (STAGES_ENABLED, 23),
        Stage::Pixel => (PIXEL_INPUT_CONTROL, 15),
        Stage::Compute if settings.convention.kernel_inputs().is_none() => (DISPATCH_INITIATOR, 15),
        _ => return,
    };
    if target.wave_size() == 32 {
        metadata.set_bits(register, 1 << wave_32_bit);
    }
}
