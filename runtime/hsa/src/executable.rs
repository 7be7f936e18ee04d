//! Executables: loaded code objects, and their symbols.

use std::collections::HashMap;

use wavesmith_emulator::Machine;
use wavesmith_isa::KernelDescriptor;
use wavesmith_loader::CodeObject;

use crate::abi::{Outcome, Status};
use crate::agent::{Agent, Pool, PoolKind};
use crate::memory::Memory;
use crate::report;

pub enum SymbolKind {
    Kernel { descriptor: KernelDescriptor, argument_alignment: u32 },
    Variable { bytes: u64, is_constant: bool },
}

pub struct Symbol {
    pub name: String,
    pub agent: Agent,
    pub address: u64,
    pub kind: SymbolKind,
}

impl Symbol {
    fn handle(&self) -> u64 {
        std::ptr::from_ref(self) as u64
    }
}

#[derive(Default)]
pub struct Executable {
    pub is_frozen: bool,
    /// The symbols of each code object. A symbol's handle is its address, since HIP asks after every symbol once for
    /// each kernel, and a lock would make that slow.
    symbols: Vec<Box<[Symbol]>>,
    /// The handle of each symbol, by its name and its agent's node.
    handles: HashMap<(String, u32), u64>,
    /// The address of each code object.
    bases: Vec<u64>,
}

impl Executable {
    /// Loads a code object for a GPU, and gives its address.
    pub fn load(&mut self, machine: &Machine, memory: &Memory, agent: Agent, file: &[u8]) -> Outcome<u64> {
        let target = agent.target.ok_or(Status::INVALID_AGENT)?;
        if self.is_frozen {
            return Err(Status::FROZEN_EXECUTABLE);
        }
        let code = CodeObject::parse(file).map_err(|error| {
            report::say(format_args!("error: {error}"));
            Status::INVALID_CODE_OBJECT
        })?;
        if !code.target.runs_on(&target) {
            report::say(format_args!("error: a code object is for {}, and the GPU is a {target}", code.target));
            return Err(Status::INCOMPATIBLE_ARGUMENTS);
        }
        // HIP sets `__constant__` variables with a kernel, so all but the code can be written.
        let data = code.segments.iter().filter(|segment| !segment.executable);
        let writable = data.map(|segment| segment.addresses.clone()).collect();
        let pool = Pool { agent, kind: PoolKind::CoarseGrained };
        let base = memory.allocate_with("the code object", pool, code.image_bytes(), writable)?;
        self.bases.push(base);
        let image = code.relocated_image(base);
        machine.write(base, &image).expect("the allocation has the image's size");
        machine.add_code(&code, &image, base);

        let writable = code.writable_ranges();
        let mut symbols = Vec::new();
        for variable in code.variables {
            let addresses = variable.addresses;
            let is_constant = !writable.iter().any(|segment| segment.contains(&addresses.start));
            let kind = SymbolKind::Variable { bytes: addresses.end - addresses.start, is_constant };
            symbols.push(Symbol { name: variable.name, agent, address: base.wrapping_add(addresses.start), kind });
        }
        for kernel in code.kernels {
            let argument_alignment = kernel.metadata.kernarg_segment_align.max(16);
            let kind = SymbolKind::Kernel { descriptor: kernel.descriptor, argument_alignment };
            symbols.push(Symbol {
                name: kernel.metadata.symbol,
                agent,
                address: base + kernel.descriptor_address,
                kind,
            });
        }
        let symbols = symbols.into_boxed_slice();
        self.handles.extend(symbols.iter().map(|symbol| ((symbol.name.clone(), agent.node), symbol.handle())));
        self.symbols.push(symbols);
        Ok(base)
    }

    pub fn symbol_handles(&self) -> Vec<u64> {
        self.symbols.iter().flatten().map(Symbol::handle).collect()
    }

    /// The handle of a symbol.
    pub fn find(&self, name: &str, agent: Agent) -> Option<u64> {
        self.handles.get(&(name.to_owned(), agent.node)).copied()
    }

    pub fn unload(self, machine: &Machine, memory: &Memory) -> Outcome {
        self.bases.into_iter().try_for_each(|base| {
            machine.remove_code(base);
            memory.free(base)
        })
    }
}
