; A kernel's metadata lists only the services that it may read. AMD's OpenCL crashes on a needless completion action, and
; ROCm 5 refuses a kernel with the size of dynamic LDS.

; RUN: wavesmith compile %s --mcpu gfx900 -O0 -S \
; RUN:   | FileCheck %s --implicit-check-not=hidden_completion_action --implicit-check-not=hidden_dynamic_lds_size
; CHECK: hidden_global_offset_z
; RUN: wavesmith llc -mcpu=gfx900 %s -o - | FileCheck %s --check-prefix=LLC
; LLC: hidden_dynamic_lds_size

target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @offset_of_axis(ptr addrspace(3) %out, i1 %is_x, i1 %is_y) {
entry:
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %x = getelementptr i64, ptr addrspace(4) %hidden, i64 5
  br i1 %is_x, label %read, label %other

other:
  %index = select i1 %is_y, i64 6, i64 7
  %y_or_z = getelementptr i64, ptr addrspace(4) %hidden, i64 %index
  br label %read

read:
  %field = phi ptr addrspace(4) [ %x, %entry ], [ %y_or_z, %other ]
  %offset = load i64, ptr addrspace(4) %field
  store i64 %offset, ptr addrspace(3) %out
  ret void
}

@format = private addrspace(4) constant [3 x i8] c"hi\00"

declare i32 @printf(ptr addrspace(4), ...)

define amdgpu_kernel void @greet() {
  %status = call i32 (ptr addrspace(4), ...) @printf(ptr addrspace(4) @format)
  ret void
}
