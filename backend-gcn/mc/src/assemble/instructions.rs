//! Assembles the statements that are instructions.

use wavesmith_isa::parse::{Cursor, Parsed, parse_instruction};
use wavesmith_isa::{Flags, Target};

use super::{Assembler, FixupKind, Result};

impl Assembler {
    pub(super) fn instruction(&mut self, cursor: &mut Cursor) -> Result<()> {
        let start = *cursor;
        if !self.has_target {
            return start.error("no processor is named: give --mcpu, or start with .amdgcn_target");
        }
        let (target, Parsed { bundle, deferred }) = self.parse_in_any_mode(cursor)?;
        self.symbols.count_registers(&bundle);
        let is_branch = bundle.instructions()[0].opcode.has(Flags::LABEL);
        let mut bytes = Vec::new();
        bundle.encode(&target).or_else(|fault| start.error(fault.to_string()))?.append_to(&mut bytes);
        let width = if bundle.instructions()[0].wide_literal().is_some() { 8 } else { 4 };
        let fixup = deferred.as_ref().map(|_| if is_branch { 0..2 } else { bytes.len() - width..bytes.len() });
        self.list_instruction(&bundle, &target, start.text_until(cursor), &bytes, fixup.clone());
        if let Some(bundles) = &mut self.bundles {
            bundles.push(bundle);
        }
        let field = if is_branch { FixupKind::Branch(self.branch_count) } else { FixupKind::Literal(width) };
        self.defer(fixup.map_or(0, |field| field.start as u64), field, deferred);
        self.emit(&bytes, &start)?;
        if is_branch {
            if self.padded_branches.contains(&self.branch_count) {
                self.instruction(&mut Cursor::new("s_nop 0"))?;
            }
            self.branch_count += 1;
        }
        Ok(())
    }

    /// Parses an instruction, and returns it with the form of the target that it is written for. That may have the
    /// true 16-bit instructions of gfx12, or the other wave size.
    fn parse_in_any_mode(&mut self, cursor: &mut Cursor) -> Result<(Target, Parsed)> {
        let (start, target) = (*cursor, self.symbols.target);
        let mut error = match parse_instruction(cursor, &mut self.symbols) {
            Ok(parsed) => return Ok((target, parsed)),
            Err(error) => error,
        };
        let complete = target.with_all_encodings();
        let other_size =
            complete.in_mode(if target.wave_size() == 32 { 64 } else { 32 }, target.processor.is_wgp_mode());
        for other in
            [Some(complete).filter(|&complete| complete != target), other_size.filter(|_| self.takes_any_wave_size)]
                .into_iter()
                .flatten()
        {
            *cursor = start;
            self.symbols.target = other;
            let parsed = parse_instruction(cursor, &mut self.symbols);
            self.symbols.target = target;
            match parsed {
                Ok(parsed) => return Ok((other, parsed)),
                Err(later) if other == complete => error = later,
                Err(_) => {}
            }
        }
        Err(error)
    }
}
