//! Programs from csmith. They keep their state in global variables, so one work-item runs each.

use std::ops::Range;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use fastrand::Rng;

use crate::tools::{INSTALL, output};

pub const HEADER: &str = include_str!("csmith.h");

/// Where Debian puts csmith's headers.
pub const INCLUDE_FOLDER: &str = "/usr/include/csmith";

/// Small programs find as much as large ones in the same time, and are easier to reduce. A pointer to a union's member
/// would break the rules of type-based aliasing.
const FIXED_OPTIONS: &str = "--no-argc --no-hash-value-printf --concise --take-no-union-field-addr \
    --max-funcs 5 --max-block-depth 4 --max-array-dim 2 --max-array-len-per-dim 6";

/// The features of csmith that are turned off in some programs, which makes the other features denser there.
const FEATURES: [&str; 5] = ["bitfields", "unions", "volatiles", "jumps", "divs"];

/// The lengths in bytes of the programs that are worth running. Shorter ones have next to no statements.
const LENGTHS: Range<usize> = 4_000..100_000;

pub fn require() -> Result<()> {
    let has_headers = Path::new(INCLUDE_FOLDER).join("safe_math.h").exists();
    ensure!(has_headers, "csmith's headers are missing; {INSTALL}");
    Ok(())
}

/// csmith writes a file `platform.info` where it runs, so it runs in `folder`.
pub fn generate(rng: &mut Rng, folder: &Path) -> Result<String> {
    loop {
        let mut csmith = Command::new("csmith");
        csmith.current_dir(folder).args(FIXED_OPTIONS.split(' ')).args(["--seed", &rng.u32(..).to_string()]);
        for feature in FEATURES {
            csmith.arg(if rng.u8(..5) == 0 { format!("--no-{feature}") } else { format!("--{feature}") });
        }
        // With both, csmith points to members that are not aligned.
        csmith.args(if rng.u8(..4) == 0 {
            ["--packed-struct", "--no-pointers"]
        } else {
            ["--no-packed-struct", "--pointers"]
        });
        let program = output(&mut csmith)?;
        if LENGTHS.contains(&program.len()) {
            return Ok(program);
        }
    }
}
