//! The emulator's rules for the range of a buffer resource, for flat atomics on scratch, and for the size of scratch.

use wavesmith::{Argument, Compiler, Device, Error, Launch, Source};

const GCN: [&str; 7] = ["gfx600", "gfx701", "gfx803", "gfx900", "gfx90a", "gfx942", "gfx950"];
const RDNA: [&str; 4] = ["gfx1010", "gfx1030", "gfx1100", "gfx1201"];
/// Two dwords follow the resource's 16 bytes, so that an access which escapes the range check finds something.
const MEMORY: [u32; 6] = [1, 2, 3, 4, 5, 6];

/// One lane's access through a resource on [`MEMORY`].
#[derive(Clone, Copy)]
struct Access {
    stride: u32,
    is_swizzled: bool,
    records: u32,
    /// `OOB_SELECT`, which only RDNA has.
    range_rule: u32,
    index: u32,
    offset: i32,
    scalar_offset: i32,
}

const RAW: Access =
    Access { stride: 0, is_swizzled: false, records: 16, range_rule: 3, index: 0, offset: 0, scalar_offset: 0 };

const LOAD: &str =
    "%v = call <4 x i32> @llvm.amdgcn.raw.ptr.buffer.load.v4i32(ptr addrspace(8) %r, i32 %offset, i32 %scalar, i32 0)
    store <4 x i32> %v, ptr addrspace(1) %out";
const STORE: &str = "call void @llvm.amdgcn.raw.ptr.buffer.store.v4i32(<4 x i32> splat (i32 9), ptr addrspace(8) %r, i32 %offset, i32 %scalar, i32 0)";
const ATOMIC: &str = "%v = call i64 @llvm.amdgcn.raw.ptr.buffer.atomic.swap.i64(i64 9, ptr addrspace(8) %r, i32 %offset, i32 %scalar, i32 0)
    store i64 %v, ptr addrspace(1) %out";
const INDEXED_LOAD: &str = "%v = call i32 @llvm.amdgcn.struct.ptr.buffer.load.i32(ptr addrspace(8) %r, i32 %index, i32 %offset, i32 %scalar, i32 0)
    store i32 %v, ptr addrspace(1) %out";

fn launch(device: &Device, compiler: &Compiler, ir: &str, arguments: &[Argument]) -> Result<(), Error> {
    let code = compiler.compile(&[Source::new("test", ir)])?;
    device.load(&code.bytes)?.launch(None, &Launch::new(&[1]), arguments).map(drop)
}

impl Access {
    /// Gives the result, and the memory afterwards.
    fn try_run(self, processor: &str, body: &str) -> Result<(Vec<u32>, Vec<u32>), Error> {
        // The format is one dword, read into the first channel.
        let format = if GCN.contains(&processor) { 4 << 15 | 4 << 12 } else { 20 << 12 | self.range_rule << 28 };
        let swizzle_bit = if ["gfx1100", "gfx1201"].contains(&processor) { 14 } else { 15 };
        let (flags, records) = (format | 4, self.records);
        let stride = (self.stride | u32::from(self.is_swizzled) << swizzle_bit) as i16;
        let ir = format!(
            "@lds = addrspace(3) global [256 x i32] poison, align 16
            define amdgpu_kernel void @k(ptr addrspace(1) %memory, ptr addrspace(1) %out, i32 %index, i32 %offset, i32 %scalar) {{
              %r = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %memory, i16 {stride}, i64 {records}, i32 {flags})
              {body}
              ret void
            }}"
        );
        let device = Device::emulator();
        let (memory, out) = (device.upload(&MEMORY)?, device.zeroed::<u32>(4)?);
        let arguments = [
            Argument::buffer(&memory),
            Argument::buffer(&out),
            Argument::value(self.index),
            Argument::value(self.offset),
            Argument::value(self.scalar_offset),
        ];
        launch(&device, &Compiler::new(processor)?, &ir, &arguments)?;
        Ok((out.read()?, memory.read()?))
    }

    #[track_caller]
    fn assert_gives(self, processor: &str, body: &str, expected: [u32; 4]) {
        assert_eq!(self.try_run(processor, body).unwrap(), (expected.into(), MEMORY.into()), "{processor}");
    }
}

#[test]
fn a_negative_offset_is_out_of_range_for_every_dword() {
    let formatted = "%v = call i32 @llvm.amdgcn.raw.ptr.buffer.load.format.i32(ptr addrspace(8) %r, i32 %offset, i32 %scalar, i32 0)
        store i32 %v, ptr addrspace(1) %out";
    let fat = "%fat = addrspacecast ptr addrspace(8) %r to ptr addrspace(7)
        %p = getelementptr i8, ptr addrspace(7) %fat, i32 %offset
        store <4 x i32> splat (i32 9), ptr addrspace(7) %p";
    for processor in GCN.into_iter().chain(RDNA) {
        Access { offset: 4, ..RAW }.assert_gives(processor, formatted, [2, 0, 0, 0]);
        for offset in [-1, -4, -8] {
            for body in [LOAD, STORE, ATOMIC, INDEXED_LOAD, formatted, fat] {
                Access { offset, ..RAW }.assert_gives(processor, body, [0; 4]);
            }
        }
    }
}

#[test]
fn dwords_are_checked_one_by_one_and_atomics_whole() {
    for processor in GCN.into_iter().chain(RDNA) {
        Access { offset: 8, ..RAW }.assert_gives(processor, LOAD, [3, 4, 0, 0]);
        assert_eq!(Access { offset: 8, ..RAW }.try_run(processor, STORE).unwrap().1, [1, 2, 9, 9, 5, 6]);
        assert_eq!(Access { offset: 8, ..RAW }.try_run(processor, ATOMIC).unwrap().1, [1, 2, 9, 0, 5, 6]);
        Access { offset: 8, records: 12, ..RAW }.assert_gives(processor, ATOMIC, [0; 4]);
    }
}

#[test]
fn the_scalar_offset_counts_where_the_range_is_in_bytes() {
    for processor in GCN[2..].iter().chain(&RDNA) {
        Access { offset: 4, scalar_offset: 4, ..RAW }.assert_gives(processor, LOAD, [3, 4, 0, 0]);
        for (offset, scalar_offset) in [(0, 16), (0, 20), (4, -4), (-4, 4)] {
            for body in [LOAD, STORE, ATOMIC] {
                Access { offset, scalar_offset, ..RAW }.assert_gives(processor, body, [0; 4]);
            }
        }
    }
    for processor in &GCN[..2] {
        Access { records: 20, scalar_offset: 4, ..RAW }.assert_gives(processor, LOAD, [2, 3, 4, 5]);
        let error = Access { scalar_offset: 4, ..RAW }.try_run(processor, LOAD).unwrap_err();
        assert!(error.to_string().contains("not reliable with a scalar offset"), "{error}");
    }
}

#[test]
fn a_load_into_lds_writes_zeros_for_what_is_out_of_range() {
    let body = "call void @llvm.amdgcn.raw.ptr.buffer.load.lds(ptr addrspace(8) %r, ptr addrspace(3) @lds, i32 16, i32 %offset, i32 %scalar, i32 0, i32 0)
        %v = load <4 x i32>, ptr addrspace(3) @lds
        store <4 x i32> %v, ptr addrspace(1) %out";
    Access { offset: -4, ..RAW }.assert_gives("gfx950", body, [0; 4]);
    Access { scalar_offset: 8, ..RAW }.assert_gives("gfx950", body, [3, 4, 0, 0]);
}

#[test]
fn records_with_a_stride_are_checked_by_index() {
    for processor in GCN.into_iter().chain(RDNA) {
        // gfx8 counts bytes even here.
        let records = if processor == "gfx803" { 16 } else { 2 };
        let structured = Access { stride: 8, records, range_rule: 1, offset: 4, ..RAW };
        Access { index: 1, ..structured }.assert_gives(processor, INDEXED_LOAD, [4, 0, 0, 0]);
        for index in [2, 1 << 29, u32::MAX] {
            Access { index, ..structured }.assert_gives(processor, INDEXED_LOAD, [0; 4]);
        }
        let past = if processor == "gfx803" { 0 } else { 6 };
        Access { index: 1, scalar_offset: 8, ..structured }.assert_gives(processor, INDEXED_LOAD, [past, 0, 0, 0]);
    }
    Access { stride: 8, records: 8, ..RAW }.assert_gives("gfx90a", LOAD, [1, 2, 0, 0]);
}

#[test]
fn rdna_takes_the_scalar_offset_off_the_records_of_a_swizzled_buffer() {
    let swizzled = Access { stride: 4, is_swizzled: true, records: 6, scalar_offset: 4, ..RAW };
    for processor in RDNA {
        Access { index: 1, ..swizzled }.assert_gives(processor, INDEXED_LOAD, [3, 0, 0, 0]);
        Access { index: 2, ..swizzled }.assert_gives(processor, INDEXED_LOAD, [0; 4]);
        Access { offset: -4, ..swizzled }.assert_gives(processor, INDEXED_LOAD, [0; 4]);
    }
}

#[test]
fn a_scalar_load_is_checked_by_dword_and_does_not_wrap() {
    let body = "%v = call <4 x i32> asm \"s_buffer_load_dwordx4 $0, $1, $2\\0As_waitcnt lgkmcnt(0)\", \"=&s,s,s\"(ptr addrspace(8) %r, i32 %offset)
        store <4 x i32> %v, ptr addrspace(1) %out";
    for processor in ["gfx803", "gfx942", "gfx1030"] {
        Access { offset: 8, ..RAW }.assert_gives(processor, body, [3, 4, 0, 0]);
        Access { offset: -4, ..RAW }.assert_gives(processor, body, [0; 4]);
    }
}

/// Runs `atomic` on `%p`, a flat pointer to a private `i64` of 5. Gives the atomic's result and the new value.
fn flat_atomic_on_scratch(processor: &str, atomic: &str) -> Result<Vec<u64>, Error> {
    let ir = format!(
        "define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %which) {{
          %a = alloca i64, addrspace(5)
          store i64 5, ptr addrspace(5) %a
          %own = addrspacecast ptr addrspace(5) %a to ptr
          %far = addrspacecast ptr addrspace(1) %out to ptr
          %is_own = icmp eq i32 %which, 0
          %p = select i1 %is_own, ptr %own, ptr %far
          {atomic}
          %new = load i64, ptr addrspace(5) %a
          %second = getelementptr i64, ptr addrspace(1) %out, i32 1
          store i64 %new, ptr addrspace(1) %second
          ret void
        }}
        !0 = !{{i32 5, i32 6}}"
    );
    let device = Device::emulator();
    let out = device.zeroed::<u64>(2)?;
    launch(&device, &Compiler::new(processor)?, &ir, &[Argument::buffer(&out), Argument::value(0)])?;
    out.read()
}

#[test]
fn flat_atomics_work_on_scratch() {
    for processor in GCN[1..].iter().chain(&RDNA) {
        for ty in ["i32", "i64"] {
            let add = format!("%old = atomicrmw add ptr %p, {ty} 2 monotonic\n store {ty} %old, ptr addrspace(1) %out");
            let exchange = format!(
                "%pair = cmpxchg ptr %p, {ty} 5, {ty} 7 monotonic monotonic
                %old = extractvalue {{{ty}, i1}} %pair, 0
                store {ty} %old, ptr addrspace(1) %out"
            );
            for atomic in [add, exchange] {
                assert_eq!(flat_atomic_on_scratch(processor, &atomic).unwrap(), [5, 7], "{processor}: {atomic}");
            }
        }
    }
}

#[test]
fn a_64_bit_flat_atomic_instruction_on_scratch_is_reported() {
    let promised_not_private = "atomicrmw add ptr %p, i64 2 monotonic, !noalias.addrspace !0";
    let error = flat_atomic_on_scratch("gfx900", promised_not_private).unwrap_err();
    assert!(error.to_string().contains("64-bit flat atomic"), "{error}");
}

#[test]
fn the_compiler_and_the_emulator_have_llvm_s_limit_on_scratch() {
    let limits = [
        ("gfx600", 64, 131_056),
        ("gfx942", 64, 131_056),
        ("gfx1030", 32, 262_112),
        ("gfx1030", 64, 131_056),
        ("gfx1100", 32, 262_136),
        ("gfx1100", 64, 131_068),
        ("gfx1201", 32, 2_097_144),
        ("gfx1201", 64, 1_048_572),
    ];
    for (processor, wave_size, limit) in limits {
        let mut compiler = Compiler::new(processor).unwrap();
        compiler.features.push(format!("+wavefrontsize{wave_size}"));
        let run = |bytes: u32| {
            let ir = format!(
                "define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %last) {{
                  %a = alloca [{bytes} x i8], align 4, addrspace(5)
                  %p = getelementptr i8, ptr addrspace(5) %a, i32 %last
                  store volatile i8 5, ptr addrspace(5) %p
                  %v = load volatile i8, ptr addrspace(5) %p
                  store i8 %v, ptr addrspace(1) %out
                  ret void
                }}"
            );
            let device = Device::emulator();
            let out = device.zeroed::<u8>(1)?;
            launch(&device, &compiler, &ir, &[Argument::buffer(&out), Argument::value(bytes - 1)])?;
            out.read()
        };
        // The frame may hold a little besides the array.
        assert_eq!(run(limit - 32).unwrap(), [5], "{processor}");
        let error = run(limit + 4).unwrap_err().to_string();
        assert!(error.contains(&limit.to_string()), "{processor}: {error}");
    }
}
