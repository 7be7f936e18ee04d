; Processors: gfx908 gfx90a gfx942 gfx950
; A function that is called with half of the lanes puts back the other half of what its matrix instruction writes.
target triple = "amdgcn-amd-amdhsa"

define internal <4 x float> @add_hundred(<4 x float> %sum) noinline {
  %more = call <4 x float> @llvm.amdgcn.mfma.f32.4x4x1f32(float 10.0, float 10.0, <4 x float> %sum, i32 0, i32 0, i32 0)
  ret <4 x float> %more
}

define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %own = uitofp i32 %id to float
  %start = call <4 x float> @llvm.amdgcn.mfma.f32.4x4x1f32(float 1.0, float %own, <4 x float> zeroinitializer, i32 0, i32 0, i32 0)
  %is_low = icmp ult i32 %id, 32
  br i1 %is_low, label %low, label %join

low:
  %called = call <4 x float> @add_hundred(<4 x float> %start)
  br label %join

join:
  %chosen = phi <4 x float> [ %called, %low ], [ %start, %entry ]
  %end = call <4 x float> @llvm.amdgcn.mfma.f32.4x4x1f32(float 1.0, float 1.0, <4 x float> %chosen, i32 0, i32 0, i32 0)
  %element = extractelement <4 x float> %end, i32 2
  %result = fptoui float %element to i32
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %result, ptr addrspace(1) %slot
  ret void
}
