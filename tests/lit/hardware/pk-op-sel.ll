; gfx950 can get the low half wrong where op_sel is 0 for the first source and 1 for the second, so they are swapped.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 -verify-machineinstrs < %s | FileCheck %s
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx9-4-generic -verify-machineinstrs < %s | FileCheck %s
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 -verify-machineinstrs < %s | FileCheck --check-prefix=UNSWAPPED %s
; CHECK: v_pk_fma_f32 {{.*}} op_sel:[1,0,0] op_sel_hi:[1,1,0]
; CHECK: v_pk_mul_f32 {{.*}} op_sel:[1,0]
; CHECK: v_pk_add_f32 {{.*}} op_sel:[1,0] neg_lo:[1,0] neg_hi:[1,0]
; UNSWAPPED: v_pk_fma_f32 {{.*}} op_sel:[0,1,0] op_sel_hi:[1,1,0]
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @scale(ptr addrspace(1) %a, ptr addrspace(1) %b) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %pa = getelementptr <2 x float>, ptr addrspace(1) %a, i32 %id
  %pb = getelementptr <2 x float>, ptr addrspace(1) %b, i32 %id
  %x = load <2 x float>, ptr addrspace(1) %pa
  %y = load <2 x float>, ptr addrspace(1) %pb
  %low = shufflevector <2 x float> %y, <2 x float> poison, <2 x i32> <i32 0, i32 0>
  %high = shufflevector <2 x float> %y, <2 x float> poison, <2 x i32> <i32 1, i32 1>
  %fused = call <2 x float> @llvm.fma.v2f32(<2 x float> %x, <2 x float> %high, <2 x float> %low)
  %product = fmul <2 x float> %fused, %high
  %difference = fsub <2 x float> %product, %high
  store <2 x float> %difference, ptr addrspace(1) %pa
  ret void
}
