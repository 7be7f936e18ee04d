//! Chooses a structured program at random.

use fastrand::Rng;

use super::program::{
    Condition, DATA, FLAGS, Function, HASH, Jump, LANE, Loop, Operand, Operator, Program, STEPS, Statement, UNIFORM,
    Variable,
};
use crate::case::COUNTERS;

const MAX_DEPTH: u32 = 4;

/// Where a statement stands.
#[derive(Clone, Copy)]
struct Place {
    depth: u32,
    is_in_loop: bool,
}

struct Chooser<'a> {
    rng: &'a mut Rng,
    has_tokens: bool,
    /// How many functions a statement may call.
    functions: usize,
}

pub fn program(rng: &mut Rng) -> Program {
    let has_tokens = rng.u32(..3) == 0;
    let mut chooser = Chooser { rng, has_tokens, functions: 0 };
    let mut functions = Vec::new();
    for _ in 0..chooser.pick(&[0, 0, 1, 2]) {
        let attribute = chooser.pick(&["", "", "noinline", "alwaysinline"]);
        let (array_words, copy_alignment) = (chooser.pick(&[64, 100, 1024]), chooser.pick(&[4, 32, 256]));
        functions.push(Function {
            attribute,
            array_words,
            copy_alignment,
            body: chooser.block(Place { depth: 1, is_in_loop: false }),
        });
        chooser.functions += 1;
    }
    let top = Place { depth: 0, is_in_loop: false };
    let mut kernel = chooser.block(top);
    kernel.push(Statement::Loop(chooser.repetition(top)));
    kernel.push(Statement::Ballot(Condition::Literal(true)));
    kernel.extend((chooser.rng.u32(..16) == 0).then_some(Statement::CountDown));
    kernel.extend(chooser.exchange());
    // The two sides of a branch may run in either order, so only a loop outside all branches can watch a counter. No
    // token ties an atomic to a loop, so a program with tokens watches none. Counter 0 takes all other counts.
    let loops = kernel.iter_mut().filter_map(|statement| match statement {
        Statement::Loop(repetition) if !has_tokens => Some(repetition),
        _ => None,
    });
    for (counter, repetition) in (1..COUNTERS).zip(loops) {
        repetition.counter = chooser.rng.bool().then_some(counter);
    }
    Program { has_tokens, functions, kernel }
}

fn flag_test(flag: Variable, is_clear: bool) -> Condition {
    let left = Operand::Variable(flag);
    Condition::Compare { left, right: Operand::Constant(0), mask: u32::MAX, is_equal: is_clear }
}

impl Chooser<'_> {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn operand(&mut self) -> Operand {
        let data = self.rng.usize(DATA);
        match self.rng.u32(..5) {
            0 => Operand::Constant(self.rng.u32(..8)),
            _ => Operand::Variable(self.pick(&[HASH, LANE, LANE, STEPS, UNIFORM, data, data])),
        }
    }

    fn condition(&mut self) -> Condition {
        match self.rng.u32(..12) {
            0 => Condition::Literal(self.rng.bool()),
            1..3 => flag_test(self.rng.usize(FLAGS), self.rng.bool()),
            3..8 => Condition::Compare {
                left: Operand::Variable(LANE),
                right: Operand::Variable(STEPS),
                mask: self.pick(&[1, 3, 3, 7]),
                is_equal: self.rng.u32(..4) > 0,
            },
            _ => Condition::Compare {
                left: self.operand(),
                right: self.operand(),
                mask: self.pick(&[1, 2, 3, 6]),
                is_equal: self.rng.bool(),
            },
        }
    }

    fn block(&mut self, place: Place) -> Vec<Statement> {
        let mut statements = Vec::new();
        for _ in 0..self.rng.usize(1..=4) {
            if place.depth > 0 && place.depth < MAX_DEPTH && self.rng.u32(..6) == 0 {
                let flag = self.rng.usize(FLAGS);
                statements.push(self.raise_flag(flag, place));
                statements.push(self.branch_on(flag_test(flag, false), place));
            } else {
                statements.push(self.statement(place));
            }
        }
        statements
    }

    /// A barrier, perhaps in a loop, before which some lanes publish their hashes and return.
    fn exchange(&mut self) -> Vec<Statement> {
        let (condition, flag) = (self.condition(), self.rng.usize(FLAGS));
        let leave = |condition, first| Statement::JumpIf(vec![condition], first, Jump::Return);
        let publish_and_flag = vec![Statement::Publish, Statement::Set(flag, 1)];
        let body = match self.rng.u32(..8) {
            0 | 1 => return vec![Statement::Gather],
            2 => vec![leave(condition, vec![Statement::Publish]), Statement::Gather],
            3 => vec![
                Statement::Set(flag, 0),
                Statement::If(condition, publish_and_flag, Vec::new()),
                leave(flag_test(flag, false), Vec::new()),
                Statement::Gather,
            ],
            4 => vec![
                Statement::Set(flag, 0),
                Statement::If(condition, vec![Statement::Gather], publish_and_flag),
                leave(flag_test(flag, false), Vec::new()),
                Statement::Gather,
            ],
            _ => return Vec::new(),
        };
        if self.rng.bool() {
            return body;
        }
        let (limit, condition) = (Operand::Variable(UNIFORM), Condition::Literal(true));
        vec![Statement::Loop(Loop { limit, condition, tests_first: self.rng.bool(), counter: None, body })]
    }

    /// A branch that does some work and then sets a flag.
    fn raise_flag(&mut self, flag: Variable, place: Place) -> Statement {
        let mut work = self.block(Place { depth: place.depth + 1, ..place });
        work.push(Statement::Set(flag, 1));
        Statement::If(self.condition(), work, Vec::new())
    }

    fn branch_on(&mut self, condition: Condition, place: Place) -> Statement {
        if self.rng.u32(..4) == 0 { self.choice(condition, place) } else { self.jump(condition, place) }
    }

    fn choice(&mut self, condition: Condition, place: Place) -> Statement {
        let inner = Place { depth: place.depth + 1, ..place };
        let otherwise = if self.rng.u32(..3) == 0 { self.block(inner) } else { Vec::new() };
        Statement::If(condition, self.block(inner), otherwise)
    }

    fn jump(&mut self, condition: Condition, place: Place) -> Statement {
        let jumps = [Jump::Return, Jump::Break, Jump::Break, Jump::Continue];
        let jump = if place.is_in_loop { self.pick(&jumps) } else { Jump::Return };
        let has_work = self.has_tokens && place.depth < MAX_DEPTH;
        let mut first = if has_work { self.block(Place { depth: place.depth + 1, ..place }) } else { Vec::new() };
        first.extend(self.rng.bool().then_some(Statement::Publish));
        let mut conditions = vec![condition];
        conditions.extend((self.rng.u32(..4) == 0).then(|| self.condition()));
        Statement::JumpIf(conditions, first, jump)
    }

    fn repetition(&mut self, place: Place) -> Loop {
        let inner = Place { depth: place.depth + 1, is_in_loop: true };
        let mut body = self.block(inner);
        let condition = match self.rng.u32(..4) {
            0 => self.condition(),
            1 if inner.depth < MAX_DEPTH => {
                let flag = self.rng.usize(FLAGS);
                body.push(self.raise_flag(flag, inner));
                flag_test(flag, true)
            }
            _ => Condition::Literal(true),
        };
        let limit = if self.rng.bool() { Operand::Constant(3) } else { self.operand() };
        Loop { limit, condition, tests_first: self.rng.bool(), counter: None, body }
    }

    fn statement(&mut self, place: Place) -> Statement {
        let may_nest = place.depth < MAX_DEPTH;
        match self.rng.u32(..20) {
            0..4 if may_nest => {
                let condition = self.condition();
                self.choice(condition, place)
            }
            4 | 5 if may_nest => Statement::Loop(self.repetition(place)),
            6..9 => {
                let condition = self.condition();
                self.jump(condition, place)
            }
            9 | 17 if self.functions > 0 => Statement::Call(self.rng.usize(..self.functions)),
            10..13 => Statement::Set(self.rng.usize(FLAGS), self.pick(&[0, 1, 1, 2])),
            13 => Statement::ReadFirstLane { to: self.rng.usize(DATA), from: self.pick(&[HASH, LANE, DATA.start]) },
            14 | 15 => self.computation(),
            16 => Statement::Count,
            _ if self.rng.bool() => Statement::Ballot(Condition::Literal(true)),
            _ => Statement::Ballot(self.condition()),
        }
    }

    fn computation(&mut self) -> Statement {
        let operator = self.pick(&[Operator::Add, Operator::Xor, Operator::Multiply, Operator::ShiftRight]);
        let right = match operator {
            Operator::ShiftRight => Operand::Constant(self.rng.u32(1..4)),
            _ => self.operand(),
        };
        Statement::Compute(self.rng.usize(DATA), operator, self.operand(), right)
    }
}
