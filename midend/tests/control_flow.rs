//! Random control-flow graphs, lowered and then run as a wave. Each lane must compute what it did before, the wave
//! must be able to follow the annotations, and whatever is called uniform must be.

mod common;

use std::collections::VecDeque;
use std::fmt::Write;

use common::{Random, lower, read};
use wavesmith_frontend::intrinsic::Intrinsic;
use wavesmith_frontend::ir::{Block, Body, Cfg, GlobalId, Inst, Module, Op};
use wavesmith_frontend::print_module;
use wavesmith_midend::interpret::{Datum, Interpreter, Observation};
use wavesmith_midend::{LoweredFunction, Region};

const LANES: u32 = 6;

/// Each block carries `%u` (uniform where control flow lets it be), `%d`, a flag and a count of steps in phis, and
/// also uses the `%d` of its immediate dominator. Backward branches are taken only while steps are left.
fn random_function(random: &mut Random) -> String {
    let count = 2 + random.below(16);
    let (backward_in, divergent_in) = (2 + random.below(8), 1 + random.below(4));
    let mut successors: Vec<Vec<usize>> = Vec::new();
    for block in 0..count {
        let ways = if block + 1 == count { 0 } else { [0, 1, 1, 2, 2, 2, 2, 2, 2, 2, 2, 9][random.below(12)] };
        let reach = if random.below(2) == 0 { 3 } else { count };
        let mut target = |way| match way > 0 && block > 0 && random.below(backward_in) == 0 {
            true => 1 + random.below(block),
            false => block + 1 + random.below(reach.min(count - block - 1)),
        };
        successors.push((0..ways).map(&mut target).collect());
    }
    let reaches = |avoided: usize, goal: usize| {
        let (mut seen, mut pending) = (vec![false; count], vec![0]);
        while let Some(block) = pending.pop() {
            if block != avoided && !std::mem::replace(&mut seen[block], true) {
                pending.extend(&successors[block]);
            }
        }
        seen[goal]
    };
    let mut text = "declare i32 @llvm.amdgcn.workitem.id.x()\ndefine i32 @f(i32 inreg %seed) {\n".to_string();
    for block in 0..count {
        let edges =
            || (0..count).flat_map(|from| successors[from].iter().filter(|&&to| to == block).map(move |_| from));
        _ = writeln!(text, "b{block}:");
        for (name, ty, start) in [
            ("u", "i32", "add i32 %seed, 0"),
            ("n", "i32", "add i32 0, 0"),
            ("p", "i1", "add i1 0, 0"),
            ("d", "i32", "call i32 @llvm.amdgcn.workitem.id.x()"),
        ] {
            let entries: Vec<_> = edges().map(|from| format!("[%{name}{from}, %b{from}]")).collect();
            let source = if entries.is_empty() { start.into() } else { format!("phi {ty} {}", entries.join(", ")) };
            _ = writeln!(text, "  %{name}in{block} = {source}");
        }
        let earlier = (0..block).rev().find(|&other| !reaches(other, block) && random.below(2) == 0);
        let earlier = earlier.map_or("1".into(), |other| format!("%{}{other}", ["u", "d"][random.below(2)]));
        let source = if random.below(divergent_in) == 0 { "d" } else { "u" };
        _ = writeln!(
            text,
            "  %ua{block} = mul i32 %uin{block}, 1664525\n  %u{block} = add i32 %ua{block}, {}\n  %n{block} = add i32 %nin{block}, 1
  %da{block} = xor i32 %din{block}, {earlier}\n  %db{block} = mul i32 %da{block}, -1640531535\n  %z{block} = zext i1 %pin{block} to i32
  %dc{block} = add i32 %db{block}, %z{block}\n  %d{block} = add i32 %dc{block}, %u{block}\n  %x{block} = lshr i32 %{source}{block}, 28
  %live{block} = icmp ult i32 %n{block}, 30\n  %k{block} = select i1 %live{block}, i32 %x{block}, i32 15
  %p{block} = icmp ugt i32 %k{block}, 7\n  %q{block} = xor i1 %p{block}, true",
            random.next() as i32
        );
        _ = match successors[block][..] {
            [] => writeln!(text, "  ret i32 %d{block}"),
            [only] => writeln!(text, "  br label %b{only}"),
            [first, second] if first > block && second > block && random.below(3) == 0 => {
                writeln!(text, "  br i1 %pin{block}, label %b{first}, label %b{second}")
            }
            [first, second] if random.below(2) == 0 => {
                writeln!(text, "  br i1 %p{block}, label %b{first}, label %b{second}")
            }
            [first, second] => writeln!(text, "  br i1 %q{block}, label %b{second}, label %b{first}"),
            [default, ref cases @ ..] => {
                let cases: Vec<_> =
                    cases.iter().enumerate().map(|(case, to)| format!("i32 {case}, label %b{to}")).collect();
                writeln!(text, "  switch i32 %k{block}, label %b{default} [{}]", cases.join(" "))
            }
        };
    }
    text + "}\n"
}

type Trace = VecDeque<(Inst, Datum)>;

fn run_lane(module: &Module, function: GlobalId, lane: u32, seed: u32) -> (Datum, Trace) {
    let mut trace = Trace::new();
    let mut record = |seen: Observation| trace.push_back((seen.inst, seen.result.clone()));
    let mut interpreter = Interpreter::new(module).unwrap();
    interpreter.observer = Some(&mut record);
    let result = interpreter.call(function, lane, &[Datum::Bits(seed.into())]);
    (result.unwrap_or_else(|error| panic!("{error}\n{}", print_module(module))), trace)
}

/// Replays the lanes' traces in lock step, as a wave with an `exec` mask would run them.
fn replay_as_wave(body: &Body, lowered: &LoweredFunction, mut traces: Vec<Trace>) -> Result<(), String> {
    let all = (1u32 << LANES) - 1;
    let (mut block, mut exec) = (body.entry(), all);
    let mut masks = vec![0u32; body.insts.len()];
    loop {
        for &inst in &body[block].insts {
            let instruction = &body[inst];
            // Lanes that were switched off run the phis of a join too: each took its own edge to it.
            let resumed = body[block].insts.iter().find(|&&other| {
                matches!(body[other].intrinsic(), Some(Intrinsic::AmdgcnEndCf | Intrinsic::AmdgcnElse))
            });
            if let Some(&resumed) = resumed.filter(|_| inst == body[block].insts[0]) {
                exec |= masks[body[resumed].operands[0].as_inst().unwrap().as_u32() as usize];
            }
            let lanes = (0..LANES).filter(|lane| exec >> lane & 1 == 1);
            let results: Vec<_> = lanes.map(|lane| (lane, traces[lane as usize].pop_front())).collect();
            if results.iter().any(|result| result.1.as_ref().map(|entry| entry.0) != Some(inst)) {
                return Err(format!("a lane is not at {inst} with the wave"));
            }
            let values = || results.iter().filter_map(|(lane, entry)| Some((*lane, entry.as_ref()?.1.bits()?)));
            let lanes_with =
                |wanted: u128| values().filter(|value| value.1 == wanted).fold(0, |mask, value| mask | 1 << value.0);
            let is_mask = instruction.ty == wavesmith_frontend::ir::Type::I64;
            if !is_mask
                && lowered.uniformity.is_uniform(inst)
                && values().any(|value| Some(value.1) != values().next().map(|first| first.1))
            {
                return Err(format!("{inst} is called uniform but is not: {instruction:?}"));
            }
            let condition = instruction.operands.first().and_then(|&operand| body.definition(operand));
            let place = inst.as_u32() as usize;
            match (instruction.op, instruction.intrinsic()) {
                (Op::Ret, _) => return if exec == all { Ok(()) } else { Err("'ret' runs without some lanes".into()) },
                (Op::ExtractValue, _) if is_mask => masks[place] = lanes_with(1),
                (_, Some(Intrinsic::AmdgcnIfBreak)) => masks[place] |= lanes_with(1),
                (_, Some(Intrinsic::AmdgcnEndCf)) => {
                    masks[instruction.operands[0].as_inst().unwrap().as_u32() as usize] = 0
                }
                (Op::Br | Op::CondBr, _) => {
                    let going_to = |target: Block| lanes_with(target.as_u32().into());
                    let (first, last) = (instruction.blocks[0], instruction.blocks[instruction.blocks.len() - 1]);
                    let is_loop = condition.and_then(|condition| condition.intrinsic()) == Some(Intrinsic::AmdgcnLoop);
                    let is_annotated = is_loop || condition.is_some_and(|condition| condition.op == Op::ExtractValue);
                    let (preferred, other) = if is_loop { (last, first) } else { (first, last) };
                    block = if going_to(preferred) != 0 { preferred } else { other };
                    if !is_annotated && (going_to(block) != exec || lowered.uniformity.is_divergent(inst)) {
                        return Err(format!("the divergent branch {inst} has no annotation"));
                    }
                    exec = going_to(block);
                }
                _ => {}
            }
        }
    }
}

/// The shape that selection relies on.
fn check_shape(body: &Body, lowered: &LoweredFunction) {
    let cfg = Cfg::new(body);
    let place = |block| body.layout.iter().position(|&other| other == block).unwrap();
    for &region in &lowered.regions {
        let (first, last) = match region {
            Region::If { branch, join } | Region::Else { branch, join } => {
                assert_eq!(cfg.predecessors(join).len(), 2);
                (place(branch) + 1, place(join))
            }
            Region::Loop { header, latch, exit } => {
                assert_eq!(cfg.predecessors(exit), [latch]);
                (place(header), place(exit))
            }
        };
        for &inside in &body.layout[first..last] {
            assert!(!body.successors(inside).is_empty());
            assert!(body.successors(inside).iter().all(|&next| (first..=last).contains(&place(next))));
            assert!(
                place(inside) == first
                    || cfg.predecessors(inside).iter().all(|&from| (first..last).contains(&place(from)))
            );
        }
    }
}

#[test]
fn random_graphs_run_as_waves() {
    let count = std::env::var("WAVESMITH_RANDOM_CASES").map_or(1500, |count| count.parse().unwrap());
    for seed in 0..count {
        let text = random_function(&mut Random(seed));
        let ((original, function), (module, lowered)) = (read(&text), lower(&text));
        check_shape(&module.bodies[function], &lowered);
        for argument in [seed as u32, !seed as u32 / 3] {
            let (results, traces): (Vec<_>, Vec<_>) =
                (0..LANES).map(|lane| run_lane(&module, function, lane, argument)).unzip();
            let expected: Vec<_> = (0..LANES).map(|lane| run_lane(&original, function, lane, argument).0).collect();
            assert_eq!(results, expected, "seed {seed}\n{text}\n{}", print_module(&module));
            if let Err(fault) = replay_as_wave(&module.bodies[function], &lowered, traces) {
                panic!("seed {seed}: {fault}\n{}", print_module(&module));
            }
        }
    }
}

#[test]
fn an_endless_loop_under_divergence_leads_to_the_join() {
    let text = "define void @f(i1 %c, ptr %p) {\n br i1 %c, label %spin, label %out
spin:\n store volatile i32 0, ptr %p\n br label %spin\nout:\n ret void\n}";
    let (module, lowered) = lower(text);
    check_shape(&module.bodies[read(text).1], &lowered);
    assert!(lowered.regions.iter().any(|region| matches!(region, Region::Loop { .. })));
}

#[test]
fn a_counter_stays_uniform_through_a_divergent_break() {
    let text = "define i32 @f(i32 %limit, i32 inreg %n) {\nentry:\n br label %head
head:\n %i = phi i32 [0, %entry], [%next, %latch]\n %stop = icmp eq i32 %i, %limit\n br i1 %stop, label %out, label %latch
latch:\n %next = add i32 %i, 1\n %more = icmp ult i32 %next, %n\n br i1 %more, label %head, label %out\nout:\n ret i32 %i\n}";
    let (module, lowered) = lower(text);
    let body = &module.bodies[read(text).1];
    let counter = body.all_insts().find(|&inst| body.name(body[inst].name) == "i").unwrap();
    assert!(lowered.uniformity.is_uniform(counter));
    assert!(lowered.uniformity.is_divergent(body[body.terminator(*body.layout.last().unwrap())].operands[0]));
}
