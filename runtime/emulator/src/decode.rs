//! Decodes an instruction, unless it is one that the assembler takes and the emulator does not model.

use wavesmith_isa::{Bundle, Family, Flags, Instruction, Opcode, Register, ResourceFlags, Target};

/// Decodes what `words` start with, and gives its length in dwords.
pub fn decode(words: &[u32], target: &Target) -> Result<(Bundle, usize), String> {
    let (bundle, dwords) = Bundle::decode(words, target).map_err(|error| error.to_string())?;
    match bundle.instructions().iter().find_map(|instruction| unmodelled_part(instruction, target)) {
        Some(what) => Err(format!("{what} is not supported by the emulator")),
        None => Ok((bundle, dwords)),
    }
}

/// Whether a matrix product is dense, square and unscaled, with factors of one width. Then it does not matter in which
/// order a lane holds their elements.
fn is_plain_product(instruction: &Instruction) -> bool {
    let [a, b, ..] = instruction.uses.map(|source| source.register().map(|tuple| tuple.dwords));
    a == b && !instruction.opcode.has(Flags::SCALED)
}

fn unmodelled_part(instruction: &Instruction, target: &Target) -> Option<&'static str> {
    let opcode = instruction.opcode;
    let names =
        |test: &dyn Fn(Register) -> bool| instruction.def_registers().chain(instruction.use_registers()).any(test);
    // On gfx6 and gfx7 the indices after that of `s101` are those of `flat_scratch`, and not those of `s102` and `s103`.
    let sgpr_end = target.generation().sgpr_end();
    let is_unknown_product =
        instruction.wmma_shape().is_some() && target.family() == Family::Gfx125 && !is_plain_product(instruction);
    if opcode.has(Flags::RAY | Flags::PROBE)
        || opcode.loads_samples()
        || opcode == Opcode::BufferStoreLdsDword
        || is_unknown_product
    {
        Some(opcode.info().mnemonic)
    } else if instruction.resource_flags().contains(ResourceFlags::R128) {
        Some("an access with r128")
    } else if !instruction.resource_flags().is_empty() && !opcode.has(Flags::LOAD) {
        Some("a status for anything but a load")
    } else if opcode.has(Flags::RELATIVE) && instruction.form.is_any_dpp() {
        Some("an indexed move with DPP")
    } else if names(&|register| {
        [Register::LDS_DIRECT.index, Register::POPS_EXITING_WAVE_ID.index].contains(&register.index)
    }) {
        Some("a register for graphics")
    } else if names(&|register| register.index < sgpr_end && register.end() > sgpr_end) {
        Some("a tuple that ends with s102 and s103")
    } else {
        None
    }
}
