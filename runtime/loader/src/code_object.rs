//! Reads a linked code object: its segments, relocations, metadata and kernels. Any damage is an error.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use object::elf::{self as elf_numbers, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader, Rela, SectionHeader, SectionTable, Sym};
use object::{LittleEndian, SymbolIndex};
use wavesmith_isa::metadata::{Argument, KernelMetadata, Metadata};
use wavesmith_isa::{CodeObjectVersion, KernelDescriptor, Target, annotations, elf};

use crate::annotations::Annotations;
use crate::error::Error;
use crate::line_table::LineTable;
use crate::names::choose_kernel;

/// The most memory that a code object's segments may span.
pub(crate) const MAX_IMAGE_BYTES: u64 = 1 << 30;
const MAX_KERNARG_BYTES: u32 = 1 << 20;

type Header = FileHeader64<LittleEndian>;
type Sections<'a> = SectionTable<'a, Header>;
const ENDIAN: LittleEndian = LittleEndian;

/// A code object, checked and ready to be loaded at any address.
#[derive(Clone, Debug)]
pub struct CodeObject {
    /// The target, in the processor's default mode. Each kernel has its own mode.
    pub target: Target,
    pub version: CodeObjectVersion,
    pub kernels: Vec<Kernel>,
    /// The exported variables. A kernel's descriptor is not among them.
    pub variables: Vec<Variable>,
    pub(crate) printf_formats: Vec<String>,
    pub segments: Vec<Segment>,
    /// The address and name of each function, sorted by address.
    pub functions: Vec<(u64, String)>,
    pub line_table: LineTable,
    pub annotations: Annotations,
    /// The whole ELF file, for a runtime that has a loader of its own.
    pub file: Arc<[u8]>,
    /// The segments as they lie in memory from address zero, before relocation.
    image: Vec<u8>,
    relocations: Vec<Relocation>,
}

#[derive(Clone, Debug)]
pub struct Kernel {
    /// The target in the wave size and work-group mode that the descriptor asks for, with every encoding that the
    /// hardware decodes.
    pub target: Target,
    pub metadata: KernelMetadata,
    pub descriptor: KernelDescriptor,
    /// The size of the kernel's own code in bytes, if the symbol table gives it.
    pub code_size: Option<u64>,
    /// The descriptor's address, relative to the load base.
    pub descriptor_address: u64,
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    /// The addresses, relative to the load base.
    pub addresses: Range<u64>,
}

/// A loaded segment, whose addresses are relative to the load base.
#[derive(Clone, Debug)]
pub struct Segment {
    pub addresses: Range<u64>,
    pub writable: bool,
    pub executable: bool,
}

/// A dynamic relocation. It writes the bytes `part` of `value` at `address`, after adding the load base if `adds_base`.
#[derive(Clone, Debug)]
pub(crate) struct Relocation {
    pub address: usize,
    pub value: u64,
    pub adds_base: bool,
    pub part: Range<usize>,
}

pub(crate) fn damaged(cause: impl ToString) -> Error {
    Error::CodeObject(cause.to_string())
}

impl Kernel {
    /// Finds the kernel of this name or, with no name, the only kernel. A name may be demangled, and may then lack its
    /// parameters, its template arguments and its namespaces.
    pub fn choose<'a>(kernels: &[&'a Self], name: Option<&str>) -> Result<&'a Self, Error> {
        // The kernels that run constructors and destructors are the loader's own.
        let is_candidate =
            |kernel: &&Kernel| name.is_some() || !matches!(kernel.metadata.kind.as_deref(), Some("init" | "fini"));
        let kernels: Vec<&Kernel> = kernels.iter().copied().filter(is_candidate).collect();
        let names: Vec<_> = kernels.iter().map(|kernel| kernel.metadata.name.as_str()).collect();
        choose_kernel(&names, name).map(|index| kernels[index]).map_err(Error::Launch)
    }

    /// How many waves of this kernel a SIMD has registers for.
    pub fn register_occupancy(&self) -> u32 {
        let target = &self.target;
        let by_vgprs = target.processor.occupancy_with_vgprs(self.descriptor.allocated_vgprs(target));
        by_vgprs.min(target.processor.occupancy_with_sgprs(self.metadata.sgpr_count))
    }

    /// The parameters that the caller gives.
    pub fn parameters(&self) -> impl Iterator<Item = &Argument> {
        self.metadata.arguments.iter().filter(|argument| !argument.value_kind.is_hidden())
    }
}

impl CodeObject {
    /// Whether `bytes` start as an ELF file does.
    pub fn is_elf(bytes: &[u8]) -> bool {
        bytes.starts_with(&elf_numbers::ELFMAG)
    }

    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        let header = Header::parse(bytes).map_err(damaged)?;
        let version = check_header(header)?;
        let target = Target::from_elf_flags(header.e_flags(ENDIAN).0).map_err(damaged)?;
        let sections = header.sections(ENDIAN, bytes).map_err(damaged)?;
        let (segments, image) = read_segments(header, bytes)?;
        let metadata = read_metadata(&sections, bytes)?;
        let symbols = Symbols::read(&sections, bytes)?;
        let relocations = read_relocations(&sections, bytes, image.len())?;
        let kernels = metadata.kernels.into_iter().map(|kernel| read_kernel(kernel, &symbols, &image, &target));
        let kernels = kernels.collect::<Result<_, _>>()?;
        let printf_formats = metadata.printf.unwrap_or_default();
        let section_named = |name: &str| {
            let section = sections.section_by_name(ENDIAN, name.as_bytes());
            section.and_then(|(_, section)| section.data(ENDIAN, bytes).ok()).unwrap_or_default()
        };
        Ok(Self {
            target,
            version,
            kernels,
            variables: symbols.variables,
            printf_formats,
            segments,
            functions: symbols.functions,
            line_table: LineTable::new(section_named),
            annotations: Annotations::parse(section_named(annotations::SECTION)),
            file: bytes.into(),
            image,
            relocations,
        })
    }

    /// Finds a kernel, as [`Kernel::choose`] does.
    pub fn kernel(&self, name: Option<&str>) -> Result<&Kernel, Error> {
        Kernel::choose(&self.kernels.iter().collect::<Vec<_>>(), name)
    }

    /// The address and the bytes of a kernel's own code; no bytes if the symbol table does not give its size.
    pub fn code_of(&self, kernel: &Kernel) -> (u64, &[u8]) {
        let entry = kernel.descriptor_address.wrapping_add_signed(kernel.descriptor.entry_offset);
        let rest = self.image.get(entry as usize..).unwrap_or_default();
        (entry, rest.get(..kernel.code_size.unwrap_or(0) as usize).unwrap_or_default())
    }

    /// The addresses at which the source line changes, in order, each with its line; zero for none.
    pub fn line_rows(&self) -> Vec<(u64, u64)> {
        self.line_table.rows()
    }

    /// Makes a code object without an ELF file, for testing a device. Its one kernel, `test`, has the code `words`.
    pub fn from_words(mut kernel: Kernel, words: &[u32]) -> Self {
        let image: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        kernel.metadata.name = "test".into();
        let segments = vec![Segment { addresses: 0..image.len() as u64, writable: false, executable: true }];
        Self::of_image(kernel, image, segments, vec![(0, "test".into())], Vec::new())
    }

    pub(crate) fn of_image(
        kernel: Kernel,
        image: Vec<u8>,
        segments: Vec<Segment>,
        functions: Vec<(u64, String)>,
        relocations: Vec<Relocation>,
    ) -> Self {
        Self {
            target: kernel.target,
            version: CodeObjectVersion::V5,
            kernels: vec![kernel],
            variables: Vec::new(),
            printf_formats: Vec::new(),
            segments,
            functions,
            line_table: LineTable::default(),
            annotations: Annotations::default(),
            file: Arc::default(),
            image,
            relocations,
        }
    }

    pub fn image_bytes(&self) -> u64 {
        self.image.len() as u64
    }

    /// The parts of the image to which kernels may write.
    pub fn writable_ranges(&self) -> Vec<Range<u64>> {
        self.segments.iter().filter(|segment| segment.writable).map(|segment| segment.addresses.clone()).collect()
    }

    /// The memory image, from address zero up, relocated for loading at `base`.
    pub fn relocated_image(&self, base: u64) -> Vec<u8> {
        let mut image = self.image.clone();
        for Relocation { address, value, adds_base, part } in &self.relocations {
            let value = value.wrapping_add(if *adds_base { base } else { 0 }).to_le_bytes();
            image[*address..address + part.len()].copy_from_slice(&value[part.clone()]);
        }
        image
    }
}

fn check_header(header: &Header) -> Result<CodeObjectVersion, Error> {
    if !header.is_little_endian() || header.e_machine(ENDIAN).0 != elf::EM_AMDGPU {
        return Err(damaged("it is an ELF file, but not for an AMD GPU"));
    }
    if header.e_ident.os_abi.0 != elf::ELFOSABI_AMDGPU_HSA {
        return Err(damaged("it is not for the HSA runtime (amdhsa)"));
    }
    if header.e_type(ENDIAN) != elf_numbers::ET_DYN {
        return Err(damaged("it is not linked; use `wavesmith compile`, or link it with `ld.lld -shared`"));
    }
    CodeObjectVersion::from_abi_version(header.e_ident.abi_version)
        .ok_or_else(|| damaged("its version is not supported: only 4, 5 and 6 are"))
}

fn read_segments(header: &Header, bytes: &[u8]) -> Result<(Vec<Segment>, Vec<u8>), Error> {
    let mut segments = Vec::new();
    let mut contents = Vec::new();
    let mut size = 0;
    for segment in header.program_headers(ENDIAN, bytes).map_err(damaged)? {
        if segment.p_type(ENDIAN) != elf_numbers::PT_LOAD {
            continue;
        }
        let data = segment.data(ENDIAN, bytes).map_err(|_| damaged("a segment lies outside the file"))?;
        let start = segment.p_vaddr(ENDIAN);
        let end = start.saturating_add(segment.p_memsz(ENDIAN));
        if end > MAX_IMAGE_BYTES {
            return Err(damaged(format!("its segments span more than the limit of {MAX_IMAGE_BYTES} bytes")));
        }
        if start < size || data.len() as u64 > end - start {
            return Err(damaged("its segments overlap or are out of order"));
        }
        contents.push((start as usize, data));
        size = end;
        let has = |flag| segment.p_flags(ENDIAN).contains(flag);
        let writable = has(elf_numbers::PF_W);
        let executable = has(elf_numbers::PF_X);
        if executable && data.len() as u64 != end - start {
            return Err(damaged("a segment of code is not all in the file"));
        }
        segments.push(Segment { addresses: start..end, writable, executable });
    }
    // Zeros allocated at once take no memory until they are used, so a later refusal is cheap.
    let mut image = vec![0; size as usize];
    for (start, data) in contents {
        image[start..][..data.len()].copy_from_slice(data);
    }
    Ok((segments, image))
}

/// Reads and merges the metadata notes. A linker leaves one for each object that it joined.
fn read_metadata(sections: &Sections<'_>, bytes: &[u8]) -> Result<Metadata, Error> {
    let mut joined: Option<Metadata> = None;
    for section in sections.iter() {
        let Some(mut notes) = section.notes(ENDIAN, bytes).map_err(damaged)? else { continue };
        while let Some(note) = notes.next().map_err(damaged)? {
            if note.name() != elf::NOTE_NAME || note.n_type(ENDIAN).0 != elf::NT_AMDGPU_METADATA {
                continue;
            }
            let metadata = Metadata::from_message_pack(note.desc());
            let metadata = metadata.map_err(|error| damaged(format!("bad metadata: {error}")))?;
            let joined = joined.get_or_insert_default();
            joined.kernels.extend(metadata.kernels);
            joined.printf.get_or_insert_default().extend(metadata.printf.into_iter().flatten());
        }
    }
    joined.ok_or_else(|| damaged("it has no metadata note"))
}

#[derive(Default)]
struct Symbols<'a> {
    /// The addresses of the dynamic symbols, which are the only ones that a runtime sees.
    exported: HashMap<&'a [u8], u64>,
    functions: Vec<(u64, String)>,
    variables: Vec<Variable>,
    function_sizes: HashMap<u64, u64>,
}

impl<'a> Symbols<'a> {
    fn read(sections: &Sections<'a>, bytes: &'a [u8]) -> Result<Self, Error> {
        let mut symbols = Self::default();
        for kind in [elf_numbers::SHT_DYNSYM, elf_numbers::SHT_SYMTAB] {
            let table = sections.symbols(ENDIAN, bytes, kind).map_err(damaged)?;
            for symbol in table.iter().filter(|symbol| !symbol.is_undefined(ENDIAN)) {
                let name = table.symbol_name(ENDIAN, symbol).map_err(damaged)?;
                let address = symbol.st_value(ENDIAN);
                if kind == elf_numbers::SHT_DYNSYM {
                    symbols.exported.insert(name, address);
                    if symbol.st_type() == elf_numbers::STT_OBJECT && !name.ends_with(b".kd") {
                        let addresses = address..address.saturating_add(symbol.st_size(ENDIAN));
                        symbols.variables.push(Variable { name: String::from_utf8_lossy(name).into(), addresses });
                    }
                }
                if symbol.st_type() == elf_numbers::STT_FUNC
                    && symbols.function_sizes.insert(address, symbol.st_size(ENDIAN)).is_none()
                {
                    symbols.functions.push((address, String::from_utf8_lossy(name).into_owned()));
                }
            }
        }
        symbols.functions.sort();
        Ok(symbols)
    }
}

fn read_relocations(sections: &Sections<'_>, bytes: &[u8], image_size: usize) -> Result<Vec<Relocation>, Error> {
    let symbols = sections.symbols(ENDIAN, bytes, elf_numbers::SHT_DYNSYM).map_err(damaged)?;
    let mut relocations = Vec::new();
    for section in sections.iter().filter(|section| section.sh_flags(ENDIAN).contains(elf_numbers::SHF_ALLOC)) {
        let Some((entries, _)) = section.rela(ENDIAN, bytes).map_err(damaged)? else { continue };
        for entry in entries {
            let kind = entry.r_type(ENDIAN, false).0;
            let part = match kind {
                elf::R_AMDGPU_NONE => continue,
                elf::R_AMDGPU_ABS64 | elf::R_AMDGPU_RELATIVE64 => 0..8,
                elf::R_AMDGPU_ABS32 | elf::R_AMDGPU_ABS32_LO => 0..4,
                elf::R_AMDGPU_ABS32_HI => 4..8,
                _ => return Err(damaged(format!("dynamic relocations of type {kind} are not supported"))),
            };
            let mut value = entry.r_addend(ENDIAN) as u64;
            let mut adds_base = true;
            if kind != elf::R_AMDGPU_RELATIVE64 {
                let symbol = symbols.symbol(SymbolIndex(entry.r_sym(ENDIAN, false) as usize)).map_err(damaged)?;
                if symbol.is_undefined(ENDIAN) && !symbol.is_weak() {
                    let name = String::from_utf8_lossy(symbols.symbol_name(ENDIAN, symbol).map_err(damaged)?);
                    return Err(damaged(format!("the symbol '{name}' is undefined")));
                }
                value = value.wrapping_add(symbol.st_value(ENDIAN));
                adds_base = !symbol.is_undefined(ENDIAN) && !symbol.is_absolute(ENDIAN);
            }
            let address = entry.r_offset(ENDIAN);
            if address.saturating_add(part.len() as u64) > image_size as u64 {
                return Err(damaged("a relocation lies outside the segments"));
            }
            relocations.push(Relocation { address: address as usize, value, adds_base, part });
        }
    }
    Ok(relocations)
}

fn read_kernel(
    metadata: KernelMetadata,
    symbols: &Symbols<'_>,
    image: &[u8],
    target: &Target,
) -> Result<Kernel, Error> {
    let refuse = |cause: &str| damaged(format!("the descriptor '{}': {cause}", metadata.symbol));
    let address = *symbols.exported.get(metadata.symbol.as_bytes()).ok_or_else(|| refuse("it is not exported"))?;
    let bytes = image.get(address as usize..).and_then(<[u8]>::first_chunk);
    let bytes = bytes.ok_or_else(|| refuse("it lies outside the segments"))?;
    let in_mode = |is_wgp_mode| {
        let target = target.in_mode(KernelDescriptor::wave_size_in(bytes), is_wgp_mode);
        target.ok_or_else(|| refuse("the processor does not have its wave size"))
    };
    let descriptor = KernelDescriptor::from_bytes(bytes, &in_mode(false)?).map_err(refuse)?;
    let target = in_mode(descriptor.workgroup_processor_mode)?.with_all_encodings();
    let entry = address.wrapping_add_signed(descriptor.entry_offset);
    if !address.is_multiple_of(KernelDescriptor::SIZE as u64)
        || !entry.is_multiple_of(KernelDescriptor::ENTRY_ALIGNMENT)
    {
        return Err(refuse("it or its code is not aligned"));
    }
    if (descriptor.group_segment_fixed_size, descriptor.private_segment_fixed_size)
        != (metadata.group_segment_fixed_size, metadata.private_segment_fixed_size)
    {
        return Err(refuse("its LDS or scratch size is not the metadata's"));
    }
    let fits = |argument: &Argument| argument.offset.saturating_add(argument.size) <= metadata.kernarg_segment_size;
    if metadata.kernarg_segment_size > MAX_KERNARG_BYTES || !metadata.arguments.iter().all(fits) {
        return Err(refuse("its arguments lie outside their segment, or take more than 1 MiB"));
    }
    let code_size = symbols.function_sizes.get(&entry).copied();
    Ok(Kernel { target, metadata, descriptor, code_size, descriptor_address: address })
}
