; RUN: llc -mcpu=gfx900 -verify-machineinstrs < %s | FileCheck %s
; RUN: llc -mcpu=gfx900 -O0 < %s | FileCheck %s --check-prefix=O0

; CHECK-LABEL: {{^}}small:
; CHECK: ScratchSize: 0
; O0-LABEL: {{^}}small:
; O0: buffer_load_dword
define amdgpu_kernel void @small(ptr addrspace(1) %p, <4 x i32> %values, i32 %index) {
  %array = alloca [4 x i32], align 16, addrspace(5)
  store <4 x i32> %values, ptr addrspace(5) %array
  %at = getelementptr i32, ptr addrspace(5) %array, i32 %index
  %value = load i32, ptr addrspace(5) %at
  store i32 %value, ptr addrspace(1) %p
  ret void
}

; CHECK-LABEL: {{^}}large:
; CHECK: buffer_load_dword
define amdgpu_kernel void @large(ptr addrspace(1) %p, <4 x i32> %values, i32 %index) {
  %array = alloca [400 x i32], align 16, addrspace(5)
  store <4 x i32> %values, ptr addrspace(5) %array
  %at = getelementptr i32, ptr addrspace(5) %array, i32 %index
  %value = load i32, ptr addrspace(5) %at
  store i32 %value, ptr addrspace(1) %p
  ret void
}
