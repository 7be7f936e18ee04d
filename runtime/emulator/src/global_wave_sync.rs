//! Global wave sync (GWS): the barriers and semaphores that all the waves of a queue share.
//!
//! Its state outlives a launch, since HIP sets a barrier up in one kernel and uses it in the next.

use std::sync::Mutex;

use wavesmith_isa::Opcode;

use crate::UNPOISONED;

const RESOURCES: usize = 64;

#[derive(Clone, Copy, Default)]
struct Resource {
    /// For a barrier, how many more waves wait before one releases them. For a semaphore, how many may pass.
    counter: u32,
    /// How many waves have ever been queued here, and how many of those have been released.
    queued: u64,
    released: u64,
}

/// A wave's place in the queue of a resource.
#[derive(Clone, Copy)]
pub struct Ticket {
    resource: usize,
    place: u64,
}

/// The state of GWS in one queue.
pub struct GlobalWaveSync(Mutex<[Resource; RESOURCES]>);

impl Default for GlobalWaveSync {
    fn default() -> Self {
        Self(Mutex::new([Resource::default(); RESOURCES]))
    }
}

impl GlobalWaveSync {
    /// Executes a `ds_gws_*` instruction. Gives a ticket if the wave must wait.
    pub(crate) fn execute(&self, opcode: Opcode, number: u32, data: u32) -> Option<Ticket> {
        let index = number as usize % RESOURCES;
        let resource = &mut self.0.lock().expect(UNPOISONED)[index];
        match opcode {
            Opcode::DsGwsInit => {
                // Waves of a launch that was stopped may still be in the queue.
                resource.released = resource.queued;
                resource.counter = data;
            }
            // The last wave to arrive sets the barrier up for its next use.
            Opcode::DsGwsBarrier if resource.counter == 0 => {
                resource.released = resource.queued;
                resource.counter = data;
            }
            Opcode::DsGwsSemaP if resource.counter > 0 => resource.counter -= 1,
            Opcode::DsGwsBarrier | Opcode::DsGwsSemaP => {
                resource.counter = resource.counter.saturating_sub(1);
                resource.queued += 1;
                return Some(Ticket { resource: index, place: resource.queued });
            }
            Opcode::DsGwsSemaV => resource.release(1),
            Opcode::DsGwsSemaBr => resource.release(data),
            Opcode::DsGwsSemaReleaseAll => resource.released = resource.queued,
            _ => unreachable!("{opcode:?} is no GWS instruction"),
        }
        None
    }

    pub(crate) fn has_released(&self, ticket: Ticket) -> bool {
        self.0.lock().expect(UNPOISONED)[ticket.resource].released >= ticket.place
    }
}

impl Resource {
    /// Lets `count` waves pass a semaphore: first those that wait, and then later ones.
    fn release(&mut self, count: u32) {
        let waiting = (self.queued - self.released).min(count.into());
        self.released += waiting;
        self.counter = self.counter.saturating_add(count - waiting as u32);
    }
}
