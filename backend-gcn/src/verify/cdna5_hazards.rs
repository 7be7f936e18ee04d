//! The hazards of CDNA 5: sources that a replay reads again, and instructions that run beside the VALU.

use wavesmith_isa::{Element, Flags, Format, Hazards, Opcode, Register};

use super::paths::{Issued, Paths, Place, Step, any_overlap};
use crate::mir::{Purpose, Reg};

/// `xcnt` holds this many translations, so the oldest is done when one more starts.
const MAX_TRANSLATIONS: u16 = 63;

/// Follows every path from one instruction.
pub fn check_from(paths: &Paths, place: Place, first: Issued) -> Result<(), String> {
    let target = &paths.function.target;
    if target.has_hazard(Hazards::REPLAY_READS_SOURCES) && target.may_replay() && has_address(first) {
        paths.walk(place, 0, |next, later| step_translation(first, next, later))?;
    }
    if target.has_hazard(Hazards::TRANS_COEXECUTION) && first.opcode.has(Flags::TRANSCENDENTAL) {
        paths.walk(place, (), |next, ()| step_transcendental(first, next))?;
    }
    if target.has_hazard(Hazards::WMMA_COEXECUTION)
        && let Some(distance) = distance_after_product(first)
    {
        paths.walk(place, 0, |next, between| step_product(first, next, between, distance))?;
    }
    Ok(())
}

fn has_address(issued: Issued) -> bool {
    (issued.format() == Format::Smem || issued.format().is_vector_memory()) && !issued.opcode.info().uses.is_empty()
}

/// The state counts the `later` vector accesses.
fn step_translation(first: Issued, next: Issued, later: u16) -> Step<u16> {
    let is_scalar = first.format() == Format::Smem;
    let left_pending = match next.opcode {
        Opcode::SWaitXcnt => Some(next.immediate()),
        Opcode::SWaitKmcnt if is_scalar => Some(next.immediate()),
        Opcode::SWaitLoadcnt if !is_scalar => Some(next.immediate()),
        Opcode::SWaitLoadcntDscnt if !is_scalar => Some(next.immediate() >> 8),
        _ => None,
    };
    let is_other_kind = has_address(next) && (next.format() == Format::Smem) != is_scalar;
    if left_pending.is_some_and(|count| count <= later)
        || is_other_kind
        || next.opcode.has(Flags::BRANCH)
        || later >= MAX_TRANSLATIONS
    {
        return Step::Resolved;
    }
    if has_address(next) && !is_scalar {
        return Step::Pending(later + 1);
    }
    let changes_lanes = !is_scalar && (next.inst.writes_exec() || next.writes(Reg::fixed(Register::EXEC)));
    if changes_lanes || first.inst.use_registers().any(|source| next.writes(source)) {
        Step::Fault("changes a source before the translation of")
    } else {
        Step::Pending(later)
    }
}

/// Whether the instruction is a VALU one that no other has yet to issue with.
fn ends_issue(issued: Issued) -> bool {
    issued.is_valu() && issued.inst.purpose != Purpose::Paired
}

fn step_transcendental(first: Issued, next: Issued) -> Step<()> {
    let is_ordinary = next.is_valu() && !next.opcode.has(Flags::TRANSCENDENTAL | Flags::WAVE_MATRIX);
    let overwrites_source =
        || first.inst.uses[0].reg().is_some_and(|source| first.inst.uses[0].is_vgpr() && next.writes(source));
    if is_ordinary && (any_overlap(first.inst.def_registers(), next.sources()) || overwrites_source()) {
        Step::Fault("shares a register with the running")
    } else if ends_issue(next) {
        Step::Resolved
    } else {
        Step::Pending(())
    }
}

/// How many VALU instructions must lie between a product and an ordinary one that shares its registers.
fn distance_after_product(issued: Issued) -> Option<u8> {
    let shape = issued.inst.physical_modifiers(issued.opcode).wmma_shape()?;
    let has_chosen_bytes = issued.opcode.chooses_wmma_formats() && (shape.a.bits() == 8 || shape.b.bits() == 8);
    match (shape.a, issued.opcode.has(Flags::READS_DESTINATION)) {
        (Element::F32, _) => None,
        (Element::Iu8, true) => Some(4),
        (_, true) => Some(2),
        (Element::Iu8, false) => Some(8),
        (_, false) => Some(if has_chosen_bytes { 8 } else { 4 }),
    }
}

/// The sources of a product but C.
fn factors(product: Issued) -> impl Iterator<Item = Reg> {
    let count = if product.opcode.has(Flags::READS_DESTINATION) { 3 } else { 2 };
    product.inst.uses[..count].iter().filter_map(|source| source.reg())
}

/// The state counts the VALU instructions `between`.
fn step_product(first: Issued, next: Issued, between: u8, distance: u8) -> Step<u8> {
    let result = || first.inst.def_registers();
    let clashes = if next.opcode.has(Flags::WAVE_MATRIX) {
        distance_after_product(next).is_some() && any_overlap(result(), factors(next))
    } else {
        let is_exposed = between < distance && next.is_valu() && !next.opcode.has(Flags::TRANSCENDENTAL);
        is_exposed
            && (any_overlap(result(), next.sources()) || factors(first).chain(result()).any(|reg| next.writes(reg)))
    };
    match between + u8::from(ends_issue(next)) {
        _ if clashes => Step::Fault("shares a register with the running"),
        between if between > distance => Step::Resolved,
        between => Step::Pending(between),
    }
}
