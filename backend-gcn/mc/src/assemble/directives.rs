//! The assembler's directives.

use gimli::leb128::write::Leb128;
use wavesmith_isa::elf::CONFIG_SECTION;
use wavesmith_isa::elf::RELOCATIONS;
use wavesmith_isa::parse::{Cursor, Expression, Scope, Specifier, Value};
use wavesmith_isa::{CodeObjectVersion, KernelDescriptor, Target};

use super::buffers::BUFFER_OVERHEAD;
use super::finish::check_fits;
use super::{Assembler, DescriptorBlock, Fixup, FixupKind, MAX_FRAGMENT_FILL, Result, metadata};
use crate::object::{
    Binding, FunctionFacts, MAX_ALIGNMENT, MAX_STORED_BYTES, MAX_ZEROED_BYTES, Section, SectionId, SectionKind,
    SymbolKind, Visibility,
};
use crate::{System, check_triple};

const MAX_ALIGNMENT_BITS: i64 = MAX_ALIGNMENT.ilog2() as i64;
/// Section indices have 16 bits, and each section may need a second one for its relocations.
const MAX_SECTIONS: usize = u16::MAX as usize / 4;
/// Directives that say nothing that a code object needs.
const IGNORED: [&str; 9] =
    [".extern", ".line", ".list", ".nolist", ".title", ".ident", ".addrsig", ".addrsig_sym", ".amdgpu_hsa_kernel"];

fn data_width(directive: &str) -> Option<usize> {
    match directive {
        ".byte" | ".dc.b" => Some(1),
        ".short" | ".hword" | ".2byte" | ".value" | ".dc" | ".dc.w" => Some(2),
        ".long" | ".int" | ".4byte" | ".dc.l" => Some(4),
        ".quad" | ".8byte" | ".dc.a" => Some(8),
        _ => None,
    }
}

/// The kind of a section that is declared without flags, by its name. `None` means that it is not loaded.
fn default_kind(name: &str) -> Option<SectionKind> {
    let kinds = [
        (".text", SectionKind::Code),
        (".rodata", SectionKind::ReadOnly),
        (".data", SectionKind::Writable),
        (".bss", SectionKind::Zeroed),
        (".init_array", SectionKind::Writable),
        (".fini_array", SectionKind::Writable),
    ];
    kinds
        .iter()
        .find(|row| name.strip_prefix(row.0).is_some_and(|rest| rest.is_empty() || rest.starts_with('.')))
        .map(|row| row.1)
}

/// Reads the flags after a section's name, if there are any: letters in quotes, or words such as `#alloc`.
fn read_section_flags(cursor: &mut Cursor) -> Result<Option<Vec<u8>>> {
    let line = cursor.rest().lines().next().unwrap_or_default();
    if !cursor.eat(",") {
        return Ok(None);
    }
    if cursor.rest().starts_with('"') {
        return cursor.string().map(Some);
    }
    let words = [("#alloc", b'a'), ("#write", b'w'), ("#execinstr", b'x')];
    Ok(Some(words.iter().filter(|row| line.contains(row.0)).map(|row| row.1).collect()))
}

/// Calls `item` for each element of a list that is separated by commas.
fn each_of<'a>(cursor: &mut Cursor<'a>, mut item: impl FnMut(&mut Cursor<'a>) -> Result<()>) -> Result<()> {
    if cursor.is_at_end_of_line() {
        return Ok(());
    }
    item(cursor)?;
    while cursor.eat(",") {
        item(cursor)?;
    }
    Ok(())
}

impl Assembler {
    /// Reads the rest of the statement at `start`, after the directive's name.
    pub(super) fn directive(&mut self, name: &str, cursor: &mut Cursor, &start: &Cursor) -> Result<()> {
        match name {
            _ if IGNORED.contains(&name) => cursor.skip_line(),
            _ if name.starts_with(".cfi_") => self.call_frame_directive(name, cursor),
            ".text" | ".data" | ".bss" | ".rodata" => self.switch_to(name, default_kind(name)),
            ".section" => self.section_directive(cursor)?,
            ".pushsection" => {
                self.pushed_sections.push([self.current_section(), self.previous_section]);
                self.section_directive(cursor)?;
            }
            ".popsection" => {
                let Some([current, previous]) = self.pushed_sections.pop() else {
                    return start.error("this .popsection has no .pushsection");
                };
                self.enter_section(current);
                self.previous_section = previous;
            }
            ".previous" => self.enter_section(self.previous_section),
            ".set" | ".equ" | ".equiv" => {
                let symbol = cursor.name()?;
                if name == ".equiv" && self.symbols.is_defined(&symbol) {
                    return start.error(format!("'{symbol}' is already defined"));
                }
                cursor.expect(",")?;
                self.assign(&symbol, cursor)?;
            }
            ".err" | ".abort" => return start.error(format!("{name} {}", cursor.take_statement()).trim_end()),
            ".error" | ".warning" | ".print" => {
                let message = if cursor.is_at_end_of_line() { name.into() } else { cursor.string()? };
                let message = String::from_utf8_lossy(&message).into_owned();
                match name {
                    ".error" => return start.error(message),
                    ".warning" => self.warn(message, &start),
                    _ => self.assembled.printed.extend([&message, "\n"]),
                }
            }
            ".globl" | ".global" | ".weak" | ".local" | ".hidden" | ".internal" | ".protected" | ".type" | ".size" => {
                each_of(cursor, |cursor| self.describe_symbol(name, cursor))?;
            }
            ".file" => self.file_directive(cursor)?,
            ".loc" => self.location_directive(cursor)?,
            ".comm" | ".common" => self.comm_directive(Binding::Weak, cursor)?,
            ".lcomm" => self.comm_directive(Binding::Local, cursor)?,
            ".amdgcn_target" => self.target_directive(cursor)?,
            ".amdhsa_code_object_version" => {
                let number = u32::try_from(Expression::constant(cursor, &mut self.symbols)?).ok();
                let Some(version) = number.and_then(CodeObjectVersion::from_number) else {
                    return start.error("this code object version is not supported");
                };
                self.version = version;
            }
            ".amdhsa_kernel" => self.kernel_descriptor(cursor, &start)?,
            ".amd_amdgpu_isa" => {
                self.target_directive(cursor)?;
                self.driver.get_or_insert(System::Unnamed);
            }
            ".amdgpu_pal_metadata" => self.pal = Some(metadata::read_pal_block(cursor)?),
            ".amd_amdgpu_pal_metadata" => self.pal = Some(metadata::read_pal_pairs(cursor, &mut self.symbols)?),
            ".amdgpu_metadata" => self.metadata = Some(metadata::read_block(cursor)?),
            _ if !self.is_loaded => cursor.skip_line(),
            _ => self.data_directive(name, cursor, &start)?,
        }
        Ok(())
    }

    /// Sets a symbol to the expression that comes next. Setting `.` pads the section.
    pub(super) fn assign(&mut self, name: &str, cursor: &mut Cursor) -> Result<()> {
        let start = *cursor;
        if name == "." {
            self.data_directive(".org", cursor, &start)?;
        } else {
            self.symbols.assign(name, cursor)?;
        }
        if self.listing.is_some() {
            let symbol = self.symbols.symbol(name);
            let Value { symbol, number } = self.symbols.value(symbol);
            let value = if symbol.is_none() { number.to_string() } else { start.text_until(cursor).to_owned() };
            let quote = if Cursor::new(name).peek_word() == name { "" } else { "\"" };
            self.list(format_args!("\t.set {quote}{name}{quote}, {value}"));
        }
        Ok(())
    }

    /// Reads an offset in the current section: a number, or an address there.
    fn offset_in_section(&mut self, cursor: &mut Cursor) -> Result<u64> {
        let expression = Expression::parse(cursor, &mut self.symbols)?;
        let Value { symbol, number } = expression.evaluate(&self.symbols)?;
        let section = self.symbols.section.as_u32();
        let base = match symbol {
            None => Some(0),
            Some((label, Specifier::None)) => {
                self.symbols.place(label).filter(|place| place.0 == section).map(|place| place.1)
            }
            Some(_) => None,
        };
        let offset = base.and_then(|base| base.checked_add_signed(number));
        offset.map_or_else(|| expression.error("expected a place in this section that is known here"), Ok)
    }

    /// Reads `.reloc OFFSET, TYPE, VALUE`.
    fn reloc_directive(&mut self, cursor: &mut Cursor) -> Result<()> {
        let offset = self.offset_in_section(cursor)?;
        cursor.expect(",")?;
        let name = cursor.peek_word().strip_prefix("R_AMDGPU_");
        let Some(&(kind, _, size)) = RELOCATIONS.iter().find(|row| Some(row.1) == name) else {
            return cursor.error("unknown kind of relocation");
        };
        cursor.word();
        cursor.expect(",")?;
        let value = Expression::parse(cursor, &mut self.symbols)?;
        self.fixups.push(Fixup {
            section: self.symbols.section,
            offset,
            field: FixupKind::Explicit(kind, size),
            value,
        });
        Ok(())
    }

    /// Reads `.incbin "FILE"[, SKIP[, COUNT]]`.
    fn incbin_directive(&mut self, cursor: &mut Cursor, start: &Cursor) -> Result<()> {
        let (_, bytes) = self.read_named_file(cursor)?;
        self.buffers.spend(bytes.len() + BUFFER_OVERHEAD, start)?;
        let [skip, count] = if cursor.eat(",") { self.numbers(cursor, [0, i64::MAX])? } else { [0, i64::MAX] };
        let (Some(rest), Ok(count)) = (bytes.get(skip as usize..), usize::try_from(count)) else {
            return start.error("the file has no such part");
        };
        let part = &rest[..count.min(rest.len())];
        self.list(std::fmt::from_fn(|out| {
            out.write_str("\t.ascii\t\"")?;
            for &byte in part {
                let is_plain = matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\');
                if is_plain { write!(out, "{}", char::from(byte)) } else { write!(out, "\\{byte:03o}") }?;
            }
            out.write_str("\"")
        }));
        self.emit(part, start)
    }

    fn data_directive(&mut self, name: &str, cursor: &mut Cursor, start: &Cursor) -> Result<()> {
        if let Some(width) = data_width(name) {
            return each_of(cursor, |cursor| {
                self.symbols.offset = self.section().size;
                let written = *cursor;
                let value = Expression::parse(cursor, &mut self.symbols)?;
                let Ok(number) = value.number(&self.symbols) else {
                    self.list(format_args!("\t{name}\t{}", written.text_until(cursor)));
                    self.defer(0, FixupKind::Data(width), Some(value));
                    return self.emit(&[0; 8][..width], start);
                };
                check_fits(number, width, &value)?;
                self.list(format_args!("\t{name}\t{number}"));
                self.fill(1, &number.to_le_bytes()[..width], start)
            });
        }
        match name {
            ".incbin" => self.incbin_directive(cursor, start),
            ".reloc" => self.reloc_directive(cursor),
            ".org" => {
                let Some(count) = self.offset_in_section(cursor)?.checked_sub(self.section().size) else {
                    return start.error("this place has been passed already");
                };
                let [byte] = if cursor.eat(",") { self.numbers(cursor, [0])? } else { [0] };
                self.fill(count as i64, &[byte as u8], start)
            }
            ".ascii" | ".asciz" | ".string" => each_of(cursor, |cursor| {
                let mut bytes = cursor.string()?;
                while name == ".ascii" && cursor.rest().starts_with('"') {
                    bytes.extend(cursor.string()?);
                }
                if name != ".ascii" {
                    bytes.push(0);
                }
                self.emit(&bytes, start)
            }),
            ".float" | ".single" | ".double" => each_of(cursor, |cursor| {
                let value = named_float(cursor)
                    .or_else(|| cursor.float())
                    .map_or_else(|| Expression::constant(cursor, &mut self.symbols).map(|n| n as f64), Ok)?;
                if name == ".double" {
                    self.emit(&value.to_le_bytes(), start)
                } else {
                    self.emit(&narrowed(value).to_le_bytes(), start)
                }
            }),
            ".uleb128" | ".sleb128" => each_of(cursor, |cursor| {
                let number = Expression::constant(cursor, &mut self.symbols)?;
                let encoded = if name == ".uleb128" { Leb128::unsigned(number as u64) } else { Leb128::signed(number) };
                self.emit(encoded.bytes(), start)
            }),
            ".zero" | ".space" | ".skip" => {
                let [count, byte] = self.numbers(cursor, [0, 0])?;
                self.fill(count, &[byte as u8], start)
            }
            ".fill" => match self.numbers(cursor, [0, 1, 0])? {
                // Only four bytes of the value count, as in the GNU assembler.
                [count, width @ 0..=8, value] => {
                    self.fill(count, &u64::from(value as u32).to_le_bytes()[..width as usize], start)
                }
                _ => start.error("each item of .fill has at most 8 bytes"),
            },
            ".p2align" | ".p2alignw" | ".p2alignl" | ".balign" | ".balignw" | ".balignl" | ".align" => {
                let [amount, filler, most] = self.numbers(cursor, [0, 0, i64::MAX])?;
                let in_bytes = (amount >= 0 && amount.count_ones() <= 1).then(|| amount.max(1).ilog2().into());
                let width = [("l", 4), ("w", 2)].iter().find(|row| name.ends_with(row.0)).map_or(1, |row| row.1);
                let bits = if name.starts_with(".p2") { amount } else { in_bytes.unwrap_or(-1) };
                self.align(bits, &filler.to_le_bytes()[..width], most as u64, start)
            }
            _ => start.error(format!("the directive '{name}' is not supported")),
        }
    }

    /// Reads up to `COUNT` numbers, separated by commas. `numbers` gives the defaults.
    fn numbers<const COUNT: usize>(&mut self, cursor: &mut Cursor, mut numbers: [i64; COUNT]) -> Result<[i64; COUNT]> {
        for (index, number) in numbers.iter_mut().enumerate() {
            if (index == 0 || cursor.eat(",")) && !cursor.rest().starts_with(',') {
                *number = Expression::constant(cursor, &mut self.symbols)?;
            }
        }
        Ok(numbers)
    }

    /// Appends `count` copies of `pattern`, within the limit on generated bytes.
    fn fill(&mut self, count: i64, pattern: &[u8], at: &Cursor) -> Result<()> {
        let bytes = u64::try_from(count).unwrap_or(u64::MAX).saturating_mul(pattern.len() as u64);
        let takes_no_room = self.section().kind == SectionKind::Zeroed && bytes < MAX_ZEROED_BYTES;
        self.filled_bytes = self.filled_bytes.saturating_add(if takes_no_room { 0 } else { bytes });
        let limit = if self.bundles.is_some() { MAX_FRAGMENT_FILL } else { MAX_STORED_BYTES };
        if self.filled_bytes > limit {
            return at.error(format!(
                "a negative size, or more than {limit} bytes of filling and padding, is not supported"
            ));
        }
        if pattern.iter().any(|&byte| byte != 0) {
            // Emitting no bytes is how a section such as `.bss`, which can hold only zeros, gets refused.
            self.emit(&[], at)?;
            self.section().append_copies(pattern, count as usize);
            return Ok(());
        }
        self.section().append_zeros(bytes);
        Ok(())
    }

    /// Pads with `filler` to a multiple of `1 << bits`. It adds nothing if that takes more than `most` bytes.
    /// Callers pass -1 for a bad alignment, so that it is refused here.
    fn align(&mut self, bits: i64, filler: &[u8], most: u64, at: &Cursor) -> Result<()> {
        if !(0..=MAX_ALIGNMENT_BITS).contains(&bits) {
            return at.error(format!("an alignment is a power of two, up to 2^{MAX_ALIGNMENT_BITS}"));
        }
        let padding = self.section().size.next_multiple_of(1 << bits) - self.section().size;
        // The file may need padding of this size before the section, too.
        self.filled_bytes += (1u64 << bits).saturating_sub(self.section().alignment);
        if padding > most {
            self.section().alignment = self.section().alignment.max(1 << bits);
            return Ok(());
        }
        if filler.iter().any(|&byte| byte != 0) || self.section().kind != SectionKind::Code {
            self.fill((padding / filler.len() as u64) as i64, filler, at)?;
        } else {
            self.filled_bytes += padding;
            // This only checks the limit. `Section::align` pads code with `s_nop`.
            self.fill(0, &[0], at)?;
        }
        self.section().align(1 << bits);
        Ok(())
    }

    /// Makes a section current, creating it if need be. A new section with no `kind` is dropped.
    fn switch_to(&mut self, name: &str, kind: Option<SectionKind>) {
        let section = self.sections_by_name.get(name).copied().or_else(|| {
            let section = self.sections.push(Section::new(name, kind?));
            self.sections_by_name.insert(name.to_owned(), section);
            Some(section)
        });
        self.enter_section(section);
    }

    fn current_section(&self) -> Option<SectionId> {
        self.is_loaded.then_some(self.symbols.section)
    }

    fn enter_section(&mut self, section: Option<SectionId>) {
        self.previous_section = self.current_section();
        self.is_loaded = section.is_some();
        self.symbols.section = section.unwrap_or(self.symbols.section);
    }

    fn section_directive(&mut self, cursor: &mut Cursor) -> Result<()> {
        let mut name = cursor.name()?.into_owned();
        while cursor.eat("-") {
            name = format!("{name}-{}", cursor.word());
        }
        let flags = read_section_flags(cursor)?;
        let is_zeroed = if cursor.eat(",") {
            cursor.eat("@nobits") || cursor.eat("%nobits")
        } else {
            default_kind(&name) == Some(SectionKind::Zeroed)
        };
        cursor.skip_line();
        let kind = match flags {
            _ if name.starts_with(".debug_") => Some(SectionKind::Debug),
            None => default_kind(&name),
            Some(_) if self.keeps_facts && [FunctionFacts::SECTION, CONFIG_SECTION].contains(&&*name) => {
                Some(SectionKind::Debug)
            }
            Some(flags) if !flags.contains(&b'a') => None,
            Some(flags) if flags.contains(&b'x') => Some(SectionKind::Code),
            Some(flags) if !flags.contains(&b'w') => Some(SectionKind::ReadOnly),
            Some(_) if is_zeroed => Some(SectionKind::Zeroed),
            Some(_) => Some(SectionKind::Writable),
        };
        if self.sections.len() >= MAX_SECTIONS {
            return cursor.error("this many sections are not supported");
        }
        self.switch_to(&name, kind);
        Ok(())
    }

    /// Applies a directive that sets one symbol's binding, visibility, type or size.
    fn describe_symbol(&mut self, directive: &str, cursor: &mut Cursor) -> Result<()> {
        let name = cursor.name()?;
        match directive {
            ".weak" => self.symbols.named(&name).binding = Some(Binding::Weak),
            ".local" => self.symbols.named(&name).binding = Some(Binding::Local),
            ".hidden" | ".internal" => self.symbols.named(&name).visibility = Visibility::Hidden,
            ".protected" => self.symbols.named(&name).visibility = Visibility::Protected,
            ".type" => {
                cursor.eat(",");
                let _ = cursor.eat("@") || cursor.eat("%");
                let kinds = [
                    (["function", "STT_FUNC"], SymbolKind::Function),
                    (["object", "STT_OBJECT"], SymbolKind::Data),
                    (["notype", "STT_NOTYPE"], SymbolKind::Untyped),
                ];
                let (start, written) = (*cursor, cursor.name()?);
                let Some(&(_, kind)) = kinds.iter().find(|row| row.0.contains(&&*written)) else {
                    return start.error("expected @function or @object");
                };
                self.symbols.named(&name).kind = kind;
            }
            ".size" => {
                cursor.expect(",")?;
                self.symbols.named(&name).size = Some(Expression::parse(cursor, &mut self.symbols)?);
            }
            _ => self.symbols.named(&name).binding = Some(Binding::Global),
        }
        Ok(())
    }

    /// Reads `.comm NAME, SIZE[, ALIGNMENT]`. The symbol is defined in `.bss` at once, and gets `binding` unless it
    /// has one.
    fn comm_directive(&mut self, binding: Binding, cursor: &mut Cursor) -> Result<()> {
        let (start, name) = (*cursor, cursor.name()?);
        cursor.expect(",")?;
        let size = Expression::parse(cursor, &mut self.symbols)?;
        let alignment = if cursor.eat(",") { Expression::constant(cursor, &mut self.symbols)? } else { 1 };
        let previous = (self.symbols.section, self.symbols.offset, self.is_loaded, self.previous_section);
        self.switch_to(".bss", Some(SectionKind::Zeroed));
        self.align(alignment.checked_ilog2().map_or(-1, i64::from), &[0], u64::MAX, &start)?;
        self.symbols.offset = self.section().size;
        self.symbols.define_label(&name).or_else(|message| start.error(message))?;
        self.fill(size.number(&self.symbols)?, &[0], &start)?;
        let entry = self.symbols.named(&name);
        entry.kind = SymbolKind::Data;
        entry.size = Some(size);
        entry.binding = entry.binding.or(Some(binding));
        (self.symbols.section, self.symbols.offset, self.is_loaded, self.previous_section) = previous;
        Ok(())
    }

    fn target_directive(&mut self, cursor: &mut Cursor) -> Result<()> {
        let (start, text) = (*cursor, cursor.name()?);
        let fields: Vec<&str> = text.splitn(5, '-').collect();
        let [triple @ .., id] = &fields[..] else { return start.error("expected a triple and a processor") };
        let triple = triple.join("-");
        check_triple(&triple).map(drop).or_else(|message| start.error(message))?;
        self.driver = self.driver.or(Some(System::of_triple(&triple)).filter(|system| system.has_own_objects()));
        let target: Target = id.parse().or_else(|fault: wavesmith_isa::TargetError| start.error(fault.to_string()))?;
        let asked = self.symbols.target;
        // A target id says nothing of the wave size or of other features.
        let with_settings = |id: Target| Target { xnack: id.xnack, sramecc: id.sramecc, ..asked };
        let has_settings = asked != with_settings(Target::new(asked.processor));
        let differs = asked.processor.name != target.processor.name || has_settings && asked != with_settings(target);
        if self.has_target && self.names_processor && differs {
            return start.error(format!("this is code for {target}, not for {asked}"));
        }
        self.symbols.set_target(if self.has_target && !differs { with_settings(target) } else { target });
        self.has_target = true;
        self.names_processor = true;
        Ok(())
    }

    /// Reads an `.amdhsa_kernel` block, and reserves the descriptor's bytes, which `finish` fills in.
    fn kernel_descriptor(&mut self, cursor: &mut Cursor, start: &Cursor) -> Result<()> {
        let name = cursor.name()?;
        let symbol = self.symbols.define_label(&format!("{name}.kd")).or_else(|message| start.error(message))?;
        let mut directives = Vec::new();
        loop {
            cursor.end_statement()?;
            cursor.next_statement();
            match cursor.peek_word().strip_prefix(".amdhsa_") {
                Some(directive) => {
                    cursor.word();
                    directives.push((directive.to_owned(), Expression::parse(cursor, &mut self.symbols)?));
                }
                None => break cursor.expect(".end_amdhsa_kernel")?,
            }
        }
        if !self.is_loaded {
            return start.error("a kernel descriptor belongs in .rodata");
        }
        self.descriptors.push(DescriptorBlock {
            kernel: self.symbols.symbol(&name),
            symbol,
            directives,
            text_offset: start.offset(),
        });
        self.emit(&[0; KernelDescriptor::SIZE], start)
    }
}

/// Reads `inf`, `infinity` or `nan`, with any sign. As in LLVM, a NaN has all the bits of its fraction set.
fn named_float(cursor: &mut Cursor) -> Option<f64> {
    let mut after = *cursor;
    let sign = if after.eat("-") { -1.0 } else { 1.0 };
    let magnitude = match after.word().to_ascii_lowercase().as_str() {
        "inf" | "infinity" => f64::INFINITY,
        "nan" => f64::from_bits(u64::MAX),
        _ => return None,
    };
    *cursor = after;
    Some(magnitude.copysign(sign))
}

/// Rounds to a `float`. A cast need not keep the bits of a NaN.
fn narrowed(value: f64) -> f32 {
    if value.is_nan() { f32::from_bits(u32::MAX >> u32::from(value.is_sign_positive())) } else { value as f32 }
}
