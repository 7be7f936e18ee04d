//! Each generation's wait counters, as data.
//!
//! A memory instruction causes [`Events`]. Each event raises the counters whose rows list it, until it completes. A row
//! also has the counter's maximum and the instruction that waits for it. The pass knows no counter by name, so a new
//! generation needs only a new table in [`TABLES`].

use wavesmith_isa::{Family, Flags, Format, Opcode, Target};

use crate::mir::Inst;

/// The most counters that any generation has.
pub const MAX_COUNTERS: usize = 6;

bitflags::bitflags! {
    /// The kinds of operation that the hardware counts, like LLVM's `WaitEventType`.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Events: u16 {
        /// Vector memory that returns data, other than a flat access or a sample.
        const LOAD = 1 << 0;
        /// Vector memory that returns nothing, other than a flat access.
        const STORE = 1 << 1;
        /// An image instruction that takes a sampler.
        const SAMPLE = 1 << 2;
        const FLAT_LOAD = 1 << 3;
        const FLAT_STORE = 1 << 4;
        /// An LDS or GDS instruction.
        const LDS = 1 << 5;
        /// Scalar memory, or a message.
        const SCALAR = 1 << 6;
        /// A store or an atomic that has yet to read its data from the VGPRs.
        const STORE_DATA = 1 << 7;
        /// `buffer_wbl2`. It raises `vmcnt`, but no manual says that it completes after the loads before it.
        const WRITE_BACK = 1 << 8;
        /// An export that has yet to read its sources. Those for different targets may overtake each other.
        const EXPORT = 1 << 12;
        /// A load of a parameter, which counts with the exports.
        const PARAMETER = 1 << 13;
        /// A ray's intersection. Where it has a counter of its own, selection puts the wait right after it.
        const RAY = 1 << 14;

        const FLAT = Self::FLAT_LOAD.bits() | Self::FLAT_STORE.bits();
        const ANY_STORE = Self::STORE.bits() | Self::FLAT_STORE.bits();
    }
}

impl Events {
    /// The events that an instruction causes.
    #[inline]
    pub fn of(inst: &Inst) -> Events {
        use Opcode::*;
        let Some(opcode) = inst.opcode().filter(|opcode| !opcode.format().is_vector_alu()) else {
            return Events::empty();
        };
        let writes_memory = opcode.has(Flags::STORE | Flags::ATOMIC);
        let only_writes = writes_memory && inst.defs[0].reg().is_none();
        let access = match (opcode.format(), opcode) {
            (Format::Tensor, _) => return Events::empty(),
            _ if opcode.has(Flags::ASYNCHRONOUS) || opcode.is_vector_prefetch() => return Events::empty(),
            (Format::Ds, _) => return Events::LDS,
            (Format::Export, _) => return Events::EXPORT,
            (Format::Ldsdir, _) => return Events::PARAMETER,
            _ if opcode.has(Flags::RAY) => Events::RAY,
            (Format::Smem, _) | (_, SSendmsg | SSendmsghalt | SSendmsgRtnB32 | SSendmsgRtnB64) => {
                return Events::SCALAR;
            }
            (Format::Flat, _) if only_writes => Events::FLAT_STORE,
            (Format::Flat, _) => Events::FLAT_LOAD,
            (_, BufferWbl2) => Events::WRITE_BACK,
            (_, GlobalWb) => Events::STORE,
            (_, GlobalInv) => Events::LOAD,
            _ if only_writes => Events::STORE,
            _ if opcode.goes_through_sampler() => Events::SAMPLE,
            _ if writes_memory || opcode.has(Flags::LOAD) => Events::LOAD,
            // The cache invalidations from before gfx12 are not counted.
            _ => return Events::empty(),
        };
        if writes_memory { access | Events::STORE_DATA } else { access }
    }
}

/// Where a wait names a counter's value.
#[derive(Clone, Copy, PartialEq)]
pub enum WaitField {
    /// The field `vmcnt` of `s_waitcnt`.
    Vmcnt,
    /// The field `lgkmcnt` of `s_waitcnt`.
    Lgkmcnt,
    /// The field `expcnt` of `s_waitcnt`.
    Expcnt,
    /// The immediate of an instruction that waits for this counter alone.
    Immediate(Opcode),
}

/// One hardware counter.
#[derive(Clone, Copy)]
pub struct Counter {
    pub field: WaitField,
    /// The counter's greatest value. A wait that names it does not wait.
    pub max: u8,
    /// The events that complete in the order in which they issued, so that a wait may leave the younger ones pending.
    pub in_order: Events,
    /// The events that may overtake others. While one is pending, only a wait for zero proves anything.
    pub out_of_order: Events,
    /// Whether the in-order events also write their results in order, so that one may overwrite another's result.
    pub writes_in_order: bool,
}

impl Counter {
    const fn new(field: WaitField, max: u8, in_order: Events, out_of_order: Events) -> Counter {
        Counter { field, max, in_order, out_of_order, writes_in_order: false }
    }

    const fn writing_in_order(self) -> Counter {
        Counter { writes_in_order: true, ..self }
    }

    /// Whether any of the events raises this counter.
    #[inline]
    pub fn counts(&self, events: Events) -> bool {
        self.in_order.union(self.out_of_order).intersects(events)
    }

    /// Whether the counter counts stores and nothing else. The ABI lets those stay pending across calls and returns.
    pub fn counts_only_stores(&self) -> bool {
        self.counts(Events::ANY_STORE) && !self.counts(Events::ANY_STORE.complement())
    }
}

/// An instruction that waits for two counters at once. Each counter is named by an event that only it counts.
pub struct CombinedWait {
    pub opcode: Opcode,
    /// The event whose counter has the high byte of the immediate.
    pub high_byte: Events,
    pub low_byte: Events,
}

/// The counters of one or more generations.
pub struct CounterTable {
    /// The first family that has these counters. They hold until the family of the next table.
    since: Family,
    /// The counters, in the order in which their waits are emitted.
    pub counters: &'static [Counter],
    /// The instructions to prefer when two counters must be waited for.
    pub combined_waits: &'static [CombinedWait],
    /// The waits for counters that our code never raises, but a caller from another compiler may.
    pub foreign_waits: &'static [Opcode],
}

#[rustfmt::skip]
static TABLES: &[CounterTable] = {
    use {Opcode::*, WaitField::*};
    const NONE: Events = Events::empty();
    const LOADS: Events = Events::LOAD.union(Events::SAMPLE).union(Events::RAY);
    const LOADS_AND_STORES: Events = LOADS.union(Events::STORE);
    const SCALAR_AND_FLAT: Events = Events::SCALAR.union(Events::FLAT);
    const FLAT_AND_WRITE_BACK: Events = Events::FLAT.union(Events::WRITE_BACK);
    const WITH_LDS: &[CombinedWait] = &[
        CombinedWait { opcode: SWaitLoadcntDscnt,  high_byte: Events::LOAD,  low_byte: Events::LDS },
        CombinedWait { opcode: SWaitStorecntDscnt, high_byte: Events::STORE, low_byte: Events::LDS },
    ];
    const NO_EXTRAS: CounterTable =
        CounterTable { since: Family::Gfx6, counters: &[], combined_waits: &[], foreign_waits: &[] };
    &[
        CounterTable {
            since: Family::Gfx6,
            counters: &[
                //           field                       max  in order            out of order
                Counter::new(Vmcnt,                      15,  LOADS_AND_STORES,   NONE).writing_in_order(),
                Counter::new(Lgkmcnt,                    15,  Events::LDS,        Events::SCALAR),
                Counter::new(Expcnt,                     7,   Events::STORE_DATA, Events::EXPORT),
            ],
            ..NO_EXTRAS
        },
        CounterTable {
            since: Family::Gfx7,
            counters: &[
                Counter::new(Vmcnt,                      15,  LOADS_AND_STORES,   Events::FLAT).writing_in_order(),
                Counter::new(Lgkmcnt,                    15,  Events::LDS,        SCALAR_AND_FLAT),
                Counter::new(Expcnt,                     7,   Events::PARAMETER,  Events::EXPORT),
            ],
            ..NO_EXTRAS
        },
        CounterTable {
            since: Family::Gfx9,
            counters: &[
                Counter::new(Vmcnt,                      63,  LOADS_AND_STORES,   FLAT_AND_WRITE_BACK)
                    .writing_in_order(),
                Counter::new(Lgkmcnt,                    15,  Events::LDS,        SCALAR_AND_FLAT),
                Counter::new(Expcnt,                     7,   Events::PARAMETER,  Events::EXPORT),
            ],
            ..NO_EXTRAS
        },
        CounterTable {
            since: Family::Gfx10,
            counters: &[
                Counter::new(Vmcnt,                      63,  LOADS,              Events::FLAT_LOAD).writing_in_order(),
                Counter::new(Lgkmcnt,                    63,  Events::LDS,        SCALAR_AND_FLAT),
                Counter::new(Expcnt,                     7,   Events::PARAMETER,  Events::EXPORT),
                Counter::new(Immediate(SWaitcntVscnt),   63,  Events::STORE,      Events::FLAT_STORE),
            ],
            ..NO_EXTRAS
        },
        CounterTable {
            since: Family::Gfx12,
            counters: &[
                Counter::new(Immediate(SWaitLoadcnt),    63,  Events::LOAD,       Events::FLAT_LOAD),
                Counter::new(Immediate(SWaitDscnt),      63,  Events::LDS,        Events::FLAT),
                Counter::new(Immediate(SWaitExpcnt),     7,   Events::PARAMETER,  Events::EXPORT),
                Counter::new(Immediate(SWaitStorecnt),   63,  Events::STORE,      Events::FLAT_STORE),
                Counter::new(Immediate(SWaitKmcnt),      31,  NONE,               Events::SCALAR),
                Counter::new(Immediate(SWaitSamplecnt),  63,  Events::SAMPLE,     NONE),
            ],
            combined_waits: WITH_LDS,
            foreign_waits: &[SWaitBvhcnt],
        },
        // The program itself waits for `asynccnt` and `tensorcnt`, and `translations` adds the waits for `xcnt`.
        CounterTable {
            since: Family::Gfx125,
            counters: &[
                Counter::new(Immediate(SWaitLoadcnt),    63,  Events::LOAD,       Events::FLAT_LOAD),
                Counter::new(Immediate(SWaitDscnt),      63,  Events::LDS,        Events::FLAT),
                Counter::new(Immediate(SWaitStorecnt),   63,  Events::STORE,      Events::FLAT_STORE),
                Counter::new(Immediate(SWaitKmcnt),      31,  NONE,               Events::SCALAR),
            ],
            combined_waits: WITH_LDS,
            ..NO_EXTRAS
        },
    ]
};

impl CounterTable {
    pub fn of(target: &Target) -> &'static CounterTable {
        TABLES.iter().rfind(|table| table.since as u8 <= target.family() as u8).expect("the first table starts at gfx6")
    }

    /// The index of the first counter that counts this event.
    pub fn index_of(&self, event: Events) -> usize {
        self.counters.iter().position(|counter| counter.counts(event)).expect("every generation counts this event")
    }
}
