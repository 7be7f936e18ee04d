//! The `name:value` fields of the text, in tables that both the printer and the parser read.
//!
//! Each table destructures its struct, so a new member does not compile until it has a name here.

use std::fmt::{self, Formatter};

use wavesmith_frontend::ir::Align;
use wavesmith_isa::{CacheScope, Dimension, Dpp, Form, Modifiers, OutputModifier, Sdwa, SdwaSelect, SdwaUnused};
use wavesmith_midend::MemoryClass;

use crate::mir::frame::Frame;
use crate::mir::function::{Budget, RangeCounts};
use crate::mir::inst::{Inst, MemoryFacts, Op, Purpose};

pub trait Field {
    /// The text after the colon. It is empty for a flag that is set.
    fn text(&self) -> String;

    /// Returns `None` if the text is no value of this field.
    fn set(&mut self, text: &str) -> Option<()>;
}

pub type Fields<'a> = Vec<(&'static str, &'a mut dyn Field)>;

impl Field for bool {
    fn text(&self) -> String {
        if *self { "" } else { "false" }.to_owned()
    }

    fn set(&mut self, text: &str) -> Option<()> {
        *self = text.is_empty() || text.parse().ok()?;
        Some(())
    }
}

impl Field for Align {
    fn text(&self) -> String {
        self.bytes().to_string()
    }

    fn set(&mut self, text: &str) -> Option<()> {
        *self = Align::of(text.parse().ok().filter(|bytes: &u64| bytes.is_power_of_two())?);
        Some(())
    }
}

macro_rules! number_fields {
    ($($number:ty),*) => {$(
        impl Field for $number {
            fn text(&self) -> String {
                self.to_string()
            }

            fn set(&mut self, text: &str) -> Option<()> {
                *self = text.parse().ok()?;
                Some(())
            }
        }
    )*};
}
number_fields!(u8, u16, u32, i32);

macro_rules! enum_fields {
    ($($name:ty),*) => {$(
        impl Field for $name {
            fn text(&self) -> String {
                format!("{self:?}")
            }

            fn set(&mut self, text: &str) -> Option<()> {
                *self = Self::ALL.into_iter().find(|variant| variant.text() == text)?;
                Some(())
            }
        }
    )*};
}
enum_fields!(Form, Purpose, CacheScope, OutputModifier, SdwaSelect, SdwaUnused, Dimension);

/// Writes, each after a space, the fields whose values differ from those in `defaults`.
pub fn write_changed(out: &mut Formatter, fields: Fields, defaults: Fields) -> fmt::Result {
    for ((name, field), (_, default)) in fields.into_iter().zip(defaults) {
        match field.text() {
            text if text == default.text() => {}
            text if text.is_empty() => write!(out, " {name}")?,
            text => write!(out, " {name}:{text}")?,
        }
    }
    Ok(())
}

/// An instruction whose fields all have their default values, which the text leaves out.
pub fn default_inst(op: Op) -> Inst {
    match op {
        Op::Real(opcode) => Inst::new(opcode, &[], &[]),
        pseudo => Inst::pseudo(pseudo, &[], &[]),
    }
}

pub fn of_inst(inst: &mut Inst) -> Fields<'_> {
    let Inst { op: _, defs: _, uses: _, location: _, value_tag: _, form, purpose, modifiers, notes: _, memory } = inst;
    let MemoryFacts { class, align } = memory;
    let MemoryClass { object, is_invariant, is_unclobbered, is_not_below_buffer, place, lds_groups } = class;
    let mut fields: Fields = vec![("purpose", purpose), ("form", form)];
    fields.extend(of_modifiers(modifiers));
    fields.push(("align", align));
    fields.push(("object", object));
    fields.push(("invariant", is_invariant));
    fields.push(("unclobbered", is_unclobbered));
    fields.push(("not_below_buffer", is_not_below_buffer));
    fields.push(("anchor", &mut place.anchor));
    fields.push(("window", &mut place.window));
    fields.push(("lds_groups", lds_groups));
    fields
}

#[rustfmt::skip]
fn of_modifiers(modifiers: &mut Modifiers) -> Fields<'_> {
    let Modifiers {
        offset, offset1, immediate, glc, slc, scc, dlc, scope, non_volatile, scale_offset, addr64, offen, idxen, gds,
        neg, neg_hi, abs, op_sel, op_sel_hi, clamp, omod, sdwa, dpp,
        buffer_format, dmask, unorm, da, dimension, a16, d16, cbsz, abid, blgp, factors: [a, b],
    } = modifiers;
    let Sdwa { destination, unused, sources: [first, second], sign_extend } = sdwa;
    let Dpp { control, row_mask, bank_mask, bound_control, fetch_inactive } = dpp;
    vec![
        ("offset", offset), ("offset1", offset1), ("immediate", immediate),
        ("glc", glc), ("slc", slc), ("scc", scc), ("dlc", dlc), ("scope", scope),
        ("nv", non_volatile), ("scale_offset", scale_offset),
        ("addr64", addr64), ("offen", offen), ("idxen", idxen), ("gds", gds),
        ("neg", neg), ("neg_hi", neg_hi), ("abs", abs), ("op_sel", op_sel), ("op_sel_hi", op_sel_hi),
        ("clamp", clamp), ("omod", omod),
        ("dst_sel", destination), ("dst_unused", unused), ("src0_sel", first), ("src1_sel", second),
        ("sext", sign_extend),
        ("dpp_ctrl", control), ("row_mask", row_mask), ("bank_mask", bank_mask), ("bound_ctrl", bound_control),
        ("fi", fetch_inactive),
        ("format", buffer_format), ("dmask", dmask), ("unorm", unorm), ("da", da), ("dim", dimension),
        ("a16", a16), ("d16", d16), ("cbsz", cbsz), ("abid", abid), ("blgp", blgp),
        ("matrix_a", &mut a.0), ("matrix_b", &mut b.0),
    ]
}

pub fn of_budget(Budget { sgprs, vgprs, agprs, waves, aimed_waves }: &mut Budget) -> Fields<'_> {
    vec![("sgprs", sgprs), ("vgprs", vgprs), ("agprs", agprs), ("waves", waves), ("aimed_waves", aimed_waves)]
}

/// The frame's lists of registers have lines of their own.
#[rustfmt::skip]
pub fn of_frame(frame: &mut Frame) -> Fields<'_> {
    let Frame {
        size, outgoing_size, outgoing_alignment, has_calls, has_dynamic_allocation, is_accessed, keeps_frame_pointer, is_naked,
        spilled_sgprs, spilled_vgprs, saved_sgprs: _, whole_wave_vgprs: _, overwritten_in_every_lane: _,
        saved_vector_registers: _, result_registers: _,
    } = frame;
    vec![
        ("size", size), ("outgoing_size", outgoing_size), ("outgoing_alignment", outgoing_alignment),
        ("has_calls", has_calls), ("has_dynamic_allocation", has_dynamic_allocation), ("is_accessed", is_accessed),
        ("spilled_sgprs", spilled_sgprs), ("spilled_vgprs", spilled_vgprs),
        ("keeps_frame_pointer", keeps_frame_pointer), ("is_naked", is_naked),
    ]
}

pub fn of_range_counts(counts: &mut RangeCounts) -> Fields<'_> {
    let RangeCounts { regalloc2_on_cfg, regalloc2_in_tiers, pinned, first_fit, by_eviction, split } = counts;
    vec![
        ("regalloc2_on_cfg", regalloc2_on_cfg),
        ("regalloc2_in_tiers", regalloc2_in_tiers),
        ("pinned", pinned),
        ("first_fit", first_fit),
        ("by_eviction", by_eviction),
        ("split", split),
    ]
}
