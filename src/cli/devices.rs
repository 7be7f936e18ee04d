//! `wavesmith devices`: what kernels can run on.

use std::time::Duration;

use wavesmith_runtime::Gpu;

use super::io::write_stdout;
use super::{Failure, print_message};

pub fn parse_seconds(text: &str) -> Result<Duration, Box<dyn std::error::Error + Send + Sync>> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

/// Lists the devices. Finding no GPU is not a failure.
pub fn run() -> Result<(), Failure> {
    let line = |cells: [&str; 5]| {
        let [device, target, units, memory, name] = cells;
        format!("{device:10}{target:26}{units:7}{memory:11}{name}").trim_end().to_owned() + "\n"
    };
    let mut text = line(["DEVICE", "TARGET", "UNITS", "MEMORY", "NAME"]) + &line(["emulator", "any", "", "", ""]);
    let gpus = Gpu::list();
    for (index, gpu) in gpus.iter().flatten().enumerate() {
        let memory = format!("{} MiB", gpu.memory_bytes >> 20);
        text += &line([&format!("gpu:{index}"), &gpu.target_id, &gpu.compute_units.to_string(), &memory, &gpu.name]);
    }
    write_stdout(text.as_bytes())?;
    if let Err(cause) = gpus {
        print_message(&format!("note: {cause}"));
    }
    Ok(())
}
