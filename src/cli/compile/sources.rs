//! Several inputs as one module. Their positions follow one another, so that a fault leads back to its file.

use wavesmith::{Diagnostic, Module, Target};
use wavesmith_frontend::Position;

use super::choose_target;
use crate::cli::Failure;
use crate::cli::io::Input;

pub struct Sources(pub Vec<Input>);

impl Sources {
    /// The linked module, and the target that was asked for or that the inputs name.
    pub fn read(&self, mut target: Option<Target>) -> Result<(Module, Option<Target>), Failure> {
        let (mut whole, mut offset) = (None, 0);
        for input in &self.0 {
            let module = wavesmith::read(&input.bytes).map_err(|fault| input.blame(&fault))?;
            target = choose_target(input, &module, target)?;
            match &mut whole {
                Some(whole) => {
                    wavesmith_frontend::link::link(whole, &module, offset).map_err(|fault| input.blame(&fault))?
                }
                None => whole = Some(module),
            }
            offset += input.bytes.len() + 1;
        }
        let whole = whole.unwrap_or_default();
        if self.0.len() > 1 {
            // Aliases can form a cycle across modules.
            wavesmith_frontend::verify(&whole).map_err(|fault| self.blame(&fault))?;
        }
        Ok((whole, target))
    }

    pub fn blame(&self, fault: &Diagnostic) -> Failure {
        let mut offset = fault.position.offset().unwrap_or(usize::MAX);
        for input in &self.0 {
            if offset <= input.bytes.len() {
                return input.blame(&Diagnostic::new(Position::at(offset), &fault.message));
            }
            offset -= input.bytes.len() + 1;
        }
        Failure::Input(Diagnostic::new(Position::NONE, &fault.message).render(&self.names(), &[]))
    }

    pub fn names(&self) -> String {
        self.0.iter().map(|input| input.name.as_str()).collect::<Vec<_>>().join(", ")
    }
}
