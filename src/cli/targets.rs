//! `wavesmith targets`: the processors, one a line.

use std::fmt::Write;

use wavesmith_isa::{Features, Processor};

use super::Failure;
use super::io::write_stdout;

/// The features that are listed, since they matter when choosing a processor.
const HIGHLIGHTS: [(Features, &str); 7] = [
    (Features::XNACK, "xnack"),
    (Features::SRAMECC, "sramecc"),
    (Features::IMAGES, "images"),
    (Features::DOT_UNSIGNED, "dot"),
    (Features::MFMA, "mfma"),
    (Features::WMMA, "wmma"),
    (Features::FP8, "fp8"),
];

pub fn run() -> Result<(), Failure> {
    let mut text = format!("{:17}{:7}{:9}{:38}OTHER NAMES\n", "PROCESSOR", "WAVE", "LDS", "FEATURES");
    for processor in Processor::all() {
        let features: Vec<&str> =
            HIGHLIGHTS.iter().filter(|&&(feature, _)| processor.has(feature)).map(|&(_, name)| name).collect();
        let lds = format!("{} KiB", processor.lds_bytes / 1024);
        let aliases = processor.aliases.join(" ");
        let waves =
            if processor.has(Features::WAVE_MODES) { "32 64".to_owned() } else { processor.wave_size.to_string() };

        let line = format!("{:17}{waves:7}{lds:9}{:38}{aliases}", processor.name, features.join(" "));
        writeln!(text, "{}", line.trim_end()).expect("writing to a string cannot fail");
    }
    write_stdout(text.as_bytes())
}
