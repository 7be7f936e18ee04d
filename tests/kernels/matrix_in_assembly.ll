; Processors: gfx90a gfx942
; A matrix instruction in inline assembly spares the lanes that skip its region too.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %own = uitofp i32 %id to float
  %first = insertelement <4 x float> poison, float %own, i32 0
  %skipped = shufflevector <4 x float> %first, <4 x float> poison, <4 x i32> zeroinitializer
  %is_low = icmp ult i32 %id, 32
  br i1 %is_low, label %low, label %join

low:
  %product = call <4 x float> asm "v_mfma_f32_4x4x1f32 $0, $1, $1, 0", "=&v,v"(float 10.0)
  br label %join

join:
  %chosen = phi <4 x float> [ %product, %low ], [ %skipped, %entry ]
  store volatile <4 x float> %chosen, ptr addrspace(3) null
  %element = extractelement <4 x float> %chosen, i32 1
  %result = fptoui float %element to i32
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %result, ptr addrspace(1) %slot
  ret void
}
