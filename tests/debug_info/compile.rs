//! Compiles a module as `compile -g` does.

use wavesmith::{FileType, Module, Options, Target};

pub fn compile(mut module: Module, processor: &str, level: u8, file_type: FileType) -> Vec<u8> {
    let target: Target = processor.parse().unwrap();
    let options = Options { optimise: level > 0, line_table: true, ..Options::new(target, file_type) };
    wavesmith::optimise(&mut module, level, &options).unwrap();
    wavesmith::generate(&mut module, &options).unwrap()
}
