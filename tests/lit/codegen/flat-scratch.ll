; Under +enable-flat-scratch, the stack is reached with scratch instructions that have exactly one address.
; RUN: llc -mcpu=gfx900 -mattr=+enable-flat-scratch -verify-machineinstrs %s -o - | FileCheck %s --implicit-check-not=buffer_
; RUN: llc -mcpu=gfx900 -mattr=+enable-flat-scratch -filetype=obj %s -o %t.o
; RUN: wavesmith run %t.o --grid 2 out:i32:2 | FileCheck %s --match-full-lines --check-prefix=VALUES
; RUN: llc -mcpu=gfx1010 -mattr=+enable-flat-scratch -filetype=obj -O0 %s -o %t.o
; RUN: wavesmith run %t.o --grid 2 out:i32:2 | FileCheck %s --match-full-lines --check-prefix=VALUES
; CHECK: scratch_store_dword
; CHECK: .amdhsa_user_sgpr_flat_scratch_init 1
; VALUES: 12 13
target triple = "amdgcn-amd-amdhsa"

define i32 @callee(ptr addrspace(5) %given, i32 %index) noinline {
  %own = alloca [2000 x i32], addrspace(5)
  %far = getelementptr [2000 x i32], ptr addrspace(5) %own, i32 0, i32 1998
  %slot = getelementptr i32, ptr addrspace(5) %far, i32 %index
  %value = load i32, ptr addrspace(5) %given
  %sum = add i32 %value, %index
  store volatile i32 %sum, ptr addrspace(5) %slot
  %result = load volatile i32, ptr addrspace(5) %slot
  ret i32 %result
}

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %variable = alloca i32, addrspace(5)
  store i32 12, ptr addrspace(5) %variable
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %result = call i32 @callee(ptr addrspace(5) %variable, i32 %id)
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %result, ptr addrspace(1) %slot
  ret void
}
