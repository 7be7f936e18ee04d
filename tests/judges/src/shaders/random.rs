//! Random pixel shaders whose results are defined.
//!
//! A derivative is defined only where all four lanes of a quad run it. So there is none under a condition that differs
//! within a quad, and none after a kill or an exit of part of a quad. A demoted lane stays on for derivatives.

use std::fmt::Write;

use fastrand::Rng;

/// How many floats a shader keeps, and changes statement by statement.
const VARIABLES: usize = 4;
/// How many dwords each lane has in the output buffer. The buffer's last dword is a counter.
pub const SLOTS: u32 = 4;
pub const ATTRIBUTES: u32 = 2;
const MAX_DEPTH: u32 = 3;

const PARAMETERS: &str = "i32 inreg %table, i32 inreg %primitives, <8 x i32> inreg %image, <4 x i32> inreg %sampler, \
    <4 x i32> inreg %out, float inreg %uniform, float %i, float %j, float %quad, i32 %lane";

/// Which lanes must agree on a condition.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Agreement {
    Wave,
    Quad,
    None,
}

type Values = [String; VARIABLES];

struct Generator {
    random: Rng,
    /// Whether parameters are loaded into registers before they are interpolated, as from gfx11 on.
    loads_parameters: bool,
    text: String,
    names: u32,
    block: String,
    values: Values,
    /// Whether every quad that gets here has all its lanes.
    has_whole_quads: bool,
    /// Whether a loop around this place may still need whole quads in its next turn.
    must_keep_quads: bool,
    /// The blocks that leave the innermost loop early, or else the shader, each with its values.
    exits: Vec<(String, Values)>,
    exit_block: String,
    statements_left: u32,
    has_array: bool,
}

/// The text of the shader `@name`. Some export their colour, and some return it.
pub fn shader(name: &str, seed: u64, loads_parameters: bool) -> String {
    let mut random = Rng::with_seed(seed);
    let (returns, has_array) = (random.u32(..4) == 0, random.u32(..6) == 0);
    let mut generator = Generator {
        statements_left: random.u32(6..40),
        random,
        loads_parameters,
        text: String::new(),
        names: 0,
        block: "entry".into(),
        values: ["%i", "%j", "%quad", "%uniform"].map(String::from),
        has_whole_quads: true,
        must_keep_quads: false,
        exits: Vec::new(),
        exit_block: "end".into(),
        has_array,
    };
    if has_array {
        generator.line("%array = alloca [32 x float], addrspace(5)");
        generator.line("store volatile [32 x float] zeroinitializer, ptr addrspace(5) %array");
    }
    while generator.statements_left > 0 {
        generator.statement(0);
    }
    generator.join_exits();
    let result = if returns {
        let mut all = "poison".to_owned();
        for (index, value) in generator.values.clone().iter().enumerate() {
            all = generator.define(format!("insertelement <4 x float> {all}, float {value}, i32 {index}"));
        }
        generator.line(&format!("ret <4 x float> {all}"));
        "<4 x float>"
    } else {
        generator.export(0, true);
        generator.line("ret void");
        "void"
    };
    format!("define amdgpu_ps {result} @{name}({PARAMETERS}) #0 {{\nentry:\n{}}}\n", generator.text)
}

impl Generator {
    fn line(&mut self, line: &str) {
        writeln!(self.text, "  {line}").expect("a string takes all that is written");
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn define(&mut self, expression: String) -> String {
        let name = self.name("%v");
        self.line(&format!("{name} = {expression}"));
        name
    }

    fn start_block(&mut self, name: &str) {
        self.text += &format!("{name}:\n");
        self.block = name.to_owned();
    }

    fn value(&mut self) -> String {
        self.values[self.random.usize(..VARIABLES)].clone()
    }

    /// A multiple of a sixteenth, from 0 to `limit`.
    fn constant(&mut self, limit: u32) -> String {
        format!("{:?}", f64::from(self.random.u32(1..16 * limit)) / 16.0)
    }

    /// Gives a variable the fraction of a value, so that all stay finite.
    fn assign(&mut self, value: &str) {
        let fraction = self.define(format!("call float @llvm.amdgcn.fract(float {value})"));
        self.values[self.random.usize(..VARIABLES)] = fraction;
    }

    fn condition(&mut self, agreement: Agreement) -> String {
        let value = match agreement {
            Agreement::Wave => "%uniform".to_owned(),
            Agreement::Quad => "%quad".to_owned(),
            Agreement::None => self.value(),
        };
        let (predicate, bound) = (["olt", "oge"][self.random.usize(..2)], self.constant(1));
        self.define(format!("fcmp {predicate} float {value}, {bound}"))
    }

    fn agreement(&mut self) -> Agreement {
        [Agreement::Wave, Agreement::Quad, Agreement::Quad, Agreement::None, Agreement::None][self.random.usize(..5)]
    }

    /// A condition on which lanes may go for good.
    fn condition_for_leaving(&mut self) -> String {
        let agreement = self.agreement();
        let agreement = if self.must_keep_quads && agreement == Agreement::None { Agreement::Quad } else { agreement };
        self.has_whole_quads &= agreement != Agreement::None;
        self.condition(agreement)
    }

    fn statement(&mut self, depth: u32) {
        self.statements_left = self.statements_left.saturating_sub(1);
        match self.random.u32(..32) {
            0..6 if self.has_whole_quads => self.derivative(),
            6..9 if self.has_whole_quads => self.sample(),
            9..11 => self.interpolate(),
            11..15 if depth < MAX_DEPTH => self.branch(depth),
            15..17 if depth < MAX_DEPTH => self.repeat(depth),
            17 => self.kill(),
            18..20 => {
                let condition = self.rarely_false(Agreement::None);
                self.line(&format!("call void @llvm.amdgcn.wqm.demote(i1 {condition})"));
            }
            20..23 => self.write_memory(),
            23 if depth > 0 => self.leave_early(),
            23 => {
                let target = self.random.u32(1..8);
                self.export(target, false);
            }
            24..26 if self.has_array => self.use_array(),
            _ => {
                let (first, second, factor) = (self.value(), self.value(), self.constant(8));
                let product = self.define(format!("fmul float {first}, {factor}"));
                let operation = ["fadd", "fsub", "fmul"][self.random.usize(..3)];
                let result = self.define(format!("{operation} float {product}, {second}"));
                self.assign(&result);
            }
        }
    }

    fn rarely_false(&mut self, agreement: Agreement) -> String {
        let [first, second] = [(); 2].map(|()| self.condition(agreement));
        self.define(format!("or i1 {first}, {second}"))
    }

    fn kill(&mut self) {
        let first = self.condition_for_leaving();
        let second = self.condition(Agreement::Quad);
        let condition = self.define(format!("or i1 {first}, {second}"));
        self.line(&format!("call void @llvm.amdgcn.kill(i1 {condition})"));
    }

    fn derivative(&mut self) {
        let value = self.value();
        let bits = self.define(format!("bitcast float {value} to i32"));
        // Each pattern has two bits for each lane of a quad. They give coarse and fine derivatives along both axes.
        let patterns = [[0x55, 0x00], [0xaa, 0x00], [0xf5, 0xa0], [0xee, 0x44]][self.random.usize(..4)];
        let uses_lds = self.random.bool();
        let [far, near] = patterns.map(|pattern| {
            let moved = self.define(if uses_lds {
                format!("call i32 @llvm.amdgcn.ds.swizzle(i32 {bits}, i32 {})", 0x8000 | pattern)
            } else {
                format!("call i32 @llvm.amdgcn.mov.dpp(i32 {bits}, i32 {pattern}, i32 15, i32 15, i1 true)")
            });
            self.define(format!("bitcast i32 {moved} to float"))
        });
        let difference = self.define(format!("fsub float {far}, {near}"));
        let result = self.define(format!("call float @llvm.amdgcn.wqm(float {difference})"));
        let sum = self.define(format!("fadd float {result}, %i"));
        self.assign(&sum);
    }

    fn sample(&mut self) {
        let [x, y, other] = [(); 3].map(|()| self.value());
        let (place, extra) = (format!("float {x}, float {y}"), format!("float {other}"));
        let offset = format!("i32 {}", self.random.u32(..) & 0x3f3f);
        let (operation, address) = match self.random.u32(..10) {
            0 | 1 => ("sample", place),
            2 => ("sample.b", format!("{extra}, {place}")),
            3 => ("sample.c.cl.o", format!("{offset}, {extra}, {place}, float -1.0")),
            4 => ("sample.d", format!("{extra}, float %i, float 0.125, float %j, {place}")),
            5 => ("sample.l.o", format!("{offset}, {place}, {extra}")),
            6 => ("gather4.c", format!("{extra}, {place}")),
            7 => {
                let [x, y] = [x, y].map(|value| self.define(format!("fptrunc float {value} to half")));
                ("sample", format!("half {x}, half {y}"))
            }
            _ => ("getlod", place),
        };
        let channels = if operation.starts_with("gather") { 1 << self.random.u32(..4) } else { 15 };
        let texel = self.define(format!(
            "call <4 x float> @llvm.amdgcn.image.{operation}.2d(i32 {channels}, {address}, <8 x i32> %image, \
             <4 x i32> %sampler, i1 false, i32 0, i32 0)"
        ));
        let channel = if operation == "getlod" { 1 } else { self.random.u32(..4) };
        let value = self.define(format!("extractelement <4 x float> {texel}, i32 {channel}"));
        // A quad with one coordinate has a level of minus infinity.
        let is_finite = self.define(format!("fcmp ogt float {value}, -64.0"));
        let value = self.define(format!("select i1 {is_finite}, float {value}, float 0.25"));
        self.assign(&value);
    }

    fn interpolate(&mut self) {
        let place = format!("i32 {}, i32 {}, i32 %primitives", self.random.u32(..4), self.random.u32(..ATTRIBUTES));
        let result = if self.loads_parameters {
            let all = self.define(format!("call float @llvm.amdgcn.lds.param.load({place})"));
            let sum =
                self.define(format!("call float @llvm.amdgcn.interp.inreg.p10(float {all}, float %i, float {all})"));
            self.define(format!("call float @llvm.amdgcn.interp.inreg.p2(float {all}, float %j, float {sum})"))
        } else if self.random.u32(..4) == 0 {
            let vertex = self.random.u32(..3);
            self.define(format!("call float @llvm.amdgcn.interp.mov(i32 {vertex}, {place})"))
        } else {
            let sum = self.define(format!("call float @llvm.amdgcn.interp.p1(float %i, {place})"));
            self.define(format!("call float @llvm.amdgcn.interp.p2(float {sum}, float %j, {place})"))
        };
        self.assign(&result);
    }

    /// Stores to one of the lane's own slots, or adds to the counter. A helper must do neither. The accesses go through
    /// a buffer resource, since llc lets helpers write through pointers.
    fn write_memory(&mut self) {
        if self.random.u32(..3) == 0 {
            let (amount, counter) = (self.random.u32(1..1000), 4 * 64 * SLOTS);
            self.define(format!(
                "call i32 @llvm.amdgcn.raw.buffer.atomic.add(i32 {amount}, <4 x i32> %out, i32 {counter}, i32 0, i32 0)"
            ));
            return;
        }
        let (slot, value) = (4 * self.random.u32(..SLOTS), self.value());
        let offset = self.define(format!("mul i32 %lane, {}", 4 * SLOTS));
        self.line(&format!(
            "call void @llvm.amdgcn.raw.buffer.store(float {value}, <4 x i32> %out, i32 {offset}, i32 {slot}, i32 0)"
        ));
    }

    fn use_array(&mut self) {
        let [stored, loaded] = [(); 2].map(|()| {
            let value = self.value();
            let scaled = self.define(format!("fmul float {value}, 3.0"));
            let index = self.define(format!("fptoui float {scaled} to i32"));
            self.define(format!("getelementptr float, ptr addrspace(5) %array, i32 {index}"))
        });
        let value = self.value();
        self.line(&format!("store volatile float {value}, ptr addrspace(5) {stored}"));
        let value = self.define(format!("load volatile float, ptr addrspace(5) {loaded}"));
        self.assign(&value);
    }

    fn export(&mut self, target: u32, is_last: bool) {
        let [x, y, z, w] = &self.values;
        self.line(&format!(
            "call void @llvm.amdgcn.exp(i32 {target}, i32 15, float {x}, float {y}, float {z}, float {w}, i1 {is_last}, i1 true)"
        ));
    }

    fn statements(&mut self, depth: u32) {
        for _ in 0..self.random.u32(1..6).min(self.statements_left) {
            self.statement(depth);
        }
    }

    /// Starts a block at which the edges meet.
    fn join(&mut self, block: &str, edges: &[(String, Values)]) {
        self.start_block(block);
        for index in 0..VARIABLES {
            let incoming: Vec<_> = edges.iter().map(|(from, values)| format!("[{}, %{from}]", values[index])).collect();
            self.values[index] = self.define(format!("phi float {}", incoming.join(", ")));
        }
    }

    fn edge(&self) -> (String, Values) {
        (self.block.clone(), self.values.clone())
    }

    fn branch(&mut self, depth: u32) {
        let agreement = self.agreement();
        let condition = self.condition(agreement);
        let [then, otherwise, join] = ["then", "else", "join"].map(|prefix| self.name(prefix));
        self.line(&format!("br i1 {condition}, label %{then}, label %{otherwise}"));
        let (values, had_whole_quads, must_keep_quads) =
            (self.values.clone(), self.has_whole_quads, self.must_keep_quads);
        let splits_quads = agreement == Agreement::None;
        let (mut edges, mut has_whole_quads) = (Vec::new(), had_whole_quads);
        for block in [then, otherwise] {
            self.start_block(&block);
            self.values = values.clone();
            self.has_whole_quads = had_whole_quads && !splits_quads;
            let start = self.text.len();
            if splits_quads && must_keep_quads {
                self.write_memory();
                self.interpolate();
            } else if edges.is_empty() || self.random.bool() {
                self.statements(depth + 1);
            }
            // Any lanes that go from a part of a quad leave the quad broken.
            let loses_lanes = self.text[start..].contains("kill") || self.text[start..].contains("%stay");
            has_whole_quads &= if splits_quads { !loses_lanes } else { self.has_whole_quads };
            self.line(&format!("br label %{join}"));
            edges.push(self.edge());
        }
        self.has_whole_quads = has_whole_quads;
        self.join(&join, &edges);
    }

    fn leave_early(&mut self) {
        let (condition, rest) = (self.condition_for_leaving(), self.name("stay"));
        self.line(&format!("br i1 {condition}, label %{}, label %{rest}", self.exit_block));
        self.exits.push(self.edge());
        self.start_block(&rest);
    }

    fn join_exits(&mut self) {
        let block = self.exit_block.clone();
        self.line(&format!("br label %{block}"));
        let mut edges = std::mem::take(&mut self.exits);
        edges.push(self.edge());
        self.join(&block, &edges);
    }

    fn repeat(&mut self, depth: u32) {
        let agreement = self.agreement();
        let condition = self.condition(agreement);
        let [few, many] = [1..3, 2..5].map(|range| self.random.u32(range));
        let turns = self.define(format!("select i1 {condition}, i32 {few}, i32 {many}"));
        let [header, latch, last, exit] = ["loop", "latch", "last", "exit"].map(|prefix| self.name(prefix));
        let splits_quads = agreement == Agreement::None;
        let had_whole_quads = self.has_whole_quads;
        let must_keep_quads = self.must_keep_quads;
        self.line(&format!("br label %{header}"));
        let entry = self.edge();
        let carried: Values = std::array::from_fn(|index| format!("%{latch}.{index}"));
        self.join(&header, &[entry.clone(), (latch.clone(), carried.clone())]);
        let count = self.define(format!("phi i32 [1, %{}], [%{latch}.count, %{latch}]", entry.0));
        let outer = (std::mem::take(&mut self.exits), std::mem::replace(&mut self.exit_block, exit));
        self.has_whole_quads &= !splits_quads;
        self.must_keep_quads |= self.has_whole_quads;
        let start = self.text.len();
        if splits_quads && must_keep_quads {
            self.write_memory();
        } else {
            self.statements(depth + 1);
        }
        let has_kill = self.text[start..].contains("kill");
        self.line(&format!("br label %{latch}"));
        let body_end = self.edge();
        self.start_block(&latch);
        for (name, value) in carried.iter().zip(&body_end.1) {
            self.line(&format!("{name} = phi float [{value}, %{}]", body_end.0));
        }
        self.line(&format!("%{latch}.count = add i32 {count}, 1"));
        let goes_on = self.define(format!("icmp ult i32 {count}, {turns}"));
        self.line(&format!("br i1 {goes_on}, label %{header}, label %{last}"));
        self.start_block(&last);
        self.join_exits();
        (self.exits, self.exit_block) = outer;
        self.must_keep_quads = must_keep_quads;
        self.has_whole_quads = had_whole_quads && !(splits_quads && has_kill);
    }
}
