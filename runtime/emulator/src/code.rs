//! Loaded code. A block of instructions is decoded when a wave first reaches it, and once for all waves.

use std::sync::OnceLock;

use smallvec::SmallVec;
use wavesmith_isa::{Addresses, Bundle, Features, Flags, Format, Instruction, Opcode, Register, Target, VgprHighBits};
use wavesmith_loader::{Annotation, Annotations, CodeObject, Frame, LineTable, without_parameters};

use crate::access::Action;
use crate::cost::Cost;
use crate::decode::decode;
use crate::errata::Erratum;
use crate::fault::{Checked, FaultKind, fault};
use crate::polling::is_poll;
use crate::registers::written_exec;
use crate::scalar::ScalarOperation;
use crate::vector::VectorOperation;

/// Which part of the emulator executes an instruction, with what that part has worked out beforehand.
#[repr(u8)]
pub enum Handler {
    Control,
    Scalar(ScalarOperation),
    Vector(VectorOperation),
    /// A VOPD pair.
    Dual(Box<[Decoded; 2]>),
    Memory(Action),
    Graphics,
}

type RegisterList = SmallVec<[Register; 4]>;

/// An instruction ready to execute.
pub struct Decoded {
    /// The instruction, or the first of a VOPD pair.
    pub instruction: Instruction,
    /// The NSA addresses of an image instruction.
    pub addresses: Option<Addresses>,
    /// The length of the encoding.
    pub bytes: u64,
    pub handler: Handler,
    pub cost: Cost,
    /// How many wait states the instruction counts for: one, or more for an `s_nop`.
    pub wait_states: u8,
    /// The registers read and written, with an implicit `vcc` or `m0`, and without `null`.
    pub reads: RegisterList,
    pub writes: RegisterList,
    /// One more than the highest VGPR that is named. The next two fields are the same for AGPRs and numbered SGPRs.
    pub vgpr_end: u32,
    pub agpr_end: u32,
    pub sgpr_end: u32,
    /// How many reserved SGPRs above the numbered ones the instruction needs.
    pub reserved_sgprs: u32,
    pub writes_exec: bool,
    /// Whether `m0` is added to the number of a VGPR.
    pub is_relative: bool,
    pub is_poll: bool,
    pub erratum: Option<Erratum>,
    /// What our compiler has said of the instruction. Of other code and of inline assembly, nothing is known.
    pub annotations: Option<Box<[Annotation]>>,
    /// The instruction under the first high bits of VGPRs that it has run with. Compiled code has only one such state.
    with_high_bits: OnceLock<Box<(VgprHighBits, Decoded)>>,
}

impl Decoded {
    pub fn new(instruction: Instruction, target: &Target) -> Self {
        Self::with_addresses(instruction, None, target)
    }

    fn of_bundle(bundle: Bundle, dwords: usize, target: &Target) -> Self {
        let decoded = match bundle {
            Bundle::Single(instruction) => Self::new(instruction, target),
            Bundle::Scattered(instruction, addresses) => Self::with_addresses(instruction, Some(addresses), target),
            Bundle::Dual(pair) => {
                let halves = Box::new(pair.map(|half| Self::new(half, target)));
                Self {
                    reads: halves.iter().flat_map(|half| &half.reads).copied().collect(),
                    writes: halves.iter().flat_map(|half| &half.writes).copied().collect(),
                    vgpr_end: halves[0].vgpr_end.max(halves[1].vgpr_end),
                    handler: Handler::Dual(halves),
                    ..Self::new(pair[0], target)
                }
            }
        };
        Self { bytes: 4 * dwords as u64, ..decoded }
    }

    fn with_addresses(instruction: Instruction, addresses: Option<Addresses>, target: &Target) -> Self {
        let (opcode, info) = (instruction.opcode, instruction.opcode.info());
        let implicit = |rows: &[(Flags, Register)]| -> RegisterList {
            rows.iter().filter(|row| info.flags.contains(row.0)).map(|row| row.1).collect()
        };
        let mut reads = implicit(&[(Flags::READS_VCC, target.vcc()), (Flags::READS_M0, Register::M0)]);
        reads.extend(instruction.use_registers().filter(|register| !register.is_null()));
        reads.extend(addresses.iter().flat_map(Addresses::numbers).map(|&number| Register::vgpr(number.into(), 1)));
        let is_alu = info.format.is_vector_alu() || info.format.is_scalar_alu();
        if is_alu && info.flags.contains(Flags::READS_DESTINATION) {
            reads.extend(instruction.def_registers());
        }
        if info.format == Format::Ds
            && target.has(Features::LDS_NEEDS_M0)
            && info.flags.intersects(Flags::LOAD | Flags::STORE | Flags::ATOMIC)
        {
            reads.push(Register::M0);
        }
        let exec = written_exec(&instruction, target);
        let mut writes = implicit(&[(Flags::WRITES_EXEC, exec), (Flags::WRITES_M0, Register::M0)]);
        writes.extend(instruction.def_registers().filter(|register| !register.is_null()));
        let all = || reads.iter().chain(&writes).copied();
        let end = |is_kind: fn(Register) -> bool| {
            let ends = all()
                .filter(|&register| is_kind(register))
                .map(|register| register.number() + u16::from(register.dwords));
            ends.max().unwrap_or(0).into()
        };
        let data = instruction.defs[0].register().or(instruction.uses[0].register());
        // With a D16 bug, the hardware needs a register for each 16-bit channel, which is more than the operand names.
        let counted_end = data.zip(instruction.counted_data_dwords(target));
        let counted_end = counted_end.map_or(0, |(data, dwords)| u32::from(data.number()) + u32::from(dwords));
        let touches = |special: Register| all().any(|register| register.overlaps(special));
        Self {
            bytes: instruction.size(target).into(),
            handler: match info.format {
                format if format.is_graphics() => Handler::Graphics,
                _ if VectorOperation::computes(opcode) => Handler::Vector(VectorOperation::new(&instruction, target)),
                format if format.is_scalar_alu() => {
                    ScalarOperation::new(&instruction, target).map_or(Handler::Control, Handler::Scalar)
                }
                _ => Handler::Memory(Action::of(instruction.opcode, target)),
            },
            cost: Cost::of(&instruction, target),
            wait_states: if opcode == Opcode::SNop { 1 + (instruction.modifiers.immediate as u8 & 15) } else { 1 },
            vgpr_end: counted_end.max(end(Register::is_vgpr)),
            erratum: Erratum::of(&instruction, target),
            is_poll: is_poll(&instruction),
            annotations: None,
            with_high_bits: OnceLock::new(),
            agpr_end: end(Register::is_agpr),
            is_relative: info.format == Format::Vop1 && opcode.has(Flags::READS_M0),
            sgpr_end: end(Register::is_sgpr),
            reserved_sgprs: target.reserved_sgprs(touches(Register::VCC), touches(Register::FLAT_SCRATCH)),
            writes_exec: writes.iter().any(|register| register.overlaps(Register::EXEC)),
            instruction,
            addresses,
            reads,
            writes,
        }
    }

    #[inline(always)]
    pub fn annotations(&self) -> &[Annotation] {
        self.annotations.as_deref().unwrap_or_default()
    }

    /// The instruction with the registers that it touches under `bits`. If it cannot be kept, it is made in `spare`.
    pub fn with_high_bits<'a>(
        &'a self,
        bits: VgprHighBits,
        spare: &'a mut Option<Box<Self>>,
        target: &Target,
    ) -> &'a Self {
        let make = || {
            let bundle = match &self.handler {
                Handler::Dual(halves) => {
                    Bundle::Dual(halves.each_ref().map(|half| half.instruction.with_high_bits(bits)))
                }
                _ => Bundle::Single(self.instruction.with_high_bits(bits)),
            };
            Self { annotations: self.annotations.clone(), ..Self::of_bundle(bundle, self.bytes as usize / 4, target) }
        };
        let (first_bits, kept) = &**self.with_high_bits.get_or_init(|| Box::new((bits, make())));
        if *first_bits == bits { kept } else { spare.insert(Box::new(make())) }
    }

    /// The two instructions of a dual pair, or else the one.
    pub fn parts(&self) -> &[Self] {
        if let Handler::Dual(halves) = &self.handler { &halves[..] } else { std::slice::from_ref(self) }
    }

    /// Whether it is an instruction of the vector ALU, LDS or vector memory.
    pub fn is_vector(&self) -> bool {
        let format = self.instruction.opcode.format();
        !format.is_scalar_alu() && format != Format::Smem
    }

    fn falls_through(&self) -> bool {
        !self.instruction.opcode.has(Flags::BRANCH) && self.instruction.opcode != Opcode::SEndpgm
    }
}

/// The most instructions in a block. A jump into the middle of a block starts another, so this bounds how often an
/// instruction is decoded.
const MAX_BLOCK_LENGTH: usize = 64;

/// How many words of code share one table of blocks. A library may have megabytes of code of which little runs.
const PAGE_WORDS: usize = 256;

/// The block that starts at each word of a page. It is empty if that word starts no instruction.
type Page = [OnceLock<Box<[Decoded]>>; PAGE_WORDS];

struct CodeSegment {
    address: u64,
    words: Vec<u32>,
    pages: Vec<OnceLock<Box<Page>>>,
}

impl CodeSegment {
    fn decode_block(&self, mut index: usize, code: &LoadedCode) -> Box<[Decoded]> {
        let LoadedCode { target, base, annotations, .. } = code;
        let mut block = Vec::new();
        while block.len() < MAX_BLOCK_LENGTH
            && block.last().is_none_or(Decoded::falls_through)
            && let Some(words) = self.words.get(index..).filter(|words| !words.is_empty())
            && let Ok((bundle, dwords)) = decode(words, target)
        {
            let offset = self.address + 4 * index as u64 - base;
            let annotations = annotations.covers(offset).then(|| annotations.at(offset).into());
            block.push(Decoded { annotations, ..Decoded::of_bundle(bundle, dwords, target) });
            index += dwords;
        }
        block.into()
    }

    #[cold]
    fn report_illegal<T>(&self, index: usize, target: &Target) -> Checked<T> {
        let error = decode(&self.words[index..], target).expect_err("the block is empty");
        fault(FaultKind::IllegalInstruction, error)
    }
}

pub struct LoadedCode {
    pub target: Target,
    pub base: u64,
    /// The offset from `base` and the name of each function, sorted by offset.
    functions: Vec<(u64, String)>,
    line_table: LineTable,
    annotations: Annotations,
    is_opencl: bool,
    segments: Vec<CodeSegment>,
}

impl LoadedCode {
    /// Prepares the code for those of its kernels that run in the mode of `target`.
    pub fn new(code_object: &CodeObject, target: Target, image: &[u8], base: u64) -> Self {
        let segments = code_object.segments.iter().filter(|segment| segment.executable).map(|segment| {
            let start = segment.addresses.start & !3;
            let words = image[start as usize..segment.addresses.end as usize].as_chunks().0;
            let words: Vec<u32> = words.iter().map(|&bytes| u32::from_le_bytes(bytes)).collect();
            let pages = words.chunks(PAGE_WORDS).map(|_| OnceLock::new()).collect();
            CodeSegment { address: base + start, words, pages }
        });
        Self {
            target,
            base,
            functions: code_object.functions.clone(),
            line_table: code_object.line_table.clone(),
            annotations: code_object.annotations.clone(),
            is_opencl: code_object.kernels.iter().any(|kernel| kernel.metadata.language.as_deref() == Some("OpenCL C")),
            segments: segments.collect(),
        }
    }

    /// The segment that holds an address, and the index of its word.
    #[inline(always)]
    fn locate(&self, address: u64) -> Option<(&CodeSegment, usize)> {
        let mut places = self.segments.iter().map(|text| (text, (address.wrapping_sub(text.address) / 4) as usize));
        places.find(|&(text, index)| index < text.words.len() && address.is_multiple_of(4))
    }

    pub fn contains(&self, address: u64) -> bool {
        self.locate(address).is_some()
    }

    /// The instructions from `address` on, of which only the last may jump. There is at least one.
    #[inline(always)]
    pub fn block_at(&self, address: u64) -> Checked<&[Decoded]> {
        let Some((text, index)) = self.locate(address) else {
            return fault(FaultKind::IllegalInstruction, "the program counter has left the code");
        };
        let page = text.pages[index / PAGE_WORDS].get_or_init(|| Box::new([const { OnceLock::new() }; _]));
        let block = page[index % PAGE_WORDS].get_or_init(|| text.decode_block(index, self));
        if block.is_empty() { text.report_illegal(index, &self.target) } else { Ok(block) }
    }

    pub fn decoded_at(&self, address: u64) -> Option<&Decoded> {
        self.block_at(address).ok()?.first()
    }

    /// The instructions from `address` on, each with its address, as they lie in memory.
    pub fn instructions_from(&self, address: u64) -> impl Iterator<Item = (u64, &Decoded)> {
        let decoded_at = |address: u64| Some((address, self.decoded_at(address)?));
        std::iter::successors(decoded_at(address), move |&(at, decoded)| decoded_at(at + decoded.bytes))
    }

    fn function_at(&self, offset: u64) -> Option<&(u64, String)> {
        self.functions[..self.functions.partition_point(|function| function.0 <= offset)].last()
    }

    pub fn starts_function(&self, address: u64) -> bool {
        let offset = address.wrapping_sub(self.base);
        self.function_at(offset).is_some_and(|function| function.0 == offset)
    }

    /// The function of an instruction, and those into which that was inlined. There is at least one.
    pub fn frames(&self, address: u64) -> Vec<Frame> {
        let offset = address.wrapping_sub(self.base);
        let mut frames = self.line_table.frames(offset);
        if frames.is_empty() {
            frames.push(Frame { function: String::new(), location: None });
        }
        if let (Some(outermost), Some((_, symbol))) = (frames.last_mut(), self.function_at(offset)) {
            outermost.function.clone_from(symbol);
        }
        // Clang inlines the body of an OpenCL kernel into a stub, at no line of its own. Triton gives every inlined
        // function its kernel's name too, and those frames stay.
        if self.is_opencl
            && let [.., body, stub] = &frames[..]
            && body.function.strip_prefix("__clang_ocl_kern_imp_").unwrap_or(&body.function) == stub.function
        {
            let function = frames.pop().map(|stub| stub.function).unwrap_or_default();
            frames.last_mut().expect("the body is left").function = function;
        }
        frames
    }

    /// Describes an instruction as `0x1a08 <saxpy+0x8>: s_endpgm`, with the address that a disassembler shows.
    pub fn describe(&self, address: u64) -> String {
        let offset = address.wrapping_sub(self.base);
        let mut text = format!("{offset:#x}");
        if let Some((start, name)) = self.function_at(offset) {
            text += &format!(" <{}+{:#x}>", without_parameters(name), offset - start);
        }
        match self.locate(address).and_then(|(text, index)| Bundle::decode(&text.words[index..], &self.target).ok()) {
            Some((bundle, _)) => format!("{text}: {}", bundle.display(&self.target)),
            None => text,
        }
    }
}
