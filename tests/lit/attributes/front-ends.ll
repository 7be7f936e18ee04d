; What Triton and Zig put on every kernel asks for nothing that the code lacks.
; RUN: llc -mcpu=gfx942 -verify-machineinstrs < %s | FileCheck %s
; CHECK: .name: triton
; CHECK: .name: zig
define amdgpu_kernel void @triton() "amdgpu-cluster-dims"="1,1,1" "denormal-fp-math-f32"="ieee" {
  ret void
}

define amdgpu_kernel void @zig() "target-features"="-wavefrontsize16,-wavefrontsize32,+wavefrontsize64,-precise-memory,-tgsplit,-enable-flat-scratch,-unaligned-access-mode" {
  ret void
}
