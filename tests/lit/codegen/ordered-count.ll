; The immediates of `ds.ordered.add` and `.swap` go into the offset, and the address into m0. The offsets are llc's.
; RUN: llc -mcpu=gfx900 -verify-machineinstrs %s -o - | FileCheck %s
target triple = "amdgcn-amd-amdhsa"

; CHECK: s_mov_b32 m0,
; CHECK: ds_ordered_count v{{[0-9]+}}, v{{[0-9]+}} offset:772 gds
; CHECK: ds_ordered_count v{{[0-9]+}}, v{{[0-9]+}} offset:4360 gds
define amdgpu_kernel void @k(ptr addrspace(2) %counter, ptr addrspace(1) %out) {
  %sum = call i32 @llvm.amdgcn.ds.ordered.add(ptr addrspace(2) %counter, i32 31, i32 0, i32 0, i1 false, i32 1, i1 true, i1 true)
  %old = call i32 @llvm.amdgcn.ds.ordered.swap(ptr addrspace(2) %counter, i32 %sum, i32 0, i32 0, i1 false, i32 2, i1 true, i1 false)
  store i32 %old, ptr addrspace(1) %out
  ret void
}
