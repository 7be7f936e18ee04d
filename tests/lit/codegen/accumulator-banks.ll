; An accumulator that the loop carries gets AGPRs. A product that vector instructions read at once gets VGPRs.
; RUN: llc -mcpu=gfx942 -verify-machineinstrs < %s | FileCheck %s

; CHECK:     Loop Header
; CHECK-NOT: v_accvgpr
; CHECK:     v_mfma_f32_16x16x4_f32 v[
; CHECK-NOT: v_accvgpr
; CHECK:     v_mfma_f32_32x32x1_2b_f32 a[
; CHECK-NOT: v_accvgpr
; CHECK:     s_cbranch
define amdgpu_kernel void @attention(ptr addrspace(1) %out, float %key, i32 %count) #0 {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %query = uitofp i32 %id to float
  br label %loop
loop:
  %round = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum0 = phi <32 x float> [ zeroinitializer, %entry ], [ %new_sum0, %loop ]
  %sum1 = phi <32 x float> [ zeroinitializer, %entry ], [ %new_sum1, %loop ]
  %sum2 = phi <32 x float> [ zeroinitializer, %entry ], [ %new_sum2, %loop ]
  %sum3 = phi <32 x float> [ zeroinitializer, %entry ], [ %new_sum3, %loop ]
  %sum4 = phi <32 x float> [ zeroinitializer, %entry ], [ %new_sum4, %loop ]
  %sum5 = phi <32 x float> [ zeroinitializer, %entry ], [ %new_sum5, %loop ]
  %sum6 = phi <32 x float> [ zeroinitializer, %entry ], [ %new_sum6, %loop ]
  %step = uitofp i32 %round to float
  %scores = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x4f32(float %query, float %step, <4 x float> zeroinitializer, i32 0, i32 0, i32 0)
  %score = extractelement <4 x float> %scores, i32 1
  %weight = call float @llvm.amdgcn.exp2(float %score)
  %new_sum0 = call <32 x float> @llvm.amdgcn.mfma.f32.32x32x1f32(float %weight, float %key, <32 x float> %sum0, i32 0, i32 0, i32 0)
  %new_sum1 = call <32 x float> @llvm.amdgcn.mfma.f32.32x32x1f32(float %weight, float %key, <32 x float> %sum1, i32 0, i32 0, i32 0)
  %new_sum2 = call <32 x float> @llvm.amdgcn.mfma.f32.32x32x1f32(float %weight, float %key, <32 x float> %sum2, i32 0, i32 0, i32 0)
  %new_sum3 = call <32 x float> @llvm.amdgcn.mfma.f32.32x32x1f32(float %weight, float %key, <32 x float> %sum3, i32 0, i32 0, i32 0)
  %new_sum4 = call <32 x float> @llvm.amdgcn.mfma.f32.32x32x1f32(float %weight, float %key, <32 x float> %sum4, i32 0, i32 0, i32 0)
  %new_sum5 = call <32 x float> @llvm.amdgcn.mfma.f32.32x32x1f32(float %weight, float %key, <32 x float> %sum5, i32 0, i32 0, i32 0)
  %new_sum6 = call <32 x float> @llvm.amdgcn.mfma.f32.32x32x1f32(float %weight, float %key, <32 x float> %sum6, i32 0, i32 0, i32 0)
  %next = add i32 %round, 1
  %is_done = icmp eq i32 %next, %count
  br i1 %is_done, label %exit, label %loop
exit:
  store volatile <32 x float> %new_sum0, ptr addrspace(1) %out
  store volatile <32 x float> %new_sum1, ptr addrspace(1) %out
  store volatile <32 x float> %new_sum2, ptr addrspace(1) %out
  store volatile <32 x float> %new_sum3, ptr addrspace(1) %out
  store volatile <32 x float> %new_sum4, ptr addrspace(1) %out
  store volatile <32 x float> %new_sum5, ptr addrspace(1) %out
  store volatile <32 x float> %new_sum6, ptr addrspace(1) %out
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="1,256" }
