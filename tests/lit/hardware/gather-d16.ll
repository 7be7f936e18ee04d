; A 16-bit gather whose result is the last pair of registers. The hardware counts four registers for it.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -verify-machineinstrs < %s | FileCheck %s
; CHECK: image_gather4_lz v[[[#FIRST:]]:
; CHECK: .amdhsa_next_free_vgpr [[#COUNT:]]
; CHECK: ; NumVgprs: [[#max(COUNT,FIRST+4)]]
target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @gather(<8 x i32> %image, <4 x i32> %sampler, ptr addrspace(1) %p) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr <4 x half>, ptr addrspace(1) %p, i32 %id
  %s = uitofp i32 %id to float
  %r = call <4 x half> @llvm.amdgcn.image.gather4.lz.2d.v4f16.f32(i32 1, float %s, float %s, <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 0)
  store <4 x half> %r, ptr addrspace(1) %at
  ret void
}
