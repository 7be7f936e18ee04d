//! Waits where RDNA's interlocks fail. The rules are those of LLVM's hazard recogniser and its pass for gfx12's SGPRs.
//!
//! | Processors | What must not follow what | Remedy |
//! |---|---|---|
//! | gfx10.1 | a scalar write of what vector memory or LDS reads | wait for `vm_vsrc` |
//! | gfx10.1 | a vector write of what scalar memory reads | any scalar instruction |
//! | gfx10.1 | a vector write of `exec` after a scalar read | wait for `sa_sdst` |
//! | gfx10.1 | LDS or a load into it, a branch, then vector memory (flat too), or the reverse | wait for stores |
//! | gfx11.0 | a read of a transcendental result | wait for `va_vdst` |
//! | gfx11, wave64 | a read of two results, between which `exec` changed | wait for `va_vdst` |
//! | gfx11, wave64 | anything, after a write of an SGPR that was read as a mask | wait for that write |
//! | gfx12 | a read of an SGPR that was written after any vector read of its pair | wait for that write |
//! | all | a `v_permlane` right after `v_cmpx`; a factor of WMMA right after another gave it | a vector instruction |

use smallvec::SmallVec;
use wavesmith_isa::{
    Dependencies, Family, Features, Flags, Format, Generation, Hazards, Opcode, Register, Target, ValueType, WaitCounts,
};

use super::{Insertion, Slot, idle_instruction, insert_by_dataflow};
use crate::mir::{Bank, Function, Inst, Purpose, Reg};

/// One bit for each scalar register.
type Scalars = u128;

const VCC: Scalars = 3 << Register::VCC.index;
const EXEC: Scalars = 3 << Register::EXEC.index;
/// The numbered SGPRs and VCC.
const ORDINARY: Scalars = (1 << Register::VCC.end()) - 1;
const EVEN: Scalars = Scalars::MAX / 3;

pub fn insert_dependency_waits(function: &mut Function) {
    let target = function.target;
    if target.has(Features::WAVE_MODES) {
        let rules = Rules::of(target);
        let on_entry = if function.is_entry_function() { Pending::default() } else { rules.after_unknown_code() };
        insert_by_dataflow(function, rules, on_entry);
    }
}

/// Whether a write of an SGPR may need a wait before it is read.
pub fn scalar_writes_can_lag(target: &Target) -> bool {
    let rules = Rules::of(*target);
    rules.watches_masks || rules.watches_pairs
}

#[derive(Clone, Copy, PartialEq)]
enum Producer {
    Ordinary,
    Transcendental,
    Matrix,
    /// `v_cmpx`
    Exec,
}

impl Producer {
    /// After how many more vector instructions its result is safe.
    fn lifetime(self) -> u8 {
        match self {
            Producer::Ordinary => 9,
            Producer::Transcendental => 6,
            Producer::Matrix | Producer::Exec => 1,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
struct Recent {
    reg: Reg,
    producer: Producer,
    remaining: u8,
    /// Two transcendental instructions make one's result safe too.
    transcendentals_since: u8,
    exec_has_changed: bool,
}

bitflags::bitflags! {
    /// Which of LDS and vector memory may have been accessed last, and whether a branch has followed.
    #[derive(Clone, Copy, Default, PartialEq)]
    struct LastAccess: u8 {
        const LDS = 1;
        const VECTOR_MEMORY = 2;
        const LDS_THEN_BRANCH = 4;
        const VECTOR_MEMORY_THEN_BRANCH = 8;
    }
}

#[derive(Clone, Default, PartialEq)]
struct Pending {
    /// Those whose writes must be waited for, and such writes by each unit.
    watched: Scalars,
    scalar_writes: Scalars,
    vector_writes: Scalars,
    read_by_vector_memory: Scalars,
    read_by_scalar_memory: Scalars,
    last_access: LastAccess,
    recent: SmallVec<[Recent; 4]>,
}

/// What must come before an instruction.
#[derive(Clone, Copy, Default)]
struct Remedies {
    waits: Dependencies,
    scalar_instruction: bool,
    vector_instruction: bool,
    store_wait: bool,
}

struct Rules {
    target: Target,
    is_first_generation: bool,
    watches_masks: bool,
    watches_pairs: bool,
}

/// What the rules ask of one instruction.
struct Facts {
    opcode: Opcode,
    reads: Scalars,
    writes: Scalars,
}

fn scalars_of(reg: Reg) -> Scalars {
    let is_writable = reg.first < Register::SCALAR_END.into() && !reg.register().is_null();
    if is_writable { ((1 << reg.dwords) - 1) << reg.first } else { 0 }
}

fn read_registers(inst: &Inst) -> impl Iterator<Item = Reg> {
    let reads_defs = inst.write_access().reads();
    inst.use_registers().chain(inst.def_registers().filter(move |_| reads_defs))
}

fn is_vector_access(format: Format) -> bool {
    format.is_vector_memory() || format == Format::Ds
}

impl Facts {
    fn of(inst: &Inst) -> Facts {
        // All else that is left stands for `s_getpc_b64` and two additions.
        let opcode = inst.opcode().unwrap_or(Opcode::SGetpcB64);
        let implicit = |flag, registers| if opcode.has(flag) { registers } else { 0 };
        let reads = implicit(Flags::READS_VCC, VCC)
            | implicit(Flags::READS_EXEC, EXEC)
            | implicit(Flags::READS_M0, scalars_of(Reg::M0));
        Facts {
            opcode,
            reads: read_registers(inst).fold(reads, |all, reg| all | scalars_of(reg)),
            writes: inst.def_registers().fold(implicit(Flags::WRITES_EXEC, EXEC), |all, reg| all | scalars_of(reg)),
        }
    }

    fn last_access(&self) -> LastAccess {
        match self.opcode.format() {
            format if format == Format::Ds || self.opcode.has(Flags::TO_LDS) => LastAccess::LDS,
            format if format.is_vector_memory() => LastAccess::VECTOR_MEMORY,
            _ => LastAccess::empty(),
        }
    }
}

impl Rules {
    fn of(target: Target) -> Rules {
        Rules {
            target,
            is_first_generation: target.family() == Family::Gfx10,
            watches_masks: target.generation() == Generation::Gfx11 && target.wave_size() == 64,
            watches_pairs: target.generation() >= Generation::Gfx12,
        }
    }

    /// Where a function starts, and where a call returns. The other side has waited for its own writes.
    fn after_unknown_code(&self) -> Pending {
        let all_if = |condition, all| if condition { all } else { 0 };
        Pending {
            watched: all_if(self.watches_masks || self.watches_pairs, ORDINARY),
            read_by_vector_memory: all_if(self.is_first_generation, Scalars::MAX),
            last_access: if self.is_first_generation { LastAccess::all() } else { LastAccess::empty() },
            ..Pending::default()
        }
    }

    fn find_remedies(&self, inst: &Inst, pending: &Pending, remedies: &mut Remedies) {
        let facts = Facts::of(inst);
        let (opcode, format) = (facts.opcode, facts.opcode.format());
        let leaves = matches!(opcode, Opcode::SSwappcB64 | Opcode::SSetpcB64);
        let mut wait =
            |dependency, is_needed: bool| remedies.waits |= if is_needed { dependency } else { Dependencies::empty() };
        // LLVM waits right behind the write of a mask, and so does not say which readers would be safe.
        let waits_for_all = leaves || self.watches_masks;
        let reads = if waits_for_all {
            ORDINARY
        } else if format.is_vector_alu() || format.is_scalar_alu() {
            facts.reads
        } else {
            0
        };
        wait(Dependencies::SCALAR_WRITES, reads & pending.scalar_writes != 0);
        if !format.is_scalar_alu() || waits_for_all {
            wait(Dependencies::VECTOR_WRITES_OF_VCC, reads & pending.vector_writes & VCC != 0);
            wait(Dependencies::VECTOR_WRITES_OF_SGPRS, reads & pending.vector_writes & !VCC != 0);
        }
        if self.is_first_generation {
            let is_scalar = format.is_scalar_alu() || format == Format::Smem;
            let writes = if opcode == Opcode::SSetpcB64 { Scalars::MAX } else { facts.writes };
            wait(Dependencies::VECTOR_MEMORY_READS, is_scalar && writes & pending.read_by_vector_memory != 0);
            wait(Dependencies::SCALAR_WRITES, format.is_vector_alu() && writes & EXEC != 0);
            remedies.scalar_instruction |= format.is_vector_alu() && writes & pending.read_by_scalar_memory != 0;
            remedies.store_wait |= match facts.last_access() {
                LastAccess::LDS => pending.last_access.contains(LastAccess::VECTOR_MEMORY_THEN_BRANCH),
                LastAccess::VECTOR_MEMORY => pending.last_access.contains(LastAccess::LDS_THEN_BRANCH),
                _ => false,
            };
        }
        let (mut ordinary_sources, mut straddles_exec) = (0, false);
        for recent in pending.recent.iter().filter(|_| format.is_vector_alu() || leaves) {
            let is_read = leaves || read_registers(inst).any(|reg| reg.overlaps(recent.reg));
            match recent.producer {
                Producer::Transcendental => wait(Dependencies::VECTOR_WRITES_OF_VGPRS, is_read),
                Producer::Ordinary if is_read => {
                    (ordinary_sources, straddles_exec) =
                        (ordinary_sources + 1, straddles_exec || recent.exec_has_changed);
                }
                Producer::Ordinary => {}
                Producer::Matrix => {
                    // A sparse product's third source is its indices, not C.
                    let mut factors = inst.use_registers().take(2 + usize::from(opcode.has(Flags::READS_DESTINATION)));
                    let feeds = opcode.has(Flags::WAVE_MATRIX) && factors.any(|reg| reg.overlaps(recent.reg));
                    remedies.vector_instruction |= leaves || feeds;
                }
                Producer::Exec => {
                    remedies.vector_instruction |=
                        leaves || opcode.has(Flags::PERMUTES_LANES) || opcode == Opcode::VPermlane64B32;
                }
            }
        }
        wait(Dependencies::VECTOR_WRITES_OF_VGPRS, straddles_exec && ordinary_sources > 1);
    }

    fn issue(&self, inst: &Inst, pending: &mut Pending) {
        let facts = Facts::of(inst);
        if facts.opcode == Opcode::SSwappcB64 {
            *pending = self.after_unknown_code();
            return;
        }
        if facts.opcode == Opcode::SWaitcntDepctr {
            return pending.await_all(Dependencies::awaited_by(inst.modifiers.immediate));
        }
        if self.is_first_generation {
            self.follow_memory(inst, &facts, pending);
        } else if self.watches_masks || self.watches_pairs {
            self.follow_scalars(inst, &facts, pending);
        }
        self.follow_results(inst, &facts, pending);
    }

    fn follow_memory(&self, inst: &Inst, facts: &Facts, pending: &mut Pending) {
        let (opcode, format, immediate) = (facts.opcode, facts.opcode.format(), inst.modifiers.immediate);
        match opcode {
            Opcode::SWaitcnt => {
                let counts = WaitCounts::unpack(immediate, self.target.generation());
                pending.read_by_vector_memory *= Scalars::from(counts != WaitCounts::ZERO);
                pending.read_by_scalar_memory *= Scalars::from(counts.lgkm > 0);
            }
            Opcode::SWaitcntVscnt if immediate == 0 => pending.last_access = LastAccess::empty(),
            _ if format.is_vector_alu() => pending.read_by_vector_memory = 0,
            _ if format == Format::Smem => pending.read_by_scalar_memory |= facts.reads,
            _ if is_vector_access(format) => pending.read_by_vector_memory |= facts.reads,
            _ if opcode.has(Flags::BRANCH) => {
                pending.last_access |= LastAccess::from_bits_truncate(pending.last_access.bits() << 2)
            }
            _ if format != Format::Sopp && !opcode.has(Flags::SIDE_EFFECTS) => pending.read_by_scalar_memory = 0,
            _ => {}
        }
        if !facts.last_access().is_empty() {
            pending.last_access = facts.last_access();
        }
    }

    fn follow_scalars(&self, inst: &Inst, facts: &Facts, pending: &mut Pending) {
        let format = facts.opcode.format();
        if self.watches_pairs && matches!(format, Format::Smem | Format::Mubuf | Format::Mtbuf | Format::Mimg) {
            (pending.scalar_writes, pending.vector_writes) = (0, 0);
        } else if format.is_scalar_alu() {
            // The scalar unit does wait for the vector unit.
            pending.vector_writes &= !facts.reads;
            pending.scalar_writes |= facts.writes & pending.watched;
        } else if format.is_vector_alu() {
            pending.watched |= ORDINARY
                & match self.watches_pairs {
                    true => ((facts.reads | facts.reads >> 1) & EVEN) * 3,
                    false => masks_read(inst, facts.opcode),
                };
            pending.vector_writes |= facts.writes & pending.watched;
        }
        if self.watches_masks && (format.is_scalar_alu() || format.is_vector_alu()) {
            // A carry in and out of one register is itself a read that exposes the next write.
            pending.watched &= !facts.writes | masks_read(inst, facts.opcode);
        }
    }

    fn follow_results(&self, inst: &Inst, facts: &Facts, pending: &mut Pending) {
        let (opcode, format) = (facts.opcode, facts.opcode.format());
        if is_vector_access(format) {
            return pending.await_all(Dependencies::VECTOR_WRITES_OF_VGPRS);
        }
        if !format.is_vector_alu() {
            pending.recent.iter_mut().for_each(|recent| recent.exec_has_changed |= facts.writes & EXEC != 0);
            return;
        }
        let is_transcendental = opcode.has(Flags::TRANSCENDENTAL);
        pending.recent.retain_mut(|recent| {
            // A pair counts once.
            let is_skipped =
                opcode == Opcode::VNop && recent.producer == Producer::Exec || inst.purpose == Purpose::Paired;
            recent.remaining -= u8::from(!is_skipped);
            recent.transcendentals_since += u8::from(is_transcendental && recent.producer == Producer::Transcendental);
            recent.remaining > 0 && recent.transcendentals_since < 2
        });
        let producers = [
            (Producer::Ordinary, self.watches_masks),
            (Producer::Transcendental, is_transcendental && self.target.has_hazard(Hazards::VALU_TRANS_USE)),
            (Producer::Matrix, opcode.has(Flags::WAVE_MATRIX)),
            (Producer::Exec, facts.writes & EXEC != 0),
        ];
        for (producer, _) in producers.into_iter().filter(|row| row.1) {
            let result = inst.defs[0].reg().filter(|reg| reg.bank == Bank::Vector);
            let remaining = producer.lifetime() + u8::from(inst.purpose == Purpose::Paired);
            let recent = |reg| Recent { reg, producer, remaining, transcendentals_since: 0, exec_has_changed: false };
            pending.recent.extend(result.or((producer == Producer::Exec).then_some(Reg::exec(2))).map(recent));
        }
    }
}

fn masks_read(inst: &Inst, opcode: Opcode) -> Scalars {
    let uses = if opcode.format().is_vector_alu() { opcode.info().uses } else { &[] };
    let masks = uses.iter().zip(inst.uses).filter(|(info, _)| info.value_type == ValueType::LaneMask);
    masks
        .filter_map(|(_, mask)| mask.reg())
        .fold(VCC * Scalars::from(opcode.has(Flags::READS_VCC)), |all, reg| all | scalars_of(reg))
}

impl Pending {
    fn await_all(&mut self, waits: Dependencies) {
        let unless = |wait, registers: Scalars| if waits.contains(wait) { !registers } else { Scalars::MAX };
        self.scalar_writes &= unless(Dependencies::SCALAR_WRITES, Scalars::MAX);
        self.vector_writes &=
            unless(Dependencies::VECTOR_WRITES_OF_VCC, VCC) & unless(Dependencies::VECTOR_WRITES_OF_SGPRS, !VCC);
        self.read_by_vector_memory &= unless(Dependencies::VECTOR_MEMORY_READS, Scalars::MAX);
        if waits.contains(Dependencies::VECTOR_WRITES_OF_VGPRS) {
            self.recent.retain(|recent| matches!(recent.producer, Producer::Matrix | Producer::Exec));
        }
    }
}

impl Insertion for Rules {
    type State = Pending;

    fn run(&mut self, function: &Function, insts: &[Inst], entry: &Pending, output: &mut Vec<Slot>) -> Pending {
        let (mut pending, mut index) = (entry.clone(), 0);
        for group in insts.chunk_by(|first, _| first.purpose == Purpose::Paired) {
            let issued = group[0].assembly().map_or(group, |id| &function.assemblies[id].insts);
            let mut remedies = Remedies::default();
            issued.iter().for_each(|inst| self.find_remedies(inst, &pending, &mut remedies));
            let fillers = [
                (remedies.scalar_instruction, Opcode::SMovB32, 0),
                (remedies.vector_instruction, Opcode::VCmpEqU32, 0),
                (remedies.store_wait, Opcode::SWaitcntVscnt, 0),
                (!remedies.waits.is_empty(), Opcode::SWaitcntDepctr, remedies.waits.immediate(self.target.family())),
            ];
            for (_, opcode, immediate) in fillers.into_iter().filter(|filler| filler.0) {
                self.issue(&idle_instruction(opcode, immediate, &self.target), &mut pending);
                output.push(Slot::New(opcode, immediate));
            }
            issued.iter().for_each(|inst| self.issue(inst, &mut pending));
            output.extend((index..).take(group.len()).map(Slot::Old));
            index += group.len() as u32;
        }
        pending
    }

    fn merge(known: &mut Pending, other: &Pending) -> bool {
        let before = known.clone();
        known.watched |= other.watched;
        known.scalar_writes |= other.scalar_writes;
        known.vector_writes |= other.vector_writes;
        known.read_by_vector_memory |= other.read_by_vector_memory;
        known.read_by_scalar_memory |= other.read_by_scalar_memory;
        known.last_access |= other.last_access;
        for recent in &other.recent {
            match known.recent.iter_mut().find(|known| (known.reg, known.producer) == (recent.reg, recent.producer)) {
                Some(known) => {
                    known.remaining = known.remaining.max(recent.remaining);
                    known.transcendentals_since = known.transcendentals_since.min(recent.transcendentals_since);
                    known.exec_has_changed |= recent.exec_has_changed;
                }
                None => known.recent.push(*recent),
            }
        }
        *known != before
    }
}
