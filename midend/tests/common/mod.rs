//! What the pass tests share.

use wavesmith_frontend::ir::{GlobalId, Module};
use wavesmith_frontend::{parse, verify};
use wavesmith_midend::{Hooks, LoweredFunction, Target, lower_function, lower_module};

/// A small seeded generator (SplitMix64).
pub struct Random(pub u64);

impl Random {
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, limit: usize) -> usize {
        (self.next() % limit as u64) as usize
    }
}

/// The module and its function `@f`.
pub fn read(text: &str) -> (Module, GlobalId) {
    let module = parse(text.as_bytes()).and_then(|module| verify(&module).map(|()| module));
    let module = module.unwrap_or_else(|error| panic!("{}\n{text}", error.render("test", text.as_bytes())));
    let function = module.declarations.find_global("f").expect("the test defines @f");
    (module, function)
}

/// The module with `@f` lowered, verified after every pass.
pub fn lower(text: &str) -> (Module, LoweredFunction) {
    let (mut module, function) = read(text);
    let (target, hooks) = (Target::default(), Hooks { verify: true, after_pass: None });
    let lowered = lower_module(&mut module, &target, &hooks)
        .and_then(|lowered| {
            lower_function(&module.declarations, &lowered, function, &mut module.bodies[function], &target, &hooks)
        })
        .unwrap_or_else(|error| panic!("{}\n{text}", error.render("test", text.as_bytes())));
    (module, lowered)
}
