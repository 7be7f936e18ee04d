//! Lowers each file named on the command line for gfx900, on one thread, and prints the time that each stage took.
//! `--print` prints the lowered IR; `--verify` verifies it after every pass.

use std::process::ExitCode;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use wavesmith_frontend::ir::Module;
use wavesmith_frontend::{Result, parse, print_module, verify};
use wavesmith_midend::{Hooks, PassEvent, Target, lower_function, lower_module};

#[derive(Default)]
struct Times(Mutex<Vec<(&'static str, Duration)>>);

impl Times {
    fn add(&self, stage: &'static str, elapsed: Duration) {
        let mut times = self.0.lock().expect("no thread has panicked");
        match times.iter_mut().find(|entry| entry.0 == stage) {
            Some(entry) => entry.1 += elapsed,
            None => times.push((stage, elapsed)),
        }
    }

    fn measure<T>(&self, stage: &'static str, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = work();
        self.add(stage, start.elapsed());
        result
    }
}

fn lower(source: &[u8], times: &Times, verify_each: bool) -> Result<Module> {
    let after_pass = |event: &PassEvent<'_>| times.add(event.pass, event.elapsed);
    let (target, hooks) = (Target::default(), Hooks { verify: verify_each, after_pass: Some(&after_pass) });
    let mut module = times.measure("parse", || parse(source))?;
    times.measure("verify", || verify(&module))?;
    let lowered = lower_module(&mut module, &target, &hooks)?;
    let (declarations, bodies) = module.split();
    for (function, body) in bodies {
        lower_function(declarations, &lowered, function, body, &target, &hooks)?;
    }
    Ok(module)
}

fn main() -> std::io::Result<ExitCode> {
    rayon::ThreadPoolBuilder::new()
        .num_threads(1)
        .use_current_thread()
        .build_global()
        .map_err(std::io::Error::other)?;
    let (options, paths): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|argument| argument.starts_with("--"));
    let has = |name: &str| options.iter().any(|option| option == name);
    let (times, mut lines, mut status) = (Times::default(), 0, ExitCode::SUCCESS);
    for path in paths {
        let source = std::fs::read(&path)?;
        lines += source.split(|&byte| byte == b'\n').count();
        match lower(&source, &times, has("--verify")) {
            Ok(module) if has("--print") => print!("{}", print_module(&module)),
            Ok(_) => {}
            Err(error) => {
                eprintln!("{}", error.render(&path, &source));
                status = ExitCode::FAILURE;
            }
        }
    }
    for (stage, elapsed) in times.0.into_inner().expect("no thread has panicked") {
        eprintln!("{:8.3} µs a line  {stage}", elapsed.as_secs_f64() * 1e6 / lines as f64);
    }
    Ok(status)
}
