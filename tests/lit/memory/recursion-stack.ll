; A kernel is charged for the frames that it can reach, not for every caller of a recursive function.
; RUN: llc -mcpu=gfx900 -verify-machineinstrs < %s | FileCheck %s
define internal i32 @depth(i32 %n) noinline {
  %done = icmp eq i32 %n, 0
  br i1 %done, label %leaf, label %again
leaf:
  ret i32 0
again:
  %less = sub i32 %n, 1
  %inner = call i32 @depth(i32 %less)
  %result = mul i32 %inner, %n
  ret i32 %result
}

define void @large(i32 %index, i32 %value) noinline {
  %table = alloca [1024 x i32], addrspace(5)
  %at = getelementptr i32, ptr addrspace(5) %table, i32 %index
  store volatile i32 %value, ptr addrspace(5) %at
  %result = call i32 @depth(i32 %value)
  ret void
}

; CHECK-LABEL: .amdhsa_kernel small
; CHECK: .amdhsa_private_segment_fixed_size {{[0-9]?[0-9]$}}
; CHECK: .amdhsa_uses_dynamic_stack 1
define amdgpu_kernel void @small(i32 %n) {
  %result = call i32 @depth(i32 %n)
  ret void
}

; CHECK-LABEL: .amdhsa_kernel through_large
; CHECK: .amdhsa_private_segment_fixed_size {{41[0-9][0-9]$}}
; CHECK: .amdhsa_uses_dynamic_stack 1
define amdgpu_kernel void @through_large(i32 %n) {
  call void @large(i32 %n, i32 %n)
  ret void
}
