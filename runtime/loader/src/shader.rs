//! Reads a graphics shader from a relocatable object, and links it as a driver would.

use object::read::elf::ElfFile64;
use object::{
    LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, SectionFlags, SymbolKind,
};
use wavesmith_isa::metadata::KernelMetadata;
use wavesmith_isa::{FloatMode, KernelDescriptor, Target, elf};

use crate::code_object::{CodeObject, Kernel, MAX_IMAGE_BYTES, Relocation, Segment, damaged};
use crate::error::Error;
use crate::names::choose_kernel;

/// The section index of an LDS variable, whose value is its alignment.
const SHN_AMDGPU_LDS: u16 = 0xff00;
/// Every section starts at a multiple of this, and is followed by as many spare bytes for code that prefetches.
const SECTION_ALIGNMENT: u64 = 256;

type File<'a> = ElfFile64<'a, LittleEndian>;

/// A shader that is ready to be loaded.
#[derive(Clone, Debug)]
pub struct Shader {
    /// Its one kernel stands for the shader, and has all the registers of the processor.
    pub code_object: CodeObject,
    /// The address just after the shader's code. A shader that returns values runs on to there.
    pub end: u64,
}

impl Shader {
    /// Reads the function `name`, or the only one. `constants` gives the values of the undefined symbols. The file does
    /// not always say its `wave_size`, whose default is the processor's.
    pub fn parse(
        bytes: &[u8],
        name: Option<&str>,
        wave_size: Option<u32>,
        constants: impl Fn(&str, &Target) -> Option<u64>,
    ) -> Result<Self, Error> {
        let file = File::parse(bytes).map_err(damaged)?;
        let target = read_target(&file, wave_size)?;
        let mut image = Image::lay_out(&file)?;
        image.relocate(&file, |name| constants(name, &target))?;

        let mut functions = Vec::new();
        for symbol in file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text) {
            let Some(section) = symbol.section_index() else { continue };
            let start = image.address_of(section.0)?.wrapping_add(symbol.address());
            functions.push((start, symbol.name().map_err(damaged)?, symbol.size()));
        }
        functions.sort_unstable();
        let names: Vec<&str> = functions.iter().map(|function| function.1).collect();
        let (entry, name, size) = functions[choose_kernel(&names, name).map_err(Error::Launch)?];
        let end = entry.wrapping_add(size);
        let kernel = stand_in_kernel(target, name, entry, size);
        let functions = functions.into_iter().map(|(start, name, _)| (start, name.to_owned())).collect();
        let code_object = CodeObject::of_image(kernel, image.bytes, image.segments, functions, image.relocations);
        Ok(Self { code_object, end })
    }

    pub fn target(&self) -> &Target {
        &self.code_object.target
    }
}

fn read_target(file: &File<'_>, wave_size: Option<u32>) -> Result<Target, Error> {
    let header = file.elf_header();
    if header.e_machine.get(LittleEndian).0 != elf::EM_AMDGPU || file.kind() != object::ObjectKind::Relocatable {
        return Err(damaged(
            "a shader comes in a relocatable object for an AMD GPU, such as `llc -filetype=obj` gives",
        ));
    }
    let target = Target::from_elf_flags(header.e_flags.get(LittleEndian).0).map_err(damaged)?;
    let wave_size = wave_size.unwrap_or(target.wave_size());
    let target = target.in_mode(wave_size, target.processor.is_wgp_mode());
    let target = target.ok_or_else(|| Error::Launch(format!("the processor has no waves of {wave_size} lanes")))?;
    Ok(target.with_all_encodings())
}

fn stand_in_kernel(target: Target, name: &str, entry: u64, size: u64) -> Kernel {
    let processor = target.processor;
    let descriptor = KernelDescriptor {
        entry_offset: entry as i64,
        next_free_vgpr: processor.vector_registers(processor.vgprs, processor.agprs),
        accum_offset: processor.vgprs,
        next_free_sgpr: processor.sgprs,
        private_segment_wavefront_offset: true,
        float_mode: FloatMode { ieee: false, ..FloatMode::default() },
        ..KernelDescriptor::before_directives(&target)
    };
    let metadata = KernelMetadata { name: name.to_owned(), ..KernelMetadata::default() };
    Kernel { target, metadata, descriptor, code_size: Some(size), descriptor_address: 0 }
}

#[derive(Default)]
struct Image {
    bytes: Vec<u8>,
    segments: Vec<Segment>,
    /// The address of each section that is loaded, by its index.
    addresses: Vec<Option<u64>>,
    relocations: Vec<Relocation>,
}

impl Image {
    fn lay_out(file: &File<'_>) -> Result<Self, Error> {
        let mut image = Self { addresses: vec![None; file.elf_section_table().len()], ..Self::default() };
        for section in file.sections() {
            let SectionFlags::Elf { sh_flags, .. } = section.flags() else { continue };
            if !sh_flags.contains(object::elf::SHF_ALLOC) {
                continue;
            }
            let start = image.bytes.len() as u64;
            let end = start.saturating_add(section.size());
            if end > MAX_IMAGE_BYTES {
                return Err(damaged(format!("its sections take more than the limit of {MAX_IMAGE_BYTES} bytes")));
            }
            image.bytes.extend(section.data().map_err(damaged)?);
            let padded_end = end.next_multiple_of(SECTION_ALIGNMENT) + SECTION_ALIGNMENT;
            image.bytes.resize(padded_end as usize, 0);
            image.addresses[section.index().0] = Some(start);
            image.segments.push(Segment {
                addresses: start..padded_end,
                writable: sh_flags.contains(object::elf::SHF_WRITE),
                executable: sh_flags.contains(object::elf::SHF_EXECINSTR),
            });
        }
        Ok(image)
    }

    fn address_of(&self, section: usize) -> Result<u64, Error> {
        let address = self.addresses.get(section).copied().flatten();
        address.ok_or_else(|| damaged("a symbol lies in a section that is not loaded"))
    }

    /// The value of each symbol, and whether that is an address in the image. LDS variables get their places in order.
    fn resolve_symbols(
        &self,
        file: &File<'_>,
        constants: impl Fn(&str) -> Option<u64>,
    ) -> Vec<Result<(u64, bool), String>> {
        let mut lds_end: u64 = 0;
        let mut values = vec![Ok((0, false)); file.elf_symbol_table().len()];
        for symbol in file.symbols() {
            let name = symbol.name().unwrap_or_default();
            let value = if symbol.elf_symbol().st_shndx.get(LittleEndian).0 == SHN_AMDGPU_LDS {
                let start = lds_end.checked_next_multiple_of(symbol.address().max(1)).unwrap_or(lds_end);
                lds_end = start.wrapping_add(symbol.size());
                Some((start, false))
            } else if let Some(section) = symbol.section_index() {
                self.address_of(section.0).ok().map(|start| (start.wrapping_add(symbol.address()), true))
            } else {
                constants(name).map(|value| (value, false))
            };
            values[symbol.index().0] = value.ok_or_else(|| format!("the symbol '{name}' is undefined"));
        }
        values
    }

    fn relocate(&mut self, file: &File<'_>, constants: impl Fn(&str) -> Option<u64>) -> Result<(), Error> {
        let symbols = self.resolve_symbols(file, constants);
        for section in file.sections() {
            let Some(start) = self.addresses[section.index().0] else { continue };
            for (offset, entry) in section.relocations() {
                let (RelocationFlags::Elf { r_type }, RelocationTarget::Symbol(symbol)) =
                    (entry.flags(), entry.target())
                else {
                    return Err(damaged("a relocation has no symbol"));
                };
                let (part, is_relative) = match r_type.0 {
                    elf::R_AMDGPU_ABS32 | elf::R_AMDGPU_ABS32_LO => (0..4, false),
                    elf::R_AMDGPU_ABS32_HI => (4..8, false),
                    elf::R_AMDGPU_ABS64 => (0..8, false),
                    elf::R_AMDGPU_REL32 | elf::R_AMDGPU_REL32_LO => (0..4, true),
                    elf::R_AMDGPU_REL32_HI => (4..8, true),
                    elf::R_AMDGPU_REL64 => (0..8, true),
                    kind => return Err(damaged(format!("relocations of type {kind} are not supported in a shader"))),
                };
                if offset.saturating_add(part.len() as u64) > section.size() {
                    return Err(damaged("a relocation lies outside its section"));
                }
                let found = symbols.get(symbol.0).ok_or_else(|| damaged("a relocation has no symbol"))?;
                let (value, is_address) = found.clone().map_err(damaged)?;
                let address = start + offset;
                let addend = if entry.has_implicit_addend() {
                    self.addend_at(address as usize, part.len())
                } else {
                    entry.addend()
                };
                let value = value.wrapping_add_signed(addend).wrapping_sub(if is_relative { address } else { 0 });
                let adds_base = is_address && !is_relative;
                self.relocations.push(Relocation { address: address as usize, value, adds_base, part });
            }
        }
        Ok(())
    }

    fn addend_at(&self, address: usize, bytes: usize) -> i64 {
        let mut all = [0; 8];
        all[8 - bytes..].copy_from_slice(&self.bytes[address..][..bytes]);
        i64::from_le_bytes(all) >> (64 - 8 * bytes)
    }
}
