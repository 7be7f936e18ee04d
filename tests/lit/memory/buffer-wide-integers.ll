; A buffer access may move an integer of several dwords. The sum carries from the first dword to the third.
; DEFINE: %{run} = wavesmith run %s --grid 1 inout:i32:-1,-1,7,9,0,0,0,0 --verify-each
; RUN: %{run} --mcpu gfx900 -O0 | FileCheck %s --match-full-lines
; RUN: %{run} --mcpu gfx942 | FileCheck %s --match-full-lines
; CHECK: -1 -1 7 9 0 0 8 9
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %data) {
  %buffer = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %data, i16 0, i64 32, i32 159744)
  %old = call i128 @llvm.amdgcn.raw.ptr.buffer.load.i128(ptr addrspace(8) %buffer, i32 0, i32 0, i32 0)
  %new = add i128 %old, 1
  call void @llvm.amdgcn.raw.ptr.buffer.store.i128(i128 %new, ptr addrspace(8) %buffer, i32 16, i32 0, i32 0)
  ret void
}
