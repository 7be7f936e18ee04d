//! The kernels of the growth benchmark compile correctly, also when so few registers are allowed that lane masks spill
//! to memory.

use rayon::prelude::*;
use wavesmith::{FileType, Options};
use wavesmith_fuzz::shapes::{OWN_WORDS, SHAPES};
use wavesmith_midend::Hooks;
use wavesmith_midend::interpret::{Datum, Interpreter};
use wavesmith_runtime::{CodeObject, Device, Emulator, KernelArgument, Launch, Program, Protection};

const SIZE: usize = 4000;
const WORK_ITEMS: u32 = 64;

fn data() -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    let word = |index| if index % OWN_WORDS == 1 { 0 } else { random.u32(..) };
    (0..WORK_ITEMS as usize * OWN_WORDS).map(word).flat_map(u32::to_le_bytes).collect()
}

fn interpret(text: &str, data: &[u8]) -> Vec<u8> {
    let module = wavesmith::read(text.as_bytes()).unwrap();
    let mut interpreter = Interpreter::new(&module).unwrap();
    let address = interpreter.memory.allocate(data.len() as u64).unwrap().into();
    let bytes = interpreter.memory.bytes(address, data.len() as u64).unwrap();
    for (to, &byte) in bytes.iter_mut().zip(data) {
        *to = Some(byte);
    }
    for id in 0..WORK_ITEMS {
        interpreter.call(module.declarations.find_global("k").unwrap(), id, &[Datum::Bits(address)]).unwrap();
    }
    interpreter.memory.bytes(address, data.len() as u64).unwrap().iter().map(|byte| byte.unwrap()).collect()
}

/// Compiles and runs a kernel. Returns its buffer afterwards, and its bytes of scratch.
fn emulate(text: &str, processor: &str, data: &[u8]) -> (Vec<u8>, u32) {
    let mut module = wavesmith::read(text.as_bytes()).unwrap();
    let hooks = Hooks { verify: true, ..Hooks::default() };
    let options = Options { hooks, ..Options::new(processor.parse().unwrap(), FileType::CodeObject) };
    wavesmith::optimise(&mut module, 2, &options).unwrap();
    let code = CodeObject::parse(&wavesmith::generate(&mut module, &options).unwrap()).unwrap();
    let scratch = code.kernel(Some("k")).unwrap().descriptor.private_segment_fixed_size;
    let device = &mut Emulator::default().with_warnings_as_errors();
    let mut found = data.to_vec();
    let program = Program::load(device, code).unwrap();
    let buffer = device.allocate("the data", data, Protection::ReadWrite).unwrap();
    program.launch(device, Some("k"), &Launch::new(&[WORK_ITEMS]), &[KernelArgument::Buffer(buffer)]).unwrap();
    device.read(buffer, &mut found).unwrap();
    (found, scratch)
}

#[test]
fn each_shape_agrees_with_the_interpreter() {
    let data = data();
    SHAPES.par_iter().for_each(|&(name, write)| {
        let text = write(SIZE);
        let group = "\"amdgpu-flat-work-group-size\"";
        let cramped = text.replace(group, &format!("\"amdgpu-num-vgpr\"=\"16\" {group}"));
        let expected = interpret(&text, &data);
        assert!(expected != data, "{name} does nothing");
        for (text, processor) in [(&text, "gfx900"), (&cramped, "gfx701"), (&cramped, "gfx900"), (&cramped, "gfx942")] {
            let (found, scratch) = emulate(text, processor, &data);
            assert!(found == expected, "{name} is wrong on {processor}");
            match name {
                "nested" if processor == "gfx701" => assert!(scratch > 0, "no mask went to memory"),
                "early-exits" => assert_eq!(scratch, 0, "each exit saves a mask"),
                _ => {}
            }
        }
    });
}

#[test]
fn a_deep_nest_jumps_beyond_the_reach_of_a_branch() {
    let data = data();
    let text = wavesmith_fuzz::shapes::nested(4 * SIZE);
    let options = Options::new("gfx900".parse().unwrap(), FileType::Assembly);
    let assembly = wavesmith::generate(&mut wavesmith::read(text.as_bytes()).unwrap(), &options).unwrap();
    assert!(String::from_utf8(assembly).unwrap().contains("s_setpc_b64 vcc"));
    // The outermost loop is made to repeat, so that a jump backwards is taken too.
    let text = text.replace("%turned1, %most", "%turned1, 3");
    assert!(emulate(&text, "gfx900", &data).0 == interpret(&text, &data));
}

#[test]
fn masks_go_to_memory_where_few_vgprs_survive_a_call() {
    let text = wavesmith_fuzz::shapes::nested(2 * SIZE).replace("\"1,256\"", "\"1,1024\"");
    let text = text.replace("  ret void", "  call void @other()\n  ret void")
        + "define weak void @other() noinline { ret void }";
    let data = data();
    assert!(emulate(&text, "gfx900", &data).0 == interpret(&text, &data));
}
