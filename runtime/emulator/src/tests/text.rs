//! Kernels written as assembly text.

use wavesmith_isa::Target;
use wavesmith_isa::parse::{Cursor, Scope, Value, parse_instruction};

struct NoSymbols(Target);

impl Scope for NoSymbols {
    fn symbol(&mut self, name: &str) -> u32 {
        panic!("{name} is not an operand")
    }

    fn value(&self, _: u32) -> Value {
        unreachable!()
    }

    fn place(&self, _: u32) -> Option<(u32, u64)> {
        None
    }

    fn undefined_name(&self, _: u32) -> Option<&str> {
        None
    }

    fn target(&self) -> Target {
        self.0
    }
}

/// Instructions are separated by `/`.
pub fn assemble(parts: &[&str], target: Target) -> Vec<u32> {
    let lines = parts.iter().flat_map(|part| part.split('/')).map(str::trim).filter(|line| !line.is_empty());
    let encoded = lines.map(|line| {
        let parsed = parse_instruction(&mut Cursor::new(line), &mut NoSymbols(target));
        parsed.unwrap_or_else(|error| panic!("{line}: {error:?}")).bundle.encode(&target).unwrap()
    });
    encoded.flat_map(|each| each.words().to_vec()).collect()
}
