; With XNACK, a scalar load of several dwords may not overwrite its own address.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -verify-machineinstrs < %s | FileCheck %s
; At -O0 each value takes the lowest registers that it may, so there only the rule keeps the two apart.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -O0 -verify-machineinstrs < %s | FileCheck %s
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -mattr=-xnack -O0 -verify-machineinstrs < %s | FileCheck --check-prefix=OFF %s
; CHECK: s_load_dwordx2 s[[[#ADDRESS:]]:
; CHECK-NOT: s_load_dwordx4 s[[[#ADDRESS]]:
; CHECK: s_endpgm
; OFF: s_load_dwordx2 s[[[#ADDRESS:]]:
; OFF: s_load_dwordx4 s[[[#ADDRESS]]:
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @chase(ptr addrspace(4) %p) {
  %v = load <4 x i32>, ptr addrspace(4) %p, align 4
  call void asm sideeffect "", "s"(<4 x i32> %v)
  ret void
}
