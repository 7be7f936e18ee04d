//! Finds the target that a module names, and describes a target to the passes that lower IR.

use std::str::FromStr;

use wavesmith_frontend::ir::Declarations;
use wavesmith_frontend::{Diagnostic, Result};
use wavesmith_isa::{Features, Opcode, Processor, Target};
use wavesmith_mc::check_triple;
use wavesmith_midend::FloatAtomics;

use crate::features::{in_mode_of_module, with_settings_of_functions};

/// The target that the module's triple and its functions' attributes name, or `None` if they name no processor. It is
/// an error if they disagree.
pub fn target_of_module(module: &Declarations) -> Result<Option<Target>> {
    let in_triple = module.triple.as_deref().and_then(|triple| check_triple(triple).ok().flatten());
    let mut found: Option<Target> = None;
    for id in module.defined_functions() {
        let Some(name) = module.function_attribute(id, "target-cpu").filter(|name| !name.is_empty()) else { continue };
        let located = |message| Diagnostic::new(module[id].position, message);
        let target = Target::from_str(name).map_err(|error| located(error.to_string()))?;
        let expected = found.map(|found| found.processor).or(in_triple).unwrap_or(target.processor);
        if expected != target.processor {
            let (function, own) = (module.name(id), target.processor.name);
            return Err(located(format!("'{function}' was made for {own}, but its module for {}", expected.name)));
        }
        found.get_or_insert(target);
    }
    let Some(target) = found.or(in_triple.map(Target::new)) else { return Ok(None) };
    Ok(Some(in_mode_of_module(with_settings_of_functions(target, module)?, module)))
}

/// The facts about a target that the passes on IR need, since they know nothing of the ISA.
pub fn lowering_target(target: &Target) -> wavesmith_midend::Target {
    wavesmith_midend::Target {
        is_named: target.processor != Processor::generic(),
        wave_size: target.wave_size(),
        isa_version: target.processor.version,
        fast_fma_f32: target.has(Features::FAST_FMA_F32),
        lds_bytes: target.processor.lds_bytes,
        kernel_argument_offset: 0,
        float_atomics: FloatAtomics::such_that(|atomic| crate::select::has_float_atomic(target, atomic)),
        atomics_flush_denormals: !target.has(Features::ATOMIC_FLOAT_DENORMALS),
        fine_grained_atomics: target.has(Features::FINE_GRAINED_ATOMICS),
        system_atomics: target.has(Features::SYSTEM_ATOMICS),
        half_arithmetic: target.has(Features::INSTRUCTIONS_16_BIT),
        packed_16_bit: Opcode::VPkAddF16.exists_on(target),
        saturation: Opcode::VAddI32.exists_on(target),
        row_shifts: target.has(Features::DPP),
        packed_f32: Opcode::VPkAddF32.exists_on(target),
        unaligned_global_access: target.has(Features::UNALIGNED_GLOBAL_ACCESS),
        bfloat_conversion: Opcode::VCvtPkBf16F32.exists_on(target),
        double_rounding: Opcode::VFloorF64.exists_on(target),
        frexp_handles_infinity: !target.has(Features::FREXP_INFINITY_BUG),
        div_scale_f64_sets_flag: !target.has(Features::DIV_SCALE_FLAG_BUG),
        reduced_trigonometric_range: target.has(Features::TRIG_REDUCED_RANGE),
        aperture_registers: target.has(Features::APERTURE_REGISTERS),
        lanes_have_scratch_addresses: target.has(Features::GLOBAL_SCRATCH),
        optimise: true,
        calls_constructors: true,
    }
}
