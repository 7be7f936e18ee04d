//! Links a kernel with an archive, from which it needs a function and a variable.

#![no_main]

use wavesmith::{Compiler, Source};

const KERNEL: &str = "@table = external addrspace(1) global i32
    declare i32 @f(i32)
    define amdgpu_kernel void @k() {
      %value = call i32 @f(i32 1)
      store i32 %value, ptr addrspace(1) @table
      ret void
    }";

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // A thin archive would make the linker read any file that the fuzzer names.
    if bytes.starts_with(b"!<arch>\n") {
        let mut compiler = Compiler::new("gfx900").expect("the processor is known");
        compiler.level = 0;
        let _ = compiler.compile(&[Source::new("kernel", KERNEL), Source::new("archive", bytes)]);
    }
});
