//! The `__oclc_*` control constants. Each load of one becomes its value, and a function whose behaviour depends on the
//! math mode is copied for each mode in which it is called.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use wavesmith_frontend::ir::{
    Attribute, AttributeValue, ConstantKind, Declarations, Global, GlobalId, GlobalKind, Inst, Instruction, Linkage,
    Module, Op, Replacements, Visibility,
};
use wavesmith_frontend::link::GlobalUses;

use crate::math_mode::MathMode;
use crate::{DenormalMode, Target};

#[derive(Clone, Copy)]
enum Control {
    Fixed(u64),
    /// 1 in a mode that has all of these.
    When(MathMode),
    Unless(MathMode),
}

impl Control {
    fn named(name: &str, module: &Declarations, target: &Target) -> Option<Control> {
        let [major, minor, stepping] = target.isa_version.map(u64::from);
        Some(match name.strip_prefix("__oclc_")? {
            "ISA_version" => Control::Fixed(major * 1000 + minor * 100 + stepping),
            "ABI_version" => Control::Fixed(module.code_object_version()),
            "wavefrontsize64" => Control::Fixed((target.wave_size == 64).into()),
            "wavefrontsize_log2" => Control::Fixed(target.wave_size.ilog2().into()),
            "unsafe_math_opt" => Control::When(MathMode::UNSAFE),
            "finite_only_opt" => Control::When(MathMode::FINITE),
            "daz_opt" => Control::When(MathMode::FLUSH),
            "correctly_rounded_sqrt32" => Control::Unless(MathMode::APPROXIMATE_SQRT),
            _ => return None,
        })
    }

    fn depends_on(self) -> MathMode {
        if let Control::When(mode) | Control::Unless(mode) = self { mode } else { MathMode::empty() }
    }

    fn value(self, mode: MathMode) -> u64 {
        match self {
            Control::Fixed(value) => value,
            Control::When(needed) => mode.contains(needed).into(),
            Control::Unless(needed) => (!mode.contains(needed)).into(),
        }
    }
}

/// A function in one mode.
type Instance = (GlobalId, MathMode);

struct Specialiser {
    controls: SecondaryMap<GlobalId, Option<Control>>,
    /// The parts of the mode that a function, or one that it calls, depends on.
    sensitivity: SecondaryMap<GlobalId, MathMode>,
    /// What the command line and a function's own attributes allow in it and in all that it calls.
    own_modes: SecondaryMap<GlobalId, MathMode>,
    instances: Vec<Instance>,
    /// The function that stands for each instance: the original for its first, then copies.
    homes: FxHashMap<Instance, GlobalId>,
    is_placed: SecondaryMap<GlobalId, bool>,
}

pub(super) fn specialise(module: &mut Module, target: &Target, everywhere: MathMode) {
    let declarations = &module.declarations;
    let (mut controls, mut own_modes) = (SecondaryMap::new(), SecondaryMap::new());
    for (id, global) in declarations.globals.iter() {
        if global.as_variable().is_some()
            && !global.is_definition()
            && declarations.int_bits(global.value_type).is_some()
        {
            controls[id] = Control::named(declarations.name(id), declarations, target);
        } else if global.as_function().is_some() {
            // Only a kernel speaks for its callees, but all arithmetic shares one denormal mode.
            let handed_down = if global.is_kernel() { MathMode::all() } else { MathMode::FLUSH };
            own_modes[id] = everywhere | MathMode::of_function(declarations, id) & handed_down;
        }
    }
    let (sensitivity, instances, homes, is_placed) = Default::default();
    let mut specialiser = Specialiser { controls, sensitivity, own_modes, instances, homes, is_placed };
    let uses = GlobalUses::of(module);
    specialiser.find_sensitivity(module, &uses);
    // Whatever can be entered from outside keeps its own mode. What nothing reaches comes last.
    let (entries, inner): (Vec<_>, Vec<_>) = declarations.defined_functions().partition(|&id| {
        !declarations[id].linkage.is_local() || declarations[id].is_kernel() || uses.address_taken.contains(id)
    });
    specialiser.place_all(module, &entries);
    specialiser.place_all(module, &inner);
    // Every call is looked at before any is redirected, since its mode depends on the bodies of wrappers.
    let redirections: Vec<_> =
        specialiser.instances.iter().map(|&each| specialiser.redirections(module, each)).collect();
    for (&instance, redirections) in specialiser.instances.iter().zip(redirections) {
        specialiser.settle(module, instance, &redirections);
    }
    for (id, control) in specialiser.controls.iter() {
        let global = &mut module.declarations.globals[id];
        if let (Some(control), GlobalKind::Variable(variable)) = (control, &mut global.kind) {
            variable.initializer = Some(module.declarations.context.int(global.value_type, control.value(everywhere)));
            (variable.is_constant, global.linkage, global.visibility) = (true, Linkage::Internal, Visibility::Default);
        }
    }
}

impl Specialiser {
    fn loaded_control(&self, module: &Declarations, instruction: &Instruction) -> Option<Control> {
        let Op::Load(_) = instruction.op else { return None };
        let mut pointer = instruction.operands[0];
        while let ConstantKind::Expression { op: Op::Cast(_), operands, .. } = module.constant_kind(pointer)? {
            pointer = operands[0].into();
        }
        self.controls[module.as_global(pointer)?].filter(|_| module.int_bits(instruction.ty).is_some())
    }

    fn find_sensitivity(&mut self, module: &Module, uses: &GlobalUses) {
        let declarations = &module.declarations;
        let mut pending: Vec<GlobalId> = declarations.defined_functions().collect();
        for &function in &pending {
            let body = &module.bodies[function];
            let loaded = body.all_insts().filter_map(|inst| self.loaded_control(declarations, &body[inst]));
            // All arithmetic runs in the kernel's denormal mode, and a library's must be compiled for it.
            self.sensitivity[function] = loaded.map(Control::depends_on).collect::<MathMode>() | MathMode::FLUSH;
        }
        while let Some(callee) = pending.pop() {
            let inherited = self.sensitivity[callee];
            for &caller in &uses.callers[callee] {
                if !self.sensitivity[caller].contains(inherited) {
                    self.sensitivity[caller] |= inherited;
                    pending.push(caller);
                }
            }
        }
    }

    fn instance(&self, function: GlobalId, given: MathMode) -> Instance {
        (function, (given | self.own_modes[function]) & self.sensitivity[function])
    }

    /// What `call` calls when it runs in an instance, if that is defined here.
    fn called_instance(&self, module: &Module, (caller, mode): Instance, call: &Instruction) -> Option<Instance> {
        let callee = module.declarations.as_global(call.callee()?)?;
        let global = &module.declarations[callee];
        let is_defined = global.as_function()?.is_defined && !global.is_kernel();
        is_defined.then(|| self.instance(callee, mode | MathMode::of_call(module, caller, call)))
    }

    /// Places each of `roots` that has no instance yet, then all that they call.
    fn place_all(&mut self, module: &mut Module, roots: &[GlobalId]) {
        let mut next = self.instances.len();
        for &root in roots {
            if !self.is_placed[root] {
                self.place(module, self.instance(root, MathMode::empty()));
            }
        }
        while let Some(&caller) = self.instances.get(next) {
            let body = &module.bodies[caller.0];
            let called = body.all_insts().filter_map(|inst| self.called_instance(module, caller, &body[inst]));
            called.collect::<Vec<_>>().into_iter().for_each(|instance| self.place(module, instance));
            next += 1;
        }
    }

    fn place(&mut self, module: &mut Module, instance: Instance) {
        if !self.homes.contains_key(&instance) {
            let is_taken = std::mem::replace(&mut self.is_placed[instance.0], true);
            self.homes.insert(instance, if is_taken { copy_function(module, instance.0) } else { instance.0 });
            self.instances.push(instance);
        }
    }

    /// The calls in an instance that go to a copy of their callee, each with that copy.
    fn redirections(&self, module: &Module, instance: Instance) -> Vec<(Inst, GlobalId)> {
        let body = &module.bodies[instance.0];
        let redirection = |inst| {
            let called = self.called_instance(module, instance, &body[inst])?;
            (self.homes[&called] != called.0).then(|| (inst, self.homes[&called]))
        };
        body.all_insts().filter_map(redirection).collect()
    }

    fn settle(&self, module: &mut Module, instance: Instance, redirections: &[(Inst, GlobalId)]) {
        let (declarations, home) = (&module.declarations, self.homes[&instance]);
        let (mode, body) = (instance.1 | MathMode::of_function(declarations, home), &mut module.bodies[home]);
        for &(call, copy) in redirections {
            *body[call].operands.last_mut().expect("a call has a callee") = declarations.address_of(copy).into();
        }
        let mut replacements = Replacements::default();
        for inst in body.all_insts() {
            if let Some(control) = self.loaded_control(declarations, &body[inst]) {
                replacements.insert(inst, declarations.int(body[inst].ty, control.value(mode)).into());
            }
        }
        replacements.apply(body);
        if declarations[home].linkage.is_local() || mode.contains(MathMode::FLUSH) {
            adopt_denormal_mode(&mut module.declarations, home, mode.contains(MathMode::FLUSH));
        }
    }
}

fn copy_function(module: &mut Module, original: GlobalId) -> GlobalId {
    let declarations = &mut module.declarations;
    let name = declarations.symbol(&declarations.unused_name(declarations.name(original)));
    let (linkage, visibility) = (Linkage::Internal, Visibility::Default);
    let mut copy =
        Global { name, numbered: false, linkage, visibility, comdat: None, ..declarations[original].clone() };
    // A subprogram describes one function.
    copy.metadata = Default::default();
    let copy = declarations.add_global(copy).expect("the name is unused");
    module.bodies[copy] = module.bodies[original].clone();
    copy
}

/// Gives a function that flushes, or that leaves the choice to its caller, attributes that say what it will run with.
fn adopt_denormal_mode(module: &mut Declarations, function: GlobalId, flushes: bool) {
    const FOR_FLOAT: &str = "denormal-fp-math-f32";
    let (context, mode) = (&module.context, DenormalMode::of_f32(module, function));
    let is_replaced = |attribute: &Attribute| match (context.text(attribute.name), attribute.value) {
        (FOR_FLOAT, _) if flushes => true,
        ("denormal-fp-math" | FOR_FLOAT, AttributeValue::String(value)) => context.text(value).starts_with("dynamic"),
        _ => false,
    };
    let GlobalKind::Function(details) = &mut module.globals[function].kind else { return };
    if mode == if flushes { DenormalMode::Flush } else { DenormalMode::Preserve } {
        return;
    }
    let mut attributes = context.attributes(details.attributes.function).to_vec();
    attributes.retain(|attribute| !is_replaced(attribute));
    let value = AttributeValue::String(context.symbol("preserve-sign,preserve-sign"));
    attributes.extend(flushes.then_some(Attribute { name: context.symbol(FOR_FLOAT), value }));
    details.attributes.function = context.attribute_set(&attributes);
}
