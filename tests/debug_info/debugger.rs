//! A small debugger. It unwinds a stopped wave and reads its variables from the DWARF alone, with the numbers that
//! `AMDGPUUsage` gives, and shares nothing with the code that writes them.

use std::collections::HashMap;
use std::ops::Range;

use gimli::{CallFrameInstruction as Rule, LittleEndian, Reader as _, UnwindSection};
use object::{Object, ObjectSection};
use wavesmith_isa::Register;
use wavesmith_runtime::StoppedWave;

type Reader = gimli::EndianSlice<'static, LittleEndian>;
type Entry = gimli::DebuggingInformationEntry<Reader>;
/// Ranges of code, each with an expression.
type LocationList = Vec<(Range<u64>, Reader)>;
/// The bytes of a variable. One that is optimised out is `None`.
pub type Bytes = Vec<Option<u8>>;

const PC: u16 = 16;
const LOCAL: u64 = 3;
const PRIVATE_LANE: u64 = 5;
const PRIVATE_WAVE: u64 = 6;

struct Variable {
    name: String,
    size: u64,
    scope: Vec<Range<u64>>,
    locations: LocationList,
    frame_base: LocationList,
}

pub struct Debugger {
    variables: Vec<Variable>,
    frames: gimli::DebugFrame<Reader>,
    wave_size: u64,
}

fn section(code: &[u8], name: &str) -> Reader {
    let file = object::read::elf::ElfFile64::<object::LittleEndian>::parse(code).unwrap();
    Reader::new(file.section_by_name(name).map_or(&[][..], |found| found.data().unwrap()).to_vec().leak(), LittleEndian)
}

pub fn load_dwarf(code: &[u8]) -> gimli::Dwarf<Reader> {
    gimli::Dwarf::load(|id| Ok::<_, ()>(section(code, id.name()))).unwrap()
}

impl Debugger {
    pub fn new(code: &[u8], wave_size: u32) -> Debugger {
        let dwarf = load_dwarf(code);
        let unit = dwarf.unit(dwarf.units().next().unwrap().unwrap()).unwrap();
        let unit = unit.unit_ref(&dwarf);
        let mut variables = Vec::new();
        // The code and the frame base of each entry around the current one.
        let mut around: Vec<(Vec<Range<u64>>, LocationList)> = Vec::new();
        let mut entries = unit.entries();
        while let Some(entry) = entries.next_dfs().unwrap() {
            around.truncate(entry.depth() as usize);
            let (scope, frame_base) = around.last().cloned().unwrap_or_default();
            let locations = location_list(unit, entry, gimli::DW_AT_location);
            if matches!(entry.tag(), gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter) {
                let origin = referred(unit, entry, gimli::DW_AT_abstract_origin).unwrap_or(entry.clone());
                let name = unit.attr_string(origin.attr_value(gimli::DW_AT_name).unwrap()).unwrap();
                let size = referred(unit, &origin, gimli::DW_AT_type).unwrap().attr_value(gimli::DW_AT_byte_size);
                let (name, size) = (name.to_string_lossy().into(), size.unwrap().udata_value().unwrap());
                variables.push(Variable { name, size, scope, locations, frame_base: frame_base.clone() });
            }
            let mut ranges = unit.die_ranges(entry).unwrap();
            let ranges = std::iter::from_fn(|| ranges.next().unwrap()).map(|range| range.begin..range.end).collect();
            let own_base = location_list(unit, entry, gimli::DW_AT_frame_base);
            around.push((ranges, if own_base.is_empty() { frame_base } else { own_base }));
        }
        Debugger { variables, frames: section(code, ".debug_frame").into(), wave_size: wave_size.into() }
    }

    /// The variables that are in scope in one lane, in the innermost frame and in all its callers.
    pub fn variables(&self, wave: &mut StoppedWave, lane: usize) -> Vec<(&str, Bytes)> {
        let mut pc = wave.address;
        let mut thread = Thread { wave, lane, wave_size: self.wave_size, frames: Vec::new() };
        let mut found = Vec::new();
        loop {
            let frame = thread.frames.len();
            thread.frames.push(self.rules_at(pc));
            for variable in self.variables.iter().filter(|each| each.scope.iter().any(|code| code.contains(&pc))) {
                let at = |list: &LocationList| list.iter().find(|(code, _)| code.contains(&pc)).map(|entry| entry.1);
                let base = at(&variable.frame_base).map(|base| thread.evaluate(base, frame, None, None));
                let location = at(&variable.locations).map(|location| thread.evaluate(location, frame, base, None));
                found.push((&*variable.name, thread.read(&location.unwrap_or(Location::Undefined), variable.size)));
            }
            match number(thread.read(&Location::Register { frame: frame + 1, number: PC, offset: 0 }, 8)) {
                // The code object's address is that of the code, less where the file was loaded.
                Some(address) => pc = address - thread.wave.load_address - 1,
                None => return found,
            }
        }
    }

    fn rules_at(&self, pc: u64) -> Frame {
        let bases = gimli::BaseAddresses::default();
        let entry = self.frames.fde_for_address(&bases, pc, gimli::DebugFrame::cie_from_offset).unwrap();
        let mut frame = Frame { cfa: Reader::new(&[], LittleEndian), rules: HashMap::new() };
        let mut address = entry.initial_address();
        let mut lists = [entry.cie().instructions(&self.frames, &bases), entry.instructions(&self.frames, &bases)];
        for rule in lists.iter_mut().flat_map(|list| std::iter::from_fn(|| list.next().unwrap())) {
            let expression = |expression: gimli::UnwindExpression<usize>| expression.get(&self.frames).unwrap().0;
            match rule {
                Rule::AdvanceLoc { delta } => address += u64::from(delta) * entry.cie().code_alignment_factor(),
                _ if address > pc => break,
                Rule::DefCfaExpression { expression: cfa } => frame.cfa = expression(cfa),
                Rule::Undefined { register } => _ = frame.rules.insert(register.0, Saved::Nowhere),
                Rule::Restore { register } | Rule::SameValue { register } => _ = frame.rules.remove(&register.0),
                Rule::Register { dest_register, src_register } => {
                    frame.rules.insert(dest_register.0, Saved::In(src_register.0));
                }
                Rule::Expression { register, expression: place } => {
                    frame.rules.insert(register.0, Saved::At(expression(place)));
                }
                Rule::Nop => {}
                other => panic!("{other:?}"),
            }
        }
        frame
    }
}

pub fn referred(unit: gimli::UnitRef<Reader>, entry: &Entry, attribute: gimli::DwAt) -> Option<Entry> {
    let gimli::AttributeValue::UnitRef(offset) = entry.attr_value(attribute)? else { return None };
    unit.entry(offset).ok()
}

fn location_list(unit: gimli::UnitRef<Reader>, entry: &Entry, attribute: gimli::DwAt) -> LocationList {
    let Some(value) = entry.attr_value(attribute) else { return Vec::new() };
    let Some(mut list) = unit.attr_locations(value).unwrap() else {
        return vec![(0..u64::MAX, value.exprloc_value().unwrap().0)];
    };
    std::iter::from_fn(|| list.next().unwrap()).map(|each| (each.range.begin..each.range.end, each.data.0)).collect()
}

fn number(bytes: Bytes) -> Option<u64> {
    bytes.into_iter().rev().try_fold(0, |high, byte| Some(high << 8 | u64::from(byte?)))
}

#[derive(Clone, Copy)]
enum Saved {
    Nowhere,
    In(u16),
    At(Reader),
}

/// The call frame information at one frame's address.
struct Frame {
    cfa: Reader,
    rules: HashMap<u16, Saved>,
}

/// An entry of the expression stack.
#[derive(Clone, Debug)]
enum Location {
    Number(u64),
    Undefined,
    Known(Bytes),
    Memory { space: u64, address: u64 },
    Register { frame: usize, number: u16, offset: u64 },
}

impl Location {
    fn moved(self, bytes: u64) -> Location {
        match self {
            Location::Memory { space, address } => Location::Memory { space, address: address.wrapping_add(bytes) },
            Location::Register { frame, number, offset } => {
                Location::Register { frame, number, offset: offset + bytes }
            }
            Location::Known(all) => Location::Known(all[bytes as usize..].to_vec()),
            other => other,
        }
    }
}

/// One lane of a stopped wave, and the frames that have been unwound.
struct Thread<'a, 'w> {
    wave: &'a mut StoppedWave<'w>,
    lane: usize,
    wave_size: u64,
    frames: Vec<Frame>,
}

impl Thread<'_, '_> {
    fn read(&mut self, location: &Location, size: u64) -> Bytes {
        match *location {
            Location::Known(ref bytes) => (0..size as usize).map(|index| *bytes.get(index)?).collect(),
            Location::Memory { space, address } => (address..address + size).map(|at| self.byte(space, at)).collect(),
            Location::Register { frame: 0, number, offset } => {
                (offset..offset + size).map(|offset| Some(self.register_byte(number, offset))).collect()
            }
            Location::Register { frame, number, offset } => {
                let callee = frame - 1;
                let saved = match self.frames[callee].rules.get(&number).copied().unwrap_or(Saved::In(number)) {
                    Saved::Nowhere => Location::Undefined,
                    Saved::In(number) => Location::Register { frame: callee, number, offset: 0 },
                    Saved::At(expression) => {
                        let cfa = self.evaluate(self.frames[callee].cfa, callee, None, None);
                        self.evaluate(expression, callee, None, Some(cfa))
                    }
                };
                self.read(&saved.moved(offset), size)
            }
            Location::Undefined | Location::Number(_) => vec![None; size as usize],
        }
    }

    fn byte(&mut self, space: u64, address: u64) -> Option<u8> {
        match space {
            LOCAL => Some(self.wave.lds_byte(address as u32)),
            PRIVATE_LANE => self.wave.private_byte(self.lane, address as u32),
            PRIVATE_WAVE => {
                let (dword, lane) = (address / 4 / self.wave_size, address / 4 % self.wave_size);
                self.wave.private_byte(lane as usize, (4 * dword + address % 4) as u32)
            }
            _ => panic!("address space {space}"),
        }
    }

    fn register_byte(&self, number: u16, offset: u64) -> u8 {
        let register = match (number, self.wave_size) {
            (1, 32) | (17, 64) => return (self.wave.exec() >> (8 * offset)) as u8,
            (32..96, _) => Register::sgpr(number - 32, 1),
            (1088..1130, _) => Register::sgpr(number - 1088 + 64, 1),
            (1536..2048, 32) => Register::vgpr(number - 1536, 1),
            (2560..2816, 64) => Register::vgpr(number - 2560, 1),
            (3072..3328, 64) => Register::agpr(number - 3072, 1),
            _ => panic!("register {number}"),
        };
        assert!(offset < if register.is_vector() { 4 * self.wave_size } else { 4 });
        self.wave.register(register, offset as usize / 4).to_le_bytes()[offset as usize % 4]
    }

    /// Evaluates an expression. One that needs an undefined value gives an undefined location.
    fn evaluate(
        &mut self,
        expression: Reader,
        frame: usize,
        base: Option<Location>,
        first: Option<Location>,
    ) -> Location {
        self.try_evaluate(expression, frame, base, first).unwrap_or(Location::Undefined)
    }

    #[allow(non_upper_case_globals, reason = "the operations have DWARF's spelling")]
    fn try_evaluate(
        &mut self,
        mut code: Reader,
        frame: usize,
        base: Option<Location>,
        first: Option<Location>,
    ) -> Option<Location> {
        use Location::Number;
        use gimli::constants::*;
        let mut stack = Vec::from_iter(first);
        let mut pieces = Bytes::new();
        let pop_number = |stack: &mut Vec<Location>| match stack.pop() {
            Some(Number(number)) => number,
            other => panic!("{other:?} is no number"),
        };
        while let Ok(operation) = code.read_u8() {
            let extension = (operation == 0xe9).then(|| code.read_uleb128().unwrap());
            let mut operand = || code.read_uleb128().unwrap();
            let result = match (DwOp(operation), extension) {
                (DwOp(literal @ 0x30..0x50), _) => Number(u64::from(literal - 0x30)),
                (DW_OP_constu, _) => Number(operand()),
                (DW_OP_plus_uconst, _) => Number(pop_number(&mut stack) + operand()),
                (binary @ (DW_OP_mul | DW_OP_shl | DW_OP_shr | DW_OP_or | DW_OP_minus), _) => {
                    let (right, left) = (pop_number(&mut stack), pop_number(&mut stack));
                    Number(match binary {
                        DW_OP_mul => left * right,
                        DW_OP_shl => left << right,
                        DW_OP_shr => left >> right,
                        DW_OP_or => left | right,
                        _ => left.wrapping_sub(right),
                    })
                }
                (DW_OP_swap, _) => stack.remove(stack.len() - 2),
                (DW_OP_regx, _) => Location::Register { frame, number: operand() as u16, offset: 0 },
                (DW_OP_fbreg, _) => base.clone()?.moved(code.read_sleb128().unwrap() as u64),
                (DW_OP_deref_size, _) => Number(number(self.read(&stack.pop().unwrap(), operand()))?),
                (DW_OP_implicit_value, _) => Location::Known((0..operand()).map(|_| code.read_u8().ok()).collect()),
                (DW_OP_piece, _) => {
                    pieces.extend(self.read(&stack.pop().unwrap_or(Location::Undefined), operand()));
                    continue;
                }
                // These are `form_aspace_address`, `push_lane`, `offset`, `offset_uconst`, `undefined` and
                // `select_bit_piece`.
                (_, Some(2)) => Location::Memory { space: pop_number(&mut stack), address: pop_number(&mut stack) },
                (_, Some(3)) => Number(self.lane as u64),
                (_, Some(kind @ (4 | 5))) => {
                    let bytes = if kind == 4 { pop_number(&mut stack) } else { operand() };
                    stack.pop().unwrap().moved(bytes)
                }
                (_, Some(8)) => Location::Undefined,
                (_, Some(12)) => {
                    let (size, count, mask) = (operand() / 8, operand(), pop_number(&mut stack));
                    let choices = stack.split_off(stack.len() - 2);
                    let part =
                        |index| self.read(&choices[(mask >> index & 1) as usize].clone().moved(index * size), size);
                    Location::Known((0..count).flat_map(part).collect())
                }
                other => panic!("{other:?}"),
            };
            stack.push(result);
        }
        if pieces.is_empty() { stack.pop() } else { Some(Location::Known(pieces)) }
    }
}
