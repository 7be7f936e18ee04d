//! The state of the library, which the first `hsa_init` makes from the environment.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex, OnceLock};

use wavesmith_emulator::{EmulatorOptions, Machine};
use wavesmith_isa::Target;
use wavesmith_loader::{CheckSettings, ImageResource, environment};

use crate::abi::{Outcome, Status};
use crate::agent::{Agent, Pool};
use crate::executable::Executable;
use crate::memory::Memory;
use crate::queue::{Devices, Queue};
use crate::signal::Signals;
use crate::watcher::Watcher;
use crate::{UNPOISONED, report};

static RUNTIME: OnceLock<Outcome<Runtime>> = OnceLock::new();
/// How many calls of `hsa_init` have not been matched by `hsa_shut_down`.
static USERS: AtomicU32 = AtomicU32::new(0);

pub struct Runtime {
    /// The CPU, and then the GPUs.
    pub agents: Vec<Agent>,
    pub devices: Devices,
    pub handlers: Watcher,
    pub copies: Watcher,
    /// The queues, by their addresses.
    pub queues: Mutex<BTreeMap<u64, Queue>>,
    /// The file of each code object reader, and of each deserialised code object.
    pub files: Mutex<BTreeMap<u64, Arc<[u8]>>>,
    pub executables: Mutex<BTreeMap<u64, Executable>>,
    /// Each image and the address of its texels, by its handle.
    pub images: Mutex<BTreeMap<u64, (ImageResource, u64)>>,
    last_handle: AtomicU64,
}

fn read_agents() -> Outcome<Vec<Agent>> {
    let names = std::env::var(environment::PROCESSORS).unwrap_or(environment::DEFAULT_PROCESSOR.into());
    let mut agents = vec![Agent::CPU];
    for name in names.split_terminator(',') {
        let target: Target = name.parse().map_err(|error| {
            report::say(format_args!("error: {}: {error}", environment::PROCESSORS));
            Status::INVALID_ISA
        })?;
        agents.push(Agent::gpu(agents.len() as u32, target));
    }
    Ok(agents)
}

impl Runtime {
    fn new() -> Outcome<Self> {
        let agents = read_agents()?;
        let checks = std::env::var_os(environment::NO_CHECKS).is_none();
        // A program's kernel may rightly run for long, or wait for the host, so there is no budget.
        let machine = Arc::new(Machine::new(EmulatorOptions { checks, instruction_budget: u64::MAX, seed: 0 }));
        machine.set_checks(CheckSettings::from_environment().map_err(|cause| {
            report::say(format_args!("error: {cause}"));
            Status::INVALID_ARGUMENT
        })?);
        let memory = Memory::new(machine.clone(), !checks);
        let signals = Signals::default();
        let is_timed = std::env::var_os(environment::TIMING_LOG).is_some();
        Ok(Self {
            agents,
            handlers: Watcher::start("hsa-handlers", signals.create(&memory, 0)?)?,
            copies: Watcher::start("hsa-copies", signals.create(&memory, 0)?)?,
            devices: Devices { machine, is_timed, memory, signals, event_handlers: Mutex::default() },
            queues: Mutex::default(),
            files: Mutex::default(),
            executables: Mutex::default(),
            images: Mutex::default(),
            last_handle: AtomicU64::new(0),
        })
    }

    pub fn start() -> Outcome {
        RUNTIME.get_or_init(Self::new).as_ref().map_err(|&status| status)?;
        USERS.fetch_add(1, SeqCst);
        Ok(())
    }

    /// Ends one use. The last stops the queues. Memory stays, since a program's static destructors may still touch it.
    pub fn stop(&self) -> Outcome {
        if USERS.fetch_sub(1, SeqCst) == 1 {
            self.devices.event_handlers.lock().expect(UNPOISONED).clear();
            let queues = std::mem::take(&mut *self.queues.lock().expect(UNPOISONED));
            drop(queues);
        }
        Ok(())
    }

    /// Runs the body of an exported function.
    pub fn call(body: impl FnOnce(&'static Self) -> Outcome) -> Status {
        match RUNTIME.get() {
            Some(Ok(runtime)) if USERS.load(SeqCst) > 0 => body(runtime).into(),
            _ => Status::NOT_INITIALIZED,
        }
    }

    pub fn new_handle(&self) -> u64 {
        self.last_handle.fetch_add(1, Relaxed) + 1
    }

    pub fn agent(&self, handle: u64) -> Outcome<Agent> {
        self.agents.iter().copied().find(|agent| agent.handle() == handle).ok_or(Status::INVALID_AGENT)
    }

    pub fn gpu(&self, handle: u64) -> Outcome<(Agent, Target)> {
        let agent = self.agent(handle)?;
        Ok((agent, agent.target.ok_or(Status::INVALID_AGENT)?))
    }

    pub fn pool(&self, handle: u64) -> Outcome<Pool> {
        let mut pools = self.agents.iter().flat_map(|agent| agent.pools());
        pools.find(|pool| pool.handle() == handle).ok_or(Status::INVALID_REGION)
    }
}
