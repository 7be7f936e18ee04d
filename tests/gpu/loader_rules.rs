//! Checks what ROCm's loader needs of a file, beyond what `CodeObject::parse` checks. `docs/gpu.md` gives the reasons.

use std::collections::HashSet;

use object::LittleEndian as Little;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, Sym};
use wavesmith_runtime::CodeObject;

/// The relocations that the loader applies: `R_AMDGPU_ABS32_LO`, `ABS32_HI`, `ABS64`, `ABS32` and `RELATIVE64`.
const RELOCATION_KINDS: [u32; 5] = [1, 2, 3, 6, 13];

pub fn require_loadable(file: &[u8]) {
    let code = CodeObject::parse(file).unwrap();
    let header = FileHeader64::<Little>::parse(file).unwrap();
    let sections = header.sections(Little, file).unwrap();
    let headers_end = header.e_shoff(Little) as usize + sections.len() * usize::from(header.e_shentsize(Little));
    assert_eq!(header.e_version(Little), 1);
    assert!(sections.iter().all(|section| section.sh_offset(Little) <= header.e_shoff(Little)));
    assert_eq!(headers_end, file.len(), "the file's size is taken from its section headers");
    assert!(sections.iter().skip(1).all(|section| section.sh_type(Little) != elf::SHT_NULL));

    let segments = header.program_headers(Little, file).unwrap();
    let loaded: Vec<_> = segments.iter().filter(|segment| segment.p_type(Little) == elf::PT_LOAD).collect();
    assert_eq!(loaded[0].p_vaddr(Little), 0, "addresses are taken as offsets from the first segment");
    let end = loaded.last().map_or(0, |last| last.p_vaddr(Little) + last.p_memsz(Little));
    let mut notes = segments.iter().filter_map(|segment| segment.notes(Little, file).unwrap());
    assert!(notes.any(|mut notes| notes.next().unwrap().is_some()), "no segment holds the metadata");

    for kind in [elf::SHT_SYMTAB, elf::SHT_DYNSYM] {
        let table = sections.symbols(Little, file, kind).unwrap();
        let mut names = HashSet::new();
        for (index, symbol) in
            table.enumerate().filter(|(_, symbol)| !symbol.is_local() && symbol.st_type() == elf::STT_OBJECT)
        {
            let section = table.symbol_section(Little, symbol, index).unwrap().expect("a variable is in no section");
            assert!(
                sections.section(section).unwrap().sh_addr(Little) < end,
                "a variable's section is outside the image"
            );
            assert!(names.insert(table.symbol_name(Little, symbol).unwrap()), "a name is defined twice");
        }
        assert!(code.kernels.iter().all(|kernel| names.contains(kernel.metadata.symbol.as_bytes())));
    }
    for kernel in &code.kernels {
        assert!(kernel.metadata.symbol.ends_with(".kd"));
        assert_eq!(kernel.descriptor.kernarg_size, kernel.metadata.kernarg_segment_size);
    }
    for section in sections.iter() {
        assert_ne!(section.sh_type(Little), elf::SHT_REL);
        let Some((entries, _)) = section.rela(Little, file).unwrap() else { continue };
        assert_eq!(section.sh_info(Little), 0, "relocations that name a section are not taken as dynamic");
        assert!(entries.iter().all(|entry| RELOCATION_KINDS.contains(&entry.r_type(Little, false).0)));
    }
}
