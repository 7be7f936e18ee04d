//! Answers the calls that a running kernel makes of the host: HIP's `printf`, `assert` and `malloc`.
//!
//! The protocol is that of ROCm's device libraries. A shared buffer holds packets, each with eight words for every
//! lane. A wave takes a packet from the free stack, fills it, pushes it on the ready stack, and spins until the host
//! clears the packet's ready bit. A pointer to a packet is its index, with a tag in the bits above.

use std::collections::HashMap;

use crate::device::{Device, Protection};
use crate::error::Error;
use crate::printf;

// These are the offsets of the buffer's fields that are written here.
const HEADERS_POINTER: usize = 0;
const PAYLOADS_POINTER: usize = 8;
const DOORBELL_POINTER: usize = 16;
const FREE_STACK: usize = 24;
const READY_STACK: usize = 32;
const INDEX_MASK: usize = 40;
/// The offset of the signal that waves ring. It has no mailbox, so they raise no interrupt; the host polls.
const DOORBELL: usize = 64;
const HEADERS: usize = 128;

/// A header has the next packet, the mask of the lanes that call, and a word with the service and the ready bit.
const HEADER_BYTES: usize = 24;
const SERVICE_AND_CONTROL: u64 = 16;
const LANES: usize = 64;
const SLOTS: usize = 8;
const PAYLOAD_BYTES: usize = LANES * SLOTS * 8;

const PRINTF_SERVICE: u32 = 2;
const MEMORY_SERVICE: u32 = 3;

// A message may take several calls. The first slot of each says whether the message begins or ends there, how many
// slots hold data, and the id that the host gave the message.
const BEGINS: u64 = 1;
const ENDS: u64 = 2;
const LENGTH_SHIFT: u32 = 5;
const ID_SHIFT: u32 = 8;

/// The size of the state of the device libraries' allocator, which starts as zeros.
const HEAP_STATE_BYTES: usize = 128 << 10;

/// The address of the state of the device's `malloc`, which is made when it is first wanted.
pub fn heap_state(device: &mut dyn Device) -> Result<u64, Error> {
    if let Some(address) = device.heap().state {
        return Ok(address);
    }
    let address = device.allocate("the state of malloc", &vec![0; HEAP_STATE_BYTES], Protection::ReadWrite)?;
    device.heap().state = Some(address);
    Ok(address)
}

pub struct HostCalls {
    /// The address of the buffer.
    pub buffer: u64,
    packets: usize,
    /// The data so far of each message that has not ended, by its id.
    messages: HashMap<u64, Vec<u8>>,
    last_message: u64,
    pub printed: Vec<u8>,
}

fn words<const COUNT: usize>(device: &dyn Device, address: u64) -> Result<[u64; COUNT], Error> {
    let mut bytes = [[0; 8]; COUNT];
    device.read(address, bytes.as_flattened_mut())?;
    Ok(bytes.map(u64::from_le_bytes))
}

impl HostCalls {
    /// Allocates a buffer for a launch of this many waves. A wave takes it for granted that a packet is free, so there
    /// is one for each wave that can be resident.
    pub fn new(device: &mut dyn Device, waves: u64) -> Result<Self, Error> {
        let packets = waves.min(device.resident_waves().into()).next_power_of_two() as usize;
        let payloads = HEADERS + packets * HEADER_BYTES;
        let mut bytes = vec![0; payloads + packets * PAYLOAD_BYTES];
        let buffer = device.allocate("the buffer for host calls", &bytes, Protection::Shared)?;
        let mut set = |offset: usize, value: u64| bytes[offset..][..8].copy_from_slice(&value.to_le_bytes());
        set(HEADERS_POINTER, buffer + HEADERS as u64);
        set(PAYLOADS_POINTER, buffer + payloads as u64);
        set(DOORBELL_POINTER, buffer + DOORBELL as u64);
        set(INDEX_MASK, packets as u64 - 1);
        // Each pointer has a tag, since zero ends a stack.
        let mut top = 0;
        for index in 0..packets {
            set(HEADERS + index * HEADER_BYTES, top);
            top = (packets + index) as u64;
        }
        set(FREE_STACK, top);
        device.write(buffer, &bytes[..payloads]).inspect_err(|_| device.free(buffer))?;
        Ok(Self { buffer, packets, messages: HashMap::new(), last_message: 0, printed: Vec::new() })
    }

    /// Answers all the calls that are ready, the oldest first.
    pub fn serve(&mut self, device: &mut dyn Device) -> Result<(), Error> {
        let mut ready = Vec::new();
        let mut pointer = device.swap(self.buffer + READY_STACK as u64, 0)?;
        while pointer != 0 {
            if ready.len() == self.packets {
                return Err(Error::Device("the kernel has damaged the buffer for host calls".into()));
            }
            let index = pointer as usize % self.packets;
            let header = self.buffer + (HEADERS + index * HEADER_BYTES) as u64;
            let [next, lanes, service] = words(device, header)?;
            ready.push((index, header, lanes, service as u32));
            pointer = next;
        }
        for (index, header, lanes, service) in ready.into_iter().rev() {
            let payload = HEADERS + self.packets * HEADER_BYTES + index * PAYLOAD_BYTES;
            for lane in (0..LANES).filter(|lane| lanes >> lane & 1 != 0) {
                let slots = self.buffer + (payload + lane * SLOTS * 8) as u64;
                let request = words(device, slots)?;
                let answer = self.answer(device, service, request)?;
                device.write(slots, &answer.to_le_bytes())?;
            }
            device.swap(header + SERVICE_AND_CONTROL, service.into())?;
        }
        Ok(())
    }

    /// Carries out one lane's call, and gives the new value of its first slot.
    fn answer(&mut self, device: &mut dyn Device, service: u32, slots: [u64; SLOTS]) -> Result<u64, Error> {
        match (service, slots) {
            (PRINTF_SERVICE, [descriptor, data @ ..]) => Ok(self.receive(descriptor, &data)),
            // If there is no room, `malloc` gives null.
            (MEMORY_SERVICE, [0, bytes, ..]) => Ok(device.allocate_heap_block(bytes).map_or(0, |block| {
                device.heap().blocks.insert(block);
                block
            })),
            (MEMORY_SERVICE, [block, ..]) if device.heap().blocks.remove(&block) => {
                device.free(block);
                Ok(0)
            }
            (MEMORY_SERVICE, [block, ..]) => {
                Err(Error::Device(format!("the kernel frees {block:#x}, which malloc did not give or is free already")))
            }
            _ => Err(Error::Device(format!("the kernel calls service {service} of the host, which is not offered"))),
        }
    }

    /// Takes a part of a message. Gives the descriptor for the next part, or after the last, the length of the text.
    fn receive(&mut self, descriptor: u64, data: &[u64]) -> u64 {
        let mut id = descriptor >> ID_SHIFT;
        if descriptor & BEGINS != 0 {
            self.last_message += 1;
            id = self.last_message;
        }
        let mut message = self.messages.remove(&id).unwrap_or_default();
        let length = descriptor as usize >> LENGTH_SHIFT & 7;
        message.extend(data[..length].iter().flat_map(|word| word.to_le_bytes()));
        if descriptor & ENDS == 0 {
            self.messages.insert(id, message);
            return id << ID_SHIFT;
        }
        let before = self.printed.len();
        printf::hip::print(&mut self.printed, &message);
        (self.printed.len() - before) as u64
    }
}
