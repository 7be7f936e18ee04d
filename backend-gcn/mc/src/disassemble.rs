//! The code of an ELF file as text, laid out as `llvm-objdump -d` does.

use std::collections::BTreeMap;
use std::fmt::Write;

use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::{LittleEndian, elf};
use wavesmith_isa::{Bundle, Flags, KernelDescriptor, Target};

use crate::assemble::instruction_line;

/// Where the comment with an instruction's address starts, after the tab.
const COMMENT_COLUMN: usize = 59;

/// The target in the header of an ELF file for an AMD GPU.
pub fn target_of_file(bytes: &[u8]) -> Option<Target> {
    let header = elf::FileHeader64::<LittleEndian>::parse(bytes).ok()?;
    Target::from_elf_flags(header.e_flags(LittleEndian).0)
        .ok()
        .filter(|_| header.e_machine(LittleEndian) == elf::EM_AMDGPU)
}

/// Disassembles the code sections of an ELF file. The wave size is that of its kernels, unless `features`, a list as
/// `-mattr` takes it, says otherwise.
pub fn disassemble(file_name: &str, bytes: &[u8], features: &str) -> Result<String, String> {
    let damaged = |fault: object::Error| format!("not a readable ELF file: {fault}");
    let header = elf::FileHeader64::<LittleEndian>::parse(bytes).map_err(damaged)?;
    if header.e_machine(LittleEndian) != elf::EM_AMDGPU {
        return Err("not code for an AMD GPU".to_owned());
    }
    let target = Target::from_elf_flags(header.e_flags(LittleEndian).0).map_err(|fault| fault.to_string())?;
    let sections = header.sections(LittleEndian, bytes).map_err(damaged)?;
    let mut labels: BTreeMap<(usize, u64), String> = BTreeMap::new();
    for kind in [elf::SHT_DYNSYM, elf::SHT_SYMTAB] {
        let table = sections.symbols(LittleEndian, bytes, kind).map_err(damaged)?;
        for (index, symbol) in table.enumerate().filter(|(_, symbol)| symbol.st_type() != elf::STT_SECTION) {
            if let (Ok(Some(section)), Ok(name @ [_, ..])) =
                (table.symbol_section(LittleEndian, symbol, index), table.symbol_name(LittleEndian, symbol))
            {
                labels.insert((section.0, symbol.st_value(LittleEndian)), String::from_utf8_lossy(name).into_owned());
            }
        }
    }
    let wave_size_at = |&(section, address): &(usize, u64)| {
        let section = sections.section(object::SectionIndex(section)).ok()?;
        let start = usize::try_from(address.checked_sub(section.sh_addr(LittleEndian))?).ok()?;
        Some(KernelDescriptor::wave_size_in(section.data(LittleEndian, bytes).ok()?.get(start..)?.first_chunk()?))
    };
    let wave_size =
        labels.iter().filter(|label| label.1.ends_with(".kd")).filter_map(|label| wave_size_at(label.0)).min();
    let mut target = wave_size.and_then(|size| target.in_mode(size, target.processor.is_wgp_mode())).unwrap_or(target);
    crate::features::apply_syntax_features(&mut target, features)?;
    let mut text = format!("\n{file_name}:\tfile format elf64-amdgpu\n");
    for (index, section) in
        sections.enumerate().filter(|(_, section)| section.sh_flags(LittleEndian).contains(elf::SHF_EXECINSTR))
    {
        let code = section.data(LittleEndian, bytes).map_err(damaged)?;
        let address = section.sh_addr(LittleEndian);
        let name = String::from_utf8_lossy(sections.section_name(LittleEndian, section).map_err(damaged)?);
        let mut own: BTreeMap<u64, &str> =
            labels.range((index.0, 0)..=(index.0, u64::MAX)).map(|(place, name)| (place.1, name.as_str())).collect();
        own.entry(address).or_insert(&name);
        if !code.is_empty() {
            let target = syntax_for(code, target);
            let _ = writeln!(text, "\nDisassembly of section {name}:");
            let _ = write_code(&mut text, code, address, &own, &target);
        }
    }
    Ok(text)
}

/// The target to print code for. On gfx12, halves of registers are named only if some instruction needs that.
fn syntax_for(code: &[u8], target: Target) -> Target {
    let complete = target.with_all_encodings();
    let words: Vec<u32> = code.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    let mut at = 0;
    while complete != target && at < words.len() {
        at += match Bundle::decode(&words[at..], &target) {
            Ok((_, length)) => length,
            Err(_) if Bundle::decode(&words[at..], &complete).is_ok() => return complete,
            Err(_) => 1,
        };
    }
    target
}

/// Lists bare machine code as `llvm-mc -disassemble` does. Also gives the offset of each word that is no instruction.
pub fn list_bytes(bytes: &[u8], target: &Target, shows_encodings: bool) -> (String, Vec<usize>) {
    let words: Vec<u32> = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    let target = &syntax_for(bytes, *target);
    let (mut text, mut unknown) = (String::new(), Vec::new());
    let mut offset = 0;
    while offset < bytes.len() {
        let Ok((bundle, length)) = Bundle::decode(&words[offset / 4..], target) else {
            unknown.push(offset);
            offset += 4;
            continue;
        };
        let own = shows_encodings.then(|| &bytes[offset..offset + 4 * length]);
        let _ = writeln!(text, "{}", instruction_line(&bundle.display(target).to_string(), own, 0..0));
        offset += 4 * length;
    }
    (text, unknown)
}

fn write_code(
    out: &mut String,
    code: &[u8],
    start: u64,
    labels: &BTreeMap<u64, &str>,
    target: &Target,
) -> std::fmt::Result {
    let words: Vec<u32> = code.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    let mut rest = &words[..];
    while let [first, ..] = *rest {
        let address = start.wrapping_add(4 * (words.len() - rest.len()) as u64);
        if let Some(label) = labels.get(&address) {
            writeln!(out, "\n{address:016x} <{label}>:")?;
        }
        let to_next_label = labels
            .range(address.saturating_add(1)..)
            .next()
            .map_or(usize::MAX, |(next, _)| (next - address) as usize / 4);
        let zeros = rest.iter().take(to_next_label).take_while(|&&word| word == 0).count();
        // A run of zeros is shortened to an ellipsis.
        if zeros >= 2 {
            writeln!(out, "\t\t...")?;
            rest = &rest[zeros..];
            continue;
        }
        let decoded = Bundle::decode(rest, target).ok();
        let text = match decoded {
            Some((bundle, _)) => bundle.display(target).to_string(),
            // RDNA reserves the word of zeros, with which linkers pad.
            None if first == 0 && target.generation() >= wavesmith_isa::Generation::Gfx10 => "v_illegal".to_owned(),
            None => format!(".long {first:#010x}"),
        };
        let (own, after) = rest.split_at(decoded.map_or(1, |(_, length)| length));
        rest = after;
        write!(out, "\t{text:COMMENT_COLUMN$}// {address:012X}:")?;
        for word in own.iter() {
            write!(out, " {word:08X}")?;
        }
        if let Some((Bundle::Single(branch), _)) = decoded
            && branch.opcode.has(Flags::LABEL)
        {
            let destination = address.wrapping_add_signed(4 + 4 * i64::from(branch.modifiers.immediate as i16));
            match labels.range(..=destination).next_back() {
                Some((&place, label)) if place == destination => write!(out, " <{label}>")?,
                Some((&place, label)) => write!(out, " <{label}+{:#x}>", destination - place)?,
                None => {}
            }
        }
        writeln!(out)?;
    }
    Ok(())
}
