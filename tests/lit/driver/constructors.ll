; `run` calls the constructors by priority before the kernel, and the destructors in the other order after it.
; RUN: wavesmith run %s --grid 1 --mcpu gfx900 -O0 | FileCheck %s --match-full-lines
; RUN: wavesmith compile %s --mcpu gfx1100 -o %t.hsaco
; RUN: wavesmith run %t.hsaco --grid 1 | FileCheck %s --match-full-lines
; CHECK: early
; CHECK-NEXT: late
; CHECK-NEXT: kernel
; CHECK-NEXT: late
; CHECK-NEXT: early
target triple = "amdgcn-amd-amdhsa"

%entry = type { i32, ptr, ptr }
@llvm.global_ctors = appending addrspace(1) global [2 x %entry] [%entry { i32 65535, ptr @late, ptr null }, %entry { i32 101, ptr @early, ptr null }]
@llvm.global_dtors = appending addrspace(1) global [2 x %entry] [%entry { i32 101, ptr @early, ptr null }, %entry { i32 200, ptr @late, ptr null }]

@early.text = private addrspace(4) constant [7 x i8] c"early\0A\00"
@late.text = private addrspace(4) constant [6 x i8] c"late\0A\00"
@kernel.text = private addrspace(4) constant [8 x i8] c"kernel\0A\00"

declare i32 @printf(ptr addrspace(4), ...)

define internal void @early() {
  call i32 (ptr addrspace(4), ...) @printf(ptr addrspace(4) @early.text)
  ret void
}

define internal void @late() {
  call i32 (ptr addrspace(4), ...) @printf(ptr addrspace(4) @late.text)
  ret void
}

define amdgpu_kernel void @k() {
  call i32 (ptr addrspace(4), ...) @printf(ptr addrspace(4) @kernel.text)
  ret void
}
