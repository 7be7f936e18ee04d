//! Kernel arguments, LDS and scalar loads.

use wavesmith_frontend::ir::{Module, Op};
use wavesmith_frontend::{Result, parse, print_module};
use wavesmith_midend::interpret::{Datum, Interpreter};
use wavesmith_midend::{Hooks, LoweredFunction, LoweredModule, Target, lower_function, lower_module, run_pass};

fn lower_all(text: &str) -> Result<(Module, LoweredModule, Vec<LoweredFunction>)> {
    let (mut module, target, hooks) =
        (parse(text.as_bytes())?, Target::default(), Hooks { verify: true, after_pass: None });
    let lowered = lower_module(&mut module, &target, &hooks)?;
    let (declarations, bodies) = module.split();
    let lower = |(function, body)| lower_function(declarations, &lowered, function, body, &target, &hooks);
    let functions = bodies.into_iter().map(lower).collect::<Result<_>>()?;
    Ok((module, lowered, functions))
}

#[test]
fn a_work_group_shares_lds_with_its_callees() {
    let text = "@own = addrspace(3) global i64 poison
@shared = addrspace(3) global [4 x i8] poison
declare i32 @llvm.amdgcn.workitem.id.x()
declare void @llvm.amdgcn.s.barrier()
define i32 @read() {\n %v = load i32, ptr addrspace(3) @shared\n ret i32 %v\n}
define amdgpu_kernel void @k(i8 %unused, i8 %base, ptr addrspace(1) %out) {
 %id = call i32 @llvm.amdgcn.workitem.id.x()\n %t = trunc i32 %id to i8\n %v = add i8 %t, %base
 %p = getelementptr i8, ptr addrspace(3) @shared, i32 %id\n store i8 %v, ptr addrspace(3) %p
 store i64 0, ptr addrspace(3) @own\n call void @llvm.amdgcn.s.barrier()
 %all = call i32 @read()\n store i32 %all, ptr addrspace(1) %out\n ret void\n}";
    let (module, lowered, functions) = lower_all(text).unwrap();
    let kernel = module.declarations.find_global("k").unwrap();
    assert_eq!(lowered.lds.size(kernel), 16);
    assert_eq!(
        functions[1].kernel_arguments.arguments.iter().map(|argument| argument.offset).collect::<Vec<_>>(),
        [0, 1, 8]
    );
    let mut interpreter = Interpreter::new(&module).unwrap();
    let [segment, out] = [16, 4].map(|size| interpreter.memory.allocate(size).unwrap());
    let arguments = (u128::from(out) << 64 | 10 << 8).to_le_bytes().map(Some);
    interpreter.memory.bytes(segment.into(), 16).unwrap().copy_from_slice(&arguments);
    interpreter.kernel_argument_segment = segment;
    interpreter.run_work_group(kernel, 4, &[Datum::Poison]).unwrap();
    assert_eq!(interpreter.memory.bytes(out.into(), 4).unwrap(), [10, 11, 12, 13].map(Some));
}

#[test]
fn too_much_lds_is_an_error() {
    let text = "@big = addrspace(3) global [65537 x i8] poison
define amdgpu_kernel void @k() {\n store i8 0, ptr addrspace(3) @big\n ret void\n}";
    assert_eq!(lower_all(text).err().unwrap().message, "'k' needs 65537 bytes of LDS, but the processor has 65536");
}

#[test]
fn a_load_is_scalar_only_if_no_store_can_come_first() {
    let text = "define amdgpu_kernel void @k(ptr addrspace(1) %p, ptr addrspace(1) noalias readonly %q) {
entry:\n %before = load i32, ptr addrspace(1) %p\n br label %loop
loop:\n %again = load i32, ptr addrspace(1) %p\n %protected = load i32, ptr addrspace(1) %q
 %sum = add i32 %again, %protected\n store i32 %sum, ptr addrspace(1) %p
 %more = icmp ult i32 %sum, %before\n br i1 %more, label %loop, label %out\nout:\n ret void\n}";
    let (module, _, functions) = lower_all(text).unwrap();
    let body = &module.bodies[module.declarations.find_global("k").unwrap()];
    let scalar =
        body.all_insts().filter(|&inst| matches!(body[inst].op, Op::Load(_)) && functions[0].may_be_scalar_load(inst));
    assert_eq!(scalar.map(|inst| body.name(body[inst].name)).collect::<Vec<_>>(), ["", "", "before", "protected"]);
}

#[test]
fn annotating_alone_splits_an_edge_to_a_shared_join() {
    let text = "define void @f(i1 inreg %u, i1 %d) {\na:\n br i1 %u, label %b, label %join
b:\n br i1 %d, label %then, label %join\nthen:\n ret void\njoin:\n ret void\n}";
    let mut module = parse(text.as_bytes()).unwrap();
    run_pass("si-annotate-control-flow", &mut module, &Target::default(), &Hooks { verify: true, after_pass: None })
        .unwrap();
    let printed = print_module(&module);
    assert!(printed.contains("br i1 %1, label %then, label %b.join_crit_edge"), "{printed}");
    assert!(printed.contains("; preds = %b\n  call void @llvm.amdgcn.end.cf.i64(i64 %2)"), "{printed}");
}
