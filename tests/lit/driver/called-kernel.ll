; Before version 21, clang leaves a call of one OpenCL kernel by another as it is.
; RUN: wavesmith run %s --kernel outer --grid 2 out:u32:2 | FileCheck %s --check-prefix=OUTER
; RUN: wavesmith run %s -O0 --kernel outer --grid 2 out:u32:2 | FileCheck %s --check-prefix=OUTER
; RUN: wavesmith run %s --kernel inner --grid 2 out:u32:2 i32:5 | FileCheck %s --check-prefix=INNER
; RUN: not llc -mcpu=gfx900 %s -o - 2>&1 | FileCheck %s --check-prefix=LLC
; OUTER: {{^}}7 9{{$}}
; INNER: {{^}}5 6{{$}}
; LLC: a kernel cannot be called

target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @inner(ptr addrspace(1) %out, i32 %amount) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr i32, ptr addrspace(1) %out, i32 %id
  %old = load i32, ptr addrspace(1) %own
  %more = add i32 %amount, %id
  %new = add i32 %old, %more
  store i32 %new, ptr addrspace(1) %own
  ret void
}

define amdgpu_kernel void @outer(ptr addrspace(1) %out) {
  call amdgpu_kernel void @inner(ptr addrspace(1) %out, i32 3)
  call amdgpu_kernel void @inner(ptr addrspace(1) %out, i32 4)
  ret void
}
