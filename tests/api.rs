//! The library's front door, and the builder.

use wavesmith::builder::{Axis, KernelBuilder};
use wavesmith::{
    Argument, CheckSettings, Compiler, Device, Error, ErrorKind, Fault, FaultKind, FileType, HostAddress, Launch,
    Severity, Source,
};

const SAXPY: &str = include_str!("../examples/saxpy.ll");

/// Runs a kernel whose one parameter is a buffer, at both levels and on two families, which must agree.
fn run<T: bytemuck::Pod + PartialEq + std::fmt::Debug>(
    kernel: &KernelBuilder,
    launch: &Launch,
    contents: &[T],
) -> Vec<T> {
    let device = Device::emulator();
    let [first, second] = [("gfx900", 0), ("gfx1100", 2)].map(|(processor, level)| {
        let mut compiler = Compiler::new(processor).unwrap();
        compiler.level = level;
        let program = device.load(&compiler.compile(&[kernel.finish()]).unwrap().bytes).unwrap();
        let buffer = device.upload(contents).unwrap();
        program.launch(None, launch, &[Argument::buffer(&buffer)]).unwrap();
        buffer.read().unwrap()
    });
    assert_eq!(first, second);
    first
}

#[test]
fn the_builder_s_integers_are_rust_s() {
    let kernel = KernelBuilder::new("odd \"name\"\n");
    let data = kernel.buffer::<i32>(".1");
    let (a, b) = (data.load(0), data.load(1));
    let (c, d) = (a.cast::<u32>(), b.cast::<u32>());
    let signed = [a + b, a - b, a * b, a / b, a % b, a >> b, a << b, a & b, a | b, a ^ b, !a, -a, a.min(b), a.max(b)];
    let unsigned = [c / d, c % d, c >> d, c.min(d), c.max(d)].map(|value| value.cast());
    let tests = [a.lt(b), c.lt(d), a.le(a), a.gt(b), c.ge(d), a.eq(b), a.ne(b) & !a.eq(b)].map(|value| value.cast());
    let casts = [a.cast::<i8>().cast(), a.cast::<u8>().cast(), (a.cast::<i64>() >> 32).cast(), a.lt(0).select(5, b)];
    let results = [&signed[..], &unsigned, &tests, &casts].concat();
    (0..).zip(&results).for_each(|(index, &value)| data.store(index, value));
    let (a, b, c, d) = (-1000, 3, -1000_i32 as u32, 3_u32);
    let signed = [a + b, a - b, a * b, a / b, a % b, a >> b, a << b, a & b, a | b, a ^ b, !a, -a, a, b];
    let unsigned = [c / d, c % d, c >> d, d, c].map(|value| value as i32);
    let expected =
        [&signed[..], &unsigned, &[1, 0, 1, 0, 1, 0, 1], &[(a as i8).into(), (a as u8).into(), -1, 5]].concat();
    assert_eq!(run(&kernel, &Launch::new(&[1]), &[a, b].repeat(15)), expected);
}

#[test]
fn the_builder_s_floats_are_rust_s() {
    let kernel = KernelBuilder::new("k");
    let data = kernel.buffer::<f64>("data");
    let (a, b) = (data.load(0), data.load(1));
    let narrow = a.cast::<f32>() + 0.1;
    let results = [a / b, a % b, -a, a.abs().sqrt(), a.floor(), a.ceil(), a.mul_add(b, 1.0), a.min(b), a.max(f64::NAN)];
    let casts = [
        narrow.cast(),
        a.cast::<u32>().cast(),
        (a * 1e30).cast::<i32>().cast(),
        a.ne(f64::NAN).cast(),
        (narrow * 0.0).exp().ln().cast(),
    ];
    (0..).zip([&results[..], &casts].concat()).for_each(|(index, value)| data.store(index, value));
    let expected = [
        -3.125,
        -0.25,
        6.25,
        2.5,
        -7.0,
        -6.0,
        -11.5,
        -6.25,
        -6.25,
        (-6.25_f32 + 0.1).into(),
        0.0,
        i32::MIN.into(),
        1.0,
        0.0,
    ];
    assert_eq!(run(&kernel, &Launch::new(&[1]), &[-6.25, 2.0].repeat(7)), expected);
}

#[test]
fn control_flow_lds_and_atomics() {
    let kernel = KernelBuilder::new("k");
    let (sums, steps, own) = (kernel.buffer::<u32>("sums"), kernel.shared::<u32>(128), kernel.local_id(Axis::Y));
    let (number, count) = (kernel.variable(kernel.global_id(Axis::Y)), kernel.variable(0_u32));
    kernel.while_loop(
        || number.get().gt(1),
        || {
            kernel.if_else(
                (number.get() & 1).eq(0),
                || number.set(number.get() / 2),
                || number.set(number.get() * 3 + 1),
            );
            count.set(count.get() + 1);
        },
    );
    steps.store(own, count.get());
    kernel.barrier();
    kernel.if_then(own.eq(0), || {
        kernel.for_each(kernel.group_size(Axis::Y), |index| {
            _ = sums.atomic_add(kernel.group_id(Axis::Y), steps.load(index))
        });
    });
    let next = |&number: &u32| (number > 1).then(|| if number % 2 == 0 { number / 2 } else { 3 * number + 1 });
    let expected = [5..133, 133..261]
        .map(|group| group.map(|start| std::iter::successors(Some(start), next).count() as u32 - 1).sum::<u32>());
    let launch = Launch { work_group: vec![1, 128], global_offset: vec![0, 5], ..Launch::new(&[1, 256]) };
    assert_eq!(run(&kernel, &launch, &[0_u32; 2]), expected);
}

#[test]
fn mistakes_are_values() {
    let compiler = Compiler::new("gfx900").unwrap();
    let message = |source| compiler.compile(&[source]).unwrap_err().to_string();
    assert!(message(Source::new("a.ll", "\n  nonsense")).starts_with("a.ll:2:3: error"));
    assert!(matches!(Compiler::new("gfx9000"), Err(Error::Refused(_))) && Source::file("no/such.ll").is_err());
    let (kernel, other) = (KernelBuilder::new("k"), KernelBuilder::new("other"));
    kernel.buffer::<u32>("out").store(0, other.local_id(Axis::X));
    assert!(message(kernel.finish()).contains("a.value.of.another.kernel"));

    let [device, elsewhere] = [(); 2].map(|()| Device::emulator());
    let program = device.load(&compiler.compile(&[Source::new("saxpy", SAXPY)]).unwrap().bytes).unwrap();
    let launch = |buffer| {
        program.launch(
            None,
            &Launch::new(&[1]),
            &[Argument::value(2_f32), Argument::buffer(buffer), Argument::buffer(buffer)],
        )
    };
    let (foreign, constant) = (elsewhere.zeroed::<f32>(1).unwrap(), device.upload_read_only(&[1_f32]).unwrap());
    assert_eq!(launch(&foreign).unwrap_err().to_string(), "argument 2 is a buffer of another device");
    assert!(launch(&constant).unwrap_err().to_string().contains("read-only"));
    assert!(constant.write(&[1.0, 2.0]).is_err());
}

#[test]
fn errors_have_a_kind_and_a_location() {
    fn parts(error: &Error) -> (ErrorKind, Option<&str>, Option<u32>, Option<u32>) {
        (error.kind(), error.file(), error.line(), error.column())
    }
    let mut compiler = Compiler::new("gfx900").unwrap();
    compiler.line_table = true;
    let error = compiler.compile(&[Source::new("saxpy", SAXPY), Source::new("b.ll", "\n  nonsense")]).unwrap_err();
    assert_eq!(parts(&error), (ErrorKind::Input, Some("b.ll"), Some(2), Some(3)));
    assert!(error.to_string().starts_with(&format!("b.ll:2:3: error: {}\n", error.reason())));
    let error = compiler.compile(&[Source::new("c.bc", *b"BC\xc0\xde")]).unwrap_err();
    assert_eq!(parts(&error), (ErrorKind::Input, Some("c.bc"), None, None));
    let error = wavesmith::assemble(&Source::new("d.s", "s_nop 0\n nonsense"), compiler.targets.first().copied());
    assert_eq!(parts(&error.unwrap_err()), (ErrorKind::Input, Some("d.s"), Some(2), Some(2)));
    assert_eq!(parts(&Compiler::new("gfx9000").unwrap_err()), (ErrorKind::Refused, None, None, None));

    let device = Device::emulator();
    assert_eq!(device.load(b"nonsense").err().unwrap().kind(), ErrorKind::CodeObject);
    let stores_to_null = r#"define amdgpu_kernel void @k(ptr addrspace(1) %out) !dbg !3 {
          store i32 1, ptr addrspace(1) %out, !dbg !4
          ret void
        }
        !llvm.dbg.cu = !{!1}
        !llvm.module.flags = !{!0}
        !0 = !{i32 2, !"Debug Info Version", i32 3}
        !1 = distinct !DICompileUnit(language: DW_LANG_OpenCL, file: !2, emissionKind: LineTablesOnly)
        !2 = !DIFile(filename: "k.cl", directory: "/src")
        !3 = distinct !DISubprogram(name: "k", file: !2, line: 1, unit: !1, spFlags: DISPFlagDefinition)
        !4 = !DILocation(line: 7, column: 12, scope: !3)"#;
    let program = device.load(&compiler.compile(&[Source::new("k.ll", stores_to_null)]).unwrap().bytes).unwrap();
    assert_eq!(program.launch(None, &Launch::new(&[1]), &[]).unwrap_err().kind(), ErrorKind::Launch);
    let error = program.launch(None, &Launch::new(&[1]), &[Argument::null()]).unwrap_err();
    assert_eq!(parts(&error), (ErrorKind::Fault, Some("/src/k.cl"), Some(7), Some(12)));
}

#[test]
fn assembly_bundles_and_listings_round_trip() {
    let (sources, mut compiler) = ([Source::new("saxpy", SAXPY)], Compiler::new("gfx1030").unwrap());
    let direct = compiler.compile(&sources).unwrap().bytes;
    compiler.output = FileType::Assembly;
    let text = String::from_utf8(compiler.compile(&sources).unwrap().bytes).unwrap();
    let listing = |bytes: &[u8]| wavesmith::disassemble(&Source::new("saxpy", bytes)).unwrap();
    assert_eq!(listing(&wavesmith::assemble(&Source::new("saxpy.s", text), None).unwrap()), listing(&direct));
    let bundle = Compiler::new("gfx1030,gfx90a").unwrap().compile(&sources).unwrap().bytes;
    assert_eq!(Device::emulator().load(&bundle).unwrap().code_object().kernels[0].metadata.name, "saxpy");
}

/// More buffers and programs than the emulator could hold at once.
#[test]
fn threads_share_a_device_and_what_is_dropped_is_given_back() {
    let (device, compiler) = (Device::emulator(), Compiler::new("gfx900").unwrap());
    let work = |factor: f32| {
        let code = compiler.compile(&[Source::new("saxpy", SAXPY)]).unwrap().bytes;
        for _ in 0..2100 {
            let (program, buffer) = (device.load(&code).unwrap(), device.zeroed::<f32>(1).unwrap());
            buffer.write(&[3.0]).unwrap();
            let arguments = [Argument::value(factor), Argument::buffer(&buffer), Argument::buffer(&buffer)];
            program.launch(None, &Launch::new(&[1]), &arguments).unwrap();
            assert_eq!(buffer.read().unwrap(), [3.0 * factor + 3.0]);
        }
    };
    std::thread::scope(|scope| (0..4_u8).for_each(|factor| _ = scope.spawn(move || work(factor.into()))));
}

#[test]
fn global_ids_hold_in_every_code_object_version() {
    let (kernel, device) = (KernelBuilder::new("k"), Device::emulator());
    kernel.buffer::<u32>("out").store(kernel.global_id(Axis::X), 7);
    for version in [400, 500, 600] {
        let flag =
            format!("!llvm.module.flags = !{{!0}}\n!0 = !{{i32 1, !\"amdhsa_code_object_version\", i32 {version}}}");
        let code = Compiler::for_device(&device).compile(&[kernel.finish(), Source::new("flag", flag)]).unwrap();
        let (program, out) = (device.load(&code.bytes).unwrap(), device.zeroed::<u32>(5).unwrap());
        let launch = Launch { work_group: vec![2], global_offset: vec![1], ..Launch::new(&[4]) };
        program.launch(None, &launch, &[Argument::buffer(&out)]).unwrap();
        assert_eq!((out.read().unwrap(), program.code_object().version as u32), (vec![0, 7, 7, 7, 7], version / 100));
    }
}

#[test]
#[expect(unsafe_code, reason = "the test maps its own memory")]
fn kernels_work_on_memory_of_the_host() {
    let device = Device::emulator();
    let code = Compiler::for_device(&device).compile(&[Source::new("saxpy", SAXPY)]).unwrap();
    let program = device.load(&code.bytes).unwrap();
    for place in [HostAddress::Apart, HostAddress::Same] {
        let mut values = [1_f32, 2.0, 3.0, 4.0, 5.0];
        let memory: *mut [u8] = bytemuck::cast_slice_mut(&mut values[1..4]);
        // SAFETY: the values outlive each mapping, and are read only after the launches.
        let map = || unsafe { device.map_host("the middle", memory, place) };
        let mapping = map().unwrap();
        let address = mapping.address();
        assert_eq!(address == memory.addr() as u64, place == HostAddress::Same);
        assert_eq!(map().is_err(), place == HostAddress::Same);
        let launch = |offset| {
            let arguments = [Argument::value(1_f32), Argument::address(address + offset), Argument::address(address)];
            program.launch(None, &Launch::new(&[3]), &arguments)
        };
        launch(0).unwrap();
        assert!(launch(12).unwrap_err().reason().contains("offset 12 of the middle, which has 12 bytes"));
        drop(mapping);
        assert_eq!(values, [1.0, 4.0, 6.0, 8.0, 5.0]);
        assert_eq!(launch(0).unwrap_err().kind(), ErrorKind::Fault);
    }
}

#[test]
fn warnings_come_with_the_outcome_or_with_the_error() {
    let ir = "define amdgpu_kernel void @k(ptr addrspace(1) %out) {
        %private = alloca i32, addrspace(5)
        %undefined = load i32, ptr addrspace(5) %private
        store i32 %undefined, ptr addrspace(1) %out
        ret void
    }";
    let device = Device::emulator();
    let program = device.load(&Compiler::for_device(&device).compile(&[Source::new("k", ir)]).unwrap().bytes).unwrap();
    let out = device.zeroed::<u32>(1).unwrap();
    let launch = || program.launch(None, &Launch::new(&[1]), &[Argument::buffer(&out)]);
    let [warning] = &launch().unwrap().reports[..] else { panic!("one warning is expected") };
    assert_eq!((warning.kind, warning.severity), (FaultKind::UninitialisedOutput, Severity::Warning));
    device.set_checks(CheckSettings::warnings_as_errors(&[])).unwrap();
    assert_eq!(launch().unwrap_err().reports(), [&Fault { severity: Severity::Error, ..warning.clone() }]);
}
