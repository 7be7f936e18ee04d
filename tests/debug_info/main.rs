//! Reads variables through their DWARF locations from waves that the emulator has stopped, and compares them with the
//! values that the IR interpreter has.

mod compile;
mod debugger;
mod entries;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex};

use compile::compile;
use debugger::{Bytes, Debugger};
use wavesmith::{FileType, Module};
use wavesmith_frontend::ir::{Body, CastOp, Declarations, Inst, Op, Symbol, address_space};
use wavesmith_generator::{Case, Flavour, Oracle};
use wavesmith_mc::{AssemblerOptions, OutputKind, assemble};
use wavesmith_midend::interpret::{Datum, Interpreter, Observation};
use wavesmith_runtime::{CodeObject, Device, Emulator, KernelArgument, Launch, Program, Protection, StoppedWave};

/// These have both wave sizes with both kinds of scratch.
const TARGETS: [(&str, u32); 4] = [("gfx900", 64), ("gfx942", 64), ("gfx1030", 32), ("gfx1100", 32)];
const WORK_ITEMS: u32 = 40;
/// The interpreter's NaNs.
const NANS: [u128; 3] = [0x7e00, 0x7fc0_0000, 0x7ff8 << 48];
const SEED: u32 = 1234;

/// Runs `@k` with `step` before each instruction. Its arguments are the `buffers`, and then the `numbers`.
fn run(
    code: &[u8],
    work_items: u32,
    buffers: &[&[u8]],
    numbers: &[u32],
    step: impl Fn(&mut StoppedWave) + Send + Sync + 'static,
) {
    let mut device = Emulator::default();
    device.step_with(Arc::new(step));
    let program = Program::load(&mut device, CodeObject::parse(code).unwrap()).unwrap();
    let buffer =
        |bytes: &&[u8]| KernelArgument::Buffer(device.allocate("a buffer", bytes, Protection::ReadWrite).unwrap());
    let mut arguments: Vec<_> = buffers.iter().map(buffer).collect();
    arguments.extend(numbers.iter().map(|number| KernelArgument::Value(number.to_le_bytes().into())));
    let launch = Launch { work_group: vec![work_items], ..Launch::new(&[work_items]) };
    program.launch(&mut device, Some("k"), &launch, &arguments).unwrap();
}

fn active_lanes(wave: &StoppedWave) -> impl Iterator<Item = usize> + use<> {
    let exec = wave.exec();
    (0..64).filter(move |lane| exec >> lane & 1 == 1)
}

fn agree(found: &Bytes, expected: &Bytes) -> bool {
    found.iter().zip(expected).all(|pair| !matches!(pair, (Some(found), Some(expected)) if found != expected))
}

/// What the interpreter has in each variable of one work-item, at each volatile store to global memory.
fn values_at_breakpoints(module: &Module, id: u32) -> Vec<HashMap<String, Bytes>> {
    let context = &module.declarations;
    let mut addresses = HashMap::new();
    let mut breakpoints = Vec::new();
    let mut observe = |Observation { body, inst, result, memory }: Observation| {
        for record in body.debug_records.iter().filter(|record| record.operand == Some(inst.into())) {
            addresses.insert(context.debug_string(record.variable, "name"), (*record, result.bits().unwrap()));
        }
        let Some((pointer, _)) = body[inst].memory_access() else { return };
        if context.address_space(body.value_type(context, pointer)) != Some(address_space::GLOBAL) {
            return;
        }
        let mut values = HashMap::from([("shared".to_owned(), SEED.to_le_bytes().map(Some).to_vec())]);
        for (name, &(record, mut address)) in &addresses {
            if name == "indirect" {
                let bytes = memory.bytes(address, 4).unwrap().iter().rev();
                address = bytes.fold(0, |high, byte| high << 8 | u128::from(byte.unwrap()));
            }
            let size = context.debug_variable_size(record.variable).unwrap();
            values.insert(name.clone(), memory.bytes(address, size).unwrap().to_vec());
        }
        breakpoints.push(values);
    };
    let mut interpreter = Interpreter::new(module).unwrap();
    let out = interpreter.memory.allocate(4 * u64::from(WORK_ITEMS)).unwrap();
    interpreter.observer = Some(&mut observe);
    let arguments = [out.into(), SEED.into()].map(Datum::Bits);
    interpreter.call(context.find_global("k").unwrap(), id, &arguments).unwrap();
    breakpoints
}

/// Checks every variable of every frame at each breakpoint. Returns each list of variables that was seen, in which `?`
/// marks one that is optimised out.
fn check_breakpoints(code: &[u8], wave_size: u32) -> BTreeSet<String> {
    let reference = wavesmith::read(include_bytes!("variables.ll")).unwrap();
    let expected: Vec<_> = (0..WORK_ITEMS).map(|id| values_at_breakpoints(&reference, id).into_iter()).collect();
    let state = Arc::new(Mutex::new((expected, BTreeSet::new())));
    let (debugger, shared_state) = (Debugger::new(code, wave_size), state.clone());
    run(code, WORK_ITEMS, &[&[0; 4 * WORK_ITEMS as usize]], &[SEED], move |wave| {
        let (expected, seen) = &mut *shared_state.lock().unwrap();
        for lane in active_lanes(wave)
            .filter(|_| wave.instruction.opcode.info().mnemonic.starts_with("global_store"))
            .collect::<Vec<_>>()
        {
            let values = expected[(wave.index * wave_size) as usize + lane].next().unwrap();
            let mut names = Vec::new();
            for (name, found) in debugger.variables(wave, lane) {
                assert!(agree(&found, &values[name]), "{name} of lane {lane} is {found:?}, not {:?}", values[name]);
                names.push(format!("{name}{}", if found.iter().all(Option::is_none) { "?" } else { "" }));
            }
            seen.insert(names.join(" "));
        }
    });
    let (expected, seen) = &*state.lock().unwrap();
    assert!(expected.iter().all(|rest| rest.len() == 0), "every breakpoint is reached");
    seen.clone()
}

fn variables_module() -> Module {
    wavesmith::read(include_str!("variables.ll").replace(";DEVICE", "").as_bytes()).unwrap()
}

#[test]
fn unoptimised_code_shows_every_variable_of_every_frame() {
    let kernel = "n id pair indirect shared";
    let lists =
        ["", "x i table ", "x i table step ", "y x i table step doubled "].map(|inner| inner.to_owned() + kernel);
    for (processor, wave_size) in TARGETS {
        let code = compile(variables_module(), processor, 0, FileType::CodeObject);
        assert_eq!(check_breakpoints(&code, wave_size), lists.clone().into(), "on {processor}");
    }
    let text = String::from_utf8(compile(variables_module(), "gfx900", 0, FileType::Assembly)).unwrap();
    let assembled =
        assemble("variables.s", &text, &AssemblerOptions::new(None, OutputKind::Loadable)).into_result().unwrap();
    assert_eq!(check_breakpoints(&assembled, 64), lists.into());
}

#[test]
fn optimised_code_shows_memory_and_single_values() {
    for (processor, wave_size) in TARGETS {
        let lists = check_breakpoints(&compile(variables_module(), processor, 2, FileType::CodeObject), wave_size);
        let shown: BTreeSet<&str> = lists.iter().flat_map(|list| list.split(' ')).collect();
        for name in ["n", "id", "pair", "shared", "x", "table", "step", "doubled", "y", "i?", "indirect?"] {
            assert!(shown.contains(name), "{name} is in none of {lists:?} on {processor}");
        }
    }
}

/// The instructions of `@k` that have a name and give a number.
fn named_numbers<'a>(context: &'a Declarations, body: &'a Body) -> impl Iterator<Item = (&'a str, Inst)> {
    let is_number = |inst: &Inst| {
        let ty = body[*inst].ty;
        // The interpreter has other addresses.
        body[*inst].op != Op::Cast(CastOp::PtrToInt)
            && (context.int_bits(ty).is_some() || context.float_kind(ty).is_some())
            && matches!(context.bit_size(ty), 8 | 16 | 32 | 64)
    };
    body.all_insts()
        .filter(is_number)
        .map(|inst| (body.name(body[inst].name), inst))
        .filter(|(name, _)| !name.is_empty())
}

/// A random kernel in which each number is a variable. Its terminators have no location, so those that a loop computes
/// count as declared outside it.
fn with_variables(case: &Case) -> Module {
    let text = case.text(Flavour::Device);
    let plain = wavesmith::read(text.as_bytes()).unwrap();
    let kernel = plain.declarations.find_global("k").unwrap();
    let (context, body) = (&plain.declarations, &plain.bodies[kernel]);
    let mut records = String::new();
    for (name, inst) in named_numbers(context, body) {
        let (ty, bits) = (wavesmith_frontend::type_name(context, body[inst].ty), context.bit_size(body[inst].ty));
        let variable = format!("!DILocalVariable(name: \"{name}\", scope: !9000, type: !DIBasicType(size: {bits}))");
        records += &format!("#dbg_value({ty} %{name}, {variable}, !DIExpression(), !9001)\n");
    }
    let end = text.find("@k(").and_then(|start| Some(start + text[start..].find("ret void")?)).unwrap();
    let metadata = "!9000 = distinct !DISubprogram(name: \"k\", file: !DIFile(filename: \"k\"))\n\
        !9001 = !DILocation(line: 1, scope: !9000)";
    let mut module = wavesmith::read([&text[..end], &records, &text[end..], metadata].concat().as_bytes()).unwrap();
    let body = &mut module.bodies[kernel];
    let location = body.debug_records[0].location;
    for instruction in
        body.insts.values_mut().filter(|instruction| !matches!(instruction.op, Op::Br | Op::CondBr | Op::Switch))
    {
        instruction.metadata = module.declarations.with_attachment(instruction.metadata, Symbol::DBG, location);
    }
    module
}

/// For each work-item and each named number, the values that the interpreter gives it. `None` is poison or a NaN,
/// either of which may have any bits.
fn interpreted_values(case: &Case) -> HashMap<(u32, String), HashSet<Option<u128>>> {
    let module = wavesmith::read(case.text(Flavour::Reference).as_bytes()).unwrap();
    let kernel = module.declarations.find_global("k").unwrap();
    let mut values: HashMap<_, HashSet<_>> = HashMap::new();
    for id in 0..case.work_items {
        let mut observe = |Observation { body, inst, result, .. }: Observation| {
            if std::ptr::eq(body, &module.bodies[kernel]) {
                values
                    .entry((id, body.name(body[inst].name).to_owned()))
                    .or_default()
                    .insert(result.bits().filter(|bits| !NANS.contains(bits)));
            }
        };
        let mut interpreter = Interpreter::new(&module).unwrap();
        let [output, input] = [&vec![0; case.output_bytes()], &case.input].map(|contents| {
            let address = interpreter.memory.allocate(contents.len() as u64).unwrap().into();
            let bytes: Bytes = contents.iter().copied().map(Some).collect();
            interpreter.memory.bytes(address, contents.len() as u64).unwrap().copy_from_slice(&bytes);
            address
        });
        interpreter.observer = Some(&mut observe);
        let arguments = [output, input, case.uniforms[0].into(), case.uniforms[1].into(), id.into()].map(Datum::Bits);
        interpreter.call(kernel, id, &arguments).unwrap();
    }
    values
}

/// `WAVESMITH_DEBUG_SEEDS` asks for more kernels.
#[test]
fn registers_of_random_kernels_hold_what_their_variables_do() {
    let seeds = std::env::var("WAVESMITH_DEBUG_SEEDS").map_or(16, |count| count.parse().unwrap());
    let compared = Arc::new(Mutex::new((0u64, BTreeMap::new())));
    for seed in 0..seeds {
        let (processor, wave_size) = TARGETS[seed as usize / 2 % TARGETS.len()];
        let generate = [wavesmith_generator::generate, wavesmith_generator::generate_with_patterns][seed as usize % 2];
        let case = generate(seed, processor.parse().unwrap());
        if !matches!(case.oracle, Oracle::Interpreter) {
            continue;
        }
        let code = compile(with_variables(&case), processor, 2, FileType::CodeObject);
        let (debugger, expected, compared) =
            (Debugger::new(&code, wave_size), interpreted_values(&case), compared.clone());
        let visits = Mutex::new(HashMap::new());
        run(&code, case.work_items, &[&vec![0; case.output_bytes()], &case.input], &case.uniforms, move |wave| {
            // Each instruction is looked at only the first times, and in one lane.
            let visit = *visits.lock().unwrap().entry(wave.address).and_modify(|count| *count += 1).or_insert(0);
            let lanes: Vec<_> = active_lanes(wave).filter(|_| visit < 2).collect();
            let Some(&lane) = lanes.get(wave.address as usize / 4 % lanes.len().max(1)) else { return };
            let id = wave.index * wave_size + lane as u32;
            for (name, found) in debugger.variables(wave, lane).into_iter().filter(|(_, found)| found[0].is_some()) {
                let Some(values) = expected.get(&(id, name.to_owned())) else { continue };
                let is_right =
                    |value: &Option<u128>| value.is_none_or(|bits| agree(&found, &bits.to_le_bytes().map(Some).into()));
                let (count, faults) = &mut *compared.lock().unwrap();
                *count += 1;
                if !values.iter().any(is_right) {
                    let describe = || format!("%{name} is {found:x?} at {:#x}, and none of {values:x?}", wave.address);
                    faults.entry(seed).or_insert_with(describe);
                }
            }
        });
    }
    let (count, faults) = &*compared.lock().unwrap();
    println!("{count} values compared");
    assert!(
        *count > 1000 && faults.is_empty(),
        "{count} values were compared, and these seeds have wrong ones: {faults:#?}"
    );
}
